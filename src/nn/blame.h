/* Finding the operator in which a NaN or an infinity began. */
#ifndef SD_NN_BLAME_H
#define SD_NN_BLAME_H

#include "nn/nn.h"

/* A value that has to be finite. */
typedef struct {
    surd_value *value;
    const char *what, *name; /* as in "the gradient of" and "w"; `name` may be NULL */
} sd_suspect;

/* The nodes that watch a graph's values, by id. They are kept, so that a second search does not
 * make the graph grow. Starts as {0}; `items` is for sd_free. */
typedef SD_ARRAY(struct sd_probe) sd_probes;

typedef struct {
    const sd_suspect *suspects;
    size_t count;
    const surd_options *options;
    /* Executes `run` on the inputs and state of the failed one. Other ranks may be waiting, so it
     * is called exactly once: with NULL if the search has just failed. */
    surd_status (*execute)(void *context, surd_run *run);
    void *context;
} sd_inquiry;

/* Computes the suspects again, changing no state, and reports the first that is not finite and
 * where that began: SURD_E_NOT_FINITE. Any other status is a failure of the search. */
surd_status sd_blame(const sd_inquiry *inquiry, sd_probes *probes);

#endif
