/* Steps, evaluation, accumulation and resuming. */
#include "nn/model.h"

#include <math.h>
#include <string.h>

static void expect_close_weights(const model *a, const model *b) {
    const surd_tensor *wanted = surd_store_get(b->store, "w");
    expect_near(surd_store_get(a->store, "w"), 1e-12, (size_t)surd_tensor_count(wanted),
                surd_tensor_data(wanted));
}

static void accumulated_batches_count_by_their_size(void **state) {
    (void)state;
    surd_optimizer optimizer = optimizer_named("sgd");
    optimizer.lr = optimizer.momentum = 0.5;
    model whole = start_model(NETWORK, (surd_trainer_options){.optimizer = &optimizer});
    optimizer.accumulate = 3;
    model parts = start_model(NETWORK, (surd_trainer_options){.optimizer = &optimizer});
    step_on(&parts, 0, 8);
    step_on(&parts, 8, 8);
    expect_close_weights(&parts, &whole);
    step_on(&parts, 16, 3);
    expect_close(step_on(&whole, 0, 19), surd_trainer_mean(parts.trainer, "loss"), 1e-14);
    expect_close_weights(&parts, &whole);

    step_on(&parts, 0, 8);
    step_on(&parts, 8, 1);
    step_on(&whole, 0, 9);
    for (int i = 0; i < 2; i++) {
        assert_ok(surd_trainer_flush(parts.trainer));
        assert_ok(surd_trainer_flush(whole.trainer));
        expect_close_weights(&parts, &whole);
        assert_int_equal(surd_trainer_steps(parts.trainer), 2);
    }
    assert_null(surd_store_get(whole.store, "surd.group.sum.w"));
    free_model(&whole);
    free_model(&parts);
}

static void a_copy_of_the_store_resumes_with_the_same_bits(void **state) {
    (void)state;
    surd_optimizer optimizer = optimizer_named("adamw");
    optimizer.accumulate = 2;
    surd_schedule schedule = {.size = sizeof schedule, .name = "exponential", .gamma = 0.5};
    surd_trainer_options options = {
        .size = sizeof options, .optimizer = &optimizer, .schedule = &schedule};
    model unbroken = start_model(NOISY_NETWORK, options);
    for (int step = 0; step < 3; step++) step_on(&unbroken, step, 5);

    model before = parse_model(NOISY_NETWORK, 99), after = start_model(NOISY_NETWORK, options);
    step_on(&after, 50, 2);
    const char *name;
    for (size_t i = 0; (name = surd_store_name(unbroken.store, i)) != NULL; i++) {
        assert_ok(surd_store_set(before.store, name, surd_store_get(unbroken.store, name)));
        assert_ok(surd_store_set(after.store, name, surd_store_get(unbroken.store, name)));
    }
    before.trainer = surd_trainer_new(before.loss, before.store, &options);
    for (int step = 3; step < 8; step++) {
        double loss = step_on(&unbroken, step, 5);
        assert_true(step_on(&before, step, 5) == loss && step_on(&after, step, 5) == loss);
    }
    expect_same_stores(unbroken.store, before.store);
    expect_same_stores(unbroken.store, after.store);
    free_model(&unbroken);
    free_model(&before);
    free_model(&after);
}

static void evaluation_changes_no_state(void **state) {
    (void)state;
    model m = start_model(NOISY_NETWORK "calls = state(()); update(calls, calls + 1)\n"
                                        "loss += 1e-3 * normal((), key=random_key())",
                          (surd_trainer_options){0});
    assert_ok(surd_trainer_set_lr(m.trainer, 0));
    double first = step_on(&m, 0, 8);
    assert_true(step_on(&m, 0, 8) != first);
    expect(surd_store_get(m.store, "calls"), 2);
    surd_store *before = copy_of(m.store);
    assert_ok(surd_trainer_evaluate(m.trainer));
    first = surd_trainer_metric(m.trainer, "loss");
    assert_ok(surd_trainer_evaluate(m.trainer));
    assert_true(surd_trainer_metric(m.trainer, "loss") == first);
    expect_same_stores(m.store, before);
    surd_store_free(before);
    free_model(&m);
}

