/* Using a trainer. */
#include "nn/trainer.h"

#include <math.h>
#include <string.h>

static sd_trainer_input *find_input(const surd_trainer *trainer, const char *name) {
    for (size_t i = 0; name && i < trainer->inputs.count; i++)
        if (strcmp(name, trainer->inputs.items[i].name) == 0) return &trainer->inputs.items[i];
    return NULL;
}

static surd_status bind_to(surd_run *run, const sd_trainer_input *input, surd_tensor *tensor) {
    return (input->holds_rows ? surd_internal_bind_rows : surd_bind)(run, input->name, tensor);
}

/* A tensor that is refused must leave every run unbound. A distributed trainer keeps the reason
 * for the next run, which then fails on all ranks. */
static surd_status bind(surd_trainer *trainer, sd_trainer_input *input, surd_tensor *tensor) {
    surd_status status = SURD_OK;
    for (int i = 0; i < SD_RUN_COUNT; i++) {
        /* A flush has no batch. */
        bool is_idle = i == SD_RUN_FLUSH && input->holds_rows;
        if (trainer->runs[i] && !is_idle) status = bind_to(trainer->runs[i], input, tensor);
    }
    input->tensor = status == SURD_OK ? tensor : NULL;
    if (status == SURD_OK || !trainer->group) return status;
    sd_free(input->refusal);
    input->refused_as = status;
    input->refusal = sd_strdup(surd_last_error());
    return SURD_OK;
}

void sd_find_rows(surd_trainer *trainer) {
    sd_trainer_input *inputs = trainer->inputs.items, *end = inputs + trainer->inputs.count;
    bool has_any = false;
    for (sd_trainer_input *input = inputs; input < end; input++) {
        const surd_value *value = surd_graph_find(trainer->graph, input->name);
        input->holds_rows = surd_internal_has_row_symbol(value) ||
                            (input->is_from_loader && surd_value_rank(value) > 0);
        has_any |= input->holds_rows;
    }
    for (sd_trainer_input *input = inputs; input < end; input++) {
        const surd_value *value = surd_graph_find(trainer->graph, input->name);
        if (!has_any && trainer->declared_rows >= 0)
            input->holds_rows = surd_value_dim(value, 0) == trainer->declared_rows;
        if (input->tensor) (void)bind(trainer, input, input->tensor);
    }
}

surd_status surd_trainer_bind(surd_trainer *trainer, const char *name, surd_tensor *tensor) {
    if (!trainer) return sd_fail_null("trainer_bind", "the trainer");
    sd_trainer_input *input = find_input(trainer, name);
    if (!input && surd_graph_role(trainer->graph, name) > SURD_ROLE_INPUT)
        return sd_fail(SURD_E_NAME, "trainer_bind: '%.200s' is state; use surd_store_set", name);
    if (!input)
        return sd_fail(SURD_E_NAME, "trainer_bind: there is no input '%.200s'", name ? name : "");
    return tensor && tensor == input->tensor ? SURD_OK : bind(trainer, input, tensor);
}

surd_status surd_trainer_bind_batch(surd_trainer *trainer, const surd_batches *batches) {
    if (!trainer || !batches)
        return sd_fail_null("trainer_bind_batch", trainer ? "the loader" : "the trainer");
    const char *name;
    for (size_t i = 0; (name = surd_batches_name(batches, i)) != NULL; i++) {
        sd_trainer_input *input = find_input(trainer, name);
        if (input && !input->is_from_loader) {
            input->is_from_loader = true;
            if (trainer->group) sd_find_rows(trainer);
        }
        surd_tensor *tensor = surd_batches_tensor(batches, name);
        SD_TRY(tensor ? surd_trainer_bind(trainer, name, tensor) : sd_failure());
    }
    return SURD_OK;
}

static surd_status launch(surd_trainer *trainer, sd_trainer_run which, surd_run *run,
                          surd_status status) {
    if (trainer->group) status = sd_prepare_together(trainer, which, run, status);
    return status == SURD_OK ? surd_execute(run, NULL) : status;
}

static surd_status bind_again(const surd_trainer *trainer, surd_run *run) {
    SD_TRY(surd_store_bind(trainer->store, run));
    for (size_t i = 0; i < trainer->inputs.count; i++) {
        const sd_trainer_input *input = &trainer->inputs.items[i];
        if (input->tensor) SD_TRY(bind_to(run, input, input->tensor));
    }
    return SURD_OK;
}

static surd_status run_search(void *context, surd_run *run) {
    return launch(context, SD_RUN_SEARCH, run, run ? bind_again(context, run) : sd_failure());
}

