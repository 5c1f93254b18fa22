/* The parts of surd fit. */
#ifndef CLI_FIT_H
#define CLI_FIT_H

#include "options.h"
#include "program_text.h"
#include "solve/formula.h"

#include <jansson.h>
#include <surd/io.h>

/* Starts as {line}. */
typedef struct {
    const command_line *line;
    surd_options options;
    program_text text;
    surd_formula *formula;
    int64_t dropped_rows;
    surd_graph *graph;
    surd_store *store;
    SD_ARRAY(surd_bound) bounds;
    surd_solution *solution;
    double solve_ms;
} fit_job;

static inline bool fit_is_column(const fit_job *work, const char *name) {
    return surd_graph_role(work->graph, name) == SURD_ROLE_INPUT;
}

/* fit_options.c */
/* All but the bounds and sigma. */
surd_status fit_options_read(const fit_options *given, surd_least_squares_options *options);
surd_status fit_bound_read(const input_option *given, surd_bound *bound);

/* fit_report.c */
surd_status fit_report(const fit_job *work, json_t *report);
/* Fails with what went wrong, in the terms of the command. */
surd_status fit_report_failure(const fit_job *work, surd_status status);

/* fit_plot.c */
surd_status fit_plot(const fit_job *work);

#endif
