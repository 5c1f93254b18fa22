/* Elementwise operators, and the gradient operators of the activations. */
#include "import/tensorflow/tensorflow.h"

static bool operands_agree(const sd_import_call *call) {
    return sd_tf_agree(call, 0, call->node->input_count);
}

static surd_value *build_same(sd_import_call *call) {
    return operands_agree(call) ? sd_build_same(call) : NULL;
}

static surd_value *build_add_n(sd_import_call *call) {
    if (!operands_agree(call)) return NULL;
    surd_value *total = call->in[0];
    for (size_t i = 1; i < call->node->input_count; i++) total = surd_add(total, call->in[i]);
    return total;
}

static surd_value *build_div(sd_import_call *call) {
    surd_value *a = call->in[0], *b = call->in[1];
    if (!operands_agree(call)) return NULL;
    if (!sd_is_float(surd_value_dtype(a))) return sd_truncated_div(a, b);
    return sd_tf_with(call, "truncated") ? surd_trunc(surd_div(a, b)) : surd_div(a, b);
}

/* C's remainder, which has the sign of a. */
static surd_value *build_remainder(sd_import_call *call) {
    surd_value *a = call->in[0], *b = call->in[1];
    if (!operands_agree(call)) return NULL;
    if (!sd_is_float(surd_value_dtype(a))) return surd_sub(a, surd_mul(sd_truncated_div(a, b), b));
    surd_value *size = surd_abs(a);
    return surd_copysign(surd_mod(size, surd_abs(b)), a);
}

static surd_value *build_reciprocal(sd_import_call *call) {
    return sd_typed_like(surd_reciprocal(call->in[0]), call->in[0]);
}

static surd_value *build_squared_difference(sd_import_call *call) {
    return operands_agree(call) ? surd_square(surd_sub(call->in[0], call->in[1])) : NULL;
}

static surd_value *zero_where_zero(surd_value *tested, surd_value *y) {
    surd_value *zero = sd_scalar_like(tested, 0);
    return surd_where(surd_equal(tested, zero), zero, y);
}

static surd_value *build_no_nan(sd_import_call *call) {
    return zero_where_zero(call->in[1], build_same(call));
}

static surd_value *build_xdivy(sd_import_call *call) {
    return zero_where_zero(call->in[0], build_same(call));
}

static surd_value *build_xlogy(sd_import_call *call) {
    if (!operands_agree(call)) return NULL;
    surd_value *logarithm =
        SD_CALL_OP(call->graph, call->node->rule->with, sd_value_arg(call->in[1]));
    return zero_where_zero(call->in[0], surd_mul(call->in[0], logarithm));
}

/* Where the bounds cross, TensorFlow gives the lower and NumPy the upper. */
static surd_value *build_clip(sd_import_call *call) {
    if (!operands_agree(call)) return NULL;
    return surd_clip(call->in[0], call->in[1], surd_maximum(call->in[1], call->in[2]));
}

static surd_value *build_select(sd_import_call *call) {
    return sd_tf_agree(call, 1, 3) ? sd_build_same(call) : NULL;
}

static surd_value *build_cast(sd_import_call *call) {
    if (!sd_tf_attribute(call->node->source, "DstT"))
        return sd_call_fail(call, SURD_E_FORMAT, "its attribute 'DstT' is missing");
    surd_dtype from = surd_value_dtype(call->in[0]), to = sd_tf_dtype_in(call, "DstT", SURD_F32);
    bool rounds =
        sd_is_float(from) && sd_is_float(to) && surd_dtype_size(to) < surd_dtype_size(from);
    if (rounds && sd_tf_flag(call, "Truncate", false))
        return sd_call_fail(call, SURD_E_FORMAT,
                            "Truncate is not supported; surd rounds to nearest");
    return sd_in_dtype(call->in[0], to);
}

static surd_value *build_stop_gradient(sd_import_call *call) {
    surd_value *x = call->in[0];
    return sd_is_float(surd_value_dtype(x)) ? surd_stop_gradient(x) : x;
}

/* Activations. */

static const double selu_scale = 1.0507009873554805, selu_alpha = 1.6732632423543772;

static surd_value *build_relu6(sd_import_call *call) {
    surd_value *x = call->in[0], *six = sd_scalar_like(x, 6);
    return surd_where(surd_greater_equal(x, six), six, surd_relu(x));
}

static double leak_of(const sd_import_call *call) { return sd_tf_real(call, "alpha", 0.2F); }

static surd_value *build_leaky_relu(sd_import_call *call) {
    return surd_leaky_relu(call->in[0], leak_of(call));
}

static surd_value *build_selu(sd_import_call *call) {
    surd_value *y = surd_elu(sd_widened(call->in[0]), selu_alpha);
    return sd_typed_like(surd_mul(y, sd_scalar_like(y, selu_scale)), call->in[0]);
}

