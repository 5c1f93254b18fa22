/* Reading and writing arrays, tables, checkpoints and models. */
#define _POSIX_C_SOURCE 200809L
#include "faults/sweep.h"
#include "io/folder.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <surd/io.h>
#include <surd/tune.h>
#include <sys/resource.h>
#include <unistd.h>

static const surd_options plain = {.size = sizeof plain, .threads = 1, .no_jit = 1};

static void sweep_reader(void (*scenario)(void)) {
    sweep_memory(scenario);
    assert_true(sweep(FAULT_PAGES, scenario) > 0);
    assert_true(sweep(FAULT_READING, scenario) > 0);
    sweep(FAULT_INTERRUPT, scenario);
}

static void sweep_writer(void (*scenario)(void)) {
    sweep_memory(scenario);
    assert_true(sweep(FAULT_DISK, scenario) > 0);
    sweep(FAULT_INTERRUPT, scenario);
}

static const struct {
    const char *path, *name;
} arrays[] =
    {
        {SAMPLES "table.csv", "x,1:"}, {SAMPLES "table.utf16", "y"}, {SAMPLES "table.gz", NULL},
        {SAMPLES "columns.npy", NULL}, {SAMPLES "large.npy", NULL},  {SAMPLES "stored.npz", "x"},
        {SAMPLES "deflated.npz", "y"}, {SAMPLES "labels.idx", NULL},
},
  *array;

static void read_array(void) {
    surd_archive *archive;
    surd_tensor *tensor;
    ATTEMPT(archive = surd_archive_open(array->path));
    ATTEMPT(tensor = surd_archive_read(archive, array->name));
    surd_archive_free(archive);
    record_tensor(tensor);
    surd_tensor_free(tensor);
}

static void arrays_and_tables(void **state) {
    (void)state;
    for (array = arrays; array < arrays + COUNT(arrays); array++) {
        sweep_memory(read_array);
        assert_true(sweep(FAULT_PAGES, read_array) > 0);
        assert_true(sweep(FAULT_READING, read_array) > 0);
    }
}

static void read_all_arrays(void) {
    for (array = arrays; array < arrays + COUNT(arrays); array++)
        if (!strstr(array->path, "large")) read_array();
}

static void reads_that_signals_interrupt(void **state) {
    (void)state;
    sweep(FAULT_INTERRUPT, read_all_arrays);
}

static surd_status read_columns(surd_formula *formula, surd_archive *table, surd_store *store) {
    surd_graph *graph = surd_graph_new();
    surd_status status =
        graph ? surd_formula_read(formula, table, (const char *[]){"t", "0", NULL}, graph, store)
              : surd_last_status();
    surd_graph_free(graph);
    return status;
}

static void read_for_formula(void) {
    surd_formula *formula = surd_formula_new("y = a * t", NULL);
    surd_archive *table = surd_archive_open(SAMPLES "table.csv");
    surd_store *store = surd_store_new(NULL, 0);
    watch_store(store);
    ATTEMPT_OK(read_columns(formula, table, store));
    record_store(store);
    surd_store_free(store);
    surd_archive_free(table);
    surd_formula_free(formula);
}

static void a_formulas_columns(void **state) {
    (void)state;
    sweep_memory(read_for_formula);
}

/* Writing. */

static const char *const names[] = {"long", "strided"}, *const notes[] = {"note", "text", NULL};

/* The first is longer than a stream's buffer, and the second has to be copied. */
static void make_tensors(surd_tensor *tensors[2]) {
    static int16_t numbers[] = {1, 2, 3, 4, 5, 6};
    tensors[0] = ramp(SURD_F64, DIMS(1100), 0, 1);
    tensors[1] = surd_tensor_wrap(NULL, numbers, SURD_I16, DIMS(2, 3), (int64_t[]){1, 2});
}

static surd_status save_as(const char *path, surd_tensor *const tensors[2]) {
    if (strstr(path, ".npy")) return surd_save_npy(path, tensors[0]);
    if (strstr(path, ".npz")) return surd_save_npz(path, 2, names, tensors);
    return surd_save_safetensors(path, 2, names, tensors, notes);
}

