/* What a checkpoint records of a tuned model. LoRA's factors mean nothing without their alpha and
 * the weights that they change, and neither is among a checkpoint's arrays. */
#include "import/tuning/tuning.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

const char *const *sd_model_record(const surd_model *model) { return model->survey->record; }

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
    if (given->lora) SD_TRY(sd_model_checksum(tuned->base, &sum));
    char checksum[24];
    (void)snprintf(checksum, sizeof checksum, "%08lx", sum);
    sd_text rank = decimal((double)given->lora_rank), alpha = decimal(given->lora_alpha);
    const char *texts[SD_RECORD_FIELDS] = {[SD_RECORD_LORA] = given->lora,
                                           [SD_RECORD_RANK] = given->lora_rank ? rank.s : NULL,
                                           [SD_RECORD_ALPHA] =
                                               given->lora_alpha != 0 ? alpha.s : NULL,
                                           [SD_RECORD_TIE] = given->tie,
                                           [SD_RECORD_UNTIE] = given->untie,
                                           [SD_RECORD_CHECKSUM] = given->lora ? checksum : NULL};
    for (int i = 0; i < SD_RECORD_FIELDS; i++) {
        if (!texts[i]) continue;
        tuned->survey->record[i] = sd_arena_string(&tuned->arena, texts[i], strlen(texts[i]));
        if (!tuned->survey->record[i]) return SURD_E_MEMORY;
    }
    return SURD_OK;
}

surd_status sd_weight_of_factor(const surd_model *model, const char *name,
                                const sd_model_weight **weight) {
    const char *suffix = strrchr(name, '.');
    *weight = NULL;
    if (!suffix || (strcmp(suffix, SD_LORA_A) != 0 && strcmp(suffix, SD_LORA_B) != 0))
        return SURD_OK;
    char *stem = sd_strdup(name);
    if (!stem) return SURD_E_MEMORY;
    stem[suffix - name] = 0;
    *weight = sd_weight_named(model, stem);
    sd_free(stem);
    return SURD_OK;
}

/* An alpha that was given is meant, as a way to weaken or strengthen the change. */
static surd_status check_record(const surd_model *model, const char *alpha, const char *checksum) {
    const sd_survey *survey = model->survey;
    if (checksum && strcmp(checksum, survey->record[SD_RECORD_CHECKSUM]) != 0)
        return sd_fail(SURD_E_ARGUMENT,
                       "this LoRA was trained on other weights than those of %.400s; if it is "
                       "merged into that model, give the original",
                       model->path);
    if (!alpha || survey->record[SD_RECORD_ALPHA] ||
        strcmp(alpha, decimal((double)survey->lora_rank).s) == 0)
        return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "this LoRA was trained with an alpha of %.32s, so give that",
                   alpha);
}

surd_status surd_internal_model_check_array(const surd_model *model, const char *name,
                                            const char *alpha, const char *checksum) {
    const sd_model_weight *weight = sd_weight_named(model, name);
    const sd_model_weight *original = weight ? sd_notes_on(model, weight)->original : NULL;
    if (original)
        return sd_fail(SURD_E_NAME,
                       "'%.200s' has weights of its own, so it cannot be tied to '%.200s'", name,
                       original->name);
    if (weight) return SURD_OK;
    SD_TRY(sd_weight_of_factor(model, name, &weight));
    if (!weight) return SURD_OK;
    if (sd_notes_on(model, weight)->has_lora) return check_record(model, alpha, checksum);
    return sd_fail(SURD_E_NAME,
                   "the weights have '%.200s', so give the original model the LoRA that they "
                   "were trained with",
                   name);
}

surd_status surd_model_check_weights(const surd_model *model, const surd_archive *archive) {
    if (!model || !archive)
        return sd_fail_null("model_check_weights", model ? "the archive" : "the model");
    const char *alpha = surd_archive_metadata(archive, sd_record_keys[SD_RECORD_ALPHA]);
    const char *checksum = surd_archive_metadata(archive, sd_record_keys[SD_RECORD_CHECKSUM]);
    const char *name;
    for (size_t i = 0; (name = surd_archive_name(archive, i)) != NULL; i++)
        SD_TRY(surd_internal_model_check_array(model, name, alpha, checksum));
    return SURD_OK;
}
