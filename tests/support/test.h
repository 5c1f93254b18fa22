/* What every C test starts with. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <surd/surd.h>

/* What main returns when surd_cpu_isa() is NULL: SURD_ISA names a set that cannot run here. */
enum { TEST_SKIPPED = 77 };

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != SURD_OK) fail_msg("%s", surd_last_error());                                  \
    } while (0)

#endif
