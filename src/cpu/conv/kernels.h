/* What an instruction set supplies to convolution and pooling, for one dtype. Offsets and strides
 * count elements. */
#ifndef SD_CPU_CONV_KERNELS_H
#define SD_CPU_CONV_KERNELS_H

#include "cpu/gemm/kernels.h"

/* Where a term's two factors lie; for a row, where its scalars and its sums do. */
typedef struct {
    int64_t scalar, vector;
} sd_offsets;

typedef struct {
    int64_t count, scalars, vectors, sums;
} sd_conv_loop;

/* For each row r, adds up over the terms t, in order:
 *   sums[r.vector + j] = scalars[r.scalar + t.scalar] * vectors[t.vector + j]
 * where j runs over one panel, which is as wide as the tile. Further panels lie side by side. */
typedef struct {
    const sd_offsets *rows, *terms;
    int64_t row_count, term_count, panels;
    sd_conv_loop groups;
    bool accumulate;         /* adds the total to what is there */
    sd_lookahead *lookahead; /* may be NULL; each tile takes a turn */
} sd_conv_tiles;

typedef struct {
    int rows, vectors;
    void (*run)(const sd_conv_tiles *tiles, const void *scalars, const void *vectors, void *sums);
} sd_conv_tile;

/* For each term t, adds to sums[t] the products of x[t.scalar + r.scalar + j] and y[r.vector + j]
 * over the rows r and the columns j. The loops' `scalars` move x, and their `vectors` y. */
typedef struct {
    const sd_offsets *rows, *terms;
    int64_t row_count, term_count, columns;
    sd_conv_loop groups, filters;
} sd_conv_dots;

typedef struct {
    sd_pack_loop planes, rows, columns;
} sd_box_loops;

/* Winograd's transforms, each of a small square of vectors into another. */
typedef enum {
    SD_FROM_IMAGE,   /* 4x4 to 4x4 */
    SD_FROM_WEIGHTS, /* 3x3 to 4x4 */
    SD_FROM_RESULTS, /* 2x2 to 4x4 */
    SD_TO_RESULTS,   /* 4x4 to 2x2 */
    SD_TO_WEIGHTS,   /* 4x4 to 3x3 */
    SD_TRANSFORMS
} sd_transform;

/* The squares of one side are of a series of 16 planes. Those of the other have `row` and `column`
 * as strides. The loops' `to` moves along the planes, and their `from` on the other side, whichever
 * way the transform goes. Within them it takes so many adjacent vectors. */
typedef struct {
    sd_box_loops loops;
    int64_t vectors, plane, row, column;
} sd_squares;

/* False if it goes from the planes, and gives anything that is not finite. */
typedef bool (*sd_transform_fn)(const sd_squares *squares, void *planes, void *other);

enum { SD_CONV_TILES = 5, SD_TERMS_PER_DOT = 9 };

struct sd_conv_kernels {
    int lanes;
    sd_conv_tile tiles[SD_CONV_TILES];
    void (*dots)(const sd_conv_dots *dots, const void *x, const void *y, void *sums);
    /* To adjacent columns. It may write up to a vector of zeros past each row. */
    void (*gather)(const sd_box_loops *loops, void *to, const void *from);
    /* From adjacent columns, of which it may read a vector more. */
    void (*scatter)(const sd_box_loops *loops, void *to, const void *from);
    /* To adjacent columns, taken from `even` and `odd` by turns. It may read a vector more too. */
    void (*interleave)(const sd_box_loops *loops, void *to, const void *even, const void *odd);
    /* One block with `from_row` 1, of at least a vector each way. */
    sd_pack_fn transpose;
    const sd_transform_fn *transforms; /* NULL for float64 */
};

typedef struct sd_conv_kernels sd_conv_kernels;

typedef struct {
    int64_t offset, number;
} sd_pool_tap;

/* Follows the choices of windows whose first taps the loops' `from` finds in x. */
typedef struct {
    sd_box_loops loops;
    int64_t start;          /* of the first window, which may lie in the padding */
    const int64_t *offsets; /* by tap */
    bool is_wide;           /* the choices are int32 */
} sd_pool_choices;

/* The maximum is the first, or else the last NaN. */
struct sd_pooling_kernels {
    int lanes;
    /* For windows that all have these taps inside x, the first at offset 0. The columns of the
     * results are adjacent, and the chosen numbers are written as floats. */
    void (*maxima)(const sd_box_loops *loops, const sd_pool_tap *taps, int64_t tap_count,
                   const void *x, void *y, void *chosen);
    /* Of the one window that the loops walk, whose `to` counts the taps. Gives the chosen one. */
    int64_t (*maximum)(const sd_box_loops *loops, const void *x, void *y);
    void (*pick)(const sd_pool_choices *how, void *x, void *y, const void *choices);
    /* Adds to x. */
    void (*place)(const sd_pool_choices *how, void *x, void *y, const void *choices);
    /* Fills windows of 2 elements that lie side by side, and 2 more `below` those unless that is 0.
     * The choices are floats. */
    void (*place_pairs)(const sd_box_loops *loops, int64_t below, void *x, const void *y,
                        const void *chosen);
};

typedef struct sd_pooling_kernels sd_pooling_kernels;

#endif
