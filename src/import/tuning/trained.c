/* Weights that were trained before, against the model that is to take them. */
#include "import/tuning/tuning.h"

#include <string.h>

/* The weight that `name` is up to its last dot, or NULL. */
static surd_status find_stem(const surd_model *model, const char *name,
                             const sd_model_weight **weight) {
    char *stem = sd_strdup(name);
    if (!stem) return SURD_E_MEMORY;
    *strrchr(stem, '.') = 0;
    *weight = sd_weight_named(model, stem);
    sd_free(stem);
    return SURD_OK;
}

/* The weight that a name such as "w.lora_a" belongs to, whether that has LoRA or not; or NULL. */
static surd_status find_adapted(const surd_model *model, const char *name,
                                const sd_model_weight **weight) {
    const char *suffix = strrchr(name, '.');
    *weight = NULL;
    bool is_factor = suffix && (strcmp(suffix, SD_LORA_A) == 0 || strcmp(suffix, SD_LORA_B) == 0);
    return is_factor ? find_stem(model, name, weight) : SURD_OK;
}

static surd_status check_not_a_copy(const surd_model *model, const char *name) {
    const char *suffix = strrchr(name, '.');
    if (!suffix || strncmp(suffix, SD_COPY, strlen(SD_COPY)) != 0) return SURD_OK;
    const char *serial = suffix + strlen(SD_COPY);
    const sd_model_weight *original = NULL;
    if (*serial && !serial[strspn(serial, "0123456789")]) SD_TRY(find_stem(model, name, &original));
    if (!original) return SURD_OK;
    return sd_fail(SURD_E_NAME, "weights: they have '%.200s', so untie '%.200s'", name,
                   original->name);
}

surd_status sd_check_trained_array(const surd_model *model, const char *name,
                                   sd_trained_kinds *found) {
    const sd_model_weight *weight = sd_weight_named(model, name);
    const sd_model_weight *original = weight ? sd_notes_on(model, weight)->original : NULL;
    if (original)
        return sd_fail(
            SURD_E_NAME,
            "weights: they have a '%.200s' of its own, so that cannot be tied to '%.200s'", name,
            original->name);
    found->has_weights |= weight != NULL;
    if (weight) return SURD_OK;
    SD_TRY(find_adapted(model, name, &weight));
    if (!weight) return check_not_a_copy(model, name);
    found->has_factors = true;
    if (sd_notes_on(model, weight)->has_lora) return SURD_OK;
    return sd_fail(SURD_E_NAME,
                   "weights: they have '%.200s', so give the original model the LoRA that they "
                   "were trained with",
                   name);
}

surd_status surd_internal_model_check(const surd_model *model, const char *const *names,
                                      const char *const *record) {
    sd_trained_kinds found = {0};
    for (; *names; names++) SD_TRY(sd_check_trained_array(model, *names, &found));
    return sd_check_record(model, record, found);
}

surd_status sd_check_trained(const surd_model *model, const surd_archive *weights) {
    sd_trained_kinds found = {0};
    const char *name, *record[SD_RECORD_FIELDS];
    for (size_t i = 0; (name = surd_archive_name(weights, i)) != NULL; i++)
        SD_TRY(sd_check_trained_array(model, name, &found));
    for (int i = 0; i < SD_RECORD_FIELDS; i++)
        record[i] = surd_archive_metadata(weights, sd_record_keys[i]);
    return sd_check_record(model, record, found);
}

void sd_keep_trained(surd_model *tuned, const surd_archive *weights) {
    const char *name;
    for (size_t i = 0; (name = surd_archive_name(weights, i)) != NULL; i++) {
        sd_model_weight *weight = (sd_model_weight *)sd_weight_named(tuned, name);
        if (weight && weight->role == SURD_ROLE_NONE)
            weight->role =
                sd_notes_on(tuned, weight)->disguise ? SURD_ROLE_STATE : SURD_ROLE_FROZEN;
    }
}
