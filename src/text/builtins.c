/* The names that a program starts with, and the functions that the table of operators lacks. */
#include "text/machine.h"

#include "base/dtype.h"
#include "internal.h"
#include "text/custom.h"
#include "text/derivatives.h"
#include "text/model.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static surd_status operand(sd_evaluator *evaluator, const sd_object *object, surd_value **value) {
    if (object->kind == SD_OBJECT_TENSOR) {
        *value = object->as.tensor;
        return SURD_OK;
    }
    if (!sd_object_is_number(object)) return sd_fail_kind("grad", "a tensor", object);
    surd_arg number;
    SD_TRY(sd_number_arg(object, &number));
    *value = surd_internal_operand(evaluator->graph, &number);
    return *value ? SURD_OK : sd_failure();
}

/* Replaces each tensor in `items` by its gradient. Inputs that were left out stay as they are. */
static surd_status differentiate(surd_value *out, surd_value *seed, sd_object *items,
                                 size_t count) {
    surd_value **wrt = sd_calloc(2 * count, sizeof(surd_value *));
    if (!wrt) return SURD_E_MEMORY;
    surd_value **grads = wrt + count;
    size_t present = 0;
    surd_status status = SURD_OK;
    for (size_t i = 0; i < count && status == SURD_OK; i++) {
        if (items[i].kind == SD_OBJECT_TENSOR)
            wrt[present++] = items[i].as.tensor;
        else if (items[i].kind != SD_OBJECT_MISSING)
            status = sd_fail_kind("grad", "a tensor to differentiate by", &items[i]);
    }
    if (status == SURD_OK && present) status = surd_grads(out, seed, present, wrt, grads);
    for (size_t i = 0; i < count && status == SURD_OK; i++)
        if (items[i].kind == SD_OBJECT_TENSOR) items[i] = sd_tensor_object(*grads++);
    sd_free((void *)wrt);
    return status;
}

static surd_status call_grad(sd_evaluator *evaluator, const sd_object *args, sd_object *result) {
    surd_value *out = NULL, *seed = NULL;
    SD_TRY(operand(evaluator, &args[0], &out));
    if (sd_is_given(&args[2])) SD_TRY(operand(evaluator, &args[2], &seed));
    if (!sd_object_is_sequence(&args[1])) {
        *result = args[1];
        return differentiate(out, seed, result, 1);
    }
    const sd_sequence *wrt = args[1].as.sequence;
    sd_sequence *grads = sd_sequence_new(evaluator, wrt->count);
    if (!grads) return sd_failure();
    memcpy(grads->items, wrt->items, wrt->count * sizeof *wrt->items);
    SD_TRY(differentiate(out, seed, grads->items, grads->count));
    return sd_sequence_seal(grads, args[1].kind, result);
}

static surd_status call_range(sd_evaluator *evaluator, const sd_object *args, sd_object *result) {
    for (int i = 0; i < 3; i++)
        if (args[i].kind && !sd_object_is_whole(&args[i]))
            return sd_fail_kind("range", "a plain integer, known when the program is read",
                                &args[i]);
    sd_integer start = args[1].kind ? args[0].as.integer : 0;
    sd_integer stop = args[args[1].kind ? 1 : 0].as.integer;
    sd_integer step = args[2].kind ? args[2].as.integer : 1;
    if (step == 0) return sd_fail(SURD_E_ARGUMENT, "range: the step is 0");
    sd_sequence *range = sd_sequence_new(evaluator, sd_range_length(start, stop, step));
    if (!range) return sd_failure();
    for (size_t i = 0; i < range->count; i++, start += step) range->items[i] = sd_int_object(start);
    return sd_sequence_seal(range, SD_OBJECT_TUPLE, result);
}