static const char *const saved_paths[] = {"a.npy", "a.npz", "a.safetensors"};

static void save_arrays(void) {
    surd_tensor *tensors[2];
    make_tensors(tensors);
    count_files(true);
    watch_folder();
    for (size_t i = 0; i < COUNT(saved_paths); i++) {
        write_bytes(saved_paths[i], "old", 3);
        ATTEMPT_OK(save_as(saved_paths[i], tensors));
    }
    ATTEMPT_OK(save_as("new.npy", tensors));
    record_folder();
    for (int i = 0; i < 2; i++) surd_tensor_free(tensors[i]);
}

static void saved_arrays(void **state) {
    (void)state;
    sweep_writer(save_arrays);
}

/* Here the kernel itself cuts a write short, and then refuses the next. */
static void a_file_may_be_cut_short_anywhere(void **state) {
    (void)state;
    surd_tensor *tensors[2];
    make_tensors(tensors);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < COUNT(saved_paths); i++) {
        assert_ok(save_as(saved_paths[i], tensors));
        static char bytes[1 << 14];
        size_t size = read_bytes(saved_paths[i], bytes, sizeof bytes);
        write_bytes(saved_paths[i], "old", 3);
        uint64_t before = hash_of_folder();
        for (size_t lacking = 1; lacking <= size; lacking += 1 + lacking / 32) {
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){size - lacking, usual.rlim_max});
            surd_status status = save_as(saved_paths[i], tensors);
            setrlimit(RLIMIT_FSIZE, &usual);
            expect_error(status, SURD_E_IO, "File too large");
            assert_int_equal(hash_of_folder(), before);
        }
    }
    for (int i = 0; i < 2; i++) surd_tensor_free(tensors[i]);
}

/* A pipe gets a copy of a temporary file. What a failure has left in it is read away. */
static bool piped(int ends[2], surd_tensor *const tensors[2], char *bytes, size_t room) {
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[1]);
    surd_status status = surd_save_npz(path, 2, names, tensors);
    arm_faults(false);
    memset(bytes, 0, room);
    assert_true(write(ends[1], "", 1) == 1 && read(ends[0], bytes, room) > 0);
    return is_ok(status);
}

static void save_to_pipe(void) {
    surd_tensor *tensors[2];
    make_tensors(tensors);
    int ends[2];
    static char bytes[1 << 14];
    assert_int_equal(pipe(ends), 0);
    ATTEMPT(piped(ends, tensors, bytes, sizeof bytes));
    record(bytes, sizeof bytes);
    for (int i = 0; i < 2; i++) {
        close(ends[i]);
        surd_tensor_free(tensors[i]);
    }
}

static void a_pipe(void **state) {
    (void)state;
    sweep_writer(save_to_pipe);
}

static surd_store *store_of(surd_dtype dtype, double first) {
    surd_store *store = surd_store_new(NULL, 0);
    for (int i = 0; i < 2; i++) {
        surd_tensor *tensor = ramp(dtype, DIMS(5), first, i + 1);
        assert_ok(surd_store_set(store, names[i], tensor));
        surd_tensor_free(tensor);
    }
    return store;
}

static void checkpoint_and_resume(void) {
    surd_store *saved = store_of(SURD_F64, 1), *loaded = store_of(SURD_F64, 2);
    surd_store *narrow = store_of(SURD_F32, 3);
    surd_tensor *rows = surd_store_get(saved, names[0]);
    surd_batches *batches = surd_batches_new(1, names, &rows, NULL);
    surd_checkpoint_options options = {
        .size = sizeof options, .batches = batches, .metadata = notes};
    count_files(true);
    watch_folder();
    ATTEMPT_OK(surd_save_checkpoint("saved", loaded, &options));
    options.replace = 1;
    assert_ok(surd_batches_seek(batches, 7, 0));
    ATTEMPT_OK(surd_save_checkpoint("saved", saved, &options));
    record_folder();

    assert_ok(surd_batches_seek(batches, 0, 0));
    watch_store(loaded);
    ATTEMPT_OK(surd_load_checkpoint("saved", loaded, batches));
    assert_int_equal(surd_batches_epoch(batches), 7);
    watch_store(narrow);
    ATTEMPT_OK(surd_load_weights("saved", narrow));
    expect(surd_store_get(loaded, names[1]), 1, 3, 5, 7, 9);
    expect(surd_store_get(narrow, names[1]), 1, 3, 5, 7, 9);
    surd_batches_free(batches);
    surd_store_free(narrow);
    surd_store_free(loaded);
    surd_store_free(saved);
}

