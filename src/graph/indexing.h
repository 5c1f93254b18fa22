/* The routines that pick, accumulate and order elements. Indices are int64.
 *
 * SD_GATHER (x, indices) gives, in the shape of the indices, x at each one's place on the axis. On
 * the other axes x has that shape too.
 *
 * SD_SCATTER_ADD (x, indices, values) gives x with each value added, in order, at its index's place
 * on the middle axis. x is dense, or one number with no strides.
 *
 * SD_CUMSUM (x) gives running sums along the middle axis.
 *
 * SD_ARGSORT (x) gives the first indices of a stable sort along the middle axis.
 *
 * The last three take arrays of three axes, in float32, float64, int64 or uint64. */
#ifndef SD_GRAPH_INDEXING_H
#define SD_GRAPH_INDEXING_H

#include <stdint.h>

/* Where an index leads on an axis: a negative one counts from the end, and one that is out of range
 * leads to 0. */
static inline int64_t sd_index_place(int64_t index, int64_t extent) {
    int64_t place = index < 0 ? index + extent : index;
    return (uint64_t)place < (uint64_t)extent ? place : 0;
}

typedef struct {
    int64_t axis;
} sd_gather_settings;

typedef struct {
    int32_t exclusive, reverse;
} sd_scan_settings;

typedef struct {
    int32_t descending;
} sd_sort_settings;

#endif
