#include "text/model.h"

#include "base/shape.h"
#include "nn/nn.h"

#include <string.h>

typedef surd_status (*model_fn)(sd_evaluator *evaluator, const char *call,
                                const sd_arguments *arguments, sd_object *result);

static surd_status give(surd_value *value, sd_object *result) {
    *result = sd_tensor_object(value);
    return value ? SURD_OK : sd_failure();
}

/* These leave what they fill in alone if the argument is not given. */

static surd_status read_number(const char *call, const sd_object *object, double *number) {
    if (!sd_is_given(object)) return SURD_OK;
    if (!sd_object_is_number(object)) return sd_fail_kind(call, "a plain number", object);
    *number = sd_object_real(object);
    return SURD_OK;
}

static surd_status read_count(const char *call, const sd_object *object, int64_t *count) {
    if (!sd_is_given(object)) return SURD_OK;
    if (object->kind != SD_OBJECT_INT)
        return sd_fail_kind(call, "a plain integer, known when the program is read", object);
    if (object->as.integer < 0 || object->as.integer > INT64_MAX)
        return sd_fail(SURD_E_ARGUMENT, "%s: a size or a count is negative or too large", call);
    *count = (int64_t)object->as.integer;
    return SURD_OK;
}

static surd_status read_text(const char *call, const sd_object *object, const char **text) {
    if (!sd_is_given(object)) return SURD_OK;
    if (object->kind != SD_OBJECT_TEXT) return sd_fail_kind(call, "text in quotes", object);
    *text = object->as.text;
    return SURD_OK;
}

static surd_status read_tensor(sd_evaluator *evaluator, const char *call, const sd_object *object,
                               surd_value **value) {
    if (!sd_is_given(object)) return SURD_OK;
    sd_object tensor = *object;
    if (sd_object_is_numeric(object))
        SD_TRY(sd_array_from(evaluator->graph, object, NULL, &tensor));
    if (tensor.kind != SD_OBJECT_TENSOR) return sd_fail_kind(call, "a tensor", object);
    *value = tensor.as.tensor;
    return SURD_OK;
}

/* A lone object counts as a list of one. */
static const sd_object *items_of(const sd_object *object, size_t *count) {
    *count = sd_object_is_sequence(object) ? object->as.sequence->count : 1;
    return sd_object_is_sequence(object) ? object->as.sequence->items : object;
}

/* The script's memory holds the array. */
static surd_status read_tensors(sd_evaluator *evaluator, const char *call, const sd_object *object,
                                surd_value ***values, size_t *count) {
    const sd_object *items = items_of(object, count);
    SD_TRY(sd_spend_steps(evaluator, *count));
    *values = sd_arena_alloc(evaluator->arena, *count, sizeof(surd_value *));
    if (!*values) return SURD_E_MEMORY;
    for (size_t i = 0; i < *count; i++) {
        if (items[i].kind != SD_OBJECT_TENSOR) return sd_fail_kind(call, "a tensor", &items[i]);
        (*values)[i] = items[i].as.tensor;
    }
    return SURD_OK;
}

/* Declaring. */

enum { SHAPE, INIT, SCALE, DTYPE, NAME, TRAINABLE, DECLARATION_PARAMETERS };

static surd_status read_shape(const char *call, const sd_object *object, sd_shape *shape) {
    size_t rank;
    const sd_object *items = items_of(object, &rank);
    if (rank > SURD_MAX_RANK)
        return sd_fail(SURD_E_SHAPE, "%s: a tensor has at most %d axes", call, SURD_MAX_RANK);
    int64_t dims[SURD_MAX_RANK];
    for (size_t i = 0; i < rank; i++) {
        dims[i] = -1;
        SD_TRY(read_count(call, &items[i], &dims[i]));
    }
    return sd_shape_from(call, (int)rank, dims, shape);
}

static surd_status initial_value(sd_evaluator *evaluator, const char *call, const char *name,
                                 const sd_object *args, surd_value **initial) {
    bool is_param = strcmp(call, "param") == 0;
    bool is_named = !sd_is_given(&args[INIT]) || args[INIT].kind == SD_OBJECT_TEXT;
    surd_dtype dtype = SURD_F32;
    sd_shape shape = {0};
    double scale = 1;
    if (!is_param && args[INIT].kind == SD_OBJECT_TENSOR)
        dtype = surd_value_dtype(args[INIT].as.tensor);
    if (sd_object_text(&args[DTYPE]))
        SD_TRY(surd_dtype_from_name(sd_object_text(&args[DTYPE]), &dtype));
    else if (sd_is_given(&args[DTYPE]))
        return sd_fail_kind(call, "a dtype", &args[DTYPE]);
    SD_TRY(read_number(call, &args[SCALE], &scale));
    if (sd_is_given(&args[SHAPE]))
        SD_TRY(read_shape(call, &args[SHAPE], &shape));
    else if (is_named)
        return sd_fail(SURD_E_ARGUMENT, "%s: give a shape, or values as 'init'", call);

    if (is_named) {
        const char *init = is_param ? NULL : "zeros";
        SD_TRY(read_text(call, &args[INIT], &init));
        *initial = sd_initial_value(evaluator->graph, name, dtype, (int)shape.rank, shape.dims,
                                    init, scale);
    } else {
        SD_TRY(read_tensor(evaluator, call, &args[INIT], initial));
        *initial = surd_astype(sd_nn_scale(*initial, scale), dtype);
        if (sd_is_given(&args[SHAPE]))
            *initial = surd_broadcast_to_sized(*initial, (int)shape.rank, shape.dims);
    }
    return *initial ? SURD_OK : sd_failure();
}

