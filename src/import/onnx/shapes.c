/* ONNX's operators that rearrange, cut, join and pad. */
#include "import/onnx/onnx.h"

#include "import/tuning/tuning.h"

#include <inttypes.h>
#include <string.h>

/* A 0 stands for x's own extent. A dynamic axis that turns out to be empty is not meant that way,
 * but an input's 0 is. */
static surd_value *or_extent(const sd_import_call *call, surd_value *size, int axis) {
    surd_value *x = call->in[0], *zero = surd_int(call->graph, 0);
    int64_t number;
    if (sd_try_number(call, size, 0, &number)) return number ? size : surd_size(x, axis);
    if (axis >= surd_value_rank(x) || sd_try_number(call, surd_less(size, zero), 0, &number))
        return size;
    surd_value *is_zero = surd_equal(size, zero);
    size = surd_where(is_zero, surd_size(x, axis), size);
    /* The maximum makes it one term, so that the product of the shape stays short. */
    return sd_size_in(call, surd_maximum(size, surd_int(call->graph, -1)), 0);
}

static surd_value *build_reshape(sd_import_call *call) {
    sd_sizes shape = sd_sizes_in(call, call->in[1]);
    for (int axis = 0; axis < shape.count && !sd_onnx_int(call, "allowzero", 0); axis++)
        shape.at[axis] = or_extent(call, shape.at[axis], axis);
    return sd_reshaped(call->in[0], &shape);
}

static surd_value *build_flatten(sd_import_call *call) {
    surd_value *x = call->in[0];
    int rank = surd_value_rank(x);
    int axis = sd_onnx_int(call, "axis", 1) == rank ? rank : sd_onnx_axis(call, 1, rank);
    surd_value *rows = sd_extent_over(x, 0, axis);
    return sd_reshaped(x, &(sd_sizes){2, {rows, sd_extent_over(x, axis, rank)}});
}

/* Without axes it drops those that are 1 for every input, since the rank must be fixed. */
static surd_value *build_squeeze(sd_import_call *call) {
    surd_value *x = call->in[0], *listed = sd_onnx_either(call, 1, "axes");
    sd_axes dropped = sd_axes_in(call, listed, surd_value_rank(x));
    sd_sizes shape = {0};
    for (int axis = 0; axis < surd_value_rank(x); axis++)
        if (listed ? !sd_has_axis(dropped, axis) : surd_value_dim(x, axis) != 1)
            shape.at[shape.count++] = surd_size(x, axis);
    return sd_reshaped(x, &shape);
}

static surd_value *build_unsqueeze(sd_import_call *call) {
    surd_value *x = call->in[0], *listed = sd_onnx_either(call, 1, "axes");
    if (!listed) return sd_call_fail(call, SURD_E_FORMAT, "its axes are missing");
    sd_sizes shape = {.count = surd_value_rank(x) + sd_length_of(call, listed, SURD_MAX_RANK)};
    sd_axes added = sd_axes_in(call, listed, shape.count);
    for (int axis = 0, old = 0; axis < shape.count; axis++)
        shape.at[axis] = sd_has_axis(added, axis) ? surd_int(call->graph, 1) : surd_size(x, old++);
    return sd_reshaped(x, &shape);
}

static surd_value *build_transpose(sd_import_call *call) {
    sd_numbers order = sd_onnx_ints(call, "perm");
    int axes[SD_LONGEST_LIST];
    for (int i = 0; i < order.count; i++) axes[i] = (int)order.at[i];
    return surd_transpose(call->in[0], order.count, order.count ? axes : NULL);
}

static surd_value *build_concat(sd_import_call *call) {
    sd_onnx_require(call, "axis");
    for (size_t i = 0; i < call->node->input_count; i++)
        if (!call->in[i]) return sd_call_fail(call, SURD_E_FORMAT, "its input %zu is missing", i);
    int axis = sd_onnx_axis(call, 0, surd_value_rank(call->in[0]));
    return surd_concat(call->node->input_count, call->in, axis);
}

