/* The gradient of a convolution's weights: for each filter and term, a sum over all the windows.
 *
 * The blocks of windows fall into parts, whose results combine in a fixed tree. Both depend on the
 * shapes alone. A task takes one part, for a range of filters and a range of channels. It has the
 * filters in its lanes, with y transposed a panel at a time, unless there are too few of them:
 * then it takes inner products along the rows. */
#include "cpu/conv/frame.h"
#include "cpu/pool.h"

#include <string.h>

enum {
    /* A panel of y should stay in the first cache. Inner products share a block among lanes. */
    WINDOWS_PER_PANEL = 320,
    WINDOWS_PER_DOT = 1024,
    DOT_FRAME_BYTES = 24 << 10,
};

typedef struct {
    const sd_conv_tile *tile;          /* NULL for inner products */
    int64_t filters, channels, groups; /* of a task */
    sd_frame frame;
    int64_t sums, tasks;
} layout;

typedef struct {
    sd_conv conv;
    sd_blocks blocks;
    sd_partials parts;
    layout layout;
    /* In the frame, with places in the sums. */
    const sd_offsets *terms;
    /* In the frame, with places in the panel; for inner products, each row and its place in y. */
    const sd_offsets *windows;
    int threads;
    size_t parts_bytes, sums_at, panel_at, thread_bytes;
} gradient;

typedef struct {
    const gradient *g;
    const char *x, *y;
    char *parts, *scratch;
} launch;

/* Its arrays start at its first group, filter and channel. */
typedef struct {
    const gradient *g;
    int64_t filters, channels, groups;
    const char *x, *y;
    char *result, *own;
    sd_box next; /* block */
} task;

/* Running. */

static void add_outer_products(const task *t, const sd_box *box, const char *y, bool is_first) {
    const gradient *g = t->g;
    const sd_windows *w = &g->conv.windows;
    int64_t width = g->layout.tile->vectors * g->conv.lanes, size = g->conv.size, windows = 1;
    sd_patch patch = {.sizes = g->conv.to_sizes};
    for (int level = SD_COLUMNS; level >= 0; windows *= box->extent[level--]) {
        patch.extents[level] = box->extent[level];

        patch.strides[level] = windows * width;
    }
    sd_conv_tiles tiles = {.rows = g->terms,
                           .terms = g->windows,
                           .row_count = t->channels * w->taps,
                           .term_count = windows,
                           .panels = 1,
                           .groups = {.count = 1},
                           .accumulate = !is_first};
    char *panel = t->own + g->panel_at, *sums = t->own + g->sums_at;
    int64_t turns = sd_ceil_div(tiles.row_count, g->layout.tile->rows);
    sd_lookahead lookahead = {0};
    if (g->conv.is_far) {
        tiles.lookahead = &lookahead;
        lookahead.streams[0] = sd_stream_over_block(&g->conv, true, t->next, 1, t->x, t->channels,
                                                    turns * sd_ceil_div(t->filters, width));
    }
    for (int64_t first = 0; first < t->filters; first += width) {
        int64_t then = first + width < t->filters ? first + width : 0;
        if (tiles.lookahead)
            lookahead.streams[1] = sd_stream_over_block(&g->conv, false, then ? *box : t->next, 1,
                                                        t->y + then * w->outputs * size,
                                                        sd_min(width, t->filters - then), turns);
        patch.channels = sd_min(width, t->filters - first);
        sd_load_patch(&g->conv, &patch, panel, y + first * w->outputs * size);
        g->layout.tile->run(&tiles, t->own, panel, sums + first * tiles.row_count * size);
    }
}

static void store_sums(const task *t) {
    const sd_conv *conv = &t->g->conv;
    int64_t width = t->g->layout.tile->vectors * conv->lanes,
            terms = t->channels * conv->windows.taps;
    for (int64_t first = 0; first < t->filters; first += width)
        sd_store_panel(conv, (sd_panel){t->channels, sd_min(width, t->filters - first), width},
                       t->result + first * conv->to_weights * conv->size,
                       t->own + t->g->sums_at + first * terms * conv->size);
}

static void add_inner_products(const task *t, const sd_box *box, const char *y, bool is_first) {
    const gradient *g = t->g;
    const sd_windows *w = &g->conv.windows;
    int64_t terms = w->channels * w->taps, size = g->conv.size;
    sd_conv_dots dots = {.rows = g->windows,
                         .terms = g->terms,
                         .row_count = box->extent[0] * box->extent[1] * box->extent[2],
                         .term_count = t->channels * w->taps,
                         .columns = box->extent[3],
                         .groups = {t->groups, w->channels * g->layout.frame.channel_stride,
                                    w->filters * w->outputs, w->filters * terms},
                         .filters = {t->filters, 0, w->outputs, terms}};
    for (int64_t i = 0; is_first && i < t->groups * t->filters; i++)
        memset(t->result + i * terms * size, 0, (size_t)(dots.term_count * size));
    g->conv.kernels->dots(&dots, t->own, y, t->result);
}

