#define _POSIX_C_SOURCE 200809L

#include "commands.h"
#include "job.h"
#include "json.h"
#include "profile.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <surd/io.h>
#include <time.h>

typedef struct {
    SD_ARRAY(const char *) names;
    SD_ARRAY(surd_tensor *) tensors;
    double compile_ms, median_us;
    int runs;
    surd_profile *profile;
} results;

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int compare_times(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static surd_status time_runs(surd_run *run, size_t runs, double *median_us) {
    int64_t *times = sd_calloc(runs, sizeof *times);
    if (!times) return SURD_E_MEMORY;
    surd_status status = SURD_OK;
    for (size_t i = 0; i < runs && status == SURD_OK; i++) {
        int64_t start = now_ns();
        status = surd_execute(run, NULL);
        times[i] = now_ns() - start;
    }
    qsort(times, runs, sizeof *times, compare_times);
    int64_t middle_two = times[(runs - 1) / 2] + times[runs / 2];
    *median_us = (double)middle_two / 2e3;
    sd_free(times);
    return status;
}

static surd_status compute(job *work, results *out) {
    const command_line *line = work->line;
    SD_TRY(job_load(work));
    int64_t start = now_ns();
    SD_TRY(job_build(work));
    SD_TRY(job_prepare(work));
    out->compile_ms = (double)(now_ns() - start) / 1e6;
    if (line->output && has_extension(line->output, ".npy") &&
        surd_program_output(work->program, 1))
        return sd_fail(SURD_E_ARGUMENT, "an .npy file holds one array, but there are several "
                                        "outputs; write an .npz file, or pick one with --outputs");
    out->runs = line->repeat ? line->repeat : 1;
    SD_TRY(time_runs(work->run, (size_t)out->runs, &out->median_us));
    SD_TRY(profile_take(work, &out->profile));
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
    return surd_save_npz(path, out->names.count, out->names.items, out->tensors.items);
}

static volatile sig_atomic_t held_signal;

static void hold_signal(int number) { held_signal = number; }

/* Ctrl-C takes effect once the files are written or given up, so no temporary file stays behind. */
static surd_status save(const command_line *line, const results *out) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction hold = {.sa_handler = hold_signal, .sa_flags = SA_RESETHAND};
    struct sigaction before[SD_COUNT(signals)];
    sigemptyset(&hold.sa_mask);
    for (size_t i = 0; i < SD_COUNT(signals); i++) sigaction(signals[i], &hold, &before[i]);
    surd_status status = line->output ? save_outputs(line->output, out) : SURD_OK;
    if (status == SURD_OK && line->trace) status = profile_save_trace(line->trace, out->profile);
    for (size_t i = 0; i < SD_COUNT(signals); i++) sigaction(signals[i], &before[i], NULL);
    if (held_signal) raise(held_signal);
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
    SD_TRY(job_report(work, report));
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
    surd_status status = compute(&work, &out);
    if (status == SURD_OK) status = deliver(&work, &out, report);
    sd_free((void *)out.names.items);
    sd_free((void *)out.tensors.items);
    surd_profile_free(out.profile);
    job_free(&work);
    return status;
}
