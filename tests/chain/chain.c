/* Chains: which steps are sliced together, and that it changes no result. */
#include "api/harness.h"
#include "chain/sample.h"

#include <stdlib.h>
#include <string.h>

#define SHAPE(...)                                                                                 \
    {                                                                                              \
        COUNT(((int64_t[]){__VA_ARGS__})), { __VA_ARGS__ }                                         \
    }
#define OPERAND(role, name, ...)                                                                   \
    { name, SHAPE(__VA_ARGS__), role }
#define IN(name, ...) OPERAND(INPUT, name, __VA_ARGS__)

#define ATTENTION                                                                                  \
    "o = softmax(matmul(q, k, trans_b=True) / 4) @ v\n"                                            \
    "dq, dk, dv = grad(o, [q, k, v], do)\nreturn o, dq, dk, dv"
#define HEADS(...)                                                                                 \
    { IN("q", __VA_ARGS__), IN("k", __VA_ARGS__), IN("v", __VA_ARGS__), IN("do", __VA_ARGS__) }

static const surd_dtype dtypes[] = {SURD_F32, SURD_F64, SURD_I32, SURD_I64};

static void expect_in_plan(const sample *s, const char *part) {
    char *plan = check_sample(s);
    expect_text(plan, part);
    surd_string_free(plan);
}

static void expect_no_chain(const sample *s) {
    char *plan = check_sample(s);
    if (strstr(plan, "chain of")) fail_msg("%s", plan);
    surd_string_free(plan);
}

static size_t workspace_of(const sample *s, surd_options options) {
    surd_tensor *tensors[MOST_OPERANDS];
    surd_run *run = start_sample(s, options, tensors);
    size_t bytes = surd_run_workspace_bytes(run);
    surd_run_free(run);
    return bytes;
}

static void attention_keeps_its_scores_out_of_memory(void **state) {
    (void)state;
    const sample heads = {ATTENTION, HEADS(3, 7, 67, 16), SURD_F32};
    /* With few heads it is cut by rows, and the gradients of k and v are summed over slices. */
    const sample rows = {ATTENTION, HEADS(2, 601, 8), SURD_F32};
    expect_in_plan(&heads, "memory: 0 bytes");
    expect_in_plan(&rows, "memory: 0 bytes");
    size_t scores = sizeof(float) * 2 * 601 * 601;
    assert_true(workspace_of(&rows, (surd_options){.threads = 1}) < scores);
    assert_true(workspace_of(&rows, (surd_options){.threads = 1, .no_fusion = 1}) > 2 * scores);
}

static void heads_may_be_views_and_share_a_mask(void **state) {
    (void)state;
    const sample s = {
        "def heads(x):\n  y = transpose(reshape(x, (5, 64, 4, 8)), (0, 2, 1, 3))\n  return y\n"
        "o = softmax(matmul(heads(q), heads(k), trans_b=True) + mask) @ heads(v)\nreturn o",
        {IN("q", 5, 64, 32), IN("k", 5, 64, 32), IN("v", 5, 64, 32), IN("mask", 5, 1, 1, 64)},
        SURD_F32};
    expect_in_plan(&s, "memory: 0 bytes");
}

static void an_epilogue_follows_each_slice(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT(dtypes); i++) {
        const sample s = {"y = maximum(matmul(x, w, trans_b=True) + b, 0) + r; return y",
                          {IN("x", 1201, 20), IN("w", 70, 20), IN("b", 70), IN("r", 1201, 70)},
                          dtypes[i]};
        expect_in_plan(&s, "chain of kernels 0 to 1");
    }
}

static void a_product_may_sum_over_the_slices(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT(dtypes); i++) {
        const sample s = {"y = matmul(x, x @ w, trans_a=True); return y",
                          {IN("x", 3001, 12), IN("w", 12, 20)},
                          dtypes[i]};
        expect_in_plan(&s, "memory: 0 bytes");
    }
}

static void weights_and_biases_get_their_gradients_within_the_chain(void **state) {
    (void)state;
    const sample s = {"h = tanh(x @ w + b); loss = mean(square(h @ u - t)); top = max(h, 0)\n"
                      "dw, db, du = grad(loss, [w, b, u])\n"
                      "new_w = w - dw; new_b = b - db; return loss, top, du, new_w, new_b",
                      {IN("x", 9001, 10), OPERAND(STATE, "w", 10, 40), OPERAND(STATE, "b", 40),
                       IN("u", 40, 3), IN("t", 9001, 3)},
                      SURD_F64};
    expect_in_plan(&s, "(9001, 40), a slice at a time");
    assert_true(workspace_of(&s, (surd_options){.threads = 1}) < sizeof(double) * 9001 * 40 / 4);
}

static void a_step_that_prepares_a_shared_operand_goes_first(void **state) {
    (void)state;
    /* The sum over b falls into as many parts as a has rows, and so could be sliced with them. */
    const sample s = {"d = matmul(a, b, trans_b=True) + sum(b * b, 1); return d",
                      {IN("a", 1000, 16), IN("b", 250, 16)},
                      SURD_F32};
    expect_in_plan(&s, "chain of kernels 1 to 2");
}

