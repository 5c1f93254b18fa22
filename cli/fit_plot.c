/* The data with the fitted curve, and the residuals below. If the right side has one column, that
 * is the horizontal axis; otherwise the fitted value is. */
#include "fit.h"
#include "nn/nn.h"
#include "plot.h"

#include <math.h>
#include <stdlib.h>

/* Dots that share one of these cells, of about two pixels, are drawn once. */
enum { CURVE_POINTS = 700, CHECKS = 3, CELLS_ACROSS = 350, CELLS_DOWN = 150 };

typedef struct {
    double x, y;
} point;

typedef struct {
    point *items;
    size_t count;
} points;

typedef struct {
    const fit_job *work;
    const char *column; /* on the horizontal axis, or NULL */
    points data, residuals, curve;
    sd_arena arena;
} drawing;

static surd_status find_axis(drawing *d) {
    const fit_job *work = d->work;
    sd_ancestors ancestors;
    SD_TRY(sd_find_ancestors(1, &work->formula->right, &ancestors));
    size_t columns = 0;
    for (const sd_formula_name *own = work->formula->names.items;
         own < work->formula->names.items + work->formula->names.count; own++) {
        surd_value *input = surd_graph_find(work->graph, own->name);
        if (!fit_is_column(work, own->name) || !sd_is_ancestor(&ancestors, input) ||
            !surd_value_rank(input))
            continue;
        bool fits =
            surd_value_rank(input) == 1 && surd_value_rank(work->formula->right) == 1 &&
            surd_tensor_count(surd_store_get(work->store, own->name)) == work->solution->rows;
        d->column = columns++ == 0 && fits ? own->name : NULL;
    }
    sd_free((void *)ancestors.by_id);
    return SURD_OK;
}

static surd_status read_points(drawing *d, surd_run *run, points *found) {
    found->count = (size_t)surd_tensor_count(surd_result(run, "x"));
    found->items = sd_arena_alloc(&d->arena, found->count, sizeof(point));
    double *numbers = sd_calloc(found->count, 2 * sizeof(double));
    surd_status status = found->items && numbers ? SURD_OK : SURD_E_MEMORY;
    for (size_t axis = 0; axis < 2 && status == SURD_OK; axis++)
        status = surd_tensor_read(surd_result(run, axis ? "y" : "x"), numbers + axis * found->count,
                                  found->count * sizeof(double));
    for (size_t i = 0; status == SURD_OK && i < found->count; i++)
        found->items[i] = (point){numbers[i], numbers[found->count + i]};
    sd_free(numbers);
    return status;
}

/* At the rows, or with `grid` in place of the column. x and y broadcast. */
static surd_status compute(drawing *d, surd_value *x, surd_value *y, surd_tensor *grid,
                           points *found) {
    surd_value *zeros = surd_astype(surd_zeros_like(surd_add(x, y)), SURD_F64);
    sd_output outputs[] = {{"x", surd_add(x, zeros)}, {"y", surd_add(y, zeros)}};
    SD_TRY(surd_internal_graph_status(d->work->graph));
    surd_program *program = surd_internal_compile(
        d->work->graph, &d->work->options, &(sd_selection){.outputs = outputs, .output_count = 2});
    surd_run *run = program ? surd_run_new(program) : NULL;
    surd_status status = run ? surd_store_bind(d->work->store, run) : sd_failure();
    if (status == SURD_OK && grid) status = surd_bind(run, d->column, grid);
    if (status == SURD_OK) status = surd_execute(run, NULL);
    if (status == SURD_OK) status = read_points(d, run, found);
    surd_run_free(run);
    surd_program_free(program);
    return status;
}

static void find_corners(const points *all, point *low, point *high) {
    *low = (point){INFINITY, INFINITY};
    *high = (point){-INFINITY, -INFINITY};
    for (const point *p = all->items; p < all->items + all->count; p++) {
        *low = (point){fmin(low->x, p->x), fmin(low->y, p->y)};
        *high = (point){fmax(high->x, p->x), fmax(high->y, p->y)};
    }
}

static size_t cell_of(double value, double low, double high, int cells) {
    return (size_t)fmin(fmax((value - low) / (high - low) * cells, 0), cells - 1);
}

static surd_status thin_out(drawing *d, points *all) {
    bool *is_taken = sd_arena_alloc(&d->arena, CELLS_ACROSS, CELLS_DOWN * sizeof(bool));
    if (!is_taken) return SURD_E_MEMORY;
    point low, high;
    find_corners(all, &low, &high);
    size_t kept = 0;
    for (const point *p = all->items; p < all->items + all->count; p++) {
        size_t cell = cell_of(p->x, low.x, high.x, CELLS_ACROSS) * CELLS_DOWN +
                      cell_of(p->y, low.y, high.y, CELLS_DOWN);
        if (!is_taken[cell]) all->items[kept++] = *p;
        is_taken[cell] = true;
    }
    all->count = kept;
    return SURD_OK;
}

