/* NumPy's basic indexing. */
#include "graph/parse.h"
#include "internal.h"
#include "ops/indexing.h"

#include <inttypes.h>

static surd_status out_of_range(const surd_value *x, int64_t index, int axis) {
    return sd_fail(SURD_E_SHAPE, "index %" PRId64 " is out of range for axis %d of the shape %s",
                   index, axis, sd_value_text(x).s);
}

/* Ranges were clamped as they were built, so only a single index can be out of range. */
static surd_status infer_slice(const sd_node *node, sd_type *type) {
    const sd_window *window = node->attrs.window;
    const surd_value *x = node->in[0];
    for (int i = 0; i < sd_rank(x); i++) {
        sd_dim start = window->start[i], extent = x->shape->dims[i];
        if (window->shape.dims[i] == 1 && sd_dim_is_known(start) && sd_dim_is_known(extent) &&
            (start < 0 || start >= extent))
            return out_of_range(x, start < 0 ? start - extent : start, i);
    }
    return sd_infer_window(node, type);
}

static surd_value *lower_slice(const sd_node *node) {
    sd_layout whole = sd_view_layout(node->in[0]);
    sd_layout part = sd_window_layout(node->attrs.window, &node->attrs.window->shape, &whole);
    return sd_view(node->in[0], &part);
}

static void slice_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    sd_window window = *y->node->attrs.window;
    window.shape = *y->node->in[0]->shape;
    dx[0] = sd_piece(dy, &window);
}

int sd_window_role(const sd_node *node, int operand, int axis) {
    const sd_window *window = node->attrs.window;
    bool spans = window->shape.dims[axis] == node->in[0]->shape->dims[axis];
    return (spans && window->step[axis] == 1) || operand == 1 ? axis : SD_AXIS_MIXED;
}

const sd_op sd_op_slice = {.info = {.name = "slice"},
                           .infer = infer_slice,
                           .vjp = slice_vjp,
                           .lower = lower_slice,
                           .axis_role = sd_window_role};

static sd_dim from_either_end(sd_dims *dims, sd_dim index, sd_dim extent) {
    if (sd_dim_is_nonnegative(dims, index)) return index;
    if (index == -SD_DIM_LIMIT) return -1;
    return sd_dim_apply(dims, SD_DIM_OR_ELSE, index, sd_dim_add(dims, index, extent));
}

/* Python's slice.indices. */
static void resolve_range(sd_dims *dims, const sd_index_item *item, sd_dim extent, int64_t step,
                          sd_dim *start, sd_dim *length) {
    bool backwards = step < 0;
    sd_dim lowest = backwards ? -1 : 0, highest = sd_dim_add(dims, extent, lowest), ends[2];
    for (int i = 0; i < 2; i++) {
        ends[i] = (i == 0) == backwards ? highest : lowest;
        if (!item->given[i]) continue;
        sd_dim index = from_either_end(dims, item->parts[i], extent);
        index = sd_dim_apply(dims, SD_DIM_MAX, index, lowest);
        ends[i] = sd_dim_apply(dims, SD_DIM_MIN, index, highest);
    }
    sd_dim distance = sd_dim_sub(dims, ends[!backwards], ends[backwards]);
    int64_t stride = sd_min(backwards ? -step : step, SD_MAX_ELEMENTS);
    distance = sd_dim_add(dims, sd_dim_apply(dims, SD_DIM_MAX, distance, 0), stride - 1);
    *start = ends[0];
    *length = sd_dim_apply(dims, SD_DIM_FLOOR_DIV, distance, stride);
}

static surd_status resolve_item(surd_value *x, const sd_index_item *item, int axis,
                                sd_window *window) {
    sd_dims *dims = &sd_graph(x)->dims;
    sd_dim extent = x->shape->dims[axis];
    if (item->kind == SD_INDEX_AT) {
        window->start[axis] = from_either_end(dims, item->parts[0], extent);
        window->shape.dims[axis] = 1;
        return SURD_OK;
    }
    sd_dim step = item->given[2] ? item->parts[2] : 1;
    if (!sd_dim_is_known(step) || step == 0)
        return sd_fail(SURD_E_SHAPE, "a slice's step must be a constant other than 0, not %s",
                       sd_dim_text(dims, step).s);
    window->step[axis] = step;
    resolve_range(dims, item, extent, step, &window->start[axis], &window->shape.dims[axis]);
    return SURD_OK;
}