static void checkpoints(void **state) {
    (void)state;
    sweep_writer(checkpoint_and_resume);
    assert_true(sweep(FAULT_PAGES, checkpoint_and_resume) > 0);
    assert_true(sweep(FAULT_READING, checkpoint_and_resume) > 0);
}

/* Models. */

static surd_graph *imported(surd_model *model) {
    surd_graph *graph = surd_graph_new();
    if (surd_import_outputs(surd_import_model(graph, model)) == SURD_OK) return graph;
    surd_graph_free(graph);
    return NULL;
}

static const char *model_path;

static void import_and_run(void) {
    surd_model *model;
    surd_graph *graph;
    surd_tensor *weight;
    ATTEMPT(model = surd_model_open(model_path));
    ATTEMPT(weight = surd_model_read_weight(model, surd_model_weight(model, 0)));
    record_tensor(weight);
    surd_tensor_free(weight);
    ATTEMPT(graph = imported(model));
    surd_model_free(model);
    surd_store *store = surd_store_new(NULL, 0);
    watch_store(store);
    ATTEMPT_OK(surd_store_init(store, graph));
    surd_run *run = start_with(graph, plain);
    assert_ok(surd_store_bind(store, run));
    give(run, "x", ramp(SURD_F32, DIMS(2, 3, 2), 0, 1));
    assert_ok(surd_execute(run, NULL));
    record_tensor(surd_result(run, "y"));
    surd_run_free(run);
    surd_store_free(store);
}

static void onnx_and_graphdef(void **state) {
    (void)state;
    model_path = SAMPLES "shapes.onnx";
    sweep_reader(import_and_run);
    model_path = SAMPLES "graph.pb";
    sweep_reader(import_and_run);
}

static void tune_and_save(void) {
    static const surd_tune_options mended = {.size = sizeof mended,
                                             .train = "g*",
                                             .lora = "h",
                                             .lora_rank = 1,
                                             .tie = "auto",
                                             .untie = "auto"};
    surd_model *model, *tuned;
    surd_graph *graph;
    char *warnings;
    ATTEMPT(model = surd_model_open(SAMPLES "tunable.onnx"));
    ATTEMPT(warnings = surd_model_warnings(model));
    record_text(warnings);
    surd_string_free(warnings);
    ATTEMPT(tuned = surd_model_tune(model, &mended));
    surd_model_free(model);
    ATTEMPT(graph = imported(tuned));
    surd_store *store = surd_store_new(NULL, 1);
    watch_store(store);
    ATTEMPT_OK(surd_store_init(store, graph));
    *(float *)surd_tensor_data(surd_store_get(store, "g.copy1")) = 3;
    record_store(store);

    count_files(true);
    write_bytes("tuned.onnx", "old", 3);
    watch_folder();
    surd_save_model_options options = {.size = sizeof options, .replace = 1, .external_data = 1};
    ATTEMPT_OK(surd_save_model("tuned.onnx", tuned, store, &options));
    record_folder();
    surd_store_free(store);
    surd_graph_free(graph);
    surd_model_free(tuned);
}

static void a_tuned_model(void **state) {
    (void)state;
    sweep_reader(tune_and_save);
    assert_true(sweep(FAULT_DISK, tune_and_save) > 0);
}

int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_and_tables),
        cmocka_unit_test(reads_that_signals_interrupt),
        cmocka_unit_test(a_formulas_columns),
        in_folder(saved_arrays),
        in_folder(a_file_may_be_cut_short_anywhere),
        cmocka_unit_test(a_pipe),
        in_folder(checkpoints),
        cmocka_unit_test(onnx_and_graphdef),
        in_folder(a_tuned_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
