/* Which parameters the data determine, and how well. */
#include "solve/dense.h"
#include "solve/search.h"

#include <math.h>

/* The decomposition of the Jacobian's columns for the parameters that no bound holds, each of
 * length 1, so that units do not matter. */
typedef struct {
    size_t count, *free;
    double *v, *values;
} spectrum;

static surd_status find_spectrum(sd_problem *problem, const sd_point *point,
                                 const surd_standing *standings, spectrum *s) {
    size_t size = problem->size;
    double *u = sd_problem_numbers(problem, (2 * size + 1) * size);
    *s = (spectrum){.free = sd_arena_alloc(&problem->arena, size, sizeof(size_t))};
    if (!u || !s->free) return SURD_E_MEMORY;
    s->v = u + size * size;
    s->values = s->v + size * size;
    for (size_t j = 0; j < size; j++) {
        if (standings[j] != SURD_STANDING_FREE) continue;
        for (size_t i = 0; i <= j; i++)
            u[s->count * size + i] = sd_point_column(size, point, j)[i] / point->lengths[j];
        s->free[s->count++] = j;
    }
    sd_svd(size, s->count, u, s->v, s->values);
    return SURD_OK;
}

static surd_standing own_standing(const sd_fit *fit, const sd_outcome *outcome, size_t j) {
    const sd_point *point = &outcome->point;
    if (fit->lower[j] == fit->upper[j]) return SURD_STANDING_FIXED;
    if (point->lengths[j] == 0) return SURD_STANDING_UNDETERMINED;
    if (point->x[j] == fit->lower[j]) return SURD_STANDING_AT_LOWER;
    if (point->x[j] == fit->upper[j]) return SURD_STANDING_AT_UPPER;
    /* A search stalls on a parameter that has lost its effect, as b does in exp(-b * x). */
    double size = fmax(fabs(point->x[j]), fabs(fit->residuals.problem->start[j]));
    bool has_faded = size > 0 && size * point->lengths[j] < 1e-7 * point->length;
    return has_faded && !sd_has_converged(outcome) ? SURD_STANDING_UNDETERMINED
                                                   : SURD_STANDING_FREE;
}

surd_status sd_judge(const sd_fit *fit, sd_outcome *outcome) {
    size_t size = fit->residuals.size;
    for (size_t j = 0; j < size; j++) outcome->standings[j] = own_standing(fit, outcome, j);
    spectrum s;
    SD_TRY(find_spectrum(fit->residuals.problem, &outcome->point, outcome->standings, &s));
    /* A search that fails while columns come to cancel has not got them down to rounding yet. */
    double least = sd_has_converged(outcome) ? 1e-12 : 1e-7;
    for (size_t d = 0; d < s.count; d++)
        for (size_t c = 0; s.values[d] < least && c < s.count; c++)
            if (fabs(s.v[d * s.count + c]) > 1e-4)
                outcome->standings[s.free[c]] = SURD_STANDING_UNDETERMINED;
    outcome->undetermined = 0;
    for (size_t j = 0; j < size; j++)
        outcome->undetermined += outcome->standings[j] == SURD_STANDING_UNDETERMINED;
    return SURD_OK;
}

/* The probability that Student's t lies within sqrt(freedom) * tan(angle) of 0, as the finite
 * series 26.7.3 and 26.7.4 of Abramowitz and Stegun. */
