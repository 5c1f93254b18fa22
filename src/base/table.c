#include "base/table.h"

#include <string.h>

struct sd_table_slot {
    uint64_t hash;
    void *item;
};

/* After one round, flipping signs in the next word would cancel a sign flipped in this one. */
static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U + 1;
    hash = (hash ^ (hash >> 29)) * 0xBF58476D1CE4E5B9U;
    return hash ^ (hash >> 32);
}

uint64_t sd_hash(uint64_t hash, const void *bytes, size_t length) {
    const unsigned char *next = bytes;
    for (; length >= sizeof(uint64_t); length -= sizeof(uint64_t), next += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, next, sizeof word);
        hash = mix(hash, word);
    }
    for (size_t i = 0; i < length; i++) hash = mix(hash, next[i]);
    return hash;
}

void *sd_table_find(const sd_table *table, uint64_t hash, sd_table_match match, const void *key) {
    if (!table->capacity) return NULL;
    size_t wrap = table->capacity - 1;
    for (size_t i = hash & wrap; table->slots[i].item; i = (i + 1) & wrap)
        if (table->slots[i].hash == hash && match(table->slots[i].item, key))
            return table->slots[i].item;
    return NULL;
}

static void place(struct sd_table_slot *slots, size_t capacity, struct sd_table_slot slot) {
    size_t i = slot.hash & (capacity - 1);
    while (slots[i].item) i = (i + 1) & (capacity - 1);
    slots[i] = slot;
}

bool sd_table_add(sd_table *table, uint64_t hash, void *item) {
    if (2 * table->count >= table->capacity) {
        size_t capacity = table->capacity ? 2 * table->capacity : 32;
        struct sd_table_slot *slots = sd_calloc(capacity, sizeof *slots);
        if (!slots) return false;
        for (size_t i = 0; i < table->capacity; i++)
            if (table->slots[i].item) place(slots, capacity, table->slots[i]);
        sd_free(table->slots);
        table->slots = slots;
        table->capacity = capacity;
    }
    place(table->slots, table->capacity, (struct sd_table_slot){hash, item});
    table->count++;
    return true;
}

void sd_table_clear(sd_table *table) {
    if (table->slots) memset(table->slots, 0, table->capacity * sizeof *table->slots);
    table->count = 0;
}

void sd_table_free(sd_table *table) {
    sd_free(table->slots);
    *table = (sd_table){0};
}

static const char *name_of(const void *item) { return *(const char *const *)item; }

static bool has_name(const void *item, const void *name) {
    return strcmp(name_of(item), name) == 0;
}

void *sd_table_find_named(const sd_table *table, const char *name) {
    return sd_table_find(table, sd_hash(0, name, strlen(name)), has_name, name);
}

bool sd_table_add_named(sd_table *table, void *item) {
    return sd_table_add(table, sd_hash(0, name_of(item), strlen(name_of(item))), item);
}
