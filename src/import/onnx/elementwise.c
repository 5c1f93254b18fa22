/* ONNX's arithmetic, logic and activations. */
#include "import/onnx/onnx.h"

static surd_value *real_like(const sd_import_call *call, const char *name, double fallback) {
    return sd_scalar_like(call->in[0], sd_onnx_real(call, name, fallback));
}

static surd_value *build_div(sd_import_call *call) {
    bool is_float = sd_is_float(surd_value_dtype(call->in[0]));
    return (is_float ? surd_div : sd_truncated_div)(call->in[0], call->in[1]);
}

/* With `fmod` the result has the sign of a, as in C. */
static surd_value *build_mod(sd_import_call *call) {
    surd_value *a = call->in[0], *b = call->in[1];
    if (!sd_onnx_int(call, "fmod", 0)) return surd_mod(a, b);
    if (!sd_is_float(surd_value_dtype(a))) return surd_sub(a, surd_mul(sd_truncated_div(a, b), b));
    surd_value *size = surd_abs(a);
    return surd_copysign(surd_mod(size, surd_abs(b)), a);
}

/* Rounded to a narrow float, an odd exponent might become even. */
static surd_value *whole_exponent(const sd_import_call *call, surd_value *x, surd_value *y) {
    enum { EXACT_IN_ANY_FLOAT = 256 };
    int64_t number;
    bool is_small = surd_internal_inspect(y).is_constant && surd_value_rank(y) == 0 &&
                    sd_try_number(call, y, 0, &number) && number >= -EXACT_IN_ANY_FLOAT &&
                    number <= EXACT_IN_ANY_FLOAT;
    return is_small || !sd_is_float(surd_value_dtype(x)) ? sd_typed_like(y, x) : sd_as_float(y);
}

static surd_value *build_pow(sd_import_call *call) {
    surd_value *x = call->in[0], *y = call->in[1];
    if (sd_is_integer(surd_value_dtype(y))) y = whole_exponent(call, x, y);
    return sd_typed_like(surd_pow(x, y), x);
}

static surd_value *build_variadic(sd_import_call *call) {
    surd_value *total = call->in[0];
    for (size_t i = 1; i < call->node->input_count; i++)
        total = SD_CALL_OP(call->graph, call->node->rule->with, sd_value_arg(total),
                           sd_value_arg(call->in[i]));
    return total;
}

static surd_value *build_mean(sd_import_call *call) {
    surd_value *total = build_variadic(call);
    return surd_div(total, sd_scalar_like(total, (double)call->node->input_count));
}

static surd_value *build_clip(sd_import_call *call) {
    surd_value *x = call->in[0], *least = sd_typed_like(sd_onnx_either(call, 1, "min"), x);
    surd_value *most = sd_typed_like(sd_onnx_either(call, 2, "max"), x);
    return least || most ? surd_clip(x, least, most) : x;
}

static surd_value *build_cast(sd_import_call *call) {
    sd_onnx_require(call, "to");
    return sd_in_dtype(call->in[0], sd_onnx_dtype_in(call, "to", SURD_F32));
}

static surd_value *build_cast_like(sd_import_call *call) {
    return sd_typed_like(call->in[0], call->in[1]);
}

static surd_value *build_is_inf(sd_import_call *call) {
    surd_value *x = call->in[0], *is_inf = surd_isinf(x), *zero = sd_scalar_like(x, 0);
    if (!sd_onnx_int(call, "detect_negative", 1))
        is_inf = surd_logical_and(is_inf, surd_greater(x, zero));
    if (!sd_onnx_int(call, "detect_positive", 1))
        is_inf = surd_logical_and(is_inf, surd_less(x, zero));
    return is_inf;
}

static surd_value *build_leaky_relu(sd_import_call *call) {
    return surd_leaky_relu(call->in[0], sd_onnx_real(call, "alpha", 0.01F));
}

static surd_value *build_prelu(sd_import_call *call) {
    surd_value *x = call->in[0], *is_positive = surd_greater(x, sd_scalar_like(x, 0));
    return surd_where(is_positive, x, surd_mul(x, call->in[1]));
}

static surd_value *build_elu(sd_import_call *call) {
    return surd_elu(call->in[0], sd_onnx_real(call, "alpha", 1));
}

static surd_value *build_selu(sd_import_call *call) {
    surd_value *y = surd_elu(call->in[0], sd_onnx_real(call, "alpha", 1.6732632423543772));
    return surd_mul(y, real_like(call, "gamma", 1.0507009873554805));
}

static surd_value *build_celu(sd_import_call *call) {
    surd_value *x = call->in[0], *alpha = real_like(call, "alpha", 1), *zero = sd_scalar_like(x, 0);
    surd_value *is_positive = surd_greater(x, zero);
    return surd_where(is_positive, x, surd_mul(surd_expm1(surd_div(x, alpha)), alpha));
}

static surd_value *build_thresholded_relu(sd_import_call *call) {
    surd_value *x = call->in[0], *passes = surd_greater(x, real_like(call, "alpha", 1));
    return surd_where(passes, x, sd_scalar_like(x, 0));
}

static surd_value *hard_sigmoid(surd_value *x, double slope, double offset) {
    surd_value *zero = sd_scalar_like(x, 0), *one = sd_scalar_like(x, 1);
    surd_value *scaled = surd_mul(x, sd_scalar_like(x, slope));
    return surd_clip(surd_add(scaled, sd_scalar_like(x, offset)), zero, one);
}

