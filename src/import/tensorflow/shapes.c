/* Operators that rearrange, join and extend tensors. */
#include "import/tensorflow/tensorflow.h"

/* The gradient of Tile doubles the rank, only to sum half of the axes away. Beyond surd's limit
 * those of extent 1 are left out, which the rule of Sum knows. */
static surd_value *build_reshape(sd_import_call *call) {
    const sd_tf_node *node = call->node->source;
    sd_sizes shape = sd_sizes_in(call, call->in[1]), shorter = {0};
    if (surd_value_dim(call->in[1], 0) <= SURD_MAX_RANK || !node->results_used ||
        node->has_uses_but_sum)
        return sd_reshaped(call->in[0], &shape);
    for (int i = 0; i < shape.count; i++)
        if (!sd_tf_is_one(shape.at[i])) shorter.at[shorter.count++] = shape.at[i];
    return sd_reshaped(call->in[0], &shorter);
}

static surd_value *build_broadcast(sd_import_call *call) {
    sd_sizes shape = sd_sizes_in(call, call->in[1]);
    return sd_broadcasted(call->in[0], &shape);
}

static surd_value *build_expand_dims(sd_import_call *call) {
    return sd_with_axes(call->in[0], sd_tf_axis(call, 1, surd_value_rank(call->in[0]) + 1), 1);
}

static surd_value *build_squeeze(sd_import_call *call) {
    surd_value *x = call->in[0];
    sd_numbers listed = sd_tf_ints(call, "squeeze_dims");
    sd_axes named = 0;
    for (int i = 0; i < listed.count; i++)
        named |= sd_axis(sd_axis_among(call, listed.at[i], surd_value_rank(x)));
    sd_sizes shape = {0};
    for (int axis = 0; axis < surd_value_rank(x); axis++) {
        int64_t extent = surd_value_dim(x, axis);
        if (named ? !sd_has_axis(named, axis) : extent != 1)
            sd_tf_append_extents(&shape, x, axis, axis + 1);
        else if (extent >= 0 && extent != 1)
            return sd_call_fail(call, SURD_E_SHAPE, "axis %d of the shape %s is not of extent 1",
                                axis, surd_value_shape(x));
    }
    return sd_reshaped(x, &shape);
}

static surd_value *build_transpose(sd_import_call *call) {
    sd_numbers order = sd_numbers_in(call, call->in[1]);
    int axes[SD_LONGEST_LIST] = {0};
    for (int i = 0; i < order.count; i++)
        axes[i] = sd_axis_among(call, order.at[i], surd_value_rank(call->in[0]));
    return surd_transpose(call->in[0], order.count, axes);
}

static surd_value *build_reverse(sd_import_call *call) {
    surd_value *x = call->in[0];
    sd_numbers axes = sd_numbers_in(call, call->in[1]);
    for (int i = 0; i < axes.count; i++)
        x = surd_flip(x, sd_axis_among(call, axes.at[i], surd_value_rank(x)));
    return x;
}

/* The gradient of a sum tiles axes of extent 1, which need no copy. */
static surd_value *tiled_along(surd_value *x, int axis, surd_value *times) {
    if (surd_value_dim(x, axis) != 1) return sd_repeated(x, axis, times, false);
    sd_sizes shape = sd_extents(x);
    shape.at[axis] = times;
    return sd_broadcasted(x, &shape);
}

static surd_value *build_tile(sd_import_call *call) {
    surd_value *x = call->in[0];
    sd_sizes times = sd_tf_sizes(call, 1, surd_value_rank(x));
    for (int axis = 0; axis < times.count; axis++)
        if (!sd_tf_is_one(times.at[axis])) x = tiled_along(x, axis, times.at[axis]);
    return x;
}

/* Joining and splitting. */

/* The first version has its axis first. */
static surd_value *build_concat(sd_import_call *call) {
    size_t count = call->node->input_count - 1, first = sd_tf_with(call, "axis first");
    int axis = sd_tf_axis(call, first ? 0 : count, surd_value_rank(call->in[first]));
    if (!sd_tf_agree(call, first, first + count)) return NULL;
    surd_value **parts = call->in + first;
    int last = surd_value_rank(parts[0]) - 1;
    bool turns = axis == last && sd_tf_is_turned(parts[0]);
    for (size_t i = 0; i < count; i++) turns &= surd_value_rank(parts[i]) == last + 1;
    if (!turns) return surd_concat(count, parts, axis);
    surd_value **turned = surd_internal_allocate(call->graph, count, sizeof(surd_value *));
    for (size_t i = 0; turned && i < count; i++) turned[i] = sd_tf_to_first(parts[i]);
    return sd_tf_to_last(surd_concat(count, turned, 1));
}

static surd_value *build_concat_offset(sd_import_call *call) {
    int rank = sd_length_of(call, call->in[1], SURD_MAX_RANK), axis = sd_tf_axis(call, 0, rank);
    sd_sizes offset = {.count = rank};
    for (int i = 0; i < rank; i++) offset.at[i] = surd_int(call->graph, 0);
    for (size_t i = 1; i < call->node->input_count; i++) {
        surd_value *start = sd_sizes_tensor(call->graph, &offset);
        sd_give_result(call, i - 1, sd_typed_like(start, call->in[1]));
        surd_value *end = surd_add(offset.at[axis], sd_tf_sizes(call, i, rank).at[axis]);
        offset.at[axis] = sd_size_in(call, end, 0);
    }
    return call->out[0];
}

static surd_value *build_pack(sd_import_call *call) {
    int axis = sd_axis_among(call, sd_tf_int(call, "axis", 0), surd_value_rank(call->in[0]) + 1);
    if (!sd_tf_agree(call, 0, call->node->input_count)) return NULL;
    return surd_stack(call->node->input_count, call->in, axis);
}