static void metrics_are_means_by_weight(void **state) {
    (void)state;
    model m = parse_model(NETWORK, 1);
    surd_value *y = surd_graph_find(m.graph, "y"),
               *positive = surd_greater(y, surd_int(m.graph, 0));
    surd_metric metrics[] = {{"positive", positive}, {"mode", surd_training(m.graph)}};
    surd_trainer_options options = {.size = sizeof options, .metrics = metrics, .metric_count = 2};
    m.trainer = surd_trainer_new(m.loss, m.store, &options);
    step_on(&m, 0, 4); /* y is 0, 0.8, -0.8 and 0.4 */
    assert_true(surd_trainer_metric(m.trainer, "positive") == 0.5);
    bind_batch(m.trainer, 1, 1);
    assert_ok(surd_trainer_evaluate(m.trainer));
    assert_true(surd_trainer_weight(m.trainer) == 1);
    assert_true(surd_trainer_mean(m.trainer, "positive") == 0.6);
    assert_true(surd_trainer_mean(m.trainer, "mode") == 0.8);
    assert_true(isnan(surd_trainer_metric(m.trainer, "accuracy")));

    surd_trainer_free(m.trainer);
    options.weight = surd_sum_all(positive);
    m.trainer = surd_trainer_new(m.loss, m.store, &options);
    step_on(&m, 0, 4);
    assert_true(surd_trainer_weight(m.trainer) == 2);
    surd_trainer_reset_means(m.trainer);
    step_on(&m, 1, 1);
    assert_true(surd_trainer_mean(m.trainer, "positive") == 1);
    free_model(&m);
}

static void only_parameters_that_are_used_and_not_frozen_train(void **state) {
    (void)state;
    model m = parse_model(NETWORK "unused = param(2, 1); fixed = param((), 1, trainable=False)\n"
                                  "loss *= fixed",
                          1);
    expect_error(surd_freeze(m.graph, "v,x"), SURD_E_NAME, "no parameter matches 'x'");
    assert_int_equal(surd_graph_role(m.graph, "v"), SURD_ROLE_PARAM);
    assert_ok(surd_freeze(m.graph, "?"));
    assert_null(surd_trainer_new(m.loss, m.store, NULL));
    expect_error(surd_last_status(), SURD_E_ARGUMENT, "no parameter that is left to train");
    assert_ok(surd_unfreeze(m.graph, "b, v*"));
    surd_optimizer adamw = optimizer_named("adamw");
    surd_trainer_options options = {.size = sizeof options, .optimizer = &adamw};
    m.trainer = surd_trainer_new(m.loss, m.store, &options);
    surd_store *before = copy_of(m.store);
    step_on(&m, 0, 8);
    static const char *const names[] = {"b", "v", "w", "unused", "fixed"};
    for (size_t i = 0; i < COUNT(names); i++)
        assert_int_equal(
            same_bits(surd_store_get(m.store, names[i]), surd_store_get(before, names[i])), i >= 2);
    assert_null(surd_store_get(m.store, "surd.adamw.exp_avg.w"));
    surd_store_free(before);
    free_model(&m);
}

static void freezing_holds_against_the_graphs_own_optimizer(void **state) {
    (void)state;
    model m = parse_model("a, b = param(1, 1), param(1, 1); loss = sgd(sum(a + b), 0.5)", 1);
    assert_ok(surd_freeze(m.graph, "a"));
    m.trainer = surd_trainer_new(m.loss, m.store, NULL);
    step_on(&m, 0, 1);
    expect(surd_store_get(m.store, "a"), 1);
    expect(surd_store_get(m.store, "b"), 0.5);
    free_model(&m);
}

static void scalar_conditions_become_one_choice(void **state) {
    (void)state;
    model m = parse_model("a, b = y[0] > 0, y[1] > 0; z = y * 0 + 1\n"
                          "loss = (where(a, where(b, z, y), y) + 2 * where(a, where(b, y, z), y)\n"
                          "  + 4 * where(a, y, where(b, z, y)) + 8 * where(a, y, where(b, y, z)))",
                          1);
    surd_output("loss", m.loss);
    surd_run *run = start(m.graph);
    m.graph = NULL;
    for (int i = 0; i < 4; i++) {
        give(run, "y", vector(SURD_F64, NUMBERS(i < 2, i % 2 == 0, 0)));
        assert_ok(surd_execute(run, NULL));
        assert_true(element(surd_result(run, "loss"), 2) == 1 << i);
    }
    char *plan = surd_run_describe(run, SURD_FORMAT_TEXT);
    int choices = 0;
    for (const char *at = plan; (at = strstr(at, "where(")) != NULL; at++) choices++;
    assert_int_equal(choices, 4);
    surd_string_free(plan);
    surd_run_free(run);
    free_model(&m);
}

