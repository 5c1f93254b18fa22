#include "agreement.h"
#include "commands.h"
#include "job.h"
#include "json.h"
#include "overwrites.h"
#include "process.h"
#include "profile.h"
#include "system/clock.h"
#include "team.h"

#include <stdio.h>
#include <string.h>
#include <surd/io.h>

typedef struct {
    SD_ARRAY(const char *) names;
    SD_ARRAY(surd_tensor *) tensors;
    double compile_ms, median_us;
    int runs;
    surd_profile *profile;
} results;

static surd_status time_runs(surd_run *run, size_t runs, double *median) {
    int64_t *times = sd_calloc(runs, sizeof *times);
    if (!times) return SURD_E_MEMORY;
    surd_status status = SURD_OK;
    for (size_t i = 0; i < runs && status == SURD_OK; i++) {
        int64_t start = sd_nanoseconds();
        status = surd_execute(run, NULL);
        times[i] = sd_nanoseconds() - start;
    }
    *median = sd_median_nanoseconds(times, runs) / 1e3;
    sd_free(times);
    return status;
}

static surd_status compute(job *work, results *out) {
    const command_line *line = work->line;
    SD_TRY(job_load(work));
    int64_t start = sd_nanoseconds();
    SD_TRY(job_build(work));
    SD_TRY(overwrite_check_eval(work));
    SD_TRY(agree_on_eval(work));
    SD_TRY(job_prepare(work));
    out->compile_ms = (double)(sd_nanoseconds() - start) / 1e6;
    if (line->output && has_extension(line->output, ".npy") &&
        surd_program_output(work->program, 1))
        return sd_fail(SURD_E_ARGUMENT, "an .npy file holds one array, but there are several "
                                        "outputs; write an .npz file, or pick one with --outputs");
    out->runs = line->repeat ? line->repeat : 1;
    SD_TRY(team_meet());
    SD_TRY(time_runs(work->run, (size_t)out->runs, &out->median_us));
    SD_TRY(team_meet());
    SD_TRY(profile_take(line, work->run, &out->profile));
    const char *name;
    for (size_t i = 0; (name = surd_program_output(work->program, i)) != NULL; i++) {
        surd_tensor *tensor = surd_result(work->run, name);
        if (!tensor || !SD_PUSH(&out->names, name) || !SD_PUSH(&out->tensors, tensor))
            return sd_failure();
    }
    return SURD_OK;
}

static surd_status save_outputs(const char *path, const results *out) {
    if (has_extension(path, ".npy") && out->tensors.count == 1)
        return surd_save_npy(path, out->tensors.items[0]);
    if (has_extension(path, ".safetensors"))
        return surd_save_safetensors(path, out->names.count, out->names.items, out->tensors.items,
                                     NULL);
    return surd_save_npz(path, out->names.count, out->names.items, out->tensors.items);
}

/* Ctrl-C takes effect once the files are written or given up, so no temporary file stays behind. */
static surd_status save(const command_line *line, const results *out) {
    sd_signals_hold(true);
    surd_status status = line->output ? save_outputs(line->output, out) : SURD_OK;
    if (status == SURD_OK && line->trace) status = profile_save_trace(line->trace, out->profile);
    sd_signals_release();
    return status;
}

static surd_status print_results(const results *out) {
    for (size_t i = 0; i < out->names.count; i++) {
        char *text = array_text(out->tensors.items[i]);
        if (!text) return sd_failure();
        if (out->names.count > 1)
            printf("%s =%c", out->names.items[i], strchr(text, '\n') ? '\n' : ' ');
        puts(text);
        sd_free(text);
    }
    return SURD_OK;
}

static surd_status report_results(const job *work, const results *out, json_t *report) {
    SD_TRY(job_report(work, work->run, report));
    SD_TRY(report_set(report, "compile_ms", json_real(out->compile_ms)));
    SD_TRY(report_set(report, "repeat", json_integer(out->runs)));
    SD_TRY(report_set(report, "median_us", json_real(out->median_us)));
    json_t *outputs = json_object();
    SD_TRY(report_set(report, "outputs", outputs));
    for (size_t i = 0; i < out->names.count; i++)
        SD_TRY(report_tensor(outputs, out->names.items[i], out->tensors.items[i],
                             !work->line->output));
    return SURD_OK;
}

static surd_status deliver(const job *work, const results *out, json_t *report) {
    const command_line *line = work->line;
    if (line->output || line->trace) SD_TRY(save(line, out));
    if (line->profile) SD_TRY(profile_report(line, out->profile, report));
    if (line->json) return report_results(work, out, report);
    if (line->repeat)
        fprintf(stderr, "compiled in %.3f ms; the median of %d runs is %.3f us\n", out->compile_ms,
                out->runs, out->median_us);
    return line->output ? SURD_OK : print_results(out);
}

surd_status run_eval(const command_line *line, json_t *report) {
    job work = {.line = line};
    results out = {0};
    surd_status status = team_settle(compute(&work, &out));
    if (status == SURD_OK && team_leads()) status = deliver(&work, &out, report);
    sd_free((void *)out.names.items);
    sd_free((void *)out.tensors.items);
    surd_profile_free(out.profile);
    job_free(&work);
    return status;
}
