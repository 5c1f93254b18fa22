/* What making a trainer (trainer_new.c) and using it (trainer.c) share. */
#ifndef SD_NN_TRAINER_H
#define SD_NN_TRAINER_H

#include "nn/blame.h"

/* The float64 scalars that a step gives. They lie in one tensor, so that a GPU's come back in one
 * copy. An evaluation gives those from SD_RESULT_WEIGHT on. */
enum {
    SD_RESULT_CHECK, /* 0, or NaN if a suspect is not finite */
    SD_RESULT_LR,
    SD_RESULT_WEIGHT,
    SD_RESULT_LOSS /* the metrics follow */
};

typedef enum { SD_RUN_STEP, SD_RUN_EVALUATION, SD_RUN_FLUSH, SD_RUN_COUNT } sd_trainer_run;

#define SD_LR_INPUT SD_RESERVED "lr"

typedef struct {
    const char *name;
    surd_tensor *tensor; /* the runs hold it */
} sd_trainer_input;

struct surd_trainer {
    surd_graph *graph;
    surd_store *store;
    surd_options options;         /* of the step */
    surd_run *runs[SD_RUN_COUNT]; /* without accumulation there is none to flush */
    sd_arena arena;

    SD_ARRAY(sd_trainer_input) inputs;
    surd_tensor *lr;
    bool has_optimizer; /* unless the graph updates all its parameters itself */

    size_t result_count;
    sd_output *outputs;
    surd_tensor *results;
    double *latest;
    double *sums; /* weighted; that of the weights themselves is plain */

    SD_ARRAY(sd_suspect) suspects; /* the loss comes first */
    sd_probes probes;
};

#endif
