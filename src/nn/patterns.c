/* Choosing parameters by name. */
#include "nn/nn.h"
#include "system/text.h"

#include <string.h>

static bool is_parameter(const surd_graph *graph, const char *name) {
    surd_role role = surd_graph_role(graph, name);
    return role == SURD_ROLE_PARAM || role == SURD_ROLE_FROZEN;
}

static bool matches_any(const surd_graph *graph, const char *pattern) {
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(graph, i)) != NULL; i++)
        if (is_parameter(graph, name) && sd_matches_glob(pattern, name)) return true;
    return false;
}

surd_status sd_read_patterns(const char *call, const surd_graph *graph, const char *text,
                             sd_patterns *patterns) {
    *patterns = (sd_patterns){0};
    if (!text) return SURD_OK;
    char *next = patterns->text = sd_calloc(strlen(text) + 1, 1);
    if (!next) return SURD_E_MEMORY;
    for (;; text++) {
        text += strspn(text, " ");
        size_t length = strcspn(text, ",");
        memcpy(next, text, length);
        if (!matches_any(graph, next)) break;
        patterns->count++;
        next += length + 1;
        text += length;
        if (!*text) return SURD_OK;
    }
    surd_internal_set_error(SURD_E_NAME, "%s: no parameter matches '%.200s'", call, next);
    sd_free(patterns->text);
    *patterns = (sd_patterns){0};
    return SURD_E_NAME;
}

bool sd_patterns_match(const sd_patterns *patterns, const char *name) {
    const char *pattern = patterns->text;
    for (size_t i = 0; i < patterns->count; i++, pattern += strlen(pattern) + 1)
        if (sd_matches_glob(pattern, name)) return true;
    return false;
}

static surd_status set_frozen(const char *call, surd_graph *graph, const char *text, bool frozen) {
    SD_TRY(surd_internal_graph_status(graph));
    if (!text) return sd_fail(SURD_E_ARGUMENT, "%s: the patterns are NULL", call);
    sd_patterns patterns;
    SD_TRY(sd_read_patterns(call, graph, text, &patterns));
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(graph, i)) != NULL; i++)
        if (is_parameter(graph, name) && sd_patterns_match(&patterns, name))
            surd_internal_set_frozen(surd_graph_find(graph, name), frozen);
    sd_free(patterns.text);
    return SURD_OK;
}

surd_status surd_freeze(surd_graph *graph, const char *patterns) {
    return set_frozen("freeze", graph, patterns, true);
}

surd_status surd_unfreeze(surd_graph *graph, const char *patterns) {
    return set_frozen("unfreeze", graph, patterns, false);
}
