/* What a run allocates, and what happens when that fails. */
#include "api/allocator.h"
#include "api/harness.h"

/* It has a symbolic shape, folding, fusion, a dot, a pad, state and an output. */
static surd_run *make_run(void) {
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(n, 4)"),
               *w = surd_state(g, "w", SURD_F64, "(4, 4)");
    surd_value *h = surd_softmax(surd_matmul(surd_slice(x, "1:"), w, false, true), -1);
    surd_value *loss = surd_mean_all(surd_pow(h, surd_sqrt(surd_float(g, 2))));
    surd_update(w, surd_sub(surd_transpose(w, 0, NULL), surd_grad(loss, w)));
    surd_output("dx", surd_grad(loss, x));
    surd_output("loss", loss);
    surd_program *program =
        surd_compile(g, &(surd_options){.size = sizeof(surd_options), .threads = 1});
    surd_run *run = surd_run_new(program);
    surd_program_free(program);
    surd_graph_free(g);
    return run;
}

static void a_shape_that_was_seen_allocates_nothing(void **state) {
    (void)state;
    surd_run *run = make_run();
    surd_tensor *xs[] = {ramp(SURD_F64, DIMS(9, 4), 0, 0.1), ramp(SURD_F64, DIMS(3000, 4), 0, 0)};
    give(run, "w", ramp(SURD_F64, DIMS(4, 4), 0, 0.01));
    for (int i = 0; i < 6; i++) {
        allocations = 0;
        assert_ok(surd_bind(run, "x", xs[i % 2]));
        assert_ok(surd_execute(run, NULL));
        assert_int_equal(allocations > 0, i < 2);
    }
    surd_tensor_free(xs[0]);
    surd_tensor_free(xs[1]);
    surd_run_free(run);
}

static void each_failed_allocation_is_an_error_that_changes_no_state(void **state) {
    (void)state;
    surd_tensor *x = ramp(SURD_F64, DIMS(9, 4), 0, 0.1);
    double loss = 0;
    long total = 0, failures = 0;
    for (long turn = -1; turn < total; turn++) {
        surd_tensor *w = ramp(SURD_F64, DIMS(4, 4), 0, 0.01);
        allocations = 0;
        refused = turn;
        surd_run *run = make_run();
        bool failed = surd_bind(run, "x", x) || surd_bind(run, "w", w) || surd_execute(run, NULL);
        refused = -1;
        failures += failed;
        if (failed) {
            expect_error(surd_last_status(), SURD_E_MEMORY, "out of memory");
            assert_true(turn >= 0 && element(w, 1) == 0.01);
            if (run) assert_ok(surd_execute(run, NULL));
        } else if (turn < 0) {
            total = allocations;
            loss = element(surd_result(run, "loss"), 0);
        }
        if (run) expect(surd_result(run, "loss"), loss);
        surd_run_free(run);
        surd_tensor_free(w);
    }
    /* The few others only cost a symbolic dimension its simplest form. */
    assert_true(failures > total * 9 / 10);
    surd_tensor_free(x);
}

static void a_profile_that_lacks_memory_changes_no_state(void **state) {
    (void)state;
    surd_run *run = make_run();
    give(run, "x", ramp(SURD_F64, DIMS(9, 4), 0, 0.1));
    surd_tensor *w = give(run, "w", ramp(SURD_F64, DIMS(4, 4), 0, 0.01));
    assert_ok(surd_prepare(run));
    surd_profile_options options = {.size = sizeof options, .no_limits = 1};
    surd_profile *profile = NULL;
    for (refused = 0; !profile; refused++) {
        assert_true(element(w, 1) == 0.01);
        allocations = 0;
        profile = surd_run_profile(run, &options);
        if (!profile) expect_error(surd_last_status(), SURD_E_MEMORY, "out of memory");
    }
    assert_true(refused > allocations);
    refused = -1;
    surd_profile_free(profile);
    surd_run_free(run);
}

/* It has a chain with a reduction in it, a constant to pack, and a view to move. */
static void a_chain_that_lacks_memory_is_an_error(void **state) {
    (void)state;
    surd_tensor *x = ramp(SURD_F32, DIMS(4000, 16), 1, 0),
                *ones = ramp(SURD_F32, DIMS(24, 16), 1, 0);
    surd_graph *g = surd_graph_new();
    surd_value *in = surd_input(g, "x", SURD_F32, "(4000, 16)");
    surd_value *w = surd_constant(g, SURD_F32, DIMS(24, 16), surd_tensor_data(ones));
    surd_value *h = surd_abs(surd_matmul(in, w, false, true));
    surd_output("y", surd_transpose(surd_matmul(in, h, true, false), 0, NULL));
    surd_run *run = start_with(g, (surd_options){.threads = 1});
    give(run, "x", x);
    for (refused = 0, allocations = 0; surd_prepare(run) != SURD_OK; refused++, allocations = 0)
        expect_error(surd_last_status(), SURD_E_MEMORY, "out of memory");
    assert_true(refused > 20);
    refused = -1;
    allocations = 0;
    assert_ok(surd_execute(run, NULL));
    assert_int_equal(allocations, 0);
    assert_true(element(surd_result(run, "y"), 5) == 4000 * 16);
    char *plan = surd_run_describe(run, SURD_FORMAT_TEXT);
    expect_text(plan, "chain of kernels 0 to 2");
    surd_string_free(plan);
    surd_run_free(run);
    surd_tensor_free(ones);
}

