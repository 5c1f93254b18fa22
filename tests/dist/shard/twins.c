#include "dist/shard/twins.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name, *shape;
    int64_t dims[4];
    int rank, classes; /* 0 for floats */
} inputs[] = {{"x", "(n, 6)", {0, 6}, 2, 0},
              {"y", "(n,)", {0}, 1, 0},
              {"pic", "(n, 2, 4, 4)", {0, 2, 4, 4}, 4, 0},
              {"k", "(n,)", {0}, 1, 4},
              {"ids", "(n, 5)", {0, 5}, 2, 7}};
enum { INPUTS = sizeof inputs / sizeof *inputs };

static surd_group *world;

int own_rank(void) { return surd_group_rank(world); }
int rank_count(void) { return surd_group_size(world); }
bool is_last_rank(void) { return own_rank() == rank_count() - 1; }

void join_ranks(void) {
    world = surd_group_world();
    if (!world || (own_rank() > 0 && !freopen("/dev/null", "w", stdout))) {
        fprintf(stderr, "%s\n", surd_last_error());
        exit(EXIT_FAILURE);
    }
}

static surd_dtype dtype_of(int input) { return inputs[input].classes ? SURD_I64 : SURD_F64; }

model start_one(const char *source, uint64_t seed, surd_trainer_options options) {
    static const surd_options one_thread = {.size = sizeof one_thread, .threads = 1};
    model m = {.graph = surd_graph_new(), .store = surd_store_new(NULL, seed)};
    for (int i = 0; i < INPUTS; i++)
        surd_input(m.graph, inputs[i].name, dtype_of(i), inputs[i].shape);
    surd_scope *scope = surd_scope_new(m.graph);
    assert_ok(surd_scope_parse(scope,
                               "def w(shape): return param(shape, 'normal', 0.5, dtype=float64)\n"
                               "n = x.shape[0]",
                               NULL));
    assert_ok(surd_scope_parse(scope, source, NULL));
    surd_metric metric = {"metric", NULL};
    if (strstr(source, "metric =")) metric.value = surd_scope_value(scope, "metric");
    m.loss = surd_scope_value(scope, "loss");
    surd_scope_free(scope);

    /* Adam would turn the rounding error in a gradient of zero into a whole step. */
    surd_optimizer sgd = optimizer_named("sgd");
    sgd.lr = 0.01, sgd.momentum = 0.5;
    options.size = sizeof options;
    options.metrics = &metric, options.metric_count = metric.value != NULL;
    if (!options.optimizer) options.optimizer = &sgd;
    if (!options.compile) options.compile = &one_thread;
    m.trainer = surd_trainer_new(m.loss, m.store, &options);
    if (!m.trainer) fail_msg("%s\n%s", source, surd_last_error());
    return m;
}

twins start_twins(const char *source, surd_trainer_options options) {
    /* The seeds differ, since every rank must end up with the first one's store. */
    twins t = {start_one(source, 1, options), start_one(source, 1 + (uint64_t)own_rank(), options),
               source};
    assert_ok(surd_trainer_distribute(t.shared.trainer, NULL));
    return t;
}

void free_twins(twins *t) {
    free_model(&t->alone);
    free_model(&t->shared);
}

static int rows_before(int rank, int total, dealing how) {
    int ranks = rank_count();
    if (how == TO_THE_LAST) return rank == ranks ? total : 0;
    return how == EVENLY ? (total * rank + ranks - 1) / ranks
                         : total * rank * rank / (ranks * ranks);
}

rows share_of(rows batch, dealing how) {
    int before = rows_before(own_rank(), batch.count, how);
    return (rows){batch.first + before, rows_before(own_rank() + 1, batch.count, how) - before};
}

surd_tensor *rows_of(const char *name, rows part) {
    int which = 0;
    while (strcmp(inputs[which].name, name) != 0) which++;
    int64_t dims[4], width = 1;
    memcpy(dims, inputs[which].dims, sizeof dims);
    dims[0] = part.count;
    for (int i = 1; i < inputs[which].rank; i++) width *= dims[i];
    surd_tensor *tensor = surd_tensor_new(NULL, dtype_of(which), inputs[which].rank, dims);
    for (int64_t i = 0; i < part.count * width; i++) {
        double place = (double)(part.first * width + i + which + 1), wave = sin(place * place);
        if (inputs[which].classes)
            ((int64_t *)surd_tensor_data(tensor))[i] =
                (int64_t)(1000 + 999 * wave) % inputs[which].classes;
        else
            ((double *)surd_tensor_data(tensor))[i] = wave;
    }
    return tensor;
}

