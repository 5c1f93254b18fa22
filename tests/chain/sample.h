/* A text program with its operands, and the check that running it in slices changes nothing. */
#ifndef TESTS_CHAIN_SAMPLE_H
#define TESTS_CHAIN_SAMPLE_H

#include "base/shape.h"
#include "support/test.h"

enum { MOST_OPERANDS = 24 };

typedef struct {
    char name[8];
    sd_shape shape;
    enum {
        INPUT,
        COLUMN_MAJOR, /* an input with its strides in reverse */
        STATE         /* the program's `new_NAME` replaces it */
    } role;
} operand;

typedef struct {
    const char *source;
    operand operands[MOST_OPERANDS]; /* up to the first with no name */
    surd_dtype dtype;
} sample;

/* With its operands bound, and prepared. */
surd_run *start_sample(const sample *s, surd_options options, surd_tensor **tensors);
/* Its outputs and state must be near those of one kernel per operator, and have the same bits on
 * any number of threads. Returns its plan, for surd_string_free. */
char *check_sample(const sample *s);

/* `source` is where its text goes. */
sample random_sample(uint64_t seed, char *source, size_t capacity);

#endif
