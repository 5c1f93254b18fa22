#define _POSIX_C_SOURCE 200809L
#include "system/clock.h"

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
