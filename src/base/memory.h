/* Allocation. Every failure here has already been reported when NULL or false comes back. */
#ifndef SD_BASE_MEMORY_H
#define SD_BASE_MEMORY_H

#include "base/error.h"

#define SD_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A cache line, and the widest vector. */
enum { SD_ALIGNMENT = 64 };

static inline size_t sd_align(size_t bytes) {
    return (bytes + SD_ALIGNMENT - 1) & ~(size_t)(SD_ALIGNMENT - 1);
}

/* Zeroed memory. A count of 0 still gives a pointer. */
void *sd_calloc(size_t count, size_t size);
/* Uninitialised memory on an SD_ALIGNMENT boundary. */
void *sd_alloc_aligned(size_t bytes);
char *sd_strdup(const char *string);
void sd_free(void *pointer);

/* A growing array: SD_ARRAY(int) numbers = {0}; SD_PUSH(&numbers, 7); sd_free(numbers.items); */
#define SD_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }
/* `items` is the address of the array's pointer. */
bool sd_reserve(void *items, size_t *capacity, size_t needed, size_t size);
#define SD_RESERVE(array, needed)                                                                  \
    ((needed) <= (array)->capacity ||                                                              \
     sd_reserve(&(array)->items, &(array)->capacity, needed, sizeof(*(array)->items)))
#define SD_PUSH(array, ...)                                                                        \
    (SD_RESERVE(array, (array)->count + 1) &&                                                      \
     ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true))

/* Many allocations that are freed together. Starts as {0}. */
typedef struct {
    struct sd_arena_block *blocks;
    size_t used, capacity;
} sd_arena;

/* Zeroed memory, aligned for any scalar. */
void *sd_arena_alloc(sd_arena *arena, size_t count, size_t size);
void *sd_arena_copy(sd_arena *arena, const void *source, size_t count, size_t size);
char *sd_arena_string(sd_arena *arena, const char *string, size_t length);
void sd_arena_free(sd_arena *arena);

#endif
