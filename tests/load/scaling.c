/* At ten times the size, work and memory are about ten times larger. Work is the basic blocks that
 * a copy of the core executes, which is the same in every run, however busy the machine. */
#include "api/harness.h"
#include "base/string.h"
#include "faults/inject.h"

#include <stdlib.h>

static int64_t blocks;

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler chooses this name */
void __sanitizer_cov_trace_pc(void);
void __sanitizer_cov_trace_pc(void) { blocks++; }
/* NOLINTEND(bugprone-reserved-identifier) */

/* A program over x, of shape (n, 4). Its parts come in this order, and `line` and `item` many
 * times. */
typedef struct {
    const char *first, *line, *last, *item, *end;
    bool trains, grows_rows;
} family;

enum { BUILDING, COMPILING, BINDING, PREPARING, RUNNING, DESCRIBING, STAGES };
static const char *const stage_names[STAGES] = {"building",  "compiling", "binding",
                                                "preparing", "running",   "describing"};

typedef struct {
    int64_t work[STAGES], bytes;
} cost;

static void end_stage(cost *spent, int stage) {
    spent->work[stage] += blocks;
    blocks = 0;
}

/* Each '#' becomes the number. */
static void append_each(sd_string *text, const char *pattern, int count) {
    for (int i = 0; pattern && i < count; i++)
        for (const char *at = pattern; *at; at++)
            *at == '#' ? sd_string_printf(text, "%d", i) : sd_string_append(text, at, 1);
}

static char *source_of(const family *f, int size) {
    sd_string text = {0};
    append_each(&text, f->first, 1);
    append_each(&text, f->line, size);
    append_each(&text, f->last, 1);
    append_each(&text, f->item, size);
    append_each(&text, f->end, 1);
    return sd_string_finish(&text);
}

static const surd_options options = {.size = sizeof options, .threads = 1, .no_jit = 1};

static void use_run(surd_run *run, cost *spent) {
    end_stage(spent, BINDING);
    assert_ok(surd_prepare(run));
    end_stage(spent, PREPARING);
    assert_ok(surd_execute(run, NULL));
    end_stage(spent, RUNNING);
    char *text = surd_run_describe(run, SURD_FORMAT_TEXT);
    assert_non_null(text);
    surd_string_free(text);
    end_stage(spent, DESCRIBING);
}

static void evaluate(surd_graph *graph, surd_store *store, surd_tensor *x, cost *spent) {
    assert_ok(surd_store_init(store, graph));
    surd_program *program = surd_compile(graph, &options);
    surd_run *run = surd_run_new(program);
    end_stage(spent, COMPILING);
    assert_ok(surd_store_bind(store, run));
    assert_ok(surd_bind(run, "x", x));
    use_run(run, spent);
    assert_ok(surd_store_bind(store, run));
    assert_ok(surd_execute(run, NULL));
    end_stage(spent, RUNNING);
    surd_run_free(run);
    surd_program_free(program);
}

static void train(surd_value *loss, surd_store *store, surd_tensor *x, cost *spent) {
    surd_optimizer optimizer = {.size = sizeof optimizer};
    assert_ok(surd_optimizer_defaults(&optimizer, "adam"));
    optimizer.clip_norm = 1;
    surd_trainer_options training = {
        .size = sizeof training, .optimizer = &optimizer, .compile = &options};
    surd_trainer *trainer = surd_trainer_new(loss, store, &training);
    end_stage(spent, COMPILING);
    assert_ok(surd_trainer_bind(trainer, "x", x));
    use_run(surd_trainer_run(trainer), spent);
    assert_ok(surd_trainer_step(trainer));
    end_stage(spent, RUNNING);
    surd_trainer_free(trainer);
}

static cost cost_of(const family *f, int size) {
    char *source = source_of(f, size);
    surd_tensor *x = ramp(SURD_F32, DIMS(f->grows_rows ? 100 * size : 4, 4), 0, 1e-6);
    int64_t before = heap_bytes_held();
    heap_bytes_peak();
    cost spent = {0};
    blocks = 0;

    surd_graph *graph = surd_graph_new();
    surd_store *store = surd_store_new(NULL, 0);
    surd_input(graph, "x", SURD_F32, "(n, 4)");
    surd_scope *scope = surd_scope_new(graph);
    assert_ok(surd_scope_parse(scope, source, NULL));
    const char *name;
    for (size_t i = 0; (name = surd_scope_returned(scope, i)) != NULL; i++)
        assert_ok(surd_output(name, surd_scope_value(scope, name)));
    end_stage(&spent, BUILDING);
    surd_string_free(surd_graph_describe(graph, SURD_FORMAT_TEXT));
    end_stage(&spent, DESCRIBING);
    if (f->trains)
        train(surd_scope_value(scope, surd_scope_returned(scope, 0)), store, x, &spent);
    else
        evaluate(graph, store, x, &spent);
    spent.bytes = heap_bytes_peak() - before;

    surd_scope_free(scope);
    surd_store_free(store);
    surd_graph_free(graph);
    surd_tensor_free(x);
    sd_free(source);
    return spent;
}

