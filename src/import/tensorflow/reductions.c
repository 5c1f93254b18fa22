/* Reductions, running totals and order. Integers keep their dtype. */
#include "import/tensorflow/tensorflow.h"

static surd_value *reduced(const sd_import_call *call, const char *op, surd_value *x) {
    sd_numbers listed = sd_numbers_in(call, call->in[1]);
    if (!listed.count) return x;
    surd_arg axes[SD_LONGEST_LIST];
    for (int i = 0; i < listed.count; i++) axes[i] = sd_int_arg(listed.at[i]);
    return SD_CALL_OP(call->graph, op, sd_value_arg(x), sd_list_arg((size_t)listed.count, axes),
                      sd_int_arg(sd_tf_flag(call, "keep_dims", false)));
}

static surd_value *build_reduction(sd_import_call *call) {
    return sd_typed_like(reduced(call, call->node->rule->with, call->in[0]), call->in[0]);
}

/* The axes that BroadcastGradientArgs gives may depend on whether a symbol is 1, and then so would
 * the sum's rank. It gets the shape that was broadcast, which it is about to be given anyway. */
static surd_value *sum_of_broadcast(sd_import_call *call) {
    size_t which = strstr(call->node->inputs[1], ":1") != NULL;
    surd_value *dy = call->in[0], *shape = sd_tf_operand_of_producer(call, 1, which);
    surd_value *other = sd_tf_operand_of_producer(call, 1, !which);
    if (!shape || !other) return build_reduction(call);
    sd_sizes narrow = sd_sizes_in(call, shape), wide = sd_extents(dy);
    int rank = (int)sd_max(narrow.count, sd_length_of(call, other, SURD_MAX_RANK));
    /* Of a batch of matrices, only the batch's shape is given. */
    sd_tf_append_extents(&narrow, dy, rank, wide.count);
    surd_value *x = sd_tf_zeros(dy, &narrow);
    surd_value *dx = sd_tf_pull_back(sd_broadcasted(x, &wide), dy, x);
    bool keeps = sd_tf_flag(call, "keep_dims", false);
    return keeps ? sd_with_axes(dx, 0, wide.count - narrow.count) : dx;
}

/* The operand stands for one of that shape, but lacks its axes of extent 1. */
static surd_value *sum_of_shortened(const sd_import_call *call, surd_value *shape) {
    surd_value *x = call->in[0];
    sd_sizes whole = sd_sizes_in(call, shape), left = {0};
    sd_numbers listed = sd_numbers_in(call, call->in[1]);
    sd_axes summed = 0;
    for (int i = 0; i < listed.count; i++)
        summed |= sd_axis(sd_axis_among(call, listed.at[i], whole.count));
    int axes[SD_LONGEST_LIST], count = 0;
    for (int i = 0, own = 0; i < whole.count; i++) {
        bool is_there = !sd_tf_is_one(whole.at[i]);
        if (!sd_has_axis(summed, i))
            left.at[left.count++] = is_there ? surd_size(x, own) : whole.at[i];
        else if (is_there)
            axes[count++] = own;
        own += is_there;
    }
    if (sd_tf_flag(call, "keep_dims", false))
        return sd_call_fail(call, SURD_E_SHAPE, "its result has more than 8 axes");
    return sd_typed_like(sd_reshaped(surd_sum_axes(x, count, axes, true), &left), x);
}

static surd_value *build_sum(sd_import_call *call) {
    const sd_tf_node *terms = sd_tf_producer(call->node->source, 0);
    const sd_tf_node *axes = sd_tf_producer(call->node->source, 1);
    surd_value *shape = sd_tf_is(terms, "Reshape") ? sd_tf_operand_of_producer(call, 0, 1) : NULL;
    if (surd_value_dim(shape, 0) > SURD_MAX_RANK) return sum_of_shortened(call, shape);
    bool is_open = sd_tf_is(axes, "BroadcastGradientArgs") && surd_value_dim(call->in[1], 0) < 0;
    return is_open ? sum_of_broadcast(call) : build_reduction(call);
}

