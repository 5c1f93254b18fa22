/* A formula is a program whose last statement is an equation. With a comma in place of its sign,
 * it is an ordinary program that returns the two sides. */
#include "fit.h"
#include "text/lexer.h"
#include "text/machine.h"

#include <stdio.h>
#include <string.h>

fit_name *fit_name_find(const fit_job *work, const char *name) {
    for (size_t i = 0; i < work->names.count; i++)
        if (strcmp(work->names.items[i].name, name) == 0) return &work->names.items[i];
    return NULL;
}

static surd_status find_equation(fit_job *work, sd_script *script) {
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
            work->equals = lexer.token.place.offset;
            signs++;
        }
        starts = ends;
        SD_TRY(sd_lexer_advance(&lexer));
    }
    const char *text = work->text.text;
    size_t length = signs ? work->equals - start : 0;
    while (length && text[start + length - 1] == ' ') length--;
    if (signs != 1 || !length)
        return sd_fail(SURD_E_SYNTAX, "the formula must end in one equation, as in 'y = a * x**b'");
    work->equation = text + start;
    work->left_text = sd_arena_string(&work->arena, text + start, length);
    return work->left_text ? SURD_OK : SURD_E_MEMORY;
}

/* Such as pi. The name of a function that is not called is free like any other. */
static bool is_constant(const char *name) {
    sd_object object = sd_builtin_name(name);
    return object.kind && (!sd_object_is_callable(&object) || sd_object_text(&object));
}

static surd_status add_name(fit_job *work, const sd_instruction *load, bool is_in_sigma) {
    const char *name = load->as.symbol->name;
    if (!fit_name_find(work, name)) {
        fit_name fresh = {.name = sd_arena_string(&work->arena, name, strlen(name))};
        if (!fresh.name || !SD_PUSH(&work->names, fresh)) return SURD_E_MEMORY;
    }
    size_t at = load->place.offset;
    fit_name *found = fit_name_find(work, name);
    found->is_in_sigma |= is_in_sigma;
    found->is_on_left |=
        !is_in_sigma && at < work->equals && work->text.text + at >= work->equation;
    return SURD_OK;
}

/* Those that are read before they are assigned. The script is never run, so its symbols are free
 * to keep notes: `global` that it is assigned, and `local_depth` where its function ends. */
static surd_status find_names(fit_job *work, sd_script *script, bool is_in_sigma) {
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
            SD_TRY(add_name(work, step, is_in_sigma));
        }
    }
    return SURD_OK;
}

/* A message quotes the program, in which the user has to find the sign that they wrote. */
static surd_status restore_sign(const fit_job *work, surd_status status) {
    char message[SD_ERROR_CAPACITY], quoted[24];
    const char *sign = work->text.text + work->equals, *from = sign;
    while (from > work->equation && sign - from < 8 && from[-1] != '\n') from--;
    snprintf(message, sizeof message, "%s", surd_last_error());
    snprintf(quoted, sizeof quoted, "%.*s,", (int)(sign - from), from);
    char *line = strchr(message, '\n'), *found = line ? strstr(line, quoted) : NULL;
    if (found) found[sign - from] = '=';
    return sd_fail(status, "%s", message);
}

static surd_status read_names(fit_job *work, const char *text, const char *origin,
                              bool is_in_sigma) {
    sd_script *script = sd_script_new(text, origin);
    if (!script) return sd_failure();
    surd_status status = find_names(work, script, is_in_sigma);
    sd_script_free(script);
    return status;
}

surd_status fit_formula_read(fit_job *work) {
    const char *sigma = work->line->fit.sigma;
    SD_TRY(program_text_read(work->line->program, &work->text));
    char *text = work->text.text;
    sd_script *script = sd_script_new(text, work->text.path);
    surd_status status = script ? find_equation(work, script) : sd_failure();
    if (script) sd_script_free(script);
    SD_TRY(status);
    text[work->equals] = ',';
    status = read_names(work, text, work->text.path, false);
    text[work->equals] = '=';
    if (status != SURD_OK) return restore_sign(work, status);
    return sigma ? read_names(work, sigma, "--sigma", true) : SURD_OK;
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
                         count == 1 ? "--sigma must be one expression"
                                    : "the equation needs one expression on each side, and they "
                                      "must differ; numbers have a decimal point, not a comma");
    for (size_t i = 0; status == SURD_OK && i < count; i++) {
        values[i] = surd_scope_value(scope, surd_scope_returned(scope, i));
        if (!values[i]) status = sd_failure();
    }
    surd_scope_free(scope);
    return status;
}

surd_status fit_formula_build(fit_job *work) {
    const char *sigma = work->line->fit.sigma;
    surd_value *sides[2];
    work->text.text[work->equals] = ',';
    surd_status status = build(work->graph, work->text.text, work->text.path, 2, sides);
    work->text.text[work->equals] = '=';
    if (status != SURD_OK) return restore_sign(work, status);
    work->left = sides[0];
    work->right = sides[1];
    int left = surd_value_rank(work->left), right = surd_value_rank(work->right);
    if (left && right && left != right) /* (n, 1) and (n,) would broadcast to (n, n) */
        return sd_fail(SURD_E_SHAPE, "the left side has shape %s, but the right side %s",
                       surd_value_shape(work->left), surd_value_shape(work->right));
    return sigma ? build(work->graph, sigma, "--sigma", 1, &work->sigma) : SURD_OK;
}