static surd_value *build_hard_sigmoid(sd_import_call *call) {
    double slope = sd_onnx_real(call, "alpha", 0.2F);
    return hard_sigmoid(call->in[0], slope, sd_onnx_real(call, "beta", 0.5));
}

static surd_value *build_hard_swish(sd_import_call *call) {
    return surd_mul(call->in[0], hard_sigmoid(call->in[0], 1.0 / 6, 0.5));
}

static surd_value *build_swish(sd_import_call *call) {
    surd_value *x = call->in[0];
    if (sd_onnx_real(call, "alpha", 1) == 1) return surd_silu(x);
    return surd_mul(x, surd_sigmoid(surd_mul(x, real_like(call, "alpha", 1))));
}

static surd_value *build_mish(sd_import_call *call) {
    return surd_mul(call->in[0], surd_tanh(surd_softplus(call->in[0])));
}

static surd_value *build_softsign(sd_import_call *call) {
    surd_value *x = call->in[0], *size = surd_abs(x);
    return surd_div(x, surd_add(size, sd_scalar_like(x, 1)));
}

static surd_value *build_shrink(sd_import_call *call) {
    surd_value *x = sd_as_float(call->in[0]), *size = surd_abs(x);
    surd_value *bias = sd_scalar_like(x, sd_onnx_real(call, "bias", 0));
    surd_value *passes = surd_greater(size, sd_scalar_like(x, sd_onnx_real(call, "lambd", 0.5)));
    surd_value *shrunk = surd_sub(x, surd_mul(surd_sign(x), bias));
    return sd_typed_like(surd_where(passes, shrunk, sd_scalar_like(x, 0)), call->in[0]);
}

static surd_value *build_gelu(sd_import_call *call) {
    bool is_tanh = sd_onnx_word(call, "approximate", (const char *[]){"none", "tanh", NULL});
    return (is_tanh ? surd_gelu_tanh : surd_gelu)(call->in[0]);
}

#define UNARY(op, ours)                                                                            \
    { op, sd_build_same, 1, 1, ours }
#define BINARY(op, ours)                                                                           \
    { op, sd_build_same, 2, 2, ours }

const sd_import_rule sd_onnx_elementwise_rules[] = {
    BINARY("Add", "add"),
    BINARY("Sub", "sub"),
    BINARY("Mul", "mul"),
    {"Div", build_div, 2, 2, NULL},
    {"Mod", build_mod, 2, 2, NULL},
    {"Pow", build_pow, 2, 2, NULL},
    {"Sum", build_variadic, 1, SD_ANY_NUMBER, "add"},
    {"Mean", build_mean, 1, SD_ANY_NUMBER, "add"},
    {"Max", build_variadic, 1, SD_ANY_NUMBER, "maximum"},
    {"Min", build_variadic, 1, SD_ANY_NUMBER, "minimum"},
    {"Clip", build_clip, 1, 3, NULL},
    {"Cast", build_cast, 1, 1, NULL},
    {"CastLike", build_cast_like, 2, 2, NULL},
    {"Identity", sd_build_identity, 1, 1, NULL},
    {"Where", sd_build_same, 3, 3, "where"},
    BINARY("Equal", "equal"),
    BINARY("Greater", "greater"),
    BINARY("GreaterOrEqual", "greater_equal"),
    BINARY("Less", "less"),
    BINARY("LessOrEqual", "less_equal"),
    BINARY("And", "and"),
    BINARY("Or", "or"),
    BINARY("Xor", "not_equal"),
    UNARY("Not", "invert"),
    UNARY("IsNaN", "isnan"),
    {"IsInf", build_is_inf, 1, 1, NULL},
    UNARY("Abs", "abs"),
    UNARY("Neg", "neg"),
    UNARY("Sign", "sign"),
    UNARY("Ceil", "ceil"),
    UNARY("Floor", "floor"),
    UNARY("Round", "round"),
    UNARY("Sqrt", "sqrt"),
    UNARY("Reciprocal", "reciprocal"),
    UNARY("Exp", "exp"),
    UNARY("Log", "log"),
    UNARY("Erf", "erf"),
    UNARY("Sin", "sin"),
    UNARY("Cos", "cos"),
    UNARY("Tan", "tan"),
    UNARY("Asin", "arcsin"),
    UNARY("Acos", "arccos"),
    UNARY("Atan", "arctan"),
    UNARY("Sinh", "sinh"),
    UNARY("Cosh", "cosh"),
    UNARY("Tanh", "tanh"),
    UNARY("Asinh", "arcsinh"),
    UNARY("Acosh", "arccosh"),
    UNARY("Atanh", "arctanh"),
    UNARY("Relu", "relu"),
    UNARY("Sigmoid", "sigmoid"),
    UNARY("Softplus", "softplus"),
    {"LeakyRelu", build_leaky_relu, 1, 1, NULL},
    {"PRelu", build_prelu, 2, 2, NULL},
    {"Elu", build_elu, 1, 1, NULL},
    {"Selu", build_selu, 1, 1, NULL},
    {"Celu", build_celu, 1, 1, NULL},
    {"ThresholdedRelu", build_thresholded_relu, 1, 1, NULL},
    {"HardSigmoid", build_hard_sigmoid, 1, 1, NULL},
    {"HardSwish", build_hard_swish, 1, 1, NULL},
    {"Swish", build_swish, 1, 1, NULL},
    {"Mish", build_mish, 1, 1, NULL},
    {"Softsign", build_softsign, 1, 1, NULL},
    {"Shrink", build_shrink, 1, 1, NULL},
    {"Gelu", build_gelu, 1, 1, NULL},
    {0},
};