static void run_part(task *t, int64_t part) {
    const gradient *g = t->g;
    int64_t first = sd_first_block(&g->blocks, &g->parts, part);
    int64_t end = sd_first_block(&g->blocks, &g->parts, part + 1);
    t->next = sd_block_at(&g->blocks, first);
    for (int64_t block = first; block < end; block++) {
        sd_box box = t->next;
        t->next = sd_block_at(&g->blocks, (block + 1) % g->blocks.count);
        /* Whole images all have their padding in the same places. */
        if (block == first || g->blocks.cut) memset(t->own, 0, g->sums_at);
        sd_fill_frame(&g->conv, &g->layout.frame, &box, t->x, t->groups * t->channels, t->own);
        const char *y = t->y + sd_offset_in(g->conv.to_sizes, box.start) * g->conv.size;
        (g->layout.tile ? add_outer_products : add_inner_products)(t, &box, y, block == first);
    }
    if (g->layout.tile) store_sums(t);
}

static void run_task(void *context, int64_t index, int worker) {
    const launch *run = context;
    const gradient *g = run->g;
    const sd_windows *w = &g->conv.windows;
    task t = {.g = g, .own = run->scratch + (size_t)worker * g->thread_bytes};
    int64_t filter = sd_take_range(&index, w->filters, g->layout.filters, &t.filters);
    int64_t channel = sd_take_range(&index, w->channels, g->layout.channels, &t.channels);
    int64_t group = sd_take_range(&index, w->groups, g->layout.groups, &t.groups),
            size = g->conv.size;
    filter += group * w->filters;
    t.x = run->x + (group * w->channels + channel) * w->inputs * size;
    t.y = run->y + filter * w->outputs * size;
    t.result =
        run->parts + (index * g->parts.width + (filter * w->channels + channel) * w->taps) * size;
    /* Lanes that no filter fills must not hold denormals, which are slow. */
    if (g->layout.tile && t.filters % (g->layout.tile->vectors * g->conv.lanes))
        memset(t.own + g->panel_at, 0, g->thread_bytes - g->panel_at);
    run_part(&t, index);
}

static void run_gradient(const void *work, void *const *arrays, void *scratch) {
    const gradient *g = work;
    bool has_parts = g->parts.count > 1;
    launch run = {g, arrays[0], arrays[1], has_parts ? scratch : arrays[2],
                  (char *)scratch + g->parts_bytes};
    sd_pool_run(g->threads, g->layout.tasks, run_task, &run);
    if (has_parts) sd_combine_partials(&g->parts, scratch, arrays[2], g->threads);
}

/* Planning. */

static int64_t count_tasks(const gradient *g, const layout *l) {
    const sd_windows *w = &g->conv.windows;
    return g->parts.count * sd_ceil_div(w->groups, l->groups) *
           sd_ceil_div(w->channels, l->channels) * sd_ceil_div(w->filters, l->filters);
}

/* Completes a layout, and gives what it costs. */
static double lay_out_tiles(const gradient *g, layout *l, int threads) {
    enum { PER_BLOCK = 400 };
    const sd_conv *conv = &g->conv;
    int64_t width = l->tile->vectors * conv->lanes, panels = sd_ceil_div(l->filters, width);
    int64_t terms = l->channels * conv->windows.taps;
    l->frame = sd_frame_of(conv, &g->blocks, l->channels, false);
    l->sums = panels * terms * width;
    l->tasks = count_tasks(g, l);
    double windows = (double)g->blocks.positions,
           transpose = SD_TRANSPOSE_CYCLES * l->tile->vectors;
    double block = PER_BLOCK + (double)l->channels * sd_frame_cycles(conv, &g->blocks, &l->frame) +
                   (double)panels * (sd_tile_cycles(l->tile, terms, windows) + transpose * windows);
    double cycles = block * (double)sd_ceil_div(g->blocks.count, g->parts.count) +
                    transpose * (double)(panels * terms);
    double bytes = (double)(l->frame.elements + l->sums) * (double)conv->size;
    return sd_task_cycles(conv, cycles, bytes, l->tasks, threads);
}

static void choose_tiles(gradient *g, int threads) {
    const sd_windows *w = &g->conv.windows;
    double least = INFINITY;
    for (int i = 0; i < SD_CONV_TILES; i++) {
        layout l = {.tile = &g->conv.kernels->tiles[i], .groups = 1};
        int64_t width = l.tile->vectors * g->conv.lanes, panels = sd_ceil_div(w->filters, width);
        for (int64_t across = 1; across < 2 * panels; across *= 2) {
            l.filters = sd_min(sd_ceil_div(panels, across) * width, w->filters);
            for (int64_t down = 1; down < 2 * w->channels; down *= 2) {
                l.channels = sd_ceil_div(w->channels, down);
                double cycles = lay_out_tiles(g, &l, threads);
                if (cycles >= least) continue;
                least = cycles;
                g->layout = l;
            }
        }
    }
}

