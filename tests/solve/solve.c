/* surd_least_squares and surd_lbfgs. tests/cli/test_fit.py holds the statistics to NumPy. */
#include "solve/pose.h"

#include <math.h>

#define SCALAR(name, start) name " = param((), init='ones', dtype=float64, scale=" #start "); "
#define VECTOR(name, size, start)                                                                  \
    name " = param((" #size ",), init='ones', dtype=float64, scale=" #start "); "
#define ROSENBROCK "sum(100 * (p[1:] - p[:-1]**2)**2 + (1 - p[:-1])**2)"

#define assert_near(got, want, tolerance)                                                          \
    do {                                                                                           \
        if (!(fabs((got) - (want)) <= (tolerance)))                                                \
            fail_msg("%.17g is not %.17g", got, (double)(want));                                   \
    } while (0)

static surd_status fit(problem *p, surd_least_squares_options options) {
    options.size = sizeof options;
    surd_solution_free(p->solution);
    return surd_least_squares(p->target, p->store, &options, &p->solution);
}

static surd_status minimise(problem *p, surd_lbfgs_options options) {
    options.size = sizeof options;
    surd_solution_free(p->solution);
    return surd_lbfgs(p->target, p->store, &options, &p->solution);
}

static const surd_least_squares_options usual;
static const surd_lbfgs_options usual_lbfgs;

static void a_fit_changes_the_parameters_that_it_should(void **state) {
    (void)state;
    problem p = pose(VECTOR("p", 2, 1) SCALAR("c", 5)
                         SCALAR("unused", 7) "3 * x**1.5 + 5 - (p[0] * x**p[1] + c)",
                     20);
    assert_ok(surd_freeze(p.graph, "c"));
    assert_ok(fit(&p, usual));
    assert_int_equal(p.solution->count, 2);
    assert_int_equal(p.solution->degrees_of_freedom, 18);
    assert_string_equal(p.solution->names[1], "p[1]");
    assert_near(stored(&p, "p", 0), 3, 1e-13);
    assert_near(stored(&p, "p", 1), 1.5, 1e-13);
    assert_true(p.solution->values[1] == stored(&p, "p", 1));
    assert_true(stored(&p, "c", 0) == 5 && stored(&p, "unused", 0) == 7);
    assert_ok(surd_least_squares(p.target, p.store, NULL, NULL));
    drop(&p);
}

/* The columns' condition number is about 1e9, which the normal equations would square. */
static void an_ill_conditioned_fit_keeps_its_digits(void **state) {
    (void)state;
    problem p = pose(VECTOR("p", 9, 0) "powers = (x[:, None] + 1)**arange(9); "
                                       "powers @ (p - arange(9))",
                     50);
    assert_ok(fit(&p, usual));
    for (int i = 0; i < 9; i++) assert_near(stored(&p, "p", i), i, 1e-6);
    drop(&p);
}

static void many_rows_give_the_same_bits_on_any_threads(void **state) {
    (void)state;
    if (is_on_gpu()) return;
    double first[2] = {0};
    for (int threads = 1; threads <= 3; threads += 2) {
        problem p = pose(SCALAR("a", 1)
                             SCALAR("b", 1) "2 * exp(-x / 2) + sin(9999 * x) / 9 - a * exp(-b * x)",
                         40001);
        surd_options compile = {.size = sizeof compile, .threads = threads};
        assert_ok(fit(&p, (surd_least_squares_options){
                              .compile = &compile, .loss = "soft_l1", .single_search = 1}));
        assert_near(p.solution->values[1], 0.5, 1e-3);
        assert_near(p.solution->rss, 40001 / 162.0, 0.5);
        if (threads == 1) {
            first[0] = p.solution->values[1];
            first[1] = p.solution->errors[1];
        }
        assert_true(p.solution->values[1] == first[0] && p.solution->errors[1] == first[1]);
        drop(&p);
    }
}

