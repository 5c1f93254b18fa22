/* surd_apply: binding arguments to an operator's signature, and reading them. */
#include "graph/parse.h"
#include "internal.h"
#include "ops/ops.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    int length;
    const char *fallback; /* the text after "=", or NULL */
} parameter;

static int parameters_of(const sd_op *op, parameter *parameters) {
    int count = 0;
    for (const char *next = op->info.signature; *next; next += strspn(next, ", ")) {
        size_t length = strcspn(next, ",=");
        parameters[count++] =
            (parameter){next, (int)length, next[length] == '=' ? next + length + 1 : NULL};
        next += strcspn(next, ",");
    }
    return count;
}

/* strtod would follow the locale. The few digits and the power of ten are exact, so their quotient
 * is correctly rounded. */
static surd_arg number_of(const char *text) {
    char *end;
    long whole = strtol(text, &end, 10), exponent = 0;
    if (*end != '.' && *end != 'e') return (surd_arg){.kind = SURD_ARG_INT, .as.integer = whole};
    double digits = (double)labs(whole), scale = 1;
    if (*end == '.')
        for (end++; *end >= '0' && *end <= '9'; end++, exponent--)
            digits = 10 * digits + (*end - '0');
    if (*end == 'e') exponent += strtol(end + 1, NULL, 10);
    for (long i = 0; i < labs(exponent); i++) scale *= 10;
    double size = exponent < 0 ? digits / scale : digits * scale;
    return (surd_arg){.kind = SURD_ARG_FLOAT, .as.real = *text == '-' ? -size : size};
}

/* Text stays in its quotes, within the signature, so only sd_arg_word can read it. */
static surd_arg default_of(const char *text) {
    switch (*text) {
    case 'N': return (surd_arg){.kind = SURD_ARG_NONE};
    case 'T':
    case 'F': return (surd_arg){.kind = SURD_ARG_BOOL, .as.integer = *text == 'T'};
    case '"': return (surd_arg){.kind = SURD_ARG_TEXT, .as.text = text};
    default: return number_of(text);
    }
}

static int position_of(const parameter *parameters, int count, const char *keyword) {
    for (int i = 0; i < count; i++)
        if (strlen(keyword) == (size_t)parameters[i].length &&
            strncmp(keyword, parameters[i].name, strlen(keyword)) == 0)
            return i;
    return -1;
}

/* A last parameter "*name" gets a list of all the positional arguments from there on. Gives their
 * number. */
static size_t bind_rest(sd_call *call, size_t arg_count, const surd_arg *args) {
    size_t first = (size_t)call->count - 1, end = first;
    while (end < arg_count && !args[end].keyword) end++;
    call->args[first] = (surd_arg){.kind = SURD_ARG_LIST,
                                   .as.list = {end > first ? args + first : NULL, end - first}};
    return end - first;
}

static surd_status bind_arguments(sd_call *call, size_t arg_count, const surd_arg *args) {
    const char *name = call->op->info.name, *signature = call->op->info.signature;
    parameter parameters[SD_MAX_PARAMETERS];
    bool given[SD_MAX_PARAMETERS] = {false};
    call->count = parameters_of(call->op, parameters);
    size_t rest = 0;
    if (call->count && *parameters[call->count - 1].name == '*') {
        rest = bind_rest(call, arg_count, args);
        given[call->count - 1] = true;
    }
    if (arg_count - rest > (size_t)call->count)
        return sd_fail(SURD_E_ARGUMENT, "%s(%s) was given %zu arguments", name, signature,
                       arg_count);
    for (size_t i = 0; i < arg_count; i++) {
        if (rest && i + 1 >= (size_t)call->count && i + 1 - (size_t)call->count < rest) continue;
        int at = args[i].keyword ? position_of(parameters, call->count, args[i].keyword) : (int)i;
        if (at < 0)
            return sd_fail(SURD_E_ARGUMENT, "%s(%s) has no argument '%.64s'", name, signature,
                           args[i].keyword);
        if (given[at])
            return sd_fail(SURD_E_ARGUMENT, "%s(%s) was given '%.*s' twice", name, signature,
                           parameters[at].length, parameters[at].name);
        given[at] = true;
        call->args[at] = args[i];
    }
    for (int i = 0; i < call->count; i++) {
        if (given[i]) continue;
        if (!parameters[i].fallback)
            return sd_fail(SURD_E_ARGUMENT, "%s(%s) lacks the argument '%.*s'", name, signature,
                           parameters[i].length, parameters[i].name);
        call->args[i] = default_of(parameters[i].fallback);
    }
    return SURD_OK;
}

/* Finds the operator and binds its arguments. */
static surd_status open_call(sd_call *call, const char *name, size_t arg_count,
                             const surd_arg *args) {
    if (!name || (arg_count && !args))
        return sd_fail(SURD_E_ARGUMENT, "apply: an argument is NULL");
    call->op = sd_op_find(name);
    if (!call->op) return sd_fail(SURD_E_NAME, "there is no operator '%.64s'", name);
    return bind_arguments(call, arg_count, args);
}

