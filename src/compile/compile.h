/* From a graph and the shapes bound to it, to a plan. */
#ifndef SD_COMPILE_COMPILE_H
#define SD_COMPILE_COMPILE_H

#include "graph/graph.h"
#include "internal.h"
#include "plan/plan.h"

/* What a graph held at one moment. It shares the nodes, which never change, so the graph may be
 * extended or freed afterwards. */
typedef struct {
    surd_graph *graph;
    sd_arena arena;
    const sd_node **nodes; /* those that the outputs and updates need */
    size_t node_count;
    int value_count;
    sd_port *ports; /* the inputs, then the outputs; a port's place is its bound buffer */
    size_t input_count, port_count;
    bool *needed; /* by input */
    const sd_dim_entry **dims;
    size_t dim_count;
} sd_source;

/* `selection` is NULL for the graph's own outputs and updates. */
surd_status sd_source_take(const surd_graph *graph, const sd_selection *selection, bool training,
                           sd_source *source);
void sd_source_free(sd_source *source);

/* Runs a plan on the host, given the addresses of its bound buffers. */
typedef surd_status (*sd_evaluate_fn)(const sd_plan *plan, void *const *bound);

typedef struct {
    const sd_source *source;
    const sd_dim_values *dims;
    const sd_layout *const *layouts; /* by port; NULL where the caller has bound nothing */
    int rank, ranks;                 /* of the group */
    bool ieee_gradients, no_fusion;
    bool chains;             /* the back end can run them */
    sd_evaluate_fn evaluate; /* folds constants, with the bits of the real kernels */
    /* NULL unless the batch is divided among ranks. `dims` is then the whole batch's, while the
     * layouts of the inputs that hold rows are the rank's own. */
    const sd_share *share;
    const bool *holds_rows; /* by input */
} sd_request;

/* The plan refers to the source's constants and names. */
surd_status sd_compile(const sd_request *request, sd_plan **plan);

#endif
