/* What the pool needs from the operating system and the processor, beyond plain pthreads. */
#ifndef SD_CPU_POOL_SYSTEM_H
#define SD_CPU_POOL_SYSTEM_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The tightest CPU quota, rounded up to whole cores, on the groups that the file `membership`
 * lists (as /proc/self/cgroup does) and their ancestors, mounted under `root`. 0 if none. */
int sd_cgroup_cores(const char *membership, const char *root);

/* Starts a thread that receives no asynchronous signals. */
bool sd_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

int64_t sd_nanoseconds(void);
/* One turn of a busy wait. */
void sd_relax(void);
void sd_yield(void);

/* This thread's rounding direction and treatment of denormals. */
uint32_t sd_float_mode(void);
void sd_set_float_mode(uint32_t mode);
/* To nearest, with denormals, and no traps. */
extern const uint32_t sd_ieee_float_mode;

#endif
