/* The cumsum routine. Sums run in order, in float64, and are rounded as they are stored.
 *
 * A few long rows are cut into pieces, by their shape alone. One pass takes the pieces' totals, and
 * the next adds to each piece's sums all that came before it. */
#include "cpu/routines/indexing.h"

#include <string.h>

enum {
    PIECE = 4000, /* not a power of two, at which pieces would compete for the cache's sets */
    PIECES_PER_TASK = 8,
    LONG_ROW = 1 << 16,
    FEW_ROWS = 16,
    FEWEST_COLUMNS = 16,
    ROW_GROUP = 4
};

typedef struct {
    const sd_indexing_kernels *kernels;
    int64_t size, slab;
    int64_t length, step;     /* of a line. An exclusive sum leaves out the last term. */
    int64_t first, first_sum; /* where in a slab a line starts, and where its sums do */
    bool is_exclusive, is_float;
    sd_cut outer, columns;
    sd_cut pieces; /* the whole ones of a row; its extent is 0 if rows are not cut */
    int threads;
} scan;

static sd_scan_block block_at(const sd_routine_call *call, int64_t at, int64_t lines,
                              int64_t line_stride, int64_t length) {
    const scan *s = call->work;
    return (sd_scan_block){(char *)call->arrays[1] + (at + s->first_sum) * s->size,
                           (const char *)call->arrays[0] + (at + s->first) * s->size,
                           lines,
                           length,
                           line_stride,
                           s->step};
}

static void start_with_zeros(const sd_routine_call *call, sd_span outer, sd_span columns) {
    const scan *s = call->work;
    for (int64_t o = outer.first; s->is_exclusive && o < outer.first + outer.count; o++)
        memset((char *)call->arrays[1] + (o * s->slab + s->first + columns.first) * s->size, 0,
               (size_t)(columns.count * s->size));
}

static void scan_task(void *context, int64_t task, int worker) {
    (void)worker;
    const sd_routine_call *call = context;
    const scan *s = call->work;
    sd_span columns = sd_next_span(&s->columns, &task), outer = sd_next_span(&s->outer, &task);
    start_with_zeros(call, outer, columns);
    if (s->length == 0) return;
    if (s->columns.extent == 1) {
        sd_scan_block rows = block_at(call, outer.first * s->slab, outer.count, s->slab, s->length);
        s->kernels->scan_rows(&rows, NULL);
        return;
    }
    for (int64_t o = outer.first; o < outer.first + outer.count; o++) {
        sd_scan_block block =
            block_at(call, o * s->slab + columns.first, columns.count, 1, s->length);
        if (columns.count <= ROW_GROUP)
            s->kernels->scan_rows(&block, NULL);
        else
            s->kernels->scan_columns(&block);
    }
}

static void run_scan(const void *work, void *const *arrays, void *scratch) {
    const scan *s = work;
    sd_pool_run(s->threads, s->outer.count * s->columns.count, scan_task,
                &(sd_routine_call){work, arrays, scratch});
}

/* The scratch has a total for each whole piece of each row. */
static sd_total *totals_of(const sd_routine_call *call, int64_t row) {
    return (sd_total *)call->scratch + row * ((const scan *)call->work)->pieces.extent;
}

static sd_scan_block pieces_of(const sd_routine_call *call, int64_t task, sd_total **totals) {
    const scan *s = call->work;
    sd_span pieces = sd_next_span(&s->pieces, &task);
    *totals = totals_of(call, task) + pieces.first;
    return block_at(call, task * s->slab + pieces.first * PIECE * s->step, pieces.count,
                    PIECE * s->step, PIECE);
}

static void total_task(void *context, int64_t task, int worker) {
    (void)worker;
    const sd_routine_call *call = context;
    sd_total *totals;
    sd_scan_block block = pieces_of(call, task, &totals);
    ((const scan *)call->work)->kernels->total_rows(&block, totals);
}

static void piece_task(void *context, int64_t task, int worker) {
    (void)worker;
    const sd_routine_call *call = context;
    sd_total *starts;
    sd_scan_block block = pieces_of(call, task, &starts);
    ((const scan *)call->work)->kernels->scan_rows(&block, starts);
}

/* Turns a row's totals into what comes before each piece, and finishes its end. */
static void carry(const sd_routine_call *call, int64_t row) {
    const scan *s = call->work;
    sd_total *totals = totals_of(call, row), before = {.integer = 0};
    if (s->is_float) before.real = -0.0;
    for (int64_t i = 0; i < s->pieces.extent; i++) {
        sd_total own = totals[i];
        totals[i] = before;
        if (s->is_float)
            before.real += own.real;
        else
            before.integer += own.integer;
    }
    int64_t done = s->pieces.extent * PIECE;
    if (done == s->length) return;
    sd_scan_block rest = block_at(call, row * s->slab + done * s->step, 1, 0, s->length - done);
    s->kernels->scan_rows(&rest, &before);
}

static void run_in_pieces(const void *work, void *const *arrays, void *scratch) {
    const scan *s = work;
    sd_routine_call call = {work, arrays, scratch};
    int64_t rows = s->outer.extent;
    start_with_zeros(&call, (sd_span){0, rows}, (sd_span){0, 1});
    sd_pool_run(s->threads, rows * s->pieces.count, total_task, &call);
    for (int64_t row = 0; row < rows; row++) carry(&call, row);
    sd_pool_run(s->threads, rows * s->pieces.count, piece_task, &call);
}

static void cut_slabs(scan *s, const int64_t *dims) {
    int64_t parts = sd_ceil_div(s->threads, dims[0]);
    int64_t width = sd_ceil_div(dims[2], parts * FEWEST_COLUMNS) * FEWEST_COLUMNS;
    int64_t group = dims[2] == 1 ? ROW_GROUP : 1;
    s->columns = sd_cut_by(dims[2], sd_min(width, SD_MOST_SCAN_COLUMNS));
    s->outer = sd_cut_by(dims[0], sd_ceil_div(SD_TASK_ELEMENTS / 2, s->slab * group) * group);
}

bool sd_plan_cumsum(const sd_cpu_context *context, const sd_routine *routine, int threads,
                    sd_routine_job *job) {
    const sd_scan_settings *settings = routine->settings;
    surd_dtype dtype = routine->arrays[0].dtype;
    const int64_t *dims = routine->arrays[0].layout.shape.dims;
    scan s = {.kernels = context->kernels->indexing[dtype],
              .size = (int64_t)surd_dtype_size(dtype),
              .slab = dims[1] * dims[2],
              .length = dims[1] - settings->exclusive,
              .step = settings->reverse ? -dims[2] : dims[2],
              .first = settings->reverse ? (dims[1] - 1) * dims[2] : 0,
              .is_exclusive = settings->exclusive,
              .is_float = sd_is_float(dtype),
              .threads = sd_threads_for(threads, 2 * dims[0] * dims[1] * dims[2])};
    s.first_sum = s.first + settings->exclusive * s.step;
    cut_slabs(&s, dims);
    job->run = run_scan;
    if (dims[2] == 1 && dims[0] < FEW_ROWS && s.length >= LONG_ROW) {
        s.pieces = sd_cut_by(s.length / PIECE, PIECES_PER_TASK);
        job->scratch_bytes = (size_t)(dims[0] * s.pieces.extent) * sizeof(sd_total);
        job->run = run_in_pieces;
    }
    return sd_keep_work(context, &s, sizeof s, job);
}