static size_t results_of(const sd_call *call) {
    return call->op->count_results ? call->op->count_results(call) : call->op->info.results;
}

size_t surd_apply_results(const char *name, size_t arg_count, const surd_arg *args) {
    sd_call call = {0};
    return open_call(&call, name, arg_count, args) == SURD_OK ? results_of(&call) : 0;
}

static surd_status apply(sd_call *call, const char *name, size_t arg_count, const surd_arg *args,
                         size_t result_count) {
    if (!call->results) return sd_fail(SURD_E_ARGUMENT, "apply: an argument is NULL");
    SD_TRY(open_call(call, name, arg_count, args));
    if (result_count != results_of(call))
        return sd_fail(SURD_E_ARGUMENT, "%s gives %zu results, not %zu", name, results_of(call),
                       result_count);
    sd_origin outer = call->graph->origin;
    if (!outer.op) call->graph->origin.op = call->op;
    call->results[0] = call->op->build(call);
    call->graph->origin = outer;
    return sd_graph_status(call->graph);
}

surd_status surd_apply(surd_graph *graph, const char *name, size_t arg_count, const surd_arg *args,
                       size_t result_count, surd_value **results) {
    sd_call call = {.graph = graph, .results = results};
    surd_status status = sd_graph_status(graph);
    if (status == SURD_OK) status = apply(&call, name, arg_count, args, result_count);
    if (status == SURD_OK) return status;
    if (graph) sd_graph_failed(graph);
    for (size_t i = 0; results && i < result_count; i++) results[i] = NULL;
    return status;
}

void sd_arg_fail(const sd_call *call, int position, const surd_arg *arg, const char *expected) {
    static const char *const kinds[] = {"None",    "a tensor", "a bool", "an integer", "an integer",
                                        "a float", "text",     "a list", "a slice",    "..."};
    parameter parameters[SD_MAX_PARAMETERS] = {0};
    parameters_of(call->op, parameters);
    sd_graph_fail(call->graph, SURD_E_TYPE, "%s: '%.*s' must be %s, not %s", call->op->info.name,
                  parameters[position].length, parameters[position].name, expected,
                  (size_t)arg->kind < SD_COUNT(kinds) ? kinds[arg->kind] : "an unknown kind");
}

static bool is_operand(const surd_arg *arg) {
    return arg->kind >= SURD_ARG_VALUE && arg->kind <= SURD_ARG_FLOAT;
}

surd_value *surd_internal_operand(surd_graph *graph, const surd_arg *arg) {
    switch (arg->kind) {
    case SURD_ARG_VALUE:
        if (surd_value_graph(arg->as.value) == graph) return arg->as.value;
        return sd_graph_fail(graph, SURD_E_ARGUMENT, "a value is NULL or of another graph");
    case SURD_ARG_BOOL: return sd_scalar_from(graph, SURD_BOOL, SURD_I64, &arg->as.integer);
    case SURD_ARG_INT: return surd_int(graph, arg->as.integer);
    case SURD_ARG_UINT:
        return sd_literal(graph, arg->as.unsigned_integer > INT64_MAX ? SURD_U64 : SURD_I64,
                          &arg->as.unsigned_integer);
    case SURD_ARG_FLOAT: return surd_float(graph, arg->as.real);
    default: return sd_graph_fail(graph, SURD_E_TYPE, "expected a tensor or a number");
    }
}

surd_value *sd_arg_tensor(const sd_call *call, int position) {
    const surd_arg *arg = &call->args[position];
    if (is_operand(arg)) return surd_internal_operand(call->graph, arg);
    sd_arg_fail(call, position, arg, "a tensor or a number");
    return NULL;
}

surd_value *sd_arg_optional(const sd_call *call, int position) {
    return call->args[position].kind == SURD_ARG_NONE ? NULL : sd_arg_tensor(call, position);
}

double sd_arg_real(const sd_call *call, int position) {
    const surd_arg *arg = &call->args[position];
    if (arg->kind == SURD_ARG_FLOAT) return arg->as.real;
    if (arg->kind == SURD_ARG_INT) return (double)arg->as.integer;
    if (arg->kind == SURD_ARG_UINT) return (double)arg->as.unsigned_integer;
    sd_arg_fail(call, position, arg, "a plain number");
    return 0;
}

int sd_arg_word(const sd_call *call, int position, const char *const *words) {
    parameter parameters[SD_MAX_PARAMETERS] = {0};
    parameters_of(call->op, parameters);
    const surd_arg *arg = &call->args[position];
    const char *text = arg->kind == SURD_ARG_TEXT ? arg->as.text : NULL;
    bool is_quoted = text && text == parameters[position].fallback;
    size_t length = !text ? 0 : is_quoted ? strcspn(++text, "\"") : strlen(text);
    char choices[256] = "";
    for (int i = 0, used = 0; words[i] && used < (int)sizeof choices; i++) {
        if (text && strlen(words[i]) == length && strncmp(text, words[i], length) == 0) return i;
        const char *separator = i == 0 ? "" : words[i + 1] ? ", " : " or ";
        used += snprintf(choices + used, sizeof choices - (size_t)used, "%s\"%s\"", separator,
                         words[i]);
    }
    if (text)
        sd_graph_fail(call->graph, SURD_E_ARGUMENT, "%s: '%.*s' must be %s, not \"%.64s\"",
                      call->op->info.name, parameters[position].length, parameters[position].name,
                      choices, text);
    else
        sd_arg_fail(call, position, arg, choices);
    return 0;
}

