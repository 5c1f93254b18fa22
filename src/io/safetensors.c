#include "io/safetensors.h"

#include "base/dtype.h"
#include "io/json_text.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

const char *sd_safetensors_dtype_name(surd_dtype dtype) {
    static const char *const names[SD_DTYPE_COUNT] = {
        [SURD_BOOL] = "BOOL", [SURD_I8] = "I8",   [SURD_I16] = "I16",   [SURD_I32] = "I32",
        [SURD_I64] = "I64",   [SURD_U8] = "U8",   [SURD_U16] = "U16",   [SURD_U32] = "U32",
        [SURD_U64] = "U64",   [SURD_F16] = "F16", [SURD_BF16] = "BF16", [SURD_F32] = "F32",
        [SURD_F64] = "F64"};
    return names[dtype];
}

static surd_status parse_header(sd_safetensors *set) {
    uint64_t length;
    memcpy(&length, set->file->bytes, sizeof length);
    if (length > SD_SAFETENSORS_LONGEST_HEADER)
        return sd_fail(SURD_E_LIMIT,
                       "the safetensors header claims %" PRIu64 " bytes; the limit is %d", length,
                       SD_SAFETENSORS_LONGEST_HEADER);
    set->data_start = sizeof length + length;
    if (set->data_start > set->file->size)
        return sd_fail(SURD_E_FORMAT, "truncated inside the safetensors header");
    json_error_t error;
    SD_TRY(sd_parse_json(set->file->bytes + sizeof length, length, &set->header, &error));
    if (set->header) return SURD_OK;
    return sd_fail(SURD_E_FORMAT, "the safetensors header is damaged at byte %d: %s",
                   error.position, error.text);
}

static surd_status take_metadata(sd_safetensors *set, json_t *metadata) {
    if (json_is_null(metadata)) return SURD_OK;
    if (!json_is_object(metadata)) return sd_fail(SURD_E_FORMAT, "the metadata is not an object");
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at)) {
        const char *key = json_object_iter_key(at);
        if (!json_is_string(json_object_iter_value(at)))
            return sd_fail(SURD_E_FORMAT, "the metadata '%.64s' is not a string", key);
        if (!SD_PUSH(&set->keys, key)) return SURD_E_MEMORY;
    }
    set->metadata = metadata;
    return SURD_OK;
}

static bool is_list_of_counts(const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (!json_is_integer(item) || json_integer_value(item) < 0) return false;
    }
    return json_is_array(list);
}

static surd_status check_size(const sd_safetensors_entry *entry) {
    const sd_stored *stored = &entry->stored;
    if (!sd_shape_fits(&stored->shape))
        return sd_fail(SURD_E_LIMIT, "the shape %s is too large", sd_shape_text(&stored->shape).s);
    uint64_t bytes = (uint64_t)sd_shape_count(&stored->shape) * surd_dtype_size(stored->dtype);
    if (bytes == entry->end - entry->begin) return SURD_OK;
    return sd_fail(SURD_E_FORMAT,
                   "%s of shape %s takes %" PRIu64 " bytes, but its offsets span %" PRIu64,
                   surd_dtype_name(stored->dtype), sd_shape_text(&stored->shape).s, bytes,
                   entry->end - entry->begin);
}

/* An array that surd cannot hold is an error only when it is read. */
static surd_status parse_entry(const json_t *json, sd_safetensors_entry *entry) {
    const char *dtype = json_string_value(json_object_get(json, "dtype"));
    const json_t *shape = json_object_get(json, "shape");
    const json_t *offsets = json_object_get(json, "data_offsets");
    if (!dtype) return sd_fail(SURD_E_FORMAT, "it has no dtype");
    if (!is_list_of_counts(shape))
        return sd_fail(SURD_E_FORMAT, "its shape is not a list of whole numbers from 0");
    if (!is_list_of_counts(offsets) || json_array_size(offsets) != 2)
        return sd_fail(SURD_E_FORMAT, "its data_offsets are not two whole numbers from 0");
    entry->begin = (uint64_t)json_integer_value(json_array_get(offsets, 0));
    entry->end = (uint64_t)json_integer_value(json_array_get(offsets, 1));
    if (entry->end < entry->begin) return sd_fail(SURD_E_FORMAT, "it ends before it begins");
    entry->unsupported_dtype = dtype;
    for (int i = 0; i < SD_DTYPE_COUNT; i++) {
        if (strcmp(dtype, sd_safetensors_dtype_name((surd_dtype)i)) != 0) continue;
        entry->stored.dtype = (surd_dtype)i;
        entry->unsupported_dtype = NULL;
    }
    entry->has_too_many_axes = json_array_size(shape) > SURD_MAX_RANK;
    if (entry->unsupported_dtype || entry->has_too_many_axes) return SURD_OK;
    entry->stored.shape.rank = (int64_t)json_array_size(shape);
    for (size_t i = 0; i < json_array_size(shape); i++)
        entry->stored.shape.dims[i] = json_integer_value(json_array_get(shape, i));
    return check_size(entry);
}

