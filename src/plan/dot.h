/* A batch of matrix products, as a back end sees it. */
#ifndef SD_PLAN_DOT_H
#define SD_PLAN_DOT_H

#include "base/shape.h"

/* Strides count elements, and may be zero or negative. */
typedef struct {
    int64_t batch[SURD_MAX_RANK];
    int64_t row, column;
} sd_dot_strides;

/* c[..., m, n] = a[..., m, k] b[..., k, n], with c dense. No extent is 0. */
typedef struct {
    surd_dtype dtype; /* float32, float64, int32 or int64; integers wrap */
    sd_shape batch;
    int64_t m, n, k;
    sd_dot_strides a, b;
} sd_dot;

/* The same product with the fewest batch axes. Items that share b, and whose rows continue one
 * another, become one taller matrix. */
sd_dot sd_dot_merged(const sd_dot *dot);

#endif
