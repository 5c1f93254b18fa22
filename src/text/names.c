/* What a name means, what to say when it means nothing, and what outputs are called. */
#include "text/machine.h"

#include "base/string.h"
#include "internal.h"

#include <stdio.h>
#include <string.h>
#include <surd/state.h>

/* Or a tensor of an imported model. Its inner ones have names such as "relu", which must not hide
 * the operators. */
static sd_object input_named(const surd_scope *scope, const char *name, bool inner_too) {
    surd_value *input = surd_internal_provided(scope->graph, name, !inner_too);
    if (!input) input = surd_graph_find(scope->graph, name);
    return input ? sd_tensor_object(input) : (sd_object){0};
}

/* The latest binding, from `script` back, among returned values and perhaps variables. */
static sd_object latest_binding(const sd_script *script, const char *name, bool variables) {
    for (; script; script = script->earlier) {
        const sd_symbol *symbol = sd_script_find(script, name);
        if (symbol && symbol->returned.kind) return symbol->returned;
        if (symbol && variables && symbol->global.kind) return symbol->global;
    }
    return (sd_object){0};
}

/* An earlier program's other variables come last, so that they hide nothing from this one. */
sd_object sd_outer_name(const sd_evaluator *evaluator, const sd_script *script, const char *name) {
    sd_object object = latest_binding(script->earlier, name, false);
    if (!object.kind) object = input_named(evaluator->scope, name, false);
    if (!object.kind) object = sd_builtin_name(name);
    if (!object.kind && strcmp(name, "training") == 0)
        object = sd_tensor_object(surd_training(evaluator->graph));
    return object.kind ? object : latest_binding(script->earlier, name, true);
}

sd_object sd_named_value(const surd_scope *scope, const char *name) {
    sd_object object = latest_binding(scope->latest, name, true);
    return object.kind ? object : input_named(scope, name, true);
}

enum { LONGEST_GUESS = 64 };

typedef struct {
    const surd_scope *scope;
    bool callable;
    char text[LONGEST_GUESS + 2];
} guess;

static bool is_known(const guess *g) {
    if (strcmp(g->text, "training") == 0) return !g->callable;
    sd_object object = sd_named_value(g->scope, g->text);
    if (!object.kind) object = sd_builtin_name(g->text);
    return object.kind && sd_object_is_callable(&object) == g->callable;
}

/* Tries `name` with `removed` characters at `at` replaced by `inserted`. */
static bool try_edit(guess *g, const char *name, size_t at, size_t removed, const char *inserted) {
    (void)snprintf(g->text, sizeof g->text, "%.*s%s%s", (int)at, name, inserted,
                   name + at + removed);
    return is_known(g);
}

static bool try_case(guess *g, const char *name, char first, char last) {
    size_t i = 0;
    for (; name[i]; i++)
        g->text[i] = (char)(name[i] >= first && name[i] <= last ? name[i] ^ 0x20 : name[i]);
    g->text[i] = '\0';
    return is_known(g);
}

/* Looks up every name that is one slip away. Names of one or two letters are all near each other,
 * so for those only the case is varied. */
static bool find_near(guess *g, const char *name) {
    size_t length = strlen(name);
    if (length > LONGEST_GUESS) return false;
    if (try_case(g, name, 'A', 'Z') || try_case(g, name, 'a', 'z')) return true;
    if (length < 3) return false;
    for (size_t at = 0; at + 1 < length; at++)
        if (try_edit(g, name, at, 2, (char[]){name[at + 1], name[at], '\0'})) return true;
    for (size_t at = 0; at <= length; at++) {
        if (at < length && try_edit(g, name, at, 1, "")) return true;
        for (char letter[2] = "0"; letter[0] <= 'z'; letter[0]++)
            if (try_edit(g, name, at, 0, letter) ||
                (at < length && try_edit(g, name, at, 1, letter)))
                return true;
    }
    return false;
}

surd_status sd_fail_unknown_name(const surd_scope *scope, const char *name) {
    SD_TRY(surd_internal_graph_status(scope->graph)); /* a model may have failed to provide it */
    guess g = {.scope = scope};
    int shown = sd_utf8_clip(name, strlen(name), LONGEST_GUESS);
    if (find_near(&g, name))
        return sd_fail(SURD_E_NAME, "unknown name '%s'; did you mean '%s'?", name, g.text);
    return sd_fail(SURD_E_NAME,
                   "unknown name '%.*s'; assign it first, or make it an input (on the command "
                   "line, %.*s=FILE or %.*s=1.5)",
                   shown, name, shown, name, shown, name);
}

surd_status sd_fail_unknown_function(const surd_scope *scope, const char *name) {
    guess g = {.scope = scope, .callable = true};
    if (strcmp(name, "ln") == 0)
        return sd_fail(SURD_E_NAME, "unknown function 'ln'; the natural logarithm is 'log'");
    if (find_near(&g, name))
        return sd_fail(SURD_E_NAME, "unknown function '%s'; did you mean '%s'?", name, g.text);
    return sd_fail(SURD_E_NAME, "unknown function '%.*s'",
                   sd_utf8_clip(name, strlen(name), LONGEST_GUESS), name);
}

static surd_status add_returned(sd_script *script, sd_symbol *symbol, const sd_object *object) {
    if (symbol->returned.kind) return SURD_OK; /* as in `return a, a` */
    symbol->returned = *object;
    return SD_PUSH(&script->returned, symbol->name) ? SURD_OK : SURD_E_MEMORY;
}

/* As in "stem_3", with underscores added until it is a name that the script does not use. */
static sd_symbol *invent_name(sd_script *script, const char *stem, size_t index) {
    sd_string name = {0};
    sd_string_printf(&name, "%s_%zu", stem, index);
    sd_symbol *symbol = NULL;
    while (!name.failed) {
        symbol = sd_script_symbol(script, name.text.items, name.text.count);
        if (!symbol) break;
        if (!symbol->returned.kind && !symbol->global.kind && !symbol->outer.kind) break;
        symbol = NULL;
        sd_string_append(&name, "_", 1);
    }
    sd_free(name.text.items);
    return symbol;
}

/* Not a constant such as inf, which is a number like any other. */
static bool is_variable(const sd_script *script, const char *name) {
    return name && latest_binding(script, name, true).kind != SD_OBJECT_UNSET;
}

/* Plain numbers in a sequence make one array; any other sequence gives an output for each item.
 * Recurses as deep as SD_TEXT_MAX_LIST_DEPTH. */
static surd_status return_as(sd_script *script, sd_symbol *symbol, const sd_object *object,
                             bool written_out) {
    if (!symbol) return SURD_E_MEMORY;
    if (!sd_object_is_sequence(object)) return add_returned(script, symbol, object);
    const sd_sequence *sequence = object->as.sequence;
    bool has_variables = false;
    for (size_t i = 0; written_out && i < sequence->count; i++)
        has_variables |= is_variable(script, sequence->items[i].name);
    if (sequence->numeric && !has_variables) return add_returned(script, symbol, object);
    for (size_t i = 0; i < sequence->count; i++) {
        const sd_object *item = &sequence->items[i];
        sd_symbol *name = written_out && item->name ? sd_script_find(script, item->name)
                                                    : invent_name(script, symbol->name, i);
        SD_TRY(return_as(script, name, item, false));
    }
    return SURD_OK;
}

surd_status sd_record_returned(sd_script *script, const sd_object *object, unsigned flags) {
    const char *name = (flags & SD_FINISH_NAMED) && object->name ? object->name : "result";
    return return_as(script, sd_script_symbol(script, name, strlen(name)), object,
                     flags & SD_FINISH_SEVERAL);
}
