/* What the operators of <surd/indexing.h> share with each other, and with differentiation. */
#ifndef SD_OPS_INDEXING_H
#define SD_OPS_INDEXING_H

#include "graph/parse.h"
#include "ops/ops.h"

#include <surd/indexing.h>

/* Gathers (gather.c). */

/* Makes an axis of x positive. False, with the graph failed, if there is none such, or no x. */
bool sd_resolve_axis(const char *call, surd_value *x, int *axis);
/* Reads an axis that may be None, which flattens x. */
int sd_arg_flat_axis(const sd_call *call, int position, surd_value **x);
/* x as (outer, extent of the axis, inner). */
surd_value *sd_around_axis(surd_value *x, int axis);
/* The axis_role of a routine that works along the middle of those three axes. */
int sd_middle_axis_role(const sd_node *node, int operand, int axis);
/* 0, 1, 2, ... along one axis of a tensor of that rank. */
surd_value *sd_positions(surd_graph *graph, int rank, int axis, sd_dim extent);
/* These check nothing: the indices are int64 and in range, and the axis is positive. */
surd_value *sd_take(surd_value *x, surd_value *indices, int axis);
surd_value *sd_take_along(surd_value *x, surd_value *indices, int axis);

/* Pieces (pieces.c). */

/* A list of one piece: `part`, at the window's starts and steps within the window's shape. */
surd_value *sd_piece(surd_value *part, const sd_window *window);
/* The list, which may be NULL, with one more piece. It must span the whole on all but `axis`. */
surd_value *sd_joined_piece(const char *call, int axis, surd_value *part, const sd_window *window,
                            surd_value *list);
/* The gradient of a slice is a list of one, which can be added to another list for free. */
bool sd_is_piece(const surd_value *value);
surd_value *sd_add_piece(surd_value *list, surd_value *lone);
/* The sum of the pieces. Where none lies there are zeros, or around a single solid one `fill`. */
surd_value *sd_assemble(surd_value *list, surd_value *fill);
bool sd_is_assembly(const surd_value *value);

/* Slices (slice.c). */

/* The axis_role of a slice or a piece, which keeps only the axes that its window spans. */
int sd_window_role(const sd_node *node, int operand, int axis);
/* x, with one range applied to each of the axes. */
surd_value *sd_slice_axes(surd_value *x, sd_axes axes, const sd_index_item *range);

/* NumPy's advanced indexing (subscript.c). */

typedef struct {
    int count;
    int axes[SURD_MAX_RANK]; /* ascending */
    surd_value *indices[SURD_MAX_RANK];
    bool are_apart; /* so their axes come first in the result */
} sd_subscripts;

surd_value *sd_subscript(surd_value *x, const sd_subscripts *subscripts);

#endif
