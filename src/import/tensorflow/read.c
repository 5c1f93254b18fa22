/* A binary GraphDef, as a model. */
#include "import/tensorflow/tensorflow.h"

#include "import/protobuf.h"

#include <stdio.h>

/* Each result gets a name, though the file has only their number. */
enum { MOST_RESULTS = 1 << 16, MOST_NAME_BYTES = 1 << 28, BYTES_PER_RESULT = 128 };

static const sd_import_rule *const families[] = {
    sd_tf_creation_rules,  sd_tf_shape_rules, sd_tf_slice_rules,   sd_tf_indexing_rules,
    sd_tf_reduction_rules, sd_tf_layer_rules, sd_tf_sliding_rules, sd_tf_image_rules,
};

static const sd_import_rule *rule_in(const sd_import_rule *family, const char *op) {
    for (const sd_import_rule *rule = family; rule->op; rule++)
        if (*op == *rule->op && strcmp(op, rule->op) == 0) return rule;
    return NULL;
}

static size_t plain_length(const char *name) {
    size_t length = strlen(name);
    return length > 2 && strcmp(name + length - 2, ":0") == 0 ? length - 2 : length;
}

/* The nodes, and how they use each other. */

typedef struct {
    surd_model *model;
    sd_tf_node *nodes;
    size_t count;
    sd_table by_name;
    int version;
    uint64_t name_bytes;
} reader;

static surd_status blame(const sd_tf_node *node, surd_status status) {
    if (status == SURD_OK) return status;
    sd_model_node named = {.name = node->name, .op = node->message->op};
    return sd_fail(status, "%s: %s", sd_node_text(&named).s, surd_last_error());
}

static surd_status list_node(reader *r, sd_tf_node *node, const Sd__Tf__Node *message) {
    *node = (sd_tf_node){.name = message->name, .message = message};
    if (!*node->name)
        return sd_fail(SURD_E_FORMAT, "node number %td has no name", node - r->nodes + 1);
    if (!*message->op)
        return sd_fail(SURD_E_FORMAT, "the node '%.200s' has no operator", node->name);
    if (*node->name == '^' || strchr(node->name, ':'))
        return sd_fail(SURD_E_FORMAT, "'%.200s' cannot be the name of a node", node->name);
    if (sd_table_find_named(&r->by_name, node->name))
        return sd_fail(SURD_E_FORMAT, "two nodes are called '%.200s'", node->name);
    if (sd_tf_is(node, "Const")) SD_TRY(blame(node, sd_tf_read_constant(node, &r->model->arena)));
    return sd_table_add_named(&r->by_name, node) ? SURD_OK : SURD_E_MEMORY;
}

/* The node of "name" or "name:1". One that is missing is reported as the model is linked. */
static sd_tf_node *find_producer(const reader *r, char *input, size_t *result) {
    char *colon = strchr(input, ':');
    *result = 0;
    if (!colon) return sd_table_find_named(&r->by_name, input);
    for (const char *c = colon + 1; *c >= '0' && *c <= '9' && *result < MOST_RESULTS; c++)
        *result = *result * 10 + (size_t)(*c - '0');
    *colon = '\0';
    sd_tf_node *producer = sd_table_find_named(&r->by_name, input);
    *colon = ':';
    return *result < MOST_RESULTS ? producer : NULL;
}

static surd_status connect_node(const reader *r, sd_tf_node *node) {
    const Sd__Tf__Node *message = node->message;
    node->producers = sd_arena_alloc(&r->model->arena, message->n_inputs, sizeof(sd_tf_node *));
    if (!node->producers) return SURD_E_MEMORY;
    for (size_t i = 0; i < message->n_inputs; i++) {
        bool is_control = *message->inputs[i] == '^';
        message->inputs[i] += is_control;
        if (!*message->inputs[i]) return sd_fail(SURD_E_FORMAT, "its input %zu has no name", i);
        size_t result;
        sd_tf_node *producer = find_producer(r, message->inputs[i], &result);
        if (is_control) {
            if (producer) producer->is_awaited = true;
            continue;
        }
        if (node->producer_count < i)
            return sd_fail(SURD_E_FORMAT, "its input %zu comes after a control input", i);
        node->producers[node->producer_count++] = producer;
        if (!producer) continue;
        if (producer->results_used <= result) producer->results_used = result + 1;
        producer->has_uses_but_sum |= i > 0 || !sd_tf_is(node, "Sum");
    }
    return SURD_OK;
}

/* The model's lists. */

