/* From a command line to a prepared run: the steps that eval, train and show share, in order. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "inputs.h"
#include "program_text.h"

#include <jansson.h>
#include <surd/import.h>

/* Starts as {line}, and needs job_free whichever step fails. */
typedef struct {
    const command_line *line;
    surd_options options;
    program_text text, then;
    surd_model *model; /* in place of `text` */
    input_set inputs;
    surd_graph *graph;
    SD_ARRAY(surd_metric) outputs;
    surd_store *store;
    surd_program *program;
    surd_run *run;
    surd_trainer *trainer;
} job;

/* Reads the programs and the inputs. */
surd_status job_load(job *work);
surd_status job_build(job *work);
/* The first input whose shape has a symbol, so that there can be no plan; NULL if none has. */
const char *job_symbolic_input(const job *work);

/* Each of these two compiles, and binds all but the inputs that are batched. Zeros stand in for
 * those that have only a shape. The first also plans `run`. */
surd_status job_prepare(job *work);
surd_status job_make_trainer(job *work, const train_options *settings);

/* Adds the back end and the size of the run's plan. */
surd_status job_report(const job *work, const surd_run *run, json_t *report);
void job_free(job *work);

#endif
