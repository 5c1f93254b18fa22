/* surd_least_squares: its options, and its account of how the search ended. */
#include "base/options.h"
#include "base/string.h"
#include "solve/search.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { DEFAULT_ITERATIONS = 2000, MOST_PARAMETERS = 1024, MOST_NAMED = 12 };

static const char call[] = "least_squares";

typedef struct {
    surd_least_squares_options options;
    sd_problem problem;
    sd_fit fit;
    sd_solution *solution;
} job;

static surd_status read_settings(const surd_least_squares_options *options, sd_fit *fit) {
    static const char *const losses[] = {"squared", "huber", "soft_l1", "cauchy"};
    size_t kind = 0;
    while (options->loss && kind < SD_COUNT(losses) && strcmp(options->loss, losses[kind]) != 0)
        kind++;
    if (kind == SD_COUNT(losses))
        return sd_fail(SURD_E_NAME,
                       "%s: the loss is squared, huber, soft_l1 or cauchy, not '%.64s'", call,
                       options->loss);
    if (kind && options->absolute_sigma)
        return sd_fail(SURD_E_ARGUMENT, "%s: absolute_sigma does not go with a robust loss", call);
    if (!(options->loss_scale >= 0 && options->loss_scale < INFINITY))
        return sd_fail(SURD_E_ARGUMENT, "%s: the loss's scale must be above 0", call);
    if (!(options->tolerance >= 0 && options->tolerance < 1))
        return sd_fail(SURD_E_ARGUMENT, "%s: the tolerance must lie between 0 and 1", call);
    if (options->max_iterations < 0 || (options->bound_count && !options->bounds))
        return sd_fail(SURD_E_ARGUMENT, "%s: max_iterations is negative, or bounds is NULL", call);
    fit->loss = (sd_loss){(sd_loss_kind)kind, options->loss_scale > 0 ? options->loss_scale : 1, 1};
    fit->tolerance = options->tolerance > 0 ? options->tolerance : 1e-10;
    fit->max_iterations = options->max_iterations ? options->max_iterations : DEFAULT_ITERATIONS;
    fit->is_single = options->single_search;
    return SURD_OK;
}

static const char *element_name(sd_arena *arena, const sd_unknown *unknown, size_t index) {
    sd_string text = {0};
    sd_string_printf(&text, "%s", unknown->name);
    int rank = surd_tensor_rank(unknown->tensor);
    size_t stride = unknown->count;
    for (int axis = 0; axis < rank; axis++) {
        size_t extent = (size_t)surd_tensor_shape(unknown->tensor)[axis];
        stride /= extent;
        sd_string_printf(&text, "%c%zu%s", axis ? ',' : '[', index / stride % extent,
                         axis == rank - 1 ? "]" : "");
    }
    char *built = sd_string_finish(&text);
    const char *name = built ? sd_arena_string(arena, built, strlen(built)) : NULL;
    sd_free(built);
    return name;
}

static surd_status name_elements(const sd_problem *problem, sd_solution *solution) {
    const char **names = sd_arena_alloc(&solution->arena, problem->size, sizeof(char *));
    if (!names) return SURD_E_MEMORY;
    solution->shown.count = problem->size;
    solution->shown.names = names;
    for (size_t i = 0; i < problem->unknowns.count; i++)
        for (size_t j = 0; j < problem->unknowns.items[i].count; j++, names++) {
            *names = element_name(&solution->arena, &problem->unknowns.items[i], j);
            if (!*names) return SURD_E_MEMORY;
        }
    return SURD_OK;
}

static surd_status apply_bound(const surd_solution *shown, const surd_bound *bound, sd_fit *fit) {
    const char *name = bound->name ? bound->name : "";
    size_t length = strlen(name), matches = 0;
    if (!(bound->lower <= bound->upper))
        return sd_fail(SURD_E_ARGUMENT, "%s: the lower bound of '%.200s' is not below the upper",
                       call, name);
    for (size_t j = 0; j < shown->count; j++) {
        const char *own = shown->names[j];
        if (strncmp(own, name, length) != 0 || (own[length] && own[length] != '[')) continue;
        fit->lower[j] = bound->lower;
        fit->upper[j] = bound->upper;
        matches++;
    }
    if (matches) return SURD_OK;
    return sd_fail(SURD_E_NAME, "%s: '%.200s' has a bound, but is not a parameter of the fit", call,
                   name);
}

