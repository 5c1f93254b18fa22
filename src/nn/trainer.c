/* Using a trainer. */
#include "nn/trainer.h"

#include <math.h>
#include <string.h>

static sd_trainer_input *find_input(const surd_trainer *trainer, const char *name) {
    for (size_t i = 0; name && i < trainer->inputs.count; i++)
        if (strcmp(name, trainer->inputs.items[i].name) == 0) return &trainer->inputs.items[i];
    return NULL;
}

surd_status surd_trainer_bind(surd_trainer *trainer, const char *name, surd_tensor *tensor) {
    if (!trainer) return sd_fail_null("trainer_bind", "the trainer");
    sd_trainer_input *input = find_input(trainer, name);
    if (!input && surd_graph_role(trainer->graph, name) > SURD_ROLE_INPUT)
        return sd_fail(SURD_E_NAME, "trainer_bind: '%.200s' is state; use surd_store_set", name);
    if (!input)
        return sd_fail(SURD_E_NAME, "trainer_bind: there is no input '%.200s'", name ? name : "");
    if (tensor && tensor == input->tensor) return SURD_OK;
    /* A tensor that is refused must leave every run unbound. */
    surd_status status = SURD_OK;
    for (int i = 0; i < SD_RUN_COUNT; i++)
        if (trainer->runs[i]) status = surd_bind(trainer->runs[i], name, tensor);
    input->tensor = status == SURD_OK ? tensor : NULL;
    return status;
}

surd_status surd_trainer_bind_batch(surd_trainer *trainer, const surd_batches *batches) {
    if (!batches) return sd_fail_null("trainer_bind_batch", "the loader");
    const char *name;
    for (size_t i = 0; (name = surd_batches_name(batches, i)) != NULL; i++) {
        surd_tensor *tensor = surd_batches_tensor(batches, name);
        SD_TRY(tensor ? surd_trainer_bind(trainer, name, tensor) : sd_failure());
    }
    return SURD_OK;
}

static surd_status bind_again(void *context, surd_run *run) {
    const surd_trainer *trainer = context;
    SD_TRY(surd_store_bind(trainer->store, run));
    for (size_t i = 0; i < trainer->inputs.count; i++) {
        const sd_trainer_input *input = &trainer->inputs.items[i];
        if (input->tensor) SD_TRY(surd_bind(run, input->name, input->tensor));
    }
    return SURD_OK;
}

static surd_status explain(surd_trainer *trainer) {
    bool is_loss = !isfinite(trainer->latest[SD_RESULT_LOSS]);
    sd_inquiry inquiry = {.suspects = trainer->suspects.items,
                          .count = is_loss ? 1 : trainer->suspects.count,
                          .options = &trainer->options,
                          .bind = bind_again,
                          .context = trainer};
    if (sd_blame(&inquiry, &trainer->probes) == SURD_E_NOT_FINITE) return SURD_E_NOT_FINITE;
    return sd_fail(SURD_E_NOT_FINITE, "%s is not finite, and the search for the cause failed: %s",
                   is_loss ? "the loss" : "a gradient", surd_last_error());
}

static surd_status execute(surd_trainer *trainer, sd_trainer_run which) {
    SD_TRY(surd_execute(trainer->runs[which], NULL));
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
    return run ? surd_execute(run, NULL) : SURD_OK;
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
    return surd_tensor_write(trainer->lr, &lr, sizeof lr);
}

surd_run *surd_trainer_run(surd_trainer *trainer) {
    return trainer ? trainer->runs[SD_RUN_STEP] : NULL;
}
