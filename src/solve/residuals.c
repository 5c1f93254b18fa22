#include "solve/residuals.h"

#include "base/shape.h"
#include "solve/dense.h"

#include <math.h>
#include <string.h>

/* A block stays in a core's own cache. Tasks depend on shapes alone, and so do the bits. */
enum { BLOCK_ROWS = 256, LEAST_TASK_ROWS = 8192, MOST_TASKS = 256 };

/* A unit vector is made in the graph, since k constants of k elements each would add up. */
static surd_value *column_of(surd_value *residuals, const sd_unknown *unknown, size_t index) {
    if (unknown->count == 1) return surd_jvp(residuals, unknown->value, NULL);
    surd_graph *graph = surd_value_graph(residuals);
    surd_value *places = surd_arange(NULL, surd_int(graph, (int64_t)unknown->count), NULL);
    surd_value *unit =
        surd_reshape_sized(surd_equal(places, surd_int(graph, (int64_t)index)),
                           surd_tensor_rank(unknown->tensor), surd_tensor_shape(unknown->tensor));
    return surd_jvp(residuals, unknown->value, unit);
}

static surd_status allocate(sd_residuals *r) {
    sd_problem *problem = r->problem;
    size_t width = r->size + 1;
    int64_t least = sd_max(LEAST_TASK_ROWS, 32 * (int64_t)width);
    r->task_rows =
        sd_ceil_div(sd_max(least, sd_ceil_div(r->rows, MOST_TASKS)), BLOCK_ROWS) * BLOCK_ROWS;
    r->tasks = sd_max(1, sd_ceil_div(r->rows, r->task_rows));
    r->threads = (int)sd_min(problem->options.threads, r->tasks);
    r->blocks = sd_problem_numbers(problem, (size_t)r->threads * width * BLOCK_ROWS);
    r->triangles = sd_problem_numbers(problem, (size_t)r->tasks * width * width);
    r->sums = sd_arena_alloc(&problem->arena, (size_t)r->tasks, sizeof *r->sums);
    r->columns = sd_arena_alloc(&problem->arena, width, sizeof(double *));
    if (!r->blocks || !r->triangles || !r->sums || !r->columns) return SURD_E_MEMORY;
    if (problem->options.device == surd_device_at(0)) return SURD_OK;
    r->copies = sd_problem_numbers(problem, (size_t)r->rows * width);
    return r->copies ? SURD_OK : SURD_E_MEMORY;
}

surd_status sd_residuals_open(sd_residuals *r, sd_problem *problem, surd_value *value,
                              const double *lower, const double *upper) {
    *r = (sd_residuals){.problem = problem, .size = problem->size};
    r->values = sd_arena_alloc(&problem->arena, r->size + 1, sizeof(surd_value *));
    if (!r->values) return SURD_E_MEMORY;
    for (size_t i = 0; i < problem->unknowns.count; i++) {
        const sd_unknown *unknown = &problem->unknowns.items[i];
        for (size_t j = unknown->offset; j < unknown->offset + unknown->count; j++)
            r->values[j] = lower[j] == upper[j] ? surd_zeros_like(value)
                                                : column_of(value, unknown, j - unknown->offset);
    }
    r->values[r->size] = value;
    r->run = sd_problem_compile(problem, r->size + 1, r->values);
    const surd_tensor *result = r->run ? sd_problem_result(r->run, r->size) : NULL;
    if (!result) return sd_failure();
    r->rows = surd_tensor_count(result);
    return allocate(r);
}

void sd_residuals_free(sd_residuals *residuals) { surd_run_free(residuals->run); }

surd_status sd_point_new(sd_problem *problem, sd_point *point) {
    size_t size = problem->size;
    double *numbers = sd_problem_numbers(problem, 2 * size + (size + 1) * (size + 1));
    if (!numbers) return SURD_E_MEMORY;
    *point = (sd_point){.x = numbers, .lengths = numbers + size, .triangle = numbers + 2 * size};
    return SURD_OK;
}

void sd_point_copy(size_t size, sd_point *to, const sd_point *from) {
    memcpy(to->x, from->x, (2 * size + (size + 1) * (size + 1)) * sizeof(double));
    to->length = from->length;
    to->sums = from->sums;
}

/* The loss of a residual of size u, in units of the scale. Half its slope is u * weight. */
typedef struct {
    double loss, weight, curvature;
} loss_terms;

static loss_terms terms_of(sd_loss_kind kind, double u) {
    if (kind == SD_LOSS_HUBER)
        return u <= 1 ? (loss_terms){u * u, 1, 1} : (loss_terms){2 * u - 1, 1 / u, 0};
    if (kind == SD_LOSS_SOFT_L1) {
        double root = u < 1e100 ? sqrt(1 + u * u) : u, weight = 1 / root;
        return (loss_terms){2 * u * (u / (root + 1)), weight, weight * weight * weight};
    }
    if (!(u < 1e100)) return (loss_terms){2 * log(u), 1 / u / u, 0};
    double weight = 1 / (1 + u * u);
    return (loss_terms){log1p(u * u), weight, (1 - u * u) * weight * weight};
}

