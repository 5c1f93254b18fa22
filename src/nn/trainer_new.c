/* Making a trainer: its values, its programs and their bindings. */
#include "base/dtype.h"
#include "base/options.h"
#include "nn/optimizer.h"
#include "nn/trainer.h"

#include <math.h>
#include <string.h>

typedef struct {
    surd_trainer *trainer;
    surd_graph *graph;
    surd_trainer_options options;
    sd_update_list *updates; /* of the step */
} maker;

static surd_status check_metric(const maker *m, size_t index) {
    const surd_metric *metric = &m->options.metrics[index];
    if (!metric->name || !*metric->name || surd_value_graph(metric->value) != m->graph)
        return sd_fail(SURD_E_ARGUMENT,
                       "trainer_new: metric %zu needs a name, and a value of the "
                       "loss's graph",
                       index);
    bool is_taken = strcmp(metric->name, "loss") == 0 ||
                    strncmp(metric->name, SD_RESERVED, strlen(SD_RESERVED)) == 0;
    for (size_t i = 0; i < index; i++)
        is_taken |= strcmp(metric->name, m->options.metrics[i].name) == 0;
    if (!is_taken) return SURD_OK;
    return sd_fail(SURD_E_NAME, "trainer_new: the name '%.200s' is taken", metric->name);
}

static surd_status keep_text(surd_trainer *t, const char **text) {
    if (!*text) return SURD_OK;
    *text = sd_arena_string(&t->arena, *text, strlen(*text));
    return *text ? SURD_OK : SURD_E_MEMORY;
}

/* What can be refused here leaves the graph usable. */
static surd_status read_options(maker *m, const surd_trainer_options *given) {
    surd_trainer_options *options = &m->options;
    surd_options *compile = &m->trainer->options;
    surd_device *device = surd_store_device(m->trainer->store);
    SD_TRY(sd_read_options("trainer_new", given, options, sizeof *options));
    SD_TRY(sd_read_options("trainer_new", options->compile, compile, sizeof *compile));
    if (compile->device && compile->device != device)
        return sd_fail(SURD_E_DEVICE, "trainer_new: the options say %s, but the store is on %s",
                       surd_device_name(compile->device), surd_device_name(device));
    compile->size = sizeof *compile;
    compile->device = device;
    compile->training = 1;
    SD_TRY(sd_read_optimizer(options->optimizer, &m->trainer->optimizer));
    SD_TRY(sd_check_schedule(options->schedule));
    SD_TRY(sd_read_options("trainer_new", options->schedule, &m->trainer->schedule,
                           sizeof(surd_schedule)));
    SD_TRY(keep_text(m->trainer, &m->trainer->schedule.name));
    SD_TRY(keep_text(m->trainer, &m->trainer->optimizer.no_decay));
    if (options->metric_count && !options->metrics)
        return sd_fail(SURD_E_ARGUMENT, "trainer_new: the metrics are NULL");
    for (size_t i = 0; i < options->metric_count; i++) SD_TRY(check_metric(m, i));
    if (options->weight && surd_value_graph(options->weight) != m->graph)
        return sd_fail(SURD_E_ARGUMENT, "trainer_new: the weight is of another graph");
    return SURD_OK;
}

static surd_status add_suspect(const maker *m, surd_value *value, const char *what,
                               const char *name) {
    return SD_PUSH(&m->trainer->suspects, (sd_suspect){value, what, name}) ? SURD_OK
                                                                           : SURD_E_MEMORY;
}

static surd_status append(sd_update_list *list, const sd_updates *updates) {
    for (size_t i = 0; i < updates->count; i++)
        if (!SD_PUSH(list, updates->items[i])) return SURD_E_MEMORY;
    return SURD_OK;
}

static bool is_trained_by(const sd_descent *descent, const surd_value *param) {
    for (; descent; descent = descent->earlier)
        for (size_t i = 0; i < descent->count; i++)
            if (descent->params[i] == param) return true;
    return false;
}

/* A parameter that is updated by a formula of the user's has no gradient to check. */
static surd_status take_own_updates(maker *m, const sd_descent *descents, bool *trains) {
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(m->graph, i)) != NULL; i++) {
        surd_value *state = surd_graph_find(m->graph, name);
        surd_value *update = surd_internal_inspect(state).update;
        if (!update) continue;
        surd_role role = surd_graph_role(m->graph, name);
        bool has_optimizer = is_trained_by(descents, state);
        if (has_optimizer && role == SURD_ROLE_FROZEN) continue;
        if (!SD_PUSH(m->updates, (sd_update){state, update})) return SURD_E_MEMORY;
        *trains |= has_optimizer || role != SURD_ROLE_STATE;
        if (!has_optimizer && role != SURD_ROLE_STATE)
            SD_TRY(add_suspect(m, update, "the new", name));
    }
    return SURD_OK;
}

