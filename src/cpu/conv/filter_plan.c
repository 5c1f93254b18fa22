#include "cpu/conv/filter.h"

enum {
    /* A chunk's panel should stay in the first cache, and its frame in the second. */
    MOST_TERMS = 288,
    MOST_CHANNELS = 128,
    FEWEST_POSITIONS = 8,
    MOST_POSITIONS = 4096,
    /* Going tap by tap takes whole images, and a tile then costs as much as so many more terms. */
    LARGEST_IMAGE = 1200,
    TERMS_PER_TILE = 5,
    /* Small groups share a frame of this size, and a task of about so many cycles. */
    BATCH_BYTES = 12 << 10,
    SPAN_CYCLES = 30000,
};

/* Along an axis, phase j has the taps j, j + period, and so on. */
static int64_t period_of(const sd_filter *f, int axis) {
    const sd_window_axis *a = &f->conv.windows.axes[axis];
    if (f->goes_by_taps) return a->kernel;
    return f->conv.is_transposed ? sd_min(sd_tap_period(a), a->kernel) : 1;
}

/* Where much of what the windows meet is padding, each tap takes only its own positions. */
static void consider_going_by_taps(sd_filter *f) {
    const sd_conv *conv = &f->conv;
    int64_t results = conv->to_sizes[1] * conv->to_sizes[2] * conv->to_sizes[3];
    int64_t lanes = sd_ceil_div(conv->to_channels, conv->lanes) * conv->lanes;
    if (results > LARGEST_IMAGE || conv->windows.taps > LARGEST_IMAGE ||
        3 * conv->to_channels < 2 * lanes)
        return;
    double inside = 1;
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++) {
        int64_t met = 0, kernel = conv->windows.axes[axis].kernel;
        for (int64_t tap = 0; tap < kernel; tap++) {
            sd_interval positions = sd_positions_inside(conv, axis, tap);
            met += positions.end - positions.first;
        }
        inside *= (double)met /
                  (double)(kernel * sd_ceil_div(f->conv.to_sizes[axis + 1], f->steps[axis]));
    }
    int64_t chunk = sd_even_part(conv->from_channels, MOST_CHANNELS / 2);
    if (inside * (1 + TERMS_PER_TILE / (double)chunk) > 0.88) return;
    f->goes_by_taps = true;
    f->chunk = chunk;
    f->phase_count = conv->windows.taps;
    f->share_of_positions = inside;
}

static sd_filter filter_of(sd_conv conv) {
    const sd_windows *w = &conv.windows;
    bool back = conv.is_transposed;
    sd_filter f = {.conv = conv, .phase_count = 1, .share_of_positions = 1};
    int64_t most_taps = 1;
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++) {
        const sd_window_axis *a = &w->axes[axis];
        int64_t period = period_of(&f, axis);
        f.steps[axis] = back ? a->stride : 1;
        f.phase_count *= period;
        f.has_gaps |= period < f.steps[axis];
        most_taps *= sd_ceil_div(a->kernel, period);
    }
    f.chunk = sd_even_part(f.conv.from_channels, sd_min(MOST_TERMS / most_taps, MOST_CHANNELS));
    consider_going_by_taps(&f);
    return f;
}

static int64_t width_of(const sd_filter *f, const sd_filter_layout *l) {
    return l->tile->vectors * f->conv.lanes;
}

/* What the tiles take for one group. */
static double tile_cycles(const sd_filter *f, const sd_filter_layout *l, int64_t rows,
                          int64_t panels) {
    double calls = (double)(sd_ceil_div(f->conv.from_channels, f->chunk) * f->phase_count);
    double terms = (double)(f->conv.from_channels * f->conv.windows.taps) / calls;
    return calls * (double)panels * sd_tile_cycles(l->tile, rows, terms);
}

/* These two complete a layout, and give the cycles that a task takes for each group. */
static double lay_out_channel_lanes(const sd_filter *f, sd_filter_layout *l) {
    enum { PER_CALL = 150 };
    int64_t width = width_of(f, l), panels = sd_ceil_div(l->range, width);
    int64_t taps = f->conv.windows.taps, lanes = f->conv.lanes;
    l->batch = 1;
    l->row = l->box[0] = l->blocks.extent[0];
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++) {
        l->box[axis + 1] =
            sd_min(l->blocks.extent[axis + 1] * f->steps[axis], f->conv.to_sizes[axis + 1]);
        l->row *= l->box[axis + 1];
    }
    l->sums = l->row * width * (f->chunk < f->conv.from_channels ? panels : 1);
    /* A transposed convolution transposes the taps of one channel at a time. */
    int64_t packed = f->conv.is_transposed && taps > 1 ? sd_ceil_div(taps, lanes) * lanes : taps;
    int64_t stored = l->box[0] * sd_ceil_div(l->row / l->box[0], lanes) * lanes;
    double moved =
        (double)(panels * l->tile->vectors) * (double)(f->conv.from_channels * packed + stored);
    int64_t rows = (int64_t)ceil((double)l->blocks.positions * f->share_of_positions);
    l->turns = f->phase_count * panels * sd_ceil_div(sd_max(rows, 1), l->tile->rows);
    return tile_cycles(f, l, rows, panels) + SD_TRANSPOSE_CYCLES * moved +
           (double)(PER_CALL * (panels + 2));
}

