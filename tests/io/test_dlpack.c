#include "support/test.h"

#include <dlpack/dlpack.h>
#include <surd/dlpack.h>

static void count_deletion(DLManagedTensor *managed) { ++*(int *)managed->manager_ctx; }

static float numbers[] = {0, 1, 2, 3, 4, 5, 6};
static int64_t shape[] = {3, 2}, strides[] = {1, 3};

static DLManagedTensor foreign(void *deletions) {
    DLTensor tensor = {numbers, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, strides, sizeof(float)};
    return (DLManagedTensor){tensor, deletions, count_deletion};
}

static void memory_is_shared_until_the_last_user_is_done(void **state) {
    (void)state;
    int deletions = 0;
    DLManagedTensor in = foreign(&deletions);
    surd_tensor *tensor = surd_tensor_from_dlpack(&in);
    float rows[6];
    assert_ok(surd_tensor_read(tensor, rows, sizeof rows));
    assert_memory_equal(rows, ((float[]){1, 4, 2, 5, 3, 6}), sizeof rows);

    DLManagedTensor *out = surd_tensor_to_dlpack(tensor);
    surd_tensor_free(tensor);
    assert_int_equal(deletions, 0);
    assert_ptr_equal(out->dl_tensor.data, numbers + 1);
    assert_int_equal(out->dl_tensor.device.device_type, kDLCPU);
    assert_memory_equal(out->dl_tensor.shape, shape, sizeof shape);
    assert_memory_equal(out->dl_tensor.strides, strides, sizeof strides);
    out->deleter(out);
    assert_int_equal(deletions, 1);
}

static void every_dtype_makes_the_round_trip(void **state) {
    (void)state;
    static const int codes[] = {6, 0, 0, 0, 0, 1, 1, 1, 1, 2, 4, 2, 2};
    for (int dtype = SURD_BOOL; dtype <= SURD_F64; dtype++) {
        surd_tensor *tensor = surd_tensor_new(NULL, (surd_dtype)dtype, dtype % 3, shape);
        DLManagedTensor *managed = surd_tensor_to_dlpack(tensor);
        assert_int_equal(managed->dl_tensor.dtype.code, codes[dtype]);
        surd_tensor *back = surd_tensor_from_dlpack(managed);
        assert_int_equal(surd_tensor_dtype(back), dtype);
        assert_ptr_equal(surd_tensor_data(back), surd_tensor_data(tensor));
        surd_tensor_free(tensor);
        surd_tensor_free(back);
    }
}

static void a_refused_tensor_stays_with_the_caller(void **state) {
    (void)state;
    int deletions = 0;
    DLManagedTensor bad[5];
    for (int i = 0; i < 5; i++) bad[i] = foreign(&deletions);
    bad[0].dl_tensor.dtype.code = kDLComplex;
    bad[1].dl_tensor.dtype.lanes = 4;
    bad[2].dl_tensor.device.device_type = kDLVulkan;
    bad[3].dl_tensor.ndim = SURD_MAX_RANK + 1;
    bad[4].dl_tensor.byte_offset = 1;
    for (int i = 0; i < 5; i++) assert_null(surd_tensor_from_dlpack(&bad[i]));
    assert_int_equal(deletions, 0);
    assert_null(surd_tensor_from_dlpack(NULL));
    assert_null(surd_tensor_to_dlpack(NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_shared_until_the_last_user_is_done),
        cmocka_unit_test(every_dtype_makes_the_round_trip),
        cmocka_unit_test(a_refused_tensor_stays_with_the_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
