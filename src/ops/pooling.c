/* Max and average pooling.
 *
 * Max pooling also gives the tap that each window chose. With those choices fixed it is linear:
 * `pool_pick` takes the chosen elements, `pool_place` adds to them, and each is the other's
 * gradient. An average is a convolution of each channel with ones, over a count. */
#include "base/options.h"
#include "ops/sliding.h"

#include <inttypes.h>
#include <string.h>

/* The params of the nodes that the user's call makes. */
enum { CEIL_MODE, EXCLUDES_PADDING };

static const sd_sliding *sliding_of(const sd_node *node) { return node->attrs.settings; }

static sd_shape kernel_of(const sd_sliding *sliding, int rank) {
    sd_shape kernel = {.rank = rank - 2};
    memcpy(kernel.dims, sliding->kernel, sizeof sliding->kernel);
    return kernel;
}

/* Plans keep a table of the taps, which padding alone could make of any size. */
static bool is_vast(const sd_shape *kernel, const sd_shape *image) {
    enum { MOST_TAPS = 1 << 22 };
    bool fits = true;
    for (int axis = 0; axis < kernel->rank; axis++) {
        sd_dim extent = image->dims[axis + 2];
        fits &= !sd_dim_is_known(extent) || kernel->dims[axis] <= extent;
    }
    return !fits && sd_shape_count(kernel) > MOST_TAPS;
}

static surd_status infer_pool(const sd_node *node, sd_type *type) {
    const sd_sliding *sliding = sliding_of(node);
    const surd_value *x = node->in[0];
    *type = sd_type_of(x);
    const char *problem = sd_count_windows(&node->graph->dims, sliding, sliding->kernel,
                                           node->attrs.param[CEIL_MODE], &type->shape);
    for (int axis = 2; !problem && axis < sd_rank(x); axis++)
        if (x->shape->dims[axis] == 0 && type->shape.dims[axis] != 0)
            problem = "the windows would hold only padding";
    sd_shape kernel = kernel_of(sliding, sd_rank(x));
    surd_status status = problem ? SURD_E_SHAPE : SURD_E_LIMIT;
    if (!problem && is_vast(&kernel, x->shape))
        problem = "a window of more than 4194304 elements must fit in the image";
    if (!problem) return SURD_OK;
    return sd_fail(status, "%s%dd: x has the shape %s and the kernel %s: %s",
                   node->op->kind == SD_OP_ROUTINE ? "max_pool" : "avg_pool", sd_rank(x) - 2,
                   sd_value_text(x).s, sd_shape_text(&kernel).s, problem);
}

/* Max pooling. */

static int64_t taps_of(const sd_node *node) {
    sd_shape kernel = kernel_of(sliding_of(node), sd_rank(node->in[0]));
    return sd_shape_count(&kernel);
}

static surd_status infer_max_pool(const sd_node *node, sd_type *types) {
    SD_TRY(infer_pool(node, types));
    types[1] = (sd_type){taps_of(node) <= SD_MOST_NARROW_TAPS ? SURD_U8 : SURD_I32, types->shape};
    return SURD_OK;
}

enum { ALL_THREE_ARRAYS = 7 };

static sd_routine_work max_pool_work(const sd_node *node) {
    enum { FLOPS_PER_TAP = 12 };
    double taps = (double)sd_shape_count(node->out->shape) * (double)taps_of(node);
    return (sd_routine_work){ALL_THREE_ARRAYS, FLOPS_PER_TAP * taps};
}

/* The choices are followed one at a time. */
static sd_routine_work choice_work(const sd_node *node) {
    enum { FLOPS_PER_CHOICE = 48 };
    return (sd_routine_work){ALL_THREE_ARRAYS,
                             FLOPS_PER_CHOICE * (double)sd_shape_count(node->in[1]->shape)};
}

static int plane_role(const sd_node *node, int operand, int axis) {
    (void)node, (void)operand;
    return axis < 2 ? axis : SD_AXIS_MIXED;
}

static const sd_op pool_pick, pool_place;

/* The gradient by y's first operand. */
static surd_value *follow(const sd_op *op, surd_value *y, surd_value *dy, surd_value *choices) {
    const sd_node *node = y->node;
    sd_attrs attrs = {.window = &(sd_window){.shape = *node->in[0]->shape},
                      SD_SETTINGS(*sliding_of(node))};
    return sd_emit_on(op, 2, (surd_value *[]){dy, choices}, &attrs);
}

