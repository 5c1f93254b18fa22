/* Models in the text language, over the float64 inputs x of shape (n, 3) and y of shape (n,). */
#ifndef TESTS_NN_MODEL_H
#define TESTS_NN_MODEL_H

#include "api/harness.h"

/* record_losses.py has the same network. */
#define NETWORK                                                                                    \
    "w = param(init=sin(arange(12.0)).reshape(3, 4), dtype=float64)\n"                             \
    "b = param(4, dtype=float64)\n"                                                                \
    "v = param(init=cos(arange(4.0)), dtype=float64)\n"                                            \
    "loss = mean((tanh(x @ w + b) @ v - y) ** 2)\n"

/* It has every kind of state: parameters, running statistics and random numbers. */
#define NOISY_NETWORK                                                                              \
    "w = param((3, 4), 'he', dtype=float64); v = param(4, 'normal', dtype=float64)\n"              \
    "h = tanh(x @ w)\n"                                                                            \
    "seen = state(4, dtype=float64)\n"                                                             \
    "update(seen, where(training, 0.9 * seen + mean(h, 0), seen))\n"                               \
    "h = where(training, h * uniform(h.shape, key=random_key()), h - seen)\n"                      \
    "loss = mean((h @ v - y) ** 2)\n"

typedef struct {
    surd_graph *graph;
    surd_value *loss; /* the program's variable of that name */
    surd_store *store;
    surd_trainer *trainer;
} model;

/* In a new graph, which the caller frees. NULL on failure. */
surd_value *parse_loss(const char *source);
/* This one checks nothing, and makes no trainer. */
model parse_model(const char *source, uint64_t seed);
/* `options` needs no size. */
model start_model(const char *source, surd_trainer_options options);
void free_model(model *m);

surd_optimizer optimizer_named(const char *name);

/* Examples `first` to `first + count` of an endless data set. */
surd_tensor *batch_x(int first, int count);
surd_tensor *batch_y(int first, int count);
void bind_batch(surd_trainer *trainer, int first, int count);
/* Returns the loss. */
double step_on(const model *m, int first, int count);

surd_store *copy_of(const surd_store *store);
bool same_bits(const surd_tensor *a, const surd_tensor *b);
void expect_same_stores(const surd_store *a, const surd_store *b);
void expect_close(double got, double wanted, double tolerance);

#endif
