#include "json.h"

#include "base/dtype.h"
#include "base/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { MOST_VALUES = 100000 };

surd_status report_set(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) == 0) return SURD_OK;
    return sd_fail(SURD_E_MEMORY, "cannot put '%.64s' in JSON: out of memory, or not UTF-8", key);
}

surd_status report_append(json_t *list, json_t *value) {
    if (json_array_append_new(list, value) == 0) return SURD_OK;
    return sd_fail(SURD_E_MEMORY, "out of memory");
}

json_t *report_string(const char *text) {
    json_t *string = json_string(text);
    char *ascii = string ? NULL : sd_strdup(text);
    if (!ascii) return string;
    for (char *at = ascii; *at; at++)
        if ((unsigned char)*at > 0x7F) *at = '?';
    string = json_string(ascii);
    sd_free(ascii);
    return string;
}

json_t *report_real(double real) {
    return isfinite(real) ? json_real(real) : json_string(non_finite_text(real));
}

/* What JSON or Jansson has no number for is a string. */
static json_t *element_json(surd_dtype dtype, const void *element) {
    if (sd_is_float(dtype)) return report_real(sd_to_double(dtype, element));
    int64_t integer;
    sd_convert(SURD_I64, &integer, dtype, element);
    if (dtype == SURD_BOOL) return json_boolean(integer);
    if (dtype == SURD_U64 && integer < 0) return json_sprintf("%" PRIu64, (uint64_t)integer);
    return json_integer(integer);
}

static json_t *append(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0) return list;
    json_decref(list);
    return NULL;
}

/* `index` counts along the axes before `axis`. Recurses as deep as the rank. */
static json_t *values_json(const host_array *array, int axis, int64_t index) {
    if (axis == array->shape.rank) return element_json(array->dtype, host_element(array, index));
    json_t *list = json_array();
    int64_t extent = array->shape.dims[axis];
    for (int64_t i = 0; list && i < extent; i++)
        list = append(list, values_json(array, axis + 1, index * extent + i));
    return list;
}

static surd_status add_values(json_t *entry, const surd_tensor *tensor) {
    host_array array;
    SD_TRY(host_array_read(tensor, &array));
    surd_status status = report_set(entry, "values", values_json(&array, 0, 0));
    host_array_free(&array);
    return status;
}

surd_status report_tensor(json_t *object, const char *name, const surd_tensor *tensor,
                          bool with_values) {
    json_t *shape = json_array();
    int64_t leaves = 1; /* an empty list counts as one */
    for (int i = 0; i < surd_tensor_rank(tensor); i++) {
        shape = append(shape, json_integer(surd_tensor_shape(tensor)[i]));
        leaves *= sd_max(surd_tensor_shape(tensor)[i], 1);
    }
    json_t *entry = json_pack("{s:s, s:o}", "dtype", surd_dtype_name(surd_tensor_dtype(tensor)),
                              "shape", shape);
    SD_TRY(report_set(object, name, entry));
    if (!with_values) return SURD_OK;
    if (leaves <= MOST_VALUES) return add_values(entry, tensor);
    fprintf(stderr, "surd: '%s' has more than %d values, so they are left out; save them with -o\n",
            name, MOST_VALUES);
    return SURD_OK;
}
