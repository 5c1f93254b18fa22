/* The memory that the next step of a product will use. The kernels prefetch a few lines of it at a
 * time, so that waiting for memory overlaps with arithmetic. */
#ifndef SD_CPU_GEMM_LOOKAHEAD_H
#define SD_CPU_GEMM_LOOKAHEAD_H

#include "base/memory.h"

/* `runs` runs of `bytes`, which start `stride` bytes apart. */
typedef struct {
    int64_t lines_per_turn; /* 0 once all are fetched */
    const char *next, *end; /* in the current run */
    int64_t bytes, runs, stride;
} sd_stream;

/* For a, b and c. Memory delivers them side by side faster than one after another. */
typedef struct {
    sd_stream streams[3];
} sd_lookahead;

static inline const char *sd_start_of_line(const char *address) {
    return address - (uintptr_t)address % SD_ALIGNMENT;
}

__attribute__((always_inline)) static inline void sd_advance_stream(sd_stream *stream) {
    const char *next = stream->next;
    for (int64_t lines = stream->lines_per_turn; lines > 0; lines--) {
        __builtin_prefetch(next, 0, 2);
        next += SD_ALIGNMENT;
        if (next < stream->end) continue;
        if (--stream->runs == 0) {
            stream->lines_per_turn = 0;
            return;
        }
        stream->end += stream->stride;
        next = sd_start_of_line(stream->end - stream->bytes);
    }
    stream->next = next;
}

__attribute__((always_inline)) static inline void sd_look_ahead(sd_lookahead *lookahead) {
    /* Every kernel has a copy of this. */
#pragma GCC unroll 1
    for (int i = 0; i < 3; i++) sd_advance_stream(&lookahead->streams[i]);
}

#endif
