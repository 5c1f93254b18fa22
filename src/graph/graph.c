#include "graph/graph.h"

#include "internal.h"

#include <stdio.h>
#include <string.h>
#include <surd/binding.h>

/* Ids are ints, with room to spare. */
enum { MOST_VALUES = 1 << 30 };

surd_graph *surd_graph_new(void) {
    surd_graph *graph = sd_calloc(1, sizeof *graph);
    if (graph) atomic_init(&graph->references, 1);
    return graph;
}

static void free_ports(sd_ports *ports) {
    sd_free(ports->list.items);
    sd_table_free(&ports->by_name);
}

void surd_graph_free(surd_graph *graph) {
    if (!graph || atomic_fetch_sub(&graph->references, 1) > 1) return;
    for (sd_provider *provider = graph->providers; provider; provider = provider->next)
        provider->release(provider);
    free_ports(&graph->inputs);
    free_ports(&graph->outputs);
    sd_table_free(&graph->shapes);
    sd_table_free(&graph->equal_nodes);
    sd_dims_free(&graph->dims);
    sd_free(graph->nodes.items);
    sd_free(graph->checks.items);
    sd_arena_free(&graph->arena);
    sd_free(graph);
}

const char *surd_graph_error(const surd_graph *graph) {
    return graph && graph->status != SURD_OK ? graph->error : NULL;
}

surd_status surd_graph_recover(surd_graph *graph) {
    if (!graph || graph->status == SURD_E_MEMORY || graph->status == SURD_E_INTERNAL)
        return sd_graph_status(graph);
    /* Nothing is declared after an error, so only the last input can lack its value. */
    size_t inputs = graph->inputs.list.count;
    if (inputs && !graph->inputs.list.items[inputs - 1]->value) return sd_graph_status(graph);
    graph->status = SURD_OK;
    return SURD_OK;
}

void surd_internal_keep_error(surd_graph *graph) {
    if (!graph) return;
    graph->status = sd_failure();
    (void)snprintf(graph->error, sizeof graph->error, "%s", surd_last_error());
}

void surd_internal_set_line(surd_graph *graph, int line) {
    if (graph) graph->line = line;
}

surd_status surd_graph_set_place(surd_graph *graph, const char *place) {
    if (graph && !place) graph->origin.place = NULL; /* even if it has failed, as it may recover */
    SD_TRY(sd_graph_status(graph));
    if (place && graph->origin.place && strcmp(place, graph->origin.place) == 0) return SURD_OK;
    graph->origin.place = place ? sd_arena_string(&graph->arena, place, strlen(place)) : NULL;
    if (place && !graph->origin.place) sd_graph_failed(graph);
    return graph->status;
}

void surd_internal_add_provider(surd_graph *graph, sd_provider *provider) {
    provider->next = graph->providers;
    graph->providers = provider;
}

surd_value *surd_internal_provided(surd_graph *graph, const char *name, bool ports_only) {
    surd_value *value = NULL;
    for (sd_provider *provider = graph->providers; provider && !value; provider = provider->next)
        value = provider->find(provider, name, ports_only);
    return value;
}

int surd_internal_limit_nodes(surd_graph *graph, int limit) {
    int before = graph ? graph->node_limit : 0;
    if (graph) graph->node_limit = limit;
    return before;
}

void surd_internal_retain_graph(surd_graph *graph) { atomic_fetch_add(&graph->references, 1); }

void *surd_internal_allocate(surd_graph *graph, size_t count, size_t size) {
    void *memory = sd_arena_alloc(&graph->arena, count, size);
    if (!memory) sd_graph_failed(graph);
    return memory;
}

void *surd_internal_notes(surd_graph *graph, size_t size) {
    if (!graph->notes) graph->notes = surd_internal_allocate(graph, 1, size);
    return graph->notes;
}

surd_status surd_internal_graph_status(const surd_graph *graph) { return sd_graph_status(graph); }

