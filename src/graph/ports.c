/* Inputs, state and outputs: where a graph meets its caller. */
#include "graph/parse.h"
#include "internal.h"

#include <string.h>

static surd_status infer_input(const sd_node *node, sd_type *type) {
    *type = (sd_type){(surd_dtype)node->attrs.param[0], node->attrs.window->shape};
    return SURD_OK;
}

const sd_op sd_op_input = {.info = {.name = "input"}, .kind = SD_OP_INPUT, .infer = infer_input};

static sd_port *add_port(surd_graph *graph, sd_ports *ports, const char *call, const char *name) {
    if (!name || !*name) {
        sd_graph_fail(graph, SURD_E_NAME, "%s: the name is empty", call);
        return NULL;
    }
    if (sd_table_find_named(&ports->by_name, name)) {
        sd_graph_fail(graph, SURD_E_NAME, "%s: the name '%s' is taken", call, name);
        return NULL;
    }
    sd_port *port = sd_arena_alloc(&graph->arena, 1, sizeof *port);
    if (port) {
        port->name = sd_arena_string(&graph->arena, name, strlen(name));
        port->slot = (int)ports->list.count;
    }
    if (port && port->name && SD_PUSH(&ports->list, port) &&
        sd_table_add_named(&ports->by_name, port))
        return port;
    sd_graph_failed(graph);
    return NULL;
}

static const char *call_name(bool is_state) { return is_state ? "state" : "input"; }

static surd_value *declare(surd_graph *graph, const char *name, surd_dtype dtype,
                           const sd_shape *shape, bool is_state) {
    const char *call = call_name(is_state);
    if (!sd_is_dtype(dtype))
        return sd_graph_fail(graph, SURD_E_TYPE, "%s: %d is not a dtype", call, (int)dtype);
    sd_port *port = add_port(graph, &graph->inputs, call, name);
    if (!port) return NULL;
    sd_attrs attrs = {.param = {(int)dtype, port->slot},
                      .window = &(sd_window){.shape = *shape},
                      .data = port->name};
    port->role = is_state ? SURD_ROLE_STATE : SURD_ROLE_INPUT;
    port->value = sd_emit(graph, &sd_op_input, 0, NULL, &attrs);
    return port->value;
}

static surd_value *declare_by_text(surd_graph *graph, const char *name, surd_dtype dtype,
                                   const char *text, bool is_state) {
    if (!graph || graph->status != SURD_OK) return NULL;
    sd_shape shape;
    if (sd_parse_shape(graph, call_name(is_state), text, SD_NEW_SYMBOLS, &shape) != SURD_OK)
        return sd_graph_failed(graph);
    return declare(graph, name, dtype, &shape, is_state);
}

static surd_value *declare_by_size(surd_graph *graph, const char *name, surd_dtype dtype, int rank,
                                   const int64_t *dims, bool is_state) {
    if (!graph || graph->status != SURD_OK) return NULL;
    sd_shape shape;
    if (sd_shape_from(call_name(is_state), rank, dims, &shape) != SURD_OK)
        return sd_graph_failed(graph);
    return declare(graph, name, dtype, &shape, is_state);
}

surd_value *surd_input(surd_graph *graph, const char *name, surd_dtype dtype, const char *shape) {
    return declare_by_text(graph, name, dtype, shape, false);
}

surd_value *surd_state(surd_graph *graph, const char *name, surd_dtype dtype, const char *shape) {
    return declare_by_text(graph, name, dtype, shape, true);
}

surd_value *surd_input_sized(surd_graph *graph, const char *name, surd_dtype dtype, int rank,
                             const int64_t *shape) {
    return declare_by_size(graph, name, dtype, rank, shape, false);
}

surd_value *surd_state_sized(surd_graph *graph, const char *name, surd_dtype dtype, int rank,
                             const int64_t *shape) {
    return declare_by_size(graph, name, dtype, rank, shape, true);
}

static surd_value *declare_from(const char *call, const char *name, surd_value *initial,
                                surd_role role) {
    surd_graph *graph = sd_graph_of(call, 1, &initial);
    if (!graph) return NULL;
    if (!name || !*name || surd_graph_find(graph, name))
        return sd_graph_fail(graph, SURD_E_NAME, "%s: the name '%s' is %s", call, name ? name : "",
                             name && *name ? "taken" : "empty");
    for (int axis = 0; axis < sd_rank(initial); axis++)
        if (surd_value_dim(initial, axis) < 0)
            return sd_graph_fail(graph, SURD_E_SHAPE, "%s: the shape of '%s' must be fixed, not %s",
                                 call, name, sd_value_text(initial).s);
    if (role == SURD_ROLE_PARAM && !sd_is_float(initial->dtype))
        return sd_graph_fail(graph, SURD_E_TYPE, "%s: '%s' is %s, but only floats can be trained",
                             call, name, surd_dtype_name(initial->dtype));
    surd_value *state = declare(graph, name, initial->dtype, initial->shape, true);
    if (!state) return NULL;
    sd_port_of(state)->role = role;
    sd_port_of(state)->initial = initial;
    return state;
}

