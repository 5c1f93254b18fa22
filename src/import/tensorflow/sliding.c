/* Convolution and pooling. Each gradient operator is surd's own gradient of the forward one, which
 * is built for it but not computed. A rule's `with` is "3d" or "depthwise", or NULL. */
#include "import/tensorflow/tensorflow.h"

#include <surd/convolution.h>

/* Where the spatial axes lie in the node's images, and in its lists of an item for each axis. */
typedef struct {
    int count, first, rank, channels;
} layout;

static layout layout_of(const sd_import_call *call) {
    int count = sd_tf_with(call, "3d") ? 3 : 2;
    bool channels_first = sd_tf_channels_first(call);
    return (layout){count, 1 + channels_first, count + 2, channels_first ? 1 : count + 1};
}

static bool is_image(const sd_import_call *call, const layout *l, const surd_value *x) {
    if (x && surd_value_rank(x) != l->rank)
        sd_call_fail(call, SURD_E_SHAPE, "an operand has the shape %s, but needs %d axes",
                     surd_value_shape(x), l->rank);
    return sd_call_is_sound(call);
}

static void take_spatial(const sd_import_call *call, const layout *l, const char *name,
                         const sd_numbers *list, int64_t *spatial) {
    bool fits = list->count == l->rank && list->at[0] == 1 && list->at[l->channels] == 1;
    for (int i = 0; i < l->count; i++) {
        spatial[i] = list->at[l->first + i];
        fits &= spatial[i] > 0;
    }
    if (!fits)
        sd_call_fail(call, SURD_E_FORMAT,
                     "its %s must be %d positive numbers, with 1 for the batch and the channels",
                     name, l->rank);
}

static void take_padding(const sd_import_call *call, const layout *l, int64_t *before,
                         int64_t *extra, int64_t *automatic) {
    enum { VALID, SAME, EXPLICIT };
    static const char *const kinds[] = {"VALID", "SAME", "EXPLICIT", NULL};
    int kind = sd_tf_word(call, "padding", NULL, kinds);
    if (kind == SAME) *automatic = SURD_PADDING_SAME;
    if (kind != EXPLICIT) return;
    sd_numbers widths = sd_tf_ints(call, "explicit_paddings");
    bool fits = widths.count == 2 * l->rank;
    for (int i = 0; i < widths.count; i++) {
        bool is_spatial = i / 2 != 0 && i / 2 != l->channels;
        fits &= is_spatial ? widths.at[i] >= 0 : widths.at[i] == 0;
    }
    if (!fits) sd_call_fail(call, SURD_E_FORMAT, "its explicit_paddings do not fit its images");
    for (int i = 0, at = 2 * l->first; fits && i < l->count; i++, at += 2) {
        before[i] = widths.at[at];
        extra[i] = widths.at[at + 1] - before[i];
    }
}

/* From (kernel..., in, out), or depthwise (kernel..., in, out / in), to (out, in, kernel...). */
static surd_value *own_filter(const sd_import_call *call, const layout *l, surd_value *filter) {
    if (sd_tf_with(call, "depthwise")) {
        sd_sizes shape = sd_extents(filter);
        shape.at[3] = sd_extent_over(filter, 2, 4);
        shape.at[2] = surd_int(call->graph, 1);
        filter = sd_reshaped(filter, &shape);
    }
    int order[] = {l->count + 1, l->count, 0, 1, 2};
    return surd_transpose(filter, l->rank, order);
}

static surd_value *convolved(const sd_import_call *call, surd_value *x, surd_value *filter) {
    layout l = layout_of(call);
    if (!is_image(call, &l, x) || !is_image(call, &l, filter)) return NULL;
    surd_conv_options options = {.size = sizeof options};
    sd_numbers strides = sd_tf_ints(call, "strides"), dilations = sd_tf_ints(call, "dilations");
    take_spatial(call, &l, "strides", &strides, options.stride);
    if (dilations.count) take_spatial(call, &l, "dilations", &dilations, options.dilation);
    take_padding(call, &l, options.padding, options.extra_padding, &options.auto_padding);
    int64_t channels = surd_value_dim(x, l.channels), read = surd_value_dim(filter, -2);
    if (sd_tf_with(call, "depthwise"))
        options.groups = read < 0 ? channels : read;
    else if (channels > 0 && read > 0)
        options.groups = channels / read;
    surd_value *w = own_filter(call, &l, filter);
    x = sd_axis_moved(x, l.channels, 1);
    return sd_axis_moved((l.count == 3 ? surd_conv3d : surd_conv2d)(x, w, NULL, &options), 1,
                         l.channels);
}

static surd_value *build_conv(sd_import_call *call) {
    return sd_tf_agree(call, 0, 2) ? convolved(call, call->in[0], call->in[1]) : NULL;
}

