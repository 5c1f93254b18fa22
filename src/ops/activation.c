/* The activations of neural networks. */
#include "ops/ops.h"

/* The mask comes from y, which the next layer keeps anyway. */
static void relu_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *zero = sd_like(y, 0);
    dx[0] = surd_where(surd_less_equal(y, zero), zero, dy);
}

static surd_value *lower_relu(const sd_node *node) {
    return surd_maximum(node->in[0], sd_like(node->in[0], 0));
}

static const sd_op relu = {
    .info = {"relu", "x", "maximum(x, 0), with slope 0 at 0.", 1},
    SD_ELEMENTWISE(SD_TYPES_ANY),
    .vjp = relu_vjp,
    .lower = lower_relu,
};

static void sigmoid_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, surd_mul(y, surd_sub(sd_like(y, 1), y)));
}

static const sd_op sigmoid = {
    .info = {"sigmoid", "x", "1 / (1 + exp(-x)).", 1},
    SD_PRIMITIVE(SD_SIGMOID, SD_TYPES_FLOAT),
    .vjp = sigmoid_vjp,
};

static void softplus_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, surd_sigmoid(y->node->in[0]));
}

static surd_value *lower_softplus(const sd_node *node) {
    surd_value *x = node->in[0], *tail = surd_log1p(surd_exp(surd_neg(surd_abs(x))));
    return surd_add(surd_relu(x), tail);
}

static const sd_op softplus = {
    .info = {"softplus", "x", "log(1 + exp(x)), without overflow.", 1},
    SD_ELEMENTWISE(SD_TYPES_FLOAT),
    .vjp = softplus_vjp,
    .lower = lower_softplus,
};

static surd_value *normal_density(surd_value *x) {
    const double one_over_root_two_pi = 0.3989422804014327;
    surd_value *square = surd_square(x);
    surd_value *bell = surd_exp(surd_mul(square, sd_like(x, -0.5)));
    return surd_mul(bell, sd_like(x, one_over_root_two_pi));
}

static void normal_cdf_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, normal_density(y->node->in[0]));
}

static const sd_op normal_cdf = {.info = {.name = "normal_cdf"},
                                 SD_PRIMITIVE(SD_NORMAL_CDF, SD_TYPES_FLOAT),
                                 .vjp = normal_cdf_vjp};

static void gelu_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *x = y->node->in[0], *bend = sd_chain_mul(x, normal_density(x));
    dx[0] = sd_chain_mul(dy, surd_add(sd_unary(&normal_cdf, x), bend));
}

/* The zero wins so that gelu(-inf) is its limit, 0. */
static surd_value *lower_gelu(const sd_node *node) {
    return sd_zero_wins_mul(node->in[0], sd_unary(&normal_cdf, node->in[0]));
}

static const sd_op gelu = {
    .info = {"gelu", "x", "x times the standard normal distribution function of x.", 1},
    SD_ELEMENTWISE(SD_TYPES_FLOAT),
    .vjp = gelu_vjp,
    .lower = lower_gelu,
};

surd_value *surd_relu(surd_value *x) { return sd_unary(&relu, x); }
surd_value *surd_sigmoid(surd_value *x) { return sd_unary(&sigmoid, x); }
surd_value *surd_softplus(surd_value *x) { return sd_unary(&softplus, x); }
surd_value *surd_gelu(surd_value *x) { return sd_unary(&gelu, x); }

const sd_op *const sd_activation_ops[] = {&relu, &sigmoid, &softplus, &gelu, NULL};
