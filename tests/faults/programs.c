/* Building, parsing, differentiating, compiling, running, describing and profiling. */
#include "faults/sweep.h"

static const surd_options one_thread = {.size = sizeof one_thread, .threads = 1};

/* A graph keeps its first error, so it is built anew. The others are used again. */
static surd_graph *built(surd_status (*build)(surd_graph *)) {
    surd_graph *graph = surd_graph_new();
    if (graph && build(graph) == SURD_OK) return graph;
    surd_graph_free(graph);
    return NULL;
}

static surd_run *started(surd_status (*build)(surd_graph *), const surd_options *options) {
    surd_graph *graph;
    surd_program *program;
    surd_run *run;
    ATTEMPT(graph = built(build));
    ATTEMPT(program = surd_compile(graph, options));
    ATTEMPT(run = surd_run_new(program));
    surd_graph_free(graph);
    surd_program_free(program);
    return run;
}

/* It has a symbolic shape, folding, fusion, a dot, a pad, state and outputs. */
static surd_status build_step(surd_graph *g) {
    surd_value *x = surd_input(g, "x", SURD_F64, "(n, 4)");
    surd_value *w = surd_state(g, "w", SURD_F64, "(4, 4)");
    surd_value *h = surd_softmax(surd_matmul(surd_slice(x, "1:"), w, false, true), -1);
    surd_value *loss = surd_label(surd_mean_all(surd_pow(h, surd_sqrt(surd_float(g, 2)))), "loss");
    surd_update(w, surd_sub(surd_transpose(w, 0, NULL), surd_grad(loss, w)));
    surd_output("dx", surd_grad(loss, x));
    return surd_output("loss", loss);
}

/* The second shape needs more memory, and drives the first one's plan from the cache. */
static void step_with_state(void) {
    surd_run *run = started(
        build_step, &(surd_options){.size = sizeof(surd_options), .threads = 1, .plan_cache = 1});
    surd_tensor *w = give(run, "w", ramp(SURD_F64, DIMS(4, 4), 0, 0.01));
    watch_tensor(w);
    for (int rows = 3; rows <= 30; rows *= 10) {
        give(run, "x", ramp(SURD_F64, DIMS(rows, 4), 0, 0.1));
        ATTEMPT_OK(surd_execute(run, NULL));
        record_tensor(surd_result(run, "dx"));
    }
    surd_tensor *kept = surd_tensor_retain(surd_result(run, "loss"));
    ATTEMPT_OK(surd_execute(run, NULL));
    record_tensor(kept);
    record_tensor(w);
    surd_tensor_free(kept);
    surd_run_free(run);
}

static void a_program_with_state(void **state) {
    (void)state;
    sweep_memory(step_with_state);
}

static void refused_executable_memory_is_done_without(void **state) {
    (void)state;
    surd_run *run = start(built(build_step));
    give(run, "w", ramp(SURD_F64, DIMS(4, 4), 0, 0.01));
    give(run, "x", ramp(SURD_F64, DIMS(3, 4), 0, 0.1));
    assert_ok(surd_prepare(run));
    int64_t with_code = holdings_now().mapped_bytes;
    surd_run_free(run);
    if (with_code > holdings_now().mapped_bytes)
        assert_int_equal(sweep(FAULT_PAGES, step_with_state), 0);
}

static void describe_and_profile(void) {
    surd_graph *graph = built(build_step);
    char *text;
    for (surd_format format = SURD_FORMAT_TEXT; format <= SURD_FORMAT_GRAPHVIZ; format++) {
        ATTEMPT(text = surd_graph_describe(graph, format));
        record_text(text);
        surd_string_free(text);
    }
    surd_run *run = start_with(graph, one_thread);
    give(run, "x", ramp(SURD_F64, DIMS(9, 4), 0, 0.1));
    surd_tensor *w = give(run, "w", ramp(SURD_F64, DIMS(4, 4), 0, 0.01));
    watch_tensor(w);
    assert_ok(surd_prepare(run));
    for (surd_format format = SURD_FORMAT_TEXT; format <= SURD_FORMAT_GRAPHVIZ; format++) {
        ATTEMPT(text = surd_run_describe(run, format));
        record_text(text);
        surd_string_free(text);
    }
    surd_profile_options options = {.size = sizeof options, .repeat = 2, .no_limits = 1};
    surd_profile *profile;
    ATTEMPT(profile = surd_run_profile(run, &options));
    record_text(surd_profile_at(profile, 0)->summary);
    record_tensor(w);
    ATTEMPT(text = surd_profile_table(profile));
    surd_string_free(text);
    ATTEMPT(text = surd_profile_trace(profile));
    surd_string_free(text);
    surd_profile_free(profile);
    surd_run_free(run);
}

