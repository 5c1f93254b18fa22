/* Max pooling, and the two routines that follow its choices.
 *
 * A task takes a few planes, or a band of one. Nothing is padded: the windows fall into boxes in
 * which the same taps lie inside x, and a vector holds neighbouring windows of a box. */
#include "cpu/conv/conv.h"
#include "cpu/pool.h"

#include <string.h>

enum { TASK_BYTES = 32 << 10, LONG_ROW_VECTORS = 2 };

typedef struct {
    sd_routine_kind kind;
    sd_windows windows;
    int64_t size, lanes;
    const sd_pooling_kernels *kernels;
    sd_map_fn to_bytes, from_bytes;
    bool is_wide, places_pairs;
    int64_t x_strides[SD_SPATIAL_AXES], y_strides[SD_SPATIAL_AXES], tap_strides[SD_SPATIAL_AXES];
    const int64_t *offsets; /* of the taps, in x */
    int band_axis;          /* the first that is longer than 1 */
    int64_t planes, band, tasks;
    int threads;
    size_t thread_bytes;
} pooling;

typedef struct {
    const pooling *p;
    char *x, *y, *choices, *scratch;
    /* Of a task, at whose first plane the arrays start. */
    int64_t planes;
    sd_interval windows[SD_SPATIAL_AXES];
} task;

/* Windows that have the same taps inside x, along each axis. */
typedef struct {
    sd_interval windows[SD_SPATIAL_AXES], taps[SD_SPATIAL_AXES];
} box;

static int64_t length_of(sd_interval r) { return r.end - r.first; }

static int64_t start_of(const sd_window_axis *a, int64_t window) {
    return window * a->stride - a->before;
}

/* The windows from `first` on that have the same taps inside x as it has. */
static void find_run(const sd_window_axis *a, int64_t first, int64_t end, sd_interval *windows,
                     sd_interval *taps) {
    int64_t start = start_of(a, first), last_inside = a->input - 1 - start;
    *taps = (sd_interval){start < 0 ? sd_ceil_div(-start, a->dilation) : 0,
                          last_inside < 0 ? 0 : sd_min(a->kernel, last_inside / a->dilation + 1)};
    int64_t count = 1;
    if (start >= 0 && taps->end > 0)
        count += (last_inside - (taps->end - 1) * a->dilation) / a->stride;
    *windows = (sd_interval){first, sd_min(first + count, end)};
}

static int64_t first_result(const task *t, const sd_interval *windows) {
    int64_t offset = 0;
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++)
        offset += windows[axis].first * t->p->y_strides[axis];
    return offset;
}

static int64_t first_start(const pooling *p, const sd_interval *windows) {
    int64_t offset = 0;
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++)
        offset += start_of(&p->windows.axes[axis], windows[axis].first) * p->x_strides[axis];
    return offset;
}

static sd_pack_loop loop_over(const pooling *p, const sd_interval *windows, int axis) {
    return (sd_pack_loop){length_of(windows[axis]), p->y_strides[axis],
                          p->windows.axes[axis].stride * p->x_strides[axis]};
}

static sd_box_loops loops_over(const task *t, const sd_interval *windows) {
    const pooling *p = t->p;
    return (sd_box_loops){{t->planes, p->windows.outputs, p->windows.inputs},
                          loop_over(p, windows, 1),
                          loop_over(p, windows, 2)};
}

static void store_real(const pooling *p, char *to, double value) {
    sd_convert(p->windows.dtype, to, SURD_F64, &value);
}

/* Narrow choices gather in the scratch as floats, from the task's first result on. */
static char *chosen_at(const task *t, int64_t result) {
    return t->scratch + (result - first_result(t, t->windows)) * t->p->size;
}

