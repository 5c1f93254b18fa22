#define _XOPEN_SOURCE 700

#include "process.h"

#include "base/memory.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int compare_times(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

double median_us(int64_t *times_ns, size_t count) {
    qsort(times_ns, count, sizeof *times_ns, compare_times);
    int64_t middle_two = times_ns[(count - 1) / 2] + times_ns[count / 2];
    return (double)middle_two / 2e3;
}

static const int held[] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction before[SD_COUNT(held)];
static atomic_int noted; /* any thread may take the signal */
static bool is_holding;

static void note_signal(int number) { noted = number; }

void signals_hold(bool once) {
    struct sigaction hold = {.sa_handler = note_signal,
                             .sa_flags = once ? SA_RESETHAND : SA_RESTART};
    sigemptyset(&hold.sa_mask);
    for (size_t i = 0; i < SD_COUNT(held); i++) {
        sigaction(held[i], NULL, &before[i]);
        bool is_nohup = held[i] == SIGHUP && before[i].sa_handler == SIG_IGN;
        if (!is_nohup) sigaction(held[i], &hold, NULL);
    }
    is_holding = true;
}

bool signals_noted(void) { return noted != 0; }

void signals_release(void) {
    for (size_t i = 0; is_holding && i < SD_COUNT(held); i++) sigaction(held[i], &before[i], NULL);
    is_holding = false;
    if (!noted) return;
    signal(noted, SIG_DFL);
    raise(noted);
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
