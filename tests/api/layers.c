/* What the command cannot show of the layers: training, state and symbolic shapes. */
#include "api/harness.h"

#include <math.h>

static surd_run *start_in_mode(surd_graph *graph, int training, surd_store *store) {
    surd_options options = {.size = sizeof options, .training = training};
    surd_program *program = surd_compile(graph, &options);
    surd_run *run = surd_run_new(program);
    surd_program_free(program);
    assert_ok(surd_store_init(store, graph));
    assert_ok(surd_store_bind(store, run));
    return run;
}

static void batch_norm_learns_statistics_only_in_training(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(n, 2)");
    surd_value *mean = surd_state(g, "mean", SURD_F64, "(2,)");
    surd_value *ones = surd_constant(g, SURD_F64, DIMS(2), (double[]){1, 1});
    surd_value *variance = surd_state_from("variance", ones);
    surd_output("y", surd_batch_norm(x, mean, variance, NULL, NULL, 0.5, 0, NULL));
    surd_store *store = surd_store_new(NULL, 1);
    surd_run *runs[] = {start_in_mode(g, 1, store), start_in_mode(g, 0, store)};
    double root = sqrt(1.5);
    for (int i = 0; i < 2; i++) {
        give(runs[i], "x", ramp(SURD_F64, DIMS(2, 2), 1, 1));
        assert_ok(surd_execute(runs[i], NULL));
        expect(surd_store_get(store, "mean"), 1, 1.5);
        expect(surd_store_get(store, "variance"), 1.5, 1.5);
    }
    expect(surd_result(runs[0], "y"), -1, -1, 1, 1);
    expect_near(surd_result(runs[1], "y"), 1e-15, NUMBERS(0, 0.5 / root, 2 / root, 2.5 / root));

    give(runs[0], "x", ramp(SURD_F64, DIMS(1, 2), 1, 0.5));
    assert_ok(surd_execute(runs[0], NULL));
    expect(surd_store_get(store, "variance"), 1.5, 1.5);
    for (int i = 0; i < 2; i++) surd_run_free(runs[i]);
    surd_store_free(store);
    surd_graph_free(g);
}

static void a_shared_batch_norm_learns_from_each_use(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F32, "(n, 1)");
    surd_value *mean = surd_state(g, "mean", SURD_F16, "(1,)");
    surd_value *variance = surd_state(g, "variance", SURD_F32, "(1,)");
    surd_value *first = surd_batch_norm(x, mean, variance, NULL, NULL, 0.5, 1, NULL);
    surd_value *second = surd_batch_norm(surd_add(x, x), mean, variance, NULL, NULL, 0.5, 1, NULL);
    surd_output("y", surd_add(first, second));
    surd_store *store = surd_store_new(NULL, 1);
    surd_run *runs[] = {start_in_mode(g, 1, store), start_in_mode(g, 0, store)};
    for (int i = 0; i < 2; i++) {
        give(runs[i], "x", ramp(SURD_F32, DIMS(2, 1), 1, 2));
        assert_ok(surd_execute(runs[i], NULL));
        expect(surd_store_get(store, "mean"), 2.5);
        expect(surd_store_get(store, "variance"), 4.5);
        surd_run_free(runs[i]);
    }
    surd_store_free(store);
    surd_graph_free(g);
}

static void dropout_draws_afresh_and_its_gradient_follows(void **state) {
    (void)state;
    enum { SIZE = 40000 };
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F32, "(n,)"), *y = surd_dropout(x, 0.75);
    surd_output("y", y);
    surd_output("dx", surd_grad(y, x));
    surd_output("other", surd_dropout(x, 0.75));
    surd_output("nothing", surd_max_all(surd_dropout(x, 1)));
    surd_store *store = surd_store_new(NULL, 1);
    surd_run *run = start_in_mode(g, 1, store);
    give(run, "x", ramp(SURD_F32, DIMS(SIZE), 1, 1));
    assert_ok(surd_execute(run, NULL));
    surd_tensor *before = surd_tensor_retain(surd_result(run, "y"));
    assert_ok(surd_execute(run, NULL));
    int kept = 0, kept_before_too = 0, kept_by_both = 0;
    for (int i = 0; i < SIZE; i++) {
        double slope = element(surd_result(run, "dx"), i);
        assert_true(slope == 0 || slope == 4);
        assert_true(element(surd_result(run, "y"), i) == slope * (i + 1));
        kept += slope != 0;
        kept_before_too += slope != 0 && element(before, i) != 0;
        kept_by_both += slope != 0 && element(surd_result(run, "other"), i) != 0;
    }
    /* Within five standard deviations. */
    assert_in_range(kept, SIZE / 4 - 433, SIZE / 4 + 433);
    assert_in_range(kept_before_too, SIZE / 16 - 242, SIZE / 16 + 242);
    assert_in_range(kept_by_both, SIZE / 16 - 242, SIZE / 16 + 242);
    expect(surd_result(run, "nothing"), 0);
    surd_tensor_free(before);
    surd_run_free(run);
    surd_store_free(store);
    surd_graph_free(g);
}

