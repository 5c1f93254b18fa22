#include "agreement.h"
#include "commands.h"
#include "identity.h"
#include "process.h"
#include "session.h"
#include "team.h"
#include "tuning.h"

#include <inttypes.h>
#include <string.h>

enum { PLOT_PAUSE_MS = 2000 };

static surd_status start(session *run) {
    job *work = &run->work;
    SD_TRY(checkpoint_check_files(run));
    SD_TRY(job_load(work));
    SD_TRY(datasets_open(&run->data, work));
    SD_TRY(checkpoint_check_inputs(run));
    SD_TRY(job_build(work));
    SD_TRY(tuning_begin(work));
    train_options_end_schedule(&run->settings, session_steps_in_all(run));
    SD_TRY(job_make_trainer(work, &run->settings));

    size_t columns = work->outputs.count;
    SD_TRY(record_init(&run->past, columns));
    for (size_t i = 0; i < columns; i++)
        run->past.names[i] = i ? work->outputs.items[i].name : "loss";
    run->values = sd_calloc(columns, sizeof *run->values);
    run->log = (metrics_log){.path = run->line->log,
                             .names = run->past.names,
                             .columns = columns,
                             .validates = run->data.validation != NULL};
    if (!run->values) return SURD_E_MEMORY;
    run->identity = identity_of(work, &run->settings);
    if (!run->identity) return sd_failure();
    SD_TRY(agree_on_training(run));
    return checkpoint_start(run);
}

static surd_status divide_work(session *run) {
    if (run->data.has_rows) return checkpoint_distribute(run);
    SD_TRY(team_meet());
    note("there are no rows to divide among the ranks, so rank 0 trains alone");
    team_disband();
    return SURD_OK;
}

static const double *latest_values(const session *run) {
    for (size_t i = 0; i < run->past.columns; i++)
        run->values[i] = surd_trainer_metric(run->work.trainer, run->past.names[i]);
    return run->values;
}

/* The plot is a convenience, so epochs that take no time do not each draw it. */
static surd_status draw(session *run, bool is_due) {
    if (!run->line->plot ||
        !(is_due || (sd_nanoseconds() - run->plotted_ns) / 1000000 >= PLOT_PAUSE_MS))
        return SURD_OK;
    run->plotted_ns = sd_nanoseconds();
    const char *path = run->work.text.path, *slash = path ? strrchr(path, '/') : NULL;
    return record_plot(&run->past, slash ? slash + 1 : path, run->line->plot);
}

static surd_status step(session *run) {
    surd_batches *batches = run->data.training;
    SD_TRY(datasets_feed(&run->data, batches, &run->work));
    SD_TRY(surd_trainer_step(run->work.trainer));
    if (surd_batches_index(batches) == 0) SD_TRY(surd_trainer_flush(run->work.trainer));
    run->steps = surd_trainer_steps(run->work.trainer);
    return run->steps < 0 ? sd_failure() : SURD_OK;
}

/* What led up to a failed step must not replace the last good checkpoint. */
static surd_status blame_step(session *run, surd_status status, int64_t batch) {
    run->is_unsaved = false;
    return sd_fail(status, "epoch %" PRId64 ", batch %" PRId64 ": %.700s%s", run->past.epochs + 1,
                   batch, surd_last_error(), checkpoint_kept(run).s);
}

static surd_status after_update(session *run) {
    const train_options *settings = &run->settings;
    record *past = &run->past;
    if (settings->log_every && run->steps % settings->log_every == 0) {
        SD_TRY(log_write(&run->log, &(log_row){.kind = "steps",
                                               .epoch = past->epochs + 1,
                                               .step = run->steps,
                                               .lr = past->lr,
                                               .training = &past->window}));
        tally_clear(&past->window);
    }
    if (!settings->save_every || run->steps % settings->save_every) return SURD_OK;
    return checkpoint_save(run);
}

static surd_status train_batch(session *run) {
    record *past = &run->past;
    surd_batches *batches = run->data.training;
    int64_t batch = surd_batches_index(batches) + 1, steps_before = run->steps,
            began = sd_nanoseconds();
    surd_status status = step(run);
    if (status != SURD_OK) return blame_step(run, status, batch);
    run->times[run->bar.batches % TIMES_KEPT] = sd_nanoseconds() - began;
    run->is_unsaved = true;

    int64_t rows = surd_batches_loaded_rows(batches);
    const double *values = latest_values(run);
    if (batch == 1) tally_clear(&past->epoch);
    tally_add(&past->epoch, (double)rows, values);
    if (run->settings.log_every) tally_add(&past->window, (double)rows, values);
    history_add(&past->trained, (double)rows, steps_before + 1, values);
    past->lr = surd_trainer_lr(run->work.trainer);
    if (progress_count(&run->bar, rows) && team_leads()) {
        progress_show(&run->bar,
                      &(progress_position){past->epochs + 1, session_epochs_in_all(run), batch,
                                           surd_batches_per_epoch(batches),
                                           session_batches_left(run), tally_mean(&past->epoch, 0)});
        SD_TRY(draw(run, false));
    }
    return run->steps > steps_before ? after_update(run) : SURD_OK;
}

