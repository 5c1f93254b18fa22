/* One Levenberg-Marquardt descent, as a trust-region method. */
#include "solve/dense.h"
#include "solve/search.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A step may land on a bound only after this many have stopped short of it. A parameter that is
 * thrown onto 0 too early often takes the effect of the others with it. */
enum { APPROACHES = 2 };

struct sd_marquardt {
    sd_fit *fit;
    size_t size;
    const sd_strategy *strategy;
    sd_point *point, trial;
    sd_loss loss;
    sd_stepper newton, damped, linear;
    double *scales, *own_scales, *lower, *upper, *difference;
    int *approaches;
    double radius;
    bool was_refused; /* a step from this point */
};

sd_marquardt *sd_marquardt_new(sd_fit *fit) {
    sd_problem *problem = fit->residuals.problem;
    size_t size = problem->size;
    sd_marquardt *d = sd_arena_alloc(&problem->arena, 1, sizeof *d);
    double *numbers = sd_problem_numbers(problem, 5 * size);
    int *approaches = sd_arena_alloc(&problem->arena, size, sizeof(int));
    if (!d || !numbers || !approaches) return NULL;
    *d = (sd_marquardt){.fit = fit, .size = size, .approaches = approaches};
    double **vectors[] = {&d->scales, &d->own_scales, &d->lower, &d->upper, &d->difference};
    for (size_t i = 0; i < SD_COUNT(vectors); i++) *vectors[i] = numbers + i * size;
    bool is_whole = sd_point_new(problem, &d->trial) == SURD_OK &&
                    sd_stepper_new(problem, &d->newton) == SURD_OK &&
                    sd_stepper_new(problem, &d->damped) == SURD_OK &&
                    sd_stepper_new(problem, &d->linear) == SURD_OK;
    return is_whole ? d : NULL;
}

/* How far the residuals move if each parameter is off by a rounding, as a share of their length. */
static double resolution(size_t size, const sd_point *point) {
    double sum = 0;
    for (size_t j = 0; j < size; j++) sum += fabs(point->x[j]) * point->lengths[j] / point->length;
    return DBL_EPSILON * sum;
}

double sd_point_noise(size_t size, const sd_point *point) {
    return point->length > 0 ? 16 * DBL_EPSILON + 2 * resolution(size, point) : 1;
}

/* The Gauss-Newton step, which has no radius. */
static const sd_step *full_step(sd_marquardt *d, sd_stepper *stepper, const sd_point *point,
                                const double *lower, const double *upper) {
    for (size_t j = 0; j < d->size; j++) d->own_scales[j] = fmax(point->lengths[j], DBL_MIN);
    return sd_find_step(stepper, point, &(sd_region){d->own_scales, lower, upper, INFINITY});
}

/* Moré's scales are the longest that each column has been, which keeps a parameter from running off
 * as its effect fades. They forget a start that was absurdly steep. */
static void update_scales(sd_marquardt *d) {
    const sd_point *point = d->point;
    const double *start = d->fit->residuals.problem->start;
    for (size_t j = 0; j < d->size; j++) {
        double length = fmax(point->lengths[j], DBL_MIN), *scale = &d->scales[j];
        if (d->strategy->is_relative) {
            double usual = start[j] != 0 ? 0.01 * fabs(start[j]) : fmin(1, point->length / length);
            *scale = 1 / fmax(fabs(point->x[j]), usual);
        } else {
            *scale = fmin(fmax(*scale, length), 1e12 * length);
        }
        if (d->strategy->is_linear && d->strategy->is_linear[j])
            *scale = fmax(1e-8 * length / (d->strategy->is_relative ? point->length : 1), DBL_MIN);
    }
    d->newton.is_current = d->damped.is_current = d->was_refused = false;
}

