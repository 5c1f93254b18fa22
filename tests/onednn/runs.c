/* Programs with oneDNN beside the same without it. Products are of small whole numbers, so that
 * their order changes no bit. */
#include "api/harness.h"
#include "cpu/onednn/library.h"

#include <dirent.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static uint32_t draw(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

#define PICK(...) ((int64_t[]){__VA_ARGS__})[draw() % COUNT(((int64_t[]){__VA_ARGS__}))]

static float whole(void) { return (float)(draw() % 9) - 4; }

static float from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Any float, with many zeros, denormals, infinities and NaNs of either sign. */
static float any_float(void) {
    uint32_t cleared = (uint32_t)PICK(0, 0, 0, 0, 0x7F800000, 0x7FFFFFFF, 0x007FFFFF);
    return from_bits((draw() & ~cleared) | (draw() % 16 ? 0 : 0x7F800000));
}

static surd_tensor *filled(float (*next)(void), int rank, const int64_t *shape) {
    surd_tensor *tensor = surd_tensor_new(NULL, SURD_F32, rank, shape);
    float *data = surd_tensor_data(tensor);
    for (int64_t i = 0; i < surd_tensor_count(tensor); i++) data[i] = next();
    return tensor;
}

typedef struct {
    const char *text;
    surd_tensor *a, *b;
} example;

static surd_program *compile(const example *e, int threads, bool onednn) {
    surd_graph *g = surd_graph_new();
    surd_input_sized(g, "a", SURD_F32, surd_tensor_rank(e->a), surd_tensor_shape(e->a));
    surd_input_sized(g, "b", SURD_F32, surd_tensor_rank(e->b), surd_tensor_shape(e->b));
    assert_ok(surd_parse(g, e->text, NULL));
    surd_options options = {.size = sizeof options, .threads = threads, .onednn = onednn};
    surd_program *program = surd_compile(g, &options);
    surd_graph_free(g);
    return program;
}

static surd_run *bound_run(const example *e, surd_program *program) {
    surd_run *run = surd_run_new(program);
    assert_ok(surd_bind(run, "a", e->a));
    assert_ok(surd_bind(run, "b", e->b));
    return run;
}

static surd_run *executed(const example *e, int threads, bool onednn) {
    surd_program *program = compile(e, threads, onednn);
    surd_run *run = bound_run(e, program);
    surd_program_free(program);
    assert_ok(surd_execute(run, NULL));
    return run;
}

static void expect_same(const example *e, surd_run *run, surd_run *reference) {
    const surd_tensor *result = surd_result(run, "result");
    const float *got = surd_tensor_data(result);
    const float *want = surd_tensor_data(surd_result(reference, "result"));
    bool signs_count = !strchr(e->text, '@');
    for (int64_t i = 0; i < surd_tensor_count(result); i++) {
        bool is_equal =
            got[i] == want[i] && !(signs_count && !signbit(got[i]) != !signbit(want[i]));
        if (!is_equal && !(isnan(got[i]) && isnan(want[i])))
            fail_msg("%s: element %ld is %a, not %a\n%s", e->text, (long)i, got[i], want[i],
                     surd_run_describe(run, SURD_FORMAT_TEXT));
    }
}

static bool uses_onednn(const surd_run *run) {
    for (size_t i = 0; i < surd_run_kernels(run); i++)
        if (strcmp(surd_run_engine(run, i), "onednn") == 0) return true;
    return false;
}

/* Takes over the tensors, and tells whether oneDNN ran. */
static bool compare(example e, int threads) {
    surd_run *with = executed(&e, threads, true), *without = executed(&e, threads, false);
    expect_same(&e, with, without);
    assert_false(uses_onednn(without));
    bool used = uses_onednn(with);
    surd_run_free(with);
    surd_run_free(without);
    surd_tensor_free(e.a);
    surd_tensor_free(e.b);
    return used;
}

static void roots_and_quotients_keep_every_bit(void **state) {
    (void)state;
    const char *texts[] = {"sqrt(a)", "rsqrt(a)", "a / b", "a / 3", "-7 / a", "a / b[0]"};
    const int64_t counts[] = {2, 7, 33, 1000, 200003};
    for (size_t i = 0; i < COUNT(texts); i++)
        for (size_t k = 0; k < COUNT(counts); k++) {
            example e = {texts[i], filled(any_float, 1, &counts[k]),
                         filled(any_float, 1, &counts[k])};
            if (!compare(e, 1 + (int)k % 3)) fail_msg("oneDNN did not run %s", texts[i]);
        }
}

static void divisors_broadcast_along_any_axes(void **state) {
    (void)state;
    int used = 0;
    for (int turn = 0; turn < 200; turn++) {
        int64_t a[4], b[4];
        for (int i = 0; i < 4; i++) {
            a[i] = PICK(1, 2, 3, 8, 17, 40);
            b[i] = PICK(1, a[i]);
        }
        used += compare((example){"a / b", filled(any_float, 4, a), filled(any_float, 4, b)}, 2);
    }
    assert_true(used > 50);
}

typedef struct {
    char s[64];
} view_text;

/* A matrix of these extents, as a view that may be transposed, padded, stepped or reversed. */
static view_text random_view(const char *name, int64_t *shape) {
    static const char *const slices[] = {":", ":", ":", ":", "1:", "::2", "::-1"};
    const char *slice[4];
    for (int i = 0; i < 4; i++) {
        slice[i] = slices[draw() % 3 ? 0 : draw() % COUNT(slices)];
        if (slice[i] == slices[4]) shape[i] += 1;
        if (slice[i] == slices[5]) shape[i] *= 2;
    }
    int swapped = (int)PICK(-1, -1, 2, 2, 1); /* with the axis after it */
    const char *order = swapped < 0 ? "0, 1, 2, 3" : swapped == 1 ? "0, 2, 1, 3" : "0, 1, 3, 2";
    if (swapped >= 0) {
        int64_t first = shape[swapped];
        shape[swapped] = shape[swapped + 1];
        shape[swapped + 1] = first;
    }
    view_text text;
    (void)snprintf(text.s, sizeof text.s, "transpose(%s, (%s))[%s, %s, %s, %s]", name, order,
                   slice[0], slice[1], slice[2], slice[3]);
    return text;
}