/* x, with an error now or when shapes are bound unless the axis has that extent. */
static surd_value *with_extent(surd_value *x, int axis, surd_value *extent) {
    sd_sizes shape = sd_extents(x);
    shape.at[axis] = extent;
    return sd_reshaped(x, &shape);
}

static surd_value *build_unpack(sd_import_call *call) {
    size_t count = call->node->output_count;
    int axis = sd_axis_among(call, sd_tf_int(call, "axis", 0), surd_value_rank(call->in[0]));
    surd_value *x = with_extent(call->in[0], axis, surd_int(call->graph, (int64_t)count));
    for (size_t i = 0; i < count; i++) sd_give_result(call, i, sd_picked(x, axis, (int64_t)i));
    return call->out[0];
}

static surd_value *build_split(sd_import_call *call) {
    int axis = sd_tf_axis(call, 0, surd_value_rank(call->in[1]));
    (void)surd_split(call->in[1], call->node->output_count, axis, call->out);
    return call->out[0];
}

/* One length may be -1, and takes what is left. */
static surd_value *build_split_by_lengths(sd_import_call *call) {
    surd_value *x = call->in[0], *lengths = call->in[1], *start = surd_int(call->graph, 0);
    int axis = sd_tf_axis(call, 2, surd_value_rank(x)), count = (int)call->node->output_count;
    if (sd_length_of(call, lengths, count) != count)
        return sd_call_fail(call, SURD_E_SHAPE, "it has %d results, but fewer lengths", count);
    surd_value *total = surd_sum_all(lengths);
    surd_value *left = surd_sub(surd_size(x, axis), surd_add(total, surd_int(call->graph, 1)));
    lengths = surd_where(surd_less(lengths, surd_int(call->graph, 0)), left, lengths);
    x = with_extent(x, axis, sd_size_in(call, surd_sum_all(lengths), 0));
    for (int i = 0; i < count; i++) {
        surd_value *stop = sd_size_in(call, surd_add(start, sd_size_in(call, lengths, i)), 0);
        sd_give_result(call, (size_t)i, sd_sliced(x, axis, start, stop, 1));
        start = stop;
    }
    return call->out[0];
}

/* Padding. Operand 1 holds a pair of widths for each axis. */

static surd_value *padded(const sd_import_call *call, surd_value *x) {
    static const char *const modes[] = {"REFLECT", "SYMMETRIC", NULL};
    static const char *const own_modes[] = {"reflect", "symmetric"};
    sd_sizes widths = sd_tf_sizes(call, 1, 2 * surd_value_rank(x));
    if (!widths.count) return x;
    surd_arg ends[SD_LONGEST_LIST], pairs[SURD_MAX_RANK];
    for (int i = 0; i < widths.count; i++) ends[i] = sd_value_arg(widths.at[i]);
    bool turns = sd_tf_is_turned(x);
    size_t rank = (size_t)widths.count / 2;
    for (size_t axis = 0; axis < rank; axis++) {
        size_t place = !turns || axis == 0 ? axis : axis == rank - 1 ? 1 : axis + 1;
        pairs[place] = sd_list_arg(2, ends + 2 * axis);
    }
    const char *mode =
        sd_tf_with(call, "mirror") ? own_modes[sd_tf_word(call, "mode", NULL, modes)] : "constant";
    surd_value *y = SD_CALL_OP(call->graph, "pad", sd_value_arg(turns ? sd_tf_to_first(x) : x),
                               sd_list_arg(rank, pairs), sd_text_arg(mode),
                               sd_operand(call, 2) ? sd_value_arg(call->in[2]) : sd_int_arg(0));
    return turns ? sd_tf_to_last(y) : y;
}

static surd_value *build_pad(sd_import_call *call) { return padded(call, call->in[0]); }

static surd_value *build_pad_grad(sd_import_call *call) {
    surd_value *dy = call->in[0];
    sd_sizes shape = sd_extents(dy), widths = sd_tf_sizes(call, 1, 2 * shape.count);
    for (int i = 0; i < widths.count; i++)
        shape.at[i / 2] = surd_sub(shape.at[i / 2], widths.at[i]);
    surd_value *x = sd_tf_zeros(dy, &shape);
    return sd_tf_pull_back(padded(call, x), dy, x);
}

const sd_import_rule sd_tf_shape_rules[] = {
    {"BroadcastTo", build_broadcast, 2, 2, NULL},
    {"Concat", build_concat, 2, SD_ANY_NUMBER, "axis first"},
    {"ConcatOffset", build_concat_offset, 2, SD_ANY_NUMBER, NULL},
    {"ConcatV2", build_concat, 2, SD_ANY_NUMBER, NULL},
    {"ExpandDims", build_expand_dims, 2, 2, NULL},
    {"MirrorPad", build_pad, 2, 2, "mirror"},
    {"MirrorPadGrad", build_pad_grad, 2, 2, "mirror"},
    {"Pack", build_pack, 1, SD_ANY_NUMBER, NULL},
    {"Pad", build_pad, 2, 2, NULL},
    {"PadV2", build_pad, 3, 3, NULL},
    {"Reshape", build_reshape, 2, 2, NULL},
    {"ReverseV2", build_reverse, 2, 2, NULL},
    {"Split", build_split, 2, 2, NULL},
    {"SplitV", build_split_by_lengths, 3, 3, NULL},
    {"Squeeze", build_squeeze, 1, 1, NULL},
    {"Tile", build_tile, 2, 2, NULL},
    {"Transpose", build_transpose, 2, 2, NULL},
    {"Unpack", build_unpack, 1, 1, NULL},
    {0},
};