/* For large windows, and for those that hold nothing. */
static void search_each(const task *t, const box *b, int64_t first_tap, bool is_empty) {
    const pooling *p = t->p;
    sd_pack_loop taps[SD_SPATIAL_AXES];
    sd_pack_loop over[SD_LEVELS] = {{t->planes, p->windows.outputs, p->windows.inputs}};
    int64_t index[SD_LEVELS] = {0}, counts[SD_LEVELS] = {t->planes};
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++) {
        taps[axis] = (sd_pack_loop){length_of(b->taps[axis]), p->tap_strides[axis],
                                    p->windows.axes[axis].dilation * p->x_strides[axis]};
        over[axis + 1] = loop_over(p, b->windows, axis);
        counts[axis + 1] = over[axis + 1].count;
    }
    sd_box_loops window = {taps[0], taps[1], taps[2]};
    int64_t first = first_result(t, b->windows), start = first_start(p, b->windows);
    do {
        int64_t to = first, from = start, tap = p->is_wide ? -1 : UINT8_MAX;
        for (int level = 0; level < SD_LEVELS; level++)
            to += index[level] * over[level].to, from += index[level] * over[level].from;
        if (is_empty)
            store_real(p, t->y + to * p->size, -INFINITY);
        else
            tap = first_tap + p->kernels->maximum(&window,
                                                  t->x + (from + p->offsets[first_tap]) * p->size,
                                                  t->y + to * p->size);
        if (p->is_wide)
            ((int32_t *)(void *)t->choices)[to] = (int32_t)tap;
        else
            store_real(p, chosen_at(t, to), (double)tap);
    } while (sd_advance(SD_LEVELS, index, counts));
}

static void compare_together(const task *t, const box *b, int64_t first_tap) {
    const pooling *p = t->p;
    sd_pool_tap taps[SD_MOST_NARROW_TAPS];
    int64_t count = 0;
    for (int64_t z = b->taps[0].first; z < b->taps[0].end; z++) {
        for (int64_t y = b->taps[1].first; y < b->taps[1].end; y++) {
            for (int64_t x = b->taps[2].first; x < b->taps[2].end; x++) {
                int64_t tap = z * p->tap_strides[0] + y * p->tap_strides[1] + x;
                taps[count++] = (sd_pool_tap){p->offsets[tap] - p->offsets[first_tap], tap};
            }
        }
    }
    sd_box_loops loops = loops_over(t, b->windows);
    sd_pack_loop depth = loop_over(p, b->windows, 0);
    int64_t to = first_result(t, b->windows),
            from = first_start(p, b->windows) + p->offsets[first_tap];
    for (; depth.count--; to += depth.to, from += depth.from)
        p->kernels->maxima(&loops, taps, count, t->x + from * p->size, t->y + to * p->size,
                           chosen_at(t, to));
}

static void pool_box(const task *t, const box *b) {
    const pooling *p = t->p;
    int64_t first_tap = 0;
    bool is_empty = false;
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++) {
        first_tap += b->taps[axis].first * p->tap_strides[axis];
        is_empty |= length_of(b->taps[axis]) <= 0;
    }
    bool is_long =
        length_of(b->taps[2]) >= LONG_ROW_VECTORS * p->lanes && p->windows.axes[2].stride > 2;
    if (is_empty || is_long || p->is_wide)
        search_each(t, b, first_tap, is_empty);
    else
        compare_together(t, b, first_tap);
}

/* Recurses once for each spatial axis. */
static void pool_boxes(const task *t, box *b, int axis) {
    if (axis == SD_SPATIAL_AXES) {
        pool_box(t, b);
        return;
    }
    sd_interval all = t->windows[axis];
    for (int64_t first = all.first; first < all.end; first = b->windows[axis].end) {
        find_run(&t->p->windows.axes[axis], first, all.end, &b->windows[axis], &b->taps[axis]);
        pool_boxes(t, b, axis + 1);
    }
}

static int64_t count_results(const task *t) {
    return t->planes * length_of(t->windows[t->p->band_axis]) * t->p->y_strides[t->p->band_axis];
}