/* How many axes the ellipsis stands for, or would at the end. */
static surd_status count_skipped(const surd_value *x, const sd_index *index, int *skipped) {
    int counts[SD_INDEX_ELLIPSIS + 1] = {0};
    for (int i = 0; i < index->count; i++) counts[index->items[i].kind]++;
    *skipped = sd_rank(x) - counts[SD_INDEX_AT] - counts[SD_INDEX_RANGE];
    if (counts[SD_INDEX_ELLIPSIS] > 1)
        return sd_fail(SURD_E_SHAPE, "an index may hold only one ellipsis");
    if (*skipped < 0)
        return sd_fail(SURD_E_SHAPE, "%d indices are too many for the shape %s",
                       sd_rank(x) - *skipped, sd_value_text(x).s);
    if (sd_rank(x) - counts[SD_INDEX_AT] + counts[SD_INDEX_NEW_AXIS] > SURD_MAX_RANK)
        return sd_fail(SURD_E_SHAPE, "the index gives the shape %s more than %d axes",
                       sd_value_text(x).s, SURD_MAX_RANK);
    return SURD_OK;
}

static surd_status resolve_index(surd_value *x, const sd_index *index, sd_window *window,
                                 sd_shape *shape) {
    int skipped, axis = 0;
    SD_TRY(count_skipped(x, index, &skipped));
    *window = (sd_window){.shape = *x->shape};
    *shape = (sd_shape){0};
    for (int i = 0; i < sd_rank(x); i++) window->step[i] = 1;
    for (int i = 0; i < index->count; i++) {
        const sd_index_item *item = &index->items[i];
        if (item->kind == SD_INDEX_NEW_AXIS) {
            shape->dims[shape->rank++] = 1;
        } else if (item->kind == SD_INDEX_ELLIPSIS) {
            for (int k = 0; k < skipped; k++) shape->dims[shape->rank++] = x->shape->dims[axis++];
        } else {
            SD_TRY(resolve_item(x, item, axis, window));
            if (item->kind == SD_INDEX_RANGE) shape->dims[shape->rank++] = window->shape.dims[axis];
            axis++;
        }
    }
    while (axis < sd_rank(x)) shape->dims[shape->rank++] = x->shape->dims[axis++];
    return SURD_OK;
}

static surd_value *take(surd_value *x, const sd_index *index) {
    if (!sd_graph_of("getitem", 1, &x)) return NULL;
    sd_window window;
    sd_shape shape;
    if (resolve_index(x, index, &window, &shape) != SURD_OK) return sd_graph_failed(sd_graph(x));
    surd_value *part = sd_emit_on(&sd_op_slice, 1, &x, &(sd_attrs){.window = &window});
    return sd_shape_equal(&shape, &window.shape) ? part : sd_reshape(part, &shape);
}

surd_value *surd_slice(surd_value *x, const char *index) {
    if (!x) return NULL;
    sd_index parsed;
    if (sd_parse_index(sd_graph(x), "slice", index, &parsed) != SURD_OK)
        return sd_graph_failed(sd_graph(x));
    return take(x, &parsed);
}

surd_value *sd_slice_axes(surd_value *x, sd_axes axes, const sd_index_item *range) {
    if (!x) return NULL;
    sd_index index = {.count = sd_rank(x)};
    for (int i = 0; i < index.count; i++)
        index.items[i] = sd_has_axis(axes, i) ? *range : (sd_index_item){.kind = SD_INDEX_RANGE};
    return take(x, &index);
}

