/* Pieces of the report that --json prints. A function that returns NULL ran out of memory. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include "array.h"

#include <jansson.h>

/* These take over `value`, and fail if that is NULL. */
surd_status report_set(json_t *object, const char *key, json_t *value);
surd_status report_append(json_t *list, json_t *value);
/* Copes with text that is not UTF-8. */
json_t *report_string(const char *text);
/* NaN and the infinities are strings. */
json_t *report_real(double real);
/* The dtype and shape of a tensor, and perhaps its values as nested lists. */
surd_status report_tensor(json_t *object, const char *name, const surd_tensor *tensor,
                          bool with_values);

#endif
