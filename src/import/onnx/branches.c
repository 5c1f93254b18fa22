/* ONNX's If. Exporters use it mostly to test a shape, so only the branch that is taken is built.
 *
 * A branch is a graph that may use the tensors around it. Those become further inputs of its If, so
 * that the rest of the importer sees an ordinary node. */
#include "import/onnx/onnx.h"

#include "import/protobuf.h"

#include <string.h>

typedef struct {
    const Sd__Onnx__Graph *graph;
    sd_model_node *nodes;
} branch;

typedef struct {
    Sd__Onnx__Node node; /* first, as the source of any other node is */
    branch sides[2];     /* by the condition */
} choice;

typedef struct {
    const char *name;
    surd_value *value;
} local;

static bool bind_local(sd_table *locals, sd_arena *arena, const char *name, surd_value *value) {
    if (!*name) return true;
    local *known = sd_table_find_named(locals, name);
    if (known) {
        known->value = value;
        return true;
    }
    known = sd_arena_copy(arena, &(local){name, value}, 1, sizeof *known);
    return known && sd_table_add_named(locals, known);
}

typedef struct {
    surd_model *model;
    sd_table seen;
    SD_ARRAY(const char *) inputs;
} reader;

/* A name that has not been seen comes from outside. */
static bool use(reader *r, const char *name) {
    if (!*name || sd_table_find_named(&r->seen, name)) return true;
    return SD_PUSH(&r->inputs, name) && bind_local(&r->seen, &r->model->arena, name, NULL);
}

static surd_status read_nodes(reader *r, branch *side, int depth) {
    const Sd__Onnx__Graph *graph = side->graph;
    sd_arena *arena = &r->model->arena;
    side->nodes = sd_arena_alloc(arena, graph->n_nodes, sizeof *side->nodes);
    bool has_memory = side->nodes != NULL;
    for (size_t i = 0; has_memory && i < graph->n_initializers; i++)
        has_memory = bind_local(&r->seen, arena, graph->initializers[i]->name, NULL);
    for (size_t i = 0; has_memory && i < graph->n_nodes; i++) {
        sd_model_node *node = &side->nodes[i];
        SD_TRY(sd_onnx_node(r->model, graph->nodes[i], depth + 1, node));
        /* The model lists it without its tensors, for the message about missing operators. */
        if (!node->rule)
            has_memory =
                SD_PUSH(&r->model->nodes, (sd_model_node){.name = node->name, .op = node->op});
        for (size_t k = 0; has_memory && k < node->input_count; k++)
            has_memory = use(r, node->inputs[k]);
        for (size_t k = 0; has_memory && k < node->output_count; k++)
            has_memory = bind_local(&r->seen, arena, node->outputs[k], NULL);
    }
    for (size_t i = 0; has_memory && i < graph->n_outputs; i++)
        has_memory = use(r, graph->outputs[i]->name);
    return has_memory ? SURD_OK : SURD_E_MEMORY;
}

static surd_status read_branch(reader *r, const sd_model_node *node, const char *name, int depth,
                               branch *side) {
    const Sd__Onnx__Node *source = node->source;
    for (size_t i = 0; i < source->n_attributes && !side->graph; i++) {
        const Sd__Onnx__Attribute *attribute = source->attributes[i];
        if (strcmp(attribute->name, name) != 0 || !attribute->has_graph) continue;
        side->graph = sd_unpack(&sd__onnx__graph__descriptor, attribute->graph.data,
                                attribute->graph.len, &r->model->arena);
        if (!side->graph) return sd_failure();
    }
    if (!side->graph || side->graph->n_outputs != node->output_count)
        return sd_fail(SURD_E_FORMAT, "%s lacks a %s with as many outputs as its own",
                       sd_node_text(node).s, name);
    sd_table_clear(&r->seen);
    return read_nodes(r, side, depth);
}

