#include "job.h"

#include "internal.h"
#include "json.h"
#include "model_file.h"
#include "process.h"
#include "tuning.h"
#include "weights.h"

#include <stdio.h>
#include <string.h>
#include <surd/parallel.h>
#include <surd/text.h>

/* Its length is a symbol, so that a short last batch needs no other graph. */
static surd_value *declare_batched(const job *work, surd_graph *graph, const input *in) {
    char symbol[32] = "batch", text[sizeof symbol + sizeof(sd_text)];
    for (int i = 1; inputs_find(&work->inputs, symbol); i++)
        snprintf(symbol, sizeof symbol, "batch%d", i);
    sd_shape shape = input_shape(in);
    snprintf(text, sizeof text, "(%s%s", symbol, strchr(sd_shape_text(&shape).s, ','));
    return surd_input(graph, in->name, surd_tensor_dtype(in->tensor), text);
}

static surd_value *declare(const job *work, surd_graph *graph, const input *in) {
    if (!in->tensor) return surd_input(graph, in->name, in->dtype, in->shape);
    if (in->use == INPUT_BATCHED) return declare_batched(work, graph, in);
    return surd_input_sized(graph, in->name, surd_tensor_dtype(in->tensor),
                            surd_tensor_rank(in->tensor), surd_tensor_shape(in->tensor));
}

/* Declares the inputs whose use comes no later than `last`, and reads the programs. */
static surd_status parse(const job *work, surd_graph *graph, surd_scope *scope, input_use last,
                         bool partial) {
    for (size_t i = 0; i < work->inputs.all.count; i++) {
        const input *in = &work->inputs.all.items[i];
        if (in->use <= last && !declare(work, graph, in)) return sd_failure();
    }
    surd_parse_options options = {
        .size = sizeof options, .origin = work->text.path, .partial = partial || work->line->then};
    if (!work->model)
        SD_TRY(surd_scope_parse(scope, work->text.text, &options));
    else if (!model_file_import(work, graph))
        return sd_failure();
    if (!work->line->then) return SURD_OK;
    options.origin = work->then.path ? work->then.path : "--then";
    options.partial = partial;
    return surd_scope_parse(scope, work->then.text, &options);
}

/* A trial without the weights shows which of them the program declares itself. Should it fail, the
 * real reading says why. */
static void find_state(job *work) {
    surd_graph *graph = surd_graph_new();
    surd_scope *scope = surd_scope_new(graph);
    (void)parse(work, graph, scope, INPUT_BATCHED, true);
    for (size_t i = 0; i < work->inputs.all.count; i++) {
        input *in = &work->inputs.all.items[i];
        if (in->use == INPUT_WEIGHT && surd_graph_role(graph, in->name) != SURD_ROLE_NONE)
            in->use = INPUT_STATE;
    }
    surd_scope_free(scope);
    surd_graph_free(graph);
}

surd_status job_load(job *work) {
    const command_line *line = work->line;
    SD_TRY(command_line_options(line, &work->options));
    const char *absence = line->onednn ? surd_internal_onednn_absence() : NULL;
    if (absence) note("going on without oneDNN: %s", absence);
    if (is_model_file(line->program)) {
        work->model = surd_model_open(line->program);
        if (!work->model) return sd_failure();
    } else {
        SD_TRY(program_text_read(line->program, &work->text));
    }
    if (line->then) SD_TRY(program_text_read(line->then, &work->then));
    SD_TRY(inputs_load(&work->inputs, &line->inputs, line->command));
    if (line->weights) SD_TRY(inputs_load_weights(&work->inputs, line->weights));
    SD_TRY(tuning_load(work));
    if (line->weights) find_state(work);
    for (size_t i = 0; i < work->inputs.all.count; i++) {
        input *in = &work->inputs.all.items[i];
        if (input_is_bound(in)) SD_TRY(input_move(in, work->options.device));
    }
    return SURD_OK;
}

static const char *output_name(const job *work, const surd_scope *scope, size_t index) {
    const command_line *line = work->line;
    if (!line->outputs.count && work->model && !line->then)
        return surd_model_output(work->model, index);
    if (!line->outputs.count) return surd_scope_returned(scope, index);
    return index < line->outputs.count ? line->outputs.items[index] : NULL;
}

static surd_status declare_outputs(job *work, surd_scope *scope) {
    if (!output_name(work, scope, 0))
        return sd_fail(SURD_E_SYNTAX, "the program returns nothing; end it with 'return', an "
                                      "expression or an assignment, or give --outputs");
    const char *name;
    for (size_t i = 0; (name = output_name(work, scope, i)) != NULL; i++) {
        surd_metric output = {sd_arena_string(&work->inputs.arena, name, strlen(name)),
                              surd_scope_value(scope, name)};
        SD_TRY(surd_output(name, output.value));
        if (!output.name || !SD_PUSH(&work->outputs, output)) return SURD_E_MEMORY;
    }
    return SURD_OK;
}

surd_status job_build(job *work) {
    work->graph = surd_graph_new();
    surd_scope *scope = surd_scope_new(work->graph);
    surd_status status = parse(work, work->graph, scope, INPUT_WEIGHT, work->line->outputs.count);
    if (status == SURD_OK) status = declare_outputs(work, scope);
    if (status == SURD_OK && work->model) status = model_file_match_inputs(work);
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
        if (work->inputs.all.items[i].shape &&
            !declared_shape(work, &work->inputs.all.items[i], &shape))
            return work->inputs.all.items[i].name;
    return NULL;
}

