/* Exponentials, logarithms and the error function. */
#include "ops/ops.h"

static const double ln2 = 0.6931471805599453;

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

static void exp2_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, surd_mul(y, sd_like(y, ln2)));
}

static const sd_op exp2_op = {.info = {"exp2", "x", "2 to the power x.", 1},
                              SD_PRIMITIVE(SD_EXP2, SD_TYPES_FLOAT),
                              .vjp = exp2_vjp};

static void log2_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = surd_mul(sd_chain_div(dy, y->node->in[0]), sd_like(y, 1 / ln2));
}

static const sd_op log2_op = {.info = {"log2", "x", "The logarithm to base 2.", 1},
                              SD_PRIMITIVE(SD_LOG2, SD_TYPES_FLOAT),
                              .vjp = log2_vjp};

static void log10_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    const double log10_e = 0.4342944819032518;
    dx[0] = sd_chain_div(surd_mul(dy, sd_like(y, log10_e)), y->node->in[0]);
}

static const sd_op log10_op = {.info = {"log10", "x", "The logarithm to base 10.", 1},
                               SD_PRIMITIVE(SD_LOG10, SD_TYPES_FLOAT),
                               .vjp = log10_vjp};

/* a - b, but 0 for two like infinities. */
static surd_value *gap(const sd_node *node) {
    surd_value *a = node->in[0], *b = node->in[1], *difference = surd_sub(a, b);
    surd_value *is_void = surd_logical_and(surd_equal(a, b), surd_isnan(difference));
    return surd_where(is_void, sd_like(a, 0), difference);
}

static void logaddexp_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *lead = gap(y->node);
    dx[0] = sd_chain_mul(dy, surd_sigmoid(lead));
    dx[1] = sd_chain_mul(dy, surd_sigmoid(surd_neg(lead)));
}

static surd_value *lower_logaddexp(const sd_node *node) {
    surd_value *tail = surd_log1p(surd_exp(surd_neg(surd_abs(gap(node)))));
    return surd_add(surd_maximum(node->in[0], node->in[1]), tail);
}

static const sd_op logaddexp_op = {
    .info = {"logaddexp", "a, b", "log(exp(a) + exp(b)), without overflow.", 1},
    SD_ELEMENTWISE(SD_TYPES_FLOAT),
    .vjp = logaddexp_vjp,
    .lower = lower_logaddexp};

static surd_value *erf_slope(surd_value *x) {
    const double two_over_root_pi = 1.1283791670955126;
    return surd_mul(surd_exp(surd_neg(surd_square(x))), sd_like(x, two_over_root_pi));
}

static void erf_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, erf_slope(y->node->in[0]));
}

static const sd_op erf_op = {.info = {"erf", "x", "The error function.", 1},
                             SD_PRIMITIVE(SD_ERF, SD_TYPES_FLOAT),
                             .vjp = erf_vjp};

static void erfc_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = surd_neg(sd_chain_mul(dy, erf_slope(y->node->in[0])));
}

static const sd_op erfc_op = {.info = {"erfc", "x", "1 - erf(x), accurate for large x.", 1},
                              SD_PRIMITIVE(SD_ERFC, SD_TYPES_FLOAT),
                              .vjp = erfc_vjp};

surd_value *surd_exp(surd_value *x) { return sd_unary(&exp_op, x); }
surd_value *surd_expm1(surd_value *x) { return sd_unary(&expm1_op, x); }
surd_value *surd_exp2(surd_value *x) { return sd_unary(&exp2_op, x); }
surd_value *surd_log(surd_value *x) { return sd_unary(&log_op, x); }
surd_value *surd_log1p(surd_value *x) { return sd_unary(&log1p_op, x); }
surd_value *surd_log2(surd_value *x) { return sd_unary(&log2_op, x); }
surd_value *surd_log10(surd_value *x) { return sd_unary(&log10_op, x); }
surd_value *surd_logaddexp(surd_value *a, surd_value *b) { return sd_binary(&logaddexp_op, a, b); }
surd_value *surd_erf(surd_value *x) { return sd_unary(&erf_op, x); }
surd_value *surd_erfc(surd_value *x) { return sd_unary(&erfc_op, x); }

const sd_op *const sd_elementary_ops[] = {&exp_op,   &expm1_op, &exp2_op,  &log_op,
                                          &log1p_op, &log2_op,  &log10_op, &logaddexp_op,
                                          &erf_op,   &erfc_op,  NULL};
