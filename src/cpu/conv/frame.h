/* A frame is a padded copy of what a block of positions reads, in a few channels. */
#ifndef SD_CPU_CONV_FRAME_H
#define SD_CPU_CONV_FRAME_H

#include "cpu/conv/conv.h"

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
/* Along an axis, the positions that read the source itself through a tap, and not its padding. */
sd_interval sd_positions_inside(const sd_conv *conv, int axis, int64_t tap);
/* Roughly what it costs to fill one channel. */
double sd_frame_cycles(const sd_conv *conv, const sd_blocks *blocks, const sd_frame *frame);

/* Copies the channels that start at `source`, in image 0. The padding is left as it is, so the
 * frame must have been cleared since it last held another box. */
void sd_fill_frame(const sd_conv *conv, const sd_frame *frame, const sd_box *box,
                   const char *source, int64_t channels, char *to);

#endif
