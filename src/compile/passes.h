/* The compiler's passes, in the order that sd_compile runs them. */
#ifndef SD_COMPILE_PASSES_H
#define SD_COMPILE_PASSES_H

#include "compile/compile.h"

/* A value that the plan must leave in a bound buffer. */
typedef struct {
    surd_value *value;
    int buffer;
    sd_layout layout;
    bool is_update; /* so the buffer is read as well */
} sd_target;

/* What the buckets need to know of a node of the graph that was lowered. */
typedef struct {
    bool is_collective;
    bool is_awaited; /* a collective one depends on it */
    int64_t turn;    /* orders the nodes by when their operands can be ready, and then by place */
    int64_t after;   /* the latest turn of a collective one that it depends on; -1 if none */
} sd_site;

/* A graph of primitives with numbers for shapes, and what is wanted from it. */
typedef struct {
    surd_graph *graph;
    SD_ARRAY(sd_target) targets;
    bool has_exchanges; /* they are all wanted too, since other ranks wait for them */
    /* NULL, unless the exchanges come from splitting a batch, and so not from the source's nodes.
     */
    sd_site *sites;
} sd_lowered;

static inline sd_peers sd_peers_of(const sd_request *request) {
    return (sd_peers){.rank = request->rank, .size = (int)sd_max(request->ranks, 1)};
}

/* Whether the memory that it lies in is not for the scheduler to choose. */
static inline bool sd_has_own_place(const surd_value *value) {
    return sd_kind(value) == SD_OP_INPUT || sd_kind(value) == SD_OP_CONSTANT ||
           sd_is_exchange(value->node);
}

/* An empty graph that lowers, simplifies and merges each node as it is emitted (simplify.c). */
surd_graph *sd_lowered_graph_new(bool ieee_gradients);
/* The first result of an equal node, if the graph has one, or else of the draft, appended. */
surd_value *sd_merge(const sd_node *draft, const sd_type *types);
/* Starts the last error with the node's line or place, and returns its status (lower.c). */
surd_status sd_locate_error(const sd_node *node);
/* Lowers the source, and describes the plan's bound buffers (lower.c). */
surd_status sd_lower(const sd_request *request, sd_lowered *lowered, sd_plan *plan);
/* Adds the buffer and the target that report the graph's range checks. `failed` becomes a bool that
 * tells whether any fails, on any rank, or NULL if none can (ranges.c). */
surd_status sd_lower_checks(sd_lowered *lowered, sd_plan *plan, surd_value **failed);
/* Emits a node of another graph, with `attrs`, and notes its results. `map` goes by value id. */
surd_status sd_translate(surd_graph *graph, const sd_node *node, const sd_attrs *attrs,
                         surd_value **map);
/* The same for a node of a lowered graph, which may then be freed. An error is left in `graph`. */
void sd_rebuild_node(surd_graph *graph, const sd_node *node, surd_value **map);
/* Frees the graph, once `map` leads from its values to those of a new one. */
void sd_replace_graph(sd_lowered *lowered, surd_graph *graph, surd_value *const *map);
/* By node id, what the targets need; for sd_free. */
bool *sd_needed_nodes(const sd_lowered *lowered);
/* By node id, how many targets and needed nodes use it; for sd_free (schedule.c). */
int *sd_count_users(const sd_lowered *lowered);

/* Replaces what depends on no input by its value, which is kept in `arena` (fold.c). */
surd_status sd_fold_constants(sd_lowered *lowered, sd_evaluate_fn evaluate, sd_arena *arena);

/* Moves views to where they cause nothing to be stored (views.c). */
surd_status sd_move_views(sd_lowered *lowered);

/* Fills in the sites, given which are collective. The nodes include all their operands. */
bool sd_link_sites(const sd_node *const *nodes, size_t count, int value_count, sd_site *sites);
/* Gives each exchange its bucket, and an operand that it may overwrite. The nodes get a new order,
 * in which a bucket's members follow one another (buckets.c). */
surd_status sd_form_buckets(const sd_source *source, sd_lowered *lowered);

/* Fuses, orders and emits the steps (schedule.c). The plan must already have its bound buffers. */
surd_status sd_schedule(sd_lowered *lowered, bool no_fusion, sd_plan *plan);

/* Makes one step of each bucket (exchanges.c). */
surd_status sd_join_exchanges(sd_plan *plan);

/* Brings together the steps that gain from running slice by slice (chains.c). */
surd_status sd_form_chains(sd_plan *plan);

/* Adds a step that waits for each bucket, as late as can be, and signs the plan (exchanges.c). */
surd_status sd_await_exchanges(sd_plan *plan);

/* Notes each buffer's first and last step (memory.c). */
void sd_find_lifetimes(sd_plan *plan);
/* Places the workspace buffers, sharing space between those whose lives do not overlap, and
 * likewise those that live within a chain. */
surd_status sd_plan_memory(sd_plan *plan);

#endif
