/* Trains the GPT of model.c on a text file, byte by byte, and prints what it then writes.
 *
 * usage: gpt FILE [STEPS [cpu|cuda]] */
#include "model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 16, STEPS_PER_REPORT = 50, STEPS_PER_SAMPLE = 250, SAMPLE_LENGTH = 200 };

/* The text as tokens, which number the bytes that it uses. */
static uint8_t *text, alphabet[256];
static int64_t length, vocabulary;

static void check(bool ok) {
    if (ok) return;
    fprintf(stderr, "gpt: %s\n", surd_last_error());
    exit(EXIT_FAILURE);
}

static bool read_text(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    int token_of[256] = {0}; /* plus 1 */
    for (int64_t room = 0, byte; (byte = getc(file)) != EOF;) {
        uint8_t *grown = length < room ? text : realloc(text, (size_t)(room = 2 * room + 4096));
        if (!grown) break;
        if (!token_of[byte]) {
            alphabet[vocabulary] = (uint8_t)byte;
            token_of[byte] = (int)++vocabulary;
        }
        text = grown;
        text[length++] = (uint8_t)(token_of[byte] - 1);
    }
    bool is_whole = feof(file);
    fclose(file);
    return is_whole;
}

/* The rows overlap: x is every window of the text, and y the same a byte later. */
static surd_batches *windows(surd_device *device) {
    int64_t shape[] = {length - CONTEXT, CONTEXT}, strides[] = {1, 1};
    surd_tensor *data[] = {surd_tensor_wrap(NULL, text, SURD_U8, 2, shape, strides),
                           surd_tensor_wrap(NULL, text + 1, SURD_U8, 2, shape, strides)};
    surd_batch_options options = {
        .size = sizeof options, .device = device, .batch_size = BATCH, .shuffle = 1};
    surd_batches *batches = surd_batches_new(2, (const char *[]){"x", "y"}, data, &options);
    surd_tensor_free(data[0]);
    surd_tensor_free(data[1]);
    return batches;
}

static surd_trainer *make_trainer(surd_value *loss, surd_store *store, int64_t steps) {
    surd_optimizer adamw = {.size = sizeof adamw};
    surd_optimizer_defaults(&adamw, "adamw");
    adamw.lr = 3e-3;
    adamw.beta2 = 0.95;
    adamw.clip_norm = 1;
    adamw.no_decay = "*.bias,*.gain";
    surd_schedule cosine = {.size = sizeof cosine,
                            .name = "cosine",
                            .warmup = steps / 20,
                            .steps = steps,
                            .final = 0.1};
    surd_trainer_options options = {
        .size = sizeof options, .optimizer = &adamw, .schedule = &cosine};
    return surd_trainer_new(loss, store, &options);
}

/* It shares the store's weights, so it sees each step. */
static surd_run *make_sampler(surd_value *logits, surd_store *store) {
    surd_graph *g = surd_value_graph(logits);
    surd_value *sharpened = surd_div(surd_slice(logits, "0, -1"), surd_float(g, 0.8));
    surd_output("next", surd_categorical(surd_random_key(g), sharpened, -1));
    surd_options options = {.size = sizeof options, .device = surd_store_device(store)};
    surd_program *program = surd_compile(g, &options);
    surd_run *run = surd_run_new(program);
    surd_program_free(program);
    check(run && surd_store_init(store, g) == SURD_OK && surd_store_bind(store, run) == SURD_OK);
    return run;
}

/* Continues the start of the text. */
static void print_sample(surd_run *sampler, surd_device *device, long count) {
    uint8_t tokens[CONTEXT + SAMPLE_LENGTH];
    memcpy(tokens, text, CONTEXT);
    surd_tensor *window = surd_tensor_new(device, SURD_U8, 2, (int64_t[]){1, CONTEXT});
    check(surd_bind(sampler, "x", window) == SURD_OK);
    puts("--- sample");
    for (long i = 0; i < count; i++) {
        int64_t next = 0;
        check(surd_tensor_write(window, tokens + i, CONTEXT) == SURD_OK &&
              surd_execute(sampler, NULL) == SURD_OK &&
              surd_tensor_read(surd_result(sampler, "next"), &next, sizeof next) == SURD_OK);
        tokens[CONTEXT + i] = (uint8_t)next;
        putchar(alphabet[next]);
    }
    puts("\n---");
    surd_tensor_free(window);
}

int main(int count, char **arguments) {
    long steps = count > 2 ? strtol(arguments[2], NULL, 10) : 1000;
    if (count < 2 || steps < 1) {
        fputs("usage: gpt FILE [STEPS [cpu|cuda]]\n", stderr);
        return 2;
    }
    if (!read_text(arguments[1])) {
        perror(arguments[1]);
        return EXIT_FAILURE;
    }
    if (length <= CONTEXT) {
        fprintf(stderr, "gpt: the text must be longer than %d bytes\n", CONTEXT);
        return EXIT_FAILURE;
    }
    surd_device *device;
    check(surd_device_find(count > 3 ? arguments[3] : "cpu", &device) == SURD_OK);
    surd_graph *g = surd_graph_new();
    char shape[32];
    snprintf(shape, sizeof shape, "(n, %d)", CONTEXT);
    surd_value *x = surd_input(g, "x", SURD_U8, shape), *logits = gpt(x, vocabulary);
    surd_value *loss =
        surd_cross_entropy(logits, surd_input(g, "y", SURD_U8, shape), SURD_REDUCE_MEAN, NULL);
    surd_store *store = surd_store_new(device, 1);
    surd_trainer *trainer = make_trainer(loss, store, steps);
    surd_batches *batches = windows(device);
    check(trainer && batches);
    surd_run *sampler = make_sampler(logits, store);

    for (long step = 1; step <= steps; step++) {
        check(surd_batches_next(batches, NULL) == SURD_OK &&
              surd_trainer_bind_batch(trainer, batches) == SURD_OK &&
              surd_trainer_step(trainer) == SURD_OK);
        if (step == 1 || step % STEPS_PER_REPORT == 0 || step == steps) {
            printf("step %ld  loss %.4f\n", step, surd_trainer_mean(trainer, "loss"));
            surd_trainer_reset_means(trainer);
        }
        if (step % STEPS_PER_SAMPLE == 0 || step == steps)
            print_sample(sampler, device, step < SAMPLE_LENGTH ? step : SAMPLE_LENGTH);
        fflush(stdout);
    }
    surd_run_free(sampler);
    surd_batches_free(batches);
    surd_trainer_free(trainer);
    surd_store_free(store);
    surd_graph_free(g);
    free(text);
    return EXIT_SUCCESS;
}
