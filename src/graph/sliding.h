/* The settings of convolution and pooling.
 *
 * Along an axis, window o of x meets element o * stride + k * dilation - before through its tap k.
 * What lies outside x is padding. Taps are numbered in row-major order over the spatial axes. */
#ifndef SD_GRAPH_SLIDING_H
#define SD_GRAPH_SLIDING_H

#include "base/shape.h"

#include <surd/convolution.h>

enum {
    SD_SPATIAL_AXES = 3,
    /* Max pooling notes each window's chosen tap, as uint8 up to so many taps and else as int32.
     * A window with nothing but padding has all the bits set. */
    SD_MOST_NARROW_TAPS = 255
};

/* The arrays start at x's third axis. */
typedef struct {
    int64_t kernel[SD_SPATIAL_AXES]; /* of a pooling; a convolution has its weights' */
    int64_t stride[SD_SPATIAL_AXES], dilation[SD_SPATIAL_AXES];
    int64_t before[SD_SPATIAL_AXES], after[SD_SPATIAL_AXES];
    int64_t auto_padding;
} sd_sliding;

/* The padding at both ends of an axis, once its size is a number. */
static inline void sd_padding_of(const sd_sliding *s, int axis, int64_t size, int64_t kernel,
                                 int64_t *before, int64_t *after) {
    *before = s->before[axis], *after = s->after[axis];
    if (s->auto_padding == SURD_PADDING_GIVEN) return;
    int64_t last = (sd_ceil_div(size, s->stride[axis]) - 1) * s->stride[axis];
    int64_t total = sd_max(last + (kernel - 1) * s->dilation[axis] + 1 - size, 0);
    *before = (total + (s->auto_padding == SURD_PADDING_SAME_LOWER)) / 2;
    *after = total - *before;
}

#endif
