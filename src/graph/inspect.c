/* What the layers above may learn about a graph's nodes. */
#include "base/string.h"
#include "graph/graph.h"
#include "internal.h"

#include <string.h>

sd_value_info surd_internal_inspect(const surd_value *value) {
    const sd_node *node = value->node;
    sd_value_info info = {.id = (size_t)value->id,
                          .operand_count = node->inputs,
                          .operands = node->in,
                          .op = node->op->info.name,
                          .called = sd_called_name(node),
                          .is_gradient = node->origin.is_gradient,
                          .is_constant = sd_kind(value) == SD_OP_CONSTANT,
                          .is_elementwise = node->op->elementwise,
                          .line = node->line,
                          .place = node->origin.place,
                          .label = value->label};
    if (sd_kind(value) == SD_OP_INPUT) {
        const sd_port *port = sd_port_of(value);
        info.name = port->name;
        info.initial = port->initial;
        info.update = port->update;
        info.provider = port->provider;
    }
    if (info.is_constant) info.data = node->attrs.data;
    if (strcmp(info.op, "transpose") == 0) info.axis_order = node->attrs.window->step;
    return info;
}

bool surd_internal_has_row_symbol(const surd_value *input) {
    const sd_ports *inputs = &sd_graph(input)->inputs;
    if (sd_rank(input) == 0 || sd_dim_is_known(input->shape->dims[0])) return false;
    for (size_t i = 0; i < inputs->list.count; i++) {
        const surd_value *other = inputs->list.items[i]->value;
        for (int axis = 1; other && axis < sd_rank(other); axis++)
            if (other->shape->dims[axis] == input->shape->dims[0]) return false;
    }
    return true;
}

static bool is_cast(const sd_node *node) {
    return node->op->kind == SD_OP_MAP && node->op->primitive == SD_CAST;
}

static bool keeps_zeros(const sd_node *node) {
    const char *name = node->op->info.name;
    return is_cast(node) || strcmp(name, "broadcast_to") == 0 || strcmp(name, "gradient") == 0;
}

bool surd_internal_is_zeros(const surd_value *value) {
    while (keeps_zeros(value->node)) value = value->node->in[0];
    const void *element = sd_uniform_element(value);
    return element && memcmp(element, &(uint64_t){0}, surd_dtype_size(value->dtype)) == 0;
}

/* The float32 parameter that the node promotes to float64, perhaps by way of a transpose or the
 * like; NULL if it does no such thing, or astype asked for it. */
static const sd_port *widened_parameter(const sd_node *node) {
    enum { LONGEST_WAY = 8 };
    if (!is_cast(node) || node->out->dtype != SURD_F64 || node->origin.op == node->op ||
        node->origin.is_gradient)
        return NULL;
    const surd_value *x = node->in[0];
    for (int i = 0; i < LONGEST_WAY && x->node->inputs == 1 && sd_rank(x) > 0; i++)
        x = x->node->in[0];
    if (node->in[0]->dtype != SURD_F32 || x->dtype != SURD_F32 || sd_kind(x) != SD_OP_INPUT)
        return NULL;
    const sd_port *port = sd_port_of(x);
    return port->role == SURD_ROLE_PARAM || port->role == SURD_ROLE_FROZEN ? port : NULL;
}

static const char *describe_widening(surd_graph *graph, const sd_node *node, const sd_port *port) {
    sd_string string = {0};
    if (node->line) sd_string_printf(&string, "line %d: ", node->line);
    sd_string_printf(&string,
                     "%s widens the float32 parameter '%s' to float64, which is slower; make the "
                     "other operand float32",
                     node->origin.op ? sd_called_name(node) : "promotion", port->name);
    char *text = sd_string_finish(&string);
    const char *kept = text ? sd_arena_string(&graph->arena, text, strlen(text)) : NULL;
    sd_free(text);
    return kept;
}

const char *surd_graph_warning(surd_graph *graph, size_t index) {
    int latest_line = -1;
    for (size_t id = 0; graph && id < graph->nodes.count; id++) {
        const sd_node *node = graph->nodes.items[id];
        const sd_port *port = widened_parameter(node);
        if (!port || (node->line && node->line == latest_line)) continue;
        if (index-- == 0) return describe_widening(graph, node, port);
        latest_line = node->line;
    }
    return NULL;
}
