/* Bad indices in executions that are only queued. */
#define _POSIX_C_SOURCE 200809L

#include "cuda/runtime.h"

#define bind_indices(run, ...) give(run, "i", moved_to(gpu, vector(SURD_I64, NUMBERS(__VA_ARGS__))))

/* Adds 1 to the two "counts" at "i". */
static surd_run *start_counting(surd_tensor **counts) {
    surd_graph *g = surd_graph_new();
    surd_value *old = surd_state(g, "counts", SURD_F64, "(2,)");
    surd_update(old,
                surd_scatter_add(old, surd_input(g, "i", SURD_I64, "(n,)"), surd_float(g, 1), 0));
    surd_run *run = start_with(g, (surd_options){.device = gpu});
    *counts = give(run, "counts", on_gpu(0, 0));
    return run;
}

static void a_fault_is_kept_until_it_is_reported(void **state) {
    (void)state;
    surd_tensor *counts;
    surd_run *run = start_counting(&counts);
    surd_stream *stream = new_stream(gpu);
    bind_indices(run, 0, 7);
    assert_ok(surd_execute(run, stream));
    bind_indices(run, 1, 1, 0);
    for (int i = 0; i < 3; i++) assert_ok(surd_execute(run, stream));
    expect_error(surd_run_wait(run), SURD_E_INDEX, "scatter_add: the index 7 is out of range");
    assert_ok(surd_run_wait(run));
    expect_on_gpu(counts, 3, 6);

    bind_indices(run, 0, -3);
    assert_ok(surd_execute(run, stream));
    bind_indices(run, 0, 0);
    expect_error(surd_execute(run, NULL), SURD_E_INDEX, "the index -3 ");
    expect_on_gpu(counts, 3, 6);
    assert_ok(surd_execute(run, NULL));
    expect_on_gpu(counts, 5, 6);
    surd_run_free(run);
    surd_stream_free(stream);
}

static void a_captured_execution_is_checked(void **state) {
    (void)state;
    surd_tensor *counts;
    surd_run *run = start_counting(&counts);
    surd_stream *stream = new_stream(gpu);
    surd_tensor *indices = bind_indices(run, 0, 1);
    sd_cu_graph graph = NULL;
    sd_cu_graph_exec ready = NULL;
    assert_ok(surd_prepare(run));
    assert_cu(cuStreamBeginCapture, surd_stream_handle(stream), 0);
    assert_ok(surd_execute(run, stream));
    assert_cu(cuStreamEndCapture, surd_stream_handle(stream), &graph);
    assert_cu(cuGraphInstantiateWithFlags, &ready, graph, 0);
    for (int64_t second = 1; second <= 2; second++) {
        assert_ok(surd_tensor_write(indices, (int64_t[]){0, second}, 2 * sizeof second));
        assert_cu(cuGraphLaunch, ready, surd_stream_handle(stream));
        assert_ok(surd_stream_synchronize(stream));
        assert_int_equal(surd_run_wait(run), second == 1 ? SURD_OK : SURD_E_INDEX);
        expect_on_gpu(counts, 1, 1);
    }
    assert_cu(cuGraphExecDestroy, ready);
    assert_cu(cuGraphDestroy, graph);
    surd_run_free(run);
    surd_stream_free(stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_is_kept_until_it_is_reported),
        cmocka_unit_test(a_captured_execution_is_checked),
        cmocka_unit_test(nothing_is_left_over),
    };
    return cmocka_run_group_tests(tests, open_gpu, NULL);
}
