/* run_graph MODEL OUTPUT... -- FILE...
 *
 * Compiles a model once, with its unknown dimensions as symbols, and replaces each .npz file of
 * inputs with the outputs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <surd/import.h>
#include <surd/io.h>

static void require(bool holds) {
    if (holds) return;
    fprintf(stderr, "%s\n", surd_last_error());
    exit(EXIT_FAILURE);
}

static void run_file(surd_run *run, const char *path, size_t count, const char *const *outputs) {
    surd_archive *inputs = surd_archive_open(path);
    require(inputs);
    const char *name;
    for (size_t i = 0; (name = surd_archive_name(inputs, i)) != NULL; i++) {
        surd_tensor *tensor = surd_archive_read(inputs, name);
        require(surd_bind(run, name, tensor) == SURD_OK);
        surd_tensor_free(tensor);
    }
    surd_archive_free(inputs);
    surd_tensor **results = (surd_tensor **)calloc(count, sizeof(surd_tensor *));
    require(results && surd_execute(run, NULL) == SURD_OK);
    for (size_t i = 0; i < count; i++) results[i] = surd_result(run, outputs[i]);
    require(surd_save_npz(path, count, outputs, results) == SURD_OK);
    free((void *)results);
}

int main(int count, char **arguments) {
    require(count > 2);
    surd_graph *graph = surd_graph_new();
    surd_model *model = surd_model_open(arguments[1]);
    surd_import *import = surd_import_model(graph, model);
    surd_model_free(model);
    int end = 2;
    for (; end < count && strcmp(arguments[end], "--") != 0; end++)
        require(surd_output(arguments[end], surd_import_value(import, arguments[end])) == SURD_OK);

    require(end > 2);
    surd_program *program = surd_compile(graph, NULL);
    surd_run *run = surd_run_new(program);
    surd_store *store = surd_store_new(NULL, 0);
    require(surd_store_init(store, graph) == SURD_OK && surd_store_bind(store, run) == SURD_OK);
    for (int i = end + 1; i < count; i++)
        run_file(run, arguments[i], (size_t)end - 2, (const char *const *)arguments + 2);
    surd_run_free(run);
    surd_store_free(store);
    surd_program_free(program);
    surd_graph_free(graph);
    return EXIT_SUCCESS;
}
