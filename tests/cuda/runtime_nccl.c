/* NCCL on one GPU. A plan is made for two ranks and then launched in a group of one, so its calls,
 * streams and events are real, and each exchange must leave its bucket as it was. tests/dist has
 * several ranks, on the emulator. */
#define _POSIX_C_SOURCE 200809L
#include "cuda/runtime.h"
#include "plan/group.h"

static const char *exchange_alone(sd_communicator *c, const sd_message *message, int slot) {
    (void)c, (void)message, (void)slot;
    return NULL;
}

static const char *finish_alone(sd_communicator *c, int slot) {
    (void)c, (void)slot;
    return NULL;
}

static surd_group *group;

/* Adds x to the state four times, through exchanges of each kind. */
static surd_run *start_alone(surd_tensor **total) {
    static const sd_mpi_module no_mpi = {.exchange = exchange_alone, .finish = finish_alone};
    group = calloc(1, sizeof *group);
    *group = (surd_group){.references = 1, .membership.size = 2, .mpi = &no_mpi};
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(2,)");
    surd_value *state = surd_state(g, "total", SURD_F64, "(2,)");
    surd_value *y =
        surd_all_reduce(surd_broadcast_from_rank(surd_add(state, x), 0), SURD_COMBINE_SUM);
    y = surd_add(y, surd_all_reduce(surd_astype(x, SURD_F32), SURD_COMBINE_PROD));
    y = surd_add(y, surd_all_reduce(surd_astype(x, SURD_I64), SURD_COMBINE_SUM));
    surd_update(state, surd_add(y, surd_all_reduce(x, SURD_COMBINE_MAX)));
    surd_run *run = start_with(g, (surd_options){.device = gpu, .group = group});
    surd_group_free(group);
    give(run, "x", on_gpu(1, 2));
    *total = give(run, "total", on_gpu(0, 0));
    assert_ok(surd_prepare(run));
    group->membership.size = 1;
    return run;
}

static void exchanges_run_between_the_kernels(void **state) {
    (void)state;
    surd_tensor *total;
    surd_run *run = start_alone(&total);
    surd_stream *stream = new_stream(gpu);
    for (int i = 0; i < 5; i++) assert_ok(surd_execute(run, i ? stream : NULL));
    surd_profile_options once = {.size = sizeof once, .repeat = 1, .no_limits = 1};
    surd_profile *profile = surd_run_profile(run, &once);
    assert_non_null(profile);
    expect_on_gpu(total, 24, 48);
    if (emulator.calls) assert_int_equal(emulator.calls("ncclBroadcast"), 6);
    surd_profile_free(profile);

    sd_cu_graph graph = NULL;
    assert_cu(cuStreamBeginCapture, surd_stream_handle(stream), 0);
    expect_error(surd_execute(run, stream), SURD_E_ARGUMENT, "cannot be captured");
    assert_cu(cuStreamEndCapture, surd_stream_handle(stream), &graph);
    assert_cu(cuGraphDestroy, graph);
    surd_stream_free(stream);
    surd_run_free(run);
}

static void failures_are_reported(void **state) {
    (void)state;
    need_emulator();
    surd_tensor *total;
    surd_run *run = start_alone(&total);
    emulator.fail_call("ncclGetUniqueId", 1, 2);
    expect_error(surd_execute(run, NULL), SURD_E_PEER, "NCCL error 2 in ncclGetUniqueId");
    assert_ok(surd_execute(run, NULL));
    emulator.fail_call("ncclAllReduce", 2, 6);
    expect_error(surd_execute(run, NULL), SURD_E_PEER, "NCCL error 6 in ncclAllReduce");
    expect_error(surd_execute(run, NULL), SURD_E_PEER, "an earlier exchange has failed");
    expect_on_gpu(total, 4, 8);
    surd_run_free(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exchanges_run_between_the_kernels),
        cmocka_unit_test(failures_are_reported),
        cmocka_unit_test(nothing_is_left_over),
    };
    return cmocka_run_group_tests(tests, open_gpu, NULL);
}
