#include "model.h"

#include <math.h>

#define NAMED(name) name, name ".mean", name ".square"

const parameter parameters[PARAMETERS] = {
    [EMBED] = {NAMED("embed"), {SIDE, WIDTH}, 0, 0.6F},
    [POSITION] = {NAMED("position"), {SIDE, WIDTH}, 0, 0.6F},
    [GAIN] = {NAMED("gain"), {1, WIDTH}, 1, 0},
    [QUERY] = {NAMED("query"), {WIDTH, WIDTH}, 0, 0.2F},
    [KEY] = {NAMED("key"), {WIDTH, WIDTH}, 0, 0.2F},
    [VALUE] = {NAMED("value"), {WIDTH, WIDTH}, 0, 0.2F},
    [POOL_GAIN] = {NAMED("pool_gain"), {1, WIDTH}, 1, 0},
    [MIX] = {NAMED("mix"), {WIDTH, FEATURES}, 0, 0.2F},
    [EXPONENT] = {NAMED("exponent"), {1, 1}, 3, 0},
    [HEAD] = {NAMED("head"), {FEATURES, CLASSES}, 0, 0.2F},
    [BIAS] = {NAMED("bias"), {1, CLASSES}, 0, 0},
};

static surd_value *plus(surd_value *x, double number) {
    return surd_add(x, surd_float(surd_value_graph(x), number));
}

static surd_value *times(surd_value *x, double number) {
    return surd_mul(x, surd_float(surd_value_graph(x), number));
}

static surd_value *linear(surd_value *x, surd_value *weight) {
    return surd_matmul(x, weight, false, false);
}

static surd_value *rms_norm(surd_value *x, surd_value *gain) {
    surd_value *scale = surd_rsqrt(plus(surd_mean(surd_square(x), -1, true), 1e-6));
    return surd_mul(surd_mul(x, scale), gain);
}

static surd_value *attention(surd_value *x, surd_value *const *w) {
    surd_value *q = linear(x, w[QUERY]), *k = linear(x, w[KEY]), *v = linear(x, w[VALUE]);
    surd_value *scores = times(surd_matmul(q, k, false, true), 1 / sqrt(WIDTH));
    return surd_matmul(surd_softmax(scores, -1), v, false, false);
}

/* mean(x^p)^(1/p) over the tokens: the mean at p = 1, and nearer the maximum as p grows. */
static surd_value *generalised_mean(surd_value *x, surd_value *p) {
    return surd_pow(surd_mean(surd_pow(x, p), 1, false), surd_reciprocal(p));
}

static surd_value *declare(surd_graph *g, const char *name, int index) {
    return surd_state_sized(g, name, SURD_F32, 2, parameters[index].shape);
}

static surd_value *logits(surd_graph *g, surd_value **w) {
    for (int i = 0; i < PARAMETERS; i++) w[i] = declare(g, parameters[i].name, i);
    surd_value *images = surd_input(g, "images", SURD_F32, "(n, 8, 8)");
    surd_value *x = surd_add(linear(images, w[EMBED]), w[POSITION]); /* (n, 8, WIDTH) */
    x = surd_add(x, attention(rms_norm(x, w[GAIN]), w));
    surd_value *features = plus(surd_relu(linear(rms_norm(x, w[POOL_GAIN]), w[MIX])), 1e-3);
    return surd_add(linear(generalised_mean(features, w[EXPONENT]), w[HEAD]), w[BIAS]);
}

/* The state `average` moves towards x. Returns it with the bias of its start at zero taken out. */
static surd_value *moving_average(surd_value *average, surd_value *x, double decay,
                                  surd_value *step) {
    surd_value *moved = surd_add(times(average, decay), times(x, 1 - decay));
    surd_update(average, moved);
    surd_value *forgotten = surd_pow(surd_float(surd_value_graph(x), decay), step);
    return surd_div(moved, plus(surd_neg(forgotten), 1));
}

static void adam(surd_graph *g, surd_value *loss, surd_value *const *w) {
    surd_value *rate = surd_input(g, "rate", SURD_F32, "()");
    surd_value *steps_before = surd_state(g, "step", SURD_F32, "()");
    surd_value *step = plus(steps_before, 1), *grads[PARAMETERS];
    surd_update(steps_before, step);
    surd_grads(loss, NULL, PARAMETERS, w, grads);
    for (int i = 0; i < PARAMETERS; i++) {
        surd_value *mean = declare(g, parameters[i].mean_name, i);
        surd_value *square = declare(g, parameters[i].square_name, i);
        mean = moving_average(mean, grads[i], 0.9, step);
        square = moving_average(square, surd_square(grads[i]), 0.999, step);
        surd_value *direction = surd_div(mean, plus(surd_sqrt(square), 1e-8));
        surd_update(w[i], surd_sub(w[i], surd_mul(rate, direction)));
    }
}

static surd_program *compile(surd_graph *g, surd_device *device) {
    surd_options options = {.size = sizeof options, .device = device};
    surd_program *program = surd_compile(g, &options);
    surd_graph_free(g);
    return program;
}

surd_program *compile_prediction(surd_device *device) {
    surd_graph *g = surd_graph_new();
    surd_value *w[PARAMETERS];
    surd_output("logits", logits(g, w));
    return compile(g, device);
}

surd_program *compile_training(surd_device *device) {
    surd_graph *g = surd_graph_new();
    surd_value *w[PARAMETERS], *log_chances = surd_log_softmax(logits(g, w), -1);
    surd_value *labels = surd_input(g, "labels", SURD_F32, "(n, 10)");
    surd_value *loss = surd_neg(surd_mean_all(surd_sum(surd_mul(labels, log_chances), -1, false)));
    surd_output("loss", loss);
    adam(g, loss, w);
    return compile(g, device);
}
