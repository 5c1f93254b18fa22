/* The process's one pool of worker threads. */
#ifndef SD_CPU_POOL_H
#define SD_CPU_POOL_H

#include "system/machine.h"

#include <surd/core.h>

/* `worker` is below the job's thread count, and no two tasks run at once with the same one. */
typedef void (*sd_task_fn)(void *context, int64_t task, int worker);

/* Runs tasks 0 to count - 1 on up to `threads` threads, the caller among them, and returns when
 * all are done. It cannot fail: if threads cannot be had, or the pool is busy with another
 * caller's job, the caller does the work. Thread t starts on the t-th of `threads` equal ranges of
 * tasks and takes them in order, so jobs that number the same data alike find it in the same
 * core's cache. Every task runs in the caller's floating-point mode. */
void sd_pool_run(int threads, int64_t count, sd_task_fn run, void *context);

#endif
