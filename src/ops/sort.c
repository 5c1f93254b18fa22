/* Where the greatest and the least elements are, and the order of all. Sorted values are taken
 * along the axis by their indices, which gives them their gradient. */
#include "graph/indexing.h"
#include "ops/indexing.h"

#include <float.h>

/* argmax and argmin are two reductions, so they fuse with what makes their operand. param: the
 * axis. */

static const sd_op argmax, argmin;

static surd_status infer_extreme(const sd_node *node, sd_type *type) {
    *type = (sd_type){SURD_I64, *node->in[0]->shape};
    sd_dim *extent = &type->shape.dims[node->attrs.param[0]];
    if (*extent == 0)
        return sd_fail(SURD_E_SHAPE, "%s: axis %d of the shape %s is empty", node->op->info.name,
                       node->attrs.param[0], sd_value_text(node->in[0]).s);
    *extent = 1;
    return SURD_OK;
}

/* Positions that are floats like x keep the loop in one width of vector. */
static surd_dtype position_dtype(surd_dtype of_x, int64_t extent) {
    if (of_x == SURD_F32 && extent <= 1 << FLT_MANT_DIG) return SURD_F32;
    return sd_is_float(of_x) && extent <= INT64_C(1) << DBL_MANT_DIG ? SURD_F64
           : extent <= INT32_MAX                                     ? SURD_I32
                                                                     : SURD_I64;
}

/* The length of the rows that a long axis is folded into, so that its positions need no memory of
 * their own; the extent itself if there is none. */
static int64_t fold_length(int64_t extent) {
    enum { LONG_AXIS = 1 << 16, LONGEST = 1 << 13, SHORTEST = 1 << 6 };
    for (int64_t length = LONGEST; extent > LONG_AXIS && length >= SHORTEST; length--)
        if (extent % length == 0) return length;
    return extent;
}

/* Of the first extreme among `axes`, which hold `extent` positions. */
static surd_value *first_position(const sd_op *op, surd_value *x, int count, const int *axes,
                                  surd_value *positions, int64_t extent) {
    surd_value *best = (op == &argmax ? surd_max_axes : surd_min_axes)(x, count, axes, true);
    surd_value *found =
        surd_where(surd_equal(x, best), positions, sd_like(positions, (double)extent));
    /* If there is a NaN it is the best, and nothing else is equal to it. */
    if (x && sd_is_float(x->dtype)) found = surd_where(surd_isnan(x), positions, found);
    return sd_cast(surd_min_axes(found, count, axes, true), SURD_I64);
}

static surd_value *lower_extreme(const sd_node *node) {
    surd_value *x = node->in[0];
    int axis = node->attrs.param[0];
    int64_t extent = x->shape->dims[axis], length = fold_length(extent);
    surd_dtype dtype = position_dtype(x->dtype, extent);
    if (length == extent) {
        surd_value *positions = sd_cast(sd_positions(node->graph, sd_rank(x), axis, extent), dtype);
        return first_position(node->op, x, 1, &axis, positions, extent);
    }
    sd_shape result = *x->shape;
    result.dims[axis] = 1;
    sd_shape folded = {4,
                       {sd_shape_count_over(x->shape, sd_first_axes(axis)), extent / length, length,
                        sd_shape_count_over(x->shape, ~sd_first_axes(axis + 1))}};
    surd_value *rows = sd_positions(node->graph, 4, 1, extent / length);
    rows = sd_cast(surd_mul(rows, sd_like(rows, (double)length)), dtype);
    surd_value *positions = surd_add(rows, sd_cast(sd_positions(node->graph, 4, 2, length), dtype));
    x = sd_reshape(x, &folded);
    return sd_reshape(first_position(node->op, x, 2, (int[]){1, 2}, positions, extent), &result);
}

static surd_value *locate(const sd_op *op, surd_value *x, int axis, bool keepdims) {
    if (!sd_resolve_axis(op->info.name, x, &axis)) return NULL;
    surd_value *wide = sd_widen(x, x->dtype);
    surd_value *at = sd_emit_on(op, 1, &wide, &(sd_attrs){.param = {axis}});
    sd_shape kept = sd_shape_select(x->shape, ~sd_axis(axis));
    return keepdims ? at : sd_reshape(at, &kept);
}

static surd_value *build_extreme(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0), *line = x;
    int axis = sd_arg_flat_axis(call, 1, &line);
    bool keepdims = sd_arg_bool(call, 2);
    surd_value *at = locate(call->op, line, axis, keepdims);
    if (!at || !keepdims || line == x) return at;
    sd_shape ones = {.rank = sd_rank(x)};
    for (int i = 0; i < ones.rank; i++) ones.dims[i] = 1;
    return sd_reshape(at, &ones);
}

#define LOCATES                                                                                    \
    .params = {"axis"}, .build = build_extreme, .infer = infer_extreme, .lower = lower_extreme

static const sd_op argmax = {.info = {"argmax", "x, axis=None, keepdims=False",
                                      "The index of the first greatest element. NaN wins.", 1},
                             LOCATES};

static const sd_op argmin = {.info = {"argmin", "x, axis=None, keepdims=False",
                                      "The index of the first least element. NaN wins.", 1},
                             LOCATES};

