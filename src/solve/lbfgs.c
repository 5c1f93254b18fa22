/* L-BFGS. The loss and its gradient come from one program; the history is float64, on the host. */
#include "base/options.h"
#include "solve/dense.h"
#include "solve/line_search.h"
#include "solve/problem.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* After this many steps in which neither the loss nor the gradient got smaller, none will. */
enum { DEFAULT_HISTORY = 10, DEFAULT_ITERATIONS = 10000, MOST_IDLE_STEPS = 20 };

static const char call[] = "lbfgs";

typedef struct {
    double *x, *gradient;
    double loss;
} state;

/* A step, and what it did to the gradient. */
typedef struct {
    double *step, *change;
    double curvature, share;
} memory;

typedef struct {
    surd_lbfgs_options options;
    sd_problem problem;
    sd_solution *solution;
    surd_value **values; /* the gradients, and then the loss */
    surd_run *run;
    double epsilon; /* of the coarsest dtype */
    state now, trial;
    double *direction;
    memory *history; /* the latest first */
    size_t remembered;
} job;

static double largest(size_t count, const double *numbers) {
    double most = 0;
    for (size_t i = 0; i < count; i++) most = fabs(numbers[i]) > most ? fabs(numbers[i]) : most;
    return most;
}

static surd_status measure(job *work, state *at) {
    sd_problem *problem = &work->problem;
    SD_TRY(sd_problem_move(problem, at->x));
    SD_TRY(surd_execute(work->run, NULL));
    problem->evaluations++;
    size_t count = problem->unknowns.count;
    for (size_t i = 0; i < count; i++)
        SD_TRY(sd_problem_read(problem, sd_problem_result(work->run, i),
                               at->gradient + problem->unknowns.items[i].offset));
    SD_TRY(sd_problem_read(problem, sd_problem_result(work->run, count), &at->loss));
    if (!isfinite(at->loss) || !isfinite(sd_length(problem->size, at->gradient)))
        at->loss = INFINITY;
    return SURD_OK;
}

static surd_status measure_on_line(void *context, sd_line_point *point) {
    job *work = context;
    size_t size = work->problem.size;
    memcpy(work->trial.x, work->now.x, size * sizeof(double));
    sd_add_scaled(size, point->distance, work->direction, work->trial.x);
    SD_TRY(measure(work, &work->trial));
    point->loss = work->trial.loss;
    point->slope = sd_dot(size, work->trial.gradient, work->direction);
    return SURD_OK;
}

/* The two-loop recursion. Without a history the direction has length 1. */
static void choose_direction(job *work) {
    size_t size = work->problem.size;
    double *direction = work->direction;
    for (size_t i = 0; i < size; i++) direction[i] = -work->now.gradient[i];
    memory *first = work->history, *end = first + work->remembered;
    for (memory *m = first; m < end; m++) {
        m->share = sd_dot(size, m->step, direction) / m->curvature;
        sd_add_scaled(size, -m->share, m->change, direction);
    }
    double length = sd_length(size, work->remembered ? first->change : direction);
    double scale = (work->remembered ? first->curvature / length : 1) / length;
    for (size_t i = 0; i < size; i++) direction[i] *= scale;
    for (size_t i = work->remembered; i-- > 0;) {
        const memory *m = &first[i];
        sd_add_scaled(size, m->share - sd_dot(size, m->change, direction) / m->curvature, m->step,
                      direction);
    }
}

/* Moves to the trial point, and remembers the step if the loss curves upwards along it. */
static void advance(job *work) {
    size_t size = work->problem.size, capacity = (size_t)work->options.history;
    memory fresh = work->history[capacity]; /* the spare one */
    for (size_t i = 0; i < size; i++) {
        fresh.step[i] = work->trial.x[i] - work->now.x[i];
        fresh.change[i] = work->trial.gradient[i] - work->now.gradient[i];
    }
    state old = work->now;
    work->now = work->trial;
    work->trial = old;
    fresh.curvature = sd_dot(size, fresh.step, fresh.change);
    if (!(fresh.curvature > 0 && isfinite(fresh.curvature))) return;
    memmove(work->history + 1, work->history, capacity * sizeof(memory));
    work->history[0] = fresh;
    work->remembered += work->remembered < capacity;
}

