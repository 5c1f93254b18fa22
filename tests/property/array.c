#include "array.h"

#include <stdio.h>
#include <stdlib.h>

void *allocate(int64_t count, size_t size) {
    void *memory = malloc(count ? (size_t)count * size : 1);
    if (memory) return memory;
    fputs("the test ran out of memory\n", stderr);
    abort();
}

int64_t shape_count(const shape *s) {
    int64_t count = 1;
    for (int axis = 0; axis < s->rank; axis++) count *= s->dims[axis];
    return count;
}

bool shape_equal(const shape *a, const shape *b) {
    bool equal = a->rank == b->rank;
    for (int axis = 0; equal && axis < a->rank; axis++) equal = a->dims[axis] == b->dims[axis];
    return equal;
}

view dense_view(const shape *s) {
    view v = {.shape = *s};
    int64_t stride = 1;
    for (int axis = s->rank - 1; axis >= 0; axis--) {
        v.strides[axis] = stride;
        stride *= s->dims[axis];
    }
    return v;
}

view broadcast_view(const shape *from, const shape *to) {
    view dense = dense_view(from), v = {.shape = *to};
    for (int axis = 0; axis < from->rank; axis++)
        if (from->dims[axis] != 1) v.strides[to->rank - from->rank + axis] = dense.strides[axis];
    return v;
}

view grouped_view(const shape *s, unsigned axes) {
    view dense = dense_view(s), v = {0};
    for (int grouped = 0; grouped < 2; grouped++)
        for (int axis = 0; axis < s->rank; axis++)
            if (has_axis(axes, axis) == grouped) {
                v.strides[v.shape.rank] = dense.strides[axis];
                v.shape.dims[v.shape.rank++] = s->dims[axis];
            }
    return v;
}

array array_new(surd_dtype dtype, const shape *s) {
    int64_t count = shape_count(s);
    return (array){dtype, *s, count, allocate(count, sizeof(number))};
}

array array_gather(const array *x, const view *v, surd_dtype dtype) {
    array result = array_new(dtype, &v->shape);
    walk w = {.over = *v};
    for (int64_t i = 0; i < result.count; i++)
        result.items[i] = convert(dtype, x->dtype, x->items[step(&w)]);
    return result;
}

void array_free(array *x) {
    free(x->items);
    x->items = NULL;
}

void arrays_free(array *list, int count) {
    for (int i = 0; i < count; i++) array_free(&list[i]);
}
