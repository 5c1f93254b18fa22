/* Picking elements by tensors of indices, and adding to them. Each is the other's gradient.
 *
 * All are lowered to one pair of routines that work element by element along an axis. Taking whole
 * slices is the case in which the indices are broadcast along the other axes. */
#include "graph/indexing.h"
#include "ops/indexing.h"

bool sd_resolve_axis(const char *call, surd_value *x, int *axis) {
    if (!sd_graph_of(call, 1, &x)) return false;
    sd_axes named;
    if (sd_axes_of(call, x, 1, axis, &named) != SURD_OK) {
        sd_graph_failed(sd_graph(x));
        return false;
    }
    if (*axis < 0) *axis += sd_rank(x);
    return true;
}

int sd_arg_flat_axis(const sd_call *call, int position, surd_value **x) {
    if (call->args[position].kind != SURD_ARG_NONE) return sd_arg_int(call, position);
    if (*x && sd_rank(*x) != 1)
        *x = sd_reshape(*x, &(sd_shape){1, {sd_dim_product(&call->graph->dims, (*x)->shape, ~0U)}});
    return 0;
}

surd_value *sd_around_axis(surd_value *x, int axis) {
    if (!x) return NULL;
    sd_dims *dims = &sd_graph(x)->dims;
    sd_shape three = {3,
                      {sd_dim_product(dims, x->shape, sd_first_axes(axis)), x->shape->dims[axis],
                       sd_dim_product(dims, x->shape, ~sd_first_axes(axis + 1))}};
    return sd_reshape(x, &three);
}

int sd_middle_axis_role(const sd_node *node, int operand, int axis) {
    (void)node, (void)operand;
    return axis == 1 ? SD_AXIS_MIXED : axis;
}

static sd_shape line_along(int64_t rank, int axis, sd_dim extent) {
    sd_shape line = {.rank = rank};
    for (int i = 0; i < rank; i++) line.dims[i] = i == axis ? extent : 1;
    return line;
}

surd_value *sd_positions(surd_graph *graph, int rank, int axis, sd_dim extent) {
    sd_shape line = line_along(rank, axis, extent);
    return sd_reshape(sd_iota(graph, &(sd_shape){1, {extent}}), &line);
}

/* The routines. */

static surd_status infer_gather(const sd_node *node, sd_type *type) {
    *type = (sd_type){node->in[0]->dtype, *node->in[1]->shape};
    return SURD_OK;
}

static sd_routine_work gather_work(const sd_node *node) {
    enum { X = 1, INDICES = 2, RESULT = 4 };
    const sd_gather_settings *settings = node->attrs.settings;
    return (sd_routine_work){.itemised = (settings->axis ? X : 0) | INDICES | RESULT};
}

static const sd_op gather_routine = {.info = {.name = "gather"},
                                     .kind = SD_OP_ROUTINE,
                                     .routine = {.kind = SD_GATHER, .work = gather_work},
                                     .infer = infer_gather};

static sd_routine_work scatter_work(const sd_node *node) {
    return (sd_routine_work){.flops = (double)sd_shape_count(node->in[2]->shape)};
}

static const sd_op scatter_routine = {.info = {.name = "scatter_add"},
                                      .kind = SD_OP_ROUTINE,
                                      .routine = {.kind = SD_SCATTER_ADD, .work = scatter_work},
                                      .infer = sd_infer_same};

/* The operators' nodes. param: the axis. Their indices are int64, and have been checked. */

static const sd_op take, scatter_add, take_along, scatter_add_along;

static int axis_of(const sd_node *node) { return node->attrs.param[0]; }

static surd_status misfit(const sd_node *node, const char *problem) {
    return sd_fail(SURD_E_SHAPE, "%s: the shapes %s %s, along axis %d", node->op->info.name,
                   sd_shapes_text(node->inputs, node->in).s, problem, axis_of(node));
}

static bool takes_slices(const sd_node *node) {
    return node->op == &take || node->op == &scatter_add;
}

