/* A problem from a program in the text language, on the device that SURD_TEST_DEVICE names. */
#ifndef TESTS_SOLVE_POSE_H
#define TESTS_SOLVE_POSE_H

#include "api/harness.h"

typedef struct {
    surd_graph *graph;
    surd_store *store;
    surd_value *target; /* what the program returns */
    surd_solution *solution;
} problem;

bool is_on_gpu(void);
/* The program may use the input x, which holds `rows` numbers from 1 towards 3. */
problem pose(const char *program, int64_t rows);
void drop(problem *p);
/* An element of a float32 or float64 parameter, as the store has it. */
double stored(const problem *p, const char *name, int64_t index);

#endif
