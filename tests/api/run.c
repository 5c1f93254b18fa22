/* Running programs: bindings, shapes that are settled late, state and threads. */
#include "api/harness.h"

#include <pthread.h>
#include <string.h>

static surd_run *start_doubling(const char *shape) {
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, shape);
    surd_output("y", surd_add(x, x));
    return start(g);
}

static surd_tensor *execute(surd_run *run, const char *output) {
    assert_ok(surd_execute(run, NULL));
    return surd_result(run, output);
}

static void bad_bindings_are_refused_and_leave_nothing_stale(void **state) {
    (void)state;
    surd_run *run = start_doubling("(n, 2)");
    assert_null(surd_result(run, "typo"));
    assert_null(surd_result(run, "y"));
    expect_text(surd_last_error(), "has not been prepared");
    expect_error(surd_execute(run, NULL), SURD_E_NAME, "the input 'x' is not bound");
    surd_tensor *good = ramp(SURD_F64, DIMS(1, 2), 1, 1), *wide = ramp(SURD_F64, DIMS(1, 3), 1, 1);
    surd_tensor *single = ramp(SURD_F32, DIMS(1, 2), 1, 1);
    expect_error(surd_bind(run, "z", good), SURD_E_NAME, "no input 'z'");
    expect_error(surd_bind(run, "x", single), SURD_E_TYPE,
                 "float64 (n, 2), but the tensor is float32");
    assert_ok(surd_bind(run, "x", good));
    expect(execute(run, "y"), 2, 4);
    expect_error(surd_bind(run, "x", wide), SURD_E_SHAPE, "(1, 3)");
    expect_error(surd_execute(run, NULL), SURD_E_NAME, "not bound");
    assert_null(surd_result(run, "y"));
    assert_ok(surd_bind(run, "x", good));
    expect(execute(run, "y"), 2, 4);
    surd_tensor_free(good);
    surd_tensor_free(wide);
    surd_tensor_free(single);
    surd_run_free(run);
}

static void symbols_are_solved_and_checked(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *edges = surd_input(g, "edges", SURD_F64, "(2 * n + 1,)");
    surd_value *weights = surd_input(g, "weights", SURD_F64, "(n,)");
    surd_input(g, "unused", SURD_F64, "(m,)");
    surd_output("y",
                surd_mul(surd_mul(surd_slice(edges, "1:n + 1"), weights), surd_size(edges, 0)));
    surd_run *run = start(g);
    give(run, "edges", ramp(SURD_F64, DIMS(5), 0, 1));
    give(run, "weights", ramp(SURD_F64, DIMS(2), 10, 10));
    expect(execute(run, "y"), 50, 200);
    give(run, "weights", ramp(SURD_F64, DIMS(3), 0, 1));
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE,
                 "'weights' has shape (3,), but its axis 0 must be n, which is 2");
    give(run, "edges", ramp(SURD_F64, DIMS(6), 0, 1));
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE, "must be 2 * n + 1");
    surd_run_free(run);
}

static void a_symbol_of_one_broadcasts_in_gradients_too(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *a = surd_input(g, "a", SURD_F64, "(n,)"), *b = surd_input(g, "b", SURD_F64, "(m,)");
    surd_output("da", surd_grad(surd_mul(a, b), a));
    surd_run *run = start(g);
    give(run, "b", ramp(SURD_F64, DIMS(3), 1, 1));
    give(run, "a", ramp(SURD_F64, DIMS(3), 0, 0));
    expect(execute(run, "da"), 1, 2, 3);
    give(run, "a", ramp(SURD_F64, DIMS(1), 0, 0));
    expect(execute(run, "da"), 6);
    give(run, "a", ramp(SURD_F64, DIMS(2), 0, 0));
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE,
                 "mul: the shapes (2,) and (3,) do not broadcast");
    surd_run_free(run);
}

static void integer_inputs_decide_shapes_at_every_run(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(6,)");
    surd_input(g, "s", SURD_I32, "(2,)");
    surd_input(g, "k", SURD_I64, "()");
    surd_value *rows = surd_sum(surd_reshape(x, "(s[0], s[1])"), 1, false);
    surd_output("rows", rows);
    surd_output("dx", surd_grad(surd_slice(rows, "k"), x));
    surd_run *run = start(g);
    give(run, "x", ramp(SURD_F64, DIMS(6), 0, 1));
    int32_t *s = surd_tensor_data(give(run, "s", vector(SURD_I32, NUMBERS(2, 3))));
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE, "the dimension k has no value");
    int64_t *k = surd_tensor_data(give(run, "k", ramp(SURD_I64, 0, NULL, 0, 0)));
    expect(execute(run, "rows"), 3, 12);
    expect(surd_result(run, "dx"), 1, 1, 1, 0, 0, 0);
    s[0] = -1;
    s[1] = 2;
    *k = -2;
    expect(execute(run, "rows"), 1, 5, 9);
    expect(surd_result(run, "dx"), 0, 0, 1, 1, 0, 0);
    *k = 3;
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE, "index 3 is out of range");
    s[0] = 4;
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE, "cannot make the shape (6,) into (4, 2)");
    surd_run_free(run);
}