/* The shape of what the node's indices pick from its first operand. */
static surd_status picked_shape(const sd_node *node, sd_shape *shape) {
    const sd_shape *whole = node->in[0]->shape, *indices = node->in[1]->shape;
    int axis = axis_of(node);
    *shape = *whole;
    if (!takes_slices(node)) {
        shape->dims[axis] = 1;
        if (indices->rank != whole->rank) return misfit(node, "must be of one rank");
        bool fits = sd_broadcast_shapes(&node->graph->dims, shape, indices);
        return fits ? SURD_OK : misfit(node, "do not broadcast");
    }
    if (whole->rank - 1 + indices->rank > SURD_MAX_RANK) return misfit(node, "give too many axes");
    *shape = sd_shape_select(whole, sd_first_axes(axis));
    for (int i = 0; i < indices->rank; i++) shape->dims[shape->rank++] = indices->dims[i];
    for (int i = axis + 1; i < whole->rank; i++) shape->dims[shape->rank++] = whole->dims[i];
    return SURD_OK;
}

static surd_status infer_take(const sd_node *node, sd_type *type) {
    type->dtype = node->in[0]->dtype;
    return picked_shape(node, &type->shape);
}

static bool broadcasts_to(const sd_shape *shape, const sd_shape *to, sd_axes ignored) {
    int64_t added = to->rank - shape->rank;
    bool fits = added >= 0;
    for (int i = 0; fits && i < shape->rank; i++)
        fits = shape->dims[i] == 1 || sd_has_axis(ignored, i) ||
               !sd_dims_differ(shape->dims[i], to->dims[added + i]);
    return fits;
}

static surd_status infer_scatter(const sd_node *node, sd_type *type) {
    sd_shape picked;
    SD_TRY(picked_shape(node, &picked));
    bool fits = takes_slices(node) ||
                broadcasts_to(node->in[1]->shape, node->in[0]->shape, sd_axis(axis_of(node)));
    if (!fits || !broadcasts_to(node->in[2]->shape, &picked, 0))
        return misfit(node, "do not fit together");
    return sd_infer_same(node, type);
}

/* Where an axis of x, or of the indices, lies in picked_shape. */
static int picked_axis(const sd_node *node, bool of_indices, int axis) {
    if (!takes_slices(node)) return axis;
    if (of_indices) return axis_of(node) + axis;
    return axis < axis_of(node) ? axis : axis + sd_rank(node->in[1]) - 1;
}

static int take_role(const sd_node *node, int operand, int axis) {
    if (operand == SD_THE_RESULT) return axis;
    if (operand == 0 && axis == axis_of(node)) return SD_AXIS_INDEXED;
    return picked_axis(node, operand == 1, axis);
}

static int scatter_role(const sd_node *node, int operand, int axis) {
    int first = axis_of(node), indexing = takes_slices(node) ? sd_rank(node->in[1]) : 1;
    if (operand <= 0) return axis == first ? SD_AXIS_INDEXED : axis;
    int picked = operand == 1 ? picked_axis(node, true, axis)
                              : axis + sd_rank(node->out) + indexing - 1 - sd_rank(node->in[2]);
    if (picked < first) return picked;
    return picked < first + indexing ? SD_AXIS_SUMMED + picked : picked - indexing + 1;
}

/* The indices as the routines want them: with the rank of x, and one for each element. */
static surd_value *spread_indices(const sd_node *node, const sd_shape *picked) {
    surd_value *indices = node->in[1];
    if (!takes_slices(node)) return sd_broadcast(indices, picked);
    sd_shape spread = *node->in[0]->shape;
    spread.dims[axis_of(node)] = sd_shape_count(indices->shape);
    sd_shape line = line_along(spread.rank, axis_of(node), spread.dims[axis_of(node)]);
    return sd_broadcast(sd_reshape(indices, &line), &spread);
}

static surd_value *lower_take(const sd_node *node) {
    sd_gather_settings settings = {axis_of(node)};
    sd_shape picked;
    (void)picked_shape(node, &picked);
    surd_value *indices = spread_indices(node, &picked);
    if (!indices) return NULL;
    sd_shape whole = *indices->shape;
    whole.dims[settings.axis] = node->in[0]->shape->dims[settings.axis];
    surd_value *in[] = {sd_broadcast(node->in[0], &whole), indices};
    return sd_reshape(sd_emit_on(&gather_routine, 2, in, &(sd_attrs){SD_SETTINGS(settings)}),
                      &picked);
}

static surd_value *dense_or_uniform(surd_value *x) {
    if (!x || sd_uniform_element(x)) return x;
    sd_layout layout = sd_view_layout(x);
    layout.offset = 0;
    return sd_layout_is_dense(&layout) ? x : sd_emit_on(&sd_op_copy, 1, &x, NULL);
}

