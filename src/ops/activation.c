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

static void log_sigmoid_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, surd_sigmoid(surd_neg(y->node->in[0])));
}

static surd_value *lower_log_sigmoid(const sd_node *node) {
    return surd_neg(surd_softplus(surd_neg(node->in[0])));
}

static const sd_op log_sigmoid = {
    .info = {"log_sigmoid", "x", "log(sigmoid(x)), without overflow.", 1},
    SD_ELEMENTWISE(SD_TYPES_FLOAT),
    .vjp = log_sigmoid_vjp,
    .lower = lower_log_sigmoid};

/* The slope of x * sigmoid(u), where `growth` is x times the slope of u. */
static surd_value *gated_slope(surd_value *u, surd_value *growth) {
    surd_value *gate = surd_sigmoid(u), *bell = surd_mul(gate, surd_sub(sd_like(u, 1), gate));
    return surd_add(gate, sd_chain_mul(growth, bell));
}

static void silu_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *x = y->node->in[0];
    dx[0] = sd_chain_mul(dy, gated_slope(x, x));
}

static surd_value *lower_silu(const sd_node *node) {
    return sd_zero_wins_mul(node->in[0], surd_sigmoid(node->in[0]));
}

static const sd_op silu = {.info = {"silu", "x", "x * sigmoid(x).", 1},
                           SD_ELEMENTWISE(SD_TYPES_FLOAT),
                           .vjp = silu_vjp,
                           .lower = lower_silu};

static void leaky_relu_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *x = y->node->in[0], *zero = sd_like(y, 0), *is_positive = surd_greater(x, zero);
    dx[0] = surd_where(is_positive, dy, sd_chain_mul(dy, y->node->in[1]));
    dx[1] = surd_where(is_positive, zero, sd_chain_mul(dy, x));
}

static surd_value *lower_leaky_relu(const sd_node *node) {
    surd_value *x = node->in[0], *is_positive = surd_greater(x, sd_like(x, 0));
    return surd_where(is_positive, x, surd_mul(x, node->in[1]));
}

static const sd_op leaky_relu = {.info = {"leaky_relu", "x, negative_slope=0.01",
                                          "x where it is positive, else x * negative_slope.", 1},
                                 SD_ELEMENTWISE(SD_TYPES_FLOAT),
                                 .vjp = leaky_relu_vjp,
                                 .lower = lower_leaky_relu};

static void elu_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *x = y->node->in[0], *zero = sd_like(y, 0), *is_positive = surd_greater(x, zero);
    dx[0] = surd_where(is_positive, dy, sd_chain_mul(dy, surd_mul(surd_exp(x), y->node->in[1])));
    dx[1] = surd_where(is_positive, zero, sd_chain_mul(dy, surd_expm1(x)));
}

static surd_value *lower_elu(const sd_node *node) {
    surd_value *x = node->in[0], *is_positive = surd_greater(x, sd_like(x, 0));
    return surd_where(is_positive, x, surd_mul(surd_expm1(x), node->in[1]));
}

static const sd_op elu = {
    .info = {"elu", "x, alpha=1.0", "x where it is positive, else expm1(x) * alpha.", 1},
    SD_ELEMENTWISE(SD_TYPES_FLOAT),
    .vjp = elu_vjp,
    .lower = lower_elu};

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

/* sqrt(8 / pi) * (x + weight * 0.044715 * x^3). As (1 + tanh(u)) / 2 = sigmoid(2 * u), a weight of
 * 1 gives the argument of the gate, and 3 its growth. */
static surd_value *gelu_cubic(surd_value *x, double weight) {
    const double linear = 1.5957691216057308, cubic = 0.044715 * linear;
    surd_value *curve = surd_mul(surd_square(x), sd_like(x, weight * cubic));
    return surd_mul(x, surd_add(curve, sd_like(x, linear)));
}

static void gelu_tanh_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *x = y->node->in[0], *u = gelu_cubic(x, 1);
    dx[0] = sd_chain_mul(dy, gated_slope(u, gelu_cubic(x, 3)));
}

static surd_value *lower_gelu_tanh(const sd_node *node) {
    return sd_zero_wins_mul(node->in[0], surd_sigmoid(gelu_cubic(node->in[0], 1)));
}

static const sd_op gelu_tanh = {
    .info = {.name = "gelu_tanh"},
    SD_ELEMENTWISE(SD_TYPES_FLOAT),
    .vjp = gelu_tanh_vjp,
    .lower = lower_gelu_tanh,
};

static surd_value *build_gelu(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    bool by_tanh = sd_arg_word(call, 1, (const char *[]){"none", "tanh", NULL}) == 1;
    return by_tanh ? surd_gelu_tanh(x) : surd_gelu(x);
}

static const sd_op gelu = {
    .info = {"gelu", "x, approximate=\"none\"",
             "x times the normal distribution function of x, or its \"tanh\" approximation.", 1},
    .elementwise = true,
    .types = SD_TYPES_FLOAT,
    .build = build_gelu,
    .infer = sd_infer_elementwise,
    .vjp = gelu_vjp,
    .lower = lower_gelu,
};

surd_value *surd_relu(surd_value *x) { return sd_unary(&relu, x); }
surd_value *surd_sigmoid(surd_value *x) { return sd_unary(&sigmoid, x); }
surd_value *surd_softplus(surd_value *x) { return sd_unary(&softplus, x); }
surd_value *surd_gelu(surd_value *x) { return sd_unary(&gelu, x); }
surd_value *surd_gelu_tanh(surd_value *x) { return sd_unary(&gelu_tanh, x); }
surd_value *surd_log_sigmoid(surd_value *x) { return sd_unary(&log_sigmoid, x); }
surd_value *surd_silu(surd_value *x) { return sd_unary(&silu, x); }
surd_value *surd_leaky_relu(surd_value *x, double negative_slope) {
    return sd_binary(&leaky_relu, x, surd_float(surd_value_graph(x), negative_slope));
}
surd_value *surd_elu(surd_value *x, double alpha) {
    return sd_binary(&elu, x, surd_float(surd_value_graph(x), alpha));
}

const sd_op *const sd_activation_ops[] = {&relu,       &sigmoid, &softplus, &log_sigmoid, &silu,
                                          &leaky_relu, &elu,     &gelu,     NULL};
