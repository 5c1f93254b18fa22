/* The residuals r and their Jacobian J at a point, reduced to the triangle of the QR factorisation
 * of [J r]. That is all a step needs, and unlike J'J it does not square the condition number. */
#ifndef SD_SOLVE_RESIDUALS_H
#define SD_SOLVE_RESIDUALS_H

#include "solve/problem.h"

typedef enum { SD_LOSS_SQUARED, SD_LOSS_HUBER, SD_LOSS_SOFT_L1, SD_LOSS_CAUCHY } sd_loss_kind;

typedef struct {
    sd_loss_kind kind;
    double scale;
    /* A row's curvature counts as at least this share of its weight. At 1 a step is that of
     * reweighted least squares, which is safe far away; near 0 it is Newton's, which ends fast. */
    double least_curvature;
} sd_loss;

/* Over the rows, in units of the loss's scale: the loss, and half its first and second derivatives
 * as the standard errors need them. */
typedef struct {
    double loss, squared_slopes, curvatures, squared_curvatures;
} sd_loss_sums;

typedef struct {
    double *x;
    double *triangle; /* size + 1 columns; under a robust loss, of the weighted rows */
    double *lengths;  /* of J's columns */
    double length;    /* the root of the loss; infinite if that or J is not finite */
    sd_loss_sums sums;
} sd_point;

/* Starts as {0}, and needs sd_residuals_free whichever step fails. */
typedef struct {
    sd_problem *problem;
    size_t size; /* the problem's */
    int64_t rows;
    surd_value **values; /* J's columns, and then r */
    surd_run *run;
    const double **columns; /* the same, in the host's memory */
    double *copies;         /* where they lie if the device is a GPU */
    int64_t tasks, task_rows;
    int threads;
    double *blocks, *triangles; /* one for each thread, and for each task */
    sd_loss_sums *sums;
} sd_residuals;

/* A parameter whose bounds are equal gets a column of zeros. */
surd_status sd_residuals_open(sd_residuals *residuals, sd_problem *problem, surd_value *value,
                              const double *lower, const double *upper);
void sd_residuals_free(sd_residuals *residuals);

surd_status sd_point_new(sd_problem *problem, sd_point *point);
void sd_point_copy(size_t size, sd_point *to, const sd_point *from);
static inline double *sd_point_column(size_t size, const sd_point *point, size_t j) {
    return point->triangle + j * (size + 1);
}
/* Fills in the point from its x. */
surd_status sd_point_measure(sd_residuals *residuals, const sd_loss *loss, sd_point *point);

#endif
