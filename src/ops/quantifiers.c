/* any and all, which unlike max and min have an answer for no elements. */
#include "ops/ops.h"

static surd_value *lower_any(const sd_node *node) {
    surd_value *x = node->in[0];
    return sd_shape_count(x->shape) ? sd_max_keep(x, sd_reduced_axes(node)) : sd_like(x, 0);
}

static const sd_op any = {
    .info = {"any", "x, axis=None, keepdims=False", "Whether some element is nonzero.", 1},
    SD_REDUCTION(SD_TYPES_TO_BOOL),
    .lower = lower_any,
};

static surd_value *lower_all(const sd_node *node) {
    surd_value *zeros = surd_logical_not(node->in[0]);
    return surd_logical_not(sd_reduce(&any, zeros, sd_reduced_axes(node), true, 0));
}

static const sd_op all = {
    .info = {"all", "x, axis=None, keepdims=False", "Whether every element is nonzero.", 1},
    SD_REDUCTION(SD_TYPES_TO_BOOL),
    .lower = lower_all,
};

surd_value *surd_any(surd_value *x, int axis, bool keepdims) {
    return sd_reduce_axes(&any, x, 1, &axis, keepdims);
}
surd_value *surd_any_axes(surd_value *x, int count, const int *axes, bool keepdims) {
    return sd_reduce_axes(&any, x, count, axes, keepdims);
}
surd_value *surd_any_all(surd_value *x) { return sd_reduce_all(&any, x); }

surd_value *surd_all(surd_value *x, int axis, bool keepdims) {
    return sd_reduce_axes(&all, x, 1, &axis, keepdims);
}
surd_value *surd_all_axes(surd_value *x, int count, const int *axes, bool keepdims) {
    return sd_reduce_axes(&all, x, count, axes, keepdims);
}
surd_value *surd_all_all(surd_value *x) { return sd_reduce_all(&all, x); }

const sd_op *const sd_quantifier_ops[] = {&any, &all, NULL};
