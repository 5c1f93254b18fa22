/* Convolution and its transpose.
 *
 * Both are one trilinear form in x (n, channels, ...), w (filters, channels / groups, ...) and
 * y (n, filters, ...). Any of the three arrays follows from the other two, and its gradients are
 * again such arrays, so three routines serve every order. The first param is the result's role. */
#include "base/options.h"
#include "ops/sliding.h"

#include <inttypes.h>

/* The three arrays by role, with `result` in the node's own. */
static void arrays_of(const sd_node *node, surd_value *result, surd_value *arrays[3]) {
    for (int role = 0, next = 0; role < 3; role++)
        arrays[role] = role == node->attrs.param[0] ? result : node->in[next++];
}

static void shapes_of(const sd_node *node, const sd_shape *result, const sd_shape *shapes[3]) {
    for (int role = 0, next = 0; role < 3; role++)
        shapes[role] = role == node->attrs.param[0] ? result : node->in[next++]->shape;
}

static sd_routine_work work_of(const sd_node *node) {
    static const unsigned all_but_w[] = {[SD_CONV_X] = 6, [SD_CONV_W] = 3, [SD_CONV_Y] = 5};
    const sd_shape *shapes[3];
    shapes_of(node, node->out->shape, shapes);
    double terms = (double)sd_shape_count_over(shapes[SD_CONV_W], ~sd_axis(0));
    return (sd_routine_work){all_but_w[node->attrs.param[0]],
                             2 * terms * (double)sd_shape_count(shapes[SD_CONV_Y])};
}

/* Besides the items, channels are independent where each has a filter of its own. */
static int axis_role(const sd_node *node, int operand, int axis) {
    const sd_shape *shapes[3];
    shapes_of(node, node->out->shape, shapes);
    int result = node->attrs.param[0];
    int array = operand == SD_THE_RESULT ? result : operand + (operand >= result);
    if (array != SD_CONV_W && axis == 0) return result == SD_CONV_W ? SD_AXIS_SUMMED : 0;
    const sd_dim *w = shapes[SD_CONV_W]->dims;
    bool is_depthwise = w[0] == shapes[SD_CONV_X]->dims[1] && w[1] == 1;
    return is_depthwise && axis == (array != SD_CONV_W) ? result != SD_CONV_W : SD_AXIS_MIXED;
}

#define ROUTINE(op_name, routine_kind)                                                             \
    {                                                                                              \
        .info = {.name = (op_name)}, .kind = SD_OP_ROUTINE,                                        \
        .routine = {.kind = (routine_kind), .dense = 3, .work = work_of},                          \
        .infer = sd_infer_window, .axis_role = axis_role                                           \
    }

static const sd_op routines[] = {
    [SD_CONV_X] = ROUTINE("conv_transpose", SD_CONV_TRANSPOSE),
    [SD_CONV_W] = ROUTINE("conv_weight_grad", SD_CONV_WEIGHT_GRAD),
    [SD_CONV_Y] = ROUTINE("conv", SD_CONV),
};

static surd_value *emit_array(const sd_op *op, sd_conv_role role, const sd_shape *shape,
                              surd_value *const in[2], const sd_sliding *sliding) {
    sd_attrs attrs = {
        .param = {role}, .window = &(sd_window){.shape = *shape}, SD_SETTINGS(*sliding)};
    return sd_emit_on(op, 2, in, &attrs);
}

/* Whether each channel has one window of its own, which is all of it, as in global pooling. */
static bool weighs_whole_planes(const sd_sliding *sliding, const sd_shape *const shapes[3]) {
    const sd_shape *x = shapes[SD_CONV_X], *w = shapes[SD_CONV_W];
    bool whole = w->dims[0] == x->dims[1] && w->dims[1] == 1;
    for (int axis = 2; whole && axis < x->rank; axis++) {
        int64_t before, after;
        sd_padding_of(sliding, axis - 2, x->dims[axis], w->dims[axis], &before, &after);
        whole = shapes[SD_CONV_Y]->dims[axis] == 1 && w->dims[axis] == x->dims[axis] &&
                before == 0 && sliding->dilation[axis - 2] == 1;
    }
    return whole;
}