static surd_status add_entry(sd_safetensors *set, const char *name, const json_t *json) {
    sd_safetensors_entry *entry = &set->entries[set->count++];
    entry->name = name;
    surd_status status = parse_entry(json, entry);
    if (status != SURD_OK) return sd_fail(status, "array '%.64s': %s", name, surd_last_error());
    return sd_table_add_named(&set->by_name, entry) ? SURD_OK : SURD_E_MEMORY;
}

static int compare_places(const void *a, const void *b) {
    const sd_safetensors_entry *x = a, *y = b;
    if (x->begin != y->begin) return x->begin < y->begin ? -1 : 1;
    return (x->end > y->end) - (x->end < y->end);
}

/* The arrays must cover the rest of the file, each byte once. */
static surd_status check_cover(const sd_safetensors *set, sd_safetensors_entry *sorted) {
    memcpy(sorted, set->entries, set->count * sizeof *sorted);
    qsort(sorted, set->count, sizeof *sorted, compare_places);
    uint64_t covered = 0, present = set->file->size - set->data_start;
    for (size_t i = 0; i < set->count; covered = sorted[i++].end) {
        if (sorted[i].begin < covered)
            return sd_fail(SURD_E_FORMAT, "the arrays '%.64s' and '%.64s' overlap",
                           sorted[i - 1].name, sorted[i].name);
        if (sorted[i].begin > covered)
            return sd_fail(SURD_E_FORMAT, "there is a gap before the array '%.64s'",
                           sorted[i].name);
    }
    if (covered == present) return SURD_OK;
    return sd_fail(SURD_E_FORMAT, "%s: the arrays take %" PRIu64 " bytes, but there are %" PRIu64,
                   covered > present ? "truncated" : "more data than the header describes", covered,
                   present);
}

surd_status sd_safetensors_open(sd_safetensors *set, const sd_contents *file) {
    set->file = file;
    SD_TRY(parse_header(set));
    set->entries = sd_calloc(json_object_size(set->header), sizeof *set->entries);
    if (!set->entries) return SURD_E_MEMORY;
    for (void *at = json_object_iter(set->header); at;
         at = json_object_iter_next(set->header, at)) {
        const char *name = json_object_iter_key(at);
        json_t *value = json_object_iter_value(at);
        SD_TRY(strcmp(name, SD_SAFETENSORS_METADATA) == 0 ? take_metadata(set, value)
                                                          : add_entry(set, name, value));
    }
    sd_safetensors_entry *sorted = sd_calloc(set->count, sizeof *sorted);
    surd_status status = sorted ? check_cover(set, sorted) : SURD_E_MEMORY;
    sd_free(sorted);
    return status;
}

void sd_safetensors_close(sd_safetensors *set) {
    json_decref(set->header);
    sd_free((void *)set->keys.items);
    sd_free(set->entries);
    sd_table_free(&set->by_name);
}

surd_status sd_safetensors_read(const sd_safetensors *set, const sd_safetensors_entry *entry,
                                surd_tensor **tensor) {
    if (entry->unsupported_dtype)
        return sd_fail(SURD_E_FORMAT, "the dtype '%.32s' is not supported",
                       entry->unsupported_dtype);
    if (entry->has_too_many_axes)
        return sd_fail(SURD_E_LIMIT, "it has more than %d axes", SURD_MAX_RANK);
    sd_byte_source source = {.left = entry->end - entry->begin,
                             .file = set->file,
                             .offset = set->data_start + entry->begin};
    return sd_stored_read(&source, &entry->stored, tensor);
}

const char *sd_safetensors_metadata(const sd_safetensors *set, const char *key) {
    return json_string_value(json_object_get(set->metadata, key));
}

const char *sd_safetensors_metadata_key(const sd_safetensors *set, size_t index) {
    return index < set->keys.count ? set->keys.items[index] : NULL;
}