static double lay_out_frame_lanes(const sd_filter *f, sd_filter_layout *l) {
    enum { PER_ROW = 3 };
    const int64_t *extent = l->blocks.extent, last[] = {0, extent[1] - 1, extent[2] - 1, extent[3]};
    int64_t width = width_of(f, l), panels = sd_ceil_div(sd_frame_position(&l->frame, last), width);
    l->row = panels * width;
    l->sums = f->phase_count * l->range * l->row;
    l->batch = 1;
    if (f->chunk == f->conv.from_channels && l->range == f->conv.to_channels)
        l->batch = sd_even_part(f->conv.windows.groups,
                                BATCH_BYTES / f->conv.size / sd_max(l->frame.elements, l->sums));
    l->sums *= l->batch;

    int64_t per_row = f->steps[2] <= 2 ? sd_ceil_div(extent[3], f->conv.lanes) : extent[3];
    double stores = (double)(f->phase_count * l->range) * (double)(extent[1] * extent[2]) *
                    (double)(PER_ROW + per_row);
    /* Its vectors straddle cache lines, and its weights lie apart. */
    return 1.06 * tile_cycles(f, l, l->range, panels) + stores;
}

static double lay_out(const sd_filter *f, sd_filter_layout *l, int threads) {
    const sd_conv *conv = &f->conv;
    l->frame = sd_frame_of(conv, &l->blocks, f->chunk, !l->has_channel_lanes);
    double cycles = l->has_channel_lanes ? lay_out_channel_lanes(f, l) : lay_out_frame_lanes(f, l);
    cycles += (double)f->conv.from_channels * sd_frame_cycles(conv, &l->blocks, &l->frame);
    if (l->batch > 1) l->frame = sd_frame_of(conv, &l->blocks, f->chunk * l->batch, true);
    int64_t batches = sd_ceil_div(conv->windows.groups, l->batch);
    l->span =
        l->batch * sd_even_part(batches, (int64_t)(SPAN_CYCLES / (cycles * (double)l->batch)));
    l->span = sd_min(l->span, conv->windows.groups);
    l->tasks = l->blocks.count * sd_ceil_div(conv->windows.groups, l->span) *
               sd_ceil_div(f->conv.to_channels, l->range);
    double clearing = (double)l->frame.elements / (double)conv->lanes;
    double bytes = (double)(l->frame.elements + l->sums) * (double)conv->size;
    return sd_task_cycles(conv, cycles * (double)l->span + clearing, bytes, l->tasks, threads);
}

/* Tries blocks and ranges of several sizes, and keeps what beats `least`. */
static void try_sizes(sd_filter *f, sd_filter_layout l, int threads, double *least) {
    int64_t unit = l.has_channel_lanes ? width_of(f, &l) : l.tile->rows;
    int64_t units = sd_ceil_div(f->conv.to_channels, unit), tried = 0;
    for (int64_t most = MOST_POSITIONS; most >= FEWEST_POSITIONS; most = most * 3 / 4) {
        l.blocks = sd_blocks_of(&f->conv, most, l.has_channel_lanes ? INT64_MAX : 1);
        if (l.blocks.positions == tried || (f->goes_by_taps && l.blocks.cut)) continue;
        tried = l.blocks.positions;
        for (int64_t parts = 1; parts < 2 * units; parts *= 2) {
            l.range = sd_min(sd_ceil_div(units, parts) * unit, f->conv.to_channels);
            double cycles = lay_out(f, &l, threads);
            if (cycles >= *least) continue;
            *least = cycles;
            f->layout = l;
        }
    }
}

static void choose_layout(sd_filter *f, int threads) {
    double least = INFINITY;
    for (const sd_conv_tile *tile = f->conv.kernels->tiles;
         tile < f->conv.kernels->tiles + SD_CONV_TILES; tile++) {
        if (tile->rows > tile->vectors)
            try_sizes(f, (sd_filter_layout){.tile = tile, .has_channel_lanes = true}, threads,
                      &least);
        if (tile->vectors > 1 && !f->goes_by_taps)
            try_sizes(f, (sd_filter_layout){.tile = tile}, threads, &least);
    }
    f->threads = (int)sd_min(sd_threads_for(least * threads, threads), f->layout.tasks);
}

static bool list_terms(const sd_filter *f, const int64_t *first_tap, sd_arena *arena, sd_phase *p) {
    const sd_filter_layout *l = &f->layout;
    const sd_windows *w = &f->conv.windows;
    int64_t counts[SD_SPATIAL_AXES], index[SD_SPATIAL_AXES] = {0}, width = width_of(f, l);
    p->taps = 1;
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++) {
        counts[axis] = sd_ceil_div(w->axes[axis].kernel - first_tap[axis], period_of(f, axis));
        p->taps *= counts[axis];
    }
    sd_offsets *term = sd_arena_alloc(arena, (size_t)(f->chunk * p->taps), sizeof *term);
    if (!(p->terms = term)) return false;
    do {
        int64_t tap[SD_SPATIAL_AXES], number = 0;
        for (int axis = 0; axis < SD_SPATIAL_AXES; axis++) {
            tap[axis] = first_tap[axis] + index[axis] * period_of(f, axis);
            number = number * w->axes[axis].kernel + tap[axis];
        }
        int64_t in_frame = sd_frame_tap(&f->conv, &l->frame, tap);
        for (int64_t c = 0; c < f->chunk; c++, in_frame += l->frame.channel_stride)
            term[c * p->taps] = l->has_channel_lanes
                                    ? (sd_offsets){in_frame, (c * w->taps + number) * width}
                                    : (sd_offsets){c * f->conv.from_weights + number, in_frame};
        term++;
    } while (sd_advance(SD_SPATIAL_AXES, index, counts));
    return true;
}

static bool list_channels(const sd_filter *f, sd_arena *arena, sd_phase *p) {
    const sd_filter_layout *l = &f->layout;
    sd_offsets *rows = sd_arena_alloc(arena, (size_t)l->range, sizeof *rows);
    for (int64_t c = 0; rows && c < l->range; c++)
        rows[c] = (sd_offsets){c * f->conv.to_weights,
                               ((p - f->phases) * l->batch * l->range + c) * l->row};
    p->rows = rows;
    return rows != NULL;
}

static bool list_positions(const sd_filter *f, const int64_t *first_tap, sd_arena *arena,
                           sd_phase *p) {
    const sd_filter_layout *l = &f->layout;
    int64_t counts[SD_LEVELS] = {l->box[0]}, first[SD_LEVELS] = {0}, index[SD_LEVELS] = {0};
    p->row_count = l->box[0];
    p->rows_per_cut = 1;
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++) {
        sd_interval taken = {0, sd_ceil_div(l->box[axis + 1] - p->start[axis], f->steps[axis])};
        if (f->goes_by_taps) taken = sd_positions_inside(&f->conv, axis, first_tap[axis]);
        first[axis + 1] = taken.first;
        p->row_count *= counts[axis + 1] = taken.end - taken.first;
        if (axis >= l->blocks.cut) p->rows_per_cut *= counts[axis + 1];
    }
    sd_offsets *rows = sd_arena_alloc(arena, (size_t)p->row_count, sizeof *rows);
    for (int64_t i = 0; rows && i < p->row_count; i++, sd_advance(SD_LEVELS, index, counts)) {
        int64_t position[SD_LEVELS] = {index[0]}, in_box = index[0];
        for (int level = 1; level < SD_LEVELS; level++) {
            position[level] = first[level] + index[level];
            in_box = in_box * l->box[level] + position[level] * f->steps[level - 1] +
                     p->start[level - 1];
        }
        rows[i] = (sd_offsets){sd_frame_position(&l->frame, position), in_box * width_of(f, l)};
    }
    p->rows = rows;
    return rows != NULL;
}

static bool list_phases(sd_filter *f, sd_arena *arena) {
    const int64_t periods[] = {period_of(f, 0), period_of(f, 1), period_of(f, 2)};
    int64_t first_tap[SD_SPATIAL_AXES] = {0};
    f->phases = sd_arena_alloc(arena, (size_t)f->phase_count, sizeof *f->phases);
    if (!f->phases) return false;
    sd_phase *p = f->phases;
    do {
        for (int axis = 0; f->conv.is_transposed && axis < SD_SPATIAL_AXES; axis++)
            p->start[axis] = sd_tap_phase(&f->conv.windows.axes[axis], first_tap[axis]);
        bool has_rows = f->layout.has_channel_lanes ? list_positions(f, first_tap, arena, p)
                                                    : list_channels(f, arena, p);
        if (!has_rows || !list_terms(f, first_tap, arena, p)) return false;
        p++;
    } while (sd_advance(SD_SPATIAL_AXES, first_tap, periods));
    return true;
}

bool sd_plan_filter(const sd_cpu_context *context, const sd_routine *routine, int threads,
                    sd_routine_job *job) {
    sd_filter *f = sd_arena_alloc(context->arena, 1, sizeof *f);
    if (!f) return false;
    *f = filter_of(sd_conv_of(context->kernels, routine));
    choose_layout(f, threads);
    const sd_filter_layout *l = &f->layout;
    /* The kernels may go a panel past the frame, and a vector past the sums. */
    int64_t width = width_of(f, l);
    sd_take_scratch(&f->conv, &f->thread_bytes, l->frame.elements + width);
    f->sums_at = sd_take_scratch(&f->conv, &f->thread_bytes, l->sums + f->conv.lanes);
    f->panel_at =
        sd_take_scratch(&f->conv, &f->thread_bytes,
                        l->has_channel_lanes ? f->chunk * f->conv.windows.taps * width : 0);
    *job = (sd_routine_job){
        .run = sd_run_filter, .work = f, .scratch_bytes = (size_t)f->threads * f->thread_bytes};
    return list_phases(f, context->arena);
}
