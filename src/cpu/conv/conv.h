/* What the routines of convolution share. They work on blocks of positions.
 *
 * A position is a window. For a transposed convolution, which reads y, it is one element of x for
 * each phase. Positions have four axes: the images, and then the spatial ones. */
#ifndef SD_CPU_CONV_CONV_H
#define SD_CPU_CONV_CONV_H

#include "cpu/conv/kernels.h"
#include "cpu/routines/routine.h"
#include "cpu/tile_program.h"
#include "plan/windows.h"

enum { SD_LEVELS = 1 + SD_SPATIAL_AXES, SD_COLUMNS = SD_LEVELS - 1 };

/* What all the parts of a convolution go by. */
typedef struct {
    sd_windows windows;
    bool is_transposed;
    /* A group's channels in the source and in the result, and their strides in w. The weights'
     * gradient has them as the convolution does. */
    int64_t from_channels, to_channels, from_weights, to_weights;
    /* Of the source and the result: all their channels, and then their spatial axes. */
    int64_t from_sizes[SD_LEVELS], to_sizes[SD_LEVELS];
    bool is_far;         /* they are too large to be in a core's cache */
    int64_t size, lanes; /* of an element, and of a vector */
    const sd_conv_kernels *kernels;
    const sd_gemm_kernels *gemm;
} sd_conv;

sd_conv sd_conv_of(const sd_kernels *kernels, const sd_routine *routine);

/* Where along an axis position 0 reads the source through a tap. */
static inline int64_t sd_source_offset(const sd_conv *conv, const sd_window_axis *a, int64_t tap) {
    return conv->is_transposed ? sd_tap_shift(a, tap) : tap * a->dilation - a->before;
}

/* A block has one index on the axes before the cut, and all on those after it. So in row-major
 * order, the positions of a block that falls short are the first of a whole one's. */
typedef struct {
    int64_t whole[SD_LEVELS], extent[SD_LEVELS];
    int cut;
    int64_t positions, count; /* of a block, and the blocks */
} sd_blocks;

typedef struct {
    int64_t first, end;
} sd_interval;

typedef struct {
    int64_t start[SD_LEVELS], extent[SD_LEVELS];
} sd_box;

/* Even blocks of at most so many positions and images. */
sd_blocks sd_blocks_of(const sd_conv *conv, int64_t most_positions, int64_t most_images);
sd_box sd_block_at(const sd_blocks *blocks, int64_t index);

/* The length of the fewest even parts that are no longer than `most`. */
static inline int64_t sd_even_part(int64_t whole, int64_t most) {
    return sd_ceil_div(whole, sd_ceil_div(whole, sd_max(most, 1)));
}

/* Steps to the next index in row-major order. False after the last. */
static inline bool sd_advance(int count, int64_t *index, const int64_t *extents) {
    while (count--) {
        if (++index[count] < extents[count]) return true;
        index[count] = 0;
    }
    return false;
}

/* Takes a range of `length` out of `whole` from a task's index, and gives its start. */
static inline int64_t sd_take_range(int64_t *index, int64_t whole, int64_t length, int64_t *taken) {
    int64_t count = sd_ceil_div(whole, length), start = *index % count * length;
    *index /= count;
    *taken = sd_min(length, whole - start);
    return start;
}

/* At least so many elements, in an odd number of cache lines, which spreads a series of such runs
 * over the cache's sets. */
int64_t sd_odd_lines(const sd_conv *conv, int64_t elements);
/* Gives the offset of room for so many elements in a scratch, of which `used` bytes are taken. */
size_t sd_take_scratch(const sd_conv *conv, size_t *used, int64_t elements);

/* A box of a few channels of x or y, and a copy of it that has the channels last. */
typedef struct {
    int64_t extents[SD_LEVELS], channels;
    const int64_t *sizes;       /* of the array */
    int64_t strides[SD_LEVELS]; /* of the copy */
} sd_patch;

/* The offset of a position in the first channel of an array with these sizes. */
int64_t sd_offset_in(const int64_t sizes[SD_LEVELS], const int64_t position[SD_LEVELS]);
void sd_load_patch(const sd_conv *conv, const sd_patch *patch, char *copy, const char *array);
void sd_store_patch(const sd_conv *conv, const sd_patch *patch, char *array, const char *copy);

/* Prefetches, within so many turns, a few channels of what a block reads in the source or has in
 * the result. A position spans so many windows on each axis. `array` is at image 0. */
sd_stream sd_stream_over_block(const sd_conv *conv, bool in_source, sd_box block, int64_t windows,
                               const char *array, int64_t channels, int64_t turns);

/* A panel has a row of `width` for each of the source's channels and taps, and a column for each
 * of the result's channels. */
typedef struct {
    int64_t from_channels, to_channels, width;
} sd_panel;

void sd_load_panel(const sd_conv *conv, sd_panel shape, char *panel, const char *weights);
void sd_store_panel(const sd_conv *conv, sd_panel shape, char *weights, const char *panel);

/* The blocks of a weight gradient fall into parts, by the shapes alone. */
sd_partials sd_parts_of(const sd_kernels *kernels, const sd_conv *conv, const sd_blocks *blocks);
int64_t sd_first_block(const sd_blocks *blocks, const sd_partials *parts, int64_t part);

/* Roughly what a tile kernel takes for one panel, and a transpose for one vector. */
double sd_tile_cycles(const sd_conv_tile *tile, int64_t rows, double terms);
#define SD_TRANSPOSE_CYCLES 3.5

/* How many threads the work repays. */
int sd_threads_for(double cycles, int threads);
/* What equal tasks cost, each of which keeps so many bytes in use. */
double sd_task_cycles(const sd_conv *conv, double cycles, double bytes, int64_t tasks, int threads);

/* These sum the products one by one. */
sd_routine_planner sd_plan_filter, sd_plan_weight_grad;

#endif
