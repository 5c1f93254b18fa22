/* Promotion, weak literals and casts. */
#include "graph/print.h"
#include "ops/ops.h"

#include <string.h>
#include <surd/binding.h>

surd_dtype sd_common_dtype(int count, surd_value *const *values, bool *weak) {
    surd_dtype strong = SURD_BOOL, literal = SURD_BOOL;
    *weak = true;
    for (int i = 0; i < count; i++) {
        surd_dtype dtype = values[i]->dtype;
        if (values[i]->weak) {
            literal = dtype > literal ? dtype : literal;
        } else {
            strong = sd_promote(strong, dtype);
            *weak = false;
        }
    }
    bool literal_is_of_higher_kind =
        strong == SURD_BOOL || (sd_is_float(literal) && !sd_is_float(strong));
    return literal_is_of_higher_kind ? literal : strong;
}

surd_status sd_apply_type_rule(const sd_op *op, int count, surd_value *const *operands,
                               surd_dtype *dtype) {
    const char *problem = NULL;
    bool is_bool = *dtype == SURD_BOOL, is_float = sd_is_float(*dtype);
    switch (op->types) {
    case SD_TYPES_ANY: break;
    case SD_TYPES_NO_BOOL: problem = is_bool ? "numbers" : NULL; break;
    case SD_TYPES_ONLY_BOOL: problem = is_bool ? NULL : "bools"; break;
    case SD_TYPES_TO_BOOL: *dtype = SURD_BOOL; break;
    case SD_TYPES_BOOL_AS_INT8: *dtype = is_bool ? SURD_I8 : *dtype; break;
    case SD_TYPES_FLOAT: *dtype = is_float ? *dtype : sd_promote(*dtype, SURD_F16); break;
    case SD_TYPES_FLOAT64: *dtype = is_float ? *dtype : SURD_F64; break;
    case SD_TYPES_WIDE_INTEGER:
        if (!is_float) *dtype = sd_is_unsigned(*dtype) ? SURD_U64 : SURD_I64;
        break;
    }
    if (!problem) return SURD_OK;
    return sd_fail(SURD_E_TYPE, "%s takes %s, but the operands, of shape %s, have the type %s",
                   op->info.name, problem, sd_shapes_text(count, operands).s,
                   surd_dtype_name(*dtype));
}

/* A size becomes a constant only when shapes are bound, and is checked then. */
static surd_status check_literal(const surd_value *x, surd_dtype dtype) {
    const void *element = sd_uniform_element(x);
    if (!element || !sd_is_integer(dtype)) return SURD_OK;
    uint64_t there, back;
    sd_convert(dtype, &there, x->dtype, element);
    sd_convert(x->dtype, &back, dtype, &there);
    bool same_sign = (sd_to_double(x->dtype, element) < 0) == (sd_to_double(dtype, &there) < 0);
    if (same_sign && memcmp(&back, element, surd_dtype_size(x->dtype)) == 0) return SURD_OK;

    sd_string number = {0};
    sd_print_element(&number, x->dtype, element);
    char *text = sd_string_finish(&number);
    if (!text) return SURD_E_MEMORY;
    surd_internal_set_error(SURD_E_TYPE, "the integer %s does not fit %s", text,
                            surd_dtype_name(dtype));
    sd_free(text);
    return SURD_E_TYPE;
}

surd_status sd_check_literals(const char *call, int count, surd_value *const *operands,
                              surd_dtype dtype) {
    for (int i = 0; i < count; i++) {
        if (!operands[i]->weak || !sd_is_integer(operands[i]->dtype)) continue;
        surd_status status = check_literal(operands[i], dtype);
        if (status != SURD_OK)
            return sd_fail(status, "%s: %s; the shapes are %s", call, surd_last_error(),
                           sd_shapes_text(count, operands).s);
    }
    return SURD_OK;
}

/* param: the dtype, and an sd_fit. */
static surd_status infer_cast(const sd_node *node, sd_type *type) {
    *type = (sd_type){(surd_dtype)node->attrs.param[0], *node->in[0]->shape};
    return node->attrs.param[1] ? check_literal(node->in[0], type->dtype) : SURD_OK;
}

static void cast_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_cast(dy, y->node->in[0]->dtype);
}

static surd_value *build_astype(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    return surd_astype(x, sd_arg_dtype(call, 1));
}

const sd_op sd_op_cast = {
    .info = {"astype", "x, dtype",
             "x in another dtype. Floats become integers by truncating and saturating.", 1},
    .kind = SD_OP_MAP,
    .primitive = SD_CAST,
    .build = build_astype,
    .infer = infer_cast,
    .vjp = cast_vjp,
};

void sd_identity_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    (void)y;
    dx[0] = dy;
}

surd_value *sd_lower_to_operand(const sd_node *node) { return node->in[0]; }

const sd_op sd_op_copy = {
    .info = {.name = "copy"}, SD_PRIMITIVE(SD_COPY, SD_TYPES_ANY), .vjp = sd_identity_vjp};

static const sd_op stop_gradient = {.info = {"stop_gradient", "x", "x, but a constant to grad.", 1},
                                    SD_ELEMENTWISE(SD_TYPES_ANY),
                                    .lower = sd_lower_to_operand};

surd_value *surd_stop_gradient(surd_value *x) { return sd_unary(&stop_gradient, x); }

static surd_value *emit_cast(surd_value *x, surd_dtype dtype, sd_fit fit) {
    return sd_emit_on(&sd_op_cast, 1, &x, &(sd_attrs){.param = {(int)dtype, (int)fit}});
}

surd_value *surd_astype(surd_value *x, surd_dtype dtype) {
    if (x && !sd_is_dtype(dtype))
        return sd_graph_fail(sd_graph(x), SURD_E_TYPE, "astype: %d is not a dtype", (int)dtype);
    surd_value *y = emit_cast(x, dtype, SD_MAY_WRAP);
    /* This tells it from a promotion. */
    if (y && !sd_graph(y)->rewrite && !y->node->origin.op) y->node->origin.op = &sd_op_cast;
    return y;
}

surd_value *sd_cast(surd_value *x, surd_dtype dtype) {
    return x && x->dtype != dtype ? emit_cast(x, dtype, SD_MAY_WRAP) : x;
}

surd_value *sd_cast_to_fit(surd_value *x, surd_dtype dtype) {
    if (!x || x->dtype == dtype) return x;
    return emit_cast(x, dtype, x->weak && sd_is_integer(x->dtype) ? SD_WEAK_MUST_FIT : SD_MAY_WRAP);
}

surd_value *surd_astype_checked(surd_value *x, surd_dtype dtype) {
    if (!x || x->dtype == dtype) return x;
    bool may_wrap = sd_is_dtype(dtype) && sd_is_integer(x->dtype) && sd_is_integer(dtype) &&
                    sd_promote(x->dtype, dtype) != dtype;
    return may_wrap ? emit_cast(x, dtype, SD_ALL_MUST_FIT) : surd_astype(x, dtype);
}

surd_value *sd_widen(surd_value *x, surd_dtype dtype) {
    x = sd_cast_to_fit(x, dtype);
    return sd_is_half(dtype) ? sd_cast(x, SURD_F32) : x;
}

surd_value *sd_narrow(surd_value *y, surd_dtype dtype) {
    return y && sd_is_half(dtype) && y->dtype == SURD_F32 ? sd_cast(y, dtype) : y;
}

const sd_op *const sd_cast_ops[] = {&sd_op_cast, &stop_gradient, NULL};
