/* The argsort routine: a stable radix sort from the highest digit down, on keys that order as
 * unsigned integers. Buckets beyond the wanted places are left alone, which makes it a top-k. */
#include "cpu/routines/indexing.h"

#include <string.h>

enum {
    DIGIT_BITS = 8,
    BUCKETS = 1 << DIGIT_BITS,
    MOST_RANKED = 20, /* entries that are simply compared with each other */
    COST = 32,        /* of sorting an element, in copies of one */
    SIEVE_ROOM = 64,  /* for candidates, beyond twice the wanted count */
    SIEVE_BLOCK = 32, /* elements that are tested at once */
};

typedef struct {
    uint64_t key;
    int64_t at;
} entry;

/* Entries to sort. Both arrays are destroyed. */
typedef struct {
    entry *entries, *spare;
    int64_t count;
    int64_t *result; /* gets the `at` of the first `wanted` */
    int64_t wanted, stride;
} pile;

static void place_by_rank(const pile *p) {
    for (int64_t i = 0; i < p->count; i++) {
        uint64_t key = p->entries[i].key;
        int64_t rank = 0;
        for (int64_t k = 0; k < p->count; k++) {
            uint64_t other = p->entries[k].key;
            rank += (other < key) | ((other == key) & (k < i));
        }
        if (rank < p->wanted) p->result[rank * p->stride] = p->entries[i].at;
    }
}

typedef struct {
    const pile *whole;
    int64_t ends[BUCKETS];
} buckets;

static void sort_pile(const pile *p, int threads);

static void sort_bucket(void *context, int64_t bucket, int worker) {
    (void)worker;
    const buckets *b = context;
    const pile *p = b->whole;
    int64_t start = bucket ? b->ends[bucket - 1] : 0, count = b->ends[bucket] - start;
    if (count == 0 || start >= p->wanted) return;
    if (count == 1)
        p->result[start * p->stride] = p->spare[start].at;
    else
        sort_pile(&(pile){p->spare + start, p->entries + start, count,
                          p->result + start * p->stride, p->wanted - start, p->stride},
                  1);
}

static int bit_length(uint64_t number) { return number ? 64 - __builtin_clzll(number) : 0; }

/* Deals the entries into the spare array by the highest bits in which they differ. Gives the number
 * of buckets, or 0 if all keys are equal. */
static int64_t deal(const pile *p, int64_t *ends) {
    const entry *entries = p->entries;
    int64_t count = p->count;
    uint64_t least = UINT64_MAX, most = 0;
    for (int64_t i = 0; i < count; i++) {
        least = entries[i].key < least ? entries[i].key : least;
        most = entries[i].key > most ? entries[i].key : most;
    }
    if (least == most) return 0;
    int64_t bits = sd_min(DIGIT_BITS, bit_length((uint64_t)count));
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
        p->spare[ends[(entries[i].key - least) >> shift]++] = entries[i];
    return used;
}

/* Each level uses up at least five bits of the keys, which bounds the recursion. */
static void sort_pile(const pile *p, int threads) {
    if (p->count <= MOST_RANKED) {
        place_by_rank(p);
        return;
    }
    buckets b;
    b.whole = p;
    int64_t used = deal(p, b.ends);
    for (int64_t i = 0; !used && i < sd_min(p->count, p->wanted); i++)
        p->result[i * p->stride] = p->entries[i].at;
    if (threads > 1)
        sd_pool_run(threads, used, sort_bucket, &b);
    else
        for (int64_t bucket = 0; bucket < used; bucket++) sort_bucket(&b, bucket, 0);
}

typedef struct {
    surd_dtype dtype;
    bool descending;
    int64_t length, wanted, inner;
    int64_t capacity; /* of a thread's pile; below the length if the line is sieved */
    sd_cut lines;
    int threads, line_threads;
} sort;

/* NaNs are equal, and above all else. The two zeros are equal. */
static inline uint64_t float_key(uint64_t bits, uint64_t sign, uint64_t infinity) {
    uint64_t size = bits & (sign - 1);
    return size > infinity ? sign + infinity + 1 : bits & sign ? sign - size : sign + size;
}

static inline uint64_t key_of(const sort *s, const char *line, int64_t at) {
    uint64_t key;
    if (s->dtype == SURD_F32) {
        uint32_t bits;
        memcpy(&bits, line + at * s->inner * (int64_t)sizeof bits, sizeof bits);
        key = float_key(bits, UINT64_C(1) << 31, UINT64_C(0xff) << 23);
    } else {
        memcpy(&key, line + at * s->inner * (int64_t)sizeof key, sizeof key);
        if (s->dtype == SURD_F64) key = float_key(key, UINT64_C(1) << 63, UINT64_C(0x7ff) << 52);
        if (s->dtype == SURD_I64) key ^= UINT64_C(1) << 63;
    }
    return s->descending ? ~key : key;
}

