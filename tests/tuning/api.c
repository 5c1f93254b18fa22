/* Tuning from C. */
#include "io/folder.h"

#include <string.h>
#include <surd/surd.h>
#include <surd/tune.h>

/* y = (t[i] * g * g) @ h, where h is t transposed. Each line is one protobuf field. */
/* clang-format off */
#define ONE "\0\0\x80\x3f"
#define TWO "\0\0\0\x40"
static const char onnx[] =
    "\10\12"
    "\102\2\20\24"
    "\72\253\1"
    "\12\21\12\1t\12\1i\22\1p\42\6Gather"
    "\12\16\12\1p\12\1g\22\1q\42\3Mul"
    "\12\16\12\1q\12\1g\22\1r\42\3Mul"
    "\12\21\12\1r\12\1h\22\1y\42\6MatMul"
    "\52\33\10\2\10\2\20\1\102\1t\112\20" ONE TWO ONE ONE
    "\52\33\10\2\10\2\20\1\102\1h\112\20" ONE ONE TWO ONE
    "\52\21\10\2\20\1\102\1g\112\10" ONE ONE
    "\52\21\10\1\20\7\102\1i\112\10\0\0\0\0\0\0\0\0"
    "\142\3\12\1y";
/* clang-format on */

static const surd_tune_options mended = {.size = sizeof mended,
                                         .train = "g*",
                                         .lora = "h",
                                         .lora_rank = 1,
                                         .tie = "auto",
                                         .untie = "auto"};

static surd_status tune_and_save(const char *path, const surd_save_model_options *options) {
    surd_model *model = surd_model_open("m.onnx");
    char *warnings = model ? surd_model_warnings(model) : NULL;
    surd_model *tuned = warnings ? surd_model_tune(model, &mended) : NULL;
    surd_string_free(warnings);
    surd_model_free(model);
    surd_graph *graph = tuned ? surd_graph_new() : NULL;
    surd_value *y = surd_import_value(surd_import_model(graph, tuned), "y");
    surd_store *store = y ? surd_store_new(NULL, 1) : NULL;
    surd_status status = surd_store_init(store, graph);
    if (status == SURD_OK)
        status =
            surd_tensor_write(surd_store_get(store, "g.copy1"), (float[]){3, 4}, 2 * sizeof(float));
    if (status == SURD_OK) status = surd_save_model(path, tuned, store, options);
    surd_store_free(store);
    surd_graph_free(graph);
    surd_model_free(tuned);
    return status;
}

static void a_file_is_replaced_only_on_request(void **state) {
    (void)state;
    write_bytes("m.onnx", onnx, sizeof onnx - 1);
    assert_int_equal(tune_and_save("m.onnx", NULL), SURD_E_IO);
    expect_message("exists");
    assert_ok(tune_and_save("m.onnx", &(surd_save_model_options){
                                          .size = sizeof(surd_save_model_options), .replace = 1}));
    surd_model *saved = surd_model_open("m.onnx");
    surd_tensor *copy = surd_model_read_weight(saved, "g.copy1");
    assert_non_null(copy);
    assert_memory_equal(surd_tensor_data(copy), ((float[]){3, 4}), 2 * sizeof(float));
    assert_true(surd_model_trains(saved, "g.copy1"));
    assert_false(surd_model_trains(saved, "i"));
    surd_tensor_free(copy);
    surd_model_free(saved);
}

/* Gives its y[0, 0], and leaves the store filled for it. */
static float run_tuned(surd_model *tuned, surd_store *store, const char *checkpoint) {
    surd_graph *graph = surd_graph_new();
    surd_output("y", surd_import_value(surd_import_model(graph, tuned), "y"));
    assert_ok(surd_store_init(store, graph));
    if (checkpoint) assert_ok(surd_load_checkpoint(checkpoint, store, NULL));
    surd_program *program = surd_compile(graph, NULL);
    surd_run *run = surd_run_new(program);
    assert_ok(surd_store_bind(store, run));
    assert_ok(surd_execute(run, NULL));
    float y = *(float *)surd_tensor_data(surd_result(run, "y"));
    surd_run_free(run);
    surd_program_free(program);
    surd_graph_free(graph);
    return y;
}

static void a_checkpoint_brings_its_lora_and_its_earlier_training(void **state) {
    (void)state;
    write_bytes("m.onnx", onnx, sizeof onnx - 1);
    surd_model *model = surd_model_open("m.onnx");
    surd_tune_options first = mended;
    first.lora_alpha = 0.5;
    surd_model *tuned = surd_model_tune(model, &first);
    surd_store *store = surd_store_new(NULL, 1), *loaded = surd_store_new(NULL, 2);
    float untrained = run_tuned(tuned, store, NULL), changed[] = {3, 4};
    assert_ok(surd_tensor_write(surd_store_get(store, "g.copy1"), changed, sizeof changed));
    assert_ok(surd_tensor_write(surd_store_get(store, "t.lora_b"), changed, sizeof changed));
    float trained = run_tuned(tuned, store, NULL);
    assert_true(trained != untrained);
    surd_checkpoint_options saving = {.size = sizeof saving, .model = tuned};
    assert_ok(surd_save_checkpoint("c", store, &saving));

    surd_archive *archive = surd_archive_open("c");
    surd_tune_options second = {.size = sizeof second, .weights = archive};
    surd_model *again = surd_model_tune(model, &second);
    assert_false(surd_model_trains(again, "g.copy1"));
    assert_true(run_tuned(again, loaded, "c") == trained);

    assert_ok(surd_save_model("merged.onnx", again, loaded, NULL));
    surd_model *merged = surd_model_open("merged.onnx");
    assert_null(surd_model_tune(merged, &second));
    expect_message("trained on other weights");
    assert_int_equal(surd_save_model("plain.onnx", model, store, NULL), SURD_E_NAME);
    surd_store_free(store);
    store = surd_store_new(NULL, 1);
    assert_int_equal(surd_save_model("plain.onnx", tuned, store, NULL), SURD_E_NAME);

    surd_archive_free(archive);
    surd_store_free(store);
    surd_store_free(loaded);
    surd_model_free(merged);
    surd_model_free(again);
    surd_model_free(tuned);
    surd_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_folder(a_file_is_replaced_only_on_request),
        in_folder(a_checkpoint_brings_its_lora_and_its_earlier_training),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
