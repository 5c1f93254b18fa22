/* The decisions that plan.c makes for a product and run.c follows.
 *
 * From the outside in: a task takes some items of the batch, one split of k and one block of c. It
 * sums the split leaf by leaf, and a leaf in passes. A pass packs a slice of b, and multiplies it
 * by a in strips of rows, tile by tile. */
#ifndef SD_CPU_GEMM_PLAN_H
#define SD_CPU_GEMM_PLAN_H

#include "cpu/gemm/gemm.h"
#include "cpu/gemm/kernels.h"

typedef struct {
    int64_t row, column;
} sd_matrix_strides;

typedef struct {
    int64_t extent, a, b;
    int64_t packed_a, packed_b; /* in an operand that comes packed */
} sd_batch_axis;

/* `count` pieces of `size`, the last of which may be shorter. */
typedef struct {
    int64_t size, count;
} sd_cut;

typedef enum { SD_OUTER_PRODUCTS, SD_INNER_PRODUCTS, SD_TINY_PRODUCTS } sd_gemm_method;

struct sd_gemm {
    const sd_gemm_kernels *kernels;
    sd_pack_fn pack;
    int64_t element_size;

    /* The product as it is computed, which is c' = b' a' if the operands are swapped. */
    bool swapped, a_lasts, b_lasts;
    int64_t m, n, k, items;
    sd_matrix_strides a, b, c;
    int batch_rank;
    sd_batch_axis batch[SURD_MAX_RANK]; /* innermost first, and at least one */

    /* These fix the order of summation, so the number of threads must have no say in them. */
    sd_gemm_method method;
    sd_cut splits;
    int64_t leaf_depth, pass_depth;

    bool packs_a, packs_b;
    /* Instead of being packed, b comes packed: item by item, the slice of each pass in turn. */
    bool b_is_packed;
    /* Likewise a may come packed: item by item, in dense rows that are `packed_depth` apart. */
    bool a_is_packed;
    bool packs_a_first; /* so it is the run that packs it, once for all its tasks */
    int64_t packed_depth;
    /* So many rows of a packed a are interleaved, term by term: 1, or those of a tile. Its stride
     * between rows then holds only from one such panel to the next. */
    int64_t panel_rows;
    sd_tile_fn dense;       /* for whole tiles; may be NULL */
    int64_t packed_columns; /* n, in whole tiles */
    /* Blocks are summed in scratch and then copied, if c is transposed or there are several leaves.
     * This many are open at once; 0 means that they are summed in c. */
    int64_t stages;
    int64_t tile_rows, tile_columns, strip_rows;
    int64_t group;      /* small items that go through each step together */
    int64_t packed_row; /* the stride of packed rows of a, and of packed columns of b */
    sd_cut item_runs, row_blocks, column_blocks;
    int threads;
    bool looks_ahead;    /* see lookahead.h */
    int64_t spare_turns; /* at prefetching, that a run can give its caller instead */

    /* The partial results of the splits after the first, and then the buffers of each thread. */
    size_t partials_bytes, packed_a_bytes, packed_b_bytes, stage_bytes, thread_bytes;
    size_t whole_a_bytes, whole_b_bytes; /* packed; a comes before all else if the run packs it */
};

#endif