static int compare_across(const void *a, const void *b) {
    double left = ((const point *)a)->x, right = ((const point *)b)->x;
    return (left > right) - (left < right);
}

/* The right side between the rows. Some rows come along: if their values change, as with cumsum,
 * the formula has no such curve. */
static bool trace_between(drawing *d, surd_value *x, const points *fitted, points *curve) {
    point low, high;
    find_corners(fitted, &low, &high);
    const point checks[CHECKS] = {fitted->items[0], fitted->items[fitted->count / 3],
                                  fitted->items[fitted->count - 1]};
    double places[CURVE_POINTS + CHECKS];
    for (int i = 0; i < CURVE_POINTS; i++)
        places[i] = low.x + (high.x - low.x) * i / (CURVE_POINTS - 1);
    for (int i = 0; i < CHECKS; i++) places[CURVE_POINTS + i] = checks[i].x;
    surd_tensor *grid =
        surd_tensor_new(d->work->options.device, SURD_F64, 1, (int64_t[]){SD_COUNT(places)});
    bool agrees = grid && surd_tensor_write(grid, places, sizeof places) == SURD_OK &&
                  compute(d, x, d->work->formula->right, grid, curve) == SURD_OK;
    surd_tensor_free(grid);
    for (int i = 0; agrees && i < CHECKS; i++)
        agrees = fabs(curve->items[CURVE_POINTS + i].y - checks[i].y) <= 1e-9 * (high.y - low.y);
    curve->count = CURVE_POINTS;
    return agrees;
}

static surd_status trace_curve(drawing *d, surd_value *x) {
    points fitted;
    SD_TRY(compute(d, x, d->work->formula->right, NULL, &fitted));
    surd_internal_set_error(SURD_OK, "%s", "");
    if (!d->column || !trace_between(d, x, &fitted, &d->curve)) {
        if (surd_last_status() == SURD_E_MEMORY) return SURD_E_MEMORY;
        d->curve = fitted;
        SD_TRY(thin_out(d, &d->curve));
        qsort(d->curve.items, d->curve.count, sizeof(point), compare_across);
        return SURD_OK;
    }
    /* A pole between two rows would flatten all the rest. */
    point low, high, least, most;
    find_corners(&fitted, &low, &high);
    find_corners(&d->data, &least, &most);
    double bottom = fmin(low.y, least.y), top = fmax(high.y, most.y), room = top - bottom;
    for (point *p = d->curve.items; room > 0 && p < d->curve.items + d->curve.count; p++)
        if (p->y < bottom - room || p->y > top + room) p->y = NAN;
    return SURD_OK;
}

static plot_series series_of(const char *name, const points *all, bool is_line) {
    return (plot_series){name, &all->items->x, &all->items->y, all->count, 2, is_line, !is_line};
}

static surd_status draw(drawing *d) {
    const fit_job *work = d->work;
    SD_TRY(find_axis(d));
    surd_value *x = d->column ? surd_graph_find(work->graph, d->column) : work->formula->right;
    surd_value *residuals = surd_sub(work->formula->left, work->formula->right);
    if (work->formula->sigma) residuals = surd_div(residuals, work->formula->sigma);
    SD_TRY(compute(d, x, work->formula->left, NULL, &d->data));
    SD_TRY(compute(d, x, residuals, NULL, &d->residuals));
    SD_TRY(trace_curve(d, x));
    SD_TRY(thin_out(d, &d->data));
    SD_TRY(thin_out(d, &d->residuals));
    point low, high;
    find_corners(&d->data, &low, &high);
    points zero = {(point[]){{low.x, 0}, {high.x, 0}}, 2};
    plot figure = {.title = work->formula->equation,
                   .x_label = d->column ? d->column : "fitted value",
                   .panels = {{.label = work->formula->left_text,
                               .series = {series_of("data", &d->data, false),
                                          series_of("fit", &d->curve, true)}},
                              {.label = work->formula->sigma ? "residual / sigma" : "residual",
                               .series = {series_of(NULL, &d->residuals, false),
                                          series_of(NULL, &zero, true)}}},
                   .panel_count = 2};
    return plot_save(&figure, work->line->plot);
}

surd_status fit_plot(const fit_job *work) {
    drawing d = {.work = work};
    surd_status status = draw(&d);
    sd_arena_free(&d.arena);
    return status;
}