static int64_t random_extent(void) { return PICK(1, 2, 3, 16, 31, 64, 130, 200); }

/* Now and then a value that no product may skip or flush. */
static float whole_or_special(void) {
    return draw() % 2000 ? whole() : from_bits((uint32_t)PICK(0x7F800000, 0x7FC00000));
}

static float denormal(void) { return whole() * 0x1p-149F; }

static void products_of_any_layout_agree(void **state) {
    (void)state;
    enum { TURNS = 250 };
    int used = 0;
    for (int turn = 0; turn < TURNS; turn++) {
        int64_t outer = PICK(1, 1, 2, 3), inner = PICK(1, 1, 2, 5), k = random_extent();
        int64_t a[] = {PICK(1, outer, outer), PICK(1, inner, inner), random_extent(), k};
        int64_t b[] = {PICK(1, outer, outer), PICK(1, inner, inner), k, random_extent()};
        view_text left = random_view("a", a), right = random_view("b", b);
        char text[160];
        (void)snprintf(text, sizeof text, "%s @ %s", left.s, right.s);
        example e = {text, filled(turn % 10 ? whole_or_special : denormal, 4, a),
                     filled(whole_or_special, 4, b)};
        used += compare(e, (int)PICK(1, 2, 3, 7));
    }
    assert_in_range(used, TURNS / 3, TURNS - 1);
}

static example square(const char *text, float (*next)(void)) {
    return (example){text, filled(next, DIMS(200, 200)), filled(whole, DIMS(200, 200))};
}

static void what_it_cannot_do_stays_with_surd(void **state) {
    (void)state;
    const char *texts[] = {
        "sqrt(a) + b",    "sqrt(a[:, ::2])",
        "b[0] / a",       "0 / a",
        "a[:, ::-1] @ b", "astype(astype(a, 'float64') @ astype(b, 'float64'), 'float32')"};
    for (size_t i = 0; i < COUNT(texts); i++)
        if (compare(square(texts[i], whole), 2)) fail_msg("oneDNN ran %s", texts[i]);
}

static void no_product_is_kept_from_it_by_a_chain(void **state) {
    (void)state;
    example e = {"relu(a @ b) @ b", filled(whole, DIMS(20000, 64)), filled(whole, DIMS(64, 64))};
    assert_true(compare(e, 2));
}

static int refuse_stream(sd_dnnl_stream **stream, sd_dnnl_engine *engine, unsigned flags) {
    (void)stream;
    (void)engine;
    (void)flags;
    return 1;
}

static void surd_takes_over_when_it_fails_in_a_run(void **state) {
    (void)state;
    assert_true(compare(square("a @ b", whole), 2));
    sd_dnnl_library working = sd_dnnl;
    sd_dnnl.dnnl_stream_create = refuse_stream;
    bool both = compare(square("a @ b", whole), 2) && compare(square("rsqrt(a)", any_float), 2);
    sd_dnnl = working;
    assert_true(both);
}

static void *execute_often(void *run) {
    for (int i = 0; i < 20; i++)
        if (surd_execute(run, NULL) != SURD_OK) return NULL;
    return run;
}

static void threads_share_a_program(void **state) {
    (void)state;
    example e = square("a @ b", whole);
    surd_program *program = compile(&e, 2, true);
    surd_run *reference = executed(&e, 1, false), *runs[3];
    pthread_t threads[COUNT(runs)];
    for (size_t i = 0; i < COUNT(runs); i++) {
        runs[i] = bound_run(&e, program);
        assert_int_equal(pthread_create(&threads[i], NULL, execute_often, runs[i]), 0);
    }
    for (size_t i = 0; i < COUNT(runs); i++) {
        void *ended;
        pthread_join(threads[i], &ended);
        assert_true(ended && uses_onednn(runs[i]));
        expect_same(&e, runs[i], reference);
        surd_run_free(runs[i]);
    }
    surd_program_free(program);
    surd_run_free(reference);
    surd_tensor_free(e.a);
    surd_tensor_free(e.b);
}

static int threads_alive(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    while (tasks && readdir(tasks)) count++;
    assert_int_equal(tasks ? closedir(tasks) : -1, 0);
    return count;
}

/* It runs first, before anything could have started a thread. */
static void it_starts_no_thread_and_leaves_openmp_as_it_was(void **state) {
    (void)state;
    int before = threads_alive();
    assert_true(compare(square("a @ b", whole), 1));
    if (sd_dnnl.omp_set_num_threads) {
        sd_dnnl.omp_set_num_threads(5);
        assert_true(compare(square("a @ b", whole), 1));
        assert_int_equal(sd_dnnl.omp_get_max_threads(), 5);
    }
    assert_int_equal(threads_alive(), before);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_starts_no_thread_and_leaves_openmp_as_it_was),
        cmocka_unit_test(roots_and_quotients_keep_every_bit),
        cmocka_unit_test(divisors_broadcast_along_any_axes),
        cmocka_unit_test(products_of_any_layout_agree),
        cmocka_unit_test(what_it_cannot_do_stays_with_surd),
        cmocka_unit_test(no_product_is_kept_from_it_by_a_chain),
        cmocka_unit_test(surd_takes_over_when_it_fails_in_a_run),
        cmocka_unit_test(threads_share_a_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
