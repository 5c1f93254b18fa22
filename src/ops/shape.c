/* reshape, broadcast_to and transpose. Each is lowered to a view. */
#include "graph/parse.h"
#include "ops/ops.h"

#include <string.h>

surd_status sd_axes_of(const char *call, const surd_value *x, int count, const int *list,
                       sd_axes *axes) {
    *axes = 0;
    if (count < 0 || (count && !list))
        return sd_fail(SURD_E_ARGUMENT, "%s: the axes are NULL, or their count is negative", call);
    for (int i = 0; i < count; i++) {
        if (list[i] < -sd_rank(x) || list[i] >= sd_rank(x))
            return sd_fail(SURD_E_SHAPE, "%s: the shape %s has no axis %d", call,
                           sd_value_text(x).s, list[i]);
        int axis = list[i] < 0 ? list[i] + sd_rank(x) : list[i];
        if (sd_has_axis(*axes, axis))
            return sd_fail(SURD_E_SHAPE, "%s: axis %d of the shape %s is named twice", call, axis,
                           sd_value_text(x).s);
        *axes |= sd_axis(axis);
    }
    return SURD_OK;
}

surd_status sd_infer_same(const sd_node *node, sd_type *type) {
    *type = sd_type_of(node->in[0]);
    return SURD_OK;
}

surd_status sd_infer_window(const sd_node *node, sd_type *type) {
    *type = (sd_type){node->in[0]->dtype, node->attrs.window->shape};
    return SURD_OK;
}

surd_value *sd_emit_shaped(const sd_op *op, surd_value *x, const sd_shape *shape) {
    return sd_emit_on(op, 1, &x, &(sd_attrs){.window = &(sd_window){.shape = *shape}});
}

static surd_status misfit(const char *call, const surd_value *x, const sd_shape *shape) {
    return sd_fail(SURD_E_SHAPE, "%s: cannot make the shape %s into %s", call, sd_value_text(x).s,
                   sd_dims_text(&sd_graph(x)->dims, shape).s);
}

static surd_status infer_reshape(const sd_node *node, sd_type *type) {
    sd_dims *dims = &node->graph->dims;
    const surd_value *x = node->in[0];
    SD_TRY(sd_infer_window(node, type));
    if (!sd_shape_fits(&type->shape) || sd_dims_differ(sd_dim_product(dims, x->shape, ~0U),
                                                       sd_dim_product(dims, &type->shape, ~0U)))
        return misfit("reshape", x, &type->shape);
    return SURD_OK;
}

void sd_reshape_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_reshape(dy, y->node->in[0]->shape);
}

static surd_value *lower_reshape(const sd_node *node) {
    surd_value *x = node->in[0];
    const sd_shape *shape = &node->attrs.window->shape;
    sd_layout from = sd_view_layout(x), to = sd_layout_dense(shape);
    if (!sd_layout_reshape(&from, shape, &to)) x = sd_emit_on(&sd_op_copy, 1, &x, NULL);
    return sd_view(x, &to);
}

surd_value *sd_reshape(surd_value *x, const sd_shape *shape) {
    return sd_emit_shaped(&sd_op_reshape, x, shape);
}

/* Works out a dimension of -1; as in NumPy, any negative number does. One that an input decides
 * may turn out to be negative too. */
static surd_value *reshape_as_asked(surd_value *x, const sd_shape *asked) {
    surd_graph *graph = sd_graph_of("reshape", 1, &x);
    if (!graph) return NULL;
    sd_dims *dims = &graph->dims;
    sd_shape shape = *asked;
    bool fits = sd_shape_fits(asked);
    for (int i = 0, open_count = 0; fits && i < asked->rank; i++) {
        sd_dim dim = asked->dims[i];
        if (sd_dim_is_nonnegative(dims, dim)) continue;
        sd_dim total = sd_dim_product(dims, x->shape, ~0U);
        sd_dim others = sd_dim_product(dims, asked, ~sd_axis(i));
        if (sd_dim_is_known(dim) && open_count++)
            fits = false;
        else if (sd_dim_is_known(dim) && sd_dim_is_known(others))
            fits = others > 0 && (!sd_dim_is_known(total) || total % others == 0);
        sd_dim left = sd_dim_apply(dims, SD_DIM_FLOOR_DIV, total, others);
        shape.dims[i] = sd_dim_apply(dims, SD_DIM_OR_ELSE, dim, left);
    }
    if (fits) return sd_reshape(x, &shape);
    misfit("reshape", x, asked);
    return sd_graph_failed(graph);
}

static surd_value *build_reshape(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    sd_shape shape = sd_arg_shape(call, 1);
    return reshape_as_asked(x, &shape);
}

const sd_op sd_op_reshape = {
    .info = {"reshape", "x, shape",
             "The same elements in row-major order. One dimension may be -1.", 1},
    .build = build_reshape,
    .infer = infer_reshape,
    .vjp = sd_reshape_vjp,
    .lower = lower_reshape,
};

static surd_status infer_broadcast(const sd_node *node, sd_type *type) {
    const surd_value *x = node->in[0];
    SD_TRY(sd_infer_window(node, type));
    int64_t added = type->shape.rank - sd_rank(x);
    bool fits = added >= 0;
    for (int i = 0; fits && i < sd_rank(x); i++)
        fits = x->shape->dims[i] == 1 ||
               !sd_dims_differ(x->shape->dims[i], type->shape.dims[added + i]);
    return fits ? SURD_OK : misfit("broadcast_to", x, &type->shape);
}

static void broadcast_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *x = y->node->in[0];
    dx[0] = sd_cast(sd_sum_to(sd_widen(dy, dy->dtype), x->shape), x->dtype);
}