/* Without lengths the parts are equal, but for a shorter last one. */
static surd_value *build_split(sd_import_call *call) {
    surd_graph *graph = call->graph;
    surd_value *x = call->in[0], *lengths = sd_onnx_either(call, 1, "split");
    int axis = sd_onnx_axis(call, 0, surd_value_rank(x));
    int64_t count = (int64_t)call->node->output_count, left;
    if ((lengths ? sd_length_of(call, lengths, INT32_MAX)
                 : sd_onnx_int(call, "num_outputs", count)) != count)
        return sd_call_fail(call, SURD_E_FORMAT, "its parts and outputs differ in number");
    surd_value *extent = surd_size(x, axis), *start = surd_int(graph, 0);
    surd_value *rounded_up = surd_add(extent, surd_int(graph, count - 1));
    surd_value *share = surd_floor_div(rounded_up, surd_int(graph, count));
    for (int64_t i = 0; i < count && sd_call_is_sound(call); i++) {
        surd_value *stop = surd_add(start, lengths ? sd_size_in(call, lengths, i) : share);
        stop = sd_size_in(call, stop, 0);
        call->out[i] = sd_sliced(x, axis, start, stop, 1);
        start = stop;
    }
    if (lengths && sd_try_number(call, surd_sub(extent, start), 0, &left) && left)
        return sd_call_fail(call, SURD_E_SHAPE, "the lengths do not add up to axis %d of %s", axis,
                            surd_value_shape(x));
    return call->out[0];
}

/* A graph has no sequences. PyTorch's torch.split makes one only to take its items, so the sequence
 * stands as the whole tensor, and each item is cut from that. */
static surd_value *build_split_to_sequence(sd_import_call *call) {
    const surd_model *model = call->import->model;
    const char *name = call->node->output_count ? call->node->outputs[0] : "";
    sd_readers readers = sd_readers_of(model, name);
    bool is_plain = sd_model_find(model, name) && !sd_model_find(model, name)->is_output;
    for (size_t i = 0; i < readers.count; i++)
        is_plain &= sd_reader_is(readers.items[i], "SequenceAt:0");
    if (is_plain) return call->in[0];
    return sd_call_fail(call, SURD_E_FORMAT, "surd supports a sequence only for SequenceAt");
}

static surd_value *build_sequence_at(sd_import_call *call) {
    const sd_model_tensor *sequence = sd_model_find(call->import->model, call->node->inputs[0]);
    sd_import_call split = *call;
    if (sequence && sequence->origin == SD_FROM_NODE)
        split.node = &call->import->model->nodes.items[sequence->index];
    if (strcmp(split.node->op, "SplitToSequence") != 0)
        return sd_call_fail(call, SURD_E_FORMAT, "surd supports only sequences of SplitToSequence");
    surd_graph *graph = call->graph;
    bool has_lengths = split.node->input_count > 1 && *split.node->inputs[1];
    surd_value *x = call->in[0],
               *lengths = has_lengths ? surd_import_value(call->import, split.node->inputs[1])
                                      : surd_int(graph, 1);
    int axis = sd_onnx_axis(&split, 0, surd_value_rank(x));
    bool is_list = surd_value_rank(lengths) > 0;
    int64_t at = sd_number_in(call, call->in[1], 0), count = -1, each = 0;
    if (is_list)
        count = sd_length_of(call, lengths, INT32_MAX);
    else if (surd_value_dim(x, axis) >= 0 && sd_try_number(call, lengths, 0, &each) && each > 0)
        count = sd_ceil_div(surd_value_dim(x, axis), each);
    int64_t index = at < 0 ? at + count : at;
    if (index < 0 || (count >= 0 && index >= count))
        return sd_call_fail(call, SURD_E_SHAPE, "the sequence has no known item %" PRId64, at);
    if (!has_lengths && !sd_onnx_int(&split, "keepdims", 1)) return sd_picked(x, axis, index);
    surd_value *length = sd_size_in(call, lengths, is_list ? index : 0);
    surd_value *start = surd_mul(length, surd_int(graph, is_list ? 0 : index));
    for (int64_t i = 0; is_list && i < index && sd_call_is_sound(call); i++)
        start = surd_add(start, sd_size_in(call, lengths, i));
    return sd_sliced(x, axis, sd_size_in(call, start, 0),
                     sd_size_in(call, surd_add(start, length), 0), 1);
}

/* The listed axes, or else the first `count`. */
static sd_numbers axes_or_first(const sd_import_call *call, surd_value *listed, int count) {
    sd_numbers axes = sd_numbers_in(call, listed);
    if (listed && axes.count != count)
        sd_call_fail(call, SURD_E_SHAPE, "it has %d axes, but needs %d", axes.count, count);
    for (int i = 0; i < count; i++)
        axes.at[i] = sd_axis_among(call, listed ? axes.at[i] : i, surd_value_rank(call->in[0]));
    axes.count = count;
    return axes;
}

