/* What a run allocates. */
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

/* It has a chain with a reduction in it, a constant to pack, and a view to move. */
static void a_prepared_chain_allocates_nothing(void **state) {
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
    assert_ok(surd_prepare(run));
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shape_that_was_seen_allocates_nothing),
        cmocka_unit_test(products_with_one_constant_share_its_packed_copy),
        cmocka_unit_test(a_prepared_chain_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
