#include "support.h"

#include "base/dtype.h"
#include "base/string.h"

#include <stdio.h>
#include <string.h>

surd_graph *graph_with_inputs(void) {
    surd_graph *graph = surd_graph_new();
    surd_input(graph, "x", SURD_F64, "(3,)");
    surd_input(graph, "m", SURD_F64, "(2, 3)");
    surd_state(graph, "s", SURD_F64, "(n,)");
    assert_non_null(surd_input(graph, "k", SURD_I64, "()"));
    return graph;
}

static void bind_input(surd_run *run, const char *name, void *data, surd_dtype dtype, int rank,
                       const int64_t *shape) {
    surd_tensor *tensor = surd_tensor_wrap(NULL, data, dtype, rank, shape, NULL);
    assert_ok(surd_bind(run, name, tensor));
    surd_tensor_free(tensor);
}

static void print_tensor(sd_string *out, const surd_tensor *tensor) {
    char data[512];
    size_t count = (size_t)surd_tensor_count(tensor);
    size_t size = surd_dtype_size(surd_tensor_dtype(tensor));
    assert_true(count * size <= sizeof data);
    assert_ok(surd_tensor_read(tensor, data, count * size));
    bool bracketed = surd_tensor_rank(tensor) > 0;
    sd_string_printf(out, "%s", bracketed ? "[" : "");
    for (size_t i = 0; i < count; i++)
        sd_string_printf(out, "%s%.15g", i ? " " : "",
                         sd_to_double(surd_tensor_dtype(tensor), data + i * size));
    sd_string_printf(out, "%s", bracketed ? "]" : "");
}

const char *outputs_of(surd_graph *graph) {
    static double numbers[] = {1, 2, 3, 4, 5, 6}, squares[] = {4, 9};
    static int64_t two = 2;
    static char text[1024];
    surd_program *program = surd_compile(graph, NULL);
    surd_run *run = surd_run_new(program);
    bind_input(run, "x", numbers, SURD_F64, 1, (int64_t[]){3});
    bind_input(run, "m", numbers, SURD_F64, 2, (int64_t[]){2, 3});
    bind_input(run, "s", squares, SURD_F64, 1, (int64_t[]){2});
    bind_input(run, "k", &two, SURD_I64, 0, NULL);
    assert_ok(surd_execute(run, NULL));
    sd_string out = {0};
    const char *name;
    for (size_t i = 0; (name = surd_program_output(program, i)) != NULL; i++) {
        sd_string_printf(&out, "%s%s=", i ? " " : "", name);
        print_tensor(&out, surd_result(run, name));
    }
    char *finished = sd_string_finish(&out);
    assert_non_null(finished);
    snprintf(text, sizeof text, "%s", finished);
    sd_free(finished);
    surd_run_free(run);
    surd_program_free(program);
    surd_graph_free(graph);
    return text;
}

void expect_outputs(const char *source, const char *outputs) {
    surd_graph *graph = graph_with_inputs();
    assert_ok(surd_parse(graph, source, NULL));
    const char *got = outputs_of(graph);
    if (strcmp(got, outputs) != 0) fail_msg("%.200s\ngave %s, not %s", source, got, outputs);
}

void expect_error(const char *source, surd_status status, const char *message) {
    surd_graph *graph = graph_with_inputs();
    surd_status got = surd_parse(graph, source, NULL);
    if (got != status) fail_msg("%.200s\ngave status %d: %s", source, got, surd_last_error());
    expect_text(surd_last_error(), message);
    assert_null(surd_compile(graph, NULL));
    expect_text(surd_graph_error(graph), message);
    surd_graph_free(graph);
}