static void buffers_are_used_where_they_lie(void **state) {
    (void)state;
    surd_run *run = start_doubling("(2, 2)");
    double in[] = {1, 2, 3, 4}, out[] = {-1, -1, -1, -1, -1, -1, -1}, read[4];
    give(run, "x", surd_tensor_wrap(NULL, in + 3, SURD_F64, DIMS(2, 2), (int64_t[]){-1, -2}));
    surd_tensor *y = surd_tensor_wrap(NULL, out, SURD_F64, DIMS(2, 2), (int64_t[]){4, 2});
    assert_ok(surd_bind_output(run, "y", y));
    in[0] = 10;
    assert_ptr_equal(execute(run, "y"), y);
    assert_memory_equal(out, ((double[]){8, -1, 4, -1, 6, -1, 20}), sizeof out);
    assert_ok(surd_tensor_read(y, read, sizeof read));
    assert_memory_equal(read, ((double[]){8, 4, 6, 20}), sizeof read);
    assert_ok(surd_tensor_write(y, in, sizeof in));
    assert_memory_equal(out, ((double[]){10, -1, 2, -1, 3, -1, 4}), sizeof out);
    expect_error(surd_tensor_read(y, read, 8), SURD_E_ARGUMENT, "has 32 bytes, not 8");
    surd_tensor_free(y);
    surd_run_free(run);
}

static void written_tensors_may_not_overlap(void **state) {
    (void)state;
    surd_run *run = start_doubling("(n,)");
    double memory[6] = {1, 2, 3};
    give(run, "x", surd_tensor_wrap(NULL, memory, SURD_F64, DIMS(3), NULL));
    surd_tensor *outputs[] = {
        surd_tensor_wrap(NULL, memory + 3, SURD_F64, DIMS(3), (int64_t[]){0}),
        surd_tensor_wrap(NULL, memory + 2, SURD_F64, DIMS(3), NULL),
        surd_tensor_wrap(NULL, memory + 3, SURD_F64, DIMS(2), NULL),
        surd_tensor_wrap(NULL, memory + 3, SURD_F64, DIMS(3), NULL),
    };
    expect_error(surd_bind_output(run, "y", outputs[0]), SURD_E_ARGUMENT, "repeat");
    expect_error(surd_execute(run, NULL), SURD_E_NAME, "the output 'y' could not be bound");
    assert_ok(surd_unbind_output(run, "y"));
    expect(execute(run, "y"), 2, 4, 6);
    assert_ok(surd_bind_output(run, "y", outputs[1]));
    for (int again = 0; again < 2; again++)
        expect_error(surd_execute(run, NULL), SURD_E_ARGUMENT, "'x' and 'y' overlap");
    assert_ok(surd_bind_output(run, "y", outputs[2]));
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE,
                 "has shape (3,), but its tensor has shape (2,)");
    assert_ok(surd_bind_output(run, "y", outputs[3]));
    expect(execute(run, "y"), 2, 4, 6);
    for (size_t i = 0; i < COUNT(outputs); i++) surd_tensor_free(outputs[i]);
    surd_run_free(run);
}

static void a_result_that_is_kept_is_not_overwritten(void **state) {
    (void)state;
    surd_run *run = start_doubling("(n,)");
    give(run, "x", ramp(SURD_F64, DIMS(2), 1, 1));
    surd_tensor *first = surd_tensor_retain(execute(run, "y"));
    for (int i = 0; i < 3; i++) {
        assert_ok(surd_bind(run, "x", surd_result(run, "y")));
        execute(run, "y");
    }
    expect(surd_result(run, "y"), 16, 32);
    surd_run_free(run);
    expect(first, 2, 4);
    surd_tensor_free(first);
}

static void the_whole_run_reads_the_old_state(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *a = surd_state(g, "a", SURD_F64, "(2, 2)"),
               *b = surd_state(g, "b", SURD_F64, "(2, 2)");
    surd_update(a, b);
    surd_update(b, surd_add(a, surd_transpose(b, 0, NULL)));
    surd_update(surd_state(g, "total", SURD_F64, "()"), surd_sum_all(a));
    surd_output("old", a);
    surd_run *run = start(g);
    surd_tensor *at = give(run, "a", ramp(SURD_F64, DIMS(2, 2), 1, 1));
    surd_tensor *bt = give(run, "b", ramp(SURD_F64, DIMS(2, 2), 10, 10));
    surd_tensor *total = give(run, "total", ramp(SURD_F64, 0, NULL, 0, 0));
    expect(execute(run, "old"), 1, 2, 3, 4);
    expect(at, 10, 20, 30, 40);
    expect(bt, 11, 32, 23, 44);
    expect(total, 10);
    assert_ok(surd_bind(run, "b", at));
    expect_error(surd_execute(run, NULL), SURD_E_ARGUMENT, "overlap");
    expect(at, 10, 20, 30, 40);
    surd_run_free(run);
}

