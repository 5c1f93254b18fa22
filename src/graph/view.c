/* Views: what every reshape, transpose, slice and broadcast becomes once shapes are numbers.
 * The window holds the shape, the strides as its steps, and the offset as its first start. */
#include "graph/graph.h"

#include <string.h>

static surd_status infer_view(const sd_node *node, sd_type *type) {
    *type = (sd_type){node->in[0]->dtype, node->attrs.window->shape};
    return SURD_OK;
}

const sd_op sd_op_view = {.info = {.name = "view"}, .kind = SD_OP_VIEW, .infer = infer_view};

surd_value *sd_view_base(surd_value *value) {
    return sd_kind(value) == SD_OP_VIEW ? value->node->in[0] : value;
}

sd_layout sd_view_layout(const surd_value *value) {
    if (sd_kind(value) != SD_OP_VIEW) return sd_layout_dense(value->shape);
    const sd_window *window = value->node->attrs.window;
    sd_layout layout = {.shape = window->shape, .offset = window->start[0]};
    memcpy(layout.strides, window->step, sizeof layout.strides);
    return layout;
}

bool sd_is_whole(surd_value *value) {
    sd_layout layout = sd_view_layout(value);
    return sd_layout_is_dense(&layout) &&
           sd_shape_count(value->shape) == sd_shape_count(sd_view_base(value)->shape);
}

surd_value *sd_view(surd_value *value, const sd_layout *layout) {
    if (!value) return NULL;
    surd_value *base = sd_view_base(value);
    sd_layout normal = *layout;
    sd_layout_normalize(&normal);
    if (sd_shape_equal(base->shape, &normal.shape) && sd_layout_is_dense(&normal)) return base;
    sd_window window = {.shape = normal.shape, .start = {normal.offset}};
    memcpy(window.step, normal.strides, sizeof window.step);
    return sd_emit_on(&sd_op_view, 1, &base, &(sd_attrs){.window = &window});
}

/* Simplification may have put a broadcast around the result, or replaced it if it is empty. */
surd_value *sd_result(surd_value *first, int index) {
    surd_value *base = sd_view_base(first);
    if (sd_result_count(base->node->op) == 1) return first;
    if (base == first) return &base->node->out[index]; /* its shape may be symbolic */
    sd_layout layout = sd_view_layout(first);
    return sd_view(&base->node->out[index], &layout);
}

sd_layout sd_pad_layout(const sd_node *node) {
    sd_layout layout = {.shape = *node->in[0]->shape, .offset = node->attrs.window->start[0]};
    memcpy(layout.strides, node->attrs.window->step, sizeof layout.strides);
    return layout;
}

sd_layout sd_window_layout(const sd_window *window, const sd_shape *shape, const sd_layout *whole) {
    sd_layout part = {.shape = *shape};
    if (sd_shape_count(shape) == 0) return part;
    part.offset = whole->offset;
    for (int i = 0; i < shape->rank; i++) {
        part.offset += window->start[i] * whole->strides[i];
        if (shape->dims[i] > 1) part.strides[i] = window->step[i] * whole->strides[i];
    }
    return part;
}
