/* The little linear algebra that the solvers need. Matrices are column-major. */
#ifndef SD_SOLVE_DENSE_H
#define SD_SOLVE_DENSE_H

#include <stddef.h>

double sd_dot(size_t count, const double *a, const double *b);
/* y += factor * x */
void sd_add_scaled(size_t count, double factor, const double *x, double *y);
/* The Euclidean length, without overflow or underflow on the way. */
double sd_length(size_t count, const double *x);

/* Makes the upper `triangle`, of `width` columns, that of the QR factorisation of itself with
 * `block` below it. The block is destroyed. */
void sd_absorb_rows(size_t width, double *triangle, size_t rows, double *block);

/* The singular value decomposition, by one-sided Jacobi rotations, which are accurate however
 * the columns are scaled. No column may be much longer than 1. `a` becomes U, `v` is square, and
 * the values come in no order. */
void sd_svd(size_t rows, size_t columns, double *a, double *v, double *values);

#endif
