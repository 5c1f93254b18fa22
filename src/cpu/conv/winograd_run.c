#include "cpu/conv/winograd.h"
#include "cpu/pool.h"

#include <stdatomic.h>
#include <string.h>

typedef struct {
    const sd_winograd *w;
    char *source, *results, *weights, *scratch;
    atomic_bool is_finite;
} launch;

/* Its arrays start at its first group and channels. */
typedef struct {
    const sd_winograd *w;
    char *source, *results, *weights, *own;
    sd_box block;
    int64_t chunk, range;
    bool is_finite;
    sd_lookahead *lookahead;
} task;

/* A copy of the source or the results has 2 elements for each square of a block, and a rim. */
typedef struct {
    sd_patch patch;            /* the part that lies within the array */
    int64_t in_array, in_copy; /* where that starts, in bytes */
    bool is_empty, is_whole;
    sd_squares squares;
} view;

static view view_of(const task *t, bool is_source, int64_t channels) {
    const sd_winograd *w = t->w;
    const sd_winograd_layout *l = &w->layout;
    const int64_t *sizes = is_source ? w->conv.from_sizes : w->conv.to_sizes,
                  *extent = t->block.extent;
    int64_t pitch = is_source ? l->pitch : l->width, rim = is_source ? 2 : 0, stride = pitch;
    int64_t start[SD_LEVELS] = {t->block.start[0]};
    view v = {.patch = {.extents = {extent[0], 1}, .channels = channels, .sizes = sizes},
              .is_whole = channels == pitch};
    for (int level = SD_COLUMNS; level >= 2; level--) {
        int64_t first = 2 * t->block.start[level] - (is_source ? w->before[level] : 0);
        int64_t length = 2 * extent[level] + rim;
        start[level] = sd_max(first, 0);
        v.patch.extents[level] = sd_min(first + length, sizes[level]) - start[level];

        v.patch.strides[level] = stride;
        v.in_copy += (start[level] - first) * stride * w->conv.size;
        v.is_empty |= v.patch.extents[level] <= 0;
        v.is_whole &= v.patch.extents[level] == length;
        stride *= length;
    }
    v.patch.strides[0] = v.patch.strides[1] = stride;
    v.in_array = sd_offset_in(sizes, start) * w->conv.size;
    v.squares = (sd_squares){.loops = {{extent[0], extent[2] * extent[3] * pitch, stride},
                                       {extent[2], extent[3] * pitch, 2 * v.patch.strides[2]},
                                       {extent[3], pitch, 2 * pitch}},
                             .vectors = pitch / w->conv.lanes,
                             .plane = is_source ? l->source.plane : l->results.plane,
                             .row = v.patch.strides[2],
                             .column = pitch};
    return v;
}

static void transform_block(const task *t, bool is_source, const char *array, int64_t channels) {
    const sd_conv *conv = &t->w->conv;
    const sd_transformed *to = is_source ? &t->w->layout.source : &t->w->layout.results;
    view v = view_of(t, is_source, channels);
    char *copy = t->own + to->copy_at;
    if (!v.is_whole) memset(copy, 0, (size_t)(to->copy * conv->size));
    if (!v.is_empty) sd_load_patch(conv, &v.patch, copy + v.in_copy, array + v.in_array);
    conv->kernels->transforms[is_source ? SD_FROM_IMAGE : SD_FROM_RESULTS](
        &v.squares, t->own + to->planes_at, copy);
}

/* The squares of a panel, whose taps a transposed convolution takes backwards. */
static bool transform_panel(const task *t, sd_transform kind, char *planes) {
    const sd_winograd_layout *l = &t->w->layout;
    const sd_conv *conv = &t->w->conv;
    int64_t tap = conv->is_transposed ? -l->width : l->width;
    sd_squares squares = {.loops = {{.count = 1}, {.count = 1}, {t->chunk, l->width, 9 * l->width}},
                          .vectors = l->tile->vectors,
                          .plane = l->weights.plane,
                          .row = 3 * tap,
                          .column = tap};
    char *panel =
        t->own + l->weights.copy_at + (conv->is_transposed ? 8 * l->width * conv->size : 0);
    return conv->kernels->transforms[kind](&squares, planes, panel);
}

