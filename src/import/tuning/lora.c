/* What tied and adapted weights become in a graph.
 *
 * An adapted weight is w + scale * a @ b to any node, so merging keeps the model's meaning. But a
 * product with it is built as x @ w + scale * (x @ a) @ b, whose gradients are small. */
#include "import/tuning/tuning.h"

#include "base/string.h"
#include "import/onnx/onnx.h"

#include <math.h>
#include <string.h>

#define PRODUCTS "MatMul:01 Gemm:01"

/* NULL unless it is an ONNX node that has it. */
static const Sd__Onnx__Attribute *attribute_of(const surd_model *model, const sd_model_node *node,
                                               const char *name) {
    const Sd__Onnx__Node *source = node->source;
    for (size_t i = 0; model->format == &sd_onnx_format && i < source->n_attributes; i++)
        if (strcmp(source->attributes[i]->name, name) == 0) return source->attributes[i];
    return NULL;
}

static bool is_set(const surd_model *model, const sd_model_node *node, const char *name) {
    const Sd__Onnx__Attribute *attribute = attribute_of(model, node, name);
    return attribute && attribute->integer != 0;
}

/* The matrix that a product multiplies by. */
typedef struct {
    const sd_model_weight *weight; /* NULL if it is not plainly one */
    bool is_transposed;            /* on its way to the node */
    bool has_outputs_first;
} factor;

static factor factor_of(const surd_model *model, sd_reader product) {
    factor found = {0};
    const sd_model_tensor *tensor = sd_model_find(model, product.node->inputs[product.input]);
    while (tensor && tensor->origin == SD_FROM_NODE) {
        sd_reader step = {&model->nodes.items[tensor->index], 0};
        if (!step.node->input_count || !sd_reader_is(step, "Identity Transpose Cast CastLike"))
            return found;
        const Sd__Onnx__Attribute *axes = attribute_of(model, step.node, "perm");
        if (sd_reader_is(step, "Transpose"))
            found.is_transposed ^= !axes || !axes->n_integers || axes->integers[0] != 0;
        tensor = sd_model_find(model, step.node->inputs[0]);
    }
    if (!tensor || tensor->origin != SD_FROM_WEIGHT) return found;
    const sd_weight_notes *notes = &model->survey->notes[tensor->index];
    found.weight = notes->original ? notes->original : &model->weights.items[tensor->index];
    found.is_transposed ^= notes->is_transposed;
    bool is_right = product.input == 1;
    found.has_outputs_first = found.is_transposed ^
                              is_set(model, product.node, is_right ? "transB" : "transA") ^
                              !is_right;
    return found;
}

static surd_status adapt(void *context, const sd_model_weight *weight, const char *pattern,
                         bool *has_effect) {
    (void)pattern;
    const surd_model *model = context;
    const sd_weight_notes *own = sd_notes_on(model, weight);
    if (own->disguise || weight->shape.rank != 2) return SURD_OK;
    for (size_t i = 0; i < own->users.count && !*has_effect; i++) {
        if (!sd_reader_is(own->users.items[i], PRODUCTS " BatchMatMul BatchMatMulV2")) continue;
        sd_weight_notes *notes = sd_notes_on(model, own->original ? own->original : weight);
        notes->has_outputs_first = factor_of(model, own->users.items[i]).has_outputs_first;
        notes->has_lora = *has_effect = true;
    }
    return SURD_OK;
}

surd_status sd_choose_lora(surd_model *tuned, const char *patterns) {
    sd_choice choice = {"lora", "matrix that a product uses", patterns, false};
    return sd_choose_weights(tuned, &choice, adapt, tuned);
}

char *sd_factor_name(const sd_model_weight *weight, const char *suffix) {
    sd_string name = {0};
    sd_string_printf(&name, "%s%s", weight->name, suffix);
    return sd_string_finish(&name);
}

static surd_value *transposed_if(bool is_wanted, surd_value *matrix) {
    return is_wanted ? surd_transpose(matrix, 2, (int[]){1, 0}) : matrix;
}

static surd_value *scaled(surd_value *x, double scale) {
    return x ? surd_mul(x, surd_float(surd_value_graph(x), scale)) : NULL;
}

surd_value *sd_lora_merged(const surd_model *model, const sd_model_weight *weight, surd_value *base,
                           surd_value *a, surd_value *b) {
    surd_value *change = surd_matmul(scaled(a, model->survey->lora_scale), b, false, false);
    change = transposed_if(sd_notes_on(model, weight)->has_outputs_first, change);
    return surd_astype(surd_add(base, change), weight->dtype);
}

/* In a graph. */

typedef struct {
    surd_value *base, *a, *b;
} adapter;

/* `a` starts as PyTorch starts a linear layer. What the graph has already stands in, as it does for
 * a weight. */
