/* A tuned model has lists and a survey of its own, and borrows all else from its base. */
#include "import/tuning/tuning.h"

#include "base/dtype.h"
#include "base/options.h"

#include <math.h>
#include <string.h>

enum { USUAL_RANK = 8, HIGHEST_RANK = 1 << 16 };

static bool copy_lists(const surd_model *model, surd_model *tuned) {
    bool ok = true;
    for (size_t i = 0; ok && i < model->inputs.count; i++)
        ok = SD_PUSH(&tuned->inputs, model->inputs.items[i]);
    for (size_t i = 0; ok && i < model->outputs.count; i++)
        ok = SD_PUSH(&tuned->outputs, model->outputs.items[i]);
    for (size_t i = 0; ok && i < model->weights.count; i++)
        ok = SD_PUSH(&tuned->weights, model->weights.items[i]);
    for (size_t i = 0; ok && i < model->nodes.count; i++)
        ok = SD_PUSH(&tuned->nodes, model->nodes.items[i]);
    return ok;
}

/* A copy trains through its original. */
static sd_model_weight *holder_of(const surd_model *model, const sd_model_weight *weight) {
    const sd_model_weight *original = sd_notes_on(model, weight)->original;
    return &model->weights.items[(original ? original : weight) - model->weights.items];
}

static surd_status train_one(void *context, const sd_model_weight *weight, const char *pattern,
                             bool *has_effect) {
    const surd_model *model = context;
    *has_effect = !sd_notes_on(model, weight)->disguise ||
                  (strcmp(pattern, weight->name) == 0 && sd_is_float(weight->dtype));
    if (*has_effect) holder_of(model, weight)->role = SURD_ROLE_PARAM;
    return SURD_OK;
}

static surd_status freeze_one(void *context, const sd_model_weight *weight, const char *pattern,
                              bool *has_effect) {
    (void)pattern;
    sd_model_weight *holder = holder_of(context, weight);
    if (holder->role == SURD_ROLE_PARAM) holder->role = SURD_ROLE_NONE;
    *has_effect = true;
    return SURD_OK;
}

static surd_status choose_trained(surd_model *tuned, const surd_tune_options *options) {
    bool keeps_usual = !options->train && !options->lora;
    for (size_t i = 0; i < tuned->weights.count; i++) {
        surd_role *role = &tuned->weights.items[i].role;
        if (*role == SURD_ROLE_PARAM && (!keeps_usual || tuned->survey->notes[i].original))
            *role = SURD_ROLE_NONE;
    }
    sd_choice train = {"train",
                       "weight that trains; one that looks like a constant needs its whole name",
                       options->train, false};
    if (train.patterns && strcmp(train.patterns, "none") != 0)
        SD_TRY(sd_choose_weights(tuned, &train, train_one, tuned));
    return sd_choose_weights(tuned, &(sd_choice){"freeze", "weight", options->freeze, false},
                             freeze_one, tuned);
}

static surd_status read_options(const surd_tune_options *given, surd_tune_options *options) {
    SD_TRY(sd_read_options("model_tune", given, options, sizeof *options));
    SD_TRY(sd_inherit_options(options));
    if (!options->lora && (options->lora_rank || options->lora_alpha != 0))
        return sd_fail(SURD_E_ARGUMENT, "lora: there is a rank or an alpha, but no pattern");
    if (options->lora_rank < 0 || options->lora_rank > HIGHEST_RANK)
        return sd_fail(SURD_E_ARGUMENT, "lora: the rank must be from 1 to %d", HIGHEST_RANK);
    if (!isfinite(options->lora_alpha) || options->lora_alpha < 0)
        return sd_fail(SURD_E_ARGUMENT, "lora: alpha must be finite and above 0");
    return SURD_OK;
}

static surd_status derive(surd_model *tuned, const surd_tune_options *given) {
    surd_tune_options options;
    SD_TRY(read_options(given, &options));
    if (!copy_lists(tuned->base, tuned)) return SURD_E_MEMORY;
    SD_TRY(sd_untie(tuned->base, options.untie, tuned));
    SD_TRY(sd_model_link(tuned));
    SD_TRY(sd_survey_model(tuned));
    int64_t rank = tuned->survey->lora_rank = options.lora_rank ? options.lora_rank : USUAL_RANK;
    tuned->survey->lora_scale = options.lora_alpha != 0 ? options.lora_alpha / (double)rank : 1;
    SD_TRY(sd_record_options(tuned, &options));
    SD_TRY(sd_tie(tuned, options.tie));
    SD_TRY(sd_choose_lora(tuned, options.lora));
    SD_TRY(choose_trained(tuned, &options));
    sd_keep_trained(tuned, options.weights);
    return sd_check_trained(tuned, options.weights);
}

surd_model *surd_model_tune(surd_model *model, const surd_tune_options *options) {
    if (!model || model->base) {
        (void)(model ? sd_fail(SURD_E_ARGUMENT, "model_tune: give the model as it was opened")
                     : sd_fail_null("model_tune", "the model"));
        return NULL;
    }
    surd_model *tuned = sd_calloc(1, sizeof *tuned);
    if (!tuned) return NULL;
    atomic_init(&tuned->references, 1);
    atomic_fetch_add(&model->references, 1);
    tuned->base = model;
    tuned->path = model->path;
    tuned->format = model->format;
    tuned->file = model->file;
    tuned->source = model->source;
    if (derive(tuned, options) == SURD_OK) return tuned;
    surd_model_free(tuned);
    return NULL;
}

bool surd_model_trains(const surd_model *model, const char *weight) {
    const sd_model_weight *found = model ? sd_weight_named(model, weight) : NULL;
    return found && found->role == SURD_ROLE_PARAM;
}
