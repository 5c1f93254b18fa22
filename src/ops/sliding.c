/* The arguments and the size rules of convolution and pooling. */
#include "ops/sliding.h"

#include <inttypes.h>
#include <string.h>

static sd_text parameter_name(const sd_call *call, int position) {
    const char *name = call->op->info.signature;
    while (position--) name = strchr(name, ' ') + 1;
    sd_text text = {""};
    memcpy(text.s, name, strcspn(name, ",="));
    return text;
}

/* Fails the graph unless the argument is one item, or a list with one for each spatial axis. */
static const surd_arg *item_for(const sd_call *call, int position, int axis) {
    const surd_arg *arg = &call->args[position];
    if (arg->kind != SURD_ARG_LIST) return arg;
    size_t count = arg->as.list.count;
    if (count == 1 || count == (size_t)sd_spatial_rank(call->op))
        return &arg->as.list.items[count == 1 ? 0 : axis];
    sd_graph_fail(call->graph, SURD_E_ARGUMENT,
                  "%s: '%s' has %zu items, but needs one, or one for each spatial axis",
                  call->op->info.name, parameter_name(call, position).s, count);
    return arg;
}

int64_t sd_arg_at_least(const sd_call *call, int position, const surd_arg *arg, int64_t least) {
    if (arg->kind == SURD_ARG_INT && arg->as.integer >= least) return sd_dim_clamp(arg->as.integer);
    if (arg->kind == SURD_ARG_INT)
        sd_graph_fail(call->graph, SURD_E_ARGUMENT,
                      "%s: '%s' must be at least %" PRId64 ", not %" PRId64, call->op->info.name,
                      parameter_name(call, position).s, least, arg->as.integer);
    else
        sd_arg_fail(call, position, arg, "a constant integer");
    return least;
}

void sd_arg_per_axis(const sd_call *call, int position, int64_t least, int64_t *values) {
    for (int axis = 0; axis < sd_spatial_rank(call->op); axis++)
        values[axis] = sd_arg_at_least(call, position, item_for(call, position, axis), least);
}

void sd_arg_padding(const sd_call *call, int position, int64_t *padding, int64_t *extra_padding,
                    int64_t *auto_padding) {
    static const char *const words[] = {[SURD_PADDING_GIVEN] = "valid",
                                        [SURD_PADDING_SAME] = "same",
                                        [SURD_PADDING_SAME_LOWER] = "same_lower",
                                        NULL};
    if (call->args[position].kind == SURD_ARG_TEXT) {
        *auto_padding = sd_arg_word(call, position, words);
        return;
    }
    for (int axis = 0; axis < sd_spatial_rank(call->op); axis++) {
        const surd_arg *item = item_for(call, position, axis);
        bool is_pair = item->kind == SURD_ARG_LIST && item->as.list.count == 2;
        const surd_arg *ends = is_pair ? item->as.list.items : item;
        padding[axis] = sd_arg_at_least(call, position, &ends[0], 0);
        extra_padding[axis] = sd_arg_at_least(call, position, &ends[is_pair], 0) - padding[axis];
    }
}

static surd_status check_range(const sd_op *op, const char *what, int64_t value, int64_t least) {
    if (value >= least && value <= INT32_MAX) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "%s: the %s %" PRId64 " is too %s", op->info.name, what, value,
                   value < least ? "small" : "large");
}

surd_status sd_read_sliding(const sd_op *op, const surd_conv_options *options,
                            sd_sliding *sliding) {
    *sliding = (sd_sliding){.auto_padding = options->auto_padding};
    if (options->auto_padding < 0 || options->auto_padding > SURD_PADDING_SAME_LOWER)
        return sd_fail(SURD_E_ARGUMENT, "%s: %" PRId64 " is no kind of automatic padding",
                       op->info.name, options->auto_padding);
    for (int axis = 0; axis < sd_spatial_rank(op); axis++) {
        int64_t padding = options->padding[axis], extra = options->extra_padding[axis];
        SD_TRY(check_range(op, "stride", options->stride[axis], 0));
        SD_TRY(check_range(op, "dilation", options->dilation[axis], 0));
        SD_TRY(check_range(op, "padding", padding, 0));
        SD_TRY(check_range(op, "extra padding", extra, -padding));
        SD_TRY(check_range(op, "output padding", options->output_padding[axis], 0));
        if (options->auto_padding && (padding || extra || options->output_padding[axis]))
            return sd_fail(SURD_E_ARGUMENT, "%s: \"same\" padding allows no other", op->info.name);
        sliding->stride[axis] = sd_max(options->stride[axis], 1);
        sliding->dilation[axis] = sd_max(options->dilation[axis], 1);
        sliding->before[axis] = padding;
        sliding->after[axis] = padding + extra;
    }
    return SURD_OK;
}

