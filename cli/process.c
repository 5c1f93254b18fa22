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

void note(const char *format, ...) {
    char shown[2 * SD_ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(shown, sizeof shown, format, arguments);
    va_end(arguments);
    for (char *at = shown; *at; at++)
        if ((unsigned char)*at < ' ' && *at != '\n') *at = '?';
    fprintf(stderr, "surd: %s\n", shown);
}
