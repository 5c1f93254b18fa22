/* What the layers and losses share. */
#ifndef SD_OPS_LAYER_H
#define SD_OPS_LAYER_H

#include "ops/ops.h"

#include <surd/layers.h>

/* Widens the operands to their common float dtype, which it stores. The first `required` must be
 * there, and any other may be NULL. False if the graph has failed. */
bool sd_widen_operands(const char *call, int count, int required, surd_value **operands,
                       surd_dtype *dtype);
/* False, with an error, unless the number is from `least` to `most`. */
bool sd_check_between(surd_graph *graph, const char *call, const char *name, double number,
                      double least, double most);
/* The lowering of a node that only reshapes, by a shape rule of its own. */
surd_value *sd_lower_as_reshape(const sd_node *node);
/* 0 to count - 1, in a float dtype. */
surd_value *sd_count_up(surd_graph *graph, sd_dim count, surd_dtype dtype);

static inline sd_dim sd_dim_from_end(const surd_value *x, int back) {
    return x->shape->dims[sd_rank(x) - back];
}

#endif
