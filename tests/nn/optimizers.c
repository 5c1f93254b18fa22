/* The optimizers' formulas, their settings, and schedules. */
#include "nn/model.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static surd_run *run_by_hand(model *m, int training) {
    surd_output("loss", m->loss);
    assert_ok(surd_store_init(m->store, m->graph));
    surd_run *run = start_with(m->graph, (surd_options){.training = training});
    m->graph = NULL;
    assert_ok(surd_store_bind(m->store, run));
    return run;
}

static double execute_on(surd_run *run, int first, int count) {
    give(run, "x", batch_x(first, count));
    give(run, "y", batch_y(first, count));
    assert_ok(surd_execute(run, NULL));
    return element(surd_result(run, "loss"), 0);
}

static void losses_follow_pytorch(void **state) {
    (void)state;
    FILE *file = fopen(RECORDED_LOSSES, "r");
    assert_non_null(file);
    char call[256], losses[256], source[1024];
    assert_non_null(fgets(call, sizeof call, file));
    int cases = 0;
    for (; fgets(call, sizeof call, file) && fgets(losses, sizeof losses, file); cases++) {
        (void)snprintf(source, sizeof source, NETWORK "%s", call);
        model m = parse_model(source, 0);
        surd_run *run = run_by_hand(&m, 1);
        char *next = losses;
        for (int step = 0; step < 50; step++) {
            double loss = execute_on(run, step % 5 * 8, 8);
            if (step % 10 == 9 && !(fabs(loss - strtod(next, &next)) < 1e-12))
                fail_msg("step %d of %s", step, call);
        }
        surd_run_free(run);
        free_model(&m);
    }
    assert_int_equal(cases, 22);
    (void)fclose(file);
}

/* The text's optimizer is the one that was compared with PyTorch. */
static void the_trainer_takes_the_same_steps(void **state) {
    (void)state;
    surd_optimizer optimizer = optimizer_named("adamw");
    optimizer.lr = 0.02;
    optimizer.beta1 = 0;
    optimizer.no_decay = "b";
    optimizer.accumulate = 2;
    optimizer.clip_norm = 0.5;
    surd_schedule schedule = {.size = sizeof schedule, .name = "cosine", .warmup = 2, .steps = 6};
    const char *source = NETWORK "adamw(loss, 0.02 * schedule('cosine', 6, 2), beta1=0, "
                                 "no_decay='b', accumulate=2, clip_norm=0.5)";
    model in_c = start_model(
        NETWORK, (surd_trainer_options){.optimizer = &optimizer, .schedule = &schedule});
    model in_text = start_model(source, (surd_trainer_options){0}),
          by_hand = parse_model(source, 1);
    surd_run *run = run_by_hand(&by_hand, 1);
    for (int step = 0; step < 9; step++) {
        double loss = execute_on(run, step, 4 + step % 2);
        assert_true(step_on(&in_c, step, 4 + step % 2) == loss);
        assert_true(step_on(&in_text, step, 4 + step % 2) == loss);
    }
    expect_same_stores(in_c.store, by_hand.store);
    expect_close(surd_trainer_lr(in_c.trainer), 0.01, 1e-15);
    expect_error(surd_trainer_set_lr(in_text.trainer, 1), SURD_E_ARGUMENT, "is not used");
    assert_ok(surd_trainer_flush(in_c.trainer));
    assert_ok(surd_trainer_flush(in_text.trainer));
    assert_int_equal(surd_trainer_steps(in_text.trainer), 5);
    expect_same_stores(in_c.store, in_text.store);
    surd_run_free(run);
    free_model(&in_c);
    free_model(&in_text);
    free_model(&by_hand);
}

static void a_prediction_program_does_not_train(void **state) {
    (void)state;
    model m = parse_model(NETWORK "adam(loss)", 1);
    surd_run *run = run_by_hand(&m, 0);
    surd_store *before = copy_of(m.store);
    execute_on(run, 0, 8);
    expect_same_stores(m.store, before);
    surd_store_free(before);
    surd_run_free(run);
    free_model(&m);
}

