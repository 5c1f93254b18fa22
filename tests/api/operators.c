/* What only C reaches of the operators: symbolic shapes, and the forms that the text lacks. */
#include "api/harness.h"

#include <math.h>

static surd_tensor *result_for(surd_run *run, surd_tensor *x, const char *name) {
    give(run, "x", x);
    assert_ok(surd_execute(run, NULL));
    return surd_result(run, name);
}

static void a_draw_depends_on_the_key_and_the_position_alone(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(n,)"), *key = surd_int(g, 0);
    surd_value *half = surd_float(g, 0.5), *ten = surd_int(g, 10);
    static const char *const names[][3] = {
        {"u", "u_sized", "u_like"}, {"z", "z_sized", "z_like"}, {"b", "b_sized", "b_like"}};
    surd_value *forms[][3] = {
        {surd_uniform(key, SURD_F64, "(n, 2)"), surd_uniform_sized(key, SURD_F64, DIMS(9)),
         surd_uniform_like(key, x)},
        {surd_normal(key, SURD_F64, "(n, 2)"), surd_normal_sized(key, SURD_F64, DIMS(9)),
         surd_normal_like(key, x)},
        {surd_bernoulli(key, half, "(n, 2)"), surd_bernoulli_sized(key, half, DIMS(9)),
         surd_bernoulli_like(key, half, x)},
    };
    for (size_t i = 0; i < 9; i++) surd_output(names[i / 3][i % 3], forms[i / 3][i % 3]);
    surd_output("i", surd_randint(key, key, ten, "(n // 4,)"));
    surd_output("i_sized", surd_randint_sized(key, key, ten, DIMS(2)));
    surd_run *run = start(g);

    /* The first of Random123's known answers for Philox4x32-10. */
    const uint64_t words[] = {0xe169c58d6627e8d5, 0x9b00dbd8bc57ac4c};
    const surd_tensor *u = result_for(run, ramp(SURD_F64, DIMS(9), 0, 0), "u");
    assert_true(element(u, 1) == ldexp((double)(words[1] >> 11), -53));
    expect(surd_result(run, "i"), (double)(words[0] % 10), (double)(words[1] % 10));
    expect(surd_result(run, "i_sized"), (double)(words[0] % 10), (double)(words[1] % 10));
    for (size_t i = 0; i < 9; i++)
        for (int64_t k = 0; k < 9; k++)
            assert_true(element(surd_result(run, names[i / 3][i % 3]), k) ==
                        element(surd_result(run, names[i / 3][0]), k));
    surd_run_free(run);
}

static void fresh_keys_differ_from_run_to_run(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    assert_ok(surd_parse(g, "normal(())", NULL));
    surd_store *store = surd_store_new(NULL, 1);
    assert_ok(surd_store_init(store, g));
    surd_run *run = start(g);
    assert_ok(surd_store_bind(store, run));
    assert_ok(surd_execute(run, NULL));
    double first = element(surd_result(run, "result"), 0);
    assert_ok(surd_execute(run, NULL));
    assert_true(element(surd_result(run, "result"), 0) != first);
    surd_run_free(run);
    surd_store_free(store);
}

static void ranges_triangles_and_fills_follow_symbols(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(n, m)");
    surd_output("range", surd_arange(surd_size_all(x), surd_size(x, 0), surd_int(g, -3)));
    surd_output("lower", surd_tril(x, -1));
    surd_output("upper", surd_triu(surd_ones(g, SURD_I8, "(m, n)"), 0));
    surd_output("full", surd_full(surd_size(x, 1), SURD_F16, "(n,)"));
    surd_output("zeros", surd_zeros_sized(g, SURD_BOOL, DIMS(2)));
    surd_output("var", surd_var_ddof(surd_clip(x, NULL, surd_int(g, 5)), 1, (int[]){1}, false, 1));
    surd_run *run = start(g);
    expect(result_for(run, ramp(SURD_F64, DIMS(2, 3), 1, 1), "range"), 6, 3);
    expect(surd_result(run, "lower"), 0, 0, 0, 4, 0, 0);
    expect(surd_result(run, "upper"), 1, 1, 0, 1, 0, 0);
    expect(surd_result(run, "full"), 3, 3);
    expect(surd_result(run, "zeros"), 0, 0);
    expect_near(surd_result(run, "var"), 1e-15, NUMBERS(1, 1.0 / 3));
    assert_int_equal(surd_tensor_count(result_for(run, ramp(SURD_F64, DIMS(2, 0), 0, 0), "range")),
                     0);
    surd_run_free(run);
}

