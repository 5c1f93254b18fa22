/* A program that uses MPI itself, on 3 ranks. With an argument, it ends in the way that that names.
 */
#include "api/harness.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <surd/mpi.h>

static int rank;

/* Frees the group first, which the program must then keep alive. */
static surd_status add_ranks(surd_group *group, double *sum) {
    surd_graph *g = surd_graph_new();
    surd_output("sum", surd_all_reduce(surd_float(g, 1 + rank), SURD_COMBINE_SUM));
    surd_run *run = start_with(g, (surd_options){.group = group});
    surd_group_free(group);
    surd_status status = surd_execute(run, NULL);
    if (status == SURD_OK) *sum = element(surd_result(run, "sum"), 0);
    surd_run_free(run);
    return status;
}

static void a_communicator_makes_a_group_of_its_ranks(void **state) {
    (void)state;
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    surd_group *group = surd_group_from_mpi(half);
    MPI_Comm_free(&half);
    assert_non_null(group);
    assert_int_equal(surd_group_size(group), rank == 1 ? 1 : 2);
    assert_int_equal(surd_group_rank(group), rank == 0);
    double sum = 0;
    assert_ok(add_ranks(group, &sum));
    assert_true(sum == (rank == 1 ? 2 : 4));
    assert_null(surd_group_from_mpi(MPI_COMM_NULL));
    expect_error(surd_last_status(), SURD_E_ARGUMENT, "not of a communicator");
}

static void unbound_ranks_divide_the_cores(void **state) {
    (void)state;
    surd_group *world = surd_group_world();
    int third = surd_cpu_threads() / 3;
    assert_int_equal(surd_group_threads(world), third ? third : 1);
    surd_group_free(world);
}

static void *use_from_afar(void *group) {
    int number = 0;
    bool is_refused = !surd_group_from_mpi(MPI_COMM_WORLD) &&
                      surd_group_broadcast(group, &number, sizeof number, 0) == SURD_E_PEER &&
                      strstr(surd_last_error(), "MPI_THREAD_SERIALIZED");
    return is_refused ? group : NULL;
}

static void after_plain_init_other_threads_are_refused(void **state) {
    (void)state;
    surd_group *group = surd_group_from_mpi(MPI_COMM_WORLD);
    pthread_t thread;
    void *refused;
    assert_int_equal(pthread_create(&thread, NULL, use_from_afar, group), 0);
    assert_int_equal(pthread_join(thread, &refused), 0);
    assert_non_null(refused);
    surd_group_free(group);
}

static void finalising_is_left_to_the_caller(void **state) {
    (void)state;
    surd_group *late = surd_group_from_mpi(MPI_COMM_WORLD);
    double sum = 0;
    assert_ok(add_ranks(surd_group_world(), &sum));
    assert_true(sum == 6);
    assert_int_equal(MPI_Finalize(), MPI_SUCCESS);
    expect_error(add_ranks(late, &sum), SURD_E_PEER, "MPI has been finalised");
}

/* The other ranks are waiting for rank 1. They must not be left to, nor get past it. */
static int end_badly(const char *how) {
    surd_group *world = surd_group_world();
    if (!world) return printf("refused: %s\n", surd_last_error()) < 0;
    if (surd_group_rank(world) == 1) {
        if (strcmp(how, "abort") == 0) surd_group_abort(world, 7);
        return 5;
    }
    double sum;
    return add_ranks(world, &sum) == SURD_OK ? 0 : 9;
}

int main(int count, char **arguments) {
    if (count > 1) return end_badly(arguments[1]);
    if (surd_group_from_mpi_handle(0) || !strstr(surd_last_error(), "not been initialised"))
        return 1;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_communicator_makes_a_group_of_its_ranks),
        cmocka_unit_test(unbound_ranks_divide_the_cores),
        cmocka_unit_test(after_plain_init_other_threads_are_refused),
        cmocka_unit_test(finalising_is_left_to_the_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
