/* What the system says of the processors. */
#ifndef SD_SYSTEM_MACHINE_H
#define SD_SYSTEM_MACHINE_H

#include <stddef.h>

enum { SD_MAX_THREADS = 1024 };

/* The cores that this thread's affinity and the process's quota allow: 1 to SD_MAX_THREADS. */
int sd_usable_cores(void);
/* The same without regard to affinity. */
int sd_host_cores(void);
/* The tightest CPU quota, rounded up to whole cores, on the groups that the file `membership`
 * lists (as /proc/self/cgroup does) and their ancestors, mounted under `root`. 0 if none. */
int sd_cgroup_cores(const char *membership, const char *root);

/* That quota, for this process. */
int sd_quota_cores(void);

enum { SD_MOST_CORES = 8192 };

typedef struct {
    unsigned char bits[SD_MOST_CORES / 8];
} sd_core_set;

static inline void sd_add_core(sd_core_set *set, int core) {
    set->bits[core / 8] |= (unsigned char)(1 << core % 8);
}

/* The cores that this thread may run on. */
sd_core_set sd_own_cores(void);
/* How many threads one of `count` processes should have: at least 1. Each core is divided among
 * those that may run on it, and a quota that is not 0 among all. `own` is among `all`. */
int sd_share_of_cores(const sd_core_set *own, const sd_core_set *all, int count, int quota);

/* A usual size, if the system does not tell. */
size_t sd_last_level_cache_bytes(void);

#endif
