/* These take the place of the C library's allocator in the whole process, so they also reach
 * stdio, libzip, zlib and Jansson. The work is left to a sanitizer's allocator, or else glibc's. */
#include "faults/inject.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
#define IF_PRESENT __attribute__((weak, visibility("default")))
IF_PRESENT void *__interceptor_malloc(size_t size);
IF_PRESENT void *__interceptor_calloc(size_t count, size_t size);
IF_PRESENT void *__interceptor_realloc(void *block, size_t size);
IF_PRESENT void *__interceptor_memalign(size_t alignment, size_t size);
IF_PRESENT void __interceptor_free(void *block);
IF_PRESENT size_t __sanitizer_get_current_allocated_bytes(void);
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

#define REAL(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)
/* A sanitizer allocates before it is ready to check anything. */
#define EARLY __attribute__((no_sanitize("address")))
#define REPLACEMENT EARLY __attribute__((visibility("default")))

static _Atomic int64_t held, peak;

EARLY static int64_t size_of(void *block) {
    return __interceptor_free ? 0 : (int64_t)malloc_usable_size(block);
}

EARLY static void *counted(void *block) {
    int64_t size = size_of(block), now = atomic_fetch_add(&held, size) + size;
    if (now > peak) peak = now;
    return block;
}

REPLACEMENT void *malloc(size_t size) {
    return is_refused(FAULT_HEAP, "malloc") ? NULL : counted(REAL(malloc)(size));
}

REPLACEMENT void *calloc(size_t count, size_t size) {
    return is_refused(FAULT_HEAP, "calloc") ? NULL : counted(REAL(calloc)(count, size));
}

REPLACEMENT void *aligned_alloc(size_t alignment, size_t size) {
    if (is_refused(FAULT_HEAP, "aligned_alloc")) return NULL;
    return counted(REAL(memalign)(alignment, size));
}

REPLACEMENT void *realloc(void *block, size_t size) {
    if (is_refused(FAULT_HEAP, "realloc")) return NULL;
    int64_t before = size_of(block);
    void *moved = REAL(realloc)(block, size);
    if (moved || !size) held -= before;
    return counted(moved);
}

REPLACEMENT void free(void *block) {
    held -= size_of(block);
    REAL(free)(block);
}

int64_t heap_bytes_held(void) {
    return __interceptor_free ? (int64_t)__sanitizer_get_current_allocated_bytes() : held;
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

int64_t heap_bytes_peak(void) { return atomic_exchange(&peak, held); }