static void einsum_checks_symbols_when_they_are_bound(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(a, b, c)");
    surd_value *w = surd_input(g, "w", SURD_F64, "(k, 2)");
    surd_value *y = surd_einsum("iij,jn->ni", 2, (surd_value *[]){x, w});
    surd_output("y", y);
    surd_output("dx", surd_grad(y, x));
    surd_output("dw", surd_grad(y, w));
    surd_run *run = start(g);
    give(run, "w", ramp(SURD_F64, DIMS(2, 2), 1, 1));
    expect(result_for(run, ramp(SURD_F64, DIMS(2, 2, 2), 0, 1), "y"), 3, 27, 4, 40);
    expect(surd_result(run, "dx"), 3, 7, 0, 0, 0, 0, 3, 7);
    expect(surd_result(run, "dw"), 6, 6, 8, 8);
    give(run, "w", ramp(SURD_F64, DIMS(1, 2), 1, 1));
    expect(result_for(run, ramp(SURD_F64, DIMS(2, 2, 2), 0, 1), "y"), 1, 13, 2, 26);
    expect(surd_result(run, "dw"), 14, 14);
    give(run, "x", ramp(SURD_F64, DIMS(2, 3, 2), 0, 1));
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE, "einsum: two axes of (2, 3, 2)");
    give(run, "x", ramp(SURD_F64, DIMS(2, 2, 2), 0, 1));
    give(run, "w", ramp(SURD_F64, DIMS(3, 2), 0, 1));
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE, "einsum: ");
    surd_run_free(run);
}

static void a_custom_rule_serves_each_gradient_and_nothing_else(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(n,)"), *w = surd_input(g, "w", SURD_F64, "()");
    surd_value *y = surd_mul(surd_square(x), w), *dy = surd_gradient_placeholder(y);
    surd_value *dx = surd_mul(surd_mul(dy, y), surd_input(g, "scale", SURD_F32, "()"));
    y = surd_custom_gradient(y, dy, 1, &x, &dx);
    surd_output("y", y);
    surd_program *forward = surd_compile(g, NULL);
    assert_false(surd_program_needs(forward, "scale"));
    surd_program_free(forward);

    surd_output("dx", surd_grad(y, x));
    surd_output("again", surd_grad(surd_grad(surd_neg(y), x), x));
    surd_output("dw", surd_grad(y, w));
    surd_run *run = start(g);
    give(run, "w", ramp(SURD_F64, 0, NULL, 3, 0));
    give(run, "scale", ramp(SURD_F32, 0, NULL, 10, 0));
    expect(result_for(run, ramp(SURD_F64, DIMS(2), 1, 1), "y"), 3, 12);
    expect(surd_result(run, "dx"), 30, 120);
    expect(surd_result(run, "again"), -300, -1200);
    expect(surd_result(run, "dw"), 5);
    surd_run_free(run);
}

static void a_rule_from_text_outlasts_its_parse(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(n,)");
    surd_scope *scope = surd_scope_new(g);
    assert_ok(surd_scope_parse(
        scope, "def back(x, y, dy): return dy * x\ny = custom_gradient(floor, back)(x)", NULL));
    surd_value *y = surd_scope_value(scope, "y");
    surd_scope_free(scope);
    surd_output("dx", surd_grad(y, x));
    surd_run *run = start(g);
    expect(result_for(run, ramp(SURD_F64, DIMS(2), 1.5, 1), "dx"), 1.5, 2.5);
    surd_run_free(run);
}

static void misuse_is_an_error(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(2,)");
    assert_null(surd_custom_gradient(x, x, 1, &x, &x));
    expect_refusal(g, SURD_E_ARGUMENT, "dy must be surd_gradient_placeholder(y)");

    g = surd_graph_new();
    surd_output("y", surd_gradient_placeholder(surd_ones(g, SURD_F64, "(2,)")));
    surd_run *run = start(g);
    expect_error(surd_execute(run, NULL), SURD_E_ARGUMENT, "has no value outside");
    surd_run_free(run);

    g = surd_graph_new();
    assert_null(surd_normal(surd_int(g, 1), SURD_F32, "(n,)"));
    expect_refusal(g, SURD_E_NAME, "normal");

    assert_null(surd_einsum("i", 1, (surd_value *[]){NULL}));
    assert_null(surd_arange(NULL, NULL, NULL));
    assert_null(surd_clip(NULL, NULL, NULL));
    assert_null(surd_elu(surd_tril(surd_zeros(NULL, SURD_F32, "()"), 0), 1));
    assert_null(surd_categorical(surd_fold_in(NULL, NULL), surd_uniform(NULL, SURD_F32, "()"), 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_draw_depends_on_the_key_and_the_position_alone),
        cmocka_unit_test(fresh_keys_differ_from_run_to_run),
        cmocka_unit_test(ranges_triangles_and_fills_follow_symbols),
        cmocka_unit_test(einsum_checks_symbols_when_they_are_bound),
        cmocka_unit_test(a_custom_rule_serves_each_gradient_and_nothing_else),
        cmocka_unit_test(a_rule_from_text_outlasts_its_parse),
        cmocka_unit_test(misuse_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
