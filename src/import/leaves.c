/* A model's inputs and weights, as values. */
#include "import/import.h"

#include "base/dtype.h"
#include "base/string.h"

#include <inttypes.h>
#include <string.h>
#include <surd/ops.h>

static bool is_symbol(const char *text) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    enum { LONGEST = 100 };
    size_t length = text ? strspn(text, letters) : 0;
    return length && length <= LONGEST && !text[length] && !(*text >= '0' && *text <= '9');
}

/* An axis without a plain name, such as "past + length" or "?", gets a symbol of its own. */
static char *shape_text(const sd_model_input *input, size_t serial) {
    sd_string text = {0};
    sd_string_printf(&text, "(");
    for (int axis = 0; axis < input->shape.rank; axis++) {
        if (axis) sd_string_printf(&text, ", ");
        if (input->shape.dims[axis] >= 0)
            sd_string_printf(&text, "%" PRId64, input->shape.dims[axis]);
        else if (is_symbol(input->symbols[axis]))
            sd_string_printf(&text, "%s", input->symbols[axis]);
        else
            sd_string_printf(&text, "input%zu_axis%d", serial, axis);
    }
    sd_string_printf(&text, input->shape.rank == 1 ? ",)" : ")");
    return sd_string_finish(&text);
}

void sd_import_declare_inputs(surd_import *import) {
    surd_graph *graph = import->graph;
    size_t serial = 0;
    while (surd_graph_input(graph, serial)) serial++;
    for (size_t i = 0; i < import->model->inputs.count && !surd_graph_error(graph); i++) {
        const sd_model_input *input = &import->model->inputs.items[i];
        if (input->problem || input->shape.rank < 0 || surd_graph_find(graph, input->name))
            continue;
        char *shape = shape_text(input, serial++);
        if (!shape || !surd_input(graph, input->name, input->dtype, shape))
            surd_internal_keep_error(graph);
        sd_free(shape);
    }
}

static bool fits(const surd_value *given, const sd_shape *shape) {
    if (shape->rank < 0) return true;
    bool is_same = surd_value_rank(given) == shape->rank;
    for (int axis = 0; is_same && axis < shape->rank; axis++) {
        int64_t extent = surd_value_dim(given, axis);
        is_same = extent < 0 || shape->dims[axis] < 0 || extent == shape->dims[axis];
    }
    return is_same;
}

static surd_value *stand_in(surd_value *given, const sd_model_input *wanted) {
    surd_graph *graph = surd_value_graph(given);
    surd_dtype dtype = surd_value_dtype(given);
    bool converts = !sd_is_float(dtype) || sd_is_float(wanted->dtype);
    if (converts && fits(given, &wanted->shape)) return surd_astype_checked(given, wanted->dtype);
    char *shape = shape_text(wanted, 0);
    if (shape)
        surd_internal_set_error(
            converts ? SURD_E_SHAPE : SURD_E_TYPE, "'%.200s' is %s %s, but the model takes %s %s",
            wanted->name, surd_dtype_name(dtype), surd_value_shape(given),
            surd_dtype_name(wanted->dtype), wanted->shape.rank < 0 ? "of any shape" : shape);
    sd_free(shape);
    return sd_import_failed(graph);
}

surd_value *sd_import_input(surd_import *import, const sd_model_input *input) {
    if (input->problem)
        return sd_import_fail(import->graph, SURD_E_FORMAT, "the input '%.200s' %s", input->name,
                              input->problem);
    surd_value *given = surd_graph_find(import->graph, input->name);
    if (given) return stand_in(given, input);
    return sd_import_fail(import->graph, SURD_E_SHAPE,
                          "the model does not say how many axes its input '%.200s' has, so give it "
                          "or declare it first",
                          input->name);
}

surd_value *sd_import_constant(const surd_import *import, const sd_model_weight *weight) {
    void *elements = sd_alloc_aligned(sd_weight_bytes(weight));
    surd_value *value = NULL;
    if (elements && sd_weight_read(import->model, weight, elements) == SURD_OK)
        value = surd_constant(import->graph, weight->dtype, (int)weight->shape.rank,
                              weight->shape.dims, elements);
    sd_free(elements);
    return value ? value : sd_import_failed(import->graph);
}

surd_value *sd_import_weight(surd_import *import, const sd_model_weight *weight, surd_role role) {
    surd_graph *graph = import->graph;
    if (weight->problem)
        return sd_import_fail(graph, SURD_E_FORMAT, "the weight '%.200s' %s", weight->name,
                              weight->problem);
    surd_value *given = surd_graph_find(graph, weight->name);
    if (given)
        return stand_in(given, &(sd_model_input){.name = weight->name,
                                                 .dtype = weight->dtype,
                                                 .shape = weight->shape});
    if (role == SURD_ROLE_NONE) return surd_label(sd_import_constant(import, weight), weight->name);
    surd_value *blank =
        surd_zeros_sized(graph, weight->dtype, (int)weight->shape.rank, weight->shape.dims);
    surd_value *state =
        (role == SURD_ROLE_STATE ? surd_state_from : surd_param_from)(weight->name, blank);
    surd_internal_provide(state, &import->provider);
    if (state && role == SURD_ROLE_FROZEN) surd_internal_set_frozen(state, true);
    return state;
}

/* -1 if it is not fixed. */
static int64_t count_of(const surd_value *value) {
    int64_t count = 1;
    for (int axis = 0; axis < surd_value_rank(value) && count >= 0; axis++)
        count = surd_value_dim(value, axis) < 0 ? -1 : count * surd_value_dim(value, axis);
    return count;
}

const void *sd_import_foresee(void *context, const surd_value *input) {
    enum { MOST_ELEMENTS = 1 << 16 };
    surd_import *import = context;
    sd_value_info info = surd_internal_inspect(input);
    const sd_model_tensor *tensor = sd_model_find(import->model, info.name);
    int64_t count = count_of(input);
    if (!tensor || count < 0 || count > MOST_ELEMENTS) return NULL;
    sd_import_slot *slot = &import->slots[tensor->id];
    if (slot->elements) return slot->elements;

    bool is_weight = info.provider == &import->provider;
    const surd_tensor *given =
        import->foresee && !is_weight ? import->foresee(import->foresee_context, info.name) : NULL;
    if (!given && !is_weight) return NULL;
    size_t bytes = (size_t)count * surd_dtype_size(surd_value_dtype(input));
    void *elements = surd_internal_allocate(import->graph, bytes, 1);
    if (!elements) return NULL;
    const surd_model *model = import->model;
    if ((given ? surd_tensor_read(given, elements, bytes)
               : sd_weight_read(model, &model->weights.items[tensor->index], elements)) != SURD_OK)
        return sd_import_failed(import->graph);
    slot->elements = elements;
    return elements;
}
