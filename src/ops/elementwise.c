/* Broadcasting, and building an elementwise operator. */
#include "ops/ops.h"

#include <stdio.h>

sd_operands_text sd_shapes_text(int count, surd_value *const *values) {
    sd_operands_text text = {""};
    size_t used = 0;
    for (int i = 0; i < count && used < sizeof text.s; i++) {
        const char *separator = i == 0 ? "" : i == count - 1 ? " and " : ", ";
        used += (size_t)snprintf(text.s + used, sizeof text.s - used, "%s%s", separator,
                                 sd_value_text(values[i]).s);
    }
    return text;
}

bool sd_broadcast_shapes(sd_dims *dims, sd_shape *shape, const sd_shape *other) {
    sd_shape result = {.rank = sd_max(shape->rank, other->rank)};
    for (int64_t back = 1; back <= result.rank; back++) {
        sd_dim a = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
        sd_dim b = back <= other->rank ? other->dims[other->rank - back] : 1;
        if (a != 1 && b != 1 && sd_dims_differ(a, b)) return false;
        result.dims[result.rank - back] = sd_dim_apply(dims, SD_DIM_BROADCAST, a, b);
    }
    *shape = result;
    return true;
}

int sd_broadcast_role(const sd_node *node, int operand, int axis) {
    return operand == SD_THE_RESULT ? axis : axis + sd_rank(node->out) - sd_rank(node->in[operand]);
}

surd_status sd_infer_elementwise(const sd_node *node, sd_type *types) {
    types[0] = sd_type_of(node->in[node->inputs - 1]);
    for (int i = 0; i < node->inputs - 1; i++) {
        if (sd_shape_equal(node->in[i]->shape, &types[0].shape)) continue;
        if (!sd_broadcast_shapes(&node->graph->dims, &types[0].shape, node->in[i]->shape))
            return sd_fail(SURD_E_SHAPE, "%s: the shapes %s do not broadcast", node->op->info.name,
                           sd_shapes_text(node->inputs, node->in).s);
    }
    for (int i = 1; i < sd_result_count(node->op); i++) types[i] = types[0];
    return SURD_OK;
}

surd_value *sd_elementwise(const sd_op *op, int count, surd_value *const *operands) {
    surd_graph *graph = sd_graph_of(op->info.name, count, operands);
    if (!graph) return NULL;
    bool weak;
    surd_dtype dtype = sd_common_dtype(count, operands, &weak);
    if (sd_apply_type_rule(op, count, operands, &dtype) != SURD_OK ||
        sd_check_literals(op->info.name, count, operands, dtype) != SURD_OK)
        return sd_graph_failed(graph);
    if (dtype == SURD_BOOL && op->for_bools) op = op->for_bools;

    surd_value *in[SD_MAX_OPERANDS];
    for (int i = 0; i < count; i++) in[i] = sd_widen(operands[i], dtype);
    surd_value *result = sd_narrow(sd_emit_on(op, count, in, NULL), dtype);
    if (result && weak && result->dtype != SURD_BOOL) result->weak = true;
    return result;
}

surd_value *sd_build_elementwise(const sd_call *call) {
    surd_value *operands[SD_MAX_PARAMETERS] = {NULL};
    for (int i = 0; i < call->count; i++) operands[i] = sd_arg_tensor(call, i);
    return sd_elementwise(call->op, call->count, operands);
}
