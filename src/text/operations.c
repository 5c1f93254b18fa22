/* Operators, indexing and attributes. What concerns a tensor goes to the table of operators. */
#include "text/machine.h"

#include <string.h>

surd_status sd_fail_kind(const char *call, const char *wanted, const sd_object *object) {
    if (!object->name)
        return sd_fail(SURD_E_TYPE, "%s: expected %s, not %s", call, wanted,
                       sd_object_kind_name(object));
    bool built_in = object->kind == SD_OBJECT_BUILTIN || object->kind == SD_OBJECT_TABLE_OP;
    return sd_fail(SURD_E_TYPE, "%s: expected %s, but '%.64s' is %s%s", call, wanted, object->name,
                   sd_object_kind_name(object),
                   built_in ? ", and no input of that name was given" : "");
}

/* Recurses as deep as SD_TEXT_MAX_LIST_DEPTH. */
static surd_status to_arg(const char *call, const sd_object *object, sd_arena *scratch,
                          surd_arg *arg) {
    if (sd_object_is_number(object)) return sd_number_arg(object, arg);
    if (sd_object_has_items(object)) {
        size_t count = object->as.sequence->count;
        surd_arg *items = sd_arena_alloc(scratch, count, sizeof *items);
        if (!items) return SURD_E_MEMORY;
        for (size_t i = 0; i < count; i++)
            SD_TRY(to_arg(call, &object->as.sequence->items[i], scratch, &items[i]));
        *arg = (surd_arg){.kind = object->kind == SD_OBJECT_SLICE ? SURD_ARG_SLICE : SURD_ARG_LIST,
                          .as.list = {items, count}};
        return SURD_OK;
    }
    switch (object->kind) {
    case SD_OBJECT_NONE: *arg = (surd_arg){.kind = SURD_ARG_NONE}; break;
    case SD_OBJECT_ELLIPSIS: *arg = (surd_arg){.kind = SURD_ARG_ELLIPSIS}; break;
    case SD_OBJECT_TENSOR:
        *arg = (surd_arg){.kind = SURD_ARG_VALUE, .as.value = object->as.tensor};
        break;
    default:
        *arg = (surd_arg){.kind = SURD_ARG_TEXT, .as.text = sd_object_text(object)};
        if (!arg->as.text) return sd_fail_kind(call, "a value", object);
    }
    return SURD_OK;
}

static bool is_array(const sd_object *object) {
    return sd_object_is_sequence(object) && sd_object_is_numeric(object);
}

/* The sequence, with tensors in place of the items that are sequences of numbers. */
static surd_status rows_as_arrays(sd_evaluator *evaluator, const sd_object *sequence,
                                  sd_object *result) {
    const sd_sequence *given = sequence->as.sequence;
    bool has_array = false;
    for (size_t i = 0; i < given->count; i++) has_array |= is_array(&given->items[i]);
    if (!has_array) return SURD_OK;
    sd_sequence *rows = sd_sequence_new(evaluator, given->count);
    if (!rows) return sd_failure();
    for (size_t i = 0; i < given->count; i++) {
        rows->items[i] = given->items[i];
        if (is_array(&given->items[i]))
            SD_TRY(sd_array_from(evaluator->graph, &given->items[i], NULL, &rows->items[i]));
    }
    return sd_sequence_seal(rows, sequence->kind, result);
}

/* It ends where a comma or an equals sign follows. */
static const char *parameter_at(const surd_op_info *op, size_t position) {
    const char *name = op->signature;
    for (; position > 0 && *name && *name != '*'; position--) {
        name += strcspn(name, ",");
        name += strspn(name, ", ");
    }
    return name;
}

static bool is_named(const char *parameter, const char *name) {
    return strcspn(parameter, ",=") == strlen(name) && strncmp(parameter, name, strlen(name)) == 0;
}

/* Signatures name most tensors as mathematics does (x, a, dy), and the rest in words (axis). */
static bool takes_tensor(const char *parameter) {
    static const char *const words[] = {
        "condition",    "indices",       "table",      "values",   "*operands", "min",
        "max",          "low",           "high",       "mean",     "std",       "logits",
        "labels",       "probabilities", "prediction", "target",   "weight",    "bias",
        "running_mean", "running_var",   "mask",       "positions"};
    for (size_t i = 0; i < SD_COUNT(words); i++)
        if (is_named(parameter, words[i])) return true;
    return strcspn(parameter, ",=") <= 2;
}

