/* The gradient of a convolution's weights: for each filter and term, a sum over all the windows.
 *
 * The blocks of windows fall into parts, whose results combine in a fixed tree. Both depend on the
 * shapes alone. A task takes one part, for a range of filters and a range of channels. It has the
 * filters in its lanes, with y transposed a panel at a time, unless there are too few of them:
 * then it takes inner products along the rows. */
#include "cpu/conv/frame.h"
#include "cpu/pool.h"
#include "cpu/routines/routine.h"
#include "cpu/tile_program.h"

#include <string.h>

enum {
    /* A panel of y should stay in the first cache. Inner products share a block among lanes. */
    WINDOWS_PER_PANEL = 320,
    WINDOWS_PER_DOT = 1024,
    DOT_FRAME_BYTES = 24 << 10,
    /* Parts are made for threads, and to keep sums short, while they stay cheap. */
    ENOUGH_TASKS = 32,
    WEIGHTS_PER_TASK = 32 << 10,
    BLOCKS_IN_SEQUENCE = 64,
    FEWEST_WINDOWS = 1024,
    MOST_PARTIAL_BYTES = 2 << 20,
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
} task;

/* Running. */

static int64_t offset_in_y(const sd_windows *w, const int64_t window[SD_LEVELS]) {
    int64_t offset = window[0] * w->groups * w->filters;
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++)
        offset = offset * w->axes[axis].output + window[axis + 1];
    return offset;
}

static void add_outer_products(const task *t, const sd_box *box, const char *y, bool is_first) {
    const gradient *g = t->g;
    const sd_windows *w = &g->conv.windows;
    int64_t width = g->layout.tile->vectors * g->conv.lanes, size = g->conv.size;
    int64_t run = box->extent[1] * box->extent[2] * box->extent[3];
    sd_packing packing = {
        .rows = run,
        .to_row = width,
        .from_row = 1,
        .from_column = w->outputs,
        .outer = {.count = 1},
        .inner = {box->extent[0], run * width, w->groups * w->filters * w->outputs}};
    sd_conv_tiles tiles = {.rows = g->terms,
                           .terms = g->windows,
                           .row_count = t->channels * w->taps,
                           .term_count = box->extent[0] * run,
                           .panels = 1,
                           .groups = {.count = 1},
                           .accumulate = !is_first};
    char *panel = t->own + g->panel_at, *sums = t->own + g->sums_at;
    for (int64_t first = 0; first < t->filters; first += width) {
        packing.columns = sd_min(width, t->filters - first);
        g->conv.gemm->pack(&packing, panel, y + first * w->outputs * size);
        g->layout.tile->run(&tiles, t->own, panel, sums + first * tiles.row_count * size);
    }
}

