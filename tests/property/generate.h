/* Random programs. */
#ifndef TESTS_PROPERTY_GENERATE_H
#define TESTS_PROPERTY_GENERATE_H

#include "program.h"

typedef enum {
    SMALL,
    MEDIUM, /* 2,000 to 20,000 elements, so that kernels span several tiles */
    LARGE   /* 30,000 to 1,000,000, so that they span several tasks */
} scale;

typedef struct {
    scale scale;
    /* Only float64, on data that keeps every value moderate and away from poles, and no state. */
    bool smooth;
} profile;

/* Leaves room in the program for three orders of gradients. */
void generate(program *p, uint64_t seed, profile kind);

#endif