static void state_is_updated_slice_by_slice(void **state) {
    (void)state;
    const sample s = {"new_h = h + tanh(h @ w); return new_h",
                      {OPERAND(STATE, "h", 3000, 24), IN("w", 24, 24)},
                      SURD_F32};
    expect_in_plan(&s, "memory: 0 bytes");
}

static void slices_that_need_each_other_are_not_chained(void **state) {
    (void)state;
    static const char *const sources[] = {
        "y = exp((x @ w)[::-1]); return y",
        "p = x @ w; y = p[1:] - p[:-1]; return y",
        "p = x @ w; y = p - p[:1]; return y",
        /* A slice would overwrite rows that another has yet to multiply. */
        "new_x = x + x[::-1] @ w; return new_x",
    };
    for (size_t i = 0; i < COUNT(sources); i++) {
        const sample s = {sources[i], {OPERAND(STATE, "x", 1024, 32), IN("w", 32, 32)}, SURD_F64};
        expect_no_chain(&s);
    }
}

static void a_long_sum_over_slices_stays_accurate(void **state) {
    (void)state;
    enum { ROWS = 4000000 };
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F32, "(n, 2)"),
               *w = surd_input(g, "w", SURD_F32, "(2, 2)");
    surd_output("total", surd_sum_all(surd_matmul(x, w, false, false)));
    surd_run *run = start(g);
    give(run, "x", ramp(SURD_F32, DIMS(ROWS, 2), 0.1, 0));
    give(run, "w", ramp(SURD_F32, DIMS(2, 2), 1, 0));
    assert_ok(surd_execute(run, NULL));
    expect_near(surd_result(run, "total"), 1e-6, NUMBERS(4.0 * ROWS * 0.1F));
    assert_true(surd_run_workspace_bytes(run) < ROWS);
    surd_run_free(run);
}

/* abs(x @ w.T) @ w, with `w` a constant if there is data for it. */
static surd_run *run_two_layers(int64_t rows, const int64_t *shape, const void *data) {
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(b, m, k)");
    surd_value *w = data ? surd_constant(g, SURD_F64, 3, shape, data)
                         : surd_input_sized(g, "w", SURD_F64, 3, shape);
    surd_output("y", surd_matmul(surd_abs(surd_matmul(x, w, false, true)), w, false, false));
    surd_run *run = start_with(g, (surd_options){.threads = 3});
    give(run, "x", ramp(SURD_F64, DIMS(shape[0], rows, shape[2]), -1000, 1));
    return run;
}

static void constant_weights_give_the_same_products(void **state) {
    (void)state;
    /* The rows of x, then the shape of w. The first two are sliced. */
    static const int64_t cases[][4] = {
        {500, 3, 50, 30}, {2000, 1, 50, 30}, {5, 1, 300, 270}, {100, 2, 270, 70}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        const int64_t *shape = &cases[i][1];
        surd_tensor *w = ramp(SURD_F64, 3, shape, 0, 0);
        double *weights = surd_tensor_data(w);
        for (int64_t k = 0; k < surd_tensor_count(w); k++) weights[k] = (double)(k * k % 7 - 2);
        surd_run *constant = run_two_layers(cases[i][0], shape, weights);
        surd_run *variable = run_two_layers(cases[i][0], shape, NULL);
        give(variable, "w", w);
        assert_ok(surd_execute(constant, NULL));
        assert_ok(surd_execute(variable, NULL));
        const surd_tensor *wanted = surd_result(variable, "y");
        expect_near(surd_result(constant, "y"), 0, (size_t)surd_tensor_count(wanted),
                    surd_tensor_data(wanted));
        /* These need w.T packed, and a run has no room for that. */
        if (i % 2)
            assert_true(surd_run_workspace_bytes(constant) < surd_run_workspace_bytes(variable));
        surd_run_free(constant);
        surd_run_free(variable);
    }
}

static void random_programs(void **state) {
    (void)state;
    const char *asked = getenv("SURD_TEST_COUNT");
    int count = is_quick() ? 10 : 60, chained = 0;
    if (asked) count = (int)strtol(asked, NULL, 10);
    for (int seed = 0; seed < count; seed++) {
        char source[2048];
        sample s = random_sample((uint64_t)seed, source, sizeof source);
        char *plan = check_sample(&s);
        chained += strstr(plan, "chain of") != NULL;
        surd_string_free(plan);
    }
    assert_true(chained >= count / 2);
}

int main(void) {
    if (!surd_cpu_isa()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attention_keeps_its_scores_out_of_memory),
        cmocka_unit_test(heads_may_be_views_and_share_a_mask),
        cmocka_unit_test(an_epilogue_follows_each_slice),
        cmocka_unit_test(a_product_may_sum_over_the_slices),
        cmocka_unit_test(weights_and_biases_get_their_gradients_within_the_chain),
        cmocka_unit_test(a_step_that_prepares_a_shared_operand_goes_first),
        cmocka_unit_test(state_is_updated_slice_by_slice),
        cmocka_unit_test(slices_that_need_each_other_are_not_chained),
        cmocka_unit_test(a_long_sum_over_slices_stays_accurate),
        cmocka_unit_test(constant_weights_give_the_same_products),
        cmocka_unit_test(random_programs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