static void bounds_hold_whole_parameters_or_elements(void **state) {
    (void)state;
    problem p = pose(VECTOR("p", 4, 1) "concat([p - array([-3, 0.5, 9, 9]), x[:1] - p[1]])", 1);
    surd_bound bounds[] = {{"p", 0, 2}, {"p[3]", 1, 1}};
    assert_ok(fit(&p, (surd_least_squares_options){.bounds = bounds, .bound_count = 2}));
    const surd_standing standings[] = {SURD_STANDING_AT_LOWER, SURD_STANDING_FREE,
                                       SURD_STANDING_AT_UPPER, SURD_STANDING_FIXED};
    const double values[] = {0, 0.75, 2, 1};
    for (int i = 0; i < 4; i++) {
        assert_int_equal(p.solution->standings[i], standings[i]);
        assert_near(stored(&p, "p", i), values[i], i == 1 ? 1e-12 : 0);
        assert_int_equal(isnan(p.solution->errors[i]) != 0, i != 1);
    }
    bounds[0] = (surd_bound){"q", 0, 1};
    expect_error(fit(&p, (surd_least_squares_options){.bounds = bounds, .bound_count = 1}),
                 SURD_E_NAME, "'q' has a bound");
    bounds[0] = (surd_bound){"p", 0.5, 3};
    expect_error(fit(&p, (surd_least_squares_options){.bounds = bounds, .bound_count = 1}),
                 SURD_E_ARGUMENT, "'p[0]' starts at 0");
    assert_null(p.solution);
    drop(&p);
}

static void a_failed_fit_says_how_and_gives_no_errors(void **state) {
    (void)state;
    problem p = pose(SCALAR("a", 1) SCALAR("b", 1) SCALAR("c", 1) "sin(x) - a * b * x - c", 9);
    expect_error(fit(&p, usual), SURD_E_NO_SOLUTION, "cannot tell a and b apart");
    assert_int_equal(p.solution->stop, SURD_STOP_UNDETERMINED);
    assert_int_equal(p.solution->standings[2], SURD_STANDING_FREE);
    assert_true(isnan(p.solution->errors[2]));
    drop(&p);

    p = pose(SCALAR("a", 1) "x**9 - x**a", 9);
    expect_error(fit(&p, (surd_least_squares_options){.max_iterations = 2}), SURD_E_NO_SOLUTION,
                 "no convergence within 2");
    assert_int_equal(p.solution->stop, SURD_STOP_ITERATIONS);
    assert_true(stored(&p, "a", 0) > 1);
    expect_error(fit(&p, (surd_least_squares_options){.loss = "l2"}), SURD_E_NAME, "not 'l2'");
    drop(&p);

    p = pose(SCALAR("a", 2) "exp(-1 / (x - 1)) + sqrt(a - x)", 4);
    expect_error(fit(&p, usual), SURD_E_NOT_FINITE, "sqrt(-0.5) is NaN in row 4");
    assert_int_equal(p.solution->bad_row, 3);
    drop(&p);
}

static void what_cannot_be_fitted_is_refused(void **state) {
    (void)state;
    static const struct {
        const char *program, *part;
        surd_status status;
    } cases[] = {{"x + 1", "no parameter", SURD_E_ARGUMENT},
                 {"w = param(()); x - w", "must be float64", SURD_E_TYPE},
                 {VECTOR("p", 3, 1) "x - sum(p)", "2 cannot determine 3", SURD_E_SHAPE}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        problem p = pose(cases[i].program, 2);
        expect_error(fit(&p, usual), cases[i].status, cases[i].part);
        drop(&p);
    }
    problem p = pose(SCALAR("a", 1) "x - a", 2);
    expect_error(minimise(&p, usual_lbfgs), SURD_E_SHAPE, "must be a scalar");
    surd_store *empty = surd_store_new(NULL, 0);
    expect_error(surd_least_squares(p.target, empty, NULL, NULL), SURD_E_NAME,
                 "lacks the input 'x'");
    surd_store_free(empty);
    drop(&p);
}

static void lbfgs_finds_the_minimum(void **state) {
    (void)state;
    static const struct {
        const char *program;
        double minimum, tolerance;
        int64_t most_evaluations;
    } cases[] = {
        {VECTOR("p", 2, -1.2) ROSENBROCK, 1, 1e-7, 70},
        {VECTOR("p", 30, 0) ROSENBROCK, 1, 1e-7, 250},
        {VECTOR("p", 2, 0) "1e-14 * " ROSENBROCK, 1, 1e-6, 70},
        {VECTOR("p", 2, 0) "1e9 + " ROSENBROCK, 1, 1e-6, 200},
        {VECTOR("p", 2, 0) "1e20 * sum((p - pi / 3)**2 * x)", 1.0471975511965976, 1e-14, 200},
        /* A first step of length 1 leaves the logarithm's domain. */
        {VECTOR("p", 1, 0.5) "sum(100 * p - log(p))", 0.01, 1e-10, 40},
        {VECTOR("p", 1, 0) "sum((p - 1e6)**2)", 1e6, 1e-7, 30},
        {"p = param((5,)); " ROSENBROCK, 1, 1e-4, 400},
    };
    for (size_t i = 0; i < (is_on_gpu() ? 1 : COUNT(cases)); i++) {
        problem p = pose(cases[i].program, 2);
        assert_ok(minimise(&p, usual_lbfgs));
        assert_near(stored(&p, "p", 0), cases[i].minimum, cases[i].tolerance);
        assert_in_range(p.solution->evaluations, 2, cases[i].most_evaluations);
        assert_ok(minimise(&p, usual_lbfgs)); /* a start at the minimum is no failure */
        drop(&p);
    }
}

