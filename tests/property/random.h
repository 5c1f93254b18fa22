/* SplitMix64: the same seed gives the same case on every machine. */
#ifndef TESTS_PROPERTY_RANDOM_H
#define TESTS_PROPERTY_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define ONE_OF(dice, array) ((array)[below(dice, COUNT(array))])

/* C leaves the order of arguments and initialisers open, so draw at most once in each list. */
typedef struct {
    uint64_t state;
} dice;

static inline uint64_t random_bits(dice *d) {
    uint64_t z = d->state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

/* An independent stream for each pair. */
static inline dice dice_for(uint64_t seed, uint64_t stream) {
    dice d = {seed};
    d.state = random_bits(&d) ^ stream;
    return (dice){random_bits(&d)};
}

/* In [0, limit), or 0 if that is empty. */
static inline int below(dice *d, int limit) {
    return limit > 0 ? (int)((random_bits(d) >> 32) * (uint64_t)limit >> 32) : 0;
}
static inline int between(dice *d, int low, int high) { return low + below(d, high - low + 1); }
static inline bool chance(dice *d, int percent) { return below(d, 100) < percent; }
static inline double uniform(dice *d, double low, double high) {
    return low + (high - low) * 0x1p-53 * (double)(random_bits(d) >> 11);
}

/* A random order of 0 .. count - 1. */
static inline void permutation(dice *d, int count, int *order) {
    for (int i = 0; i < count; i++) {
        int j = below(d, i + 1);
        order[i] = j < i ? order[j] : i;
        order[j] = i;
    }
}

#endif
