/* A convolution or its transpose, as planned by filter_plan.c and run by filter_run.c.
 *
 * A task takes a block of positions and a range of the result's channels. It goes through the
 * source's channels a chunk at a time: it copies them to a frame, and adds their terms to sums of
 * its own. Only chunks and phases, which depend on shapes alone, decide the order of a sum.
 *
 * The lanes of a vector hold either channels of the result, whose weights are then packed into
 * panels and whose sums are transposed at the end, or neighbouring elements of the frame. The
 * latter wastes the lanes that fall between two rows, but suits few channels. */
#ifndef SD_CPU_CONV_FILTER_H
#define SD_CPU_CONV_FILTER_H

#include "cpu/conv/frame.h"

/* The results that meet the same taps. A convolution that is not transposed has only one. */
typedef struct {
    int64_t start[SD_SPATIAL_AXES]; /* its first result */
    int64_t taps;
    const sd_offsets *terms; /* by the chunk's channels, then the taps */
    const sd_offsets *rows;
    int64_t row_count, rows_per_cut; /* the latter for one index of the blocks' cut axis */
} sd_phase;

/* The choices that the cost model makes. */
typedef struct {
    const sd_conv_tile *tile;
    bool has_channel_lanes;
    sd_blocks blocks;
    sd_frame frame;
    int64_t range;       /* of the result's channels in a task */
    int64_t batch, span; /* of groups: in the frame, and in a task */
    /* With channel lanes, the sums of a panel are a box of results, by the channels. Otherwise
     * their axes are the phases, the groups, the channels, and a row laid out like the frame. */
    int64_t box[SD_LEVELS], row;
    int64_t turns;       /* the tiles of a chunk, with channel lanes */
    int64_t sums, tasks; /* the elements of all the sums, and the number of tasks */
} sd_filter_layout;

typedef struct {
    sd_conv conv;
    int64_t chunk;
    int64_t steps[SD_SPATIAL_AXES]; /* between the results of a phase */
    sd_phase *phases;
    int64_t phase_count;
    bool has_gaps; /* some results meet no tap */
    /* Each tap is a phase, of just the share of the positions at which it meets no padding. */
    bool goes_by_taps;
    double share_of_positions;
    sd_filter_layout layout;
    int threads;
    size_t sums_at, panel_at, thread_bytes; /* a thread's scratch starts with the frame */
} sd_filter;

void sd_run_filter(const void *work, void *const *arrays, void *scratch);

#endif
