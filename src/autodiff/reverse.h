/* What forward mode and Jacobians take from reverse mode. Each fails the graph if it fails. */
#ifndef SD_AUTODIFF_REVERSE_H
#define SD_AUTODIFF_REVERSE_H

#include "graph/graph.h"

/* That `out`, which is not NULL, and all of `wrt` are floats of one sound graph. */
bool sd_check_differentiable(const char *call, surd_value *out, size_t count,
                             surd_value *const *wrt);
/* `seed` with the dtype and shape of `out`. A literal stands for a tensor full of it, NULL for 1.
 */
surd_value *sd_seed_for(surd_value *out, surd_value *seed);
/* One sweep from all of `outs`, of which any may be NULL. grads[i] is NULL where none of them
 * depends on wrt[i]. */
void sd_pull_back(size_t out_count, surd_value *const *outs, surd_value *const *seeds, size_t count,
                  surd_value *const *wrt, surd_value **grads);
/* A derivative of `out` as the caller gets it. NULL stands for zeros like `like`. */
surd_value *sd_derivative(surd_value *derivative, surd_value *like, surd_value *out);

#endif