surd_value *sd_graph_failed(surd_graph *graph) {
    if (graph->status == SURD_OK)
        surd_internal_keep_error(graph);
    else
        (void)sd_graph_status(graph);
    return NULL;
}

surd_status sd_graph_status(const surd_graph *graph) {
    if (!graph) return sd_fail_null("surd", "a graph or a value");
    return graph->status == SURD_OK ? SURD_OK : sd_fail(graph->status, "%s", graph->error);
}

surd_graph *sd_graph_of(const char *call, int count, surd_value *const *values) {
    surd_graph *graph = NULL;
    for (int i = 0; i < count && !graph; i++)
        if (values[i]) graph = sd_graph(values[i]);
    for (int i = 0; graph && graph->status == SURD_OK && i < count; i++) {
        if (!values[i]) {
            sd_graph_fail(graph, SURD_E_ARGUMENT, "%s: operand %d is NULL", call, i + 1);
        } else if (sd_graph(values[i]) != graph) {
            sd_graph_fail(graph, SURD_E_ARGUMENT, "%s: the values belong to different graphs",
                          call);
            sd_graph_failed(sd_graph(values[i]));
        }
    }
    return graph && graph->status == SURD_OK ? graph : NULL;
}

static bool same_shape(const void *item, const void *key) { return sd_shape_equal(item, key); }

static const sd_shape *intern_shape(surd_graph *graph, const sd_shape *shape) {
    uint64_t hash = sd_hash(0, shape, sizeof(int64_t) * (size_t)(1 + shape->rank));
    sd_shape *found = sd_table_find(&graph->shapes, hash, same_shape, shape);
    if (found) return found;
    found = sd_arena_copy(&graph->arena, shape, 1, sizeof *shape);
    return found && sd_table_add(&graph->shapes, hash, found) ? found : NULL;
}

/* Literals, which are many, share theirs. */
static const sd_window *keep_window(surd_graph *graph, const sd_window *window) {
    static const sd_window of_scalar;
    if (memcmp(window, &of_scalar, sizeof of_scalar) == 0) return &of_scalar;
    graph->windows++;
    return sd_arena_copy(&graph->arena, window, 1, sizeof *window);
}

surd_value *sd_append(const sd_node *draft, const sd_type *types) {
    surd_graph *graph = draft->graph;
    sd_arena *arena = &graph->arena;
    int results = sd_result_count(draft->op);
    if (graph->value_count >= MOST_VALUES)
        return sd_graph_fail(graph, SURD_E_LIMIT, "the graph has more than %d values", MOST_VALUES);
    if (graph->node_limit && graph->nodes.count + graph->windows >= (size_t)graph->node_limit)
        return sd_graph_fail(graph, SURD_E_LIMIT, "the program unrolls to more than %d nodes",
                             graph->node_limit);

    sd_node *node = sd_arena_copy(arena, draft, 1, sizeof *node);
    if (!node) return sd_graph_failed(graph);
    node->id = (int)graph->nodes.count;
    node->in = sd_arena_copy(arena, draft->in, (size_t)draft->inputs, sizeof(surd_value *));
    node->out = sd_arena_alloc(arena, (size_t)results, sizeof *node->out);
    if (draft->attrs.window) node->attrs.window = keep_window(graph, draft->attrs.window);
    if (draft->attrs.settings)
        node->attrs.settings =
            sd_arena_copy(arena, draft->attrs.settings, 1, draft->attrs.settings_size);
    if (!node->in || !node->out || (draft->attrs.window && !node->attrs.window) ||
        (draft->attrs.settings && !node->attrs.settings))
        return sd_graph_failed(graph);
    for (int i = 0; i < results; i++) {
        node->out[i] = (surd_value){.node = node,
                                    .shape = intern_shape(graph, &types[i].shape),
                                    .id = graph->value_count++,
                                    .dtype = types[i].dtype};
        if (!node->out[i].shape) return sd_graph_failed(graph);
    }
    return SD_PUSH(&graph->nodes, node) ? node->out : sd_graph_failed(graph);
}