static surd_value *declare_for_user(const char *call, const char *name, surd_value *initial,
                                    surd_role role) {
    if (initial && name && strncmp(name, SD_RESERVED, strlen(SD_RESERVED)) == 0)
        return sd_graph_fail(sd_graph(initial), SURD_E_NAME,
                             "%s: '%s' starts with '" SD_RESERVED "', which is reserved", call,
                             name);
    return declare_from(call, name, initial, role);
}

surd_value *surd_param_from(const char *name, surd_value *initial) {
    return declare_for_user("param", name, initial, SURD_ROLE_PARAM);
}

surd_value *surd_state_from(const char *name, surd_value *initial) {
    return declare_for_user("state", name, initial, SURD_ROLE_STATE);
}

surd_value *surd_internal_state(const char *name, surd_value *initial) {
    surd_value *state = surd_graph_find(surd_value_graph(initial), name);
    if (!state || state->dtype != initial->dtype || state->shape != initial->shape ||
        sd_port_of(state)->role != SURD_ROLE_STATE)
        return declare_from("state", name, initial, SURD_ROLE_STATE);
    /* Another optimizer may start the same state at another value. */
    sd_port_of(state)->initial = initial;
    return state;
}

const char *surd_graph_input(const surd_graph *graph, size_t index) {
    return graph && index < graph->inputs.list.count ? graph->inputs.list.items[index]->name : NULL;
}

void surd_internal_provide(surd_value *state, sd_provider *provider) {
    if (state) sd_port_of(state)->provider = provider;
}

surd_role surd_graph_role(const surd_graph *graph, const char *name) {
    const surd_value *value = surd_graph_find(graph, name);
    return value ? sd_port_of(value)->role : SURD_ROLE_NONE;
}

void surd_internal_set_frozen(surd_value *param, bool frozen) {
    sd_port_of(param)->role = frozen ? SURD_ROLE_FROZEN : SURD_ROLE_PARAM;
}

surd_value *surd_graph_find(const surd_graph *graph, const char *name) {
    const sd_port *port = graph && name ? sd_table_find_named(&graph->inputs.by_name, name) : NULL;
    return port ? port->value : NULL;
}

surd_status surd_output(const char *name, surd_value *value) {
    surd_graph *graph = surd_value_graph(value);
    SD_TRY(sd_graph_status(graph));
    sd_port *port = add_port(graph, &graph->outputs, "output", name);
    if (port) port->value = value;
    return graph->status;
}

static surd_status set_update(surd_value *state, surd_value *value) {
    if (sd_kind(state) != SD_OP_INPUT)
        return sd_fail(SURD_E_ARGUMENT, "update: the first argument is the result of %s, not state",
                       state->node->op->info.name);
    sd_port *port = sd_port_of(state);
    if (port->role == SURD_ROLE_INPUT)
        return sd_fail(SURD_E_ARGUMENT, "update: '%s' is an input; declare it with surd_state",
                       port->name);
    if (port->update) return sd_fail(SURD_E_ARGUMENT, "update: '%s' has one already", port->name);
    SD_TRY(sd_check_update(port->name, state, value));
    port->update = value;
    return SURD_OK;
}

surd_status sd_check_update(const char *name, const surd_value *state, const surd_value *value) {
    bool same_dtype = state->dtype == value->dtype;
    if (same_dtype && !sd_shapes_differ(state->shape, value->shape)) return SURD_OK;
    return sd_fail(same_dtype ? SURD_E_SHAPE : SURD_E_TYPE,
                   "update: '%s' is %s %s, but its new value is %s %s", name,
                   surd_dtype_name(state->dtype), sd_value_text(state).s,
                   surd_dtype_name(value->dtype), sd_value_text(value).s);
}

surd_status surd_update(surd_value *state, surd_value *value) {
    surd_graph *graph = sd_graph_of("update", 2, (surd_value *[]){state, value});
    if (!graph) return sd_graph_status(surd_value_graph(state ? state : value));
    if (set_update(state, value) != SURD_OK) sd_graph_failed(graph);
    return graph->status;
}

void surd_internal_update_if_read(surd_value *state, surd_value *value) {
    if (surd_update(state, value) == SURD_OK) sd_port_of(state)->updates_if_read = true;
}

static surd_status infer_setting(const sd_node *node, sd_type *type) {
    type->dtype = node->op == &sd_op_training ? SURD_BOOL : SURD_U64;
    return SURD_OK;
}

const sd_op sd_op_training = {.info = {.name = "training"}, .infer = infer_setting};
const sd_op sd_op_seed = {.info = {.name = "seed"}, .infer = infer_setting};

surd_value *surd_training(surd_graph *graph) {
    if (!graph || graph->status != SURD_OK) return NULL;
    if (!graph->training) graph->training = sd_emit(graph, &sd_op_training, 0, NULL, NULL);
    return graph->training;
}

surd_value *surd_internal_seed(surd_graph *graph) {
    return sd_emit(graph, &sd_op_seed, 0, NULL, NULL);
}
