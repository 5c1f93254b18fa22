/* Reporting what the system refused. */
#ifndef SD_IO_SYSTEM_H
#define SD_IO_SYSTEM_H

#include "base/error.h"

#include <errno.h>
#include <string.h>

/* As in "cannot open: No such file or directory", from errno. */
static inline surd_status sd_fail_system(const char *action) {
    return sd_fail(SURD_E_IO, "cannot %s: %s", action, strerror(errno));
}

/* Puts the file's name before the last error, unless `status` is SURD_OK. */
static inline surd_status sd_blame_file(const char *path, surd_status status) {
    return status == SURD_OK ? SURD_OK : sd_fail(status, "%.400s: %s", path, surd_last_error());
}

#endif