static surd_status apply_converted(sd_evaluator *evaluator, const surd_op_info *op,
                                   const sd_arguments *arguments, sd_arena *scratch,
                                   sd_object *result) {
    enum { FEW = 8 }; /* most calls then need no allocation */
    surd_arg few_args[FEW];
    surd_value *few_values[FEW];
    size_t count = arguments->count, positional = count - arguments->keyword_count;
    surd_arg *args = count <= FEW ? few_args : sd_arena_alloc(scratch, count, sizeof *args);
    if (!args) return SURD_E_MEMORY;
    for (size_t i = 0; i < count; i++) {
        sd_object argument = arguments->items[i];
        const char *parameter =
            i < positional ? parameter_at(op, i) : arguments->keywords[i - positional];
        if (is_array(&argument) && takes_tensor(parameter))
            SD_TRY(sd_array_from(evaluator->graph, &argument, NULL, &argument));
        else if (sd_object_is_sequence(&argument) && is_named(parameter, "parts"))
            SD_TRY(rows_as_arrays(evaluator, &arguments->items[i], &argument));
        SD_TRY(to_arg(op->name, &argument, scratch, &args[i]));
        if (i >= positional) args[i].keyword = arguments->keywords[i - positional];
    }
    size_t results = op->results ? op->results : surd_apply_results(op->name, count, args);
    surd_value **values =
        results <= FEW ? few_values : sd_arena_alloc(scratch, results, sizeof(void *));
    if (!results || !values) return sd_failure();
    SD_TRY(surd_apply(evaluator->graph, op->name, count, args, results, values));
    if (op->results == 1) {
        *result = sd_tensor_object(values[0]);
        return SURD_OK;
    }
    sd_sequence *tuple = sd_sequence_new(evaluator, results);
    if (!tuple) return sd_failure();
    for (size_t i = 0; i < results; i++) tuple->items[i] = sd_tensor_object(values[i]);
    return sd_sequence_seal(tuple, SD_OBJECT_TUPLE, result);
}

surd_status sd_eval_apply(sd_evaluator *evaluator, const char *name, const sd_arguments *arguments,
                          sd_object *result) {
    enum { STEPS_PER_OPERATOR = 10 }; /* it costs that much even if it adds no node */
    const surd_op_info *op = surd_op_find(name);
    if (!op) return sd_fail(SURD_E_INTERNAL, "the table of operators lacks '%s'", name);
    SD_TRY(sd_spend_steps(evaluator, STEPS_PER_OPERATOR));
    for (size_t i = 0; i < arguments->count; i++) {
        const sd_object *argument = &arguments->items[i];
        if (sd_object_missing(argument)) {
            *result = sd_missing_object(sd_object_missing(argument));
            return SURD_OK;
        }
        if (sd_object_has_items(argument))
            SD_TRY(sd_spend_steps(evaluator, argument->as.sequence->weight));
    }
    sd_arena scratch = {0};
    surd_status status = apply_converted(evaluator, op, arguments, &scratch, result);
    sd_arena_free(&scratch);
    return status;
}

surd_status sd_eval_apply_pair(sd_evaluator *evaluator, const char *name, sd_object a, sd_object b,
                               sd_object *result) {
    return sd_eval_apply(evaluator, name, &(sd_arguments){.items = (sd_object[]){a, b}, .count = 2},
                         result);
}

static surd_status check_operand(sd_operator op, const sd_object *x) {
    if (x->kind == SD_OBJECT_TENSOR || sd_object_is_number(x) || sd_object_missing(x))
        return SURD_OK;
    return sd_fail_kind(sd_operators[op].table_name, "a tensor or a number", x);
}

surd_status sd_eval_unary(sd_evaluator *evaluator, sd_operator op, const sd_object *x,
                          sd_object *result) {
    SD_TRY(check_operand(op, x));
    bool negate = op == SD_OPERATOR_SUB;
    if (op == SD_OPERATOR_ADD)
        *result = *x;
    else if (!sd_object_is_number(x))
        return sd_eval_apply(evaluator, negate ? "neg" : "invert",
                             &(sd_arguments){.items = x, .count = 1}, result);
    else if (negate)
        *result =
            sd_object_is_whole(x) ? sd_int_object(-x->as.integer) : sd_float_object(-x->as.real);
    else if (x->kind == SD_OBJECT_BOOL)
        *result = sd_bool_object(!x->as.integer);
    else
        return sd_fail_kind("invert", "a bool", x);
    return SURD_OK;
}

surd_status sd_eval_binary(sd_evaluator *evaluator, sd_operator op, sd_object a, sd_object b,
                           sd_object *result) {
    if (sd_object_is_number(&a) && sd_object_is_number(&b))
        return sd_number_arithmetic(op, &a, &b, result);
    if (op == SD_OPERATOR_ADD && sd_object_is_sequence(&a) && sd_object_is_sequence(&b))
        return sd_sequence_join(evaluator, &a, &b, 1, result);
    if (op == SD_OPERATOR_MUL && sd_object_is_sequence(&a) && sd_object_is_whole(&b))
        return sd_sequence_join(evaluator, &a, NULL, b.as.integer, result);
    if (op == SD_OPERATOR_MUL && sd_object_is_whole(&a) && sd_object_is_sequence(&b))
        return sd_sequence_join(evaluator, &b, NULL, a.as.integer, result);
    /* Next to a tensor, a list of numbers is an array, as in NumPy. */
    if (b.kind != SD_OBJECT_MISSING && (b.kind != SD_OBJECT_TENSOR || !sd_object_is_numeric(&a)))
        SD_TRY(check_operand(op, &a));
    if (a.kind != SD_OBJECT_MISSING && (a.kind != SD_OBJECT_TENSOR || !sd_object_is_numeric(&b)))
        SD_TRY(check_operand(op, &b));
    return sd_eval_apply_pair(evaluator, sd_operators[op].table_name, a, b, result);
}