static void gradients_whose_squares_overflow_are_clipped_too(void **state) {
    (void)state;
    surd_optimizer sgd = optimizer_named("sgd");
    sgd.lr = 1;
    sgd.clip_norm = 5;
    model m = start_model("a = param(2); loss = 3e30 * a[0] + 4e30 * a[1]",
                          (surd_trainer_options){.optimizer = &sgd});
    step_on(&m, 0, 1);
    expect_near(surd_store_get(m.store, "a"), 1e-6, NUMBERS(-3, -4));
    free_model(&m);
}

static void parameters_can_have_optimizers_of_their_own(void **state) {
    (void)state;
    surd_optimizer sgd = optimizer_named("sgd");
    sgd.lr = 0.25;
    model m = start_model("a, b, c, d = param(1, 1), param(1, 1), param(1, 1), param(1, 1)\n"
                          "loss = sum(3 * a + 4 * b + c + 2 * d)\n"
                          "sgd(loss, 1, [a, b], clip_grad_norm(grad(loss, [a, b]), 2.5))\n"
                          "update(c, c - grad(loss, c) * float32(step()))",
                          (surd_trainer_options){.optimizer = &sgd});
    for (int step = 0; step < 3; step++) step_on(&m, 0, 1);
    const double wanted[] = {1 - 3 * 1.5, 1 - 3 * 2, 1 - (0 + 1 + 2), 1 - 3 * 0.5};
    for (char name[] = "a"; *name <= 'd'; ++*name)
        expect_near(surd_store_get(m.store, name), 1e-6, 1, &wanted[*name - 'a']);
    assert_int_equal(surd_trainer_steps(m.trainer), 3);
    free_model(&m);
}

static void sixteen_bit_parameters_keep_float32_moments(void **state) {
    (void)state;
    /* The gradient's square is zero in float16, where the step would be infinite. */
    surd_optimizer adam = optimizer_named("adam");
    adam.lr = 0.25;
    model m = start_model("w = param(2, 1, dtype=float16); loss = sum(w * 2 ** -14)",
                          (surd_trainer_options){.optimizer = &adam});
    step_on(&m, 0, 1);
    expect(surd_store_get(m.store, "w"), 0.75, 0.75);
    assert_int_equal(surd_tensor_dtype(surd_store_get(m.store, "w")), SURD_F16);
    assert_int_equal(surd_tensor_dtype(surd_store_get(m.store, "surd.adam.exp_avg_sq.w")),
                     SURD_F32);
    free_model(&m);
}

static void moments_decay_to_zero_and_not_to_a_denormal(void **state) {
    (void)state;
    surd_optimizer adam = optimizer_named("adam");
    model m = start_model("w = param(()); loss = where(step() == 0, w * -1e-30, 0)",
                          (surd_trainer_options){.optimizer = &adam});
    const surd_tensor *mean = surd_store_get(m.store, "surd.adam.exp_avg.w");
    for (int step = 0; step < 200; step++) {
        step_on(&m, 0, 1);
        double exact = -1e-31 * pow(0.9, step);
        expect_near(mean, 1e-4, 1, &(double){-exact < FLT_MIN ? 0 : exact});
    }
    free_model(&m);
}

static void a_new_optimizer_starts_its_own_bias_correction(void **state) {
    (void)state;
    surd_optimizer sgd = optimizer_named("sgd");
    sgd.lr = 1;
    model m = start_model("w = param((), dtype=float64); loss = w",
                          (surd_trainer_options){.optimizer = &sgd});
    for (int step = 0; step < 5; step++) step_on(&m, 0, 1);
    surd_trainer_free(m.trainer);
    m.trainer = surd_trainer_new(m.loss, m.store, NULL);
    step_on(&m, 0, 1);
    expect_close(element(surd_store_get(m.store, "w"), 0), -5.001, 1e-10);
    assert_int_equal(surd_trainer_steps(m.trainer), 6);
    free_model(&m);
}

