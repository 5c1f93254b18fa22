/* From a command line to a prepared run: the steps that eval and show share, in order. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "inputs.h"
#include "program_text.h"

#include <jansson.h>

/* Starts as {line}, and needs job_free whichever step fails. */
typedef struct {
    const command_line *line;
    surd_options options;
    program_text text, then;
    input_set inputs;
    surd_graph *graph;
    surd_program *program;
    surd_run *run;
} job;

/* Reads the programs and the inputs. */
surd_status job_load(job *work);
surd_status job_build(job *work);
/* The first input whose shape has a symbol, so that there can be no plan; NULL if none has. */
const char *job_symbolic_input(const job *work);
/* Compiles, binds and plans. Zeros stand in for inputs that have only a shape. */
surd_status job_prepare(job *work);
/* Adds the back end and the size of the plan. */
surd_status job_report(const job *work, json_t *report);
void job_free(job *work);

#endif
