/* Turns a program into a graph, through the public API. */
#ifndef TESTS_PROPERTY_BUILD_H
#define TESTS_PROPERTY_BUILD_H

#include "program.h"

/* Node i is named "v<i>" if it is bound, and output k "out<k>". NULL, after saying why, if the
 * library refuses a node or gives it another dtype or shape. */
surd_graph *build_graph(const program *p);

#endif
