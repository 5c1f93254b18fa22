/* The part of a product that is being worked on. */
#ifndef SD_CPU_GEMM_BLOCK_H
#define SD_CPU_GEMM_BLOCK_H

#include "cpu/gemm/plan.h"

/* Items that are multiplied together: [count] of [rows, depth] by [depth, columns]. */
typedef struct {
    int64_t count, rows, columns, depth;
} sd_extents;

/* Strides count elements. `panel` leads from the columns of one tile of b to those of the next. */
typedef struct {
    char *data;
    int64_t item, row, column, panel;
} sd_matrices;

typedef struct {
    sd_extents size;
    sd_matrices a, b, c;
    int64_t first_column; /* where b comes packed, `b` has not been moved to this */
} sd_gemm_block;

static inline sd_matrices sd_moved(const sd_gemm *g, sd_matrices v, int64_t row, int64_t column) {
    v.data += (row * v.row + column * v.column) * g->element_size;
    return v;
}

static inline sd_matrices sd_transposed(sd_matrices v) {
    return (sd_matrices){v.data, v.item, .row = v.column, .column = v.row};
}

/* The slice of a leaf's b for the pass that starts at term p. */
static inline sd_matrices sd_slice_of_b(const sd_gemm *g, const sd_gemm_block *leaf, int64_t p) {
    sd_matrices b = sd_moved(g, leaf->b, p, 0);
    if (!g->b_is_packed) return b;
    int64_t depth = sd_min(g->pass_depth, leaf->size.depth - p);
    bool is_outer = g->method == SD_OUTER_PRODUCTS;
    return (sd_matrices){b.data + leaf->first_column * depth * g->element_size, b.item,
                         is_outer ? g->tile_columns : 1, is_outer ? 1 : depth,
                         g->tile_columns * depth};
}

static inline int64_t sd_in_whole_panels(const sd_gemm *g, int64_t rows) {
    return g->panel_rows == 1 ? rows : sd_ceil_div(rows, g->panel_rows) * g->panel_rows;
}

/* Division is slow beside a tiny product, where the quotient is seldom above 1. */
static inline int64_t sd_quotient(int64_t a, int64_t b) {
    return a < b ? 0 : a < 2 * b ? 1 : a / b;
}

/* Removes the last digit of `number`, in the given base. */
static inline int64_t sd_take_digit(int64_t *number, int64_t base) {
    if (base == 1) return 0;
    int64_t rest = sd_quotient(*number, base), digit = *number - rest * base;
    *number = rest;
    return digit;
}

/* Copies [count] of [rows, columns] to matrices whose rows are dense (pack.c). */
void sd_copy_matrices(const sd_gemm *g, int64_t count, int64_t rows, int64_t columns,
                      const sd_matrices *to, const sd_matrices *from);
/* These return the packed copy, which lies in `buffer`. */
sd_matrices sd_pack_a(const sd_gemm *g, const sd_extents *size, const sd_matrices *a, void *buffer);
sd_matrices sd_pack_b(const sd_gemm *g, const sd_extents *size, const sd_matrices *b, void *buffer);

void sd_pack_whole(const sd_gemm *g, bool is_a, const void *operand, void *packed);

/* How often the kernels stop to prefetch (lookahead.c). */
int64_t sd_turns_in(const sd_gemm *g, const sd_extents *size);
sd_stream sd_stream_over_range(sd_range range, int64_t turns);
/* Points `lookahead` at what comes after `strip`, which starts at row i and term p of `leaf`.
 * `next` is what comes after the leaf, or NULL. */
void sd_aim_lookahead(const sd_gemm *g, const sd_gemm_block *leaf, const sd_gemm_block *next,
                      int64_t i, int64_t p, const sd_extents *strip, sd_lookahead *lookahead);

#endif