static surd_status call_len(sd_evaluator *evaluator, const sd_object *args, sd_object *result) {
    (void)evaluator;
    if (sd_object_is_sequence(args)) {
        *result = sd_int_object(args->as.sequence->count);
        return SURD_OK;
    }
    if (args->kind != SD_OBJECT_TENSOR) return sd_fail_kind("len", "a tensor or a tuple", args);
    if (surd_value_rank(args->as.tensor) == 0)
        return sd_fail(SURD_E_SHAPE, "len: a tensor of shape () has no length");
    return sd_extent(args->as.tensor, 0, result);
}

static surd_status call_array(sd_evaluator *evaluator, const sd_object *args, sd_object *result) {
    surd_dtype dtype = SURD_F64;
    bool typed = sd_is_given(&args[1]);
    if (sd_object_text(&args[1]))
        SD_TRY(surd_dtype_from_name(sd_object_text(&args[1]), &dtype));
    else if (typed)
        return sd_fail_kind("array", "a dtype after the list", &args[1]);

    if (sd_object_is_numeric(args)) {
        if (sd_object_is_sequence(args))
            SD_TRY(sd_spend_steps(evaluator, args->as.sequence->weight));
        return sd_array_from(evaluator->graph, args, typed ? &dtype : NULL, result);
    }
    if (sd_object_missing(args)) {
        *result = sd_missing_object(sd_object_missing(args));
        return SURD_OK;
    }
    if (sd_object_is_sequence(args))
        return sd_fail(SURD_E_TYPE, "array: the list may hold only plain numbers");
    if (args->kind != SD_OBJECT_TENSOR) return sd_fail_kind("array", "a list of numbers", args);
    if (!typed) dtype = surd_value_dtype(args->as.tensor);
    return sd_eval_apply_pair(evaluator, "astype", args[0], sd_dtype_object(dtype), result);
}

static surd_status call_value(sd_evaluator *evaluator, const sd_object *args, sd_object *result) {
    if (args->kind != SD_OBJECT_TEXT) return sd_fail_kind("value", "a name in quotes", args);
    *result = sd_named_value(evaluator->scope, args->as.text);
    return result->kind ? SURD_OK : sd_fail_unknown_name(evaluator->scope, args->as.text);
}

/* Python's float and int keep a plain number plain, and so weak. */
static surd_status call_float(sd_evaluator *evaluator, const sd_object *args, sd_object *result) {
    if (!sd_object_is_number(args))
        return call_array(evaluator, (sd_object[]){args[0], sd_dtype_object(SURD_F64)}, result);
    *result = sd_float_object(sd_object_real(args));
    return SURD_OK;
}

static surd_status call_int(sd_evaluator *evaluator, const sd_object *args, sd_object *result) {
    if (!sd_object_is_number(args))
        return call_array(evaluator, (sd_object[]){args[0], sd_dtype_object(SURD_I64)}, result);
    if (args->kind == SD_OBJECT_FLOAT && !(fabs(args->as.real) < (double)SD_INTEGER_LIMIT))
        return sd_fail(SURD_E_TYPE, "int: the number is too large, or not a number");
    *result =
        sd_int_object(sd_object_is_whole(args) ? args->as.integer : (sd_integer)args->as.real);
    return SURD_OK;
}

static const sd_builtin builtins[] = {
    {"grad", call_grad, 2, 3, {"out", "wrt", "seed"}},
    {"jvp", sd_call_jvp, 2, 3, {"out", "wrt", "tangent"}},
    {"jacobian", sd_call_jacobian, 2, 2, {"out", "wrt"}},
    {"hessian", sd_call_hessian, 2, 2, {"out", "wrt"}},
    {"hvp", sd_call_hvp, 3, 3, {"out", "wrt", "vector"}},
    {"custom_gradient", sd_custom_new, 2, 2, {"f", "backward"}},
    {"range", call_range, 1, 3, {"start", "stop", "step"}},
    {"len", call_len, 1, 1, {"x"}},
    {"array", call_array, 1, 2, {"object", "dtype"}},
    {"value", call_value, 1, 1, {"name"}},
    {"float", call_float, 1, 1, {"x"}},
    {"int", call_int, 1, 1, {"x"}},
};

