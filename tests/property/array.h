/* Dense row-major arrays of numbers, and walks over strided ones. */
#ifndef TESTS_PROPERTY_ARRAY_H
#define TESTS_PROPERTY_ARRAY_H

#include "number.h"

typedef struct {
    int rank;
    int64_t dims[SURD_MAX_RANK];
} shape;

typedef struct {
    surd_dtype dtype;
    shape shape;
    int64_t count;
    number *items; /* NULL if the array is absent */
} array;

/* Element (i, j, ...) of `shape` lies at start + i * strides[0] + j * strides[1] + ... */
typedef struct {
    shape shape;
    int64_t strides[SURD_MAX_RANK];
    int64_t start;
} view;

/* Visits a view in row-major order. Starts as {.over = view}. */
typedef struct {
    view over;
    int64_t index[SURD_MAX_RANK];
} walk;

/* The position of the current element; the walk then moves on. */
static inline int64_t step(walk *w) {
    view *v = &w->over;
    int64_t position = v->start;
    for (int axis = v->shape.rank - 1; axis >= 0; axis--) {
        v->start += v->strides[axis];
        if (++w->index[axis] < v->shape.dims[axis]) break;
        v->start -= v->strides[axis] * w->index[axis];
        w->index[axis] = 0;
    }
    return position;
}

static inline bool has_axis(unsigned axes, int axis) { return axes >> axis & 1; }

/* Uninitialised, and exactly that large. Ends the test if there is no memory. */
void *allocate(int64_t count, size_t size);

int64_t shape_count(const shape *s);
bool shape_equal(const shape *a, const shape *b);
view dense_view(const shape *s);
/* A dense array of shape `from`, seen as one of shape `to`. */
view broadcast_view(const shape *from, const shape *to);
/* A dense array with `axes` moved to the end, so that a walk gives each reduction's terms in a row.
 */
view grouped_view(const shape *s, unsigned axes);

array array_new(surd_dtype dtype, const shape *s);
array array_gather(const array *x, const view *v, surd_dtype dtype);
void array_free(array *x);
void arrays_free(array *list, int count);

#endif
