#include "graph/graph.h"

static bool lies_within(const sd_layout *layout, const sd_shape *memory) {
    int64_t lowest, highest;
    sd_layout_span(layout, &lowest, &highest);
    return lowest >= 0 && highest < sd_shape_count(memory);
}

static const char *pad_problem(const sd_node *node) {
    sd_layout part = sd_pad_layout(node);
    if (node->inputs > 1 && sd_kind(node->in[1]) != SD_OP_PAD) return "continues what is no pad";
    return lies_within(&part, node->out->shape) ? NULL : "leaves its result";
}

static const char *view_problem(const sd_node *node) {
    const surd_value *base = node->in[0];
    if (sd_kind(base) == SD_OP_VIEW) return "is of another view";
    /* An input's views follow the caller's strides, wherever those lead. */
    if (sd_kind(base) == SD_OP_INPUT || sd_shape_count(node->out->shape) == 0) return NULL;
    sd_layout layout = sd_view_layout(node->out);
    return lies_within(&layout, base->shape) ? NULL : "leaves its base";
}

static const char *arithmetic_problem(const sd_node *node) {
    sd_primitive primitive = node->op->primitive;
    bool is_map = node->op->kind == SD_OP_MAP;
    surd_dtype dtype = node->in[node->inputs - 1]->dtype;
    if (is_map && node->inputs != sd_primitives[primitive].operands)
        return "has the wrong number of operands";
    if (sd_is_half(dtype) && !(is_map && primitive <= SD_WHERE)) return "computes in 16 bits";
    for (int i = is_map && primitive == SD_WHERE; i < node->inputs; i++) {
        if (node->in[i]->dtype != dtype) return "mixes dtypes";
        if (sd_shape_count(node->in[i]->shape) == 0) return "has an empty operand";
    }
    return NULL;
}

static const char *problem_of(const sd_node *node) {
    switch (node->op->kind) {
    case SD_OP_COMPOSITE: return "was not lowered";
    case SD_OP_VIEW: return view_problem(node);
    case SD_OP_PAD: return pad_problem(node);
    case SD_OP_MAP:
    case SD_OP_REDUCE:
    case SD_OP_DOT: return arithmetic_problem(node);
    default: return NULL;
    }
}

surd_status sd_check_lowered(const surd_graph *graph) {
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const sd_node *node = graph->nodes.items[id];
        const char *problem = problem_of(node);
        if (problem)
            return sd_fail(SURD_E_INTERNAL, "internal error: a %s %s", node->op->info.name,
                           problem);
    }
    return SURD_OK;
}
