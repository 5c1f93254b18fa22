/* Fine-tunes a ResNet-18, trained on ImageNet, with a new head on a part of Fashion-MNIST.
 *
 * usage: finetune MODEL.onnx [STEPS [FOLDER [cpu|cuda]]] */
#include <stdio.h>
#include <stdlib.h>
#include <surd/io.h>
#include <surd/surd.h>
#include <surd/tune.h>

enum { BATCH = 32, TEST_BATCHES = 64 };

static void check(bool ok) {
    if (ok) return;
    fprintf(stderr, "finetune: %s\n", surd_last_error());
    exit(EXIT_FAILURE);
}

/* Each grey pixel becomes 2 by 2 in three colours, on the scale of ImageNet's. */
static surd_value *as_photograph(surd_graph *g, surd_value *x) {
    surd_value *grey = surd_div(surd_astype(x, SURD_F32), surd_float(g, 255));
    grey = surd_div(surd_sub(grey, surd_float(g, 0.45)), surd_float(g, 0.225));
    surd_value *large =
        surd_broadcast_to(surd_reshape(grey, "(n, 1, 28, 1, 28, 1)"), "(n, 3, 28, 2, 28, 2)");
    return surd_reshape(large, "(n, 3, 56, 56)");
}

/* `train` names the model's weights that train along with the head. */
static surd_trainer *make_trainer(surd_model *model, const char *train, surd_store *store,
                                  double lr, int64_t steps) {
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_U8, "(n, 28, 28)");
    surd_value *y = surd_input(g, "y", SURD_U8, "(n,)");

    surd_tune_options choice = {.size = sizeof choice, .train = train};
    surd_model *tuned = surd_model_tune(model, &choice);
    surd_import *net = surd_import_model(g, tuned);
    surd_model_free(tuned);
    surd_import_set(net, "image", as_photograph(g, x));
    surd_value *logits = surd_linear(surd_import_value(net, "features"),
                                     surd_param(g, "head.weight", SURD_F32, "(512, 10)", "zeros"),
                                     surd_param(g, "head.bias", SURD_F32, "(10,)", "zeros"));
    surd_metric accuracy = {"accuracy", surd_equal(surd_argmax(logits, -1, false), y)};

    surd_optimizer adam = {.size = sizeof adam};
    surd_optimizer_defaults(&adam, "adam");
    adam.lr = lr;
    surd_schedule cosine = {
        .size = sizeof cosine, .name = "cosine", .warmup = steps / 10, .steps = steps};
    surd_trainer_options options = {.size = sizeof options,
                                    .optimizer = &adam,
                                    .schedule = &cosine,
                                    .metrics = &accuracy,
                                    .metric_count = 1};
    surd_trainer *trainer =
        surd_trainer_new(surd_cross_entropy(logits, y, SURD_REDUCE_MEAN, NULL), store, &options);
    surd_graph_free(g);
    check(trainer);
    return trainer;
}

static surd_tensor *load(const char *folder, const char *set, const char *part) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%s-ubyte.gz", folder, set, part);
    surd_tensor *tensor = surd_load(path, NULL);
    check(tensor);
    return tensor;
}

static surd_batches *load_batches(const char *folder, const char *set, surd_device *device) {
    surd_tensor *data[] = {load(folder, set, "images-idx3"), load(folder, set, "labels-idx1")};
    surd_batch_options options = {
        .size = sizeof options, .device = device, .batch_size = BATCH, .shuffle = 1};
    surd_batches *batches = surd_batches_new(2, (const char *[]){"x", "y"}, data, &options);
    surd_tensor_free(data[0]);
    surd_tensor_free(data[1]);
    check(batches);
    return batches;
}

/* `act` is surd_trainer_step or surd_trainer_evaluate. */
static void repeat(surd_status (*act)(surd_trainer *), surd_trainer *trainer, surd_batches *batches,
                   int64_t count) {
    for (int64_t i = 0; i < count; i++)
        check(surd_batches_next(batches, NULL) == SURD_OK &&
              surd_trainer_bind_batch(trainer, batches) == SURD_OK && act(trainer) == SURD_OK);
}

static void report(const char *when, surd_trainer *trainer, surd_batches *testing) {
    check(surd_batches_seek(testing, 0, 0) == SURD_OK);
    surd_trainer_reset_means(trainer);
    repeat(surd_trainer_evaluate, trainer, testing, TEST_BATCHES);
    printf("held-out accuracy %.4f  %s\n", surd_trainer_mean(trainer, "accuracy"), when);
    fflush(stdout);
}

int main(int count, char **arguments) {
    long steps = count > 2 ? strtol(arguments[2], NULL, 10) : 200;
    const char *folder = count > 3 ? arguments[3] : "/usr/share/datasets/fashion-mnist";
    if (count < 2 || steps < 2 || steps > 1000000) {
        fputs("usage: finetune MODEL.onnx [STEPS [FOLDER [cpu|cuda]]]\n", stderr);
        return 2;
    }
    surd_device *device;
    check(surd_device_find(count > 4 ? arguments[4] : "cpu", &device) == SURD_OK);
    surd_model *model = surd_model_open(arguments[1]);
    check(model);
    surd_batches *training = load_batches(folder, "train", device);
    surd_batches *testing = load_batches(folder, "t10k", device);
    surd_store *store = surd_store_new(device, 1);

    /* The head comes first, since its first gradients would only damage the features. */
    surd_trainer *trainer = make_trainer(model, "none", store, 1e-2, steps / 2);
    report("before", trainer, testing);
    repeat(surd_trainer_step, trainer, training, steps / 2);
    report("with the head trained", trainer, testing);
    surd_trainer_free(trainer);

    /* A new store starts the schedule and the optimizer afresh. */
    surd_store *whole = surd_store_new(device, 1);
    surd_store_set(whole, "head.weight", surd_store_get(store, "head.weight"));
    surd_store_set(whole, "head.bias", surd_store_get(store, "head.bias"));
    trainer = make_trainer(model, "*", whole, 5e-4, steps);
    repeat(surd_trainer_step, trainer, training, steps);
    report("with all weights tuned", trainer, testing);

    surd_trainer_free(trainer);
    surd_store_free(whole);
    surd_store_free(store);
    surd_batches_free(training);
    surd_batches_free(testing);
    surd_model_free(model);
    return EXIT_SUCCESS;
}
