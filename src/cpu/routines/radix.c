#include "cpu/routines/radix.h"

#include "base/shape.h"
#include "cpu/pool.h"

#include <string.h>

/* A pile that is dealt has more entries than MOST_INSERTED, and so loses five bits of its keys or
 * more. That bounds the recursion. */
enum { DIGIT_BITS = 10, BUCKETS = 1 << DIGIT_BITS, MOST_INSERTED = 16 };

static void give_result(const sd_pile *p) {
    for (int64_t i = 0, end = sd_min(p->count, p->wanted); i < end; i++)
        p->result[i * p->stride] = p->entries[i].at;
}

/* For entries that are all near their places. */
static void finish_by_insertion(const sd_pile *p) {
    for (int64_t i = 1; i < p->count; i++) sd_insert_entry(p->entries, i, p->entries[i]);
    give_result(p);
}

static int bit_length(uint64_t number) { return number ? 64 - __builtin_clzll(number) : 0; }

/* Deals the entries into the spare array by the highest bits in which they differ.
 * Gives the number of buckets, or 0 if all keys are equal. */
static int64_t deal(const sd_pile *p, int64_t *ends) {
    const sd_sort_entry *entries = p->entries;
    sd_sort_entry *spare = p->spare;
    int64_t count = p->count;
    uint64_t least = UINT64_MAX, most = 0;
    for (int64_t i = 0; i < count; i++) {
        least = entries[i].key < least ? entries[i].key : least;
        most = entries[i].key > most ? entries[i].key : most;
    }
    if (least == most) return 0;
    int64_t bits = sd_min(DIGIT_BITS, bit_length((uint64_t)count) + 1);
    int shift = (int)sd_max(0, bit_length(most - least) - bits);
    int64_t used = (int64_t)((most - least) >> shift) + 1;
    memset(ends, 0, (size_t)used * sizeof *ends);
    for (int64_t i = 0; i < count; i++) ends[(entries[i].key - least) >> shift]++;
    for (int64_t bucket = 0, start = 0; bucket < used; bucket++) {
        int64_t size = ends[bucket];
        ends[bucket] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++)
        spare[ends[(entries[i].key - least) >> shift]++] = entries[i];
    return used;
}

typedef struct {
    const sd_pile *whole;
    int64_t ends[BUCKETS];
} buckets;

static int64_t start_of(const buckets *b, int64_t bucket) {
    return bucket ? b->ends[bucket - 1] : 0;
}

static sd_pile part_of(const sd_pile *dealt, int64_t start, int64_t end) {
    return (sd_pile){dealt->spare + start,  dealt->entries + start,
                     end - start,           dealt->result + start * dealt->stride,
                     dealt->wanted - start, dealt->stride};
}

/* Small buckets that follow each other take one pass together. */
static void sort_buckets(const buckets *b, int64_t first, int64_t last) {
    const sd_pile *p = b->whole;
    int64_t done = start_of(b, first), start = done;
    for (int64_t bucket = first; bucket <= last && start < p->wanted; start = b->ends[bucket++]) {
        if (b->ends[bucket] - start <= MOST_INSERTED) continue;
        sd_pile small = part_of(p, done, start), large = part_of(p, start, b->ends[bucket]);
        finish_by_insertion(&small);
        sd_sort_pile(&large, 1);
        done = b->ends[bucket];
    }
    if (done == start) return;
    sd_pile rest = part_of(p, done, start);
    finish_by_insertion(&rest);
}

static void sort_bucket(void *context, int64_t bucket, int worker) {
    (void)worker;
    sort_buckets(context, bucket, bucket);
}

void sd_sort_pile(const sd_pile *pile, int threads) {
    if (pile->count <= MOST_INSERTED) {
        finish_by_insertion(pile);
        return;
    }
    buckets b;
    b.whole = pile;
    int64_t used = deal(pile, b.ends);
    if (!used)
        give_result(pile);
    else if (threads > 1)
        sd_pool_run(threads, used, sort_bucket, &b);
    else
        sort_buckets(&b, 0, used - 1);
}