static surd_status read_bounds(job *work) {
    const surd_solution *shown = &work->solution->shown;
    sd_fit *fit = &work->fit;
    fit->lower = sd_problem_numbers(&work->problem, 2 * shown->count);
    if (!fit->lower) return SURD_E_MEMORY;
    fit->upper = fit->lower + shown->count;
    for (size_t j = 0; j < shown->count; j++) fit->lower[j] = -(fit->upper[j] = INFINITY);
    for (size_t i = 0; i < work->options.bound_count; i++)
        SD_TRY(apply_bound(shown, &work->options.bounds[i], fit));
    for (size_t j = 0; j < shown->count; j++) {
        double start = work->problem.start[j];
        if (!isfinite(start) || start < fit->lower[j] || start > fit->upper[j])
            return sd_fail(SURD_E_ARGUMENT,
                           "%s: '%.200s' starts at %g, but must lie between %g and %g", call,
                           shown->names[j], start, fit->lower[j], fit->upper[j]);
    }
    return SURD_OK;
}

static surd_status check_sigma(sd_problem *problem, surd_value *sigma) {
    double *numbers;
    int64_t count = 0;
    surd_status status = sd_problem_evaluate(problem, sigma, &numbers, &count);
    for (int64_t i = 0; status == SURD_OK && i < count; i++)
        if (!(numbers[i] > 0))
            status =
                sd_fail(SURD_E_ARGUMENT, "%s: sigma must be above 0, but is %g in row %" PRId64,
                        call, numbers[i], i + 1);
    sd_free(numbers);
    return status;
}

static surd_status count_rows(job *work) {
    surd_solution *shown = &work->solution->shown;
    int64_t movable = 0;
    for (size_t j = 0; j < shown->count; j++) movable += work->fit.lower[j] < work->fit.upper[j];
    shown->rows = work->fit.residuals.rows;
    shown->degrees_of_freedom = shown->rows - movable;
    if (shown->rows >= movable && shown->rows > 0) return SURD_OK;
    return sd_fail(SURD_E_SHAPE,
                   "%s: there are fewer rows than parameters: %" PRId64
                   " cannot determine %" PRId64,
                   call, shown->rows, movable);
}

/* A sigma of shape (n, 1), or a covariance matrix, would make n * n residuals of n. */
static surd_status check_sigma_shape(const surd_value *sigma, const surd_value *residuals) {
    bool fits = surd_value_rank(sigma) <= surd_value_rank(residuals);
    for (int axis = -1; fits && axis >= -surd_value_rank(sigma); axis--)
        fits = surd_value_dim(residuals, axis) != 1 || surd_value_dim(sigma, axis) == 1;
    if (fits) return SURD_OK;
    return sd_fail(SURD_E_SHAPE, "%s: sigma has the shape %s, but the residuals %s", call,
                   surd_value_shape(sigma), surd_value_shape(residuals));
}

static surd_status prepare(job *work, surd_value *residuals, surd_store *store) {
    sd_problem *problem = &work->problem;
    surd_value *sigma = work->options.sigma;
    SD_TRY(read_settings(&work->options, &work->fit));
    residuals = sd_nn_cast(residuals, SURD_F64);
    if (sigma && residuals) SD_TRY(check_sigma_shape(sigma, residuals));
    if (sigma) residuals = surd_div(residuals, sigma);
    SD_TRY(sd_problem_open(problem, call, residuals, store, work->options.compile));
    for (size_t i = 0; i < problem->unknowns.count; i++)
        if (surd_value_dtype(problem->unknowns.items[i].value) != SURD_F64)
            return sd_fail(SURD_E_TYPE, "%s: the parameter '%.200s' must be float64", call,
                           problem->unknowns.items[i].name);
    if (problem->size > MOST_PARAMETERS)
        return sd_fail(SURD_E_LIMIT, "%s: takes at most %d parameters, not %zu; see surd_lbfgs",
                       call, MOST_PARAMETERS, problem->size);
    work->solution = sd_solution_new();
    if (!work->solution) return SURD_E_MEMORY;
    work->solution->shown.bad_row = -1;
    SD_TRY(name_elements(problem, work->solution));
    SD_TRY(read_bounds(work));
    SD_TRY(sd_residuals_open(&work->fit.residuals, problem, residuals, work->fit.lower,
                             work->fit.upper));
    SD_TRY(count_rows(work));
    return sigma ? check_sigma(problem, sigma) : SURD_OK;
}

