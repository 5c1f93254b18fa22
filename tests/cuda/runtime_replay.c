/* CUDA graphs: surd's own recordings, and the caller's captures. */
#define _POSIX_C_SOURCE 200809L

#include "cuda/runtime.h"

enum { CAPTURE_MODE_GLOBAL = 0 }; /* the strictest */

static void execute_times(surd_run *run, int times) {
    for (int i = 0; i < times; i++) assert_ok(surd_execute(run, NULL));
}

static void a_repeated_run_is_one_call(void **state) {
    (void)state;
    need_emulator();
    surd_run *run = start_accumulator((surd_options){0});
    execute_times(run, 2);
    const char *unused[] = {"cuLaunchKernel", "cublasGemmEx", "cuMemAlloc", "cuMemcpyHtoDAsync",
                            "cuStreamBeginCapture"};
    long before[COUNT(unused)], replays = emulator.calls("cuGraphLaunch");
    for (size_t i = 0; i < COUNT(unused); i++) before[i] = emulator.calls(unused[i]);
    execute_times(run, 5);
    for (size_t i = 0; i < COUNT(unused); i++)
        assert_int_equal(emulator.calls(unused[i]), before[i]);
    assert_int_equal(emulator.calls("cuGraphLaunch"), replays + 5);
    expect_execution(run, 7);
    surd_run_free(run);
}

static void replay_can_be_turned_off(void **state) {
    (void)state;
    need_emulator();
    long captures = emulator.calls("cuStreamBeginCapture");
    surd_run *run = start_accumulator((surd_options){.no_replay = 1});
    execute_times(run, 4);
    expect_execution(run, 4);
    assert_int_equal(emulator.calls("cuStreamBeginCapture"), captures);
    surd_run_free(run);
}

/* Takes turns between `count` inputs, each `times` in a row. Returns how many graphs that made. */
static long take_turns(int count, int times, int rounds) {
    long captures = emulator.calls ? emulator.calls("cuStreamBeginCapture") : 0;
    surd_run *run = start_accumulator((surd_options){0});
    surd_tensor *all = moved_to(gpu, ramp(SURD_F64, DIMS(count + 1), 0, 1));
    double total[2] = {0, 0};
    for (int step = 0; step < count * times * rounds; step++) {
        int i = step / times % count; /* x = [i, i + 1] */
        give(run, "x",
             surd_tensor_wrap(gpu, (double *)surd_tensor_data(all) + i, SURD_F64, DIMS(2), NULL));
        assert_ok(surd_execute(run, NULL));
        expect_on_gpu(surd_result(run, "y"), 8 * i + 6 + total[0], 12 * i + 8 + total[1]);
        total[0] += i;
        total[1] += i + 1;
    }
    surd_run_free(run);
    surd_tensor_free(all);
    return emulator.calls ? emulator.calls("cuStreamBeginCapture") - captures : 0;
}

static void rebinding_stays_right_and_cheap(void **state) {
    (void)state;
    long few = take_turns(3, 1, 6), many = take_turns(20, 1, 3), in_pairs = take_turns(20, 2, 3);
    need_emulator();
    assert_int_equal(few, 3);
    assert_int_equal(many, 0);
    assert_in_range(in_pairs, 1, 10);
}

static void a_result_that_is_kept_is_not_replayed_over(void **state) {
    (void)state;
    surd_run *run = start_accumulator((surd_options){0});
    execute_times(run, 3);
    surd_tensor *kept = surd_tensor_retain(surd_result(run, "y"));
    execute_times(run, 3);
    expect_execution(run, 6);
    expect_on_gpu(kept, 16, 24);
    surd_tensor_free(kept);
    surd_run_free(run);
}

