/* Constant folding. All that can be folded is computed by one plan of its own, and the graph is
 * then built again around the results, which lets the simplifier use them. */
#include "compile/passes.h"
#include "ops/ops.h"

/* A result may be this many elements larger than the constants that it comes from. */
enum { MOST_GROWTH = 1 << 16 };
/* And an operand this many, or preparing would do the work of a run. */
enum { MOST_BROADCAST = 1 << 20 };

/* By node id: the size of the largest constant below a foldable node; 0 if it is not foldable. */
static int64_t *find_foldable(const surd_graph *graph) {
    int64_t *sizes = sd_calloc(graph->nodes.count, sizeof *sizes);
    for (size_t id = 0; sizes && id < graph->nodes.count; id++) {
        const sd_node *node = graph->nodes.items[id];
        int64_t count = sd_shape_count(node->out->shape);
        int64_t largest =
            node->op->kind == SD_OP_CONSTANT ? count : node->op->kind == SD_OP_ROUTINE;
        bool foldable = !sd_is_exchange(node);
        for (int i = 0; i < node->inputs; i++) {
            foldable &= sizes[node->in[i]->node->id] > 0;
            largest = sd_max(largest, sizes[node->in[i]->node->id]);
        }
        for (int i = 0; node->op->kind != SD_OP_VIEW && i < node->inputs; i++)
            foldable &= sd_shape_count(node->in[i]->shape) <= largest + MOST_BROADCAST;
        if (foldable && (node->op->kind == SD_OP_VIEW || count <= largest + MOST_GROWTH))
            sizes[id] = largest;
    }
    /* A chain of pads is folded whole or not at all. */
    for (size_t id = graph->nodes.count; sizes && id-- > 0;) {
        const sd_node *before = sd_pad_before(graph->nodes.items[id]);
        if (before && !sizes[id]) sizes[before->id] = 0;
    }
    return sizes;
}

typedef struct {
    const int64_t *foldable;
    const bool *needed;
    void **results; /* by value id */
    surd_value **map;
    sd_lowered job;
    sd_plan *plan;
    SD_ARRAY(void *) addresses;
    sd_arena *arena;
} folder;

static bool want(folder *f, surd_value *used) {
    surd_value *value = sd_view_base(used);
    if (!f->foldable[value->node->id] || sd_kind(value) == SD_OP_CONSTANT || f->results[value->id])
        return true;
    sd_buffer buffer = {.kind = SD_BUFFER_BOUND, .dtype = value->dtype, .shape = *value->shape};
    sd_target target = {value, (int)f->plan->bound_count++, sd_layout_dense(value->shape), false};
    f->results[value->id] = sd_arena_alloc(f->arena, sd_buffer_bytes(&buffer), 1);
    return f->results[value->id] && SD_PUSH(&f->addresses, f->results[value->id]) &&
           SD_PUSH(&f->job.targets, target) && SD_PUSH(&f->plan->buffers, buffer);
}

/* Only the values that something unfoldable uses are kept. */
static bool find_wanted(folder *f, const sd_lowered *lowered) {
    for (size_t id = 0; id < lowered->graph->nodes.count; id++) {
        const sd_node *node = lowered->graph->nodes.items[id];
        for (int i = 0; f->needed[id] && !f->foldable[id] && i < node->inputs; i++)
            if (!want(f, node->in[i])) return false;
    }
    for (size_t i = 0; i < lowered->targets.count; i++)
        if (!want(f, lowered->targets.items[i].value)) return false;
    return true;
}

static surd_status rebuild_node(const folder *f, surd_graph *graph, const sd_node *node) {
    sd_op_kind kind = node->op->kind;
    /* A view of what was folded away is not needed either. */
    if (kind == SD_OP_VIEW ? f->map[node->in[0]->id] != NULL
                           : !f->foldable[node->id] || kind == SD_OP_CONSTANT)
        sd_rebuild_node(graph, node, f->map);
    for (int i = 0; i < sd_result_count(node->op); i++) {
        const surd_value *value = &node->out[i];
        if (f->results[value->id])
            f->map[value->id] =
                sd_constant(graph, value->dtype, value->shape, f->results[value->id]);
    }
    return sd_graph_status(graph);
}

static surd_status fold(folder *f, sd_lowered *lowered, sd_evaluate_fn evaluate) {
    surd_graph *old = lowered->graph;
    size_t node_count = old->nodes.count;
    if (!find_wanted(f, lowered)) return SURD_E_MEMORY;
    if (f->job.targets.count == 0) return SURD_OK;
    SD_TRY(sd_schedule(&f->job, false, f->plan));
    SD_TRY(sd_plan_memory(f->plan));
    SD_TRY(evaluate(f->plan, f->addresses.items));

    surd_graph *graph = sd_lowered_graph_new(old->ieee_gradients);
    surd_status status = graph ? SURD_OK : SURD_E_MEMORY;
    for (size_t id = 0; status == SURD_OK && id < node_count; id++)
        if (f->needed[id]) status = rebuild_node(f, graph, old->nodes.items[id]);
    if (status != SURD_OK) {
        surd_graph_free(graph);
        return status;
    }
    sd_replace_graph(lowered, graph, f->map);
    return SURD_OK;
}

surd_status sd_fold_constants(sd_lowered *lowered, sd_evaluate_fn evaluate, sd_arena *arena) {
    size_t values = (size_t)lowered->graph->value_count;
    int64_t *foldable = find_foldable(lowered->graph);
    bool *needed = sd_needed_nodes(lowered);
    folder f = {.foldable = foldable,
                .needed = needed,
                .results = sd_calloc(values, sizeof(void *)),
                .map = sd_calloc(values, sizeof(surd_value *)),
                .job = {.graph = lowered->graph},
                .plan = sd_calloc(1, sizeof(sd_plan)),
                .arena = arena};
    bool ready = foldable && needed && f.results && f.map && f.plan;
    surd_status status = ready ? fold(&f, lowered, evaluate) : SURD_E_MEMORY;
    sd_free(foldable);
    sd_free(needed);
    sd_free(f.results);
    sd_free(f.map);
    sd_free(f.job.targets.items);
    sd_free(f.addresses.items);
    sd_plan_free(f.plan);
    return status;
}
