#define _POSIX_C_SOURCE 200809L

#include "inputs.h"

#include "base/dtype.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <surd/io.h>
#include <surd/text.h>
#include <sys/stat.h>

static bool is_file(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && !S_ISDIR(about.st_mode);
}

/* x=3 is a number even beside a file called 3. */
static bool is_plain_literal(const char *text) {
    char *end;
    (void)strtod(text, &end);
    return !*end || strcmp(text, "True") == 0 || strcmp(text, "False") == 0;
}

/* A literal is a program without inputs, so it may be any constant expression. */
static surd_tensor *evaluate_literal(const char *text) {
    surd_options options = {.size = sizeof options, .threads = 1, .no_jit = 1};
    surd_graph *graph = surd_graph_new();
    surd_parse(graph, text, NULL);
    surd_program *program = surd_compile(graph, &options);
    surd_run *run = surd_run_new(program);
    surd_tensor *tensor = NULL;
    if (run &&
        (surd_program_output(program, 1) || strcmp(surd_program_output(program, 0), "result") != 0))
        surd_internal_set_error(SURD_E_SYNTAX, "expected one value; a list may hold only numbers");
    else if (run && surd_execute(run, NULL) == SURD_OK)
        tensor = surd_tensor_retain(surd_result(run, "result"));
    surd_run_free(run);
    surd_program_free(program);
    surd_graph_free(graph);
    return tensor;
}

static surd_tensor *load_literal(const char *text) {
    char first_mark = text[strcspn(text, ",([")];
    if (first_mark == ',') {
        surd_internal_set_error(SURD_E_SYNTAX,
                                "'%.200s' is not a file or a number; write 1.5 with a point, "
                                "and a list in brackets",
                                text);
        return NULL;
    }
    surd_tensor *tensor = evaluate_literal(text);
    bool meant_as_file = !is_plain_literal(text) && (!first_mark || strstr(text, ".np"));
    if (tensor || !meant_as_file) return tensor;
    struct stat about;
    int cause = stat(text, &about) == 0 ? EISDIR : errno;
    surd_internal_set_error(SURD_E_IO, "%.400s: cannot open: %s%s", text, strerror(cause),
                            strstr(text, ".np") ? "" : "; nor is it a number or a list");
    return NULL;
}

/* FILE, FILE:key or a literal. A file's name may hold colons itself. */
static surd_tensor *load_source(const char *source, sd_arena *arena) {
    if (is_plain_literal(source)) return load_literal(source);
    if (strcmp(source, "-") == 0) return surd_load("/dev/stdin", NULL);
    if (is_file(source)) return surd_load(source, NULL);
    for (const char *colon = source; (colon = strchr(colon, ':')) != NULL; colon++) {
        const char *path = sd_arena_string(arena, source, (size_t)(colon - source));
        if (!path) return NULL;
        if (is_file(path)) return surd_load(path, colon + 1);
    }
    return load_literal(source);
}

/* Reads float32[128,784], and leaves the shape NULL if the source is something else. */
static surd_status read_bare_shape(const char *source, sd_arena *arena, input *in) {
    size_t name = strcspn(source, "["), length = strlen(source);
    if (!source[name] || source[length - 1] != ']') return SURD_OK;
    for (int dtype = 0; dtype < SD_DTYPE_COUNT; dtype++) {
        const char *known = surd_dtype_name((surd_dtype)dtype);
        if (strlen(known) != name || strncmp(source, known, name) != 0) continue;
        char *shape = sd_arena_string(arena, source + name, length - name);
        if (!shape) return SURD_E_MEMORY;
        shape[0] = '(';
        shape[length - name - 1] = ')';
        *in = (input){.name = in->name, .dtype = (surd_dtype)dtype, .shape = shape};
    }
    return SURD_OK;
}

static surd_status move_to(surd_device *device, surd_tensor **tensor) {
    if (surd_tensor_device(*tensor) == device) return SURD_OK;
    surd_tensor *on_host = *tensor;
    *tensor = surd_tensor_new(device, surd_tensor_dtype(on_host), surd_tensor_rank(on_host),
                              surd_tensor_shape(on_host));
    surd_status status = surd_tensor_copy(*tensor, on_host, NULL);
    surd_tensor_free(on_host);
    return status;
}

/* Takes over the input's tensor. */
static surd_status add_input(input_set *inputs, input in, surd_device *device) {
    if (!SD_PUSH(&inputs->all, in)) {
        surd_tensor_free(in.tensor);
        return SURD_E_MEMORY;
    }
    return in.tensor ? move_to(device, &inputs->all.items[inputs->all.count - 1].tensor) : SURD_OK;
}

static surd_status load_named(input_set *inputs, const input_option *given, bool needs_data,
                              surd_device *device) {
    input in = {.name = given->name};
    SD_TRY(read_bare_shape(given->source, &inputs->arena, &in));
    if (in.shape && needs_data)
        return sd_fail(SURD_E_ARGUMENT,
                       "a shape without data is only for show; try 'ones(%.200s, %s)'", in.shape,
                       surd_dtype_name(in.dtype));
    if (!in.shape) in.tensor = load_source(given->source, &inputs->arena);
    return in.shape || in.tensor ? add_input(inputs, in, device) : sd_failure();
}

static bool is_named(const command_line *line, const char *name) {
    for (size_t i = 0; i < line->inputs.count; i++)
        if (strcmp(line->inputs.items[i].name, name) == 0) return true;
    return false;
}

static surd_status load_weights(input_set *inputs, const command_line *line, surd_archive *archive,
                                surd_device *device) {
    if (!archive) return sd_failure();
    if (!surd_archive_name(archive, 0))
        return sd_fail(SURD_E_FORMAT, "%.400s: an .npy file has no names; give it as NAME=FILE",
                       line->weights);
    const char *name;
    for (size_t i = 0; (name = surd_archive_name(archive, i)) != NULL; i++) {
        if (is_named(line, name)) continue;
        input in = {.name = sd_arena_string(&inputs->arena, name, strlen(name))};
        if (in.name) in.tensor = surd_archive_read(archive, name);
        if (!in.tensor) return sd_failure();
        SD_TRY(add_input(inputs, in, device));
    }
    return SURD_OK;
}

surd_status inputs_load(input_set *inputs, const command_line *line, surd_device *device) {
    for (size_t i = 0; i < line->inputs.count; i++) {
        const input_option *given = &line->inputs.items[i];
        surd_status status = load_named(inputs, given, line->command != COMMAND_SHOW, device);
        if (status != SURD_OK)
            return sd_fail(status, "input %.64s: %s", given->name, surd_last_error());
    }
    if (!line->weights) return SURD_OK;
    surd_archive *archive = surd_archive_open(line->weights);
    surd_status status = load_weights(inputs, line, archive, device);
    surd_archive_free(archive);
    return status == SURD_OK ? SURD_OK : sd_fail(status, "--weights: %s", surd_last_error());
}

void inputs_free(input_set *inputs) {
    for (size_t i = 0; i < inputs->all.count; i++) surd_tensor_free(inputs->all.items[i].tensor);
    sd_free(inputs->all.items);
    sd_arena_free(&inputs->arena);
}
