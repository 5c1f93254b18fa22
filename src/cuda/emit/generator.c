#include "cuda/emit/generator.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void sd_code_line(sd_code *code, const char *format, ...) {
    char line[4 * sizeof(sd_phrase)];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    size_t length = strlen(line);
    code->depth -= line[0] == '}';
    sd_string_printf(&code->string, "%*s%s\n", 2 * (code->depth + 1), "", line);
    code->depth += length && line[length - 1] == '{';
}

sd_phrase sd_phrase_of(const char *format, ...) {
    sd_phrase phrase;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(phrase.s, sizeof phrase.s, format, args);
    va_end(args);
    return phrase;
}

int64_t sd_gen_scratch(sd_generator *g, int64_t bytes) {
    int64_t offset = (int64_t)g->scratch_bytes;
    g->scratch_bytes += sd_align((size_t)bytes);
    return offset;
}

sd_phrase sd_gen_argument(int index, int count) {
    return sd_phrase_of(count > SD_CUDA_MAX_ARGUMENTS ? "((char **)a.p[0])[%d]" : "a.p[%d]", index);
}

typedef struct {
    const char *text; /* all of it but its name */
    int index;
} known_kernel;

static const known_kernel *define_kernel(sd_generator *g, const char *text) {
    sd_cuda_module *module = g->module;
    known_kernel fresh = {sd_arena_string(&g->arena, text, strlen(text)),
                          (int)module->kernels.count};
    sd_phrase name = sd_phrase_of("k%d", fresh.index);
    const char *kept_name = sd_arena_string(&module->arena, name.s, strlen(name.s));
    known_kernel *kernel = sd_arena_copy(&g->arena, &fresh, 1, sizeof fresh);
    if (!fresh.text || !kept_name || !kernel || !SD_PUSH(&module->kernels, kept_name) ||
        !sd_table_add_named(&g->known_kernels, kernel))
        return NULL;
    const char *parameters = strchr(text, ')') + 1;
    sd_string_printf(&g->kernels, "\nextern \"C\" __global__ void %.*s %s%s",
                     (int)(parameters - text), text, name.s, parameters);
    return kernel;
}

static bool add_launch(sd_generator *g, sd_code *body, sd_cuda_launch launch) {
    char *statements = sd_string_finish(&body->string);
    if (!statements) return false;
    sd_string whole = {0};
    sd_string_printf(&whole, "__launch_bounds__(%u%s)(const pointers<%d> a) {\n%s}\n", launch.block,
                     body->needs_registers ? ", 1" : "", launch.argument_count, statements);
    sd_free(statements);
    char *text = sd_string_finish(&whole);
    if (!text) return false;
    const known_kernel *kernel = sd_table_find_named(&g->known_kernels, text);
    if (!kernel) kernel = define_kernel(g, text);
    sd_free(text);
    if (!kernel) return false;
    launch.kernel = kernel->index;
    launch.arguments = sd_arena_copy(&g->module->arena, launch.arguments,
                                     (size_t)launch.argument_count, sizeof *launch.arguments);
    return launch.arguments && SD_PUSH(&g->launches, launch);
}

/* Has small kernels write the addresses into the scratch, as many at a time as they can take. */
static bool fill_table(sd_generator *g, sd_cuda_argument table, const sd_cuda_launch *launch) {
    sd_cuda_argument *arguments =
        sd_arena_alloc(&g->step_arena, SD_CUDA_MAX_ARGUMENTS, sizeof *arguments);
    if (!arguments) return false;
    for (int done = 0; done < launch->argument_count;) {
        int count = (int)sd_min(launch->argument_count - done, SD_CUDA_MAX_ARGUMENTS - 1);
        arguments[0] =
            (sd_cuda_argument){table.buffer, table.offset + done * (int64_t)sizeof(void *)};
        memcpy(arguments + 1, launch->arguments + done, (size_t)count * sizeof *arguments);
        sd_code body = {0};
        sd_code_line(&body, "if (threadIdx.x) return;");
        sd_code_line(&body, "#pragma unroll");
        sd_code_line(&body, "for (int i = 0; i < %d; i++) ((char **)a.p[0])[i] = a.p[i + 1];",
                     count);
        sd_cuda_launch fill = {
            .grid = 1, .block = 32, .arguments = arguments, .argument_count = count + 1};
        if (!add_launch(g, &body, fill)) return false;
        done += count;
    }
    return true;
}

bool sd_gen_launch(sd_generator *g, sd_code *body, sd_cuda_launch launch) {
    if (launch.argument_count <= SD_CUDA_MAX_ARGUMENTS) return add_launch(g, body, launch);
    sd_cuda_argument table = {SD_CUDA_SCRATCH,
                              sd_gen_scratch(g, launch.argument_count * (int64_t)sizeof(void *))};
    if (!fill_table(g, table, &launch)) {
        sd_free(body->string.text.items);
        return false;
    }
    launch.arguments = &table;
    launch.argument_count = 1;
    return add_launch(g, body, launch);
}
