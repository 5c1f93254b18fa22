/* --log: a row for each epoch, as CSV or as JSON lines. It holds no times, so that equal runs write
 * equal bytes. */
#ifndef CLI_METRICS_LOG_H
#define CLI_METRICS_LOG_H

#include "tally.h"

#include <stdio.h>

/* How much of a log a checkpoint has seen. */
typedef struct {
    int64_t bytes; /* -1 if there was no log */
    uint32_t checksum;
} log_mark;

/* Starts as {path, names, columns, validates}. Without a path it does nothing. */
typedef struct {
    const char *path;
    const char *const *names;
    size_t columns;
    bool validates;
    FILE *file;
    log_mark mark;
} metrics_log;

typedef struct {
    const char *kind;
    int64_t epoch, step;
    double lr;
    const tally *training, *validation; /* the second may be NULL */
} log_row;

/* It cannot if there is a file that is neither empty nor a log. */
surd_status log_can_start(const metrics_log *log, bool *can);
/* It cannot if there is a file, and it does not start with what `mark` has seen. */
surd_status log_can_continue(const metrics_log *log, log_mark mark, bool *can);
/* Keeps what `mark` has seen, if the file starts with it, and drops the rest. */
surd_status log_open(metrics_log *log, log_mark mark);
surd_status log_write(metrics_log *log, const log_row *row);
/* Puts it on disk, so that a checkpoint cannot be ahead of it. */
surd_status log_sync(metrics_log *log);
void log_close(metrics_log *log);

#endif