/* Going backwards from before the first element, Python takes nothing, but ONNX takes that one. */
static surd_value *backward_start(const sd_import_call *call, surd_value *start, int axis) {
    int64_t number;
    if (sd_try_number(call, start, 0, &number) && number >= -1) return start;
    return sd_size_in(call, surd_maximum(start, surd_neg(surd_size(call->in[0], axis))), 0);
}

static surd_value *build_slice(sd_import_call *call) {
    surd_value *x = call->in[0], *first = sd_onnx_either(call, 1, "starts");
    sd_sizes starts = sd_sizes_in(call, first);
    sd_sizes stops = sd_sizes_in(call, sd_onnx_either(call, 2, "ends"));
    sd_numbers axes = axes_or_first(call, sd_onnx_either(call, 3, "axes"), starts.count);
    sd_numbers steps = sd_numbers_in(call, sd_operand(call, 4));
    if (!first || stops.count != starts.count ||
        (sd_operand(call, 4) && steps.count != starts.count))
        return sd_call_fail(call, SURD_E_SHAPE, "it needs equally many starts, ends and steps");
    for (int i = 0; i < starts.count; i++) {
        int axis = (int)axes.at[i];
        int64_t step = steps.count ? steps.at[i] : 1;
        surd_value *start = step < 0 ? backward_start(call, starts.at[i], axis) : starts.at[i];
        x = sd_sliced(x, axis, start, stops.at[i], step);
    }
    return x;
}

/* It broadcasts both ways. The comparison is never computed: it only has the right shape. */
static surd_value *build_expand(sd_import_call *call) {
    surd_value *x = call->in[0];
    sd_sizes shape = sd_sizes_in(call, call->in[1]);
    shape = sd_extents(surd_equal(x, sd_broadcasted(sd_scalar_like(x, 0), &shape)));
    return sd_broadcasted(x, &shape);
}

static surd_value *build_tile(sd_import_call *call) {
    surd_value *x = call->in[0];
    sd_sizes repeats = sd_sizes_in(call, call->in[1]);
    if (repeats.count != surd_value_rank(x))
        return sd_call_fail(call, SURD_E_SHAPE, "it has %d repeats for the shape %s", repeats.count,
                            surd_value_shape(x));
    for (int axis = 0; axis < repeats.count; axis++)
        x = sd_repeated(x, axis, repeats.at[axis], false);
    return x;
}

/* Cuts off what negative widths ask for, and leaves the others. */
static surd_value *cropped(const sd_import_call *call, surd_value *x, int axis, surd_arg *widths) {
    surd_value *zero = surd_int(call->graph, 0), *cuts[2];
    for (int end = 0; end < 2; end++) {
        surd_value *width = widths[end].as.value;
        cuts[end] = sd_size_in(call, surd_maximum(surd_neg(width), zero), 0);
        widths[end] = sd_value_arg(sd_size_in(call, surd_maximum(width, zero), 0));
    }
    int64_t cut;
    if (sd_try_number(call, surd_add(cuts[0], cuts[1]), 0, &cut) && cut == 0) return x;
    surd_value *stop = surd_maximum(surd_sub(surd_size(x, axis), cuts[1]), zero);
    return sd_sliced(x, axis, cuts[0], stop, 1);
}

static surd_value *build_pad(sd_import_call *call) {
    static const char *const modes[] = {"constant", "edge", "reflect", "wrap", NULL};
    surd_value *x = call->in[0], *listed = sd_operand(call, 3);
    surd_value *fill = sd_typed_like(sd_onnx_either(call, 2, "value"), x);
    int rank = surd_value_rank(x);
    sd_sizes widths = sd_sizes_in(call, sd_onnx_either(call, 1, "pads"));
    sd_numbers axes = axes_or_first(call, listed, listed ? widths.count / 2 : rank);
    if (widths.count != 2 * axes.count)
        return sd_call_fail(call, SURD_E_SHAPE, "it has %d pads for %d axes", widths.count,
                            axes.count);
    surd_arg ends[SURD_MAX_RANK][2], pairs[SURD_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        ends[axis][0] = ends[axis][1] = sd_int_arg(0);
        pairs[axis] = sd_list_arg(2, ends[axis]);
    }
    for (int i = 0; i < axes.count; i++) {
        ends[axes.at[i]][0] = sd_value_arg(widths.at[i]);
        ends[axes.at[i]][1] = sd_value_arg(widths.at[axes.count + i]);
        x = cropped(call, x, (int)axes.at[i], ends[axes.at[i]]);
    }
    const char *mode = modes[sd_onnx_word(call, "mode", modes)];
    fill = fill ? sd_reshaped(fill, &(sd_sizes){0}) : sd_scalar_like(x, 0);
    return SD_CALL_OP(call->graph, "pad", sd_value_arg(x), sd_list_arg((size_t)rank, pairs),
                      sd_text_arg(mode), sd_value_arg(fill));
}

