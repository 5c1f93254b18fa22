/* Levenberg-Marquardt searches, and what can be said of the point where one ends. */
#ifndef SD_SOLVE_SEARCH_H
#define SD_SOLVE_SEARCH_H

#include "solve/step.h"

typedef struct {
    sd_residuals residuals;
    sd_loss loss;
    double *lower, *upper;
    double tolerance;
    int64_t max_iterations;
    bool is_single;
} sd_fit;

typedef enum {
    SD_END_TOLERANCE,
    SD_END_ROUNDING, /* that hides any further gain */
    SD_END_ITERATIONS,
    SD_END_STALLED
} sd_end;

typedef struct {
    sd_point point;
    sd_end end;
    surd_standing *standings;
    size_t undetermined; /* how many are */
    int64_t iterations;
} sd_outcome;

static inline bool sd_has_converged(const sd_outcome *outcome) {
    return outcome->end <= SD_END_ROUNDING;
}

/* marquardt.c */

typedef struct {
    /* Whether steps are measured against the parameters' sizes, rather than by their effects. */
    bool is_relative;
    double first_radius;   /* as a share of the start's own size */
    const bool *is_linear; /* if not NULL, these are solved for exactly at every point */
} sd_strategy;

typedef struct sd_marquardt sd_marquardt;

sd_marquardt *sd_marquardt_new(sd_fit *fit);
/* Moves the outcome's point, which has been measured, downhill. Sets its end, and counts on. */
surd_status sd_marquardt_descend(sd_marquardt *descent, const sd_strategy *strategy,
                                 int64_t most_trials, sd_outcome *outcome);
/* The share of the loss that may be rounding error. */
double sd_point_noise(size_t size, const sd_point *point);

/* search.c */

/* The best of the descents from `start`, which is finite. */
surd_status sd_search(sd_fit *fit, const sd_point *start, sd_outcome *best);

/* statistics.c */

/* Sets the outcome's standings. */
surd_status sd_judge(const sd_fit *fit, sd_outcome *outcome);
/* Fills in the solution's sums, and if `is_sound` its errors, margins and correlations. */
surd_status sd_estimate_errors(sd_fit *fit, const sd_outcome *outcome, bool is_sound,
                               bool absolute_sigma, sd_solution *solution);

#endif
