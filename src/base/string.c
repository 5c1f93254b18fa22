#include "base/string.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Room for `length` more characters and the terminator. */
static char *extend(sd_string *string, size_t length) {
    string->failed = string->failed || !SD_RESERVE(&string->text, string->text.count + length + 1);
    if (string->failed) return NULL;
    char *end = string->text.items + string->text.count;
    string->text.count += length;
    end[length] = '\0';
    return end;
}

void sd_string_append(sd_string *string, const char *text, size_t length) {
    char *end = extend(string, length);
    if (end && length) memcpy(end, text, length);
}

void sd_string_printf(sd_string *string, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *end = length < 0 ? NULL : extend(string, (size_t)length);
    if (!end) return;
    va_start(args, format);
    (void)vsnprintf(end, (size_t)length + 1, format, args);
    va_end(args);
}

void sd_string_graphviz(sd_string *string, const char *text) {
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            sd_string_printf(string, "\\%c", *text);
        else if (*text == '&') /* Graphviz expands entities even in plain labels */
            sd_string_printf(string, "&amp;");
        else if (*text == '\n')
            sd_string_printf(string, "\\l");
        else
            sd_string_append(string, (unsigned char)*text < ' ' ? "?" : text, 1);
    }
}

char *sd_string_finish(sd_string *string) {
    char *text = extend(string, 0) ? string->text.items : NULL;
    if (!text) sd_free(string->text.items);
    *string = (sd_string){0};
    return text;
}
