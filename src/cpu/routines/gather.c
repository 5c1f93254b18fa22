/* The gather routine. It only moves bits, so it goes by the size of an element. */
#include "cpu/routines/indexing.h"

#include <string.h>

enum { SHORTEST_RUN_BYTES = 24, ROWS_AHEAD = 8, LINES_AHEAD = 4 };

/* An axis of the result. Along the indexed one, x has stride 0: the index does the moving. */
typedef struct {
    int64_t extent, x, indices;
} axis;

typedef struct {
    int rank;                     /* at least 2 */
    axis axes[SURD_MAX_RANK + 1]; /* innermost first */
    int64_t extent, pitch;        /* of x, on the indexed axis */
    int64_t size;
    sd_cut rows, columns;
    int threads;
} gather;

/* Part of the last two axes. */
typedef struct {
    char *result;
    const char *x;
    const int64_t *indices;
    int64_t rows, columns;
} block;

static const char *row_of(const gather *g, const block *b, int64_t row) {
    int64_t place = sd_index_place(b->indices[row * g->axes[1].indices], g->extent);
    return b->x + (row * g->axes[1].x + place * g->pitch) * g->size;
}

static void copy_runs(const gather *g, block b) {
    int64_t bytes = b.columns * g->size, row_bytes = g->axes[0].extent * g->size;
    int64_t fetched = sd_min(bytes, (int64_t)LINES_AHEAD * SD_ALIGNMENT);
    for (int64_t row = 0; row < b.rows; row++) {
        const char *later = row_of(g, &b, sd_min(row + ROWS_AHEAD, b.rows - 1));
        for (int64_t at = 0; at < fetched; at += SD_ALIGNMENT) __builtin_prefetch(later + at);
        memcpy(b.result + row * row_bytes, row_of(g, &b, row), (size_t)bytes);
    }
}

static inline __attribute__((always_inline)) void copy_elements(const gather *g, block b,
                                                                int64_t size) {
    const axis along = g->axes[0], down = g->axes[1];
    const int64_t extent = g->extent, pitch = g->pitch;
    bool is_plain = !along.x && along.indices == 1 && pitch == 1;
    /* The processor cannot foresee a row that is read out of order, though most of it is needed. */
    bool reads_most = is_plain && down.x && extent * size <= b.columns * SD_ALIGNMENT;
    const int64_t fetched = reads_most ? extent * size : 0;
    for (int64_t row = 0; row < b.rows; row++) {
        char *to = b.result + row * along.extent * size;
        const char *from = b.x + row * down.x * size;
        const int64_t *indices = b.indices + row * down.indices;
        for (int64_t at = 0; row + 1 < b.rows && at < fetched; at += SD_ALIGNMENT)
            __builtin_prefetch(from + down.x * size + at);
        for (int64_t i = 0; is_plain && i < b.columns; i++)
            memcpy(to + i * size, from + sd_index_place(indices[i], extent) * size, (size_t)size);
        for (int64_t i = 0; !is_plain && i < b.columns; i++) {
            int64_t place = sd_index_place(indices[i * along.indices], extent);
            memcpy(to + i * size, from + (i * along.x + place * pitch) * size, (size_t)size);
        }
    }
}

static void copy_block(const gather *g, block b) {
    if (!g->axes[0].indices && g->axes[0].x == 1 && b.columns * g->size >= SHORTEST_RUN_BYTES) {
        copy_runs(g, b);
        return;
    }
    switch (g->size) {
    case 1: copy_elements(g, b, 1); break;
    case 2: copy_elements(g, b, 2); break;
    case 4: copy_elements(g, b, 4); break;
    default: copy_elements(g, b, 8);
    }
}

static void gather_task(void *context, int64_t task, int worker) {
    (void)worker;
    const sd_routine_call *call = context;
    const gather *g = call->work;
    sd_span columns = sd_next_span(&g->columns, &task), rows = sd_next_span(&g->rows, &task);
    for (int64_t row = rows.first, end = row + rows.count, count; row < end; row += count) {
        int64_t x = columns.first * g->axes[0].x, indices = columns.first * g->axes[0].indices;
        for (int64_t i = 1, rest = row; i < g->rank; rest /= g->axes[i++].extent) {
            x += rest % g->axes[i].extent * g->axes[i].x;
            indices += rest % g->axes[i].extent * g->axes[i].indices;
        }
        count = sd_min(end - row, g->axes[1].extent - row % g->axes[1].extent);
        int64_t result = row * g->axes[0].extent + columns.first;
        copy_block(g, (block){(char *)call->arrays[2] + result * g->size,
                              (const char *)call->arrays[0] + x * g->size,
                              (const int64_t *)call->arrays[1] + indices, count, columns.count});
    }
}

static void run_gather(const void *work, void *const *arrays, void *scratch) {
    const gather *g = work;
    sd_pool_run(g->threads, g->rows.count * g->columns.count, gather_task,
                &(sd_routine_call){work, arrays, scratch});
}

static void add_axis(gather *g, axis next) {
    if (next.extent == 1) return;
    axis *last = &g->axes[g->rank ? g->rank - 1 : 0];
    if (g->rank && next.x == last->x * last->extent && next.indices == last->indices * last->extent)
        last->extent *= next.extent;
    else
        g->axes[g->rank++] = next;
}

bool sd_plan_gather(const sd_cpu_context *context, const sd_routine *routine, int threads,
                    sd_routine_job *job) {
    const sd_layout *x = &routine->arrays[0].layout, *indices = &routine->arrays[1].layout;
    int64_t indexed = ((const sd_gather_settings *)routine->settings)->axis;
    int64_t count = sd_shape_count(&indices->shape);
    gather g = {.extent = x->shape.dims[indexed],
                .pitch = x->strides[indexed],
                .size = (int64_t)surd_dtype_size(routine->arrays[0].dtype)};
    for (int64_t i = indices->shape.rank - 1; i >= 0; i--)
        add_axis(&g, (axis){indices->shape.dims[i], i == indexed ? 0 : x->strides[i],
                            indices->strides[i]});
    while (g.rank < 2) g.axes[g.rank++] = (axis){.extent = 1};
    /* An element that has an index of its own costs several that are part of a run. */
    int64_t cost = g.axes[0].indices ? 4 : 1;
    g.columns = sd_cut_by(g.axes[0].extent, SD_TASK_ELEMENTS / cost);
    g.rows = sd_cut_by(count / g.axes[0].extent, SD_TASK_ELEMENTS / cost / g.columns.length);
    g.threads = sd_threads_for(threads, count * cost);
    job->run = run_gather;
    return sd_keep_work(context, &g, sizeof g, job);
}
