/* A copy of a model leaves its external data behind. The writer sees to the weights, and this to
 * the tensors that lie within nodes. The recursion follows the graphs in attributes, which is
 * limited. */
#include "import/onnx/onnx.h"

#include "import/protobuf.h"

typedef struct {
    const surd_model *model;
    sd_arena *arena;
    int depth;
    size_t taken;
} taker;

void sd_onnx_drop_elements(Sd__Onnx__Tensor *tensor) {
    tensor->n_floats = tensor->n_doubles = tensor->n_external = 0;
    tensor->n_int32s = tensor->n_int64s = tensor->n_uint64s = 0;
    tensor->has_raw = tensor->has_location = false;
}

/* Points to a copy, which may then be changed. */
#define OWN(t, pointer, count)                                                                     \
    (((pointer) = sd_arena_copy((t)->arena, (void *)(pointer), count, sizeof *(pointer))) != NULL)

static surd_status take_tensor(taker *t, Sd__Onnx__Tensor **tensor) {
    if (!*tensor || (*tensor)->location != SD_ONNX_EXTERNAL) return SURD_OK;
    sd_model_weight weight;
    SD_TRY(sd_onnx_tensor(t->model, *tensor, false, t->arena, &weight));
    if (weight.problem) return sd_fail(SURD_E_FORMAT, "an external constant %s", weight.problem);
    uint8_t *elements = sd_arena_alloc(t->arena, sd_weight_bytes(&weight), 1);
    if (!elements || !OWN(t, *tensor, 1)) return SURD_E_MEMORY;
    sd_onnx_drop_elements(*tensor);
    (*tensor)->has_raw = true;
    (*tensor)->raw = (ProtobufCBinaryData){sd_weight_bytes(&weight), elements};
    t->taken++;
    return sd_weight_read(t->model, &weight, elements);
}

static surd_status take_nodes(taker *t, Sd__Onnx__Node ***nodes, size_t count);

/* One without external data keeps its bytes. */
static surd_status take_graph(const taker *outer, ProtobufCBinaryData *bytes, size_t *taken) {
    taker t = {.model = outer->model, .arena = outer->arena, .depth = outer->depth + 1};
    if (t.depth > SD_ONNX_DEEPEST)
        return sd_fail(SURD_E_LIMIT, "its graphs nest more than %d deep", SD_ONNX_DEEPEST);
    Sd__Onnx__Graph *graph =
        sd_unpack(&sd__onnx__graph__descriptor, bytes->data, bytes->len, t.arena);
    if (!graph) return sd_failure();
    for (size_t i = 0; i < graph->n_initializers; i++)
        SD_TRY(take_tensor(&t, &graph->initializers[i]));
    SD_TRY(take_nodes(&t, &graph->nodes, graph->n_nodes));
    if (!t.taken) return SURD_OK;
    *taken += t.taken;
    bytes->data = sd_arena_alloc(t.arena, protobuf_c_message_get_packed_size(&graph->base), 1);
    if (!bytes->data) return SURD_E_MEMORY;
    bytes->len = protobuf_c_message_pack(&graph->base, bytes->data);
    return SURD_OK;
}

static surd_status take_node(taker *t, Sd__Onnx__Node *node) {
    if (!OWN(t, node->attributes, node->n_attributes)) return SURD_E_MEMORY;
    for (size_t i = 0; i < node->n_attributes; i++) {
        if (!OWN(t, node->attributes[i], 1)) return SURD_E_MEMORY;
        Sd__Onnx__Attribute *attribute = node->attributes[i];
        SD_TRY(take_tensor(t, &attribute->tensor));
        if (attribute->has_graph) SD_TRY(take_graph(t, &attribute->graph, &t->taken));
    }
    return SURD_OK;
}

static surd_status take_nodes(taker *t, Sd__Onnx__Node ***nodes, size_t count) {
    if (!OWN(t, *nodes, count)) return SURD_E_MEMORY;
    for (size_t i = 0; i < count; i++)
        SD_TRY(OWN(t, (*nodes)[i], 1) ? take_node(t, (*nodes)[i]) : SURD_E_MEMORY);
    return SURD_OK;
}

surd_status sd_onnx_take_in(const surd_model *model, Sd__Onnx__Model *head, Sd__Onnx__Graph *graph,
                            sd_arena *arena) {
    taker t = {.model = model, .arena = arena};
    if (!OWN(&t, head->functions, head->n_functions)) return SURD_E_MEMORY;
    for (size_t i = 0; i < head->n_functions; i++) {
        if (!OWN(&t, head->functions[i], 1)) return SURD_E_MEMORY;
        SD_TRY(take_nodes(&t, &head->functions[i]->nodes, head->functions[i]->n_nodes));
    }
    return take_nodes(&t, &graph->nodes, graph->n_nodes);
}
