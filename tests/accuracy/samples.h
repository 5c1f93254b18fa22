/* Arguments for the elementary kernels, and a way to run those on doubles. */
#ifndef TESTS_ACCURACY_SAMPLES_H
#define TESTS_ACCURACY_SAMPLES_H

#include "cpu/kernels.h"

/* An odd length, so that every batch has whole vectors and a tail. */
enum { BATCH = 251 };

/* Values of a float dtype, held as doubles. */
typedef struct {
    double at[BATCH];
} batch;

/* Zeros, infinities, NaN, the ends of the range, and small whole and fractional numbers. */
int special_count(void);
double special_value(surd_dtype dtype, int index);

double round_to(surd_dtype dtype, double x);
/* Equal with the sign of a zero, or both NaN. */
bool identical(double a, double b);
/* `usual`, fewer under SURD_TEST_QUICK, or as many as SURD_TEST_BATCHES says. */
int batch_count(int usual);

/* These draw from one fixed sequence. */
void sample_arguments(surd_dtype dtype, batch *x);
/* Powers over the whole range of results, and a little beyond it. */
void sample_powers(surd_dtype dtype, batch *x, batch *y);

/* `in` and `out` hold as many batches as the primitive has operands and results. */
void run_kernel(sd_primitive primitive, surd_dtype dtype, int immediate, const batch *in,
                batch *out);

/* The operands of one of pow's later stages, from in[0] = x and in[1] = y. c is y. */
void prepare_pow_stage(sd_primitive stage, surd_dtype dtype, batch in[SD_MAX_OPERANDS]);

#endif