const char *sd_object_text(const sd_object *object) {
    switch (object->kind) {
    case SD_OBJECT_TEXT: return object->as.text;
    case SD_OBJECT_DTYPE: return surd_dtype_name(object->as.dtype);
    case SD_OBJECT_BUILTIN:
        if (object->as.builtin->call == call_float) return surd_dtype_name(SURD_F64);
        return object->as.builtin->call == call_int ? surd_dtype_name(SURD_I64) : NULL;
    default: return NULL;
    }
}

static const char *without_alias(const char *name) {
    static const char *const aliases[][2] = {
        {"acos", "arccos"},
        {"acosh", "arccosh"},
        {"asin", "arcsin"},
        {"asinh", "arcsinh"},
        {"atan", "arctan"},
        {"atan2", "arctan2"},
        {"atanh", "arctanh"},
        {"clamp", "clip"},
        {"rint", "round"},
        {"absolute", "abs"},
        {"cat", "concat"},
        {"concatenate", "concat"},
        {"topk", "top_k"},
        {"unsqueeze", "expand_dims"},
        {"amax", "max"},
        {"amin", "min"},
        {"asarray", "array"},
        {"bool_", "bool"},
        {"divide", "div"},
        {"floor_divide", "floor_div"},
        {"multiply", "mul"},
        {"negative", "neg"},
        {"permute_dims", "transpose"},
        {"power", "pow"},
        {"remainder", "mod"},
        {"subtract", "sub"},
        {"true_divide", "div"},
    };
    for (size_t i = 0; i < SD_COUNT(aliases); i++)
        if (strcmp(name, aliases[i][0]) == 0) return aliases[i][1];
    return name;
}

sd_object sd_builtin_name(const char *name) {
    name = without_alias(name);
    const surd_op_info *op = surd_op_find(name);
    if (op) return (sd_object){.kind = SD_OBJECT_TABLE_OP, .as.op = op};
    for (size_t i = 0; i < SD_COUNT(builtins); i++)
        if (strcmp(name, builtins[i].name) == 0)
            return (sd_object){.kind = SD_OBJECT_BUILTIN, .as.builtin = &builtins[i]};
    const sd_builtin *function = sd_model_function(name);
    if (function) return (sd_object){.kind = SD_OBJECT_BUILTIN, .as.builtin = function};
    for (int dtype = 0; dtype < SD_DTYPE_COUNT; dtype++)
        if (strcmp(name, surd_dtype_name((surd_dtype)dtype)) == 0)
            return sd_dtype_object((surd_dtype)dtype);
    if (strcmp(name, "pi") == 0) return sd_float_object(3.14159265358979323846);
    if (strcmp(name, "inf") == 0) return sd_float_object(INFINITY);
    if (strcmp(name, "nan") == 0) return sd_float_object(NAN);
    if (strcmp(name, "newaxis") == 0) return (sd_object){.kind = SD_OBJECT_NONE};
    return (sd_object){.kind = strcmp(name, "np") == 0 ? SD_OBJECT_NUMPY : SD_OBJECT_UNSET};
}

static surd_status refuse_keyword(const char *call, const char *const *parameters, size_t count,
                                  size_t required, const char *keyword) {
    char list[256] = "";
    for (size_t i = 0, used = 0; i < count && used < sizeof list; i++)
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s%s", i ? ", " : "",
                                 parameters[i], i < required ? "" : "=...");
    return sd_fail(SURD_E_ARGUMENT, "%.64s(%s) has no argument '%.64s'", call, list, keyword);
}