static surd_status check_result_shape(const sd_node *node, const sd_shape *shape) {
    const char *problem = sd_shape_fits(shape) ? NULL : "is too large";
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] == SD_DIM_FAILED) return sd_failure();
        if (sd_dim_is_known(shape->dims[i]) && shape->dims[i] < 0)
            problem = "has a negative dimension";
    }
    if (!problem) return SURD_OK;
    return sd_fail(SURD_E_SHAPE, "%s: the shape %s %s", node->op->info.name,
                   sd_dims_text(&node->graph->dims, shape).s, problem);
}

surd_value *sd_emit(surd_graph *graph, const sd_op *op, int count, surd_value *const *in,
                    const sd_attrs *attrs) {
    if (!graph || graph->status != SURD_OK) return NULL;
    sd_node draft = {.op = op, .graph = graph, .in = in, .inputs = count, .line = graph->line};
    draft.origin = graph->origin;
    if (attrs) draft.attrs = *attrs;
    for (int i = 0; draft.attrs.window && i < SURD_MAX_RANK; i++)
        if (draft.attrs.window->start[i] == SD_DIM_FAILED ||
            draft.attrs.window->shape.dims[i] == SD_DIM_FAILED)
            return sd_graph_failed(graph);

    sd_type types[SD_MAX_RESULTS] = {0};
    if (op->infer(&draft, types) != SURD_OK) return sd_graph_failed(graph);
    for (int i = 0; i < sd_result_count(op); i++)
        if (check_result_shape(&draft, &types[i].shape) != SURD_OK) return sd_graph_failed(graph);
    return graph->rewrite ? graph->rewrite(&draft, types) : sd_append(&draft, types);
}

surd_value *sd_emit_on(const sd_op *op, int count, surd_value *const *in, const sd_attrs *attrs) {
    return sd_emit(sd_graph_of(op->info.name, count, in), op, count, in, attrs);
}

void sd_mark_operands(const surd_graph *graph, bool *marked) {
    for (size_t id = graph->nodes.count; id-- > 0;) {
        const sd_node *node = graph->nodes.items[id];
        for (int i = 0; marked[id] && i < node->inputs; i++) marked[node->in[i]->node->id] = true;
    }
}

bool *sd_live_nodes(const surd_graph *graph) {
    bool *live = sd_calloc(graph->nodes.count, sizeof *live);
    if (!live) return NULL;
    for (size_t i = 0; i < graph->outputs.list.count; i++)
        live[graph->outputs.list.items[i]->value->node->id] = true;
    for (size_t i = 0; i < graph->inputs.list.count; i++) {
        const sd_port *port = graph->inputs.list.items[i];
        if (port->update) live[port->update->node->id] = live[port->value->node->id] = true;
    }
    sd_mark_operands(graph, live);
    return live;
}

surd_graph *surd_value_graph(const surd_value *value) { return value ? sd_graph(value) : NULL; }

surd_dtype surd_value_dtype(const surd_value *value) { return value ? value->dtype : SURD_BOOL; }

int surd_value_rank(const surd_value *value) { return value ? sd_rank(value) : -1; }

int64_t surd_value_dim(const surd_value *value, int axis) {
    if (!value || axis < -sd_rank(value) || axis >= sd_rank(value)) return -1;
    sd_dim dim = value->shape->dims[axis < 0 ? axis + sd_rank(value) : axis];
    return sd_dim_is_known(dim) ? dim : -1;
}

const char *surd_value_shape(const surd_value *value) {
    if (!value) return NULL;
    sd_text text = sd_value_text(value);
    return sd_arena_string(&sd_graph(value)->arena, text.s, strlen(text.s));
}

surd_value *surd_label(surd_value *value, const char *label) {
    if (!value || !label) return value;
    value->label = sd_arena_string(&sd_graph(value)->arena, label, strlen(label));
    return value->label ? value : sd_graph_failed(sd_graph(value));
}
