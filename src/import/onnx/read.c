/* An ONNX file, as a model. */
#include "import/onnx/onnx.h"

#include "base/string.h"
#include "import/protobuf.h"

#include <inttypes.h>
#include <string.h>

/* Before the oldest, operators broadcast by other rules. */
enum { OLDEST_OPSET = 7, NEWEST_OPSET = 25 };

static const sd_import_rule *const families[] = {
    sd_onnx_elementwise_rules, sd_onnx_creation_rules,  sd_onnx_shape_rules,
    sd_onnx_indexing_rules,    sd_onnx_reduction_rules, sd_onnx_layer_rules,
    sd_onnx_sliding_rules,     sd_onnx_attention_rules, sd_onnx_resize_rules,
    sd_onnx_branch_rules,
};

static const sd_import_rule *rule_for(const char *op) {
    for (size_t i = 0; i < SD_COUNT(families); i++)
        for (const sd_import_rule *rule = families[i]; rule->op; rule++)
            if (*op == *rule->op && strcmp(op, rule->op) == 0) return rule;
    return NULL;
}

static bool is_standard(const char *domain) { return !*domain || strcmp(domain, "ai.onnx") == 0; }

static const char *qualified_op(surd_model *model, const Sd__Onnx__Node *node) {
    if (is_standard(node->domain)) return node->op;
    sd_string text = {0};
    sd_string_printf(&text, "%s.%s", node->domain, node->op);
    char *joined = sd_string_finish(&text);
    const char *kept = joined ? sd_arena_string(&model->arena, joined, strlen(joined)) : NULL;
    sd_free(joined);
    return kept;
}

static bool broadcasts_the_old_way(const Sd__Onnx__Node *node) {
    for (size_t i = 0; i < node->n_attributes; i++)
        if (strcmp(node->attributes[i]->name, "broadcast") == 0) return true;
    return false;
}

/* PyTorch notes a node's scopes as in "['', 'block', 'block.query', 'linear']". */
static surd_status find_module(surd_model *model, const Sd__Onnx__Node *node, const char **module) {
    for (size_t i = 0; i < node->n_notes; i++) {
        if (strcmp(node->notes[i]->key, "pkg.torch.onnx.name_scopes") != 0) continue;
        const char *start = NULL, *last = NULL;
        for (const char *at = node->notes[i]->value; (at = strstr(at, ", '")) != NULL; at++)
            start = last, last = at + strlen(", '");
        if (!start) continue;
        *module = sd_arena_string(&model->arena, start, strcspn(start, "'"));
        if (!*module) return SURD_E_MEMORY;
    }
    return SURD_OK;
}

surd_status sd_onnx_node(surd_model *model, const Sd__Onnx__Node *node, int depth,
                         sd_model_node *read) {
    int64_t opset = ((const sd_onnx_model *)model->source)->opset;
    sd_model_node added = {.name = node->name,
                           .op = qualified_op(model, node),
                           .rule = is_standard(node->domain) ? rule_for(node->op) : NULL,
                           .input_count = node->n_inputs,
                           .output_count = node->n_outputs,
                           .inputs = (const char *const *)node->inputs,
                           .outputs = (const char *const *)node->outputs,
                           .source = node};
    if (!added.op) return SURD_E_MEMORY;
    SD_TRY(find_module(model, node, &added.module));
    if (!*node->op) return sd_fail(SURD_E_FORMAT, "the node '%.200s' has no operator", node->name);
    if (added.rule && opset < 1)
        return sd_fail(SURD_E_FORMAT, "it names no opset; it may be truncated");
    if (opset < OLDEST_OPSET && broadcasts_the_old_way(node))
        return sd_fail(SURD_E_FORMAT, "%s broadcasts as before opset %d; convert it to a later one",
                       sd_node_text(&added).s, OLDEST_OPSET);
    *read = added;
    return added.rule == sd_onnx_branch_rules ? sd_onnx_read_branches(model, read, depth) : SURD_OK;
}

static sd_model_input input_of(const Sd__Onnx__Port *port) {
    sd_model_input input = {.name = port->name, .shape.rank = -1, .problem = "is not a tensor"};
    const Sd__Onnx__TensorType *type = port->type ? port->type->tensor : NULL;
    if (type) input.problem = sd_onnx_dtype(type->dtype, &input.dtype);
    if (input.problem || !type->shape) return input;
    if (type->shape->n_dims > SURD_MAX_RANK) {
        input.problem = "has more than 8 axes";
        return input;
    }
    input.shape.rank = (int64_t)type->shape->n_dims;
    for (int axis = 0; axis < input.shape.rank; axis++) {
        const Sd__Onnx__Dim *dim = type->shape->dims[axis];
        input.shape.dims[axis] = dim->has_extent ? sd_max(dim->extent, -1) : -1;
        input.symbols[axis] = dim->symbol;
    }
    return input;
}

