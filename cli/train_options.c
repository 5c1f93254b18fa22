#include "train_options.h"

#include "base/memory.h"
#include "json.h"
#include "options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum { TEXT, FLAG, COUNT, WHOLE, REAL } value_kind; /* a count is at least 1 */

typedef enum {
    OPTIMIZER, /* set through surd_optimizer_set, which knows what suits each */
    UPDATE,    /* what else decides the optimizer's updates */
    STEP,      /* what else a step's program depends on */
    DATA,
    EXTENT /* these may change when a run is resumed */
} option_group;

typedef struct {
    const char *name;
    value_kind kind;
    option_group group;
    size_t offset;
} train_option;

#define AT(field) offsetof(train_options, field)

static const train_option table[] = {
    {"--optimizer", TEXT, UPDATE, AT(optimizer_name)},
    {"--lr", REAL, OPTIMIZER, AT(optimizer.lr)},
    {"--weight-decay", REAL, OPTIMIZER, AT(optimizer.weight_decay)},
    {"--no-decay", TEXT, UPDATE, AT(optimizer.no_decay)},
    {"--momentum", REAL, OPTIMIZER, AT(optimizer.momentum)},
    {"--dampening", REAL, OPTIMIZER, AT(optimizer.dampening)},
    {"--nesterov", FLAG, OPTIMIZER, AT(optimizer.nesterov)},
    {"--beta1", REAL, OPTIMIZER, AT(optimizer.beta1)},
    {"--beta2", REAL, OPTIMIZER, AT(optimizer.beta2)},
    {"--eps", REAL, OPTIMIZER, AT(optimizer.eps)},
    {"--alpha", REAL, OPTIMIZER, AT(optimizer.alpha)},
    {"--centered", FLAG, OPTIMIZER, AT(optimizer.centered)},
    {"--lr-decay", REAL, OPTIMIZER, AT(optimizer.lr_decay)},
    {"--initial-accumulator-value", REAL, OPTIMIZER, AT(optimizer.initial_accumulator_value)},
    {"--clip-norm", REAL, OPTIMIZER, AT(optimizer.clip_norm)},
    {"--clip-value", REAL, OPTIMIZER, AT(optimizer.clip_value)},
    {"--accumulate", COUNT, UPDATE, AT(optimizer.accumulate)},
    {"--freeze", TEXT, STEP, AT(freeze)},
    {"--schedule", TEXT, UPDATE, AT(schedule.name)},
    {"--warmup", WHOLE, UPDATE, AT(schedule.warmup)},
    {"--schedule-steps", COUNT, UPDATE, AT(schedule.steps)},
    {"--schedule-final", REAL, UPDATE, AT(schedule.final)},
    {"--schedule-gamma", REAL, UPDATE, AT(schedule.gamma)},
    {"--schedule-period", COUNT, UPDATE, AT(schedule.period)},
    {"--batch", COUNT, DATA, AT(batch)},
    {"--no-shuffle", FLAG, DATA, AT(no_shuffle)},
    {"--drop-last", FLAG, DATA, AT(drop_last)},
    {"--holdout", REAL, DATA, AT(holdout)},
    {"--epochs", COUNT, EXTENT, AT(epochs)},
    {"--steps", COUNT, EXTENT, AT(steps)},
    {"--save-every", COUNT, EXTENT, AT(save_every)},
    {"--log-every", COUNT, EXTENT, AT(log_every)},
};
_Static_assert(SD_COUNT(table) <= MOST_TRAIN_OPTIONS, "each option needs a slot");

enum { DEFAULT_BATCH = 128 };
static const uint64_t most_count = 1000000000000;

train_option_slot train_option_find(train_options *options, const char *name, size_t length) {
    for (size_t i = 0; i < SD_COUNT(table); i++)
        if (strlen(table[i].name) == length && strncmp(table[i].name, name, length) == 0)
            return (train_option_slot){table[i].name, &options->given[i], table[i].kind == FLAG,
                                       table[i].group <= STEP};
    return (train_option_slot){0};
}

const char *train_options_first(const train_options *options, bool of_updates) {
    for (size_t i = 0; i < SD_COUNT(table); i++)
        if (options->given[i] && (!of_updates || table[i].group <= UPDATE)) return table[i].name;
    return NULL;
}

static const char *given(train_options *options, const char *name) {
    return *train_option_find(options, name, strlen(name)).text;
}

