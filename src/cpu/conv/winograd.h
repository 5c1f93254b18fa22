/* Winograd's F(2x2, 3x3), for float32 and a 3x3 kernel without stride or dilation.
 *
 * A position is here a square of 2x2 results. Its 4x4 elements of the source, the weights and the
 * results each have a transform with 16 planes, and in each plane the three are related by a matrix
 * product over the channels: 16 multiplications where there were 36. A task transforms one block at
 * a time, with the channels in the lanes.
 *
 * The transforms take differences, so they make NaN of an infinity. If any result is not finite,
 * the whole routine is therefore done again by plain sums. */
#ifndef SD_CPU_CONV_WINOGRAD_H
#define SD_CPU_CONV_WINOGRAD_H

#include "cpu/conv/conv.h"

/* One of the three arrays in a thread's scratch: its planes, and a copy with the channels last. */
typedef struct {
    int64_t plane, copy; /* elements */
    size_t planes_at, copy_at;
} sd_transformed;

/* The choices that the cost model makes. */
typedef struct {
    const sd_conv_tile *tile;
    sd_blocks blocks;
    int64_t chunk, range; /* channels of the source at a time, and of the result in a task */
    int64_t pitch, width; /* a chunk in whole vectors, and a panel */
    /* The last two are of one panel, but the one that is summed has planes for each of `kept`. */
    sd_transformed source, results, weights;
    int64_t kept, tasks;
} sd_winograd_layout;

typedef struct {
    sd_conv conv;
    bool sums_weights;
    int64_t before[SD_LEVELS];
    sd_partials parts;
    sd_winograd_layout layout;
    const sd_offsets *rows, *terms;
    int threads;
    size_t parts_bytes, thread_bytes;
    sd_routine_job plain;
} sd_winograd;

enum { SD_WINOGRAD_PLANES = 16 };

void sd_run_winograd(const void *work, void *const *arrays, void *scratch);

#endif
