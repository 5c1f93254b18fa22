/* A trainer whose store is on a GPU, beside one on the CPU. */
#define _POSIX_C_SOURCE 200809L

#include "runtime.h"

#include <math.h>

typedef struct {
    surd_device *device;
    surd_store *store;
    surd_trainer *trainer;
} side;

static side start_on(surd_device *device) {
    surd_graph *g = surd_graph_new();
    surd_input(g, "x", SURD_F64, "(n, 3)");
    surd_scope *scope = surd_scope_new(g);
    surd_scope_parse(scope,
                     "w = param((3, 2), 'he', dtype=float64); start = state(init=w)\n"
                     "h = log(x) @ (w + start)\n"
                     "loss = mean(h * h * where(training, uniform(2, key=random_key()), 1))",
                     NULL);
    surd_optimizer optimizer = {.size = sizeof optimizer};
    assert_ok(surd_optimizer_defaults(&optimizer, "adamw"));
    optimizer.accumulate = 2;
    optimizer.clip_norm = 1;
    surd_trainer_options options = {.size = sizeof options, .optimizer = &optimizer};
    side s = {.device = device, .store = surd_store_new(device, 7)};
    s.trainer = surd_trainer_new(surd_scope_value(scope, "loss"), s.store, &options);
    if (!s.trainer) fail_msg("%s", surd_last_error());
    surd_scope_free(scope);
    surd_graph_free(g);
    return s;
}

static surd_status step_from(const side *s, double first) {
    surd_tensor *x = moved_to(s->device, ramp(SURD_F64, DIMS(4, 3), first, 0.5));
    assert_ok(surd_trainer_bind(s->trainer, "x", x));
    surd_tensor_free(x);
    return surd_trainer_step(s->trainer);
}

static void training_follows_the_cpu(void **state) {
    (void)state;
    side sides[] = {start_on(NULL), start_on(gpu)};
    for (side *s = sides; s < sides + 2; s++) {
        for (int step = 1; step <= 5; step++) {
            if (step == 4)
                expect_error(step_from(s, -1), SURD_E_NOT_FINITE, "log, on line 2, gave NaN");
            assert_ok(step_from(s, step));
        }
        assert_ok(surd_trainer_flush(s->trainer));
        assert_ok(surd_trainer_evaluate(s->trainer));
        assert_int_equal(surd_trainer_steps(s->trainer), 3);
    }
    double wanted = surd_trainer_mean(sides[0].trainer, "loss");
    assert_true(fabs(surd_trainer_mean(sides[1].trainer, "loss") - wanted) < 1e-12 * wanted);
    const char *name;
    for (size_t i = 0; (name = surd_store_name(sides[0].store, i)) != NULL; i++) {
        surd_tensor *own = surd_store_get(sides[0].store, name);
        surd_tensor *fetched =
            moved_to(NULL, surd_tensor_retain(surd_store_get(sides[1].store, name)));
        for (int64_t k = 0; k < surd_tensor_count(own); k++)
            assert_true(fabs(element(fetched, k) - element(own, k)) < 1e-12);
        surd_tensor_free(fetched);
    }
    for (side *s = sides; s < sides + 2; s++) {
        surd_trainer_free(s->trainer);
        surd_store_free(s->store);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(training_follows_the_cpu),
        cmocka_unit_test(nothing_is_left_over),
    };
    return cmocka_run_group_tests(tests, open_gpu, NULL);
}
