/* A routine, as a job. */
#include "cpu/routines/routine.h"

bool sd_plan_routine(const sd_cpu_context *context, const sd_routine *routine, int threads,
                     sd_routine_job *job) {
    static sd_routine_planner *const planners[SD_ROUTINE_COUNT] = {
        [SD_IOTA] = sd_plan_iota,
        [SD_GATHER] = sd_plan_gather,
        [SD_SCATTER_ADD] = sd_plan_scatter_add,
        [SD_CUMSUM] = sd_plan_cumsum,
        [SD_ARGSORT] = sd_plan_argsort,
        [SD_CONV] = sd_plan_conv,
        [SD_CONV_TRANSPOSE] = sd_plan_conv,
        [SD_CONV_WEIGHT_GRAD] = sd_plan_conv,
        [SD_MAX_POOL] = sd_plan_pooling,
        [SD_POOL_PICK] = sd_plan_pooling,
        [SD_POOL_PLACE] = sd_plan_pooling,
        [SD_RANDOM] = sd_plan_random,
    };
    *job = (sd_routine_job){0};
    return planners[routine->kind](context, routine, threads, job);
}

typedef struct {
    const sd_step *step;
    sd_routine_job routine;
} whole_routine;

static void run_routine(const void *work, void *const *buffers, void *scratch) {
    const whole_routine *whole = work;
    void *arrays[SD_MAX_OPERANDS + SD_MAX_RESULTS];
    for (int i = 0; i < whole->step->access_count; i++)
        arrays[i] =
            (char *)buffers[whole->step->accesses[i].buffer] + sd_array_start(whole->step, i);
    whole->routine.run(whole->routine.work, arrays, scratch);
}

bool sd_prepare_routine(const sd_cpu_context *context, size_t step, sd_job *job) {
    whole_routine *whole = sd_arena_alloc(context->arena, 1, sizeof *whole);
    if (!whole) return false;
    whole->step = &context->plan->steps.items[step];
    if (!sd_plan_routine(context, &whole->step->routine, context->options->threads,
                         &whole->routine))
        return false;
    *job = (sd_job){run_routine, whole, whole->routine.scratch_bytes, 1, "routine"};
    return true;
}
