#include "plan/group.h"

#include "system/threads.h"

static sd_mutex lock = SD_MUTEX_INIT;

void sd_lock_groups(void) { sd_lock(&lock); }
void sd_unlock_groups(void) { sd_unlock(&lock); }

surd_status sd_group_outcome(surd_group *group, const char *problem) {
    if (!problem) return SURD_OK;
    group->is_broken = true;
    return sd_fail(SURD_E_PEER, "rank %d cannot exchange with the others: %s",
                   group->membership.rank, problem);
}

surd_status sd_group_exchange(surd_group *group, const sd_message *message, int slot) {
    return sd_group_outcome(group, group->is_broken
                                       ? "an earlier exchange has failed"
                                       : group->mpi->exchange(group->communicator, message, slot));
}

surd_status sd_group_finish(surd_group *group, int slot) {
    return sd_group_outcome(group, group->mpi->finish(group->communicator, slot));
}

surd_status sd_group_progress(surd_group *group) {
    return sd_group_outcome(group, group->mpi->progress(group->communicator));
}
