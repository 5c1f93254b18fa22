#include "inputs.h"

#include "base/dtype.h"
#include "files.h"
#include "internal.h"
#include "process.h"
#include "system/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <surd/text.h>

static bool is_file(const char *path) {
    sd_file_facts file = sd_path_facts(path);
    return file.kind == SD_PLAIN_FILE || file.kind == SD_STREAM;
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
    int cause = sd_path_facts(text).kind != SD_ABSENT ? EISDIR : errno;
    surd_internal_set_error(SURD_E_IO, "%.400s: cannot open: %s%s", text, strerror(cause),
                            strstr(text, ".np") ? "" : "; nor is it a number or a list");
    return NULL;
}

/* FILE or FILE:key; the path stays NULL for anything else. A file's name may hold colons itself. */
static surd_status find_file(const char *source, sd_arena *arena, input *in) {
    if (is_plain_literal(source)) return SURD_OK;
    if (strcmp(source, "-") == 0)
        in->path = "/dev/stdin";
    else if (is_file(source))
        in->path = source;
    for (const char *colon = source; !in->path && (colon = strchr(colon, ':')) != NULL; colon++) {
        const char *path = sd_arena_string(arena, source, (size_t)(colon - source));
        if (!path) return SURD_E_MEMORY;
        if (is_file(path)) *in = (input){.name = in->name, .path = path, .key = colon + 1};
    }
    return SURD_OK;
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
    if (!in.shape) SD_TRY(find_file(given->source, &inputs->arena, &in));
    if (!in.shape && !in.path) in.tensor = load_literal(given->source);
    return in.shape || in.path || in.tensor ? add_input(inputs, in) : sd_failure();
}

static surd_status blame_input(const char *name) {
    return sd_fail(sd_failure(), "input %.64s: %s", name, surd_last_error());
}

static bool is_from(const input *in, const char *path) {
    return in->path && path && (strcmp(in->path, path) == 0 || file_is_same(in->path, path));
}

/* After reading them together has failed, finds the input that is at fault. */
static surd_status blame_reading(surd_archive *archive, const input *first, const input *end) {
    for (const input *in = first; archive && in < end; in++) {
        surd_tensor *tensor;
        if (!is_from(in, first->path)) continue;
        if (surd_archive_read_together(archive, 1, &in->key, &tensor) != SURD_OK)
            return blame_input(in->name);
        surd_tensor_free(tensor);
    }
    return blame_input(first->name);
}

/* Reads all the inputs of one file at once, so that a table drops only the rows with a gap in them.
 * `keys` and `tensors` are room for the rest. */
static surd_status read_file(input *first, input *end, const char **keys, surd_tensor **tensors) {
    size_t count = 0;
    for (const input *in = first; in < end; in++)
        if (is_from(in, first->path)) keys[count++] = in->key;
    surd_archive *archive = surd_archive_open(first->path);
    surd_status status = surd_archive_read_together(archive, count, keys, tensors);
    if (status != SURD_OK) status = blame_reading(archive, first, end);
    size_t taken = 0;
    for (input *in = first; status == SURD_OK && taken < count && in < end; in++) {
        if (!is_from(in, first->path)) continue;
        in->tensor = tensors[taken++];
        in->dropped_rows = surd_archive_dropped_rows(archive);
    }
    surd_archive_free(archive);
    return status;
}

static surd_status read_files(input_set *inputs) {
    size_t count = inputs->all.count;
    const char **keys = sd_arena_alloc(&inputs->arena, count, sizeof *keys);
    surd_tensor **tensors = sd_arena_alloc(&inputs->arena, count, sizeof(surd_tensor *));
    if (!keys || !tensors) return SURD_E_MEMORY;
    for (size_t i = 0; i < count; i++) {
        input *in = &inputs->all.items[i];
        if (!in->path || in->tensor) continue;
        SD_TRY(read_file(in, inputs->all.items + count, keys, tensors));
        if (in->dropped_rows)
            note("%s: leaving out %" PRId64 " row%s with missing cells", in->path, in->dropped_rows,
                 in->dropped_rows == 1 ? "" : "s");
    }
    return SURD_OK;
}

static int64_t rows_in_file(const input *in) {
    return surd_tensor_shape(in->tensor)[0] + in->dropped_rows;
}

/* Another file's rows go with the table's if they are batched with them, or are as many. */
static surd_status check_rows_line_up(const input_set *inputs, const input *table) {
    for (size_t i = 0; table->dropped_rows && i < inputs->all.count; i++) {
        const input *in = &inputs->all.items[i];
        if (!in->path || is_from(in, table->path) || surd_tensor_rank(in->tensor) == 0) continue;
        if (in->use == INPUT_BATCHED || rows_in_file(in) == rows_in_file(table))
            return sd_fail(SURD_E_FORMAT,
                           "'%.64s' has lost rows, so it no longer lines up with '%.64s' from "
                           "%.200s; fill in the missing cells, or put both in one table",
                           table->name, in->name, in->path);
    }
    return SURD_OK;
}

surd_status inputs_load(input_set *inputs, const input_options *given, command_kind command) {
    for (size_t i = 0; i < given->count; i++)
        if (load_named(inputs, &given->items[i], command) != SURD_OK)
            return blame_input(given->items[i].name);
    SD_TRY(read_files(inputs));
    for (size_t i = 0; command == COMMAND_TRAIN && i < inputs->all.count; i++) {
        input *in = &inputs->all.items[i];
        if (in->path && surd_tensor_rank(in->tensor) > 0) in->use = INPUT_BATCHED;
    }
    for (size_t i = 0; i < inputs->all.count; i++)
        SD_TRY(check_rows_line_up(inputs, &inputs->all.items[i]));
    return SURD_OK;
}

static input *find_among(const input_set *inputs, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(inputs->all.items[i].name, name) == 0) return &inputs->all.items[i];
    return NULL;
}

input *inputs_find(const input_set *inputs, const char *name) {
    return find_among(inputs, inputs->all.count, name);
}

static surd_status load_weights(input_set *inputs, surd_archive *archive, const char *path) {
    if (!surd_archive_name(archive, 0))
        return sd_fail(SURD_E_FORMAT, "%.400s: the file has no names; give it as NAME=FILE", path);
    size_t given = inputs->all.count;
    const char *name;
    for (size_t i = 0; (name = surd_archive_name(archive, i)) != NULL; i++) {
        if (strncmp(name, SD_RESERVED, strlen(SD_RESERVED)) == 0 || find_among(inputs, given, name))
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
    surd_archive *archive = surd_archive_open(path);
    surd_status status = archive ? load_weights(inputs, archive, path) : sd_failure();
    surd_archive_free(archive);
    return status == SURD_OK ? SURD_OK : sd_fail(status, "--weights: %s", surd_last_error());
}

void inputs_free(input_set *inputs) {
    for (size_t i = 0; i < inputs->all.count; i++) surd_tensor_free(inputs->all.items[i].tensor);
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