surd_value *surd_argmax(surd_value *x, int axis, bool keepdims) {
    return locate(&argmax, x, axis, keepdims);
}

surd_value *surd_argmin(surd_value *x, int axis, bool keepdims) {
    return locate(&argmin, x, axis, keepdims);
}

/* The first indices in sorted order. window: the result's shape. param: the axis, and whether the
 * order descends. */

static surd_status infer_indices(const sd_node *node, sd_type *type) {
    *type = (sd_type){SURD_I64, node->attrs.window->shape};
    return SURD_OK;
}

static const sd_op sort_routine = {.info = {.name = "argsort"},
                                   .kind = SD_OP_ROUTINE,
                                   .routine = {.kind = SD_ARGSORT, .dense = 1},
                                   .infer = infer_indices,
                                   .axis_role = sd_middle_axis_role};

static surd_status infer_order(const sd_node *node, sd_type *type) {
    int axis = node->attrs.param[0];
    sd_dim k = node->attrs.window->shape.dims[axis], extent = node->in[0]->shape->dims[axis];
    if (sd_dim_is_known(k) && (k < 0 || (sd_dim_is_known(extent) && k > extent)))
        return sd_fail(SURD_E_SHAPE, "top_k: cannot take %s elements from axis %d of the shape %s",
                       sd_dim_text(&node->graph->dims, k).s, axis, sd_value_text(node->in[0]).s);
    return infer_indices(node, type);
}

static surd_value *lower_order(const sd_node *node) {
    surd_value *x = node->in[0];
    int axis = node->attrs.param[0];
    bool is_key = sd_is_float(x->dtype) || x->dtype == SURD_U64;
    surd_dtype narrowest = surd_dtype_size(x->dtype) <= sizeof(int16_t) ? SURD_F32 : SURD_I64;
    surd_value *lines = sd_around_axis(is_key ? x : sd_cast(x, narrowest), axis);
    if (!lines) return NULL;
    sd_window result = {.shape = *lines->shape};
    result.shape.dims[1] = node->attrs.window->shape.dims[axis];
    sd_sort_settings settings = {node->attrs.param[1]};
    sd_attrs attrs = {.window = &result, SD_SETTINGS(settings)};
    return sd_reshape(sd_emit_on(&sort_routine, 1, &lines, &attrs), &node->attrs.window->shape);
}

static surd_value *build_sort(const sd_call *call);

static const sd_op argsort = {
    .info = {"argsort", "x, axis=-1, descending=False",
             "The indices that sort x. Equal elements keep their order.", 1},
    .params = {"axis", "descending"},
    .build = build_sort,
    .infer = infer_order,
    .lower = lower_order,
};

static surd_value *first_in_order(surd_value *x, sd_dim count, int axis, bool descending) {
    sd_window result = {.shape = *x->shape};
    result.shape.dims[axis] = count;
    surd_value *wide = sd_widen(x, x->dtype);
    return sd_emit_on(&argsort, 1, &wide,
                      &(sd_attrs){.param = {axis, descending}, .window = &result});
}

surd_value *surd_argsort(surd_value *x, int axis, bool descending) {
    if (!sd_resolve_axis("argsort", x, &axis)) return NULL;
    return first_in_order(x, x->shape->dims[axis], axis, descending);
}

surd_value *surd_sort(surd_value *x, int axis, bool descending) {
    if (!sd_resolve_axis("sort", x, &axis)) return NULL;
    return sd_take_along(x, surd_argsort(x, axis, descending), axis);
}

static surd_value *build_sort(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    int axis = sd_arg_flat_axis(call, 1, &x);
    return (call->op == &argsort ? surd_argsort : surd_sort)(x, axis, sd_arg_bool(call, 2));
}

static const sd_op sort = {
    .info = {"sort", "x, axis=-1, descending=False", "x in order. NaN is the greatest.", 1},
    .build = build_sort};

static surd_value *top_values(surd_value *x, sd_dim k, int axis, bool largest,
                              surd_value **indices) {
    *indices = sd_resolve_axis("top_k", x, &axis) ? first_in_order(x, k, axis, largest) : NULL;
    return *indices ? sd_take_along(x, *indices, axis) : NULL;
}

surd_status surd_top_k(surd_value *x, int64_t k, int axis, bool largest, surd_value **values,
                       surd_value **indices) {
    surd_value *at, *top = top_values(x, sd_dim_clamp(k), axis, largest, &at);
    if (values) *values = top;
    if (indices) *indices = top ? at : NULL;
    return sd_graph_status(surd_value_graph(x));
}

static surd_value *build_top_k(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    sd_dim k = sd_arg_dim(call, 1, &call->args[1]);
    int axis = sd_arg_flat_axis(call, 2, &x);
    return top_values(x, k, axis, sd_arg_bool(call, 3), &call->results[1]);
}

static const sd_op top_k = {
    .info = {"top_k", "x, k, axis=-1, largest=True",
             "The k greatest elements, or the least, in order, and their indices.", 2},
    .build = build_top_k};

const sd_op *const sd_sort_ops[] = {&argmax, &argmin, &sort, &argsort, &top_k, NULL};
