/* Eight threads run one program on changing shapes, for SURD_TEST_SECONDS or else one second. */
#define _POSIX_C_SOURCE 200809L
#include "api/harness.h"
#include "system/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { THREADS = 8, WIDTH = 32, SHAPES = 12, MOST_ROWS = 3000 };

/* Its numbers are whole and small, so every order of summing gives the same. */
static const char source[] = "h = relu(x @ w)\n"
                             "dw = grad(sum(h), w)\n"
                             "update(total, total + sum(h))\n"
                             "return dw, cumsum(max(h, 1))[-1]";

static double xs[MOST_ROWS + THREADS][WIDTH], ws[WIDTH][WIDTH];

typedef struct {
    double sum, maxima, dw[WIDTH][WIDTH];
} answer;

static answer answers[THREADS][SHAPES];

/* From one row to as many as the pool shares out. */
static int rows_of(int shape) { return shape == 0 ? MOST_ROWS : shape * shape * shape; }

static void add_row(answer *a, const double *x) {
    double most = 0;
    for (int j = 0; j < WIDTH; j++) {
        double h = 0;
        for (int k = 0; k < WIDTH; k++) h += x[k] * ws[k][j];
        for (int k = 0; h > 0 && k < WIDTH; k++) a->dw[k][j] += x[k];
        a->sum += h > 0 ? h : 0;
        most = h > most ? h : most;
    }
    a->maxima += most;
}

/* Each thread's rows start at its own number. */
static void work_out_answers(void) {
    unsigned seed = 1;
    for (size_t i = 0; i < COUNT(xs); i++)
        for (int k = 0; k < WIDTH; k++) xs[i][k] = rand_r(&seed) % 7 - 3;
    for (int k = 0; k < WIDTH; k++)
        for (int j = 0; j < WIDTH; j++) ws[k][j] = rand_r(&seed) % 5 - 2;
    for (int t = 0; t < THREADS; t++)
        for (int shape = 0; shape < SHAPES; shape++)
            for (int i = 0; i < rows_of(shape); i++) add_row(&answers[t][shape], xs[t + i]);
}

typedef struct {
    surd_program *program;
    surd_tensor *w;
    int64_t deadline;
    unsigned number;
    long runs, wrong;
} caller;

static bool bind_own(surd_run *run, const char *name, void *data, int rank, const int64_t *shape) {
    surd_tensor *tensor = surd_tensor_wrap(NULL, data, SURD_F64, rank, shape, NULL);
    surd_status status = surd_bind(run, name, tensor);
    surd_tensor_free(tensor);
    return status == SURD_OK;
}

static bool runs_rightly(const caller *c, surd_run *run, int shape, const double *total) {
    const answer *wanted = &answers[c->number][shape];
    double before = *total;
    if (!bind_own(run, "x", xs[c->number], DIMS(rows_of(shape), WIDTH)) ||
        surd_execute(run, NULL) != SURD_OK)
        return false;
    const double *dw = surd_tensor_data(surd_result(run, "dw"));
    const double *maxima = surd_tensor_data(surd_result(run, surd_program_output(c->program, 1)));
    for (int i = 0; i < WIDTH * WIDTH; i++)
        if (dw[i] != wanted->dw[i / WIDTH][i % WIDTH]) return false;
    return *maxima == wanted->maxima && *total == before + wanted->sum;
}

/* Runs come and go too, and each meets an error of its own on the way. */
static void *call_until_the_deadline(void *context) {
    caller *c = context;
    unsigned seed = c->number;
    do {
        double total = 0;
        surd_run *run = surd_run_new(c->program);
        c->wrong +=
            surd_bind(run, "w", c->w) != SURD_OK || !bind_own(run, "total", &total, 0, NULL);
        c->wrong += surd_execute(run, NULL) != SURD_E_NAME || surd_last_status() != SURD_E_NAME;
        for (int i = 0; i < SHAPES; i++, c->runs++)
            c->wrong += !runs_rightly(c, run, rand_r(&seed) % SHAPES, &total);
        surd_run_free(run);
    } while (sd_nanoseconds() < c->deadline);
    return NULL;
}

/* The cache is too small for all the shapes, so plans go while others still run them. */
static surd_program *compiled(void) {
    surd_graph *graph = surd_graph_new();
    surd_input(graph, "x", SURD_F64, "(n, k)");
    surd_input(graph, "w", SURD_F64, "(k, k)");
    surd_state(graph, "total", SURD_F64, "()");
    assert_ok(surd_parse(graph, source, NULL));
    surd_options options = {.size = sizeof options, .threads = 3, .plan_cache = SHAPES - 3};
    surd_program *program = surd_compile(graph, &options);
    assert_non_null(program);
    surd_graph_free(graph);
    return program;
}

static void eight_threads_get_right_results(void **state) {
    (void)state;
    const char *seconds = getenv("SURD_TEST_SECONDS");
    work_out_answers();
    caller callers[THREADS], shared = {.program = compiled()};
    shared.w = surd_tensor_wrap(NULL, ws, SURD_F64, DIMS(WIDTH, WIDTH), NULL);
    shared.deadline = sd_nanoseconds() + (int64_t)(1e9 * (seconds ? strtod(seconds, NULL) : 1));
    pthread_t threads[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        callers[i] = shared;
        callers[i].number = i;
        assert_int_equal(pthread_create(&threads[i], NULL, call_until_the_deadline, &callers[i]),
                         0);
    }
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        shared.runs += callers[i].runs;
        shared.wrong += callers[i].wrong;
    }
    print_message("%ld runs\n", shared.runs);
    assert_int_equal(shared.wrong, 0);
    surd_tensor_free(shared.w);
    surd_program_free(shared.program);
}

static int64_t nanoseconds_of(clockid_t clock) {
    struct timespec time;
    assert_int_equal(clock_gettime(clock, &time), 0);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static int64_t time_of_other_threads(void) {
    return nanoseconds_of(CLOCK_PROCESS_CPUTIME_ID) - nanoseconds_of(CLOCK_THREAD_CPUTIME_ID);
}

/* Workers spin a little first, which on a busy machine may be late. One that spun on, or woke each
 * millisecond, would never leave a quiet stretch. */
static void idle_workers_use_no_processor(void **state) {
    (void)state;
    enum { WORKERS = 16, STRETCH = 200000000, QUIET = STRETCH / 400, PATIENCE = 50 };
    surd_graph *graph = surd_graph_new();
    surd_output("y", surd_sin(surd_input(graph, "x", SURD_F64, "(n,)")));
    surd_run *run = start_with(graph, (surd_options){.threads = WORKERS});
    give(run, "x", ramp(SURD_F64, DIMS(1 << 20), 0, 1));
    assert_ok(surd_execute(run, NULL));
    int64_t used, stretches = 0;
    do {
        assert_true(stretches++ < PATIENCE);
        used = time_of_other_threads();
        nanosleep(&(struct timespec){.tv_nsec = STRETCH}, NULL);
    } while (time_of_other_threads() - used > QUIET);
    surd_run_free(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(eight_threads_get_right_results),
                                       cmocka_unit_test(idle_workers_use_no_processor)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
