/* Writing the elements of an array as NumPy 2 does, so that they line up. */
#ifndef CLI_NUMBER_FORMAT_H
#define CLI_NUMBER_FORMAT_H

#include "array.h"

typedef struct {
    char s[64];
} number_text;

typedef struct {
    surd_dtype dtype;
    bool scientific;
    int width;              /* of a whole element */
    int decimals, exponent; /* the most digits after the point, and in an exponent */
} number_format;

/* A format that suits the elements at `indices`. */
number_format number_format_fit(const host_array *array, const int64_t *indices, size_t count);
number_text number_format_apply(const number_format *format, const void *element);
/* A lone number, with every digit that it takes to tell it from its neighbours. */
number_text scalar_text(surd_dtype dtype, const void *element);

#endif
