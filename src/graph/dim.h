/* Dimensions that may be symbolic. They are kept as polynomials in one canonical form, so that
 * 2 * n and n + n are the same sd_dim. What cannot be proved here is checked when shapes are
 * bound, since every shape rule then runs again on numbers. */
#ifndef SD_GRAPH_DIM_H
#define SD_GRAPH_DIM_H

#include "base/shape.h"
#include "base/table.h"

/* A number within SD_DIM_LIMIT of zero stands for itself, so an sd_shape can hold either kind.
 * Values just above SD_DIM_FAILED name the entries of an sd_dims. */
typedef int64_t sd_dim;

#define SD_DIM_LIMIT (INT64_C(1) << 61)
/* The result of a reported failure, and of any arithmetic on it. */
#define SD_DIM_FAILED INT64_MIN

static inline bool sd_dim_is_known(sd_dim dim) { return dim >= -SD_DIM_LIMIT; }
static inline sd_dim sd_dim_clamp(int64_t number) {
    return sd_max(-SD_DIM_LIMIT, sd_min(number, SD_DIM_LIMIT));
}
static inline size_t sd_dim_index(sd_dim dim) { return (size_t)(dim - SD_DIM_FAILED - 1); }
static inline sd_dim sd_dim_at(size_t index) { return SD_DIM_FAILED + 1 + (int64_t)index; }
/* Whether they are sure to differ. */
static inline bool sd_dims_differ(sd_dim a, sd_dim b) {
    return sd_dim_is_known(a) && sd_dim_is_known(b) && a != b;
}
static inline bool sd_shapes_differ(const sd_shape *a, const sd_shape *b) {
    bool differ = a->rank != b->rank;
    for (int i = 0; i < a->rank; i++) differ |= sd_dims_differ(a->dims[i], b->dims[i]);
    return differ;
}

typedef enum {
    SD_DIM_SYMBOL,
    SD_DIM_ELEMENT, /* element b of the input in slot a */
    SD_DIM_POLYNOMIAL,
    SD_DIM_FLOOR_DIV, /* 0 if b is 0 */
    SD_DIM_MIN,
    SD_DIM_MAX,
    SD_DIM_BROADCAST, /* b if a is 1, else a */
    SD_DIM_OR_ELSE    /* b if a is negative, else a */
} sd_dim_kind;

enum { SD_DIM_MAX_FACTORS = 12, SD_DIM_MAX_TERMS = 32 };

typedef struct {
    int64_t coefficient;
    int64_t count;
    sd_dim factors[SD_DIM_MAX_FACTORS]; /* ascending; none is a polynomial */
} sd_dim_term;

/* Immutable, and refers only to earlier entries. */
typedef struct {
    const char *text; /* clipped, except a symbol's */
    sd_dim self;
    sd_dim_kind kind;
    bool nonnegative;
    int64_t a, b;
    int term_count;
    const sd_dim_term *terms;
} sd_dim_entry;

/* Starts as {0}. */
typedef struct {
    sd_arena arena;
    SD_ARRAY(const sd_dim_entry *) entries;
    sd_table index;
} sd_dims;

void sd_dims_free(sd_dims *dims);

sd_dim sd_dim_symbol(sd_dims *dims, const char *name);
bool sd_dims_have_symbol(const sd_dims *dims, const char *name);
/* A negative index stands for a scalar input. */
sd_dim sd_dim_element(sd_dims *dims, const char *name, int slot, int64_t index);
sd_dim sd_dim_add(sd_dims *dims, sd_dim a, sd_dim b);
sd_dim sd_dim_sub(sd_dims *dims, sd_dim a, sd_dim b);
sd_dim sd_dim_mul(sd_dims *dims, sd_dim a, sd_dim b);
/* For the kinds from SD_DIM_FLOOR_DIV on. */
sd_dim sd_dim_apply(sd_dims *dims, sd_dim_kind kind, sd_dim a, sd_dim b);
sd_dim sd_dim_product(sd_dims *dims, const sd_shape *shape, sd_axes axes);
bool sd_dim_is_nonnegative(const sd_dims *dims, sd_dim dim);

sd_text sd_dim_text(const sd_dims *dims, sd_dim dim);
sd_text sd_dims_text(const sd_dims *dims, const sd_shape *shape);

/* Numbers for the entries of an sd_dims. SD_DIM_FAILED marks one that has none. */
typedef struct {
    const sd_dim_entry *const *entries;
    int64_t *numbers;
    size_t count;
} sd_dim_values;

static inline int64_t sd_dim_value(const sd_dim_values *values, sd_dim dim) {
    return sd_dim_is_known(dim) ? dim : values->numbers[sd_dim_index(dim)];
}

/* Works out every entry from the symbols and elements. One that overflows is left without. */
void sd_dim_evaluate(sd_dim_values *values);
/* If `dim` is linear in one symbol that has no number yet, gives it the one for which `dim` is
 * `extent`, or nearest to it, and returns true. */
bool sd_dim_solve(sd_dim_values *values, sd_dim dim, int64_t extent);

/* Arithmetic on numbers. SD_DIM_FAILED, unreported, beyond SD_DIM_LIMIT. */
int64_t sd_number_add(int64_t a, int64_t b);
int64_t sd_number_mul(int64_t a, int64_t b);
int64_t sd_number_apply(sd_dim_kind kind, int64_t a, int64_t b);

#endif