/* The planes that sum the panel which starts at a channel. */
static char *sums_of(const task *t, const sd_transformed *array, int64_t first) {
    const sd_winograd_layout *l = &t->w->layout;
    return t->own + array->planes_at +
           first / l->width % l->kept * SD_WINOGRAD_PLANES * array->plane * t->w->conv.size;
}

static void multiply(const task *t, int64_t first, bool accumulate) {
    const sd_winograd *w = t->w;
    const sd_winograd_layout *l = &w->layout;
    const sd_transformed *factor = w->sums_weights ? &l->results : &l->weights;
    const sd_transformed *sums = w->sums_weights ? &l->weights : &l->results;
    int64_t squares = t->block.extent[0] * t->block.extent[2] * t->block.extent[3];
    sd_conv_tiles tiles = {
        .rows = w->rows,
        .terms = w->terms,
        .row_count = w->sums_weights ? t->chunk : squares,
        .term_count = w->sums_weights ? squares : t->chunk,
        .panels = 1,
        .groups = {SD_WINOGRAD_PLANES, l->source.plane, factor->plane, sums->plane},
        .accumulate = accumulate,
        .lookahead = t->lookahead};
    l->tile->run(&tiles, t->own + l->source.planes_at, t->own + factor->planes_at,
                 sums_of(t, sums, first));
}

static int64_t plane_bytes(const sd_winograd *w, const int64_t *sizes) {
    return sizes[2] * sizes[3] * w->conv.size;
}

static sd_panel panel_at(const task *t, int64_t first) {
    int64_t width = t->w->layout.width;
    return (sd_panel){t->chunk, sd_min(width, t->range - first), width};
}

/* Has the products prefetch a block's chunk of the source, or its panel of the results. */
static void look_ahead(const task *t, bool in_source, sd_box block, int64_t first) {
    const sd_winograd *w = t->w;
    const sd_winograd_layout *l = &w->layout;
    if (!t->lookahead) return;
    int64_t rows = w->sums_weights ? t->chunk : l->blocks.positions;
    int64_t turns = SD_WINOGRAD_PLANES * sd_ceil_div(rows, l->tile->rows);
    if (in_source) turns *= sd_ceil_div(t->range, l->width);
    const char *array = (in_source ? t->source : t->results) +
                        first * plane_bytes(w, in_source ? w->conv.from_sizes : w->conv.to_sizes);
    int64_t channels = in_source ? sd_min(t->chunk, w->conv.from_channels - first)
                                 : panel_at(t, first).to_channels;
    t->lookahead->streams[!in_source] =
        sd_stream_over_block(&w->conv, in_source, block, 2, array, channels, turns);
}

static sd_box block_after(const sd_winograd *w, int64_t block) {
    return sd_block_at(&w->layout.blocks, (block + 1) % w->layout.blocks.count);
}

static void store_results(task *t, int64_t first) {
    const sd_winograd *w = t->w;
    const sd_transformed *results = &w->layout.results;
    view v = view_of(t, false, panel_at(t, first).to_channels);
    char *copy = t->own + results->copy_at;
    t->is_finite &=
        w->conv.kernels->transforms[SD_TO_RESULTS](&v.squares, sums_of(t, results, first), copy);
    sd_store_patch(&w->conv, &v.patch,
                   t->results + v.in_array + first * plane_bytes(w, w->conv.to_sizes), copy);
}

