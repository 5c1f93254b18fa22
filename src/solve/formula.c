/* A formula is a program whose last statement is an equation. With a comma in place of its sign,
 * it is an ordinary program that returns the two sides. */
#include "solve/formula.h"

#include "base/options.h"
#include "text/lexer.h"
#include "text/machine.h"

#include <stdio.h>
#include <surd/text.h>

static surd_status find_equation(surd_formula *formula, sd_script *script) {
    sd_lexer lexer;
    SD_TRY(sd_lexer_start(&lexer, &script->source, &script->arena));
    size_t start = 0, signs = 0;
    for (bool starts = true; lexer.token.kind != SD_TOKEN_END;) {
        int kind = lexer.token.kind;
        bool ends = kind == ';' || kind == SD_TOKEN_NEWLINE;
        if (starts && !ends) {
            start = lexer.token.place.offset;
            signs = 0;
        }
        if (kind == '=' && !lexer.open_brackets) {
            formula->equals = lexer.token.place.offset;
            signs++;
        }
        starts = ends;
        SD_TRY(sd_lexer_advance(&lexer));
    }
    const char *text = formula->text;
    size_t length = signs ? formula->equals - start : 0;
    while (length && text[start + length - 1] == ' ') length--;
    if (signs != 1 || !length)
        return sd_fail(SURD_E_SYNTAX, "the formula must end in one equation, as in 'y = a * x**b'");
    formula->equation = text + start;
    formula->left_text = sd_arena_string(&formula->arena, text + start, length);
    return formula->left_text ? SURD_OK : SURD_E_MEMORY;
}

/* Such as pi. The name of a function that is not called is free like any other. */
static bool is_constant(const char *name) {
    sd_object object = sd_builtin_name(name);
    return object.kind && (!sd_object_is_callable(&object) || sd_object_text(&object));
}

static surd_status add_name(surd_formula *formula, const sd_instruction *load, bool is_in_sigma) {
    const char *name = load->as.symbol->name;
    if (!sd_formula_find(formula, name)) {
        sd_formula_name fresh = {.name = sd_arena_string(&formula->arena, name, strlen(name))};
        if (!fresh.name || !SD_PUSH(&formula->names, fresh)) return SURD_E_MEMORY;
    }
    size_t at = load->place.offset;
    sd_formula_name *found = sd_formula_find(formula, name);
    found->is_in_sigma |= is_in_sigma;
    found->is_on_left |=
        !is_in_sigma && at < formula->equals && formula->text + at >= formula->equation;
    return SURD_OK;
}

/* Those that are read before they are assigned. The script is never run, so its symbols are free
 * to keep notes: `global` that it is assigned, and `local_depth` where its function ends. */
static surd_status find_names(surd_formula *formula, sd_script *script, bool is_in_sigma) {
    SD_TRY(sd_script_parse(script));
    size_t function_end = 0;
    for (size_t at = 0; at < script->code.count; at++) {
        const sd_instruction *step = &script->code.items[at];
        if (step->action == SD_DO_DEFINE) {
            function_end = step->count;
            for (size_t i = 0; i < step->as.function->count; i++)
                step->as.function->parameters[i]->local_depth = function_end;
        } else if (step->action == SD_DO_STORE && at < function_end) {
            step->as.symbol->local_depth = function_end;
        } else if (step->action == SD_DO_STORE) {
            step->as.symbol->global.kind = SD_OBJECT_NONE;
        } else if (step->action == SD_DO_LOAD && !step->as.symbol->global.kind &&
                   at >= step->as.symbol->local_depth && !is_constant(step->as.symbol->name)) {
            SD_TRY(add_name(formula, step, is_in_sigma));
        }
    }
    return SURD_OK;
}

/* A message quotes the program, in which the user has to find the sign that they wrote. */
static surd_status restore_sign(const surd_formula *formula, surd_status status) {
    char message[SD_ERROR_CAPACITY], quoted[24];
    const char *sign = formula->text + formula->equals, *from = sign;
    while (from > formula->equation && sign - from < 8 && from[-1] != '\n') from--;
    snprintf(message, sizeof message, "%s", surd_last_error());
    snprintf(quoted, sizeof quoted, "%.*s,", (int)(sign - from), from);
    char *line = strchr(message, '\n'), *found = line ? strstr(line, quoted) : NULL;
    if (found) found[sign - from] = '=';
    return sd_fail(status, "%s", message);
}

static surd_status read_names(surd_formula *formula, const char *text, const char *origin,
                              bool is_in_sigma) {
    sd_script *script = sd_script_new(text, origin);
    if (!script) return sd_failure();
    surd_status status = find_names(formula, script, is_in_sigma);
    sd_script_free(script);
    return status;
}

