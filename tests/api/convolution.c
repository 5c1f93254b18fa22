/* Convolution and pooling through the C functions: their options, and symbolic sizes. */
#include "api/harness.h"

#define CONV(...) (&(surd_conv_options){.size = sizeof(surd_conv_options), __VA_ARGS__})
#define POOL(...) (&(surd_pool_options){.size = sizeof(surd_pool_options), __VA_ARGS__})

static void one_program_takes_images_of_any_size(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(n, 1, h, w)");
    surd_value *w = surd_constant(g, SURD_F64, DIMS(1, 1, 1, 3), (double[]){100, 10, 1});
    surd_value *y = surd_conv2d(x, w, NULL, CONV(.padding = {0, 1}));
    assert_string_equal(surd_value_shape(y), "(n, 1, h, w)");
    surd_value *top = surd_max_pool2d(y, 2, 2, POOL(.ceil_mode = 1));
    surd_output("top", top);
    surd_output("dx", surd_grad(top, x));
    surd_output("same",
                surd_conv2d(x, w, NULL, CONV(.stride = {2, 2}, .auto_padding = SURD_PADDING_SAME)));
    surd_run *run = start(g);

    give(run, "x", ramp(SURD_F64, DIMS(1, 1, 2, 3), 1, 1));
    assert_ok(surd_execute(run, NULL));
    expect(surd_result(run, "top"), 456, 560);
    expect(surd_result(run, "dx"), 0, 0, 0, 100, 110, 11);
    expect(surd_result(run, "same"), 12, 230);

    give(run, "x", ramp(SURD_F64, DIMS(2, 1, 1, 4), 1, 1));
    assert_ok(surd_execute(run, NULL));
    expect(surd_result(run, "top"), 123, 340, 567, 780);
    expect(surd_result(run, "same"), 123, 340, 567, 780);
    surd_run_free(run);
}

static void each_function_reads_its_options(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(1, 1, 4)");
    surd_value *w = surd_constant(g, SURD_F64, DIMS(1, 1, 2), (double[]){10, 1});
    surd_value *bias = surd_constant(g, SURD_F64, DIMS(1), (double[]){0.5});
    surd_value *x2 = surd_reshape(x, "(1, 2, 2)"), *w2 = surd_reshape(w, "(1, 1, 2, 1)");
    surd_value *x3 = surd_reshape(x, "(1, 2, 1, 2)"), *w3 = surd_reshape(w, "(1, 1, 2, 1, 1)");
    surd_output(
        "a", surd_conv1d(x, w, bias, CONV(.padding = {1}, .extra_padding = {-1}, .dilation = {2})));
    surd_output("b", surd_conv3d(x3, w3, NULL, NULL));
    surd_output("c", surd_conv_transpose1d(x, w, NULL, CONV(.stride = {2}, .output_padding = {1})));
    surd_output("d", surd_conv_transpose2d(x2, w2, NULL, NULL));
    surd_output("e", surd_conv_transpose3d(x3, w3, bias, CONV(.padding = {1})));
    surd_output("f", surd_max_pool1d(x, 2, POOL(.stride = {1})));
    surd_output("g", surd_max_pool3d(x3, 2, 1, 1, NULL));
    surd_output("h", surd_avg_pool1d(x, 2, POOL(.padding = {1}, .exclude_padding = 1)));
    surd_output("i", surd_avg_pool2d(x2, 1, 2, POOL(.divisor = 4)));
    surd_output("j", surd_avg_pool3d(x3, 2, 1, 1, NULL));
    surd_run *run = start(g);
    give(run, "x", ramp(SURD_F64, DIMS(1, 1, 4), 1, 1));
    assert_ok(surd_execute(run, NULL));
    expect(surd_result(run, "a"), 2.5, 13.5, 24.5);
    expect(surd_result(run, "b"), 13, 24);
    expect(surd_result(run, "c"), 10, 1, 20, 2, 30, 3, 40, 4, 0);
    expect(surd_result(run, "d"), 10, 20, 31, 42, 3, 4);
    expect(surd_result(run, "e"), 31.5, 42.5);
    expect(surd_result(run, "f"), 2, 3, 4);
    expect(surd_result(run, "g"), 3, 4);
    expect(surd_result(run, "h"), 1, 2.5, 4);
    expect(surd_result(run, "i"), 0.75, 1.75);
    expect(surd_result(run, "j"), 2, 3);
    surd_run_free(run);
}

static void sizes_are_checked_when_they_are_bound(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F32, "(n, c, length)");
    surd_value *w = surd_input(g, "w", SURD_F32, "(4, 2, 3)");
    surd_output("dw", surd_grad(surd_conv1d(x, w, NULL, NULL), w));
    surd_run *run = start(g);
    give(run, "w", ramp(SURD_F32, DIMS(4, 2, 3), 0, 1));
    give(run, "x", ramp(SURD_F32, DIMS(1, 4, 9), 0, 1));
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE, "the second axis of w");
    give(run, "x", ramp(SURD_F32, DIMS(1, 2, 2), 0, 1));
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE, "larger than the padded image");
    surd_run_free(run);
}

static void bad_options_are_refused(void **state) {
    (void)state;
    const struct {
        const surd_conv_options *options;
        const char *message;
    } cases[] = {
        {&(surd_conv_options){.groups = 1}, "set options.size"},
        {CONV(.stride = {-1}), "the stride -1 is too small"},
        {CONV(.padding = {1}, .extra_padding = {-2}), "the extra padding -2 is too small"},
        {CONV(.groups = INT64_MIN), "the groups are negative"},
        {CONV(.auto_padding = 3), "no kind of automatic padding"},
        {CONV(.auto_padding = SURD_PADDING_SAME, .padding = {1}), "allows no other"},
        {CONV(.stride = {2}, .output_padding = {1}), "only a transposed one"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        surd_graph *g = surd_graph_new();
        surd_value *x = surd_input(g, "x", SURD_F32, "(1, 1, 3)");
        assert_null(surd_conv1d(x, x, NULL, cases[i].options));
        expect_refusal(g, SURD_E_ARGUMENT, cases[i].message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_program_takes_images_of_any_size),
        cmocka_unit_test(each_function_reads_its_options),
        cmocka_unit_test(sizes_are_checked_when_they_are_bound),
        cmocka_unit_test(bad_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
