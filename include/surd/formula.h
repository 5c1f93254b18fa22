/* Fitting a formula such as "y = a * x**b", as `surd fit` does; docs/fitting.md has the rules.
 *
 *     surd_formula *formula = surd_formula_new("y = a * x**b", NULL);
 *     surd_formula_read(formula, table, NULL, graph, store);      in <surd/io.h>
 *     surd_formula_fit(formula, graph, store, NULL, &solution);
 */
#ifndef SURD_FORMULA_H
#define SURD_FORMULA_H

#include <surd/solve.h>

/* A program of the text language that ends in an equation. One thread at a time may use it. */
typedef struct surd_formula surd_formula;

/* Zero is every field's default. Nothing that it points to is needed after surd_formula_new. */
typedef struct surd_formula_options {
    size_t size;
    const char *origin; /* what messages call the text, such as a file's name */
    const char *sigma;  /* an expression in the data, for the residuals' uncertainties */
    const char *fix;    /* scalar parameters that stay at their starts, as in "a,b" */
} surd_formula_options;

/* `options` may be NULL. */
SURD_API surd_formula *surd_formula_new(const char *text, const surd_formula_options *options);
SURD_API void surd_formula_free(surd_formula *formula);
/* Its free names, and then those of sigma. NULL, which is no error, past the last. */
SURD_API const char *surd_formula_name(const surd_formula *formula, size_t index);

/* Adds the formula to the graph, and minimises its left side less its right as surd_least_squares
 * does. Names that are inputs of the graph are data, which the store holds. Each other name becomes
 * a parameter. It starts from the store's float64 tensor, or else at 1, or inside its bounds if 1
 * is not. Any other tensor in the store is taken for a misspelt start, and refused. */
SURD_API surd_status surd_formula_fit(surd_formula *formula, surd_graph *graph, surd_store *store,
                                      const surd_least_squares_options *options,
                                      surd_solution **solution);
/* Adds just the right side to a graph that has its names, as inputs or state, to predict with. */
SURD_API surd_value *surd_formula_predict(surd_formula *formula, surd_graph *graph);

#endif
