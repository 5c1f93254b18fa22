#include "base/options.h"
#include "cpu/pool.h"
#include "runtime/runtime.h"

enum { DEFAULT_PLAN_CACHE = 64 };

static surd_status read_options(const surd_options *given, surd_options *options) {
    SD_TRY(sd_read_options("compile", given, options, sizeof *options));
    if (options->threads < 0 || options->threads > SD_MAX_THREADS)
        return sd_fail(SURD_E_ARGUMENT, "compile: threads is %d, but must be between 0 and %d",
                       options->threads, SD_MAX_THREADS);
    if (options->plan_cache < 0) return sd_fail(SURD_E_ARGUMENT, "compile: plan_cache is negative");
    options->device = sd_device(options->device);
    if (!options->threads) options->threads = surd_group_threads(options->group);
    if (!options->plan_cache) options->plan_cache = DEFAULT_PLAN_CACHE;
    return SURD_OK;
}

static surd_status index_source(surd_program *program) {
    const sd_source *source = &program->source;
    if (source->node_count == 0)
        return sd_fail(SURD_E_ARGUMENT, "compile: the graph has no outputs and no updates%s",
                       source->graph->training && !program->options.training
                           ? "; is options.training meant to be set?"
                           : "");
    for (size_t i = 0; i < source->port_count; i++)
        if (!sd_table_add_named(i < source->input_count ? &program->inputs : &program->outputs,
                                &source->ports[i]))
            return SURD_E_MEMORY;
    for (size_t i = 0; i < source->dim_count; i++)
        program->has_deciding_inputs |= source->dims[i]->kind == SD_DIM_ELEMENT;
    return sd_find_needs(program);
}

surd_program *surd_compile(const surd_graph *graph, const surd_options *options) {
    return surd_internal_compile(graph, options, NULL);
}

surd_program *surd_internal_compile(const surd_graph *graph, const surd_options *options,
                                    const sd_selection *selection) {
    surd_options read;
    /* Every device needs the CPU's kernels, to fold constants. */
    if (sd_graph_status(graph) != SURD_OK || read_options(options, &read) != SURD_OK ||
        !surd_cpu_isa())
        return NULL;
    surd_program *program = sd_calloc(1, sizeof *program);
    if (!program) return NULL;
    atomic_init(&program->references, 1);
    program->options = read;
    surd_group_retain(read.group);
    if (sd_source_take(graph, selection, read.training != 0, &program->source) == SURD_OK &&
        index_source(program) == SURD_OK)
        return program;
    surd_program_free(program);
    return NULL;
}

void surd_program_free(surd_program *program) {
    if (!program || atomic_fetch_sub(&program->references, 1) > 1) return;
    for (size_t i = 0; i < program->cache.count; i++)
        sd_specialisation_free(program->cache.items[i]);
    sd_free(program->cache.items);
    sd_table_free(&program->inputs);
    sd_table_free(&program->outputs);
    sd_source_free(&program->source);
    surd_group_free(program->options.group);
    sd_free(program);
}

const char *surd_program_input(const surd_program *program, size_t index) {
    return program && index < program->source.input_count ? program->source.ports[index].name
                                                          : NULL;
}

const char *surd_program_output(const surd_program *program, size_t index) {
    if (!program || index >= program->source.port_count - program->source.input_count) return NULL;
    return program->source.ports[program->source.input_count + index].name;
}