static surd_status read_choice(reader *r, sd_model_node *node, int depth) {
    if (depth == SD_ONNX_DEEPEST)
        return sd_fail(SURD_E_LIMIT, "its If nodes nest more than %d deep", SD_ONNX_DEEPEST);
    if (node->input_count != 1)
        return sd_fail(SURD_E_FORMAT, "%s must have one input", sd_node_text(node).s);
    choice *both = sd_arena_alloc(&r->model->arena, 1, sizeof *both);
    if (!both || !SD_PUSH(&r->inputs, node->inputs[0])) return SURD_E_MEMORY;
    both->node = *(const Sd__Onnx__Node *)node->source;
    SD_TRY(read_branch(r, node, "else_branch", depth, &both->sides[false]));
    SD_TRY(read_branch(r, node, "then_branch", depth, &both->sides[true]));
    node->source = both;
    node->input_count = r->inputs.count;
    node->inputs =
        sd_arena_copy(&r->model->arena, (void *)r->inputs.items, r->inputs.count, sizeof(char *));
    return node->inputs ? SURD_OK : SURD_E_MEMORY;
}

surd_status sd_onnx_read_branches(surd_model *model, sd_model_node *node, int depth) {
    reader r = {.model = model};
    surd_status status = read_choice(&r, node, depth);
    sd_table_free(&r.seen);
    sd_free((void *)r.inputs.items);
    return status;
}

typedef struct {
    const sd_import_call *call;
    sd_table locals;
    sd_arena arena;
} scope;

static void give_local(scope *s, const char *name, surd_value *value) {
    if (!bind_local(&s->locals, &s->arena, name, value)) surd_internal_keep_error(s->call->graph);
}

static surd_value *local_value(const scope *s, const char *name) {
    const local *known = sd_table_find_named(&s->locals, name);
    return known ? known->value : NULL;
}

static void build_inner(scope *s, const sd_model_node *node) {
    sd_import_call inner = sd_import_new_call(s->call->import, node);
    if (!inner.in) return;
    for (size_t i = 0; i < node->input_count; i++) inner.in[i] = local_value(s, node->inputs[i]);
    sd_import_apply(&inner);
    for (size_t i = 0; i < node->output_count && sd_call_is_sound(s->call); i++)
        give_local(s, node->outputs[i], inner.out[i]);
}

/* A branch's own weights are constants. */
static void build_branch(const sd_import_call *call, bool condition, surd_value **results) {
    const branch *side = &((const choice *)call->node->source)->sides[condition];
    const Sd__Onnx__Graph *graph = side->graph;
    scope s = {.call = call};
    for (size_t i = 0; i < call->node->input_count; i++)
        give_local(&s, call->node->inputs[i], call->in[i]);
    for (size_t i = 0; i < graph->n_initializers && sd_call_is_sound(call); i++)
        give_local(&s, graph->initializers[i]->name, sd_onnx_held(call, graph->initializers[i]));
    for (size_t i = 0; i < graph->n_nodes && sd_call_is_sound(call); i++)
        build_inner(&s, &side->nodes[i]);
    for (size_t i = 0; i < graph->n_outputs; i++)
        results[i] = local_value(&s, graph->outputs[i]->name);
    sd_table_free(&s.locals);
    sd_arena_free(&s.arena);
}

static surd_value *either(const sd_import_call *call, surd_value *a, surd_value *b) {
    const char *shapes[] = {surd_value_shape(a), surd_value_shape(b)};
    if (!a || !b || !shapes[0] || !shapes[1]) return NULL;
    if (strcmp(shapes[0], shapes[1]) == 0)
        return surd_where(sd_reshaped(call->in[0], &(sd_sizes){0}), a, b);
    return sd_call_fail(call, SURD_E_SHAPE,
                        "its branches give the shapes %s and %s, so its condition must be known "
                        "now; give the inputs fixed shapes",
                        shapes[0], shapes[1]);
}

static surd_value *build_if(sd_import_call *call) {
    int64_t condition;
    if (sd_try_number(call, call->in[0], 0, &condition)) {
        build_branch(call, condition != 0, call->out);
        return call->out[0];
    }
    size_t count = call->node->output_count;
    surd_value **otherwise = surd_internal_allocate(call->graph, count, sizeof(surd_value *));
    if (!otherwise) return NULL;
    build_branch(call, true, call->out);
    build_branch(call, false, otherwise);
    for (size_t i = 0; i < count; i++) call->out[i] = either(call, call->out[i], otherwise[i]);
    return call->out[0];
}

const sd_import_rule sd_onnx_branch_rules[] = {{"If", build_if, 1, SD_ANY_NUMBER, NULL}, {0}};
