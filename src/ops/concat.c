/* Joining tensors, cutting them apart, and flipping them. */
#include "internal.h"
#include "ops/indexing.h"

#include <limits.h>

enum { MOST_SECTIONS = 1 << 20 };

static surd_graph *graph_of_parts(const char *call, size_t count, surd_value *const *parts) {
    if (parts && count > 0 && count <= INT_MAX) return sd_graph_of(call, (int)count, parts);
    surd_internal_set_error(SURD_E_ARGUMENT, "%s: there are no parts, or too many", call);
    return NULL;
}

/* The shape that the parts share, but for the `ignored` axes; numbers rather than symbols. */
static surd_status shared_shape(const char *call, int count, surd_value *const *parts,
                                sd_axes ignored, sd_shape *shape) {
    *shape = *parts[0]->shape;
    for (int i = 1; i < count; i++) {
        bool differs = sd_rank(parts[i]) != shape->rank;
        for (int axis = 0; !differs && axis < shape->rank; axis++) {
            sd_dim own = parts[i]->shape->dims[axis];
            differs = !sd_has_axis(ignored, axis) && sd_dims_differ(own, shape->dims[axis]);
            if (sd_dim_is_known(own)) shape->dims[axis] = own;
        }
        if (differs)
            return sd_fail(SURD_E_SHAPE, "%s: the shapes %s do not match%s", call,
                           sd_shapes_text(count, parts).s, ignored ? " on the other axes" : "");
    }
    return SURD_OK;
}

static sd_shape with_new_axis(const sd_shape *shape, int axis) {
    sd_shape larger = {.rank = shape->rank + 1};
    for (int i = 0; i < larger.rank; i++)
        larger.dims[i] = i == axis ? 1 : shape->dims[i - (i > axis)];
    return larger;
}

static surd_value *join(const char *call, int count, surd_value *const *parts, int axis,
                        bool is_new_axis) {
    surd_graph *graph = sd_graph(parts[0]);
    sd_window window = {0};
    bool weak;
    surd_dtype dtype = sd_common_dtype(count, parts, &weak);
    if (shared_shape(call, count, parts, is_new_axis ? 0 : sd_axis(axis), &window.shape) !=
            SURD_OK ||
        sd_check_literals(call, count, parts, dtype) != SURD_OK)
        return sd_graph_failed(graph);
    if (is_new_axis) window.shape = with_new_axis(&window.shape, axis);
    for (int i = 0; i < window.shape.rank; i++) window.step[i] = 1;
    sd_dim *total = &window.shape.dims[axis];
    *total = is_new_axis ? count : 0;
    for (int i = 0; !is_new_axis && i < count; i++)
        *total = sd_dim_add(&graph->dims, *total, parts[i]->shape->dims[axis]);

    surd_value *list = NULL;
    for (int i = 0; i < count; i++) {
        sd_shape shape = is_new_axis ? with_new_axis(parts[i]->shape, axis) : *parts[i]->shape;
        surd_value *part = sd_cast_to_fit(parts[i], dtype);
        list = sd_joined_piece(call, axis, is_new_axis ? sd_reshape(part, &shape) : part, &window,
                               list);
        window.start[axis] = sd_dim_add(&graph->dims, window.start[axis], shape.dims[axis]);
    }
    return sd_assemble(list, NULL);
}

surd_value *surd_concat(size_t count, surd_value *const *parts, int axis) {
    if (!graph_of_parts("concat", count, parts) || !sd_resolve_axis("concat", parts[0], &axis))
        return NULL;
    return join("concat", (int)count, parts, axis, false);
}

surd_value *surd_stack(size_t count, surd_value *const *parts, int axis) {
    surd_graph *graph = graph_of_parts("stack", count, parts);
    if (!graph) return NULL;
    int rank = sd_rank(parts[0]) + 1;
    if (rank > SURD_MAX_RANK || axis < -rank || axis >= rank)
        return sd_graph_fail(graph, SURD_E_SHAPE, "stack: cannot add an axis %d to the shape %s",
                             axis, sd_value_text(parts[0]).s);
    return join("stack", (int)count, parts, axis < 0 ? axis + rank : axis, true);
}

static const sd_op concat;

static surd_value *build_join(const sd_call *call) {
    const surd_arg *list = &call->args[0];
    if (list->kind != SURD_ARG_LIST) {
        sd_arg_fail(call, 0, list, "a list of tensors");
        return NULL;
    }
    size_t count = list->as.list.count;
    surd_value **parts = sd_calloc(count, sizeof(surd_value *));
    if (!parts) return sd_graph_failed(call->graph);
    int axis = 0;
    for (size_t i = 0; i < count; i++) {
        const surd_arg *item = &list->as.list.items[i];
        if (item->kind < SURD_ARG_VALUE || item->kind > SURD_ARG_FLOAT)
            sd_arg_fail(call, 0, item, "made of tensors");
        parts[i] = surd_internal_operand(call->graph, item);
        axis = call->op == &concat ? sd_arg_flat_axis(call, 1, &parts[i]) : sd_arg_int(call, 1);
    }
    surd_value *joined = (call->op == &concat ? surd_concat : surd_stack)(count, parts, axis);
    sd_free(parts);
    return joined ? joined : sd_graph_failed(call->graph);
}

static const sd_op concat = {
    .info = {"concat", "parts, axis=0", "The parts, joined along an axis that they have.", 1},
    .build = build_join};

static const sd_op stack = {
    .info = {"stack", "parts, axis=0", "The parts, joined along a new axis.", 1},
    .build = build_join};

