#include "cpu/conv/filter.h"
#include "cpu/pool.h"

#include <string.h>

typedef struct {
    const sd_filter *filter;
    const char *source, *weights;
    char *result, *scratch;
} launch;

typedef struct {
    const sd_filter *f;
    sd_box block;
    int64_t block_index;
    int64_t channels; /* of the result */
    /* The block's results: how many there are along each axis, and the result's strides. */
    int64_t extents[SD_LEVELS], strides[SD_LEVELS], plane;
    char *frame, *sums, *panel;
    /* Of the groups in hand. */
    int64_t groups;
    const char *weights;
    char *result, *result_planes;
    sd_lookahead *lookahead;
} task;

/* With channels in the lanes. */

static void store_sums(const task *t, const char *sums, int64_t first, int64_t count) {
    const sd_filter *f = t->f;
    sd_patch patch = {.channels = count, .sizes = f->conv.to_sizes};
    int64_t stride = f->layout.tile->vectors * f->conv.lanes;
    for (int level = SD_COLUMNS; level >= 0; stride *= f->layout.box[level--]) {
        patch.extents[level] = t->extents[level];
        patch.strides[level] = stride;
    }
    sd_store_patch(&f->conv, &patch, t->result + first * t->plane * f->conv.size, sums);
}

static void add_chunk_by_channels(const task *t, int64_t start, int64_t chunk) {
    const sd_filter *f = t->f;
    const sd_filter_layout *l = &f->layout;
    int64_t width = l->tile->vectors * f->conv.lanes, size = f->conv.size;
    for (int64_t first = 0; first < t->channels; first += width) {
        int64_t count = sd_min(width, t->channels - first);
        char *sums = t->sums + (f->chunk < f->conv.from_channels ? first * l->row * size : 0);
        sd_load_panel(&f->conv, (sd_panel){chunk, count, width}, t->panel,
                      t->weights +
                          (start * f->conv.from_weights + first * f->conv.to_weights) * size);
        if (t->lookahead && start + chunk == f->conv.from_channels)
            t->lookahead->streams[1] = sd_stream_over_block(
                &f->conv, false, t->block, 1, t->result_planes + first * t->plane * size, count,
                sd_ceil_div(l->turns, sd_ceil_div(l->range, width)));
        if (start == 0 && (f->has_gaps || f->goes_by_taps))
            memset(sums, 0, (size_t)(l->row * width * size));
        for (const sd_phase *p = f->phases; p < f->phases + f->phase_count; p++) {
            sd_conv_tiles tiles = {
                .rows = p->rows,
                .terms = p->terms,
                .row_count = sd_min(p->row_count, t->block.extent[l->blocks.cut] * p->rows_per_cut),
                .term_count = chunk * p->taps,
                .panels = 1,
                .groups = {.count = 1},
                .accumulate = start > 0 || f->goes_by_taps,
                .lookahead = t->lookahead};
            if (tiles.row_count) l->tile->run(&tiles, t->frame, t->panel, sums);
        }
        if (start + chunk == f->conv.from_channels) store_sums(t, sums, first, count);
    }
}

/* With the frame in the lanes. */

static void add_chunk_by_frame(const task *t, int64_t start, int64_t chunk) {
    const sd_filter *f = t->f;
    const sd_filter_layout *l = &f->layout;
    const sd_windows *w = &f->conv.windows;
    const int64_t *extent = t->block.extent, last[] = {0, extent[1] - 1, extent[2] - 1, extent[3]};
    sd_conv_tiles tiles = {
        .row_count = t->channels,
        .panels = sd_ceil_div(sd_frame_position(&l->frame, last), l->tile->vectors * f->conv.lanes),
        .groups = {t->groups, w->filters * w->channels * w->taps,
                   f->chunk * l->frame.channel_stride, l->range * l->row},
        .accumulate = start > 0};
    for (const sd_phase *p = f->phases; p < f->phases + f->phase_count; p++) {
        tiles.rows = p->rows, tiles.terms = p->terms, tiles.term_count = chunk * p->taps;
        l->tile->run(&tiles, t->weights + start * f->conv.from_weights * f->conv.size, t->frame,
                     t->sums);
    }
}

static void clear_results(const task *t) {
    int64_t size = t->f->conv.size, run = t->extents[3], rows = t->extents[2];
    if (run == t->strides[2]) run *= rows, rows = 1;
    for (int64_t c = 0; c < t->groups * t->channels; c++)
        for (int64_t z = 0; z < t->extents[1]; z++)
            for (int64_t y = 0; y < rows; y++)
                memset(t->result + (c * t->plane + z * t->strides[1] + y * t->strides[2]) * size, 0,
                       (size_t)(run * size));
}

/* Stores one phase or, if `partner` is not NULL, both that a row has. */
static void store_phase(const task *t, const sd_phase *p, const sd_phase *partner) {
    const sd_filter *f = t->f;
    sd_pack_loop along[SD_SPATIAL_AXES];
    int64_t size = f->conv.size, start = 0;
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++) {
        int64_t step = f->steps[axis], stride = t->strides[axis + 1];
        along[axis] = (sd_pack_loop){sd_ceil_div(t->extents[axis + 1] - p->start[axis], step),
                                     step * stride, f->layout.frame.axes[axis].position_stride};
        if (along[axis].count <= 0) return;
        start += p->start[axis] * stride;
    }
    sd_box_loops loops = {{t->groups * t->channels, t->plane, f->layout.row}, along[1], along[2]};
    if (partner) loops.columns.count = t->extents[3];
    for (int64_t z = 0; z < along[0].count; z++) {
        char *to = t->result + (start + z * along[0].to) * size;
        const char *from = t->sums + z * along[0].from * size;
        if (partner)
            f->conv.kernels->interleave(&loops, to, from + p->rows->vector * size,
                                        from + partner->rows->vector * size);
        else
            f->conv.kernels->scatter(&loops, to, from + p->rows->vector * size);
    }
}

