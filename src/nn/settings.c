/* The optimizers' settings: which each kind has, their defaults and their ranges. */
#include "base/options.h"
#include "nn/optimizer.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    surd_optimizer defaults;
} kinds[] = {
    [SD_SGD] = {"sgd", {.lr = 1e-3}},
    [SD_ADAM] = {"adam", {.lr = 1e-3, .beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8}},
    [SD_ADAMW] = {"adamw",
                  {.lr = 1e-3, .weight_decay = 1e-2, .beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8}},
    [SD_ADAGRAD] = {"adagrad", {.lr = 1e-2, .eps = 1e-10}},
    [SD_RMSPROP] = {"rmsprop", {.lr = 1e-2, .alpha = 0.99, .eps = 1e-8}},
};

enum {
    SGD = 1 << SD_SGD,
    ADAMS = 1 << SD_ADAM | 1 << SD_ADAMW,
    ADAGRAD = 1 << SD_ADAGRAD,
    RMSPROP = 1 << SD_RMSPROP,
    ALL = SGD | ADAMS | ADAGRAD | RMSPROP
};

typedef enum { NOT_NEGATIVE, UP_TO_ONE, BELOW_ONE, FLAG, COUNT } range;

typedef struct {
    const char *name;
    size_t offset;
    int kinds;
    range range;
} setting;

#define FIELD(name) #name, offsetof(surd_optimizer, name)
static const setting settings[] = {
    {FIELD(lr), ALL, NOT_NEGATIVE},
    {FIELD(weight_decay), ALL, NOT_NEGATIVE},
    {FIELD(momentum), SGD | RMSPROP, NOT_NEGATIVE},
    {FIELD(dampening), SGD, UP_TO_ONE},
    {FIELD(beta1), ADAMS, BELOW_ONE},
    {FIELD(beta2), ADAMS, BELOW_ONE},
    {FIELD(eps), ALL & ~SGD, NOT_NEGATIVE},
    {FIELD(lr_decay), ADAGRAD, NOT_NEGATIVE},
    {FIELD(initial_accumulator_value), ADAGRAD, NOT_NEGATIVE},
    {FIELD(alpha), RMSPROP, UP_TO_ONE},
    {FIELD(nesterov), SGD, FLAG},
    {FIELD(centered), RMSPROP, FLAG},
    {FIELD(clip_value), ALL, NOT_NEGATIVE},
    {FIELD(clip_norm), ALL, NOT_NEGATIVE},
    {FIELD(accumulate), ALL, COUNT},
};

const char *sd_optimizer_name(int kind) {
    return kind > 0 && (size_t)kind < SD_COUNT(kinds) ? kinds[kind].name : NULL;
}

static double get(const surd_optimizer *optimizer, const setting *s) {
    const void *field = (const char *)optimizer + s->offset;
    if (s->range == FLAG) return *(const int *)field != 0;
    return s->range == COUNT ? (double)*(const int64_t *)field : *(const double *)field;
}

void sd_describe_optimizer(const surd_optimizer *optimizer, sd_string *lines) {
    sd_string_printf(lines, "the optimizer %s\n", sd_optimizer_name(optimizer->kind));
    for (const setting *s = settings; s < settings + SD_COUNT(settings); s++)
        sd_string_printf(lines, "%s=%.15g\n", s->name, get(optimizer, s));
    sd_string_printf(lines, "no_decay=\"%s\"\n", optimizer->no_decay ? optimizer->no_decay : "");
}

static void set(surd_optimizer *optimizer, const setting *s, double number) {
    void *field = (char *)optimizer + s->offset;
    if (s->range == FLAG)
        *(int *)field = number != 0;
    else if (s->range == COUNT)
        *(int64_t *)field = (int64_t)number;
    else
        *(double *)field = number;
}

static bool is_within(range allowed, double number) {
    switch (allowed) {
    case NOT_NEGATIVE: return number >= 0 && isfinite(number);
    case UP_TO_ONE: return number >= 0 && number <= 1;
    case BELOW_ONE: return number >= 0 && number < 1;
    case FLAG: return number == 0 || number == 1;
    default: return number >= 0 && number <= 0x1p53 && number == floor(number);
    }
}

