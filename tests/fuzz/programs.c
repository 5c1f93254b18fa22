#include "base/dtype.h"
#include "fuzz/fuzz.h"
#include "internal.h"

#include <surd/tune.h>

enum { MOST_NODES = 1500, MOST_WORK = 2000000, MOST_ELEMENTS = 1 << 16, MOST_NAMES = 16 };

static bool is_float(const surd_value *value) { return sd_is_float(surd_value_dtype(value)); }

static bool differentiate(surd_graph *graph, surd_value *output) {
    surd_value *inputs[MOST_NAMES], *gradients[MOST_NAMES];
    size_t count = 0;
    const char *name;
    for (size_t i = 0; count < MOST_NAMES && (name = surd_graph_input(graph, i)) != NULL; i++)
        if (is_float(surd_graph_find(graph, name))) inputs[count++] = surd_graph_find(graph, name);
    if (!passes(surd_grads(output, NULL, count, inputs, gradients) == SURD_OK)) return false;
    for (size_t i = 0; i < count; i++) {
        const char label[] = {'\1', (char)('a' + i), '\0'};
        if (!passes(surd_output(label, gradients[i]) == SURD_OK)) return false;
    }
    return true;
}

/* Small numbers, which serve as indices and as sizes too. NULL if it would be large. */
static surd_tensor *tensor_for(const surd_value *input, int64_t extent) {
    int64_t shape[SURD_MAX_RANK];
    double count = 1;
    for (int axis = 0; axis < surd_value_rank(input); axis++) {
        shape[axis] = surd_value_dim(input, axis) < 0 ? extent : surd_value_dim(input, axis);
        count *= (double)shape[axis];
    }
    if (count > MOST_ELEMENTS) return NULL;
    surd_dtype dtype = surd_value_dtype(input);
    surd_tensor *tensor = surd_tensor_new(NULL, dtype, surd_value_rank(input), shape);
    char *element = tensor ? surd_tensor_data(tensor) : NULL;
    for (int64_t i = 0; element && i < surd_tensor_count(tensor); i++) {
        double number = is_float(input) ? (double)(i % 7) / 2 - 1 : (double)((i + 1) % 2);
        sd_convert(dtype, element + (size_t)i * surd_dtype_size(dtype), SURD_F64, &number);
    }
    return tensor;
}

static bool bind_inputs(surd_graph *graph, surd_run *run, int64_t extent) {
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(graph, i)) != NULL; i++) {
        if (!surd_program_needs(surd_internal_run_program(run), name)) continue;
        surd_tensor *tensor = tensor_for(surd_graph_find(graph, name), extent);
        bool is_bound = tensor && passes(surd_bind(run, name, tensor) == SURD_OK);
        surd_tensor_free(tensor);
        if (!is_bound) return false;
    }
    return true;
}

static void try_program(surd_graph *graph, surd_program *program, size_t variant) {
    surd_run *run = surd_run_new(program);
    if (passes(run) && bind_inputs(graph, run, (int64_t)(variant / 4 + 2) % 4) &&
        passes(surd_prepare(run) == SURD_OK)) {
        double work = surd_internal_run_work(run);
        if (work >= 0 && work <= MOST_WORK) passes(surd_execute(run, NULL) == SURD_OK);
        if (variant % 8 == 0) surd_string_free(surd_run_describe(run, SURD_FORMAT_TEXT));
    }
    surd_run_free(run);
}

void try_graph(surd_graph *graph, surd_value *output, size_t variant) {
    surd_value *latest = surd_float(graph, 0.5);
    if (!passes(latest && output) || surd_internal_inspect(latest).id > MOST_NODES) return;
    /* Machine code is beyond the sanitizers. */
    surd_options options = {
        .size = sizeof options, .threads = 1, .no_jit = 1, .training = variant % 3 == 0};
    surd_program *program = surd_compile(graph, &options);
    if (!passes(program)) return;
    if (variant % 8 == 0) surd_string_free(surd_graph_describe(graph, SURD_FORMAT_GRAPHVIZ));
    if (variant % 4 && is_float(output) && differentiate(graph, output)) {
        surd_program_free(program);
        program = surd_compile(graph, &options);
    }
    if (passes(program)) try_program(graph, program, variant);
    surd_program_free(program);
}

static void write_back(const surd_model *model, const surd_graph *graph) {
    surd_store *store = surd_store_new(NULL, 0);
    surd_save_model_options options = {.size = sizeof options, .replace = 1};
    if (passes(surd_store_init(store, graph) == SURD_OK) &&
        passes(surd_save_model("copy", model, store, &options) == SURD_OK)) {
        surd_model *copy = surd_model_open("copy");
        require(copy || surd_last_status() == SURD_E_MEMORY, "a written model does not open");
        surd_model_free(copy);
    }
    surd_store_free(store);
}

static void try_import(surd_model *model, size_t variant) {
    surd_graph *graph = surd_graph_new();
    surd_import *import = surd_import_model(graph, model);
    const char *output = surd_model_output(model, 0);
    if (passes(import && surd_import_outputs(import) == SURD_OK) && output) {
        if (variant % 5 < 2) write_back(model, graph);
        try_graph(graph, surd_import_value(import, output), variant);
    }
    surd_graph_free(graph);
}

void try_model(const char *path, size_t variant) {
    static const surd_tune_options tunings[] = {
        {.size = sizeof *tunings},
        {.size = sizeof *tunings, .lora = "*", .lora_rank = 2},
        {.size = sizeof *tunings, .untie = "auto"},
        {.size = sizeof *tunings, .tie = "auto"}};
    surd_model *model = surd_model_open(path);
    if (!passes(model)) return;
    const char *name;
    for (size_t i = 0; i < MOST_NAMES && (name = surd_model_weight(model, i)) != NULL; i++)
        try_tensor(surd_model_read_weight(model, name));
    surd_string_free(surd_model_warnings(model));
    surd_model *tuned = variant % 5 ? NULL : surd_model_tune(model, &tunings[variant / 5 % 4]);
    try_import(tuned ? tuned : model, variant);
    surd_model_free(tuned);
    surd_model_free(model);
}
