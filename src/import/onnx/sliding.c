/* ONNX's convolutions and pooling. */
#include "import/onnx/onnx.h"

#include <string.h>
#include <surd/convolution.h>

enum { FIRST_SPATIAL = 2, MOST_SPATIAL = 3 };

typedef enum { NOT_SET, SAME_UPPER, SAME_LOWER, VALID } auto_pad;

static auto_pad auto_pad_of(const sd_import_call *call) {
    static const char *const words[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL};
    return *sd_onnx_text(call, "auto_pad", "") ? (auto_pad)sd_onnx_word(call, "auto_pad", words)
                                               : NOT_SET;
}

static int spatial_rank(const sd_import_call *call) {
    int count = surd_value_rank(call->in[0]) - FIRST_SPATIAL;
    if (count >= 1 && count <= MOST_SPATIAL) return count;
    sd_call_fail(call, SURD_E_SHAPE, "the shape %s must have 1 to 3 spatial axes",
                 surd_value_shape(call->in[0]));
    return 1;
}

/* `count` numbers, which are `least` by default. */
static sd_numbers listed(const sd_import_call *call, const char *name, int count, int64_t least) {
    sd_numbers numbers = sd_onnx_ints(call, name);
    bool fits = numbers.count == 0 || numbers.count == count;
    for (int i = 0; i < count; i++) {
        if (numbers.count == 0) numbers.at[i] = least;
        fits &= numbers.at[i] >= least;
    }
    if (!fits)
        sd_call_fail(call, SURD_E_FORMAT, "its %s must be %d numbers of at least %d", name, count,
                     (int)least);
    return numbers;
}

static surd_conv_options options_of(const sd_import_call *call) {
    int count = spatial_rank(call);
    auto_pad automatic = auto_pad_of(call);
    sd_numbers strides = listed(call, "strides", count, 1),
               pads = listed(call, "pads", 2 * count, 0);
    sd_numbers dilations = listed(call, "dilations", count, 1);
    surd_conv_options options = {.size = sizeof options, .groups = sd_onnx_int(call, "group", 1)};
    if (automatic == SAME_UPPER) options.auto_padding = SURD_PADDING_SAME;
    if (automatic == SAME_LOWER) options.auto_padding = SURD_PADDING_SAME_LOWER;
    for (int i = 0; i < count; i++) {
        options.stride[i] = strides.at[i];
        options.dilation[i] = dilations.at[i];
        if (automatic != NOT_SET) continue;
        options.padding[i] = pads.at[i];
        options.extra_padding[i] = pads.at[count + i] - pads.at[i];
    }
    return options;
}

typedef surd_value *convolution(surd_value *, surd_value *, surd_value *,
                                const surd_conv_options *);

static surd_value *build_conv(sd_import_call *call) {
    static convolution *const by_rank[] = {surd_conv1d, surd_conv2d, surd_conv3d};
    surd_conv_options options = options_of(call);
    return by_rank[spatial_rank(call) - 1](call->in[0], call->in[1], sd_operand(call, 2), &options);
}

/* Cuts an axis to a length at both ends, or lengthens it with zeros at the far one. */
static surd_value *fitted(const sd_import_call *call, surd_value *y, int axis, surd_value *length,
                          int64_t output_padding) {
    surd_graph *graph = call->graph;
    surd_value *zero = surd_int(graph, 0), *two = surd_int(graph, 2);
    surd_value *extent = surd_size(y, axis);
    surd_value *excess = surd_add(surd_sub(extent, length), surd_int(graph, output_padding));
    excess = surd_maximum(excess, zero);
    surd_value *start = surd_floor_div(excess, two);
    if (auto_pad_of(call) != SAME_UPPER) start = surd_sub(excess, start);
    surd_value *stop = surd_add(start, length);
    int64_t after[SURD_MAX_RANK] = {0};
    after[axis] = sd_number_in(call, surd_maximum(surd_sub(stop, extent), zero), 0);
    if (after[axis]) y = surd_pad(y, NULL, after, SURD_PAD_CONSTANT, NULL);
    return sd_sliced(y, axis, start, stop, 1);
}

