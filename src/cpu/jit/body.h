/* The bodies that a kernel is made of. Each REDUCE has an accumulator; they follow the cells of
 * calls, in order.
 */
#ifndef SD_CPU_JIT_BODY_H
#define SD_CPU_JIT_BODY_H

#include "cpu/jit/target.h"

/* The request's instructions, on `columns` elements from the current one: a whole group of
 * SD_GROUP_VECTORS vectors, or fewer. */
void sd_build_body(const sd_target *target, int columns, sd_ir *ir);
/* Starts the accumulators afresh, after storing them if a leaf has ended. */
void sd_build_restart(const sd_target *target, bool ends_leaf, sd_ir *ir);

#endif
