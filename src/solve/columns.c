/* Which of a formula's names are columns. A heading matches whatever its case, but a formula may
 * well use both T and t, or start a parameter A beside a column a. */
#include "base/characters.h"
#include "base/heading.h"
#include "solve/formula.h"

surd_status surd_internal_find_heading(const char *const *headings, const char *name,
                                       int64_t *index) {
    const char *end = name + strlen(name);
    *index = -1;
    for (int how = SD_EXACT; how <= SD_WITHOUT_UNIT && *index < 0; how++)
        for (int64_t i = 0; headings[i]; i++) {
            if (!sd_is_like_heading(name, end, headings[i], (sd_likeness)how)) continue;
            if (*index >= 0)
                return sd_fail(SURD_E_NAME, "'%.64s' may mean '%.48s' or '%.48s'; pick its column",
                               name, headings[*index], headings[i]);
            *index = i;
        }
    return SURD_OK;
}

static bool is_near(const char *const *headings, const char *name) {
    const char *end = name + strlen(name);
    for (; *headings; headings++)
        for (int how = SD_EXACT; how <= SD_WITHOUT_UNIT; how++)
            if (sd_is_like_heading(name, end, *headings, (sd_likeness)how)) return true;
    return false;
}

static bool is_in_name(char c) { return sd_is_letter(c) || sd_is_digit(c) || c == '_'; }

/* Whether a heading is the name in just this case, perhaps with a unit after it. */
static bool is_spelled(const char *const *headings, const char *name) {
    size_t length = strlen(name);
    for (; *headings; headings++)
        if (strncmp(*headings, name, length) == 0 && !is_in_name((*headings)[length])) return true;
    return false;
}

surd_status surd_internal_formula_is_column(const surd_formula *formula, const surd_store *starts,
                                            const char *const *headings, const char *name,
                                            sd_column_clue clue, bool *is_column) {
    *is_column = false;
    if (clue == SD_NO_CLUE && !is_near(headings, name)) return SURD_OK;
    bool has_start = surd_store_get(starts, name) != NULL;
    *is_column = clue == SD_PICKED || is_spelled(headings, name);
    if (*is_column && has_start)
        return sd_fail(SURD_E_NAME,
                       "'%.64s' is a column, so it takes no start; give the parameter another name",
                       name);
    if (*is_column || has_start) return SURD_OK;
    const char *other, *end = name + strlen(name);
    for (size_t i = 0; (other = surd_formula_name(formula, i)) != NULL; i++) {
        if (strcmp(other, name) == 0 || !sd_is_like_heading(name, end, other, SD_ANY_CASE))
            continue;
        if (is_spelled(headings, other)) return SURD_OK;
        if (!surd_store_get(starts, other))
            return sd_fail(SURD_E_NAME,
                           "'%.64s' and '%.64s' both fit one column; give the parameter among "
                           "them a start",
                           name, other);
    }
    *is_column = true;
    return SURD_OK;
}
