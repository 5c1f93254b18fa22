/* Runs a program with and without the JIT, on the same inputs, and expects the same bits. Tensors
 * lie against pages that may not be touched, since no sanitizer sees into generated code. */
#ifndef TESTS_JIT_TRIAL_H
#define TESTS_JIT_TRIAL_H

#include "support/test.h"

#include <stdbool.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { MOST_INPUTS = 4 };

typedef struct {
    const char *program; /* of the inputs a, b, c and d; an output named `next_a` replaces a */
    surd_dtype dtype;
    int rank;
    int64_t shape[SURD_MAX_RANK];
    unsigned broadcast[MOST_INPUTS]; /* the axes, a bit each, on which an input has extent 1 */
    int odd_per_mille;               /* of elements that are zero, infinite, NaN, tiny or huge */
} trial;

void expect_agreement(const trial *t);
/* Whether this instruction set has a JIT. */
bool has_jit(void);

/* The linker sends the library's mappings through trial.c. */
extern struct mappings {
    int open, made_executable, writable_and_executable;
    bool refuses_mapping, refuses_execution;
} mappings;

#endif
