/* Batched matrix products on the CPU. */
#ifndef SD_CPU_GEMM_GEMM_H
#define SD_CPU_GEMM_GEMM_H

#include "base/memory.h"
#include "cpu/kernels.h"
#include "plan/dot.h"

typedef struct sd_gemm sd_gemm;

/* Makes every decision beforehand, so that a run only computes. The result lives in `arena`, and
 * several threads may run it at once. The number of threads changes no bit of c. */
const sd_gemm *sd_gemm_prepare(sd_arena *arena, const sd_kernels *kernels, const sd_dot *dot,
                               int threads);
/* What one run needs for all its threads together. */
size_t sd_gemm_scratch_bytes(const sd_gemm *gemm);
/* `a` and `b` point at element (0, ..., 0). `scratch` is aligned to SD_ALIGNMENT. */
void sd_gemm_run(const sd_gemm *gemm, const void *a, const void *b, void *c, void *scratch);

#endif
