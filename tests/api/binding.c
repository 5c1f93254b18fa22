/* What language bindings use to trace a function. */
#include "harness.h"

static void a_place_is_copied_and_starts_a_runs_error(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(2,)"), *i = surd_input(g, "i", SURD_I32, "(1,)");
    char place[] = "model.py:12";
    assert_int_equal(surd_graph_set_place(g, place), SURD_OK);
    place[0] = '?';
    surd_value *taken = surd_take(x, i, 0);
    assert_int_equal(surd_graph_set_place(g, NULL), SURD_OK);
    surd_output("dx", surd_grad(taken, x));
    surd_run *run = start(g);
    give(run, "x", vector(SURD_F64, NUMBERS(1, 2)));
    give(run, "i", vector(SURD_I32, NUMBERS(2)));
    expect_error(surd_execute(run, NULL), SURD_E_INDEX, "model.py:12: ");
    surd_run_free(run);
    assert_int_not_equal(surd_graph_set_place(NULL, place), SURD_OK);
}

static void a_graph_recovers_unless_an_input_was_not_made(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(2,)");
    assert_null(surd_sum(x, 3, false));
    assert_null(surd_neg(x));
    assert_int_equal(surd_graph_recover(g), SURD_OK);
    assert_null(surd_graph_error(g));
    assert_non_null(surd_neg(x));
    assert_null(surd_input(g, "y", SURD_F64, "(1000000000, 1000000000)"));
    expect_error(surd_graph_recover(g), SURD_E_SHAPE, "is too large");
    surd_graph_free(g);
    assert_int_not_equal(surd_graph_recover(NULL), SURD_OK);
}

static void aliases_and_weak_values(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F32, "(2,)"), *a = surd_input(g, "a", SURD_F64, "()");
    surd_value *own = surd_alias(x), *y = surd_mul(surd_mul(own, x), surd_weak(a));
    assert_int_equal(surd_value_dtype(y), SURD_F32);
    assert_null(surd_weak(x));
    expect_error(surd_last_status(), SURD_E_TYPE, "weak: x is float32 (2,)");
    assert_int_equal(surd_graph_recover(g), SURD_OK);
    surd_output("dx", surd_grad(y, own));
    surd_run *run = start(g);
    give(run, "x", vector(SURD_F32, NUMBERS(1, 2)));
    give(run, "a", ramp(SURD_F64, 0, NULL, 3, 0));
    assert_int_equal(surd_execute(run, NULL), SURD_OK);
    expect(surd_result(run, "dx"), 3, 6);
    surd_run_free(run);
}

static uint64_t fingerprint_of(const char *source) {
    surd_graph *g = surd_graph_new();
    surd_input(g, "x", SURD_F32, "(4,)");
    assert_ok(surd_parse(g, source, NULL));
    surd_program *program = surd_compile(g, NULL);
    uint64_t hash = 0;
    assert_ok(surd_program_fingerprint(program, &hash));
    expect_error(surd_program_fingerprint(program, NULL), SURD_E_ARGUMENT, "hash is NULL");
    surd_program_free(program);
    surd_graph_free(g);
    return hash;
}

static void a_fingerprint_tells_what_is_computed(void **state) {
    (void)state;
    uint64_t plain = fingerprint_of("x * array([1, 2, 3, 4], float32)");
    assert_true(plain == fingerprint_of("unused = -x; x * array([1, 2, 3, 4], float32)"));
    assert_true(plain != fingerprint_of("x * array([1, -2, -3, -4], float32)"));
    assert_true(plain != fingerprint_of("x + array([1, 2, 3, 4], float32)"));
}

static void an_input_that_only_gives_a_size_is_needed(void **state) {
    (void)state;
    static const char *const inputs[][2] = {
        {"k", "()"},      {"idle", "()"}, {"odd", "(2 * n + 1,)"}, {"twin", "(n,)"},
        {"same", "(m,)"}, {"x", "(m,)"},  {"other", "(p,)"}};
    surd_graph *g = surd_graph_new();
    for (size_t i = 0; i < 7; i++) surd_input(g, inputs[i][0], SURD_I64, inputs[i][1]);
    assert_non_null(surd_zeros(g, SURD_F32, "(idle, p)"));
    surd_output("y", surd_mul(surd_ones(g, SURD_I64, "(k // 2, n, m)"), surd_graph_find(g, "x")));
    surd_program *program = surd_compile(g, NULL);
    static const bool needed[] = {true, false, true, false, false, true, false};
    for (size_t i = 0; i < 7; i++)
        assert_int_equal(surd_program_needs(program, inputs[i][0]), needed[i]);
    surd_program_free(program);
    surd_graph_free(g);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_place_is_copied_and_starts_a_runs_error),
        cmocka_unit_test(a_graph_recovers_unless_an_input_was_not_made),
        cmocka_unit_test(aliases_and_weak_values),
        cmocka_unit_test(a_fingerprint_tells_what_is_computed),
        cmocka_unit_test(an_input_that_only_gives_a_size_is_needed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
