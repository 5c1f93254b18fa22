/* The optimizers, clip_grad_norm and schedule. */
#include "nn/nn.h"
#include "text/arguments.h"
#include "text/model.h"

#include <string.h>

enum { LOSS, LR, PARAMS, GRADS, BETAS, NO_DECAY, OPTIMIZER_PARAMETERS };

static surd_status read_betas(const char *call, const sd_object *object,
                              surd_optimizer *optimizer) {
    if (!sd_is_given(object)) return SURD_OK;
    size_t count;
    const sd_object *items = sd_take_items(object, &count);
    if (count != 2 || !sd_object_is_number(&items[0]) || !sd_object_is_number(&items[1]))
        return sd_fail_kind(call, "two plain numbers as betas", object);
    SD_TRY(surd_optimizer_set(optimizer, "beta1", sd_object_real(&items[0])));
    return surd_optimizer_set(optimizer, "beta2", sd_object_real(&items[1]));
}

/* Any keyword that is not a parameter's is a numeric setting. */
static surd_status read_optimizer(const char *call, const sd_arguments *arguments, sd_object *args,
                                  surd_optimizer *optimizer) {
    static const char *const parameters[] = {"loss", "lr", "params", "grads", "betas", "no_decay"};
    size_t positional = arguments->count - arguments->keyword_count;
    SD_TRY(surd_optimizer_defaults(optimizer, call));
    SD_TRY(sd_bind_arguments(call, parameters, BETAS, 0,
                             &(sd_arguments){.items = arguments->items, .count = positional},
                             args));
    for (size_t i = 0; i < arguments->keyword_count; i++) {
        sd_arguments one = {&arguments->items[positional + i], 1, &arguments->keywords[i], 1};
        size_t at = 0;
        while (at < OPTIMIZER_PARAMETERS && strcmp(parameters[at], *one.keywords) != 0) at++;
        if (at < OPTIMIZER_PARAMETERS)
            SD_TRY(sd_bind_arguments(call, parameters, OPTIMIZER_PARAMETERS, 0, &one, args));
        else if (sd_object_is_number(one.items))
            SD_TRY(surd_optimizer_set(optimizer, *one.keywords, sd_object_real(one.items)));
        else if (sd_is_given(one.items))
            return sd_fail(SURD_E_TYPE, "%s: '%.64s' must be a plain number", call, *one.keywords);
    }
    if (sd_object_is_number(&args[LR]))
        SD_TRY(surd_optimizer_set(optimizer, "lr", sd_object_real(&args[LR])));
    SD_TRY(read_betas(call, &args[BETAS], optimizer));
    return sd_take_text(call, &args[NO_DECAY], &optimizer->no_decay);
}

static surd_status optimize_some(sd_evaluator *evaluator, const char *call, const sd_object *args,
                                 const surd_optimizer *optimizer, surd_value *lr) {
    surd_value **params, **grads;
    size_t count, grad_count;
    SD_TRY(sd_take_tensors(evaluator, call, &args[PARAMS], &params, &count));
    SD_TRY(sd_take_tensors(evaluator, call, &args[sd_is_given(&args[GRADS]) ? GRADS : PARAMS],
                           &grads, &grad_count));
    if (count != grad_count)
        return sd_fail(SURD_E_ARGUMENT, "%s: there are %zu parameters, but %zu gradients", call,
                       count, grad_count);
    if (!sd_is_given(&args[GRADS]))
        SD_TRY(
            surd_grads(sd_as_scalar("the loss", args[LOSS].as.tensor), NULL, count, params, grads));
    return surd_apply_gradients(count, params, grads, optimizer, lr);
}

surd_status sd_call_optimize(sd_evaluator *evaluator, const char *call,
                             const sd_arguments *arguments, sd_object *result) {
    if (sd_passes_on_missing(arguments->items, arguments->count, result)) return SURD_OK;
    sd_object args[OPTIMIZER_PARAMETERS] = {0};
    surd_optimizer optimizer = {.size = sizeof optimizer};
    surd_value *lr = NULL;
    SD_TRY(read_optimizer(call, arguments, args, &optimizer));
    if (!args[LOSS].kind) return sd_fail(SURD_E_ARGUMENT, "%s: 'loss' is not given", call);
    if (args[LOSS].kind != SD_OBJECT_TENSOR) return sd_fail_kind(call, "a loss", &args[LOSS]);
    SD_TRY(sd_take_tensor(evaluator, call, &args[LR], &lr));
    *result = args[LOSS];
    if (sd_is_given(&args[PARAMS])) return optimize_some(evaluator, call, args, &optimizer, lr);
    if (sd_is_given(&args[GRADS]))
        return sd_fail(SURD_E_ARGUMENT, "%s: 'grads' needs 'params'", call);
    return surd_minimize(args[LOSS].as.tensor, &optimizer, lr);
}

surd_status sd_call_clip_grad_norm(sd_evaluator *evaluator, const char *call,
                                   const sd_arguments *arguments, sd_object *result) {
    sd_object args[2] = {0};
    SD_TRY(sd_bind_arguments(call, (const char *[]){"grads", "max_norm"}, 2, 2, arguments, args));
    if (sd_passes_on_missing(args, SD_COUNT(args), result)) return SURD_OK;
    surd_value **grads;
    size_t count;
    double max_norm = 0;
    SD_TRY(sd_take_tensors(evaluator, call, &args[0], &grads, &count));
    SD_TRY(sd_take_number(call, &args[1], &max_norm));
    if (!surd_clip_grad_norm(count, grads, max_norm)) return sd_failure();
    if (!sd_object_is_sequence(&args[0])) return sd_give_tensor(grads[0], result);
    sd_sequence *clipped = sd_sequence_new(evaluator, count);
    if (!clipped) return sd_failure();
    for (size_t i = 0; i < count; i++) SD_TRY(sd_give_tensor(grads[i], &clipped->items[i]));
    return sd_sequence_seal(clipped, args[0].kind, result);
}

surd_status sd_call_schedule(sd_evaluator *evaluator, const char *call,
                             const sd_arguments *arguments, sd_object *result) {
    enum { KIND, STEPS, WARMUP, FINAL, GAMMA, PERIOD, STEP, COUNT };
    static const char *const parameters[] = {"name",  "steps",  "warmup", "final",
                                             "gamma", "period", "step"};
    sd_object args[COUNT] = {0};
    SD_TRY(sd_bind_arguments(call, parameters, COUNT, 1, arguments, args));
    if (sd_passes_on_missing(args, COUNT, result)) return SURD_OK;
    surd_schedule s = {.size = sizeof s};
    surd_value *step = NULL;
    SD_TRY(sd_take_text(call, &args[KIND], &s.name));
    SD_TRY(sd_take_count(call, &args[STEPS], &s.steps));
    SD_TRY(sd_take_count(call, &args[WARMUP], &s.warmup));
    SD_TRY(sd_take_number(call, &args[FINAL], &s.final));
    SD_TRY(sd_take_number(call, &args[GAMMA], &s.gamma));
    SD_TRY(sd_take_count(call, &args[PERIOD], &s.period));
    SD_TRY(sd_take_tensor(evaluator, call, &args[STEP], &step));
    if (sd_is_given(&args[GAMMA]) && s.gamma == 0)
        return sd_fail(SURD_E_ARGUMENT, "%s: gamma must be above 0", call);
    return sd_give_tensor(surd_schedule_factor(step ? step : surd_step(evaluator->graph), &s),
                          result);
}
