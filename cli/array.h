/* A tensor's elements in host memory, for printing. */
#ifndef CLI_ARRAY_H
#define CLI_ARRAY_H

#include "base/shape.h"

#include <math.h>
#include <surd/tensor.h>

typedef struct {
    surd_dtype dtype;
    sd_shape shape;
    size_t bytes;
    char *data; /* row-major */
} host_array;

/* A failure leaves nothing to free. */
surd_status host_array_read(const surd_tensor *tensor, host_array *array);
void host_array_free(host_array *array);

static inline const void *host_element(const host_array *array, int64_t index) {
    return array->data + (size_t)index * surd_dtype_size(array->dtype);
}

static inline const char *non_finite_text(double real) {
    if (isnan(real)) return "nan";
    return real < 0 ? "-inf" : "inf";
}

/* What NumPy 2's print() shows, without the last newline. For sd_free; NULL after a failure. */
char *array_text(const surd_tensor *tensor);

#endif
