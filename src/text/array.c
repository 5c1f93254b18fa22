/* Constants from plain numbers and nested lists of them. */
#include "text/machine.h"

#include "base/dtype.h"
#include "base/shape.h"

#include <inttypes.h>

typedef struct {
    sd_shape shape;
    bool has_number, has_int, has_float, has_negative, has_unsigned;
    surd_dtype dtype;
    char *next;
} array;

surd_status sd_number_arg(const sd_object *number, surd_arg *arg) {
    if (number->kind == SD_OBJECT_FLOAT) {
        *arg = (surd_arg){.kind = SURD_ARG_FLOAT, .as.real = number->as.real};
        return SURD_OK;
    }
    sd_integer integer = number->as.integer;
    if (integer < INT64_MIN || integer > UINT64_MAX)
        return sd_fail(SURD_E_TYPE, "the integer %g does not fit in 64 bits; write it as a float",
                       (double)integer);
    if (integer > INT64_MAX)
        *arg = (surd_arg){.kind = SURD_ARG_UINT, .as.unsigned_integer = (uint64_t)integer};
    else
        *arg = (surd_arg){.kind = number->kind == SD_OBJECT_BOOL ? SURD_ARG_BOOL : SURD_ARG_INT,
                          .as.integer = (int64_t)integer};
    return SURD_OK;
}

/* Checks that every item has the shape that the first ones gave, and notes the kinds of number.
 * Recurses as deep as the rank. */
static surd_status survey(array *a, const sd_object *object, int axis) {
    bool is_row = sd_object_is_sequence(object);
    if (is_row != (axis < a->shape.rank) ||
        (is_row && (int64_t)object->as.sequence->count != a->shape.dims[axis]))
        return sd_fail(SURD_E_SHAPE, "array: the rows differ in length; the first make it %s",
                       sd_shape_text(&a->shape).s);
    for (size_t i = 0; is_row && i < object->as.sequence->count; i++)
        SD_TRY(survey(a, &object->as.sequence->items[i], axis + 1));
    a->has_number |= !is_row;
    a->has_float |= object->kind == SD_OBJECT_FLOAT;
    if (object->kind != SD_OBJECT_INT) return SURD_OK;
    a->has_int = true;
    a->has_negative |= object->as.integer < 0;
    a->has_unsigned |= object->as.integer > INT64_MAX;
    return SURD_OK;
}

static surd_dtype natural_dtype(const array *a) {
    if (!a->has_number || a->has_float || (a->has_unsigned && a->has_negative)) return SURD_F64;
    if (a->has_unsigned) return SURD_U64;
    return a->has_int ? SURD_I64 : SURD_BOOL;
}

static bool fits(sd_integer integer, surd_dtype dtype) {
    if (!sd_is_integer(dtype)) return true;
    sd_integer limit = (sd_integer)1 << (8 * surd_dtype_size(dtype) - sd_is_signed(dtype));
    return integer < limit && integer >= (sd_is_signed(dtype) ? -limit : 0);
}

static surd_status write_number(array *a, const sd_object *number) {
    sd_object real = sd_float_object(sd_object_real(number));
    bool whole = sd_object_is_whole(number);
    bool wide = whole && !fits(number->as.integer, SURD_I64) && !fits(number->as.integer, SURD_U64);
    surd_arg arg;
    SD_TRY(sd_number_arg(wide && sd_is_float(a->dtype) ? &real : number, &arg));
    if (whole && !fits(number->as.integer, a->dtype)) {
        bool negative = number->as.integer < 0;
        return sd_fail(SURD_E_TYPE, "array: %s%" PRIu64 " does not fit in %s", negative ? "-" : "",
                       (uint64_t)(negative ? -number->as.integer : number->as.integer),
                       surd_dtype_name(a->dtype));
    }
    surd_dtype from = arg.kind == SURD_ARG_UINT ? SURD_U64 : SURD_I64;
    sd_convert(a->dtype, a->next, arg.kind == SURD_ARG_FLOAT ? SURD_F64 : from, &arg.as);
    a->next += surd_dtype_size(a->dtype);
    return SURD_OK;
}

/* Recurses as deep as the rank. */
static surd_status write_all(array *a, const sd_object *object) {
    if (!sd_object_is_sequence(object)) return write_number(a, object);
    for (size_t i = 0; i < object->as.sequence->count; i++)
        SD_TRY(write_all(a, &object->as.sequence->items[i]));
    return SURD_OK;
}

surd_status sd_array_from(surd_graph *graph, const sd_object *object, const surd_dtype *dtype,
                          sd_object *result) {
    array a = {0};
    for (const sd_object *row = object; sd_object_is_sequence(row); row = row->as.sequence->items) {
        if (a.shape.rank == SURD_MAX_RANK)
            return sd_fail(SURD_E_SHAPE, "array: a tensor has at most %d axes", SURD_MAX_RANK);
        a.shape.dims[a.shape.rank++] = (int64_t)row->as.sequence->count;
        if (!row->as.sequence->count) break;
    }
    SD_TRY(survey(&a, object, 0));
    a.dtype = dtype ? *dtype : natural_dtype(&a);
    char *data = sd_calloc((size_t)sd_shape_count(&a.shape), surd_dtype_size(a.dtype));
    if (!data) return SURD_E_MEMORY;
    a.next = data;
    surd_value *constant = NULL;
    if (write_all(&a, object) == SURD_OK)
        constant = surd_constant(graph, a.dtype, (int)a.shape.rank, a.shape.dims, data);
    sd_free(data);
    *result = sd_tensor_object(constant);
    return constant ? SURD_OK : sd_failure();
}
