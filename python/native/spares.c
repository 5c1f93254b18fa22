/* The memory of results that have been dropped. A later result takes it, and so pays neither for
 * page faults nor for a GPU's allocator. */
#include "native.h"

#include <string.h>

enum { MOST_SPARES = 1024 };
#define MOST_BYTES ((size_t)1 << 30)
/* What stays when none fits, so that memory does not pile up as shapes change. */
#define BYTES_AFTER_A_MISS ((size_t)1 << 26)

static surd_tensor *spares[MOST_SPARES]; /* the oldest first */
static size_t spare_count, spare_bytes;

static size_t bytes_of(const surd_tensor *tensor) {
    return (size_t)surd_tensor_count(tensor) * surd_dtype_size(surd_tensor_dtype(tensor));
}

static surd_tensor *take_at(size_t index) {
    surd_tensor *tensor = spares[index];
    spare_count--;
    memmove(spares + index, spares + index + 1, (spare_count - index) * sizeof *spares);
    spare_bytes -= bytes_of(tensor);
    return tensor;
}

void spares_trim(size_t bytes) {
    while (spare_count && spare_bytes >= bytes) surd_tensor_free(take_at(0));
}

static bool fits(const surd_tensor *tensor, const view *like) {
    return surd_tensor_dtype(tensor) == like->dtype && surd_tensor_rank(tensor) == like->rank &&
           memcmp(surd_tensor_shape(tensor), like->shape, (size_t)like->rank * sizeof(int64_t)) ==
               0 &&
           surd_tensor_device(tensor) == like->device;
}

surd_tensor *spare_take(const view *like) {
    for (size_t i = spare_count; i-- > 0;)
        if (fits(spares[i], like)) return take_at(i);
    spares_trim(BYTES_AFTER_A_MISS);
    return NULL;
}

void spare_keep(surd_tensor *tensor) {
    if (spare_count == MOST_SPARES) surd_tensor_free(take_at(0));
    spares[spare_count++] = tensor;
    spare_bytes += bytes_of(tensor);
    spares_trim(MOST_BYTES);
}
