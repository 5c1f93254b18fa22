#include "io/output.h"
#include "io/safetensors.h"
#include "io/system.h"

#include <jansson.h>
#include <surd/io.h>

/* The widest elements come first, so that every array is aligned although the format has no gaps.
 */
enum { WIDEST_ELEMENT = 8 };

typedef struct {
    size_t count;
    const char *const *names;
    surd_tensor *const *tensors;
    char *header;
    size_t header_size;
} contents;

static size_t element_size(const surd_tensor *tensor) {
    return surd_dtype_size(surd_tensor_dtype(tensor));
}

static json_int_t bytes_of(const surd_tensor *tensor) {
    return surd_tensor_count(tensor) * (json_int_t)element_size(tensor);
}

/* Takes over the value, which is NULL if it could not be made. */
static surd_status put(json_t *object, const char *what, const char *key, json_t *value) {
    if (json_object_get(object, key)) {
        json_decref(value);
        return sd_fail(SURD_E_NAME, "the %s '%.64s' is given twice", what, key);
    }
    if (json_object_set_new(object, key, value) == 0) return SURD_OK;
    if (sd_memory_ran_out()) return sd_fail(SURD_E_MEMORY, "out of memory");
    return sd_fail(SURD_E_ARGUMENT, "the %s '%.64s' has text that is not UTF-8", what, key);
}

static surd_status describe_metadata(json_t *header, const char *const *pairs) {
    json_t *metadata = json_object();
    SD_TRY(put(header, "key", SD_SAFETENSORS_METADATA, metadata));
    for (; pairs[0]; pairs += 2) {
        if (!pairs[1]) return sd_fail(SURD_E_ARGUMENT, "the key '%.64s' has no value", pairs[0]);
        SD_TRY(put(metadata, "key", pairs[0], json_string(pairs[1])));
    }
    return SURD_OK;
}

static json_t *describe_array(const surd_tensor *tensor, json_int_t begin) {
    json_t *shape = json_array();
    for (int i = 0; i < surd_tensor_rank(tensor); i++) {
        if (json_array_append_new(shape, json_integer(surd_tensor_shape(tensor)[i])) == 0) continue;
        json_decref(shape);
        return NULL;
    }
    return json_pack("{s:s,s:o,s:[I,I]}", "dtype",
                     sd_safetensors_dtype_name(surd_tensor_dtype(tensor)), "shape", shape,
                     "data_offsets", begin, begin + bytes_of(tensor));
}

static surd_status describe_arrays(json_t *header, const contents *all) {
    json_int_t next[WIDEST_ELEMENT + 1] = {0}; /* by element size */
    for (size_t i = 0; i < all->count; i++) {
        if (!all->tensors[i]) return sd_fail_null("save", "a tensor");
        for (size_t size = 1; size < element_size(all->tensors[i]); size++)
            next[size] += bytes_of(all->tensors[i]);
    }
    for (size_t i = 0; i < all->count; i++) {
        const char *name = all->names[i];
        if (!name || strcmp(name, SD_SAFETENSORS_METADATA) == 0)
            return sd_fail(SURD_E_NAME, "an array cannot be called %s", name ? name : "NULL");
        json_int_t *begin = &next[element_size(all->tensors[i])];
        SD_TRY(put(header, "name", name, describe_array(all->tensors[i], *begin)));
        *begin += bytes_of(all->tensors[i]);
    }
    return SURD_OK;
}

/* Spaces pad it, so that the data starts on a cache line. */
static surd_status format_header(const json_t *header, contents *all) {
    uint64_t length = json_dumpb(header, NULL, 0, JSON_COMPACT);
    all->header_size = sd_align(sizeof length + length);
    uint64_t padded = all->header_size - sizeof length;
    if (padded > SD_SAFETENSORS_LONGEST_HEADER)
        return sd_fail(SURD_E_LIMIT, "the names and metadata take more than %d bytes",
                       SD_SAFETENSORS_LONGEST_HEADER);
    all->header = sd_alloc_aligned(all->header_size);
    if (!all->header) return SURD_E_MEMORY;
    memset(all->header, ' ', all->header_size);
    memcpy(all->header, &padded, sizeof padded);
    if (length && json_dumpb(header, all->header + sizeof length, length, JSON_COMPACT) == length)
        return SURD_OK;
    return sd_fail(SURD_E_MEMORY, "out of memory");
}

static surd_status make_header(contents *all, const char *const *metadata) {
    errno = 0;
    json_t *header = json_object();
    surd_status status = header ? SURD_OK : sd_fail(SURD_E_MEMORY, "out of memory");
    if (status == SURD_OK && metadata && metadata[0]) status = describe_metadata(header, metadata);
    if (status == SURD_OK) status = describe_arrays(header, all);
    if (status == SURD_OK) status = format_header(header, all);
    json_decref(header);
    return status;
}

static surd_status write_bytes(FILE *file, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, file) == size ? SURD_OK : sd_fail_system("write");
}

/* Only one array at a time is copied from its device. */
static surd_status write_contents(FILE *file, const void *context) {
    const contents *all = context;
    SD_TRY(write_bytes(file, all->header, all->header_size));
    for (size_t size = WIDEST_ELEMENT; size > 0; size /= 2) {
        for (size_t i = 0; i < all->count; i++) {
            if (element_size(all->tensors[i]) != size) continue;
            sd_image image;
            surd_status status = sd_image_of(all->tensors[i], &image);
            if (status == SURD_OK) status = write_bytes(file, image.data, image.size);
            sd_free(image.copy);
            SD_TRY(status);
        }
    }
    return SURD_OK;
}

surd_status sd_safetensors_save(const char *path, bool replace, size_t count,
                                const char *const *names, surd_tensor *const *tensors,
                                const char *const *metadata) {
    contents all = {.count = count, .names = names, .tensors = tensors};
    surd_status status = sd_blame_file(path, make_header(&all, metadata));
    if (status == SURD_OK)
        status = (replace ? sd_write_file : sd_write_new_file)(path, write_contents, &all);
    sd_free(all.header);
    return status;
}

surd_status surd_save_safetensors(const char *path, size_t count, const char *const *names,
                                  surd_tensor *const *tensors, const char *const *metadata) {
    if (!path || (count && (!names || !tensors)))
        return sd_fail(SURD_E_ARGUMENT, "save_safetensors: the path, names or tensors are NULL");
    return sd_safetensors_save(path, true, count, names, tensors, metadata);
}
