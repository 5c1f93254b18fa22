#include "process.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_muted;

void notes_mute(bool mute) { is_muted = mute; }

note_text note_of(const char *message) {
    note_text line;
    snprintf(line.s, sizeof line.s, "surd: %s\n", message);
    for (char *at = line.s; *at; at++)
        if ((unsigned char)*at < ' ' && *at != '\n') *at = '?';
    return line;
}

void note(const char *format, ...) {
    char message[2 * SD_ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (!is_muted) fputs(note_of(message).s, stderr);
}
