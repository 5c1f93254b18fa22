#include "io/npy.h"

#include "base/memory.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_HEADER = 1 << 20 };

static surd_status take_header_bytes(sd_byte_source *source, void *destination, size_t bytes) {
    if (bytes > source->left) return sd_fail(SURD_E_FORMAT, "truncated inside the .npy header");
    source->left -= bytes;
    return source->read(source->context, destination, bytes);
}

static surd_status read_header(sd_byte_source *source, sd_npy_header *header) {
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

static void swap_bytes(void *data, size_t count, size_t size) {
    uint16_t *halves = data;
    uint32_t *words = data;
    uint64_t *doubles = data;
    for (size_t i = 0; size == 2 && i < count; i++) halves[i] = __builtin_bswap16(halves[i]);
    for (size_t i = 0; size == 4 && i < count; i++) words[i] = __builtin_bswap32(words[i]);
    for (size_t i = 0; size == 8 && i < count; i++) doubles[i] = __builtin_bswap64(doubles[i]);
}

/* Column-major data becomes row-major, a band of the last axis at a time: the band's columns then
 * stay in the cache while they are read across. */
static void reorder(const sd_shape *shape, size_t size, char *to, const char *from) {
    enum { BAND = 32 };
    int64_t last = shape->rank - 1, strides[SURD_MAX_RANK] = {1};
    for (int64_t i = 1; i <= last; i++) strides[i] = strides[i - 1] * shape->dims[i - 1];
    sd_layout dense = sd_layout_dense(shape);
    sd_shape band = *shape;
    for (int64_t start = 0; start < shape->dims[last]; start += BAND) {
        band.dims[last] = sd_min(BAND, shape->dims[last] - start);
        sd_copy_strided(&band, size, to + (size_t)start * size, dense.strides,
                        from + (size_t)(start * strides[last]) * size, strides);
    }
}

static surd_status read_data(sd_byte_source *source, const sd_npy_header *header, void *data) {
    size_t count = (size_t)sd_shape_count(&header->shape), size = surd_dtype_size(header->dtype);
    if (count == 0) return SURD_OK;
    if (header->fortran_order && header->shape.rank > 1) {
        char *columns = sd_alloc_aligned(count * size);
        if (!columns) return SURD_E_MEMORY;
        surd_status status = source->read(source->context, columns, count * size);
        if (status == SURD_OK) reorder(&header->shape, size, data, columns);
        sd_free(columns);
        SD_TRY(status);
    } else {
        SD_TRY(source->read(source->context, data, count * size));
    }
    if (header->swapped) swap_bytes(data, count, size);
    unsigned char *bools = data;
    for (size_t i = 0; header->dtype == SURD_BOOL && i < count; i++) bools[i] = bools[i] != 0;
    return SURD_OK;
}

surd_status sd_npy_read(sd_byte_source *source, surd_tensor **tensor) {
    *tensor = NULL;
    sd_npy_header header;
    SD_TRY(read_header(source, &header));
    uint64_t bytes = (uint64_t)sd_shape_count(&header.shape) * surd_dtype_size(header.dtype);
    if (bytes != source->left)
        return sd_fail(
            SURD_E_FORMAT, "%s: %s of shape %s takes %" PRIu64 " bytes, but there are %" PRIu64,
            bytes > source->left ? "truncated" : "more data than the header describes",
            surd_dtype_name(header.dtype), sd_shape_text(&header.shape).s, bytes, source->left);
    surd_tensor *read =
        surd_tensor_new(NULL, header.dtype, (int)header.shape.rank, header.shape.dims);
    if (!read) return sd_failure();
    surd_status status = read_data(source, &header, surd_tensor_data(read));
    if (status == SURD_OK)
        *tensor = read;
    else
        surd_tensor_free(read);
    return status;
}

surd_status sd_npy_image_of(const surd_tensor *tensor, sd_npy_image *image) {
    *image = (sd_npy_image){0};
    if (!tensor) return sd_fail_null("save", "a tensor");
    sd_layout layout = {0};
    int rank = surd_tensor_rank(tensor);
    SD_TRY(sd_shape_from("save", rank, surd_tensor_shape(tensor), &layout.shape));
    for (int i = 0; i < rank; i++) layout.strides[i] = surd_tensor_strides(tensor)[i];
    sd_layout_normalize(&layout);
    surd_dtype dtype = surd_tensor_dtype(tensor);
    image->prefix_size = sd_npy_format_prefix(dtype, &layout.shape, image->prefix);
    image->data_size = (size_t)surd_tensor_count(tensor) * surd_dtype_size(dtype);
    image->data = surd_tensor_data(tensor);
    bool on_host = strcmp(surd_device_name(surd_tensor_device(tensor)), "cpu") == 0;
    if (on_host && image->data && sd_layout_is_dense(&layout)) return SURD_OK;
    image->data = image->copy = sd_alloc_aligned(image->data_size);
    if (!image->copy) return SURD_E_MEMORY;
    return surd_tensor_read(tensor, image->copy, image->data_size);
}
