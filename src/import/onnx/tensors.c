/* ONNX's tensors: their dtypes, and the three places that their elements can be in. */

#include "import/onnx/onnx.h"

#include "import/protobuf.h"
#include "io/system.h"
#include "system/files.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

const char *sd_onnx_dtype(int64_t code, surd_dtype *dtype) {
    static const int codes[SD_DTYPE_COUNT] = {
        [SURD_F32] = 1,  [SURD_U8] = 2,   [SURD_I8] = 3,   [SURD_U16] = 4,  [SURD_I16] = 5,
        [SURD_I32] = 6,  [SURD_I64] = 7,  [SURD_BOOL] = 9, [SURD_F16] = 10, [SURD_F64] = 11,
        [SURD_U32] = 12, [SURD_U64] = 13, [SURD_BF16] = 16};
    enum { STRING = 8, COMPLEX64 = 14, COMPLEX128 = 15, FIRST_TINY = 17, LAST_TINY = 26 };
    for (int i = 0; i < SD_DTYPE_COUNT; i++) {
        if (codes[i] != code) continue;
        *dtype = (surd_dtype)i;
        return NULL;
    }
    if (code == STRING) return "holds strings, which surd lacks";
    if (code == COMPLEX64 || code == COMPLEX128) return "holds complex numbers, which surd lacks";
    if (code >= FIRST_TINY && code <= LAST_TINY)
        return "holds 8-bit floats or numbers of fewer bits, which surd lacks";
    return "has no known dtype";
}

static surd_status check_size(const sd_model_weight *weight, uint64_t bytes) {
    if (bytes == sd_weight_bytes(weight)) return SURD_OK;
    return sd_fail(SURD_E_FORMAT, "%s of shape %s takes %zu bytes, but there are %" PRIu64,
                   surd_dtype_name(weight->dtype), sd_shape_text(&weight->shape).s,
                   sd_weight_bytes(weight), bytes);
}

/* Narrow elements are the low bytes of wider ones. */
static surd_status find_listed(const Sd__Onnx__Tensor *tensor, sd_arena *arena,
                               sd_model_weight *weight) {
    struct {
        const void *data;
        size_t count, size;
    } list = {tensor->int32s, tensor->n_int32s, sizeof(int32_t)};
    surd_dtype dtype = weight->dtype;
    size_t size = surd_dtype_size(dtype);
    if (dtype == SURD_F32) list.data = tensor->floats, list.count = tensor->n_floats;
    if (dtype == SURD_F64) list.data = tensor->doubles, list.count = tensor->n_doubles;
    if (dtype == SURD_I64) list.data = tensor->int64s, list.count = tensor->n_int64s;
    if (dtype == SURD_U32 || dtype == SURD_U64)
        list.data = tensor->uint64s, list.count = tensor->n_uint64s;
    if (size == sizeof(int64_t) || dtype == SURD_U32) list.size = sizeof(int64_t);

    SD_TRY(check_size(weight, list.count * size));
    weight->data = list.data;
    if (size == list.size) return SURD_OK;
    char *narrow = sd_arena_alloc(arena, list.count, size);
    if (!narrow) return SURD_E_MEMORY;
    for (size_t i = 0; i < list.count; i++)
        memcpy(narrow + i * size, (const char *)list.data + i * list.size, size);
    weight->data = narrow;
    return SURD_OK;
}

static const char *entry_of(const Sd__Onnx__Tensor *tensor, const char *key) {
    for (size_t i = 0; i < tensor->n_external; i++)
        if (strcmp(tensor->external[i]->key, key) == 0) return tensor->external[i]->value;
    return NULL;
}

/* Leaves the number alone if there is no such entry. */
static surd_status read_entry(const Sd__Onnx__Tensor *tensor, const char *key, uint64_t *number) {
    enum { MOST_DIGITS = 18 };
    const char *text = entry_of(tensor, key);
    if (!text) return SURD_OK;
    size_t digits = strspn(text, "0123456789");
    if (!digits || digits > MOST_DIGITS || text[digits])
        return sd_fail(SURD_E_FORMAT, "its external data has the %s '%.64s'", key, text);
    *number = strtoull(text, NULL, 10);
    return SURD_OK;
}

