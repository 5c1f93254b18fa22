/* Exact values from MPFR, and the distance from them in units in the last place. */
#ifndef TESTS_ACCURACY_REFERENCE_H
#define TESTS_ACCURACY_REFERENCE_H

#include "cpu/kernels.h"

#include <mpfr.h>

enum { EXACT_BITS = 128, UNARY_COUNT = 20 };

typedef struct {
    sd_primitive primitive;
    double bound; /* in ULP */
    int (*exact)(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding);
    double (*rough)(double x); /* far more accurate than a float32 */
} unary_function;

extern const unary_function unary_functions[UNARY_COUNT];

/* Infinite if the signs differ or only one of the two is NaN. Infinity, and every number beyond the
 * range, counts as the number that would follow the largest one. */
double ulp_error(surd_dtype dtype, double got, mpfr_srcptr exact);
double unary_error(const unary_function *f, surd_dtype dtype, double x, double got);

#endif
