/* The order of queued work, and what may be freed while it waits. */
#define _POSIX_C_SOURCE 200809L

#include "cuda/runtime.h"

static void a_read_waits_for_the_stream(void **state) {
    (void)state;
    surd_stream *stream = new_stream(gpu);
    surd_run *run = start_accumulator((surd_options){0});
    for (int i = 0; i < 3; i++) assert_ok(surd_execute(run, stream));
    if (emulator.count) assert_true(emulator.count("queued operations") > 0);
    expect_execution(run, 3);
    surd_run_free(run);
    surd_stream_free(stream);
}

static void a_write_waits_for_the_stream(void **state) {
    (void)state;
    surd_stream *stream = new_stream(gpu);
    surd_run *run = start_accumulator((surd_options){0});
    surd_tensor *x = give(run, "x", on_gpu(1, 2));
    assert_ok(surd_execute(run, stream));
    assert_ok(surd_tensor_write(x, (double[]){9, 9}, 2 * sizeof(double)));
    expect_execution(run, 1);
    surd_run_free(run);
    surd_stream_free(stream);
}

/* The output is bound, so that nothing else has a reason to wait. */
static void constants_are_there_for_the_first_launch(void **state) {
    (void)state;
    surd_stream *stream = new_stream(gpu);
    surd_run *run = start_accumulator((surd_options){0});
    surd_tensor *y = on_gpu(0, 0);
    assert_ok(surd_bind_output(run, "y", y));
    assert_ok(surd_execute(run, stream));
    expect_execution_on(stream, run, 1);
    surd_tensor_free(y);
    surd_run_free(run);
    surd_stream_free(stream);
}

static void one_run_keeps_its_order_across_streams(void **state) {
    (void)state;
    surd_stream *a = new_stream(gpu), *b = new_stream(gpu);
    surd_run *run = start_accumulator((surd_options){0});
    surd_stream *turns[] = {a, b, NULL, b, a, a, b};
    for (size_t i = 0; i < COUNT(turns); i++) assert_ok(surd_execute(run, turns[i]));
    expect_execution_on(b, run, 7);

    assert_ok(surd_execute(run, b));
    surd_stream_free(b);
    assert_ok(surd_execute(run, a));
    expect_execution_on(a, run, 9);
    surd_run_free(run);
    surd_stream_free(a);
}

static void a_stream_waits_for_another(void **state) {
    (void)state;
    surd_stream *producer = new_stream(gpu), *on_host = new_stream(NULL);
    surd_device *last = surd_device_at(2) ? surd_device_at(2) : gpu;
    surd_stream *waiters[] = {new_stream(gpu), new_stream(last), on_host};
    surd_run *run = start_accumulator((surd_options){0});
    for (size_t i = 0; i < COUNT(waiters); i++) {
        assert_ok(surd_execute(run, producer));
        assert_ok(surd_stream_wait(waiters[i], producer));
        assert_ok(surd_stream_synchronize(waiters[i]));
        surd_stream *reader = new_stream(gpu);
        expect_execution_on(reader, run, (int)i + 1);
        surd_stream_free(reader);
        surd_stream_free(waiters[i]);
    }
    surd_run_free(run);
    surd_stream_free(producer);
}

static void everything_may_be_freed_while_work_is_queued(void **state) {
    (void)state;
    surd_stream *stream = new_stream(gpu);
    surd_run *run = start_accumulator((surd_options){0});
    surd_tensor *total = surd_tensor_retain(give(run, "total", on_gpu(0, 0)));
    assert_ok(surd_execute(run, stream));
    give(run, "x", on_gpu(10, 20));
    for (int i = 0; i < 3; i++) assert_ok(surd_execute(run, stream));
    surd_run_free(run);
    surd_stream_free(stream);
    expect_on_gpu(total, 31, 62);
    surd_tensor_free(total);
}

static void a_plan_may_be_evicted_while_its_work_is_queued(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *total = surd_state(g, "total", SURD_F64, "(2,)");
    surd_value *w = surd_constant(g, SURD_F64, DIMS(2, 2), (double[]){1, 2, 3, 4});
    surd_value *y = surd_matmul(surd_input(g, "x", SURD_F64, "(n, 2)"), w, false, false);
    surd_update(total, surd_add(total, surd_sum(y, 0, false)));
    surd_run *run = start_with(g, (surd_options){.device = gpu, .plan_cache = 1});
    surd_tensor *sums = give(run, "total", on_gpu(0, 0));
    surd_tensor *x[] = {moved_to(gpu, ramp(SURD_F64, DIMS(2, 2), 1, 0)),
                        moved_to(gpu, ramp(SURD_F64, DIMS(50, 2), 1, 0))};
    surd_stream *stream = new_stream(gpu);
    for (int i = 0; i < 12; i++) {
        assert_ok(surd_bind(run, "x", x[i / 3 % 2]));
        assert_ok(surd_execute(run, stream));
    }
    expect_on_gpu(sums, 4 * 6 * 52, 6 * 6 * 52);
    for (size_t i = 0; i < COUNT(x); i++) surd_tensor_free(x[i]);
    surd_run_free(run);
    surd_stream_free(stream);
}

