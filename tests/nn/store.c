/* Parameters, initial values, the store, and what `training` leaves in a program. */
#include "nn/model.h"

#include <math.h>

static surd_store *initialised(surd_graph *graph, uint64_t seed) {
    surd_store *store = surd_store_new(NULL, seed);
    assert_ok(surd_store_init(store, graph));
    surd_graph_free(graph);
    return store;
}

static void initialisers_have_their_spread(void **state) {
    (void)state;
    static const struct {
        const char *init, *shape;
        double scale, variance;
        bool is_uniform;
    } cases[] = {
        {"normal", "(20000,)", 0.02, 0.0004, false},
        {"uniform", "(20000,)", 3, 3, true},
        {"he", "(50, 400)", 1, 2.0 / 50, false},
        {"he", "(100, 20, 5, 2)", 1, 2.0 / 200, false},
        {"he_uniform", "(400, 50)", 2, 4 * 2.0 / 400, true},
        {"xavier", "(50, 400)", 1, 2.0 / 450, true},
        {"xavier_normal", "(100, 40, 5)", 1, 2.0 / 700, false},
        {NULL, "(50, 400)", 1, 2.0 / 450, true},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        surd_graph *g = surd_graph_new();
        surd_param_scaled(g, "w", i % 2 ? SURD_F32 : SURD_BF16, cases[i].shape, cases[i].init,
                          cases[i].scale);
        surd_store *store = initialised(g, i);
        double sum = 0, squares = 0, largest = 0;
        for (int k = 0; k < 20000; k++) {
            double z = element(surd_store_get(store, "w"), k) / sqrt(cases[i].variance);
            sum += z;
            squares += z * z;
            largest = fmax(largest, fabs(z));
        }
        expect_close(sum / 20000, 0, 0.03);
        expect_close(squares / 20000, 1, 0.04);
        assert_true(cases[i].is_uniform ? largest < 1.74 : largest > 3);
        surd_store_free(store);
    }
}

static surd_store *with_parameters(const char *names, uint64_t seed) {
    surd_graph *g = surd_graph_new();
    for (; *names; names++) surd_param(g, (char[]){*names, 0}, SURD_F32, "(8, 8)", "he");
    return initialised(g, seed);
}

static void initial_bits_depend_on_the_seed_and_the_name_alone(void **state) {
    (void)state;
    surd_store *stores[] = {with_parameters("ab", 1), with_parameters("cba", 1),
                            with_parameters("a", 2)};
    const surd_tensor *a = surd_store_get(stores[0], "a");
    assert_true(same_bits(a, surd_store_get(stores[1], "a")));
    assert_false(same_bits(a, surd_store_get(stores[0], "b")));
    assert_false(same_bits(a, surd_store_get(stores[2], "a")));
    for (size_t i = 0; i < COUNT(stores); i++) surd_store_free(stores[i]);
}

static void initial_values_may_use_other_state(void **state) {
    (void)state;
    model m = parse_model("given = param(2, 'normal'); a = param(2, 'ones', scale=3)\n"
                          "b = state(init=a + given); c = param(init=b * b)\n"
                          "count = state((), 7, dtype=int64); minus = state(1, -0.0); loss = c",
                          1);
    surd_tensor *given = vector(SURD_F32, NUMBERS(1, 2));
    assert_ok(surd_store_set(m.store, "given", given));
    assert_ok(surd_store_init(m.store, m.graph));
    expect(surd_store_get(m.store, "given"), 1, 2);
    expect(surd_store_get(m.store, "c"), 16, 25);
    expect(surd_store_get(m.store, "count"), 7);
    assert_true(signbit(element(surd_store_get(m.store, "minus"), 0)));
    assert_null(surd_store_get(m.store, "x"));
    surd_tensor_free(given);
    free_model(&m);
}

static void a_failure_leaves_the_store_as_it_was(void **state) {
    (void)state;
    model m = parse_model("a = param(2, 1); b = param(3, 1); loss = param(init=x[0])", 1);
    expect_error(surd_store_init(m.store, m.graph), SURD_E_NAME, "'loss' needs the input 'x'");
    assert_null(surd_store_name(m.store, 0));
    surd_tensor *pair = vector(SURD_F32, NUMBERS(1, 2)), *wide = vector(SURD_F64, NUMBERS(3, 4));
    assert_ok(surd_store_set(m.store, "b", pair));
    expect_error(surd_store_init(m.store, m.graph), SURD_E_SHAPE,
                 "'b' is float32 (2,), but the graph's is float32 (3,)");
    expect_error(surd_store_set(m.store, "b", wide), SURD_E_TYPE, "the new one is float64 (2,)");
    assert_null(surd_store_get(m.store, "a"));
    expect(surd_store_get(m.store, "b"), 1, 2);
    surd_tensor_free(pair);
    surd_tensor_free(wide);
    free_model(&m);
}

