#include "cpu/conv/frame.h"

/* From one position to the next. */
static int64_t source_stride(const sd_conv *conv, const sd_window_axis *a) {
    return conv->is_transposed ? 1 : a->stride;
}

/* The offset of a strip's first element. Transposed, it is the last tap that reads it. */
static int64_t strip_offset(const sd_conv *conv, const sd_window_axis *a, int64_t strips,
                            int64_t strip) {
    return sd_source_offset(conv, a, conv->is_transposed && strips == 1 ? a->kernel - 1 : strip);
}

/* Its position_stride is still in steps. */
static sd_frame_axis strips_for(const sd_conv *conv, const sd_window_axis *a, int64_t positions,
                                bool splits) {
    int64_t stride = source_stride(conv, a), step = splits ? stride : 1;
    int64_t reach = sd_source_offset(conv, a, a->kernel - 1) - sd_source_offset(conv, a, 0);
    sd_frame_axis shared = {.strips = step > 1 ? sd_min(sd_tap_period(a), a->kernel) : 1,
                            .step = step,
                            .position_stride = stride / step};
    shared.length =
        (positions - 1) * shared.position_stride + 1 + (reach < 0 ? -reach : reach) / step;
    /* Taps that lie far apart would have mostly unused elements between them. */
    if ((double)a->kernel * (double)positions >= (double)shared.strips * (double)shared.length)
        return shared;
    return (sd_frame_axis){
        .strips = a->kernel, .length = positions, .step = stride, .position_stride = 1};
}

sd_frame sd_frame_of(const sd_conv *conv, const sd_blocks *blocks, int64_t channels, bool splits) {
    enum { SMALL_BYTES = 512 };
    sd_frame f;
    int64_t used = 1;
    for (int axis = SD_SPATIAL_AXES - 1; axis >= 0; axis--) {
        sd_frame_axis *a = &f.axes[axis];
        *a = strips_for(conv, &conv->windows.axes[axis], blocks->extent[axis + 1], splits);
        a->stride = used;
        a->position_stride *= used;
        used *= a->length;
    }
    f.channel_stride = used * conv->size < SMALL_BYTES ? used : sd_odd_lines(conv, used);
    f.image_stride = f.channel_stride * channels;
    f.elements = f.image_stride * blocks->extent[0];
    for (int axis = SD_SPATIAL_AXES - 1; axis >= 0; axis--) {
        f.axes[axis].strip_stride = f.elements;
        f.elements *= f.axes[axis].strips;
    }
    return f;
}

int64_t sd_frame_position(const sd_frame *frame, const int64_t position[SD_LEVELS]) {
    int64_t offset = position[0] * frame->image_stride;
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++)
        offset += position[axis + 1] * frame->axes[axis].position_stride;
    return offset;
}

int64_t sd_frame_tap(const sd_conv *conv, const sd_frame *frame,
                     const int64_t tap[SD_SPATIAL_AXES]) {
    int64_t offset = 0;
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++) {
        const sd_window_axis *a = &conv->windows.axes[axis];
        const sd_frame_axis *f = &frame->axes[axis];
        int64_t strip = tap[axis] % f->strips;
        int64_t along =
            sd_source_offset(conv, a, tap[axis]) - strip_offset(conv, a, f->strips, strip);
        offset += strip * f->strip_stride + along / f->step * f->stride;
    }
    return offset;
}

sd_interval sd_positions_inside(const sd_conv *conv, int axis, int64_t tap) {
    const sd_window_axis *a = &conv->windows.axes[axis];
    int64_t offset = sd_source_offset(conv, a, tap), stride = source_stride(conv, a);
    int64_t left = conv->from_sizes[axis + 1] - offset;
    int64_t positions =
        conv->is_transposed ? sd_ceil_div(a->input - sd_tap_phase(a, tap), a->stride) : a->output;
    int64_t end = sd_min(positions, sd_ceil_div(sd_max(left, 0), stride));
    return (sd_interval){sd_min(end, sd_ceil_div(sd_max(-offset, 0), stride)), end};
}

double sd_frame_cycles(const sd_conv *conv, const sd_blocks *blocks, const sd_frame *frame) {
    enum { PER_ROW = 3 };
    const sd_frame_axis *z = frame->axes, *y = z + 1, *x = z + 2;
    double rows = (double)(blocks->extent[0] * z->strips * z->length) *
                  (double)(y->strips * y->length) * (double)x->strips;
    int64_t per_vector = x->step <= 2 ? x->step + 1 : conv->lanes;
    return rows * (double)(PER_ROW + sd_ceil_div(x->length, conv->lanes) * per_vector);
}

/* The part of a strip that lies within the source, and where that starts in both. */
static sd_pack_loop clip_strip(const sd_conv *conv, const sd_frame_axis *f, const sd_window_axis *a,
                               int64_t strip, int64_t start) {
    int64_t first = start * source_stride(conv, a) + strip_offset(conv, a, f->strips, strip);
    int64_t left = (conv->is_transposed ? a->output : a->input) - first;
    int64_t skipped = first < 0 ? sd_ceil_div(-first, f->step) : 0;
    int64_t end = left > 0 ? sd_min(f->length, sd_ceil_div(left, f->step)) : 0;
    return (sd_pack_loop){end - skipped, skipped, first + skipped * f->step};
}

static void fill_strip(const sd_conv *conv, const sd_frame *frame, const sd_box *box,
                       const int64_t *strip, const char *source, int64_t channels, char *to) {
    const sd_windows *w = &conv->windows;
    sd_pack_loop loops[SD_SPATIAL_AXES];
    int64_t plane = 1;
    for (int axis = SD_SPATIAL_AXES - 1; axis >= 0; axis--) {
        const sd_frame_axis *f = &frame->axes[axis];
        const sd_window_axis *a = &w->axes[axis];
        sd_pack_loop part = clip_strip(conv, f, a, strip[axis], box->start[axis + 1]);
        if (part.count <= 0) return;
        to += (strip[axis] * f->strip_stride + part.to * f->stride) * conv->size;
        source += part.from * plane * conv->size;
        loops[axis] = (sd_pack_loop){part.count, f->stride, f->step * plane};
        plane *= conv->is_transposed ? a->output : a->input;
    }
    int64_t image = plane * w->groups * (conv->is_transposed ? w->filters : w->channels);
    /* As rows spill zeros over what follows, they are written in the order in which they lie. */
    int64_t together = loops[0].count == 1 ? channels : 1;
    sd_box_loops copy = {together > 1 ? (sd_pack_loop){channels, frame->channel_stride, plane}
                                      : loops[0],
                         loops[1], loops[2]};
    for (int64_t i = 0; i < box->extent[0]; i++)
        for (int64_t c = 0; c < channels; c += together)
            conv->kernels->gather(
                &copy, to + (i * frame->image_stride + c * frame->channel_stride) * conv->size,
                source + ((box->start[0] + i) * image + c * plane) * conv->size);
}

void sd_fill_frame(const sd_conv *conv, const sd_frame *frame, const sd_box *box,
                   const char *source, int64_t channels, char *to) {
    const int64_t strips[] = {frame->axes[0].strips, frame->axes[1].strips, frame->axes[2].strips};
    int64_t strip[SD_SPATIAL_AXES] = {0};
    do fill_strip(conv, frame, box, strip, source, channels, to);
    while (sd_advance(SD_SPATIAL_AXES, strip, strips));
}
