/* Optimizers, learning-rate schedules and the trainer; docs/optimizers.md has the formulas.
 *
 *     surd_store *store = surd_store_new(NULL, 1);
 *     surd_trainer *trainer = surd_trainer_new(loss, store, NULL);
 *     for (each batch) {
 *         surd_trainer_bind(trainer, "x", x);
 *         surd_trainer_bind(trainer, "y", y);
 *         if (surd_trainer_step(trainer) != SURD_OK) break;
 *         printf("%g\n", surd_trainer_metric(trainer, "loss"));
 *     }
 *
 * All that training depends on is in the store: the parameters, the optimizer's moments, a partial
 * group of accumulated gradients, "surd.step" and "surd.random". So saving the store, and setting
 * its tensors again before or after a trainer is made, resumes with the same bits. */
#ifndef SURD_TRAIN_H
#define SURD_TRAIN_H

#include <surd/data.h>
#include <surd/parallel.h>
#include <surd/state.h>

/* The settings have PyTorch's names and meanings. Zero is a value like any other here, so start
 * from surd_optimizer_defaults:
 *
 *     surd_optimizer optimizer = {.size = sizeof optimizer};
 *     surd_optimizer_defaults(&optimizer, "adamw");
 *     optimizer.lr = 3e-4;
 */
typedef struct surd_optimizer {
    size_t size;
    int kind; /* only surd_optimizer_defaults sets this */
    double lr, weight_decay;
    double momentum;                            /* sgd, rmsprop */
    double dampening;                           /* sgd */
    double beta1, beta2;                        /* adam, adamw */
    double eps;                                 /* all but sgd */
    double lr_decay, initial_accumulator_value; /* adagrad */
    double alpha;                               /* rmsprop */
    int nesterov;                               /* sgd */
    int centered;                               /* rmsprop */

    /* The rest are off at zero, which is their default. */
    double clip_value;    /* limits each element of the gradients */
    double clip_norm;     /* then limits the norm of all the gradients together */
    const char *no_decay; /* parameters without weight decay, by patterns as for surd_freeze */
    int64_t accumulate;   /* one update for this many batches, from their weighted mean gradient */
} surd_optimizer;

/* Fills in "sgd", "adam", "adamw", "adagrad" or "rmsprop". `size` must have been set. */
SURD_API surd_status surd_optimizer_defaults(surd_optimizer *optimizer, const char *name);
/* Sets a numeric field by its name. Fails if it is out of range, or is not one of this kind's. */
SURD_API surd_status surd_optimizer_set(surd_optimizer *optimizer, const char *name, double number);

/* A factor for the learning rate, which depends on the step alone. It rises as (step + 1) / warmup
 * to 1, and then decays, counting t = step - warmup. Zero is every field's default. */
typedef struct surd_schedule {
    size_t size;
    /* "constant" or NULL   1
     * "warmup"             the same, but `warmup` must be set
     * "linear", "cosine"   from 1 to `final`, which is reached at step `steps` and then kept
     * "step"               gamma ** (t // period)
     * "exponential"        gamma ** (t / period) */
    const char *name;
    int64_t warmup;
    int64_t steps; /* in all, the warm-up included */
    double final;
    double gamma;   /* 0: 0.1 */
    int64_t period; /* "step" needs it; for "exponential", 0: 1 */
} surd_schedule;

/* The state "surd.step", an int64 scalar: how many updates the optimizer has made. */
SURD_API surd_value *surd_step(surd_graph *graph);
/* The schedule's factor, in float64, at an integer `step` of any shape. */
SURD_API surd_value *surd_schedule_factor(surd_value *step, const surd_schedule *schedule);

/* Optimizers by hand. These add updates to the graph, which happen in programs that are compiled
 * with surd_options.training. `lr` is a scalar, such as an input; NULL stands for optimizer->lr. */

/* Trains each parameter that the gradient of the scalar `loss` reaches, unless it is frozen or has
 * an update. */
SURD_API surd_status surd_minimize(surd_value *loss, const surd_optimizer *optimizer,
                                   surd_value *lr);
/* Trains any float state of a fixed shape, unless it is frozen, by the caller's gradients. */
SURD_API surd_status surd_apply_gradients(size_t count, surd_value *const *params,
                                          surd_value *const *grads, const surd_optimizer *optimizer,
                                          surd_value *lr);
/* Replaces the gradients by ones whose joint norm is at most `max_norm`. Returns the old norm. */
SURD_API surd_value *surd_clip_grad_norm(size_t count, surd_value **grads, double max_norm);

/* A trainer puts together a loss, an optimizer, a store and the programs that train and evaluate.
 * One thread at a time may use it and its graph. It keeps the graph and the store alive. */
