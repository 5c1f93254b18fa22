/* cuBLAS is column-major, where a row-major matrix reads as its transpose. So c = a b is asked for
 * as c' = b' a'. */
#include "cuda/blas.h"

#include <limits.h>

enum { A, B, C };

enum {
    WORKSPACE_ALIGNMENT = 256,
    /* More calls than a few pay only if each has this many multiplications to hide its launch. */
    FEW_CALLS = 4,
    MOST_CALLS = 1024,
    WORK_PER_CALL = 1 << 23
};

/* One axis must be contiguous, and the other must step over it. A stride along an extent of 1 means
 * nothing, but cuBLAS checks it all the same. */
static bool describe_matrix(int64_t rows, int64_t columns, int64_t row, int64_t column,
                            int *operation, int *leading) {
    bool by_rows = (columns == 1 || column == 1) && (rows == 1 || row >= columns);
    bool by_columns = (rows == 1 || row == 1) && (columns == 1 || column >= rows);
    int64_t step = rows == 1 ? columns : row;
    if (!by_rows) step = columns == 1 ? rows : column;
    if (!(by_rows || by_columns) || sd_max(step, sd_max(rows, columns)) > INT_MAX) return false;
    *operation = by_rows ? SD_CUBLAS_OP_N : SD_CUBLAS_OP_T;
    *leading = (int)step;
    return true;
}

static bool describe_a(const sd_dot *dot, int64_t m, int64_t row, sd_blas_gemm *g) {
    if (!describe_matrix(m, dot->k, row, dot->a.column, &g->operation[A], &g->leading[A]))
        return false;
    g->m = (int)m;
    return true;
}

/* Lists the batch axes from the innermost out, joining those that can be walked as one. */
static void list_axes(const sd_dot *dot, sd_blas_gemm *g) {
    int64_t c_stride = dot->m * dot->n;
    for (int64_t i = dot->batch.rank - 1; i >= 0; c_stride *= dot->batch.dims[i--]) {
        sd_blas_axis axis = {dot->batch.dims[i], {dot->a.batch[i], dot->b.batch[i], c_stride}};
        sd_blas_axis *inner = g->loop_count ? &g->loops[g->loop_count - 1] : NULL;
        if (axis.extent == 1) continue;
        if (inner && axis.strides[A] == inner->strides[A] * inner->extent &&
            axis.strides[B] == inner->strides[B] * inner->extent)
            inner->extent *= axis.extent;
        else
            g->loops[g->loop_count++] = axis;
    }
}

static sd_blas_axis take_axis(sd_blas_gemm *g, int index) {
    sd_blas_axis taken = g->loops[index];
    g->loops[index] = g->loops[--g->loop_count];
    return taken;
}

/* Matrices that share b, and whose rows follow on, are one tall matrix. */
static bool fold_into_rows(const sd_dot *dot, sd_blas_gemm *g) {
    const sd_blas_axis *inner = &g->loops[0];
    if (!g->loop_count || inner->strides[B] != 0) return false;
    int64_t row = dot->m == 1 ? inner->strides[A] : dot->a.row;
    if (inner->strides[A] != row * dot->m || !describe_a(dot, dot->m * inner->extent, row, g))
        return false;
    take_axis(g, 0);
    return true;
}

/* cuBLAS does not promise to walk a batch backwards. */
static void choose_batch(sd_blas_gemm *g) {
    int best = -1;
    for (int i = 0; i < g->loop_count; i++) {
        const sd_blas_axis *axis = &g->loops[i];
        if (axis->strides[A] < 0 || axis->strides[B] < 0 || axis->extent > INT_MAX) continue;
        if (best < 0 || axis->extent > g->loops[best].extent) best = i;
    }
    g->batch = best < 0 ? (sd_blas_axis){.extent = 1} : take_axis(g, best);
}

bool sd_blas_plan(const sd_dot *dot, sd_blas_gemm *g) {
    *g = (sd_blas_gemm){.dtype = dot->dtype, .calls = 1};
    if (!sd_is_float(dot->dtype) || !describe_matrix(dot->k, dot->n, dot->b.row, dot->b.column,
                                                     &g->operation[B], &g->leading[B]))
        return false;
    g->n = (int)dot->n;
    g->k = (int)dot->k;
    list_axes(dot, g);
    if (!fold_into_rows(dot, g) && !describe_a(dot, dot->m, dot->a.row, g)) return false;
    choose_batch(g);
    for (int i = 0; i < g->loop_count; i++) g->calls *= g->loops[i].extent;
    double work = (double)g->batch.extent * g->m * g->n * g->k;
    return g->calls <= (work < WORK_PER_CALL ? FEW_CALLS : MOST_CALLS);
}

/* NVIDIA recommends 32 MiB from Hopper on, and 4 MiB before. It holds partial results where k is
 * split, so a small product cannot use that much. */