static surd_value *build_conv_transpose(sd_import_call *call) {
    static convolution *const by_rank[] = {surd_conv_transpose1d, surd_conv_transpose2d,
                                           surd_conv_transpose3d};
    surd_value *x = call->in[0], *bias = sd_operand(call, 2);
    int count = spatial_rank(call);
    surd_conv_options options = options_of(call);
    sd_numbers added = listed(call, "output_padding", count, 0);
    sd_numbers lengths = listed(call, "output_shape", count, 0);
    if (!options.auto_padding && !lengths.count) {
        memcpy(options.output_padding, added.at, sizeof options.output_padding);
        return by_rank[count - 1](x, call->in[1], bias, &options);
    }
    options.auto_padding = SURD_PADDING_GIVEN;
    for (int i = 0; i < count; i++) options.padding[i] = options.extra_padding[i] = 0;
    surd_value *y = by_rank[count - 1](x, call->in[1], NULL, &options);
    for (int i = 0; i < count; i++) {
        surd_value *length =
            surd_int(call->graph, lengths.count ? lengths.at[i] : options.stride[i]);
        if (!lengths.count) length = surd_mul(length, surd_size(x, FIRST_SPATIAL + i));
        y = fitted(call, y, FIRST_SPATIAL + i, length, added.at[i]);
    }
    return bias ? surd_add(y, sd_with_axes(bias, 1, count)) : y;
}

typedef struct {
    int rank;
    sd_numbers kernel;
    surd_pool_options options;
} pooling;

static pooling pooling_of(const sd_import_call *call) {
    sd_onnx_require(call, "kernel_shape");
    surd_conv_options sliding = options_of(call);
    pooling p = {.rank = spatial_rank(call)};
    p.kernel = listed(call, "kernel_shape", p.rank, 1);
    p.options = (surd_pool_options){.size = sizeof p.options,
                                    .auto_padding = sliding.auto_padding,
                                    .ceil_mode = auto_pad_of(call) == NOT_SET &&
                                                 sd_onnx_int(call, "ceil_mode", 0)};
    for (int i = 0; i < p.rank; i++) {
        p.options.stride[i] = sliding.stride[i];
        p.options.dilation[i] = sliding.dilation[i];
        p.options.padding[i] = sliding.padding[i];
        p.options.extra_padding[i] = sliding.extra_padding[i];
    }
    return p;
}

static surd_value *averaged(surd_value *x, const pooling *p) {
    const int64_t *k = p->kernel.at;
    if (p->rank == 1) return surd_avg_pool1d(x, k[0], &p->options);
    if (p->rank == 2) return surd_avg_pool2d(x, k[0], k[1], &p->options);
    return surd_avg_pool3d(x, k[0], k[1], k[2], &p->options);
}

static surd_value *build_average_pool(sd_import_call *call) {
    pooling p = pooling_of(call);
    p.options.exclude_padding = !sd_onnx_int(call, "count_include_pad", 0);
    return averaged(call->in[0], &p);
}

static surd_value *build_lp_pool(sd_import_call *call) {
    pooling p = pooling_of(call);
    p.options.divisor = 1;
    surd_value *x = sd_widened(call->in[0]), *size = surd_abs(x);
    double power = (double)sd_onnx_int(call, "p", 2);
    surd_value *sums = averaged(surd_pow(size, sd_scalar_like(x, power)), &p);
    return sd_typed_like(surd_pow(sums, sd_scalar_like(x, 1 / power)), call->in[0]);
}

/* Where the first element of each window lies on spatial axis i, perhaps in the padding. */
static surd_value *window_starts(surd_value *x, surd_value *y, const pooling *p, int i) {
    surd_graph *graph = surd_value_graph(x);
    int axis = FIRST_SPATIAL + i;
    surd_value *windows = surd_size(y, axis), *stride = surd_int(graph, p->options.stride[i]);
    surd_value *before = surd_int(graph, p->options.padding[i]);
    if (p->options.auto_padding) {
        int64_t span = (p->kernel.at[i] - 1) * p->options.dilation[i] + 1;
        int64_t rounding = p->options.auto_padding == SURD_PADDING_SAME_LOWER;
        surd_value *covered = surd_mul(windows, stride);
        surd_value *both = surd_sub(covered, surd_size(x, axis));
        both = surd_add(both, surd_int(graph, span - p->options.stride[i] + rounding));
        both = surd_maximum(both, before);
        before = surd_floor_div(both, surd_int(graph, 2));
    }
    return surd_sub(surd_mul(surd_arange(NULL, windows, NULL), stride), before);
}

