#include "io/stored.h"

#include "base/memory.h"
#include "base/tensors.h"
#include "system/pages.h"

#include <inttypes.h>
#include <string.h>

/* A smaller array is copied, which costs little and frees it from its file. */
enum { SMALLEST_MAPPED = 1 << 20 };

surd_status sd_take_bytes(sd_byte_source *source, void *destination, size_t bytes) {
    SD_TRY(source->read ? source->read(source->context, destination, bytes)
                        : sd_contents_read(source->file, source->offset, destination, bytes));
    source->offset += bytes;
    source->left -= bytes;
    return SURD_OK;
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

static surd_status read_data(sd_byte_source *source, const sd_stored *stored, void *data) {
    size_t count = (size_t)sd_shape_count(&stored->shape), size = surd_dtype_size(stored->dtype);
    if (count == 0) return SURD_OK;
    if (stored->fortran_order && stored->shape.rank > 1) {
        char *columns = sd_alloc_aligned(count * size);
        if (!columns) return SURD_E_MEMORY;
        surd_status status = sd_take_bytes(source, columns, count * size);
        if (status == SURD_OK) reorder(&stored->shape, size, data, columns);
        sd_free(columns);
        SD_TRY(status);
    } else {
        SD_TRY(sd_take_bytes(source, data, count * size));
    }
    if (stored->swapped) swap_bytes(data, count, size);
    unsigned char *bools = data;
    for (size_t i = 0; stored->dtype == SURD_BOOL && i < count; i++) bools[i] = bools[i] != 0;
    return SURD_OK;
}

/* A bool may be stored as any nonzero byte. */
static bool is_usable_in_place(const sd_byte_source *source, const sd_stored *stored) {
    size_t size = surd_dtype_size(stored->dtype);
    return source->file && source->offset % size == 0 && stored->dtype != SURD_BOOL &&
           (!stored->swapped || size == 1) && (!stored->fortran_order || stored->shape.rank < 2);
}

typedef struct {
    char *start;
    size_t size;
} mapping;

static void unmap(void *context) {
    mapping *pages = context;
    sd_unmap(pages->start, pages->size);
    sd_free(pages);
}

/* Each tensor has a private mapping of its own, so what is written to it shows nowhere else.
 * Leaves the tensor NULL if the system will not map the file. */
static surd_status map_data(const sd_byte_source *source, const sd_stored *stored,
                            surd_tensor **tensor) {
    mapping *pages = sd_calloc(1, sizeof *pages);
    if (!pages) return SURD_E_MEMORY;
    pages->size = source->left;
    pages->start = sd_map_file(source->file->descriptor, source->offset, pages->size, true);
    if (!pages->start) {
        sd_free(pages);
        return SURD_OK;
    }
    *tensor = surd_tensor_wrap(NULL, pages->start, stored->dtype, (int)stored->shape.rank,
                               stored->shape.dims, NULL);
    surd_status status = surd_tensor_on_free(*tensor, unmap, pages);
    if (status != SURD_OK) unmap(pages);
    return status;
}

surd_status sd_stored_read(sd_byte_source *source, const sd_stored *stored, surd_tensor **tensor) {
    *tensor = NULL;
    uint64_t bytes = (uint64_t)sd_shape_count(&stored->shape) * surd_dtype_size(stored->dtype);
    if (bytes != source->left)
        return sd_fail(
            SURD_E_FORMAT, "%s: %s of shape %s takes %" PRIu64 " bytes, but there are %" PRIu64,
            bytes > source->left ? "truncated" : "more data than the header describes",
            surd_dtype_name(stored->dtype), sd_shape_text(&stored->shape).s, bytes, source->left);
    if (bytes >= SMALLEST_MAPPED && is_usable_in_place(source, stored))
        SD_TRY(map_data(source, stored, tensor));
    if (*tensor) return SURD_OK;
    surd_tensor *read =
        surd_tensor_new(NULL, stored->dtype, (int)stored->shape.rank, stored->shape.dims);
    if (!read) return sd_failure();
    surd_status status = read_data(source, stored, surd_tensor_data(read));
    if (status == SURD_OK)
        *tensor = read;
    else
        surd_tensor_free(read);
    return status;
}

surd_status sd_image_of(const surd_tensor *tensor, sd_image *image) {
    *image = (sd_image){0};
    if (!tensor) return sd_fail_null("save", "a tensor");
    int rank = surd_tensor_rank(tensor);
    SD_TRY(sd_shape_from("save", rank, surd_tensor_shape(tensor), &image->shape));
    sd_layout layout = {.shape = image->shape};
    for (int i = 0; i < rank; i++) layout.strides[i] = surd_tensor_strides(tensor)[i];
    image->size = sd_tensor_bytes(tensor);
    image->data = surd_tensor_data(tensor);
    bool on_host = strcmp(surd_device_name(surd_tensor_device(tensor)), "cpu") == 0;
    if (on_host && image->data && sd_layout_is_dense(&layout)) return SURD_OK;
    image->data = image->copy = sd_alloc_aligned(image->size);
    if (!image->copy) return SURD_E_MEMORY;
    return surd_tensor_read(tensor, image->copy, image->size);
}
