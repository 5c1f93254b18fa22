/* Trains a small attention model on handwritten digits, holding out every fifth image.
 * README.md credits the data.
 *
 * usage: digits [cpu|cuda[:N] [EPOCHS]] */
#include <stdio.h>
#include <stdlib.h>
#include <surd/surd.h>
#include <time.h>

static const char *const lines[] = {
#include "digits.inc"
};

enum {
    IMAGES = sizeof lines / sizeof *lines,
    HELD_OUT = (IMAGES + 4) / 5,
    TRAINED = IMAGES - HELD_OUT,
    SIDE = 8
};

/* The held-out ones come last. */
static uint8_t pixels[IMAGES][SIDE * SIDE], labels[IMAGES];

static void check(bool ok) {
    if (ok) return;
    fprintf(stderr, "digits: %s\n", surd_last_error());
    exit(EXIT_FAILURE);
}

static surd_value *weight(surd_graph *g, const char *name, const char *shape, double spread) {
    return surd_param_scaled(g, name, SURD_F32, shape, "uniform", spread);
}

static surd_value *project(surd_value *x, const char *name, const char *shape) {
    return surd_linear(x, weight(surd_value_graph(x), name, shape, 0.2), NULL);
}

static surd_value *normalise(surd_value *x, const char *name) {
    return surd_rms_norm(x, surd_param(surd_value_graph(x), name, SURD_F32, "(48,)", "ones"), 1e-6);
}

/* An image's rows are its tokens. */
static surd_value *classify(surd_graph *g, surd_value *images) {
    surd_value *x = surd_div(surd_astype(images, SURD_F32), surd_float(g, 16));
    x = surd_linear(x, weight(g, "embed", "(8, 48)", 0.6), NULL);
    x = surd_add(x, weight(g, "position", "(8, 48)", 0.6));
    surd_value *h = normalise(x, "gain");
    x = surd_add(x, surd_attention(project(h, "query", "(48, 48)"), project(h, "key", "(48, 48)"),
                                   project(h, "value", "(48, 48)"), NULL));
    h = surd_relu(project(normalise(x, "pool_gain"), "mix", "(48, 96)"));
    /* mean(h^p)^(1/p) over the tokens: the mean at p = 1, and nearer the maximum as p grows. */
    surd_value *p = surd_param_scaled(g, "exponent", SURD_F32, "()", "ones", 3);
    h = surd_mean(surd_pow(surd_add(h, surd_float(g, 1e-3)), p), 1, false);
    return surd_linear(surd_pow(h, surd_reciprocal(p)), weight(g, "head", "(96, 10)", 0.2),
                       surd_param(g, "bias", SURD_F32, "(10,)", "zeros"));
}

static surd_trainer *make_trainer(surd_store *store, int64_t steps) {
    surd_graph *g = surd_graph_new();
    surd_value *logits = classify(g, surd_input(g, "x", SURD_U8, "(n, 8, 8)"));
    surd_value *y = surd_input(g, "y", SURD_U8, "(n,)");
    surd_metric metrics[] = {{"accuracy", surd_equal(surd_argmax(logits, -1, false), y)},
                             {"exponent", surd_graph_find(g, "exponent")}};
    surd_optimizer adam = {.size = sizeof adam};
    surd_optimizer_defaults(&adam, "adam");
    adam.lr = 3e-3;
    surd_schedule falling = {.size = sizeof falling, .name = "linear", .steps = steps};
    surd_trainer_options options = {.size = sizeof options,
                                    .optimizer = &adam,
                                    .schedule = &falling,
                                    .metrics = metrics,
                                    .metric_count = 2};
    surd_cross_entropy_options smoothed = {.size = sizeof smoothed, .label_smoothing = 0.1};
    surd_value *loss = surd_cross_entropy(logits, y, SURD_REDUCE_MEAN, &smoothed);
    surd_trainer *trainer = surd_trainer_new(loss, store, &options);
    surd_graph_free(g);
    check(trainer);
    return trainer;
}

static void read_images(void) {
    for (int i = 0; i < IMAGES; i++) {
        int row = i % 5 == 0 ? TRAINED + i / 5 : i - i / 5 - 1;
        labels[row] = (uint8_t)(lines[i][0] - '0');
        for (int k = 0; k < SIDE * SIDE; k++) {
            char digit = lines[i][2 + k];
            pixels[row][k] = (uint8_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
        }
    }
}

static surd_batches *make_batches(surd_device *device, int first, int count, int batch_size) {
    int64_t shape[] = {count, SIDE, SIDE};
    surd_tensor *data[] = {surd_tensor_wrap(NULL, pixels[first], SURD_U8, 3, shape, NULL),
                           surd_tensor_wrap(NULL, &labels[first], SURD_U8, 1, shape, NULL)};
    surd_batch_options options = {
        .size = sizeof options, .device = device, .batch_size = batch_size, .shuffle = 1};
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

static double seconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(int count, char **arguments) {
    surd_device *device;
    check(surd_device_find(count > 1 ? arguments[1] : "cpu", &device) == SURD_OK);
    long epochs = count > 2 ? strtol(arguments[2], NULL, 10) : 40;
    read_images();
    double began = seconds();
    surd_batches *training = make_batches(device, 0, TRAINED, 32);
    surd_batches *testing = make_batches(device, TRAINED, HELD_OUT, HELD_OUT);
    surd_store *store = surd_store_new(device, 1);
    surd_trainer *trainer = make_trainer(store, epochs * surd_batches_per_epoch(training));

    printf("%d training and %d test images on %s; %s, %d threads\n", TRAINED, HELD_OUT,
           surd_device_name(device), surd_cpu_isa(), surd_cpu_threads());
    for (long epoch = 1; epoch <= epochs; epoch++) {
        one_epoch(trainer, training, surd_trainer_step);
        if (epoch == 1 || epoch % 5 == 0)
            printf("epoch %2ld  loss %.4f  exponent %.2f  %.2f s\n", epoch,
                   surd_trainer_mean(trainer, "loss"), surd_trainer_metric(trainer, "exponent"),
                   seconds() - began);
        fflush(stdout);
    }
    printf("trained in %.2f s, compiling included\n", seconds() - began);
    one_epoch(trainer, testing, surd_trainer_evaluate);
    printf("test accuracy %.4f\n", surd_trainer_mean(trainer, "accuracy"));
    surd_trainer_free(trainer);
    surd_store_free(store);
    surd_batches_free(training);
    surd_batches_free(testing);
    return EXIT_SUCCESS;
}