static surd_run *make_indexing_run(void) {
    surd_graph *g = surd_graph_new();
    surd_input(g, "x", SURD_F64, "(n, 4)");
    surd_input(g, "i", SURD_I32, "(2,)");
    (void)surd_parse(g,
                     "a, b = split(x[i, [0, 1], None] * x[i], 2, 1)\n"
                     "y = pad(concat([sort(a), b[:, :1]], 1), 1, 'wrap')\n"
                     "return grad(sum(cumsum(y[1:] * y[:-1])), x)[argmax(i), 0]",
                     NULL);
    surd_program *program = surd_compile(g, NULL);
    surd_run *run = surd_run_new(program);
    surd_program_free(program);
    surd_graph_free(g);
    return run;
}

static void indexing_that_lacks_memory_is_an_error(void **state) {
    (void)state;
    surd_tensor *x = ramp(SURD_F64, DIMS(2, 4), 1, 1), *i = ramp(SURD_I32, DIMS(2), 0, 1);
    double slope = 0;
    for (long turn = -1, total = 0; turn < total; turn++) {
        allocations = 0;
        refused = turn;
        surd_run *run = make_indexing_run();
        bool failed = surd_bind(run, "x", x) || surd_bind(run, "i", i) || surd_execute(run, NULL);
        refused = -1;
        if (turn < 0) total = allocations, slope = element(surd_result(run, "result"), 0);
        if (failed) expect_error(surd_last_status(), SURD_E_MEMORY, "out of memory");
        if (run) assert_ok(surd_execute(run, NULL));
        if (run) expect(surd_result(run, "result"), slope);
        surd_run_free(run);
    }
    assert_true(slope != 0);
    surd_tensor_free(x);
    surd_tensor_free(i);
}

static void products_with_one_constant_share_its_packed_copy(void **state) {
    (void)state;
    enum { WIDTH = 512, STEPS = 40 };
    static const float weights[WIDTH][WIDTH];
    surd_graph *g = surd_graph_new();
    surd_value *h = surd_input_sized(g, "h", SURD_F32, DIMS(16, WIDTH));
    surd_value *w = surd_constant(g, SURD_F32, DIMS(WIDTH, WIDTH), weights);
    for (int i = 0; i < STEPS; i++) h = surd_tanh(surd_matmul(h, w, false, i % 2));
    surd_output("y", h);
    surd_run *run = start(g);
    give(run, "h", ramp(SURD_F32, DIMS(16, WIDTH), 0, 0));
    zeroed_bytes = 0;
    assert_ok(surd_prepare(run));
    assert_in_range(zeroed_bytes, sizeof weights, STEPS / 4 * sizeof weights);
    surd_run_free(run);
}

static void rules_and_draws_that_lack_memory_are_errors(void **state) {
    (void)state;
    const char *text = "def back(a, y, dy): return dy * y\n"
                       "f = custom_gradient(tril, back)\n"
                       "y = einsum('ii,ij,j', f(x), normal((3, 3), key=1), arange(3))\n"
                       "grad(grad(y, x), x)";
    surd_status status = SURD_E_MEMORY;
    for (long turn = 0; status != SURD_OK; turn++) {
        surd_graph *g = surd_graph_new();
        surd_input(g, "x", SURD_F64, "(3, 3)");
        allocations = 0;
        refused = turn;
        status = surd_parse(g, text, NULL);
        refused = -1;
        assert_int_equal(status, allocations > turn ? SURD_E_MEMORY : SURD_OK);
        surd_graph_free(g);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shape_that_was_seen_allocates_nothing),
        cmocka_unit_test(products_with_one_constant_share_its_packed_copy),
        cmocka_unit_test(each_failed_allocation_is_an_error_that_changes_no_state),
        cmocka_unit_test(a_profile_that_lacks_memory_changes_no_state),
        cmocka_unit_test(a_chain_that_lacks_memory_is_an_error),
        cmocka_unit_test(rules_and_draws_that_lack_memory_are_errors),
        cmocka_unit_test(indexing_that_lacks_memory_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