static surd_status add_input(const reader *r, const sd_tf_node *node) {
    enum { FIRST_WITH_SCALARS = 22 }; /* before it, a shape without axes was an unknown one */
    const Sd__Tf__Attribute *type = sd_tf_attribute(node, "dtype");
    const Sd__Tf__Attribute *declared = sd_tf_attribute(node, "shape");
    if (!type || !type->has_dtype) return sd_fail(SURD_E_FORMAT, "it has no dtype");
    sd_model_input input = {.name = node->name, .shape.rank = -1};
    input.problem = sd_tf_dtype(type->dtype, &input.dtype);
    const Sd__Tf__Shape *shape = declared ? declared->shape : NULL;
    if (shape && shape->n_dims > SURD_MAX_RANK)
        input.problem = "has more than 8 axes";
    else if (shape && !shape->unknown_rank && (shape->n_dims || r->version >= FIRST_WITH_SCALARS))
        input.shape.rank = (int64_t)shape->n_dims;
    for (int axis = 0; shape && axis < input.shape.rank; axis++) {
        input.shape.dims[axis] = sd_max(shape->dims[axis]->extent, -1);
        input.symbols[axis] = shape->dims[axis]->name;
    }
    return SD_PUSH(&r->model->inputs, input) ? SURD_OK : SURD_E_MEMORY;
}

/* A GraphDef does not say how many results a node has. */
static int64_t result_count(const sd_tf_node *node, const sd_import_rule *rule) {
    static const struct {
        const char *op;
        int count;
    } fixed[] = {
        {"BroadcastGradientArgs", 2},
        {"FusedBatchNorm", 5},
        {"FusedBatchNormGrad", 5},
        {"FusedBatchNormGradV2", 5},
        {"FusedBatchNormGradV3", 5},
        {"FusedBatchNormV2", 5},
        {"FusedBatchNormV3", 6},
        {"ListDiff", 2},
        {"SoftmaxCrossEntropyWithLogits", 2},
        {"SparseSoftmaxCrossEntropyWithLogits", 2},
        {"TopKV2", 2},
    };
    if (!rule) return sd_max((int64_t)node->results_used, 1);
    for (size_t i = 0; i < SD_COUNT(fixed); i++)
        if (sd_tf_is(node, fixed[i].op)) return fixed[i].count;
    if (sd_tf_is(node, "IdentityN") || sd_tf_is(node, "ShapeN"))
        return (int64_t)node->producer_count;
    if (sd_tf_is(node, "ConcatOffset")) return (int64_t)node->producer_count - 1;
    bool splits = sd_tf_is(node, "Split") || sd_tf_is(node, "SplitV");
    if (!splits && !sd_tf_is(node, "Unpack")) return 1;
    const Sd__Tf__Attribute *parts = sd_tf_attribute(node, splits ? "num_split" : "num");
    return parts ? parts->integer : 0;
}

static const char *const *result_names(sd_arena *arena, const char *name, size_t count) {
    const char **names = sd_arena_alloc(arena, count, sizeof *names);
    if (!names) return NULL;
    names[0] = name;
    for (size_t i = 1, room = strlen(name) + sizeof ":65535"; i < count; i++) {
        char *numbered = sd_arena_alloc(arena, room, 1);
        if (!numbered) return NULL;
        (void)snprintf(numbered, room, "%s:%zu", name, i);
        names[i] = numbered;
    }
    return names;
}

static surd_status find_rule(sd_arena *arena, sd_tf_node *node, const sd_import_rule **rule) {
    *rule = rule_in(sd_tf_elementwise_rules, node->message->op);
    if (*rule) {
        sd_import_rule wrapped = **rule;
        node->build = wrapped.build;
        wrapped.build = sd_tf_build_elementwise;
        *rule = sd_arena_copy(arena, &wrapped, 1, sizeof wrapped);
        return *rule ? SURD_OK : SURD_E_MEMORY;
    }
    for (size_t i = 0; !*rule && i < SD_COUNT(families); i++)
        *rule = rule_in(families[i], node->message->op);
    return SURD_OK;
}

static surd_status add_node(reader *r, sd_tf_node *node) {
    surd_model *model = r->model;
    const Sd__Tf__Node *message = node->message;
    const sd_import_rule *rule;
    SD_TRY(find_rule(&model->arena, node, &rule));
    int64_t results = result_count(node, rule);
    if (results < 1 || results > MOST_RESULTS)
        return sd_fail(SURD_E_FORMAT, "it must have 1 to %d results", MOST_RESULTS);
    r->name_bytes += (uint64_t)(results - 1) * (strlen(node->name) + BYTES_PER_RESULT);
    if (r->name_bytes > MOST_NAME_BYTES)
        return sd_fail(SURD_E_LIMIT, "the names of the nodes' results take more than %d MiB",
                       MOST_NAME_BYTES >> 20);
    sd_model_node added = {.name = node->name,
                           .op = message->op,
                           .rule = rule,
                           .input_count = node->producer_count,
                           .control_count = message->n_inputs - node->producer_count,
                           .output_count = (size_t)results,
                           .inputs = (const char *const *)message->inputs,
                           .outputs = result_names(&model->arena, node->name, (size_t)results),
                           .source = node,
                           .is_default = sd_tf_is(node, "PlaceholderWithDefault")};
    /* A loop is a cycle, but one that is unsupported rather than damaged. */
    if (sd_tf_is(node, "NextIteration")) added.input_count = added.control_count = 0;
    return added.outputs && SD_PUSH(&model->nodes, added) ? SURD_OK : SURD_E_MEMORY;
}