static surd_value *one_plus_size(surd_value *x) {
    surd_value *size = surd_abs(x);
    return surd_add(size, sd_scalar_like(x, 1));
}

static surd_value *build_softsign(sd_import_call *call) {
    return surd_div(call->in[0], one_plus_size(call->in[0]));
}

/* Their gradients. Some take the result y and then dy, and others dy and then x or y. */

static surd_value *build_relu_grad(sd_import_call *call) {
    surd_value *dy = call->in[0], *x = call->in[1], *zero = sd_scalar_like(x, 0);
    if (!operands_agree(call)) return NULL;
    surd_value *passes = surd_greater(x, zero), *rest = zero;
    if (sd_tf_with(call, "six"))
        passes = surd_logical_and(passes, surd_less(x, sd_scalar_like(x, 6)));
    if (sd_tf_with(call, "leaky")) rest = surd_mul(dy, sd_scalar_like(x, leak_of(call)));
    return surd_where(passes, dy, rest);
}

static surd_value *elu_slope(surd_value *y) {
    surd_value *one = sd_scalar_like(y, 1), *is_negative = surd_less(y, sd_scalar_like(y, 0));
    return surd_where(is_negative, surd_add(y, one), one);
}

static surd_value *selu_slope(surd_value *y) {
    surd_value *is_negative = surd_less(y, sd_scalar_like(y, 0));
    surd_value *curved = surd_add(y, sd_scalar_like(y, selu_scale * selu_alpha));
    return surd_where(is_negative, curved, sd_scalar_like(y, selu_scale));
}

static surd_value *softsign_slope(surd_value *x) {
    return surd_reciprocal(surd_square(one_plus_size(x)));
}

static surd_value *sigmoid_slope(surd_value *y) {
    return surd_mul(y, surd_sub(sd_scalar_like(y, 1), y));
}

static surd_value *tanh_slope(surd_value *y) {
    surd_value *one = sd_scalar_like(y, 1);
    return surd_sub(one, surd_square(y));
}

static surd_value *reciprocal_slope(surd_value *y) { return surd_neg(surd_square(y)); }

/* `point` is the operand that the slope depends on, and the other is dy. */
static surd_value *chained(const sd_import_call *call, size_t point,
                           surd_value *(*slope_at)(surd_value *)) {
    if (!operands_agree(call)) return NULL;
    surd_value *slope = slope_at(sd_widened(call->in[point]));
    return sd_typed_like(surd_mul(call->in[1 - point], slope), call->in[0]);
}

static surd_value *build_elu_grad(sd_import_call *call) { return chained(call, 1, elu_slope); }
static surd_value *build_selu_grad(sd_import_call *call) { return chained(call, 1, selu_slope); }
static surd_value *build_tanh_grad(sd_import_call *call) { return chained(call, 0, tanh_slope); }
static surd_value *build_softplus_grad(sd_import_call *call) {
    return chained(call, 1, surd_sigmoid);
}
static surd_value *build_softsign_grad(sd_import_call *call) {
    return chained(call, 1, softsign_slope);
}
static surd_value *build_sigmoid_grad(sd_import_call *call) {
    return chained(call, 0, sigmoid_slope);
}
static surd_value *build_reciprocal_grad(sd_import_call *call) {
    return chained(call, 0, reciprocal_slope);
}

