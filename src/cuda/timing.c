#include "cuda/timing.h"

#include "cuda/exchange.h"
#include "cuda/memory.h"
#include "cuda/stream.h"

#include <math.h>

/* Queues the index-th of some pieces of work. */
typedef surd_status (*issuer)(const void *work, size_t index, sd_cu_stream stream);

typedef struct {
    issuer issue;
    const void *work;
    size_t count;
    sd_cu_event *events; /* before each piece, and after the last */
} series;

static surd_status run_series(const series *s, sd_cu_stream stream, int64_t *ends) {
    for (size_t i = 0; i <= s->count; i++) {
        sd_cu_event event;
        SD_TRY(SD_CU(cuEventCreate, &event, 0));
        s->events[i] = event;
    }
    for (size_t i = 0; i <= s->count; i++) {
        SD_TRY(SD_CU(cuEventRecord, s->events[i], stream));
        if (i < s->count) SD_TRY(s->issue(s->work, i, stream));
    }
    SD_TRY(SD_CU(cuEventSynchronize, s->events[s->count]));
    for (size_t i = 0; i < s->count; i++) {
        float milliseconds;
        SD_TRY(SD_CU(cuEventElapsedTime, &milliseconds, s->events[i], s->events[i + 1]));
        ends[i] = (i ? ends[i - 1] : 0) + llround(milliseconds * 1e6);
    }
    return SURD_OK;
}

/* After all that is queued. Gives the nanoseconds from the start to the end of each piece. */
static surd_status time_series(sd_gpu *gpu, series s, int64_t *ends) {
    sd_cuda_queue queue;
    SD_TRY(sd_cuda_begin(gpu, NULL, &queue));
    s.events = sd_calloc(s.count + 1, sizeof(sd_cu_event));
    surd_status status = s.events ? run_series(&s, queue.handle, ends) : SURD_E_MEMORY;
    for (size_t i = 0; s.events && i <= s.count && s.events[i]; i++)
        sd_cu.cuEventDestroy(s.events[i]);
    sd_free((void *)s.events);
    return sd_cuda_end(&queue, status);
}

typedef struct {
    const sd_cuda_executable *executable;
    const sd_launch *launch;
} execution;

static surd_status issue_part(const void *work, size_t index, sd_cu_stream stream) {
    const execution *e = work;
    return sd_cuda_issue_part(e->executable, index, e->launch, stream);
}

surd_status sd_cuda_time(const sd_executable *executable, const sd_launch *launch, int64_t *ends) {
    execution e = {(const sd_cuda_executable *)executable, launch};
    series parts = {issue_part, &e, executable->part_count, NULL};
    SD_TRY(sd_cuda_begin_exchanges(e.executable));
    return sd_cuda_end_exchanges(e.executable, time_series(e.executable->gpu, parts, ends));
}

typedef struct {
    sd_gpu *gpu;
    char *memory;
    size_t bytes; /* of each operand */
    sd_blas_gemm gemm;
    bool tf32;
} probe;

/* Gives the probe zeroed memory, and finds the seconds that its best trial takes. */
static surd_status best_time(probe *p, issuer issue, size_t bytes, double *seconds) {
    enum { TRIALS = 4 };
    void *block, *memory;
    SD_TRY(sd_cuda_allocate(&p->gpu->base, bytes, true, &block, &memory));
    p->memory = memory;
    int64_t ends[TRIALS] = {0};
    surd_status status = time_series(p->gpu, (series){issue, p, TRIALS, NULL}, ends);
    sd_cuda_release(&p->gpu->base, block);
    int64_t best = ends[0];
    for (int i = 1; i < TRIALS; i++) best = sd_min(best, ends[i] - ends[i - 1]);
    *seconds = (double)sd_max(best, 1) / 1e9;
    return status;
}

static surd_status issue_product(const void *work, size_t index, sd_cu_stream stream) {
    (void)index;
    const probe *p = work;
    char *matrices[] = {p->memory, p->memory, p->memory + p->bytes};
    return sd_blas_run(p->gpu, stream, &p->gemm, p->tf32, matrices, p->memory + 2 * p->bytes);
}

surd_status sd_cuda_peak(const surd_options *options, surd_dtype dtype, double *flops_per_second) {
    enum { SMALLEST = 64, LARGEST = 4096 };
    const double long_enough = 2e-3;
    probe p = {.gpu = sd_gpu_of(options->device), .tf32 = options->tf32 != 0};
    SD_TRY(SD_WITHIN(p.gpu, sd_blas_open(p.gpu)));
    double seconds = 0;
    *flops_per_second = 0;
    for (int64_t n = SMALLEST; n <= LARGEST && seconds < long_enough; n *= 2) {
        sd_dot_strides dense = {.row = n, .column = 1};
        sd_dot dot = {.dtype = dtype, .m = n, .n = n, .k = n, .a = dense, .b = dense};
        if (!sd_blas_plan(&dot, &p.gemm)) continue;
        p.bytes = (size_t)(n * n) * surd_dtype_size(dtype);
        size_t bytes = 2 * p.bytes + sd_blas_scratch_bytes(p.gpu, &p.gemm);
        SD_TRY(best_time(&p, issue_product, bytes, &seconds));
        *flops_per_second = fmax(*flops_per_second, 2 * (double)(n * n * n) / seconds);
    }
    return SURD_OK;
}

static surd_status issue_copy(const void *work, size_t index, sd_cu_stream stream) {
    (void)index;
    const probe *p = work;
    return SD_CU(cuMemcpyDtoDAsync, sd_cuda_address(p->memory + p->bytes),
                 sd_cuda_address(p->memory), p->bytes, stream);
}

surd_status sd_cuda_bandwidth(const surd_options *options, size_t bytes, double *bytes_per_second) {
    probe p = {.gpu = sd_gpu_of(options->device), .bytes = sd_align(bytes / 2)};
    double seconds;
    SD_TRY(best_time(&p, issue_copy, 2 * p.bytes, &seconds));
    *bytes_per_second = 2 * (double)p.bytes / seconds;
    return SURD_OK;
}
