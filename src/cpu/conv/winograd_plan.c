#include "cpu/conv/winograd.h"

enum {
    MOST_CHANNELS = 64,
    FEWEST_SQUARES = 8,
    MOST_SQUARES = 256,
    SQUARES_PER_SUM = 64, /* of the weights' gradient */
    /* Cycles to copy and transform one vector of a square, and of a kernel's nine taps. */
    SOURCE_CYCLES = 36,
    RESULT_CYCLES = 28,
    WEIGHT_CYCLES = 55,
    PER_CALL = 300,
};

/* Weighs the cycles for a vector of weights. It must not depend on the threads. */
static bool pays(const sd_conv *conv) {
    const sd_windows *w = &conv->windows;
    if (!conv->kernels->transforms || w->axes[0].input != 1 || w->axes[0].output != 1 ||
        w->axes[0].before)
        return false;
    double results = (double)w->images, squares = results;
    for (const sd_window_axis *a = w->axes + 1; a < w->axes + SD_SPATIAL_AXES; a++) {
        if (a->kernel != 3 || a->stride != 1 || a->dilation != 1) return false;
        int64_t extent = conv->is_transposed ? a->input : a->output;
        results *= (double)extent, squares *= (double)sd_ceil_div(extent, 2);
    }
    if (w->taps != 9 || sd_min(w->channels, w->filters) < 8) return false;
    double lanes_filled = (double)sd_min(conv->lanes, conv->from_channels) / (double)conv->lanes;
    double per_square = SD_WINOGRAD_PLANES / 2.0 +
                        SOURCE_CYCLES / lanes_filled / (double)conv->to_channels +
                        2.0 * RESULT_CYCLES / (double)conv->from_channels;
    return squares * per_square + WEIGHT_CYCLES <
           0.85 * (results * 9 / 2 + 9 * SD_TRANSPOSE_CYCLES);
}

static sd_blocks blocks_of(const sd_winograd *w, int64_t most) {
    sd_conv squares = {.windows = {.images = w->conv.windows.images}};
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++)
        squares.windows.axes[axis].output = sd_ceil_div(w->conv.to_sizes[axis + 1], 2);
    return sd_blocks_of(&squares, most, INT64_MAX);
}

/* Gives the elements that a thread then keeps. */
static int64_t size_arrays(const sd_winograd *w, sd_winograd_layout *l) {
    const sd_conv *conv = &w->conv;
    const int64_t *extent = l->blocks.extent, squares = l->blocks.positions;
    l->pitch = sd_ceil_div(l->chunk, conv->lanes) * conv->lanes;
    l->source.plane = sd_odd_lines(conv, squares * l->pitch);
    l->source.copy = extent[0] * (2 * extent[2] + 2) * (2 * extent[3] + 2) * l->pitch;
    l->results.plane = sd_odd_lines(conv, squares * l->width);
    l->results.copy = 4 * squares * l->width;
    l->weights.plane = sd_odd_lines(conv, l->chunk * l->width);
    l->weights.copy = 9 * l->chunk * l->width;
    bool sums_later = w->sums_weights || l->chunk < conv->from_channels;
    l->kept = sums_later ? sd_ceil_div(l->range, l->width) : 1;
    int64_t more = (l->kept - 1) * (w->sums_weights ? l->weights.plane : l->results.plane);
    return SD_WINOGRAD_PLANES * (l->source.plane + l->results.plane + l->weights.plane + more) +
           l->source.copy + l->results.copy + l->weights.copy;
}

static double lay_out(const sd_winograd *w, sd_winograd_layout *l, int threads) {
    const sd_conv *conv = &w->conv;
    double bytes = (double)(size_arrays(w, l) * conv->size);
    int64_t squares = l->blocks.positions, chunks = sd_ceil_div(conv->from_channels, l->chunk);
    int64_t panels = sd_ceil_div(l->range, l->width), vectors = panels * l->tile->vectors;
    int64_t source = squares * SOURCE_CYCLES * l->pitch / conv->lanes + PER_CALL;
    double results = (double)(squares * RESULT_CYCLES * vectors + PER_CALL * panels);
    double weights = (double)(l->chunk * WEIGHT_CYCLES * vectors + PER_CALL * panels);
    double products = (double)(SD_WINOGRAD_PLANES * panels), cycles;
    l->tasks = conv->windows.groups * sd_ceil_div(conv->to_channels, l->range);
    if (w->sums_weights) {
        products *= sd_tile_cycles(l->tile, l->chunk, (double)squares);
        cycles = (double)sd_ceil_div(l->blocks.count, w->parts.count) *
                     ((double)source + results + products) +
                 weights;
        l->tasks *= w->parts.count * chunks;
    } else {
        products *= sd_tile_cycles(l->tile, squares, (double)l->chunk);
        cycles = (double)chunks * ((double)source + weights + products) + results;
        l->tasks *= l->blocks.count;
    }
    /* All of it is read in order, so it may well lie in the last cache. */
    return sd_task_cycles(conv, cycles, bytes / 2, l->tasks, threads);
}

