/* A step is cut into pieces for surd's pool, and oneDNN does each on one thread. Threads of its own
 * would spin on the cores that the pool needs for the next step, might flush denormals, and would
 * hang after a fork. */
#include "cpu/onednn/job.h"

#include "cpu/onednn/match.h"
#include "cpu/onednn/trial.h"
#include "cpu/pool.h"

#include <stdatomic.h>

/* What a piece should have to be worth a call. Those of a loop also stay in cache for rsqrt. */
enum { LEAST_PRODUCTS = 1 << 18, LOOP_ELEMENTS = 1 << 16 };

typedef struct {
    sd_dnnl_call first, invert;
} piece;

struct sd_dnnl_work {
    sd_dnnl_work *next;
    sd_dnnl_match match;
    piece usual, last; /* the last may be smaller */
    int64_t piece_count;
    int64_t steps[SD_DNNL_ARRAYS]; /* from one piece to the next, in elements */
    int threads;
    size_t scratch_bytes; /* of each thread */
    sd_job own;           /* takes over if oneDNN fails in a run */
};

typedef struct {
    const sd_dnnl_work *work;
    float *data[SD_DNNL_ARRAYS];
    char *scratch;
    atomic_bool failed;
} execution;

static void run_piece(void *context, int64_t index, int worker) {
    execution *e = context;
    const sd_dnnl_work *w = e->work;
    const piece *p = index == w->piece_count - 1 ? &w->last : &w->usual;
    float *data[SD_DNNL_ARRAYS];
    for (int x = 0; x < SD_DNNL_ARRAYS; x++) data[x] = e->data[x] + index * w->steps[x];
    void *scratch = e->scratch + (size_t)worker * w->scratch_bytes;
    bool ok = sd_dnnl_call_run(&p->first, data, scratch);
    data[SD_DNNL_A] = data[SD_DNNL_RESULT];
    if (ok && w->match.then_invert) ok = sd_dnnl_call_run(&p->invert, data, scratch);
    if (!ok) atomic_store(&e->failed, true);
}

static void run(const void *work, void *const *buffers, void *scratch) {
    const sd_dnnl_work *w = work;
    execution e = {.work = w, .scratch = scratch};
    float constant = w->match.constant;
    for (int x = 0; x < SD_DNNL_ARRAYS; x++) {
        const sd_access *access = w->match.accesses[x];
        e.data[x] = access ? (float *)buffers[access->buffer] + access->offset : &constant;
    }
    sd_pool_run(w->threads, w->piece_count, run_piece, &e);
    if (atomic_load(&e.failed)) w->own.run(w->own.work, buffers, scratch);
}

static int64_t pieces_wanted(const sd_dnnl_problem *p, int threads) {
    double work = 1;
    for (int i = 0; i < p->rank; i++) work *= (double)p->arrays[SD_DNNL_RESULT].dims[i];
    if (p->operation != SD_DNNL_MATMUL) return sd_ceil_div((int64_t)work, LOOP_ELEMENTS);
    double worthwhile = work * (double)p->arrays[SD_DNNL_A].dims[p->rank - 1] / LEAST_PRODUCTS;
    return worthwhile < threads ? sd_max((int64_t)worthwhile, 1) : threads;
}

/* A loop's pieces must be dense. A product is cut along the first axis that shares it out about
 * evenly; of rows and columns the longer comes first, as each piece packs all of the other. */
static int axis_to_cut(const sd_dnnl_problem *p, int64_t pieces) {
    if (p->operation != SD_DNNL_MATMUL) return 0;
    const int64_t *dims = p->arrays[SD_DNNL_RESULT].dims;
    int rows = p->rank - 2, columns = p->rank - 1;
    for (int axis = 0; axis < rows; axis++)
        if (sd_ceil_div(dims[axis], pieces) * pieces * 7 <= dims[axis] * 8) return axis;
    return dims[rows] >= dims[columns] ? rows : columns;
}

/* False for the axes that a product contracts, and for one that is broadcast. */
static bool follows_result(const sd_dnnl_problem *p, int x, int axis) {
    int contracted = x == SD_DNNL_A ? p->rank - 1 : x == SD_DNNL_B ? p->rank - 2 : -1;
    return p->arrays[x].dims[axis] > 1 && (p->operation != SD_DNNL_MATMUL || axis != contracted);
}

static bool make_call(sd_dnnl_work *w, const sd_dnnl_problem *problem, sd_dnnl_call *call) {
    if (!sd_dnnl_can_do(problem->operation) || !sd_dnnl_call_make(problem, call)) return false;
    if (call->scratch_bytes > w->scratch_bytes) w->scratch_bytes = sd_align(call->scratch_bytes);
    return true;
}

static bool make_piece(sd_dnnl_work *w, int axis, int64_t extent, piece *p) {
    sd_dnnl_problem problem = w->match.problem;
    for (int x = 0; x < SD_DNNL_ARRAYS; x++)
        if (follows_result(&problem, x, axis)) problem.arrays[x].dims[axis] = extent;
    if (!make_call(w, &problem, &p->first)) return false;
    problem.operation = SD_DNNL_DIVIDE_INTO;
    problem.numerator = 1;
    return !w->match.then_invert || make_call(w, &problem, &p->invert);
}

static bool make_pieces(sd_dnnl_work *w, int threads) {
    const sd_dnnl_problem *p = &w->match.problem;
    int64_t wanted = pieces_wanted(p, threads);
    int axis = axis_to_cut(p, wanted);
    int64_t whole = p->arrays[SD_DNNL_RESULT].dims[axis], extent = sd_ceil_div(whole, wanted);
    w->piece_count = sd_ceil_div(whole, extent);
    w->threads = (int)sd_min(threads, w->piece_count);
    for (int x = 0; x < SD_DNNL_ARRAYS; x++)
        w->steps[x] = follows_result(p, x, axis) ? extent * p->arrays[x].strides[axis] : 0;
    return (w->piece_count == 1 || make_piece(w, axis, extent, &w->usual)) &&
           make_piece(w, axis, whole - extent * (w->piece_count - 1), &w->last);
}

bool sd_dnnl_take_over(const sd_cpu_context *context, size_t step, sd_job *job,
                       sd_dnnl_work **list) {
    sd_dnnl_match match;
    if (!sd_dnnl_match_step(&context->plan->steps.items[step], &match)) return true;
    sd_dnnl_work *w = sd_arena_alloc(context->arena, 1, sizeof *w);
    if (!w) return false;
    *w = (sd_dnnl_work){.next = *list, .match = match, .own = *job};
    *list = w;
    if (!make_pieces(w, context->options->threads)) return true;
    job->run = run;
    job->work = w;
    job->engine = "onednn";
    size_t scratch_bytes = w->scratch_bytes * (size_t)w->threads;
    if (scratch_bytes > job->scratch_bytes) job->scratch_bytes = scratch_bytes;
    return true;
}

void sd_dnnl_release(sd_dnnl_work *list) {
    for (sd_dnnl_work *w = list; w; w = w->next) {
        sd_dnnl_call *calls[] = {&w->usual.first, &w->usual.invert, &w->last.first,
                                 &w->last.invert};
        for (size_t i = 0; i < SD_COUNT(calls); i++) sd_dnnl_call_free(calls[i]);
    }
}
