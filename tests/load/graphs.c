/* Graphs of a million nodes, deep or wide, on a stack that any recursion over them would burst. */
#define _POSIX_C_SOURCE 200809L
#include "api/harness.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SMALL_STACK = 256 << 10 };

static int nodes(void) { return getenv("SURD_TEST_QUICK") ? 20000 : 1000000; }

/* Builds outputs from the scalar x, which is 1. */
typedef struct {
    surd_status (*build)(surd_graph *graph, surd_value *x, double wanted[3]);
    double wanted[3], got[3];
    char error[256];
} trial;

static bool is_listed(char *text) {
    surd_string_free(text);
    return text != NULL;
}

static bool run_graph(trial *t, surd_graph *graph) {
    surd_program *program = surd_compile(graph, NULL);
    surd_run *run = surd_run_new(program);
    surd_tensor *x = surd_tensor_wrap(NULL, &(double){1}, SURD_F64, 0, NULL, NULL);
    bool has_run = surd_bind(run, "x", x) == SURD_OK && surd_execute(run, NULL) == SURD_OK &&
                   is_listed(surd_run_describe(run, SURD_FORMAT_TEXT));
    for (size_t i = 0; has_run && i < COUNT(t->got); i++)
        t->got[i] = *(double *)surd_tensor_data(surd_result(run, surd_program_output(program, i)));
    surd_tensor_free(x);
    surd_run_free(run);
    surd_program_free(program);
    return has_run;
}

static void *try_graph(void *context) {
    trial *t = context;
    surd_graph *graph = surd_graph_new();
    if (t->build(graph, surd_input(graph, "x", SURD_F64, "()"), t->wanted) != SURD_OK ||
        !is_listed(surd_graph_describe(graph, SURD_FORMAT_TEXT)) || !run_graph(t, graph))
        snprintf(t->error, sizeof t->error, "%.200s", surd_last_error());
    surd_graph_free(graph);
    return NULL;
}

static void on_a_small_stack(void **state) {
    trial *t = *state;
    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, SMALL_STACK), 0);
    assert_int_equal(pthread_create(&thread, &attributes, try_graph, t), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    assert_string_equal(t->error, "");
    for (size_t i = 0; i < COUNT(t->got); i++)
        if (t->got[i] != t->wanted[i]) fail_msg("%.17g is not %.17g", t->got[i], t->wanted[i]);
}

/* y is factor * x**2. */
static surd_status differentiate_twice(surd_value *y, surd_value *x, double factor,
                                       double *wanted) {
    wanted[0] = factor, wanted[1] = wanted[2] = 2 * factor;
    surd_value *slope = surd_grad(y, x);
    surd_output("y", y);
    surd_output("slope", slope);
    return surd_output("curvature", surd_grad(slope, x));
}

static surd_status build_chain(surd_graph *graph, surd_value *x, double *wanted) {
    (void)graph;
    surd_value *square = surd_mul(x, x), *y = square;
    for (int i = 0; i < nodes(); i++) y = surd_add(y, square);
    return differentiate_twice(y, x, nodes() + 1, wanted);
}

static surd_status parse_chain(surd_graph *graph, surd_value *x, double *wanted) {
    (void)x;
    char source[256];
    snprintf(source, sizeof source,
             "y = square = x * x\nfor i in range(%d): y = y + square\n"
             "slope = grad(y, x); return y, slope, grad(slope, x)",
             nodes() - 1);
    wanted[0] = nodes(), wanted[1] = wanted[2] = 2 * wanted[0];
    return surd_parse(graph, source, NULL);
}

/* Each link is a kernel of its own, with views and a range check between. */
static surd_status build_kernels(surd_graph *graph, surd_value *x, double *wanted) {
    surd_value *y = surd_broadcast_to(surd_mul(x, x), "(2, 2)");
    surd_value *half = surd_div(surd_broadcast_to(x, "(2, 2)"), surd_add(x, x));
    surd_value *order = surd_argsort(surd_slice(half, "0"), 0, false);
    (void)graph;
    half = surd_stop_gradient(half);
    for (int i = 0; i < nodes() / 100; i++)
        y = surd_take(surd_transpose(surd_matmul(y, half, false, false), 0, NULL), order, 0);
    return differentiate_twice(surd_sum_all(y), x, 4, wanted);
}

static surd_status build_fan(surd_graph *graph, surd_value *x, double *wanted) {
    size_t count = (size_t)nodes() / 20;
    surd_value **parts = calloc(count, sizeof(surd_value *)), *square = surd_mul(x, x);
    if (!parts) return SURD_E_MEMORY;
    for (size_t i = 0; i < count; i++) parts[i] = surd_mul(square, surd_float(graph, (double)i));
    surd_value *y = surd_sum_all(surd_stack(count, parts, 0));
    free((void *)parts);
    return differentiate_twice(y, x, (double)count * (double)(count - 1) / 2, wanted);
}

#define graph_test(builder)                                                                        \
    {                                                                                              \
        .name = #builder, .test_func = on_a_small_stack, .initial_state = &(trial) {               \
            .build = (builder)                                                                     \
        }                                                                                          \
    }

int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {graph_test(build_chain), graph_test(parse_chain),
                                       graph_test(build_kernels), graph_test(build_fan)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
