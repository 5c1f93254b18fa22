/* What a process makes of its environment, and how ranks divide cores. Nothing here starts MPI. */
#define _POSIX_C_SOURCE 200809L
#include "api/harness.h"
#include "runtime/launcher.h"
#include "system/machine.h"

#include <stdlib.h>
#include <string.h>

/* `settings` are names and values in turn, and end with NULL. */
static void expect_launcher(int rank, int size, const char *const *settings) {
    for (const char *const *s = settings; *s; s += 2) setenv(s[0], s[1], 1);
    sd_launcher found = sd_find_launcher();
    for (const char *const *s = settings; *s; s += 2) unsetenv(s[0]);
    assert_int_equal(found.rank, rank);
    assert_int_equal(found.size, size);
}

#define WITH(...) ((const char *const[]){__VA_ARGS__, NULL})

static void launchers_are_known_by_their_variables(void **state) {
    (void)state;
    expect_launcher(2, 4, WITH("OMPI_COMM_WORLD_RANK", "2", "OMPI_COMM_WORLD_SIZE", "4"));
    expect_launcher(1, 3, WITH("PMI_RANK", "1", "PMI_SIZE", "3"));
    expect_launcher(5, SD_UNKNOWN_SIZE, WITH("PMIX_RANK", "5"));
    expect_launcher(3, 8, WITH("SLURM_PROCID", "3", "SLURM_STEP_NUM_TASKS", "8", "PMIX_RANK", "3"));
    /* mpirun within an allocation, whose helpers srun has started. */
    expect_launcher(6, 8,
                    WITH("SLURM_PROCID", "1", "SLURM_STEP_NUM_TASKS", "2", "OMPI_COMM_WORLD_RANK",
                         "6", "OMPI_COMM_WORLD_SIZE", "8"));
    /* A batch script. */
    expect_launcher(0, 1, WITH("SLURM_JOB_ID", "7", "SLURM_PROCID", "0", "SLURM_NTASKS", "8"));
    expect_launcher(0, 1, WITH("PMI_SIZE", "", "OMPI_COMM_WORLD_SIZE", "4x", "PMIX_RANK", "-1"));
}

static void only_several_ranks_need_the_module(void **state) {
    (void)state;
    setenv("SURD_MPI_MODULE", "/nonexistent/libsurd-mpi.so", 1);
    setenv("PMI_SIZE", "2", 1);
    assert_null(surd_group_world());
    expect_error(surd_last_status(), SURD_E_UNAVAILABLE, "PMI_SIZE says that a launcher");
    expect_text(surd_last_error(), "libopenmpi-dev");
    assert_null(surd_group_from_mpi_handle(0));
    expect_error(surd_last_status(), SURD_E_UNAVAILABLE, "/nonexistent/libsurd-mpi.so");

    setenv("PMI_SIZE", "1", 1);
    surd_group *alone = surd_group_world();
    assert_non_null(alone);
    assert_int_equal(surd_group_size(alone), 1);
    assert_int_equal(surd_group_threads(alone), surd_cpu_threads());
    surd_group_abort(alone, 1);
    surd_group_free(alone);
}

/* `ranges` has the first core and the number of cores of each process. */
static int share(int own, int count, const int (*ranges)[2], int quota) {
    sd_core_set all[4] = {0};
    for (int i = 0; i < count; i++)
        for (int k = 0; k < ranges[i][1]; k++) sd_add_core(&all[i], ranges[i][0] + k);
    return sd_share_of_cores(&all[own], all, count, quota);
}

static void only_shared_cores_are_divided(void **state) {
    (void)state;
    static const int unbound[][2] = {{0, 12}, {0, 12}, {0, 12}}, bound[][2] = {{0, 6}, {6, 6}};
    static const int sockets[][2] = {{0, 8}, {8, 8}, {0, 8}}, crowded[][2] = {{0, 1}, {0, 1}};
    assert_int_equal(share(1, 3, unbound, 0), 4);
    assert_int_equal(share(1, 3, unbound, 6), 2);
    assert_int_equal(share(1, 2, bound, 0), 6);
    assert_int_equal(share(0, 3, sockets, 0), 4);
    assert_int_equal(share(1, 3, sockets, 0), 8);
    assert_int_equal(share(0, 2, crowded, 0), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launchers_are_known_by_their_variables),
        cmocka_unit_test(only_several_ranks_need_the_module),
        cmocka_unit_test(only_shared_cores_are_divided),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
