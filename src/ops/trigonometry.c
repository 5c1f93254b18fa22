/* The circular and hyperbolic functions, and their inverses. */
#include "ops/ops.h"

#include <math.h>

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

static void tan_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, surd_add(sd_like(y, 1), surd_square(y)));
}

static const sd_op tan_op = {.info = {"tan", "x", "The tangent of x radians.", 1},
                             SD_PRIMITIVE(SD_TAN, SD_TYPES_FLOAT),
                             .vjp = tan_vjp};

/* 1 - x * x would lose digits near either end. */
static surd_value *one_less_square(surd_value *x) {
    surd_value *one = sd_like(x, 1), *below = surd_sub(one, x);
    return surd_mul(below, surd_add(one, x));
}

static void arcsin_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_div(dy, surd_sqrt(one_less_square(y->node->in[0])));
}

static const sd_op arcsin_op = {
    .info = {"arcsin", "x", "The inverse of sin, from -pi / 2 to pi / 2.", 1},
    SD_PRIMITIVE(SD_ARCSIN, SD_TYPES_FLOAT),
    .vjp = arcsin_vjp};

static void arccos_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    arcsin_vjp(y, surd_neg(dy), dx);
}

static const sd_op arccos_op = {.info = {"arccos", "x", "The inverse of cos, from 0 to pi.", 1},
                                SD_PRIMITIVE(SD_ARCCOS, SD_TYPES_FLOAT),
                                .vjp = arccos_vjp};

/* Here and in arctan2 the radius divides twice, since its square could overflow. */
static void arctan_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *radius = surd_hypot(y->node->in[0], sd_like(y, 1));
    dx[0] = sd_chain_div(sd_chain_div(dy, radius), radius);
}

static surd_value *lower_arctan(const sd_node *node) {
    return surd_arctan2(node->in[0], sd_like(node->in[0], 1));
}

static const sd_op arctan_op = {
    .info = {"arctan", "x", "The inverse of tan, from -pi / 2 to pi / 2.", 1},
    SD_ELEMENTWISE(SD_TYPES_FLOAT),
    .vjp = arctan_vjp,
    .lower = lower_arctan};

static void arctan2_vjp(surd_value *z, surd_value *dz, surd_value **dx) {
    surd_value *y = z->node->in[0], *x = z->node->in[1], *radius = surd_hypot(y, x);
    dx[0] = sd_chain_div(sd_chain_mul(dz, sd_chain_div(x, radius)), radius);
    dx[1] = surd_neg(sd_chain_div(sd_chain_mul(dz, sd_chain_div(y, radius)), radius));
}

static const sd_op arctan2_op = {
    .info = {"arctan2", "y, x", "The angle of the point (x, y), from -pi to pi.", 1},
    SD_PRIMITIVE(SD_ARCTAN2, SD_TYPES_FLOAT),
    .vjp = arctan2_vjp};

static void sinh_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, surd_cosh(y->node->in[0]));
}

static const sd_op sinh_op = {.info = {"sinh", "x", "The hyperbolic sine.", 1},
                              SD_PRIMITIVE(SD_SINH, SD_TYPES_FLOAT),
                              .vjp = sinh_vjp};

static void cosh_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, surd_sinh(y->node->in[0]));
}

static const sd_op cosh_op = {.info = {"cosh", "x", "The hyperbolic cosine.", 1},
                              SD_PRIMITIVE(SD_COSH, SD_TYPES_FLOAT),
                              .vjp = cosh_vjp};

static void tanh_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, surd_sub(sd_like(y, 1), surd_square(y)));
}

static const sd_op tanh_op = {.info = {"tanh", "x", "The hyperbolic tangent.", 1},
                              SD_PRIMITIVE(SD_TANH, SD_TYPES_FLOAT),
                              .vjp = tanh_vjp};

/* log(1 + excess), or where x is so large that the excess might overflow, its limit log(2 * x). */
static surd_value *area(surd_value *x, surd_value *excess) {
    const double large = 0x1p60, ln2 = 0.6931471805599453;
    surd_value *is_large = surd_greater(x, sd_like(x, large));
    surd_value *logarithm = surd_log1p(surd_where(is_large, x, excess));
    return surd_where(is_large, surd_add(logarithm, sd_like(x, ln2)), logarithm);
}

