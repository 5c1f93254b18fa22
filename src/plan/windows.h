/* The geometry of a convolution or a pooling, as back ends want it. */
#ifndef SD_PLAN_WINDOWS_H
#define SD_PLAN_WINDOWS_H

#include "graph/sliding.h"
#include "plan/routine.h"

/* `input` is the extent of x and `output` that of y, whichever way the routine goes. */
typedef struct {
    int64_t input, output, kernel, stride, dilation, before;
} sd_window_axis;

/* Dense arrays x (images, groups, channels, inputs), w (groups, filters, channels, taps) and
 * y (images, groups, filters, outputs). In a pooling each channel is a group. There are always
 * three spatial axes, of which those that do nothing come first. */
typedef struct {
    surd_dtype dtype;
    int64_t images, groups, channels, filters;
    int64_t inputs, outputs, taps;
    sd_window_axis axes[SD_SPATIAL_AXES];
} sd_windows;

sd_windows sd_windows_of(const sd_routine *routine);

/* A transposed convolution falls into phases. Along an axis, the elements q * stride + phase of x
 * meet only every period-th tap, each in the window q + shift. */
int64_t sd_tap_period(const sd_window_axis *axis);
int64_t sd_tap_shift(const sd_window_axis *axis, int64_t tap);
int64_t sd_tap_phase(const sd_window_axis *axis, int64_t tap);

#endif