static surd_status bind_inputs(job *work) {
    for (size_t i = 0; i < work->inputs.all.count; i++) {
        input *in = &work->inputs.all.items[i];
        if (!input_is_bound(in)) continue;
        sd_shape shape;
        if (!in->tensor && declared_shape(work, in, &shape))
            in->tensor =
                surd_tensor_new(work->options.device, in->dtype, (int)shape.rank, shape.dims);
        SD_TRY(work->trainer ? surd_trainer_bind(work->trainer, in->name, in->tensor)
                             : surd_bind(work->run, in->name, in->tensor));
    }
    return SURD_OK;
}

surd_status job_prepare(job *work) {
    work->program = surd_compile(work->graph, &work->options);
    work->run = surd_run_new(work->program);
    if (!work->run) return sd_failure();
    SD_TRY(weights_store(work));
    SD_TRY(weights_check_for_eval(work));
    SD_TRY(surd_store_init(work->store, work->graph));
    SD_TRY(surd_store_bind(work->store, work->run));
    SD_TRY(bind_inputs(work));
    return surd_prepare(work->run);
}

static surd_status check_metrics(const job *work) {
    for (size_t i = 1; i < work->outputs.count; i++)
        if (strcmp(work->outputs.items[i].name, "loss") == 0)
            return sd_fail(SURD_E_NAME,
                           "'loss' is not the first value returned, which is '%.64s'; return it "
                           "first, or give it another name if it is a metric",
                           work->outputs.items[0].name);
    return SURD_OK;
}

static const char *find_updated(const job *work, surd_role role) {
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(work->graph, i)) != NULL; i++)
        if (surd_graph_role(work->graph, name) == role &&
            surd_internal_inspect(surd_graph_find(work->graph, name)).update)
            return name;
    return NULL;
}

static surd_status freeze(const job *work, const char *patterns) {
    if (tuning_freeze(work, patterns) != SURD_OK)
        return sd_fail(sd_failure(), "--%s", surd_last_error());
    const char *name = find_updated(work, SURD_ROLE_FROZEN);
    if (!name) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "--freeze: the program updates '%.200s' itself", name);
}

/* The options cannot reach a parameter that the program updates itself. */
static surd_status check_own_updates(const job *work, const train_options *settings) {
    const char *option = train_options_first(settings, true);
    if (!option || work->line->command != COMMAND_TRAIN) return SURD_OK;
    /* This fails only if the trainer's optimizer has nothing to train. */
    if (surd_trainer_set_lr(work->trainer, settings->optimizer.lr) != SURD_OK)
        return sd_fail(SURD_E_ARGUMENT,
                       "%s would have no effect, as the program has its own optimizer; change the "
                       "setting there",
                       option);
    const char *name = find_updated(work, SURD_ROLE_PARAM);
    if (name)
        note("%s does not reach the parameters that the program updates itself, such as '%.200s'",
             option, name);
    return SURD_OK;
}

/* A user of the command called no such function. */
static surd_status fail_without(const char *prefix) {
    const char *message = surd_last_error();
    size_t skipped = strncmp(message, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0;
    return sd_fail(sd_failure(), "%s", message + skipped);
}

surd_status job_make_trainer(job *work, const train_options *settings) {
    const char *warning;
    for (size_t i = 0; (warning = surd_graph_warning(work->graph, i)) != NULL; i++)
        note("warning: %s", warning);
    if (settings->freeze) SD_TRY(freeze(work, settings->freeze));
    SD_TRY(check_metrics(work));
    SD_TRY(weights_store(work));
    SD_TRY(weights_check_for_train(work));
    surd_trainer_options options = {.size = sizeof options,
                                    .optimizer = &settings->optimizer,
                                    .schedule = &settings->schedule,
                                    .metrics = work->outputs.items + 1,
                                    .metric_count = work->outputs.count - 1,
                                    .compile = &work->options};
    work->trainer = surd_trainer_new(work->outputs.items[0].value, work->store, &options);
    if (!work->trainer) return fail_without("trainer_new: ");
    SD_TRY(check_own_updates(work, settings));
    return bind_inputs(work);
}

surd_status job_report(const job *work, const surd_run *run, json_t *report) {
    const char *device = surd_device_name(work->options.device);
    SD_TRY(report_set(report, "backend", json_stringn(device, strcspn(device, ":"))));
    SD_TRY(report_set(report, "device", json_string(device)));
    SD_TRY(report_set(report, "isa", json_string(surd_cpu_isa())));
    SD_TRY(report_set(report, "threads", json_integer(work->options.threads)));
    SD_TRY(report_set(report, "ranks", json_integer(surd_group_size(work->options.group))));
    SD_TRY(report_set(report, "kernels", json_integer((json_int_t)surd_run_kernels(run))));
    json_t *engines = json_array();
    SD_TRY(report_set(report, "engines", engines));
    const char *engine;
    for (size_t i = 0; (engine = surd_run_engine(run, i)) != NULL; i++)
        SD_TRY(report_append(engines, json_string(engine)));
    return report_set(report, "workspace_bytes",
                      json_integer((json_int_t)surd_run_workspace_bytes(run)));
}

void job_free(job *work) {
    surd_trainer_free(work->trainer);
    surd_run_free(work->run);
    surd_store_free(work->store);
    sd_free(work->outputs.items);
    surd_program_free(work->program);
    surd_graph_free(work->graph);
    surd_model_free(work->model);
    inputs_free(&work->inputs);
    sd_free(work->text.text);
    sd_free(work->then.text);
}
