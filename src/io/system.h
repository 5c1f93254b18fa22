/* Errors about files. */
#ifndef SD_IO_SYSTEM_H
#define SD_IO_SYSTEM_H

#include "system/error.h"

/* libzip and Jansson do not always say that an allocation was what failed, but errno does, if it
 * was cleared before they were called. */
static inline bool sd_memory_ran_out(void) { return errno == ENOMEM; }

/* Puts the file's name before the last error, unless `status` is SURD_OK. */
static inline surd_status sd_blame_file(const char *path, surd_status status) {
    return status == SURD_OK ? SURD_OK : sd_fail(status, "%.400s: %s", path, surd_last_error());
}

#endif
