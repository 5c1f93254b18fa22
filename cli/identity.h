/* What decides the course of a run: its program, its data and its settings. */
#ifndef CLI_IDENTITY_H
#define CLI_IDENTITY_H

#include "job.h"

/* NULL after a failure. */
json_t *identity_of(const job *work, const train_options *settings);
/* Two of its parts. `kind` is as in "the input". */
surd_status identity_add_programs(const job *work, json_t *identity);
surd_status identity_add_array(json_t *identity, const char *kind, const input *in);

/* These fail, naming what differs, unless they agree. */
surd_status identity_compare(json_t *saved, json_t *now);
surd_status identity_compare_ranks(json_t *leaders, json_t *own, int rank);

#endif
