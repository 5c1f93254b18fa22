/* What a trainer allocates, and what happens when that fails. */
#include "api/allocator.h"
#include "nn/model.h"

static const surd_options one_thread = {.size = sizeof one_thread, .threads = 1};

static void a_step_on_shapes_that_were_seen_allocates_nothing(void **state) {
    (void)state;
    surd_optimizer optimizer = optimizer_named("adam");
    optimizer.accumulate = 2;
    model m = start_model(NOISY_NETWORK, (surd_trainer_options){.optimizer = &optimizer});
    surd_tensor *xs[] = {batch_x(0, 300), batch_x(0, 7)}, *ys[] = {batch_y(0, 300), batch_y(0, 7)};
    for (int i = 0; i < 6; i++) {
        allocations = 0;
        assert_ok(surd_trainer_bind(m.trainer, "x", xs[i % 2]));
        assert_ok(surd_trainer_bind(m.trainer, "y", ys[i % 2]));
        assert_ok(surd_trainer_set_lr(m.trainer, 0.01 * i));
        assert_ok(surd_trainer_step(m.trainer));
        assert_ok(surd_trainer_flush(m.trainer));
        assert_ok(surd_trainer_evaluate(m.trainer));
        assert_int_equal(allocations > 0, i < 2);
    }
    for (int i = 0; i < 2; i++) {
        surd_tensor_free(xs[i]);
        surd_tensor_free(ys[i]);
    }
    free_model(&m);
}

static void each_failed_allocation_in_making_a_trainer_is_an_error(void **state) {
    (void)state;
    const char *source =
        "def f(v): return v @ param((3, 3), dtype=float64)\n"
        "b = param(3, 1, dtype=float64); old = state(init=b)\n"
        "loss = sum(f(x + b + old) * where(training, normal(3, key=random_key()), 1))\n"
        "sgd(loss, params=[b], accumulate=2)";
    surd_optimizer optimizer = optimizer_named("adamw");
    optimizer.no_decay = "b";
    surd_trainer_options options = {
        .size = sizeof options, .optimizer = &optimizer, .compile = &one_thread};
    model wanted = start_model(source, options);
    long turn = 0;
    for (bool was_refused = true; was_refused; turn++) {
        allocations = 0;
        refused = turn;
        model m = parse_model(source, 1);
        m.trainer = surd_trainer_new(m.loss, m.store, &options);
        was_refused = allocations > refused;
        refused = -1;
        if (m.trainer)
            expect_same_stores(wanted.store, m.store);
        else
            expect_error(surd_last_status(), SURD_E_MEMORY, "out of memory");
        free_model(&m);
    }
    assert_true(turn > 100);
    free_model(&wanted);
}

static void a_search_that_lacks_memory_still_reports_the_step(void **state) {
    (void)state;
    model m = start_model("w = param(3, 1, dtype=float64); loss = sum(log(x * w))",
                          (surd_trainer_options){.compile = &one_thread});
    bind_batch(m.trainer, 0, 2);
    assert_int_equal(surd_trainer_step(m.trainer), SURD_E_NOT_FINITE);
    long turn = 0;
    for (bool was_refused = true; was_refused; turn++) {
        allocations = 0;
        refused = turn;
        assert_int_equal(surd_trainer_step(m.trainer), SURD_E_NOT_FINITE);
        was_refused = allocations > refused;
        refused = -1;
        expect_text(surd_last_error(), was_refused ? "the loss is not finite" : "log, on line 1");
    }
    assert_true(turn > 20);
    expect(surd_store_get(m.store, "w"), 1, 1, 1);
    free_model(&m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_on_shapes_that_were_seen_allocates_nothing),
        cmocka_unit_test(each_failed_allocation_in_making_a_trainer_is_an_error),
        cmocka_unit_test(a_search_that_lacks_memory_still_reports_the_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
