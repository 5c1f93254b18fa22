/* What the tests of collectives share. Every rank runs the same tests, on the CPU or, with
 * SURD_TEST_DEVICE=cuda, on a GPU of its own. */
#ifndef TESTS_DIST_COLLECTIVE_RANKS_H
#define TESTS_DIST_COLLECTIVE_RANKS_H

#include "api/harness.h"

enum { MOST_RANKS = 4 };

extern surd_group *world;
extern surd_device *device;
extern int rank, ranks;

/* Frees the graph. */
surd_run *start_together(surd_graph *graph, surd_options options);
/* Binds a copy of the host's tensor on the device, and frees that. The copy is borrowed. */
surd_tensor *place(surd_run *run, const char *name, surd_tensor *tensor);
/* A copy on the host, to be freed. */
surd_tensor *fetch(const surd_tensor *tensor);
void expect_fetched(const surd_tensor *tensor, size_t count, const double *numbers);
#define expect_on_device(tensor, ...) expect_fetched(tensor, NUMBERS(__VA_ARGS__))
void expect_same_bits_on_all_ranks(const surd_tensor *on_host);

int test_operators(void);
int test_plans(void);

#endif