static void a_schedule_warms_up_decays_and_then_stays(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_schedule linear = {.size = sizeof linear, .name = "linear", .warmup = 2, .steps = 6};
    surd_value *steps = surd_input(g, "steps", SURD_I32, "(n,)");
    surd_output("linear", surd_schedule_factor(steps, &linear));
    surd_output("constant", surd_schedule_factor(steps, NULL));
    surd_run *run = start(g);
    give(run, "steps", ramp(SURD_I32, DIMS(8), 0, 1));
    assert_ok(surd_execute(run, NULL));
    expect(surd_result(run, "linear"), 0.5, 1, 1, 0.75, 0.5, 0.25, 0, 0);
    expect(surd_result(run, "constant"), 1, 1, 1, 1, 1, 1, 1, 1);
    surd_run_free(run);
}

static void bad_settings_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"adam(loss, momentum=0.9)", "adam has no setting 'momentum'"},
        {"adam(loss, rate=0.1)", "adam has no setting 'rate'"},
        {"adam(loss, -1)", "lr is -1, but must be finite and not negative"},
        {"adam(loss, betas=(0.9, 1))", "beta2 is 1, but must be at least 0 and below 1"},
        {"adam(loss, accumulate=1.5)", "a whole number"},
        {"adam(loss, eps=loss)", "'eps' must be a plain number"},
        {"adam(loss, no_decay='w,bias')", "no parameter matches 'bias'"},
        {"adam(loss, b)", "the learning rate must be a scalar"},
        {"adam(x @ w)", "the loss must be a scalar, but has shape (n, 4)"},
        {"adam(sum(x))", "a gradient for no parameter"},
        {"adam(loss); sgd(loss)", "no parameter that is left to train"},
        {"adam(loss, params=[x])", "only parameters and state can be trained"},
        {"adam(loss, params=[w], grads=[b])", "one fixed shape"},
        {"adam(loss, params=[w, b], grads=[b])", "2 parameters, but 1 gradients"},
        {"sgd(loss, nesterov=True)", "nesterov needs momentum"},
        {"schedule('cosine')", "steps must be set"},
        {"schedule('step', gamma=0.5)", "period must be set"},
        {"schedule('linear', 9, gamma=0.5)", "only for step and exponential"},
        {"schedule('cos', 9)", "there is no schedule 'cos'"},
        {"clip_grad_norm([b], 0)", "must be above 0"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char source[1024];
        (void)snprintf(source, sizeof source, NETWORK "%s", cases[i][0]);
        model m = parse_model(source, 0);
        expect_text(surd_graph_error(m.graph), cases[i][1]);
        expect_text(surd_graph_error(m.graph), "line 5");
        free_model(&m);
    }
    surd_optimizer optimizer = {.lr = 0.1};
    expect_error(surd_optimizer_defaults(&optimizer, "adam"), SURD_E_ARGUMENT, "optimizer.size");
    optimizer.size = sizeof optimizer;
    expect_error(surd_optimizer_defaults(&optimizer, "lion"), SURD_E_NAME, "no optimizer 'lion'");
    model m = parse_model(NETWORK, 0);
    expect_error(surd_minimize(m.loss, &optimizer, NULL), SURD_E_ARGUMENT, "optimizer_defaults");
    free_model(&m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(losses_follow_pytorch),
        cmocka_unit_test(the_trainer_takes_the_same_steps),
        cmocka_unit_test(a_prediction_program_does_not_train),
        cmocka_unit_test(gradients_whose_squares_overflow_are_clipped_too),
        cmocka_unit_test(parameters_can_have_optimizers_of_their_own),
        cmocka_unit_test(sixteen_bit_parameters_keep_float32_moments),
        cmocka_unit_test(moments_decay_to_zero_and_not_to_a_denormal),
        cmocka_unit_test(a_new_optimizer_starts_its_own_bias_correction),
        cmocka_unit_test(a_schedule_warms_up_decays_and_then_stays),
        cmocka_unit_test(bad_settings_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