const sd_import_rule sd_tf_elementwise_rules[] = {
    {"Abs", build_same, 1, 1, "abs"},
    {"Acos", build_same, 1, 1, "arccos"},
    {"Acosh", build_same, 1, 1, "arccosh"},
    {"Add", build_same, 2, 2, "add"},
    {"AddN", build_add_n, 1, SD_ANY_NUMBER, NULL},
    {"AddV2", build_same, 2, 2, "add"},
    {"Asin", build_same, 1, 1, "arcsin"},
    {"Asinh", build_same, 1, 1, "arcsinh"},
    {"Atan", build_same, 1, 1, "arctan"},
    {"Atan2", build_same, 2, 2, "arctan2"},
    {"Atanh", build_same, 1, 1, "arctanh"},
    {"Cast", build_cast, 1, 1, NULL},
    {"Ceil", build_same, 1, 1, "ceil"},
    {"ClipByValue", build_clip, 3, 3, NULL},
    {"Cos", build_same, 1, 1, "cos"},
    {"Cosh", build_same, 1, 1, "cosh"},
    {"Div", build_div, 2, 2, NULL},
    {"DivNoNan", build_no_nan, 2, 2, "div"},
    {"Elu", build_same, 1, 1, "elu"},
    {"EluGrad", build_elu_grad, 2, 2, NULL},
    {"Equal", build_same, 2, 2, "equal"},
    {"Erf", build_same, 1, 1, "erf"},
    {"Erfc", build_same, 1, 1, "erfc"},
    {"Exp", build_same, 1, 1, "exp"},
    {"Expm1", build_same, 1, 1, "expm1"},
    {"Floor", build_same, 1, 1, "floor"},
    {"FloorDiv", build_same, 2, 2, "floor_div"},
    {"FloorMod", build_same, 2, 2, "mod"},
    {"Greater", build_same, 2, 2, "greater"},
    {"GreaterEqual", build_same, 2, 2, "greater_equal"},
    {"Inv", build_reciprocal, 1, 1, NULL},
    {"InvGrad", build_reciprocal_grad, 2, 2, NULL},
    {"IsFinite", build_same, 1, 1, "isfinite"},
    {"IsInf", build_same, 1, 1, "isinf"},
    {"IsNan", build_same, 1, 1, "isnan"},
    {"LeakyRelu", build_leaky_relu, 1, 1, NULL},
    {"LeakyReluGrad", build_relu_grad, 2, 2, "leaky"},
    {"Less", build_same, 2, 2, "less"},
    {"LessEqual", build_same, 2, 2, "less_equal"},
    {"Log", build_same, 1, 1, "log"},
    {"Log1p", build_same, 1, 1, "log1p"},
    {"LogicalAnd", build_same, 2, 2, "logical_and"},
    {"LogicalNot", build_same, 1, 1, "logical_not"},
    {"LogicalOr", build_same, 2, 2, "logical_or"},
    {"Maximum", build_same, 2, 2, "maximum"},
    {"Minimum", build_same, 2, 2, "minimum"},
    {"Mod", build_remainder, 2, 2, NULL},
    {"Mul", build_same, 2, 2, "mul"},
    {"MulNoNan", build_no_nan, 2, 2, "mul"},
    {"Neg", build_same, 1, 1, "neg"},
    {"NotEqual", build_same, 2, 2, "not_equal"},
    {"OnesLike", build_same, 1, 1, "ones_like"},
    {"Pow", build_same, 2, 2, "pow"},
    {"RealDiv", build_div, 2, 2, NULL},
    {"Reciprocal", build_reciprocal, 1, 1, NULL},
    {"ReciprocalGrad", build_reciprocal_grad, 2, 2, NULL},
    {"Relu", build_same, 1, 1, "relu"},
    {"Relu6", build_relu6, 1, 1, NULL},
    {"Relu6Grad", build_relu_grad, 2, 2, "six"},
    {"ReluGrad", build_relu_grad, 2, 2, NULL},
    {"Rint", build_same, 1, 1, "round"},
    {"Round", build_same, 1, 1, "round"},
    {"Rsqrt", build_same, 1, 1, "rsqrt"},
    {"RsqrtGrad", build_same, 2, 2, "rsqrt_grad"},
    {"SelectV2", build_select, 3, 3, "where"},
    {"Selu", build_selu, 1, 1, NULL},
    {"SeluGrad", build_selu_grad, 2, 2, NULL},
    {"Sigmoid", build_same, 1, 1, "sigmoid"},
    {"SigmoidGrad", build_sigmoid_grad, 2, 2, NULL},
    {"Sign", build_same, 1, 1, "sign"},
    {"Sin", build_same, 1, 1, "sin"},
    {"Sinh", build_same, 1, 1, "sinh"},
    {"Softplus", build_same, 1, 1, "softplus"},
    {"SoftplusGrad", build_softplus_grad, 2, 2, NULL},
    {"Softsign", build_softsign, 1, 1, NULL},
    {"SoftsignGrad", build_softsign_grad, 2, 2, NULL},
    {"Sqrt", build_same, 1, 1, "sqrt"},
    {"SqrtGrad", build_same, 2, 2, "sqrt_grad"},
    {"Square", build_same, 1, 1, "square"},
    {"SquaredDifference", build_squared_difference, 2, 2, NULL},
    {"StopGradient", build_stop_gradient, 1, 1, NULL},
    {"Sub", build_same, 2, 2, "sub"},
    {"Tan", build_same, 1, 1, "tan"},
    {"Tanh", build_same, 1, 1, "tanh"},
    {"TanhGrad", build_tanh_grad, 2, 2, NULL},
    {"TruncateDiv", build_div, 2, 2, "truncated"},
    {"TruncateMod", build_remainder, 2, 2, NULL},
    {"Xdivy", build_xdivy, 2, 2, "div"},
    {"Xlog1py", build_xlogy, 2, 2, "log1p"},
    {"Xlogy", build_xlogy, 2, 2, "log"},
    {"ZerosLike", build_same, 1, 1, "zeros_like"},
    {0},
};
