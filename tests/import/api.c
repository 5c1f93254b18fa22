/* <surd/import.h>, on the model of onnx_sample.py. */
#include "api/harness.h"
#include "io/folder.h"

#include <stdio.h>
#include <surd/import.h>

static const surd_options plain = {.size = sizeof plain, .threads = 1, .no_jit = 1};

static surd_import *import_from(surd_graph *graph, const char *path) {
    surd_model *model = surd_model_open(path);
    surd_import *import = surd_import_model(graph, model);
    surd_model_free(model);
    return import;
}

static surd_run *start_with_weights(surd_graph *graph) {
    surd_store *store = surd_store_new(NULL, 0);
    assert_ok(surd_store_init(store, graph));
    surd_run *run = start_with(graph, plain);
    assert_ok(surd_store_bind(store, run));
    surd_store_free(store);
    return run;
}

static void a_model_lists_its_tensors(void **state) {
    (void)state;
    surd_model *model = surd_model_open(SAMPLE);
    assert_string_equal(surd_model_input(model, 2), "axes");
    assert_string_equal(surd_model_output(model, 1), "tail");
    assert_string_equal(surd_model_weight(model, 0), "dense.w");
    assert_null(surd_model_input(model, 3));
    assert_null(surd_model_output(model, 2));
    surd_tensor *weight = surd_model_read_weight(model, "dense.w");
    assert_null(surd_model_read_weight(model, "y"));
    expect_message("the model has no weight 'y'");
    surd_model_free(model);
    expect(weight, 1, 2, 0, -1);
    surd_tensor_free(weight);
}

static void one_graph_runs_at_any_batch_and_length(void **state) {
    (void)state;
    surd_graph *graph = surd_graph_new();
    surd_import *import = import_from(graph, SAMPLE);
    assert_ok(surd_import_outputs(import));
    assert_ok(surd_output("zoomed", surd_import_value(import, "zoomed")));
    assert_string_equal(surd_value_shape(surd_import_value(import, "y")),
                        "(batch * input0_axis1, 2)");
    assert_int_equal(surd_graph_role(graph, "dense.w"), SURD_ROLE_PARAM);
    surd_run *run = start_with_weights(graph);

    give(run, "x", ramp(SURD_F32, DIMS(1, 3, 2), 0, 1));
    assert_ok(surd_execute(run, NULL));
    expect(surd_result(run, "y"), 0, -1, 3, 1, 8, 5);
    expect(surd_result(run, "tail"), 2, 3, 4, 5, 2, 3, 4, 5);
    give(run, "x", ramp(SURD_F32, DIMS(2, 1, 2), 1, 1));
    assert_ok(surd_execute(run, NULL));
    expect(surd_result(run, "y"), 1, 0, 4, 2);
    expect(surd_result(run, "tail"), 1, 2, 3, 4, 1, 2, 3, 4);
    expect(surd_result(run, "zoomed"), 1, 2, 1, 2, 3, 4, 3, 4);
    surd_run_free(run);
}

static void an_input_decides_a_shape_in_each_run(void **state) {
    (void)state;
    surd_graph *graph = surd_graph_new();
    surd_output("folded", surd_import_value(import_from(graph, SAMPLE), "folded"));
    surd_run *run = start_with_weights(graph);
    give(run, "x", ramp(SURD_F32, DIMS(2, 3, 2), 0, 1));
    const double targets[][2] = {{3, 4}, {0, -1}, {-1, 0}};
    const int64_t rows[] = {3, 2, 4};
    for (size_t i = 0; i < COUNT(rows); i++) {
        give(run, "target", vector(SURD_I64, 2, targets[i]));
        assert_ok(surd_execute(run, NULL));
        assert_int_equal(surd_tensor_shape(surd_result(run, "folded"))[0], rows[i]);
    }
    give(run, "target", vector(SURD_I64, NUMBERS(5, 2)));
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE,
                 "the Reshape node that gives 'folded': reshape: cannot make the shape (2, 3, 2)");
    surd_run_free(run);
}

static void an_input_that_decides_the_structure_must_be_set(void **state) {
    (void)state;
    surd_graph *graph = surd_graph_new();
    assert_null(surd_import_value(import_from(graph, SAMPLE), "total"));
    expect_refusal(graph, SURD_E_SHAPE, "'axes' decides what is built");

    graph = surd_graph_new();
    surd_import *import = import_from(graph, SAMPLE);
    assert_ok(
        surd_import_set(import, "axes", surd_constant(graph, SURD_I64, DIMS(1), &(int64_t){1})));
    surd_output("total", surd_import_value(import, "total"));
    surd_run *run = start_with_weights(graph);
    give(run, "x", ramp(SURD_F32, DIMS(1, 3, 2), 0, 1));
    assert_ok(surd_execute(run, NULL));
    expect(surd_result(run, "total"), 6, 9);
    surd_run_free(run);
}

