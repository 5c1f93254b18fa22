/* Tensors of more than 2^31 elements. The input is untouched pages of zeros, but for a few marks,
 * so only one result at a time takes memory. */
#define _GNU_SOURCE
#include "api/harness.h"
#include "io/folder.h"
#include "system/pages.h"

#include <surd/io.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROWS INT64_C(32769)
#define COLUMNS INT64_C(65536)
#define LENGTH (ROWS * COLUMNS)
#define BEYOND ((INT64_C(1) << 31) + 5)

static uint8_t *bytes;
static float *floats;

static void *zeros(size_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    sd_prefer_huge_pages(pages, size);
    return pages;
}

static surd_tensor *marked_floats(int rank, const int64_t *shape) {
    return surd_tensor_wrap(NULL, floats, SURD_F32, rank, shape, NULL);
}

static surd_tensor *marked(int rank, const int64_t *shape) {
    return surd_tensor_wrap(NULL, bytes, SURD_U8, rank, shape, NULL);
}

static surd_run *started(const char *source, surd_tensor *x) {
    surd_graph *graph = surd_graph_new();
    surd_input_sized(graph, "x", surd_tensor_dtype(x), surd_tensor_rank(x), surd_tensor_shape(x));
    assert_ok(surd_parse(graph, source, NULL));
    surd_run *run = start(graph);
    give(run, "x", x);
    return run;
}

static surd_run *executed(const char *source, surd_tensor *x) {
    surd_run *run = started(source, x);
    assert_ok(surd_execute(run, NULL));
    return run;
}

/* The elements at the marks, and then one between them. */
static void expect_marks(const surd_tensor *y, int first, int beyond, int last, int other) {
    assert_int_equal(surd_tensor_count(y), LENGTH);
    assert_int_equal(element(y, 3), first);
    assert_int_equal(element(y, BEYOND), beyond);
    assert_int_equal(element(y, LENGTH - 1), last);
    assert_int_equal(element(y, BEYOND - 1), other);
}

static void expect_result(const char *source, surd_tensor *x, size_t count, const double *numbers) {
    surd_run *run = executed(source, x);
    expect_near(surd_result(run, "result"), 0, count, numbers);
    surd_run_free(run);
}

static void elementwise(void **state) {
    (void)state;
    surd_run *run = executed("x + 1", marked(DIMS(LENGTH)));
    expect_marks(surd_result(run, "result"), 2, 8, 3, 1);
    surd_run_free(run);
}

static void reductions(void **state) {
    (void)state;
    expect_result("sum(float32(x))", marked(DIMS(LENGTH)), NUMBERS(10));
    expect_result("max(x, 1)[-2:]", marked(DIMS(ROWS, COLUMNS)), NUMBERS(0, 7));
    expect_result("max(x, 0)[3:6]", marked(DIMS(ROWS, COLUMNS)), NUMBERS(1, 0, 7));
    /* The count itself is past 32 bits. */
    expect_result("mean(float64(x))", marked(DIMS(LENGTH)), NUMBERS(10. / LENGTH));
}

static void argmax(void **state) {
    (void)state;
    expect_result("argmax(x)", marked(DIMS(LENGTH)), NUMBERS(BEYOND));
}

static void gathers_and_slices(void **state) {
    (void)state;
    expect_result("x[array([3, 2**31 + 5, -1])]", marked(DIMS(LENGTH)), NUMBERS(1, 7, 2));
    expect_result("x[array([0, -1])][:, 3:6]", marked(DIMS(ROWS, COLUMNS)),
                  NUMBERS(1, 0, 0, 0, 0, 7));
    expect_result("x[2**31 + 5 : 2 : -(2**31 + 2)]", marked(DIMS(LENGTH)), NUMBERS(7, 1));
}

static void products(void **state) {
    (void)state;
    surd_tensor *matrix = marked_floats(DIMS(ROWS, COLUMNS));
    expect_result("(x @ float32(arange(65536)))[::32768]", matrix, NUMBERS(3, 35 + 2 * 65535));
    expect_result("x @ x", marked_floats(DIMS(LENGTH)), NUMBERS(54));
}

/* Room for a result of which only the first part and the last two matter. The rest share memory. */
static float *room_for_the_ends(size_t part, size_t parts) {
    int access = PROT_READ | PROT_WRITE, shared = memfd_create("part", 0);
    char *room = zeros(parts * part);
    assert_int_equal(ftruncate(shared, (off_t)part), 0);
    for (char *at = room + part; at < room + (parts - 2) * part; at += part)
        assert_ptr_equal(mmap(at, part, access, MAP_SHARED | MAP_FIXED | MAP_POPULATE, shared, 0),
                         at);
    close(shared);
    return (float *)room;
}

static void cumulative_sums(void **state) {
    (void)state;
    size_t part = 4 << 20, parts = LENGTH * sizeof(float) / part + 1;
    float *sums = room_for_the_ends(part, parts);
    surd_run *run = started("cumsum(x)", marked_floats(DIMS(LENGTH)));
    surd_tensor *y = surd_tensor_wrap(NULL, sums, SURD_F32, DIMS(LENGTH), NULL);
    assert_ok(surd_bind_output(run, "result", y));
    assert_ok(surd_execute(run, NULL));
    expect_marks(y, 1, 8, 10, 1);
    surd_tensor_free(y);
    surd_run_free(run);
    munmap(sums, parts * part);
}

static void copies(void **state) {
    (void)state;
    surd_tensor *x = marked(DIMS(ROWS, COLUMNS));
    surd_tensor *y = surd_tensor_new(NULL, SURD_U8, DIMS(ROWS, COLUMNS));
    assert_ok(surd_tensor_copy(y, x, NULL));
    expect_marks(y, 1, 7, 2, 0);
    surd_tensor_free(x);
    surd_tensor_free(y);
}

static void files(void **state) {
    (void)state;
    surd_tensor *x = marked(DIMS(LENGTH));
    const char *name = "x";
    for (int format = 0; format < 3; format++) {
        assert_ok(format == 0   ? surd_save_npy("saved", x)
                  : format == 1 ? surd_save_npz("saved", 1, &name, &x)
                                : surd_save_safetensors("saved", 1, &name, &x, NULL));
        surd_tensor *y = surd_load("saved", NULL);
        assert_non_null(y);
        expect_marks(y, 1, 7, 2, 0);
        surd_tensor_free(y);
        count_files(true);
    }
    surd_tensor_free(x);
}

int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    bytes = zeros(LENGTH), floats = zeros(LENGTH * sizeof *floats);
    floats[3] = 1, floats[BEYOND] = 7, floats[LENGTH - 1] = 2;
    bytes[3] = 1, bytes[BEYOND] = 7, bytes[LENGTH - 1] = 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(elementwise), cmocka_unit_test(reductions),
        cmocka_unit_test(argmax),      cmocka_unit_test(gathers_and_slices),
        cmocka_unit_test(products),    cmocka_unit_test(cumulative_sums),
        cmocka_unit_test(copies),      in_folder(files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
