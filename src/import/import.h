/* A model within a graph. */
#ifndef SD_IMPORT_IMPORT_H
#define SD_IMPORT_IMPORT_H

#include "import/model.h"
#include "internal.h"

struct sd_import_call;

/* Each is optional, and may be set until the first value is asked for. */
typedef struct {
    void *context;
    /* What a weight becomes, in place of sd_import_weight with its default role. */
    surd_value *(*weight)(void *context, surd_import *import, const sd_model_weight *weight);
    /* Is called once a node is built, and may replace its results. */
    void (*node)(void *context, struct sd_import_call *call);
    /* Where surd_import_set keeps a value for a name that the model lacks; NULL if nowhere. */
    surd_value **(*slot)(void *context, const surd_model *model, const char *name);
} sd_import_hooks;

typedef struct {
    surd_value *value;
    const void *elements; /* of an input or a weight, once the structure has needed them */
} sd_import_slot;

/* It lives in the graph's memory. */
struct surd_import {
    sd_provider provider; /* first, so that each can be cast to the other */
    surd_graph *graph;
    surd_model *model;
    sd_import_hooks hooks;
    /* Optional: the tensor that an input will be bound to in every run, or NULL. It is asked for
     * only where the structure depends on it. */
    const surd_tensor *(*foresee)(void *context, const char *input);
    void *foresee_context;
    sd_import_slot *slots; /* by tensor */
    double work;           /* that has gone into deciding its structure */
    bool *is_built;        /* by node */
};

/* Makes the last error the graph's. Returns NULL. */
static inline surd_value *sd_import_failed(surd_graph *graph) {
    surd_internal_keep_error(graph);
    return NULL;
}

/* Fails the graph, unless it has failed before. Gives NULL. */
#define sd_import_fail(graph, ...)                                                                 \
    (surd_graph_error(graph) ? (surd_value *)NULL                                                  \
                             : (surd_internal_set_error(__VA_ARGS__), sd_import_failed(graph)))

/* Inputs and weights (leaves.c). */

/* Declares those of the model's inputs that the graph lacks, and that have a dtype and a rank. */
void sd_import_declare_inputs(surd_import *import);
surd_value *sd_import_input(surd_import *import, const sd_model_input *input);
surd_value *sd_import_constant(const surd_import *import, const sd_model_weight *weight);
/* A constant for SURD_ROLE_NONE, and else state that surd_store_init reads from the file. */
surd_value *sd_import_weight(surd_import *import, const sd_model_weight *weight, surd_role role);
/* The elements that one of the graph's inputs or weights will have; NULL if they are unknown or
 * many. `context` is a surd_import. */
const void *sd_import_foresee(void *context, const surd_value *input);

#endif