surd_value *surd_slice_axis(surd_value *x, int axis, int64_t start, int64_t stop, int64_t step) {
    if (!sd_resolve_axis("slice", x, &axis)) return NULL;
    sd_index_item range = {
        SD_INDEX_RANGE,
        {sd_dim_clamp(start), sd_dim_clamp(stop), sd_dim_clamp(step)},
        {true, true, true},
    };
    return sd_slice_axes(x, sd_axis(axis), &range);
}

static sd_index_item item_of(const sd_call *call, const surd_arg *arg) {
    if (arg->kind == SURD_ARG_NONE) return (sd_index_item){.kind = SD_INDEX_NEW_AXIS};
    if (arg->kind == SURD_ARG_ELLIPSIS) return (sd_index_item){.kind = SD_INDEX_ELLIPSIS};
    if (arg->kind != SURD_ARG_SLICE)
        return (sd_index_item){.kind = SD_INDEX_AT, .parts = {sd_arg_dim(call, 1, arg)}};
    sd_index_item item = {.kind = SD_INDEX_RANGE};
    for (size_t i = 0; i < 3 && i < arg->as.list.count; i++) {
        item.given[i] = arg->as.list.items[i].kind != SURD_ARG_NONE;
        if (item.given[i]) item.parts[i] = sd_arg_dim(call, 1, &arg->as.list.items[i]);
    }
    return item;
}

/* A scalar that is arithmetic on sizes and inputs is a number by the time shapes are bound. */
static bool is_subscript(const surd_arg *arg) {
    const surd_value *value = arg->kind == SURD_ARG_VALUE ? arg->as.value : NULL;
    if (!value || sd_rank(value) > 0) return value != NULL;
    sd_saved_error before;
    sd_save_error(&before);
    if (sd_dim_of("getitem", value, 0) != SD_DIM_FAILED || sd_failure() != SURD_E_TYPE)
        return false;
    sd_restore_error(&before);
    return true;
}

/* Where the subscripts' axes lie after the rest of the index. As in NumPy, the integers count as
 * subscripts too in telling whether they stand together. */
static sd_subscripts locate_subscripts(const surd_value *x, const sd_index *index,
                                       surd_value *const *tensors) {
    sd_subscripts s = {0};
    int skipped = 0, first = -1, seen = 0;
    (void)count_skipped(x, index, &skipped);
    for (int i = 0, axis = 0; i < index->count; i++) {
        bool is_integer = index->items[i].kind == SD_INDEX_AT;
        if (tensors[i]) s.axes[s.count] = axis, s.indices[s.count++] = tensors[i];
        if (tensors[i] || is_integer) {
            if (first < 0) first = i;
            s.are_apart |= i != first + seen++;
        }
        axis += index->items[i].kind == SD_INDEX_ELLIPSIS ? skipped : !is_integer;
    }
    return s;
}

static surd_value *build_getitem(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    const surd_arg *arg = &call->args[1];
    if (arg->kind == SURD_ARG_TEXT) return surd_slice(x, arg->as.text);
    bool is_list = arg->kind == SURD_ARG_LIST;
    size_t count = is_list ? arg->as.list.count : 1;
    if (count > SD_MAX_INDEX_ITEMS)
        return sd_graph_fail(call->graph, SURD_E_SHAPE, "%zu indices are too many", count);
    sd_index index = {.count = (int)count};
    surd_value *tensors[SD_MAX_INDEX_ITEMS] = {NULL};
    for (size_t i = 0; i < count; i++) {
        const surd_arg *item = is_list ? &arg->as.list.items[i] : arg;
        if (is_subscript(item)) tensors[i] = surd_internal_operand(call->graph, item);
        index.items[i] = tensors[i] ? (sd_index_item){.kind = SD_INDEX_RANGE} : item_of(call, item);
    }
    surd_value *part = take(x, &index);
    if (!part) return NULL;
    sd_subscripts subscripts = locate_subscripts(x, &index, tensors);
    return sd_subscript(part, &subscripts);
}

static const sd_op getitem = {
    .info = {"getitem", "x, index",
             "x[index], with integers, slices, None, an ellipsis and integer tensors.", 1},
    .build = build_getitem,
};

const sd_op *const sd_slice_ops[] = {&getitem, NULL};
