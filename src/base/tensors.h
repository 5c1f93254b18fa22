/* Shorthands for the code that sees tensors only through the public API. */
#ifndef SD_BASE_TENSORS_H
#define SD_BASE_TENSORS_H

#include "base/shape.h"

#include <surd/tensor.h>

/* Of its elements, if they were dense. */
static inline size_t sd_tensor_bytes(const surd_tensor *tensor) {
    return (size_t)surd_tensor_count(tensor) * surd_dtype_size(surd_tensor_dtype(tensor));
}

static inline sd_shape sd_tensor_shape(const surd_tensor *tensor) {
    sd_shape shape = {.rank = surd_tensor_rank(tensor)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = surd_tensor_shape(tensor)[axis];
    return shape;
}

#endif