static surd_value *lower_array(const sd_node *node) {
    sd_type type;
    if (node->op->infer(node, &type) != SURD_OK) return sd_graph_failed(node->graph);
    const sd_shape *shape = &type.shape;
    /* The settings of a user's node start with the sliding. */
    const sd_sliding *sliding = node->attrs.settings;
    sd_conv_role role = (sd_conv_role)node->attrs.param[0];
    const sd_shape *shapes[3];
    shapes_of(node, shape, shapes);
    if (!weighs_whole_planes(sliding, shapes))
        return emit_array(&routines[role], role, shape, node->in, sliding);
    sd_shape planes = *shapes[SD_CONV_X];
    planes.dims[0] = 1;
    if (role == SD_CONV_W)
        return sd_reshape(sd_sum_to(surd_mul(node->in[0], node->in[1]), &planes), shape);
    surd_value *w = sd_reshape(node->in[role == SD_CONV_Y], &planes);
    return sd_sum_to(surd_mul(w, node->in[role != SD_CONV_Y]), shape);
}

static void array_vjp(surd_value *result, surd_value *gradient, surd_value **dx) {
    const sd_node *node = result->node;
    surd_value *arrays[3];
    arrays_of(node, gradient, arrays);
    for (int role = 0, next = 0; role < 3; role++) {
        if (role == node->attrs.param[0]) continue;
        dx[next++] = sd_conv_array((sd_conv_role)role, arrays[role]->shape, arrays[role == 0],
                                   arrays[role == 2 ? 1 : 2], node->attrs.settings);
    }
}

#define ARRAY(op_name, rule)                                                                       \
    { .info = {.name = (op_name)}, .infer = (rule), .vjp = array_vjp, .lower = lower_array }

surd_value *sd_conv_array(sd_conv_role role, const sd_shape *shape, surd_value *a, surd_value *b,
                          const sd_sliding *sliding) {
    static const sd_op arrays[] = {
        [SD_CONV_X] = ARRAY("conv_transpose", sd_infer_window),
        [SD_CONV_W] = ARRAY("conv_weight_grad", sd_infer_window),
        [SD_CONV_Y] = ARRAY("conv", sd_infer_window),
    };
    return emit_array(&arrays[role], role, shape, (surd_value *[]){a, b}, sliding);
}

/* The user's nodes, whose shape rules check everything. */

typedef struct {
    sd_sliding sliding;
    int64_t groups, output_padding[SD_SPATIAL_AXES];
} conv_settings;

static surd_status refuse(const sd_node *node, surd_value *x, surd_value *w, const char *problem) {
    const conv_settings *s = node->attrs.settings;
    return sd_fail(SURD_E_SHAPE, "%s: x has the shape %s and w %s, in %" PRId64 " group%s: %s",
                   node->op->info.name, sd_value_text(x).s, sd_value_text(w).s, s->groups,
                   s->groups == 1 ? "" : "s", problem);
}

static const char *check_weights(const sd_shape *x, const sd_shape *w, int64_t groups) {
    if (w->rank != x->rank) return "w needs two axes of channels, and then the kernel's";
    if (sd_dim_is_known(w->dims[0]) && w->dims[0] % groups)
        return "the groups do not divide the first axis of w";
    return NULL;
}

static surd_status infer_conv(const sd_node *node, sd_type *type) {
    const conv_settings *s = node->attrs.settings;
    sd_dims *dims = &node->graph->dims;
    surd_value *x = node->in[0], *w = node->in[1];
    *type = sd_type_of(x);
    type->shape.dims[1] = w->shape->dims[0];
    const char *problem = check_weights(x->shape, w->shape, s->groups);
    if (!problem) {
        sd_dim channels = sd_dim_mul(dims, w->shape->dims[1], s->groups);
        if (channels == SD_DIM_FAILED) return sd_failure();
        if (sd_dims_differ(x->shape->dims[1], channels))
            problem = "the second axis of w must be the channels of x in one group";
    }
    if (!problem)
        problem = sd_count_windows(dims, &s->sliding, w->shape->dims + 2, false, &type->shape);
    return problem ? refuse(node, x, w, problem) : SURD_OK;
}

