/* Device tensors, copies, and running out of things. */
#define _POSIX_C_SOURCE 200809L

#include "cuda/runtime.h"

static void a_new_tensor_is_zero_on_any_stream(void **state) {
    (void)state;
    surd_stream *stream = new_stream(gpu);
    surd_tensor_free(on_gpu(7, 7, 7));
    surd_tensor *fresh = surd_tensor_new(gpu, SURD_F64, DIMS(3));
    surd_tensor *seen = vector(SURD_F64, NUMBERS(1, 1, 1));
    assert_ok(surd_tensor_copy(seen, fresh, stream));
    expect(seen, 0, 0, 0);
    surd_tensor_free(fresh);
    surd_tensor_free(seen);
    surd_stream_free(stream);

    surd_tensor *empty = surd_tensor_new(gpu, SURD_F32, DIMS(3, 0));
    assert_ok(surd_tensor_write(empty, NULL, 0));
    assert_ok(surd_tensor_read(empty, NULL, 0));
    surd_tensor_free(empty);
}

static void data_of_any_size_passes_through_the_stages(void **state) {
    (void)state;
    enum { MIB = 1 << 20 };
    const int64_t sizes[] = {1, 2 * MIB - 1, 2 * MIB, 2 * MIB + 1, 8 * MIB, 19 * MIB + 3};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        size_t bytes = (size_t)sizes[i];
        uint8_t *sent = sd_calloc(bytes, 1), *back = sd_calloc(bytes, 1);
        for (size_t k = 0; k < bytes; k++) sent[k] = (uint8_t)(1 + k % 251);
        surd_tensor *tensor = surd_tensor_new(gpu, SURD_U8, 1, &sizes[i]);
        assert_ok(surd_tensor_write(tensor, sent, bytes));
        assert_ok(surd_tensor_read(tensor, back, bytes));
        assert_true(memcmp(sent, back, bytes) == 0);
        surd_tensor_free(tensor);
        sd_free(sent);
        sd_free(back);
    }
}

static void host_memory_may_be_reused_once_a_copy_is_queued(void **state) {
    (void)state;
    enum { COPIES = 3 * SD_CUDA_STAGES };
    surd_stream *streams[] = {new_stream(gpu), new_stream(gpu), new_stream(gpu)};
    surd_tensor *source = vector(SURD_F64, NUMBERS(0)), *copies[COPIES];
    for (int i = 0; i < COPIES; i++) copies[i] = surd_tensor_new(gpu, SURD_F64, DIMS(1));
    for (int i = 0; i < COPIES; i++) {
        *(double *)surd_tensor_data(source) = i + 1;
        assert_ok(surd_tensor_copy(copies[i], source, streams[i % COUNT(streams)]));
    }
    surd_tensor_free(source);
    for (int i = 0; i < COPIES; i++) {
        expect_on_gpu(copies[i], i + 1);
        surd_tensor_free(copies[i]);
    }
    for (size_t i = 0; i < COUNT(streams); i++) surd_stream_free(streams[i]);
}

/* Shape (3, 1, 4) within 40 elements. */
typedef struct {
    int64_t first, strides[3];
} arrangement;

static const arrangement dense = {0, {4, 4, 1}}, backwards = {37, {-1, 9, -6}};
static const arrangement gapped = {1, {13, 0, 2}}, rows_alike = {5, {0, 0, 1}};
static const arrangement all_alike = {7, {0, 0, 0}};

static surd_tensor *view(surd_tensor *room, const arrangement *a) {
    surd_dtype dtype = surd_tensor_dtype(room);
    char *first = (char *)surd_tensor_data(room) + a->first * (int64_t)surd_dtype_size(dtype);
    return surd_tensor_wrap(surd_tensor_device(room), first, dtype, DIMS(3, 1, 4), a->strides);
}

/* Also that nothing around the destination's elements changes. */
static void check_copy(surd_dtype dtype, surd_device *to_device, const arrangement *to,
                       surd_device *from_device, const arrangement *from, surd_stream *stream) {
    double expected[40] = {0};
    for (int i = 0; i < 3; i++)
        for (int k = 0; k < 4; k++)
            expected[to->first + i * to->strides[0] + k * to->strides[2]] =
                (double)(1 + from->first + i * from->strides[0] + k * from->strides[2]);
    surd_tensor *all[4] = {surd_tensor_new(to_device, dtype, DIMS(40)),
                           moved_to(from_device, ramp(dtype, DIMS(40), 1, 1))};
    all[2] = view(all[0], to);
    all[3] = view(all[1], from);
    assert_ok(surd_tensor_copy(all[2], all[3], stream));
    expect_fetched(all[0], COUNT(expected), expected);
    for (size_t i = 0; i < COUNT(all); i++) surd_tensor_free(all[i]);
}

