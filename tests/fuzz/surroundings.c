/* The linker sends some of the library's calls here. That keeps each input cheap, and shows
 * AddressSanitizer the ends of what lies in arenas and in mapped files. */
#define _DEFAULT_SOURCE

#include "base/memory.h"
#include "fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUDGET = 32 << 20, GAP = 16 };

static size_t budget = BUDGET;

void renew_budget(void) { budget = BUDGET; }

static bool spend(size_t bytes) {
    if (bytes > budget) return false;
    budget -= bytes;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker and the sanitizer choose these names */
#define WRAP(type, name, parameters)                                                               \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters

void __asan_poison_memory_region(const volatile void *start, size_t size);
int __sanitizer_get_ownership(const volatile void *start);

WRAP(void *, calloc, (size_t count, size_t size)) {
    return spend(count * size) ? __real_calloc(count, size) : NULL;
}

WRAP(void *, realloc, (void *pointer, size_t size)) {
    return spend(size) ? __real_realloc(pointer, size) : NULL;
}

WRAP(void *, aligned_alloc, (size_t alignment, size_t size)) {
    return spend(size) ? __real_aligned_alloc(alignment, size) : NULL;
}

WRAP(void *, sd_arena_alloc, (sd_arena * arena, size_t count, size_t size)) {
    if (size && count > BUDGET / size) return __real_sd_arena_alloc(arena, count, size);
    char *memory = __real_sd_arena_alloc(arena, count * size + GAP, 1);
    if (memory) __asan_poison_memory_region(memory + count * size, GAP);
    return memory;
}

WRAP(void *, sd_arena_copy, (sd_arena * arena, const void *source, size_t count, size_t size)) {
    void *copy = __wrap_sd_arena_alloc(arena, count, size);
    return copy && count ? memcpy(copy, source, count * size) : copy;
}

WRAP(char *, sd_arena_string, (sd_arena * arena, const char *string, size_t length)) {
    char *copy = __wrap_sd_arena_alloc(arena, length + 1, 1);
    return copy ? memcpy(copy, string, length) : NULL;
}

WRAP(void *, sd_map_file, (int file, uint64_t offset, size_t size, bool writable)) {
    (void)writable;
    void *copy = size ? malloc(size) : NULL;
    require(!copy || pread(file, copy, size, (off_t)offset) == (ssize_t)size, "cannot read a file");
    return copy;
}

WRAP(void, sd_unmap, (const void *copy, size_t size)) {
    if (__sanitizer_get_ownership(copy))
        free((void *)copy);
    else
        __real_sd_unmap(copy, size); /* machine code */
}

WRAP(int, fsync, (int file)) {
    (void)file;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */
