/* Writes one kernel. */
#ifndef SD_CPU_JIT_KERNEL_H
#define SD_CPU_JIT_KERNEL_H

#include "cpu/jit/target.h"

/* Leaves the code for the target's request in its assembly. False if memory ran out. */
bool sd_write_kernel(sd_target *target, size_t *frame_bytes);

#endif