/* As an owner would who hands the memory to someone else. */
static void overwrite(void *memory) {
    assert_cu(cuMemsetD8Async, sd_cuda_address(memory), 0, 2 * sizeof(double), NULL);
    assert_cu(cuStreamSynchronize, NULL);
}

static void the_callers_memory_is_given_back_after_its_last_use(void **state) {
    (void)state;
    surd_stream *stream = new_stream(gpu);
    surd_run *run = start_accumulator((surd_options){0});
    surd_tensor *owner = on_gpu(1, 2);
    surd_tensor *lent = surd_tensor_wrap(gpu, surd_tensor_data(owner), SURD_F64, DIMS(2), NULL);
    assert_ok(surd_tensor_on_free(lent, overwrite, surd_tensor_data(owner)));
    give(run, "x", lent);
    assert_ok(surd_execute(run, stream));
    assert_ok(surd_bind(run, "x", owner));
    expect_execution(run, 1);
    expect_on_gpu(owner, 0, 0);
    surd_tensor_free(owner);
    surd_run_free(run);
    surd_stream_free(stream);
}

static void the_callers_streams_work(void **state) {
    (void)state;
    sd_cu_stream blocking = NULL, non_blocking = NULL;
    assert_cu(cuStreamCreate, &blocking, 0);
    assert_cu(cuStreamCreate, &non_blocking, SD_CU_STREAM_NON_BLOCKING);
    /* The last two are cudaStreamLegacy and cudaStreamPerThread. */
    void *handles[] = {blocking, non_blocking, NULL, sd_cuda_pointer(1), sd_cuda_pointer(2)};
    for (size_t i = 0; i < COUNT(handles); i++) {
        surd_stream *stream;
        assert_ok(surd_stream_wrap(gpu, handles[i], &stream));
        assert_ptr_equal(surd_stream_handle(stream), handles[i]);
        surd_run *run = start_accumulator((surd_options){0});
        for (int k = 0; k < 4; k++) assert_ok(surd_execute(run, stream));
        expect_execution(run, 4);
        surd_stream_free(stream);
        surd_run_free(run);
    }
    assert_cu(cuStreamDestroy, blocking);
    assert_cu(cuStreamDestroy, non_blocking);
}

static void a_blocking_call_follows_the_default_stream(void **state) {
    (void)state;
    surd_tensor *x = on_gpu(1, 2);
    assert_cu(cuMemsetD8Async, sd_cuda_address(surd_tensor_data(x)), 0, sizeof(double), NULL);
    expect_on_gpu(x, 0, 2);
    surd_tensor_free(x);
}

static void a_shape_may_be_decided_by_queued_work(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_input(g, "k", SURD_U8, "()");
    surd_output("y", surd_slice(surd_input(g, "x", SURD_F64, "(5,)"), ":k"));
    surd_run *run = start_with(g, (surd_options){.device = gpu});
    give(run, "x", on_gpu(1, 2, 3, 4, 5));
    surd_tensor *k = give(run, "k", surd_tensor_new(gpu, SURD_U8, 0, NULL));
    surd_stream *stream = new_stream(gpu);
    assert_cu(cuMemsetD8Async, sd_cuda_address(surd_tensor_data(k)), 3, 1,
              surd_stream_handle(stream));
    assert_ok(surd_execute(run, stream));
    expect_on_gpu(surd_result(run, "y"), 1, 2, 3);
    assert_ok(surd_tensor_write(k, &(uint8_t){0}, 1));
    assert_ok(surd_execute(run, stream));
    assert_int_equal(surd_tensor_count(surd_result(run, "y")), 0);
    surd_run_free(run);
    surd_stream_free(stream);
}

