/* What the operators of <surd/indexing.h> share with each other, and with differentiation. */
#ifndef SD_OPS_INDEXING_H
#define SD_OPS_INDEXING_H

#include "ops/ops.h"

#include <surd/indexing.h>

/* Gathers (gather.c). */

/* Makes an axis of x positive. False, with the graph failed, if there is none such, or no x. */
bool sd_resolve_axis(const char *call, surd_value *x, int *axis);
/* Reads an axis that may be None, which flattens x. */
int sd_arg_flat_axis(const sd_call *call, int position, surd_value **x);
/* x as (outer, extent of the axis, inner). */
surd_value *sd_around_axis(surd_value *x, int axis);
/* 0, 1, 2, ... along one axis of a tensor of that rank. */
surd_value *sd_positions(surd_graph *graph, int rank, int axis, sd_dim extent);
/* These check nothing: the indices are int64 and in range, and the axis is positive. */
surd_value *sd_take(surd_value *x, surd_value *indices, int axis);
surd_value *sd_take_along(surd_value *x, surd_value *indices, int axis);

/* NumPy's advanced indexing (subscript.c). */

typedef struct {
    int count;
    int axes[SURD_MAX_RANK]; /* ascending */
    surd_value *indices[SURD_MAX_RANK];
    bool are_apart; /* so their axes come first in the result */
} sd_subscripts;

surd_value *sd_subscript(surd_value *x, const sd_subscripts *subscripts);

#endif
