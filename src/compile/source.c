/* The snapshot that a program takes of its graph. `training` is settled here, before any tensor is
 * bound, so that a program does not need the inputs of a branch that it never takes. */
#include "compile/compile.h"
#include "ops/ops.h"

#include <string.h>

typedef enum { UNKNOWN, IS_FALSE, IS_TRUE } truth;

typedef struct {
    sd_source *source;
    size_t count;
    const sd_node **nodes; /* by id, with stand-ins for those that were settled */
    bool *live;            /* by node id */
    /* By value id; NULL if the graph never asks for `training`. */
    truth *truths;
    surd_value **equals;
} snapshot;

static truth truth_from(bool is_true) { return is_true ? IS_TRUE : IS_FALSE; }

static surd_value *resolved(const snapshot *s, surd_value *value) {
    return s->equals && s->equals[value->id] ? s->equals[value->id] : value;
}

/* A copy of the node, with the same results. */
static sd_node *stand_in(const snapshot *s, const sd_node *node) {
    sd_node *copy = sd_arena_copy(&s->source->arena, node, 1, sizeof *node);
    s->nodes[node->id] = copy;
    return copy;
}

static bool make_constant(const snapshot *s, const sd_node *node, const void *element) {
    surd_dtype dtype = node->out->dtype;
    sd_node *copy = stand_in(s, node);
    if (!copy) return false;
    copy->op = &sd_op_constant;
    copy->attrs =
        (sd_attrs){.param = {(int)dtype},
                   .data = sd_arena_copy(&s->source->arena, element, 1, surd_dtype_size(dtype))};
    return copy->attrs.data != NULL;
}

static bool is_primitive(const sd_node *node, sd_primitive primitive) {
    return node->op->kind == SD_OP_MAP && node->op->primitive == primitive;
}

/* Of "not", "and" and "or", as far as the operands that are known decide it. */
static truth truth_of(const snapshot *s, const sd_node *node) {
    if (node->out->dtype != SURD_BOOL || sd_rank(node->out) > 0 || !node->inputs) return UNKNOWN;
    truth a = s->truths[node->in[0]->id], b = s->truths[node->in[node->inputs - 1]->id];
    const char *name = node->op->info.name;
    if (strcmp(name, "logical_not") == 0 || strcmp(name, "invert") == 0)
        return a ? truth_from(a == IS_FALSE) : UNKNOWN;
    if (!is_primitive(node, SD_MINIMUM) && !is_primitive(node, SD_MAXIMUM)) return UNKNOWN;
    truth decisive = truth_from(is_primitive(node, SD_MAXIMUM));
    return a == decisive || b == decisive ? decisive : a == b ? a : UNKNOWN;
}

/* Puts a broadcast of the side that is taken in the place of a `where`. */
static bool choose_branch(const snapshot *s, const sd_node *node) {
    surd_value *const *chosen = &node->in[s->truths[node->in[0]->id] == IS_TRUE ? 1 : 2];
    if ((*chosen)->shape == node->out->shape) s->equals[node->out->id] = resolved(s, *chosen);
    sd_node *copy = stand_in(s, node);
    if (!copy) return false;
    copy->op = sd_op_find("broadcast_to");
    copy->in = chosen;
    copy->inputs = 1;
    sd_window window = {.shape = *node->out->shape};
    copy->attrs = (sd_attrs){.window = sd_arena_copy(&s->source->arena, &window, 1, sizeof window)};
    return copy->attrs.window != NULL;
}

/* `where` widens 16-bit floats and rounds them back. */
static void see_through_cast(const snapshot *s, const sd_node *node) {
    const sd_node *inner = resolved(s, node->in[0])->node;
    if (sd_is_half(node->out->dtype) && is_primitive(inner, SD_CAST) &&
        inner->out->dtype == SURD_F32 && inner->in[0]->dtype == node->out->dtype)
        s->equals[node->out->id] = resolved(s, inner->in[0]);
}

static bool settle(const snapshot *s, const sd_node *node, bool training) {
    if (node->op == &sd_op_training) {
        s->truths[node->out->id] = truth_from(training);
        return make_constant(s, node, &training);
    }
    if (is_primitive(node, SD_WHERE) && s->truths[node->in[0]->id]) return choose_branch(s, node);
    if (is_primitive(node, SD_CAST)) see_through_cast(s, node);
    s->truths[node->out->id] = truth_of(s, node);
    return true;
}

static void mark_operands(const snapshot *s) {
    for (size_t id = s->count; id-- > 0;)
        for (int i = 0; s->live[id] && i < s->nodes[id]->inputs; i++)
            s->live[s->nodes[id]->in[i]->node->id] = true;
}