static surd_status explain_start(job *work) {
    sd_solution *solution = work->solution;
    surd_value *const *values = work->fit.residuals.values;
    size_t size = work->problem.size;
    int64_t *row = &solution->shown.bad_row;
    SD_TRY(sd_explain_not_finite(&work->problem, values[size], "the model", true, solution, row));
    for (size_t j = 0; j < size && *row < 0; j++) {
        char subject[256];
        (void)snprintf(subject, sizeof subject, "the slope by %.200s", solution->shown.names[j]);
        SD_TRY(sd_explain_not_finite(&work->problem, values[j], subject, true, solution, row));
    }
    if (*row < 0)
        sd_solution_stop(solution, SURD_STOP_NOT_FINITE,
                         "the residuals or their slopes are too large to add up at the start");
    return SURD_OK;
}

/* As in "the data cannot tell a, b and c apart". */
static void name_undetermined(sd_string *text, const surd_solution *shown, size_t count) {
    sd_string_printf(text, count == 1 ? "the data do not determine " : "the data cannot tell ");
    for (size_t j = 0, named = 0; j < shown->count && named < MOST_NAMED; j++) {
        if (shown->standings[j] != SURD_STANDING_UNDETERMINED) continue;
        named++;
        sd_string_printf(text, "%s%.64s",
                         named == 1       ? ""
                         : named == count ? " and "
                                          : ", ",
                         shown->names[j]);
    }
    if (count > MOST_NAMED) sd_string_printf(text, " and %zu more", count - MOST_NAMED);
    sd_string_printf(text, count == 1 ? ", which has no effect where the search ended" : " apart");
}

static surd_status explain_end(const job *work, const sd_outcome *outcome) {
    sd_string text = {0};
    surd_stop stop = outcome->undetermined ? SURD_STOP_UNDETERMINED : SURD_STOP_CONVERGED;
    if (outcome->end == SD_END_ITERATIONS) {
        stop = SURD_STOP_ITERATIONS;
        sd_string_printf(&text, "no convergence within %" PRId64 " iterations%s",
                         work->fit.max_iterations, outcome->undetermined ? "; " : "");
    }
    if (outcome->undetermined) {
        name_undetermined(&text, &work->solution->shown, outcome->undetermined);
    } else if (outcome->end == SD_END_STALLED) {
        stop = SURD_STOP_STALLED;
        sd_string_printf(&text, "no convergence: no step lowers the sum although its slope is not "
                                "zero, as at a kink or at the edge of the model's domain");
    } else if (outcome->end == SD_END_TOLERANCE) {
        sd_string_printf(&text,
                         "converged: a further step would change the residuals by less than "
                         "%g of their size",
                         work->fit.tolerance);
    } else if (outcome->end == SD_END_ROUNDING) {
        sd_string_printf(&text, "converged: rounding hides whatever a further step would gain");
    }
    char *message = sd_string_finish(&text);
    if (!message) return SURD_E_MEMORY;
    sd_solution_stop(work->solution, stop, "%s", message);
    sd_free(message);
    return SURD_OK;
}

static surd_status solve(job *work) {
    sd_problem *problem = &work->problem;
    sd_solution *solution = work->solution;
    surd_solution *shown = &solution->shown;
    size_t size = problem->size;
    sd_point start;
    SD_TRY(sd_point_new(problem, &start));
    memcpy(start.x, problem->start, size * sizeof(double));
    SD_TRY(sd_point_measure(&work->fit.residuals, &work->fit.loss, &start));
    sd_outcome outcome = {.point = start};
    bool can_start = isfinite(start.length);
    SD_TRY(can_start ? sd_search(&work->fit, &start, &outcome) : explain_start(work));

    shown->iterations = outcome.iterations;
    shown->values = sd_arena_copy(&solution->arena, outcome.point.x, size, sizeof(double));
    surd_standing *standings = sd_arena_alloc(&solution->arena, size, sizeof *standings);
    if (!shown->values || !standings) return SURD_E_MEMORY;
    if (can_start) memcpy(standings, outcome.standings, size * sizeof *standings);
    shown->standings = standings;
    if (can_start) SD_TRY(explain_end(work, &outcome));
    SD_TRY(sd_estimate_errors(&work->fit, &outcome, shown->stop == SURD_STOP_CONVERGED,
                              work->options.absolute_sigma, solution));
    return sd_solution_deliver(solution, problem, outcome.point.x);
}

surd_status surd_least_squares(surd_value *residuals, surd_store *store,
                               const surd_least_squares_options *options,
                               surd_solution **solution) {
    job work = {0};
    surd_status status = sd_read_options(call, options, &work.options, sizeof work.options);
    if (status == SURD_OK) status = prepare(&work, residuals, store);
    if (status == SURD_OK) status = solve(&work);
    sd_residuals_free(&work.fit.residuals);
    sd_problem_free(&work.problem);
    return sd_solution_finish(work.solution, status, solution);
}
