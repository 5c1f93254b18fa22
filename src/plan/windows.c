#include "plan/windows.h"

#include "plan/slicing.h"

static sd_window_axis axis_of(const sd_sliding *s, int axis, int64_t input, int64_t output,
                              int64_t kernel) {
    int64_t before, after;
    sd_padding_of(s, axis, input, kernel, &before, &after);
    /* A stride or a dilation that is never taken may be of any size. */
    int64_t stride = output > 1 ? s->stride[axis] : sd_min(s->stride[axis], before + input);
    return (sd_window_axis){input, output, kernel, stride, kernel > 1 ? s->dilation[axis] : 1,
                            before};
}

static bool is_pointwise(const sd_window_axis *a) {
    return a->kernel == 1 && a->stride == 1 && a->before == 0 && a->input == a->output;
}

/* Puts an axis before those from `first` on, unless it merges with them. */
static void add_axis(sd_windows *w, int *first, sd_window_axis axis) {
    w->inputs *= axis.input, w->outputs *= axis.output, w->taps *= axis.kernel;
    if (is_pointwise(&axis) && axis.input == 1) return;
    if (*first < SD_SPATIAL_AXES && is_pointwise(&axis) && is_pointwise(&w->axes[*first]))
        w->axes[*first].output = w->axes[*first].input *= axis.input;
    else
        w->axes[--*first] = axis;
}

sd_windows sd_windows_of(const sd_routine *routine) {
    /* Where x, w and y are among the arrays. */
    static const int places[SD_ROUTINE_COUNT][3] = {
        [SD_CONV] = {0, 1, 2},
        [SD_CONV_TRANSPOSE] = {2, 0, 1},
        [SD_CONV_WEIGHT_GRAD] = {0, 2, 1},
        [SD_MAX_POOL] = {0, -1, 1},
        [SD_POOL_PICK] = {0, -1, 2},
        [SD_POOL_PLACE] = {2, -1, 0},
    };
    const int *place = places[routine->kind];
    const sd_sliding *sliding = routine->settings;
    const sd_shape *x = &routine->arrays[place[0]].layout.shape;
    const sd_shape *y = &routine->arrays[place[2]].layout.shape;
    const int64_t *weights = place[1] < 0 ? NULL : routine->arrays[place[1]].layout.shape.dims;
    const int64_t *kernel = weights ? weights + 2 : sliding->kernel;

    sd_windows w = {.dtype = routine->arrays[0].dtype,
                    .images = x->dims[0],
                    .channels = weights ? weights[1] : 1,
                    .inputs = 1,
                    .outputs = 1,
                    .taps = 1};
    w.groups = x->dims[1] / w.channels;
    w.filters = y->dims[1] / w.groups;
    int first = SD_SPATIAL_AXES;
    for (int axis = (int)x->rank - 3; axis >= 0; axis--)
        add_axis(&w, &first,
                 axis_of(sliding, axis, x->dims[axis + 2], y->dims[axis + 2], kernel[axis]));
    while (first > 0) w.axes[--first] = (sd_window_axis){1, 1, 1, 1, 1, 0};
    return w;
}

int64_t sd_tap_period(const sd_window_axis *axis) {
    return sd_common_multiple(axis->stride, axis->dilation) / axis->dilation;
}

int64_t sd_tap_phase(const sd_window_axis *axis, int64_t tap) {
    int64_t rest = (tap * axis->dilation - axis->before) % axis->stride;
    return rest < 0 ? rest + axis->stride : rest;
}

int64_t sd_tap_shift(const sd_window_axis *axis, int64_t tap) {
    return (sd_tap_phase(axis, tap) + axis->before - tap * axis->dilation) / axis->stride;
}
