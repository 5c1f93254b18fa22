/* What the routines that pick, accumulate and order elements share. */
#ifndef SD_CPU_ROUTINES_INDEXING_H
#define SD_CPU_ROUTINES_INDEXING_H

#include "cpu/indexing_kernels.h"
#include "cpu/pool.h"
#include "cpu/routines/routine.h"
#include "graph/indexing.h"

/* Work that takes about as long as copying this many elements is worth a task, and a thread. */
enum { SD_TASK_ELEMENTS = 1 << 15 };

static inline int sd_threads_for(int threads, int64_t elements) {
    return (int)sd_max(1, sd_min(threads, elements / SD_TASK_ELEMENTS));
}

/* An axis, cut into `count` ranges that have `length` points, but for the last. */
typedef struct {
    int64_t extent, length, count;
} sd_cut;

static inline sd_cut sd_cut_by(int64_t extent, int64_t length) {
    length = sd_max(1, sd_min(length, extent));
    return (sd_cut){extent, length, sd_ceil_div(extent, length)};
}

typedef struct {
    int64_t first, count;
} sd_span;

/* Takes the cut's digit off a task's number, and gives that range. */
static inline sd_span sd_next_span(const sd_cut *cut, int64_t *task) {
    int64_t first = *task % cut->count * cut->length;
    *task /= cut->count;
    return (sd_span){first, sd_min(cut->length, cut->extent - first)};
}

/* What a task gets as its context. */
typedef struct {
    const void *work;
    void *const *arrays;
    void *scratch;
} sd_routine_call;

static inline bool sd_keep_work(const sd_cpu_context *context, const void *work, size_t size,
                                sd_routine_job *job) {
    job->work = sd_arena_copy(context->arena, work, 1, size);
    return job->work != NULL;
}

#endif