static void what_is_too_large_is_an_error(void **state) {
    (void)state;
    assert_null(surd_tensor_new(NULL, SURD_F64, DIMS(1LL << 40, 1LL << 40)));
    expect_error(surd_last_status(), SURD_E_SHAPE, "too large");
    assert_null(surd_tensor_new(NULL, SURD_F32, DIMS(1LL << 50)));
    expect_error(surd_last_status(), SURD_E_MEMORY, "float32 (1125899906842624,) is too large");

    surd_run *run = start_doubling("(n,)");
    double one = 1;
    give(run, "x", surd_tensor_wrap(NULL, &one, SURD_F64, DIMS(1LL << 50), (int64_t[]){0}));
    expect_error(surd_execute(run, NULL), SURD_E_MEMORY, "the output 'y'");
    give(run, "x", surd_tensor_wrap(NULL, &one, SURD_F64, DIMS(2), (int64_t[]){0}));
    expect(execute(run, "y"), 2, 2);
    surd_run_free(run);
}

static void options_devices_and_streams(void **state) {
    (void)state;
    surd_device *device;
    surd_status status = surd_device_find("cuda:99", &device);
    bool lacks_library = strstr(surd_last_error(), "was not found") != NULL;
    expect_error(status, lacks_library ? SURD_E_UNAVAILABLE : SURD_E_DEVICE, "CUDA");
    expect_error(surd_device_find("tpu", &device), SURD_E_NAME, "unknown device 'tpu'");
    assert_ok(surd_device_find("cpu", &device));
    surd_graph *g = surd_graph_new();
    surd_output("y", surd_float(g, 3));
    assert_null(surd_compile(g, &(surd_options){.threads = 1}));
    expect_error(surd_last_status(), SURD_E_ARGUMENT, "options.size");
    struct {
        surd_options known;
        int64_t later;
    } newer = {{.size = sizeof newer}, 1};
    assert_null(surd_compile(g, &newer.known));
    expect_error(surd_last_status(), SURD_E_ARGUMENT, "newer");
    surd_program *older =
        surd_compile(g, &(surd_options){.size = offsetof(surd_options, threads), .threads = -1});
    assert_string_equal(surd_program_output(older, 0), "y");
    assert_null(surd_program_input(older, 0));
    surd_program_free(older);

    surd_run *run = start_with(g, (surd_options){.device = device});
    surd_stream *stream;
    assert_ok(surd_stream_new(device, &stream));
    assert_ok(surd_execute(run, stream));
    assert_ok(surd_stream_synchronize(stream));
    expect(surd_result(run, "y"), 3);
    surd_stream_free(stream);
    surd_run_free(run);
}

/* Returns the program if every sum was right. */
static void *sum_many_lengths(void *program) {
    surd_run *run = surd_run_new(program);
    bool right = true;
    for (int64_t round = 0; right && round < 40; round++) {
        int64_t n = 1 + round % 5 * 40000;
        double one = 1;
        surd_tensor *x = surd_tensor_wrap(NULL, &one, SURD_F64, DIMS(n), (int64_t[]){0});
        right = !surd_bind(run, "x", x) && !surd_execute(run, NULL) &&
                *(double *)surd_tensor_data(surd_result(run, "y")) == (double)n;
        surd_tensor_free(x);
    }
    surd_run_free(run);
    return right ? program : NULL;
}

static void threads_share_a_program_and_its_small_cache(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(n,)");
    surd_output("y", surd_sum_all(x));
    surd_options options = {.size = sizeof options, .threads = 2, .plan_cache = 2};
    surd_program *program = surd_compile(g, &options);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, sum_many_lengths, program), 0);
    for (int i = 0; i < 1000; i++) x = surd_slice(surd_exp(x), "1:"); /* the graph is still ours */
    surd_graph_free(g);
    for (size_t i = 0; i < COUNT(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    surd_program_free(program);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_bindings_are_refused_and_leave_nothing_stale),
        cmocka_unit_test(symbols_are_solved_and_checked),
        cmocka_unit_test(a_symbol_of_one_broadcasts_in_gradients_too),
        cmocka_unit_test(integer_inputs_decide_shapes_at_every_run),
        cmocka_unit_test(buffers_are_used_where_they_lie),
        cmocka_unit_test(written_tensors_may_not_overlap),
        cmocka_unit_test(a_result_that_is_kept_is_not_overwritten),
        cmocka_unit_test(the_whole_run_reads_the_old_state),
        cmocka_unit_test(what_is_too_large_is_an_error),
        cmocka_unit_test(options_devices_and_streams),
        cmocka_unit_test(threads_share_a_program_and_its_small_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