/* Narrow integers wrap, and bools saturate, just as well after a sum in 64 bits. */
static surd_value *lower_scatter(const sd_node *node) {
    surd_value *x = node->in[0];
    if (sd_shape_count(node->in[1]->shape) == 0) return x;
    int axis = axis_of(node);
    surd_dtype dtype = sd_is_float(x->dtype) || x->dtype == SURD_U64 ? x->dtype : SURD_I64;
    sd_shape picked;
    (void)picked_shape(node, &picked);
    surd_value *indices = sd_around_axis(spread_indices(node, &picked), axis);
    if (!indices) return NULL;
    surd_value *values = sd_broadcast(sd_cast(node->in[2], dtype), &picked);
    surd_value *in[] = {sd_around_axis(dense_or_uniform(sd_cast(x, dtype)), axis), indices,
                        sd_reshape(values, indices->shape)};
    return sd_cast(sd_reshape(sd_emit_on(&scatter_routine, 3, in, NULL), x->shape), x->dtype);
}

static surd_value *emit_take(const sd_op *op, surd_value *x, surd_value *indices, int axis) {
    return sd_emit_on(op, 2, (surd_value *[]){x, indices}, &(sd_attrs){.param = {axis}});
}

/* 16-bit floats are summed in float32, and stay so. */
static surd_value *emit_scatter(const sd_op *op, surd_value *x, surd_value *indices,
                                surd_value *values, int axis, surd_dtype dtype) {
    surd_value *wide = sd_widen(x, dtype);
    surd_value *in[] = {wide, indices, sd_widen(values, dtype)};
    return sd_emit_on(op, 3, in, &(sd_attrs){.param = {axis}});
}

static void take_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    const sd_node *node = y->node;
    surd_value *x = node->in[0];
    sd_shape whole = takes_slices(node) ? *x->shape : *y->shape;
    whole.dims[axis_of(node)] = x->shape->dims[axis_of(node)];
    surd_value *total =
        emit_scatter(takes_slices(node) ? &scatter_add : &scatter_add_along,
                     sd_broadcast(sd_like(x, 0), &whole), node->in[1], dy, axis_of(node), x->dtype);
    dx[0] = sd_narrow(sd_sum_to(total, x->shape), x->dtype);
}

static void scatter_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    const sd_node *node = y->node;
    const sd_op *dual = takes_slices(node) ? &take : &take_along;
    dx[0] = dy;
    dx[2] = sd_sum_to(emit_take(dual, dy, node->in[1], axis_of(node)), node->in[2]->shape);
}

surd_value *sd_take(surd_value *x, surd_value *indices, int axis) {
    return emit_take(&take, x, indices, axis);
}

surd_value *sd_take_along(surd_value *x, surd_value *indices, int axis) {
    return emit_take(&take_along, x, indices, axis);
}

/* Building them. */

/* The indices, checked against an axis of x, which is made positive. */
static surd_value *indices_for(const char *call, surd_value *x, surd_value *indices, int *axis,
                               bool from_either_end) {
    if (!sd_graph_of(call, 2, (surd_value *[]){x, indices}) || !sd_resolve_axis(call, x, axis))
        return NULL;
    return sd_checked_indices(call, indices, x->shape->dims[*axis], from_either_end);
}

static surd_value *pick(const sd_op *op, const char *call, surd_value *x, surd_value *indices,
                        int axis) {
    indices = indices_for(call, x, indices, &axis, true);
    return indices ? emit_take(op, x, indices, axis) : NULL;
}

static surd_value *scatter(const sd_op *op, surd_value *x, surd_value *indices, surd_value *values,
                           int axis) {
    const char *call = op->info.name;
    surd_value *terms[] = {x, values};
    indices = indices_for(call, x, indices, &axis, true);
    if (!indices || !sd_graph_of(call, 2, terms)) return NULL;
    bool weak;
    surd_dtype dtype = sd_common_dtype(2, terms, &weak);
    if (sd_check_literals(call, 2, terms, dtype) != SURD_OK) return sd_graph_failed(sd_graph(x));
    return sd_narrow(emit_scatter(op, x, indices, values, axis, dtype), dtype);
}

surd_value *surd_take(surd_value *x, surd_value *indices, int axis) {
    return pick(&take, "take", x, indices, axis);
}

surd_value *surd_take_along_axis(surd_value *x, surd_value *indices, int axis) {
    return pick(&take_along, "take_along_axis", x, indices, axis);
}

