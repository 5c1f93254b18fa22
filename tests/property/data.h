/* The random numbers that a program is run on. They follow from its seed. */
#ifndef TESTS_PROPERTY_DATA_H
#define TESTS_PROPERTY_DATA_H

#include "program.h"

/* The elements of an input, a state or a constant. */
array leaf_values(const program *p, int i, int binding);

#endif
