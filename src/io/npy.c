#include "io/npy.h"

#include "base/memory.h"

#include <string.h>

enum { LONGEST_HEADER = 1 << 20 };

static surd_status take_header_bytes(sd_byte_source *source, void *destination, size_t bytes) {
    if (bytes > source->left) return sd_fail(SURD_E_FORMAT, "truncated inside the .npy header");
    return sd_take_bytes(source, destination, bytes);
}

static surd_status read_header(sd_byte_source *source, sd_stored *header) {
    unsigned char start[SD_NPY_MAGIC_SIZE + 2], length_bytes[4] = {0};
    SD_TRY(take_header_bytes(source, start, sizeof start));
    if (memcmp(start, SD_NPY_MAGIC, SD_NPY_MAGIC_SIZE) != 0)
        return sd_fail(SURD_E_FORMAT, "not an .npy array");
    int major = start[SD_NPY_MAGIC_SIZE], minor = start[SD_NPY_MAGIC_SIZE + 1];
    if (major < 1 || major > 3 || minor != 0)
        return sd_fail(SURD_E_FORMAT, ".npy version %d.%d is not supported; 1.0 to 3.0 are", major,
                       minor);
    SD_TRY(take_header_bytes(source, length_bytes, major == 1 ? 2 : 4));
    size_t length = 0;
    for (int i = 3; i >= 0; i--) length = length << 8 | length_bytes[i];
    if (length > LONGEST_HEADER)
        return sd_fail(SURD_E_LIMIT, "the .npy header claims %zu bytes; the limit is %d", length,
                       LONGEST_HEADER);
    char *text = sd_calloc(length + 1, 1);
    if (!text) return SURD_E_MEMORY;
    surd_status status = take_header_bytes(source, text, length);
    if (status == SURD_OK) status = sd_npy_parse_header(text, header);
    sd_free(text);
    return status;
}

surd_status sd_npy_read(sd_byte_source *source, surd_tensor **tensor) {
    *tensor = NULL;
    sd_stored header;
    SD_TRY(read_header(source, &header));
    return sd_stored_read(source, &header, tensor);
}

surd_status sd_npy_image_of(const surd_tensor *tensor, sd_npy_image *image) {
    SD_TRY(sd_image_of(tensor, &image->array));
    image->prefix_size =
        sd_npy_format_prefix(surd_tensor_dtype(tensor), &image->array.shape, image->prefix);
    return SURD_OK;
}