static surd_status declare(sd_evaluator *evaluator, const char *call, const sd_arguments *arguments,
                           sd_object *result) {
    static const char *const parameters[] = {"shape", "init", "scale",
                                             "dtype", "name", "trainable"};
    bool is_param = strcmp(call, "param") == 0;
    sd_object args[DECLARATION_PARAMETERS] = {0};
    SD_TRY(sd_bind_arguments(call, parameters, is_param ? DECLARATION_PARAMETERS : TRAINABLE, 0,
                             arguments, args));
    /* The name is used up even if an input is left out, so that later names stay the same. */
    const char *name = sd_is_given(&args[NAME]) ? "" : sd_name_state(evaluator, call);
    if (!name) return sd_failure();
    if (sd_passes_on_missing(args, SD_COUNT(args), result)) return SURD_OK;
    double trainable = 1;
    surd_value *initial = NULL;
    SD_TRY(read_text(call, &args[NAME], &name));
    SD_TRY(read_number(call, &args[TRAINABLE], &trainable));
    if (surd_graph_role(evaluator->graph, name) == SURD_ROLE_INPUT)
        return sd_fail(SURD_E_NAME, "%s: there is an input called '%.200s' too", call, name);
    SD_TRY(initial_value(evaluator, call, name, args, &initial));
    SD_TRY(give((is_param ? surd_param_from : surd_state_from)(name, initial), result));
    if (trainable == 0) surd_internal_set_frozen(result->as.tensor, true);
    return SURD_OK;
}

static surd_status update(sd_evaluator *evaluator, const char *call, const sd_arguments *arguments,
                          sd_object *result) {
    sd_object args[2] = {0};
    SD_TRY(sd_bind_arguments(call, (const char *[]){"state", "value"}, 2, 2, arguments, args));
    if (sd_passes_on_missing(args, SD_COUNT(args), result)) return SURD_OK;
    if (args[0].kind != SD_OBJECT_TENSOR) return sd_fail_kind(call, "state", &args[0]);
    if (!sd_is_given(&args[1])) return sd_fail_kind(call, "a tensor", &args[1]);
    surd_value *state = args[0].as.tensor, *value = NULL;
    SD_TRY(read_tensor(evaluator, call, &args[1], &value));
    if (sd_object_is_numeric(&args[1]))
        value =
            surd_broadcast_to(surd_astype(value, surd_value_dtype(state)), surd_value_shape(state));
    SD_TRY(surd_update(state, value));
    return give(value, result);
}

/* Optimizing. */

enum { LOSS, LR, PARAMS, GRADS, BETAS, NO_DECAY, OPTIMIZER_PARAMETERS };

static surd_status read_betas(const char *call, const sd_object *object,
                              surd_optimizer *optimizer) {
    if (!sd_is_given(object)) return SURD_OK;
    size_t count;
    const sd_object *items = items_of(object, &count);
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
    return read_text(call, &args[NO_DECAY], &optimizer->no_decay);
}

static surd_status optimize_some(sd_evaluator *evaluator, const char *call, const sd_object *args,
                                 const surd_optimizer *optimizer, surd_value *lr) {
    surd_value **params, **grads;
    size_t count, grad_count;
    SD_TRY(read_tensors(evaluator, call, &args[PARAMS], &params, &count));
    SD_TRY(read_tensors(evaluator, call, &args[sd_is_given(&args[GRADS]) ? GRADS : PARAMS], &grads,
                        &grad_count));
    if (count != grad_count)
        return sd_fail(SURD_E_ARGUMENT, "%s: there are %zu parameters, but %zu gradients", call,
                       count, grad_count);
    if (!sd_is_given(&args[GRADS]))
        SD_TRY(
            surd_grads(sd_as_scalar("the loss", args[LOSS].as.tensor), NULL, count, params, grads));
    return surd_apply_gradients(count, params, grads, optimizer, lr);
}