static void symbolic_shapes_are_checked_when_they_are_bound(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(n, c, d)");
    surd_value *gain = surd_input(g, "gain", SURD_F64, "(k,)");
    surd_value *h = surd_rotary(surd_group_norm(x, 2, gain, NULL, 1e-5), NULL, 100, false);
    surd_attention_options options = {.size = sizeof options, .causal = 1};
    h = surd_layer_norm(surd_attention(h, h, h, &options), NULL, NULL, 1e-5);
    surd_value *labels = surd_input(g, "labels", SURD_U8, "(n, m)");
    surd_value *loss =
        surd_cross_entropy(surd_mul(h, surd_float(g, 0)), labels, SURD_REDUCE_MEAN, NULL);
    surd_output("loss", loss);
    surd_output("slope", surd_grad(loss, x));
    surd_run *run = start(g);
    const struct {
        int64_t c, d, k, m;
        const char *message;
    } cases[] = {
        {4, 6, 4, 4, NULL},
        {4, 6, 1, 4, "group_norm: 'weight' has shape (1,), but must have shape (4,)"},
        {3, 6, 3, 3, "do not fall into 2 groups"},
        {4, 5, 4, 4, "with an even depth"},
        {4, 6, 4, 1, "'labels' has shape (3, 1), but must have shape (3, 4)"},
        {2, 8, 2, 2, NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        give(run, "x", ramp(SURD_F64, DIMS(3, cases[i].c, cases[i].d), 0, 1));
        give(run, "gain", ramp(SURD_F64, DIMS(cases[i].k), 1, 1));
        give(run, "labels", ramp(SURD_U8, DIMS(3, cases[i].m), 1, 0));
        if (cases[i].message) {
            expect_error(surd_execute(run, NULL), SURD_E_SHAPE, cases[i].message);
            continue;
        }
        assert_ok(surd_execute(run, NULL));
        expect_near(surd_result(run, "loss"), 1e-14, NUMBERS(log((double)cases[i].d)));
    }
    surd_run_free(run);
}

static void a_failed_operand_is_passed_on(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F32, "(2, 2)"), *failed = surd_reshape(x, "(3,)");
    for (int i = 0; i < 2; i++) {
        surd_value *a = i ? x : failed, *b = i ? failed : x;
        assert_null(surd_linear(a, b, NULL));
        assert_null(surd_dropout(a, 0.5));
        assert_null(surd_layer_norm(a, b, b, 0));
        assert_null(surd_rms_norm(a, b, 0));
        assert_null(surd_group_norm(a, 1, b, b, 0));
        assert_null(surd_batch_norm(a, b, b, b, b, 0, 0, b));
        assert_null(surd_attention(a, b, b, NULL));
        assert_null(surd_rotary(a, b, 10, true));
        assert_null(surd_cross_entropy(a, b, SURD_REDUCE_MEAN, NULL));
        assert_null(surd_binary_cross_entropy(a, b, SURD_REDUCE_SUM));
        assert_null(surd_binary_cross_entropy_with_logits(a, b, SURD_REDUCE_SUM));
        assert_null(surd_mse_loss(a, b, SURD_REDUCE_NONE));
        assert_null(surd_huber_loss(a, b, 1, SURD_REDUCE_MEAN));
    }
    expect_refusal(g, SURD_E_SHAPE, "reshape");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batch_norm_learns_statistics_only_in_training),
        cmocka_unit_test(a_shared_batch_norm_learns_from_each_use),
        cmocka_unit_test(dropout_draws_afresh_and_its_gradient_follows),
        cmocka_unit_test(symbolic_shapes_are_checked_when_they_are_bound),
        cmocka_unit_test(a_failed_operand_is_passed_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