static surd_value *lower_broadcast(const sd_node *node) {
    sd_layout from = sd_view_layout(node->in[0]);
    sd_layout to = {.shape = node->attrs.window->shape, .offset = from.offset};
    memcpy(to.strides + to.shape.rank - from.shape.rank, from.strides,
           (size_t)from.shape.rank * sizeof *from.strides);
    return sd_view(node->in[0], &to);
}

static surd_value *build_broadcast(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    sd_shape shape = sd_arg_shape(call, 1);
    return sd_broadcast(x, &shape);
}

const sd_op sd_op_broadcast_to = {
    .info = {"broadcast_to", "x, shape", "x repeated along new axes and axes of extent 1.", 1},
    .build = build_broadcast,
    .infer = infer_broadcast,
    .vjp = broadcast_vjp,
    .lower = lower_broadcast,
    .axis_role = sd_broadcast_role,
};

surd_value *sd_broadcast(surd_value *x, const sd_shape *shape) {
    return sd_emit_shaped(&sd_op_broadcast_to, x, shape);
}

/* The window's steps hold the order of the axes. */
static surd_status infer_transpose(const sd_node *node, sd_type *type) {
    const surd_value *x = node->in[0];
    *type = sd_type_of(x);
    for (int i = 0; i < sd_rank(x); i++)
        type->shape.dims[i] = x->shape->dims[node->attrs.window->step[i]];
    return SURD_OK;
}

static void transpose_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    int64_t inverse[SURD_MAX_RANK] = {0};
    for (int i = 0; i < sd_rank(y); i++) inverse[y->node->attrs.window->step[i]] = i;
    dx[0] = sd_permute(dy, inverse);
}

static surd_value *lower_transpose(const sd_node *node) {
    sd_layout from = sd_view_layout(node->in[0]), to = from;
    for (int i = 0; i < from.shape.rank; i++) {
        to.shape.dims[i] = from.shape.dims[node->attrs.window->step[i]];
        to.strides[i] = from.strides[node->attrs.window->step[i]];
    }
    return sd_view(node->in[0], &to);
}

static int transpose_role(const sd_node *node, int operand, int axis) {
    if (operand == SD_THE_RESULT) return axis;
    int place = 0;
    while (node->attrs.window->step[place] != axis) place++;
    return place;
}

static surd_value *build_transpose(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    int axes[SURD_MAX_RANK], count = sd_arg_axes(call, 1, axes);
    return surd_transpose(x, count, count < 0 ? NULL : axes);
}

const sd_op sd_op_transpose = {
    .info = {"transpose", "x, axes=None", "x with its axes in the given order, or reversed.", 1},
    .build = build_transpose,
    .infer = infer_transpose,
    .vjp = transpose_vjp,
    .lower = lower_transpose,
    .axis_role = transpose_role,
};

surd_value *sd_permute(surd_value *x, const int64_t *order) {
    if (!x) return NULL;
    sd_window window = {0};
    memcpy(window.step, order, (size_t)sd_rank(x) * sizeof *order);
    return sd_emit_on(&sd_op_transpose, 1, &x, &(sd_attrs){.window = &window});
}

surd_value *surd_transpose(surd_value *x, int count, const int *axes) {
    if (!x) return NULL;
    int rank = sd_rank(x);
    sd_axes named;
    if (axes && count != rank)
        return sd_graph_fail(sd_graph(x), SURD_E_SHAPE,
                             "transpose: the shape %s has %d axes, not %d", sd_value_text(x).s,
                             rank, count);
    if (axes && sd_axes_of("transpose", x, count, axes, &named) != SURD_OK)
        return sd_graph_failed(sd_graph(x));
    int64_t order[SURD_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) order[i] = axes ? (axes[i] + rank) % rank : rank - 1 - i;
    return sd_permute(x, order);
}

typedef surd_value *(*shaper)(surd_value *x, const sd_shape *shape);

static surd_value *shape_by_text(const char *call, shaper apply, surd_value *x, const char *text) {
    if (!x) return NULL;
    sd_shape shape;
    if (sd_parse_shape(sd_graph(x), call, text, SD_OLD_SYMBOLS, &shape) != SURD_OK)
        return sd_graph_failed(sd_graph(x));
    return apply(x, &shape);
}

static surd_value *shape_by_size(const char *call, shaper apply, surd_value *x, int rank,
                                 const int64_t *dims) {
    if (!x) return NULL;
    sd_shape shape;
    /* Only the rank is checked here, since a dimension may be -1. */
    if (sd_shape_from(call, rank, dims ? (int64_t[SURD_MAX_RANK]){0} : NULL, &shape) != SURD_OK)
        return sd_graph_failed(sd_graph(x));
    for (int i = 0; dims && i < rank; i++) shape.dims[i] = sd_dim_clamp(dims[i]);
    return apply(x, &shape);
}

surd_value *surd_reshape(surd_value *x, const char *shape) {
    return shape_by_text("reshape", reshape_as_asked, x, shape);
}
surd_value *surd_reshape_sized(surd_value *x, int rank, const int64_t *shape) {
    return shape_by_size("reshape", reshape_as_asked, x, rank, shape);
}
surd_value *surd_broadcast_to(surd_value *x, const char *shape) {
    return shape_by_text("broadcast_to", sd_broadcast, x, shape);
}
surd_value *surd_broadcast_to_sized(surd_value *x, int rank, const int64_t *shape) {
    return shape_by_size("broadcast_to", sd_broadcast, x, rank, shape);
}

const sd_op *const sd_shape_ops[] = {&sd_op_reshape, &sd_op_broadcast_to, &sd_op_transpose, NULL};