static bool climbs(const char *location) {
    for (const char *part = location; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0) return true;
        part += length;
    }
    return false;
}

/* With its last slash. */
static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

/* `file` has no links in it. If the model is itself a link, as in a download cache, the folder that
 * it really lies in counts too. */
static bool is_beside(const char *model, const char *file) {
    char folder[SD_LONGEST_PATH + 2], real[SD_LONGEST_PATH];
    (void)snprintf(folder, sizeof folder, "%.*s.", (int)folder_length(model), model);
    if (sd_real_path(folder, real)) {
        size_t length = strcmp(real, "/") == 0 ? 0 : strlen(real);
        if (strncmp(file, real, length) == 0 && file[length] == '/') return true;
    }
    return sd_real_path(model, real) && folder_length(real) == folder_length(file) &&
           strncmp(file, real, folder_length(real)) == 0;
}

static surd_status locate(const char *model, const char *location, char *file, uint64_t *size) {
    if (*location == '/' || climbs(location))
        return sd_fail(SURD_E_FORMAT, "it must lie inside the model's folder");
    char path[SD_LONGEST_PATH];
    if (snprintf(path, sizeof path, "%.*s%s", (int)folder_length(model), model, location) >=
        (int)sizeof path)
        return sd_fail(SURD_E_FORMAT, "its name is too long");
    if (!sd_real_path(path, file))
        return sd_fail(SURD_E_IO, "cannot open: %s; keep it beside the model", strerror(errno));
    if (!is_beside(model, file))
        return sd_fail(SURD_E_FORMAT, "it is a link that leads out of the model's folder");
    sd_file_facts about = sd_path_facts(file);
    if (about.kind == SD_ABSENT) return sd_fail_system("open");
    if (about.kind != SD_PLAIN_FILE) return sd_fail(SURD_E_FORMAT, "it is not a plain file");
    *size = about.size;
    return SURD_OK;
}

static surd_status find_external(const surd_model *model, const Sd__Onnx__Tensor *tensor,
                                 sd_arena *arena, sd_model_weight *weight) {
    const char *location = entry_of(tensor, "location");
    if (!location || !*location) return sd_fail(SURD_E_FORMAT, "its external data has no location");
    uint64_t length = sd_weight_bytes(weight), size = 0;
    SD_TRY(read_entry(tensor, "offset", &weight->offset));
    SD_TRY(read_entry(tensor, "length", &length));
    SD_TRY(check_size(weight, length));
    char file[SD_LONGEST_PATH];
    surd_status status = locate(model->path, location, file, &size);
    if (status == SURD_OK && weight->offset + length > size)
        status = sd_fail(SURD_E_FORMAT, "truncated: it has %" PRIu64 " bytes, but needs %" PRIu64,
                         size, weight->offset + length);
    if (status != SURD_OK)
        return sd_fail(status, "the external data '%.200s': %s", location, surd_last_error());
    weight->file = sd_arena_string(arena, file, strlen(file));
    return weight->file ? SURD_OK : SURD_E_MEMORY;
}

surd_status sd_onnx_tensor(const surd_model *model, const Sd__Onnx__Tensor *tensor, bool is_lean,
                           sd_arena *arena, sd_model_weight *weight) {
    *weight = (sd_model_weight){.name = tensor->name, .source = tensor};
    weight->problem = sd_onnx_dtype(tensor->dtype, &weight->dtype);
    if (tensor->n_dims > SURD_MAX_RANK) weight->problem = "has more than 8 axes";
    if (weight->problem) return SURD_OK;
    if (sd_shape_from("damaged", (int)tensor->n_dims, tensor->dims, &weight->shape) != SURD_OK)
        return sd_fail(SURD_E_FORMAT, "%s", surd_last_error());
    weight->role = sd_usual_role(weight->dtype, &weight->shape);
    if (tensor->location == SD_ONNX_EXTERNAL) return find_external(model, tensor, arena, weight);
    if (!tensor->has_raw) return find_listed(tensor, arena, weight);
    if (!is_lean) {
        weight->data = tensor->raw.data;
        return check_size(weight, tensor->raw.len);
    }
    sd_span span = sd_span_of(&tensor->raw);
    weight->offset = span.offset;
    return check_size(weight, span.size);
}
