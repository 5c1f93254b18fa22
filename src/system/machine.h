/* What the system says of the processors. */
#ifndef SD_SYSTEM_MACHINE_H
#define SD_SYSTEM_MACHINE_H

#include <stddef.h>

enum { SD_MAX_THREADS = 1024 };

/* The cores that this thread's affinity and the process's quota allow: 1 to SD_MAX_THREADS. */
int sd_usable_cores(void);
/* The tightest CPU quota, rounded up to whole cores, on the groups that the file `membership`
 * lists (as /proc/self/cgroup does) and their ancestors, mounted under `root`. 0 if none. */
int sd_cgroup_cores(const char *membership, const char *root);

/* A usual size, if the system does not tell. */
size_t sd_last_level_cache_bytes(void);

#endif