/* x, once its axis is known to fall into equal sections. param: the axis, and their number. */
static surd_status infer_divisible(const sd_node *node, sd_type *type) {
    sd_dim extent = node->in[0]->shape->dims[node->attrs.param[0]];
    if (sd_dim_is_known(extent) && extent % node->attrs.param[1])
        return sd_fail(SURD_E_SHAPE,
                       "split: axis %d of the shape %s does not fall into %d equal parts",
                       node->attrs.param[0], sd_value_text(node->in[0]).s, node->attrs.param[1]);
    return sd_infer_same(node, type);
}

static const sd_op divisible = {.info = {.name = "split"},
                                .params = {"axis", "sections"},
                                .infer = infer_divisible,
                                .vjp = sd_identity_vjp,
                                .lower = sd_lower_to_operand};

static void split_evenly(surd_value *x, int axis, size_t count, surd_value **parts) {
    surd_graph *graph = sd_graph(x);
    if (count == 0 || count > MOST_SECTIONS) {
        sd_graph_fail(graph, SURD_E_ARGUMENT, "split: the number of sections must be from 1 to %d",
                      MOST_SECTIONS);
        return;
    }
    surd_value *whole = sd_emit_on(&divisible, 1, &x, &(sd_attrs){.param = {axis, (int)count}});
    sd_window window = {.shape = *x->shape};
    sd_dim *length = &window.shape.dims[axis];
    *length = sd_dim_apply(&graph->dims, SD_DIM_FLOOR_DIV, *length, (sd_dim)count);
    for (int i = 0; i < sd_rank(x); i++) window.step[i] = 1;
    for (size_t i = 0; i < count; i++) {
        window.start[axis] = sd_dim_mul(&graph->dims, *length, (sd_dim)i);
        parts[i] = sd_emit_on(&sd_op_slice, 1, &whole, &(sd_attrs){.window = &window});
    }
}

/* x[start:stop] on an axis. The last part has no stop. */
static surd_value *part_between(surd_value *x, int axis, sd_dim start, sd_dim stop, bool is_last) {
    sd_index_item range = {
        .kind = SD_INDEX_RANGE, .parts = {start, stop}, .given = {true, !is_last}};
    return sd_slice_axes(x, sd_axis(axis), &range);
}

/* Leaves no part behind unless all are there. */
static surd_status finish_split(surd_value *x, size_t count, surd_value **parts) {
    surd_status status = sd_graph_status(surd_value_graph(x));
    for (size_t i = 0; status != SURD_OK && parts && i < count; i++) parts[i] = NULL;
    return status;
}

surd_status surd_split(surd_value *x, size_t count, int axis, surd_value **parts) {
    if (x && !parts) sd_graph_fail(sd_graph(x), SURD_E_ARGUMENT, "split: an array is NULL");
    if (sd_resolve_axis("split", x, &axis) && parts) split_evenly(x, axis, count, parts);
    return finish_split(x, count, parts);
}

surd_status surd_split_at(surd_value *x, size_t count, const int64_t *cuts, int axis,
                          surd_value **parts) {
    bool has_arrays = parts && (cuts || !count);
    if (x && !has_arrays) sd_graph_fail(sd_graph(x), SURD_E_ARGUMENT, "split: an array is NULL");
    bool is_ready = sd_resolve_axis("split", x, &axis) && has_arrays;
    for (size_t i = 0; is_ready && i <= count; i++)
        parts[i] = part_between(x, axis, i ? sd_dim_clamp(cuts[i - 1]) : 0,
                                i < count ? sd_dim_clamp(cuts[i]) : 0, i == count);
    return finish_split(x, count + 1, parts);
}

/* 1 where the arguments are wrong, which building then reports. */
static size_t count_sections(const sd_call *call) {
    const surd_arg *arg = &call->args[1];
    if (arg->kind == SURD_ARG_LIST) return arg->as.list.count + 1;
    bool is_count =
        arg->kind == SURD_ARG_INT && arg->as.integer > 0 && arg->as.integer <= MOST_SECTIONS;
    return is_count ? (size_t)arg->as.integer : 1;
}

static surd_value *build_split(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    const surd_arg *cuts = &call->args[1];
    int axis = sd_arg_int(call, 2);
    if (!sd_resolve_axis("split", x, &axis)) return NULL;
    if (cuts->kind != SURD_ARG_LIST) {
        split_evenly(x, axis, (size_t)sd_max(sd_arg_int(call, 1), 0), call->results);
        return call->results[0];
    }
    sd_dim start = 0;
    for (size_t i = 0; i <= cuts->as.list.count; i++) {
        bool is_last = i == cuts->as.list.count;
        sd_dim stop = is_last ? 0 : sd_arg_dim(call, 1, &cuts->as.list.items[i]);
        call->results[i] = part_between(x, axis, start, stop, is_last);
        start = stop;
    }
    return call->results[0];
}

static const sd_op split = {
    .info = {"split", "x, sections, axis=0",
             "A tuple of so many equal parts, or of those between a list of indices.", 0},
    .count_results = count_sections,
    .build = build_split};

static const sd_index_item backwards = {
    .kind = SD_INDEX_RANGE, .parts = {[2] = -1}, .given = {[2] = true}};

surd_value *surd_flip(surd_value *x, int axis) {
    return sd_resolve_axis("flip", x, &axis) ? sd_slice_axes(x, sd_axis(axis), &backwards) : NULL;
}

static surd_value *build_flip(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    return sd_slice_axes(x, sd_arg_axis_set(call, 1, x), &backwards);
}

static const sd_op flip = {
    .info = {"flip", "x, axis=None", "x in reverse order along one axis, several, or all.", 1},
    .build = build_flip};

const sd_op *const sd_concat_ops[] = {&concat, &stack, &split, &flip, NULL};
