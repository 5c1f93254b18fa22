/* Operators that resize images, or move their pixels into the batch or the channels. */
#include "import/tensorflow/tensorflow.h"

/* Blocks and the batch, with which TensorFlow dilates a convolution. Operand 1 holds the block's
 * extents, and operand 2 a pair of margins for each. */

static sd_numbers blocks_of(const sd_import_call *call) {
    enum { MOST_AXES = 3 };
    sd_numbers blocks = sd_numbers_in(call, call->in[1]);
    for (int i = 0; i < blocks.count; i++)
        if (blocks.at[i] < 1 || i == MOST_AXES)
            sd_call_fail(call, SURD_E_SHAPE, "a block has 1 to 3 axes, and none is empty");
    return sd_tf_has_rank(call, 0, 1 + blocks.count, SURD_MAX_RANK) ? blocks : (sd_numbers){0};
}

static surd_value *padded_along(surd_value *x, int axis, surd_value *const margins[2]) {
    surd_arg ends[] = {sd_value_arg(margins[0]), sd_value_arg(margins[1])}, none = sd_int_arg(0);
    surd_arg pairs[SURD_MAX_RANK];
    size_t count = 0;
    for (int i = 0; i < surd_value_rank(x); i++)
        pairs[count++] = i == axis ? sd_list_arg(2, ends) : sd_list_arg(1, &none);
    return SD_CALL_OP(surd_value_graph(x), "pad", sd_value_arg(x), sd_list_arg(count, pairs));
}

/* An axis as two: what is left of it, and `inner`; or `outer`, and what is left. */
static surd_value *divided(surd_value *x, int axis, int64_t outer, int64_t inner) {
    surd_value *given = surd_int(surd_value_graph(x), outer ? outer : inner);
    surd_value *left = surd_floor_div(surd_size(x, axis), given);
    sd_sizes shape = {0};
    sd_tf_append_extents(&shape, x, 0, axis);
    shape.at[shape.count++] = outer ? given : left;
    shape.at[shape.count++] = outer ? left : given;
    sd_tf_append_extents(&shape, x, axis + 1, surd_value_rank(x));
    return sd_reshaped(x, &shape);
}

/* An axis and the next as one. */
static surd_value *merged(surd_value *x, int axis) {
    sd_sizes shape = {0};
    sd_tf_append_extents(&shape, x, 0, axis);
    shape.at[shape.count++] = sd_extent_over(x, axis, axis + 2);
    sd_tf_append_extents(&shape, x, axis + 2, surd_value_rank(x));
    return sd_reshaped(x, &shape);
}

/* The place within each block becomes the outer part of another axis. */
static surd_value *blocks_into(surd_value *x, int axis, int64_t block, int other) {
    return merged(sd_axis_moved(divided(x, axis, 0, block), axis + 1, other), other);
}

static surd_value *blocks_out_of(surd_value *x, int axis, int64_t block, int other) {
    return merged(sd_axis_moved(divided(x, other, block, 0), other, axis + 1), axis);
}

static surd_value *build_space_to_batch(sd_import_call *call) {
    surd_value *x = call->in[0];
    sd_numbers blocks = blocks_of(call);
    sd_sizes margins = sd_tf_sizes(call, 2, 2 * blocks.count);
    for (int axis = blocks.count, at = 2 * axis - 2; axis > 0; axis--, at -= 2)
        x = blocks_into(padded_along(x, axis, margins.at + at), axis, blocks.at[axis - 1], 0);
    return x;
}

static surd_value *build_batch_to_space(sd_import_call *call) {
    surd_value *x = call->in[0];
    sd_numbers blocks = blocks_of(call);
    sd_sizes margins = sd_tf_sizes(call, 2, 2 * blocks.count);
    for (int axis = 1, at = 0; axis <= blocks.count; axis++, at += 2) {
        x = blocks_out_of(x, axis, blocks.at[axis - 1], 0);
        x = sd_sliced(x, axis, margins.at[at], surd_sub(surd_size(x, axis), margins.at[at + 1]), 1);
    }
    return x;
}

static surd_value *build_depth_and_space(sd_import_call *call) {
    int64_t block = sd_tf_int(call, "block_size", 0);
    if (block < 1) return sd_call_fail(call, SURD_E_FORMAT, "its block_size must be positive");
    if (!sd_tf_has_rank(call, 0, 4, 4)) return NULL;
    int channels = sd_tf_channels_first(call) ? 1 : 3;
    surd_value *x = sd_axis_moved(call->in[0], channels, 3);
    if (sd_tf_with(call, "to depth"))
        x = blocks_into(blocks_into(x, 2, block, 3), 1, block, 3);
    else
        x = blocks_out_of(blocks_out_of(x, 1, block, 3), 2, block, 3);
    return sd_axis_moved(x, 3, channels);
}