static surd_status read_real(const char *name, const char *text, double *number) {
    char *end;
    *number = strtod(text, &end);
    if (!*end && isfinite(*number)) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "%s takes a number, as in 0.5 or 1e-3, not '%.64s'", name,
                   text);
}

static surd_status set_on_optimizer(surd_optimizer *optimizer, const train_option *option,
                                    const char *text) {
    double number = 1;
    if (option->kind == REAL) SD_TRY(read_real(option->name, text, &number));
    char field[32];
    snprintf(field, sizeof field, "%s", option->name + 2);
    for (char *dash; (dash = strchr(field, '-')) != NULL;) *dash = '_';
    if (surd_optimizer_set(optimizer, field, number) == SURD_OK) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "%s: %s", option->name, surd_last_error());
}

static surd_status set(train_options *options, const train_option *option, const char *text) {
    if (option->group == OPTIMIZER) return set_on_optimizer(&options->optimizer, option, text);
    void *field = (char *)options + option->offset;
    switch (option->kind) {
    case TEXT: *(const char **)field = text; return SURD_OK;
    case FLAG: *(int *)field = 1; return SURD_OK;
    case REAL: return read_real(option->name, text, field);
    default: return option_read_whole(option->name, text, option->kind == COUNT, most_count, field);
    }
}

static bool has_end(const surd_schedule *schedule) {
    return strcmp(schedule->name, "linear") == 0 || strcmp(schedule->name, "cosine") == 0;
}

static surd_status check_schedule(train_options *options) {
    surd_schedule schedule = options->schedule;
    if (has_end(&schedule) && !schedule.steps) schedule.steps = schedule.warmup + 1;
    surd_graph *graph = surd_graph_new();
    bool is_valid = surd_schedule_factor(surd_step(graph), &schedule) != NULL;
    surd_graph_free(graph);
    if (!is_valid && surd_last_status() == SURD_E_MEMORY) return SURD_E_MEMORY;
    if (!is_valid) return sd_fail(SURD_E_ARGUMENT, "--schedule: %s", surd_last_error());
    if (!has_end(&schedule) && schedule.steps)
        return sd_fail(SURD_E_ARGUMENT, "--schedule-steps is only for linear and cosine");
    if (given(options, "--schedule-gamma") && schedule.gamma == 0)
        return sd_fail(SURD_E_ARGUMENT, "--schedule-gamma must be above 0");
    return SURD_OK;
}

surd_status train_options_finish(train_options *options) {
    const char *name = given(options, "--optimizer");
    options->optimizer_name = name ? name : "adam";
    options->optimizer.size = sizeof options->optimizer;
    if (surd_optimizer_defaults(&options->optimizer, options->optimizer_name) != SURD_OK)
        return sd_fail(SURD_E_ARGUMENT, "--optimizer: %s", surd_last_error());
    options->optimizer.accumulate = 1;
    options->schedule = (surd_schedule){.size = sizeof options->schedule, .name = "constant"};
    options->batch = DEFAULT_BATCH;
    for (size_t i = 0; i < SD_COUNT(table); i++)
        if (options->given[i]) SD_TRY(set(options, &table[i], options->given[i]));
    if (!options->epochs && !options->steps) options->epochs = 1;
    if (given(options, "--holdout") && !(options->holdout > 0 && options->holdout < 1))
        return sd_fail(SURD_E_ARGUMENT, "--holdout takes a fraction between 0 and 1, as in 0.1");
    return check_schedule(options);
}

void train_options_end_schedule(train_options *options, int64_t steps) {
    surd_schedule *schedule = &options->schedule;
    if (has_end(schedule) && !schedule->steps)
        schedule->steps = sd_max(steps, schedule->warmup + 1);
}

static json_t *setting_json(const train_options *options, const train_option *option) {
    const void *field = (const char *)options + option->offset;
    switch (option->kind) {
    case TEXT: return *(char *const *)field ? report_string(*(char *const *)field) : json_null();
    case FLAG: return json_boolean(*(const int *)field);
    case REAL: return json_real(*(const double *)field);
    default: return json_integer(*(const int64_t *)field);
    }
}

surd_status train_options_describe(const train_options *options, bool extent, json_t *settings) {
    for (size_t i = 0; i < SD_COUNT(table); i++)
        if ((table[i].group == EXTENT) == extent)
            SD_TRY(report_set(settings, table[i].name, setting_json(options, &table[i])));
    return SURD_OK;
}