/* Where no step helps: whether the slope is as small as rounding lets it get, by Dennis and
 * Schnabel's relative gradient or against the start's. */
static void judge_stall(job *work, double first_slope) {
    size_t size = work->problem.size;
    const state *now = &work->now;
    bool is_flat = true;
    for (size_t i = 0; i < size; i++)
        is_flat &= fabs(now->gradient[i]) * fmax(fabs(now->x[i]), 1) <=
                   cbrt(work->epsilon) * fmax(fabs(now->loss), 1);
    if (is_flat || largest(size, now->gradient) <= sqrt(work->epsilon) * first_slope)
        sd_solution_stop(work->solution, SURD_STOP_CONVERGED,
                         "converged: rounding hides whatever a further step would gain");
    else
        sd_solution_stop(work->solution, SURD_STOP_STALLED,
                         "no convergence: no step lowers the loss although its slope is not zero, "
                         "as at a kink or at the edge of its domain");
}

static surd_status take_step(job *work, bool *has_moved) {
    choose_direction(work);
    double slope = sd_dot(work->problem.size, work->now.gradient, work->direction);
    sd_line line = {measure_on_line,
                    work,
                    {0, work->now.loss, slope},
                    4 * work->epsilon * fabs(work->now.loss)};
    sd_line_point found = {.distance = slope < 0 ? 1 : 0};
    if (slope < 0) SD_TRY(sd_search_line(&line, &found));
    *has_moved = found.distance > 0;
    if (*has_moved) advance(work);
    return SURD_OK;
}

static surd_status iterate(job *work) {
    size_t size = work->problem.size;
    int64_t *iterations = &work->solution->shown.iterations;
    double first_slope = largest(size, work->now.gradient), slope = first_slope;
    double enough = work->options.tolerance * fmin(1, first_slope);
    double least_slope = slope, least_loss = work->now.loss;
    for (int idle = 0; slope > enough;) {
        if (*iterations == work->options.max_iterations) {
            sd_solution_stop(work->solution, SURD_STOP_ITERATIONS,
                             "no convergence within %" PRId64 " iterations", *iterations);
            return SURD_OK;
        }
        bool has_moved, had_history = work->remembered > 0;
        SD_TRY(take_step(work, &has_moved));
        *iterations += has_moved;
        if (!has_moved) work->remembered = 0;
        slope = largest(size, work->now.gradient);
        idle = slope < least_slope || work->now.loss < least_loss ? 0 : idle + 1;
        least_slope = fmin(least_slope, slope);
        least_loss = fmin(least_loss, work->now.loss);
        if ((!has_moved && !had_history) || idle == MOST_IDLE_STEPS) {
            judge_stall(work, first_slope);
            return SURD_OK;
        }
    }
    sd_solution_stop(work->solution, SURD_STOP_CONVERGED,
                     "converged: no element of the gradient is larger than %g", enough);
    return SURD_OK;
}

static surd_status explain_start(job *work) {
    sd_problem *problem = &work->problem;
    size_t count = problem->unknowns.count;
    int64_t index;
    SD_TRY(sd_explain_not_finite(problem, work->values[count], "the loss", false, work->solution,
                                 &index));
    for (size_t i = 0; i < count && index < 0; i++) {
        char subject[256];
        (void)snprintf(subject, sizeof subject, "the gradient of '%.200s'",
                       problem->unknowns.items[i].name);
        SD_TRY(sd_explain_not_finite(problem, work->values[i], subject, false, work->solution,
                                     &index));
    }
    if (index < 0)
        sd_solution_stop(work->solution, SURD_STOP_NOT_FINITE,
                         "the gradient is too large to add up at the start");
    return SURD_OK;
}

