/* Builds the source's nodes again with numbers for dimensions. That reruns each shape rule, and
 * the lowered graph turns each composite into primitives as it arrives. */
#include "compile/passes.h"
#include "ops/ops.h"

surd_status sd_translate(surd_graph *graph, const sd_node *node, const sd_attrs *attrs,
                         surd_value **map) {
    surd_value *in[SD_MAX_OPERANDS];
    for (int i = 0; i < node->inputs; i++) in[i] = map[node->in[i]->id];
    surd_value *first = sd_emit(graph, node->op, node->inputs, in, attrs);
    for (int i = 0; first && i < sd_result_count(node->op); i++)
        map[node->out[i].id] = sd_cast(sd_result(first, i), node->out[i].dtype);
    return sd_graph_status(graph);
}

/* A view's strides address dense memory. Simplifying may have left a view in place of that. */
static surd_value *view_anew(surd_value *base, const sd_layout *layout) {
    sd_layout memory = sd_view_layout(base);
    if (sd_uniform_element(base)) return sd_view(base, &(sd_layout){.shape = layout->shape});
    if (!sd_layout_is_dense(&memory)) base = sd_emit_on(&sd_op_copy, 1, &base, NULL);
    return sd_view(base, layout);
}

void sd_rebuild_node(surd_graph *graph, const sd_node *node, surd_value **map) {
    if (node->op->kind == SD_OP_VIEW) {
        sd_layout layout = sd_view_layout(node->out);
        map[node->out->id] = view_anew(map[node->in[0]->id], &layout);
    } else if (node->op->kind == SD_OP_CONSTANT && sd_uniform_element(node->out)) {
        /* The element may lie in the old graph, so it is copied. */
        surd_dtype dtype = node->out->dtype;
        map[node->out->id] =
            sd_broadcast(sd_scalar_from(graph, dtype, dtype, node->attrs.data), node->out->shape);
    } else {
        (void)sd_translate(graph, node, &node->attrs, map);
    }
}

static bool changes_nothing(const sd_target *target) {
    return sd_kind(target->value) == SD_OP_INPUT &&
           target->value->node->attrs.param[1] == target->buffer &&
           sd_layout_is_dense(&target->layout);
}

void sd_replace_graph(sd_lowered *lowered, surd_graph *graph, surd_value *const *map) {
    size_t kept = 0;
    for (size_t i = 0; i < lowered->targets.count; i++) {
        sd_target target = lowered->targets.items[i];
        target.value = map[target.value->id];
        if (!changes_nothing(&target)) lowered->targets.items[kept++] = target;
    }
    lowered->targets.count = kept;
    surd_graph_free(lowered->graph);
    lowered->graph = graph;
}

bool *sd_needed_nodes(const sd_lowered *lowered) {
    bool *needed = sd_calloc(lowered->graph->nodes.count, sizeof *needed);
    if (!needed) return NULL;
    for (size_t i = 0; i < lowered->targets.count; i++)
        needed[lowered->targets.items[i].value->node->id] = true;
    for (size_t id = 0; lowered->has_exchanges && id < lowered->graph->nodes.count; id++)
        needed[id] |= sd_is_exchange(lowered->graph->nodes.items[id]);
    sd_mark_operands(lowered->graph, needed);
    return needed;
}

static surd_status evaluate_dim(const sd_dim_values *dims, sd_dim *dim) {
    int64_t number = sd_dim_value(dims, *dim);
    if (number == SD_DIM_FAILED)
        return sd_fail(SURD_E_SHAPE,
                       "the dimension %s has no value: it is too large, or the input that decides "
                       "it is not bound",
                       dims->entries[sd_dim_index(*dim)]->text);
    *dim = number;
    return SURD_OK;
}

static surd_status lower_node(const sd_request *request, surd_graph *graph, const sd_node *node,
                              surd_value **map) {
    sd_attrs attrs = node->attrs;
    sd_window window;
    if (attrs.window) {
        window = *attrs.window;
        attrs.window = &window;
        for (int i = 0; i < SURD_MAX_RANK; i++) {
            SD_TRY(evaluate_dim(request->dims, &window.shape.dims[i]));
            SD_TRY(evaluate_dim(request->dims, &window.start[i]));
        }
    }
    graph->line = node->line;
    graph->origin = node->origin;
    if (!graph->origin.op) graph->origin.op = node->op;
    SD_TRY(sd_translate(graph, node, &attrs, map));
    sd_require_fit(node, map);
    /* An input node stands for the memory itself; its strides make a view of that. */
    if (node->op->kind == SD_OP_INPUT && !request->share)
        map[node->out->id] = sd_view(map[node->out->id], request->layouts[attrs.param[1]]);
    return sd_graph_status(graph);
}