static void lbfgs_agrees_with_least_squares(void **state) {
    (void)state;
    problem p = pose(SCALAR("a", 1) SCALAR("b", 1) "sinh(x) - a * x**b", 30);
    surd_value *residuals = p.target;
    p.target = surd_sum_all(surd_square(residuals));
    assert_ok(minimise(&p, (surd_lbfgs_options){.history = 3}));
    double b = stored(&p, "b", 0), loss = p.solution->loss;
    p.target = residuals;
    assert_ok(fit(&p, usual));
    assert_near(stored(&p, "b", 0), b, 1e-8);
    assert_near(p.solution->rss, loss, 1e-12);
    drop(&p);
}

static void lbfgs_says_how_it_failed(void **state) {
    (void)state;
    problem p = pose(VECTOR("p", 2, -1.2) ROSENBROCK, 1);
    expect_error(minimise(&p, (surd_lbfgs_options){.max_iterations = 3}), SURD_E_NO_SOLUTION,
                 "no convergence within 3");
    assert_true(p.solution->loss < 100 && stored(&p, "p", 0) != -1.2);
    drop(&p);

    p = pose(SCALAR("a", 0) "sqrt(a) + a", 1);
    expect_error(minimise(&p, usual_lbfgs), SURD_E_NOT_FINITE, "the derivative of sqrt is inf");
    drop(&p);
    if (is_on_gpu()) return;

    p = pose(SCALAR("a", 1) "-exp(a)", 1);
    expect_error(minimise(&p, usual_lbfgs), SURD_E_NO_SOLUTION, "no convergence");
    drop(&p);

    p = pose(SCALAR("a", 1) "3 * a", 1);
    expect_error(minimise(&p, (surd_lbfgs_options){.max_iterations = 50}), SURD_E_NO_SOLUTION,
                 "no convergence");
    drop(&p);
}

static void a_jacobian_takes_symbolic_shapes(void **state) {
    (void)state;
    problem p = pose(VECTOR("p", 2, 3) "p[0] * x**2 + p[1]", 2);
    surd_value *x = surd_graph_find(p.graph, "x"), *weights = surd_graph_find(p.graph, "p");
    surd_value *tall = surd_jacobian(p.target, weights);
    surd_value *wide = surd_jacobian(surd_sum(tall, 0, false), x);
    assert_string_equal(surd_value_shape(tall), "(n, 2)");
    assert_string_equal(surd_value_shape(wide), "(2, n)");
    surd_output("tall", tall);
    surd_output("wide", wide);
    surd_run *run = start(p.graph);
    give(run, "p", vector(SURD_F64, NUMBERS(3, 4)));
    give(run, "x", vector(SURD_F64, NUMBERS(1, 2, 3)));
    assert_ok(surd_execute(run, NULL));
    expect(surd_result(run, "tall"), 1, 1, 4, 1, 9, 1);
    expect(surd_result(run, "wide"), 2, 4, 6, 0, 0, 0);
    surd_run_free(run);
    surd_store_free(p.store);

    p = pose("2 * x", 2);
    assert_null(surd_jacobian(p.target, surd_graph_find(p.graph, "x")));
    expect_text(surd_graph_error(p.graph), "one needs a fixed shape");
    drop(&p);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fit_changes_the_parameters_that_it_should),
        cmocka_unit_test(an_ill_conditioned_fit_keeps_its_digits),
        cmocka_unit_test(many_rows_give_the_same_bits_on_any_threads),
        cmocka_unit_test(bounds_hold_whole_parameters_or_elements),
        cmocka_unit_test(a_failed_fit_says_how_and_gives_no_errors),
        cmocka_unit_test(what_cannot_be_fitted_is_refused),
        cmocka_unit_test(lbfgs_finds_the_minimum),
        cmocka_unit_test(lbfgs_agrees_with_least_squares),
        cmocka_unit_test(lbfgs_says_how_it_failed),
        cmocka_unit_test(a_jacobian_takes_symbolic_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