/* A signal cuts it short, and leaves the tally empty. */
static surd_status validate(session *run) {
    surd_batches *batches = run->data.validation;
    record *past = &run->past;
    tally_clear(&past->validation);
    SD_TRY(surd_batches_seek(batches, 0, 0));
    while (surd_batches_epoch(batches) == 0) {
        SD_TRY(team_meet());
        if (team_is_stopping()) {
            tally_clear(&past->validation);
            return SURD_OK;
        }
        SD_TRY(datasets_feed(&run->data, batches, &run->work));
        SD_TRY(surd_trainer_evaluate(run->work.trainer));
        tally_add(&past->validation, (double)surd_batches_loaded_rows(batches), latest_values(run));
    }
    for (size_t i = 0; i < past->columns; i++) run->values[i] = tally_mean(&past->validation, i);
    history_add(&past->validated, 1, run->steps, run->values);
    return SURD_OK;
}

/* Validates and reports the epoch so far. It leaves `*is_done` false if a signal cut that short. */
static surd_status sum_up(session *run, bool *is_done) {
    record *past = &run->past;
    if (run->data.validation && validate(run) != SURD_OK)
        return sd_fail(sd_failure(), "validation: %s", surd_last_error());
    *is_done = !run->data.validation || !tally_is_empty(&past->validation);
    if (!*is_done) return SURD_OK;
    log_row row = {"epoch",  past->epochs + 1, run->steps,
                   past->lr, &past->epoch,     run->data.validation ? &past->validation : NULL};
    session_print_row(run, &row);
    return log_write(&run->log, &row);
}

static surd_status close_epoch(session *run) {
    bool is_done = false;
    SD_TRY(sum_up(run, &is_done));
    if (!is_done) return SURD_OK;
    run->past.epochs++;
    run->is_unsaved = true;
    if (!run->settings.save_every) SD_TRY(checkpoint_save(run));
    return draw(run, false);
}

static surd_status train(session *run) {
    surd_batches *batches = run->data.training;
    run->bar = progress_begin();
    for (;;) {
        SD_TRY(team_meet());
        if (team_is_stopping()) break;
        if (run->past.epochs < surd_batches_epoch(batches))
            SD_TRY(close_epoch(run));
        else if (session_is_over(run))
            break;
        else
            SD_TRY(train_batch(run));
    }
    SD_TRY(checkpoint_save(run));
    /* This comes after the checkpoint, so that a run which goes on from there forgets it. */
    bool is_partway = surd_batches_index(batches) && !tally_is_empty(&run->past.epoch);
    return is_partway && !team_is_stopping() ? sum_up(run, &is_partway) : SURD_OK;
}

/* A log or a validation that fails costs no training. The plot shows how a failure came about. */
static surd_status train_and_draw(session *run) {
    surd_status status = team_settle(train(run));
    progress_clear(&run->bar);
    if (status == SURD_OK) return draw(run, true);
    sd_saved_error cause;
    sd_save_error(&cause);
    (void)checkpoint_save(run);
    (void)draw(run, true);
    sd_restore_error(&cause);
    return status;
}

static surd_status conduct(session *run, json_t *report) {
    const command_line *line = run->line;
    SD_TRY(start(run));
    if (team_group()) SD_TRY(divide_work(run));
    if (!run->data.has_rows && !team_leads()) return SURD_OK;
    sd_signals_hold(false);
    SD_TRY(train_and_draw(run));
    if (!team_is_stopping() || !line->output) SD_TRY(tuning_save(&run->work));
    if (team_is_stopping() && run->saved_steps >= 0)
        note("stopped after step %" PRId64 "; continue %s with --resume", run->steps, line->output);
    else if (!run->bar.batches && !team_is_stopping())
        note("it has come this far already; raise --epochs or --steps to train more");
    if (line->json) SD_TRY(session_report(run, report));
    bool is_asked = line->json || line->profile || line->trace;
    return is_asked && !team_is_stopping() ? session_describe_step(run, report) : SURD_OK;
}

surd_status run_train(const command_line *line, json_t *report) {
    session run = {
        .line = line, .settings = line->train, .work = {.line = line}, .saved_steps = -1};
    surd_status status = conduct(&run, report);
    log_close(&run.log);
    record_free(&run.past);
    json_decref(run.identity);
    sd_free(run.values);
    datasets_free(&run.data);
    job_free(&run.work);
    return status;
}