/* In the trust region's measure. `from` may be NULL, for zero. */
static double distance(sd_marquardt *d, const double *from, const double *to) {
    for (size_t j = 0; j < d->size; j++)
        d->difference[j] = d->scales[j] * (to[j] - (from ? from[j] : 0));
    return sd_length(d->size, d->difference);
}

static double short_of(const sd_marquardt *d, size_t j, double bound) {
    return d->approaches[j] < APPROACHES ? d->point->x[j] + 0.9 * (bound - d->point->x[j]) : bound;
}

static void count_approaches(sd_marquardt *d, const double *to) {
    for (size_t j = 0; j < d->size; j++)
        if (to[j] != d->point->x[j] && d->approaches[j] < APPROACHES)
            d->approaches[j] += to[j] == short_of(d, j, d->fit->lower[j]) ||
                                to[j] == short_of(d, j, d->fit->upper[j]);
}

/* A region so small that rounding would hide the gain grows first, unless it has just shrunk. */
static const sd_step *propose(sd_marquardt *d, const sd_step *newton, double noise) {
    bool fits = distance(d, d->point->x, newton->x) <= d->radius;
    for (size_t j = 0; j < d->size; j++) {
        d->lower[j] = short_of(d, j, d->fit->lower[j]);
        d->upper[j] = short_of(d, j, d->fit->upper[j]);
        fits &= newton->x[j] >= d->lower[j] && newton->x[j] <= d->upper[j];
    }
    if (fits) return newton;
    for (;;) {
        sd_region region = {d->scales, d->lower, d->upper, d->radius};
        const sd_step *step = sd_find_step(&d->damped, d->point, &region);
        if (d->was_refused || !step->is_damped || step->gain > 100 * noise || isinf(d->radius))
            return step;
        d->radius *= 10;
    }
}

static surd_status measure(sd_marquardt *d, sd_point *point, const double *x) {
    memcpy(point->x, x, d->size * sizeof(double));
    return sd_point_measure(&d->fit->residuals, &d->loss, point);
}

/* Variable projection: with the others held, one step takes the linear parameters to their best.
 * That straightens the valleys in which they have to follow the others. */
static surd_status solve_linear(sd_marquardt *d, sd_point *point) {
    const bool *is_linear = d->strategy->is_linear;
    if (!is_linear || !isfinite(point->length) || point->length == 0) return SURD_OK;
    for (size_t j = 0; j < d->size; j++) {
        d->lower[j] = is_linear[j] ? d->fit->lower[j] : point->x[j];
        d->upper[j] = is_linear[j] ? d->fit->upper[j] : point->x[j];
    }
    d->linear.is_current = false;
    const sd_step *step = full_step(d, &d->linear, point, d->lower, d->upper);
    return step->gain > 0 ? measure(d, point, step->x) : SURD_OK;
}

static double gain_of_trial(const sd_marquardt *d) {
    double ratio = d->trial.length / d->point->length;
    return (1 - ratio) * (1 + ratio);
}

static void accept(sd_marquardt *d, sd_outcome *outcome) {
    sd_point_copy(d->size, d->point, &d->trial);
    outcome->iterations++;
    update_scales(d);
}

static surd_status try_step(sd_marquardt *d, const sd_step *step, sd_outcome *outcome) {
    double length = distance(d, d->point->x, step->x);
    SD_TRY(measure(d, &d->trial, step->x));
    SD_TRY(solve_linear(d, &d->trial));
    double kept = gain_of_trial(d) / step->gain, *least = &d->loss.least_curvature;
    if (!(kept >= 0.25)) {
        d->radius = 0.25 * fmin(d->radius, length);
        *least = fmin(1, *least * 8);
    } else if (kept > 0.75) {
        d->radius = fmax(d->radius, 2 * length);
        if (kept > 1.02) *least = fmax(1e-4, *least / 4);
    }
    d->was_refused = !(kept > 1e-4);
    if (d->was_refused) return SURD_OK;
    count_approaches(d, step->x);
    accept(d, outcome);
    return SURD_OK;
}