static void max_pool_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = follow(&pool_place, y, dy, sd_result(y, 1));
}

static void pick_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = follow(&pool_place, y, dy, y->node->in[1]);
}

static void place_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = follow(&pool_pick, y, dy, y->node->in[1]);
}

static const sd_op max_pool = {
    .info = {.name = "max_pool"},
    .kind = SD_OP_ROUTINE,
    .routine = {.kind = SD_MAX_POOL, .has_two_results = true, .dense = 1, .work = max_pool_work},
    .infer = infer_max_pool,
    .vjp = max_pool_vjp,
    .axis_role = plane_role,
};

static const sd_op pool_pick = {
    .info = {.name = "pool_pick"},
    .kind = SD_OP_ROUTINE,
    .routine = {.kind = SD_POOL_PICK, .dense = 3, .work = choice_work},
    .infer = sd_infer_window,
    .vjp = pick_vjp,
    .axis_role = plane_role,
};

static const sd_op pool_place = {
    .info = {.name = "pool_place"},
    .kind = SD_OP_ROUTINE,
    .routine = {.kind = SD_POOL_PLACE, .dense = 3, .work = choice_work},
    .infer = sd_infer_window,
    .vjp = place_vjp,
    .axis_role = plane_role,
};

/* Only the chosen elements get a gradient, and they equal the maxima. So x need not be kept. */
surd_value *sd_mask_before_placing(surd_value *condition, surd_value *zero, surd_value *dx) {
    static const double positive_zero = 0;
    const sd_node *place = dx->node, *test = condition->node;
    if (place->op != &pool_place || test->op->kind != SD_OP_MAP || test->inputs != 2) return NULL;
    const sd_node *pool = place->in[1]->node;
    const void *element = sd_uniform_element(zero);
    if (pool->op != &max_pool || pool->in[0] != test->in[0] || sd_rank(test->in[1]) != 0 ||
        !element || memcmp(element, &positive_zero, surd_dtype_size(zero->dtype)) != 0)
        return NULL;
    surd_value *mask =
        sd_emit_on(test->op, 2, (surd_value *[]){pool->out, test->in[1]}, &test->attrs);
    surd_value *dy = sd_broadcast(surd_where(mask, zero, place->in[0]), pool->out->shape);
    return sd_emit_on(&pool_place, 2, (surd_value *[]){dy, place->in[1]}, &place->attrs);
}

surd_value *sd_sum_before_placing(surd_value *dx, sd_axes axes) {
    const sd_node *place = dx->node;
    sd_axes spatial = sd_first_axes(sd_rank(dx)) & ~sd_first_axes(2);
    if (place->op != &pool_place || (sd_shape_long_axes(dx->shape) & spatial & ~axes)) return NULL;
    /* A dilated window may miss x, and then places nothing. */
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++)
        if (sliding_of(place)->dilation[axis] > 1) return NULL;
    return sd_sum_keep(place->in[0], axes | spatial);
}

/* Average pooling. */

/* The weights that sum each window of x. */
static surd_value *ones_for(surd_value *x, const sd_sliding *sliding) {
    sd_shape shape = {sd_rank(x), {x->shape->dims[1], 1}};
    memcpy(shape.dims + 2, sliding->kernel, sizeof sliding->kernel);
    return sd_broadcast(sd_like(x, 1), &shape);
}

static surd_value *sum_windows(surd_value *x, const sd_shape *shape, const sd_sliding *sliding) {
    return x ? sd_conv_array(SD_CONV_Y, shape, x, ones_for(x, sliding), sliding) : NULL;
}

static surd_value *lower_pool_sum(const sd_node *node) {
    sd_type type;
    if (infer_pool(node, &type) != SURD_OK) return sd_graph_failed(node->graph);
    return sum_windows(node->in[0], &type.shape, sliding_of(node));
}

static void pool_sum_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *x = y->node->in[0];
    const sd_sliding *sliding = sliding_of(y->node);
    dx[0] = sd_conv_array(SD_CONV_X, x->shape, ones_for(x, sliding), dy, sliding);
}

static const sd_op pool_sum = {.info = {.name = "pool_sum"},
                               .infer = infer_pool,
                               .vjp = pool_sum_vjp,
                               .lower = lower_pool_sum};