surd_status sd_bind_arguments(const char *call, const char *const *parameters, size_t count,
                              size_t required, const sd_arguments *arguments, sd_object *bound) {
    size_t positional = arguments->count - arguments->keyword_count;
    if (positional > count)
        return sd_fail(SURD_E_ARGUMENT, "%.64s: takes at most %zu argument%s, but got %zu", call,
                       count, count == 1 ? "" : "s", positional);
    for (size_t i = 0; i < positional; i++) bound[i] = arguments->items[i];
    for (size_t i = positional; i < arguments->count; i++) {
        const char *keyword = arguments->keywords[i - positional];
        size_t at = 0;
        while (at < count && strcmp(parameters[at], keyword) != 0) at++;
        if (at == count) return refuse_keyword(call, parameters, count, required, keyword);
        if (bound[at].kind)
            return sd_fail(SURD_E_ARGUMENT, "%.64s: '%.64s' is given twice", call, keyword);
        bound[at] = arguments->items[i];
    }
    for (size_t i = 0; i < required; i++)
        if (!bound[i].kind)
            return sd_fail(SURD_E_ARGUMENT, "%.64s: '%.64s' is not given", call, parameters[i]);
    return SURD_OK;
}

static surd_status call_builtin(sd_evaluator *evaluator, const sd_builtin *function,
                                const sd_arguments *arguments, sd_object *result) {
    if (!function->call) return sd_call_model_function(evaluator, function, arguments, result);
    sd_object args[SD_MAX_BUILTIN_PARAMETERS] = {0};
    SD_TRY(sd_bind_arguments(function->name, function->parameters, function->count,
                             function->required, arguments, args));
    for (size_t i = 0; i < SD_MAX_BUILTIN_PARAMETERS; i++) {
        if (args[i].kind != SD_OBJECT_MISSING) continue;
        *result = args[i];
        return SURD_OK;
    }
    return function->call(evaluator, args, result);
}

surd_status sd_eval_call(sd_evaluator *evaluator, const sd_object *callee,
                         const sd_arguments *arguments, sd_object *result) {
    switch (callee->kind) {
    case SD_OBJECT_TABLE_OP:
        return sd_eval_apply(evaluator, callee->as.op->name, arguments, result);
    case SD_OBJECT_BUILTIN: return call_builtin(evaluator, callee->as.builtin, arguments, result);
    case SD_OBJECT_MISSING: *result = *callee; return SURD_OK;
    case SD_OBJECT_DTYPE: {
        sd_object args[2] = {{0}, *callee};
        SD_TRY(sd_bind_arguments(surd_dtype_name(callee->as.dtype), (const char *[]){"x"}, 1, 1,
                                 arguments, args));
        return call_array(evaluator, args, result);
    }
    default: return sd_fail_kind("call", "a function (is a '*' missing?)", callee);
    }
}

surd_status sd_eval_call_method(sd_evaluator *evaluator, const char *name,
                                const sd_arguments *arguments, sd_object *result) {
    sd_object callee = sd_builtin_name(name);
    if (!sd_object_is_callable(&callee)) return sd_fail_unknown_function(evaluator->scope, name);
    const sd_object *self = arguments->items;
    sd_arguments rest = {self + 1, arguments->count - 1, arguments->keywords,
                         arguments->keyword_count};
    if (self->kind == SD_OBJECT_NUMPY) return sd_eval_call(evaluator, &callee, &rest, result);
    if (self->kind != SD_OBJECT_TENSOR && self->kind != SD_OBJECT_MISSING)
        return sd_fail_kind(name, "a tensor before the '.'", self);
    bool spread = strcmp(name, "reshape") == 0 || strcmp(name, "transpose") == 0;
    if (!spread || rest.count < 2 || rest.keyword_count)
        return sd_eval_call(evaluator, &callee, arguments, result);
    sd_object tuple; /* x.reshape(2, 3) is reshape(x, (2, 3)) */
    SD_TRY(sd_sequence_of(evaluator, SD_OBJECT_TUPLE, rest.items, rest.count, &tuple));
    return sd_eval_apply_pair(evaluator, name, *self, tuple, result);
}
