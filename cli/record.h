/* What a run of train has measured so far. A checkpoint keeps it, so that a resumed run reports,
 * logs and plots what an unbroken one would. */
#ifndef CLI_RECORD_H
#define CLI_RECORD_H

#include "tally.h"

/* The columns are the loss and then the metrics. */
typedef struct {
    const char **names;
    size_t columns;
    int64_t epochs; /* that are over, their validation too */
    double lr;
    tally epoch;      /* its batches so far, or those of the last if `epochs` has just advanced */
    tally validation; /* the latest */
    tally window;     /* since the log's last row of steps */
    history trained, validated;
    sd_arena arena;
} record;

/* The caller fills in the names. It needs record_free after a failure too. */
surd_status record_init(record *past, size_t columns);
void record_free(record *past);
void record_clear(record *past);

json_t *record_json(const record *past);
/* False, leaving it clear, if the JSON is of other columns or is no record. */
bool record_read(record *past, json_t *saved);

/* An object of the means by name. */
json_t *record_means(const record *past, const tally *total);
surd_status record_plot(const record *past, const char *title, const char *path);

#endif
