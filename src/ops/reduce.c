/* Sums, extremes and moments. A node keeps the reduced axes; a reshape drops them afterwards. */
#include "ops/ops.h"

surd_status sd_infer_reduction(const sd_node *node, sd_type *type) {
    *type = sd_type_of(node->in[0]);
    for (int i = 0; i < type->shape.rank; i++)
        if (sd_has_axis(sd_reduced_axes(node), i)) type->shape.dims[i] = 1;
    return SURD_OK;
}

int sd_reduction_role(const sd_node *node, int operand, int axis) {
    (void)operand;
    return sd_has_axis(sd_reduced_axes(node), axis) ? SD_AXIS_SUMMED + axis : axis;
}

surd_value *sd_reduce(const sd_op *op, surd_value *x, sd_axes axes, bool keepdims, int param) {
    if (!sd_graph_of(op->info.name, 1, &x)) return NULL;
    surd_dtype dtype = x->dtype;
    if (sd_apply_type_rule(op, 1, &x, &dtype) != SURD_OK) return sd_graph_failed(sd_graph(x));
    surd_value *wide = sd_widen(x, dtype);
    surd_value *y = sd_emit_on(op, 1, &wide, &(sd_attrs){.param = {(int)axes, param}});
    sd_shape kept = sd_shape_select(x->shape, ~axes);
    y = sd_narrow(y, dtype);
    return keepdims ? y : sd_reshape(y, &kept);
}

surd_value *sd_reduce_axes(const sd_op *op, surd_value *x, int count, const int *axes,
                           bool keepdims) {
    if (!x) return NULL;
    sd_axes set;
    if (sd_axes_of(op->info.name, x, count, axes, &set) != SURD_OK)
        return sd_graph_failed(sd_graph(x));
    return sd_reduce(op, x, set, keepdims, 0);
}

surd_value *sd_reduce_all(const sd_op *op, surd_value *x) {
    return x ? sd_reduce(op, x, sd_first_axes(sd_rank(x)), false, 0) : NULL;
}

/* The signature is "x, axis=None, keepdims=False", and perhaps one integer more. */
surd_value *sd_build_reduction(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    sd_axes axes = sd_arg_axis_set(call, 1, x);
    bool keepdims = sd_arg_bool(call, 2);
    return sd_reduce(call->op, x, axes, keepdims, call->count > 3 ? sd_arg_int(call, 3) : 0);
}

static void sum_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_broadcast(dy, y->node->in[0]->shape);
}

static const sd_op sum = {
    .info = {"sum", "x, axis=None, keepdims=False",
             "The pairwise sum. Bools and integers are summed in 64 bits.", 1},
    SD_REDUCTION(SD_TYPES_WIDE_INTEGER),
    .kind = SD_OP_REDUCE,
    .primitive = SD_ADD,
    .vjp = sum_vjp,
};

surd_value *sd_sum_keep(surd_value *x, sd_axes axes) { return sd_reduce(&sum, x, axes, true, 0); }

/* Which axes were broadcast is known only now: a symbol may have turned out to be 1. */
static surd_value *lower_sum_to(const sd_node *node) {
    surd_value *x = node->in[0];
    const sd_shape *shape = &node->attrs.window->shape;
    int64_t added = sd_rank(x) - shape->rank;
    sd_axes axes = sd_first_axes(added) | (~sd_shape_long_axes(shape) << added);
    axes &= sd_shape_long_axes(x->shape);
    return sd_reshape(axes ? sd_sum_keep(x, axes) : x, shape);
}

static const sd_op sum_to = {
    .info = {.name = "sum_to"}, .infer = sd_infer_window, .vjp = sum_vjp, .lower = lower_sum_to};

surd_value *sd_sum_to(surd_value *x, const sd_shape *shape) {
    if (!x || sd_shape_equal(x->shape, shape)) return x;
    return sd_emit_shaped(&sum_to, x, shape);
}

/* The number of reduced elements, less `lost`, but not below zero. */
static surd_value *count_of(surd_value *x, sd_axes axes, int lost) {
    sd_dims *dims = &sd_graph(x)->dims;
    sd_dim count = sd_dim_sub(dims, sd_dim_product(dims, x->shape, axes), lost);
    return sd_cast(sd_size_of(sd_graph(x), sd_dim_apply(dims, SD_DIM_MAX, count, 0)), x->dtype);
}

static void mean_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *x = y->node->in[0];
    dx[0] = sd_broadcast(sd_chain_div(dy, count_of(x, sd_reduced_axes(y->node), 0)), x->shape);
}

static surd_value *lower_mean(const sd_node *node) {
    surd_value *total = sd_sum_keep(node->in[0], sd_reduced_axes(node));
    return surd_div(total, count_of(node->in[0], sd_reduced_axes(node), 0));
}

static const sd_op mean = {
    .info = {"mean", "x, axis=None, keepdims=False", "The mean. Integers give float64.", 1},
    SD_REDUCTION(SD_TYPES_FLOAT64),
    .vjp = mean_vjp,
    .lower = lower_mean,
};

static surd_value *centred(const sd_node *node) {
    return surd_sub(node->in[0], sd_reduce(&mean, node->in[0], sd_reduced_axes(node), true, 0));
}

