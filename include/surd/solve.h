/* Nonlinear least squares and L-BFGS; docs/fitting.md describes the methods.
 *
 *     surd_value *x = surd_input(graph, "x", SURD_F64, "(n,)");
 *     surd_value *y = surd_input(graph, "y", SURD_F64, "(n,)");
 *     surd_value *a = surd_param(graph, "a", SURD_F64, "()", "ones");
 *     surd_store_set(store, "x", xs);
 *     surd_store_set(store, "y", ys);
 *     surd_least_squares(surd_sub(y, surd_pow(x, a)), store, NULL, &solution);
 *
 * A solver changes each parameter that its target depends on, unless it is frozen. The store holds
 * the inputs, and the start; state that it lacks is initialised. Programs run on its device. The
 * graph gains no output and no update, and its own updates do not happen.
 *
 * SURD_OK means that the search converged. If it ended otherwise the status is
 * SURD_E_NO_SOLUTION, or SURD_E_NOT_FINITE for a start that cannot be evaluated. In those three
 * cases the store gets the best point that was found, and `*solution` tells the rest. After any
 * other failure the parameters are as they were, and `*solution` is NULL. `options` and `solution`
 * may be NULL. */
#ifndef SURD_SOLVE_H
#define SURD_SOLVE_H

#include <surd/state.h>

typedef enum surd_stop {
    SURD_STOP_CONVERGED = 0,
    SURD_STOP_ITERATIONS,   /* the limit was reached */
    SURD_STOP_STALLED,      /* no step helps, although the slope is not zero */
    SURD_STOP_UNDETERMINED, /* the data do not determine some parameters */
    SURD_STOP_NOT_FINITE    /* at the start */
} surd_stop;

typedef enum surd_standing {
    SURD_STANDING_FREE = 0,
    SURD_STANDING_AT_LOWER,
    SURD_STANDING_AT_UPPER,
    SURD_STANDING_FIXED, /* its two bounds are equal */
    SURD_STANDING_UNDETERMINED
} surd_standing;

/* The library owns this, and may append fields. */
typedef struct surd_solution {
    surd_stop stop;
    const char *message;             /* why it stopped, for people */
    int64_t iterations, evaluations; /* steps that were taken, and runs of the program */
    double loss; /* for least squares the sum of the squares, or of the robust loss */

    /* The rest is for least squares, and otherwise zero. */
    int64_t rows, degrees_of_freedom;
    int64_t bad_row; /* the residual, from 0, that is not finite at the start; else -1 */
    double rss;      /* the sum of the squared residuals, after dividing them by sigma */
    /* An entry for each element of each parameter, in the order they were declared. */
    size_t count;
    const char *const *names; /* as in "b" and "p[2]" */
    const double *values;
    const surd_standing *standings;
    /* These are NaN unless the search converged and the parameter is free, and if there is no
     * degree of freedom to estimate them from. */
    const double *errors;       /* standard errors */
    const double *margins;      /* a 95% interval reaches this far to either side */
    const double *correlations; /* count by count */
} surd_solution;

SURD_API void surd_solution_free(surd_solution *solution);

/* Zero is a bound like any other here; -INFINITY and INFINITY stand for none. */
typedef struct surd_bound {
    const char *name; /* a parameter, or one element as in "p[2]"; a later bound wins */
    double lower, upper;
} surd_bound;

/* Zero is every field's default. */
typedef struct surd_least_squares_options {
    size_t size;
    const surd_bound *bounds; /* the start must lie within them */
    size_t bound_count;
    surd_value *sigma;  /* the residuals' uncertainties, which are positive and divide them */
    int absolute_sigma; /* nonzero: standard errors rest on sigma, not on the scatter */
    /* "squared" or NULL, "huber", "soft_l1" or "cauchy", as in SciPy. The last three count a
     * residual for less once it is larger than `loss_scale`. */
    const char *loss;
    double loss_scale; /* 0: 1 */
    /* Of the residuals' length, the share that a further step could still remove. 0: 1e-10 */
    double tolerance;
    int64_t max_iterations; /* steps to try in each search from the start; 0: 2000 */
    int single_search;      /* nonzero: no further search follows the first, however that ends */
    const surd_options *compile; /* the device is the store's */
} surd_least_squares_options;

/* Minimises the sum of the squares of `residuals`, which may have any shape. The parameters are
 * float64, and no more than the residuals. */
SURD_API surd_status surd_least_squares(surd_value *residuals, surd_store *store,
                                        const surd_least_squares_options *options,
                                        surd_solution **solution);

/* Zero is every field's default. */
typedef struct surd_lbfgs_options {
    size_t size;
    int history; /* how many steps shape the next; 0: 10 */
    /* It has converged once no element of the gradient is larger than this, nor than this share of
     * the largest at the start; or once rounding hides all further gain. 0: 1e-8 */
    double tolerance;
    int64_t max_iterations;      /* 0: 10000 */
    const surd_options *compile; /* the device is the store's */
} surd_lbfgs_options;

/* Minimises a scalar. The parameters are float32 or float64. */
SURD_API surd_status surd_lbfgs(surd_value *loss, surd_store *store,
                                const surd_lbfgs_options *options, surd_solution **solution);

#endif