/* A list in an index is a tensor of indices: x[[0, 1]] picks rows, and is not x[0, 1]. */
static surd_status with_arrays(sd_evaluator *evaluator, const sd_object *index, sd_object *result) {
    if (index->kind == SD_OBJECT_TUPLE) return rows_as_arrays(evaluator, index, result);
    if (index->kind != SD_OBJECT_LIST) return SURD_OK;
    if (!sd_object_is_numeric(index))
        return sd_fail_kind("index", "a list of plain integers", index);
    return sd_array_from(evaluator->graph, index, NULL, result);
}

surd_status sd_eval_index(sd_evaluator *evaluator, const sd_object *x, const sd_object *index,
                          sd_object *result) {
    sd_object converted = *index;
    if (x->kind != SD_OBJECT_MISSING && !sd_object_missing(index)) {
        if (sd_object_is_sequence(x)) return sd_sequence_index(evaluator, x, index, result);
        if (x->kind != SD_OBJECT_TENSOR) return sd_fail_kind("index", "a tensor or a tuple", x);
        SD_TRY(with_arrays(evaluator, index, &converted));
    }
    return sd_eval_apply_pair(evaluator, "getitem", *x, converted, result);
}

surd_status sd_extent(surd_value *tensor, int axis, sd_object *result) {
    int64_t known = surd_value_dim(tensor, axis);
    *result = known >= 0 ? sd_int_object(known) : sd_tensor_object(surd_size(tensor, axis));
    return known >= 0 || result->as.tensor ? SURD_OK : sd_failure();
}

static surd_status shape_of(sd_evaluator *evaluator, surd_value *tensor, sd_object *result) {
    sd_object extents[SURD_MAX_RANK];
    int rank = surd_value_rank(tensor);
    for (int axis = 0; axis < rank; axis++) SD_TRY(sd_extent(tensor, axis, &extents[axis]));
    return sd_sequence_of(evaluator, SD_OBJECT_TUPLE, extents, (size_t)rank, result);
}

static surd_status size_of(sd_evaluator *evaluator, surd_value *tensor, sd_object *result) {
    *result = sd_int_object(1);
    for (int axis = 0; axis < surd_value_rank(tensor); axis++) {
        sd_object extent;
        SD_TRY(sd_extent(tensor, axis, &extent));
        SD_TRY(sd_eval_binary(evaluator, SD_OPERATOR_MUL, *result, extent, result));
    }
    return SURD_OK;
}

static surd_status transposed(surd_value *tensor, bool last_two, sd_object *result) {
    if (last_two && surd_value_rank(tensor) < 2)
        return sd_fail(SURD_E_SHAPE, "mT: %s has fewer than two axes", surd_value_shape(tensor));
    *result = sd_tensor_object(last_two ? surd_swapaxes(tensor, -2, -1)
                                        : surd_transpose(tensor, 0, NULL));
    return result->as.tensor ? SURD_OK : sd_failure();
}

static surd_status tensor_attribute(sd_evaluator *evaluator, surd_value *tensor, const char *name,
                                    sd_object *result) {
    if (strcmp(name, "shape") == 0) return shape_of(evaluator, tensor, result);
    if (strcmp(name, "size") == 0) return size_of(evaluator, tensor, result);
    if (strcmp(name, "T") == 0) return transposed(tensor, false, result);
    if (strcmp(name, "mT") == 0) return transposed(tensor, true, result);
    if (strcmp(name, "ndim") == 0)
        *result = sd_int_object(surd_value_rank(tensor));
    else if (strcmp(name, "dtype") == 0)
        *result = sd_dtype_object(surd_value_dtype(tensor));
    else
        return sd_fail(SURD_E_NAME,
                       "a tensor has no attribute '%.64s'; it has shape, ndim, size, dtype, T and "
                       "mT, and methods such as sum()",
                       name);
    return SURD_OK;
}

surd_status sd_eval_attribute(sd_evaluator *evaluator, const sd_object *x, const char *name,
                              sd_object *result) {
    switch (x->kind) {
    case SD_OBJECT_TENSOR: return tensor_attribute(evaluator, x->as.tensor, name, result);
    case SD_OBJECT_MISSING: *result = *x; return SURD_OK;
    case SD_OBJECT_NUMPY:
        *result = sd_builtin_name(name);
        return result->kind ? SURD_OK : sd_fail(SURD_E_NAME, "unknown name 'np.%.64s'", name);
    default: return sd_fail_kind("attribute", "a tensor", x);
    }
}
