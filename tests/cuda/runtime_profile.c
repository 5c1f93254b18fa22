/* Profiles, which on a GPU come from events. */
#define _POSIX_C_SOURCE 200809L

#include "runtime.h"

static surd_run *start_text(const char *text, int rank, const int64_t *shape) {
    surd_graph *g = surd_graph_new();
    surd_input_sized(g, "x", SURD_F32, rank, shape);
    assert_ok(surd_parse(g, text, NULL));
    surd_run *run = start_with(g, (surd_options){.device = gpu});
    give(run, "x", moved_to(gpu, ramp(SURD_F32, rank, shape, 1, 1)));
    return run;
}

static void kernels_are_timed_beside_the_limits(void **state) {
    (void)state;
    surd_run *run = start_text("x @ x + 1", DIMS(2, 2));
    surd_profile *profile = surd_run_profile(run, NULL);
    if (!profile) fail_msg("%s", surd_last_error());
    expect_on_gpu(surd_result(run, "result"), 8, 11, 16, 23);
    const char *engines[] = {"cublas", "cuda"};
    for (size_t i = 0; i < COUNT(engines); i++) {
        const surd_profile_row *row = surd_profile_at(profile, i);
        assert_string_equal(row->engine, engines[i]);
        assert_true(row->seconds > 0);
        assert_true(row->limit_flops_per_second > 0 && row->limit_bytes_per_second > 0);
    }
    assert_null(surd_profile_at(profile, COUNT(engines)));
    surd_profile_free(profile);
    surd_run_free(run);
}

static void packing_counts_as_part_of_its_product(void **state) {
    (void)state;
    surd_run *run = start_text("y = x[::-1, ::-1]; z = y @ y + 1; return z", DIMS(256, 256));
    assert_ok(surd_prepare(run));
    assert_int_equal(surd_run_kernels(run), 2);
    assert_string_equal(surd_run_engine(run, 0), "cublas");
    assert_string_equal(surd_run_engine(run, 1), "cuda");
    surd_run_free(run);
}

static void a_failed_call_leaves_no_event_behind(void **state) {
    (void)state;
    need_emulator();
    surd_run *run = start_text("x @ x + 1", DIMS(2, 2));
    assert_ok(surd_execute(run, NULL));
    long events = emulator.count("events");
    const char *calls[] = {"cuEventCreate", "cuEventRecord", "cuEventElapsedTime"};
    for (size_t i = 0; i < COUNT(calls); i++) {
        emulator.fail_call(calls[i], 2, SD_CUDA_ERROR_OUT_OF_MEMORY);
        assert_null(surd_run_profile(run, NULL));
        expect_error(surd_last_status(), SURD_E_MEMORY, calls[i]);
        assert_int_equal(emulator.count("events"), events);
    }
    assert_int_equal(emulator.count("faults"), 0);
    surd_run_free(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_are_timed_beside_the_limits),
        cmocka_unit_test(packing_counts_as_part_of_its_product),
        cmocka_unit_test(a_failed_call_leaves_no_event_behind),
    };
    return cmocka_run_group_tests(tests, open_gpu, NULL);
}
