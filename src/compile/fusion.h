/* Fusion: which nodes share a kernel, and in what order the kernels run.
 *
 * A root is a node whose place has to be decided: a reduction, a dot, a routine, or a value that
 * must exist in memory. Roots are taken in order. Each pulls in the elementwise nodes below it that
 * have no group yet, and joins a group that it reads from, or that reads what it reads, if it can.
 */
#ifndef SD_COMPILE_FUSION_H
#define SD_COMPILE_FUSION_H

#include "compile/passes.h"

enum { SD_NO_GROUP = -1, SD_UNORDERED = -1 };

typedef struct {
    sd_shape domain; /* the long axes of its roots */
    sd_axes row_axes;
    bool stands_alone; /* it is a dot or a routine */
    /* A group gets its place in the order when another first reads from it. Until then it may
     * take on any dependency, since none can lead back to it. */
    int order;
    int after;       /* the latest place among the groups that it reads from */
    int size;        /* in nodes */
    int held;        /* large results that wait in memory because of it */
    int merged_into; /* itself, at first */
} sd_group;

typedef struct {
    int group;    /* none for leaves, views, and cheap nodes that each user computes for itself */
    sd_axes axes; /* the axes of the group's domain that the node's long axes are */
    sd_axes over; /* those that a reduction folds */
    bool is_root;
    bool ends_phase; /* a reduction that its own group uses */
    /* For a pad: the last of its chain, whose buffer it stores to, and whether it runs first. */
    const surd_value *whole;
    bool opens_whole;
} sd_placement;

typedef struct {
    SD_ARRAY(sd_group) groups;
    sd_placement *placements; /* by node id */
    int order_count;
} sd_fusion;

/* The targets' values must not be views. */
surd_status sd_fuse(const sd_lowered *lowered, bool no_fusion, sd_fusion *fusion);
void sd_fusion_free(sd_fusion *fusion);

/* A value as a loop uses it: with its long axes on `axes` of the domain. */
typedef struct {
    surd_value *value;
    sd_axes axes;
} sd_use;

/* Of the `chosen` axes of a value of `shape` that lies on `axes`, the domain's axes. */
sd_axes sd_domain_axes(const sd_shape *shape, sd_axes axes, sd_axes chosen);
/* Looks through a view that only broadcasts, or adds or drops axes of extent 1. */
sd_use sd_see_through(sd_use use);
/* The value in a loop over its own long axes. */
sd_use sd_whole_use(surd_value *value);
/* Whether a loop can get at a view only by loading it. */
static inline bool sd_needs_memory(surd_value *view) {
    return sd_see_through(sd_whole_use(view)).value == view;
}
/* Operand `index` of an elementwise node that lies on `axes`, seen through. */
sd_use sd_operand_use(const sd_node *node, sd_axes axes, int index);
/* Whether a loop can compute the value itself; if not, it is loaded. */
static inline bool sd_is_computable(const surd_value *value) {
    return sd_kind(value) == SD_OP_MAP || sd_kind(value) == SD_OP_REDUCE;
}

#endif
