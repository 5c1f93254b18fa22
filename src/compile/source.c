#include "compile/compile.h"

static bool take_nodes(const surd_graph *graph, sd_source *source) {
    bool *live = sd_live_nodes(graph);
    if (!live) return false;
    source->nodes = sd_arena_alloc(&source->arena, graph->nodes.count, sizeof(sd_node *));
    source->needed = sd_arena_alloc(&source->arena, source->input_count, sizeof(bool));
    bool taken = source->nodes && source->needed;
    for (size_t id = 0; taken && id < graph->nodes.count; id++) {
        const sd_node *node = graph->nodes.items[id];
        if (!live[id]) continue;
        source->nodes[source->node_count++] = node;
        if (node->op->kind == SD_OP_INPUT) source->needed[node->attrs.param[1]] = true;
    }
    sd_free(live);
    return taken;
}

surd_status sd_source_take(const surd_graph *graph, sd_source *source) {
    size_t inputs = graph->inputs.list.count, outputs = graph->outputs.list.count;
    *source = (sd_source){.value_count = graph->value_count,
                          .input_count = inputs,
                          .port_count = inputs + outputs,
                          .dim_count = graph->dims.entries.count};
    source->ports = sd_arena_alloc(&source->arena, source->port_count, sizeof(sd_port));
    source->dims = sd_arena_copy(&source->arena, graph->dims.entries.items, source->dim_count,
                                 sizeof(sd_dim_entry *));
    if (!source->ports || !source->dims || !take_nodes(graph, source)) {
        sd_arena_free(&source->arena);
        return SURD_E_MEMORY;
    }
    for (size_t i = 0; i < source->port_count; i++)
        source->ports[i] =
            i < inputs ? *graph->inputs.list.items[i] : *graph->outputs.list.items[i - inputs];
    /* Only the count of references changes. */
    source->graph = (surd_graph *)graph;
    atomic_fetch_add(&source->graph->references, 1);
    return SURD_OK;
}

void sd_source_free(sd_source *source) {
    surd_graph_free(source->graph);
    sd_arena_free(&source->arena);
}
