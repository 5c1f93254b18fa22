#include "commands.h"
#include "job.h"
#include "json.h"
#include "tuning.h"

#include <stdio.h>
#include <string.h>

/* Takes over `text`. */
static surd_status show_part(const command_line *line, const char *part, char *text,
                             json_t *report) {
    if (!text) return sd_failure();
    surd_status status = SURD_OK;
    if (line->json)
        status = report_set(report, part, report_string(text));
    else
        fputs(text, stdout);
    surd_string_free(text);
    return status;
}

static bool wants(const command_line *line, const char *part) {
    return !line->only || strcmp(line->only, part) == 0;
}

/* Its graph would bury the list of its weights. */
static bool is_bare_model(const job *work) {
    const command_line *line = work->line;
    return work->model && !line->only && !line->json && !line->graphviz && !line->inputs.count &&
           !line->then && !line->outputs.count;
}

/* With an option of training, the run is a step of that. */
static surd_run *prepare(job *work) {
    if (!command_line_trains(work->line)) return job_prepare(work) == SURD_OK ? work->run : NULL;
    train_options settings = work->line->train;
    train_options_end_schedule(&settings, 1);
    if (job_make_trainer(work, &settings) != SURD_OK) return NULL;
    surd_run *run = surd_trainer_run(work->trainer);
    return surd_prepare(run) == SURD_OK ? run : NULL;
}

static surd_status show(job *work, json_t *report) {
    const command_line *line = work->line;
    surd_format format = line->graphviz ? SURD_FORMAT_GRAPHVIZ : SURD_FORMAT_TEXT;
    SD_TRY(job_load(work));
    SD_TRY(job_build(work));
    if (wants(line, "model") && !line->graphviz) SD_TRY(tuning_show(work, report));
    if (is_bare_model(work)) return SURD_OK;
    if (wants(line, "graph"))
        SD_TRY(show_part(line, "graph", surd_graph_describe(work->graph, format), report));
    if (!wants(line, "plan") && !wants(line, "source")) return SURD_OK;

    const char *symbolic = job_symbolic_input(work);
    if (symbolic) {
        surd_internal_set_error(SURD_E_SHAPE,
                                "there is no plan, as the shape of '%.64s' has a symbol", symbolic);
        if (line->only) return SURD_E_SHAPE;
        fprintf(stderr, "surd: %s\n", surd_last_error());
        return SURD_OK;
    }
    surd_run *run = prepare(work);
    if (!run) return sd_failure();
    if (line->json) SD_TRY(job_report(work, run, report));
    if (!wants(line, "plan"))
        return show_part(line, "source", surd_run_describe(run, SURD_FORMAT_SOURCE), report);
    if (!line->json && !line->only) putchar('\n');
    return show_part(line, "plan", surd_run_describe(run, format), report);
}

surd_status run_show(const command_line *line, json_t *report) {
    job work = {.line = line};
    surd_status status = show(&work, report);
    job_free(&work);
    return status;
}
