/* Reshapes and transposes that name axes rather than extents, and so suit symbolic shapes. */
#include "ops/indexing.h"

surd_value *surd_flatten(surd_value *x, int first, int last) {
    if (x && sd_rank(x) == 0) x = sd_reshape(x, &(sd_shape){1, {1}});
    if (!x || !sd_resolve_axis("flatten", x, &first) || !sd_resolve_axis("flatten", x, &last))
        return NULL;
    if (first > last)
        return sd_graph_fail(sd_graph(x), SURD_E_SHAPE,
                             "flatten: in the shape %s, axis %d comes after axis %d",
                             sd_value_text(x).s, first, last);
    sd_axes merged = sd_first_axes(last + 1) & ~sd_first_axes(first);
    sd_shape shape = sd_shape_select(x->shape, ~merged | sd_axis(first));
    shape.dims[first] = sd_dim_product(&sd_graph(x)->dims, x->shape, merged);
    return sd_reshape(x, &shape);
}

static surd_value *build_flatten(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    int first = sd_arg_int(call, 1);
    return surd_flatten(x, first, sd_arg_int(call, 2));
}

static const sd_op flatten = {.info = {"flatten", "x, first=0, last=-1",
                                       "x, with the axes from first through last made one.", 1},
                              .build = build_flatten};

/* The reshape checks a symbolic extent once it is bound. */
static surd_value *without_axes(surd_value *x, sd_axes axes) {
    for (int i = 0; x && i < sd_rank(x); i++)
        if (sd_has_axis(axes, i) && sd_dims_differ(x->shape->dims[i], 1))
            return sd_graph_fail(sd_graph(x), SURD_E_SHAPE,
                                 "squeeze: axis %d of the shape %s does not have extent 1", i,
                                 sd_value_text(x).s);
    if (!x) return NULL;
    sd_shape shape = sd_shape_select(x->shape, ~axes);
    return sd_reshape(x, &shape);
}

surd_value *surd_squeeze(surd_value *x, int axis) {
    return sd_resolve_axis("squeeze", x, &axis) ? without_axes(x, sd_axis(axis)) : NULL;
}

static surd_value *build_squeeze(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    sd_axes axes = sd_arg_axis_set(call, 1, x);
    for (int i = 0; x && call->args[1].kind == SURD_ARG_NONE && i < sd_rank(x); i++)
        if (x->shape->dims[i] != 1) axes &= ~sd_axis(i);
    return without_axes(x, axes);
}

static const sd_op squeeze = {
    .info = {"squeeze", "x, axis=None",
             "x without those axes of extent 1. None spares symbolic ones, such as a batch's.", 1},
    .build = build_squeeze};

surd_value *surd_expand_dims(surd_value *x, int axis) {
    if (!sd_graph_of("expand_dims", 1, &x)) return NULL;
    sd_shape shape = {.rank = sd_rank(x) + 1};
    if (shape.rank > SURD_MAX_RANK || axis < -shape.rank || axis >= shape.rank)
        return sd_graph_fail(sd_graph(x), SURD_E_SHAPE,
                             "expand_dims: cannot add an axis %d to the shape %s", axis,
                             sd_value_text(x).s);
    int64_t added = axis < 0 ? axis + shape.rank : axis;
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i == added ? 1 : x->shape->dims[i - (i > added)];
    return sd_reshape(x, &shape);
}

static surd_value *build_expand_dims(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    return surd_expand_dims(x, sd_arg_int(call, 1));
}

static const sd_op expand_dims = {
    .info = {"expand_dims", "x, axis", "x with a new axis of extent 1 in that place.", 1},
    .build = build_expand_dims};

surd_value *surd_swapaxes(surd_value *x, int axis1, int axis2) {
    if (!sd_resolve_axis("swapaxes", x, &axis1) || !sd_resolve_axis("swapaxes", x, &axis2))
        return NULL;
    int64_t order[SURD_MAX_RANK];
    for (int i = 0; i < SURD_MAX_RANK; i++) order[i] = i;
    order[axis1] = axis2;
    order[axis2] = axis1;
    return sd_permute(x, order);
}

static surd_value *build_swapaxes(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    int axis1 = sd_arg_int(call, 1);
    return surd_swapaxes(x, axis1, sd_arg_int(call, 2));
}

static const sd_op swapaxes = {
    .info = {"swapaxes", "x, axis1, axis2", "x with those two axes exchanged.", 1},
    .build = build_swapaxes};

const sd_op *const sd_axes_ops[] = {&flatten, &squeeze, &expand_dims, &swapaxes, NULL};
