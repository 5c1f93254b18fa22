/* The argsort routine, on keys that order as unsigned integers. Short lines are ranked many at a
 * time, in vectors. Others are sorted, after a sieve if only their first few places are wanted. */
#include "cpu/routines/indexing.h"
#include "cpu/routines/radix.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum {
    COST = 16,               /* of sorting an element, in copies of one */
    RANKED_BYTES = 1024,     /* of the longest line that is ranked */
    MOST_KEPT_IN_ORDER = 24, /* by the sieve; more are piled up and sorted now and then */
    SIEVE_BLOCK = 16,        /* elements that are tested at once */
};

typedef struct {
    const sd_indexing_kernels *kernels;
    surd_dtype dtype;
    uint64_t flip; /* all bits, if the order descends */
    int64_t length, wanted, inner;
    enum { RANK, SELECT, SORT } method;
    int64_t capacity; /* of a pile; below the length if lines are sieved */
    size_t thread_bytes;
    sd_cut lines;
    int threads, line_threads;
} sort;

typedef struct {
    const char *x;
    int64_t *result;
} line;

static line line_at(const sd_routine_call *call, int64_t index) {
    const sort *s = call->work;
    int64_t column = s->inner == 1 ? 0 : index % s->inner, outer = index - column;
    int64_t size = s->dtype == SURD_F32 ? sizeof(float) : sizeof(double);
    return (line){(const char *)call->arrays[0] + (outer * s->length + column) * size,
                  (int64_t *)call->arrays[1] + outer * s->wanted + column};
}

/* NaNs are equal, and above all else. The two zeros are equal. A branch on the sign would be
 * mispredicted half the time. */
INLINE uint64_t float_key(uint64_t bits, int width, uint64_t infinity) {
    uint64_t sign = UINT64_C(1) << (width - 1), size = bits & (sign - 1);
    uint64_t negative = -(bits >> (width - 1));
    return size > infinity ? sign + infinity + 1 : sign + ((size ^ negative) - negative);
}

/* `is_narrow`, here and below, is a constant that tells float32 from the 64-bit dtypes. */
INLINE uint64_t key_of(const sort *s, bool is_narrow, const char *x, int64_t at) {
    if (is_narrow) {
        uint32_t bits;
        memcpy(&bits, x + at * s->inner * (int64_t)sizeof bits, sizeof bits);
        return float_key(bits, 32, UINT64_C(0xff) << 23) ^ s->flip;
    }
    uint64_t bits;
    memcpy(&bits, x + at * s->inner * (int64_t)sizeof bits, sizeof bits);
    if (s->dtype == SURD_F64) return float_key(bits, 64, UINT64_C(0x7ff) << 52) ^ s->flip;
    return bits ^ (uint64_t)(s->dtype == SURD_I64) << 63 ^ s->flip;
}

/* Up to SD_RANKED_LINES lines. The kernel compares signed keys. */
INLINE void rank(const sort *s, bool is_narrow, const sd_routine_call *call, sd_span lines,
                 char *scratch) {
    char *keys = scratch, *ranks = scratch + s->thread_bytes / 2;
    if (lines.count < SD_RANKED_LINES) memset(keys, 0, s->thread_bytes / 2);
    for (int64_t i = 0; i < lines.count; i++) {
        const char *x = line_at(call, lines.first + i).x;
        for (int64_t at = 0, cell = i; at < s->length; at++, cell += SD_RANKED_LINES) {
            uint64_t key = key_of(s, is_narrow, x, at);
            if (is_narrow)
                ((uint32_t *)keys)[cell] = (uint32_t)key ^ UINT32_C(1) << 31;
            else
                ((uint64_t *)keys)[cell] = key ^ UINT64_C(1) << 63;
        }
    }
    s->kernels->rank_lines(ranks, keys, s->length);
    int16_t order[RANKED_BYTES / sizeof(float)] = {0};
    for (int64_t i = 0; i < lines.count; i++) {
        int64_t *result = line_at(call, lines.first + i).result;
        for (int64_t at = 0, cell = i; at < s->length; at++, cell += SD_RANKED_LINES)
            order[is_narrow ? ((int32_t *)ranks)[cell] : ((int64_t *)ranks)[cell]] = (int16_t)at;
        for (int64_t k = 0; k < s->wanted; k++) result[k * s->inner] = order[k];
    }
}

/* Whether none of a block of floats can come before the one at `bar`, as is mostly so. */
INLINE bool are_all_behind(const sort *s, bool is_narrow, const char *x, int64_t from,
                           int64_t bar) {
    if (!is_narrow || s->inner != 1 || from + SIEVE_BLOCK > s->length) return false;
    const float *block = (const float *)x + from;
    float sign = s->flip ? -1 : 1, limit = sign * ((const float *)x)[bar];
    int behind = 0;
    for (int i = 0; i < SIEVE_BLOCK; i++) behind += sign * block[i] >= limit;
    return behind == SIEVE_BLOCK;
}

INLINE void select_few(const sort *s, bool is_narrow, line l, sd_sort_entry *best) {
    int64_t last = s->wanted - 1;
    for (int64_t at = 0; at <= last; at++)
        sd_insert_entry(best, at, (sd_sort_entry){key_of(s, is_narrow, l.x, at), at});
    for (int64_t from = s->wanted; from < s->length; from += SIEVE_BLOCK) {
        if (are_all_behind(s, is_narrow, l.x, from, best[last].at)) continue;
        for (int64_t at = from, end = sd_min(from + SIEVE_BLOCK, s->length); at < end; at++) {
            uint64_t key = key_of(s, is_narrow, l.x, at);
            if (key < best[last].key) sd_insert_entry(best, last, (sd_sort_entry){key, at});
        }
    }
    for (int64_t k = 0; k <= last; k++) l.result[k * s->inner] = best[k].at;
}

