/* Exponentials, logarithms, trigonometry and erf. */
#include "ops/ops.h"

static void exp_vjp(surd_value *y, surd_value *dy, surd_value **dx) { dx[0] = sd_chain_mul(dy, y); }

static const sd_op exp_op = {.info = {"exp", "x", "e to the power x.", 1},
                             SD_PRIMITIVE(SD_EXP, SD_TYPES_FLOAT),
                             .vjp = exp_vjp};

/* y + 1 would be 0 for a very negative x. */
static void expm1_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, surd_exp(y->node->in[0]));
}

static const sd_op expm1_op = {.info = {"expm1", "x", "exp(x) - 1, accurate near 0.", 1},
                               SD_PRIMITIVE(SD_EXPM1, SD_TYPES_FLOAT),
                               .vjp = expm1_vjp};

static void log_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_div(dy, y->node->in[0]);
}

static const sd_op log_op = {.info = {"log", "x", "The natural logarithm.", 1},
                             SD_PRIMITIVE(SD_LOG, SD_TYPES_FLOAT),
                             .vjp = log_vjp};

static void log1p_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_div(dy, surd_add(y->node->in[0], sd_like(y, 1)));
}

static const sd_op log1p_op = {.info = {"log1p", "x", "log(1 + x), accurate near 0.", 1},
                               SD_PRIMITIVE(SD_LOG1P, SD_TYPES_FLOAT),
                               .vjp = log1p_vjp};

static void sin_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, surd_cos(y->node->in[0]));
}

static const sd_op sin_op = {.info = {"sin", "x", "The sine of x radians.", 1},
                             SD_PRIMITIVE(SD_SIN, SD_TYPES_FLOAT),
                             .vjp = sin_vjp};

static void cos_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = surd_neg(sd_chain_mul(dy, surd_sin(y->node->in[0])));
}

static const sd_op cos_op = {.info = {"cos", "x", "The cosine of x radians.", 1},
                             SD_PRIMITIVE(SD_COS, SD_TYPES_FLOAT),
                             .vjp = cos_vjp};

static void tanh_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, surd_sub(sd_like(y, 1), surd_square(y)));
}

static const sd_op tanh_op = {.info = {"tanh", "x", "The hyperbolic tangent.", 1},
                              SD_PRIMITIVE(SD_TANH, SD_TYPES_FLOAT),
                              .vjp = tanh_vjp};

static void erf_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    const double two_over_root_pi = 1.1283791670955126;
    surd_value *bell = surd_exp(surd_neg(surd_square(y->node->in[0])));
    dx[0] = sd_chain_mul(dy, surd_mul(bell, sd_like(y, two_over_root_pi)));
}

static const sd_op erf_op = {.info = {"erf", "x", "The error function.", 1},
                             SD_PRIMITIVE(SD_ERF, SD_TYPES_FLOAT),
                             .vjp = erf_vjp};

surd_value *surd_exp(surd_value *x) { return sd_unary(&exp_op, x); }
surd_value *surd_expm1(surd_value *x) { return sd_unary(&expm1_op, x); }
surd_value *surd_log(surd_value *x) { return sd_unary(&log_op, x); }
surd_value *surd_log1p(surd_value *x) { return sd_unary(&log1p_op, x); }
surd_value *surd_sin(surd_value *x) { return sd_unary(&sin_op, x); }
surd_value *surd_cos(surd_value *x) { return sd_unary(&cos_op, x); }
surd_value *surd_tanh(surd_value *x) { return sd_unary(&tanh_op, x); }
surd_value *surd_erf(surd_value *x) { return sd_unary(&erf_op, x); }

const sd_op *const sd_elementary_ops[] = {&exp_op, &expm1_op, &log_op, &log1p_op, &sin_op,
                                          &cos_op, &tanh_op,  &erf_op, NULL};
