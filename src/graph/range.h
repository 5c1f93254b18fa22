/* Checks, made as a plan runs, that a tensor's indices are in range.
 *
 * Kernels never depend on them: they clamp what they are given. A plan that has checks has one more
 * bound buffer, after the ports. An execution in which a check fails writes an sd_fault there, and
 * leaves all state as it was. Any other execution leaves that buffer alone. */
#ifndef SD_GRAPH_RANGE_H
#define SD_GRAPH_RANGE_H

#include <surd/graph.h>

/* Where a check comes from. It is the same in all the plans of a program. */
typedef struct {
    int id; /* the place of its node among the source's, from 1 */
    int line;
    const char *place;       /* the source graph's, or NULL */
    const char *call, *what; /* literals; no `what` if it checks that a pick mixes no rows */
    bool is_unsigned;
    bool is_cast; /* it checks that an integer fits the dtype that `call` names */
} sd_range_site;

typedef struct {
    surd_value *indices;
    int64_t low, high;
    sd_range_site site;
} sd_range_check;

#define SD_MIXES_ROWS                                                                              \
    "it mixes the rows of the batch, which is divided among ranks; only a reduction or a "         \
    "contraction may"

enum { SD_FAULT_OF_PEER = -1 };

typedef struct {
    int64_t site; /* 0 if no check has failed; SD_FAULT_OF_PEER if one on rank `index` has */
    int64_t index, low, high;
} sd_fault;

#endif
