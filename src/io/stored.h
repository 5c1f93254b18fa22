/* An array's bytes as a file stores them, in any format, to and from a tensor. */
#ifndef SD_IO_STORED_H
#define SD_IO_STORED_H

#include "base/shape.h"
#include "io/contents.h"

#include <surd/tensor.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The file formats are written for a little-endian machine."
#endif

typedef struct {
    surd_dtype dtype;
    sd_shape shape;
    bool swapped; /* the byte order is not this machine's */
    bool fortran_order;
} sd_stored;

/* Bytes whose number is known, taken in order. */
typedef struct {
    uint64_t left;
    const sd_contents *file; /* NULL if they do not lie in one as they are */
    uint64_t offset;
    /* Gets exactly `bytes` of them, or fails. If it is NULL they are copied from the file. */
    surd_status (*read)(void *context, void *destination, size_t bytes);
    void *context;
} sd_byte_source;

/* There must be that many left. */
surd_status sd_take_bytes(sd_byte_source *source, void *destination, size_t bytes);
/* The array must take up all that is left. If it is mapped, those bytes are not taken. */
surd_status sd_stored_read(sd_byte_source *source, const sd_stored *stored, surd_tensor **tensor);

/* A tensor's elements, row-major in host memory. */
typedef struct {
    sd_shape shape;
    size_t size;
    void *data;
    void *copy; /* what `data` points to, if the tensor's own memory would not do */
} sd_image;

/* The caller frees `copy`, after a failure too. */
surd_status sd_image_of(const surd_tensor *tensor, sd_image *image);

#endif