static surd_status read_settings(surd_lbfgs_options *options) {
    if (options->history < 0 || options->max_iterations < 0 || !(options->tolerance >= 0))
        return sd_fail(SURD_E_ARGUMENT,
                       "%s: history, tolerance and max_iterations must not be negative", call);
    if (!options->history) options->history = DEFAULT_HISTORY;
    if (!options->max_iterations) options->max_iterations = DEFAULT_ITERATIONS;
    if (options->tolerance == 0) options->tolerance = 1e-8;
    return SURD_OK;
}

static surd_status compile(job *work, surd_value *loss) {
    sd_problem *problem = &work->problem;
    size_t count = problem->unknowns.count;
    if (surd_value_rank(loss) != 0)
        return sd_fail(SURD_E_SHAPE, "%s: the loss must be a scalar, but has shape %s", call,
                       surd_value_shape(loss));
    work->values = sd_arena_alloc(&problem->arena, count + 1, sizeof(surd_value *));
    if (!work->values) return SURD_E_MEMORY;
    work->epsilon = surd_value_dtype(loss) == SURD_F64 ? DBL_EPSILON : FLT_EPSILON;
    for (size_t i = 0; i < count; i++) {
        work->values[i] = problem->unknowns.items[i].value;
        if (surd_value_dtype(work->values[i]) == SURD_F32) work->epsilon = FLT_EPSILON;
    }
    SD_TRY(surd_grads(loss, NULL, count, work->values, work->values));
    work->values[count] = sd_nn_cast(loss, SURD_F64);
    work->run = sd_problem_compile(problem, count + 1, work->values);
    return work->run ? SURD_OK : sd_failure();
}

static surd_status allocate(job *work) {
    sd_problem *problem = &work->problem;
    size_t size = problem->size, memories = (size_t)work->options.history + 1;
    double *numbers = sd_arena_alloc(&problem->arena, 5 + 2 * memories, size * sizeof(double));
    if (!numbers) return SURD_E_MEMORY;
    work->history = sd_arena_alloc(&problem->arena, memories, sizeof(memory));
    work->solution = sd_solution_new();
    if (!work->history || !work->solution) return SURD_E_MEMORY;
    work->now = (state){.x = numbers, .gradient = numbers + size};
    work->trial = (state){.x = numbers + 2 * size, .gradient = numbers + 3 * size};
    work->direction = numbers + 4 * size;
    for (size_t i = 0; i < memories; i++)
        work->history[i] =
            (memory){.step = numbers + (5 + 2 * i) * size, .change = numbers + (6 + 2 * i) * size};
    return SURD_OK;
}

static surd_status solve(job *work, surd_value *loss, surd_store *store) {
    SD_TRY(read_settings(&work->options));
    SD_TRY(sd_problem_open(&work->problem, call, loss, store, work->options.compile));
    SD_TRY(compile(work, loss));
    SD_TRY(allocate(work));
    memcpy(work->now.x, work->problem.start, work->problem.size * sizeof(double));
    SD_TRY(measure(work, &work->now));
    SD_TRY(isfinite(work->now.loss) ? iterate(work) : explain_start(work));
    work->solution->shown.loss = work->now.loss;
    return sd_solution_deliver(work->solution, &work->problem, work->now.x);
}

surd_status surd_lbfgs(surd_value *loss, surd_store *store, const surd_lbfgs_options *options,
                       surd_solution **solution) {
    job work = {0};
    surd_status status = sd_read_options(call, options, &work.options, sizeof work.options);
    if (status == SURD_OK) status = solve(&work, loss, store);
    surd_run_free(work.run);
    sd_problem_free(&work.problem);
    return sd_solution_finish(work.solution, status, solution);
}
