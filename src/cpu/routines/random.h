/* The kernels that draw random numbers. graph/random.h says what they give. */
#ifndef SD_CPU_ROUTINES_RANDOM_H
#define SD_CPU_ROUTINES_RANDOM_H

#include "graph/random.h"

typedef struct {
    uint64_t key, first, threshold;
    sd_random_settings settings;
} sd_draw;

struct sd_random_kernels {
    void (*draw)(void *result, int64_t count, const sd_draw *draw);
};

#endif
