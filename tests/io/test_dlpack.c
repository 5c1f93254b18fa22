#include "support/test.h"

#include <dlpack/dlpack.h>
#include <surd/surd.h>

#ifndef DLPACK_MAJOR_VERSION /* a header from before DLPack 1 */
typedef struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
} DLManagedTensorVersioned;
#define DLPACK_FLAG_BITMASK_READ_ONLY 1UL
#endif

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

static void count_versioned(DLManagedTensorVersioned *managed) { ++*(int *)managed->manager_ctx; }

static DLManagedTensorVersioned versioned(void *deletions, uint32_t major, uint64_t flags) {
    return (DLManagedTensorVersioned){
        {major, 99}, deletions, count_versioned, flags, foreign(NULL).dl_tensor};
}

static void a_read_only_tensor_is_never_written_to(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_output("y", surd_neg(surd_input(g, "x", SURD_F32, "(3, 2)")));
    surd_program *program = surd_compile(g, NULL);
    for (uint64_t flags = 0; flags <= DLPACK_FLAG_BITMASK_READ_ONLY; flags++) {
        int deletions = 0;
        DLManagedTensorVersioned in = versioned(&deletions, 1, flags);
        surd_tensor *tensor = surd_tensor_from_dlpack_versioned(&in);
        surd_run *run = surd_run_new(program);
        surd_status writing = flags ? SURD_E_ARGUMENT : SURD_OK;
        float rows[6];
        assert_ok(surd_tensor_read(tensor, rows, sizeof rows));
        assert_ok(surd_bind(run, "x", tensor));
        assert_int_equal(surd_tensor_write(tensor, rows, sizeof rows), writing);
        assert_int_equal(surd_bind_output(run, "y", tensor), writing);
        surd_run_free(run);

        DLManagedTensorVersioned *out = surd_tensor_to_dlpack_versioned(tensor);
        surd_tensor_free(tensor);
        assert_int_equal(out->version.major, 1);
        assert_int_equal(out->flags, flags);
        assert_ptr_equal(out->dl_tensor.data, numbers + 1);
        assert_int_equal(deletions, 0);
        out->deleter(out);
        assert_int_equal(deletions, 1);
    }
    surd_program_free(program);
    surd_graph_free(g);
}

static void another_major_version_is_refused(void **state) {
    (void)state;
    int deletions = 0;
    DLManagedTensorVersioned later = versioned(&deletions, 2, 0);
    assert_null(surd_tensor_from_dlpack_versioned(&later));
    assert_int_equal(deletions, 0);
    assert_null(surd_tensor_from_dlpack_versioned(NULL));
    assert_null(surd_tensor_to_dlpack_versioned(NULL));
}

static void a_tensor_without_elements_has_no_data(void **state) {
    (void)state;
    surd_tensor *tensor = surd_tensor_new(NULL, SURD_F32, 2, (int64_t[]){0, 3});
    DLManagedTensor *out = surd_tensor_to_dlpack(tensor);
    surd_tensor_free(tensor);
    assert_null(out->dl_tensor.data);
    surd_tensor *back = surd_tensor_from_dlpack(out);
    assert_int_equal(surd_tensor_shape(back)[1], 3);
    surd_tensor_free(back);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_shared_until_the_last_user_is_done),
        cmocka_unit_test(every_dtype_makes_the_round_trip),
        cmocka_unit_test(a_refused_tensor_stays_with_the_caller),
        cmocka_unit_test(a_read_only_tensor_is_never_written_to),
        cmocka_unit_test(another_major_version_is_refused),
        cmocka_unit_test(a_tensor_without_elements_has_no_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
