#include "graph/graph.h"

static surd_status infer_constant(const sd_node *node, sd_type *type) {
    type->dtype = (surd_dtype)node->attrs.param[0];
    if (node->attrs.window) type->shape = node->attrs.window->shape;
    return SURD_OK;
}

const sd_op sd_op_constant = {
    .info = {.name = "constant"}, .kind = SD_OP_CONSTANT, .infer = infer_constant};

surd_value *sd_constant(surd_graph *graph, surd_dtype dtype, const sd_shape *shape,
                        const void *data) {
    sd_window window = {.shape = *shape};
    sd_attrs attrs = {.param = {(int)dtype}, .window = shape->rank ? &window : NULL, .data = data};
    return sd_emit(graph, &sd_op_constant, 0, NULL, &attrs);
}

surd_value *sd_scalar_from(surd_graph *graph, surd_dtype dtype, surd_dtype from,
                           const void *element) {
    if (!graph || graph->status != SURD_OK) return NULL;
    void *data = sd_arena_alloc(&graph->arena, 1, surd_dtype_size(dtype));
    if (!data) return sd_graph_failed(graph);
    sd_convert(dtype, data, from, element);
    return sd_constant(graph, dtype, &(sd_shape){0}, data);
}

surd_value *sd_like(surd_value *like, double number) {
    return like ? sd_scalar_from(sd_graph(like), like->dtype, SURD_F64, &number) : NULL;
}

surd_value *sd_literal(surd_graph *graph, surd_dtype dtype, const void *element) {
    surd_value *value = sd_scalar_from(graph, dtype, dtype, element);
    if (value) value->weak = true;
    return value;
}

surd_value *surd_float(surd_graph *graph, double number) {
    return sd_literal(graph, SURD_F64, &number);
}

surd_value *surd_int(surd_graph *graph, int64_t number) {
    return sd_literal(graph, SURD_I64, &number);
}

surd_value *surd_constant(surd_graph *graph, surd_dtype dtype, int rank, const int64_t *shape,
                          const void *data) {
    if (!graph || graph->status != SURD_OK) return NULL;
    sd_shape checked;
    if (sd_shape_from("constant", rank, shape, &checked) != SURD_OK) return sd_graph_failed(graph);
    if (!sd_is_dtype(dtype))
        return sd_graph_fail(graph, SURD_E_TYPE, "constant: %d is not a dtype", (int)dtype);
    size_t count = (size_t)sd_shape_count(&checked);
    if (count && !data) return sd_graph_fail(graph, SURD_E_ARGUMENT, "constant: the data is NULL");
    const void *copy = sd_arena_copy(&graph->arena, data, count, surd_dtype_size(dtype));
    return copy ? sd_constant(graph, dtype, &checked, copy) : sd_graph_failed(graph);
}

const void *sd_uniform_element(const surd_value *value) {
    const surd_value *base = sd_kind(value) == SD_OP_VIEW ? value->node->in[0] : value;
    if (sd_kind(base) != SD_OP_CONSTANT || sd_shape_count(base->shape) != 1) return NULL;
    return base->node->attrs.data;
}