static surd_status check_bound_output(const sd_port *port, const surd_value *value,
                                      const sd_layout *layout) {
    if (!layout || sd_shape_equal(&layout->shape, value->shape)) return SURD_OK;
    return sd_fail(SURD_E_SHAPE, "the output '%s' has shape %s, but its tensor has shape %s",
                   port->name, sd_value_text(value).s, sd_shape_text(&layout->shape).s);
}

static surd_status add_port(const sd_request *request, size_t index, surd_value *const *map,
                            sd_lowered *lowered, sd_plan *plan) {
    const sd_port *port = &request->source->ports[index];
    const sd_layout *layout = request->layouts[index];
    sd_buffer buffer = {.kind = SD_BUFFER_BOUND, .dtype = port->value->dtype, .name = port->name};
    sd_target target = {.buffer = (int)index, .is_update = port->update != NULL};
    if (layout) buffer.shape = layout->shape;
    if (index >= request->source->input_count) {
        target.value = map[port->value->id];
        SD_TRY(check_bound_output(port, target.value, layout));
        buffer.shape = *target.value->shape;
    } else if (port->update && map[port->update->id] != map[port->value->id]) {
        target.value = map[port->update->id];
        SD_TRY(sd_check_update(port->name, map[port->value->id], target.value));
    }
    target.layout = layout ? *layout : sd_layout_dense(&buffer.shape);
    bool has_work = target.value && sd_shape_count(&buffer.shape) > 0;
    if (has_work && !SD_PUSH(&lowered->targets, target)) return SURD_E_MEMORY;
    return SD_PUSH(&plan->buffers, buffer) ? SURD_OK : SURD_E_MEMORY;
}

/* An execution that meets a bad index leaves the state as it was. */
static surd_status guard_updates(const sd_source *source, surd_value *const *map,
                                 sd_lowered *lowered, sd_plan *plan) {
    size_t count = lowered->targets.count;
    surd_value *failed;
    lowered->graph->peers.site = (int)source->node_count;
    SD_TRY(sd_lower_checks(lowered, plan, &failed));
    for (size_t i = 0; failed && i < count; i++) {
        sd_target *target = &lowered->targets.items[i];
        const surd_value *state = source->ports[target->buffer].value;
        if (target->is_update) target->value = surd_where(failed, map[state->id], target->value);
    }
    return sd_graph_status(lowered->graph);
}

surd_status sd_locate_error(const sd_node *node) {
    surd_status status = sd_failure();
    if (node->origin.place) return sd_fail(status, "%s: %s", node->origin.place, surd_last_error());
    return node->line ? sd_fail(status, "line %d: %s", node->line, surd_last_error()) : status;
}

surd_status sd_lower(const sd_request *request, sd_lowered *lowered, sd_plan *plan) {
    const sd_source *source = request->source;
    surd_value **map = sd_calloc((size_t)source->value_count, sizeof(surd_value *));
    surd_status status = map ? SURD_OK : SURD_E_MEMORY;
    sd_peers *peers = &lowered->graph->peers;
    /* The whole batch's graph is that of one rank alone. */
    *peers = request->share ? (sd_peers){.size = 1} : sd_peers_of(request);
    for (size_t i = 0; status == SURD_OK && i < source->node_count; i++) {
        const sd_node *node = source->nodes[i];
        peers->site = (int)i;
        lowered->has_exchanges |= peers->size > 1 && sd_is_collective(node);
        size_t check = lowered->graph->checks.count;
        status = lower_node(request, lowered->graph, node, map);
        for (; check < lowered->graph->checks.count; check++) {
            sd_range_site *site = &lowered->graph->checks.items[check].site;
            site->id = (int)i + 1;
            site->line = node->line;
            site->place = node->origin.place;
        }
        if (status != SURD_OK) status = sd_locate_error(node);
    }
    for (size_t i = 0; status == SURD_OK && i < source->port_count; i++)
        status = add_port(request, i, map, lowered, plan);
    if (status == SURD_OK) status = guard_updates(source, map, lowered, plan);
    plan->bound_count = plan->buffers.count;
    sd_free(map);
    return status;
}