typedef struct surd_trainer surd_trainer;

typedef struct surd_metric {
    const char *name;
    surd_value *value; /* its mean is reported */
} surd_metric;

/* Zero is every field's default. Nothing that it points to is needed after surd_trainer_new. */
typedef struct surd_trainer_options {
    size_t size;
    const surd_optimizer *optimizer; /* NULL: adam */
    const surd_schedule *schedule;   /* NULL: constant */
    const surd_metric *metrics;
    size_t metric_count;
    /* A scalar: how much a batch counts in accumulation and in surd_trainer_mean. NULL: the length
     * of the loss's first input, preferring one whose length is symbolic. */
    surd_value *weight;
    const surd_options *compile; /* the device is the store's, and `training` is set as needed */
} surd_trainer_options;

/* Trains as surd_minimize does, and initialises what the store lacks. The graph's own updates,
 * those of its own optimizers too, happen with each step. The graph gains no output and no update,
 * so it can still be compiled for prediction, or given to another trainer. */
SURD_API surd_trainer *surd_trainer_new(surd_value *loss, surd_store *store,
                                        const surd_trainer_options *options);
SURD_API void surd_trainer_free(surd_trainer *trainer);

/* Makes the trainer data-parallel over the ranks of `group`, which it retains. Here NULL stands for
 * surd_group_world(). This call is collective, as are steps, flushes and evaluations afterwards. It
 * fails with SURD_E_PEER unless the ranks have the same model, optimizer and options, and gives
 * them all rank 0's state.
 *
 * Each rank then binds only its own rows, of which it may have any number, or none. The batch is
 * the ranks' rows in rank order, and the updates, metrics and weights are those of the whole batch,
 * on every rank. A collective call that fails does so on every rank, with the cause in each
 * message. So a tensor that cannot be bound fails the next such call, and not its binding.
 *
 * Inputs hold rows if surd_trainer_bind_batch binds them, or if their first dimension is a symbol
 * that is no input's later dimension. Where no input is of either kind, those do that are declared
 * as long as the loss's first; that length is then the whole batch's. Any other input must be the
 * same on all ranks. A step fails with SURD_E_SHAPE if the model mixes rows other than by a
 * reduction or a contraction. */
SURD_API surd_status surd_trainer_distribute(surd_trainer *trainer, surd_group *group);

/* Binds an input for steps and evaluation, as surd_bind does. */
SURD_API surd_status surd_trainer_bind(surd_trainer *trainer, const char *name,
                                       surd_tensor *tensor);
/* Binds each tensor of the loaded batch under its name. */
SURD_API surd_status surd_trainer_bind_batch(surd_trainer *trainer, const surd_batches *batches);
/* Trains on the bound batch. Once it has seen the shapes it allocates nothing. A failure changes no
 * state. If the loss or a gradient is not finite, that is SURD_E_NOT_FINITE, and the message names
 * the operator and the line where it began. */
SURD_API surd_status surd_trainer_step(surd_trainer *trainer);
/* Updates from a partial group of accumulated batches, if there is one, as at an epoch's end. */
SURD_API surd_status surd_trainer_flush(surd_trainer *trainer);
/* Computes the loss and the metrics of the bound batch, with `training` false. Changes no state. */
SURD_API surd_status surd_trainer_evaluate(surd_trainer *trainer);

/* "loss" or a metric, of the latest step or evaluation. NaN for an unknown name. */
SURD_API double surd_trainer_metric(const surd_trainer *trainer, const char *name);
/* The weight of that batch; by default, its size. */
SURD_API double surd_trainer_weight(const surd_trainer *trainer);
/* The weighted mean over the steps and evaluations that succeeded since the means were reset. */
SURD_API double surd_trainer_mean(const surd_trainer *trainer, const char *name);
SURD_API void surd_trainer_reset_means(surd_trainer *trainer);

/* The store's "surd.step"; -1 on failure. */
SURD_API int64_t surd_trainer_steps(const surd_trainer *trainer);
/* The learning rate of the latest step, with the schedule's factor. */
SURD_API double surd_trainer_lr(const surd_trainer *trainer);
/* Replaces optimizer->lr from now on. It is an input, so nothing is compiled again. Fails if
 * the graph's own updates have left the trainer's optimizer nothing to train. */
SURD_API surd_status surd_trainer_set_lr(surd_trainer *trainer, double lr);
/* The run that steps execute, borrowed, to describe or to profile. Bind through the trainer.
 * surd_trainer_distribute replaces it with one that knows its share from the first step on. */
SURD_API surd_run *surd_trainer_run(surd_trainer *trainer);

#endif
