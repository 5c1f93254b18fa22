/* What a trainer allocates. */
#include "api/allocator.h"
#include "nn/model.h"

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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_on_shapes_that_were_seen_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
