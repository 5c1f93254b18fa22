/* ONNX's Resize, an axis at a time: each result is a weighted sum of the elements nearest to it. */
#include "import/onnx/onnx.h"

#include <math.h>
#include <string.h>

typedef enum { NEAREST, LINEAR, CUBIC } mode;
typedef enum { HALF_PIXEL, PYTORCH, SYMMETRIC, CORNERS, ASYMMETRIC, UNSHIFTED } mapping;
typedef enum { HALF_DOWN, HALF_UP, DOWN, UP } rounding;

typedef struct {
    const sd_import_call *call;
    int axis;
    surd_value *extent, *length; /* sizes, before and after */
    /* The scale is their quotient. Kept apart, they put results exactly on elements. */
    surd_value *more, *fewer;
} stretch;

/* Upsample, and Resize in opset 10, have fewer operands and no choices. */
static bool is_early(const sd_import_call *call) {
    return sd_onnx_opset(call) < 11 || strcmp(call->node->op, "Upsample") == 0;
}

static mapping mapping_of(const sd_import_call *call) {
    static const char *const words[] = {"half_pixel",
                                        "pytorch_half_pixel",
                                        "half_pixel_symmetric",
                                        "align_corners",
                                        "asymmetric",
                                        "tf_half_pixel_for_nn",
                                        NULL};
    return is_early(call) ? ASYMMETRIC
                          : (mapping)sd_onnx_word(call, "coordinate_transformation_mode", words);
}

/* In opset 10 an axis that shrinks rounds up. */
static rounding rounding_of(const stretch *s) {
    static const char *const words[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil",
                                        NULL};
    if (!is_early(s->call)) return (rounding)sd_onnx_word(s->call, "nearest_mode", words);
    return sd_number_in(s->call, surd_sub(s->more, s->fewer), 0) < 0 ? UP : DOWN;
}

static surd_value *plus(surd_value *x, double number) {
    return surd_add(x, sd_scalar_like(x, number));
}

static surd_value *times(surd_value *x, double number) {
    return surd_mul(x, sd_scalar_like(x, number));
}

/* Where each result lies on the old axis, in float64. */
static surd_value *coordinates(const stretch *s) {
    mapping how = mapping_of(s->call);
    surd_value *at = surd_astype(surd_arange(NULL, s->length, NULL), SURD_F64);
    surd_value *extent = surd_astype(s->extent, SURD_F64),
               *length = surd_astype(s->length, SURD_F64);
    surd_value *one = sd_scalar_like(at, 1);
    if (how == ASYMMETRIC) return surd_div(surd_mul(at, s->fewer), s->more);
    if (how == CORNERS) {
        at = surd_mul(at, surd_sub(extent, one));
        return surd_div(at, surd_maximum(surd_sub(length, one), one));
    }
    at = surd_div(surd_mul(plus(at, 0.5), s->fewer), s->more);
    if (how == UNSHIFTED) return at;
    at = plus(at, -0.5);
    if (how == PYTORCH) return surd_mul(at, surd_greater(length, one));
    if (how == HALF_PIXEL) return at;
    return surd_add(at,
                    times(surd_sub(extent, surd_div(surd_mul(length, s->fewer), s->more)), 0.5));
}

static surd_value *nearest_inside(const stretch *s, surd_value *at) {
    surd_value *last = plus(surd_astype(s->extent, SURD_F64), -1);
    return surd_clip(at, sd_scalar_like(at, 0), last);
}

static surd_value *elements_at(const stretch *s, surd_value *x, surd_value *at) {
    return surd_take(x, surd_astype(nearest_inside(s, at), SURD_I64), s->axis);
}

static surd_value *nearest(const stretch *s, surd_value *x) {
    surd_value *at = coordinates(s);
    rounding how = rounding_of(s);
    if (how == HALF_DOWN || how == HALF_UP) at = plus(at, how == HALF_UP ? 0.5 : -0.5);
    return elements_at(s, x, (how == DOWN || how == HALF_UP ? surd_floor : surd_ceil)(at));
}

/* A triangle, or Keys' cubic. */
static surd_value *weight_at(const stretch *s, mode how, surd_value *distance) {
    surd_value *zero = sd_scalar_like(distance, 0), *is_near = surd_less(distance, plus(zero, 1));
    if (how == LINEAR) return surd_where(is_near, plus(surd_neg(distance), 1), zero);
    double a = sd_onnx_real(s->call, "cubic_coeff_a", -0.75);
    surd_value *square = surd_square(distance);
    surd_value *near = plus(surd_mul(plus(times(distance, a + 2), -a - 3), square), 1);
    surd_value *far = surd_mul(plus(surd_mul(plus(distance, -5), distance), 8), distance);
    far = times(plus(far, -4), a);
    far = surd_where(surd_less(distance, plus(zero, 2)), far, zero);
    return surd_where(is_near, near, far);
}

/* To shrink without aliasing, the filter widens by the inverse of this. */
static double narrowing(const stretch *s) {
    if (!sd_onnx_int(s->call, "antialias", 0)) return 1;
    return fmin(sd_real_in(s->call, surd_div(s->more, s->fewer), 0), 1);
}