static size_t workspace_bytes(const sd_gpu *gpu, const sd_blas_gemm *g) {
    enum { LEAST = 1 << 20, PARTIALS = 256 };
    int64_t most = gpu->architecture >= 90 ? 32 << 20 : 4 << 20;
    int64_t results = sd_min(g->batch.extent * g->m * g->n, most);
    return (size_t)sd_min(most, LEAST + results * PARTIALS * (int64_t)surd_dtype_size(g->dtype));
}

size_t sd_blas_scratch_bytes(const sd_gpu *gpu, const sd_blas_gemm *gemm) {
    return workspace_bytes(gpu, gemm) + WORKSPACE_ALIGNMENT;
}

static surd_status check(const char *function, int result) {
    if (result == SD_CUBLAS_STATUS_SUCCESS) return SURD_OK;
    return sd_fail(result == SD_CUBLAS_STATUS_ALLOC_FAILED ? SURD_E_MEMORY : SURD_E_DEVICE,
                   "cuBLAS failed in %s: %s", function, sd_cu.cublasGetStatusString(result));
}

#define CUBLAS(function, ...) check(#function, sd_cu.function(__VA_ARGS__))

surd_status sd_blas_open(sd_gpu *gpu) {
    if (sd_cuda_load_cublas() != SURD_OK)
        return sd_fail(surd_last_status(), "cannot run matmul on %s: %s", gpu->name,
                       surd_last_error());
    sd_lock(&gpu->blas.lock);
    sd_cublas_handle handle = gpu->blas.handle;
    surd_status status = handle ? SURD_OK : CUBLAS(cublasCreate, &handle);
    if (status == SURD_OK) gpu->blas.handle = handle;
    sd_unlock(&gpu->blas.lock);
    return status;
}

static surd_status multiply(sd_cublas_handle handle, const sd_blas_gemm *g, bool tf32,
                            char *const at[3]) {
    static const float narrow[] = {1, 0};
    static const double wide[] = {1, 0};
    const void *one = &narrow[0], *zero = &narrow[1];
    int type = SD_CUDA_R_32F;
    int compute = tf32 ? SD_CUBLAS_COMPUTE_32F_FAST_TF32 : SD_CUBLAS_COMPUTE_32F;
    if (g->dtype == SURD_F64) {
        one = &wide[0];
        zero = &wide[1];
        type = SD_CUDA_R_64F;
        compute = SD_CUBLAS_COMPUTE_64F;
    }
    if (g->batch.extent == 1)
        return CUBLAS(cublasGemmEx, handle, g->operation[B], g->operation[A], g->n, g->m, g->k, one,
                      at[B], type, g->leading[B], at[A], type, g->leading[A], zero, at[C], type,
                      g->n, compute, SD_CUBLAS_GEMM_DEFAULT);
    const int64_t *strides = g->batch.strides;
    return CUBLAS(cublasGemmStridedBatchedEx, handle, g->operation[B], g->operation[A], g->n, g->m,
                  g->k, one, at[B], type, g->leading[B], strides[B], at[A], type, g->leading[A],
                  strides[A], zero, at[C], type, g->n, strides[C], (int)g->batch.extent, compute,
                  SD_CUBLAS_GEMM_DEFAULT);
}

/* The workspace is the run's own, so streams can share the handle, and a graph allocates nothing.
 * Setting the stream forgets the workspace. */
static surd_status run(const sd_gpu *gpu, sd_cu_stream stream, const sd_blas_gemm *g, bool tf32,
                       char *const matrices[3], char *scratch) {
    sd_cublas_handle handle = gpu->blas.handle;
    SD_TRY(CUBLAS(cublasSetStream, handle, stream));
    SD_TRY(CUBLAS(cublasSetWorkspace, handle, scratch + -(uintptr_t)scratch % WORKSPACE_ALIGNMENT,
                  workspace_bytes(gpu, g)));
    int64_t size = (int64_t)surd_dtype_size(g->dtype);
    for (int64_t call = 0; call < g->calls; call++) {
        char *at[3] = {matrices[A], matrices[B], matrices[C]};
        for (int64_t i = 0, rest = call; i < g->loop_count; rest /= g->loops[i++].extent)
            for (int x = A; x <= C; x++)
                at[x] += rest % g->loops[i].extent * g->loops[i].strides[x] * size;
        SD_TRY(multiply(handle, g, tf32, at));
    }
    return SURD_OK;
}

surd_status sd_blas_run(sd_gpu *gpu, sd_cu_stream stream, const sd_blas_gemm *gemm, bool tf32,
                        char *const matrices[3], char *scratch) {
    sd_lock(&gpu->blas.lock);
    surd_status status = run(gpu, stream, gemm, tf32, matrices, scratch);
    sd_unlock(&gpu->blas.lock);
    return status;
}
