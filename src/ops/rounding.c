/* Signs and whole parts. A step function has no rule, so its gradient is zero. */
#include "ops/ops.h"

static const sd_op floor_of_float = {.info = {.name = "floor"},
                                     SD_PRIMITIVE(SD_FLOOR, SD_TYPES_FLOAT)};

static surd_value *lower_floor(const sd_node *node) {
    surd_value *x = node->in[0];
    return sd_is_float(x->dtype) ? sd_unary(&floor_of_float, x) : x;
}

static const sd_op floor_op = {
    .info = {"floor", "x", "The greatest whole number that is at most x.", 1},
    SD_ELEMENTWISE(SD_TYPES_ANY),
    .lower = lower_floor};

static surd_value *lower_ceil(const sd_node *node) {
    surd_value *x = node->in[0];
    return sd_is_float(x->dtype) ? surd_neg(surd_floor(surd_neg(x))) : x;
}

static const sd_op ceil_op = {
    .info = {"ceil", "x", "The least whole number that is at least x.", 1},
    SD_ELEMENTWISE(SD_TYPES_ANY),
    .lower = lower_ceil};

static surd_value *lower_trunc(const sd_node *node) {
    surd_value *x = node->in[0];
    return sd_is_float(x->dtype) ? surd_copysign(surd_floor(surd_abs(x)), x) : x;
}

static const sd_op trunc_op = {.info = {"trunc", "x", "x without its fraction.", 1},
                               SD_ELEMENTWISE(SD_TYPES_ANY),
                               .lower = lower_trunc};

/* From `whole` up the floats have no fraction, so adding it rounds one away. */
static surd_value *lower_round(const sd_node *node) {
    surd_value *x = node->in[0];
    if (!sd_is_float(x->dtype)) return x;
    surd_value *a = surd_abs(x), *whole = sd_like(x, x->dtype == SURD_F32 ? 0x1p23 : 0x1p52);
    surd_value *rounded = surd_sub(surd_add(a, whole), whole);
    return surd_copysign(surd_where(surd_less(a, whole), rounded, a), x);
}

static const sd_op round_op = {
    .info = {"round", "x", "The nearest whole number, and of two the even one.", 1},
    SD_ELEMENTWISE(SD_TYPES_ANY),
    .lower = lower_round};

static surd_value *lower_sign(const sd_node *node) {
    surd_value *x = node->in[0], *zero = sd_like(x, 0);
    surd_value *size = surd_where(surd_greater(x, zero), sd_like(x, 1), surd_abs(x));
    return surd_where(surd_less(x, zero), sd_like(x, -1), size);
}

static const sd_op sign_op = {.info = {"sign", "x", "-1, 0 or 1, and NaN for NaN.", 1},
                              SD_ELEMENTWISE(SD_TYPES_NO_BOOL),
                              .lower = lower_sign};

static void copysign_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *direction = surd_sign(y);
    dx[0] = sd_chain_mul(sd_chain_mul(dy, direction), surd_sign(y->node->in[0]));
}

static const sd_op copysign_op = {
    .info = {"copysign", "a, b", "The size of a, with the sign of b.", 1},
    SD_PRIMITIVE(SD_COPYSIGN, SD_TYPES_FLOAT),
    .vjp = copysign_vjp};

surd_value *surd_floor(surd_value *x) { return sd_unary(&floor_op, x); }
surd_value *surd_ceil(surd_value *x) { return sd_unary(&ceil_op, x); }
surd_value *surd_trunc(surd_value *x) { return sd_unary(&trunc_op, x); }
surd_value *surd_round(surd_value *x) { return sd_unary(&round_op, x); }
surd_value *surd_sign(surd_value *x) { return sd_unary(&sign_op, x); }
surd_value *surd_copysign(surd_value *a, surd_value *b) { return sd_binary(&copysign_op, a, b); }

const sd_op *const sd_rounding_ops[] = {&floor_op, &ceil_op,     &trunc_op, &round_op,
                                        &sign_op,  &copysign_op, NULL};
