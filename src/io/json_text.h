/* Parsing JSON so that a lack of memory is never taken for something else. */
#ifndef SD_IO_JSON_TEXT_H
#define SD_IO_JSON_TEXT_H

#include <jansson.h>
#include <surd/core.h>

/* Fails only for lack of memory. Bad text leaves `*parsed` NULL, and `error`, if any, says why. */
surd_status sd_parse_json(const void *text, size_t length, json_t **parsed, json_error_t *error);

#endif