static void the_graph_still_predicts_from_the_same_store(void **state) {
    (void)state;
    model m = start_model(NOISY_NETWORK, (surd_trainer_options){0});
    surd_output("loss", m.loss);
    surd_run *run = start(m.graph);
    m.graph = NULL;
    assert_ok(surd_store_bind(m.store, run));
    give(run, "x", batch_x(0, 8));
    give(run, "y", batch_y(0, 8));
    step_on(&m, 0, 8);
    assert_ok(surd_execute(run, NULL));
    assert_ok(surd_trainer_evaluate(m.trainer));
    expect(surd_result(run, "loss"), surd_trainer_metric(m.trainer, "loss"));
    surd_run_free(run);
    free_model(&m);
}

static void an_index_out_of_range_changes_no_state(void **state) {
    (void)state;
    model m = start_model(NOISY_NETWORK "loss += mean(take(v, int64(y * 100), 0))",
                          (surd_trainer_options){0});
    step_on(&m, 0, 1);
    surd_store *before = copy_of(m.store);
    bind_batch(m.trainer, 0, 4);
    assert_int_equal(surd_trainer_step(m.trainer), SURD_E_INDEX);
    expect_same_stores(m.store, before);
    step_on(&m, 0, 1);
    assert_int_equal(surd_trainer_steps(m.trainer), 2);
    surd_store_free(before);
    free_model(&m);
}

static void misuse_is_an_error(void **state) {
    (void)state;
    model m = start_model(NETWORK, (surd_trainer_options){0});
    expect_error(surd_trainer_step(m.trainer), SURD_E_NAME, "'x' is not bound");
    surd_tensor *x = batch_x(0, 2), *y = batch_y(0, 2);
    expect_error(surd_trainer_bind(m.trainer, "z", x), SURD_E_NAME, "no input 'z'");
    expect_error(surd_trainer_bind(m.trainer, "w", x), SURD_E_NAME, "surd_store_set");
    assert_ok(surd_trainer_bind(m.trainer, "x", x));
    assert_ok(surd_trainer_bind(m.trainer, "y", y));
    expect_error(surd_trainer_bind(m.trainer, "x", y), SURD_E_SHAPE, "'x' is float64 (n, 3)");
    expect_error(surd_trainer_evaluate(m.trainer), SURD_E_NAME, "'x' is not bound");
    assert_ok(surd_trainer_bind(m.trainer, "x", x));
    assert_ok(surd_trainer_step(m.trainer));
    expect_error(surd_trainer_set_lr(m.trainer, NAN), SURD_E_ARGUMENT, "not finite");

    surd_metric metric = {"loss", m.loss};
    surd_trainer_options options = {.size = sizeof options, .metrics = &metric, .metric_count = 1};
    assert_null(surd_trainer_new(m.loss, m.store, &options));
    expect_error(surd_last_status(), SURD_E_NAME, "'loss' is taken");
    assert_null(surd_trainer_new(surd_graph_find(m.graph, "y"), m.store, NULL));
    expect_error(surd_last_status(), SURD_E_SHAPE, "the loss must be a scalar");
    assert_null(surd_trainer_new(NULL, m.store, NULL));
    expect_error(surd_trainer_step(NULL), SURD_E_SHAPE, "the loss must be a scalar");
    surd_tensor_free(x);
    surd_tensor_free(y);
    free_model(&m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accumulated_batches_count_by_their_size),
        cmocka_unit_test(a_copy_of_the_store_resumes_with_the_same_bits),
        cmocka_unit_test(evaluation_changes_no_state),
        cmocka_unit_test(metrics_are_means_by_weight),
        cmocka_unit_test(only_parameters_that_are_used_and_not_frozen_train),
        cmocka_unit_test(freezing_holds_against_the_graphs_own_optimizer),
        cmocka_unit_test(scalar_conditions_become_one_choice),
        cmocka_unit_test(the_graph_still_predicts_from_the_same_store),
        cmocka_unit_test(an_index_out_of_range_changes_no_state),
        cmocka_unit_test(misuse_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