static void try_ranges(sd_winograd *w, sd_winograd_layout l, int threads, double *least) {
    for (int i = 0; i < SD_CONV_TILES; i++) {
        l.tile = &w->conv.kernels->tiles[i];
        l.width = l.tile->vectors * w->conv.lanes;
        int64_t panels = sd_ceil_div(w->conv.to_channels, l.width);
        for (int64_t parts = 1; l.tile->rows > 1 && parts < 2 * panels; parts *= 2) {
            l.range = sd_min(sd_ceil_div(panels, parts) * l.width, w->conv.to_channels);
            double cycles = lay_out(w, &l, threads);
            if (cycles >= *least) continue;
            *least = cycles;
            w->layout = l;
        }
    }
}

/* What is summed over is cut by the shapes alone, and the rest to suit the threads. */
static void choose_layout(sd_winograd *w, const sd_kernels *kernels, int threads) {
    const sd_conv *conv = &w->conv;
    int64_t vectors = sd_ceil_div(conv->from_channels, conv->lanes);
    sd_winograd_layout l = {.blocks = blocks_of(w, SQUARES_PER_SUM)};
    double least = INFINITY;
    if (w->sums_weights) {
        w->parts = sd_parts_of(kernels, conv, &l.blocks);
        for (int64_t parts = 1; parts < 2 * vectors; parts *= 2) {
            l.chunk = sd_min(sd_ceil_div(vectors, parts) * conv->lanes, conv->from_channels);
            try_ranges(w, l, threads, &least);
        }
    } else {
        l.chunk = sd_min(sd_even_part(vectors, MOST_CHANNELS / conv->lanes) * conv->lanes,
                         conv->from_channels);
        for (int64_t most = MOST_SQUARES; most >= FEWEST_SQUARES; most = most * 3 / 4) {
            l.blocks = blocks_of(w, most);
            try_ranges(w, l, threads, &least);
        }
    }
    w->threads = (int)sd_min(sd_threads_for(least * threads, threads), w->layout.tasks);
}

static void place(sd_winograd *w, sd_transformed *array, int64_t count) {
    array->copy_at = sd_take_scratch(&w->conv, &w->thread_bytes, array->copy);
    array->planes_at =
        sd_take_scratch(&w->conv, &w->thread_bytes, count * SD_WINOGRAD_PLANES * array->plane);
}

static const sd_offsets *list_evenly(int64_t count, sd_offsets step, sd_arena *arena) {
    sd_offsets *list = sd_arena_alloc(arena, (size_t)count, sizeof *list);
    for (int64_t i = 0; list && i < count; i++)
        list[i] = (sd_offsets){i * step.scalar, i * step.vector};
    return list;
}

static bool plan_winograd(const sd_cpu_context *context, sd_winograd *w, int threads) {
    const sd_conv *conv = &w->conv;
    for (int level = 1; level < SD_LEVELS; level++) {
        const sd_window_axis *a = &conv->windows.axes[level - 1];
        w->before[level] = conv->is_transposed ? a->kernel - 1 - a->before : a->before;
    }
    choose_layout(w, context->kernels, threads);
    sd_winograd_layout *l = &w->layout;
    place(w, &l->source, 1);
    place(w, &l->results, w->sums_weights ? 1 : l->kept);
    place(w, &l->weights, w->sums_weights ? l->kept : 1);
    if (w->parts.count > 1) sd_take_scratch(conv, &w->parts_bytes, w->parts.count * w->parts.width);
    const sd_offsets *squares =
        list_evenly(l->blocks.positions, (sd_offsets){l->pitch, l->width}, context->arena);
    const sd_offsets *channels = list_evenly(l->chunk, (sd_offsets){1, l->width}, context->arena);
    w->rows = w->sums_weights ? channels : squares;
    w->terms = w->sums_weights ? squares : channels;
    return squares && channels;
}

bool sd_plan_conv(const sd_cpu_context *context, const sd_routine *routine, int threads,
                  sd_routine_job *job) {
    bool sums_weights = routine->kind == SD_CONV_WEIGHT_GRAD;
    if (!(sums_weights ? sd_plan_weight_grad : sd_plan_filter)(context, routine, threads, job))
        return false;
    sd_conv conv = sd_conv_of(context->kernels, routine);
    if (!pays(&conv)) return true;
    sd_winograd *w = sd_arena_alloc(context->arena, 1, sizeof *w);
    if (!w) return false;
    *w = (sd_winograd){.conv = conv, .sums_weights = sums_weights, .plain = *job};
    if (!plan_winograd(context, w, threads)) return false;
    size_t bytes = w->parts_bytes + (size_t)w->threads * w->thread_bytes;
    job->run = sd_run_winograd;
    job->work = w;
    if (bytes > job->scratch_bytes) job->scratch_bytes = bytes;
    return true;
}