static void store_sums(const task *t) {
    const gradient *g = t->g;
    const sd_windows *w = &g->conv.windows;
    int64_t width = g->layout.tile->vectors * g->conv.lanes, size = g->conv.size;
    sd_packing packing = {.columns = t->channels * w->taps,
                          .to_row = w->channels * w->taps,
                          .from_row = 1,
                          .from_column = width,
                          .outer = {.count = 1},
                          .inner = {.count = 1}};
    for (int64_t first = 0; first < t->filters; first += width) {
        packing.rows = sd_min(width, t->filters - first);
        g->conv.gemm->pack(&packing, t->result + first * packing.to_row * size,
                           t->own + g->sums_at + first * packing.columns * size);
    }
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

static void run_part(const task *t, int64_t part) {
    const gradient *g = t->g;
    int64_t each = g->blocks.count / g->parts.count, extra = g->blocks.count % g->parts.count;
    int64_t first = part * each + sd_min(part, extra), end = first + each + (part < extra);
    for (int64_t block = first; block < end; block++) {
        sd_box box = sd_block_at(&g->blocks, block);
        /* Whole images all have their padding in the same places. */
        if (block == first || g->blocks.cut) memset(t->own, 0, g->sums_at);
        sd_fill_frame(&g->conv, &g->layout.frame, &box, t->x, t->groups * t->channels, t->own);
        const char *y = t->y + offset_in_y(&g->conv.windows, box.start) * g->conv.size;
        (g->layout.tile ? add_outer_products : add_inner_products)(t, &box, y, block == first);
    }
    if (g->layout.tile) store_sums(t);
}

/* Takes a range of `length` out of `whole` from the task's index, and gives its start. */
static int64_t take_range(int64_t *index, int64_t whole, int64_t length, int64_t *taken) {
    int64_t count = sd_ceil_div(whole, length), start = *index % count * length;
    *index /= count;
    *taken = sd_min(length, whole - start);
    return start;
}

static void run_task(void *context, int64_t index, int worker) {
    const launch *run = context;
    const gradient *g = run->g;
    const sd_windows *w = &g->conv.windows;
    task t = {.g = g, .own = run->scratch + (size_t)worker * g->thread_bytes};
    int64_t filter = take_range(&index, w->filters, g->layout.filters, &t.filters);
    int64_t channel = take_range(&index, w->channels, g->layout.channels, &t.channels);
    int64_t group = take_range(&index, w->groups, g->layout.groups, &t.groups), size = g->conv.size;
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

static int64_t count_parts(const gradient *g) {
    const sd_windows *w = &g->conv.windows;
    int64_t tasks = sd_ceil_div(g->parts.width, WEIGHTS_PER_TASK);
    int64_t wanted = sd_max(ENOUGH_TASKS / tasks, g->blocks.count / BLOCKS_IN_SEQUENCE);
    int64_t most = sd_min(w->images * w->outputs / FEWEST_WINDOWS,
                          MOST_PARTIAL_BYTES / g->conv.size / g->parts.width);
    /* A power of two divides evenly among most numbers of threads. */
    return INT64_C(1) << ilogb((double)sd_max(1, sd_min(sd_min(wanted, most), g->blocks.count)));
}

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
                                  l->tile ? i * width : offset_in_y(&g->conv.windows, index)};
    return windows;
}

/* Which of the two fills more of its lanes. */
static bool takes_dots(const sd_conv *conv) {
    const sd_windows *w = &conv->windows;
    int64_t lanes = conv->lanes, columns = w->axes[SD_SPATIAL_AXES - 1].output;
    double by_filters = (double)w->filters / (double)sd_ceil_div(w->filters, lanes);
    double by_columns = (double)columns / (double)sd_ceil_div(columns, lanes);
    return w->filters == 1 || by_filters < 0.6 * by_columns;
}

bool sd_plan_conv_weight_grad(const sd_cpu_context *context, const sd_routine *routine, int threads,
                              sd_routine_job *job) {
    gradient *g = sd_arena_alloc(context->arena, 1, sizeof *g);
    if (!g) return false;
    g->conv = sd_conv_of(context->kernels, routine);
    const sd_windows *w = &g->conv.windows;
    bool dots = takes_dots(&g->conv);
    g->blocks = sd_blocks_of(&g->conv, dots ? WINDOWS_PER_DOT : WINDOWS_PER_PANEL, INT64_MAX);
    g->parts = (sd_partials){.combine = context->kernels->map[SD_ADD][w->dtype],
                             .reduce = context->kernels->reduce[SD_ADD][w->dtype],
                             .size = (int)g->conv.size,
                             .width = w->groups * w->filters * w->channels * w->taps};
    g->parts.count = count_parts(g);
    if (dots)
        lay_out_dots(g);
    else
        choose_tiles(g, threads);

    const layout *l = &g->layout;
    int64_t size = g->conv.size, lanes = g->conv.lanes, width = dots ? 0 : l->tile->vectors * lanes;
    double cycles = routine->work.flops / (double)(dots ? lanes : 4 * lanes);
    g->threads = (int)sd_min(sd_threads_for(cycles, threads), l->tasks);
    if (g->parts.count > 1)
        g->parts_bytes = sd_align((size_t)(g->parts.count * g->parts.width * size));
    g->sums_at = sd_align((size_t)((l->frame.elements + lanes) * size));
    g->panel_at = g->sums_at + sd_align((size_t)(l->sums * size));
    g->thread_bytes = g->panel_at + sd_align((size_t)(g->blocks.positions * width * size));
    g->terms = list_terms(g, width, context->arena);
    g->windows = list_windows(g, width, context->arena);
    *job = (sd_routine_job){.run = run_gradient,
                            .work = g,
                            .scratch_bytes = g->parts_bytes + (size_t)g->threads * g->thread_bytes};
    return g->terms && g->windows;
}
