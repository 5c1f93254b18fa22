#include "solve/step.h"

#include "solve/dense.h"

#include <math.h>
#include <string.h>

enum { MOST_NEWTON_STEPS = 200 };

/* Columns that cancel to this share of their lengths have left nothing but rounding errors. */
static const double cancelled = 1e-13;

surd_status sd_stepper_new(sd_problem *problem, sd_stepper *s) {
    size_t size = problem->size;
    *s = (sd_stepper){.size = size,
                      .held = sd_arena_alloc(&problem->arena, 2 * size, sizeof(bool)),
                      .free = sd_arena_alloc(&problem->arena, size, sizeof(size_t)),
                      .u = sd_problem_numbers(problem, (2 * size + 6) * size)};
    if (!s->held || !s->free || !s->u) return SURD_E_MEMORY;
    s->decomposed_held = s->held + size;
    s->v = s->u + size * size;
    double **vectors[] = {&s->values, &s->moves, &s->target, &s->rest, &s->coordinates, &s->step.x};
    for (size_t i = 0; i < SD_COUNT(vectors); i++) *vectors[i] = s->v + (size + i) * size;
    return SURD_OK;
}

/* Of the free columns, scaled. Directions in which they cancel get the singular value 0. */
static void decompose(sd_stepper *s, const sd_point *point, const double *scales) {
    size_t size = s->size;
    if (s->is_current && memcmp(s->held, s->decomposed_held, size * sizeof(bool)) == 0) return;
    memcpy(s->decomposed_held, s->held, size * sizeof(bool));
    s->is_current = true;
    s->count = 0;
    s->unit = 0;
    for (size_t j = 0; j < size; j++) {
        if (s->held[j]) continue;
        s->free[s->count++] = j;
        s->unit = fmax(s->unit, point->lengths[j] / scales[j]);
    }
    for (size_t c = 0; c < s->count; c++)
        for (size_t i = 0, j = s->free[c]; i < size; i++)
            s->u[c * size + i] = sd_point_column(size, point, j)[i] / scales[j] / s->unit;
    sd_svd(size, s->count, s->u, s->v, s->values);
    for (size_t d = 0; d < s->count; d++) {
        double terms = 0;
        for (size_t c = 0; c < s->count; c++)
            terms += fabs(s->v[d * s->count + c]) *
                     (point->lengths[s->free[c]] / scales[s->free[c]] / s->unit);
        if (s->values[d] <= cancelled * terms) s->values[d] = 0;
    }
}

/* Fills `coordinates`, along V, from the residuals' projections on U. Newton's method on the
 * reciprocal of their length finds the damping from below, as in Moré's paper of 1978. */
static bool damp(sd_stepper *s, const double *projections, double radius) {
    double damping = 0, length = 0;
    for (int step = 0; step < MOST_NEWTON_STEPS; step++) {
        for (size_t d = 0; d < s->count; d++) {
            double value = s->values[d];
            s->coordinates[d] = value > 0 ? -projections[d] / (value + damping / value) : 0;
        }
        length = sd_length(s->count, s->coordinates);
        if (length <= 1.001 * radius) return step > 0;
        double slope = 0;
        for (size_t d = 0; d < s->count; d++) {
            double share = s->coordinates[d] / length;
            if (share != 0) slope += share * share / (s->values[d] * s->values[d] + damping);
        }
        damping += (length / radius - 1) / slope;
    }
    for (size_t d = 0; d < s->count; d++) s->coordinates[d] *= radius / length;
    return true;
}

/* Adds to `rest` what the moves, or only those of held parameters, do to the residuals. */
static void add_effects(sd_stepper *s, const sd_point *point, bool only_held) {
    for (size_t j = 0; j < s->size; j++) {
        const double *column = sd_point_column(s->size, point, j);
        for (size_t i = 0; i <= j && (s->held[j] || !only_held); i++)
            s->rest[i] += column[i] * s->moves[j] / point->length;
    }
}

/* The best moves of the free parameters, with no regard to the box. */
static void find_target(sd_stepper *s, const sd_point *point, const sd_region *region) {
    size_t size = s->size;
    decompose(s, point, region->scales);
    double spent = 0;
    for (size_t j = 0; j < size; j++) {
        s->rest[j] = sd_point_column(size, point, size)[j] / point->length;
        if (s->held[j]) spent = hypot(spent, region->scales[j] * s->moves[j] / region->radius);
    }
    add_effects(s, point, true);
    for (size_t d = 0; d < s->count; d++) s->target[d] = sd_dot(size, s->u + d * size, s->rest);
    double left = region->radius * sqrt(fmax(1 - spent * spent, 1e-6));
    s->step.is_damped = damp(s, s->target, left / point->length * s->unit);
    memset(s->target, 0, size * sizeof(double));
    for (size_t d = 0; d < s->count; d++)
        sd_add_scaled(s->count, s->coordinates[d], s->v + d * s->count, s->target);
    for (size_t c = 0; c < s->count; c++)
        s->target[c] = s->target[c] * point->length / s->unit / region->scales[s->free[c]];
}

/* Goes towards the target as far as the box allows, and holds the parameter that is in the way. */
static bool is_blocked(sd_stepper *s, const sd_point *point, const sd_region *region) {
    double share = 1, wall = 0;
    size_t blocker = s->size;
    for (size_t c = 0; c < s->count; c++) {
        size_t j = s->free[c];
        double way = s->target[c] - s->moves[j];
        double bound = way > 0 ? region->upper[j] : region->lower[j];
        double room = fmax(0, (bound - point->x[j] - s->moves[j]) / way);
        if (way == 0 || isinf(bound) || room >= share) continue;
        share = room;
        wall = bound;
        blocker = j;
    }
    for (size_t c = 0; c < s->count; c++) {
        size_t j = s->free[c];
        s->moves[j] += share * (s->target[c] - s->moves[j]);
        double reached = fmin(fmax(point->x[j] + s->moves[j], region->lower[j]), region->upper[j]);
        s->step.x[j] = j == blocker ? wall : isfinite(s->moves[j]) ? reached : s->moves[j];
    }
    if (blocker < s->size) s->held[blocker] = true;
    return blocker < s->size;
}

static bool starts_held(size_t size, const sd_point *point, const sd_region *region, size_t j) {
    if (point->lengths[j] == 0 || region->lower[j] == region->upper[j]) return true;
    double slope = 0;
    for (size_t i = 0; i <= j; i++)
        slope += sd_point_column(size, point, j)[i] / point->lengths[j] *
                 sd_point_column(size, point, size)[i];
    return point->x[j] == (slope > 0 ? region->lower[j] : region->upper[j]);
}

const sd_step *sd_find_step(sd_stepper *s, const sd_point *point, const sd_region *region) {
    size_t size = s->size;
    for (size_t j = 0; j < size; j++) {
        s->held[j] = starts_held(size, point, region, j);
        s->moves[j] = 0;
        s->step.x[j] = point->x[j];
    }
    do find_target(s, point, region);
    while (is_blocked(s, point, region));
    memset(s->rest, 0, size * sizeof(double));
    add_effects(s, point, false);
    s->step.gain = 0;
    for (size_t i = 0; i < size; i++)
        s->step.gain -=
            s->rest[i] * (2 * (sd_point_column(size, point, size)[i] / point->length) + s->rest[i]);
    return &s->step;
}
