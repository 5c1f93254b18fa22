/* Blocks of positions, and the padded copies of what they read.
 *
 * A position is a window. For a transposed convolution, which reads y, it is one element of x for
 * each phase. Positions have four axes: the images, and then the spatial ones. */
#ifndef SD_CPU_CONV_FRAME_H
#define SD_CPU_CONV_FRAME_H

#include "cpu/conv/kernels.h"
#include "plan/windows.h"

enum { SD_LEVELS = 1 + SD_SPATIAL_AXES, SD_COLUMNS = SD_LEVELS - 1 };

/* What all the parts of a convolution go by. */
typedef struct {
    sd_windows windows;
    bool is_transposed;
    int64_t size, lanes; /* of an element, and of a vector */
    const sd_conv_kernels *kernels;
    const sd_gemm_kernels *gemm;
} sd_conv;

sd_conv sd_conv_of(const sd_kernels *kernels, const sd_routine *routine);

/* A block has one index on the axes before the cut, and all on those after it. So in row-major
 * order, the positions of a block that falls short are the first of a whole one's. */
typedef struct {
    int64_t whole[SD_LEVELS], extent[SD_LEVELS];
    int cut;
    int64_t positions, count; /* of a block, and the blocks */
} sd_blocks;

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

/* Along an axis a frame holds a few strips, each of `length` elements that lie `step` apart in the
 * source. Tap k reads strip k % strips. */
typedef struct {
    int64_t strips, length, step;
    int64_t stride, strip_stride; /* in the frame */
    int64_t position_stride;
} sd_frame_axis;

/* Its axes are the strips, the images, the channels and the spatial ones. */
typedef struct {
    sd_frame_axis axes[SD_SPATIAL_AXES];
    int64_t channel_stride, image_stride, elements;
} sd_frame;

/* With `splits`, neighbouring positions read neighbouring elements, whatever the stride. */
sd_frame sd_frame_of(const sd_conv *conv, const sd_blocks *blocks, int64_t channels, bool splits);
/* The sum of these two is where a position of the block reads through a tap. */
int64_t sd_frame_position(const sd_frame *frame, const int64_t position[SD_LEVELS]);
int64_t sd_frame_tap(const sd_conv *conv, const sd_frame *frame,
                     const int64_t tap[SD_SPATIAL_AXES]);
/* Roughly what it costs to fill one channel. */
double sd_frame_cycles(const sd_conv *conv, const sd_blocks *blocks, const sd_frame *frame);

/* Copies the channels that start at `source`, in image 0. The padding is left as it is, so the
 * frame must have been cleared since it last held another box. */
void sd_fill_frame(const sd_conv *conv, const sd_frame *frame, const sd_box *box,
                   const char *source, int64_t channels, char *to);

/* Roughly what a tile kernel takes for one panel, and a transpose for one vector. */
double sd_tile_cycles(const sd_conv_tile *tile, int64_t rows, double terms);
#define SD_TRANSPOSE_CYCLES 2.5

/* How many threads the work repays. */
int sd_threads_for(double cycles, int threads);
/* What equal tasks cost, each of which keeps so many bytes in use. */
double sd_task_cycles(const sd_conv *conv, double cycles, double bytes, int64_t tasks, int threads);

#endif
