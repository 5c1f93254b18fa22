/* Steps that are not finite: they change nothing, and say where it began. */
#include "nn/model.h"

#include <math.h>
#include <stdio.h>

static void expect_failure(const model *m, const char *message) {
    surd_store *before = copy_of(m->store);
    expect_error(surd_trainer_step(m->trainer), SURD_E_NOT_FINITE, message);
    expect_same_stores(m->store, before);
    surd_store_free(before);
}

static void a_bad_batch_leaves_no_trace(void **state) {
    (void)state;
    surd_optimizer optimizer = optimizer_named("adam");
    for (optimizer.accumulate = 1; optimizer.accumulate < 3; optimizer.accumulate++) {
        surd_trainer_options options = {.optimizer = &optimizer};
        model m = start_model(NOISY_NETWORK, options), spared = start_model(NOISY_NETWORK, options);
        for (int step = 0; step < 3; step++) {
            assert_true(step_on(&m, step, 4) == step_on(&spared, step, 4));
            surd_tensor *x = batch_x(0, 4);
            ((double *)surd_tensor_data(x))[7] = NAN;
            assert_ok(surd_trainer_bind(m.trainer, "x", x));
            surd_tensor_free(x);
            expect_failure(&m, "the loss is not finite: the input 'x' holds NaN");
        }
        assert_true(surd_trainer_mean(m.trainer, "loss") ==
                    surd_trainer_mean(spared.trainer, "loss"));
        free_model(&m);
        free_model(&spared);
    }
}

static void the_first_operator_is_named(void **state) {
    (void)state;
    /* Line 1 has w = [1, 1, 1], h = x * w and a mask. x[0] is [0, 0.8, -0.8]. */
    static const char *const cases[][2] = {
        {"a = log(h)\nloss = sum(a * 2)", "the loss is not finite: log, on line 2, gave NaN"},
        {"a = log(abs(h))\nloss = sum(a * h)",
         "log, on line 2, gave -inf, which mul, on line 3, turned into NaN"},
        {"a = abs(w - 1) + w - 1\nb = sqrt(a)\nloss = sum(b)",
         "the gradient of 'w' is not finite: the gradient of sqrt, on line 3, gave inf"},
        {"def f(v):\n  return 1 / v\nloss = sum(f(h))", "div, on line 3, gave inf"},
        {"loss = var(h[:0])", "var, on line 2, gave NaN"},
        {"a = float16(h * 1e5)\nloss = float32(max(a))", "astype, on line 2, gave inf"},
        {"u = param(3, nan)\nloss = sum(h * u)", "the parameter 'u' holds NaN"},
        {"update(w, w / 0)\nloss = sum(h)", "the new 'w' is not finite: div, on line 2, gave inf"},
        {"loss = sum(h)\nsgd(loss, log(-1.0))", "the learning rate is not finite: log, on line 3"},
        /* Values that are not finite on purpose. */
        {"p = softmax(h + mask)\nloss = sum(log(p - 0.5))", "log, on line 3, gave NaN"},
        {"a = exp(h * 1000)\nloss = sum(softmax(mask + a))", "exp, on line 2, gave inf"},
        {"a = h * 1000 + mask\nloss = sum(exp(a))", "exp, on line 3, gave inf"},
        {"a = log(abs(h))\nloss = sum(mask + a)", "log, on line 2, gave -inf"},
        {"a = sqrt(h)\nb = log(h)\nloss = sum(where(h >= 0, a, b))", "log, on line 3, gave NaN"},
        {"a = where(h > 0, log(h), 0)\nloss = sum(a / 0.0 + 1)", "div, on line 3, gave NaN"},
        {"a = where(h > 9, h, -inf)\nloss = sum(softmax(a))",
         "a constant on line 2 holds -inf, which softmax, on line 3, turned into NaN"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char source[256];
        (void)snprintf(source, sizeof source,
                       "w = param(3, 1, dtype=float64); h = x * w; mask = array([0, 0, -inf])\n%s",
                       cases[i][0]);
        model m = start_model(source, (surd_trainer_options){0});
        bind_batch(m.trainer, 0, 2);
        expect_failure(&m, cases[i][1]);
        free_model(&m);
    }
}

static void infinities_that_are_meant_do_not_stop_training(void **state) {
    (void)state;
    model m = start_model("w = param(3, 1, dtype=float64); best = state((), inf, dtype=float64)\n"
                          "loss = sum(softmax(x * w + [0, 0, -inf]) * where(x > 0, sqrt(x), 0))\n"
                          "update(best, where(step() > 0, minimum(best, loss), best))",
                          (surd_trainer_options){0});
    double first = step_on(&m, 0, 4);
    assert_true(step_on(&m, 0, 4) < first);
    free_model(&m);
}

static void a_graph_from_c_is_named_by_its_labels(void **state) {
    (void)state;
    model m = {.graph = surd_graph_new(), .store = surd_store_new(NULL, 0)};
    surd_value *w = surd_param(m.graph, "w", SURD_F32, "(2,)", "zeros");
    m.trainer = surd_trainer_new(surd_sum_all(surd_label(surd_log(w), "entropy")), m.store, NULL);
    surd_graph_free(m.graph);
    m.graph = NULL;
    expect_failure(&m, "log, in 'entropy', gave -inf");
    free_model(&m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_batch_leaves_no_trace),
        cmocka_unit_test(the_first_operator_is_named),
        cmocka_unit_test(infinities_that_are_meant_do_not_stop_training),
        cmocka_unit_test(a_graph_from_c_is_named_by_its_labels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