static surd_value *build_mean(sd_import_call *call) {
    surd_value *x = call->in[0];
    if (sd_is_float(surd_value_dtype(x))) return reduced(call, "mean", x);
    surd_value *total = reduced(call, "sum", x);
    return sd_typed_like(sd_truncated_div(total, reduced(call, "sum", surd_ones_like(x))), x);
}

static surd_value *build_l2_loss(sd_import_call *call) {
    surd_value *total = surd_sum_all(surd_square(sd_widened(call->in[0])));
    return sd_typed_like(surd_mul(total, surd_float(call->graph, 0.5)), call->in[0]);
}

static surd_value *build_arg_extreme(sd_import_call *call) {
    int axis = sd_tf_axis(call, 1, surd_value_rank(call->in[0]));
    surd_value *places = SD_CALL_OP(call->graph, call->node->rule->with, sd_value_arg(call->in[0]),
                                    sd_int_arg(axis));
    return sd_in_dtype(places, sd_tf_dtype_in(call, "output_type", SURD_I64));
}

static surd_value *build_top_k(sd_import_call *call) {
    surd_arg args[] = {sd_value_arg(call->in[0]), sd_value_arg(sd_tf_size(call, 1))};
    (void)surd_apply(call->graph, "top_k", SD_COUNT(args), args, 2, call->out);
    call->out[1] = sd_in_dtype(call->out[1], sd_tf_dtype_in(call, "index_type", SURD_I32));
    return call->out[0];
}

static surd_value *build_cumsum(sd_import_call *call) {
    surd_value *x = call->in[0];
    int axis = sd_tf_axis(call, 1, surd_value_rank(x));
    bool exclusive = sd_tf_flag(call, "exclusive", false);
    return sd_typed_like(surd_cumsum(x, axis, exclusive, sd_tf_flag(call, "reverse", false)), x);
}

/* x moved along the axis, with ones coming in. */
static surd_value *delayed(surd_value *x, int axis, int64_t distance) {
    int64_t before[SURD_MAX_RANK] = {0};
    before[axis] = distance;
    surd_value *longer = surd_pad(x, before, NULL, SURD_PAD_CONSTANT, sd_scalar_like(x, 1));
    return surd_slice_axis(longer, axis, 0, -distance, 1);
}

/* The gradient of Prod has it. Each step doubles how far back the products reach. */
static surd_value *build_cumprod(sd_import_call *call) {
    surd_value *x = call->in[0];
    int axis = sd_tf_axis(call, 1, surd_value_rank(x));
    int64_t extent = surd_value_dim(x, axis);
    bool reverse = sd_tf_flag(call, "reverse", false);
    if (extent < 0)
        return sd_call_fail(call, SURD_E_SHAPE, "axis %d of the shape %s must have a fixed extent",
                            axis, surd_value_shape(x));
    if (reverse) x = surd_flip(x, axis);
    if (sd_tf_flag(call, "exclusive", false)) x = delayed(x, axis, 1);
    for (int64_t reach = 1; reach < extent; reach *= 2) x = surd_mul(x, delayed(x, axis, reach));
    return reverse ? surd_flip(x, axis) : x;
}

const sd_import_rule sd_tf_reduction_rules[] = {
    {"All", build_reduction, 2, 2, "min"},
    {"Any", build_reduction, 2, 2, "max"},
    {"ArgMax", build_arg_extreme, 2, 2, "argmax"},
    {"ArgMin", build_arg_extreme, 2, 2, "argmin"},
    {"Cumprod", build_cumprod, 2, 2, NULL},
    {"Cumsum", build_cumsum, 2, 2, NULL},
    {"L2Loss", build_l2_loss, 1, 1, NULL},
    {"Max", build_reduction, 2, 2, "max"},
    {"Mean", build_mean, 2, 2, NULL},
    {"Min", build_reduction, 2, 2, "min"},
    {"Prod", build_reduction, 2, 2, "prod"},
    {"Sum", build_sum, 2, 2, "sum"},
    {"TopKV2", build_top_k, 2, 2, NULL},
    {0},
};