/* `found`, but with the flat index of each window's element `place` where that is its maximum. */
static surd_value *noted(const sd_import_call *call, surd_value *y, const pooling *p, int64_t place,
                         surd_value *found) {
    surd_graph *graph = call->graph;
    surd_value *x = call->in[0], *seen = x, *zero = surd_int(graph, 0);
    int rank = surd_value_rank(x);
    bool is_column_major = sd_onnx_int(call, "storage_order", 0);
    surd_value *index = zero, *hits = surd_constant(graph, SURD_BOOL, 0, NULL, &(bool){true});
    for (int i = p->rank; i-- > 0; place /= p->kernel.at[i]) {
        int axis = FIRST_SPATIAL + i;
        surd_value *at = window_starts(x, y, p, i), *extent = surd_size(x, axis);
        at = surd_add(at, surd_int(graph, place % p->kernel.at[i] * p->options.dilation[i]));
        surd_value *inside = surd_clip(at, zero, surd_sub(extent, surd_int(graph, 1)));
        seen = surd_take(seen, inside, axis);
        hits = surd_logical_and(hits, sd_with_axes(surd_equal(at, inside), 1, rank - axis - 1));
        surd_value *step = is_column_major ? sd_extent_over(x, FIRST_SPATIAL, axis)
                                           : sd_extent_over(x, axis + 1, rank);
        index = surd_add(index, sd_with_axes(surd_mul(inside, step), 1, rank - axis - 1));
    }
    surd_value *is_nan = surd_not_equal(seen, seen);
    hits = surd_logical_and(hits, surd_logical_or(surd_equal(seen, y), is_nan));
    return surd_where(hits, index, found);
}

/* Few models want these, so they take a comparison for each element of the window. */
static surd_value *indices_of_maxima(const sd_import_call *call, surd_value *y, const pooling *p) {
    enum { LARGEST_WINDOW = 1024 };
    int64_t places = 1;
    for (int i = 0; i < p->rank; i++) places = sd_min(places * p->kernel.at[i], LARGEST_WINDOW + 1);
    if (places > LARGEST_WINDOW)
        return sd_call_fail(call, SURD_E_LIMIT, "its window is too large to give indices");
    surd_value *x = call->in[0], *found = surd_int(call->graph, 0);
    while (places-- > 0) found = noted(call, y, p, places, found);
    int rank = surd_value_rank(x);
    for (int axis = 0; axis < FIRST_SPATIAL; axis++) {
        surd_value *at = sd_positions_along(surd_size(x, axis), axis, rank);
        found = surd_add(found, surd_mul(at, sd_extent_over(x, axis + 1, rank)));
    }
    return found;
}

static surd_value *build_max_pool(sd_import_call *call) {
    pooling p = pooling_of(call);
    const int64_t *k = p.kernel.at;
    surd_value *x = call->in[0];
    surd_value *y = p.rank == 1   ? surd_max_pool1d(x, k[0], &p.options)
                    : p.rank == 2 ? surd_max_pool2d(x, k[0], k[1], &p.options)
                                  : surd_max_pool3d(x, k[0], k[1], k[2], &p.options);
    y = sd_typed_like(y, x);
    if (y && sd_wants_result(call, 1)) sd_give_result(call, 1, indices_of_maxima(call, y, &p));
    return y;
}

/* A mean of squares over neighbouring channels. */
static surd_value *build_response_norm(sd_import_call *call) {
    surd_value *x = sd_widened(call->in[0]);
    int64_t size = sd_max(0, sd_onnx_int(call, "size", 0));
    sd_sizes shape = sd_extents(x);
    surd_value *pixels = sd_extent_over(x, FIRST_SPATIAL, shape.count);
    surd_value *squares =
        sd_reshaped(surd_square(x), &(sd_sizes){3, {shape.at[0], shape.at[1], pixels}});
    surd_pool_options options = {
        .size = sizeof options, .stride = {1, 1}, .auto_padding = SURD_PADDING_SAME};
    surd_value *base = sd_reshaped(surd_avg_pool2d(squares, size, 1, &options), &shape);
    base = surd_mul(base, sd_scalar_like(x, sd_onnx_real(call, "alpha", 1e-4F)));
    base = surd_add(base, sd_scalar_like(x, sd_onnx_real(call, "bias", 1)));
    surd_value *power = surd_pow(base, sd_scalar_like(x, sd_onnx_real(call, "beta", 0.75)));
    return sd_typed_like(surd_div(x, power), call->in[0]);
}

const sd_import_rule sd_onnx_sliding_rules[] = {
    {"Conv", build_conv, 2, 3, NULL},
    {"ConvTranspose", build_conv_transpose, 2, 3, NULL},
    {"MaxPool", build_max_pool, 1, 1, NULL},
    {"AveragePool", build_average_pool, 1, 1, NULL},
    {"LpPool", build_lp_pool, 1, 1, NULL},
    {"LRN", build_response_norm, 1, 1, NULL},
    {0},
};
