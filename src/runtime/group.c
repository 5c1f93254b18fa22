/* Making groups, and what their ranks exchange on the host. */
#include "plan/group.h"

#include "base/memory.h"
#include "internal.h"
#include "runtime/launcher.h"
#include "system/machine.h"

#include <limits.h>
#include <string.h>

static surd_status divide_cores(surd_group *group) {
    int ranks = group->membership.local_size;
    sd_core_set own = sd_own_cores(), *all = sd_calloc((size_t)ranks, sizeof *all);
    if (!all) return SURD_E_MEMORY;
    const char *problem = group->mpi->all_gather(group->communicator, true, &own, sizeof own, all);
    if (!problem) group->threads = sd_share_of_cores(&own, all, ranks, sd_quota_cores());
    sd_free(all);
    return sd_group_outcome(group, problem);
}

static void destroy(surd_group *group) {
    if (group->links) group->free_links(group->links);
    if (group->communicator) group->mpi->leave(group->communicator);
    sd_free(group);
}

static surd_group *lone_group(void) {
    surd_group *group = sd_calloc(1, sizeof *group);
    if (!group) return NULL;
    atomic_init(&group->references, 1);
    group->membership = (sd_membership){.size = 1, .local_size = 1};
    return group;
}

static surd_status join(surd_group *group, const int *handle) {
    SD_TRY(sd_load_mpi(&group->mpi));
    const char *problem = group->mpi->join(handle, &group->communicator, &group->membership);
    if (problem)
        return sd_fail(handle ? SURD_E_ARGUMENT : SURD_E_UNAVAILABLE, "MPI makes no group: %s",
                       problem);
    return divide_cores(group);
}

static surd_status join_world(surd_group *group) {
    sd_launcher launcher = sd_find_launcher();
    if (launcher.size == 1) return SURD_OK;
    surd_status status = join(group, NULL);
    if (status != SURD_OK)
        return sd_fail(status, "%s says that a launcher started this process, but %s",
                       launcher.variable, surd_last_error());
    if (group->membership.size > 1 || (launcher.size == SD_UNKNOWN_SIZE && launcher.rank == 0))
        return SURD_OK;
    return sd_fail(SURD_E_UNAVAILABLE,
                   "%s says that a launcher started several processes, but %s finds this one "
                   "alone; use the mpirun of that MPI or srun --mpi=pmix, or install the "
                   "launcher's MPI and build surd again",
                   launcher.variable, group->mpi->description);
}

/* The lock is held. */
static surd_group *make_group(const int *handle) {
    surd_group *group = lone_group();
    if (!group || (handle ? join(group, handle) : join_world(group)) == SURD_OK) return group;
    destroy(group);
    return NULL;
}

surd_group *surd_group_world(void) {
    static surd_group *world; /* it keeps a reference, as MPI cannot be started twice */
    sd_lock_groups();
    if (!world) world = make_group(NULL);
    surd_group *group = surd_group_retain(world);
    sd_unlock_groups();
    return group;
}

surd_group *surd_group_from_mpi_handle(int handle) {
    sd_lock_groups();
    surd_group *group = make_group(&handle);
    sd_unlock_groups();
    return group;
}

surd_group *surd_group_retain(surd_group *group) {
    if (group) atomic_fetch_add(&group->references, 1);
    return group;
}

void surd_group_free(surd_group *group) {
    if (!group || atomic_fetch_sub(&group->references, 1) > 1) return;
    sd_lock_groups();
    destroy(group);
    sd_unlock_groups();
}

int surd_group_rank(const surd_group *group) { return group ? group->membership.rank : 0; }

int surd_group_size(const surd_group *group) { return group ? group->membership.size : 1; }

int surd_group_local_rank(const surd_group *group) {
    return group ? group->membership.local_rank : 0;
}

int surd_group_local_size(const surd_group *group) {
    return group ? group->membership.local_size : 1;
}

int surd_group_threads(const surd_group *group) {
    return group && group->threads ? group->threads : surd_cpu_threads();
}

surd_status surd_group_broadcast(surd_group *group, void *data, size_t bytes, int root) {
    if (!data && bytes) return sd_fail(SURD_E_ARGUMENT, "group_broadcast: the data is NULL");
    if (root < 0 || root >= surd_group_size(group))
        return sd_fail(SURD_E_ARGUMENT,
                       "group_broadcast: the root is %d, but the ranks are 0 to %d", root,
                       surd_group_size(group) - 1);
    if (!bytes || surd_group_size(group) == 1) return SURD_OK;
    sd_message message = {data, bytes, SURD_U8, 1, SD_EXCHANGE_COPY, root};
    sd_lock_groups();
    surd_status status = sd_group_exchange(group, &message, SD_NO_SLOT);
    sd_unlock_groups();
    return status;
}

surd_status surd_group_all_gather(surd_group *group, const void *own, size_t bytes, void *all) {
    if (!bytes) return SURD_OK;
    if (!own || !all) return sd_fail(SURD_E_ARGUMENT, "group_all_gather: an argument is NULL");
    if (bytes > INT_MAX)
        return sd_fail(SURD_E_LIMIT, "group_all_gather: %zu bytes are more than %d", bytes,
                       INT_MAX);
    memmove((char *)all + (size_t)surd_group_rank(group) * bytes, own, bytes);
    if (surd_group_size(group) == 1) return SURD_OK;
    sd_lock_groups();
    surd_status status = sd_group_outcome(
        group, group->mpi->all_gather(group->communicator, false, NULL, (int)bytes, all));
    sd_unlock_groups();
    return status;
}

void surd_group_abort(surd_group *group, int exit_status) {
    if (surd_group_size(group) > 1) group->mpi->abort(exit_status);
}

const char *surd_internal_mpi_description(void) {
    const sd_mpi_module *mpi = NULL;
    sd_lock_groups();
    surd_status status = sd_load_mpi(&mpi);
    sd_unlock_groups();
    return status == SURD_OK ? mpi->description : NULL;
}
