#include "cuda/emit/routine.h"

static bool emit_step(sd_generator *g, const sd_step *step, sd_cuda_step *emitted) {
    sd_cuda_module *module = g->module;
    g->launches.count = g->scratch_bytes = 0;
    bool ok = step->kind == SD_STEP_DOT       ? sd_gen_dot(g, step)
              : step->kind == SD_STEP_ROUTINE ? sd_gen_routine(g, step)
                                              : sd_gen_loop(g, step);
    sd_arena_free(&g->step_arena);
    g->step_arena = (sd_arena){0};
    if (!ok || !g->launches.count) return ok;
    if (g->scratch_bytes > module->scratch_bytes) module->scratch_bytes = g->scratch_bytes;
    emitted->launch_count = (int)g->launches.count;
    emitted->launches = sd_arena_copy(&module->arena, g->launches.items, g->launches.count,
                                      sizeof *g->launches.items);
    return emitted->launches != NULL;
}

static bool join_source(const sd_generator *g) {
    if (g->functions.failed || g->kernels.failed) return false;
    if (!g->module->kernels.count) return true;
    sd_string source = {0};
    sd_gen_prelude(&source);
    sd_string_append(&source, g->functions.text.items, g->functions.text.count);
    sd_string_append(&source, g->kernels.text.items, g->kernels.text.count);
    g->module->source = sd_string_finish(&source);
    return g->module->source != NULL;
}

surd_status sd_cuda_emit(const sd_plan *plan, sd_cuda_dot_filter runs_elsewhere,
                         sd_cuda_module *module) {
    *module = (sd_cuda_module){0};
    sd_generator g = {.plan = plan, .module = module};
    module->steps = sd_arena_alloc(&module->arena, plan->steps.count, sizeof *module->steps);
    bool ok = module->steps != NULL;
    for (size_t i = 0; ok && i < plan->steps.count; i++) {
        const sd_step *step = &plan->steps.items[i];
        if (step->kind == SD_STEP_DOT && runs_elsewhere && runs_elsewhere(&step->dot)) continue;
        ok = emit_step(&g, step, &module->steps[i]);
    }
    ok = ok && join_source(&g);

    sd_free(g.functions.text.items);
    sd_free(g.kernels.text.items);
    sd_table_free(&g.known_functions);
    sd_table_free(&g.known_kernels);
    sd_free(g.tables.items);
    sd_free(g.launches.items);
    sd_arena_free(&g.arena);
    if (ok) return SURD_OK;
    sd_cuda_module_free(module);
    return sd_failure();
}

void sd_cuda_module_free(sd_cuda_module *module) {
    sd_free(module->source);
    sd_free(module->kernels.items);
    sd_arena_free(&module->arena);
    *module = (sd_cuda_module){0};
}