static surd_status check(int kind, const setting *s, double number) {
    static const char *const ranges[] = {"finite and not negative", "between 0 and 1",
                                         "at least 0 and below 1", "true or false",
                                         "a whole number, and not negative"};
    if (!(s->kinds & 1 << kind))
        return sd_fail(SURD_E_ARGUMENT, "%s has no setting '%s'", kinds[kind].name, s->name);
    if (is_within(s->range, number)) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "%s: %s is %g, but must be %s", kinds[kind].name, s->name,
                   number, ranges[s->range]);
}

/* The struct of the first release. A program built then has no room for a later field. */
enum { FIRST_SIZE = offsetof(surd_optimizer, accumulate) + sizeof(int64_t) };

static size_t common_size(const surd_optimizer *optimizer) {
    return optimizer->size < sizeof *optimizer ? optimizer->size : sizeof *optimizer;
}

static surd_status check_struct(const char *call, const surd_optimizer *optimizer, bool is_filled) {
    if (!optimizer) return sd_fail(SURD_E_ARGUMENT, "%s: the optimizer is NULL", call);
    if (optimizer->size < FIRST_SIZE)
        return sd_fail(SURD_E_ARGUMENT, "%s: set optimizer.size to the size of the struct", call);
    if (!is_filled || sd_optimizer_name(optimizer->kind)) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "%s: fill in the optimizer with surd_optimizer_defaults", call);
}

surd_status surd_optimizer_defaults(surd_optimizer *optimizer, const char *name) {
    SD_TRY(check_struct("optimizer_defaults", optimizer, false));
    size_t size = optimizer->size;
    for (int kind = SD_SGD; name && sd_optimizer_name(kind); kind++) {
        if (strcmp(name, kinds[kind].name) != 0) continue;
        memset(optimizer, 0, size);
        optimizer->size = size;
        memcpy(optimizer, &kinds[kind].defaults, common_size(optimizer));
        optimizer->size = size;
        optimizer->kind = kind;
        return SURD_OK;
    }
    optimizer->kind = 0;
    return sd_fail(SURD_E_NAME,
                   "there is no optimizer '%.64s'; there are sgd, adam, adamw, adagrad and rmsprop",
                   name ? name : "");
}

surd_status surd_optimizer_set(surd_optimizer *optimizer, const char *name, double number) {
    SD_TRY(check_struct("optimizer_set", optimizer, true));
    for (size_t i = 0; name && i < SD_COUNT(settings); i++) {
        if (strcmp(name, settings[i].name) != 0 || settings[i].offset >= optimizer->size) continue;
        SD_TRY(check(optimizer->kind, &settings[i], number));
        set(optimizer, &settings[i], number);
        return SURD_OK;
    }
    return sd_fail(SURD_E_ARGUMENT, "%s has no setting '%.64s'", kinds[optimizer->kind].name,
                   name ? name : "");
}

surd_status sd_read_optimizer(const surd_optimizer *given, surd_optimizer *optimizer) {
    if (!given) {
        optimizer->size = sizeof *optimizer;
        return surd_optimizer_defaults(optimizer, "adam");
    }
    SD_TRY(check_struct("optimizer", given, true));
    SD_TRY(sd_read_options("optimizer", given, optimizer, sizeof *optimizer));
    size_t known = common_size(given);
    memcpy((char *)optimizer + known, (const char *)&kinds[given->kind].defaults + known,
           sizeof *optimizer - known);
    optimizer->size = sizeof *optimizer;
    for (size_t i = 0; i < SD_COUNT(settings); i++) {
        double number = get(optimizer, &settings[i]);
        if (number != 0) SD_TRY(check(optimizer->kind, &settings[i], number));
    }
    if (optimizer->nesterov && (optimizer->momentum == 0 || optimizer->dampening != 0))
        return sd_fail(SURD_E_ARGUMENT, "sgd: nesterov needs momentum, and no dampening");
    return SURD_OK;
}