static void bad_declarations_are_refused(void **state) {
    (void)state;
    static const struct {
        const char *name, *shape, *init, *message;
        surd_dtype dtype;
        surd_status status;
    } cases[] = {
        {"w", "(n, 2)", "he", "must be fixed, not (n, 2)", SURD_F32, SURD_E_SHAPE},
        {"w", "(2,)", "glorot", "no initialiser 'glorot'", SURD_F32, SURD_E_ARGUMENT},
        {"w", "(2,)", "zeros", "only floats can be trained", SURD_I32, SURD_E_TYPE},
        {"x", "(2,)", "zeros", "'x' is taken", SURD_F32, SURD_E_NAME},
        {"surd.step", "(2,)", "zeros", "reserved", SURD_F32, SURD_E_NAME},
        {NULL, "(2,)", "zeros", "the name is NULL", SURD_F32, SURD_E_NAME},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        surd_graph *g = surd_graph_new();
        surd_input(g, "x", SURD_F32, "(n,)");
        assert_null(surd_param(g, cases[i].name, cases[i].dtype, cases[i].shape, cases[i].init));
        expect_refusal(g, cases[i].status, cases[i].message);
    }
}

static surd_program *compiled(const surd_graph *graph, int training) {
    surd_program *program =
        surd_compile(graph, &(surd_options){.size = sizeof(surd_options), .training = training});
    if (!program) fail_msg("%s", surd_last_error());
    return program;
}

static void a_program_needs_only_the_branch_that_it_takes(void **state) {
    (void)state;
    model m =
        parse_model("seen = state(2); half = state(2, dtype=float16); last = state(())\n"
                    "update(seen, where(training & (training | (y[0] > 0)), seen + 1, seen))\n"
                    "update(half, where(~training, half, half + 1))\n"
                    "update(last, where(training, float32(y[0]), last))\n"
                    "loss = dropout(x)",
                    1);
    surd_output("loss", m.loss);
    for (int training = 0; training < 2; training++) {
        surd_program *program = compiled(m.graph, training);
        static const char *const names[] = {"seen", "half", "last", "y", "surd.random"};
        for (size_t i = 0; i < COUNT(names); i++)
            assert_int_equal(surd_program_needs(program, names[i]), training);
        surd_run *run = surd_run_new(program);
        surd_tensor *x = give(run, "x", batch_x(1, 2));
        if (training) {
            give(run, "y", batch_y(0, 2));
            assert_ok(surd_store_init(m.store, m.graph));
            assert_ok(surd_store_bind(m.store, run));
        }
        assert_ok(surd_execute(run, NULL));
        assert_int_equal(same_bits(surd_result(run, "loss"), x), !training);
        surd_run_free(run);
        surd_program_free(program);
    }
    expect(surd_store_get(m.store, "seen"), 1, 1);
    expect(surd_store_get(m.store, "half"), 1, 1);
    free_model(&m);
}

static void each_key_of_each_run_of_each_seed_is_new(void **state) {
    (void)state;
    enum { SEEDS = 3, RUNS = 20 };
    surd_graph *g = surd_graph_new();
    surd_output("a", surd_random_key(g));
    surd_output("b", surd_random_key(g));
    surd_program *program = compiled(g, 0);
    surd_run *run = surd_run_new(program);
    uint64_t keys[SEEDS * RUNS * 2], *next = keys;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        surd_store *store = surd_store_new(NULL, seed);
        assert_ok(surd_store_init(store, g));
        assert_ok(surd_store_bind(store, run));
        for (int i = 0; i < RUNS; i++) {
            assert_ok(surd_execute(run, NULL));
            assert_ok(surd_tensor_read(surd_result(run, "a"), next++, sizeof *next));
            assert_ok(surd_tensor_read(surd_result(run, "b"), next++, sizeof *next));
        }
        surd_store_free(store);
    }
    for (size_t i = 0; i < COUNT(keys); i++)
        for (size_t k = 0; k < i; k++) assert_true(keys[i] != keys[k]);
    surd_run_free(run);
    surd_program_free(program);
    surd_graph_free(g);
}

static void a_widened_parameter_is_a_warning(void **state) {
    (void)state;
    model m = parse_model("w = param((2, 3)); b = param(2); e = param(2)\n"
                          "h = x @ w.T + b\n"
                          "h = h * float64(e) + float32(x) @ w.T\n"
                          "loss = grad(sum(h * e), w)",
                          1);
    expect_text(surd_graph_warning(m.graph, 0), "line 2: matmul widens the float32 parameter 'w'");
    expect_text(surd_graph_warning(m.graph, 1), "line 4: mul widens the float32 parameter 'e'");
    assert_null(surd_graph_warning(m.graph, 2));
    free_model(&m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(initialisers_have_their_spread),
        cmocka_unit_test(initial_bits_depend_on_the_seed_and_the_name_alone),
        cmocka_unit_test(initial_values_may_use_other_state),
        cmocka_unit_test(a_failure_leaves_the_store_as_it_was),
        cmocka_unit_test(bad_declarations_are_refused),
        cmocka_unit_test(a_program_needs_only_the_branch_that_it_takes),
        cmocka_unit_test(each_key_of_each_run_of_each_seed_is_new),
        cmocka_unit_test(a_widened_parameter_is_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