static void a_tensor_that_is_set_cuts_off_what_gave_it(void **state) {
    (void)state;
    surd_graph *graph = surd_graph_new();
    surd_import *import = import_from(graph, SAMPLE);
    surd_value *features = surd_input(graph, "features", SURD_F32, "(1, 2, 2)");
    assert_ok(surd_import_set(import, "product", features));
    assert_non_null(surd_import_value(import, "y"));
    assert_null(surd_graph_find(graph, "dense.w"));
    expect_error(surd_import_set(import, "running", features), SURD_E_ARGUMENT, "in use already");
    surd_graph_free(graph);
}

static void an_unknown_name_or_operator_fails_the_graph(void **state) {
    (void)state;
    surd_graph *graph = surd_graph_new();
    assert_null(surd_import_value(import_from(graph, SAMPLE), "z"));
    expect_refusal(graph, SURD_E_NAME, "the model has no tensor 'z'");
    graph = surd_graph_new();
    assert_null(surd_import_value(import_from(graph, SAMPLE), "lacking"));
    expect_refusal(graph, SURD_E_FORMAT, "1 ONNX operator that surd lacks: Det");
    graph = surd_graph_new();
    assert_null(surd_import_value(import_from(graph, "absent.onnx"), "y"));
    expect_refusal(graph, SURD_E_IO, "absent.onnx: cannot open");
}

static void weights_outlive_their_file_and_each_store_has_its_own(void **state) {
    (void)state;
    static char bytes[1 << 13];
    write_bytes("copy.onnx", bytes, read_bytes(SAMPLE, bytes, sizeof bytes));
    surd_graph *graph = surd_graph_new();
    assert_ok(surd_import_outputs(import_from(graph, "copy.onnx")));
    assert_int_equal(remove("copy.onnx"), 0);
    for (int i = 0; i < 2; i++) {
        surd_store *store = surd_store_new(NULL, 0);
        assert_ok(surd_store_init(store, graph));
        expect(surd_store_get(store, "dense.w"), 1, 2, 0, -1);
        *(float *)surd_tensor_data(surd_store_get(store, "dense.w")) = 7;
        surd_store_free(store);
    }
    surd_graph_free(graph);
}

static surd_status load(const char *path) {
    surd_graph *graph = surd_graph_new();
    surd_import *import = import_from(graph, path);
    surd_status status = surd_import_outputs(import);
    if (status == SURD_OK) status = surd_output("zoomed", surd_import_value(import, "zoomed"));
    surd_store *store = status == SURD_OK ? surd_store_new(NULL, 0) : NULL;
    if (status == SURD_OK) status = surd_store_init(store, graph);
    surd_store_free(store);
    surd_graph_free(graph);
    return status;
}

/* A changed byte may leave a sound model, but must never crash. */
static void every_truncation_is_an_error_and_no_damage_crashes(void **state) {
    (void)state;
    static char bytes[1 << 13];
    size_t size = read_bytes(SAMPLE, bytes, sizeof bytes), refusals = 0;
    for (size_t at = 0; at < size; at++) {
        write_bytes("cut.onnx", bytes, at);
        assert_int_equal(load("cut.onnx"), SURD_E_FORMAT);
        char kept = bytes[at];
        bytes[at] = (char)(kept ^ 1 << at % 8);
        write_bytes("changed.onnx", bytes, size);
        refusals += load("changed.onnx") != SURD_OK;
        bytes[at] = kept;
        count_files(true); /* some file systems would flush a file that is rewritten */
    }
    assert_true(refusals > size / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_lists_its_tensors),
        cmocka_unit_test(one_graph_runs_at_any_batch_and_length),
        cmocka_unit_test(an_input_decides_a_shape_in_each_run),
        cmocka_unit_test(an_input_that_decides_the_structure_must_be_set),
        cmocka_unit_test(a_tensor_that_is_set_cuts_off_what_gave_it),
        cmocka_unit_test(an_unknown_name_or_operator_fails_the_graph),
        in_folder(weights_outlive_their_file_and_each_store_has_its_own),
        in_folder(every_truncation_is_an_error_and_no_damage_crashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
