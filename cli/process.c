#include "process.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static int compare_times(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

double median_us(int64_t *times_ns, size_t count) {
    qsort(times_ns, count, sizeof *times_ns, compare_times);
    int64_t middle_two = times_ns[(count - 1) / 2] + times_ns[count / 2];
    return (double)middle_two / 2e3;
}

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
