/* The naive evaluator: one node at a time, one element at a time, with a bound on each. */
#ifndef TESTS_PROPERTY_EVALUATE_H
#define TESTS_PROPERTY_EVALUATE_H

#include "program.h"

typedef enum {
    /* What the semantics allow. */
    CORRECTNESS,
    /* What a second way of running the program may give. An elementwise operator must then repeat
     * its bits on the same operands, so such elements get no slack, and their value is not set. */
    AGREEMENT,
} question;

/* What node `i` may be, given the values of the nodes before it. */
array evaluate(const program *p, int i, int binding, const array *values, question q);

#endif