static surd_status explain(surd_trainer *trainer) {
    bool is_loss = !isfinite(trainer->latest[SD_RESULT_LOSS]);
    sd_inquiry inquiry = {.suspects = trainer->suspects.items,
                          .count = is_loss ? 1 : trainer->suspects.count,
                          .options = &trainer->options,
                          .execute = run_search,
                          .context = trainer};
    if (sd_blame(&inquiry, &trainer->probes) == SURD_E_NOT_FINITE) return SURD_E_NOT_FINITE;
    return sd_fail(SURD_E_NOT_FINITE, "%s is not finite, and the search for the cause failed: %s",
                   is_loss ? "the loss" : "a gradient", surd_last_error());
}

static surd_status execute(surd_trainer *trainer, sd_trainer_run which) {
    SD_TRY(launch(trainer, which, trainer->runs[which], SURD_OK));
    return surd_tensor_read(trainer->results, trainer->latest,
                            trainer->result_count * sizeof(double));
}

static void add_to_means(surd_trainer *trainer) {
    double weight = trainer->latest[SD_RESULT_WEIGHT];
    trainer->sums[SD_RESULT_WEIGHT] += weight;
    /* The mean of an empty batch is NaN. */
    for (size_t i = SD_RESULT_LOSS; weight != 0 && i < trainer->result_count; i++)
        trainer->sums[i] += weight * trainer->latest[i];
}

surd_status surd_trainer_step(surd_trainer *trainer) {
    if (!trainer) return sd_fail_null("trainer_step", "the trainer");
    SD_TRY(execute(trainer, SD_RUN_STEP));
    if (isnan(trainer->latest[SD_RESULT_CHECK])) return explain(trainer);
    add_to_means(trainer);
    return SURD_OK;
}

surd_status surd_trainer_flush(surd_trainer *trainer) {
    if (!trainer) return sd_fail_null("trainer_flush", "the trainer");
    surd_run *run = trainer->runs[SD_RUN_FLUSH];
    return run ? launch(trainer, SD_RUN_FLUSH, run, SURD_OK) : SURD_OK;
}

surd_status surd_trainer_evaluate(surd_trainer *trainer) {
    if (!trainer) return sd_fail_null("trainer_evaluate", "the trainer");
    SD_TRY(execute(trainer, SD_RUN_EVALUATION));
    add_to_means(trainer);
    return SURD_OK;
}

/* 0, which is no metric's place, if there is none. */
static size_t find_metric(const surd_trainer *trainer, const char *name) {
    for (size_t i = SD_RESULT_LOSS; trainer && name && i < trainer->result_count; i++)
        if (strcmp(name, trainer->outputs[i].name) == 0) return i;
    return 0;
}

double surd_trainer_metric(const surd_trainer *trainer, const char *name) {
    size_t index = find_metric(trainer, name);
    return index ? trainer->latest[index] : NAN;
}

double surd_trainer_weight(const surd_trainer *trainer) {
    return trainer ? trainer->latest[SD_RESULT_WEIGHT] : NAN;
}

double surd_trainer_mean(const surd_trainer *trainer, const char *name) {
    size_t index = find_metric(trainer, name);
    return index ? trainer->sums[index] / trainer->sums[SD_RESULT_WEIGHT] : NAN;
}

void surd_trainer_reset_means(surd_trainer *trainer) {
    if (trainer) memset(trainer->sums, 0, trainer->result_count * sizeof(double));
}

int64_t surd_trainer_steps(const surd_trainer *trainer) {
    int64_t steps;
    const surd_tensor *step = trainer ? surd_store_get(trainer->store, SD_RESERVED "step") : NULL;
    return surd_tensor_read(step, &steps, sizeof steps) == SURD_OK ? steps : -1;
}

double surd_trainer_lr(const surd_trainer *trainer) {
    return trainer ? trainer->latest[SD_RESULT_LR] : NAN;
}

surd_status surd_trainer_set_lr(surd_trainer *trainer, double lr) {
    if (!trainer) return sd_fail_null("trainer_set_lr", "the trainer");
    if (!trainer->has_optimizer)
        return sd_fail(SURD_E_ARGUMENT, "trainer_set_lr: the graph updates all its parameters "
                                        "itself, so the trainer's optimizer is not used");
    if (!(lr >= 0 && isfinite(lr)))
        return sd_fail(SURD_E_ARGUMENT, "trainer_set_lr: %g is negative or not finite", lr);
    trainer->optimizer.lr = lr;
    return surd_tensor_write(trainer->lr, &lr, sizeof lr);
}

surd_status surd_internal_prepare_step(surd_trainer *trainer) {
    surd_run *run = trainer->runs[SD_RUN_STEP];
    return trainer->group ? sd_prepare_together(trainer, SD_RUN_STEP, run, SURD_OK)
                          : surd_prepare(run);
}

surd_run *surd_trainer_run(surd_trainer *trainer) {
    return trainer ? trainer->runs[SD_RUN_STEP] : NULL;
}
