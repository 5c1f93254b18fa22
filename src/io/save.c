/* Writing .npy and .npz files. */

#include "base/string.h"
#include "io/npy.h"
#include "io/output.h"
#include "io/system.h"
#include "system/files.h"

#include <surd/io.h>
#include <zip.h>

static surd_status write_npy(FILE *file, const void *context) {
    const sd_npy_image *image = context;
    bool written = fwrite(image->prefix, 1, image->prefix_size, file) == image->prefix_size &&
                   fwrite(image->array.data, 1, image->array.size, file) == image->array.size;
    return written ? SURD_OK : sd_fail_system("write");
}

surd_status surd_save_npy(const char *path, const surd_tensor *tensor) {
    if (!path) return sd_fail(SURD_E_ARGUMENT, "save_npy: the path is NULL");
    sd_npy_image image;
    surd_status status = sd_npy_image_of(tensor, &image);
    if (status == SURD_OK) status = sd_write_file(path, write_npy, &image);
    sd_free(image.array.copy);
    return status;
}

/* Lets libzip write to an open file, which it takes for an empty archive. Left to itself it would
 * rename its own temporary file without putting it on disk first. */
typedef struct {
    FILE *file;
    zip_uint64_t position, size; /* counted here, since /dev/null does not */
    zip_error_t error;
} zip_sink;

static zip_int64_t fail_sink(zip_sink *sink) {
    zip_error_set(&sink->error, ZIP_ER_WRITE, errno);
    return -1;
}

static zip_int64_t serve_sink(void *context, void *data, zip_uint64_t length,
                              zip_source_cmd_t command) {
    zip_sink *sink = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&sink->error, data, length);
    case ZIP_SOURCE_TELL_WRITE: return (zip_int64_t)sink->position;
    case ZIP_SOURCE_STAT: zip_stat_init(data); return sizeof(zip_stat_t);
    case ZIP_SOURCE_WRITE:
        if (fwrite(data, 1, length, sink->file) != length) return fail_sink(sink);
        sink->position += length;
        if (sink->position > sink->size) sink->size = sink->position;
        return (zip_int64_t)length;
    case ZIP_SOURCE_SEEK_WRITE: {
        zip_int64_t position =
            zip_source_seek_compute_offset(sink->position, sink->size, data, length, &sink->error);
        if (position < 0) return -1;
        if (!sd_seek(sink->file, (uint64_t)position)) return fail_sink(sink);
        sink->position = (zip_uint64_t)position;
        return 0;
    }
    default: return 0;
    }
}

static surd_status fail_zip(zip_error_t *error) {
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY || sd_memory_ran_out())
        return sd_fail(SURD_E_MEMORY, "out of memory");
    if (zip_error_code_zip(error) != ZIP_ER_WRITE)
        return sd_fail(SURD_E_IO, "cannot write: %s", zip_error_strerror(error));
    errno = zip_error_code_system(error);
    return sd_fail_system("write");
}

static surd_status add_member(zip_t *zip, const char *name, sd_npy_image *image) {
    enum { FIRST_OF_JANUARY_1980 = 0x21 }; /* so that equal arrays give equal files */
    sd_string text = {0};
    sd_string_printf(&text, "%s.npy", name);
    char *member = sd_string_finish(&text);
    if (!member) return SURD_E_MEMORY;
    zip_buffer_fragment_t parts[] = {{(zip_uint8_t *)image->prefix, image->prefix_size},
                                     {image->array.data, image->array.size}};
    zip_source_t *source = zip_source_buffer_fragment(zip, parts, image->array.size ? 2 : 1, 0);
    zip_int64_t index = source ? zip_file_add(zip, member, source, ZIP_FL_ENC_UTF_8) : -1;
    sd_free(member);
    if (index < 0) zip_source_free(source);
    if (index < 0 && zip_error_code_zip(zip_get_error(zip)) == ZIP_ER_EXISTS)
        return sd_fail(SURD_E_NAME, "two arrays are called '%.64s'", name);
    if (index < 0 && zip_error_code_zip(zip_get_error(zip)) == ZIP_ER_INVAL)
        return sd_fail(SURD_E_NAME, "the name '%.64s' is not UTF-8, or has control characters",
                       name);
    if (index < 0 || zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0) != 0 ||
        zip_file_set_dostime(zip, (zip_uint64_t)index, 0, FIRST_OF_JANUARY_1980, 0) != 0)
        return fail_zip(zip_get_error(zip));
    return SURD_OK;
}

typedef struct {
    size_t count;
    const char *const *names;
    sd_npy_image *images;
} members;

static surd_status write_npz(FILE *file, const void *context) {
    const members *all = context;
    zip_sink sink = {.file = file};
    zip_error_init(&sink.error);
    errno = 0;
    zip_source_t *source = zip_source_function_create(serve_sink, &sink, &sink.error);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_TRUNCATE, &sink.error) : NULL;
    surd_status status = zip ? SURD_OK : fail_zip(&sink.error);
    for (size_t i = 0; i < all->count && status == SURD_OK; i++)
        status = add_member(zip, all->names[i], &all->images[i]);
    if (status == SURD_OK && zip_close(zip) != 0) status = fail_zip(zip_get_error(zip));
    if (!zip)
        zip_source_free(source);
    else if (status != SURD_OK)
        zip_discard(zip);
    zip_error_fini(&sink.error);
    return status;
}

surd_status surd_save_npz(const char *path, size_t count, const char *const *names,
                          surd_tensor *const *tensors) {
    enum { LONGEST_NAME = 65000 }; /* zip keeps the length in 16 bits */
    if (!path || !count || !names || !tensors)
        return sd_fail(SURD_E_ARGUMENT, "save_npz: needs a path and at least one named tensor");
    for (size_t i = 0; i < count; i++)
        if (!names[i] || strlen(names[i]) > LONGEST_NAME)
            return sd_fail(SURD_E_ARGUMENT, "save_npz: name %zu is NULL or longer than %d bytes", i,
                           LONGEST_NAME);
    members all = {count, names, sd_calloc(count, sizeof(sd_npy_image))};
    if (!all.images) return SURD_E_MEMORY;
    surd_status status = SURD_OK;
    for (size_t i = 0; i < count && status == SURD_OK; i++)
        status = sd_npy_image_of(tensors[i], &all.images[i]);
    if (status == SURD_OK) status = sd_write_file(path, write_npz, &all);
    for (size_t i = 0; i < count; i++) sd_free(all.images[i].array.copy);
    sd_free(all.images);
    return status;
}
