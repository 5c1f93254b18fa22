/* A user's memory for one tensor, in a random layout. It is no longer than the elements need, so
 * that AddressSanitizer sees an overrun, and guard bytes fill the gaps between them. */
#ifndef TESTS_PROPERTY_BUFFER_H
#define TESTS_PROPERTY_BUFFER_H

#include "array.h"
#include "random.h"

#include <surd/tensor.h>

typedef struct {
    surd_dtype dtype;
    view layout;
    size_t bytes;
    unsigned char *written; /* the whole memory, as buffer_new left it */
    /* The memory is the host's, or a tensor's on the device. */
    void *host;
    surd_tensor *backing;
    surd_tensor *tensor;
} buffer;

/* `x` gives the dtype, the shape, and the elements if it has any. Strides are 0 along
 * `repeated_axes`. Free the buffer even if this fails. */
bool buffer_new(buffer *b, dice *d, const array *x, unsigned repeated_axes);
/* Reads the elements. False if a gap has changed. */
bool buffer_read(const buffer *b, array *x);
bool buffer_is_untouched(const buffer *b);
/* A buffer that is {0} may be freed. */
void buffer_free(buffer *b);

#endif
