#include "job.h"

#include "internal.h"
#include "json.h"

#include <stdio.h>
#include <string.h>
#include <surd/text.h>

surd_status job_load(job *work) {
    const command_line *line = work->line;
    SD_TRY(command_line_options(line, &work->options));
    const char *absence = line->onednn ? surd_internal_onednn_absence() : NULL;
    if (absence) fprintf(stderr, "surd: going on without oneDNN: %s\n", absence);
    SD_TRY(program_text_read(line->program, &work->text));
    if (line->then) SD_TRY(program_text_read(line->then, &work->then));
    return inputs_load(&work->inputs, line, work->options.device);
}

static surd_value *declare(surd_graph *graph, const input *in) {
    if (!in->tensor) return surd_input(graph, in->name, in->dtype, in->shape);
    return surd_input_sized(graph, in->name, surd_tensor_dtype(in->tensor),
                            surd_tensor_rank(in->tensor), surd_tensor_shape(in->tensor));
}

static const char *output_name(const command_line *line, const surd_scope *scope, size_t index) {
    if (!line->outputs.count) return surd_scope_returned(scope, index);
    return index < line->outputs.count ? line->outputs.items[index] : NULL;
}

static surd_status parse(const job *work, surd_scope *scope) {
    const command_line *line = work->line;
    surd_parse_options options = {.size = sizeof options,
                                  .origin = work->text.path,
                                  .partial = line->outputs.count || line->then};
    SD_TRY(surd_scope_parse(scope, work->text.text, &options));
    if (line->then) {
        options.origin = work->then.path ? work->then.path : "--then";
        options.partial = line->outputs.count > 0;
        SD_TRY(surd_scope_parse(scope, work->then.text, &options));
    }
    if (!output_name(line, scope, 0))
        return sd_fail(SURD_E_SYNTAX, "the program returns nothing; end it with 'return', an "
                                      "expression or an assignment, or give --outputs");
    const char *name;
    for (size_t i = 0; (name = output_name(line, scope, i)) != NULL; i++)
        SD_TRY(surd_output(name, surd_scope_value(scope, name)));
    return SURD_OK;
}

surd_status job_build(job *work) {
    work->graph = surd_graph_new();
    for (size_t i = 0; i < work->inputs.all.count; i++)
        if (!declare(work->graph, &work->inputs.all.items[i])) return sd_failure();
    surd_scope *scope = surd_scope_new(work->graph);
    surd_status status = parse(work, scope);
    surd_scope_free(scope);
    return status;
}

/* False if an extent is symbolic. */
static bool declared_shape(const job *work, const input *in, sd_shape *shape) {
    const surd_value *value = surd_graph_find(work->graph, in->name);
    *shape = (sd_shape){.rank = surd_value_rank(value)};
    for (int axis = 0; axis < shape->rank; axis++) {
        shape->dims[axis] = surd_value_dim(value, axis);
        if (shape->dims[axis] < 0) return false;
    }
    return true;
}

const char *job_symbolic_input(const job *work) {
    sd_shape shape;
    for (size_t i = 0; i < work->inputs.all.count; i++)
        if (!declared_shape(work, &work->inputs.all.items[i], &shape))
            return work->inputs.all.items[i].name;
    return NULL;
}

surd_status job_prepare(job *work) {
    work->program = surd_compile(work->graph, &work->options);
    work->run = surd_run_new(work->program);
    if (!work->run) return sd_failure();
    for (size_t i = 0; i < work->inputs.all.count; i++) {
        input *in = &work->inputs.all.items[i];
        sd_shape shape;
        if (!in->tensor && declared_shape(work, in, &shape))
            in->tensor =
                surd_tensor_new(work->options.device, in->dtype, (int)shape.rank, shape.dims);
        SD_TRY(surd_bind(work->run, in->name, in->tensor));
    }
    return surd_prepare(work->run);
}

surd_status job_report(const job *work, json_t *report) {
    const char *device = surd_device_name(work->options.device);
    SD_TRY(report_set(report, "backend", json_stringn(device, strcspn(device, ":"))));
    SD_TRY(report_set(report, "device", json_string(device)));
    SD_TRY(report_set(report, "isa", json_string(surd_cpu_isa())));
    SD_TRY(report_set(report, "threads", json_integer(work->options.threads)));
    SD_TRY(report_set(report, "kernels", json_integer((json_int_t)surd_run_kernels(work->run))));
    json_t *engines = json_array();
    SD_TRY(report_set(report, "engines", engines));
    const char *engine;
    for (size_t i = 0; (engine = surd_run_engine(work->run, i)) != NULL; i++)
        SD_TRY(report_append(engines, json_string(engine)));
    return report_set(report, "workspace_bytes",
                      json_integer((json_int_t)surd_run_workspace_bytes(work->run)));
}

void job_free(job *work) {
    surd_run_free(work->run);
    surd_program_free(work->program);
    surd_graph_free(work->graph);
    inputs_free(&work->inputs);
    sd_free(work->text.text);
    sd_free(work->then.text);
}
