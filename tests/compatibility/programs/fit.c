/* A power law, fitted from values and from a formula. Never edit this file.
 *
 * usage: fit DATA_FOLDER
 *
 * The data and the certified results are those of NIST's problem DanWood. */
#include "check.h"

#include <string.h>
#include <surd/io.h>

static void check_certified(surd_solution *fit) {
    CHECK(fit->stop == SURD_STOP_CONVERGED && fit->count == 2 && fit->degrees_of_freedom == 4);
    CHECK(!strcmp(fit->names[0], "a") && fit->standings[1] == SURD_STANDING_FREE);
    CHECK(near(fit->values[0], 0.76886226176, 1e-8) && near(fit->values[1], 3.8604055871, 1e-8));
    CHECK(near(fit->errors[0], 0.01828197386, 1e-8) && near(fit->errors[1], 0.051726610913, 1e-8));
    CHECK(near(fit->rss, 4.3173084083e-3, 1e-12));
    surd_solution_free(fit);
}

static void from_values(surd_archive *table) {
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(n,)"), *y = surd_input(g, "y", SURD_F64, "(n,)");
    surd_value *a = surd_param(g, "a", SURD_F64, "()", "ones");
    surd_value *b = surd_param(g, "b", SURD_F64, "()", "ones");
    surd_value *residuals = surd_sub(y, surd_mul(a, surd_pow(x, b)));
    surd_store *store = surd_store_new(NULL, 0);
    surd_tensor *columns[2];
    OK(surd_archive_read_together(table, 2, (const char *[]){"temperature", "energy"}, columns));
    OK(surd_store_set(store, "x", columns[0]));
    OK(surd_store_set(store, "y", columns[1]));

    surd_solution *fit;
    surd_bound bound = {"b", 0, 3};
    surd_least_squares_options options = {
        .size = sizeof options, .bounds = &bound, .bound_count = 1};
    OK(surd_least_squares(residuals, store, &options, &fit));
    CHECK(fit->values[1] == 3 && fit->standings[1] == SURD_STANDING_AT_UPPER);
    surd_solution_free(fit);
    OK(surd_least_squares(residuals, store, NULL, &fit));
    check_certified(fit);

    double exponent = 1;
    OK(surd_tensor_write(surd_store_get(store, "b"), &exponent, sizeof exponent));
    OK(surd_lbfgs(surd_sum_all(surd_square(residuals)), store, NULL, NULL));
    OK(surd_tensor_read(surd_store_get(store, "b"), &exponent, sizeof exponent));
    CHECK(near(exponent, 3.8604055871, 1e-5));
    surd_tensor_free(columns[0]);
    surd_tensor_free(columns[1]);
    surd_store_free(store);
    surd_graph_free(g);
}

static void from_a_formula(surd_archive *table) {
    surd_graph *g = surd_graph_new();
    surd_store *store = surd_store_new(NULL, 0);
    surd_formula *formula = surd_formula_new("energy = a * temperature**b", NULL);
    surd_solution *fit;
    OK(surd_formula_read(formula, table, NULL, g, store));
    OK(surd_formula_fit(formula, g, store, NULL, &fit));
    check_certified(fit);
    surd_formula_free(formula);
    surd_store_free(store);
    surd_graph_free(g);
}

int main(int count, char **arguments) {
    CHECK(count >= 2);
    char path[4096];
    snprintf(path, sizeof path, "%s/lamp.csv", arguments[1]);
    surd_archive *table = surd_archive_open(path);
    from_values(table);
    from_a_formula(table);
    surd_archive_free(table);
    return 0;
}