/* Whenever the pile is full, keeps its best, and from then on admits only what beats the last. */
INLINE void sort_line(const sort *s, bool is_narrow, line l, sd_sort_entry *entries) {
    sd_pile pile = {entries, entries + s->capacity, s->capacity, l.result, s->wanted, s->inner};
    for (int64_t at = 0; at < s->capacity; at++)
        entries[at] = (sd_sort_entry){key_of(s, is_narrow, l.x, at), at};
    sd_sort_entry bar = {0};
    for (int64_t from = s->capacity; from < s->length; from += SIEVE_BLOCK) {
        if (pile.count + SIEVE_BLOCK > s->capacity) {
            sd_sort_pile(&pile, 1);
            pile.count = s->wanted;
            for (int64_t k = 0; k < s->wanted; k++) {
                int64_t at = l.result[k * s->inner];
                bar = entries[k] = (sd_sort_entry){key_of(s, is_narrow, l.x, at), at};
            }
        }
        if (are_all_behind(s, is_narrow, l.x, from, bar.at)) continue;
        int64_t count = pile.count;
        for (int64_t at = from, end = sd_min(from + SIEVE_BLOCK, s->length); at < end; at++) {
            entries[count] = (sd_sort_entry){key_of(s, is_narrow, l.x, at), at};
            count += entries[count].key < bar.key;
        }
        pile.count = count;
    }
    sd_sort_pile(&pile, s->line_threads);
}

INLINE void sort_lines(const sd_routine_call *call, bool is_narrow, sd_span lines, void *scratch) {
    const sort s = *(const sort *)call->work;
    for (int64_t i = lines.first, end = i + lines.count, count; i < end; i += count) {
        count = s.method == RANK ? sd_min(SD_RANKED_LINES, end - i) : 1;
        switch (s.method) {
        case RANK: rank(&s, is_narrow, call, (sd_span){i, count}, scratch); break;
        case SELECT: select_few(&s, is_narrow, line_at(call, i), scratch); break;
        case SORT: sort_line(&s, is_narrow, line_at(call, i), scratch); break;
        }
    }
}

static void sort_task(void *context, int64_t task, int worker) {
    const sd_routine_call *call = context;
    const sort *s = call->work;
    void *scratch = (char *)call->scratch + s->thread_bytes * (size_t)worker;
    if (s->dtype == SURD_F32)
        sort_lines(call, true, sd_next_span(&s->lines, &task), scratch);
    else
        sort_lines(call, false, sd_next_span(&s->lines, &task), scratch);
}

static void run_sort(const void *work, void *const *arrays, void *scratch) {
    const sort *s = work;
    sd_routine_call call = {work, arrays, scratch};
    if (s->line_threads == 1)
        sd_pool_run(s->threads, s->lines.count, sort_task, &call);
    else
        for (int64_t task = 0; task < s->lines.count; task++) sort_task(&call, task, 0);
}

static void choose_method(sort *s, int64_t lines) {
    enum { SIEVED_SHARE = 8 };
    int64_t bytes = s->length * (int64_t)surd_dtype_size(s->dtype);
    bool wants_few = s->wanted <= MOST_KEPT_IN_ORDER && s->length >= SIEVED_SHARE * s->wanted;
    bool is_short = bytes <= (wants_few ? RANKED_BYTES / 2 : RANKED_BYTES);
    s->method = is_short && 2 * lines >= SD_RANKED_LINES ? RANK : wants_few ? SELECT : SORT;
    s->capacity = s->method == SELECT ? s->wanted : 2 * s->wanted + 4 * SIEVE_BLOCK;
    if (s->method == RANK || (s->method == SORT && 4 * s->capacity > s->length))
        s->capacity = s->length;
    int64_t half =
        s->method == RANK ? bytes * SD_RANKED_LINES : s->capacity * (int64_t)sizeof(sd_sort_entry);
    s->thread_bytes = 2 * sd_align((size_t)half);
}

bool sd_plan_argsort(const sd_cpu_context *context, const sd_routine *routine, int threads,
                     sd_routine_job *job) {
    const int64_t *dims = routine->arrays[0].layout.shape.dims, lines = dims[0] * dims[2];
    sort s = {.kernels = context->kernels->indexing[routine->arrays[0].dtype],
              .dtype = routine->arrays[0].dtype,
              .flip = ((const sd_sort_settings *)routine->settings)->descending ? UINT64_MAX : 0,
              .length = dims[1],
              .wanted = routine->arrays[1].layout.shape.dims[1],
              .inner = dims[2]};
    choose_method(&s, lines);
    int64_t work = 2 * s.length + COST * s.capacity, group = s.method == RANK ? SD_RANKED_LINES : 1;
    s.lines = sd_cut_by(lines, sd_ceil_div(SD_TASK_ELEMENTS, work * group) * group);
    /* A few long lines are taken in turn, each by all the threads. */
    s.line_threads = sd_threads_for(threads, s.capacity);
    if (s.line_threads <= lines) s.line_threads = 1;
    s.threads =
        s.line_threads > 1 ? 1 : (int)sd_min(sd_threads_for(threads, lines * work), s.lines.count);
    job->scratch_bytes = s.thread_bytes * (size_t)s.threads;
    job->run = run_sort;
    return sd_keep_work(context, &s, sizeof s, job);
}