static surd_status infer_pool_count(const sd_node *node, sd_type *type) {
    SD_TRY(infer_pool(node, type));
    type->shape.dims[0] = type->shape.dims[1] = 1;
    return SURD_OK;
}

/* Sums the windows of one plane of ones, which includes the padding if that counts. */
static surd_value *lower_pool_count(const sd_node *node) {
    sd_type type;
    if (infer_pool_count(node, &type) != SURD_OK) return sd_graph_failed(node->graph);
    sd_sliding s = *sliding_of(node);
    sd_shape plane = *node->in[0]->shape;
    plane.dims[0] = plane.dims[1] = 1;
    bool all_are_full = true;
    for (int axis = 0; axis < plane.rank - 2; axis++) {
        int64_t *size = &plane.dims[axis + 2], before, after;
        sd_padding_of(&s, axis, *size, s.kernel[axis], &before, &after);
        if (!node->attrs.param[EXCLUDES_PADDING]) {
            *size += before + after;
            before = 0;
        }
        s.before[axis] = before;
        int64_t last_start = (type.shape.dims[axis + 2] - 1) * s.stride[axis];
        all_are_full &= before == 0 && last_start + (s.kernel[axis] - 1) * s.dilation[axis] < *size;
    }
    s.auto_padding = SURD_PADDING_GIVEN;
    if (all_are_full) return sd_like(node->in[0], (double)taps_of(node));
    return sum_windows(sd_broadcast(sd_like(node->in[0], 1), &plane), &type.shape, &s);
}

static const sd_op pool_count = {
    .info = {.name = "pool_count"}, .infer = infer_pool_count, .lower = lower_pool_count};

/* The calls. */

static surd_status read_sliding(const sd_op *op, const int64_t *kernel,
                                const surd_pool_options *options, sd_sliding *sliding) {
    surd_conv_options common = {.auto_padding = options->auto_padding};
    int rank = sd_spatial_rank(op);
    int64_t taps = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (kernel[axis] < 1 || kernel[axis] > INT32_MAX / taps)
            return sd_fail(SURD_E_ARGUMENT, "%s: the kernel size %" PRId64 " is too %s",
                           op->info.name, kernel[axis], kernel[axis] < 1 ? "small" : "large");
        taps *= kernel[axis];
        common.stride[axis] = options->stride[axis] ? options->stride[axis] : kernel[axis];
        common.padding[axis] = options->padding[axis];
        common.extra_padding[axis] = options->extra_padding[axis];
        common.dilation[axis] = options->dilation[axis];
    }
    SD_TRY(sd_read_sliding(op, &common, sliding));
    for (int axis = 0; axis < rank; axis++) {
        sliding->kernel[axis] = kernel[axis];
        int64_t padding = sd_max(sliding->before[axis], sliding->after[axis]);
        if (padding > (kernel[axis] - 1) * sliding->dilation[axis])
            return sd_fail(SURD_E_ARGUMENT, "%s: the padding %" PRId64 " would fill a whole window",
                           op->info.name, padding);
    }
    return SURD_OK;
}

static surd_value *build_max_pool(const sd_call *call);

static surd_value *pool(const sd_op *op, surd_value *x, const int64_t *kernel,
                        const surd_pool_options *given) {
    surd_graph *graph = sd_graph_of(op->info.name, 1, &x);
    if (!graph) return NULL;
    surd_pool_options options;
    sd_sliding sliding;
    if (sd_read_options(op->info.name, given, &options, sizeof options) != SURD_OK ||
        read_sliding(op, kernel, &options, &sliding) != SURD_OK)
        return sd_graph_failed(graph);
    surd_dtype dtype = sd_is_float(x->dtype) ? x->dtype : SURD_F64;
    surd_value *images = sd_widen(sd_with_batch(op, x), dtype);
    sd_attrs attrs = {.param = {[CEIL_MODE] = options.ceil_mode != 0,
                                [EXCLUDES_PADDING] = options.exclude_padding != 0},
                      SD_SETTINGS(sliding)};
    bool is_max = op->build == build_max_pool;
    surd_value *y = sd_emit_on(is_max ? &max_pool : &pool_sum, 1, &images, &attrs);
    if (y && !is_max)
        y = surd_div(y, options.divisor ? sd_like(y, (double)options.divisor)
                                        : sd_emit_on(&pool_count, 1, &images, &attrs));
    return sd_batch_like(sd_narrow(y, dtype), x);
}

