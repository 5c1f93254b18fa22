/* The register allocator, which walks a body once and has the target write each op. */
#ifndef SD_CPU_JIT_ALLOCATE_H
#define SD_CPU_JIT_ALLOCATE_H

#include "cpu/jit/target.h"

/* What a body may use. */
typedef struct {
    int vector_registers;  /* the first so many */
    const sd_place *cells; /* by number */
    size_t first_slot;     /* bytes into the frame, from where values may be spilled */
} sd_room;

/* Raises `frame_bytes` to what the body needs. False if memory ran out. */
bool sd_write_body(sd_target *target, const sd_ir *ir, const sd_room *room, size_t *frame_bytes);

#endif
