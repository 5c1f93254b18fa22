/* The names that parameters and state are saved under. They follow from the calls in progress and
 * the variable being assigned, so lines can be added to a program without renaming the rest. */
#include "base/string.h"
#include "text/model.h"

#include <string.h>

typedef struct {
    const char *stem;
    size_t uses;
} tally;

static const char *keep(surd_scope *scope, sd_string *string) {
    char *text = sd_string_finish(string);
    const char *kept = text ? sd_arena_string(&scope->arena, text, strlen(text)) : NULL;
    sd_free(text);
    return kept;
}

/* "PATH.WORD.N", where N counts the earlier uses. The first goes without, if `may_be_plain`. */
static const char *take_name(sd_evaluator *evaluator, const char *path, const char *word,
                             bool may_be_plain) {
    enum { STEPS_PER_NAME = 50 };
    surd_scope *scope = evaluator->scope;
    if (sd_spend_steps(evaluator, STEPS_PER_NAME + strlen(path) + strlen(word)) != SURD_OK)
        return NULL;
    sd_string stem = {0}, name = {0};
    sd_string_printf(&stem, "%s%s%s", path, *path ? "." : "", word);
    tally fresh = {keep(scope, &stem), 0};
    if (!fresh.stem) return NULL;
    tally *found = sd_table_find_named(&scope->stems, fresh.stem);
    if (!found) {
        found = sd_arena_copy(&scope->arena, &fresh, 1, sizeof fresh);
        if (!found || !sd_table_add_named(&scope->stems, found)) return NULL;
    }
    if (found->uses++ == 0 && may_be_plain) return found->stem;
    sd_string_printf(&name, "%s.%zu", found->stem, found->uses - 1);
    return keep(scope, &name);
}

/* A call is numbered when it first declares something. */
static const char *path_of_calls(sd_evaluator *evaluator) {
    sd_nesting *levels = evaluator->nesting.items;
    for (size_t i = 1; i < evaluator->nesting.count; i++) {
        if (levels[i].path) continue;
        levels[i].path = take_name(evaluator, levels[i - 1].path, levels[i].function, false);
        if (!levels[i].path) return NULL;
    }
    return levels[evaluator->nesting.count - 1].path;
}

static size_t operands_of(const sd_instruction *instruction) {
    switch (instruction->action) {
    case SD_DO_LITERAL:
    case SD_DO_LOAD:
    case SD_DO_LOAD_CALLEE:
    case SD_DO_COPY: return 0;
    case SD_DO_BINARY:
    case SD_DO_INDEX: return 2;
    case SD_DO_TUPLE:
    case SD_DO_LIST:
    case SD_DO_SLICE: return instruction->count;
    case SD_DO_CALL:
    case SD_DO_METHOD: return instruction->count + 1;
    default: return 1;
    }
}

/* Where a value is, as the rest of its statement runs. */
typedef struct {
    size_t above;                         /* the objects on the stack above the one that holds it */
    size_t depth;                         /* of the tuples and lists around it */
    size_t later[SD_TEXT_MAX_LIST_DEPTH]; /* the items after it in each, from the innermost */
    bool was_used;                        /* as an operand */
} trail;

static void follow(trail *t, const sd_instruction *step) {
    sd_action action = step->action;
    size_t taken = operands_of(step);
    if (taken <= t->above) {
        t->above += (action == SD_DO_STORE ? 0 : action == SD_DO_UNPACK ? step->count : 1) - taken;
    } else if (action == SD_DO_UNPACK && t->depth) {
        t->above = t->later[--t->depth];
    } else if ((action == SD_DO_TUPLE || action == SD_DO_LIST) && t->depth < SD_COUNT(t->later)) {
        t->later[t->depth++] = t->above;
        t->above = 0;
    } else {
        t->above = t->depth = 0;
        t->was_used = true;
    }
}

static bool ends_trail(const trail *t, sd_action action) {
    return (action == SD_DO_STORE && !t->above) || action == SD_DO_RETURN ||
           action == SD_DO_FINISH || action == SD_DO_DEFINE || action == SD_DO_LOOP ||
           action == SD_DO_DROP;
}

const char *sd_name_state(sd_evaluator *evaluator, const char *fallback) {
    const char *path = path_of_calls(evaluator), *word = fallback;
    if (!path) return NULL;
    trail t = {0};
    for (size_t i = evaluator->next; i < evaluator->running->code.count; i++) {
        const sd_instruction *step = &evaluator->running->code.items[i];
        if (sd_spend_steps(evaluator, 1) != SURD_OK) return NULL;
        if (ends_trail(&t, step->action)) {
            if (step->action == SD_DO_STORE) word = step->as.symbol->name;
            break;
        }
        follow(&t, step);
    }
    bool is_in_loop = evaluator->nesting.items[evaluator->nesting.count - 1].loops > 0;
    return take_name(evaluator, path, word, !t.was_used && !t.depth && !is_in_loop);
}
