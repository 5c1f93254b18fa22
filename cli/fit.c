/* surd fit: from the command line to surd_least_squares. */
#include "fit.h"

#include "commands.h"
#include "files.h"
#include "process.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <surd/ops.h>
#include <surd/text.h>

static surd_status check_parameter(const fit_job *work, const char *what, const char *name) {
    const fit_name *found = fit_name_find(work, name);
    if (found && !found->key) return SURD_OK;
    return sd_fail(SURD_E_NAME, "'%.64s' has %s, but is %s", name, what,
                   found ? "a column" : "not a parameter of the formula");
}

/* 1, or else somewhere well inside the bounds. */
static double default_start(const fit_job *work, const char *name) {
    for (size_t i = 0; i < work->bounds.count; i++) {
        const surd_bound *bound = &work->bounds.items[i];
        double lower = bound->lower, upper = bound->upper;
        if (strcmp(bound->name, name) != 0 || (lower < 1 && 1 < upper)) continue;
        if (isinf(upper)) return 2 * lower;
        return isinf(lower) ? upper - fmax(1, fabs(upper)) : lower / 2 + upper / 2;
    }
    return 1;
}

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

static surd_status declare_parameter(fit_job *work, const char *name) {
    const input_options *starts = &work->line->inputs;
    surd_value *start = surd_float(work->graph, default_start(work, name));
    for (size_t i = 0; start && i < starts->count; i++)
        if (strcmp(starts->items[i].name, name) == 0)
            start = given_start(work->graph, &starts->items[i]);
    if (surd_param_from(name, surd_astype(start, SURD_F64))) return SURD_OK;
    return sd_fail(sd_failure(), "the start of '%.64s': %s", name, surd_last_error());
}

static surd_status declare_parameters(fit_job *work) {
    const command_line *line = work->line;
    for (size_t i = 0; i < line->inputs.count; i++)
        SD_TRY(check_parameter(work, "a start", line->inputs.items[i].name));
    for (size_t i = 0; i < line->fit.bounds.count; i++) {
        surd_bound bound;
        SD_TRY(fit_bound_read(&line->fit.bounds.items[i], &bound));
        if (!SD_PUSH(&work->bounds, bound)) return SURD_E_MEMORY;
    }
    for (size_t i = 0; i < work->names.count; i++)
        if (!work->names.items[i].key) SD_TRY(declare_parameter(work, work->names.items[i].name));
    return surd_store_init(work->store, work->graph);
}

static surd_status fix_parameters(fit_job *work) {
    for (const char *rest = work->line->fit.fix; rest && *(rest += strspn(rest, ", "));) {
        size_t length = strcspn(rest, ", ");
        surd_bound bound = {.name = sd_arena_string(&work->arena, rest, length)};
        if (!bound.name) return SURD_E_MEMORY;
        SD_TRY(check_parameter(work, "--fix", bound.name));
        const surd_tensor *start = surd_store_get(work->store, bound.name);
        if (surd_tensor_count(start) != 1)
            return sd_fail(SURD_E_SHAPE,
                           "--fix takes scalars; hold an element with --bound '%.64s[0]=1:1'",
                           bound.name);
        SD_TRY(surd_tensor_read(start, &bound.lower, sizeof bound.lower));
        bound.upper = bound.lower;
        if (!SD_PUSH(&work->bounds, bound)) return SURD_E_MEMORY;
        rest += length;
    }
    return SURD_OK;
}

static surd_status solve(fit_job *work) {
    surd_least_squares_options options;
    SD_TRY(fit_options_read(&work->line->fit, &options));
    options.bounds = work->bounds.items;
    options.bound_count = work->bounds.count;
    options.sigma = work->sigma;
    options.compile = &work->options;
    int64_t start = now_ns();
    surd_status status = surd_least_squares(surd_sub(work->left, work->right), work->store,
                                            &options, &work->solution);
    work->solve_ms = (double)(now_ns() - start) / 1e6;
    return status;
}

/* Zeros solve a * y = b * x whatever the data, so a search ends there, within underflow. If the
 * left side has no parameter, zeros are an answer like any other. */
static surd_status check_not_trivial(const fit_job *work) {
    static const double vanished = 1e-250;
    const surd_solution *s = work->solution;
    bool is_scaled = false, has_moved = false;
    for (size_t i = 0; i < work->names.count; i++)
        is_scaled |= work->names.items[i].is_on_left && !work->names.items[i].key;
    for (size_t j = 0; j < s->count; j++) {
        if (s->standings[j] == SURD_STANDING_FIXED) continue;
        if (fabs(s->values[j]) > vanished) return SURD_OK;
        has_moved = true;
    }
    if (!is_scaled || !has_moved || s->rss > 0) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT,
                   "the data do not determine the equation's scale: every parameter went to 0, "
                   "where both sides vanish\nhold one with --fix");
}

static surd_status fit(fit_job *work, json_t *report) {
    const command_line *line = work->line;
    SD_TRY(command_line_options(line, &work->options));
    if (line->plot) SD_TRY(file_check_writable(line->plot));
    work->graph = surd_graph_new();
    work->store = surd_store_new(work->options.device, 0);
    if (!work->graph || !work->store) return SURD_E_MEMORY;
    SD_TRY(fit_formula_read(work));
    SD_TRY(fit_columns_load(work));
    SD_TRY(declare_parameters(work));
    SD_TRY(fix_parameters(work));
    SD_TRY(fit_formula_build(work));
    surd_status status = solve(work);
    if (work->dropped_rows && (line->json || status != SURD_OK))
        note("dropped %" PRId64 " row%s with a missing cell", work->dropped_rows,
             work->dropped_rows == 1 ? "" : "s");
    if (status != SURD_OK) return fit_report_failure(work, status);
    SD_TRY(check_not_trivial(work));
    if (line->plot) SD_TRY(fit_plot(work));
    return fit_report(work, report);
}

surd_status run_fit(const command_line *line, json_t *report) {
    fit_job work = {.line = line};
    surd_status status = fit(&work, report);
    surd_solution_free(work.solution);
    surd_store_free(work.store);
    surd_graph_free(work.graph);
    surd_archive_free(work.archive);
    sd_free(work.names.items);
    sd_free(work.bounds.items);
    sd_free(work.headings);
    sd_free(work.text.text);
    sd_arena_free(&work.arena);
    return status;
}
