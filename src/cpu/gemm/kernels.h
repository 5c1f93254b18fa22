/* What an instruction set supplies to the matrix product, for one dtype. Strides count elements. */
#ifndef SD_CPU_GEMM_KERNELS_H
#define SD_CPU_GEMM_KERNELS_H

#include "cpu/gemm/lookahead.h"
#include "cpu/kernels.h"

enum { SD_TILE_ROWS = 12, SD_TILE_VECTORS = 4, SD_DOT_ROWS = 4, SD_DOT_COLUMNS = 4, SD_TINY = 4 };

typedef struct {
    int64_t count, a, b, c;
} sd_tile_loop;

/* Two loops over equal tiles of c, each the product of [rows, depth] by [depth, columns]. The rows
 * of c are dense. An element's order of summation depends on the kind of kernel and on `depth`,
 * and never on the size of its tile or on its place there. */
typedef struct {
    int64_t depth;
    int64_t a_row, a_column, b_row, b_column, c_row;
    int64_t a_below; /* the tile below has its a `rows` times this far on */
    int64_t rows, columns;
    bool accumulate; /* adds to c */
    sd_tile_loop outer, inner;
    sd_lookahead *lookahead; /* may be NULL */
} sd_tiles;

typedef void (*sd_tile_fn)(const sd_tiles *tiles, const void *a, const void *b, void *c);

/* How a lies for the kernels that have their strides built in. */
typedef enum { SD_A_IN_ROWS, SD_A_IN_PANELS, SD_A_LAYOUTS } sd_a_layout;

typedef struct {
    int64_t count, to, from;
} sd_pack_loop;

/* Two loops over copies of a [rows, columns] block, each to dense rows. */
typedef struct {
    int64_t rows, columns;
    int64_t to_row, from_row, from_column;
    sd_pack_loop outer, inner;
} sd_packing;

typedef void (*sd_pack_fn)(const sd_packing *packing, void *to, const void *from);

struct sd_gemm_kernels {
    int lanes;
    int terms_per_turn; /* a tile takes a turn at prefetching once in this many */
    /* The most terms that a tile sums at once, and the part of the level 2 cache that b may fill.
     */
    int depth, block_bytes;
    /* Narrow vectors take data slowly enough for the last cache to keep up, and leave little room
     * for loads beside their multiply-adds. */
    bool is_narrow;
    /* The tallest tile that fits the registers, by its vectors - 1. */
    int tallest[SD_TILE_VECTORS];
    /* Sums of outer products, by [vectors - 1][rows - 1][whether the last vector is partial]. The
     * rows of b are dense. */
    sd_tile_fn outer[SD_TILE_VECTORS][SD_TILE_ROWS][2];
    /* The same sums in fewer instructions, for the tallest whole tile and a b that is as wide as
     * that. A panel of a is a dense [depth, rows]. They take one turn at prefetching, and may be
     * absent. */
    sd_tile_fn dense[SD_TILE_VECTORS][SD_A_LAYOUTS];
    /* Inner products with up to SD_DOT_COLUMNS columns, by rows - 1, and a third kind of kernel for
     * a lone one. The rows of a and the columns of b are dense. */
    int tallest_dot;
    sd_tile_fn dot[SD_DOT_ROWS], lone_dot;
    /* Any number of rows by a whole b that fits a few registers, by [depth - 1][columns - 1]. Both
     * operands may have any strides. They never accumulate, and may be absent. */
    sd_tile_fn tiny[SD_TINY][SD_TINY];
    /* Moves bits, so the integers borrow it from the float of their size. */
    sd_pack_fn pack;
    void (*add)(void *to, const void *from, int64_t count);
};

typedef struct sd_gemm_kernels sd_gemm_kernels;

/* Copying one element at a time beats transposing in registers on a block this thin. */
static inline bool sd_is_too_thin_to_transpose(int64_t rows, int64_t columns, int64_t lanes) {
    return (rows < lanes ? rows : lanes) * (columns < lanes ? columns : lanes) < 3 * lanes;
}

#endif