/* Whether none of a block of floats can come before `bar`. That is so for nearly every block. */
static bool are_all_behind(const sort *s, const char *line, int64_t from, int64_t bar) {
    if (s->dtype != SURD_F32 || s->inner != 1) return false;
    const float *x = (const float *)line + from;
    float sign = s->descending ? -1 : 1, limit = sign * ((const float *)line)[bar];
    int behind = 0;
    for (int i = 0; i < SIEVE_BLOCK; i++) behind += sign * x[i] >= limit;
    return behind == SIEVE_BLOCK;
}

/* Whenever the pile is full, keeps its best, and from then on admits only what beats the last. */
static void sieve(const sort *s, const char *line, pile *p) {
    entry bar = {0};
    for (int64_t from = p->count; from < s->length; from += SIEVE_BLOCK) {
        if (p->count + SIEVE_BLOCK > s->capacity) {
            sort_pile(p, 1);
            p->count = s->wanted;
            for (int64_t i = 0; i < s->wanted; i++) {
                int64_t at = p->result[i * p->stride];
                bar = p->entries[i] = (entry){key_of(s, line, at), at};
            }
        }
        int64_t end = sd_min(from + SIEVE_BLOCK, s->length), count = p->count;
        if (end - from == SIEVE_BLOCK && are_all_behind(s, line, from, bar.at)) continue;
        for (int64_t at = from; at < end; at++) {
            uint64_t key = key_of(s, line, at);
            p->entries[count] = (entry){key, at};
            count += key < bar.key;
        }
        p->count = count;
    }
}

static void sort_task(void *context, int64_t task, int worker) {
    const sd_routine_call *call = context;
    const sort s = *(const sort *)call->work;
    entry *entries = (entry *)call->scratch + 2 * s.capacity * worker;
    sd_span lines = sd_next_span(&s.lines, &task);
    int64_t size = (int64_t)surd_dtype_size(s.dtype);
    for (int64_t i = lines.first; i < lines.first + lines.count; i++) {
        int64_t outer = i / s.inner * s.inner, column = i % s.inner;
        const char *line = (const char *)call->arrays[0] + (outer * s.length + column) * size;
        pile p = {entries,    entries + s.capacity,
                  s.capacity, (int64_t *)call->arrays[1] + outer * s.wanted + column,
                  s.wanted,   s.inner};
        for (int64_t at = 0; at < p.count; at++) entries[at] = (entry){key_of(&s, line, at), at};
        sieve(&s, line, &p);
        sort_pile(&p, s.line_threads);
    }
}

static void run_sort(const void *work, void *const *arrays, void *scratch) {
    const sort *s = work;
    sd_routine_call call = {work, arrays, scratch};
    if (s->threads > 1)
        sd_pool_run(s->threads, s->lines.count, sort_task, &call);
    else
        for (int64_t task = 0; task < s->lines.count; task++) sort_task(&call, task, 0);
}

bool sd_plan_argsort(const sd_cpu_context *context, const sd_routine *routine, int threads,
                     sd_routine_job *job) {
    const int64_t *dims = routine->arrays[0].layout.shape.dims, lines = dims[0] * dims[2];
    sort s = {.dtype = routine->arrays[0].dtype,
              .descending = ((const sd_sort_settings *)routine->settings)->descending,
              .length = dims[1],
              .wanted = routine->arrays[1].layout.shape.dims[1],
              .inner = dims[2]};
    s.capacity = 2 * s.wanted + SIEVE_ROOM;
    if (4 * s.capacity > s.length) s.capacity = s.length;
    int64_t work = s.length + COST * s.capacity;
    s.lines = sd_cut_by(lines, SD_TASK_ELEMENTS / work);
    /* A few long lines are taken in turn, each by all the threads. */
    s.line_threads = sd_threads_for(threads, s.capacity);
    if (s.line_threads <= lines) s.line_threads = 1;
    s.threads =
        s.line_threads > 1 ? 1 : (int)sd_min(sd_threads_for(threads, lines * work), s.lines.count);
    job->scratch_bytes = (size_t)(2 * s.capacity) * sizeof(entry) * (size_t)s.threads;
    job->run = run_sort;
    return sd_keep_work(context, &s, sizeof s, job);
}
