/* A stable radix sort, from the highest digit down. */
#ifndef SD_CPU_ROUTINES_RADIX_H
#define SD_CPU_ROUTINES_RADIX_H

#include <stdint.h>

typedef struct {
    uint64_t key;
    int64_t at;
} sd_sort_entry;

/* Entries to sort. Both arrays are destroyed. */
typedef struct {
    sd_sort_entry *entries, *spare;
    int64_t count;
    int64_t *result; /* gets the `at` of the first `wanted`; the rest are not put in order */
    int64_t wanted, stride;
} sd_pile;

void sd_sort_pile(const sd_pile *pile, int threads);

/* Puts an entry among the `count` sorted ones before it, after any equal key. */
static inline void sd_insert_entry(sd_sort_entry *entries, int64_t count, sd_sort_entry entry) {
    for (; count > 0 && entries[count - 1].key > entry.key; count--)
        entries[count] = entries[count - 1];
    entries[count] = entry;
}

#endif
