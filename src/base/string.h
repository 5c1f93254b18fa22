/* A growing string. Appends never fail on the spot: sd_string_finish tells whether any did. */
#ifndef SD_BASE_STRING_H
#define SD_BASE_STRING_H

#include "base/memory.h"

/* Starts as {0}. */
typedef struct {
    SD_ARRAY(char) text;
    bool failed;
} sd_string;

void sd_string_append(sd_string *string, const char *text, size_t length);
void sd_string_printf(sd_string *string, const char *format, ...) SD_PRINTF(2, 3);
/* Appends users' text so that it stays text inside a quoted Graphviz label. A newline becomes a
 * left-justified line break. */
void sd_string_graphviz(sd_string *string, const char *text);
/* Hands over the text, for sd_free. NULL if memory ran out. */
char *sd_string_finish(sd_string *string);

#endif
