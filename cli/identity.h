/* What decides the course of a run: its program, its data and its settings. */
#ifndef CLI_IDENTITY_H
#define CLI_IDENTITY_H

#include "job.h"

/* NULL after a failure. */
json_t *identity_of(const job *work, const train_options *settings);
/* Fails, naming what has changed, unless they agree. */
surd_status identity_compare(json_t *saved, json_t *now);

#endif
