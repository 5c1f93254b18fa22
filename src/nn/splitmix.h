/* SplitMix64, which decides initial values, random keys and the order of batches. Checkpoints
 * depend on all three, so it cannot change. */
#ifndef SD_NN_SPLITMIX_H
#define SD_NN_SPLITMIX_H

#include <stdint.h>

/* 2^64 over the golden ratio. It is odd, so its multiples run through every uint64. */
#define SD_SPLITMIX_STRIDE UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t sd_splitmix_finalise(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* The generator's output for a state. */
static inline uint64_t sd_splitmix(uint64_t state) {
    return sd_splitmix_finalise(state + SD_SPLITMIX_STRIDE);
}

#endif
