/* A group, as a back end sees it. */
#ifndef SD_PLAN_GROUP_H
#define SD_PLAN_GROUP_H

#include "base/error.h"
#include "base/mpi_module.h"

#include <stdatomic.h>
#include <surd/parallel.h>

struct surd_group {
    atomic_int references;
    sd_membership membership;
    int threads;
    /* Both NULL if it has never needed MPI. */
    const sd_mpi_module *mpi;
    sd_communicator *communicator;
    bool is_broken; /* an exchange has failed, so the ranks may be out of step */

    /* What a back end keeps to exchange a device's memory. */
    void *links;
    void (*free_links)(void *links);
};

/* One thread at a time may use the process's groups. */
void sd_lock_groups(void);
void sd_unlock_groups(void);

/* The rest need the lock. */

/* Turns what the module returned into a status. */
surd_status sd_group_outcome(surd_group *group, const char *problem);
surd_status sd_group_exchange(surd_group *group, const sd_message *message, int slot);
surd_status sd_group_finish(surd_group *group, int slot);
surd_status sd_group_progress(surd_group *group);

#endif
