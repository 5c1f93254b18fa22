/* What a run prints, and what it adds to --json. */
#include "internal.h"
#include "json.h"
#include "process.h"
#include "profile.h"
#include "session.h"
#include "system/clock.h"
#include "team.h"

#include <inttypes.h>
#include <math.h>

static void print_means(FILE *out, const record *past, const char *prefix, const tally *total) {
    for (size_t i = 0; total && i < past->columns; i++) {
        double mean = tally_mean(total, i);
        fprintf(out, "  %s%s %#.4g", prefix, past->names[i],
                isnan(mean) ? NAN : mean); /* no sign */
    }
}

void session_print_row(session *run, const log_row *row) {
    FILE *out = run->line->json ? stderr : stdout;
    /* mpirun stops reading when it is told to end, and a full pipe must not hold up the last save.
     */
    if (!team_leads() || !sd_await_room(out)) return;
    progress_clear(&run->bar);
    fprintf(out, "epoch %" PRId64 "/%" PRId64 "  step %" PRId64, row->epoch,
            session_epochs_in_all(run), row->step);
    print_means(out, &run->past, "", row->training);
    print_means(out, &run->past, "val_", row->validation);
    double left = session_batches_left(run);
    if (run->bar.batches) fprintf(out, "  %s", progress_rate(&run->bar).s);
    if (run->bar.batches && left > 0)
        fprintf(out, "  %s left", progress_duration(progress_seconds_left(&run->bar, left)).s);
    fputc('\n', out);
    fflush(out);
}

surd_status session_describe_step(session *run, json_t *report) {
    const command_line *line = run->line;
    SD_TRY(surd_batches_seek(run->data.training, 0, 0));
    SD_TRY(datasets_feed(&run->data, run->data.training, &run->work));
    surd_run *one_step = surd_trainer_run(run->work.trainer);
    SD_TRY(team_meet());
    SD_TRY(surd_internal_prepare_step(run->work.trainer));
    if (line->json) SD_TRY(job_report(&run->work, one_step, report));
    surd_profile *profile;
    SD_TRY(team_meet());
    SD_TRY(profile_take(line, one_step, &profile));
    surd_status status = line->trace ? profile_save_trace(line->trace, profile) : SURD_OK;
    if (status == SURD_OK && line->profile && team_leads())
        status = profile_report(line, profile, report);
    surd_profile_free(profile);
    return status;
}

surd_status session_report(session *run, json_t *report) {
    const record *past = &run->past;
    SD_TRY(report_set(report, "epochs", json_integer(past->epochs)));
    SD_TRY(report_set(report, "steps", json_integer(run->steps)));
    SD_TRY(report_set(report, "interrupted", json_boolean(team_is_stopping())));
    SD_TRY(report_set(report, "lr", report_real(past->lr)));
    SD_TRY(report_set(report, "training", record_means(past, &past->epoch)));
    if (run->data.validation)
        SD_TRY(report_set(report, "validation", record_means(past, &past->validation)));
    SD_TRY(report_set(report, "seconds", json_real(progress_seconds(&run->bar))));
    size_t timed = (size_t)sd_min(run->bar.batches, TIMES_KEPT);
    return report_set(report, "median_us",
                      timed ? json_real(sd_median_nanoseconds(run->times, timed) / 1e3)
                            : json_null());
}