static surd_status add(reader *r, sd_tf_node *node) {
    surd_model *model = r->model;
    bool is_input = sd_tf_is(node, "Placeholder");
    if ((is_input || node->constant) && node->producer_count)
        return sd_fail(SURD_E_FORMAT, "it has inputs, but takes none");
    if (is_input) return add_input(r, node);
    if (!node->constant || node->constant->weight.role == SURD_ROLE_NONE) return add_node(r, node);
    if (sd_weight_bytes(&node->constant->weight) > INT32_MAX)
        return sd_fail(SURD_E_LIMIT, "it is larger than protobuf's 2 GB");
    return SD_PUSH(&model->weights, node->constant->weight) ? SURD_OK : SURD_E_MEMORY;
}

/* A GraphDef names no outputs. They are the results of the nodes that no other needs. */
static surd_status add_outputs(surd_model *model, bool even_if_awaited) {
    for (size_t i = 0; i < model->nodes.count; i++) {
        const sd_model_node *node = &model->nodes.items[i];
        const sd_tf_node *source = node->source;
        if (source->results_used || (source->is_awaited && !even_if_awaited) || source->constant ||
            sd_tf_is(source, "NoOp") || sd_tf_is(source, "Assert"))
            continue;
        for (size_t k = 0; k < node->output_count; k++)
            if (!SD_PUSH(&model->outputs, node->outputs[k])) return SURD_E_MEMORY;
    }
    return SURD_OK;
}

static surd_status read_nodes(reader *r, const Sd__Tf__Graph *graph) {
    for (size_t i = 0; i < r->count; i++) SD_TRY(list_node(r, &r->nodes[i], graph->nodes[i]));
    for (size_t i = 0; i < r->count; i++)
        SD_TRY(blame(&r->nodes[i], connect_node(r, &r->nodes[i])));
    sd_tf_assign_roles(r->nodes, r->count);
    for (size_t i = 0; i < r->count; i++) SD_TRY(blame(&r->nodes[i], add(r, &r->nodes[i])));
    SD_TRY(add_outputs(r->model, false));
    return r->model->outputs.count ? SURD_OK : add_outputs(r->model, true);
}

#define HOW_TO_FREEZE                                                                              \
    "freeze it in TensorFlow with convert_variables_to_constants_v2, which turns variables into "  \
    "constants and inlines calls"

/* Version 1, and then one long MetaGraphDef that starts with a message. An ONNX file of version 1
 * goes on with its producer's name. */
static bool is_saved_model(const unsigned char *bytes, size_t size) {
    static const unsigned char start[] = {0x08, 0x01, 0x12};
    if (size <= sizeof start || memcmp(bytes, start, sizeof start) != 0) return false;
    size_t at = sizeof start;
    while (at < size && bytes[at] >= 0x80) at++;
    return at + 1 < size && bytes[at + 1] == 0x0A;
}

static bool is_text(const unsigned char *bytes, size_t size) {
    static const char start[] = "node {";
    return size >= strlen(start) && memcmp(bytes, start, strlen(start)) == 0;
}

static bool is_tensorflow(const unsigned char *bytes, size_t size) {
    enum { NODE = 0x0A, LIBRARY = 0x12, VERSIONS = 0x22 };
    return bytes[0] == NODE || bytes[0] == LIBRARY || bytes[0] == VERSIONS ||
           is_saved_model(bytes, size) || is_text(bytes, size);
}

static surd_status read_tensorflow(surd_model *model) {
    static const unsigned to_raw_constants[] = {1, 5, 2, 8, 4, 0};
    const sd_contents *file = &model->file;
    if (is_saved_model(file->bytes, file->size))
        return sd_fail(SURD_E_FORMAT, "it is a SavedModel, not a frozen graph; " HOW_TO_FREEZE);
    if (is_text(file->bytes, file->size))
        return sd_fail(SURD_E_FORMAT, "it is a GraphDef as text; write it with as_text=False");
    const Sd__Tf__Graph *graph = sd_unpack_lean(&sd__tf__graph__descriptor, file->bytes, file->size,
                                                to_raw_constants, &model->arena);
    if (!graph) return sd_failure();
    if (!graph->n_nodes) return sd_fail(SURD_E_FORMAT, "it has no nodes, or is not a GraphDef");
    reader r = {.model = model,
                .nodes = sd_arena_alloc(&model->arena, graph->n_nodes, sizeof(sd_tf_node)),
                .count = graph->n_nodes,
                .version = graph->versions ? graph->versions->producer : 0};
    surd_status status = r.nodes ? read_nodes(&r, graph) : SURD_E_MEMORY;
    sd_table_free(&r.by_name);
    return status;
}

static const char *advice_on(const char *op) {
    if (strstr(op, "Variable") || strstr(op, "PartitionedCall") || strstr(op, "Resource") ||
        strcmp(op, "VarHandleOp") == 0)
        return "The graph is not frozen: " HOW_TO_FREEZE;
    return NULL;
}

const sd_model_format sd_tensorflow_format = {.name = "TensorFlow",
                                              .recognises = is_tensorflow,
                                              .read = read_tensorflow,
                                              .plain_length = plain_length,
                                              .advice_on = advice_on};
