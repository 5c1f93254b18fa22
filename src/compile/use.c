/* How a value's axes map to those of a loop. */
#include "compile/fusion.h"

sd_axes sd_domain_axes(const sd_shape *shape, sd_axes axes, sd_axes chosen) {
    sd_axes result = 0;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] == 1) continue;
        sd_axes lowest = axes & -axes;
        axes ^= lowest;
        if (sd_has_axis(chosen, i)) result |= lowest;
    }
    return result;
}

sd_use sd_see_through(sd_use use) {
    if (sd_kind(use.value) != SD_OP_VIEW) return use;
    surd_value *base = sd_view_base(use.value);
    sd_layout view = sd_view_layout(use.value), moving = {.offset = view.offset};
    sd_axes varying = 0;
    for (int i = 0; i < view.shape.rank; i++) {
        if (!view.strides[i]) continue;
        varying |= sd_axis(i);
        moving.strides[moving.shape.rank] = view.strides[i];
        moving.shape.dims[moving.shape.rank++] = view.shape.dims[i];
    }
    sd_shape extents = sd_shape_select(base->shape, sd_shape_long_axes(base->shape));
    if (!sd_shape_equal(&extents, &moving.shape) || !sd_layout_is_dense(&moving)) return use;
    return (sd_use){base, sd_domain_axes(&view.shape, use.axes, varying)};
}

sd_use sd_whole_use(surd_value *value) {
    return (sd_use){value, sd_first_axes(__builtin_popcount(sd_shape_long_axes(value->shape)))};
}

sd_use sd_operand_use(const sd_node *node, sd_axes axes, int index) {
    surd_value *operand = node->in[index];
    const sd_shape *shape = node->out->shape;
    if (operand->shape != shape) {
        sd_axes own = sd_shape_long_axes(operand->shape) << (shape->rank - operand->shape->rank);
        axes = sd_domain_axes(shape, axes, own);
    }
    return sd_see_through((sd_use){operand, axes});
}
