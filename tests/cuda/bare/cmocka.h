/* As much of cmocka's interface as the tests use that run on a GPU, whose machine may lack it. */
#ifndef TESTS_CUDA_BARE_CMOCKA_H
#define TESTS_CUDA_BARE_CMOCKA_H

#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*function)(void **state);
};

int bare_run(const struct CMUnitTest *tests, size_t count, int (*set_up)(void **state),
             int (*tear_down)(void **state));
void bare_fail(const char *file, int line, const char *format, ...)
    __attribute__((noreturn, format(printf, 3, 4)));
void bare_expect_range(const char *file, int line, uintmax_t value, uintmax_t low, uintmax_t high);
void skip(void);
void cmocka_set_test_filter(const char *pattern);

#define cmocka_unit_test(function)                                                                 \
    { #function, function }
#define cmocka_run_group_tests(tests, set_up, tear_down)                                           \
    bare_run(tests, sizeof(tests) / sizeof *(tests), set_up, tear_down)

#define print_message(...) printf(__VA_ARGS__)
#define print_error(...) fprintf(stderr, __VA_ARGS__)
#define fail_msg(...) bare_fail(__FILE__, __LINE__, __VA_ARGS__)

#define assert_true(condition) ((condition) ? (void)0 : fail_msg("not true: %s", #condition))
#define assert_false(condition) assert_true(!(condition))
#define assert_null(pointer) assert_true((pointer) == NULL)
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_ptr_not_equal(a, b) assert_true((const void *)(a) != (const void *)(b))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_string_not_equal(a, b) assert_true(strcmp(a, b) != 0)
#define assert_memory_equal(a, b, bytes) assert_true(memcmp(a, b, bytes) == 0)
#define assert_int_not_equal(a, b) assert_true((uintmax_t)(a) != (uintmax_t)(b))
#define assert_in_range(value, low, high)                                                          \
    bare_expect_range(__FILE__, __LINE__, (uintmax_t)(value), (uintmax_t)(low), (uintmax_t)(high))
#define assert_int_equal(a, b)                                                                     \
    do {                                                                                           \
        uintmax_t bare_got = (uintmax_t)(a), bare_wanted = (uintmax_t)(b);                         \
        assert_in_range(bare_got, bare_wanted, bare_wanted);                                       \
    } while (0)

#endif