static double central_probability(double angle, int64_t freedom) {
    const double half_pi = 1.5707963267948966;
    double cosine = cos(angle), term = freedom % 2 ? cosine : 1, sum = 0;
    for (int64_t power = freedom % 2; power <= freedom - 2; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return freedom % 2 ? (angle + sin(angle) * sum) / half_pi : sin(angle) * sum;
}

/* How many standard errors a 95% interval reaches. */
static double reach_of_interval(double freedom) {
    const double z = 1.959963984540054, z2 = z * z;
    if (freedom > 1000) { /* their 26.7.5 */
        double third = (((3 * z2 + 19) * z2 + 17) * z2 - 15) / 384;
        double second = ((5 * z2 + 16) * z2 + 3) / 96;
        return z * (1 + ((z2 + 1) / 4 + (second + third / freedom) / freedom) / freedom);
    }
    double low = 0, high = 1.57;
    for (int halving = 0; halving < 56; halving++) {
        double middle = (low + high) / 2;
        *(central_probability(middle, (int64_t)freedom) < 0.95 ? &low : &high) = middle;
    }
    return sqrt(freedom) * tan(low);
}

/* What stands for the residuals' standard deviation under a robust loss, by Huber's estimate of
 * the covariance (Robust Statistics, section 7.6). */
static double robust_scatter(const sd_fit *fit, const sd_loss_sums *sums, double freedom) {
    double rows = (double)fit->residuals.rows, mean = sums->curvatures / rows;
    if (!(mean > 0)) return NAN;
    double variation = sums->squared_curvatures / rows / (mean * mean) - 1;
    double correction = 1 + (rows - freedom) / rows * variation;
    return correction * fit->loss.scale * sqrt(sums->squared_slopes / freedom) / mean;
}

/* Fills the entries of the free parameters. `errors` are those for a scatter of 1. */
static void invert(size_t size, const spectrum *s, const sd_point *point, double *errors,
                   double *correlations) {
    for (size_t a = 0; a < s->count; a++)
        for (size_t b = 0; b < s->count; b++) {
            double sum = 0;
            for (size_t d = 0; d < s->count; d++)
                sum +=
                    s->v[d * s->count + a] * s->v[d * s->count + b] / (s->values[d] * s->values[d]);
            correlations[s->free[a] * size + s->free[b]] = sum;
            if (a == b) errors[s->free[a]] = sqrt(sum);
        }
    for (size_t i = 0; i < size * size; i++)
        correlations[i] /= i % (size + 1) ? errors[i / size] * errors[i % size] : correlations[i];
    for (size_t j = 0; j < size; j++) errors[j] /= point->lengths[j];
}

surd_status sd_estimate_errors(sd_fit *fit, const sd_outcome *outcome, bool is_sound,
                               bool absolute_sigma, sd_solution *solution) {
    sd_problem *problem = fit->residuals.problem;
    surd_solution *shown = &solution->shown;
    size_t size = problem->size;
    double *errors = sd_arena_alloc(&solution->arena, (size + 2) * size, sizeof(double));
    if (!errors) return SURD_E_MEMORY;
    double *margins = errors + size, *correlations = margins + size;
    for (size_t i = 0; i < (size + 2) * size; i++) errors[i] = NAN;
    shown->errors = errors;
    shown->margins = margins;
    shown->correlations = correlations;

    sd_point plain = outcome->point;
    bool is_robust = fit->loss.kind != SD_LOSS_SQUARED;
    if (is_robust) {
        SD_TRY(sd_point_new(problem, &plain));
        sd_point_copy(size, &plain, &outcome->point);
        SD_TRY(sd_point_measure(&fit->residuals, &(sd_loss){.kind = SD_LOSS_SQUARED}, &plain));
    }
    shown->loss = outcome->point.length * outcome->point.length;
    shown->rss = plain.length * plain.length;
    bool is_known = absolute_sigma && !is_robust;
    double freedom = (double)shown->degrees_of_freedom;
    if (!is_sound || (freedom == 0 && !is_known)) return SURD_OK;

    spectrum s;
    SD_TRY(find_spectrum(problem, &plain, outcome->standings, &s));
    invert(size, &s, &plain, errors, correlations);
    double scatter = is_known    ? 1
                     : is_robust ? robust_scatter(fit, &outcome->point.sums, freedom)
                                 : plain.length / sqrt(freedom);
    double reach = reach_of_interval(is_known ? INFINITY : freedom);
    for (size_t j = 0; j < size; j++) margins[j] = reach * (errors[j] *= scatter);
    return SURD_OK;
}
