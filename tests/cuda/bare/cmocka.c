#define _POSIX_C_SOURCE 200809L
#include "cmocka.h"

#include <fnmatch.h>
#include <setjmp.h>
#include <stdarg.h>

typedef enum { PASSED, FAILED, SKIPPED } outcome;

static jmp_buf end_of_test;
static const char *filter = "*";
static void *state;

void bare_fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    longjmp(end_of_test, FAILED);
}

void bare_expect_range(const char *file, int line, uintmax_t value, uintmax_t low, uintmax_t high) {
    if (value < low || value > high)
        bare_fail(file, line, "%jd is not from %jd to %jd", (intmax_t)value, (intmax_t)low,
                  (intmax_t)high);
}

void skip(void) { longjmp(end_of_test, SKIPPED); }

void cmocka_set_test_filter(const char *pattern) { filter = pattern; }

/* Runs whichever of the two is given. */
static outcome attempt(void (*test)(void **state), int (*fixture)(void **state)) {
    switch (setjmp(end_of_test)) {
    case FAILED: return FAILED;
    case SKIPPED: return SKIPPED;
    default:
        if (test) test(&state);
        return fixture && fixture(&state) != 0 ? FAILED : PASSED;
    }
}

int bare_run(const struct CMUnitTest *tests, size_t count, int (*set_up)(void **state),
             int (*tear_down)(void **state)) {
    static const char *const words[] = {"passed", "FAILED", "skipped"};
    if (attempt(NULL, set_up) != PASSED) return 1;
    int failures = 0, run = 0;
    for (const struct CMUnitTest *test = tests; test < tests + count; test++) {
        if (fnmatch(filter, test->name, 0) != 0) continue;
        outcome result = attempt(test->function, NULL);
        printf("%-8s%s\n", words[result], test->name);
        fflush(stdout);
        failures += result == FAILED;
        run++;
    }
    return attempt(NULL, tear_down) != PASSED || failures > 0 || run == 0;
}