static void find_maxima(const task *t) {
    const pooling *p = t->p;
    box b;
    pool_boxes(t, &b, 0);
    int64_t count = count_results(t);
    if (!p->is_wide)
        p->to_bytes(
            &(sd_map_args){{t->choices + first_result(t, t->windows)}, {t->scratch}, count, 0});
}

/* A band has x from its first window to the next band's. */
static void clear_x(const task *t) {
    const pooling *p = t->p;
    const sd_window_axis *a = &p->windows.axes[p->band_axis];
    sd_interval band = t->windows[p->band_axis];
    int64_t stride = p->x_strides[p->band_axis];
    int64_t first = band.first ? sd_min(start_of(a, band.first), a->input) * stride : 0;
    int64_t end = band.end < a->output ? sd_min(start_of(a, band.end), a->input) * stride
                                       : t->planes * p->windows.inputs;
    memset(t->x + first * p->size, 0, (size_t)((end - first) * p->size));
}

static void place_pairs(const task *t) {
    const pooling *p = t->p;
    int64_t first = first_result(t, t->windows), below = p->windows.taps > 2 ? p->x_strides[1] : 0;
    if (p->windows.inputs > p->windows.outputs * p->windows.taps) clear_x(t);
    p->from_bytes(&(sd_map_args){{t->scratch}, {t->choices + first}, count_results(t), 0});
    sd_box_loops loops = loops_over(t, t->windows);
    p->kernels->place_pairs(&loops, below, t->x + first_start(p, t->windows) * p->size,
                            t->y + first * p->size, t->scratch);
}

static void follow_choices(const task *t) {
    const pooling *p = t->p;
    bool places = p->kind == SD_POOL_PLACE;
    if (places) clear_x(t);
    sd_pool_choices how = {loops_over(t, t->windows), first_start(p, t->windows), p->offsets,
                           p->is_wide};
    sd_pack_loop depth = loop_over(p, t->windows, 0);
    int64_t choice_size = p->is_wide ? sizeof(int32_t) : 1;
    for (int64_t to = first_result(t, t->windows); depth.count--; to += depth.to) {
        (places ? p->kernels->place : p->kernels->pick)(&how, t->x, t->y + to * p->size,
                                                        t->choices + to * choice_size);
        how.start += depth.from;
    }
}

static void run_task(void *context, int64_t index, int worker) {
    task t = *(const task *)context;
    const pooling *p = t.p;
    const sd_windows *w = &p->windows;
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++)
        t.windows[axis] = (sd_interval){0, w->axes[axis].output};
    sd_interval *band = &t.windows[p->band_axis];
    int64_t bands = sd_ceil_div(band->end, p->band), plane = index / bands * p->planes;
    band->first = index % bands * p->band;
    band->end = sd_min(band->first + p->band, band->end);
    t.planes = sd_min(p->planes, w->images * w->groups - plane);
    t.x += plane * w->inputs * p->size;
    t.y += plane * w->outputs * p->size;
    t.choices += plane * w->outputs * (p->is_wide ? (int64_t)sizeof(int32_t) : 1);
    if (p->thread_bytes) t.scratch += (size_t)worker * p->thread_bytes;
    (p->kind == SD_MAX_POOL ? find_maxima : p->places_pairs ? place_pairs : follow_choices)(&t);
}

static void run_pooling(const void *work, void *const *arrays, void *scratch) {
    const pooling *p = work;
    bool places = p->kind == SD_POOL_PLACE, chooses = p->kind == SD_MAX_POOL;
    task all = {.p = p,
                .x = arrays[places ? 2 : 0],
                .y = arrays[places    ? 0
                            : chooses ? 1
                                      : 2],
                .choices = arrays[chooses ? 2 : 1],
                .scratch = scratch};
    sd_pool_run(p->threads, p->tasks, run_task, &all);
}

static bool is_cut_into(const sd_window_axis *a, int64_t length) {
    return a->kernel == length && a->stride == length && a->dilation == 1 && a->before == 0 &&
           a->output * length <= a->input;
}

