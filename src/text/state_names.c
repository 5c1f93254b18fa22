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
static const char *take_name(surd_scope *scope, const char *path, const char *word,
                             bool may_be_plain) {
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
        levels[i].path = take_name(evaluator->scope, levels[i - 1].path, levels[i].function, false);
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

typedef struct {
    const char *variable; /* NULL if the statement assigns none */
    bool is_direct;       /* the value gets there as it is */
} destination;

/* Follows the value on top of the stack through the rest of its statement. */
static surd_status find_destination(sd_evaluator *evaluator, destination *found) {
    const sd_script *script = evaluator->running;
    *found = (destination){NULL, true};
    size_t above = 0; /* the objects on the stack above the one that holds the value */
    for (size_t i = evaluator->next; i < script->code.count; i++) {
        SD_TRY(sd_spend_steps(evaluator, 1));
        const sd_instruction *step = &script->code.items[i];
        sd_action action = step->action;
        size_t taken = operands_of(step);
        if (action == SD_DO_STORE && !above) found->variable = step->as.symbol->name;
        if (found->variable || action == SD_DO_RETURN || action == SD_DO_FINISH ||
            action == SD_DO_DEFINE || action == SD_DO_LOOP || action == SD_DO_DROP)
            break;
        /* As in `a, b = param(2), param(3)`, where the two instructions cancel. */
        if ((action == SD_DO_TUPLE || action == SD_DO_LIST) && i + 1 < script->code.count &&
            step[1].action == SD_DO_UNPACK && step[1].count == step->count) {
            i++;
            continue;
        }
        size_t made = action == SD_DO_STORE ? 0 : action == SD_DO_UNPACK ? step->count : 1;
        if (taken > above) found->is_direct = false;
        above = taken > above ? 0 : above - taken + made;
    }
    return SURD_OK;
}

const char *sd_name_state(sd_evaluator *evaluator, const char *fallback) {
    const char *path = path_of_calls(evaluator);
    destination to;
    if (!path || find_destination(evaluator, &to) != SURD_OK) return NULL;
    bool is_in_loop = evaluator->nesting.items[evaluator->nesting.count - 1].loops > 0;
    return take_name(evaluator->scope, path, to.variable ? to.variable : fallback,
                     to.is_direct && !is_in_loop);
}
