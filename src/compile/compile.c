#include "compile/split.h"

static surd_status lower(const sd_request *request, sd_lowered *lowered, sd_plan *plan) {
    sd_marking marking = {.request = request};
    lowered->graph = request->share ? sd_marking_graph_new(&marking)
                                    : sd_lowered_graph_new(request->ieee_gradients);
    surd_status status = lowered->graph ? sd_lower(request, lowered, plan) : SURD_E_MEMORY;
    if (status == SURD_OK && request->share) status = sd_take_share(&marking, lowered);
    sd_free(marking.marks.items);
    plan->has_exchanges = lowered->has_exchanges;
    return status;
}

static surd_status run_passes(const sd_request *request, sd_lowered *lowered, sd_plan *plan) {
    SD_TRY(lower(request, lowered, plan));
    SD_TRY(sd_fold_constants(lowered, request->evaluate, &plan->arena));
    if (!request->no_fusion) SD_TRY(sd_move_views(lowered));
    if (plan->has_exchanges) SD_TRY(sd_form_buckets(request->source, lowered));
    SD_TRY(sd_schedule(lowered, request->no_fusion, plan));
    if (plan->has_exchanges) SD_TRY(sd_join_exchanges(plan));
    if (request->chains && !request->no_fusion) SD_TRY(sd_form_chains(plan));
    if (plan->has_exchanges) SD_TRY(sd_await_exchanges(plan));
    return sd_plan_memory(plan);
}

surd_status sd_compile(const sd_request *request, sd_plan **plan) {
    sd_lowered lowered = {0};
    *plan = sd_calloc(1, sizeof **plan);
    surd_status status = *plan ? run_passes(request, &lowered, *plan) : SURD_E_MEMORY;
    surd_graph_free(lowered.graph);
    sd_free(lowered.targets.items);
    sd_free(lowered.sites);
    if (status != SURD_OK) {
        sd_plan_free(*plan);
        *plan = NULL;
    }
    return status;
}
