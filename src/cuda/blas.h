/* Float dots as calls of cuBLAS. */
#ifndef SD_CUDA_BLAS_H
#define SD_CUDA_BLAS_H

#include "cuda/gpu.h"

/* A batch axis, and the elements from one matrix to the next in a, b and c. */
typedef struct {
    int64_t extent, strides[3];
} sd_blas_axis;

typedef struct {
    surd_dtype dtype;
    int m, n, k;
    int operation[2], leading[2]; /* of a and b */
    sd_blas_axis batch;           /* what one call covers */
    sd_blas_axis loops[SURD_MAX_RANK];
    int loop_count;
    int64_t calls;
} sd_blas_gemm;

/* False if cuBLAS cannot take the dot, or would need too many calls. */
bool sd_blas_plan(const sd_dot *dot, sd_blas_gemm *gemm);
size_t sd_blas_scratch_bytes(const sd_gpu *gpu, const sd_blas_gemm *gemm);

/* These two are called within the context, and the first before the second. */
surd_status sd_blas_open(sd_gpu *gpu);
surd_status sd_blas_run(sd_gpu *gpu, sd_cu_stream stream, const sd_blas_gemm *gemm, bool tf32,
                        char *const matrices[3], char *scratch);

#endif