static bool keep(surd_formula *formula, const char *text, const char **kept) {
    *kept = text ? sd_arena_string(&formula->arena, text, strlen(text)) : NULL;
    return !text || *kept;
}

static surd_status read_formula(surd_formula *formula, const char *text,
                                const surd_formula_options *given) {
    surd_formula_options options;
    SD_TRY(sd_read_options("formula_new", given, &options, sizeof options));
    if (!text) return sd_fail(SURD_E_ARGUMENT, "formula_new: the text is NULL");
    formula->text = sd_arena_string(&formula->arena, text, strlen(text));
    if (!formula->text || !keep(formula, options.origin, &formula->origin) ||
        !keep(formula, options.sigma, &formula->sigma_text) ||
        !keep(formula, options.fix, &formula->fix))
        return SURD_E_MEMORY;
    sd_script *script = sd_script_new(text, options.origin);
    surd_status status = script ? find_equation(formula, script) : sd_failure();
    if (script) sd_script_free(script);
    SD_TRY(status);
    formula->text[formula->equals] = ',';
    status = read_names(formula, formula->text, options.origin, false);
    formula->text[formula->equals] = '=';
    if (status != SURD_OK) return restore_sign(formula, status);
    return options.sigma ? read_names(formula, options.sigma, "sigma", true) : SURD_OK;
}

surd_formula *surd_formula_new(const char *text, const surd_formula_options *options) {
    surd_formula *formula = sd_calloc(1, sizeof *formula);
    if (!formula || read_formula(formula, text, options) == SURD_OK) return formula;
    surd_formula_free(formula);
    return NULL;
}

void surd_formula_free(surd_formula *formula) {
    if (!formula) return;
    sd_free(formula->names.items);
    sd_arena_free(&formula->arena);
    sd_free(formula);
}

const char *surd_formula_name(const surd_formula *formula, size_t index) {
    return formula && index < formula->names.count ? formula->names.items[index].name : NULL;
}

/* Fills `values` with what the program returns, which has to be that many. */
static surd_status build(surd_graph *graph, const char *text, const char *origin, size_t count,
                         surd_value **values) {
    surd_scope *scope = surd_scope_new(graph);
    surd_parse_options options = {.size = sizeof options, .origin = origin};
    surd_status status = surd_scope_parse(scope, text, &options);
    if (status == SURD_OK &&
        (!surd_scope_returned(scope, count - 1) || surd_scope_returned(scope, count)))
        status = sd_fail(SURD_E_SYNTAX, "%s",
                         count == 1 ? "sigma must be one expression"
                                    : "the equation needs one expression on each side, and they "
                                      "must differ; numbers have a decimal point, not a comma");
    for (size_t i = 0; status == SURD_OK && i < count; i++) {
        values[i] = surd_scope_value(scope, surd_scope_returned(scope, i));
        if (!values[i]) status = sd_failure();
    }
    surd_scope_free(scope);
    return status;
}

surd_status sd_formula_build(surd_formula *formula, surd_graph *graph) {
    const char *sigma = formula->sigma_text;
    surd_value *sides[2];
    formula->text[formula->equals] = ',';
    surd_status status = build(graph, formula->text, formula->origin, 2, sides);
    formula->text[formula->equals] = '=';
    if (status != SURD_OK) return restore_sign(formula, status);
    formula->left = sides[0];
    formula->right = sides[1];
    int left = surd_value_rank(formula->left), right = surd_value_rank(formula->right);
    if (left && right && left != right) /* (n, 1) and (n,) would broadcast to (n, n) */
        return sd_fail(SURD_E_SHAPE, "the left side has shape %s, but the right side %s",
                       surd_value_shape(formula->left), surd_value_shape(formula->right));
    return sigma ? build(graph, sigma, "sigma", 1, &formula->sigma) : SURD_OK;
}

surd_value *surd_formula_predict(surd_formula *formula, surd_graph *graph) {
    if (!formula) {
        (void)sd_fail_null("formula_predict", "the formula");
        return NULL;
    }
    surd_scope *scope = surd_scope_new(graph);
    surd_parse_options options = {.size = sizeof options, .origin = formula->origin, .partial = 1};
    formula->text[formula->equals] = ',';
    bool is_read = surd_scope_parse(scope, formula->text, &options) == SURD_OK;
    formula->text[formula->equals] = '=';
    surd_value *right = is_read ? surd_scope_value(scope, surd_scope_returned(scope, 1)) : NULL;
    if (!right) (void)restore_sign(formula, sd_failure());
    surd_scope_free(scope);
    return right;
}