static void lay_out_dots(gradient *g) {
    const sd_windows *w = &g->conv.windows;
    sd_frame one = sd_frame_of(&g->conv, &g->blocks, 1, true);
    /* Several channels fill the kernel's terms better than one. */
    int64_t channels = sd_max(DOT_FRAME_BYTES / g->conv.size / one.elements,
                              sd_min(w->channels, SD_TERMS_PER_DOT));
    layout *l = &g->layout;
    *l = (layout){.filters = w->filters,
                  .channels = sd_even_part(w->channels, channels),
                  .groups = sd_even_part(w->groups, channels / w->channels)};
    l->frame = sd_frame_of(&g->conv, &g->blocks, l->groups * l->channels, true);
    l->tasks = count_tasks(g, l);
}

static const sd_offsets *list_terms(const gradient *g, int64_t width, sd_arena *arena) {
    const sd_windows *w = &g->conv.windows;
    const layout *l = &g->layout;
    const int64_t kernel[] = {w->axes[0].kernel, w->axes[1].kernel, w->axes[2].kernel};
    int64_t tap[SD_SPATIAL_AXES] = {0};
    sd_offsets *terms = sd_arena_alloc(arena, (size_t)(l->channels * w->taps), sizeof *terms);
    for (int64_t k = 0; terms && k < w->taps; k++, sd_advance(SD_SPATIAL_AXES, tap, kernel)) {
        int64_t in_frame = sd_frame_tap(&g->conv, &l->frame, tap);
        for (int64_t i = k; i < l->channels * w->taps; i += w->taps) {
            terms[i] = (sd_offsets){in_frame, i * width};
            in_frame += l->frame.channel_stride;
        }
    }
    return terms;
}

static const sd_offsets *list_windows(const gradient *g, int64_t width, sd_arena *arena) {
    const layout *l = &g->layout;
    int levels = l->tile ? SD_LEVELS : SD_COLUMNS;
    int64_t count = g->blocks.positions / (l->tile ? 1 : g->blocks.extent[SD_COLUMNS]);
    int64_t index[SD_LEVELS] = {0};
    sd_offsets *windows = sd_arena_alloc(arena, (size_t)count, sizeof *windows);
    for (int64_t i = 0; windows && i < count; i++, sd_advance(levels, index, g->blocks.extent))
        windows[i] = (sd_offsets){sd_frame_position(&l->frame, index),
                                  l->tile ? i * width : sd_offset_in(g->conv.to_sizes, index)};
    return windows;
}

/* Weighs the cycles for a vector of y, and how many of its lanes are filled. */
static bool takes_dots(const sd_conv *conv) {
    enum { CYCLES_PER_DOT = 7 };
    const sd_windows *w = &conv->windows;
    int64_t columns = w->axes[SD_SPATIAL_AXES - 1].output, terms = w->channels * w->taps;
    double by_filters = (double)w->filters / (double)sd_ceil_div(w->filters, conv->lanes);
    double by_columns = (double)columns / (double)sd_ceil_div(columns, conv->lanes);
    double dots = (double)(CYCLES_PER_DOT * sd_ceil_div(terms, SD_TERMS_PER_DOT));
    double tiles = 0.55 * (double)(terms + 2) + SD_TRANSPOSE_CYCLES;
    return w->filters == 1 || dots / by_columns < tiles / by_filters;
}

bool sd_plan_weight_grad(const sd_cpu_context *context, const sd_routine *routine, int threads,
                         sd_routine_job *job) {
    gradient *g = sd_arena_alloc(context->arena, 1, sizeof *g);
    if (!g) return false;
    g->conv = sd_conv_of(context->kernels, routine);
    bool dots = takes_dots(&g->conv);
    g->blocks = sd_blocks_of(&g->conv, dots ? WINDOWS_PER_DOT : WINDOWS_PER_PANEL, INT64_MAX);
    g->parts = sd_parts_of(context->kernels, &g->conv, &g->blocks);
    if (dots)
        lay_out_dots(g);
    else
        choose_tiles(g, threads);

    const layout *l = &g->layout;
    int64_t lanes = g->conv.lanes, width = dots ? 0 : l->tile->vectors * lanes;
    double cycles = routine->work.flops / (double)(dots ? lanes : 4 * lanes);
    g->threads = (int)sd_min(sd_threads_for(cycles, threads), l->tasks);
    if (g->parts.count > 1)
        sd_take_scratch(&g->conv, &g->parts_bytes, g->parts.count * g->parts.width);
    sd_take_scratch(&g->conv, &g->thread_bytes, l->frame.elements + lanes);
    g->sums_at = sd_take_scratch(&g->conv, &g->thread_bytes, l->sums);
    g->panel_at = sd_take_scratch(&g->conv, &g->thread_bytes, g->blocks.positions * width);
    g->terms = list_terms(g, width, context->arena);
    g->windows = list_windows(g, width, context->arena);
    *job = (sd_routine_job){.run = run_gradient,
                            .work = g,
                            .scratch_bytes = g->parts_bytes + (size_t)g->threads * g->thread_bytes};
    return g->terms && g->windows;
}
