#include "text/model.h"

#include "base/shape.h"
#include "nn/nn.h"
#include "text/arguments.h"

#include <string.h>

typedef surd_status (*model_fn)(sd_evaluator *evaluator, const char *call,
                                const sd_arguments *arguments, sd_object *result);

enum { SHAPE, INIT, SCALE, DTYPE, NAME, TRAINABLE, DECLARATION_PARAMETERS };

static surd_status read_shape(const char *call, const sd_object *object, sd_shape *shape) {
    size_t rank;
    const sd_object *items = sd_take_items(object, &rank);
    if (rank > SURD_MAX_RANK)
        return sd_fail(SURD_E_SHAPE, "%s: a tensor has at most %d axes", call, SURD_MAX_RANK);
    int64_t dims[SURD_MAX_RANK];
    for (size_t i = 0; i < rank; i++) {
        dims[i] = -1;
        SD_TRY(sd_take_count(call, &items[i], &dims[i]));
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
    SD_TRY(sd_take_number(call, &args[SCALE], &scale));
    if (sd_is_given(&args[SHAPE]))
        SD_TRY(read_shape(call, &args[SHAPE], &shape));
    else if (is_named)
        return sd_fail(SURD_E_ARGUMENT, "%s: give a shape, or values as 'init'", call);

    if (is_named) {
        const char *init = is_param ? NULL : "zeros";
        SD_TRY(sd_take_text(call, &args[INIT], &init));
        *initial = sd_initial_value(evaluator->graph, name, dtype, (int)shape.rank, shape.dims,
                                    init, scale);
    } else {
        SD_TRY(sd_take_tensor(evaluator, call, &args[INIT], initial));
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
    SD_TRY(sd_take_text(call, &args[NAME], &name));
    SD_TRY(sd_take_number(call, &args[TRAINABLE], &trainable));
    if (surd_graph_role(evaluator->graph, name) == SURD_ROLE_INPUT)
        return sd_fail(SURD_E_NAME, "%s: there is an input called '%.200s' too", call, name);
    SD_TRY(initial_value(evaluator, call, name, args, &initial));
    SD_TRY(sd_give_tensor((is_param ? surd_param_from : surd_state_from)(name, initial), result));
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
    SD_TRY(sd_take_tensor(evaluator, call, &args[1], &value));
    if (sd_object_is_numeric(&args[1]))
        value =
            surd_broadcast_to(surd_astype(value, surd_value_dtype(state)), surd_value_shape(state));
    SD_TRY(surd_update(state, value));
    return sd_give_tensor(value, result);
}

static surd_status graph_scalar(sd_evaluator *evaluator, const char *call,
                                const sd_arguments *arguments, sd_object *result) {
    if (arguments->count) return sd_fail(SURD_E_ARGUMENT, "%s: takes no arguments", call);
    return sd_give_tensor(
        (strcmp(call, "step") == 0 ? surd_step : surd_random_key)(evaluator->graph), result);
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
    {{.name = "schedule"}, sd_call_schedule},
    {{.name = "clip_grad_norm"}, sd_call_clip_grad_norm},
    {{.name = "sgd"}, sd_call_optimize},
    {{.name = "adam"}, sd_call_optimize},
    {{.name = "adamw"}, sd_call_optimize},
    {{.name = "adagrad"}, sd_call_optimize},
    {{.name = "rmsprop"}, sd_call_optimize},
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
    return function && (function->call == update || function->call == sd_call_optimize);
}
