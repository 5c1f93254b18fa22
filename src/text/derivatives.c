/* Where one of these takes a tensor it also takes a tuple or list of them, and then gives one. */
#include "text/derivatives.h"

/* An argument, as values. */
typedef struct {
    const sd_object *object;
    size_t count;
    surd_value **values;
} value_list;

static surd_status new_values(sd_evaluator *evaluator, size_t count, surd_value ***values) {
    SD_TRY(sd_spend_steps(evaluator, count));
    *values = sd_arena_alloc(evaluator->arena, count, sizeof(surd_value *));
    return *values ? SURD_OK : SURD_E_MEMORY;
}

/* Plain numbers, and lists of them, become constants. */
static surd_status value_of(sd_evaluator *evaluator, const char *call, const sd_object *object,
                            surd_value **value) {
    sd_object tensor = *object;
    if (sd_object_is_number(object))
        tensor = sd_tensor_object(surd_float(evaluator->graph, sd_object_real(object)));
    else if (sd_object_is_numeric(object))
        SD_TRY(sd_array_from(evaluator->graph, object, NULL, &tensor));
    if (tensor.kind != SD_OBJECT_TENSOR) return sd_fail_kind(call, "a tensor", object);
    *value = tensor.as.tensor;
    return *value ? SURD_OK : sd_failure();
}

static surd_status read_list(sd_evaluator *evaluator, const char *call, const sd_object *object,
                             bool is_several, value_list *list) {
    *list = (value_list){object, is_several ? object->as.sequence->count : 1, NULL};
    SD_TRY(new_values(evaluator, list->count, &list->values));
    const sd_object *items = is_several ? object->as.sequence->items : object;
    for (size_t i = 0; i < list->count; i++)
        SD_TRY(value_of(evaluator, call, &items[i], &list->values[i]));
    return SURD_OK;
}

static surd_status read_wrt(sd_evaluator *evaluator, const char *call, const sd_object *object,
                            value_list *wrt) {
    bool is_several = sd_object_is_sequence(object);
    const sd_object *items = is_several ? object->as.sequence->items : object;
    SD_TRY(read_list(evaluator, call, object, is_several, wrt));
    for (size_t i = 0; i < wrt->count; i++)
        if (items[i].kind != SD_OBJECT_TENSOR)
            return sd_fail_kind(call, "a tensor to differentiate by", &items[i]);
    return SURD_OK;
}

static surd_status read_directions(sd_evaluator *evaluator, const char *call,
                                   const sd_object *object, const value_list *wrt,
                                   value_list *directions) {
    if (object->kind == SD_OBJECT_UNSET || object->kind == SD_OBJECT_NONE)
        return new_values(evaluator, wrt->count, &directions->values);
    bool is_several = sd_object_is_sequence(wrt->object);
    if (is_several && (!sd_object_is_sequence(object) || object->as.sequence->count != wrt->count))
        return sd_fail(SURD_E_ARGUMENT, "%s: needs a tuple of %zu directions, one for each tensor",
                       call, wrt->count);
    return read_list(evaluator, call, object, is_several, directions);
}

/* `values` in the form that `like` was given in. */
static surd_status give(sd_evaluator *evaluator, const value_list *like, surd_value *const *values,
                        sd_object *result) {
    if (!sd_object_is_sequence(like->object)) {
        *result = sd_tensor_object(values[0]);
        return SURD_OK;
    }
    sd_sequence *sequence = sd_sequence_new(evaluator, like->count);
    if (!sequence) return sd_failure();
    for (size_t i = 0; i < like->count; i++) sequence->items[i] = sd_tensor_object(values[i]);
    return sd_sequence_seal(sequence, like->object->kind, result);
}

surd_status sd_call_jvp(sd_evaluator *evaluator, const sd_object *args, sd_object *result) {
    if (sd_passes_on_missing(args, 3, result)) return SURD_OK;
    value_list outs, wrt, tangents;
    SD_TRY(read_list(evaluator, "jvp", &args[0], sd_object_is_sequence(&args[0]), &outs));
    SD_TRY(read_wrt(evaluator, "jvp", &args[1], &wrt));
    SD_TRY(read_directions(evaluator, "jvp", &args[2], &wrt, &tangents));
    SD_TRY(surd_jvps(outs.count, outs.values, wrt.count, wrt.values, tangents.values, outs.values));
    return give(evaluator, &outs, outs.values, result);
}

surd_status sd_call_hvp(sd_evaluator *evaluator, const sd_object *args, sd_object *result) {
    if (sd_passes_on_missing(args, 3, result)) return SURD_OK;
    surd_value *out = NULL;
    value_list wrt, vectors;
    SD_TRY(value_of(evaluator, "hvp", &args[0], &out));
    SD_TRY(read_wrt(evaluator, "hvp", &args[1], &wrt));
    SD_TRY(read_directions(evaluator, "hvp", &args[2], &wrt, &vectors));
    SD_TRY(surd_hvps(out, wrt.count, wrt.values, vectors.values, vectors.values));
    return give(evaluator, &wrt, vectors.values, result);
}

surd_status sd_call_jacobian(sd_evaluator *evaluator, const sd_object *args, sd_object *result) {
    if (sd_passes_on_missing(args, 2, result)) return SURD_OK;
    surd_value *out = NULL;
    value_list wrt;
    SD_TRY(value_of(evaluator, "jacobian", &args[0], &out));
    SD_TRY(read_wrt(evaluator, "jacobian", &args[1], &wrt));
    SD_TRY(surd_jacobians(out, wrt.count, wrt.values, wrt.values));
    return give(evaluator, &wrt, wrt.values, result);
}

surd_status sd_call_hessian(sd_evaluator *evaluator, const sd_object *args, sd_object *result) {
    if (sd_passes_on_missing(args, 2, result)) return SURD_OK;
    surd_value *out = NULL, **blocks = NULL;
    value_list wrt;
    SD_TRY(value_of(evaluator, "hessian", &args[0], &out));
    SD_TRY(read_wrt(evaluator, "hessian", &args[1], &wrt));
    SD_TRY(new_values(evaluator, wrt.count * wrt.count, &blocks));
    SD_TRY(surd_hessians(out, wrt.count, wrt.values, blocks));
    if (!sd_object_is_sequence(wrt.object)) return give(evaluator, &wrt, blocks, result);
    sd_sequence *rows = sd_sequence_new(evaluator, wrt.count);
    if (!rows) return sd_failure();
    for (size_t i = 0; i < wrt.count; i++)
        SD_TRY(give(evaluator, &wrt, blocks + i * wrt.count, &rows->items[i]));
    return sd_sequence_seal(rows, wrt.object->kind, result);
}
