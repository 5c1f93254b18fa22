#include "import/onnx/onnx.h"

#include <string.h>

/* The format's own numbers. The earliest files give none. */
typedef enum { ANY = 0, REAL = 1, INTEGER = 2, TEXT = 3, TENSOR = 4, REALS = 6, INTEGERS = 7 } kind;

int64_t sd_onnx_opset(const sd_import_call *call) {
    return ((const sd_onnx_model *)call->import->model->source)->opset;
}

static const Sd__Onnx__Attribute *find(const sd_import_call *call, const char *name, kind wanted) {
    const Sd__Onnx__Node *node = call->node->source;
    for (size_t i = 0; i < node->n_attributes; i++) {
        const Sd__Onnx__Attribute *attribute = node->attributes[i];
        if (strcmp(attribute->name, name) != 0) continue;
        if (wanted == ANY || attribute->kind == ANY || attribute->kind == (int)wanted)
            return attribute;
        sd_call_fail(call, SURD_E_FORMAT, "its attribute '%s' is of the wrong kind", name);
    }
    return NULL;
}

bool sd_onnx_has(const sd_import_call *call, const char *name) {
    return find(call, name, ANY) != NULL;
}

void sd_onnx_require(const sd_import_call *call, const char *name) {
    if (!sd_onnx_has(call, name))
        sd_call_fail(call, SURD_E_FORMAT, "its attribute '%s' is missing", name);
}

int64_t sd_onnx_int(const sd_import_call *call, const char *name, int64_t fallback) {
    const Sd__Onnx__Attribute *attribute = find(call, name, INTEGER);
    return attribute ? attribute->integer : fallback;
}

double sd_onnx_real(const sd_import_call *call, const char *name, double fallback) {
    const Sd__Onnx__Attribute *attribute = find(call, name, REAL);
    return attribute ? attribute->real : fallback;
}

const char *sd_onnx_text(const sd_import_call *call, const char *name, const char *fallback) {
    const Sd__Onnx__Attribute *attribute = find(call, name, TEXT);
    char *text = attribute ? surd_internal_allocate(call->graph, attribute->text.len + 1, 1) : NULL;
    if (text && attribute->text.len) memcpy(text, attribute->text.data, attribute->text.len);
    return text ? text : fallback;
}

int sd_onnx_word(const sd_import_call *call, const char *name, const char *const *words) {
    const char *text = sd_onnx_text(call, name, words[0]);
    for (int i = 0; words[i]; i++)
        if (strcmp(text, words[i]) == 0) return i;
    sd_call_fail(call, SURD_E_FORMAT, "the %s '%.64s' is not supported", name, text);
    return 0;
}

surd_value *sd_onnx_held(const sd_import_call *call, const Sd__Onnx__Tensor *tensor) {
    const surd_model *model = call->import->model;
    sd_arena scratch = {0};
    sd_model_weight held;
    surd_status status = sd_onnx_tensor(model, tensor, false, &scratch, &held);
    if (status == SURD_OK && held.problem)
        status = sd_fail(SURD_E_FORMAT, "its tensor %s", held.problem);
    surd_value *value = status == SURD_OK ? sd_import_constant(call->import, &held) : NULL;
    sd_arena_free(&scratch);
    return value ? value : sd_import_failed(call->graph);
}

surd_value *sd_onnx_constant(const sd_import_call *call, const char *name) {
    const Sd__Onnx__Attribute *a = find(call, name, ANY);
    surd_graph *graph = call->graph;
    if (!a || !sd_call_is_sound(call)) return NULL;
    if (a->tensor) return sd_onnx_held(call, a->tensor);
    if (a->kind == REAL) return surd_constant(graph, SURD_F32, 0, NULL, &a->real);
    if (a->kind == INTEGER) return surd_constant(graph, SURD_I64, 0, NULL, &a->integer);
    if (a->kind == REALS || a->n_reals)
        return surd_constant(graph, SURD_F32, 1, (int64_t[]){(int64_t)a->n_reals}, a->reals);
    if (a->kind == INTEGERS || a->n_integers)
        return surd_constant(graph, SURD_I64, 1, (int64_t[]){(int64_t)a->n_integers}, a->integers);
    return sd_call_fail(call, SURD_E_FORMAT, "its attribute '%s' holds no numbers", name);
}

surd_value *sd_onnx_either(const sd_import_call *call, size_t operand, const char *name) {
    return sd_operand(call, operand) ? call->in[operand] : sd_onnx_constant(call, name);
}

sd_numbers sd_onnx_ints(const sd_import_call *call, const char *name) {
    const Sd__Onnx__Attribute *attribute = find(call, name, INTEGERS);
    sd_numbers numbers = {0};
    for (size_t i = 0; attribute && i < attribute->n_integers; i++) {
        int64_t number = attribute->integers[i];
        if (i == SD_LONGEST_LIST || number < -INT32_MAX || number > INT32_MAX) {
            sd_call_fail(call, SURD_E_FORMAT, "its attribute '%s' is too long or too large", name);
            break;
        }
        numbers.at[numbers.count++] = number;
    }
    return numbers;
}

int sd_onnx_axis(const sd_import_call *call, int64_t fallback, int rank) {
    return sd_axis_among(call, sd_onnx_int(call, "axis", fallback), rank);
}

surd_dtype sd_onnx_dtype_in(const sd_import_call *call, const char *name, surd_dtype fallback) {
    const Sd__Onnx__Attribute *attribute = find(call, name, INTEGER);
    const char *problem = attribute ? sd_onnx_dtype(attribute->integer, &fallback) : NULL;
    if (problem) sd_call_fail(call, SURD_E_FORMAT, "its result %s", problem);
    return fallback;
}
