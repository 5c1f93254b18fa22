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
 * several threads may run it at once. The number of threads changes no bit of c.
 *
 * The `lasting` operands stay as they are for many runs. The plan may ask for one of them to be
 * packed beforehand; a run then takes the packed copy in its place. That copy does not depend on
 * the number of threads. */
const sd_gemm *sd_gemm_prepare(sd_arena *arena, const sd_kernels *kernels, const sd_dot *dot,
                               int threads, unsigned lasting);
/* What one run needs for all its threads together. */
size_t sd_gemm_scratch_bytes(const sd_gemm *gemm);
/* `a` and `b` point at element (0, ..., 0). `scratch` is aligned to SD_ALIGNMENT. */
void sd_gemm_run(const sd_gemm *gemm, const void *a, const void *b, void *c, void *scratch);

/* 0 for a, 1 for b, or -1 for neither. */
int sd_gemm_packed_operand(const sd_gemm *gemm);
size_t sd_gemm_packed_bytes(const sd_gemm *gemm);
void sd_gemm_pack(const sd_gemm *gemm, const void *operand, void *packed);

/* Where these are equal as bytes, two products pack an operand into the same copy. */
typedef struct {
    int64_t element_size, lines, terms, line_stride, term_stride;
    int64_t is_a, panel_width, packed_length, split_depth, pass_depth;
    int64_t batch[SURD_MAX_RANK][2]; /* extents and strides */
} sd_gemm_packing;

sd_gemm_packing sd_gemm_packing_of(const sd_gemm *gemm);

enum { SD_GEMM_RANGES = 3 };

/* Memory that the caller will need next. */
typedef struct {
    const char *start;
    int64_t bytes; /* may be 0 */
} sd_range;

/* Whether the product can be added to what c holds. That does not depend on the threads. */
bool sd_gemm_can_add(const sd_gemm *gemm);
/* Runs a product, into c or adding to it. If it was prepared for one thread, it prefetches the
 * ranges meanwhile if it has the time. */
void sd_gemm_run_before(const sd_gemm *gemm, const void *a, const void *b, void *c, bool adds,
                        void *scratch, const sd_range next[SD_GEMM_RANGES]);

#endif
