/* Comparisons, logic and where. */
#include "ops/ops.h"

#include <math.h>

static const sd_op less;

static surd_status infer_comparison(const sd_node *node, sd_type *type) {
    SD_TRY(sd_infer_elementwise(node, type));
    type->dtype = SURD_BOOL;
    return SURD_OK;
}

/* uint64 and a signed integer would promote to float64, which cannot tell neighbours apart. */
static surd_value *compare(const sd_op *op, surd_value *a, surd_value *b) {
    surd_value *in[] = {a, b};
    if (!sd_graph_of(op->info.name, 2, in)) return NULL;
    int side = a->dtype == SURD_U64;
    surd_value *integer = in[side], *natural = in[1 - side];
    if (a->weak || b->weak || natural->dtype != SURD_U64 || !sd_is_signed(integer->dtype))
        return sd_binary(op, a, b);
    in[side] = sd_cast(integer, SURD_U64);
    surd_value *if_natural = sd_elementwise(op, 2, in), *zero = sd_like(integer, 0);
    in[side] = sd_like(integer, -1);
    in[1 - side] = zero;
    surd_value *if_negative = sd_elementwise(op, 2, in);
    return surd_where(sd_binary(&less, integer, zero), if_negative, if_natural);
}

static surd_value *build_comparison(const sd_call *call) {
    surd_value *a = sd_arg_tensor(call, 0);
    return compare(call->op, a, sd_arg_tensor(call, 1));
}

#define COMPARISON .build = build_comparison, .infer = infer_comparison

static const sd_op less = {
    .info = {"less", "a, b", "a < b.", 1}, COMPARISON, .kind = SD_OP_MAP, .primitive = SD_LESS};

static const sd_op less_equal = {.info = {"less_equal", "a, b", "a <= b.", 1},
                                 COMPARISON,
                                 .kind = SD_OP_MAP,
                                 .primitive = SD_LESS_EQUAL};

static const sd_op equal = {
    .info = {"equal", "a, b", "a == b.", 1}, COMPARISON, .kind = SD_OP_MAP, .primitive = SD_EQUAL};

static const sd_op not_equal = {.info = {"not_equal", "a, b", "a != b.", 1},
                                COMPARISON,
                                .kind = SD_OP_MAP,
                                .primitive = SD_NOT_EQUAL};

static surd_value *lower_greater(const sd_node *node) {
    return surd_less(node->in[1], node->in[0]);
}

static const sd_op greater = {
    .info = {"greater", "a, b", "a > b.", 1}, COMPARISON, .lower = lower_greater};

static surd_value *lower_greater_equal(const sd_node *node) {
    return surd_less_equal(node->in[1], node->in[0]);
}

static const sd_op greater_equal = {
    .info = {"greater_equal", "a, b", "a >= b.", 1}, COMPARISON, .lower = lower_greater_equal};

static const sd_op logical_and = {
    .info = {"logical_and", "a, b", "Whether a and b are both nonzero.", 1},
    SD_PRIMITIVE(SD_MINIMUM, SD_TYPES_TO_BOOL)};

static const sd_op logical_or = {.info = {"logical_or", "a, b", "Whether a or b is nonzero.", 1},
                                 SD_PRIMITIVE(SD_MAXIMUM, SD_TYPES_TO_BOOL)};

static surd_value *lower_xor(const sd_node *node) {
    return surd_not_equal(node->in[0], node->in[1]);
}

static const sd_op logical_xor = {
    .info = {"logical_xor", "a, b", "Whether just one of a and b is nonzero.", 1},
    SD_ELEMENTWISE(SD_TYPES_TO_BOOL),
    .lower = lower_xor};

static surd_value *lower_not(const sd_node *node) {
    return surd_equal(node->in[0], sd_like(node->in[0], 0));
}

static const sd_op logical_not = {.info = {"logical_not", "x", "Whether x is zero.", 1},
                                  SD_ELEMENTWISE(SD_TYPES_TO_BOOL),
                                  .lower = lower_not};

/* Python's & | ^ ~ work on the bits of integers, so they must not pass for the four above. */
static const sd_op and_op = {.info = {"and", "a, b", "logical_and, for bools only.", 1},
                             SD_PRIMITIVE(SD_MINIMUM, SD_TYPES_ONLY_BOOL)};

static const sd_op or_op = {.info = {"or", "a, b", "logical_or, for bools only.", 1},
                            SD_PRIMITIVE(SD_MAXIMUM, SD_TYPES_ONLY_BOOL)};

