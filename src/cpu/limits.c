#include "cpu/limits.h"

#include "cpu/host_memory.h"
#include "cpu/kernels.h"
#include "cpu/pool.h"
#include "system/clock.h"

#include <math.h>
#include <string.h>

/* A trial takes about a millisecond where it can, so that some escape the system's interruptions.
 */
enum {
    LEAST_TRIALS = 3,
    LEAST_NANOSECONDS = 10000000,
    PEAK_ROUNDS = 1 << 18,
    TRIAL_BYTES = 1 << 25
};

typedef struct {
    const sd_kernels *kernels;
    surd_dtype dtype;
    char *memory;
    size_t share; /* each task's bytes */
} probe;

/* How many times a second each thread does a task, at best. */
static double best_rate(int threads, sd_task_fn task, probe *p) {
    int64_t best = INT64_MAX, spent = 0;
    for (int trial = 0; trial < LEAST_TRIALS || spent < LEAST_NANOSECONDS; trial++) {
        int64_t start = sd_nanoseconds();
        sd_pool_run(threads, threads, task, p);
        int64_t took = sd_max(sd_nanoseconds() - start, 1);
        best = sd_min(best, took);
        spent += took;
    }
    return 1e9 / (double)best;
}

static void multiply(void *context, int64_t task, int worker) {
    (void)task;
    (void)worker;
    const probe *p = context;
    p->kernels->peak[p->dtype](PEAK_ROUNDS);
}

surd_status sd_cpu_peak(const surd_options *options, surd_dtype dtype, double *flops_per_second) {
    probe p = {.kernels = sd_cpu_kernels(), .dtype = dtype};
    if (!p.kernels) return sd_failure();
    double flops = p.kernels->peak[dtype](1) * PEAK_ROUNDS * options->threads;
    *flops_per_second = flops * best_rate(options->threads, multiply, &p);
    return SURD_OK;
}

static int64_t passes(const probe *p) { return sd_ceil_div(TRIAL_BYTES, (int64_t)p->share); }

static char *share_of(const probe *p, int64_t task) { return p->memory + (size_t)task * p->share; }

static void fill(void *context, int64_t task, int worker) {
    (void)worker;
    const probe *p = context;
    memset(share_of(p, task), 0x3F, p->share);
}

static void read_all(void *context, int64_t task, int worker) {
    (void)worker;
    const probe *p = context;
    sd_reduce_fn sum = p->kernels->reduce[SD_ADD][SURD_F64];
    double total;
    for (int64_t left = passes(p); left > 0; left--)
        sum(&total, share_of(p, task), 1, (int64_t)(p->share / sizeof total), 1, NULL);
}

static void copy_half(void *context, int64_t task, int worker) {
    (void)worker;
    const probe *p = context;
    char *from = share_of(p, task);
    sd_map_args args = {{from + p->share / 2}, {from}, (int64_t)(p->share / 2 / sizeof(double)), 0};
    for (int64_t left = passes(p); left > 0; left--) p->kernels->map[SD_NEG][SURD_F64](&args);
}

static void stream_half(void *context, int64_t task, int worker) {
    (void)worker;
    const probe *p = context;
    char *from = share_of(p, task);
    for (int64_t left = passes(p); left > 0; left--)
        p->kernels->stream(from + p->share / 2, from, p->share / 2);
    p->kernels->fence();
}

/* Which way of moving data is fastest depends on the level of the cache. */
surd_status sd_cpu_bandwidth(const surd_options *options, size_t bytes, double *bytes_per_second) {
    static const sd_task_fn ways[] = {read_all, copy_half, stream_half};
    enum { LEAST_HALF = 8 << 10 };
    int threads = options->threads;
    size_t half = sd_align(bytes / (size_t)threads / 2);
    probe p = {.kernels = sd_cpu_kernels(), .share = 2 * (half > LEAST_HALF ? half : LEAST_HALF)};
    if (!p.kernels) return sd_failure();
    void *block, *memory;
    SD_TRY(sd_host_allocate(p.share * (size_t)threads, false, &block, &memory));
    p.memory = memory;
    sd_pool_run(threads, threads, fill, &p);
    double rate = 0;
    for (size_t i = 0; i < SD_COUNT(ways); i++) rate = fmax(rate, best_rate(threads, ways[i], &p));
    *bytes_per_second = rate * (double)passes(&p) * (double)p.share * threads;
    sd_free(block);
    return SURD_OK;
}
