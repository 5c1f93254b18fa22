/* What making a trainer (trainer_new.c), using it (trainer.c) and distributing it (trainer_ranks.c)
 * share. */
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

typedef enum {
    SD_RUN_STEP,
    SD_RUN_EVALUATION,
    SD_RUN_FLUSH,
    SD_RUN_COUNT,
    SD_RUN_SEARCH = SD_RUN_COUNT /* for a NaN; it is not kept */
} sd_trainer_run;

typedef SD_ARRAY(sd_update) sd_update_list;

#define SD_LR_INPUT SD_RESERVED "lr"

typedef struct {
    const char *name;
    surd_tensor *tensor; /* the runs hold it */
    bool is_from_loader; /* it has been bound as part of a batch */
    /* The rest are for a distributed trainer. */
    bool holds_rows;
    char *refusal; /* why the latest tensor was not bound */
    surd_status refused_as;
} sd_trainer_input;

struct surd_trainer {
    surd_graph *graph;
    surd_store *store;
    surd_options options;         /* of the step */
    surd_run *runs[SD_RUN_COUNT]; /* without accumulation there is none to flush */
    sd_update_list updates[SD_RUN_COUNT];
    surd_optimizer optimizer; /* with the learning rate in force */
    surd_schedule schedule;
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

    surd_group *group;                 /* NULL unless it is distributed; the runs hold it */
    int64_t declared_rows;             /* of the loss's first input; -1 unless that is a number */
    struct sd_report *reports;         /* by rank, before a run */
    uint64_t shares[SD_RUN_COUNT + 1]; /* hashes of the shares that the runs are prepared for */
};

/* Compiles the runs, and binds their state and results. The caller frees them, come what may. */
surd_status sd_start_runs(const surd_trainer *trainer, const surd_options *options,
                          surd_run **runs);
/* Decides which inputs of a distributed trainer hold rows, and binds them all again. */
void sd_find_rows(surd_trainer *trainer);
/* Prepares the run on all ranks, or fails on all. `run` is not used unless `status` is SURD_OK. */
surd_status sd_prepare_together(surd_trainer *trainer, sd_trainer_run which, surd_run *run,
                                surd_status status);

#endif
