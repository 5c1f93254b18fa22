/* Forward mode, as reverse mode applied twice.
 *
 * A gradient is linear in its seed u: it is u J. The gradient of that by u, with the seed t, is
 * J t. The second sweep meets the operators in their first order again, and builds what a forward
 * rule would. Nothing in its result depends on u, so no plan computes the first sweep. */
#ifndef SD_AUTODIFF_FORWARD_H
#define SD_AUTODIFF_FORWARD_H

#include "autodiff/reverse.h"

/* The first sweep, which any number of tangents share. The graph owns the arrays. */
typedef struct {
    surd_value **seeds;     /* one for each output */
    surd_value **gradients; /* one for each of `wrt`; NULL where no output depends on it */
} sd_linearised;

bool sd_linearise(size_t out_count, surd_value *const *outs, size_t count, surd_value *const *wrt,
                  sd_linearised *linear);

/* Room for `count` values, which the graph owns. NULL, with the graph failed, if there is none. */
surd_value **sd_new_values(surd_graph *graph, size_t count);
/* The graph's status. After a failure `results`, which may be NULL, is all NULL. */
surd_status sd_finish_derivatives(const surd_graph *graph, size_t count, surd_value **results);

#endif
