/* A Feistel network permutes the numbers below a power of two. Applying it again until the result
 * is a row permutes the rows, in fewer than two passes on average. */
#include "nn/batches_order.h"

#include "nn/splitmix.h"

/* Narrower halves would favour some orders of a few rows. */
enum { FEWEST_BITS = 8 };

sd_order sd_order_of(int64_t rows, uint64_t seed, int64_t epoch) {
    int bits = FEWEST_BITS;
    while ((uint64_t)(rows - 1) >> bits) bits++;
    sd_order order = {.rows = (uint64_t)rows, .low_bits = bits / 2, .high_bits = bits - bits / 2};
    uint64_t key = sd_splitmix(seed) ^ (uint64_t)epoch;
    for (int i = 0; i < SD_ORDER_ROUNDS; i++) order.keys[i] = key = sd_splitmix(key);
    return order;
}

int64_t sd_order_row(const sd_order *order, int64_t place) {
    uint64_t row = (uint64_t)place;
    uint64_t high = row >> order->low_bits, low = row - (high << order->low_bits);
    do {
        for (int i = 0; i < SD_ORDER_ROUNDS; i += 2) {
            high ^= sd_splitmix(low ^ order->keys[i]) >> (64 - order->high_bits);
            low ^= sd_splitmix(high ^ order->keys[i + 1]) >> (64 - order->low_bits);
        }
        row = high << order->low_bits | low;
    } while (row >= order->rows);
    return (int64_t)row;
}
