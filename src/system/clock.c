#define _POSIX_C_SOURCE 200809L
#include "system/clock.h"

#include <stdlib.h>
#include <time.h>

enum { SECOND = 1000000000 };

int64_t sd_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
}

void sd_sleep(int64_t nanoseconds) {
    struct timespec pause = {.tv_sec = nanoseconds / SECOND, .tv_nsec = nanoseconds % SECOND};
    nanosleep(&pause, NULL);
}

static int compare_times(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

double sd_median_nanoseconds(int64_t *times, size_t count) {
    qsort(times, count, sizeof *times, compare_times);
    int64_t middle_two = times[(count - 1) / 2] + times[count / 2];
    return (double)middle_two / 2;
}
