/* Trains an MLP or a CNN on Fashion-MNIST. README.md credits the data.
 *
 * usage: fashion mlp|cnn [EPOCHS [FOLDER [cpu|cuda]]] */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <surd/io.h>
#include <surd/surd.h>

static void check(bool ok) {
    if (ok) return;
    fprintf(stderr, "fashion: %s\n", surd_last_error());
    exit(EXIT_FAILURE);
}

static surd_value *mlp(surd_graph *g, surd_value *images) {
    surd_value *h = surd_reshape(images, "(n, 784)");
    h = surd_relu(surd_linear(h, surd_param(g, "w1", SURD_F32, "(784, 256)", "he"),
                              surd_param(g, "b1", SURD_F32, "(256,)", "zeros")));
    return surd_linear(h, surd_param(g, "w2", SURD_F32, "(256, 10)", "xavier"),
                       surd_param(g, "b2", SURD_F32, "(10,)", "zeros"));
}

static surd_value *convolve_and_pool(surd_value *x, surd_value *weight, surd_value *bias) {
    surd_conv_options same_size = {.size = sizeof same_size, .padding = {1, 1}};
    return surd_max_pool2d(surd_relu(surd_conv2d(x, weight, bias, &same_size)), 2, 2, NULL);
}

static surd_value *cnn(surd_graph *g, surd_value *images) {
    surd_value *h = surd_reshape(images, "(n, 1, 28, 28)");
    h = convolve_and_pool(h, surd_param(g, "w1", SURD_F32, "(32, 1, 3, 3)", "he"),
                          surd_param(g, "b1", SURD_F32, "(32,)", "zeros"));
    h = convolve_and_pool(h, surd_param(g, "w2", SURD_F32, "(64, 32, 3, 3)", "he"),
                          surd_param(g, "b2", SURD_F32, "(64,)", "zeros"));
    h = surd_reshape(h, "(n, 64 * 7 * 7)");
    h = surd_relu(surd_linear(h, surd_param(g, "w3", SURD_F32, "(64 * 7 * 7, 128)", "he"),
                              surd_param(g, "b3", SURD_F32, "(128,)", "zeros")));
    return surd_linear(h, surd_param(g, "w4", SURD_F32, "(128, 10)", "xavier"),
                       surd_param(g, "b4", SURD_F32, "(10,)", "zeros"));
}

static surd_trainer *make_trainer(bool is_cnn, surd_store *store, int64_t steps) {
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_U8, "(n, 28, 28)");
    surd_value *y = surd_input(g, "y", SURD_U8, "(n,)");
    surd_value *images = surd_div(surd_astype(x, SURD_F32), surd_float(g, 255));
    surd_value *logits = is_cnn ? cnn(g, images) : mlp(g, images);
    surd_metric accuracy = {"accuracy", surd_equal(surd_argmax(logits, -1, false), y)};

    surd_optimizer adam = {.size = sizeof adam};
    surd_optimizer_defaults(&adam, "adam");
    adam.lr = 2e-3;
    surd_schedule cosine = {.size = sizeof cosine, .name = "cosine", .steps = steps};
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
        .size = sizeof options, .device = device, .batch_size = 128, .shuffle = 1};
    surd_batches *batches = surd_batches_new(2, (const char *[]){"x", "y"}, data, &options);
    surd_tensor_free(data[0]);
    surd_tensor_free(data[1]);
    check(batches);
    return batches;
}

/* `act` is surd_trainer_step or surd_trainer_evaluate. */
static void one_epoch(surd_trainer *trainer, surd_batches *batches,
                      surd_status (*act)(surd_trainer *)) {
    surd_trainer_reset_means(trainer);
    do {
        check(surd_batches_next(batches, NULL) == SURD_OK &&
              surd_trainer_bind_batch(trainer, batches) == SURD_OK && act(trainer) == SURD_OK);
    } while (surd_batches_index(batches) != 0);
}

int main(int count, char **arguments) {
    long epochs = count > 2 ? strtol(arguments[2], NULL, 10) : 3;
    const char *folder = count > 3 ? arguments[3] : "/usr/share/datasets/fashion-mnist";
    bool is_cnn = count > 1 && strcmp(arguments[1], "cnn") == 0;
    if (count < 2 || (!is_cnn && strcmp(arguments[1], "mlp") != 0) || epochs < 1 || epochs > 9999) {
        fputs("usage: fashion mlp|cnn [EPOCHS [FOLDER [cpu|cuda]]]\n", stderr);
        return 2;
    }
    surd_device *device;
    check(surd_device_find(count > 4 ? arguments[4] : "cpu", &device) == SURD_OK);
    surd_batches *training = load_batches(folder, "train", device);
    surd_batches *testing = load_batches(folder, "t10k", device);
    surd_store *store = surd_store_new(device, 1);
    surd_trainer *trainer = make_trainer(is_cnn, store, epochs * surd_batches_per_epoch(training));

    for (long epoch = 1; epoch <= epochs; epoch++) {
        one_epoch(trainer, training, surd_trainer_step);
        printf("epoch %ld  loss %.4f  accuracy %.4f\n", epoch, surd_trainer_mean(trainer, "loss"),
               surd_trainer_mean(trainer, "accuracy"));
        fflush(stdout);
    }
    one_epoch(trainer, testing, surd_trainer_evaluate);
    printf("test accuracy %.4f\n", surd_trainer_mean(trainer, "accuracy"));

    surd_trainer_free(trainer);
    surd_store_free(store);
    surd_batches_free(training);
    surd_batches_free(testing);
    return EXIT_SUCCESS;
}