static surd_status optimize(sd_evaluator *evaluator, const char *call,
                            const sd_arguments *arguments, sd_object *result) {
    if (sd_passes_on_missing(arguments->items, arguments->count, result)) return SURD_OK;
    sd_object args[OPTIMIZER_PARAMETERS] = {0};
    surd_optimizer optimizer = {.size = sizeof optimizer};
    surd_value *lr = NULL;
    SD_TRY(read_optimizer(call, arguments, args, &optimizer));
    if (!args[LOSS].kind) return sd_fail(SURD_E_ARGUMENT, "%s: 'loss' is not given", call);
    if (args[LOSS].kind != SD_OBJECT_TENSOR) return sd_fail_kind(call, "a loss", &args[LOSS]);
    SD_TRY(read_tensor(evaluator, call, &args[LR], &lr));
    *result = args[LOSS];
    if (sd_is_given(&args[PARAMS])) return optimize_some(evaluator, call, args, &optimizer, lr);
    if (sd_is_given(&args[GRADS]))
        return sd_fail(SURD_E_ARGUMENT, "%s: 'grads' needs 'params'", call);
    return surd_minimize(args[LOSS].as.tensor, &optimizer, lr);
}

static surd_status clip_grad_norm(sd_evaluator *evaluator, const char *call,
                                  const sd_arguments *arguments, sd_object *result) {
    sd_object args[2] = {0};
    SD_TRY(sd_bind_arguments(call, (const char *[]){"grads", "max_norm"}, 2, 2, arguments, args));
    if (sd_passes_on_missing(args, SD_COUNT(args), result)) return SURD_OK;
    surd_value **grads;
    size_t count;
    double max_norm = 0;
    SD_TRY(read_tensors(evaluator, call, &args[0], &grads, &count));
    SD_TRY(read_number(call, &args[1], &max_norm));
    if (!surd_clip_grad_norm(count, grads, max_norm)) return sd_failure();
    if (!sd_object_is_sequence(&args[0])) return give(grads[0], result);
    sd_sequence *clipped = sd_sequence_new(evaluator, count);
    if (!clipped) return sd_failure();
    for (size_t i = 0; i < count; i++) SD_TRY(give(grads[i], &clipped->items[i]));
    return sd_sequence_seal(clipped, args[0].kind, result);
}

static surd_status schedule(sd_evaluator *evaluator, const char *call,
                            const sd_arguments *arguments, sd_object *result) {
    enum { KIND, STEPS, WARMUP, FINAL, GAMMA, PERIOD, STEP, COUNT };
    static const char *const parameters[] = {"name",  "steps",  "warmup", "final",
                                             "gamma", "period", "step"};
    sd_object args[COUNT] = {0};
    SD_TRY(sd_bind_arguments(call, parameters, COUNT, 1, arguments, args));
    if (sd_passes_on_missing(args, COUNT, result)) return SURD_OK;
    surd_schedule s = {.size = sizeof s};
    surd_value *step = NULL;
    SD_TRY(read_text(call, &args[KIND], &s.name));
    SD_TRY(read_count(call, &args[STEPS], &s.steps));
    SD_TRY(read_count(call, &args[WARMUP], &s.warmup));
    SD_TRY(read_number(call, &args[FINAL], &s.final));
    SD_TRY(read_number(call, &args[GAMMA], &s.gamma));
    SD_TRY(read_count(call, &args[PERIOD], &s.period));
    SD_TRY(read_tensor(evaluator, call, &args[STEP], &step));
    if (sd_is_given(&args[GAMMA]) && s.gamma == 0)
        return sd_fail(SURD_E_ARGUMENT, "%s: gamma must be above 0", call);
    return give(surd_schedule_factor(step ? step : surd_step(evaluator->graph), &s), result);
}

static surd_status graph_scalar(sd_evaluator *evaluator, const char *call,
                                const sd_arguments *arguments, sd_object *result) {
    if (arguments->count) return sd_fail(SURD_E_ARGUMENT, "%s: takes no arguments", call);
    return give((strcmp(call, "step") == 0 ? surd_step : surd_random_key)(evaluator->graph),
                result);
}

typedef struct {
    sd_builtin builtin;
    model_fn call;
} model_function;

static const model_function functions[] = {
    {{.name = "param"}, declare},
    {{.name = "state"}, declare},
    {{.name = "update"}, update},
    {{.name = "random_key"}, graph_scalar},
    {{.name = "step"}, graph_scalar},
    {{.name = "schedule"}, schedule},
    {{.name = "clip_grad_norm"}, clip_grad_norm},
    {{.name = "sgd"}, optimize},
    {{.name = "adam"}, optimize},
    {{.name = "adamw"}, optimize},
    {{.name = "adagrad"}, optimize},
    {{.name = "rmsprop"}, optimize},
};

const sd_builtin *sd_model_function(const char *name) {
    for (size_t i = 0; i < SD_COUNT(functions); i++)
        if (strcmp(name, functions[i].builtin.name) == 0) return &functions[i].builtin;
    return NULL;
}

surd_status sd_call_model_function(sd_evaluator *evaluator, const sd_builtin *function,
                                   const sd_arguments *arguments, sd_object *result) {
    return ((const model_function *)function)->call(evaluator, function->name, arguments, result);
}

bool sd_has_effect(const char *name) {
    const model_function *function = (const model_function *)sd_model_function(name);
    return function && (function->call == update || function->call == optimize);
}
