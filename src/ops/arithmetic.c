/* Sums, products, signs and extremes. */
#include "ops/ops.h"

static void add_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    (void)y;
    dx[0] = dx[1] = dy;
}

static const sd_op add_bools = {.info = {.name = "add"}, SD_PRIMITIVE(SD_MAXIMUM, SD_TYPES_ANY)};

static const sd_op add = {
    .info = {"add", "a, b", "a + b.", 1},
    SD_PRIMITIVE(SD_ADD, SD_TYPES_ANY),
    .for_bools = &add_bools,
    .vjp = add_vjp,
};

static void sub_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    (void)y;
    dx[0] = dy;
    dx[1] = surd_neg(dy);
}

static const sd_op sub = {
    .info = {"sub", "a, b", "a - b.", 1},
    SD_PRIMITIVE(SD_SUB, SD_TYPES_NO_BOOL),
    .vjp = sub_vjp,
};

static void mul_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, y->node->in[1]);
    dx[1] = sd_chain_mul(dy, y->node->in[0]);
}

static const sd_op mul_bools = {.info = {.name = "mul"}, SD_PRIMITIVE(SD_MINIMUM, SD_TYPES_ANY)};

static const sd_op mul = {
    .info = {"mul", "a, b", "a * b.", 1},
    SD_PRIMITIVE(SD_MUL, SD_TYPES_ANY),
    .for_bools = &mul_bools,
    .vjp = mul_vjp,
};

static const sd_op zero_wins_mul = {
    .info = {.name = "zero_wins_mul"}, SD_PRIMITIVE(SD_CHAIN_MUL, SD_TYPES_FLOAT), .vjp = mul_vjp};

static surd_value *lower_chain_mul(const sd_node *node) {
    return sd_binary(node->graph->ieee_gradients ? &mul : &zero_wins_mul, node->in[0], node->in[1]);
}

/* It differentiates as an ordinary product. Built from `where` it would lose the second
 * derivative wherever the first happens to be zero. */
static const sd_op chain_mul = {
    .info = {.name = "chain_mul"},
    SD_ELEMENTWISE(SD_TYPES_FLOAT),
    .vjp = mul_vjp,
    .lower = lower_chain_mul,
};

static void square_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *half = sd_chain_mul(dy, y->node->in[0]); /* x + x could overflow */
    dx[0] = surd_add(half, half);
}

static surd_value *lower_square(const sd_node *node) { return surd_mul(node->in[0], node->in[0]); }

static const sd_op square = {
    .info = {"square", "x", "x * x.", 1},
    SD_ELEMENTWISE(SD_TYPES_BOOL_AS_INT8),
    .vjp = square_vjp,
    .lower = lower_square,
};

static void neg_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    (void)y;
    dx[0] = surd_neg(dy);
}

static const sd_op neg = {
    .info = {"neg", "x", "-x.", 1},
    SD_PRIMITIVE(SD_NEG, SD_TYPES_NO_BOOL),
    .vjp = neg_vjp,
};

static void abs_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *x = y->node->in[0], *zero = sd_like(x, 0);
    surd_value *signed_dy = surd_where(surd_less(x, zero), surd_neg(dy), dy);
    dx[0] = surd_where(surd_equal(x, zero), zero, signed_dy);
}

static const sd_op absolute = {
    .info = {"abs", "x", "The absolute value. Its slope at 0 is 0.", 1},
    SD_PRIMITIVE(SD_ABS, SD_TYPES_ANY),
    .for_bools = &sd_op_copy,
    .vjp = abs_vjp,
};

/* Ties share evenly. */
static void extreme_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *const *in = y->node->in, *zero = sd_like(dy, 0);
    surd_value *half = surd_mul(dy, sd_like(dy, 0.5));
    surd_value *share = surd_where(surd_equal(in[0], in[1]), half, dy);
    int lesser = y->node->op->primitive == SD_MAXIMUM ? 0 : 1;
    dx[lesser] = surd_where(surd_less(in[0], in[1]), zero, share);
    dx[1 - lesser] = surd_where(surd_less(in[1], in[0]), zero, share);
}

static const sd_op maximum = {
    .info = {"maximum", "a, b", "The greater of a and b. NaN wins.", 1},
    SD_PRIMITIVE(SD_MAXIMUM, SD_TYPES_ANY),
    .vjp = extreme_vjp,
};

static const sd_op minimum = {
    .info = {"minimum", "a, b", "The lesser of a and b. NaN wins.", 1},
    SD_PRIMITIVE(SD_MINIMUM, SD_TYPES_ANY),
    .vjp = extreme_vjp,
};

/* As in PyTorch, a tie with a literal has relu's slope, 0, and a tie
 * with a tensor is shared. */
static void bound_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *const *in = y->node->in, *zero = sd_like(dy, 0);
    int lesser = y->node->op->primitive == SD_MAXIMUM ? 0 : 1;
    surd_value *is_clipped = surd_less_equal(in[lesser], in[1 - lesser]);
    dx[0] = surd_where(is_clipped, zero, dy);
    dx[1] = surd_where(is_clipped, dy, zero);
}

#define BOUND(which, rule)                                                                         \
    { .info = {.name = "clip"}, SD_PRIMITIVE(which, SD_TYPES_ANY), .vjp = (rule) }

/* For a tensor, and for a literal. */
static const sd_op at_least[] = {BOUND(SD_MAXIMUM, extreme_vjp), BOUND(SD_MAXIMUM, bound_vjp)};
static const sd_op at_most[] = {BOUND(SD_MINIMUM, extreme_vjp), BOUND(SD_MINIMUM, bound_vjp)};

surd_value *surd_clip(surd_value *x, surd_value *min, surd_value *max) {
    if (!min && !max) return sd_unary(&sd_op_copy, x);
    if (min) x = sd_binary(&at_least[min->weak], x, min);
    return max ? sd_binary(&at_most[max->weak], x, max) : x;
}

static surd_value *build_clip(const sd_call *call) {
    surd_value *in[3] = {NULL};
    for (int i = 0; i < 3; i++)
        if (i == 0 || call->args[i].kind != SURD_ARG_NONE) in[i] = sd_arg_tensor(call, i);
    return surd_clip(in[0], in[1], in[2]);
}

static const sd_op clip = {
    .info = {"clip", "x, min=None, max=None",
             "minimum(maximum(x, min), max). Its slope at a literal bound is 0.", 1},
    .build = build_clip};

surd_value *surd_add(surd_value *a, surd_value *b) { return sd_binary(&add, a, b); }
surd_value *surd_sub(surd_value *a, surd_value *b) { return sd_binary(&sub, a, b); }
surd_value *surd_mul(surd_value *a, surd_value *b) { return sd_binary(&mul, a, b); }
surd_value *sd_chain_mul(surd_value *a, surd_value *b) { return sd_binary(&chain_mul, a, b); }
surd_value *sd_zero_wins_mul(surd_value *a, surd_value *b) {
    return sd_binary(&zero_wins_mul, a, b);
}
surd_value *surd_square(surd_value *x) { return sd_unary(&square, x); }
surd_value *surd_neg(surd_value *x) { return sd_unary(&neg, x); }
surd_value *surd_abs(surd_value *x) { return sd_unary(&absolute, x); }
surd_value *surd_maximum(surd_value *a, surd_value *b) { return sd_binary(&maximum, a, b); }
surd_value *surd_minimum(surd_value *a, surd_value *b) { return sd_binary(&minimum, a, b); }

const sd_op *const sd_arithmetic_ops[] = {&add,      &sub,     &mul,     &square, &neg,
                                          &absolute, &maximum, &minimum, &clip,   NULL};
