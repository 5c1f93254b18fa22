/* A dot step, made ready to run, by itself or as a slice of a chain. */
#ifndef SD_CPU_PRODUCT_H
#define SD_CPU_PRODUCT_H

#include "cpu/gemm/gemm.h"
#include "cpu/job.h"

typedef struct {
    const sd_gemm *gemm;
    int64_t offsets[3];   /* of a, b and c in their buffers, in bytes */
    int packed;           /* the operand that the product takes packed, or -1 */
    const void *constant; /* its packed copy, if that could be made beforehand */
} sd_product;

/* `lasting` is the set of operands that stay the same over many runs. */
bool sd_plan_product(const sd_cpu_context *context, const sd_step *step, int threads,
                     unsigned lasting, sd_product *product);
/* Packs the operand that the product asks for, given the buffer that holds it. */
bool sd_pack_constant(const sd_cpu_context *context, const sd_buffer *buffer, sd_product *product);

#endif
