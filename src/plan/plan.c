#include "plan/plan.h"

void sd_plan_free(sd_plan *plan) {
    if (!plan) return;
    sd_arena_free(&plan->arena);
    sd_free(plan->buffers.items);
    sd_free(plan->steps.items);
    sd_free(plan->sites.items);
    sd_free(plan);
}