static surd_status take_descent(maker *m, const sd_descent *descent) {
    for (size_t i = 0; i < descent->count; i++)
        SD_TRY(add_suspect(m, descent->grads[i], "the gradient of",
                           surd_internal_inspect(descent->params[i]).name));
    SD_TRY(add_suspect(m, descent->lr, "the learning rate", NULL));
    return append(&m->trainer->updates[SD_RUN_FLUSH], &descent->flush);
}

static surd_value *lr_input(surd_graph *graph) {
    surd_value *lr = surd_graph_find(graph, SD_LR_INPUT);
    return lr ? lr : surd_input(graph, SD_LR_INPUT, SURD_F64, "()");
}

/* Gathers the updates and the suspects, and gives the learning rate. */
static surd_status add_optimizer(maker *m, surd_value *loss, surd_value *weight, surd_value **lr) {
    sd_descent_request request = {&m->trainer->optimizer, lr_input(m->graph), m->options.schedule,
                                  weight};
    const sd_descent *descent = sd_descend(loss, &request);
    if (!descent) return surd_internal_graph_status(m->graph);
    bool trains = descent->count > 0;
    SD_TRY(add_suspect(m, loss, "the loss", NULL));
    SD_TRY(add_suspect(m, weight, "the batch's weight", NULL));
    SD_TRY(take_own_updates(m, descent->earlier, &trains));
    if (!trains) return sd_fail(SURD_E_ARGUMENT, "trainer_new: " SD_NOTHING_TO_TRAIN);
    SD_TRY(append(m->updates, &descent->updates));
    m->trainer->has_optimizer = descent->count > 0;
    if (!descent->lr) descent = descent->earlier;
    *lr = descent->lr;
    for (; descent; descent = descent->earlier) SD_TRY(take_descent(m, descent));
    return SURD_OK;
}

/* Zero times a number is zero, but times NaN or infinity it is NaN. */
static surd_value *check_of(const surd_trainer *trainer) {
    surd_value *check = NULL;
    for (size_t i = 0; i < trainer->suspects.count; i++) {
        surd_value *value = trainer->suspects.items[i].value;
        if (sd_is_half(surd_value_dtype(value))) value = surd_astype(value, SURD_F32);
        surd_value *zero = sd_nn_cast(surd_sum_all(sd_nn_scale(value, 0)), SURD_F64);
        check = i ? surd_add(check, zero) : zero;
    }
    return check;
}

static surd_status name_results(const maker *m) {
    surd_trainer *t = m->trainer;
    t->result_count = SD_RESULT_LOSS + 1 + m->options.metric_count;
    t->outputs = sd_arena_alloc(&t->arena, t->result_count, sizeof *t->outputs);
    t->latest = sd_arena_alloc(&t->arena, t->result_count, sizeof(double));
    t->sums = sd_arena_alloc(&t->arena, t->result_count, sizeof(double));
    if (!t->outputs || !t->latest || !t->sums) return SURD_E_MEMORY;
    for (size_t i = 0; i < t->result_count; i++) t->latest[i] = NAN;
    t->outputs[SD_RESULT_CHECK].name = SD_RESERVED "check";
    t->outputs[SD_RESULT_LR].name = SD_RESERVED "lr";
    t->outputs[SD_RESULT_WEIGHT].name = SD_RESERVED "weight";
    t->outputs[SD_RESULT_LOSS].name = "loss";
    for (size_t i = 0; i < m->options.metric_count; i++) {
        const surd_metric *metric = &m->options.metrics[i];
        sd_output *output = &t->outputs[SD_RESULT_LOSS + 1 + i];
        output->name = sd_arena_string(&t->arena, metric->name, strlen(metric->name));
        output->value = surd_mean_all(surd_astype(metric->value, SURD_F64));
        if (!output->name) return SURD_E_MEMORY;
    }
    return SURD_OK;
}

static surd_status build_values(maker *m, surd_value *loss) {
    SD_TRY(name_results(m));
    sd_output *outputs = m->trainer->outputs;
    loss = sd_as_scalar("the loss", loss);
    surd_value *batch = sd_batch_input(m->graph, 1, &loss);
    m->trainer->declared_rows = surd_value_dim(batch, 0);
    surd_value *weight = m->options.weight
                             ? surd_astype(sd_as_scalar("the weight", m->options.weight), SURD_F64)
                             : sd_batch_size(m->graph, batch);
    SD_TRY(surd_internal_graph_status(m->graph));
    SD_TRY(add_optimizer(m, loss, weight, &outputs[SD_RESULT_LR].value));
    surd_value *check = check_of(m->trainer), *is_finite = surd_equal(check, check);
    for (size_t i = 0; i < m->updates->count; i++) {
        sd_update *u = &m->updates->items[i];
        u->value = surd_where(is_finite, u->value, u->state);
    }
    outputs[SD_RESULT_CHECK].value = check;
    outputs[SD_RESULT_WEIGHT].value = weight;
    outputs[SD_RESULT_LOSS].value = sd_nn_cast(loss, SURD_F64);
    return surd_internal_graph_status(m->graph);
}

