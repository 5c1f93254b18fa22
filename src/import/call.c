#include "import/call.h"

#include <stdarg.h>
#include <stdio.h>

surd_value *sd_call_fail(const sd_import_call *call, surd_status status, const char *format, ...) {
    char message[SD_ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return sd_import_fail(call->graph, status, "%s", message);
}

surd_value *sd_call_op(surd_graph *graph, const char *op, size_t count, const surd_arg *args) {
    surd_value *result = NULL;
    if (graph) (void)surd_apply(graph, op, count, args, 1, &result);
    return result;
}

surd_value *sd_build_identity(sd_import_call *call) { return call->in[0]; }

surd_value *sd_build_same(sd_import_call *call) {
    surd_arg args[SD_LONGEST_LIST];
    size_t count = (size_t)sd_min((int64_t)call->node->input_count, SD_LONGEST_LIST);
    for (size_t i = 0; i < count; i++) args[i] = sd_value_arg(call->in[i]);
    return sd_call_op(call->graph, call->node->rule->with, count, args);
}

surd_value *sd_in_dtype(surd_value *x, surd_dtype dtype) {
    return x && surd_value_dtype(x) != dtype ? surd_astype(x, dtype) : x;
}

surd_value *sd_widened(surd_value *x) {
    return sd_is_half(surd_value_dtype(x)) ? surd_astype(x, SURD_F32) : x;
}

surd_value *sd_as_float(surd_value *x) {
    return sd_is_float(surd_value_dtype(x)) ? x : surd_astype(x, SURD_F64);
}

surd_value *sd_scalar_like(const surd_value *like, double number) {
    uint64_t element;
    sd_convert(surd_value_dtype(like), &element, SURD_F64, &number);
    return surd_constant(surd_value_graph(like), surd_value_dtype(like), 0, NULL, &element);
}

surd_value *sd_truncated_div(surd_value *a, surd_value *b) {
    surd_value *down = surd_floor_div(a, b);
    if (!down || !sd_is_signed(surd_value_dtype(down))) return down;
    surd_value *zero = sd_scalar_like(down, 0);
    surd_value *is_a_negative = surd_less(a, zero);
    surd_value *is_negative = surd_not_equal(is_a_negative, surd_less(b, zero));
    surd_value *up = surd_add(down, sd_typed_like(surd_not_equal(surd_mod(a, b), zero), down));
    return surd_where(is_negative, up, down);
}

int sd_axis_among(const sd_import_call *call, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    sd_call_fail(call, SURD_E_SHAPE, "there is no axis %lld among %d", (long long)axis, rank);
    return 0;
}

sd_sizes sd_extents(surd_value *x) {
    sd_sizes shape = {0};
    for (; shape.count < surd_value_rank(x); shape.count++)
        shape.at[shape.count] = surd_size(x, shape.count);
    return shape;
}

surd_value *sd_extent_over(surd_value *x, int first, int end) {
    surd_arg axes[SURD_MAX_RANK];
    size_t count = 0;
    for (int axis = first; axis < end && count < SURD_MAX_RANK; axis++)
        axes[count++] = sd_int_arg(axis);
    return SD_CALL_OP(surd_value_graph(x), "size", sd_value_arg(x), sd_list_arg(count, axes));
}

surd_value *sd_sizes_tensor(surd_graph *graph, const sd_sizes *sizes) {
    int64_t numbers[SD_LONGEST_LIST] = {0};
    for (int i = 0; i < sizes->count; i++) {
        const int64_t *number = sizes->at[i] ? surd_internal_inspect(sizes->at[i]).data : NULL;
        if (!number) return surd_stack((size_t)sizes->count, sizes->at, 0);
        numbers[i] = *number;
    }
    return surd_constant(graph, SURD_I64, 1, (int64_t[]){sizes->count}, numbers);
}

static surd_value *shaped(const char *op, surd_value *x, const sd_sizes *shape) {
    surd_arg items[SD_LONGEST_LIST];
    for (int i = 0; i < shape->count; i++) items[i] = sd_value_arg(shape->at[i]);
    return SD_CALL_OP(surd_value_graph(x), op, sd_value_arg(x),
                      sd_list_arg((size_t)shape->count, items));
}

surd_value *sd_reshaped(surd_value *x, const sd_sizes *shape) {
    return shaped("reshape", x, shape);
}

surd_value *sd_broadcasted(surd_value *x, const sd_sizes *shape) {
    return shaped("broadcast_to", x, shape);
}

surd_value *sd_with_axes(surd_value *x, int at, int count) {
    if (!x || count <= 0) return x;
    sd_sizes old = sd_extents(x), shape = {.count = old.count + (int)sd_min(count, SURD_MAX_RANK)};
    surd_value *one = surd_int(surd_value_graph(x), 1);
    for (int i = 0; i < shape.count; i++)
        shape.at[i] = i < at ? old.at[i] : i < at + count ? one : old.at[i - count];
    return sd_reshaped(x, &shape);
}

static surd_value *indexed(surd_value *x, int axis, surd_arg item) {
    surd_arg index[SURD_MAX_RANK];
    axis = (int)sd_max(0, sd_min(axis, SURD_MAX_RANK - 1));
    for (int i = 0; i < axis; i++) index[i] = (surd_arg){.kind = SURD_ARG_SLICE};
    index[axis] = item;
    return SD_CALL_OP(surd_value_graph(x), "getitem", sd_value_arg(x),
                      sd_list_arg((size_t)axis + 1, index));
}

surd_value *sd_sliced(surd_value *x, int axis, surd_value *start, surd_value *stop, int64_t step) {
    surd_arg parts[] = {sd_value_arg(start), sd_value_arg(stop), sd_int_arg(step)};
    return indexed(x, axis, (surd_arg){.kind = SURD_ARG_SLICE, .as.list = {parts, 3}});
}

surd_value *sd_picked(surd_value *x, int axis, int64_t index) {
    return indexed(x, axis, sd_int_arg(index));
}

surd_value *sd_axis_moved(surd_value *x, int from, int to) {
    if (!x || from == to) return x;
    int order[SURD_MAX_RANK], rank = surd_value_rank(x);
    for (int i = 0; i < rank; i++) {
        int among_others = i - (i > to);
        order[i] = i == to ? from : among_others + (among_others >= from);
    }
    return surd_transpose(x, rank, order);
}

surd_value *sd_repeated(surd_value *x, int axis, surd_value *times, bool each) {
    sd_sizes shape = sd_extents(x), spread = {.count = 4};
    spread.at[0] = sd_extent_over(x, 0, axis);
    spread.at[1 + !each] = surd_size(x, axis);
    spread.at[1 + each] = surd_int(surd_value_graph(x), 1);
    spread.at[3] = sd_extent_over(x, axis + 1, shape.count);
    x = sd_reshaped(x, &spread);
    spread.at[1 + each] = times;
    shape.at[axis] = surd_mul(shape.at[axis], times);
    return sd_reshaped(sd_broadcasted(x, &spread), &shape);
}

surd_value *sd_positions_along(surd_value *extent, int axis, int rank) {
    return sd_with_axes(sd_with_axes(surd_arange(NULL, extent, NULL), 1, rank - axis - 1), 0, axis);
}