static surd_value *interpolated(const stretch *s, surd_value *x, mode how) {
    enum { FARTHEST = 256 };
    double scale = narrowing(s), reach = ceil((how == CUBIC ? 2 : 1) / scale);
    if (!(reach >= 1 && reach <= FARTHEST))
        return sd_call_fail(s->call, SURD_E_LIMIT, "it shrinks too much to antialias");
    surd_value *at = coordinates(s), *below = surd_floor(at), *weights[2 * FARTHEST];
    surd_value *total = sd_scalar_like(at, 0), *y = NULL;
    int taps = 2 * (int)reach;
    for (int i = 0; i < taps; i++) {
        surd_value *tap = plus(below, i + 1 - reach);
        weights[i] = weight_at(s, how, times(surd_abs(surd_sub(tap, at)), scale));
        if (sd_onnx_int(s->call, "exclude_outside", 0))
            weights[i] = surd_mul(weights[i], surd_equal(tap, nearest_inside(s, tap)));
        total = surd_add(total, weights[i]);
    }
    for (int i = 0; i < taps; i++) {
        surd_value *share = sd_typed_like(surd_div(weights[i], total), x);
        share = sd_with_axes(share, 1, surd_value_rank(x) - s->axis - 1);
        surd_value *term = surd_mul(elements_at(s, x, plus(below, i + 1 - reach)), share);
        y = y ? surd_add(y, term) : term;
    }
    return y;
}

/* A float32 is a whole number over a power of two, so a dynamic axis can stay symbolic. */
static void scale_by(stretch *s, double scale) {
    surd_graph *graph = s->call->graph;
    if (!(scale >= 0x1p-20 && scale <= 0x1p20)) {
        sd_call_fail(s->call, SURD_E_SHAPE, "it cannot scale by %g", scale);
        return;
    }
    int64_t fewer = 1;
    for (scale = (float)scale; scale != floor(scale); fewer *= 2) scale *= 2;
    s->more = surd_int(graph, (int64_t)scale);
    s->fewer = surd_int(graph, fewer);
    s->length = sd_size_in(s->call, surd_floor_div(surd_mul(s->extent, s->more), s->fewer), 0);
}

/* The scale, if it is known and whole; else 0. */
static int64_t whole_scale(const stretch *s) {
    int64_t scale, rest;
    if (sd_try_number(s->call, surd_sub(s->more, s->fewer), 0, &rest) && rest == 0) return 1;
    bool is_whole = sd_try_number(s->call, surd_floor_div(s->more, s->fewer), 0, &scale) &&
                    sd_try_number(s->call, surd_mod(s->more, s->fewer), 0, &rest) && rest == 0;
    return is_whole ? scale : 0;
}

static surd_value *stretched(const stretch *s, surd_value *x, mode how) {
    int64_t scale = whole_scale(s);
    if (scale == 1) return x;
    if (how != NEAREST) return interpolated(s, x, how);
    if (!scale || mapping_of(s->call) != ASYMMETRIC || rounding_of(s) != DOWN) return nearest(s, x);
    return sd_repeated(x, s->axis, surd_int(s->call->graph, scale), true);
}

static surd_value *build_resize(sd_import_call *call) {
    enum { SCALES = 2, SIZES = 3 };
    mode how =
        (mode)sd_onnx_word(call, "mode", (const char *[]){"nearest", "linear", "cubic", NULL});
    surd_value *x = call->in[0], *sizes = sd_operand(call, SIZES);
    surd_value *scales = sd_onnx_either(call, is_early(call) ? 1 : SCALES, "scales");
    if (sd_length_of(call, sizes, SURD_MAX_RANK) == 0) sizes = NULL;
    if (sizes) sd_onnx_word(call, "keep_aspect_ratio_policy", (const char *[]){"stretch", NULL});
    sd_numbers axes = sd_onnx_ints(call, "axes");
    int rank = surd_value_rank(x), count = axes.count ? axes.count : rank;
    if (sd_length_of(call, sizes ? sizes : scales, SURD_MAX_RANK) != count)
        return sd_call_fail(call, SURD_E_SHAPE, "it needs %d scales or sizes", count);
    bool is_rounded = how != NEAREST && !sd_is_float(surd_value_dtype(x));
    if (how != NEAREST) x = sd_widened(sd_as_float(x));
    for (int i = 0; i < count; i++) {
        stretch s = {.call = call, .axis = sd_axis_among(call, axes.count ? axes.at[i] : i, rank)};
        s.fewer = s.extent = surd_size(x, s.axis);
        if (sizes)
            s.more = s.length = sd_size_in(call, sizes, i);
        else
            scale_by(&s, sd_real_in(call, scales, i));
        x = stretched(&s, x, how);
    }
    return sd_typed_like(is_rounded ? surd_round(x) : x, call->in[0]);
}

const sd_import_rule sd_onnx_resize_rules[] = {
    {"Resize", build_resize, 1, 4, NULL},
    {"Upsample", build_resize, 1, 2, NULL},
    {0},
};
