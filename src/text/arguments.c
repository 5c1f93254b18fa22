#include "text/arguments.h"

surd_status sd_give_tensor(surd_value *value, sd_object *result) {
    *result = sd_tensor_object(value);
    return value ? SURD_OK : sd_failure();
}

surd_status sd_take_number(const char *call, const sd_object *object, double *number) {
    if (!sd_is_given(object)) return SURD_OK;
    if (!sd_object_is_number(object)) return sd_fail_kind(call, "a plain number", object);
    *number = sd_object_real(object);
    return SURD_OK;
}

surd_status sd_take_count(const char *call, const sd_object *object, int64_t *count) {
    if (!sd_is_given(object)) return SURD_OK;
    if (object->kind != SD_OBJECT_INT)
        return sd_fail_kind(call, "a plain integer, known when the program is read", object);
    if (object->as.integer < 0 || object->as.integer > INT64_MAX)
        return sd_fail(SURD_E_ARGUMENT, "%s: a size or a count is negative or too large", call);
    *count = (int64_t)object->as.integer;
    return SURD_OK;
}

surd_status sd_take_text(const char *call, const sd_object *object, const char **text) {
    if (!sd_is_given(object)) return SURD_OK;
    if (object->kind != SD_OBJECT_TEXT) return sd_fail_kind(call, "text in quotes", object);
    *text = object->as.text;
    return SURD_OK;
}

surd_status sd_take_tensor(sd_evaluator *evaluator, const char *call, const sd_object *object,
                           surd_value **value) {
    if (!sd_is_given(object)) return SURD_OK;
    sd_object tensor = *object;
    if (sd_object_is_numeric(object))
        SD_TRY(sd_array_from(evaluator->graph, object, NULL, &tensor));
    if (tensor.kind != SD_OBJECT_TENSOR) return sd_fail_kind(call, "a tensor", object);
    *value = tensor.as.tensor;
    return SURD_OK;
}

const sd_object *sd_take_items(const sd_object *object, size_t *count) {
    *count = sd_object_is_sequence(object) ? object->as.sequence->count : 1;
    return sd_object_is_sequence(object) ? object->as.sequence->items : object;
}

surd_status sd_take_tensors(sd_evaluator *evaluator, const char *call, const sd_object *object,
                            surd_value ***values, size_t *count) {
    const sd_object *items = sd_take_items(object, count);
    SD_TRY(sd_spend_steps(evaluator, *count));
    *values = sd_arena_alloc(evaluator->arena, *count, sizeof(surd_value *));
    if (!*values) return SURD_E_MEMORY;
    for (size_t i = 0; i < *count; i++) {
        if (items[i].kind != SD_OBJECT_TENSOR) return sd_fail_kind(call, "a tensor", &items[i]);
        (*values)[i] = items[i].as.tensor;
    }
    return SURD_OK;
}
