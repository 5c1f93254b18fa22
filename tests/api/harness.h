/* Short ways to write a program, run it and look at what came out. Tensors are float64 unless a
 * test says otherwise. */
#ifndef TESTS_API_HARNESS_H
#define TESTS_API_HARNESS_H

#include "support/test.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define DIMS(...) (int)COUNT(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})
#define NUMBERS(...) COUNT(((double[]){__VA_ARGS__})), ((double[]){__VA_ARGS__})

/* These two free the graph, and fail the test if it does not compile. */
surd_run *start(surd_graph *graph);
surd_run *start_with(surd_graph *graph, surd_options options);

/* A tensor that holds `first`, `first + step`, and so on. */
surd_tensor *ramp(surd_dtype dtype, int rank, const int64_t *shape, double first, double step);
surd_tensor *vector(surd_dtype dtype, size_t count, const double *numbers);
/* Binds the tensor and lets go of it. The result is borrowed from the run. */
surd_tensor *give(surd_run *run, const char *name, surd_tensor *tensor);

/* Of a row-major tensor. */
double element(const surd_tensor *tensor, int64_t index);
/* NaN matches NaN. */
void expect_near(const surd_tensor *tensor, double tolerance, size_t count, const double *numbers);
#define expect(tensor, ...) expect_near(tensor, 0, NUMBERS(__VA_ARGS__))

void expect_error(surd_status status, surd_status expected, const char *part);
/* That the graph fails to compile, with such an error. Frees it. */
void expect_refusal(surd_graph *graph, surd_status expected, const char *part);

#endif
