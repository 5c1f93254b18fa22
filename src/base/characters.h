/* Classes of characters. Not <ctype.h>, whose answers depend on the locale. */
#ifndef SD_BASE_CHARACTERS_H
#define SD_BASE_CHARACTERS_H

#include <stdbool.h>

static inline bool sd_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool sd_is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
static inline char sd_lower(char c) { return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c; }
static inline bool sd_is_line_break(char c) { return c == '\n' || c == '\r'; }

#endif