static const char *transposed_sizes(sd_dims *dims, const conv_settings *s, const sd_dim *kernel,
                                    sd_shape *shape) {
    const sd_sliding *sliding = &s->sliding;
    for (int axis = 0; axis < shape->rank - 2; axis++) {
        sd_dim *size = &shape->dims[axis + 2];
        if (kernel[axis] == 0) return "the kernel is empty";
        *size = sd_dim_mul(dims, *size, sliding->stride[axis]);
        if (sliding->auto_padding) continue;
        int64_t cut = sliding->stride[axis] + sliding->before[axis] + sliding->after[axis];
        *size = sd_dim_add(dims, *size, sd_window_span(dims, sliding, axis, kernel[axis]));
        *size = sd_dim_add(dims, *size, s->output_padding[axis] - cut);
        if (sd_dim_is_known(*size) && *size < 0) return "the padding is larger than the result";
    }
    return sd_padded_fits(dims, sliding, kernel, *shape) ? NULL : "the result is too large";
}

static surd_status infer_transposed(const sd_node *node, sd_type *type) {
    const conv_settings *s = node->attrs.settings;
    sd_dims *dims = &node->graph->dims;
    surd_value *w = node->in[0], *x = node->in[1];
    *type = sd_type_of(x);
    type->shape.dims[1] = sd_dim_mul(dims, w->shape->dims[1], s->groups);
    const char *problem = check_weights(x->shape, w->shape, s->groups);
    if (!problem && sd_dims_differ(x->shape->dims[1], w->shape->dims[0]))
        problem = "the first axis of w must be the channels of x";
    if (!problem) problem = transposed_sizes(dims, s, w->shape->dims + 2, &type->shape);
    return problem ? refuse(node, x, w, problem) : SURD_OK;
}

static bool is_transposed(const sd_op *op) { return op->infer == infer_transposed; }

static surd_status read_settings(const sd_op *op, const surd_conv_options *given,
                                 conv_settings *s) {
    const char *name = op->info.name;
    surd_conv_options options;
    SD_TRY(sd_read_options(name, given, &options, sizeof options));
    *s = (conv_settings){.groups = sd_dim_clamp(options.groups ? options.groups : 1)};
    SD_TRY(sd_read_sliding(op, &options, &s->sliding));
    if (s->groups < 0) return sd_fail(SURD_E_ARGUMENT, "%s: the groups are negative", name);
    for (int axis = 0; axis < sd_spatial_rank(op); axis++) {
        int64_t added = s->output_padding[axis] = options.output_padding[axis];
        if (added && !is_transposed(op))
            return sd_fail(SURD_E_ARGUMENT, "%s: only a transposed one has output padding", name);
        if (added >= sd_max(s->sliding.stride[axis], s->sliding.dilation[axis]))
            return sd_fail(SURD_E_ARGUMENT,
                           "%s: the output padding must be less than the stride or the dilation",
                           name);
    }
    return SURD_OK;
}

static surd_value *add_bias(const sd_op *op, surd_value *y, surd_value *bias) {
    if (!y || !bias) return NULL;
    sd_shape shape = {1, {y->shape->dims[1]}};
    if (sd_shapes_differ(bias->shape, &shape))
        return sd_graph_fail(sd_graph(y), SURD_E_SHAPE,
                             "%s: the bias has the shape %s, but needs an element for each channel "
                             "of the result, %s",
                             op->info.name, sd_value_text(bias).s, sd_value_text(y).s);
    while (shape.rank < sd_rank(y) - 1) shape.dims[shape.rank++] = 1;
    return surd_add(y, sd_reshape(bias, &shape));
}

