/* The batches to train on, and those to validate on. */
#ifndef CLI_DATASETS_H
#define CLI_DATASETS_H

#include "job.h"

/* Starts as {0}. */
typedef struct {
    surd_batches *training, *validation; /* the second may be NULL */
    input_set validation_inputs;
    bool has_rows; /* false if no input is batched */
} datasets;

/* If no input is batched, an epoch is one batch of one row, which the program does not see. */
surd_status datasets_open(datasets *data, const job *work);
void datasets_free(datasets *data);
/* Loads the next batch, and binds it to the job's trainer. */
surd_status datasets_feed(const datasets *data, surd_batches *batches, const job *work);

#endif
