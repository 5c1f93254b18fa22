/* Routines: the primitives that are neither a loop nor a dot. Each has kernels of its own on every
 * back end, takes its operands from memory, and writes dense results.
 *
 * Two results have one shape. A routine never runs on anything empty: if an operand is, the results
 * are zeros. A routine's settings are a struct in a header beside this one. */
#ifndef SD_GRAPH_ROUTINE_H
#define SD_GRAPH_ROUTINE_H

typedef enum {
    SD_IOTA,   /* () gives 0, 1, 2, ... as int64 */
    SD_RANDOM, /* see random.h */

    /* See indexing.h. */
    SD_GATHER,
    SD_SCATTER_ADD,
    SD_CUMSUM,
    SD_ARGSORT,

    /* With the settings of sliding.h. */
    SD_CONV,             /* (x, w) gives y */
    SD_CONV_TRANSPOSE,   /* (w, y) gives x */
    SD_CONV_WEIGHT_GRAD, /* (x, y) gives w */
    SD_MAX_POOL,         /* (x) gives y and the choices */
    SD_POOL_PICK,        /* (x, choices) gives the chosen elements */
    SD_POOL_PLACE,       /* (y, choices) gives zeros, with y added where it was chosen */

    /* See exchange.h. A back end runs these between its kernels. */
    SD_EXCHANGE,
    SD_AWAIT,

    SD_ROUTINE_COUNT
} sd_routine_kind;

/* What the compiler may know of the work. */
typedef struct {
    /* The operands and then the results, a bit each, whose first axis is one of independent items;
     * 0 if there is no such axis. The routine may then be run on any range of the items. Other
     * operands are shared by the items, and other results are sums over them. */
    unsigned itemised;
    double flops;
} sd_routine_work;

#endif
