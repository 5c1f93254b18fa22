/* Descents from one start end in different places, depending on how they measure a step. So when
 * one fails, or if they cost next to nothing, others follow, and the best end counts. */
#include "solve/search.h"

#include <math.h>
#include <string.h>

/* Up to this many elements of the Jacobian, times the parameters, every descent is made. */
enum { SMALL_WORK = 1 << 19, SPARE_TRIALS = 200 };

static const struct {
    bool is_relative, projects;
    double first_radius;
} descents[] = {{false, false, 1}, {true, true, 0.1}, {true, false, 0.05}, {false, true, 1}};

static surd_status new_outcome(sd_problem *problem, sd_outcome *outcome) {
    *outcome = (sd_outcome){
        .standings = sd_arena_alloc(&problem->arena, problem->size, sizeof(surd_standing))};
    return outcome->standings ? sd_point_new(problem, &outcome->point) : SURD_E_MEMORY;
}

static bool keeps_columns(size_t size, const bool *chosen, const sd_point *a, const sd_point *b) {
    bool keeps = isfinite(b->length);
    for (size_t j = 0; j < size; j++)
        keeps &= !chosen[j] || fabs(a->lengths[j] - b->lengths[j]) < 1e-12 * a->lengths[j];
    return keeps;
}

/* A set of parameters is linear if moving them leaves their own columns alone. A wrong guess costs
 * time, but nothing else. `count` is how many there are. */
static surd_status find_linear(sd_fit *fit, const sd_point *start, sd_point *base, bool *is_linear,
                               size_t *count) {
    size_t size = fit->residuals.size;
    const sd_loss plain = {.kind = SD_LOSS_SQUARED};
    sd_point moved;
    SD_TRY(sd_point_new(fit->residuals.problem, &moved));
    sd_point_copy(size, base, start);
    if (fit->loss.kind != SD_LOSS_SQUARED) SD_TRY(sd_point_measure(&fit->residuals, &plain, base));
    *count = 0;
    for (size_t j = 0; j < size; j++) {
        if (fit->lower[j] == fit->upper[j]) continue;
        memcpy(moved.x, base->x, size * sizeof(double));
        moved.x[j] = base->x[j] != 0 ? 1.37 * base->x[j] : 0.37;
        SD_TRY(sd_point_measure(&fit->residuals, &plain, &moved));
        is_linear[j] = true;
        is_linear[j] = keeps_columns(size, is_linear, base, &moved);
        *count += is_linear[j];
    }
    return SURD_OK;
}

static bool is_sound(const sd_outcome *outcome) {
    return sd_has_converged(outcome) && !outcome->undetermined;
}

/* Of equal ends the first stays, as it is the nearest to the start. A sound end does not stand
 * against one that is much lower, sound or not: it would pass for the answer, and is not. */
static bool is_better(size_t size, const sd_outcome *found, const sd_outcome *best) {
    double ratio = found->point.length / best->point.length, gain = 1 - ratio * ratio;
    double margin = 1e-8 + 10 * sd_point_noise(size, &best->point);
    if (is_sound(found) == is_sound(best)) return gain > margin;
    return is_sound(found) ? !(gain < -margin - 0.01) : gain > margin + 0.01;
}

static bool is_settled(const sd_fit *fit, const sd_outcome *best) {
    double size = (double)fit->residuals.size;
    bool is_exact = sd_point_noise(fit->residuals.size, &best->point) > 0.01;
    bool is_costly = ((double)fit->residuals.rows + 20 * size) * size * size > SMALL_WORK;
    return fit->is_single || (is_sound(best) && (is_exact || is_costly));
}

/* Against a sound end, a descent goes on past its first trials only if it is ahead by then. */
static surd_status descend(const sd_fit *fit, sd_marquardt *descent, const sd_strategy *strategy,
                           const sd_outcome *best, sd_outcome *found) {
    int64_t trials = fit->max_iterations;
    found->iterations = 0;
    if (best && is_sound(best) && trials > SPARE_TRIALS) {
        SD_TRY(sd_marquardt_descend(descent, strategy, SPARE_TRIALS, found));
        if (found->end != SD_END_ITERATIONS || found->point.length >= best->point.length)
            return sd_judge(fit, found);
        trials -= SPARE_TRIALS;
    }
    SD_TRY(sd_marquardt_descend(descent, strategy, trials, found));
    return sd_judge(fit, found);
}

surd_status sd_search(sd_fit *fit, const sd_point *start, sd_outcome *best) {
    sd_problem *problem = fit->residuals.problem;
    size_t size = problem->size, linear_count = 0;
    sd_marquardt *descent = sd_marquardt_new(fit);
    bool *is_linear = sd_arena_alloc(&problem->arena, size, sizeof(bool));
    if (!descent || !is_linear) return SURD_E_MEMORY;
    sd_outcome found;
    SD_TRY(new_outcome(problem, best));
    SD_TRY(new_outcome(problem, &found));
    for (size_t i = 0; i < SD_COUNT(descents) && !(i && is_settled(fit, best)); i++) {
        if (i == 1) SD_TRY(find_linear(fit, start, &found.point, is_linear, &linear_count));
        if (i && linear_count == size) break; /* then there is only one minimum */
        bool projects = descents[i].projects && linear_count;
        if (i && !projects && !descents[i].is_relative) continue; /* that was the first */
        sd_strategy strategy = {descents[i].is_relative, descents[i].first_radius,
                                projects ? is_linear : NULL};
        sd_point_copy(size, &found.point, start);
        SD_TRY(descend(fit, descent, &strategy, i ? best : NULL, &found));
        if (i && !is_better(size, &found, best)) continue;
        sd_outcome beaten = *best;
        *best = found;
        found = beaten;
    }
    return SURD_OK;
}