static void store_phases(const task *t) {
    const sd_filter *f = t->f;
    if (f->has_gaps) clear_results(t);
    bool in_pairs = f->steps[2] == 2 && !f->has_gaps;
    for (int64_t i = 0; i < f->phase_count; i++)
        if (!in_pairs || f->phases[i].start[2] == 0)
            store_phase(t, &f->phases[i], in_pairs ? &f->phases[i ^ 1] : NULL);
}

/* Gives the offset of the block's first result. */
static int64_t find_results(task *t) {
    const sd_filter *f = t->f;
    int64_t offset = 0;
    t->plane = 1;
    for (int axis = SD_SPATIAL_AXES - 1; axis >= 0; axis--) {
        int64_t start = t->block.start[axis + 1] * f->steps[axis];
        t->extents[axis + 1] =
            sd_min(t->block.extent[axis + 1] * f->steps[axis], f->conv.to_sizes[axis + 1] - start);
        t->strides[axis + 1] = t->plane;
        offset += start * t->plane;
        t->plane *= f->conv.to_sizes[axis + 1];
    }
    t->extents[0] = t->block.extent[0];
    t->strides[0] = t->plane * f->conv.windows.groups * f->conv.to_channels;
    return offset + t->block.start[0] * t->strides[0];
}

/* Aims at the source's next chunk: in this block, or else in the next. */
static void look_ahead(const task *t, const char *source, int64_t channel) {
    const sd_conv *conv = &t->f->conv;
    const sd_filter_layout *l = &t->f->layout;
    const int64_t *sizes = conv->from_sizes;
    sd_box block = channel < sizes[0]
                       ? t->block
                       : sd_block_at(&l->blocks, (t->block_index + 1) % l->blocks.count);
    channel %= sizes[0];
    t->lookahead->streams[0] = sd_stream_over_block(
        conv, true, block, 1, source + channel * sizes[1] * sizes[2] * sizes[3] * conv->size,
        sd_min(t->f->chunk, sizes[0] - channel), l->turns);
}

static void run_groups(const task *t, const char *source, int64_t group) {
    const sd_filter *f = t->f;
    const sd_conv *conv = &f->conv;
    int64_t plane = conv->is_transposed ? conv->windows.outputs : conv->windows.inputs;
    for (int64_t start = 0; start < conv->from_channels; start += f->chunk) {
        int64_t chunk = sd_min(f->chunk, conv->from_channels - start);
        int64_t channel = group * conv->from_channels + start;
        sd_fill_frame(conv, &f->layout.frame, &t->block, source + channel * plane * conv->size,
                      chunk * t->groups, t->frame);
        if (t->lookahead) look_ahead(t, source, channel + chunk);
        (f->layout.has_channel_lanes ? add_chunk_by_channels : add_chunk_by_frame)(t, start, chunk);
    }
    if (!f->layout.has_channel_lanes) store_phases(t);
}

static void run_task(void *context, int64_t index, int worker) {
    const launch *run = context;
    const sd_filter *f = run->filter;
    const sd_filter_layout *l = &f->layout;
    const sd_windows *w = &f->conv.windows;
    int64_t ranges = sd_ceil_div(f->conv.to_channels, l->range),
            spans = sd_ceil_div(w->groups, l->span);
    int64_t first = index % ranges * l->range, group = index / ranges % spans * l->span;
    char *own = run->scratch + (size_t)worker * f->thread_bytes;
    sd_lookahead lookahead = {0};
    task t = {.f = f,
              .lookahead = f->conv.is_far && l->has_channel_lanes ? &lookahead : NULL,
              .block_index = index / ranges / spans,
              .block = sd_block_at(&l->blocks, index / ranges / spans),
              .channels = sd_min(l->range, f->conv.to_channels - first),
              .frame = own,
              .sums = own + f->sums_at,
              .panel = own + f->panel_at};
    memset(own, 0, f->sums_at);
    /* Lanes that no channel fills must not hold denormals, which are slow. */
    if (t.channels % (l->tile->vectors * f->conv.lanes))
        memset(t.panel, 0, f->thread_bytes - f->panel_at);
    int64_t size = f->conv.size, offset = find_results(&t);
    for (int64_t end = sd_min(group + l->span, w->groups); group < end; group += t.groups) {
        t.groups = sd_min(l->batch, end - group);
        t.weights =
            run->weights +
            (group * w->filters * w->channels * w->taps + first * f->conv.to_weights) * size;
        t.result_planes = run->result + (group * f->conv.to_channels + first) * t.plane * size;
        t.result = t.result_planes + offset * size;
        run_groups(&t, run->source, group);
    }
}

void sd_run_filter(const void *work, void *const *arrays, void *scratch) {
    const sd_filter *f = work;
    bool back = f->conv.is_transposed;
    launch run = {f, arrays[back], arrays[!back], arrays[2], scratch};
    sd_pool_run(f->threads, f->layout.tasks, run_task, &run);
}
