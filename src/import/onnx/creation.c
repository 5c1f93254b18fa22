/* ONNX's operators that make tensors out of numbers and shapes. */
#include "import/onnx/onnx.h"

#include <surd/random.h>

static surd_value *build_constant(sd_import_call *call) {
    static const char *const names[] = {"value", "value_float", "value_floats", "value_int",
                                        "value_ints"};
    for (size_t i = 0; i < SD_COUNT(names); i++)
        if (sd_onnx_has(call, names[i])) return sd_onnx_constant(call, names[i]);
    return sd_call_fail(call, SURD_E_FORMAT, "it holds no dense tensor of numbers");
}

static surd_value *as_scalar(surd_value *x) { return sd_reshaped(x, &(sd_sizes){0}); }

static surd_value *build_constant_of_shape(sd_import_call *call) {
    surd_value *value = sd_onnx_constant(call, "value");
    if (!value) value = surd_constant(call->graph, SURD_F32, 0, NULL, &(float){0});
    sd_sizes shape = sd_sizes_in(call, call->in[0]);
    return sd_broadcasted(as_scalar(value), &shape);
}

static int clamped_axis(int64_t axis, int rank) {
    return (int)sd_max(0, sd_min(axis < 0 ? axis + rank : axis, rank));
}

static surd_value *build_shape(sd_import_call *call) {
    int rank = surd_value_rank(call->in[0]);
    int end = clamped_axis(sd_onnx_int(call, "end", rank), rank);
    sd_sizes shape = {0};
    for (int axis = clamped_axis(sd_onnx_int(call, "start", 0), rank); axis < end; axis++)
        shape.at[shape.count++] = surd_size(call->in[0], axis);
    return sd_sizes_tensor(call->graph, &shape);
}

static surd_value *build_size(sd_import_call *call) {
    return surd_astype(surd_size_all(call->in[0]), SURD_I64);
}

/* Whole numbers may be symbolic, even as floats. */
static surd_value *build_range(sd_import_call *call) {
    enum { START, STOP, STEP, PARTS };
    surd_value *parts[PARTS];
    for (int i = 0; i < PARTS; i++) {
        parts[i] = sd_try_size(call, call->in[i], 0);
        if (!parts[i]) parts[i] = surd_float(call->graph, sd_real_in(call, call->in[i], 0));
    }
    return sd_typed_like(surd_arange(parts[START], parts[STOP], parts[STEP]), call->in[0]);
}

static surd_value *build_eye_like(sd_import_call *call) {
    surd_value *x = call->in[0];
    if (surd_value_rank(x) != 2)
        return sd_call_fail(call, SURD_E_SHAPE, "the shape %s is no matrix's", surd_value_shape(x));
    surd_value *rows = sd_positions_along(surd_size(x, 0), 0, 2);
    surd_value *offsets = surd_sub(sd_positions_along(surd_size(x, 1), 1, 2), rows);
    surd_value *is_one = surd_equal(offsets, surd_int(call->graph, sd_onnx_int(call, "k", 0)));
    return sd_in_dtype(is_one, sd_onnx_dtype_in(call, "dtype", surd_value_dtype(x)));
}

/* An index that is out of range switches nothing on. Before opset 11, negative ones are. */
static surd_value *build_one_hot(sd_import_call *call) {
    int rank = surd_value_rank(call->in[0]) + 1, axis = sd_onnx_axis(call, -1, rank);
    surd_value *depth = sd_size_in(call, sd_in_dtype(call->in[1], SURD_I64), 0);
    surd_value *at = sd_with_axes(sd_in_dtype(call->in[0], SURD_I64), axis, 1);
    surd_value *is_negative = surd_less(at, sd_scalar_like(at, 0));
    if (sd_onnx_opset(call) >= 11) at = surd_where(is_negative, surd_add(at, depth), at);
    surd_value *is_on = surd_equal(at, sd_positions_along(depth, axis, rank));
    surd_value *off = sd_picked(call->in[2], 0, 0);
    return surd_where(is_on, sd_picked(call->in[2], 0, 1), off);
}

/* The attribute "seed" is ignored: the numbers come from the graph's random state. */

static surd_value *pattern_for(const sd_import_call *call) {
    surd_value *like = sd_operand(call, 0);
    surd_dtype dtype = sd_onnx_dtype_in(call, "dtype", like ? surd_value_dtype(like) : SURD_F32);
    if (like) return sd_in_dtype(like, dtype);
    sd_onnx_require(call, "shape");
    sd_numbers shape = sd_onnx_ints(call, "shape");
    return surd_zeros_sized(call->graph, dtype, shape.count, shape.at);
}

static surd_value *stretched(surd_value *x, double scale, double offset) {
    x = surd_mul(x, sd_scalar_like(x, scale));
    return surd_add(x, sd_scalar_like(x, offset));
}

static surd_value *build_uniform(sd_import_call *call) {
    surd_value *like = pattern_for(call);
    double low = sd_onnx_real(call, "low", 0), high = sd_onnx_real(call, "high", 1);
    return stretched(surd_uniform_like(surd_random_key(call->graph), like), high - low, low);
}

static surd_value *build_normal(sd_import_call *call) {
    surd_value *like = pattern_for(call);
    double mean = sd_onnx_real(call, "mean", 0), scale = sd_onnx_real(call, "scale", 1);
    return stretched(surd_normal_like(surd_random_key(call->graph), like), scale, mean);
}

const sd_import_rule sd_onnx_creation_rules[] = {
    {"Constant", build_constant, 0, 0, NULL},
    {"ConstantOfShape", build_constant_of_shape, 1, 1, NULL},
    {"Shape", build_shape, 1, 1, NULL},
    {"Size", build_size, 1, 1, NULL},
    {"Range", build_range, 3, 3, NULL},
    {"EyeLike", build_eye_like, 1, 1, NULL},
    {"OneHot", build_one_hot, 3, 3, NULL},
    {"RandomUniform", build_uniform, 0, 0, NULL},
    {"RandomUniformLike", build_uniform, 1, 1, NULL},
    {"RandomNormal", build_normal, 0, 0, NULL},
    {"RandomNormalLike", build_normal, 1, 1, NULL},
    {0},
};
