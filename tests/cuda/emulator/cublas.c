/* The stand-in for cuBLAS: products of column-major matrices, queued like kernels. */
#include "driver.h"

#include <string.h>

enum { WORKSPACE_ALIGNMENT = 256, WORKSPACE_USED = 4096 };

struct cublasContext {
    sd_cublas_handle older;
    sd_cu_context context;
    sd_cu_stream stream;
    char *workspace;
    size_t workspace_bytes;
};

typedef struct {
    char *data;
    int rows, columns, leading; /* as stored */
    long long stride;
    bool transposed;
} matrix;

typedef struct {
    matrix a, b, c;
    int batch, compute_type;
    size_t size; /* of an element */
    double alpha, beta;
    char *workspace;
    size_t workspace_bytes;
} product;

static double element(const product *p, const matrix *x, int batch, int row, int column) {
    long long at = batch * x->stride + (x->transposed ? column + (long long)row * x->leading
                                                      : row + (long long)column * x->leading);
    if (p->size == sizeof(double)) return ((const double *)x->data)[at];
    float value = ((const float *)x->data)[at];
    if (p->compute_type == SD_CUBLAS_COMPUTE_32F_FAST_TF32 && x != &p->c) {
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        bits &= ~0U << 13;
        memcpy(&value, &bits, sizeof bits);
    }
    return value;
}

static double rounded(const product *p, double x) {
    return p->size == sizeof(float) ? (float)x : x;
}

/* Sums in the elements' own precision, as the hardware does, and backwards, as no back end does. */
static void multiply(const product *p, int batch, double *a, double *sums) {
    size_t m = (size_t)p->c.rows;
    int depth = p->a.transposed ? p->a.rows : p->a.columns;
    for (int k = 0; k < depth; k++)
        for (size_t i = 0; i < m; i++) a[k * m + i] = element(p, &p->a, batch, (int)i, k);
    for (int j = 0; j < p->c.columns; j++) {
        memset(sums, 0, m * sizeof *sums);
        for (int k = depth - 1; k >= 0; k--) {
            double b = element(p, &p->b, batch, k, j);
            for (size_t i = 0; i < m; i++) sums[i] = rounded(p, sums[i] + a[k * m + i] * b);
        }
        for (size_t i = 0; i < m; i++) {
            double value = p->alpha * sums[i];
            if (p->beta != 0) value += p->beta * element(p, &p->c, batch, (int)i, j);
            long long at = batch * p->c.stride + (long long)i + (long long)j * p->c.leading;
            if (p->size == sizeof(float))
                ((float *)p->c.data)[at] = (float)value;
            else
                ((double *)p->c.data)[at] = value;
        }
    }
}

static CUresult open_bytes(const char *what, const char *data, size_t bytes) {
    if (bytes == 0 || emu_open(data, bytes)) return CUDA_SUCCESS;
    return emu_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "cuBLAS's %s: %zu bytes at %s", what, bytes,
                     emu_describe(data));
}

static CUresult open_matrix(const product *p, const matrix *x, const char *name) {
    if (x->rows == 0 || x->columns == 0) return CUDA_SUCCESS;
    if ((uintptr_t)x->data % p->size)
        return emu_fault(CUDA_ERROR_MISALIGNED_ADDRESS, "cuBLAS's %s is misaligned", name);
    long long span = (p->batch - 1) * x->stride + (x->columns - 1LL) * x->leading + x->rows;
    return open_bytes(name, x->data, (size_t)span * p->size);
}

static CUresult run_product(const void *payload) {
    const product *p = payload;
    TRY(open_matrix(p, &p->a, "A"));
    TRY(open_matrix(p, &p->b, "B"));
    TRY(open_matrix(p, &p->c, "C"));
    TRY(open_bytes("workspace", p->workspace, p->workspace_bytes));
    if (p->workspace_bytes) {
        /* Its two ends are enough to show that something else lies there. */
        size_t used = p->workspace_bytes < WORKSPACE_USED ? p->workspace_bytes : WORKSPACE_USED;
        memset(p->workspace, POISON, used);
        memset(p->workspace + p->workspace_bytes - used, POISON, used);
    }
    double *a = emu_zeros((size_t)p->a.rows * (size_t)p->a.columns * sizeof *a);
    double *sums = emu_zeros((size_t)p->c.rows * sizeof *sums);
    for (int batch = 0; batch < p->batch; batch++) multiply(p, batch, a, sums);
    free(a);
    free(sums);
    emu_counts[PRODUCTS_RUN]++;
    emu_counts[TF32_PRODUCTS_RUN] += p->compute_type == SD_CUBLAS_COMPUTE_32F_FAST_TF32;
    return CUDA_SUCCESS;
}

static int check_handle(sd_cublas_handle handle) {
    if (!handle) return emu_fault(CUBLAS_STATUS_NOT_INITIALIZED, "cuBLAS has no handle");
    if (handle->context == emu_current_context()) return CUBLAS_STATUS_SUCCESS;
    return emu_fault(CUBLAS_STATUS_EXECUTION_FAILED, "the cuBLAS handle's context is not current");
}

