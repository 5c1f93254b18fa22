/* A formula, as its reader, its fit, the reader of tables and the command share it. */
#ifndef SD_SOLVE_FORMULA_H
#define SD_SOLVE_FORMULA_H

#include "base/memory.h"

#include <string.h>
#include <surd/formula.h>

/* A free name of the formula, or of sigma. */
typedef struct {
    const char *name;
    bool is_on_left, is_in_sigma;
} sd_formula_name;

struct surd_formula {
    char *text;
    const char *origin, *sigma_text, *fix; /* each may be NULL */
    size_t equals;                         /* where the equation's sign is in the text */
    const char *equation;                  /* the text from the last statement on */
    const char *left_text;
    SD_ARRAY(sd_formula_name) names;
    char columns[512]; /* for messages: the headings of the table that was read, if one was */
    bool lacks_column; /* is why the latest fit failed */
    surd_value *left, *right, *sigma;
    sd_arena arena;
};

static inline sd_formula_name *sd_formula_find(const surd_formula *formula, const char *name) {
    for (size_t i = 0; i < formula->names.count; i++)
        if (strcmp(formula->names.items[i].name, name) == 0) return &formula->names.items[i];
    return NULL;
}

/* Builds the sides and sigma, once the graph has the names. */
surd_status sd_formula_build(surd_formula *formula, surd_graph *graph);

/* These two are in columns.c. `headings` ends with NULL. */

/* The heading that fits the name best, or -1 if none does. Two that fit alike are an error. */
SURD_API surd_status surd_internal_find_heading(const char *const *headings, const char *name,
                                                int64_t *index);

/* What is known beyond the headings: that a table has it by an alias, or that the user said so. */
typedef enum { SD_NO_CLUE, SD_IN_TABLE, SD_PICKED } sd_column_clue;

SURD_API surd_status surd_internal_formula_is_column(const surd_formula *formula,
                                                     const surd_store *starts,
                                                     const char *const *headings, const char *name,
                                                     sd_column_clue clue, bool *is_column);

#endif