static surd_value *block_size(const sd_import_call *call) {
    int64_t size = sd_onnx_int(call, "blocksize", 0);
    if (surd_value_rank(call->in[0]) == 4 && size > 0) return surd_int(call->graph, size);
    return sd_call_fail(call, SURD_E_SHAPE, "it needs four axes, and a blocksize above 0");
}

static surd_value *build_depth_to_space(sd_import_call *call) {
    bool is_depth_last = sd_onnx_word(call, "mode", (const char *[]){"DCR", "CRD", NULL}) == 0;
    surd_value *x = call->in[0], *block = block_size(call);
    sd_sizes old = sd_extents(x);
    surd_value *depth = surd_floor_div(old.at[1], surd_mul(block, block));
    sd_sizes parts = {6, {old.at[0], block, block, block, old.at[2], old.at[3]}};
    parts.at[is_depth_last ? 3 : 1] = depth;
    x = surd_transpose(sd_reshaped(x, &parts), 6,
                       is_depth_last ? (int[]){0, 3, 4, 1, 5, 2} : (int[]){0, 1, 4, 2, 5, 3});
    surd_value *height = surd_mul(old.at[2], block), *width = surd_mul(old.at[3], block);
    return sd_reshaped(x, &(sd_sizes){4, {old.at[0], depth, height, width}});
}

static surd_value *build_space_to_depth(sd_import_call *call) {
    surd_value *x = call->in[0], *block = block_size(call);
    sd_sizes old = sd_extents(x);
    surd_value *height = surd_floor_div(old.at[2], block),
               *width = surd_floor_div(old.at[3], block);
    x = sd_reshaped(x, &(sd_sizes){6, {old.at[0], old.at[1], height, block, width, block}});
    x = surd_transpose(x, 6, (int[]){0, 3, 5, 1, 2, 4});
    surd_value *depth = surd_mul(old.at[1], surd_mul(block, block));
    return sd_reshaped(x, &(sd_sizes){4, {old.at[0], depth, height, width}});
}

static surd_value *build_trilu(sd_import_call *call) {
    surd_value *k = sd_reshaped(sd_operand(call, 1), &(sd_sizes){0});
    return SD_CALL_OP(call->graph, sd_onnx_int(call, "upper", 1) ? "triu" : "tril",
                      sd_value_arg(call->in[0]), k ? sd_value_arg(k) : sd_int_arg(0));
}

const sd_import_rule sd_onnx_shape_rules[] = {
    {"Reshape", build_reshape, 2, 2, NULL},
    {"Flatten", build_flatten, 1, 1, NULL},
    {"Squeeze", build_squeeze, 1, 2, NULL},
    {"Unsqueeze", build_unsqueeze, 1, 2, NULL},
    {"Transpose", build_transpose, 1, 1, NULL},
    {"Concat", build_concat, 1, SD_ANY_NUMBER, NULL},
    {"Split", build_split, 1, 2, NULL},
    {"SplitToSequence", build_split_to_sequence, 1, 2, NULL},
    {"SequenceAt", build_sequence_at, 2, 2, NULL},
    {"Slice", build_slice, 1, 5, NULL},
    {"Expand", build_expand, 2, 2, NULL},
    {"Tile", build_tile, 2, 2, NULL},
    {"Pad", build_pad, 1, 4, NULL},
    {"DepthToSpace", build_depth_to_space, 1, 1, NULL},
    {"SpaceToDepth", build_space_to_depth, 1, 1, NULL},
    {"Trilu", build_trilu, 1, 2, NULL},
    {0},
};