/* The gradient by an image, which is taken with the channels first. */
static surd_value *image_grad(const sd_import_call *call, surd_value *x, surd_value *dy,
                              surd_value *(*forward)(const sd_import_call *, surd_value *)) {
    layout l = layout_of(call);
    if (!is_image(call, &l, x)) return NULL;
    x = surd_alias(sd_axis_moved(x, l.channels, 1));
    surd_value *dx = sd_tf_pull_back(forward(call, sd_axis_moved(x, 1, l.channels)), dy, x);
    return sd_axis_moved(dx, 1, l.channels);
}

static surd_value *filtered(const sd_import_call *call, surd_value *x) {
    return convolved(call, x, call->in[1]);
}

static surd_value *build_conv_input_grad(sd_import_call *call) {
    return image_grad(call, sd_tf_zeros_shaped(call, call->in[2], 0), call->in[2], filtered);
}

static surd_value *build_conv_filter_grad(sd_import_call *call) {
    surd_value *dy = call->in[2], *filter = sd_tf_zeros_shaped(call, dy, 1);
    return sd_tf_pull_back(convolved(call, call->in[0], filter), dy, filter);
}

/* The second versions take the window and the strides as their last operands. */
static sd_numbers pool_setting(const sd_import_call *call, const char *name, size_t from_end) {
    size_t count = call->node->input_count;
    return strstr(call->node->op, "V2") ? sd_numbers_in(call, call->in[count - from_end])
                                        : sd_tf_ints(call, name);
}

static surd_value *pooled(const sd_import_call *call, surd_value *x) {
    layout l = layout_of(call);
    if (!is_image(call, &l, x)) return NULL;
    surd_pool_options options = {.size = sizeof options, .exclude_padding = 1};
    sd_numbers window = pool_setting(call, "ksize", 2), strides = pool_setting(call, "strides", 1);
    int64_t k[3] = {0};
    take_spatial(call, &l, "ksize", &window, k);
    take_spatial(call, &l, "strides", &strides, options.stride);
    take_padding(call, &l, options.padding, options.extra_padding, &options.auto_padding);
    bool is_max = strstr(call->node->op, "Max") != NULL;
    surd_value *y = sd_axis_moved(x, l.channels, 1);
    if (l.count == 3)
        y = (is_max ? surd_max_pool3d : surd_avg_pool3d)(y, k[0], k[1], k[2], &options);
    else
        y = (is_max ? surd_max_pool2d : surd_avg_pool2d)(y, k[0], k[1], &options);
    return sd_axis_moved(sd_typed_like(y, x), 1, l.channels);
}

static surd_value *build_pool(sd_import_call *call) { return pooled(call, call->in[0]); }

static surd_value *build_max_pool_grad(sd_import_call *call) {
    return image_grad(call, call->in[0], call->in[2], pooled);
}

static surd_value *build_avg_pool_grad(sd_import_call *call) {
    return image_grad(call, sd_tf_zeros_shaped(call, call->in[1], 0), call->in[1], pooled);
}

const sd_import_rule sd_tf_sliding_rules[] = {
    {"AvgPool", build_pool, 1, 1, NULL},
    {"AvgPool3D", build_pool, 1, 1, "3d"},
    {"AvgPool3DGrad", build_avg_pool_grad, 2, 2, "3d"},
    {"AvgPoolGrad", build_avg_pool_grad, 2, 2, NULL},
    {"Conv2D", build_conv, 2, 2, NULL},
    {"Conv2DBackpropFilter", build_conv_filter_grad, 3, 3, NULL},
    {"Conv2DBackpropInput", build_conv_input_grad, 3, 3, NULL},
    {"Conv3D", build_conv, 2, 2, "3d"},
    {"Conv3DBackpropFilterV2", build_conv_filter_grad, 3, 3, "3d"},
    {"Conv3DBackpropInputV2", build_conv_input_grad, 3, 3, "3d"},
    {"DepthwiseConv2dNative", build_conv, 2, 2, "depthwise"},
    {"DepthwiseConv2dNativeBackpropFilter", build_conv_filter_grad, 3, 3, "depthwise"},
    {"DepthwiseConv2dNativeBackpropInput", build_conv_input_grad, 3, 3, "depthwise"},
    {"MaxPool", build_pool, 1, 1, NULL},
    {"MaxPool3D", build_pool, 1, 1, "3d"},
    {"MaxPool3DGrad", build_max_pool_grad, 3, 3, "3d"},
    {"MaxPoolGrad", build_max_pool_grad, 3, 3, NULL},
    {"MaxPoolGradV2", build_max_pool_grad, 5, 5, NULL},
    {"MaxPoolV2", build_pool, 3, 3, NULL},
    {0},
};
