/* Any allocation of a solver may fail. */
#include "api/allocator.h"
#include "solve/pose.h"

#include <math.h>
#include <surd/formula.h>

static surd_status by_least_squares(problem *p) {
    surd_least_squares_options options = {.size = sizeof options, .loss = "huber"};
    return surd_least_squares(p->target, p->store, &options, &p->solution);
}

static surd_status by_lbfgs(problem *p) {
    return surd_lbfgs(p->target, p->store, NULL, &p->solution);
}

static surd_status by_hessian(problem *p) {
    surd_value *a = surd_graph_find(p->graph, "a");
    return surd_hvp(surd_hessian(p->target, a), a, NULL) ? SURD_OK : surd_last_status();
}

/* The parameter `a` starts at 1, and is to end at `end`. */
static void refuse_each(const char *program, surd_status (*solve)(problem *), surd_status expected,
                        double end) {
    long total = 0, failures = 0;
    for (long turn = -1; turn < total; turn++) {
        problem p = pose(program, 3);
        assert_ok(surd_store_init(p.store, p.graph));
        allocations = 0;
        refused = turn;
        surd_status status = solve(&p);
        refused = -1;
        if (turn < 0) total = allocations;
        bool has_failed = status != expected;
        failures += has_failed;
        if (has_failed) expect_error(status, SURD_E_MEMORY, "out of memory");
        assert_true(!has_failed || (turn >= 0 && !p.solution));
        assert_true(fabs(stored(&p, "a", 0) - (has_failed ? 1 : end)) < 1e-7);
        drop(&p);
    }
    assert_true(failures > total / 2);
}

#define A "a = param((2,), init='ones', dtype=float64); "

static void a_failed_allocation_is_an_error_that_changes_no_parameter(void **state) {
    (void)state;
    refuse_each(A "2 * x**2 - a[0] * x**a[1]", by_least_squares, SURD_OK, 2);
    refuse_each(A "log(-a)", by_least_squares, SURD_E_NOT_FINITE, 1);
    refuse_each(A "sum((a - 3)**2)", by_lbfgs, SURD_OK, 3);
    refuse_each(A "x * sum(sin(a))", by_hessian, SURD_OK, 1);
}

static surd_status fit_formula(surd_tensor *x, surd_solution **solution) {
    surd_formula_options options = {.size = sizeof options, .sigma = "x", .fix = "c"};
    surd_formula *formula = surd_formula_new("3 * x + 1 = a * x + c", &options);
    surd_graph *graph = surd_graph_new();
    surd_store *store = surd_store_new(NULL, 0);
    surd_status status = surd_input(graph, "x", SURD_F64, "(n,)") ? surd_store_set(store, "x", x)
                                                                  : surd_last_status();
    if (status == SURD_OK) status = surd_formula_fit(formula, graph, store, NULL, solution);
    surd_store_free(store);
    surd_graph_free(graph);
    surd_formula_free(formula);
    return status;
}

static void a_formula_survives_each_failed_allocation(void **state) {
    (void)state;
    surd_tensor *x = surd_tensor_wrap(NULL, (double[]){1, 2, 3}, SURD_F64, 1, (int64_t[]){3}, NULL);
    long total = 0, failures = 0;
    for (long turn = -1; turn < total; turn++) {
        surd_solution *solution = NULL;
        allocations = 0;
        refused = turn;
        surd_status status = fit_formula(x, &solution);
        refused = -1;
        if (turn < 0) total = allocations;
        failures += status != SURD_OK;
        if (status != SURD_OK) expect_error(status, SURD_E_MEMORY, "out of memory");
        assert_true(solution ? fabs(solution->values[0] - 3) < 1e-7 : turn >= 0);
        surd_solution_free(solution);
    }
    assert_true(failures > total / 2);
    surd_tensor_free(x);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_allocation_is_an_error_that_changes_no_parameter),
        cmocka_unit_test(a_formula_survives_each_failed_allocation)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
