/* Errors about files. */
#ifndef SD_IO_SYSTEM_H
#define SD_IO_SYSTEM_H

#include "system/error.h"

/* Puts the file's name before the last error, unless `status` is SURD_OK. */
static inline surd_status sd_blame_file(const char *path, surd_status status) {
    return status == SURD_OK ? SURD_OK : sd_fail(status, "%.400s: %s", path, surd_last_error());
}

#endif
