/* Random programs. */
#ifndef TESTS_PROPERTY_GENERATE_H
#define TESTS_PROPERTY_GENERATE_H

#include "program.h"

typedef struct {
    bool large; /* 10^4 to 10^6 elements, so that kernels span many tiles and tasks */
    /* Only float64, on data that keeps every value moderate and away from poles, and no state. */
    bool smooth;
} profile;

/* Leaves room in the program for three orders of gradients. */
void generate(program *p, uint64_t seed, profile kind);

#endif
