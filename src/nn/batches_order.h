/* The order of the rows in an epoch: a keyed permutation, computed one row at a time. Checkpoints
 * keep only a position in it, so it must never change. docs/files.md defines it. */
#ifndef SD_NN_BATCHES_ORDER_H
#define SD_NN_BATCHES_ORDER_H

#include <stdint.h>

enum { SD_ORDER_ROUNDS = 8 };

typedef struct {
    uint64_t rows, keys[SD_ORDER_ROUNDS];
    int low_bits, high_bits;
} sd_order;

sd_order sd_order_of(int64_t rows, uint64_t seed, int64_t epoch);
/* The row that comes at `place`. */
int64_t sd_order_row(const sd_order *order, int64_t place);

#endif
