/* Ten thousand different shapes leave memory bounded. */
#include "faults/inject.h"
#include "nn/model.h"

#include <stdlib.h>

enum { MOST_ROWS = 100, MOST_COLUMNS = 100 };

static double numbers[MOST_ROWS * MOST_COLUMNS * 3];

static int shape_count(void) { return getenv("SURD_TEST_QUICK") ? 1000 : MOST_ROWS * MOST_COLUMNS; }

/* Each number below 10,000 once, with large and small ones mixed from the start. */
static int64_t scrambled(int index) { return index * 7919 % (MOST_ROWS * MOST_COLUMNS); }

/* Once the cache is full, plans vary in size, but a leak of 32 bytes for each shape would show. */
static void expect_bounded(void (*use_shape)(void *, int), void *context) {
    enum { SETTLED = 500, SLACK = 256 << 10 };
    holdings settled = {0};
    for (int i = 0; i < shape_count(); i++) {
        use_shape(context, i);
        if (i > SETTLED && i + 1 < shape_count()) continue;
        holdings now = holdings_now();
        if (i <= SETTLED) {
            if (now.heap_bytes > settled.heap_bytes) settled.heap_bytes = now.heap_bytes;
            if (now.mapped_bytes > settled.mapped_bytes) settled.mapped_bytes = now.mapped_bytes;
            continue;
        }
        assert_in_range(now.heap_bytes, 1, settled.heap_bytes + SLACK);
        assert_in_range(now.mapped_bytes, 0, settled.mapped_bytes + SLACK);
    }
}

static void run_on_shape(void *run, int index) {
    int64_t rows = scrambled(index) / MOST_COLUMNS + 1,
            columns = scrambled(index) % MOST_COLUMNS + 1;
    give(run, "x", surd_tensor_wrap(NULL, numbers, SURD_F64, DIMS(rows, columns), NULL));
    assert_ok(surd_execute(run, NULL));
    surd_tensor *y = surd_result(run, "y");
    assert_int_equal(surd_tensor_count(y), rows * rows);
    assert_true(element(y, rows * rows - 1) == 2 * (double)columns + 1);
}

static void a_run_its_plans_and_their_code(void **state) {
    (void)state;
    holdings before = holdings_now();
    surd_graph *graph = surd_graph_new();
    surd_input(graph, "x", SURD_F64, "(n, m)");
    assert_ok(surd_parse(graph, "y = (x * x + x) @ x.T + 1; return y", NULL));
    surd_run *run = start_with(graph, (surd_options){.threads = 1});
    expect_bounded(run_on_shape, run);
    surd_run_free(run);
    assert_int_equal(holdings_now().mapped_bytes, before.mapped_bytes);
}

static void step_on_shape(void *trainer, int index) {
    int64_t rows = scrambled(index) + 1;
    surd_tensor *x = surd_tensor_wrap(NULL, numbers, SURD_F64, DIMS(rows, 3), NULL);
    assert_ok(surd_trainer_bind(trainer, "x", x));
    surd_tensor_free(x);
    assert_ok(index % 2 ? surd_trainer_step(trainer) : surd_trainer_evaluate(trainer));
    assert_true(surd_trainer_weight(trainer) == (double)rows);
}

static void a_trainer(void **state) {
    (void)state;
    surd_optimizer optimizer = optimizer_named("sgd");
    surd_options options = {.size = sizeof options, .threads = 1};
    model m = start_model("loss = mean(x @ param(3, dtype=float64))",
                          (surd_trainer_options){.optimizer = &optimizer, .compile = &options});
    expect_bounded(step_on_shape, m.trainer);
    free_model(&m);
}

int main(void) {
    for (size_t i = 0; i < COUNT(numbers); i++) numbers[i] = 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_run_its_plans_and_their_code),
                                       cmocka_unit_test(a_trainer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