static void arcsinh_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_div(dy, surd_hypot(y->node->in[0], sd_like(y, 1)));
}

static surd_value *lower_arcsinh(const sd_node *node) {
    surd_value *a = surd_abs(node->in[0]), *one = sd_like(a, 1), *square = surd_square(a);
    surd_value *bend = surd_div(square, surd_add(one, surd_sqrt(surd_add(one, square))));
    return surd_copysign(area(a, surd_add(a, bend)), node->in[0]);
}

static const sd_op arcsinh_op = {.info = {"arcsinh", "x", "The inverse of sinh.", 1},
                                 SD_ELEMENTWISE(SD_TYPES_FLOAT),
                                 .vjp = arcsinh_vjp,
                                 .lower = lower_arcsinh};

static void arccosh_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *x = y->node->in[0], *one = sd_like(x, 1), *below = surd_sqrt(surd_sub(x, one));
    dx[0] = sd_chain_div(dy, surd_mul(below, surd_sqrt(surd_add(x, one))));
}

static surd_value *lower_arccosh(const sd_node *node) {
    surd_value *x = node->in[0], *one = sd_like(x, 1), *t = surd_sub(x, one),
               *twice = surd_add(t, t);
    surd_value *y = area(x, surd_add(t, surd_sqrt(surd_add(twice, surd_square(t)))));
    return surd_where(surd_less(x, one), sd_like(x, NAN), y);
}

static const sd_op arccosh_op = {.info = {"arccosh", "x", "The inverse of cosh, from 0 up.", 1},
                                 SD_ELEMENTWISE(SD_TYPES_FLOAT),
                                 .vjp = arccosh_vjp,
                                 .lower = lower_arccosh};

static void arctanh_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_div(dy, one_less_square(y->node->in[0]));
}

/* Half of log1p(2a / (1 - a)), with the quotient split so that its roundings weigh little. */
static surd_value *lower_arctanh(const sd_node *node) {
    surd_value *a = surd_abs(node->in[0]), *one = sd_like(a, 1), *twice = surd_add(a, a);
    surd_value *ratio = surd_div(a, surd_sub(one, a));
    surd_value *y = surd_mul(surd_log1p(surd_add(twice, surd_mul(twice, ratio))), sd_like(a, 0.5));
    return surd_copysign(surd_where(surd_greater(a, one), sd_like(a, NAN), y), node->in[0]);
}

static const sd_op arctanh_op = {.info = {"arctanh", "x", "The inverse of tanh.", 1},
                                 SD_ELEMENTWISE(SD_TYPES_FLOAT),
                                 .vjp = arctanh_vjp,
                                 .lower = lower_arctanh};

surd_value *surd_sin(surd_value *x) { return sd_unary(&sin_op, x); }
surd_value *surd_cos(surd_value *x) { return sd_unary(&cos_op, x); }
surd_value *surd_tan(surd_value *x) { return sd_unary(&tan_op, x); }
surd_value *surd_arcsin(surd_value *x) { return sd_unary(&arcsin_op, x); }
surd_value *surd_arccos(surd_value *x) { return sd_unary(&arccos_op, x); }
surd_value *surd_arctan(surd_value *x) { return sd_unary(&arctan_op, x); }
surd_value *surd_arctan2(surd_value *y, surd_value *x) { return sd_binary(&arctan2_op, y, x); }
surd_value *surd_sinh(surd_value *x) { return sd_unary(&sinh_op, x); }
surd_value *surd_cosh(surd_value *x) { return sd_unary(&cosh_op, x); }
surd_value *surd_tanh(surd_value *x) { return sd_unary(&tanh_op, x); }
surd_value *surd_arcsinh(surd_value *x) { return sd_unary(&arcsinh_op, x); }
surd_value *surd_arccosh(surd_value *x) { return sd_unary(&arccosh_op, x); }
surd_value *surd_arctanh(surd_value *x) { return sd_unary(&arctanh_op, x); }

const sd_op *const sd_trigonometry_ops[] = {
    &sin_op,  &cos_op,  &tan_op,  &arcsin_op,  &arccos_op,  &arctan_op,  &arctan2_op,
    &sinh_op, &cosh_op, &tanh_op, &arcsinh_op, &arccosh_op, &arctanh_op, NULL};
