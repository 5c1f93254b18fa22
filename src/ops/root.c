/* Roots and their gradients. The order of the factors keeps them from overflowing early. */
#include "ops/ops.h"

#include <math.h>

static void sqrt_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = surd_sqrt_grad(y, dy);
}

static const sd_op square_root = {
    .info = {"sqrt", "x", "The square root, correctly rounded.", 1},
    SD_PRIMITIVE(SD_SQRT, SD_TYPES_FLOAT),
    .vjp = sqrt_vjp,
};

static void rsqrt_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = surd_rsqrt_grad(y, dy);
}

static const sd_op reciprocal_root = {
    .info = {"rsqrt", "x", "1 / sqrt(x).", 1},
    SD_PRIMITIVE(SD_RSQRT, SD_TYPES_FLOAT),
    .vjp = rsqrt_vjp,
};

static void sqrt_grad_vjp(surd_value *z, surd_value *dz, surd_value **dx) {
    surd_value *y = z->node->in[0];
    dx[0] = surd_neg(sd_chain_mul(sd_chain_div(dz, y), z));
    dx[1] = surd_sqrt_grad(y, dz);
}

static surd_value *lower_sqrt_grad(const sd_node *node) {
    surd_value *y = node->in[0], *dy = node->in[1];
    return sd_chain_div(dy, surd_add(y, y));
}

static const sd_op sqrt_grad = {
    .info = {"sqrt_grad", "y, dy", "The gradient of y = sqrt(x): dy / (y + y).", 1},
    SD_ELEMENTWISE(SD_TYPES_FLOAT),
    .vjp = sqrt_grad_vjp,
    .lower = lower_sqrt_grad,
};

/* ((a * b) * y) * (factor * y) */
static surd_value *scaled_by_square(surd_value *a, surd_value *b, surd_value *y, double factor) {
    surd_value *product = sd_chain_mul(sd_chain_mul(a, b), y);
    return sd_chain_mul(product, surd_mul(sd_like(y, factor), y));
}

static void rsqrt_grad_vjp(surd_value *z, surd_value *dz, surd_value **dx) {
    surd_value *y = z->node->in[0], *dy = z->node->in[1];
    dx[0] = scaled_by_square(dz, dy, y, -1.5);
    dx[1] = surd_rsqrt_grad(y, dz);
}

static surd_value *lower_rsqrt_grad(const sd_node *node) {
    surd_value *y = node->in[0], *dy = node->in[1];
    return scaled_by_square(dy, y, y, -0.5);
}

static const sd_op rsqrt_grad = {
    .info = {"rsqrt_grad", "y, dy", "The gradient of y = rsqrt(x): ((dy * y) * y) * (-0.5 * y).",
             1},
    SD_ELEMENTWISE(SD_TYPES_FLOAT),
    .vjp = rsqrt_grad_vjp,
    .lower = lower_rsqrt_grad,
};

static void cbrt_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_div(surd_div(dy, sd_like(y, 3)), surd_square(y));
}

/* One step of Newton's method restores the digits that the logarithm loses. 0 and infinity need
 * none. */
static surd_value *lower_cbrt(const sd_node *node) {
    surd_value *a = surd_abs(node->in[0]), *third = sd_like(a, 1.0 / 3);
    surd_value *rough = surd_exp(surd_mul(surd_log(a), third));
    surd_value *excess = surd_sub(rough, surd_div(a, surd_square(rough)));
    surd_value *root = surd_sub(rough, surd_mul(excess, third));
    return surd_copysign(surd_where(surd_equal(rough, a), a, root), node->in[0]);
}

static const sd_op cbrt_op = {.info = {"cbrt", "x", "The cube root, of negative numbers too.", 1},
                              SD_ELEMENTWISE(SD_TYPES_FLOAT),
                              .vjp = cbrt_vjp,
                              .lower = lower_cbrt};

static void hypot_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    for (int i = 0; i < 2; i++) dx[i] = sd_chain_mul(dy, sd_chain_div(y->node->in[i], y));
}

/* A power of two keeps the larger square normal. As in C, infinity wins over NaN. */
static surd_value *lower_hypot(const sd_node *node) {
    surd_value *a = surd_abs(node->in[0]), *b = surd_abs(node->in[1]), *larger = surd_maximum(a, b);
    bool is_wide = a->dtype == SURD_F64;
    double limit = is_wide ? 0x1p450 : 0x1p50, shift = is_wide ? 0x1p700 : 0x1p100;
    surd_value *scale =
        surd_where(surd_less(larger, sd_like(a, 1 / limit)), sd_like(a, shift), sd_like(a, 1));
    scale = surd_where(surd_greater(larger, sd_like(a, limit)), sd_like(a, 1 / shift), scale);
    surd_value *first = surd_square(surd_mul(a, scale)), *second = surd_square(surd_mul(b, scale));
    surd_value *length = surd_div(surd_sqrt(surd_add(first, second)), scale);
    surd_value *infinity = sd_like(a, INFINITY), *a_is_infinite = surd_equal(a, infinity);
    return surd_where(surd_logical_or(a_is_infinite, surd_equal(b, infinity)), infinity, length);
}

static const sd_op hypot_op = {
    .info = {"hypot", "a, b", "sqrt(a * a + b * b), without overflow.", 1},
    SD_ELEMENTWISE(SD_TYPES_FLOAT),
    .vjp = hypot_vjp,
    .lower = lower_hypot};

surd_value *surd_sqrt(surd_value *x) { return sd_unary(&square_root, x); }
surd_value *surd_rsqrt(surd_value *x) { return sd_unary(&reciprocal_root, x); }
surd_value *surd_sqrt_grad(surd_value *y, surd_value *dy) { return sd_binary(&sqrt_grad, y, dy); }
surd_value *surd_rsqrt_grad(surd_value *y, surd_value *dy) { return sd_binary(&rsqrt_grad, y, dy); }
surd_value *surd_cbrt(surd_value *x) { return sd_unary(&cbrt_op, x); }
surd_value *surd_hypot(surd_value *a, surd_value *b) { return sd_binary(&hypot_op, a, b); }

const sd_op *const sd_root_ops[] = {&square_root, &reciprocal_root, &sqrt_grad, &rsqrt_grad,
                                    &cbrt_op,     &hypot_op,        NULL};
