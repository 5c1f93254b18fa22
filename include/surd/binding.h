/* What a language binding needs beyond the table of operators, to trace a function into a graph. */
#ifndef SURD_BINDING_H
#define SURD_BINDING_H

#include <surd/program.h>

/* Says where the nodes that are built from now on come from, as in "model.py:12"; NULL for nowhere.
 * They and their gradients remember it, and an error that is found only when shapes are bound, or
 * in a run, starts with it. The text is copied. */
SURD_API surd_status surd_graph_set_place(surd_graph *graph, const char *place);
/* Forgets the graph's error, so that building can go on with the values that it has. It fails, with
 * that error, if the graph may be half changed: memory ran out, or an input was not made. */
SURD_API surd_status surd_graph_recover(surd_graph *graph);

/* x again, as a value of its own. A derivative by it counts no other use of x. */
SURD_API surd_value *surd_alias(surd_value *x);
/* A bool, int64, uint64 or float64 scalar, which then takes the dtype of the tensor that it meets,
 * as a literal does. An integer that does not fit fails the run, with SURD_E_TYPE. */
SURD_API surd_value *surd_weak(surd_value *x);
/* As surd_astype, but an integer that does not fit an integer dtype fails the run in that way. */
SURD_API surd_value *surd_astype_checked(surd_value *x, surd_dtype dtype);

/* A hash of what the program computes, constants included, but not of its options or of inputs that
 * it does not read. It is the same in every process, but may change between releases. */
SURD_API surd_status surd_program_fingerprint(const surd_program *program, uint64_t *hash);

#endif
