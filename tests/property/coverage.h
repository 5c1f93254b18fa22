/* What the programs of a series have exercised, so that a weakened generator fails too. */
#ifndef TESTS_PROPERTY_COVERAGE_H
#define TESTS_PROPERTY_COVERAGE_H

#include "program.h"

typedef enum {
    EMPTY,
    SYMBOLIC,
    RANK_8,
    BROADCAST,
    MIXED_DTYPES,
    WEAK_EXPRESSION,
    ZERO_STRIDE,
    STEPPED_SLICE,
    UPDATE,
    SWAP,
    VECTOR_PRODUCT,
    BATCH_BROADCAST,
    LONG_ROWS,
    THREE_COLUMNS,
    HALF_A_MILLION,
    FEATURES
} feature;

/* Starts as {0}. */
typedef struct {
    int by_dtype[OPS][DTYPES]; /* of the last operand, or of a leaf */
    int by_flags[2][2];        /* of matmul */
    int features[FEATURES];
} coverage;

void record(coverage *c, const program *p, const bool counted[MAX_NODES]);
/* These fail the running test. */
void require_op(const coverage *c, opcode op, int least);
void require_features(const coverage *c, const feature *wanted, int count, int least);
void require_matmul_flags(const coverage *c, int least);

#endif
