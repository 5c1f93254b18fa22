/* Parsing and running a program on a graph with these inputs:
 * x = [1, 2, 3], m = [[1, 2, 3], [4, 5, 6]], s = [4, 9] of shape (n,), and the int64 k = 2. */
#ifndef TESTS_TEXT_SUPPORT_H
#define TESTS_TEXT_SUPPORT_H

#include "support/test.h"

surd_graph *graph_with_inputs(void);
/* Runs the graph, and frees it. The outputs come back as in "y=[1 2] z=3". */
const char *outputs_of(surd_graph *graph);
void expect_outputs(const char *source, const char *outputs);
/* The last error and the graph's must both hold `message`. */
void expect_error(const char *source, surd_status status, const char *message);

#endif
