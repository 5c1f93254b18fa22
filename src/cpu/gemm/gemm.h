/* Batched matrix products on the CPU. */
#ifndef SD_CPU_GEMM_GEMM_H
#define SD_CPU_GEMM_GEMM_H

#include "base/memory.h"
#include "cpu/kernels.h"
#include "plan/dot.h"

typedef struct sd_gemm sd_gemm;

/* A set of operands. */
enum { SD_GEMM_A = 1, SD_GEMM_B = 2 };

/* Makes every decision beforehand, so that a run only computes. The result lives in `arena`, and
 * several threads may run it at once. The number of threads changes no bit of c. */
const sd_gemm *sd_gemm_prepare(sd_arena *arena, const sd_kernels *kernels, const sd_dot *dot,
                               int threads);
/* What one run needs for all its threads together. */
size_t sd_gemm_scratch_bytes(const sd_gemm *gemm);
/* `a` and `b` point at element (0, ..., 0). `scratch` is aligned to SD_ALIGNMENT. */
void sd_gemm_run(const sd_gemm *gemm, const void *a, const void *b, void *c, void *scratch);

/* The same, where the `lasting` operands stay as they are for many runs. The plan may ask for one
 * of them to be packed beforehand; a run then takes the packed copy in its place. That copy does
 * not depend on the number of threads. */
const sd_gemm *sd_gemm_prepare_lasting(sd_arena *arena, const sd_kernels *kernels,
                                       const sd_dot *dot, int threads, unsigned lasting);
/* 0 for a, 1 for b, or -1 for neither. */
int sd_gemm_packed_operand(const sd_gemm *gemm);
size_t sd_gemm_packed_bytes(const sd_gemm *gemm);
void sd_gemm_pack(const sd_gemm *gemm, const void *operand, void *packed);

enum { SD_GEMM_RANGES = 3 };

/* Memory that the caller will need next. */
typedef struct {
    const char *start;
    int64_t bytes; /* may be 0 */
} sd_range;

/* Runs a product that was prepared for one thread, and prefetches the ranges meanwhile if it has
 * the time. */
void sd_gemm_run_before(const sd_gemm *gemm, const void *a, const void *b, void *c, void *scratch,
                        const sd_range next[SD_GEMM_RANGES]);

#endif
