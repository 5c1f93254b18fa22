/* How far training is, on standard error: a bar on a terminal, and elsewhere a line now and then.
 */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <surd/core.h>

typedef struct {
    bool on_terminal, is_drawn;
    int64_t began_ns, shown_ns;
    int64_t batches, rows; /* since it began */
} progress;

typedef struct {
    int64_t epoch, epochs; /* from 1 */
    int64_t batch, batches_per_epoch;
    double batches_left; /* in the whole run */
    double loss;
} progress_position;

progress progress_begin(void);
/* Counts a batch. True if it is time for progress_show. */
bool progress_count(progress *bar, int64_t rows);
void progress_show(progress *bar, const progress_position *at);
/* Makes room for other text. */
void progress_clear(progress *bar);

typedef struct {
    char s[32];
} progress_text;

/* As in "52.1k rows/s". */
progress_text progress_rate(const progress *bar);
/* As in "1:02:03". */
progress_text progress_duration(double seconds);
double progress_seconds(const progress *bar);
double progress_seconds_left(const progress *bar, double batches_left);

#endif