static void sum_results(task *t, int64_t block) {
    const sd_winograd *w = t->w;
    const sd_winograd_layout *l = &w->layout;
    const sd_conv *conv = &w->conv;
    char *panel = t->own + l->weights.copy_at;
    t->block = sd_block_at(&l->blocks, block);
    for (int64_t start = 0; start < conv->from_channels; start += t->chunk) {
        t->chunk = sd_min(l->chunk, conv->from_channels - start);
        transform_block(t, true, t->source + start * plane_bytes(w, w->conv.from_sizes), t->chunk);
        bool is_last = start + t->chunk == conv->from_channels;
        look_ahead(t, true, is_last ? block_after(w, block) : t->block,
                   is_last ? 0 : start + t->chunk);
        for (int64_t first = 0; first < t->range; first += l->width) {
            if (is_last) look_ahead(t, false, t->block, first);
            if (t->range - first < l->width)
                memset(panel, 0, (size_t)(l->weights.copy * conv->size));
            sd_load_panel(conv, panel_at(t, first), panel,
                          t->weights +
                              (start * conv->from_weights + first * conv->to_weights) * conv->size);
            transform_panel(t, SD_FROM_WEIGHTS, t->own + l->weights.planes_at);
            multiply(t, first, start > 0);
            if (is_last) store_results(t, first);
        }
    }
}

static void sum_weights(task *t, int64_t part) {
    const sd_winograd *w = t->w;
    const sd_winograd_layout *l = &w->layout;
    int64_t start = sd_first_block(&l->blocks, &w->parts, part);
    for (int64_t block = start; block < sd_first_block(&l->blocks, &w->parts, part + 1); block++) {
        t->block = sd_block_at(&l->blocks, block);
        transform_block(t, true, t->source, t->chunk);
        sd_box next = block_after(w, block);
        look_ahead(t, true, next, 0);
        for (int64_t first = 0; first < t->range; first += l->width) {
            bool is_last = first + l->width >= t->range;
            look_ahead(t, false, is_last ? next : t->block, is_last ? 0 : first + l->width);
            transform_block(t, false, t->results + first * plane_bytes(w, w->conv.to_sizes),
                            panel_at(t, first).to_channels);
            multiply(t, first, block > start);
        }
    }
    for (int64_t first = 0; first < t->range; first += l->width) {
        t->is_finite &= transform_panel(t, SD_TO_WEIGHTS, sums_of(t, &l->weights, first));
        sd_store_panel(&w->conv, panel_at(t, first),
                       t->weights +
                           (part * w->parts.width + first * w->conv.to_weights) * w->conv.size,
                       t->own + l->weights.copy_at);
    }
}

static void run_task(void *context, int64_t index, int worker) {
    launch *run = context;
    const sd_winograd *w = run->w;
    const sd_conv *conv = &w->conv;
    sd_lookahead lookahead = {0};
    task t = {.w = w,
              .lookahead = conv->is_far ? &lookahead : NULL,
              .own = run->scratch + (size_t)worker * w->thread_bytes,
              .is_finite = true};
    int64_t to = sd_take_range(&index, conv->to_channels, w->layout.range, &t.range);
    int64_t from =
        w->sums_weights ? sd_take_range(&index, conv->from_channels, w->layout.chunk, &t.chunk) : 0;
    int64_t group = index % conv->windows.groups;
    index /= conv->windows.groups;
    t.source =
        run->source + (group * conv->from_channels + from) * plane_bytes(w, w->conv.from_sizes);
    t.results = run->results + (group * conv->to_channels + to) * plane_bytes(w, w->conv.to_sizes);
    t.weights = run->weights + (group * conv->from_channels * conv->to_channels * 9 +
                                from * conv->from_weights + to * conv->to_weights) *
                                   conv->size;
    (w->sums_weights ? sum_weights : sum_results)(&t, index);
    if (!t.is_finite) atomic_store_explicit(&run->is_finite, false, memory_order_relaxed);
}

void sd_run_winograd(const void *work, void *const *arrays, void *scratch) {
    const sd_winograd *w = work;
    bool back = w->conv.is_transposed, has_parts = w->parts.count > 1;
    launch run = {.w = w,
                  .source = arrays[back],
                  .results = arrays[w->sums_weights ? 1 : 2],
                  .weights = has_parts ? scratch : arrays[w->sums_weights ? 2 : !back],
                  .scratch = (char *)scratch + w->parts_bytes};
    atomic_init(&run.is_finite, true);
    sd_pool_run(w->threads, w->layout.tasks, run_task, &run);
    if (!atomic_load(&run.is_finite))
        w->plain.run(w->plain.work, arrays, scratch);
    else if (has_parts)
        sd_combine_partials(&w->parts, scratch, arrays[2], w->threads);
}
