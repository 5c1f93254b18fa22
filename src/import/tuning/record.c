/* What a checkpoint records of a tuned model. LoRA's factors mean nothing without their alpha and
 * the weights that they change, and neither is among a checkpoint's arrays. */
#include "import/tuning/tuning.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

const char *const *surd_internal_model_record(const surd_model *model) {
    return model->survey->record;
}

surd_status sd_model_checksum(const surd_model *model, unsigned long *sum) {
    enum { SAMPLE = 64 };
    *sum = 0;
    for (size_t i = 0; i < model->weights.count; i++) {
        const sd_model_weight *weight = &model->weights.items[i];
        if (weight->problem) continue;
        double numbers[SAMPLE];
        int64_t count = sd_shape_count(&weight->shape), taken = sd_min(count, SAMPLE);
        SD_TRY(sd_read_numbers(model, weight, (count - taken) / 2, taken, numbers));
        *sum = crc32_z(*sum, (const unsigned char *)numbers, (size_t)taken * sizeof *numbers);
    }
    return SURD_OK;
}

static sd_text decimal(double number) {
    sd_text text;
    (void)snprintf(text.s, sizeof text.s, "%.15g", number);
    if (strtod(text.s, NULL) != number) (void)snprintf(text.s, sizeof text.s, "%.17g", number);
    char *comma = strchr(text.s, ','); /* the locale's */
    if (comma) *comma = '.';
    return text;
}

surd_status sd_record_options(surd_model *tuned, const surd_tune_options *given) {
    unsigned long sum = 0;
    bool is_reshaped = given->lora || given->tie || given->untie;
    if (is_reshaped) SD_TRY(sd_model_checksum(tuned->base, &sum));
    char checksum[24];
    (void)snprintf(checksum, sizeof checksum, "%08lx", sum);
    sd_text rank = decimal((double)given->lora_rank), alpha = decimal(given->lora_alpha);
    const char *texts[SD_RECORD_FIELDS] = {[SD_RECORD_LORA] = given->lora,
                                           [SD_RECORD_RANK] = given->lora_rank ? rank.s : NULL,
                                           [SD_RECORD_ALPHA] =
                                               given->lora_alpha != 0 ? alpha.s : NULL,
                                           [SD_RECORD_TIE] = given->tie,
                                           [SD_RECORD_UNTIE] = given->untie,
                                           [SD_RECORD_CHECKSUM] = is_reshaped ? checksum : NULL};
    for (int i = 0; i < SD_RECORD_FIELDS; i++) {
        if (!texts[i]) continue;
        tuned->survey->record[i] = sd_arena_string(&tuned->arena, texts[i], strlen(texts[i]));
        if (!tuned->survey->record[i]) return SURD_E_MEMORY;
    }
    return SURD_OK;
}

/* Leaves `number` as it is if nothing is recorded. */
static surd_status read_number(const surd_archive *weights, int field, double *number) {
    const char *recorded = surd_archive_metadata(weights, sd_record_keys[field]);
    if (!recorded) return SURD_OK;
    char text[32], half[8], *end;
    int length = snprintf(text, sizeof text, "%s", recorded);
    (void)snprintf(half, sizeof half, "%.1f", 0.5);
    char *point = strchr(text, '.');
    if (point) *point = half[1]; /* the locale's */
    *number = strtod(text, &end);
    bool is_small = field != SD_RECORD_RANK || *number <= INT32_MAX;
    if (end - text == length && *number > 0 && is_small) return SURD_OK;
    return sd_fail(SURD_E_FORMAT, "weights: the checkpoint's %s is damaged", sd_record_keys[field]);
}

surd_status sd_inherit_options(surd_tune_options *options) {
    const surd_archive *weights = options->weights;
    const char *const *keys = sd_record_keys;
    if (!options->lora) options->lora = surd_archive_metadata(weights, keys[SD_RECORD_LORA]);
    if (!options->tie) options->tie = surd_archive_metadata(weights, keys[SD_RECORD_TIE]);
    if (!options->untie) options->untie = surd_archive_metadata(weights, keys[SD_RECORD_UNTIE]);
    double rank = 0;
    SD_TRY(read_number(weights, SD_RECORD_RANK, &rank));
    if (!options->lora_rank) options->lora_rank = (int64_t)rank;
    if (options->lora_alpha != 0) return SURD_OK;
    return read_number(weights, SD_RECORD_ALPHA, &options->lora_alpha);
}

static surd_status is_trained_on(const surd_model *model, const char *checksum, bool *is) {
    const char *own = model->survey->record[SD_RECORD_CHECKSUM];
    unsigned long sum = own ? strtoul(own, NULL, 16) : 0;
    if (!own) SD_TRY(sd_model_checksum(model, &sum));
    *is = sum == strtoul(checksum, NULL, 16);
    return SURD_OK;
}

surd_status sd_check_record(const surd_model *model, const char *const *record,
                            sd_trained_kinds found) {
    const char *const *own = model->survey->record;
    if (!record[SD_RECORD_CHECKSUM] || !(found.has_weights || found.has_factors)) return SURD_OK;
    bool is_original = false;
    SD_TRY(is_trained_on(model, record[SD_RECORD_CHECKSUM], &is_original));
    if (!is_original && found.has_factors)
        return sd_fail(SURD_E_ARGUMENT,
                       "weights: their LoRA was trained on other weights than those of %.400s; if "
                       "it is merged into that model, give the original",
                       model->path);
    /* A saved model has its ties in it. Another value for an option is taken to be meant. */
    for (int field = SD_RECORD_ALPHA; is_original && field <= SD_RECORD_UNTIE; field++) {
        if (!record[field] || own[field]) continue;
        bool is_moot = field == SD_RECORD_ALPHA &&
                       (!found.has_factors ||
                        strcmp(record[field], decimal((double)model->survey->lora_rank).s) == 0);
        if (!is_moot)
            return sd_fail(SURD_E_ARGUMENT,
                           "weights: they were trained with %s=%.200s, so give that",
                           strrchr(sd_record_keys[field], '.') + 1, record[field]);
    }
    return SURD_OK;
}