static surd_status bind_results(const surd_trainer *t, surd_run *run, size_t first) {
    for (size_t i = first; i < t->result_count; i++) {
        double *at = (double *)surd_tensor_data(t->results) + i;
        surd_tensor *element = surd_tensor_wrap(t->options.device, at, SURD_F64, 0, NULL, NULL);
        surd_status status = surd_bind_output(run, t->outputs[i].name, element);
        surd_tensor_free(element);
        SD_TRY(status);
    }
    return SURD_OK;
}

static surd_status start_run(const surd_trainer *t, sd_trainer_run which, surd_options options,
                             surd_run **run) {
    size_t first_results[] = {0, SD_RESULT_WEIGHT, t->result_count}, first = first_results[which];
    sd_selection selection = {.outputs = t->outputs + first,
                              .output_count = t->result_count - first,
                              .updates = t->updates[which].items,
                              .update_count = t->updates[which].count};
    options.training = which != SD_RUN_EVALUATION;
    surd_program *program = surd_internal_compile(t->graph, &options, &selection);
    *run = surd_run_new(program);
    surd_program_free(program);
    if (!*run) return sd_failure();
    SD_TRY(surd_store_bind(t->store, *run));
    return bind_results(t, *run, first);
}

surd_status sd_start_runs(const surd_trainer *trainer, const surd_options *options,
                          surd_run **runs) {
    for (int which = 0; which < SD_RUN_COUNT; which++)
        if (which != SD_RUN_FLUSH || trainer->updates[which].count)
            SD_TRY(start_run(trainer, (sd_trainer_run)which, *options, &runs[which]));
    return SURD_OK;
}

static surd_status list_inputs(surd_trainer *t) {
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(t->graph, i)) != NULL; i++)
        if (surd_graph_role(t->graph, name) == SURD_ROLE_INPUT &&
            !SD_PUSH(&t->inputs, (sd_trainer_input){.name = name}))
            return SURD_E_MEMORY;
    return SURD_OK;
}

static surd_status make(maker *m, surd_value *loss, const surd_trainer_options *options) {
    surd_trainer *t = m->trainer;
    SD_TRY(read_options(m, options));
    SD_TRY(build_values(m, loss));
    SD_TRY(surd_store_init(t->store, t->graph));
    SD_TRY(list_inputs(t));
    t->results =
        surd_tensor_new(t->options.device, SURD_F64, 1, (int64_t[]){(int64_t)t->result_count});
    t->lr = t->results ? surd_tensor_new(t->options.device, SURD_F64, 0, NULL) : NULL;
    if (!t->lr) return sd_failure();
    SD_TRY(sd_start_runs(t, &t->options, t->runs));
    SD_TRY(surd_trainer_bind(t, SD_LR_INPUT, t->lr));
    return surd_tensor_write(t->lr, &m->trainer->optimizer.lr, sizeof(double));
}

surd_trainer *surd_trainer_new(surd_value *loss, surd_store *store,
                               const surd_trainer_options *options) {
    surd_graph *graph = surd_value_graph(loss);
    if (!loss || !store) {
        (void)sd_fail_null("trainer_new", loss ? "the store" : "the loss");
        return NULL;
    }
    if (surd_internal_graph_status(graph) != SURD_OK) return NULL;
    surd_trainer *trainer = sd_calloc(1, sizeof *trainer);
    if (!trainer) return NULL;
    surd_internal_retain_graph(graph);
    sd_store_retain(store);
    trainer->graph = graph;
    trainer->store = store;
    maker m = {.trainer = trainer, .graph = graph, .updates = &trainer->updates[SD_RUN_STEP]};
    size_t stored = surd_internal_store_count(store);
    if (make(&m, loss, options) == SURD_OK) return trainer;
    surd_internal_store_truncate(store, stored);
    surd_trainer_free(trainer);
    return NULL;
}

void surd_trainer_free(surd_trainer *trainer) {
    if (!trainer) return;
    for (int i = 0; i < SD_RUN_COUNT; i++) {
        surd_run_free(trainer->runs[i]);
        sd_free(trainer->updates[i].items);
    }
    for (size_t i = 0; i < trainer->inputs.count; i++) sd_free(trainer->inputs.items[i].refusal);
    surd_tensor_free(trainer->lr);
    surd_tensor_free(trainer->results);
    sd_free(trainer->inputs.items);
    sd_free(trainer->suspects.items);
    sd_free(trainer->probes.items);
    sd_arena_free(&trainer->arena);
    surd_store_free(trainer->store);
    surd_graph_free(trainer->graph);
    sd_free(trainer);
}