/* The loss is flat to rounding long before its slope is. So the last steps are judged by the gain
 * that is left after them, which doubles the digits that are right. */
static surd_status polish(sd_marquardt *d, const sd_step *newton, double noise, sd_outcome *outcome,
                          bool *has_helped) {
    double gain = newton->gain;
    SD_TRY(measure(d, &d->trial, newton->x));
    *has_helped = gain_of_trial(d) >= -10 * noise;
    d->newton.is_current = false;
    if (*has_helped && d->trial.length > 0) {
        double left = full_step(d, &d->newton, &d->trial, d->fit->lower, d->fit->upper)->gain;
        double ratio = d->trial.length / d->point->length;
        *has_helped = left * ratio * ratio < 0.95 * gain;
    }
    if (*has_helped) accept(d, outcome);
    return SURD_OK;
}

/* Where no step helps, the residuals may just be noisier than their terms suggest. It has converged
 * if the full step is a thousandth of the standard errors, as Bates and Watts ask, or tiny. */
static sd_end judge_stall(const sd_marquardt *d, const sd_step *newton) {
    bool is_tiny = true;
    for (size_t j = 0; j < d->size; j++)
        is_tiny &= fabs(newton->x[j] - d->point->x[j]) <= 1e-9 * fabs(d->point->x[j]);
    double spread = (double)d->fit->residuals.rows / (double)d->size;
    return is_tiny || newton->gain * spread <= 1e-6 ? SD_END_ROUNDING : SD_END_STALLED;
}

static surd_status begin(sd_marquardt *d, const sd_strategy *strategy, sd_point *point) {
    d->strategy = strategy;
    d->point = point;
    d->loss = d->fit->loss;
    memset(d->scales, 0, d->size * sizeof(double));
    memset(d->approaches, 0, d->size * sizeof(int));
    sd_point_copy(d->size, &d->trial, point);
    SD_TRY(solve_linear(d, &d->trial));
    if (d->trial.length < point->length) sd_point_copy(d->size, point, &d->trial);
    update_scales(d);
    double own_size = strategy->is_relative ? 1 : distance(d, NULL, point->x);
    d->radius = strategy->first_radius * (own_size > 0 ? own_size : point->length);
    d->radius = fmax(d->radius, DBL_MIN);
    return SURD_OK;
}

surd_status sd_marquardt_descend(sd_marquardt *d, const sd_strategy *strategy, int64_t most_trials,
                                 sd_outcome *outcome) {
    const sd_fit *fit = d->fit;
    const sd_point *point = &outcome->point;
    SD_TRY(begin(d, strategy, &outcome->point));
    for (int64_t trials = 0;; trials++) {
        outcome->end = SD_END_ROUNDING;
        if (point->length < DBL_MIN / DBL_EPSILON) return SURD_OK;
        const sd_step *newton = full_step(d, &d->newton, point, fit->lower, fit->upper);
        double noise = sd_point_noise(d->size, point), offset = sqrt(fabs(newton->gain));
        if (offset <= fit->tolerance) outcome->end = SD_END_TOLERANCE;
        if (offset <= fmax(fit->tolerance, 0.25 * resolution(d->size, point))) return SURD_OK;
        bool is_flat = fabs(newton->gain) <= 10 * noise;
        if (trials == most_trials) {
            if (!is_flat) outcome->end = SD_END_ITERATIONS;
            return SURD_OK;
        }
        if (is_flat) {
            bool has_helped;
            SD_TRY(polish(d, newton, noise, outcome, &has_helped));
            if (has_helped) continue;
            return SURD_OK;
        }
        const sd_step *step = propose(d, newton, noise);
        if (step->gain < 0.1 * noise || !(d->radius > 0)) {
            outcome->end = judge_stall(d, newton);
            return SURD_OK;
        }
        SD_TRY(try_step(d, step, outcome));
    }
}
