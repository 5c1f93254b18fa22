#include "text/custom.h"

#include "base/dtype.h"
#include "internal.h"

#include <string.h>

static const char name[] = "custom_gradient";

static surd_status check_arity(const sd_custom *custom, size_t count) {
    const sd_function *backward = custom->backward.as.function;
    if (backward->required <= count + 2 && count + 2 <= backward->count) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT,
                   "%s: %.64s must take the function's %zu argument%s, then its result, and then "
                   "the result's gradient",
                   name, backward->name, count, count == 1 ? "" : "s");
}

surd_status sd_custom_new(sd_evaluator *evaluator, const sd_object *args, sd_object *result) {
    if (!sd_object_is_callable(&args[0]) || args[0].kind == SD_OBJECT_CUSTOM)
        return sd_fail_kind(name, "a function without a custom gradient", &args[0]);
    if (args[1].kind != SD_OBJECT_FUNCTION)
        return sd_fail_kind(name, "a function that 'def' made, as the gradient", &args[1]);
    sd_custom custom = {args[0], args[1]};
    if (args[0].kind == SD_OBJECT_FUNCTION)
        SD_TRY(check_arity(&custom, args[0].as.function->count));
    *result = (sd_object){.kind = SD_OBJECT_CUSTOM,
                          .as.custom = sd_arena_copy(evaluator->arena, &custom, 1, sizeof custom)};
    return result->as.custom ? SURD_OK : SURD_E_MEMORY;
}

static bool is_differentiable(const sd_object *object) {
    return object->kind == SD_OBJECT_TENSOR && sd_is_float(surd_value_dtype(object->as.tensor));
}

static surd_status bind(const sd_custom *custom, const sd_arguments *arguments, sd_object *args) {
    if (custom->forward.kind != SD_OBJECT_FUNCTION) {
        if (arguments->keyword_count)
            return sd_fail(SURD_E_ARGUMENT, "%s: an operator takes no keywords here; use 'def'",
                           name);
        memcpy(args, arguments->items, arguments->count * sizeof *args);
        return check_arity(custom, arguments->count);
    }
    const sd_function *f = custom->forward.as.function;
    SD_TRY(sd_bind_arguments(f->name, f->parameter_names, f->count, f->required, arguments, args));
    for (size_t i = 0; i < f->count; i++)
        if (!args[i].kind) args[i] = f->defaults[i];
    return SURD_OK;
}

surd_status sd_custom_start(sd_evaluator *evaluator, const sd_custom *custom,
                            const sd_arguments *arguments, sd_custom_call **call) {
    bool is_defined = custom->forward.kind == SD_OBJECT_FUNCTION;
    size_t count = is_defined ? custom->forward.as.function->count : arguments->count;
    SD_TRY(sd_spend_steps(evaluator, (count + 2) * (sizeof(sd_object) + arguments->keyword_count)));
    sd_custom_call *new_call =
        sd_arena_alloc(evaluator->arena, 1, sizeof *new_call + (count + 2) * sizeof(sd_object));
    if (!new_call) return SURD_E_MEMORY;
    new_call->custom = custom;
    new_call->count = count;
    SD_TRY(bind(custom, arguments, new_call->args));
    /* The rule is for the parameter, not for other uses of the tensor that was passed. */
    for (sd_object *arg = new_call->args; arg < new_call->args + count; arg++) {
        if (!is_differentiable(arg)) continue;
        *arg = sd_tensor_object(surd_alias(arg->as.tensor));
        if (!arg->as.tensor) return sd_failure();
    }
    *call = new_call;
    return SURD_OK;
}

static surd_status take_result(sd_custom_call *call, sd_object *returned) {
    if (returned->kind != SD_OBJECT_TENSOR)
        return sd_fail_kind(name, "the function to return one tensor", returned);
    surd_value *dy = surd_gradient_placeholder(returned->as.tensor);
    call->has_result = true;
    call->args[call->count] = *returned;
    call->args[call->count + 1] = sd_tensor_object(dy);
    *returned = (sd_object){0};
    return dy ? SURD_OK : sd_failure();
}

static surd_status gradient_of(sd_evaluator *evaluator, const sd_object *item, surd_value **dx) {
    *dx = item->kind == SD_OBJECT_TENSOR ? item->as.tensor : NULL;
    if (*dx || item->kind == SD_OBJECT_NONE) return SURD_OK;
    if (!sd_object_is_number(item)) return sd_fail_kind(name, "a gradient or None", item);
    *dx = surd_float(evaluator->graph, sd_object_real(item));
    return *dx ? SURD_OK : sd_failure();
}

/* Gradients for arguments that are not float tensors are ignored, and at the end may be left out.
 */
static surd_status take_gradients(sd_evaluator *evaluator, const sd_custom_call *call,
                                  surd_value **inputs, sd_object *returned) {
    bool is_several = sd_object_is_sequence(returned);
    const sd_object *items = is_several ? returned->as.sequence->items : returned;
    size_t given = is_several ? returned->as.sequence->count : 1, count = 0;
    surd_value **grads = inputs + call->count;
    bool is_complete = given <= call->count;
    for (size_t i = 0; i < call->count; i++) {
        if (!is_differentiable(&call->args[i])) continue;
        is_complete &= i < given;
        if (i < given) SD_TRY(gradient_of(evaluator, &items[i], &grads[count]));
        inputs[count++] = call->args[i].as.tensor;
    }
    if (!is_complete)
        return sd_fail(SURD_E_ARGUMENT,
                       "%s: %zu gradient%s returned for %zu argument%s; write None for one that "
                       "has none",
                       name, given, given == 1 ? " was" : "s were", call->count,
                       call->count == 1 ? "" : "s");
    const sd_object *y = &call->args[call->count];
    *returned = sd_tensor_object(
        surd_custom_gradient(y[0].as.tensor, y[1].as.tensor, count, inputs, grads));
    return returned->as.tensor ? SURD_OK : sd_failure();
}

surd_status sd_custom_advance(sd_evaluator *evaluator, sd_custom_call *call, sd_object *returned) {
    if (sd_object_missing(returned)) {
        *returned = sd_missing_object(sd_object_missing(returned));
        return SURD_OK;
    }
    if (!call->has_result) return take_result(call, returned);
    surd_value **values = sd_calloc(2 * call->count + 1, sizeof(surd_value *));
    surd_status status = values ? take_gradients(evaluator, call, values, returned) : SURD_E_MEMORY;
    sd_free((void *)values);
    return status;
}