static void listings_and_profiles(void **state) {
    (void)state;
    sweep_memory(describe_and_profile);
}

/* A program over the input x, whose output is `result`. */
static const struct sample {
    const char *source, *declared;
    surd_dtype dtype;
    int rank;
    int64_t shape[4];
    const char *plan; /* a part of it, which shows that the sample does what it is here for */
} * sample;

static surd_status build_sample(surd_graph *g) {
    surd_input(g, "x", sample->dtype, sample->declared);
    return surd_parse(g, sample->source, NULL);
}

static void run_sample(void) {
    surd_run *run = started(build_sample, &one_thread);
    give(run, "x", ramp(sample->dtype, sample->rank, sample->shape, 0.5, 1. / 64));
    ATTEMPT_OK(surd_execute(run, NULL));
    record_tensor(surd_result(run, "result"));
    if (sample->plan && !call_refused()) {
        char *plan = surd_run_describe(run, SURD_FORMAT_TEXT);
        expect_text(plan, sample->plan);
        surd_string_free(plan);
    }
    surd_run_free(run);
}

static void sweep_sample(void **state) {
    sample = *state;
    sweep_memory(run_sample);
}

static struct sample chain = {
    .source = "(x.T @ abs(x @ float32(arange(384)).reshape(24, 16).T)).T",
    .declared = "(4000, 16)",
    .dtype = SURD_F32,
    .rank = 2,
    .shape = {4000, 16},
    .plan = "chain of kernels",
};

static struct sample indexing = {
    .source = "i = argsort(x[:2, 0]); a, b = split(x[i, [0, 1], None] * x[i], 2, 1)\n"
              "y = pad(concat([sort(a), b[:, :1]], 1), 1, 'wrap')\n"
              "grad(sum(cumsum(y[1:] * y[:-1])), x)[argmax(i), 0]",
    .declared = "(n, 4)",
    .dtype = SURD_F64,
    .rank = 2,
    .shape = {2, 4},
};

static struct sample rules_and_draws = {
    .source = "def back(a, y, dy): return dy * y\n"
              "f = custom_gradient(tril, back)\n"
              "y = einsum('ii,ij,j', f(x), normal((3, 3), key=1), arange(3))\n"
              "grad(grad(y, x), x)",
    .declared = "(3, 3)",
    .dtype = SURD_F64,
    .rank = 2,
    .shape = {3, 3},
};

static struct sample higher_derivatives = {
    .source = "y = x\n"
              "for i in range(2): y = y * x + i\n"
              "hvp(sum(y), x, x) + jvp(y, x) + hessian(sum(y), x)[0] + jacobian(y, x)[1]",
    .declared = "(2,)",
    .dtype = SURD_F64,
    .rank = 1,
    .shape = {2},
};

static struct sample convolutions = {
    .source = "w = broadcast_to(x[0, :, None, :3, :3], (24, 24, 3, 3)) / 64\n"
              "y = conv_transpose2d(max_pool2d(relu(conv2d(x, w)), 2), w, stride=2)\n"
              "sum(grad(avg_pool2d(y, 2, ceil_mode=True), w))",
    .declared = "(n, 24, h, h)",
    .dtype = SURD_F32,
    .rank = 4,
    .shape = {1, 24, 10, 10},
};

static struct sample symbolic_sizes = {
    .source = "n = x.shape[0]\n"
              "x.reshape(n // 2, -1)[1 : n // 2 - 1].reshape(-1) * arange(2 * (n - 4))",
    .declared = "(2 * k, 2)",
    .dtype = SURD_F32,
    .rank = 2,
    .shape = {8, 2},
};

#define sample_test(which)                                                                         \
    { .name = #which, .test_func = sweep_sample, .initial_state = &(which) }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_with_state),
        cmocka_unit_test(refused_executable_memory_is_done_without),
        cmocka_unit_test(listings_and_profiles),
        sample_test(chain),
        sample_test(indexing),
        sample_test(rules_and_draws),
        sample_test(higher_derivatives),
        sample_test(convolutions),
        sample_test(symbolic_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
