/* The linker sends the library's allocations here, to be counted or refused. One file of a test
 * includes this. */
#ifndef TESTS_API_ALLOCATOR_H
#define TESTS_API_ALLOCATOR_H

#include <stdbool.h>
#include <stddef.h>

static long allocations, refused = -1;
static size_t zeroed_bytes;

static bool is_refused(void) { return allocations++ == refused; }

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *pointer, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *pointer, size_t size);
void *__wrap_aligned_alloc(size_t alignment, size_t size);

void *__wrap_calloc(size_t count, size_t size) {
    zeroed_bytes += count * size;
    return is_refused() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *pointer, size_t size) {
    return is_refused() ? NULL : __real_realloc(pointer, size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return is_refused() ? NULL : __real_aligned_alloc(alignment, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

#endif
