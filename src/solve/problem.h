/* What both solvers do with a graph and a store: its parameters as one vector of float64, the
 * programs that are run at such a point, and the solution that is handed over. */
#ifndef SD_SOLVE_PROBLEM_H
#define SD_SOLVE_PROBLEM_H

#include "nn/nn.h"

#include <surd/solve.h>

typedef struct {
    const char *name;
    surd_value *value;
    surd_tensor *tensor; /* the solver's own, so the store is untouched until the end */
    size_t offset, count;
} sd_unknown;

/* Starts as {0}, and needs sd_problem_free whichever step fails. */
typedef struct {
    const char *call;
    surd_graph *graph;
    surd_store *store;
    surd_options options;
    sd_ancestors ancestors; /* of the target */
    SD_ARRAY(sd_unknown) unknowns;
    size_t size;   /* of the vector */
    double *start; /* as the store has it */
    float *narrow; /* room for the vector in float32 */
    int64_t evaluations;
    sd_arena arena;
} sd_problem;

surd_status sd_problem_open(sd_problem *problem, const char *call, surd_value *target,
                            surd_store *store, const surd_options *options);
void sd_problem_free(sd_problem *problem);
/* Zeroed numbers that last as long as the problem. */
double *sd_problem_numbers(sd_problem *problem, size_t count);

/* A prepared run that computes `values` at the current point. */
surd_run *sd_problem_compile(sd_problem *problem, size_t count, surd_value *const *values);
surd_tensor *sd_problem_result(surd_run *run, size_t index);
/* Makes x the current point, after rounding it to the parameters' dtypes. */
surd_status sd_problem_move(sd_problem *problem, double *x);
/* Computes a value once, as float64. The caller frees `numbers`. */
surd_status sd_problem_evaluate(sd_problem *problem, surd_value *value, double **numbers,
                                int64_t *count);
/* Copies a float32 or float64 tensor that is no larger than the vector. */
surd_status sd_problem_read(const sd_problem *problem, const surd_tensor *tensor, double *numbers);

/* solution.c */

typedef struct {
    surd_solution shown;
    sd_arena arena; /* for what it points to */
    char message[SD_ERROR_CAPACITY];
} sd_solution;

sd_solution *sd_solution_new(void);
void sd_solution_stop(sd_solution *solution, surd_stop stop, const char *format, ...)
    SD_PRINTF(3, 4);
/* Stores x, and gives the status that goes with the way the search stopped. */
surd_status sd_solution_deliver(sd_solution *solution, sd_problem *problem, double *x);
/* Hands the solution to the caller, or frees it. */
surd_status sd_solution_finish(sd_solution *solution, surd_status status, surd_solution **given);

/* origin.c */

/* Stops the solution for the value's first element that is not finite, with the operator in which
 * that began. `subject` is as in "the residual". Gives that element's index, or -1 for none. */
surd_status sd_explain_not_finite(sd_problem *problem, surd_value *value, const char *subject,
                                  bool has_rows, sd_solution *solution, int64_t *index);

#endif