static void the_wrong_device_is_an_error(void **state) {
    (void)state;
    surd_run *run = start_accumulator((surd_options){0});
    surd_stream *on_host = new_stream(NULL), *ours = new_stream(gpu), *refused;
    expect_error(surd_execute(run, on_host), SURD_E_DEVICE,
                 "the stream is on cpu, but the program runs on cuda:0");
    surd_tensor *x = vector(SURD_F64, NUMBERS(1, 2));
    expect_error(surd_bind(run, "x", x), SURD_E_DEVICE,
                 "'x' is on cpu, but the program runs on cuda:0");
    expect_error(surd_stream_wrap(NULL, surd_stream_handle(ours), &refused), SURD_E_DEVICE,
                 "needs a CUDA device");
    if (surd_device_at(2)) {
        x = moved_to(surd_device_at(2), x);
        expect_error(surd_bind(run, "x", x), SURD_E_DEVICE, "'x' is on cuda:1");
        expect_error(surd_stream_wrap(surd_device_at(2), surd_stream_handle(ours), &refused),
                     SURD_E_DEVICE, "not on cuda:1");
    }
    assert_null(refused);
    surd_tensor_free(x);
    surd_stream_free(on_host);
    surd_stream_free(ours);
    surd_run_free(run);
}

enum { THREADS = 4, ROUNDS = 20 };

typedef struct {
    surd_program *program;
    surd_device *device;
    bool has_stream;
    double x[2], y[2];
    surd_status status;
} worker;

static surd_status accumulate(worker *w, surd_run *run, surd_tensor *x, surd_stream *stream) {
    SD_TRY(surd_tensor_write(x, w->x, sizeof w->x));
    SD_TRY(surd_bind(run, "x", x));
    for (int i = 0; i < ROUNDS; i++) SD_TRY(surd_execute(run, stream));
    return surd_tensor_read(surd_result(run, "y"), w->y, sizeof w->y);
}

static void *work(void *context) {
    worker *w = context;
    surd_stream *stream = NULL;
    surd_run *run = surd_run_new(w->program);
    surd_tensor *x = surd_tensor_new(w->device, SURD_F64, DIMS(2));
    surd_tensor *total = surd_tensor_new(w->device, SURD_F64, DIMS(2));
    w->status = surd_bind(run, "total", total);
    if (w->status == SURD_OK && w->has_stream) w->status = surd_stream_new(w->device, &stream);
    if (w->status == SURD_OK) w->status = accumulate(w, run, x, stream);
    surd_tensor_free(x);
    surd_tensor_free(total);
    surd_run_free(run);
    surd_stream_free(stream);
    return NULL;
}

static void threads_share_a_program_on_each_device(void **state) {
    (void)state;
    for (size_t d = 1; d <= 2 && surd_device_at(d); d++) {
        surd_options options = {.size = sizeof options, .device = surd_device_at(d)};
        surd_graph *g = accumulator();
        surd_program *program = surd_compile(g, &options);
        worker workers[THREADS];
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) {
            workers[i] = (worker){program, options.device, i > 0, .x = {i + 1, 0}};
            assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
        }
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        for (int i = 0; i < THREADS; i++) {
            assert_int_equal(workers[i].status, SURD_OK);
            assert_true(workers[i].y[0] == (i + 1) * (ROUNDS + 1) &&
                        workers[i].y[1] == 4 * (i + 1));
        }
        surd_program_free(program);
        surd_graph_free(g);
    }
}

static void the_callers_context_is_left_alone(void **state) {
    (void)state;
    surd_device *last = surd_device_at(2) ? surd_device_at(2) : gpu;
    surd_stream_free(new_stream(last));
    sd_cu_context callers = sd_gpu_of(last)->context, found = NULL;
    assert_ok(SD_CU(cuCtxPushCurrent, callers));
    surd_run *run = start_accumulator((surd_options){0});
    assert_ok(surd_execute(run, NULL));
    expect_execution(run, 1);
    surd_run_free(run);
    assert_ok(SD_CU(cuCtxPopCurrent, &found));
    assert_ptr_equal(found, callers);
    if (emulator.calls)
        assert_int_equal(emulator.calls("cuCtxPushCurrent"), emulator.calls("cuCtxPopCurrent"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_waits_for_the_stream),
        cmocka_unit_test(a_write_waits_for_the_stream),
        cmocka_unit_test(constants_are_there_for_the_first_launch),
        cmocka_unit_test(one_run_keeps_its_order_across_streams),
        cmocka_unit_test(a_stream_waits_for_another),
        cmocka_unit_test(everything_may_be_freed_while_work_is_queued),
        cmocka_unit_test(a_plan_may_be_evicted_while_its_work_is_queued),
        cmocka_unit_test(the_callers_memory_is_given_back_after_its_last_use),
        cmocka_unit_test(the_callers_streams_work),
        cmocka_unit_test(a_blocking_call_follows_the_default_stream),
        cmocka_unit_test(a_shape_may_be_decided_by_queued_work),
        cmocka_unit_test(the_wrong_device_is_an_error),
        cmocka_unit_test(threads_share_a_program_on_each_device),
        cmocka_unit_test(the_callers_context_is_left_alone),
        cmocka_unit_test(nothing_is_left_over),
    };
    return cmocka_run_group_tests(tests, open_gpu, NULL);
}