static surd_value *convolve(const sd_op *op, surd_value *x, surd_value *w, surd_value *bias,
                            const surd_conv_options *options) {
    surd_value *given[] = {x, w, bias};
    int count = bias ? 3 : 2;
    surd_graph *graph = sd_graph_of(op->info.name, count, given);
    if (!graph) return NULL;
    conv_settings settings;
    if (read_settings(op, options, &settings) != SURD_OK) return sd_graph_failed(graph);
    bool weak, transposed = is_transposed(op);
    surd_dtype dtype = sd_common_dtype(count, given, &weak);
    if (!sd_is_float(dtype)) dtype = SURD_F64;

    surd_value *in[2];
    in[transposed] = sd_widen(sd_with_batch(op, x), dtype);
    in[!transposed] = sd_widen(w, dtype);
    sd_attrs attrs = {.param = {transposed ? SD_CONV_X : SD_CONV_Y}, SD_SETTINGS(settings)};
    surd_value *y = sd_emit_on(op, 2, in, &attrs);
    if (bias) y = add_bias(op, y, sd_widen(bias, dtype));
    return sd_batch_like(sd_narrow(y, dtype), x);
}

static surd_value *build_conv(const sd_call *call) {
    surd_conv_options options = {.size = sizeof options};
    surd_value *x = sd_arg_tensor(call, 0), *w = sd_arg_tensor(call, 1);
    surd_value *bias = sd_arg_optional(call, 2);
    sd_arg_per_axis(call, 3, 1, options.stride);
    sd_arg_padding(call, 4, options.padding, options.extra_padding, &options.auto_padding);
    if (is_transposed(call->op)) sd_arg_per_axis(call, 5, 0, options.output_padding);
    options.groups = sd_arg_at_least(call, 6, &call->args[6], 1);
    sd_arg_per_axis(call, is_transposed(call->op) ? 7 : 5, 1, options.dilation);
    return convolve(call->op, x, w, bias, &options);
}

#define CONV(op_name, sizes)                                                                       \
    {                                                                                              \
        .info = {op_name, "x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1",       \
                 "Correlates x (n, c, " sizes ") with weight (out, c / groups, " sizes ").", 1},   \
        .build = build_conv, .infer = infer_conv, .vjp = array_vjp, .lower = lower_array           \
    }
#define TRANSPOSED(op_name, of)                                                                    \
    {                                                                                              \
        .info =                                                                                    \
            {op_name,                                                                              \
             "x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1",  \
             "The transpose of " of ", with weight (c, out / groups, ...).", 1},                   \
        .build = build_conv, .infer = infer_transposed, .vjp = array_vjp, .lower = lower_array     \
    }

static const sd_op conv1d = CONV("conv1d", "length");
static const sd_op conv2d = CONV("conv2d", "height, width");
static const sd_op conv3d = CONV("conv3d", "depth, height, width");
static const sd_op conv_transpose1d = TRANSPOSED("conv_transpose1d", "conv1d");
static const sd_op conv_transpose2d = TRANSPOSED("conv_transpose2d", "conv2d");
static const sd_op conv_transpose3d = TRANSPOSED("conv_transpose3d", "conv3d");

surd_value *surd_conv1d(surd_value *x, surd_value *w, surd_value *bias,
                        const surd_conv_options *options) {
    return convolve(&conv1d, x, w, bias, options);
}
surd_value *surd_conv2d(surd_value *x, surd_value *w, surd_value *bias,
                        const surd_conv_options *options) {
    return convolve(&conv2d, x, w, bias, options);
}
surd_value *surd_conv3d(surd_value *x, surd_value *w, surd_value *bias,
                        const surd_conv_options *options) {
    return convolve(&conv3d, x, w, bias, options);
}
surd_value *surd_conv_transpose1d(surd_value *x, surd_value *w, surd_value *bias,
                                  const surd_conv_options *options) {
    return convolve(&conv_transpose1d, x, w, bias, options);
}
surd_value *surd_conv_transpose2d(surd_value *x, surd_value *w, surd_value *bias,
                                  const surd_conv_options *options) {
    return convolve(&conv_transpose2d, x, w, bias, options);
}
surd_value *surd_conv_transpose3d(surd_value *x, surd_value *w, surd_value *bias,
                                  const surd_conv_options *options) {
    return convolve(&conv_transpose3d, x, w, bias, options);
}

const sd_op *const sd_convolution_ops[] = {
    &conv1d, &conv2d, &conv3d, &conv_transpose1d, &conv_transpose2d, &conv_transpose3d, NULL};
