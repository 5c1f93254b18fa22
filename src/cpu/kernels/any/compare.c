/* Comparisons, and choosing by their result. */
#include "cpu/kernels/element.h"

typedef bool (*test_fn)(element a, element b);

SD_INLINE bool less(element a, element b) { return a < b; }
SD_INLINE bool less_equal(element a, element b) { return a <= b; }
SD_INLINE bool equal(element a, element b) { return a == b; }
SD_INLINE bool not_equal(element a, element b) { return a != b; }

SD_INLINE void compare(const sd_map_args *args, test_fn test) {
    uint8_t *out = args->out[0];
    const element *a = args->in[0], *b = args->in[1];
    int64_t count = args->count;
    SD_INDEPENDENT
    SD_COMPACT
    for (int64_t i = 0; i < count; i++) out[i] = test(a[i], b[i]);
}

static void map_less(const sd_map_args *args) { compare(args, less); }
static void map_less_equal(const sd_map_args *args) { compare(args, less_equal); }
static void map_equal(const sd_map_args *args) { compare(args, equal); }
static void map_not_equal(const sd_map_args *args) { compare(args, not_equal); }

static void map_where(const sd_map_args *args) {
    element *out = args->out[0];
    const uint8_t *condition = args->in[0];
    const element *a = args->in[1], *b = args->in[2];
    int64_t count = args->count;
    SD_INDEPENDENT
    SD_COMPACT
    for (int64_t i = 0; i < count; i++) {
        /* Both are loaded first, or the compiler would have to branch. */
        element if_true = a[i], if_false = b[i];
        out[i] = condition[i] ? if_true : if_false;
    }
}

static void map_copy(const sd_map_args *args) {
    memmove(args->out[0], args->in[0], (size_t)args->count * sizeof(element));
}

SD_ENTRY(sd_enter_comparisons) {
    table->map[SD_LESS][ELEMENT_DTYPE] = map_less;
    table->map[SD_LESS_EQUAL][ELEMENT_DTYPE] = map_less_equal;
    if (IS_SIGNED) return;
    table->map[SD_EQUAL][ELEMENT_DTYPE] = map_equal;
    table->map[SD_NOT_EQUAL][ELEMENT_DTYPE] = map_not_equal;
    table->map[SD_WHERE][ELEMENT_DTYPE] = map_where;
    table->map[SD_COPY][ELEMENT_DTYPE] = map_copy;
}
