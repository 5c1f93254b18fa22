/* Turns range checks into ordinary nodes, so that a back end need know nothing of them. */
#include "compile/passes.h"
#include "ops/ops.h"

static const sd_shape fault_shape = {1, {sizeof(sd_fault) / sizeof(int64_t)}};

static surd_value *integer(surd_graph *graph, int64_t number) {
    return sd_scalar_from(graph, SURD_I64, SURD_I64, &number);
}

/* Whether some index is out of range, and if so one that is. A shift that wraps makes the lowest
 * valid index the least int64 and all that are invalid greater, so one reduction tells. */
static surd_value *fails(const sd_range_check *check, surd_value **index) {
    surd_graph *graph = sd_graph(check->indices);
    int64_t low = check->site.is_unsigned ? sd_max(check->low, 0) : check->low;
    surd_value *shift = integer(graph, (int64_t)((uint64_t)INT64_MIN - (uint64_t)low));
    surd_value *most = surd_max_all(surd_add(sd_cast(check->indices, SURD_I64), shift));
    *index = surd_sub(most, shift);
    return surd_greater_equal(most, integer(graph, INT64_MIN + sd_max(check->high - low, 0)));
}

/* `rest` is all of the fault but its index, and must last as long as the plan. */
static surd_value *fault_with(surd_graph *graph, const sd_fault *rest, surd_value *index) {
    static const sd_fault only_index = {.index = 1};
    return surd_add(sd_constant(graph, SURD_I64, &fault_shape, rest),
                    surd_mul(sd_constant(graph, SURD_I64, &fault_shape, &only_index), index));
}

static surd_value *fault_of(const sd_range_check *check, surd_value *index, sd_plan *plan) {
    surd_graph *graph = sd_graph(check->indices);
    sd_fault rest = {.site = check->site.id, .low = check->low, .high = check->high};
    const sd_fault *kept = sd_arena_copy(&plan->arena, &rest, 1, sizeof rest);
    if (!kept || !SD_PUSH(&plan->sites, check->site)) return sd_graph_failed(graph);
    return fault_with(graph, kept, index);
}

/* A bad index on one rank must leave the state alone on all. Even a rank without checks asks, since
 * it may have none only because its tensors are empty. */
static surd_value *share_failure(surd_graph *graph, surd_value **failed, surd_value *record) {
    static const sd_fault of_peer = {.site = SD_FAULT_OF_PEER};
    surd_value *nobody = integer(graph, -1);
    surd_value *own =
        *failed ? surd_where(*failed, integer(graph, graph->peers.rank), nobody) : nobody;
    surd_value *culprit = sd_exchange(own, SD_EXCHANGE_MAX, 0);
    surd_value *any = surd_greater(culprit, nobody);
    surd_value *only_others = *failed ? surd_logical_and(any, surd_logical_not(*failed)) : any;
    *failed = any;
    return surd_where(only_others, fault_with(graph, &of_peer, culprit), record);
}

surd_status sd_lower_checks(sd_lowered *lowered, sd_plan *plan, surd_value **failed) {
    surd_graph *graph = lowered->graph;
    *failed = NULL;
    if (!graph->checks.count && !lowered->has_exchanges) return SURD_OK;
    sd_buffer buffer = {
        .kind = SD_BUFFER_BOUND, .dtype = SURD_I64, .shape = fault_shape, .name = "(index fault)"};
    sd_target target = {.buffer = (int)plan->buffers.count,
                        .layout = sd_layout_dense(&fault_shape),
                        .is_update = true};
    sd_attrs attrs = {.param = {SURD_I64, target.buffer},
                      .window = &(sd_window){.shape = fault_shape},
                      .data = buffer.name};
    target.value = sd_emit(graph, &sd_op_input, 0, NULL, &attrs);
    /* The first check comes last, so that it wins: later ones may fail because of it. */
    for (size_t i = graph->checks.count; i-- > 0;) {
        const sd_range_check *check = &graph->checks.items[i];
        surd_value *index, *is_bad = fails(check, &index);
        target.value = surd_where(is_bad, fault_of(check, index, plan), target.value);
        *failed = *failed ? surd_logical_or(is_bad, *failed) : is_bad;
    }
    if (lowered->has_exchanges) target.value = share_failure(graph, failed, target.value);
    SD_TRY(sd_graph_status(graph));
    plan->has_fault_record = true;
    bool added = SD_PUSH(&plan->buffers, buffer) && SD_PUSH(&lowered->targets, target);
    return added ? SURD_OK : SURD_E_MEMORY;
}
