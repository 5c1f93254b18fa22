#include "weights.h"

#include "base/dtype.h"
#include "internal.h"
#include "process.h"

#include <stdio.h>
#include <string.h>

static bool has_shape(const surd_tensor *tensor, const surd_value *state) {
    bool fits = surd_tensor_rank(tensor) == surd_value_rank(state);
    for (int axis = 0; fits && axis < surd_value_rank(state); axis++)
        fits = surd_value_dim(state, axis) < 0 ||
               surd_value_dim(state, axis) == surd_tensor_shape(tensor)[axis];
    return fits;
}

static surd_status store(job *work, input *in) {
    const surd_value *state = surd_graph_find(work->graph, in->name);
    if (!state) return SURD_OK;
    surd_dtype dtype = surd_value_dtype(state), held = surd_tensor_dtype(in->tensor);
    bool converts = dtype == held || (sd_is_float(dtype) && sd_is_float(held));
    if (!converts || !has_shape(in->tensor, state))
        return sd_fail(converts ? SURD_E_SHAPE : SURD_E_TYPE,
                       "--weights: %.400s: '%.200s' is %s, but the program declares %s %s",
                       in->path, in->name, input_type(in).s, surd_dtype_name(dtype),
                       surd_value_shape(state));
    SD_TRY(input_convert(in, dtype));
    SD_TRY(surd_store_set(work->store, in->name, in->tensor));
    surd_tensor_free(in->tensor);
    in->tensor = NULL;
    return SURD_OK;
}

surd_status weights_store(job *work) {
    work->store = surd_store_new(work->options.device, work->line->seed);
    if (!work->store) return sd_failure();
    for (size_t i = 0; i < work->inputs.all.count; i++)
        if (work->inputs.all.items[i].use == INPUT_STATE)
            SD_TRY(store(work, &work->inputs.all.items[i]));
    return SURD_OK;
}

/* As in "'a', 'b', 'c' and 2 more". */
typedef struct {
    size_t count;
    sd_text text;
    size_t length;
} name_list;

static void list_name(name_list *list, const char *name) {
    enum { MOST_SHOWN = 3 };
    char *end = list->text.s + list->length;
    size_t room = sizeof list->text.s - list->length;
    if (++list->count > MOST_SHOWN)
        snprintf(end, room, " and %zu more", list->count - MOST_SHOWN);
    else
        list->length += (size_t)snprintf(end, room, "%s'%.64s'", list->length ? ", " : "", name);
}

static bool is_lacking(const job *work, const char *name) {
    return surd_graph_role(work->graph, name) != SURD_ROLE_INPUT &&
           strncmp(name, SD_RESERVED, strlen(SD_RESERVED)) != 0 &&
           !surd_store_get(work->store, name) &&
           !surd_internal_inspect(surd_graph_find(work->graph, name)).provider;
}

surd_status weights_check_for_eval(const job *work) {
    const command_line *line = work->line;
    name_list lacking = {0};
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(work->graph, i)) != NULL; i++)
        if (is_lacking(work, name) && surd_program_needs(work->program, name))
            list_name(&lacking, name);
    if (!lacking.count || line->command == COMMAND_SHOW) return SURD_OK;
    if (line->weights)
        return sd_fail(SURD_E_NAME, "--weights: %.400s lacks %s, which the program needs",
                       line->weights, lacking.text.s);
    if (!line->has_seed)
        note("using untrained values for %s; give --weights, or --seed if that is meant",
             lacking.text.s);
    return SURD_OK;
}

/* As inputs, which do not train. */
static bool reads_weights(const job *work) {
    surd_program *program = surd_compile(work->graph, NULL);
    bool reads = false;
    for (size_t i = 0; i < work->inputs.all.count; i++) {
        const input *in = &work->inputs.all.items[i];
        reads |= in->use == INPUT_WEIGHT && surd_program_needs(program, in->name);
    }
    surd_program_free(program);
    return reads;
}

surd_status weights_check_for_train(const job *work) {
    const char *path = work->line->weights, *name;
    if (!path) return SURD_OK;
    name_list lacking = {0};
    bool is_used = surd_store_name(work->store, 0) || reads_weights(work);
    for (size_t i = 0; (name = surd_graph_input(work->graph, i)) != NULL; i++) {
        if (!is_lacking(work, name)) continue;
        if (surd_graph_role(work->graph, name) == SURD_ROLE_FROZEN)
            return sd_fail(SURD_E_NAME, "--weights: %.400s lacks '%.200s', which is frozen", path,
                           name);
        list_name(&lacking, name);
    }
    if (!is_used)
        return sd_fail(SURD_E_NAME,
                       "--weights: %.400s has nothing that the program uses, such as %s", path,
                       lacking.text.s);
    if (lacking.count) note("%s lacks %s, which will start untrained", path, lacking.text.s);
    return SURD_OK;
}
