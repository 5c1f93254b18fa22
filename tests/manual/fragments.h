/* What the manual's fragments of C take as given. They are only compiled. */
#ifndef TESTS_MANUAL_FRAGMENTS_H
#define TESTS_MANUAL_FRAGMENTS_H

#include <stdio.h>
#include <surd/formula.h>
#include <surd/import.h>
#include <surd/io.h>
#include <surd/surd.h>
#include <surd/tune.h>

extern surd_graph *g, *graph;
extern surd_value *x, *w, *loss, *own_loss, *lr;
extern surd_tensor *images, *labels, *xs, *ys, *x_on_cpu, *shared, *own_rows;
extern surd_run *run;
extern surd_stream *stream;
extern surd_store *store;
extern surd_batches *batches;
extern surd_trainer *trainer;
extern surd_optimizer optimizer;
extern surd_group *world;
extern surd_solution *fit;
extern float y[1280];

#endif
