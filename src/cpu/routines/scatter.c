/* The scatter-add routine. Each task owns a box of the result, and goes through all the terms that
 * may land there in their order, so how the result is cut changes no bit. */
#include "cpu/routines/indexing.h"

#include <string.h>

enum { FEWEST_COLUMNS = 64, ROW_COLUMNS = 8 };

typedef struct {
    const sd_routine_array *arrays;
    const sd_indexing_kernels *kernels;
    sd_copy_fn copy;
    int64_t size;
    int64_t x_step; /* 0 if x is one number */
    sd_cut outer, places, columns;
    int threads;
} scatter;

static void copy_start(const sd_routine_call *call, sd_span outer, sd_span places,
                       sd_span columns) {
    const scatter *s = call->work;
    int64_t width = s->columns.extent;
    int64_t at = (outer.first * s->places.extent + places.first) * width + columns.first;
    /* A task with several outer indices has all of their places. */
    sd_block block = {outer.count * places.count, columns.count, width, 1,
                      width * s->x_step,          s->x_step};
    if (columns.count == width) block.columns *= block.rows, block.rows = 1;
    s->copy((char *)call->arrays[3] + at * s->size,
            (const char *)call->arrays[0] + at * s->x_step * s->size, &block);
}

static void scatter_task(void *context, int64_t task, int worker) {
    (void)worker;
    const sd_routine_call *call = context;
    const scatter *s = call->work;
    sd_span columns = sd_next_span(&s->columns, &task), places = sd_next_span(&s->places, &task);
    sd_span outer = sd_next_span(&s->outer, &task);
    copy_start(call, outer, places, columns);

    const int64_t *by_index = s->arrays[1].layout.strides, *by_value = s->arrays[2].layout.strides;
    int64_t slab = s->places.extent * s->columns.extent;
    int64_t value = outer.first * by_value[0] + columns.first * by_value[2];
    sd_scatter_block block = {
        .result = (char *)call->arrays[3] + (outer.first * slab + columns.first) * s->size,
        .indices = (const int64_t *)call->arrays[1] + outer.first * by_index[0] +
                   columns.first * by_index[2],
        .values = (const char *)call->arrays[2] + value * s->size,
        .box = {outer.count, s->arrays[1].layout.shape.dims[1], columns.count},
        .result_strides = {slab, s->columns.extent},
        .extent = s->places.extent,
        .first = places.first,
        .end = places.first + places.count};
    memcpy(block.index_strides, by_index, sizeof block.index_strides);
    memcpy(block.value_strides, by_value, sizeof block.value_strides);
    s->kernels->scatter_add(&block);
}

static void run_scatter(const void *work, void *const *arrays, void *scratch) {
    const scatter *s = work;
    sd_pool_run(s->threads, s->outer.count * s->places.count * s->columns.count, scatter_task,
                &(sd_routine_call){work, arrays, scratch});
}

/* Columns share the work evenly whatever the indices are. Places do not, and each task then reads
 * every index, which pays only if an index stands for a row, or the result is the larger part. */
static void share_slabs(scatter *s, int64_t terms, int64_t parts) {
    int64_t extent = s->places.extent, width = s->columns.extent;
    bool adds_rows = s->arrays[1].layout.strides[2] == 0 && width >= ROW_COLUMNS;
    bool is_sparse = extent > terms;
    if (width >= parts * FEWEST_COLUMNS && !(adds_rows && is_sparse)) {
        int64_t line = SD_ALIGNMENT / s->size;
        s->columns = sd_cut_by(width, sd_ceil_div(width, parts * line) * line);
    } else if (adds_rows || is_sparse) {
        s->places = sd_cut_by(extent, sd_ceil_div(extent, parts));
    }
}

bool sd_plan_scatter_add(const sd_cpu_context *context, const sd_routine *routine, int threads,
                         sd_routine_job *job) {
    const sd_routine_array *x = &routine->arrays[0];
    const int64_t *dims = x->layout.shape.dims, terms = routine->arrays[1].layout.shape.dims[1];
    size_t size = surd_dtype_size(x->dtype);
    int64_t slab_work = (dims[1] + 2 * terms) * dims[2];
    scatter s = {.arrays = routine->arrays,
                 .kernels = context->kernels->indexing[x->dtype],
                 .copy = context->kernels->copy[size],
                 .size = (int64_t)size,
                 .x_step = sd_layout_is_dense(&x->layout),
                 .outer = sd_cut_by(dims[0], SD_TASK_ELEMENTS / slab_work),
                 .places = sd_cut_by(dims[1], dims[1]),
                 .columns = sd_cut_by(dims[2], dims[2]),
                 .threads = sd_threads_for(threads, dims[0] * slab_work)};
    if (s.outer.length == 1 && dims[0] < s.threads)
        share_slabs(&s, terms, sd_ceil_div(s.threads, dims[0]));
    job->run = run_scatter;
    return sd_keep_work(context, &s, sizeof s, job);
}