/* Resizing. A rule's `with` is "nearest" or NULL. Positions are float32, as in TensorFlow. */

/* Where the pixels of an axis of `extent` lie among those of x. */
static surd_value *source_positions(const sd_import_call *call, surd_value *x, int axis,
                                    surd_value *extent) {
    surd_value *old = surd_size(x, axis), *one = surd_int(call->graph, 1);
    surd_value *at = surd_astype(surd_arange(NULL, extent, NULL), SURD_F32);
    if (sd_tf_flag(call, "align_corners", false)) {
        old = surd_sub(old, one);
        extent = surd_maximum(surd_sub(extent, one), one);
    }
    surd_value *scale = surd_div(surd_astype(old, SURD_F32), extent);
    if (!sd_tf_flag(call, "half_pixel_centers", false)) return surd_mul(at, scale);
    surd_value *half = surd_float(call->graph, 0.5);
    at = surd_mul(surd_add(at, half), scale);
    return sd_tf_with(call, "nearest") ? at : surd_sub(at, half);
}

static surd_value *pixels_at(surd_value *x, int axis, surd_value *at) {
    surd_value *first = surd_int(surd_value_graph(x), 0), *extent = surd_size(x, axis);
    surd_value *last = surd_sub(extent, surd_int(surd_value_graph(x), 1));
    return surd_take(x, surd_clip(surd_astype(at, SURD_I64), first, last), axis);
}

static surd_value *resized_along(const sd_import_call *call, surd_value *x, int axis,
                                 surd_value *extent) {
    surd_value *at = source_positions(call, x, axis, extent);
    if (sd_tf_with(call, "nearest")) {
        if (sd_tf_flag(call, "align_corners", false)) at = surd_add(at, sd_scalar_like(at, 0.5));
        return pixels_at(x, axis, surd_floor(at));
    }
    surd_value *below = surd_floor(at), *low = pixels_at(x, axis, below);
    surd_value *rise = surd_sub(pixels_at(x, axis, surd_ceil(at)), low);
    return surd_add(low, surd_mul(rise, sd_with_axes(surd_sub(at, below), 1, 3 - axis)));
}

static surd_value *resized(const sd_import_call *call, surd_value *x, surd_value *const size[2]) {
    if (!sd_tf_with(call, "nearest")) x = sd_in_dtype(x, SURD_F32);
    return resized_along(call, resized_along(call, x, 2, size[1]), 1, size[0]);
}

static surd_value *build_resize(sd_import_call *call) {
    sd_sizes size = sd_tf_sizes(call, 1, 2);
    return sd_tf_has_rank(call, 0, 4, 4) ? resized(call, call->in[0], size.at) : NULL;
}

/* The second operand is the image, or for the nearest pixels its size. */
static surd_value *build_resize_grad(sd_import_call *call) {
    surd_value *dy = call->in[0], *x;
    if (!sd_tf_has_rank(call, 0, 4, 4)) return NULL;
    sd_sizes shape = sd_extents(dy);
    if (sd_tf_with(call, "nearest")) {
        sd_sizes size = sd_tf_sizes(call, 1, 2);
        x = sd_tf_zeros(dy, &(sd_sizes){4, {shape.at[0], size.at[0], size.at[1], shape.at[3]}});
    } else {
        x = sd_tf_has_rank(call, 1, 4, 4) ? surd_zeros_like(call->in[1]) : NULL;
    }
    return sd_tf_pull_back(resized(call, x, shape.at + 1), dy, x);
}

const sd_import_rule sd_tf_image_rules[] = {
    {"BatchToSpaceND", build_batch_to_space, 3, 3, NULL},
    {"DepthToSpace", build_depth_and_space, 1, 1, NULL},
    {"ResizeBilinear", build_resize, 2, 2, NULL},
    {"ResizeBilinearGrad", build_resize_grad, 2, 2, NULL},
    {"ResizeNearestNeighbor", build_resize, 2, 2, "nearest"},
    {"ResizeNearestNeighborGrad", build_resize_grad, 2, 2, "nearest"},
    {"SpaceToBatchND", build_space_to_batch, 3, 3, NULL},
    {"SpaceToDepth", build_depth_and_space, 1, 1, "to depth"},
    {0},
};
