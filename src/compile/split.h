/* Splitting a batch among ranks.
 *
 * The source is first built with the whole batch's shapes, so sizes, counts and random numbers are
 * those of one rank. That graph is the same on all ranks. Its composites are lowered only as far as
 * operators with an axis_role, and each node is marked as it arrives (split_mark.c). The rank's own
 * graph is then built from it (split_build.c), and is lowered and fused like any other. */
#ifndef SD_COMPILE_SPLIT_H
#define SD_COMPILE_SPLIT_H

#include "compile/passes.h"

/* Position p along the axis belongs to row p / inner % total, so a reshape may have merged the rows
 * with axes on either side. `inner` is 0 for a tensor that every rank holds whole. */
typedef struct {
    int axis;
    int64_t inner;
} sd_split;

/* How a node's work is divided: along the axes of one role. `inner` is 0 if it is not. */
typedef struct {
    int role;
    int64_t inner;
    /* Of the first operand, if each row's indices lead only to that row's own part of it. */
    sd_split indexed;
} sd_cut;

typedef struct {
    sd_cut cut;
    bool mixes_rows; /* so it is refused, if it is needed */
    /* Of indices that are checked to keep to their own rows: their split, and what they index. */
    sd_split own_rows;
    int64_t indexed_extent, indexed_inner;
} sd_mark;

typedef struct {
    const sd_request *request;
    int64_t total;
    SD_ARRAY(sd_mark) marks; /* by node id */
} sd_marking;

static inline bool sd_is_split(sd_split split) { return split.inner != 0; }
static inline bool sd_same_split(sd_split a, sd_split b) {
    return a.inner == b.inner && (!a.inner || a.axis == b.axis);
}
/* Whether each rank gets a term of the result. */
static inline bool sd_is_summed(sd_cut cut) {
    return cut.role >= SD_AXIS_SUMMED && !sd_is_split(cut.indexed);
}

static inline bool sd_is_batched(const sd_request *request, const sd_node *node) {
    size_t slot = (size_t)node->attrs.param[1];
    return node->op->kind == SD_OP_INPUT && slot < request->source->input_count &&
           request->holds_rows[slot];
}

/* An empty graph that marks its nodes in `marking`, whose request has been set. */
surd_graph *sd_marking_graph_new(sd_marking *marking);
/* The axis of an operand or of the result that has the role, and is longer than 1; else -1. */
int sd_axis_in_role(const sd_node *node, int operand, int role);
/* How that array is split when the node is cut so. */
sd_split sd_split_under(const sd_node *node, sd_cut cut, int operand, int64_t total);
/* The cut that gives an operand or the result that split. False if there is none. */
bool sd_find_cut(const sd_node *node, int operand, sd_split split, int64_t total, sd_cut *cut);

/* Replaces the marked graph with this rank's, or fails naming what mixes the rows. */
surd_status sd_take_share(const sd_marking *marking, sd_lowered *lowered);

#endif
