/* The elementwise operators, on one element. */
#ifndef TESTS_PROPERTY_SCALAR_H
#define TESTS_PROPERTY_SCALAR_H

#include "program.h"

/* What the semantics allow for a node's element, given exact operands of its operand dtype. For
 * pow_grad this is one term, before the sum over broadcast axes. */
number apply(const program *p, const node *n, const number x[3]);
/* The same for operands that are known only within their slack. */
number apply_inexact(const program *p, const node *n, const number x[3]);

/* The larger or the smaller: a NaN wins, and -0 lies below +0. */
number extreme(surd_dtype t, bool larger, number a, number b);

#endif
