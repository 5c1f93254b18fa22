/* A program's text, and errors that point into it. */
#ifndef SD_TEXT_SOURCE_H
#define SD_TEXT_SOURCE_H

#include "base/error.h"

/* docs/limits.md states these. */
enum {
    SD_TEXT_MAX_BYTES = 256 << 20,
    SD_TEXT_MAX_INSTRUCTIONS = 16000000,
    SD_TEXT_MAX_NESTING = 200,
    SD_TEXT_MAX_LIST_DEPTH = 32,
    SD_TEXT_MAX_STEPS = 100000000,
    SD_TEXT_MAX_ITEMS = 16000000
};

typedef struct {
    const char *text;
    const char *origin; /* may be NULL */
} sd_source_text;

typedef struct {
    uint32_t offset, line;
} sd_place;

/* Puts the line and column before the last error, and the source line and a caret after it. */
void sd_source_locate(const sd_source_text *source, sd_place place);

#define sd_fail_at(source, place, status, ...)                                                     \
    (surd_internal_set_error(status, __VA_ARGS__), sd_source_locate(source, place), (status))

static inline bool sd_is_continuation_byte(char c) { return ((unsigned char)c & 0xC0) == 0x80; }

/* The bytes of the UTF-8 character at `text`, or 0 if it is malformed. */
int sd_utf8_decode(const char *text, uint32_t *code);
/* How many of `length` bytes to show, given room for `room`, without splitting a character. */
int sd_utf8_clip(const char *text, size_t length, int room);

#endif
