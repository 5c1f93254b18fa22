/* No command writes over a file that it reads, unless what it writes takes that file's place. */
#ifndef CLI_OVERWRITES_H
#define CLI_OVERWRITES_H

#include "job.h"

/* In each of these `option` names `path`, which may be NULL. */

/* The programs, and the model with its external data. */
surd_status overwrite_spares_sources(const job *work, const char *option, const char *path);
/* With `may_tune`, a file that has given only the values of parameters may be replaced. */
surd_status overwrite_spares_inputs(const input_set *inputs, const char *option, const char *path,
                                    bool may_tune);
/* For eval, once it has its outputs. They may replace an input's file if it has no other array. */
surd_status overwrite_check_eval(const job *work);

#endif