static void mark_updates(const snapshot *s, bool those_if_read) {
    for (size_t i = 0; i < s->source->input_count; i++) {
        sd_port *port = &s->source->ports[i];
        bool *is_read = &s->live[port->value->node->id];
        if (!port->update || port->updates_if_read != those_if_read) continue;
        bool vanishes = port->update != port->value && resolved(s, port->update) == port->value;
        if (vanishes || (those_if_read && !*is_read))
            port->update = NULL;
        else
            *is_read = s->live[port->update->node->id] = true;
    }
    mark_operands(s);
}

/* Reads no other node, since an importer takes many small programs from one large graph. */
static bool keep_live_nodes(const snapshot *s, uint64_t seed) {
    sd_source *source = s->source;
    for (size_t i = source->input_count; i < source->port_count; i++)
        s->live[source->ports[i].value->node->id] = true;
    mark_updates(s, false);
    mark_updates(s, true);
    source->nodes = s->nodes;
    for (size_t id = 0; id < s->count; id++) {
        if (!s->live[id]) continue;
        if (s->nodes[id]->op == &sd_op_seed && !make_constant(s, s->nodes[id], &seed)) return false;
        const sd_node *node = s->nodes[id];
        source->nodes[source->node_count++] = node;
        if (node->op->kind == SD_OP_INPUT) source->needed[node->attrs.param[1]] = true;
    }
    return true;
}

static bool take_nodes(const surd_graph *graph, bool training, uint64_t seed, sd_source *source) {
    size_t count = graph->nodes.count, values = (size_t)graph->value_count;
    snapshot s = {.source = source,
                  .count = count,
                  .nodes = sd_arena_copy(&source->arena, (const void *)graph->nodes.items, count,
                                         sizeof(sd_node *)),
                  .live = sd_calloc(count, sizeof(bool))};
    bool ok = s.nodes && s.live;
    if (graph->training) {
        s.truths = sd_calloc(values, sizeof(truth));
        s.equals = sd_calloc(values, sizeof(surd_value *));
        ok = ok && s.truths && s.equals;
    }
    for (size_t id = 0; ok && graph->training && id < count; id++)
        ok = settle(&s, graph->nodes.items[id], training);
    ok = ok && keep_live_nodes(&s, seed);
    sd_free(s.live);
    sd_free(s.truths);
    sd_free(s.equals);
    return ok;
}

static bool take_ports(const surd_graph *graph, const sd_selection *selection, sd_source *source) {
    size_t inputs = source->input_count;
    for (size_t i = 0; i < (selection ? inputs : source->port_count); i++)
        source->ports[i] =
            i < inputs ? *graph->inputs.list.items[i] : *graph->outputs.list.items[i - inputs];
    if (!selection) return true;
    for (size_t i = 0; i < inputs; i++) source->ports[i].update = NULL;
    for (size_t i = 0; i < selection->update_count; i++)
        source->ports[sd_port_of(selection->updates[i].state)->slot].update =
            selection->updates[i].value;
    for (size_t i = 0; i < selection->output_count; i++) {
        const sd_output *output = &selection->outputs[i];
        const char *name = sd_arena_string(&source->arena, output->name, strlen(output->name));
        if (!name) return false;
        source->ports[inputs + i] = (sd_port){.name = name, .value = output->value, .slot = (int)i};
    }
    return true;
}

surd_status sd_source_take(const surd_graph *graph, const sd_selection *selection, bool training,
                           sd_source *source) {
    size_t inputs = graph->inputs.list.count;
    size_t outputs = selection ? selection->output_count : graph->outputs.list.count;
    *source = (sd_source){.value_count = graph->value_count,
                          .input_count = inputs,
                          .port_count = inputs + outputs,
                          .dim_count = graph->dims.entries.count};
    source->ports = sd_arena_alloc(&source->arena, source->port_count, sizeof(sd_port));
    source->needed = sd_arena_alloc(&source->arena, inputs, sizeof(bool));
    source->dims = sd_arena_copy(&source->arena, graph->dims.entries.items, source->dim_count,
                                 sizeof(sd_dim_entry *));
    if (!source->ports || !source->needed || !source->dims ||
        !take_ports(graph, selection, source) ||
        !take_nodes(graph, training, selection ? selection->seed : 0, source)) {
        sd_arena_free(&source->arena);
        return SURD_E_MEMORY;
    }
    /* Only the count of references changes. */
    source->graph = (surd_graph *)graph;
    atomic_fetch_add(&source->graph->references, 1);
    return SURD_OK;
}

void sd_source_free(sd_source *source) {
    surd_graph_free(source->graph);
    sd_arena_free(&source->arena);
}
