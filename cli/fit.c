/* surd fit: from the command line to surd_formula_fit. */
#include "fit.h"

#include "commands.h"
#include "files.h"
#include "process.h"

#include <inttypes.h>
#include <string.h>
#include <surd/ops.h>
#include <surd/text.h>

/* A start is a program, so that it may be 2 * pi or a list. */
static surd_value *given_start(surd_graph *graph, const input_option *start) {
    if (strchr(start->source, ',') && !strpbrk(start->source, "[(")) {
        surd_internal_set_error(SURD_E_SYNTAX, "write a number as 1.5, and a list as [1, 5]");
        return NULL;
    }
    surd_scope *scope = surd_scope_new(graph);
    const char *text = start->source + strspn(start->source, " ");
    surd_value *value = surd_scope_parse(scope, text, NULL) == SURD_OK
                            ? surd_scope_value(scope, surd_scope_returned(scope, 0))
                            : NULL;
    surd_scope_free(scope);
    return value;
}

static surd_status store_starts(const fit_job *work) {
    const input_options *starts = &work->line->inputs;
    surd_graph *graph = surd_graph_new();
    surd_status status = graph ? SURD_OK : SURD_E_MEMORY;
    for (size_t i = 0; status == SURD_OK && i < starts->count; i++) {
        const input_option *start = &starts->items[i];
        if (!surd_param_from(start->name, surd_astype(given_start(graph, start), SURD_F64)))
            status =
                sd_fail(sd_failure(), "the start of '%.64s': %s", start->name, surd_last_error());
    }
    if (status == SURD_OK) status = surd_store_init(work->store, graph);
    surd_graph_free(graph);
    return status;
}

static surd_status read_formula(fit_job *work) {
    const command_line *line = work->line;
    SD_TRY(program_text_read(line->program, &work->text));
    surd_formula_options options = {.size = sizeof options,
                                    .origin = work->text.path,
                                    .sigma = line->fit.sigma,
                                    .fix = line->fit.fix};
    work->formula = surd_formula_new(work->text.text, &options);
    return work->formula ? SURD_OK : sd_failure();
}

static surd_status read_columns(fit_job *work) {
    const input_options *chosen = &work->line->fit.columns;
    const char **pairs = sd_calloc(2 * chosen->count + 1, sizeof *pairs);
    if (!pairs) return SURD_E_MEMORY;
    for (size_t i = 0; i < chosen->count; i++) {
        pairs[2 * i] = chosen->items[i].name;
        pairs[2 * i + 1] = chosen->items[i].source;
    }
    const char *path = work->line->fit.data;
    surd_archive *archive = surd_archive_open(strcmp(path, "-") == 0 ? "/dev/stdin" : path);
    surd_status status = surd_formula_read(work->formula, archive, pairs, work->graph, work->store);
    work->dropped_rows = surd_archive_dropped_rows(archive);
    surd_archive_free(archive);
    sd_free((void *)pairs);
    return status;
}

static surd_status solve(fit_job *work) {
    const fit_options *given = &work->line->fit;
    surd_least_squares_options options;
    SD_TRY(fit_options_read(given, &options));
    for (size_t i = 0; i < given->bounds.count; i++) {
        surd_bound bound;
        SD_TRY(fit_bound_read(&given->bounds.items[i], &bound));
        if (!SD_PUSH(&work->bounds, bound)) return SURD_E_MEMORY;
    }
    options.bounds = work->bounds.items;
    options.bound_count = work->bounds.count;
    options.compile = &work->options;
    int64_t start = sd_nanoseconds();
    surd_status status =
        surd_formula_fit(work->formula, work->graph, work->store, &options, &work->solution);
    work->solve_ms = (double)(sd_nanoseconds() - start) / 1e6;
    return status;
}

static surd_status fit(fit_job *work, json_t *report) {
    const command_line *line = work->line;
    SD_TRY(command_line_options(line, &work->options));
    if (line->plot) SD_TRY(file_check_writable(line->plot));
    work->graph = surd_graph_new();
    work->store = surd_store_new(work->options.device, 0);
    if (!work->graph || !work->store) return SURD_E_MEMORY;
    SD_TRY(read_formula(work));
    SD_TRY(store_starts(work));
    SD_TRY(read_columns(work));
    surd_status status = solve(work);
    if (work->dropped_rows && (line->json || status != SURD_OK))
        note("dropped %" PRId64 " row%s with a missing cell", work->dropped_rows,
             work->dropped_rows == 1 ? "" : "s");
    if (status != SURD_OK) return fit_report_failure(work, status);
    if (line->plot) SD_TRY(fit_plot(work));
    return fit_report(work, report);
}

surd_status run_fit(const command_line *line, json_t *report) {
    fit_job work = {.line = line};
    surd_status status = fit(&work, report);
    surd_solution_free(work.solution);
    surd_store_free(work.store);
    surd_graph_free(work.graph);
    surd_formula_free(work.formula);
    sd_free(work.bounds.items);
    sd_free(work.text.text);
    return status;
}
