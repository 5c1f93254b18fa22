/* NumPy's .npy format, alone or as a member of an .npz file. */
#ifndef SD_IO_NPY_H
#define SD_IO_NPY_H

#include "io/stored.h"

#define SD_NPY_MAGIC "\x93NUMPY"
enum { SD_NPY_MAGIC_SIZE = 6 };

/* Parses the dictionary that describes the array. */
surd_status sd_npy_parse_header(const char *text, sd_stored *header);
/* Everything before the data. Returns its size, a multiple of 64. */
enum { SD_NPY_PREFIX_ROOM = 320 };
size_t sd_npy_format_prefix(surd_dtype dtype, const sd_shape *shape,
                            char prefix[SD_NPY_PREFIX_ROOM]);

/* The array must take up all of the source. */
surd_status sd_npy_read(sd_byte_source *source, surd_tensor **tensor);

/* A tensor as an .npy file: the prefix, and then the data. */
typedef struct {
    char prefix[SD_NPY_PREFIX_ROOM];
    size_t prefix_size;
    sd_image array;
} sd_npy_image;

/* The caller frees `array.copy`, after a failure too. */
surd_status sd_npy_image_of(const surd_tensor *tensor, sd_npy_image *image);

#endif