surd_value *surd_embedding(surd_value *indices, surd_value *table) {
    int axis = 0;
    indices = indices_for("embedding", table, indices, &axis, false);
    return indices ? sd_take(table, indices, axis) : NULL;
}

surd_value *surd_scatter_add(surd_value *x, surd_value *indices, surd_value *values, int axis) {
    return scatter(&scatter_add, x, indices, values, axis);
}

surd_value *surd_scatter_add_along_axis(surd_value *x, surd_value *indices, surd_value *values,
                                        int axis) {
    return scatter(&scatter_add_along, x, indices, values, axis);
}

static surd_value *one_hot_of(surd_value *indices, sd_dim classes, surd_dtype dtype) {
    surd_graph *graph = sd_graph_of("one_hot", 1, &indices);
    if (!graph) return NULL;
    if (sd_rank(indices) == SURD_MAX_RANK || (sd_dim_is_known(classes) && classes < 0))
        return sd_graph_fail(graph, SURD_E_SHAPE,
                             "one_hot: cannot add an axis of %s to the shape %s",
                             sd_dim_text(&graph->dims, classes).s, sd_value_text(indices).s);
    sd_shape column = *indices->shape;
    column.dims[column.rank++] = 1;
    surd_value *wanted =
        sd_reshape(sd_checked_indices("one_hot", indices, classes, false), &column);
    return surd_astype(surd_equal(wanted, sd_positions(graph, 1, 0, classes)), dtype);
}

surd_value *surd_one_hot(surd_value *indices, int64_t classes, surd_dtype dtype) {
    return one_hot_of(indices, sd_dim_clamp(classes), dtype);
}

static surd_value *build_take(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0), *indices = sd_arg_tensor(call, 1);
    int axis = sd_arg_flat_axis(call, 2, &x);
    return pick(call->op == &take_along ? &take_along : &take, call->op->info.name, x, indices,
                axis);
}

static surd_value *build_embedding(const sd_call *call) {
    surd_value *indices = sd_arg_tensor(call, 0);
    return surd_embedding(indices, sd_arg_tensor(call, 1));
}

static surd_value *build_scatter(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0), *indices = sd_arg_tensor(call, 1);
    surd_value *values = sd_arg_tensor(call, 2);
    return scatter(call->op, x, indices, values, sd_arg_int(call, 3));
}

static surd_value *build_one_hot(const sd_call *call) {
    surd_value *indices = sd_arg_tensor(call, 0);
    sd_dim classes = sd_arg_dim(call, 1, &call->args[1]);
    bool has_dtype = call->args[2].kind != SURD_ARG_NONE;
    return one_hot_of(indices, classes, has_dtype ? sd_arg_dtype(call, 2) : SURD_F32);
}

#define TAKES                                                                                      \
    .params = {"axis"}, .build = build_take, .infer = infer_take, .vjp = take_vjp,                 \
    .lower = lower_take, .axis_role = take_role
#define SCATTERS                                                                                   \
    .params = {"axis"}, .build = build_scatter, .infer = infer_scatter, .vjp = scatter_vjp,        \
    .lower = lower_scatter, .axis_role = scatter_role

static const sd_op take = {
    .info = {"take", "x, indices, axis=None", "The slices of x at `indices` along the axis.", 1},
    TAKES};

static const sd_op gather = {
    .info = {"gather", "x, indices, axis=0", "take, by default of rows.", 1}, .build = build_take};

static const sd_op embedding = {
    .info = {"embedding", "indices, table", "table[indices], where no index may be negative.", 1},
    .build = build_embedding};

static const sd_op take_along = {
    .info = {"take_along_axis", "x, indices, axis=-1",
             "The elements of x at `indices`, which has x's rank, along the axis.", 1},
    TAKES};

static const sd_op scatter_add = {
    .info = {"scatter_add", "x, indices, values, axis=0",
             "x, with `values` added to the slices that take would read.", 1},
    SCATTERS};

static const sd_op scatter_add_along = {
    .info = {"scatter_add_along_axis", "x, indices, values, axis=-1",
             "x, with `values` added to the elements that take_along_axis would read.", 1},
    SCATTERS};

static const sd_op one_hot = {
    .info = {"one_hot", "indices, classes, dtype=None",
             "1 at each index of a new last axis, and 0 elsewhere; float32 by default.", 1},
    .build = build_one_hot};

const sd_op *const sd_gather_ops[] = {
    &take, &gather, &embedding, &take_along, &scatter_add, &scatter_add_along, &one_hot, NULL};
