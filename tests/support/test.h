/* What every C test starts with. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <surd/surd.h>

/* What main returns when surd_cpu_isa() is NULL: SURD_ISA names a set that cannot run here. */
enum { TEST_SKIPPED = 77 };

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != SURD_OK) fail_msg("%s", surd_last_error());                                  \
    } while (0)

/* Whether to take fewer and smaller cases, as under a sanitizer or an emulator. */
static inline bool is_quick(void) { return getenv("SURD_TEST_QUICK") != NULL; }

/* The one that SURD_TEST_DEVICE names, or the CPU. */
static inline surd_device *test_device(void) {
    const char *name = getenv("SURD_TEST_DEVICE");
    surd_device *device = NULL;
    assert_ok(surd_device_find(name ? name : "cpu", &device));
    return device;
}

static inline void expect_text(const char *text, const char *part) {
    if (!text || !strstr(text, part)) fail_msg("\"%s\" lacks \"%s\"", text ? text : "NULL", part);
}

#endif
