/* The public face of the text language. */
#include "base/options.h"
#include "text/machine.h"

#include "internal.h"

#include <string.h>

surd_scope *surd_scope_new(surd_graph *graph) {
    if (!graph) {
        (void)sd_fail_null("scope_new", "the graph");
        return NULL;
    }
    surd_scope *scope = sd_calloc(1, sizeof *scope);
    if (scope)
        scope->graph = graph;
    else
        surd_internal_keep_error(graph);
    return scope;
}

void surd_scope_free(surd_scope *scope) {
    if (!scope) return;
    while (scope->latest) {
        sd_script *script = scope->latest;
        scope->latest = script->earlier;
        sd_script_free(script);
    }
    sd_table_free(&scope->stems);
    sd_arena_free(&scope->arena);
    sd_free(scope);
}

static surd_status add_script(surd_scope *scope, const char *source,
                              const surd_parse_options *given) {
    surd_parse_options options;
    SD_TRY(sd_read_options("parse", given, &options, sizeof options));
    if (!source) return sd_fail(SURD_E_ARGUMENT, "parse: the source is NULL");
    sd_script *script = sd_script_new(source, options.origin);
    if (!script) return sd_failure();
    script->earlier = scope->latest;
    scope->latest = script;
    SD_TRY(sd_script_parse(script));
    sd_evaluator evaluator = {.scope = scope,
                              .graph = scope->graph,
                              .arena = &script->arena,
                              .partial = options.partial != 0};
    return sd_run_script(&evaluator, script);
}

/* Repeats the graph's first error, which a later one must not replace. */
static surd_status check_graph(const surd_scope *scope, const char *call) {
    if (!scope) return sd_fail_null(call, "the scope");
    const char *error = surd_graph_error(scope->graph);
    if (!error) return SURD_OK;
    surd_internal_set_error(sd_failure(), "%s", error);
    return sd_failure();
}

static surd_status keep(const surd_scope *scope, surd_status status) {
    if (status != SURD_OK) surd_internal_keep_error(scope->graph);
    return status;
}

surd_status surd_scope_parse(surd_scope *scope, const char *source,
                             const surd_parse_options *options) {
    SD_TRY(check_graph(scope, "scope_parse"));
    return keep(scope, add_script(scope, source, options));
}

const char *surd_scope_returned(const surd_scope *scope, size_t index) {
    if (!scope || !scope->latest || index >= scope->latest->returned.count) return NULL;
    return scope->latest->returned.items[index];
}

static surd_status find_tensor(const surd_scope *scope, const char *name, sd_object *object) {
    if (!name) return sd_fail(SURD_E_ARGUMENT, "scope_value: the name is NULL");
    *object = sd_named_value(scope, name);
    if (!object->kind) return sd_fail_unknown_name(scope, name);
    const sd_missing *missing = sd_object_missing(object);
    if (missing) {
        (void)sd_fail_unknown_name(scope, missing->name);
        return sd_fail_at(&missing->script->source, missing->place, SURD_E_NAME,
                          "'%.64s' needs the %s", name, surd_last_error());
    }
    if (sd_object_is_numeric(object)) return sd_array_from(scope->graph, object, NULL, object);
    if (object->kind == SD_OBJECT_TENSOR) return SURD_OK;
    if (!object->name || sd_object_is_sequence(object)) object->name = name;
    return sd_fail_kind("output", "a tensor", object);
}

surd_value *surd_scope_value(surd_scope *scope, const char *name) {
    sd_object object;
    if (check_graph(scope, "scope_value") != SURD_OK) return NULL;
    return keep(scope, find_tensor(scope, name, &object)) == SURD_OK ? object.as.tensor : NULL;
}

static surd_status declare_returned(surd_scope *scope) {
    if (!surd_scope_returned(scope, 0))
        return keep(scope, sd_fail(SURD_E_SYNTAX, "the program returns nothing; end it with "
                                                  "'return', an expression or an assignment"));
    const char *name;
    for (size_t i = 0; (name = surd_scope_returned(scope, i)) != NULL; i++)
        SD_TRY(surd_output(name, surd_scope_value(scope, name)));
    return SURD_OK;
}

surd_status surd_parse(surd_graph *graph, const char *source, const surd_parse_options *options) {
    if (!graph) return sd_fail_null("parse", "the graph");
    surd_scope *scope = surd_scope_new(graph);
    surd_status status = surd_scope_parse(scope, source, options);
    if (status == SURD_OK) status = declare_returned(scope);
    surd_scope_free(scope);
    return status;
}
