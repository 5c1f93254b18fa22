/* prod. It is rare, and mostly of a few numbers, so it has no kernel of its own. */
#include "ops/ops.h"

/* Multiplies the halves until one element is left. */
static surd_value *product_along(surd_value *x, int axis) {
    surd_value *odd_ones = NULL;
    for (int64_t count = x->shape->dims[axis]; count > 1; count /= 2) {
        int64_t half = count / 2;
        if (count % 2) {
            surd_value *last = surd_slice_axis(x, axis, count - 1, count, 1);
            odd_ones = odd_ones ? surd_mul(odd_ones, last) : last;
        }
        surd_value *front = surd_slice_axis(x, axis, 0, half, 1);
        x = surd_mul(front, surd_slice_axis(x, axis, half, 2 * half, 1));
    }
    return odd_ones ? surd_mul(x, odd_ones) : x;
}

static surd_value *lower_prod(const sd_node *node) {
    surd_value *x = node->in[0];
    if (sd_shape_count(x->shape) == 0) return sd_like(x, 1);
    for (int axis = 0; x && axis < sd_rank(x); axis++)
        if (sd_has_axis(sd_reduced_axes(node), axis)) x = product_along(x, axis);
    return x;
}

/* Zeros cannot be divided out, so they are kept apart. Where one other element is zero the factor
 * is that element, which the second derivative needs. */
surd_value *sd_product_of_others(const sd_node *node, sd_combiner *sum, sd_combiner *product) {
    surd_value *x = node->in[0], *zero = sd_like(x, 0), *one = sd_like(x, 1);
    surd_value *is_zero = surd_equal(x, zero), *nonzeros = surd_where(is_zero, one, x);
    surd_value *of_nonzeros = surd_div(product(nonzeros, node), nonzeros);

    surd_value *marks = sd_cast(is_zero, x->dtype), *zeros = surd_where(is_zero, x, zero);
    surd_value *other_zeros = surd_sub(sum(marks, node), marks);
    surd_value *lone_zero = surd_sub(sum(zeros, node), zeros);
    surd_value *of_zeros = surd_where(surd_equal(other_zeros, one), lone_zero, zero);
    of_zeros = surd_where(surd_equal(other_zeros, zero), one, of_zeros);
    return sd_chain_mul(of_zeros, of_nonzeros);
}

static surd_value *sum_over_axes(surd_value *x, const sd_node *node) {
    return sd_sum_keep(x, sd_reduced_axes(node));
}

static surd_value *product_over_axes(surd_value *x, const sd_node *node) {
    return sd_reduce(node->op, x, sd_reduced_axes(node), true, 0);
}

static void prod_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, sd_product_of_others(y->node, sum_over_axes, product_over_axes));
}

static const sd_op prod = {
    .info = {"prod", "x, axis=None, keepdims=False",
             "The product. Bools and integers are multiplied in 64 bits.", 1},
    SD_REDUCTION(SD_TYPES_WIDE_INTEGER),
    .primitive = SD_MUL,
    .vjp = prod_vjp,
    .lower = lower_prod,
    .axis_role = sd_reduction_role,
};

surd_value *surd_prod(surd_value *x, int axis, bool keepdims) {
    return sd_reduce_axes(&prod, x, 1, &axis, keepdims);
}
surd_value *surd_prod_axes(surd_value *x, int count, const int *axes, bool keepdims) {
    return sd_reduce_axes(&prod, x, count, axes, keepdims);
}
surd_value *surd_prod_all(surd_value *x) { return sd_reduce_all(&prod, x); }

const sd_op *const sd_product_ops[] = {&prod, NULL};
