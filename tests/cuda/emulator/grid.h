/* Running a kernel: grid.c schedules its threads, and access.c checks what they touch. */
#ifndef TESTS_CUDA_EMULATOR_GRID_H
#define TESTS_CUDA_EMULATOR_GRID_H

#include "driver.h"

#include <stdnoreturn.h>

EMU_EXPORT extern unsigned emu_thread, emu_block, emu_grid;

/* Time advances when a block starts and at each barrier, and never goes back. */
typedef struct {
    const emu_kernel *kernel;
    uint32_t now, block_start, launch_start;
    char *stacks;
    size_t stack_bytes; /* of all the threads */
} grid_state;

extern grid_state running;

/* Ends the launch, from within one of its threads. */
noreturn void thread_fault(CUresult result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void begin_accesses(const emu_kernel *kernel);

#endif
