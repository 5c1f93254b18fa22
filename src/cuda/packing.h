/* Copies that rearrange elements, as steps of a plan. */
#ifndef SD_CUDA_PACKING_H
#define SD_CUDA_PACKING_H

#include "plan/plan.h"

/* Appends a loop that copies between two buffers. The layouts have one shape, of at least two
 * elements. Such a step needs no scratch. */
bool sd_add_copy_step(sd_plan *plan, surd_dtype dtype, int to_buffer, const sd_layout *to,
                      int from_buffer, const sd_layout *from);

/* The same plan, but a large dot whose strides keep it from cuBLAS first has its operands copied.
 * The copies are further buffers, in a workspace of their own. The result refers to `plan`, and
 * needs sd_plan_free. NULL if memory ran out. */
sd_plan *sd_pack_operands(const sd_plan *plan);

#endif