/* Reads the arguments that both kinds start with. */
static surd_value *build_pool(const sd_call *call, surd_pool_options *options) {
    int64_t kernel[SD_SPATIAL_AXES] = {0};
    surd_value *x = sd_arg_tensor(call, 0);
    sd_arg_per_axis(call, 1, 1, kernel);
    if (call->args[2].kind != SURD_ARG_NONE) sd_arg_per_axis(call, 2, 1, options->stride);
    sd_arg_padding(call, 3, options->padding, options->extra_padding, &options->auto_padding);
    return pool(call->op, x, kernel, options);
}

static surd_value *build_max_pool(const sd_call *call) {
    surd_pool_options options = {.size = sizeof options, .ceil_mode = sd_arg_bool(call, 5)};
    sd_arg_per_axis(call, 4, 1, options.dilation);
    return build_pool(call, &options);
}

static surd_value *build_avg_pool(const sd_call *call) {
    surd_pool_options options = {.size = sizeof options, .ceil_mode = sd_arg_bool(call, 4)};
    options.exclude_padding = !sd_arg_bool(call, 5);
    if (call->args[6].kind != SURD_ARG_NONE)
        options.divisor = sd_arg_at_least(call, 6, &call->args[6], 1);
    sd_arg_per_axis(call, 7, 1, options.dilation);
    return build_pool(call, &options);
}

#define MAX_POOL(op_name, sizes)                                                                   \
    {                                                                                              \
        .info = {op_name, "x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False",   \
                 "The maximum of each window of x (n, c, " sizes ").", 1},                         \
        .build = build_max_pool                                                                    \
    }
#define AVG_POOL(op_name, sizes)                                                                   \
    {                                                                                              \
        .info = {op_name,                                                                          \
                 "x, kernel_size, stride=None, padding=0, ceil_mode=False, "                       \
                 "count_include_pad=True, divisor_override=None, dilation=1",                      \
                 "The mean of each window of x (n, c, " sizes ").", 1},                            \
        .build = build_avg_pool                                                                    \
    }

static const sd_op max_pool1d = MAX_POOL("max_pool1d", "length");
static const sd_op max_pool2d = MAX_POOL("max_pool2d", "height, width");
static const sd_op max_pool3d = MAX_POOL("max_pool3d", "depth, height, width");
static const sd_op avg_pool1d = AVG_POOL("avg_pool1d", "length");
static const sd_op avg_pool2d = AVG_POOL("avg_pool2d", "height, width");
static const sd_op avg_pool3d = AVG_POOL("avg_pool3d", "depth, height, width");

surd_value *surd_max_pool1d(surd_value *x, int64_t length, const surd_pool_options *options) {
    return pool(&max_pool1d, x, (int64_t[SD_SPATIAL_AXES]){length}, options);
}
surd_value *surd_max_pool2d(surd_value *x, int64_t height, int64_t width,
                            const surd_pool_options *options) {
    return pool(&max_pool2d, x, (int64_t[SD_SPATIAL_AXES]){height, width}, options);
}
surd_value *surd_max_pool3d(surd_value *x, int64_t depth, int64_t height, int64_t width,
                            const surd_pool_options *options) {
    return pool(&max_pool3d, x, (int64_t[SD_SPATIAL_AXES]){depth, height, width}, options);
}
surd_value *surd_avg_pool1d(surd_value *x, int64_t length, const surd_pool_options *options) {
    return pool(&avg_pool1d, x, (int64_t[SD_SPATIAL_AXES]){length}, options);
}
surd_value *surd_avg_pool2d(surd_value *x, int64_t height, int64_t width,
                            const surd_pool_options *options) {
    return pool(&avg_pool2d, x, (int64_t[SD_SPATIAL_AXES]){height, width}, options);
}
surd_value *surd_avg_pool3d(surd_value *x, int64_t depth, int64_t height, int64_t width,
                            const surd_pool_options *options) {
    return pool(&avg_pool3d, x, (int64_t[SD_SPATIAL_AXES]){depth, height, width}, options);
}

const sd_op *const sd_pooling_ops[] = {&max_pool1d, &max_pool2d, &max_pool3d, &avg_pool1d,
                                       &avg_pool2d, &avg_pool3d, NULL};