static void any_two_tensors_can_be_copied(void **state) {
    (void)state;
    const arrangement *pairs[][2] = {
        {&dense, &dense}, {&dense, &backwards}, {&gapped, &dense}, {&gapped, &backwards}};
    for (size_t to = 0; to < 3 && surd_device_at(to); to++)
        for (size_t from = 0; from < 3 && surd_device_at(from); from++) {
            surd_stream *streams[] = {NULL, new_stream(surd_device_at(to)),
                                      new_stream(surd_device_at(from))};
            for (size_t s = 0; s < COUNT(streams); s++) {
                for (size_t i = 0; i < COUNT(pairs); i++)
                    check_copy(SURD_F32, surd_device_at(to), pairs[i][0], surd_device_at(from),
                               pairs[i][1], streams[s]);
                surd_stream_free(streams[s]);
            }
        }
    check_copy(SURD_I8, gpu, &backwards, gpu, &rows_alike, NULL);
    check_copy(SURD_F16, gpu, &dense, gpu, &all_alike, NULL);
    check_copy(SURD_I64, gpu, &backwards, gpu, &gapped, NULL);
}

static void a_copy_between_gpus_waits_for_its_source(void **state) {
    (void)state;
    if (!surd_device_at(2)) {
        skip();
        return;
    }
    surd_stream *stream = new_stream(gpu);
    surd_run *run = start_accumulator((surd_options){0});
    assert_ok(surd_execute(run, stream));
    surd_tensor *y = moved_to(surd_device_at(2), surd_tensor_retain(surd_result(run, "y")));
    expect_on_gpu(y, 14, 20);
    surd_tensor_free(y);
    surd_run_free(run);
    surd_stream_free(stream);
}

static void bad_copies_are_refused(void **state) {
    (void)state;
    surd_tensor *room = surd_tensor_new(gpu, SURD_F32, DIMS(40));
    surd_tensor *a = view(room, &dense), *b = view(room, &gapped), *c = view(room, &all_alike);
    surd_tensor *wide = surd_tensor_new(NULL, SURD_F64, DIMS(40));
    surd_tensor *host = surd_tensor_new(NULL, SURD_F32, DIMS(3, 1, 4));
    surd_stream *on_host = new_stream(NULL);
    expect_error(surd_tensor_copy(a, room, NULL), SURD_E_SHAPE, "(3, 1, 4), but the source is");
    expect_error(surd_tensor_copy(wide, room, NULL), SURD_E_TYPE, "float64");
    expect_error(surd_tensor_copy(a, b, NULL), SURD_E_ARGUMENT, "overlap");
    expect_error(surd_tensor_copy(a, b, on_host), SURD_E_DEVICE, "the stream is on cpu");
    expect_error(surd_tensor_copy(c, host, NULL), SURD_E_ARGUMENT, "repeat elements");
    expect_error(surd_tensor_write(c, surd_tensor_data(host), 48), SURD_E_ARGUMENT, "tensor_write");
    surd_tensor *all[] = {a, b, c, room, wide, host};
    for (size_t i = 0; i < COUNT(all); i++) surd_tensor_free(all[i]);
    surd_stream_free(on_host);
}

static void only_the_devices_own_memory_can_be_wrapped(void **state) {
    (void)state;
    double on_host[2];
    assert_null(surd_tensor_wrap(gpu, on_host, SURD_F64, DIMS(2), NULL));
    expect_error(surd_last_status(), SURD_E_DEVICE, "not in the memory of cuda:0");
    surd_tensor *x = on_gpu(1, 2);
    assert_null(surd_tensor_wrap(NULL, surd_tensor_data(x), SURD_F64, DIMS(2), NULL));
    expect_error(surd_last_status(), SURD_E_DEVICE, "on a GPU, not on the CPU");
    for (int64_t stride = -(1LL << 40); stride <= 1LL << 40; stride += 1LL << 41) {
        assert_null(surd_tensor_wrap(gpu, surd_tensor_data(x), SURD_F64, DIMS(2), &stride));
        expect_error(surd_last_status(), SURD_E_DEVICE, "reaches outside");
    }
    if (surd_device_at(2)) {
        assert_null(
            surd_tensor_wrap(surd_device_at(2), surd_tensor_data(x), SURD_F64, DIMS(2), NULL));
        expect_error(surd_last_status(), SURD_E_DEVICE, "is on cuda:0, not on cuda:1");
    }
    surd_tensor_free(x);
}

