/* The kernels that scatter-add, cumsum and argsort are made of. They exist for float32, float64 and
 * 64-bit integers. Strides count elements. */
#ifndef SD_CPU_INDEXING_KERNELS_H
#define SD_CPU_INDEXING_KERNELS_H

#include "cpu/kernels.h"

/* For each point (o, j, i) of a box, in order, adds its value to the result at (o, index, i). */
typedef struct {
    void *result;
    const int64_t *indices;
    const void *values;
    int64_t box[3];
    int64_t result_strides[2], index_strides[3], value_strides[3];
    int64_t extent;     /* of the axis that the indices refer to */
    int64_t first, end; /* what leads to other places on it is left out */
} sd_scatter_block;

/* A running total: a double for floats, else 64 bits that wrap. */
typedef union {
    double real;
    uint64_t integer;
} sd_total;

/* Running sums of `lines` lines of `length` elements, at least one. */
typedef struct {
    void *result;
    const void *x;
    int64_t lines, length;
    int64_t line_stride, step; /* of both */
} sd_scan_block;

enum { SD_MOST_SCAN_COLUMNS = 1024, SD_RANKED_LINES = 32 };

typedef struct sd_indexing_kernels {
    void (*scatter_add)(const sd_scatter_block *block);
    /* The lines are neighbours, at most SD_MOST_SCAN_COLUMNS. */
    void (*scan_columns)(const sd_scan_block *block);
    /* Unless `starts` is NULL, it has a number for each line that is added to its every sum. */
    void (*scan_rows)(const sd_scan_block *block, const sd_total *starts);
    /* Gives only the last sum of each line, with the same bits. */
    void (*total_rows)(const sd_scan_block *block, sd_total *totals);
    /* The place of each key in a stable sort of its line. Both arrays are [length,
     * SD_RANKED_LINES], of signed integers that are as wide as the dtype. */
    void (*rank_lines)(void *ranks, const void *keys, int64_t length);
} sd_indexing_kernels;

#endif
