/* Fine-tuning a model: what trains, what --weights adds, and the tuned file. */
#ifndef CLI_TUNING_H
#define CLI_TUNING_H

#include "job.h"

/* Each of these does nothing unless the job has a model. */

/* Makes the job's model the tuned one. It needs the inputs from --weights, and marks those that
 * are the model's. */
surd_status tuning_load(job *work);
/* Applies --freeze to the graph, as far as tuning_load has not. This one needs no model. */
surd_status tuning_freeze(const job *work, const char *patterns);
/* Fails if the checkpoint needs other LoRA or ties. */
surd_status tuning_check_resumed(const job *work, const char *path);
/* Adds what a resumed run must agree in. */
surd_status tuning_describe(const job *work, json_t *identity);
/* Warns, and fails if --save-model could not be written in the end. It needs the graph. */
surd_status tuning_begin(const job *work);
surd_status tuning_save(const job *work);
/* The inputs, outputs and weights, and the warnings (tuning_show.c). It needs the graph. */
surd_status tuning_show(const job *work, json_t *report);

/* Takes the first line off what surd_model_warnings gave. NULL past the last. */
char *tuning_next_warning(char **rest);

#endif
