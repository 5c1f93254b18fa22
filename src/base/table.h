/* A hash table of pointers. The caller hashes and compares, so that any record can be a key. */
#ifndef SD_BASE_TABLE_H
#define SD_BASE_TABLE_H

#include "base/memory.h"

/* Starts as {0}. */
typedef struct {
    struct sd_table_slot *slots;
    size_t count, capacity;
} sd_table;

typedef bool (*sd_table_match)(const void *item, const void *key);

/* Extends a hash, which starts at 0, with more bytes. */
uint64_t sd_hash(uint64_t hash, const void *bytes, size_t length);
void *sd_table_find(const sd_table *table, uint64_t hash, sd_table_match match, const void *key);
bool sd_table_add(sd_table *table, uint64_t hash, void *item);
/* Empties the table, which keeps its room. */
void sd_table_clear(sd_table *table);
void sd_table_free(sd_table *table);

/* For records whose first member is their name, a `const char *`. */
void *sd_table_find_named(const sd_table *table, const char *name);
bool sd_table_add_named(sd_table *table, void *item);

#endif
