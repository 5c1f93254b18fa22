/* Choosing weights by patterns. */
#include "import/tuning/tuning.h"
#include "system/text.h"

#include <string.h>

static bool matches(const char *pattern, const char *name) {
    return name && *name && sd_matches_glob(pattern, name);
}

bool sd_weight_matches(const surd_model *model, const sd_model_weight *weight,
                       const char *pattern) {
    sd_readers users = sd_notes_on(model, weight)->users;
    for (size_t i = 0; i < users.count; i++)
        if (matches(pattern, users.items[i].node->name) ||
            matches(pattern, users.items[i].node->module))
            return true;
    return matches(pattern, weight->name);
}

static surd_status choose_by(const surd_model *model, const sd_choice *choice, const char *pattern,
                             sd_chooser choose, void *context) {
    bool is_auto = choice->knows_auto && strcmp(pattern, SD_AUTO) == 0, has_effect = is_auto;
    for (size_t i = 0; i < model->weights.count; i++) {
        const sd_model_weight *weight = &model->weights.items[i];
        bool took = false;
        if (!weight->problem && (is_auto || sd_weight_matches(model, weight, pattern)))
            SD_TRY(choose(context, weight, pattern, &took));
        has_effect |= took;
    }
    if (has_effect) return SURD_OK;
    return sd_fail(SURD_E_NAME, "%s: '%.200s' matches no %s", choice->option, pattern,
                   choice->what);
}

surd_status sd_choose_weights(const surd_model *model, const sd_choice *choice, sd_chooser choose,
                              void *context) {
    if (!choice->patterns) return SURD_OK;
    char *text = sd_strdup(choice->patterns);
    surd_status status = text ? SURD_OK : SURD_E_MEMORY;
    for (char *next = text; next && status == SURD_OK;) {
        char *pattern = next + strspn(next, " ");
        next = strchr(pattern, ',');
        if (next) *next++ = 0;
        status = choose_by(model, choice, pattern, choose, context);
    }
    sd_free(text);
    return status;
}
