/* The routine that draws random numbers, with Philox4x32-10 (Salmon, Moraes, Dror and Shaw,
 * "Parallel random numbers: as easy as 1, 2, 3", 2011).
 *
 * Its operands are uint64 scalars: the key, the number of the first block, and for a bool result a
 * threshold. Block b is the four 32-bit words for the counter (low half of b, high half of b,
 * stream, 0). Elements take the words in order: two each, the low one first, if they have 64 bits.
 *
 *   uint32, uint64     the bits
 *   float32, float64   the top `digits` bits, as a fraction
 *   bool               whether the word is below the threshold */
#ifndef SD_GRAPH_RANDOM_H
#define SD_GRAPH_RANDOM_H

#include <stdint.h>

enum { SD_RANDOM_KEY, SD_RANDOM_FIRST, SD_RANDOM_THRESHOLD };

typedef struct {
    uint32_t stream;
    int32_t digits;
} sd_random_settings;

enum { SD_PHILOX_WORDS = 4, SD_PHILOX_ROUNDS = 10 };
/* The multipliers of a round, and what each round adds to the halves of the key. */
#define SD_PHILOX_FACTOR_0 0xd2511f53U
#define SD_PHILOX_FACTOR_1 0xcd9e8d57U
#define SD_PHILOX_BUMP_0 0x9e3779b9U
#define SD_PHILOX_BUMP_1 0xbb67ae85U

#endif
