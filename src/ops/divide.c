/* Division in all its forms. */
#include "ops/ops.h"

/* The seed is divided first, and b is never squared, so nothing overflows early. */
static void div_vjp(surd_value *z, surd_value *dz, surd_value **dx) {
    dx[0] = sd_chain_div(dz, z->node->in[1]);
    dx[1] = surd_neg(sd_chain_mul(dx[0], z));
}

static const sd_op divide = {
    .info = {"div", "a, b", "a / b, correctly rounded. Integers give float64.", 1},
    SD_PRIMITIVE(SD_DIV, SD_TYPES_FLOAT64),
    .vjp = div_vjp,
};

static const sd_op zero_wins_div = {.info = {.name = "zero_wins_div"},
                                    SD_PRIMITIVE(SD_CHAIN_DIV, SD_TYPES_FLOAT)};

static surd_value *lower_chain_div(const sd_node *node) {
    const sd_op *op = node->graph->ieee_gradients ? &divide : &zero_wins_div;
    return sd_binary(op, node->in[0], node->in[1]);
}

static const sd_op chain_div = {
    .info = {.name = "chain_div"},
    SD_ELEMENTWISE(SD_TYPES_FLOAT),
    .vjp = div_vjp,
    .lower = lower_chain_div,
};

static void reciprocal_vjp(surd_value *z, surd_value *dz, surd_value **dx) {
    dx[0] = surd_neg(sd_chain_mul(sd_chain_div(dz, z->node->in[0]), z));
}

static surd_value *lower_reciprocal(const sd_node *node) {
    return surd_div(sd_like(node->in[0], 1), node->in[0]);
}

static const sd_op reciprocal = {
    .info = {"reciprocal", "x", "1 / x. Integers give float64.", 1},
    SD_ELEMENTWISE(SD_TYPES_FLOAT64),
    .vjp = reciprocal_vjp,
    .lower = lower_reciprocal,
};

/* A step function, so it has no rule: its gradient is zero. */
static const sd_op floor_div = {
    .info = {"floor_div", "a, b", "a // b, rounded down. An integer over 0 gives 0.", 1},
    SD_PRIMITIVE(SD_FLOOR_DIV, SD_TYPES_BOOL_AS_INT8),
};

static void mod_vjp(surd_value *z, surd_value *dz, surd_value **dx) {
    dx[0] = dz;
    dx[1] = surd_neg(sd_chain_mul(dz, surd_floor_div(z->node->in[0], z->node->in[1])));
}

static const sd_op mod = {
    .info = {"mod", "a, b", "a % b, with the sign of b. An integer modulo 0 gives 0.", 1},
    SD_PRIMITIVE(SD_MOD, SD_TYPES_BOOL_AS_INT8),
    .vjp = mod_vjp,
};

surd_value *surd_div(surd_value *a, surd_value *b) { return sd_binary(&divide, a, b); }
surd_value *sd_chain_div(surd_value *a, surd_value *b) { return sd_binary(&chain_div, a, b); }
surd_value *surd_reciprocal(surd_value *x) { return sd_unary(&reciprocal, x); }
surd_value *surd_floor_div(surd_value *a, surd_value *b) { return sd_binary(&floor_div, a, b); }
surd_value *surd_mod(surd_value *a, surd_value *b) { return sd_binary(&mod, a, b); }

const sd_op *const sd_divide_ops[] = {&divide, &reciprocal, &floor_div, &mod, NULL};
