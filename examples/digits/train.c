/* Trains the model of model.c on handwritten digits, holding out every fifth image.
 * README.md credits the data.
 *
 * usage: digits [cpu|cuda[:N] [EPOCHS]] */
#include "model.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const char *const lines[] = {
#include "digits.inc"
};

enum {
    IMAGES = sizeof lines / sizeof *lines,
    HELD_OUT = (IMAGES + 4) / 5,
    TRAINED = IMAGES - HELD_OUT,
    BATCH = 32
};

typedef struct {
    float pixels[SIDE * SIDE];
    float label[CLASSES]; /* one-hot */
} example;

static example training[TRAINED], testing[HELD_OUT];
static surd_device *device;
static surd_tensor *fed; /* room on the device for the examples that a run is given */

static void check(surd_status status) {
    if (status == SURD_OK) return;
    fprintf(stderr, "digits: %s\n", surd_last_error());
    exit(EXIT_FAILURE);
}

/* Uniform in [0, 1), and the same on every system. */
static double draw(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (double)(state >> 11) * 0x1p-53;
}

static double seconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void read_examples(void) {
    for (int i = 0; i < IMAGES; i++) {
        example *e = i % 5 == 0 ? &testing[i / 5] : &training[i - i / 5 - 1];
        e->label[lines[i][0] - '0'] = 1;
        for (int k = 0; k < SIDE * SIDE; k++) {
            char digit = lines[i][2 + k];
            e->pixels[k] = (float)(digit <= '9' ? digit - '0' : digit - 'a' + 10) / 16;
        }
    }
}

static void shuffle(void) {
    for (int i = TRAINED - 1; i > 0; i--) {
        example *other = &training[(int)(draw() * (i + 1))], kept = *other;
        *other = training[i];
        training[i] = kept;
    }
}

/* The run keeps the tensor alive. */
static void give(surd_run *run, const char *name, surd_tensor *tensor) {
    check(surd_bind(run, name, tensor));
    surd_tensor_free(tensor);
}

static float scalar(const surd_tensor *tensor) {
    float value;
    check(surd_tensor_read(tensor, &value, sizeof value));
    return value;
}

/* The examples go over in one piece, and strides pick out their pixels and their labels. */
static void give_examples(surd_run *run, const example *first, int count, bool with_labels) {
    int64_t apart = sizeof(example) / sizeof(float);
    float *there = surd_tensor_data(fed);
    surd_tensor *rows =
        surd_tensor_wrap(device, there, SURD_F32, 2, (int64_t[]){count, apart}, NULL);
    check(surd_tensor_write(rows, first, (size_t)count * sizeof *first));
    surd_tensor_free(rows);
    give(run, "images",
         surd_tensor_wrap(device, there, SURD_F32, 3, (int64_t[]){count, SIDE, SIDE},
                          (int64_t[]){apart, SIDE, 1}));
    if (with_labels)
        give(run, "labels",
             surd_tensor_wrap(device, there + SIDE * SIDE, SURD_F32, 2, (int64_t[]){count, CLASSES},
                              (int64_t[]){apart, 1}));
}

/* The two programs share the weights, so prediction sees each update. Returns the exponent. */
static const surd_tensor *give_parameters(surd_run *train, surd_run *predict) {
    const surd_tensor *exponent = NULL;
    for (int i = 0; i < PARAMETERS; i++) {
        const parameter *p = &parameters[i];
        surd_tensor *weight = surd_tensor_new(device, SURD_F32, 2, p->shape);
        float values[WIDTH * FEATURES]; /* the largest */
        size_t count = (size_t)surd_tensor_count(weight);
        for (size_t k = 0; k < count; k++)
            values[k] = p->centre + p->spread * (float)(2 * draw() - 1);
        check(surd_tensor_write(weight, values, count * sizeof *values));
        if (i == EXPONENT) exponent = weight;
        check(surd_bind(predict, p->name, weight));
        give(train, p->name, weight);
        give(train, p->mean_name, surd_tensor_new(device, SURD_F32, 2, p->shape));
        give(train, p->square_name, surd_tensor_new(device, SURD_F32, 2, p->shape));
    }
    give(train, "step", surd_tensor_new(device, SURD_F32, 0, NULL));
    return exponent;
}

/* Returns the mean loss. */
static double train_epoch(surd_run *train) {
    shuffle();
    double total = 0;
    for (int first = 0; first < TRAINED; first += BATCH) {
        int count = TRAINED - first < BATCH ? TRAINED - first : BATCH;
        give_examples(train, &training[first], count, true);
        check(surd_execute(train, NULL));
        total += (double)count * scalar(surd_result(train, "loss"));
    }
    return total / TRAINED;
}

static double test_accuracy(surd_run *predict) {
    give_examples(predict, testing, HELD_OUT, false);
    check(surd_execute(predict, NULL));
    float logits[HELD_OUT][CLASSES];
    check(surd_tensor_read(surd_result(predict, "logits"), logits, sizeof logits));
    double right = 0;
    for (int i = 0; i < HELD_OUT; i++) {
        int best = 0;
        for (int k = 1; k < CLASSES; k++) best = logits[i][k] > logits[i][best] ? k : best;
        right += testing[i].label[best];
    }
    return right / HELD_OUT;
}

static surd_run *start(surd_program *program) {
    surd_run *run = surd_run_new(program);
    surd_program_free(program);
    return run;
}

int main(int count, char **arguments) {
    check(surd_device_find(count > 1 ? arguments[1] : "cpu", &device));
    long epochs = count > 2 ? strtol(arguments[2], NULL, 10) : 40;
    read_examples();
    double began = seconds();
    surd_run *train = start(compile_training(device)), *predict = start(compile_prediction(device));
    const surd_tensor *exponent = give_parameters(train, predict);
    surd_tensor *rate = surd_tensor_new(device, SURD_F32, 0, NULL);
    give(train, "rate", rate);
    fed = surd_tensor_new(device, SURD_U8, 1, (int64_t[]){sizeof testing});

    printf("%d training and %d test images on %s; %s, %d threads\n", TRAINED, HELD_OUT,
           surd_device_name(device), surd_cpu_isa(), surd_cpu_threads());
    for (long epoch = 1; epoch <= epochs; epoch++) {
        float falling = 3e-3F * (float)(epochs + 1 - epoch) / (float)epochs;
        check(surd_tensor_write(rate, &falling, sizeof falling));
        double loss = train_epoch(train);
        if (epoch == 1 || epoch % 5 == 0)
            printf("epoch %2ld  loss %.4f  exponent %.2f  %.2f s\n", epoch, loss, scalar(exponent),
                   seconds() - began);
        fflush(stdout);
    }
    printf("trained in %.2f s, compiling included\n", seconds() - began);
    printf("test accuracy %.4f\n", test_accuracy(predict));
    surd_run_free(train);
    surd_run_free(predict);
    surd_tensor_free(fed);
    return EXIT_SUCCESS;
}