static void running_out_of_memory_is_survived(void **state) {
    (void)state;
    surd_run *run = start_accumulator((surd_options){0});
    assert_null(surd_tensor_new(gpu, SURD_F32, DIMS(1LL << 42)));
    expect_error(surd_last_status(), SURD_E_MEMORY, "out of memory on cuda:0");
    if (emulator.limit_memory) {
        size_t limit = emulator.limit_memory(1 << 16);
        expect_error(surd_execute(run, NULL), SURD_E_MEMORY, "the intermediate results");
        emulator.limit_memory(limit);
    }
    assert_ok(surd_execute(run, NULL));
    expect_execution(run, 1);
    surd_run_free(run);
}

/* On the second device, so that what is set up once fails too. */
static surd_status use_from_scratch(void) {
    surd_device *device;
    surd_stream *stream;
    SD_TRY(surd_device_find("cuda:1", &device));
    SD_TRY(surd_stream_new(device, &stream));
    surd_run *run = start_with(accumulator(), (surd_options){.device = device});
    surd_tensor *x = surd_tensor_new(device, SURD_F64, DIMS(2));
    surd_tensor *total = x ? surd_tensor_new(device, SURD_F64, DIMS(2)) : NULL;
    double y[2] = {1, 2};
    bool done = total && surd_tensor_write(x, y, sizeof y) == SURD_OK &&
                surd_bind(run, "x", x) == SURD_OK && surd_bind(run, "total", total) == SURD_OK &&
                surd_execute(run, stream) == SURD_OK &&
                surd_tensor_read(surd_result(run, "y"), y, sizeof y) == SURD_OK;
    surd_run_free(run);
    surd_tensor_free(x);
    surd_tensor_free(total);
    surd_stream_free(stream);
    if (done) assert_true(y[0] == 14 && y[1] == 20);
    return done ? SURD_OK : sd_failure();
}

static void each_call_may_fail(void **state) {
    (void)state;
    need_emulator();
    /* In the order of their first use, with the number of calls that are made to fail in turn. */
    const struct {
        const char *function;
        long calls;
    } steps[] = {{"cuDevicePrimaryCtxRetain", 1},
                 {"cuStreamCreate", 1},
                 {"cuEventCreate", 2},
                 {"cuMemHostAlloc", 1},
                 {"nvrtcCreateProgram", 1},
                 {"nvrtcCompileProgram", 1},
                 {"cuModuleLoadData", 1},
                 {"cuModuleGetFunction", 1},
                 {"cublasCreate", 1},
                 {"cuMemAlloc", 5},
                 {"cuMemsetD8Async", 3},
                 {"cuMemcpyHtoDAsync", 2},
                 {"cuLaunchKernel", 2},
                 {"cublasGemmEx", 1},
                 {"cuMemcpyDtoHAsync", 1}};
    for (size_t i = 0; i < COUNT(steps); i++)
        for (long nth = 1; nth <= steps[i].calls; nth++) {
            emulator.fail_call(steps[i].function, nth, SD_CUDA_ERROR_OUT_OF_MEMORY);
            if (use_from_scratch() == SURD_OK) fail_msg("%s did not fail", steps[i].function);
            bool is_allocation = strcmp(steps[i].function, "cuMemAlloc") == 0;
            expect_text(surd_last_error(), is_allocation ? "out of memory" : steps[i].function);
            assert_int_equal(emulator.count("device allocations"), 0);
        }
    assert_ok(use_from_scratch());
}

int main(void) {
    setenv("SURD_CUDA_CACHE", "off", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_call_may_fail),
        cmocka_unit_test(a_new_tensor_is_zero_on_any_stream),
        cmocka_unit_test(data_of_any_size_passes_through_the_stages),
        cmocka_unit_test(host_memory_may_be_reused_once_a_copy_is_queued),
        cmocka_unit_test(any_two_tensors_can_be_copied),
        cmocka_unit_test(a_copy_between_gpus_waits_for_its_source),
        cmocka_unit_test(bad_copies_are_refused),
        cmocka_unit_test(only_the_devices_own_memory_can_be_wrapped),
        cmocka_unit_test(running_out_of_memory_is_survived),
        cmocka_unit_test(nothing_is_left_over),
    };
    return cmocka_run_group_tests(tests, open_gpu, NULL);
}
