#include "base/memory.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

static void *out_of_memory(size_t count, size_t size) {
    surd_internal_set_error(SURD_E_MEMORY, "out of memory: cannot allocate %.0f bytes",
                            (double)count * (double)size);
    return NULL;
}

/* Leaves headroom, so that rounding up and adding a header cannot overflow. */
static bool fits(size_t count, size_t size) { return size == 0 || count <= SIZE_MAX / 4 / size; }

void *sd_calloc(size_t count, size_t size) {
    void *pointer = fits(count, size) ? calloc(count ? count : 1, size ? size : 1) : NULL;
    return pointer ? pointer : out_of_memory(count, size);
}

void *sd_alloc_aligned(size_t bytes) {
    void *pointer = NULL;
    if (fits(bytes, 1)) pointer = aligned_alloc(SD_ALIGNMENT, sd_align(bytes ? bytes : 1));
    return pointer ? pointer : out_of_memory(bytes, 1);
}

char *sd_strdup(const char *string) {
    size_t bytes = strlen(string) + 1;
    char *copy = sd_calloc(bytes, 1);
    return copy ? memcpy(copy, string, bytes) : NULL;
}

void sd_free(void *pointer) { free(pointer); }

bool sd_reserve(void *items, size_t *capacity, size_t needed, size_t size) {
    size_t grown = *capacity < 4 ? 8 : *capacity * 2;
    if (grown < needed) grown = needed;
    void *old;
    memcpy(&old, items, sizeof old);
    void *moved = fits(grown, size) ? realloc(old, grown * size) : NULL;
    if (!moved) {
        out_of_memory(grown, size);
        return false;
    }
    memcpy(items, &moved, sizeof moved);
    *capacity = grown;
    return true;
}

struct sd_arena_block {
    struct sd_arena_block *next;
    alignas(max_align_t) char bytes[];
};

enum { FIRST_BLOCK = 4096, LARGEST_BLOCK = 1 << 20 };

void *sd_arena_alloc(sd_arena *arena, size_t count, size_t size) {
    if (!fits(count, size)) return out_of_memory(count, size);
    size_t bytes = (count * size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!arena->blocks || bytes > arena->capacity - arena->used) {
        size_t capacity = arena->capacity ? arena->capacity * 2 : FIRST_BLOCK;
        if (capacity > LARGEST_BLOCK) capacity = LARGEST_BLOCK;
        if (capacity < bytes) capacity = bytes;
        struct sd_arena_block *block = sd_calloc(1, sizeof *block + capacity);
        if (!block) return NULL;
        block->next = arena->blocks;
        *arena = (sd_arena){.blocks = block, .capacity = capacity};
    }
    void *pointer = arena->blocks->bytes + arena->used;
    arena->used += bytes;
    return pointer;
}

void *sd_arena_copy(sd_arena *arena, const void *source, size_t count, size_t size) {
    void *copy = sd_arena_alloc(arena, count, size);
    if (copy && count) memcpy(copy, source, count * size);
    return copy;
}

char *sd_arena_string(sd_arena *arena, const char *string, size_t length) {
    char *copy = sd_arena_alloc(arena, length + 1, 1);
    return copy ? memcpy(copy, string, length) : NULL;
}

void sd_arena_free(sd_arena *arena) {
    while (arena->blocks) {
        struct sd_arena_block *next = arena->blocks->next;
        sd_free(arena->blocks);
        arena->blocks = next;
    }
    *arena = (sd_arena){0};
}