static bool has_pairs(const sd_window_axis *axes) {
    return axes[0].input == 1 && is_cut_into(&axes[0], 1) &&
           (is_cut_into(&axes[1], 1) || is_cut_into(&axes[1], 2)) && is_cut_into(&axes[2], 2);
}

static bool list_taps(pooling *p, sd_arena *arena) {
    const sd_windows *w = &p->windows;
    int64_t kernel[SD_SPATIAL_AXES], tap[SD_SPATIAL_AXES] = {0}, x = 1, y = 1, taps = 1;
    for (int axis = SD_SPATIAL_AXES - 1; axis >= 0; axis--) {
        const sd_window_axis *a = &w->axes[axis];
        p->x_strides[axis] = x, p->y_strides[axis] = y, p->tap_strides[axis] = taps;
        x *= a->input, y *= a->output, taps *= kernel[axis] = a->kernel;
    }
    int64_t *offsets = sd_arena_alloc(arena, (size_t)taps, sizeof *offsets);
    for (int64_t k = 0; offsets && k < taps; k++, sd_advance(SD_SPATIAL_AXES, tap, kernel))
        for (int axis = 0; axis < SD_SPATIAL_AXES; axis++)
            offsets[k] += tap[axis] * w->axes[axis].dilation * p->x_strides[axis];
    p->offsets = offsets;
    return offsets != NULL;
}

static void choose_tasks(pooling *p) {
    const sd_windows *w = &p->windows;
    while (p->band_axis < SD_SPATIAL_AXES - 1 && w->axes[p->band_axis].input == 1 &&
           w->axes[p->band_axis].output == 1)
        p->band_axis++;
    const sd_window_axis *a = &w->axes[p->band_axis];
    int64_t elements = TASK_BYTES / p->size, planes = w->images * w->groups;
    p->planes = sd_even_part(planes, elements / sd_max(w->inputs, w->outputs));
    p->band = a->output;
    /* Bands whose windows overlap would add to the same elements. */
    bool overlap = (a->kernel - 1) * a->dilation >= a->stride;
    if (p->planes == 1 && (p->kind != SD_POOL_PLACE || !overlap))
        p->band = sd_even_part(a->output, elements / a->stride / p->x_strides[p->band_axis]);
    p->tasks = sd_ceil_div(planes, p->planes) * sd_ceil_div(a->output, p->band);
}

bool sd_plan_pooling(const sd_cpu_context *context, const sd_routine *routine, int threads,
                     sd_routine_job *job) {
    enum { FLOPS_PER_CYCLE = 32 };
    pooling *p = sd_arena_alloc(context->arena, 1, sizeof *p);
    if (!p) return false;
    sd_windows w = sd_windows_of(routine);
    *p = (pooling){.kind = routine->kind,
                   .windows = w,
                   .size = (int64_t)surd_dtype_size(w.dtype),
                   .lanes = context->kernels->pooling[w.dtype]->lanes,
                   .kernels = context->kernels->pooling[w.dtype],
                   .to_bytes = context->kernels->cast[w.dtype][SURD_U8],
                   .from_bytes = context->kernels->cast[SURD_U8][w.dtype],
                   .places_pairs = routine->kind == SD_POOL_PLACE && has_pairs(w.axes),
                   .is_wide = w.taps > SD_MOST_NARROW_TAPS};
    if (!list_taps(p, context->arena)) return false;
    choose_tasks(p);
    p->threads =
        (int)sd_min(sd_threads_for(routine->work.flops / FLOPS_PER_CYCLE, threads), p->tasks);
    if ((p->kind == SD_MAX_POOL && !p->is_wide) || p->places_pairs)
        p->thread_bytes =
            sd_align((size_t)(p->planes * p->band * p->y_strides[p->band_axis] * p->size));
    *job = (sd_routine_job){
        .run = run_pooling, .work = p, .scratch_bytes = (size_t)p->threads * p->thread_bytes};
    return true;
}