static surd_status add_weights(surd_model *model, const Sd__Onnx__Graph *graph) {
    if (graph->n_sparse_initializers)
        return sd_fail(SURD_E_FORMAT, "sparse weights are not supported");
    for (size_t i = 0; i < graph->n_initializers; i++) {
        const Sd__Onnx__Tensor *tensor = graph->initializers[i];
        sd_model_weight weight;
        surd_status status = sd_onnx_tensor(model, tensor, true, &model->arena, &weight);
        if (status != SURD_OK)
            return sd_fail(status, "the weight '%.200s': %s", tensor->name, surd_last_error());
        if (!SD_PUSH(&model->weights, weight)) return SURD_E_MEMORY;
    }
    return SURD_OK;
}

/* Older files list their weights as inputs too. */
static surd_status add_inputs(surd_model *model, const Sd__Onnx__Graph *graph, sd_table *weights) {
    for (size_t i = 0; i < model->weights.count; i++)
        if (!sd_table_add_named(weights, &model->weights.items[i])) return SURD_E_MEMORY;
    for (size_t i = 0; i < graph->n_inputs; i++)
        if (!sd_table_find_named(weights, graph->inputs[i]->name) &&
            !SD_PUSH(&model->inputs, input_of(graph->inputs[i])))
            return SURD_E_MEMORY;
    return SURD_OK;
}

/* Running statistics follow the data, not the gradient. */
static void mark_statistics(const surd_model *model, const sd_table *weights) {
    enum { MEAN = 3, VARIANCE = 4 };
    for (size_t i = 0; i < model->nodes.count; i++) {
        const sd_model_node *node = &model->nodes.items[i];
        if (strcmp(node->op, "BatchNormalization") != 0) continue;
        for (size_t k = MEAN; k <= VARIANCE && k < node->input_count; k++) {
            sd_model_weight *weight = sd_table_find_named(weights, node->inputs[k]);
            if (weight) weight->role = SURD_ROLE_STATE;
        }
    }
}

static surd_status read_graph(surd_model *model, const Sd__Onnx__Graph *graph) {
    for (size_t i = 0; i < graph->n_nodes; i++) {
        sd_model_node node;
        SD_TRY(sd_onnx_node(model, graph->nodes[i], 0, &node));
        if (!SD_PUSH(&model->nodes, node)) return SURD_E_MEMORY;
    }
    if (!graph->n_outputs) return sd_fail(SURD_E_FORMAT, "the model has no outputs");
    for (size_t i = 0; i < graph->n_outputs; i++)
        if (!SD_PUSH(&model->outputs, graph->outputs[i]->name)) return SURD_E_MEMORY;
    SD_TRY(add_weights(model, graph));
    sd_table weights = {0};
    surd_status status = add_inputs(model, graph, &weights);
    mark_statistics(model, &weights);
    sd_table_free(&weights);
    return status;
}

static surd_status read_onnx(surd_model *model) {
    static const unsigned to_raw_weights[] = {7, 5, 9, 0};
    sd_onnx_model *onnx = sd_arena_alloc(&model->arena, 1, sizeof *onnx);
    if (!onnx) return SURD_E_MEMORY;
    model->source = onnx;
    onnx->message = sd_unpack_lean(&sd__onnx__model__descriptor, model->file.bytes,
                                   model->file.size, to_raw_weights, &model->arena);
    if (!onnx->message) return sd_failure();
    if (!onnx->message->graph)
        return sd_fail(SURD_E_FORMAT, "it has no graph, so it is truncated or not an ONNX model");
    for (size_t i = 0; i < onnx->message->n_opsets; i++)
        if (is_standard(onnx->message->opsets[i]->domain))
            onnx->opset = sd_max(onnx->opset, onnx->message->opsets[i]->version);
    if (onnx->opset > NEWEST_OPSET)
        return sd_fail(SURD_E_FORMAT,
                       "its opset is %" PRId64 ", but surd reads up to %d; export it for that",
                       onnx->opset, NEWEST_OPSET);
    return read_graph(model, onnx->message->graph);
}

/* Writers put fields in the order of their numbers, and the first is a varint: the version. */
static bool is_onnx(const unsigned char *bytes, size_t size) {
    return size > 0 && bytes[0] == 0x08;
}

const sd_model_format sd_onnx_format = {.name = "ONNX", .recognises = is_onnx, .read = read_onnx};