/* Quadratic growth would make the factors 100. Sorting and arrays that double make them more than
 * 10. So would a smaller size, at which a chain still fits in one kernel. A stage that takes less
 * than a hundredth of the work may be in any phase of its growth. */
static void grows_in_proportion(void **state) {
    enum { MOST_WORK = 14, MOST_MEMORY = 14 };
    const char *asked = getenv("SURD_TEST_SIZE");
    int size = asked ? (int)strtol(asked, NULL, 10) : 1000;
    cost small = cost_of(*state, size), large = cost_of(*state, 10 * size);
    int64_t total = 0;
    for (int stage = 0; stage < STAGES; stage++) total += large.work[stage];
    bool is_linear = large.bytes <= MOST_MEMORY * small.bytes;
    for (int stage = 0; stage < STAGES; stage++) {
        assert_true(small.work[stage] > 0);
        print_message("%s %.1f, ", stage_names[stage],
                      (double)large.work[stage] / (double)small.work[stage]);
        is_linear &= large.work[stage] <= MOST_WORK * small.work[stage] + total / 100;
    }
    print_message("memory %.1f\n", (double)large.bytes / (double)small.bytes);
    assert_true(is_linear);
}

static family elementwise_chain = {
    .first = "y = x\n", .line = "y = sin(y) * x + #\n", .last = "grad(y, x)"};
static family chain_of_kernels = {
    .first = "y = x\n", .line = "y = softmax(y @ y.T @ x)\n", .last = "grad(y * x, x)"};
static family chain_of_views = {
    .first = "y = x\n", .line = "y = (y.T + #).reshape(4, -1)[::-1]\n", .last = "grad(y * y, x)"};
static family outputs = {.line = "v# = sum(x * #)\n", .last = "return x", .item = ", v#"};
static family terms = {
    .line = "v# = sin(x * #)\n", .last = "grad(x", .item = " + v#", .end = ", x)"};
static family pieces = {
    .line = "v# = x * #\n", .last = "y = concat([x", .item = ", v#", .end = "]); grad(y * y, x)"};
static family slices = {.first = "t = broadcast_to(x[0], (10**5, 4)) * 2\n",
                        .line = "v# = t[#] ** 2\n",
                        .last = "grad(x[0]",
                        .item = " + v#",
                        .end = ", x)"};
static family gathers = {
    .first = "i = argsort(x[0]); y = x\n", .line = "y = y[i] * x\n", .last = "grad(y, x)"};
static family constants = {.first = "y = x\n", .line = "y = y + sin(arange(4) + #)\n", .last = "y"};
static family updated_state = {.line = "s# = state(4); update(s#, s# + x[0])\n", .last = "x + 1"};
static family layers = {
    .first = "y = x\n", .line = "y = tanh(y @ param((4, 4)))\n", .last = "mean(y)", .trains = true};
static family parameters = {
    .line = "p# = param(4)\n", .last = "mean(x", .item = " + x * p#", .end = ")", .trains = true};
static family a_gradient_for_each_term = {
    .first = "y = x\n", .line = "y = y + grad(sin(x * #), x)\n", .last = "y"};
static family rows = {.last = "h = softmax(x @ param((4, 4))); mean(cumsum(h, 0) * sort(x, 0))",
                      .trains = true,
                      .grows_rows = true};

#define family_test(f)                                                                             \
    { .name = #f, .test_func = grows_in_proportion, .initial_state = &(f) }

int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        family_test(elementwise_chain),
        family_test(chain_of_kernels),
        family_test(chain_of_views),
        family_test(outputs),
        family_test(terms),
        family_test(pieces),
        family_test(slices),
        family_test(gathers),
        family_test(constants),
        family_test(updated_state),
        family_test(layers),
        family_test(parameters),
        family_test(a_gradient_for_each_term),
        family_test(rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
