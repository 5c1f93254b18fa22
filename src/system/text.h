/* What POSIX's C library does with text, and ISO C's does not. */
#ifndef SD_SYSTEM_TEXT_H
#define SD_SYSTEM_TEXT_H

#include <stdbool.h>
#include <stddef.h>

bool sd_equal_ignoring_case(const char *a, const char *b);
/* A shell's pattern, in which * also matches slashes and dots. A name with brackets of its own
 * matches itself too. */
bool sd_matches_glob(const char *pattern, const char *name);

typedef enum { SD_CONVERTED, SD_DAMAGED_TEXT, SD_NO_CONVERTER } sd_conversion;

/* From UTF-16 with a byte-order mark. `utf8` has room for 3 bytes for every 2. `length` tells how
 * much was written, also where the text is damaged. */
sd_conversion sd_utf8_from_utf16(const char *utf16, size_t bytes, char *utf8, size_t *length);

#endif
