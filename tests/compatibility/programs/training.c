/* A training loop that is stopped and resumed. Never edit this file.
 *
 * usage: training DATA_FOLDER SCRATCH_FOLDER
 *
 * training.safetensors is this program's first checkpoint, in format version 1. It was saved in the
 * middle of an epoch and of an accumulation, with moments, running statistics and random state. */
#include "check.h"

#include <string.h>
#include <surd/io.h>

enum { ROWS = 40, STOP = 11, END = 48 };

typedef struct {
    surd_graph *graph;
    surd_store *store;
    surd_trainer *trainer;
    surd_batches *batches;
} session;

static surd_batches *batches_of_quadrants(void) {
    static double points[ROWS][2];
    static int32_t labels[ROWS];
    for (int i = 0; i < ROWS; i++) {
        points[i][0] = (i * 7 % 20 - 9.5) / 8;
        points[i][1] = (i * 11 % 16 - 7.5) / 8;
        labels[i] = points[i][0] * points[i][1] > 0;
    }
    surd_tensor *data[] = {surd_tensor_wrap(NULL, points, SURD_F64, 2, (int64_t[]){ROWS, 2}, NULL),
                           surd_tensor_wrap(NULL, labels, SURD_I32, 1, (int64_t[]){ROWS}, NULL)};
    surd_batch_options options = {
        .size = sizeof options, .batch_size = 12, .seed = 3, .shuffle = 1};
    surd_batches *batches = surd_batches_new(2, (const char *[]){"x", "y"}, data, &options);
    surd_tensor_free(data[0]);
    surd_tensor_free(data[1]);
    return batches;
}

static session start(uint64_t seed) {
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(n, 2)"),
               *y = surd_input(g, "y", SURD_I32, "(n,)");
    surd_value *mean = surd_state(g, "mean", SURD_F64, "(2,)");
    surd_value *variance = surd_state_from("variance", surd_ones(g, SURD_F64, "(2,)"));
    surd_value *w1 = surd_param(g, "w1", SURD_F64, "(2, 16)", "he");
    surd_value *b1 = surd_param(g, "b1", SURD_F64, "(16,)", NULL);
    surd_value *w2 = surd_param(g, "w2", SURD_F64, "(16, 2)", NULL);
    surd_value *h = surd_batch_norm(x, mean, variance, NULL, NULL, 0.1, 1e-5, NULL);
    h = surd_dropout(surd_gelu(surd_linear(h, w1, b1)), 0.1);
    surd_value *logits = surd_linear(h, w2, NULL);
    surd_cross_entropy_options smoothed = {.size = sizeof smoothed, .label_smoothing = 0.05};
    surd_value *loss = surd_cross_entropy(logits, y, SURD_REDUCE_MEAN, &smoothed);

    surd_optimizer optimizer = {.size = sizeof optimizer};
    OK(surd_optimizer_defaults(&optimizer, "adamw"));
    optimizer.lr = 0.1;
    optimizer.accumulate = 2;
    optimizer.clip_norm = 1;
    surd_schedule schedule = {.size = sizeof schedule, .name = "cosine", .warmup = 2, .steps = 30};
    surd_metric accuracy = {"accuracy", surd_equal(surd_argmax(logits, -1, false), y)};
    surd_trainer_options options = {.size = sizeof options,
                                    .optimizer = &optimizer,
                                    .schedule = &schedule,
                                    .metrics = &accuracy,
                                    .metric_count = 1};
    session s = {
        .graph = g, .store = surd_store_new(NULL, seed), .batches = batches_of_quadrants()};
    s.trainer = surd_trainer_new(loss, s.store, &options);
    CHECK(s.trainer && s.batches);
    return s;
}

static void finish(session s) {
    surd_trainer_free(s.trainer);
    surd_batches_free(s.batches);
    surd_store_free(s.store);
    surd_graph_free(s.graph);
}

static void load_batch(session s) {
    OK(surd_batches_next(s.batches, NULL));
    OK(surd_trainer_bind_batch(s.trainer, s.batches));
}

static void train_until(session s, int64_t batches) {
    int64_t per_epoch = surd_batches_per_epoch(s.batches);
    while (surd_batches_epoch(s.batches) * per_epoch + surd_batches_index(s.batches) < batches) {
        load_batch(s);
        OK(surd_trainer_step(s.trainer));
    }
}

/* Each bit, or with a tolerance each float, since instruction sets may round differently. */
static void check_same(const surd_tensor *got, const surd_tensor *wanted, double tolerance) {
    CHECK(got && wanted && surd_tensor_count(got) == surd_tensor_count(wanted));
    int64_t count = surd_tensor_count(got);
    const double *a = surd_tensor_data(got), *b = surd_tensor_data(wanted);
    if (tolerance > 0 && surd_tensor_dtype(got) == SURD_F64)
        for (int64_t i = 0; i < count; i++) CHECK(near(a[i], b[i], tolerance));
    else
        CHECK(!memcmp(a, b, (size_t)count * surd_dtype_size(surd_tensor_dtype(got))));
}

static void check_holds(session s, const char *path, double tolerance) {
    surd_archive *file = surd_archive_open(path);
    CHECK(surd_archive_checkpoint_version(file) >= 1 && surd_archive_name(file, 0));
    const char *name;
    for (size_t i = 0; (name = surd_archive_name(file, i)); i++) {
        surd_tensor *saved = surd_archive_read(file, name);
        check_same(surd_store_get(s.store, name), saved, tolerance);
        surd_tensor_free(saved);
    }
    surd_archive_free(file);
}

static void save(session s, const char *path) {
    surd_checkpoint_options options = {.size = sizeof options, .batches = s.batches, .replace = 1};
    OK(surd_save_checkpoint(path, s.store, &options));
}

/* Another seed shows that all comes from the file. */
static session resume(const char *path) {
    session s = start(99);
    OK(surd_load_checkpoint(path, s.store, s.batches));
    check_holds(s, path, 0);
    CHECK(surd_batches_epoch(s.batches) == 2 && surd_batches_index(s.batches) == 3);
    CHECK(surd_trainer_steps(s.trainer) == STOP / 2);
    train_until(s, END);
    return s;
}

int main(int count, char **arguments) {
    CHECK(count == 3);
    char first[4096], stopped[4096], ended[4096];
    snprintf(first, sizeof first, "%s/training.safetensors", arguments[1]);
    snprintf(stopped, sizeof stopped, "%s/training.safetensors", arguments[2]);
    snprintf(ended, sizeof ended, "%s/trained.safetensors", arguments[2]);

    session s = start(1);
    train_until(s, STOP);
    save(s, stopped);
    train_until(s, END);
    save(s, ended);
    finish(s);

    s = resume(stopped);
    check_holds(s, ended, 0);
    finish(s);

    s = resume(first);
    check_holds(s, ended, 1e-9);
    surd_trainer_reset_means(s.trainer);
    for (int i = 0; i < 4; i++) {
        load_batch(s);
        OK(surd_trainer_evaluate(s.trainer));
    }
    CHECK(surd_trainer_mean(s.trainer, "accuracy") > 0.9);
    /* As the first release computed it. */
    CHECK(near(surd_trainer_mean(s.trainer, "loss"), 0.2579060907405, 1e-9));
    finish(s);
    return 0;
}
