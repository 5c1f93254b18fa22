#define _POSIX_C_SOURCE 200809L

#include "inputs.h"

#include "base/dtype.h"
#include "internal.h"
#include "process.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

static void close_archive(input_set *inputs) {
    surd_archive_free(inputs->archive);
    inputs->archive = NULL;
}

static surd_tensor *load_file(input_set *inputs, input *in, const char *path, const char *key) {
    bool is_new = !inputs->archive || strcmp(inputs->archive_path, path) != 0;
    if (is_new) {
        close_archive(inputs);
        inputs->archive = surd_archive_open(path);
    }
    in->path = inputs->archive_path = path;
    surd_tensor *tensor = surd_archive_read(inputs->archive, key);
    int64_t dropped = tensor && is_new ? surd_archive_dropped_rows(inputs->archive) : 0;
    if (dropped)
        note("%s: leaving out %" PRId64 " row%s with missing cells", path, dropped,
             dropped == 1 ? "" : "s");
    return tensor;
}

/* FILE, FILE:key or a literal. A file's name may hold colons itself. */
static surd_tensor *load_source(input_set *inputs, input *in, const char *source) {
    if (is_plain_literal(source)) return load_literal(source);
    if (strcmp(source, "-") == 0) return load_file(inputs, in, "/dev/stdin", NULL);
    if (is_file(source)) return load_file(inputs, in, source, NULL);
    for (const char *colon = source; (colon = strchr(colon, ':')) != NULL; colon++) {
        const char *path = sd_arena_string(&inputs->arena, source, (size_t)(colon - source));
        if (!path) return NULL;
        if (is_file(path)) return load_file(inputs, in, path, colon + 1);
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

/* Takes over the input's tensor. */
static surd_status add_input(input_set *inputs, input in) {
    if (SD_PUSH(&inputs->all, in)) return SURD_OK;
    surd_tensor_free(in.tensor);
    return SURD_E_MEMORY;
}

static surd_status load_named(input_set *inputs, const input_option *given, command_kind command) {
    input in = {.name = given->name};
    SD_TRY(read_bare_shape(given->source, &inputs->arena, &in));
    if (in.shape && command != COMMAND_SHOW)
        return sd_fail(SURD_E_ARGUMENT,
                       "a shape without data is only for show; try 'ones(%.200s, %s)'", in.shape,
                       surd_dtype_name(in.dtype));
    if (!in.shape) in.tensor = load_source(inputs, &in, given->source);
    if (command == COMMAND_TRAIN && in.path && surd_tensor_rank(in.tensor) > 0)
        in.use = INPUT_BATCHED;
    return in.shape || in.tensor ? add_input(inputs, in) : sd_failure();
}

surd_status inputs_load(input_set *inputs, const input_options *given, command_kind command) {
    for (size_t i = 0; i < given->count; i++) {
        surd_status status = load_named(inputs, &given->items[i], command);
        if (status != SURD_OK)
            return sd_fail(status, "input %.64s: %s", given->items[i].name, surd_last_error());
    }
    close_archive(inputs);
    return SURD_OK;
}

input *inputs_find(const input_set *inputs, const char *name) {
    for (size_t i = 0; i < inputs->all.count; i++)
        if (strcmp(inputs->all.items[i].name, name) == 0) return &inputs->all.items[i];
    return NULL;
}

static surd_status load_weights(input_set *inputs, const char *path) {
    surd_archive *archive = inputs->archive = surd_archive_open(path);
    if (!archive) return sd_failure();
    if (!surd_archive_name(archive, 0))
        return sd_fail(SURD_E_FORMAT, "%.400s: the file has no names; give it as NAME=FILE", path);
    const char *name;
    for (size_t i = 0; (name = surd_archive_name(archive, i)) != NULL; i++) {
        if (strncmp(name, SD_RESERVED, strlen(SD_RESERVED)) == 0 || inputs_find(inputs, name))
            continue;
        input in = {.name = sd_arena_string(&inputs->arena, name, strlen(name)),
                    .path = path,
                    .use = INPUT_WEIGHT};
        if (in.name) in.tensor = surd_archive_read(archive, name);
        if (!in.tensor) return sd_failure();
        SD_TRY(add_input(inputs, in));
    }
    return SURD_OK;
}

surd_status inputs_load_weights(input_set *inputs, const char *path) {
    surd_status status = load_weights(inputs, path);
    close_archive(inputs);
    return status == SURD_OK ? SURD_OK : sd_fail(status, "--weights: %s", surd_last_error());
}

void inputs_free(input_set *inputs) {
    for (size_t i = 0; i < inputs->all.count; i++) surd_tensor_free(inputs->all.items[i].tensor);
    close_archive(inputs);
    sd_free(inputs->all.items);
    sd_arena_free(&inputs->arena);
}

surd_status input_move(input *in, surd_device *device) {
    surd_tensor *old = in->tensor;
    if (!old || surd_tensor_device(old) == device) return SURD_OK;
    in->tensor = surd_tensor_new(device, surd_tensor_dtype(old), surd_tensor_rank(old),
                                 surd_tensor_shape(old));
    surd_status status = surd_tensor_copy(in->tensor, old, NULL);
    surd_tensor_free(old);
    return status;
}

surd_status input_convert(input *in, surd_dtype dtype) {
    surd_tensor *old = in->tensor;
    surd_dtype old_dtype = surd_tensor_dtype(old);
    if (old_dtype == dtype) return SURD_OK;
    surd_tensor *fresh =
        surd_tensor_new(NULL, dtype, surd_tensor_rank(old), surd_tensor_shape(old));
    if (!fresh) return sd_failure();
    char *to = surd_tensor_data(fresh), *from = surd_tensor_data(old);
    size_t size = surd_dtype_size(dtype), old_size = surd_dtype_size(old_dtype);
    for (size_t i = 0, count = (size_t)surd_tensor_count(old); i < count; i++)
        sd_convert(dtype, to + i * size, old_dtype, from + i * old_size);
    surd_tensor_free(old);
    in->tensor = fresh;
    return SURD_OK;
}

sd_shape input_shape(const input *in) {
    sd_shape shape = {.rank = surd_tensor_rank(in->tensor)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = surd_tensor_shape(in->tensor)[axis];
    return shape;
}

sd_text input_type(const input *in) {
    sd_shape shape = input_shape(in);
    sd_text text;
    snprintf(text.s, sizeof text.s, "%s %.200s", surd_dtype_name(surd_tensor_dtype(in->tensor)),
             sd_shape_text(&shape).s);
    return text;
}
