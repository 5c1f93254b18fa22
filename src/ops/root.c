/* sqrt, rsqrt and their gradients. The order of the factors keeps them from overflowing early. */
#include "ops/ops.h"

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

surd_value *surd_sqrt(surd_value *x) { return sd_unary(&square_root, x); }
surd_value *surd_rsqrt(surd_value *x) { return sd_unary(&reciprocal_root, x); }
surd_value *surd_sqrt_grad(surd_value *y, surd_value *dy) { return sd_binary(&sqrt_grad, y, dy); }
surd_value *surd_rsqrt_grad(surd_value *y, surd_value *dy) { return sd_binary(&rsqrt_grad, y, dy); }

const sd_op *const sd_root_ops[] = {&square_root, &reciprocal_root, &sqrt_grad, &rsqrt_grad, NULL};