/* `rows` and `columns` are those of the operand, after `transpose`. */
static int describe(matrix *x, const char *name, int transpose, int rows, int columns,
                    const void *data, int leading, long long stride) {
    bool transposed = transpose == SD_CUBLAS_OP_T;
    *x = (matrix){
        (char *)data, transposed ? columns : rows, transposed ? rows : columns, leading, stride,
        transposed};
    if ((transposed || transpose == SD_CUBLAS_OP_N) && rows >= 0 && columns >= 0 && leading >= 1 &&
        leading >= x->rows && stride >= 0)
        return CUBLAS_STATUS_SUCCESS;
    return emu_fault(
        CUBLAS_STATUS_INVALID_VALUE,
        "cuBLAS's %s is %d by %d, with operation %d, leading dimension %d, stride %lld", name, rows,
        columns, transpose, leading, stride);
}

static int enqueue_product(sd_cublas_handle handle, product *p, const void *alpha, const void *beta,
                           const int types[3], int algorithm) {
    TRY(check_handle(handle));
    bool wide = p->compute_type == SD_CUBLAS_COMPUTE_64F;
    bool supported = wide || p->compute_type == SD_CUBLAS_COMPUTE_32F ||
                     p->compute_type == SD_CUBLAS_COMPUTE_32F_FAST_TF32;
    for (int i = 0; i < 3; i++) supported &= types[i] == (wide ? SD_CUDA_R_64F : SD_CUDA_R_32F);
    if (!supported || algorithm != SD_CUBLAS_GEMM_DEFAULT)
        return emu_fault(CUBLAS_STATUS_NOT_SUPPORTED,
                         "cuBLAS's types or algorithm do not go together");
    if (!alpha || !beta || p->batch < 0 || (p->batch > 1 && p->c.stride == 0))
        return emu_fault(CUBLAS_STATUS_INVALID_VALUE, "cuBLAS's alpha, beta or batch is wrong");
    if (p->batch == 0) return CUBLAS_STATUS_SUCCESS;
    p->size = wide ? sizeof(double) : sizeof(float);
    p->alpha = wide ? *(const double *)alpha : *(const float *)alpha;
    p->beta = wide ? *(const double *)beta : *(const float *)beta;
    p->workspace = handle->workspace;
    p->workspace_bytes = handle->workspace_bytes;
    bool failed = handle->context->error || emu_enqueue(handle->stream, run_product, p, sizeof *p);
    return failed ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

int cublasCreate_v2(sd_cublas_handle *handle) {
    static sd_cublas_handle newest;
    ENTER(cublasCreate, NEEDS_NOTHING);
    if (!emu_current_context())
        return emu_fault(CUBLAS_STATUS_NOT_INITIALIZED, "cublasCreate with no current context");
    if (emu_check_unsafe_call("cublasCreate")) return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = emu_zeros(sizeof **handle);
    **handle = (struct cublasContext){.older = newest, .context = emu_current_context()};
    newest = *handle;
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(int status) {
#define NAME(name, value)                                                                          \
    if (status == (value)) return #name;
    EMU_CUBLAS_RESULTS(NAME)
    return "<unknown>";
}

/* As the real one does, it also forgets the workspace. */
int cublasSetStream_v2(sd_cublas_handle handle, sd_cu_stream stream) {
    ENTER(cublasSetStream, NEEDS_NOTHING);
    TRY(check_handle(handle));
    handle->stream = stream;
    handle->workspace = NULL;
    handle->workspace_bytes = 0;
    return CUBLAS_STATUS_SUCCESS;
}

int cublasSetWorkspace_v2(sd_cublas_handle handle, void *workspace, size_t bytes) {
    ENTER(cublasSetWorkspace, NEEDS_NOTHING);
    TRY(check_handle(handle));
    if ((uintptr_t)workspace % WORKSPACE_ALIGNMENT)
        return emu_fault(CUBLAS_STATUS_INVALID_VALUE, "cuBLAS's workspace is misaligned");
    handle->workspace = workspace;
    handle->workspace_bytes = bytes;
    return CUBLAS_STATUS_SUCCESS;
}

int cublasGemmEx(sd_cublas_handle handle, int transa, int transb, int m, int n, int k,
                 const void *alpha, const void *a, int a_type, int lda, const void *b, int b_type,
                 int ldb, const void *beta, void *c, int c_type, int ldc, int compute_type,
                 int algorithm) {
    ENTER(cublasGemmEx, NEEDS_NOTHING);
    product p = {.batch = 1, .compute_type = compute_type};
    TRY(describe(&p.a, "A", transa, m, k, a, lda, 0));
    TRY(describe(&p.b, "B", transb, k, n, b, ldb, 0));
    TRY(describe(&p.c, "C", SD_CUBLAS_OP_N, m, n, c, ldc, 0));
    return enqueue_product(handle, &p, alpha, beta, (int[]){a_type, b_type, c_type}, algorithm);
}

int cublasGemmStridedBatchedEx(sd_cublas_handle handle, int transa, int transb, int m, int n, int k,
                               const void *alpha, const void *a, int a_type, int lda,
                               long long a_stride, const void *b, int b_type, int ldb,
                               long long b_stride, const void *beta, void *c, int c_type, int ldc,
                               long long c_stride, int batch, int compute_type, int algorithm) {
    ENTER(cublasGemmStridedBatchedEx, NEEDS_NOTHING);
    product p = {.batch = batch, .compute_type = compute_type};
    TRY(describe(&p.a, "A", transa, m, k, a, lda, a_stride));
    TRY(describe(&p.b, "B", transb, k, n, b, ldb, b_stride));
    TRY(describe(&p.c, "C", SD_CUBLAS_OP_N, m, n, c, ldc, c_stride));
    return enqueue_product(handle, &p, alpha, beta, (int[]){a_type, b_type, c_type}, algorithm);
}