static surd_value *declare_factor(surd_graph *graph, const sd_model_weight *weight,
                                  surd_value *given, const char *suffix, int64_t rows,
                                  int64_t columns) {
    char *name = sd_factor_name(weight, suffix);
    if (!name) return sd_import_failed(graph);
    surd_value *value = given ? given : surd_graph_find(graph, name);
    if (!value)
        value = surd_param_sized(graph, name, weight->dtype == SURD_F64 ? SURD_F64 : SURD_F32, 2,
                                 (int64_t[]){rows, columns},
                                 strcmp(suffix, SD_LORA_A) == 0 ? "uniform" : "zeros",
                                 1 / sqrt((double)rows));
    else if (surd_value_rank(value) != 2 || surd_value_dim(value, 0) != rows ||
             surd_value_dim(value, 1) != columns)
        value = sd_import_fail(graph, SURD_E_SHAPE, "'%.200s' has the shape %s, but LoRA needs %s",
                               name, surd_value_shape(value),
                               sd_shape_text(&(sd_shape){.rank = 2, .dims = {rows, columns}}).s);
    sd_free(name);
    return value;
}

static surd_value *provide_weight(void *context, surd_import *import,
                                  const sd_model_weight *weight) {
    const surd_model *model = import->model;
    const sd_weight_notes *notes = sd_notes_on(model, weight);
    if (notes->original)
        return transposed_if(notes->is_transposed,
                             surd_import_value(import, notes->original->name));
    surd_value *base = sd_import_weight(import, weight, weight->role);
    if (!notes->has_lora || !base) return base;
    int64_t rank = model->survey->lora_rank;
    const int64_t *dims = weight->shape.dims;
    adapter *own = (adapter *)context + (weight - model->weights.items);
    own->base = base;
    own->a = declare_factor(import->graph, weight, own->a, SD_LORA_A,
                            dims[notes->has_outputs_first], rank);
    own->b = declare_factor(import->graph, weight, own->b, SD_LORA_B, rank,
                            dims[!notes->has_outputs_first]);
    return sd_lora_merged(model, weight, base, own->a, own->b);
}

/* The low-rank term of a product whose operand `side` is the weight. */
static surd_value *low_rank_product(sd_import_call *call, size_t side, const adapter *own,
                                    bool is_flipped) {
    const surd_model *model = call->import->model;
    bool flips_x = is_set(model, call->node, side ? "transA" : "transB");
    surd_value *x = call->in[1 - side];
    surd_value *inner = is_flipped ? own->b : own->a, *outer = is_flipped ? own->a : own->b;
    outer = scaled(outer, model->survey->lora_scale * sd_onnx_real(call, "alpha", 1));
    if (side)
        return surd_matmul(surd_matmul(x, inner, flips_x, is_flipped), outer, false, is_flipped);
    return surd_matmul(outer, surd_matmul(inner, x, !is_flipped, flips_x), !is_flipped, false);
}

static void split_product(void *context, sd_import_call *call) {
    const surd_model *model = call->import->model;
    if (model->format != &sd_onnx_format || !sd_reader_is((sd_reader){call->node, 0}, PRODUCTS))
        return;
    for (size_t side = 2; side-- > 0;) {
        factor found = factor_of(model, (sd_reader){call->node, side});
        if (!found.weight) continue;
        const adapter *own = (adapter *)context + (found.weight - model->weights.items);
        if (!own->base || !sd_is_float(surd_value_dtype(call->in[side]))) continue;
        bool is_flipped =
            found.has_outputs_first != sd_notes_on(model, found.weight)->has_outputs_first;
        call->in[side] =
            sd_typed_like(transposed_if(found.is_transposed, own->base), call->in[side]);
        surd_value *plain = call->node->rule->build(call);
        surd_value *change = low_rank_product(call, side, own, is_flipped);
        call->out[0] = sd_typed_like(surd_add(plain, change), call->out[0]);
        return;
    }
}

static surd_value **factor_slot(void *context, const surd_model *model, const char *name) {
    const char *suffix = strrchr(name, '.');
    for (size_t i = 0; suffix && i < model->weights.count; i++) {
        const sd_model_weight *weight = &model->weights.items[i];
        size_t length = (size_t)(suffix - name);
        if (!sd_notes_on(model, weight)->has_lora || strncmp(weight->name, name, length) != 0 ||
            weight->name[length])
            continue;
        adapter *own = (adapter *)context + i;
        if (strcmp(suffix, SD_LORA_A) == 0) return &own->a;
        if (strcmp(suffix, SD_LORA_B) == 0) return &own->b;
    }
    return NULL;
}

void sd_hook_tuning(surd_import *import) {
    adapter *adapters =
        surd_internal_allocate(import->graph, import->model->weights.count, sizeof *adapters);
    if (adapters)
        import->hooks = (sd_import_hooks){adapters, provide_weight, split_product, factor_slot};
}