surd_value *sd_with_batch(const sd_op *op, surd_value *x) {
    int rank = sd_spatial_rank(op) + 2;
    if (!x || sd_rank(x) == rank) return x;
    if (sd_rank(x) != rank - 1)
        return sd_graph_fail(sd_graph(x), SURD_E_SHAPE,
                             "%s: x has the shape %s, but needs a batch axis or none, channels "
                             "and %d spatial %s",
                             op->info.name, sd_value_text(x).s, rank - 2,
                             rank == 3 ? "axis" : "axes");
    sd_shape shape = {rank, {1}};
    memcpy(shape.dims + 1, x->shape->dims, (size_t)sd_rank(x) * sizeof(sd_dim));
    return sd_reshape(x, &shape);
}

surd_value *sd_batch_like(surd_value *y, const surd_value *x) {
    if (!y || sd_rank(y) == sd_rank(x)) return y;
    sd_shape shape = sd_shape_select(y->shape, ~sd_axis(0));
    return sd_reshape(y, &shape);
}

sd_dim sd_window_span(sd_dims *dims, const sd_sliding *s, int axis, sd_dim kernel) {
    return sd_dim_add(dims, sd_dim_mul(dims, sd_dim_sub(dims, kernel, 1), s->dilation[axis]), 1);
}

static sd_dim ceil_div(sd_dims *dims, sd_dim a, int64_t b) {
    return b == 1 ? a : sd_dim_apply(dims, SD_DIM_FLOOR_DIV, sd_dim_add(dims, a, b - 1), b);
}

bool sd_padded_fits(sd_dims *dims, const sd_sliding *s, const sd_dim *kernel, sd_shape shape) {
    for (int axis = 0; axis < shape.rank - 2; axis++) {
        sd_dim *size = &shape.dims[axis + 2];
        if (!sd_dim_is_known(*size) || !sd_dim_is_known(kernel[axis])) continue;
        *size = sd_dim_add(dims, *size,
                           s->auto_padding ? sd_window_span(dims, s, axis, kernel[axis])
                                           : s->before[axis] + s->after[axis]);
        if (*size == SD_DIM_FAILED) return false;
    }
    return sd_shape_fits(&shape);
}

const char *sd_count_windows(sd_dims *dims, const sd_sliding *s, const sd_dim *kernel,
                             bool ceil_mode, sd_shape *shape) {
    if (!sd_padded_fits(dims, s, kernel, *shape)) return "the padded image is too large";
    for (int axis = 0; axis < shape->rank - 2; axis++) {
        sd_dim *size = &shape->dims[axis + 2];
        int64_t stride = s->stride[axis];
        if (kernel[axis] == 0) return "the kernel is empty";
        sd_dim started = ceil_div(dims, sd_dim_add(dims, *size, s->before[axis]), stride);
        if (s->auto_padding) {
            *size = started;
            continue;
        }
        int64_t beyond = s->before[axis] + s->after[axis] + (ceil_mode ? stride - 1 : 0);
        sd_dim starts = sd_dim_sub(dims, sd_dim_add(dims, *size, beyond + 1),
                                   sd_window_span(dims, s, axis, kernel[axis]));
        if (sd_dim_is_known(starts) && starts < 1)
            return "the kernel is larger than the padded image";
        *size = ceil_div(dims, starts, stride);
        /* No window may start in the far padding. */
        if (ceil_mode) *size = sd_dim_apply(dims, SD_DIM_MIN, *size, started);
    }
    return NULL;
}