static const sd_op xor_op = {.info = {"xor", "a, b", "logical_xor, for bools only.", 1},
                             SD_ELEMENTWISE(SD_TYPES_ONLY_BOOL),
                             .lower = lower_xor};

static const sd_op invert = {.info = {"invert", "x", "logical_not, for bools only.", 1},
                             SD_ELEMENTWISE(SD_TYPES_ONLY_BOOL),
                             .lower = lower_not};

static void where_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *condition = y->node->in[0], *zero = sd_like(dy, 0);
    dx[1] = surd_where(condition, dy, zero);
    dx[2] = surd_where(condition, zero, dy);
}

static surd_value *build_where(const sd_call *call) {
    surd_value *condition = sd_arg_tensor(call, 0), *a = sd_arg_tensor(call, 1);
    return surd_where(condition, a, sd_arg_tensor(call, 2));
}

static const sd_op where = {
    .info = {"where", "condition, a, b", "a where the condition is nonzero, and b elsewhere.", 1},
    .kind = SD_OP_MAP,
    .primitive = SD_WHERE,
    .elementwise = true,
    .build = build_where,
    .infer = sd_infer_elementwise,
    .vjp = where_vjp,
};

surd_value *surd_where(surd_value *condition, surd_value *a, surd_value *b) {
    surd_value *in[] = {condition, a, b};
    if (!sd_graph_of("where", 3, in)) return NULL;
    bool weak;
    surd_dtype dtype = sd_common_dtype(2, in + 1, &weak);
    if (sd_check_literals("where", 2, in + 1, dtype) != SURD_OK)
        return sd_graph_failed(sd_graph(a));
    in[0] = sd_cast(condition, SURD_BOOL);
    in[1] = sd_widen(a, dtype);
    in[2] = sd_widen(b, dtype);
    return sd_narrow(sd_emit_on(&where, 3, in, NULL), dtype);
}

surd_value *surd_less(surd_value *a, surd_value *b) { return compare(&less, a, b); }
surd_value *surd_less_equal(surd_value *a, surd_value *b) { return compare(&less_equal, a, b); }
surd_value *surd_greater(surd_value *a, surd_value *b) { return compare(&greater, a, b); }
surd_value *surd_greater_equal(surd_value *a, surd_value *b) {
    return compare(&greater_equal, a, b);
}
surd_value *surd_equal(surd_value *a, surd_value *b) { return compare(&equal, a, b); }
surd_value *surd_not_equal(surd_value *a, surd_value *b) { return compare(&not_equal, a, b); }
surd_value *surd_logical_and(surd_value *a, surd_value *b) { return sd_binary(&logical_and, a, b); }
surd_value *surd_logical_or(surd_value *a, surd_value *b) { return sd_binary(&logical_or, a, b); }
surd_value *surd_logical_xor(surd_value *a, surd_value *b) { return sd_binary(&logical_xor, a, b); }
surd_value *surd_logical_not(surd_value *x) { return sd_unary(&logical_not, x); }

surd_value *surd_isnan(surd_value *x) { return surd_not_equal(x, x); }

surd_value *surd_isinf(surd_value *x) {
    if (!x) return NULL;
    if (!sd_is_float(x->dtype)) return surd_not_equal(x, x);
    return surd_equal(surd_abs(x), sd_like(x, INFINITY));
}

surd_value *surd_isfinite(surd_value *x) {
    if (!x) return NULL;
    if (!sd_is_float(x->dtype)) return surd_equal(x, x);
    return surd_less(surd_abs(x), sd_like(x, INFINITY));
}

static surd_value *build_isnan(const sd_call *call) { return surd_isnan(sd_arg_tensor(call, 0)); }
static surd_value *build_isinf(const sd_call *call) { return surd_isinf(sd_arg_tensor(call, 0)); }
static surd_value *build_isfinite(const sd_call *call) {
    return surd_isfinite(sd_arg_tensor(call, 0));
}

static const sd_op isnan_op = {.info = {"isnan", "x", "Whether x is NaN.", 1},
                               .build = build_isnan};

static const sd_op isinf_op = {.info = {"isinf", "x", "Whether x is infinite.", 1},
                               .build = build_isinf};

static const sd_op isfinite_op = {
    .info = {"isfinite", "x", "Whether x is neither infinite nor NaN.", 1},
    .build = build_isfinite};

const sd_op *const sd_compare_ops[] = {
    &less,       &less_equal,  &greater,     &greater_equal, &equal, &not_equal, &logical_and,
    &logical_or, &logical_xor, &logical_not, &and_op,        &or_op, &xor_op,    &invert,
    &where,      &isnan_op,    &isinf_op,    &isfinite_op,   NULL};
