/* The step that makes the linearised residuals least, within a trust region and a box. */
#ifndef SD_SOLVE_STEP_H
#define SD_SOLVE_STEP_H

#include "solve/residuals.h"

/* The points y with |scales * (y - x)| <= radius and lower <= y <= upper. */
typedef struct {
    const double *scales, *lower, *upper;
    double radius;
} sd_region;

typedef struct {
    double *x;      /* where it leads */
    double gain;    /* the share of the loss that it promises to remove */
    bool is_damped; /* by the radius */
} sd_step;

/* Keeps its decomposition, which serves any radius. */
typedef struct {
    size_t size;
    sd_step step;
    bool is_current; /* clear it when the point or the scales change */
    bool *held, *decomposed_held;
    size_t count, *free; /* the parameters that are not held */
    double unit;         /* the length of the longest scaled column */
    double *u, *v, *values;
    double *moves, *target, *rest, *coordinates;
} sd_stepper;

surd_status sd_stepper_new(sd_problem *problem, sd_stepper *stepper);
/* The point's length is finite and not zero. The result lasts until the next call. */
const sd_step *sd_find_step(sd_stepper *stepper, const sd_point *point, const sd_region *region);

#endif
