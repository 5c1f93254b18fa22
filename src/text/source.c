#include "text/source.h"

#include "base/characters.h"

#include <string.h>

/* These add up to less than SD_ERROR_CAPACITY, so that the caret is never cut off. */
enum { BEFORE = 60, AFTER = 36, ORIGIN_ROOM = 120, MESSAGE_ROOM = 640 };

int sd_utf8_decode(const char *text, uint32_t *code) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned lead = (unsigned char)text[0];
    *code = lead;
    if (lead < 0x80) return 1;
    if (lead < 0xC0 || lead > 0xF4) return 0;
    int length = 2 + (lead >= 0xE0) + (lead >= 0xF0);
    *code = lead & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if (!sd_is_continuation_byte(text[i])) return 0;
        *code = *code << 6 | ((unsigned char)text[i] & 0x3FU);
    }
    bool surrogate = *code >= 0xD800 && *code <= 0xDFFF;
    return *code < smallest[length] || *code > 0x10FFFF || surrogate ? 0 : length;
}

int sd_utf8_clip(const char *text, size_t length, int room) {
    if (length <= (size_t)room) return (int)length;
    while (room > 0 && sd_is_continuation_byte(text[room])) room--;
    return room;
}

static size_t count_characters(const char *start, const char *end) {
    size_t count = 0;
    for (; start < end; start++) count += !sd_is_continuation_byte(*start);
    return count;
}

/* Copies a piece of a line, so that each character takes one column and none controls a terminal.
 */
static void copy_printable(char *to, const char *start, const char *end) {
    while (start < end) {
        uint32_t code;
        int length = sd_utf8_decode(start, &code);
        if (length == 0 || code < ' ' || (code >= 0x7F && code < 0xA0)) {
            *to++ = *start == '\t' ? ' ' : '?';
            start += length ? length : 1;
        } else {
            for (int i = 0; i < length && start < end; i++) *to++ = *start++;
        }
    }
    *to = '\0';
}

void sd_source_locate(const sd_source_text *source, sd_place place) {
    const char *at = source->text + place.offset, *line = at;
    while (line > source->text && !sd_is_line_break(line[-1])) line--;
    const char *start = at - line > BEFORE ? at - BEFORE : line;
    while (start < at && sd_is_continuation_byte(*start)) start++;
    size_t rest = strcspn(at, "\r\n");
    const char *end = at + sd_utf8_clip(at, rest, AFTER);

    char before[BEFORE + 1] = "", after[AFTER + 1] = "";
    copy_printable(before, start, at);
    copy_printable(after, at, end);
    const char *dots = start > line ? "..." : "";
    size_t indent = strlen(dots) + count_characters(before, before + strlen(before));
    const char *origin = source->origin ? source->origin : "", *message = surd_last_error();
    surd_internal_set_error(sd_failure(), "%.*s%sline %u, column %zu: %.*s\n  %s%s%s%s\n  %*s^",
                            sd_utf8_clip(origin, strlen(origin), ORIGIN_ROOM), origin,
                            *origin ? ", " : "", (unsigned)place.line,
                            count_characters(line, at) + 1,
                            sd_utf8_clip(message, strlen(message), MESSAGE_ROOM), message, dots,
                            before, after, end < at + rest ? "..." : "", (int)indent, "");
}
