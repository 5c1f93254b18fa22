/* The parts of surd fit. */
#ifndef CLI_FIT_H
#define CLI_FIT_H

#include "options.h"
#include "program_text.h"

#include <jansson.h>
#include <surd/io.h>
#include <surd/solve.h>

/* A free name of the formula, or of --sigma. */
typedef struct {
    const char *name;
    const char *key; /* of its column; NULL for a parameter */
    bool is_on_left, is_in_sigma;
} fit_name;

/* Starts as {line}. */
typedef struct {
    const command_line *line;
    surd_options options;
    program_text text;
    size_t equals;         /* where the equation's sign is in the text */
    const char *equation;  /* the text from the last statement on */
    const char *left_text; /* for labels */
    SD_ARRAY(fit_name) names;
    surd_archive *archive;
    char *headings; /* for messages */
    int64_t dropped_rows;
    surd_graph *graph;
    surd_store *store;
    surd_value *left, *right, *sigma;
    SD_ARRAY(surd_bound) bounds;
    surd_solution *solution;
    double solve_ms;
    sd_arena arena;
} fit_job;

/* fit_options.c */
/* All but the bounds and sigma. */
surd_status fit_options_read(const fit_options *given, surd_least_squares_options *options);
surd_status fit_bound_read(const input_option *given, surd_bound *bound);

/* fit_formula.c */
/* Finds the equation's two sides, and the free names. */
surd_status fit_formula_read(fit_job *work);
fit_name *fit_name_find(const fit_job *work, const char *name);
/* Builds the sides and sigma, once the graph has the names. */
surd_status fit_formula_build(fit_job *work);

/* fit_columns.c */
/* Decides which names are columns, and puts those in the graph and the store. */
surd_status fit_columns_load(fit_job *work);

/* fit_report.c */
surd_status fit_report(const fit_job *work, json_t *report);
/* Fails with what went wrong, in the terms of the command. */
surd_status fit_report_failure(const fit_job *work, surd_status status);

/* fit_plot.c */
surd_status fit_plot(const fit_job *work);

#endif
