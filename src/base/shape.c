#include "base/shape.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

surd_status sd_shape_from(const char *call, int rank, const int64_t *dims, sd_shape *shape) {
    *shape = (sd_shape){0};
    if (rank < 0 || rank > SURD_MAX_RANK)
        return sd_fail(SURD_E_SHAPE, "%s: rank %d is not between 0 and %d", call, rank,
                       SURD_MAX_RANK);
    if (rank && !dims) return sd_fail(SURD_E_ARGUMENT, "%s: the shape is NULL", call);
    shape->rank = rank;
    bool negative = false;
    for (int i = 0; i < rank; i++) {
        shape->dims[i] = dims[i];
        negative |= dims[i] < 0;
    }
    if (negative)
        return sd_fail(SURD_E_SHAPE, "%s: %s has a negative dimension", call,
                       sd_shape_text(shape).s);
    if (!sd_shape_fits(shape))
        return sd_fail(SURD_E_SHAPE, "%s: %s is too large", call, sd_shape_text(shape).s);
    return SURD_OK;
}

bool sd_shape_fits(const sd_shape *shape) {
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] <= 1) continue;
        if (shape->dims[i] > SD_MAX_ELEMENTS / count) return false;
        count *= shape->dims[i];
    }
    return true;
}

bool sd_shape_equal(const sd_shape *a, const sd_shape *b) { return memcmp(a, b, sizeof *a) == 0; }

int64_t sd_shape_count(const sd_shape *shape) { return sd_shape_count_over(shape, ~0U); }

int64_t sd_shape_count_over(const sd_shape *shape, sd_axes axes) {
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++)
        if (sd_has_axis(axes, i)) count *= shape->dims[i];
    return count;
}

sd_axes sd_shape_long_axes(const sd_shape *shape) {
    sd_axes axes = 0;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] != 1) axes |= sd_axis(i);
    return axes;
}

sd_shape sd_shape_select(const sd_shape *shape, sd_axes axes) {
    sd_shape selected = {0};
    for (int i = 0; i < shape->rank; i++)
        if (sd_has_axis(axes, i)) selected.dims[selected.rank++] = shape->dims[i];
    return selected;
}

sd_text sd_shape_text(const sd_shape *shape) {
    sd_text text = {"("};
    size_t used = 1;
    for (int i = 0; i < shape->rank; i++)
        used += (size_t)snprintf(text.s + used, sizeof text.s - used, "%s%" PRId64, i ? ", " : "",
                                 shape->dims[i]);
    (void)snprintf(text.s + used, sizeof text.s - used, shape->rank == 1 ? ",)" : ")");
    return text;
}

sd_layout sd_layout_dense(const sd_shape *shape) {
    sd_layout layout = {.shape = *shape};
    int64_t stride = 1;
    for (int64_t i = shape->rank - 1; i >= 0; i--) {
        layout.strides[i] = stride;
        stride *= shape->dims[i];
    }
    sd_layout_normalize(&layout);
    return layout;
}

void sd_layout_normalize(sd_layout *layout) {
    bool empty = sd_shape_count(&layout->shape) == 0;
    for (int i = 0; i < SURD_MAX_RANK; i++)
        if (empty || layout->shape.dims[i] <= 1) layout->strides[i] = 0;
    if (empty) layout->offset = 0;
}

bool sd_layout_is_dense(const sd_layout *layout) {
    sd_layout dense = sd_layout_dense(&layout->shape), normal = *layout;
    sd_layout_normalize(&normal);
    return memcmp(&dense, &normal, sizeof dense) == 0;
}

bool sd_layout_reshape(const sd_layout *layout, const sd_shape *shape, sd_layout *reshaped) {
    sd_layout result = {.shape = *shape, .offset = layout->offset};
    /* From the last axis on, new axes are cut out of a run of `left` evenly spaced elements. */
    int64_t old = layout->shape.rank - 1, left = 1, stride = 0;
    for (int64_t i = shape->rank - 1; i >= 0 && sd_shape_count(shape) != 0; i--) {
        for (; left % shape->dims[i] != 0; old--) {
            if (layout->shape.dims[old] == 1) continue;
            if (left == 1)
                stride = layout->strides[old];
            else if (layout->strides[old] != stride * left)
                return false;
            left *= layout->shape.dims[old];
        }
        result.strides[i] = stride;
        stride *= shape->dims[i];
        left /= shape->dims[i];
    }
    sd_layout_normalize(&result);
    *reshaped = result;
    return true;
}

void sd_layout_span(const sd_layout *layout, int64_t *lowest, int64_t *highest) {
    *lowest = *highest = layout->offset;
    for (int i = 0; i < layout->shape.rank; i++) {
        int64_t reach = (layout->shape.dims[i] - 1) * layout->strides[i];
        *(reach < 0 ? lowest : highest) += reach;
    }
}

void sd_copy_strided(const sd_shape *shape, size_t element_size, void *destination,
                     const int64_t *destination_strides, const void *source,
                     const int64_t *source_strides) {
    /* Trailing axes that are contiguous on both sides go in one piece. */
    int64_t rank = shape->rank, piece = 1;
    while (rank > 0 && (shape->dims[rank - 1] == 1 || (destination_strides[rank - 1] == piece &&
                                                       source_strides[rank - 1] == piece)))
        piece *= shape->dims[--rank];
    int64_t index[SURD_MAX_RANK] = {0}, to = 0, from = 0, size = (int64_t)element_size;
    for (int64_t left = sd_shape_count(shape); left > 0; left -= piece) {
        memcpy((char *)destination + to * size, (const char *)source + from * size,
               (size_t)(piece * size));
        for (int64_t i = rank - 1; i >= 0; i--) {
            bool wraps = ++index[i] == shape->dims[i];
            int64_t move = wraps ? 1 - shape->dims[i] : 1;
            to += move * destination_strides[i];
            from += move * source_strides[i];
            if (!wraps) break;
            index[i] = 0;
        }
    }
}
