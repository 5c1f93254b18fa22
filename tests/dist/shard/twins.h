/* One model in the text language with two trainers: one alone, and one among all ranks.
 *
 * The inputs are x (n, 6), y (n,) and pic (n, 2, 4, 4) in float64, the labels k (n,) from 0 to 3,
 * and the tokens ids (n, 5) from 0 to 6. w(...) declares a float64 parameter. */
#ifndef TESTS_DIST_SHARD_TWINS_H
#define TESTS_DIST_SHARD_TWINS_H

#include "nn/model.h"

typedef struct {
    model alone, shared;
    const char *source;
} twins;

typedef enum { EVENLY, RAGGEDLY, TO_THE_LAST, DEALINGS } dealing;

typedef struct {
    int first, count;
} rows;

int own_rank(void);
int rank_count(void);
bool is_last_rank(void);
/* Every rank calls this first. Only the first reports, unless a test fails, which ends them all. */
void join_ranks(void);

/* The source's variable `metric`, if it has one, is a metric. `options` needs no size. */
model start_one(const char *source, uint64_t seed, surd_trainer_options options);
twins start_twins(const char *source, surd_trainer_options options);
void free_twins(twins *t);

rows share_of(rows batch, dealing how);
/* Those rows of an endless data set. */
surd_tensor *rows_of(const char *name, rows part);
void bind_rows(surd_trainer *trainer, rows part);
void bind_twins(const twins *t, rows batch, dealing how);
/* Both make the call, and must give the same metrics and be left with the same state. */
void call_twins(const twins *t, surd_status (*call)(surd_trainer *trainer));
/* Steps and evaluations on batches of several sizes, dealt in each way. */
void expect_same_training(const char *source, surd_trainer_options options);

#endif
