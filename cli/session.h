/* A run of `surd train`. train.c drives it, and checkpoint.c saves and resumes it. Each rank of a
 * team has one, and all keep the same record. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "datasets.h"
#include "metrics_log.h"
#include "progress.h"
#include "record.h"

enum { TIMES_KEPT = 1024 };

typedef struct {
    const command_line *line;
    train_options settings; /* the line's, with the schedule's end filled in */
    job work;
    datasets data;
    record past;
    metrics_log log;
    progress bar;
    json_t *identity; /* what a resumed run must agree in */
    double *values;   /* room for a batch's loss and metrics */
    int64_t steps;
    bool is_unsaved, owns_checkpoint;
    int64_t saved_steps, plotted_ns;
    int64_t times[TIMES_KEPT]; /* of the latest batches */
} session;

int64_t session_steps_in_all(const session *run);
int64_t session_epochs_in_all(const session *run);
double session_batches_left(const session *run);
bool session_is_over(const session *run);

void session_print_row(session *run, const log_row *row);
surd_status session_report(session *run, json_t *report);
/* On a full batch. It moves the weights on, so it comes after the last checkpoint. */
surd_status session_describe_step(session *run, json_t *report);

/* Fails if a file could not be written, or should not be. It needs only the line. */
surd_status checkpoint_check_files(session *run);
/* Fails if an input is a file that the run would write. */
surd_status checkpoint_check_inputs(const session *run);
/* Resumes if that is asked for, and opens the log. */
surd_status checkpoint_start(session *run);
/* Takes the other ranks to where rank 0 is, which alone has read the checkpoint. */
surd_status checkpoint_distribute(session *run);
surd_status checkpoint_save(session *run);
/* A line to end a failure's message with; empty if nothing has been saved. */
sd_text checkpoint_kept(const session *run);

#endif
