/* Stores, trainers, batches and solvers. */
#include "faults/sweep.h"
#include "nn/model.h"

#include <string.h>
#include <surd/formula.h>

static const surd_options one_thread = {.size = sizeof one_thread, .threads = 1};

/* Whatever adds to a graph may leave it failed, so each attempt has its own. The store stays. */
static surd_trainer *new_trainer(surd_store *store) {
    surd_optimizer optimizer = optimizer_named("adamw");
    optimizer.no_decay = "b";
    optimizer.accumulate = 2;
    optimizer.clip_norm = 1;
    surd_schedule schedule = {.size = sizeof schedule, .name = "linear", .steps = 9};
    surd_value *loss = parse_loss("def f(v): return v @ param((3, 3), dtype=float64)\n"
                                  "b = param(3, 1, dtype=float64); old = state(init=b)\n"
                                  "noise = where(training, uniform(3, key=random_key()), 1)\n"
                                  "loss = sum(f(x + b + old) * noise) + sum(y)");
    surd_trainer *trainer =
        surd_trainer_new(loss, store,
                         &(surd_trainer_options){.size = sizeof(surd_trainer_options),
                                                 .optimizer = &optimizer,
                                                 .schedule = &schedule,
                                                 .metrics = &(surd_metric){"again", loss},
                                                 .metric_count = 1,
                                                 .compile = &one_thread});
    surd_graph_free(surd_value_graph(loss));
    return trainer;
}

static void train(void) {
    surd_tensor *data[] = {batch_x(0, 4), batch_y(0, 4)};
    surd_batch_options options = {.size = sizeof options, .batch_size = 4, .shuffle = 1};
    surd_batches *batches;
    surd_store *store;
    surd_trainer *trainer;
    ATTEMPT(batches = surd_batches_new(2, (const char *[]){"x", "y"}, data, &options));
    ATTEMPT(store = surd_store_new(NULL, 1));
    watch_store(store);
    ATTEMPT_OK(surd_store_set(store, "unused", data[0]));
    ATTEMPT(trainer = new_trainer(store));
    ATTEMPT_OK(surd_batches_next(batches, NULL));
    ATTEMPT_OK(surd_trainer_bind_batch(trainer, batches));
    ATTEMPT_OK(surd_trainer_step(trainer));
    ATTEMPT_OK(surd_trainer_flush(trainer));
    ATTEMPT_OK(surd_trainer_evaluate(trainer));
    record(&(double){surd_trainer_mean(trainer, "again")}, sizeof(double));
    record_store(store);
    surd_trainer_free(trainer);
    surd_store_free(store);
    surd_batches_free(batches);
    for (size_t i = 0; i < COUNT(data); i++) surd_tensor_free(data[i]);
}

static void a_trainer(void **state) {
    (void)state;
    sweep_memory(train);
}

/* Short of memory, the search for the cause may be given up, but the step is still refused. */
static bool step_is_refused(surd_trainer *trainer) {
    if (surd_trainer_step(trainer) != SURD_E_NOT_FINITE) return false;
    return strstr(surd_last_error(), "log, on line 1") ||
           (call_refused() && strstr(surd_last_error(), "the loss is not finite"));
}

static void blame(void) {
    model m = start_model("w = param(3, 1, dtype=float64); loss = sum(log(x * w))",
                          (surd_trainer_options){.compile = &one_thread});
    bind_batch(m.trainer, 0, 2);
    assert_ok(surd_prepare(surd_trainer_run(m.trainer)));
    ATTEMPT(step_is_refused(m.trainer));
    record_store(m.store);
    free_model(&m);
}

static void a_step_that_is_not_finite(void **state) {
    (void)state;
    assert_int_equal(sweep(FAULT_HEAP, blame) + sweep(FAULT_ARENA, blame), 0);
}

static surd_status by_least_squares(surd_value *target, surd_store *store, surd_solution **found) {
    surd_least_squares_options options = {
        .size = sizeof options, .loss = "huber", .compile = &one_thread};
    return surd_least_squares(target, store, &options, found);
}

static surd_status by_lbfgs(surd_value *target, surd_store *store, surd_solution **found) {
    surd_lbfgs_options options = {.size = sizeof options, .compile = &one_thread};
    return surd_lbfgs(target, store, &options, found);
}

static const struct problem {
    const char *source;
    surd_status (*solve)(surd_value *, surd_store *, surd_solution **);
    surd_status end;
} * problem;

static surd_store *store_with_data(void) {
    surd_store *store = surd_store_new(NULL, 0);
    surd_tensor *x = ramp(SURD_F64, DIMS(3, 3), 1, 0.25), *a = ramp(SURD_F64, DIMS(2), 1, 0);
    assert_ok(surd_store_set(store, "x", x));
    if (problem) assert_ok(surd_store_set(store, "a", a));
    surd_tensor_free(x);
    surd_tensor_free(a);
    watch_store(store);
    return store;
}

static surd_solution *solved(surd_store *store) {
    surd_solution *solution = NULL;
    surd_value *target = parse_loss(problem->source);
    surd_status status = problem->solve(target, store, &solution);
    surd_graph_free(surd_value_graph(target));
    assert_int_equal(status, solution ? problem->end : surd_last_status());
    return solution;
}

static void record_solution(surd_solution *solution) {
    record_text(solution->message);
    if (solution->count) record(solution->errors, solution->count * sizeof(double));
    surd_solution_free(solution);
}

static void solve(void) {
    surd_store *store = store_with_data();
    surd_solution *solution;
    ATTEMPT(solution = solved(store));
    record_solution(solution);
    record_store(store);
    surd_store_free(store);
}

#define A "a = param((2,), init='ones', dtype=float64); loss = "

static void solvers(void **state) {
    (void)state;
    static const struct problem problems[] = {
        {A "2 * x**2 - a[0] * x**a[1]", by_least_squares, SURD_OK},
        {A "log(-a)", by_least_squares, SURD_E_NOT_FINITE},
        {A "sum((a - 3)**2)", by_lbfgs, SURD_OK},
    };
    for (problem = problems; problem < problems + COUNT(problems); problem++) sweep_memory(solve);
}

static surd_solution *fitted(surd_formula *formula, surd_store *store) {
    surd_solution *solution = NULL;
    surd_graph *graph = surd_graph_new();
    if (surd_input(graph, "x", SURD_F64, "(n, 3)"))
        surd_formula_fit(formula, graph, store, NULL, &solution);
    surd_graph_free(graph);
    return solution;
}

static void fit(void) {
    surd_formula_options options = {.size = sizeof options, .sigma = "x", .fix = "c"};
    surd_store *store = store_with_data();
    surd_formula *formula;
    surd_solution *solution;
    ATTEMPT(formula = surd_formula_new("3 * x + 1 = a * x + c", &options));
    ATTEMPT(solution = fitted(formula, store));
    record_solution(solution);
    record_store(store);
    surd_formula_free(formula);
    surd_store_free(store);
}

static void a_formula(void **state) {
    (void)state;
    problem = NULL;
    sweep_memory(fit);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trainer),
        cmocka_unit_test(a_step_that_is_not_finite),
        cmocka_unit_test(solvers),
        cmocka_unit_test(a_formula),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
