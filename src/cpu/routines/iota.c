#include "cpu/pool.h"
#include "cpu/routines/routine.h"

enum { TASK_ELEMENTS = 1 << 16 };

typedef struct {
    int64_t count;
    int threads;
    int64_t *result; /* of a run */
} iota;

static void count_up(void *context, int64_t task, int worker) {
    (void)worker;
    const iota *job = context;
    int64_t *result = job->result, end = sd_min(job->count, (task + 1) * TASK_ELEMENTS);
    for (int64_t i = task * TASK_ELEMENTS; i < end; i++) result[i] = i;
}

static void run_iota(const void *work, void *const *arrays, void *scratch) {
    (void)scratch;
    iota job = *(const iota *)work;
    job.result = arrays[0];
    sd_pool_run(job.threads, sd_ceil_div(job.count, TASK_ELEMENTS), count_up, &job);
}

bool sd_plan_iota(const sd_cpu_context *context, const sd_routine *routine, int threads,
                  sd_routine_job *job) {
    iota work = {.count = sd_shape_count(&routine->arrays[0].layout.shape), .threads = threads};
    job->run = run_iota;
    job->work = sd_arena_copy(context->arena, &work, 1, sizeof work);
    return job->work != NULL;
}
