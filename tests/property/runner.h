/* Runs a program in the library. Every failure here has been complained of. */
#ifndef TESTS_PROPERTY_RUNNER_H
#define TESTS_PROPERTY_RUNNER_H

#include "program.h"

typedef struct {
    const program *program;
    surd_options options;
    surd_run *run;
} runner;

typedef enum { UNFUSED, FUSED, INTERPRETED /* fused, without the JIT */ } run_mode;

/* Close the runner even if this fails. */
bool runner_open(runner *r, const program *p, int threads, run_mode mode);
void runner_close(runner *r);

/* Both arrays are indexed by node. Binds the `leaves` that are inputs or state, in layouts that
 * follow from the seed and the binding, and fills the `results` that are outputs or updates; free
 * those even if this fails. Also checks dtypes and shapes, and that nothing else was written. */
bool runner_run(runner *r, int binding, const array *leaves, array *results);

/* The values of the inputs and state, by node; the others are absent. */
void bound_values(const program *p, int binding, array leaves[MAX_NODES]);
/* Whether `want` admits each element of `got`; `what` starts the complaint. */
bool check_array(const char *what, int node_index, const array *want, const array *got);
/* Whether the program gives the bits of `results` with the other runners' options too. */
bool check_same_bits(runner *others, int count, int binding, const array *leaves,
                     const array *results);

#endif