static void a_recording_that_fails_is_no_error(void **state) {
    (void)state;
    need_emulator();
    const char *steps[] = {"cuStreamBeginCapture", "cuLaunchKernel", "cublasGemmEx",
                           "cuGraphInstantiateWithFlags"};
    for (size_t i = 0; i < COUNT(steps); i++) {
        surd_run *run = start_accumulator((surd_options){0});
        execute_times(run, 1);
        assert_null(surd_result(run, "absent"));
        emulator.fail_call(steps[i], 1, SD_CUDA_ERROR_OUT_OF_MEMORY);
        execute_times(run, 3);
        assert_int_equal(emulator.fail_call(steps[i], 0, 0), 0);
        expect_text(surd_last_error(), "absent");
        expect_execution(run, 4);
        surd_run_free(run);
    }
}

static void launch_captured(surd_stream *stream, int times) {
    sd_cu_graph graph = NULL;
    sd_cu_graph_exec ready = NULL;
    assert_cu(cuStreamEndCapture, surd_stream_handle(stream), &graph);
    assert_cu(cuGraphInstantiateWithFlags, &ready, graph, 0);
    for (int i = 0; i < times; i++) assert_cu(cuGraphLaunch, ready, surd_stream_handle(stream));
    assert_ok(surd_stream_synchronize(stream));
    assert_cu(cuGraphExecDestroy, ready);
    assert_cu(cuGraphDestroy, graph);
}

static void the_caller_may_capture_a_run(void **state) {
    (void)state;
    surd_stream *stream = new_stream(gpu), *other = new_stream(gpu);
    /* Without a run beforehand, it is compiled and allocated during the capture. */
    for (int earlier = 0; earlier <= 3; earlier += 3) {
        surd_run *run = start_accumulator((surd_options){0});
        for (int i = 0; i < earlier; i++) assert_ok(surd_execute(run, other));
        assert_cu(cuStreamBeginCapture, surd_stream_handle(stream), CAPTURE_MODE_GLOBAL);
        for (int i = 0; i < 2; i++) assert_ok(surd_execute(run, stream));
        launch_captured(stream, 3);
        expect_execution_on(stream, run, earlier + 6);
        assert_ok(surd_execute(run, stream));
        expect_execution(run, earlier + 7);
        surd_run_free(run);
    }
    surd_stream_free(stream);
    surd_stream_free(other);
}

static void what_cannot_be_captured_is_refused_and_spoils_nothing(void **state) {
    (void)state;
    surd_stream *stream = new_stream(gpu);
    surd_tensor *from = on_gpu(1, 2), *to = on_gpu(0, 0), *host = vector(SURD_F64, NUMBERS(5, 6));
    surd_tensor *strided =
        surd_tensor_wrap(gpu, surd_tensor_data(from), SURD_F64, DIMS(2), (int64_t[]){0});
    assert_cu(cuStreamBeginCapture, surd_stream_handle(stream), CAPTURE_MODE_GLOBAL);
    assert_ok(surd_tensor_copy(to, from, stream));
    expect_error(surd_stream_synchronize(stream), SURD_E_ARGUMENT, "capturing");
    expect_error(surd_tensor_copy(host, from, stream), SURD_E_ARGUMENT, "capturing");
    expect_error(surd_tensor_copy(to, host, stream), SURD_E_ARGUMENT, "cannot be captured");
    expect_error(surd_tensor_copy(to, strided, stream), SURD_E_ARGUMENT, "cannot be captured");
    launch_captured(stream, 1);
    expect_on_gpu(to, 1, 2);
    surd_tensor *all[] = {from, to, host, strided};
    for (size_t i = 0; i < COUNT(all); i++) surd_tensor_free(all[i]);
    surd_stream_free(stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repeated_run_is_one_call),
        cmocka_unit_test(replay_can_be_turned_off),
        cmocka_unit_test(rebinding_stays_right_and_cheap),
        cmocka_unit_test(a_result_that_is_kept_is_not_replayed_over),
        cmocka_unit_test(a_recording_that_fails_is_no_error),
        cmocka_unit_test(the_caller_may_capture_a_run),
        cmocka_unit_test(what_cannot_be_captured_is_refused_and_spoils_nothing),
        cmocka_unit_test(nothing_is_left_over),
    };
    return cmocka_run_group_tests(tests, open_gpu, NULL);
}