static void add_sums(sd_loss_sums *total, const sd_loss_sums *part) {
    total->loss += part->loss;
    total->squared_slopes += part->squared_slopes;
    total->curvatures += part->curvatures;
    total->squared_curvatures += part->squared_curvatures;
}

/* Scales the rows so that the sum of their squares has the loss's gradient and curvature. */
static void weigh_rows(const sd_loss *loss, size_t size, size_t rows, double *block,
                       sd_loss_sums *total) {
    double factors[BLOCK_ROWS], *residuals = block + size * rows;
    sd_loss_sums sums = {0};
    for (size_t i = 0; i < rows; i++) {
        double u = fabs(residuals[i]) / loss->scale;
        loss_terms t = terms_of(loss->kind, u);
        double least = loss->least_curvature * t.weight, slope = u * t.weight;
        factors[i] = sqrt(t.curvature > least ? t.curvature : least);
        residuals[i] *= factors[i] > 0 ? t.weight / factors[i] : 0;
        add_sums(&sums,
                 &(sd_loss_sums){t.loss, slope * slope, t.curvature, t.curvature * t.curvature});
    }
    for (size_t j = 0; j < size; j++)
        for (size_t i = 0; i < rows; i++) block[j * rows + i] *= factors[i];
    add_sums(total, &sums);
}

typedef struct {
    const sd_residuals *residuals;
    const sd_loss *loss;
} reduction;

static void reduce_task(void *context, int64_t task, int worker) {
    const reduction *job = context;
    const sd_residuals *r = job->residuals;
    size_t width = r->size + 1;
    double *block = r->blocks + (size_t)worker * width * BLOCK_ROWS;
    double *triangle = r->triangles + (size_t)task * width * width;
    sd_loss_sums sums = {0};
    memset(triangle, 0, width * width * sizeof(double));
    int64_t end = sd_min(r->rows, (task + 1) * r->task_rows);
    for (int64_t first = task * r->task_rows; first < end; first += BLOCK_ROWS) {
        size_t rows = (size_t)sd_min(BLOCK_ROWS, end - first);
        for (size_t j = 0; j < width; j++)
            memcpy(block + j * rows, r->columns[j] + first, rows * sizeof(double));
        if (job->loss->kind != SD_LOSS_SQUARED) weigh_rows(job->loss, r->size, rows, block, &sums);
        sd_absorb_rows(width, triangle, rows, block);
    }
    r->sums[task] = sums;
}

/* Leaves the whole triangle, and the sums, in the first task's place. */
static void reduce(const sd_residuals *r, const sd_loss *loss) {
    surd_internal_run_tasks(r->threads, r->tasks, reduce_task, &(reduction){r, loss});
    size_t width = r->size + 1, tasks = (size_t)r->tasks;
    for (size_t gap = 1; gap < tasks; gap *= 2)
        for (size_t i = 0; i + gap < tasks; i += 2 * gap) {
            sd_absorb_rows(width, r->triangles + i * width * width, width,
                           r->triangles + (i + gap) * width * width);
            add_sums(&r->sums[i], &r->sums[i + gap]);
        }
}

static surd_status compute_columns(sd_residuals *r, double *x) {
    SD_TRY(sd_problem_move(r->problem, x));
    SD_TRY(surd_execute(r->run, NULL));
    r->problem->evaluations++;
    for (size_t j = 0; j <= r->size; j++) {
        const surd_tensor *result = sd_problem_result(r->run, j);
        double *copy = r->copies ? r->copies + j * (size_t)r->rows : NULL;
        if (copy) SD_TRY(surd_tensor_read(result, copy, (size_t)r->rows * sizeof(double)));
        r->columns[j] = copy ? copy : surd_tensor_data(result);
    }
    return SURD_OK;
}

surd_status sd_point_measure(sd_residuals *r, const sd_loss *loss, sd_point *point) {
    SD_TRY(compute_columns(r, point->x));
    reduce(r, loss);
    size_t size = r->size, width = size + 1;
    memcpy(point->triangle, r->triangles, width * width * sizeof(double));
    point->sums = r->sums[0];
    point->length = sd_length(width, sd_point_column(size, point, size));
    bool is_finite = isfinite(point->length);
    if (loss->kind != SD_LOSS_SQUARED) point->length = loss->scale * sqrt(point->sums.loss);
    for (size_t j = 0; j < size; j++) {
        point->lengths[j] = sd_length(j + 1, sd_point_column(size, point, j));
        is_finite &= isfinite(point->lengths[j]) && isfinite(point->x[j]);
    }
    if (!is_finite || isnan(point->length)) point->length = INFINITY;
    return SURD_OK;
}
