#include "model_file.h"

#include "base/string.h"
#include "import/import.h"

#include <string.h>

bool is_model_file(const char *argument) {
    return (has_extension(argument, ".onnx") || has_extension(argument, ".pb")) &&
           !strchr(argument, '\n');
}

static const surd_tensor *foresee(void *inputs, const char *name) {
    const input *in = inputs_find(inputs, name);
    return in && input_is_bound(in) ? in->tensor : NULL;
}

surd_import *model_file_import(const job *work, surd_graph *graph) {
    surd_import *import = surd_import_model(graph, work->model);
    if (!import) return NULL;
    import->foresee = foresee;
    import->foresee_context = (void *)&work->inputs;
    return import;
}

static surd_status fail_unknown_input(const surd_model *model, const char *given) {
    sd_string list = {0};
    const char *name;
    for (size_t i = 0; (name = surd_model_input(model, i)) != NULL; i++)
        sd_string_printf(&list, "%s'%.200s'", i ? ", " : "", name);
    char *text = sd_string_finish(&list);
    if (!text) return SURD_E_MEMORY;
    surd_internal_set_error(SURD_E_NAME, "the model has no input '%.200s'; it has %s", given,
                            *text ? text : "none");
    sd_free(text);
    return SURD_E_NAME;
}

static surd_status check_given(const job *work) {
    for (size_t i = 0; !work->line->then && i < work->line->inputs.count; i++) {
        const char *name = work->line->inputs.items[i].name;
        const sd_model_tensor *tensor = sd_model_find(work->model, name);
        bool is_computed = tensor && tensor->origin == SD_FROM_NODE &&
                           !work->model->nodes.items[tensor->index].is_default;
        if (!tensor || is_computed || strcmp(tensor->name, name) != 0)
            return fail_unknown_input(work->model, name);
    }
    return SURD_OK;
}

static surd_status add_lacking(job *work, const surd_program *program) {
    const char *name;
    for (size_t i = 0; (name = surd_model_input(work->model, i)) != NULL; i++) {
        if (inputs_find(&work->inputs, name) || !surd_program_needs(program, name)) continue;
        const surd_value *declared = surd_graph_find(work->graph, name);
        input in = {
            .name = name, .dtype = surd_value_dtype(declared), .shape = surd_value_shape(declared)};
        if (work->line->command != COMMAND_SHOW)
            return sd_fail(SURD_E_NAME,
                           "the model needs its input '%.200s', %s %s; give %.200s=FILE", name,
                           surd_dtype_name(in.dtype), in.shape, name);
        if (!in.shape || !SD_PUSH(&work->inputs.all, in)) return SURD_E_MEMORY;
    }
    return SURD_OK;
}

surd_status model_file_match_inputs(job *work) {
    SD_TRY(check_given(work));
    surd_program *program = surd_compile(work->graph, NULL);
    surd_status status = program ? add_lacking(work, program) : sd_failure();
    surd_program_free(program);
    return status;
}
