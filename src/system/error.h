/* Reporting what the system refused. */
#ifndef SD_SYSTEM_ERROR_H
#define SD_SYSTEM_ERROR_H

#include "base/error.h"

#include <errno.h>
#include <string.h>

/* As in "cannot open: No such file or directory", from errno. */
static inline surd_status sd_fail_system(const char *action) {
    if (errno == ENOMEM) return sd_fail(SURD_E_MEMORY, "cannot %s: out of memory", action);
    return sd_fail(SURD_E_IO, "cannot %s: %s", action, strerror(errno));
}

#endif
