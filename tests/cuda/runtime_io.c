/* Device tensors through DLPack, into files and in batches. */
#define _POSIX_C_SOURCE 200809L

#include "cuda/runtime.h"

#include <dlpack/dlpack.h>
#include <surd/dlpack.h>
#include <surd/io.h>
#include <unistd.h>

static void dlpack_carries_the_device(void **state) {
    (void)state;
    for (int ordinal = 0; surd_device_at((size_t)ordinal + 1); ordinal++) {
        surd_device *device = surd_device_at((size_t)ordinal + 1);
        surd_tensor *tensor = moved_to(device, vector(SURD_F32, NUMBERS(1, 2, 3)));
        DLManagedTensor *managed = surd_tensor_to_dlpack(tensor);
        assert_int_equal(managed->dl_tensor.device.device_type, kDLCUDA);
        assert_int_equal(managed->dl_tensor.device.device_id, ordinal);
        surd_tensor *back = surd_tensor_from_dlpack(managed);
        assert_ptr_equal(surd_tensor_device(back), device);
        assert_ptr_equal(surd_tensor_data(back), surd_tensor_data(tensor));
        surd_tensor_free(tensor);
        expect_on_gpu(back, 1, 2, 3);
        surd_tensor_free(back);
    }
}

static void dlpack_that_names_the_wrong_device_is_refused(void **state) {
    (void)state;
    surd_tensor *tensor = vector(SURD_F32, NUMBERS(1, 2, 3));
    DLManagedTensor *managed = surd_tensor_to_dlpack(tensor);
    managed->dl_tensor.device = (DLDevice){kDLCUDA, 0};
    assert_null(surd_tensor_from_dlpack(managed));
    expect_error(surd_last_status(), SURD_E_DEVICE, "not in the memory of cuda:0");
    managed->deleter(managed);
    surd_tensor_free(tensor);
}

static void a_queued_result_can_be_saved(void **state) {
    (void)state;
    char path[] = "/tmp/surd-saved-XXXXXX";
    close(mkstemp(path));
    surd_stream *stream = new_stream(gpu);
    surd_run *run = start_accumulator((surd_options){0});
    assert_ok(surd_execute(run, stream));
    assert_ok(surd_save_npy(path, surd_result(run, "y")));
    surd_tensor *loaded = surd_load(path, NULL);
    unlink(path);
    expect(loaded, 14, 20);
    surd_tensor_free(loaded);
    surd_run_free(run);
    surd_stream_free(stream);
}

static void a_store_on_the_device_comes_back_from_a_checkpoint(void **state) {
    (void)state;
    char path[] = "/tmp/surd-saved-XXXXXX";
    close(mkstemp(path));
    surd_store *store = surd_store_new(gpu, 0);
    surd_tensor *saved = on_gpu(1, 2), *later = on_gpu(3, 4);
    assert_ok(surd_store_set(store, "w", saved));
    surd_checkpoint_options options = {.size = sizeof options, .replace = 1};
    assert_ok(surd_save_checkpoint(path, store, &options));
    assert_ok(surd_store_set(store, "w", later));
    assert_ok(surd_load_checkpoint(path, store, NULL));
    unlink(path);
    expect_on_gpu(surd_store_get(store, "w"), 1, 2);
    surd_tensor_free(saved);
    surd_tensor_free(later);
    surd_store_free(store);
}

static void batches_are_delivered_to_the_device(void **state) {
    (void)state;
    surd_stream *stream = new_stream(gpu);
    surd_tensor *tensors[] = {vector(SURD_F64, NUMBERS(1, 2, 3)), on_gpu(4, 5, 6)};
    surd_batch_options options = {.size = sizeof options, .device = gpu, .batch_size = 2};
    surd_batches *batches = surd_batches_new(2, (const char *[]){"x", "y"}, tensors, &options);
    assert_ok(surd_batches_next(batches, stream));
    assert_ptr_equal(surd_tensor_device(surd_batches_tensor(batches, "x")), gpu);
    expect_on_gpu(surd_batches_tensor(batches, "x"), 1, 2);
    assert_ok(surd_batches_next(batches, NULL));
    expect_on_gpu(surd_batches_tensor(batches, "y"), 6);
    surd_batches_free(batches);
    surd_tensor_free(tensors[0]);
    surd_tensor_free(tensors[1]);
    surd_stream_free(stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dlpack_carries_the_device),
        cmocka_unit_test(dlpack_that_names_the_wrong_device_is_refused),
        cmocka_unit_test(a_queued_result_can_be_saved),
        cmocka_unit_test(a_store_on_the_device_comes_back_from_a_checkpoint),
        cmocka_unit_test(batches_are_delivered_to_the_device),
        cmocka_unit_test(nothing_is_left_over),
    };
    return cmocka_run_group_tests(tests, open_gpu, NULL);
}
