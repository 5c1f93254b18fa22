/* Picking, joining and ordering elements. docs/operators.md has the details.
 *
 * Indices are integers of any dtype. One that is out of range fails the execution with
 * SURD_E_INDEX. Negative indices and axes count from the end. */
#ifndef SURD_INDEXING_H
#define SURD_INDEXING_H

#include <surd/graph.h>

/* Whole slices of x. In the result, the axes of `indices` stand in place of `axis`. */
SURD_API surd_value *surd_take(surd_value *x, surd_value *indices, int axis);
/* The rows of `table` that `indices` name. Here a negative index is out of range. */
SURD_API surd_value *surd_embedding(surd_value *indices, surd_value *table);
/* Single elements of x. `indices` has x's rank, and on the other axes the two broadcast. */
SURD_API surd_value *surd_take_along_axis(surd_value *x, surd_value *indices, int axis);
/* x, with `values` added where the functions above would read. The values broadcast to what those
 * would give. Terms for one element are added in the order of their indices. */
SURD_API surd_value *surd_scatter_add(surd_value *x, surd_value *indices, surd_value *values,
                                      int axis);
SURD_API surd_value *surd_scatter_add_along_axis(surd_value *x, surd_value *indices,
                                                 surd_value *values, int axis);
/* Adds a last axis that holds 1 at each index and 0 elsewhere. A negative one is out of range. */
SURD_API surd_value *surd_one_hot(surd_value *indices, int64_t classes, surd_dtype dtype);

/* The parts, promoted to one dtype and joined along an axis that they have, or along a new one. */
SURD_API surd_value *surd_concat(size_t count, surd_value *const *parts, int axis);
SURD_API surd_value *surd_stack(size_t count, surd_value *const *parts, int axis);
/* Fills `parts` with `count` parts of equal length. */
SURD_API surd_status surd_split(surd_value *x, size_t count, int axis, surd_value **parts);
/* Fills it with the count + 1 slices before, between and after the `count` cuts. */
SURD_API surd_status surd_split_at(surd_value *x, size_t count, const int64_t *cuts, int axis,
                                   surd_value **parts);
SURD_API surd_value *surd_flip(surd_value *x, int axis);

/* What two elements before a, b, c are. */
typedef enum surd_pad_mode {
    SURD_PAD_CONSTANT = 0,
    SURD_PAD_EDGE,      /* a, a */
    SURD_PAD_REFLECT,   /* c, b */
    SURD_PAD_SYMMETRIC, /* b, a */
    SURD_PAD_WRAP       /* b, c */
} surd_pad_mode;

/* `before` and `after` hold a width for each axis of x. `constant` is a scalar, and is cast to x's
 * dtype. NULL stands for zeros in all three. */
SURD_API surd_value *surd_pad(surd_value *x, const int64_t *before, const int64_t *after,
                              surd_pad_mode mode, surd_value *constant);

/* Running sums. An exclusive one leaves out its own element; a reverse one starts at the end. */
SURD_API surd_value *surd_cumsum(surd_value *x, int axis, bool exclusive, bool reverse);

/* Indices come as int64. Of equal elements, the first comes first. NaN wins in argmax and argmin,
 * and sorts as the greatest. */
SURD_API surd_value *surd_argmax(surd_value *x, int axis, bool keepdims);
SURD_API surd_value *surd_argmin(surd_value *x, int axis, bool keepdims);
SURD_API surd_value *surd_sort(surd_value *x, int axis, bool descending);
SURD_API surd_value *surd_argsort(surd_value *x, int axis, bool descending);
/* The k greatest or least elements, in order. Either of `values` and `indices` may be NULL. */
SURD_API surd_status surd_top_k(surd_value *x, int64_t k, int axis, bool largest,
                                surd_value **values, surd_value **indices);

#endif
