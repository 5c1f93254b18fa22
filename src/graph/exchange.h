/* Exchanges: what the collective operators become in a group of several ranks.
 *
 * In a lowered graph an exchange is a routine of one operand. Every rank runs it, whether or not it
 * has a use for the result. In a plan, a step exchanges a bucket of them in place. */
#ifndef SD_GRAPH_EXCHANGE_H
#define SD_GRAPH_EXCHANGE_H

#include "base/mpi_module.h"

typedef struct {
    int op; /* an sd_exchange_op */
    int root;
    /* The place of its operator among the source's nodes, and its own among the graph's exchanges.
     * So no two are ever merged, which might not happen on every rank. */
    int site, serial;
    /* These two are set as the buckets are made. An urgent one is done at once. Any other
     * goes on beside the steps that follow, until an SD_AWAIT. */
    int bucket, is_urgent;
} sd_exchange_settings;

/* What lowering knows of the group. */
typedef struct {
    int rank, size;
    int site;           /* of the node that is being lowered */
    int exchange_count; /* so far */
} sd_peers;

#endif