void bind_rows(surd_trainer *trainer, rows part) {
    for (int i = 0; i < INPUTS; i++) {
        surd_tensor *tensor = rows_of(inputs[i].name, part);
        assert_ok(surd_trainer_bind(trainer, inputs[i].name, tensor));
        surd_tensor_free(tensor);
    }
}

void bind_twins(const twins *t, rows batch, dealing how) {
    bind_rows(t->alone.trainer, batch);
    bind_rows(t->shared.trainer, share_of(batch, how));
}

static void expect_alike(const twins *t, const char *what, double got, double wanted) {
    if (!(fabs(got - wanted) <= 1e-10) && !(isnan(got) && isnan(wanted)))
        fail_msg("%s\n%s is %.17g on rank %d, but %.17g alone", t->source, what, got, own_rank(),
                 wanted);
}

static void expect_bits_of_first_rank(const twins *t, const char *name, const surd_tensor *own) {
    size_t bytes = (size_t)surd_tensor_count(own) * surd_dtype_size(surd_tensor_dtype(own));
    void *firsts = test_malloc(bytes);
    assert_ok(surd_tensor_read(own, firsts, bytes));
    assert_ok(surd_group_broadcast(world, firsts, bytes, 0));
    if (memcmp(firsts, surd_tensor_data(own), bytes) != 0)
        fail_msg("%s\n%s has other bits on rank %d", t->source, name, own_rank());
    test_free(firsts);
}

static void expect_same_state(const twins *t) {
    const char *name;
    for (size_t i = 0; (name = surd_store_name(t->alone.store, i)) != NULL; i++) {
        const surd_tensor *wanted = surd_store_get(t->alone.store, name);
        const surd_tensor *got = surd_store_get(t->shared.store, name);
        expect_bits_of_first_rank(t, name, got);
        if (surd_tensor_dtype(got) != SURD_F64 && !same_bits(got, wanted))
            fail_msg("%s\n%s differs", t->source, name);
        for (int64_t k = 0; surd_tensor_dtype(got) == SURD_F64 && k < surd_tensor_count(got); k++)
            expect_alike(t, name, ((double *)surd_tensor_data(got))[k],
                         ((double *)surd_tensor_data(wanted))[k]);
    }
}

void call_twins(const twins *t, surd_status (*call)(surd_trainer *trainer)) {
    surd_trainer *alone = t->alone.trainer, *shared = t->shared.trainer;
    if (call(alone) != SURD_OK || call(shared) != SURD_OK)
        fail_msg("%s\n%s", t->source, surd_last_error());
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "metric" : "loss";
        expect_alike(t, name, surd_trainer_metric(shared, name), surd_trainer_metric(alone, name));
        expect_alike(t, "a mean", surd_trainer_mean(shared, name), surd_trainer_mean(alone, name));
    }
    expect_alike(t, "the weight", surd_trainer_weight(shared), surd_trainer_weight(alone));
    expect_same_state(t);
}

void expect_same_training(const char *source, surd_trainer_options options) {
    static const struct {
        int count;
        dealing how;
    } batches[] = {{8, EVENLY}, {8, EVENLY},      {7, RAGGEDLY},   {3, EVENLY},
                   {1, EVENLY}, {1, TO_THE_LAST}, {3, TO_THE_LAST}};
    twins t = start_twins(source, options);
    for (int i = 0; i < (int)(sizeof batches / sizeof *batches); i++) {
        bind_twins(&t, (rows){10 * i, batches[i].count}, batches[i].how);
        call_twins(&t, surd_trainer_step);
        if (batches[i].how == RAGGEDLY) call_twins(&t, surd_trainer_evaluate);
    }
    call_twins(&t, surd_trainer_flush);
    free_twins(&t);
}