bool sd_arg_bool(const sd_call *call, int position) {
    const surd_arg *arg = &call->args[position];
    if (arg->kind == SURD_ARG_BOOL || arg->kind == SURD_ARG_INT) return arg->as.integer != 0;
    sd_arg_fail(call, position, arg, "True or False");
    return false;
}

static int plain_int(const sd_call *call, int position, const surd_arg *arg) {
    if (arg->kind == SURD_ARG_INT) return (int)sd_max(INT_MIN, sd_min(arg->as.integer, INT_MAX));
    sd_arg_fail(call, position, arg, "a constant integer");
    return 0;
}

int sd_arg_int(const sd_call *call, int position) {
    return plain_int(call, position, &call->args[position]);
}

surd_dtype sd_arg_dtype(const sd_call *call, int position) {
    const surd_arg *arg = &call->args[position];
    surd_dtype dtype = SURD_F64;
    if (arg->kind != SURD_ARG_TEXT)
        sd_arg_fail(call, position, arg, "a dtype, such as \"float32\"");
    else if (surd_dtype_from_name(arg->as.text, &dtype) != SURD_OK)
        sd_graph_failed(call->graph);
    return dtype;
}

static sd_dim dim_of_element(const sd_call *call, const surd_arg *arg, int64_t index) {
    const surd_value *value = surd_internal_operand(call->graph, arg);
    sd_dim dim = value ? sd_dim_of(call->op->info.name, value, index) : SD_DIM_FAILED;
    if (dim != SD_DIM_FAILED) return dim;
    sd_graph_failed(call->graph);
    return 0;
}

sd_dim sd_arg_dim(const sd_call *call, int position, const surd_arg *arg) {
    if (arg->kind == SURD_ARG_INT) return sd_dim_clamp(arg->as.integer);
    if (arg->kind == SURD_ARG_UINT)
        return arg->as.unsigned_integer > SD_DIM_LIMIT ? SD_DIM_LIMIT : arg->as.integer;
    if (arg->kind == SURD_ARG_VALUE && surd_value_rank(arg->as.value) == 0)
        return dim_of_element(call, arg, 0);
    sd_arg_fail(call, position, arg, "made of integer scalars");
    return 0;
}

/* A lone item counts as a list of one. */
static int items_of(const sd_call *call, int position, const surd_arg **items) {
    const surd_arg *arg = &call->args[position];
    *items = arg->kind == SURD_ARG_LIST ? arg->as.list.items : arg;
    if (arg->kind != SURD_ARG_LIST) return 1;
    if (arg->as.list.count <= SURD_MAX_RANK) return (int)arg->as.list.count;
    sd_graph_fail(call->graph, SURD_E_SHAPE, "%s: %zu axes were given, but a tensor has at most %d",
                  call->op->info.name, arg->as.list.count, SURD_MAX_RANK);
    return 0;
}

sd_shape sd_arg_shape(const sd_call *call, int position) {
    const surd_arg *arg = &call->args[position], *items;
    sd_shape shape = {0};
    if (arg->kind == SURD_ARG_TEXT) {
        if (sd_parse_shape(call->graph, call->op->info.name, arg->as.text, SD_OLD_SYMBOLS,
                           &shape) != SURD_OK)
            sd_graph_failed(call->graph);
    } else if (arg->kind == SURD_ARG_VALUE && surd_value_rank(arg->as.value) == 1) {
        int64_t rank = surd_value_dim(arg->as.value, 0);
        if (rank >= 0 && rank <= SURD_MAX_RANK)
            shape.rank = rank;
        else
            sd_arg_fail(call, position, arg, "a vector of fixed length, at most 8");
        for (int i = 0; i < shape.rank; i++) shape.dims[i] = dim_of_element(call, arg, i);
    } else {
        shape.rank = items_of(call, position, &items);
        for (int i = 0; i < shape.rank; i++) shape.dims[i] = sd_arg_dim(call, position, &items[i]);
    }
    return shape;
}

int sd_arg_axes(const sd_call *call, int position, int axes[SURD_MAX_RANK]) {
    if (call->args[position].kind == SURD_ARG_NONE) return -1;
    const surd_arg *items;
    int count = items_of(call, position, &items);
    for (int i = 0; i < count; i++) axes[i] = plain_int(call, position, &items[i]);
    return count;
}

sd_axes sd_arg_axis_set(const sd_call *call, int position, const surd_value *x) {
    int list[SURD_MAX_RANK], count = sd_arg_axes(call, position, list);
    sd_axes axes = x ? sd_first_axes(sd_rank(x)) : 0;
    if (x && count >= 0 && sd_axes_of(call->op->info.name, x, count, list, &axes) != SURD_OK)
        sd_graph_failed(call->graph);
    return axes;
}
