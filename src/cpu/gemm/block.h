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
} sd_gemm_block;

static inline sd_matrices sd_moved(const sd_gemm *g, sd_matrices v, int64_t row, int64_t column) {
    v.data += (row * v.row + column * v.column) * g->element_size;
    return v;
}

static inline sd_matrices sd_transposed(sd_matrices v) {
    return (sd_matrices){v.data, v.item, .row = v.column, .column = v.row};
}

/* Points `lookahead` at what comes after `strip`, which starts at row i and term p of `leaf`.
 * `next` is what comes after the leaf, or NULL. */
void sd_aim_lookahead(const sd_gemm *g, const sd_gemm_block *leaf, const sd_gemm_block *next,
                      int64_t i, int64_t p, const sd_extents *strip, sd_lookahead *lookahead);

#endif
