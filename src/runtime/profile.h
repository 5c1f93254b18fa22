/* What a profile holds. */
#ifndef SD_RUNTIME_PROFILE_H
#define SD_RUNTIME_PROFILE_H

#include "base/memory.h"

#include <surd/profile.h>

/* Times are in nanoseconds. */
typedef struct {
    int64_t start; /* since the first execution's */
    int64_t *ends; /* of each row, since `start` */
} sd_timed_execution;

struct surd_profile {
    sd_arena arena;
    const char *device;
    surd_profile_row *rows;
    size_t row_count;
    sd_timed_execution *executions;
    size_t execution_count;
};

static inline int64_t sd_row_start(const sd_timed_execution *execution, size_t row) {
    return row ? execution->ends[row - 1] : 0;
}

#endif
