#define _POSIX_C_SOURCE 200809L
#include "system/text.h"

#include <fnmatch.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

bool sd_equal_ignoring_case(const char *a, const char *b) { return strcasecmp(a, b) == 0; }

bool sd_matches_glob(const char *pattern, const char *name) {
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

sd_conversion sd_utf8_from_utf16(const char *utf16, size_t bytes, char *utf8, size_t *length) {
    *length = 0;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) return SD_NO_CONVERTER;
    char *from = (char *)utf16, *to = utf8;
    size_t room = bytes / 2 * 3;
    bool is_whole = iconv(converter, &from, &bytes, &to, &room) != (size_t)-1;
    iconv_close(converter);
    *length = (size_t)(to - utf8);
    return is_whole ? SD_CONVERTED : SD_DAMAGED_TEXT;
}
