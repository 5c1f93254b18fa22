#include "cpu/routines/random.h"

#include "cpu/pool.h"
#include "cpu/routines/routine.h"

#include <string.h>

enum { TASK_BLOCKS = 1 << 12 };

typedef struct {
    const sd_routine *routine;
    const struct sd_random_kernels *kernels;
    int64_t count, per_task, size;
    int threads;
    /* Of a run. */
    sd_draw draw;
    char *result;
} drawing;

static void draw_part(void *context, int64_t task, int worker) {
    (void)worker;
    const drawing *job = context;
    int64_t start = task * job->per_task;
    sd_draw draw = job->draw;
    draw.first += (uint64_t)task * TASK_BLOCKS;
    job->kernels->draw(job->result + start * job->size, sd_min(job->per_task, job->count - start),
                       &draw);
}

static void run_random(const void *work, void *const *arrays, void *scratch) {
    (void)scratch;
    drawing job = *(const drawing *)work;
    uint64_t *operands[] = {&job.draw.key, &job.draw.first, &job.draw.threshold};
    int count = job.routine->operand_count;
    for (int i = 0; i < count && i < (int)SD_COUNT(operands); i++)
        memcpy(operands[i], arrays[i], sizeof(uint64_t));
    job.result = arrays[count];
    sd_pool_run(job.threads, sd_ceil_div(job.count, job.per_task), draw_part, &job);
}

bool sd_plan_random(const sd_cpu_context *context, const sd_routine *routine, int threads,
                    sd_routine_job *job) {
    const sd_routine_array *result = &routine->arrays[routine->operand_count];
    int64_t size = (int64_t)surd_dtype_size(result->dtype);
    drawing work = {.routine = routine,
                    .kernels = context->kernels->random[result->dtype],
                    .count = sd_shape_count(&result->layout.shape),
                    .per_task = (int64_t)TASK_BLOCKS * SD_PHILOX_WORDS / (size > 4 ? 2 : 1),
                    .size = size,
                    .threads = threads,
                    .draw.settings = *(const sd_random_settings *)routine->settings};
    job->run = run_random;
    job->work = sd_arena_copy(context->arena, &work, 1, sizeof work);
    return job->work != NULL;
}
