/* What an optimizer adds to a graph. */
#ifndef SD_NN_OPTIMIZER_H
#define SD_NN_OPTIMIZER_H

#include "base/string.h"
#include "nn/nn.h"

/* surd_optimizer.kind */
typedef enum { SD_SGD = 1, SD_ADAM, SD_ADAMW, SD_ADAGRAD, SD_RMSPROP } sd_optimizer_kind;

/* settings.c */

const char *sd_optimizer_name(int kind);
/* Copies the caller's struct and checks it. NULL stands for adam's defaults. */
surd_status sd_read_optimizer(const surd_optimizer *given, surd_optimizer *optimizer);
/* Appends a line for the kind, and one for each setting. */
void sd_describe_optimizer(const surd_optimizer *optimizer, sd_string *lines);

/* descent.c */

/* Within the memory of the graph. */
typedef struct {
    sd_update *items;
    size_t count;
} sd_updates;

typedef struct sd_descent {
    struct sd_descent *earlier;
    size_t count;
    surd_value **params, **grads; /* the gradients are as they were before clipping */
    surd_value *lr;               /* float64 */
    sd_updates updates;           /* for a batch */
    sd_updates flush;             /* for a partial group of batches; none without accumulation */
} sd_descent;

/* The graph gets nodes and state from it, but no updates. */
typedef struct {
    const surd_optimizer *optimizer; /* already read */
    surd_value *lr;                  /* NULL: the optimizer's */
    const surd_schedule *schedule;   /* may be NULL */
    surd_value *weight;              /* NULL: the batch's size */
} sd_descent_request;

#define SD_NOTHING_TO_TRAIN "the loss has a gradient for no parameter that is left to train"

/* For the parameters that surd_minimize trains. With none it only counts the steps, and if an
 * earlier optimizer does that it has no updates and no `lr`. A failure is the graph's. */
sd_descent *sd_descend(surd_value *loss, const sd_descent_request *request);

/* The first input that the roots depend on, preferring one of symbolic length. It may be NULL. */
surd_value *sd_batch_input(surd_graph *graph, size_t count, surd_value *const *roots);
/* In float64: its length, or 1. */
surd_value *sd_batch_size(surd_graph *graph, surd_value *batch);

/* rules.c */

enum { SD_MOST_MOMENTS = 3 };

/* One application of an optimizer's formulas. */
typedef struct {
    surd_graph *graph;
    const surd_optimizer *optimizer;
    surd_value *lr, *taken; /* float64 scalars; `taken` counts the optimizer's earlier updates */
    sd_updates *updates;
} sd_rule;

/* Whether the formulas use `taken`. */
bool sd_rule_counts(const surd_optimizer *optimizer);
/* Appends the updates of a parameter and its moments. `grad` is float32 or float64. */
void sd_apply_rule(const sd_rule *rule, surd_value *param, surd_value *grad, double weight_decay);
/* The state "surd.GROUP.WHAT.PARAM", of the parameter's shape. */
surd_value *sd_state_beside(surd_value *param, const char *group, const char *what,
                            surd_dtype dtype, double initial);

static inline void sd_add_update(sd_updates *updates, surd_value *state, surd_value *value) {
    updates->items[updates->count++] = (sd_update){state, value};
}

#endif