static surd_value *degrees_of_freedom(const sd_node *node) {
    return count_of(node->in[0], sd_reduced_axes(node), node->attrs.param[1]);
}

static void var_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *share = sd_chain_div(dy, degrees_of_freedom(y->node));
    surd_value *twice = surd_add(share, share);
    dx[0] = sd_chain_mul(twice, centred(y->node));
}

static surd_value *lower_var(const sd_node *node) {
    surd_value *total = sd_sum_keep(surd_square(centred(node)), sd_reduced_axes(node));
    return surd_div(total, degrees_of_freedom(node));
}

static const sd_op var = {
    .info = {"var", "x, axis=None, keepdims=False, ddof=0",
             "The variance, in two passes, divided by the count less ddof.", 1},
    .types = SD_TYPES_FLOAT64,
    .params = {"axes", "ddof"},
    .build = sd_build_reduction,
    .infer = sd_infer_reduction,
    .vjp = var_vjp,
    .lower = lower_var,
};

static surd_value *build_std(const sd_call *call) {
    sd_call of_variance = *call;
    of_variance.op = &var;
    return surd_sqrt(sd_build_reduction(&of_variance));
}

static const sd_op std = {.info = {"std", "x, axis=None, keepdims=False, ddof=0",
                                   "sqrt(var(x, ...)), which is how C writes it.", 1},
                          .build = build_std};

/* Ties share evenly. If the extreme is NaN, the NaNs are the ties. */
static void extreme_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *x = y->node->in[0], *is_nan = surd_not_equal(x, x);
    surd_value *tied = surd_logical_or(surd_equal(x, y), is_nan);
    surd_value *share =
        sd_chain_div(dy, sd_sum_keep(sd_cast(tied, x->dtype), sd_reduced_axes(y->node)));
    dx[0] = surd_where(tied, share, sd_like(dy, 0));
}

static const sd_op max = {
    .info = {"max", "x, axis=None, keepdims=False", "The greatest element. NaN wins.", 1},
    SD_REDUCTION(SD_TYPES_ANY),
    .kind = SD_OP_REDUCE,
    .primitive = SD_MAXIMUM,
    .vjp = extreme_vjp,
};

static const sd_op min = {
    .info = {"min", "x, axis=None, keepdims=False", "The least element. NaN wins.", 1},
    SD_REDUCTION(SD_TYPES_ANY),
    .kind = SD_OP_REDUCE,
    .primitive = SD_MINIMUM,
    .vjp = extreme_vjp,
};

surd_value *sd_max_keep(surd_value *x, sd_axes axes) { return sd_reduce(&max, x, axes, true, 0); }

surd_value *surd_sum(surd_value *x, int axis, bool keepdims) {
    return sd_reduce_axes(&sum, x, 1, &axis, keepdims);
}
surd_value *surd_sum_axes(surd_value *x, int count, const int *axes, bool keepdims) {
    return sd_reduce_axes(&sum, x, count, axes, keepdims);
}
surd_value *surd_sum_all(surd_value *x) { return sd_reduce_all(&sum, x); }

surd_value *surd_mean(surd_value *x, int axis, bool keepdims) {
    return sd_reduce_axes(&mean, x, 1, &axis, keepdims);
}
surd_value *surd_mean_axes(surd_value *x, int count, const int *axes, bool keepdims) {
    return sd_reduce_axes(&mean, x, count, axes, keepdims);
}
surd_value *surd_mean_all(surd_value *x) { return sd_reduce_all(&mean, x); }

surd_value *surd_var(surd_value *x, int axis, bool keepdims) {
    return sd_reduce_axes(&var, x, 1, &axis, keepdims);
}
surd_value *surd_var_axes(surd_value *x, int count, const int *axes, bool keepdims) {
    return sd_reduce_axes(&var, x, count, axes, keepdims);
}
surd_value *surd_var_all(surd_value *x) { return sd_reduce_all(&var, x); }
surd_value *surd_var_ddof(surd_value *x, int count, const int *axes, bool keepdims, int ddof) {
    if (!x) return NULL;
    sd_axes set;
    if (sd_axes_of("var", x, count, axes, &set) != SURD_OK) return sd_graph_failed(sd_graph(x));
    return sd_reduce(&var, x, set, keepdims, ddof);
}

surd_value *surd_max(surd_value *x, int axis, bool keepdims) {
    return sd_reduce_axes(&max, x, 1, &axis, keepdims);
}
surd_value *surd_max_axes(surd_value *x, int count, const int *axes, bool keepdims) {
    return sd_reduce_axes(&max, x, count, axes, keepdims);
}
surd_value *surd_max_all(surd_value *x) { return sd_reduce_all(&max, x); }

surd_value *surd_min(surd_value *x, int axis, bool keepdims) {
    return sd_reduce_axes(&min, x, 1, &axis, keepdims);
}
surd_value *surd_min_axes(surd_value *x, int count, const int *axes, bool keepdims) {
    return sd_reduce_axes(&min, x, count, axes, keepdims);
}
surd_value *surd_min_all(surd_value *x) { return sd_reduce_all(&min, x); }

const sd_op *const sd_reduce_ops[] = {&sum, &mean, &var, &std, &max, &min, NULL};
