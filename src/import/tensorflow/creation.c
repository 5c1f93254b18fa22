/* Operators that pass tensors on, make them from shapes, or give their shapes. */
#include "import/tensorflow/tensorflow.h"

static surd_value *build_no_op(sd_import_call *call) {
    return sd_call_fail(call, SURD_E_NAME, "it gives no value");
}

static surd_value *build_identities(sd_import_call *call) {
    for (size_t i = 0; i < call->node->input_count; i++) sd_give_result(call, i, call->in[i]);
    return call->in[0];
}

/* It is an input only in a graph that has declared one of its name. */
static surd_value *build_default(sd_import_call *call) {
    if (!surd_graph_find(call->graph, call->node->name)) return call->in[0];
    sd_model_input input = {
        .name = call->node->name, .dtype = surd_value_dtype(call->in[0]), .shape.rank = -1};
    return sd_import_input(call->import, &input);
}

static surd_value *as_out_type(const sd_import_call *call, surd_value *sizes) {
    return surd_astype(sizes, sd_tf_dtype_in(call, "out_type", SURD_I32));
}

static surd_value *build_shapes(sd_import_call *call) {
    for (size_t i = 0; i < call->node->input_count; i++) {
        sd_sizes shape = sd_extents(call->in[i]);
        sd_give_result(call, i, as_out_type(call, sd_sizes_tensor(call->graph, &shape)));
    }
    return call->out[0];
}

static surd_value *build_size(sd_import_call *call) {
    return as_out_type(call, surd_size_all(call->in[0]));
}

static surd_value *build_rank(sd_import_call *call) {
    return as_out_type(call, surd_int(call->graph, surd_value_rank(call->in[0])));
}

static surd_value *build_fill(sd_import_call *call) {
    sd_sizes shape = sd_sizes_in(call, call->in[0]);
    return sd_tf_has_rank(call, 1, 0, 0) ? sd_broadcasted(call->in[1], &shape) : NULL;
}

static surd_value *range_part(const sd_import_call *call, size_t operand) {
    surd_value *x = call->in[operand];
    if (!sd_tf_has_rank(call, operand, 0, 0)) return NULL;
    if (!sd_is_float(surd_value_dtype(x))) return sd_size_in(call, x, 0);
    surd_value *size = sd_try_size(call, x, 0);
    return size ? size : surd_float(call->graph, sd_real_in(call, x, 0));
}

/* TensorFlow counts the elements in their own dtype: in float32 0.3 / 0.1 is 3, in float64 more. */
static surd_value *float32_range(const sd_import_call *call) {
    float parts[3];
    for (size_t i = 0; i < SD_COUNT(parts); i++) parts[i] = (float)sd_real_in(call, call->in[i], 0);
    float steps = (parts[1] - parts[0]) / parts[2];
    surd_value *counted = surd_arange(NULL, surd_float(call->graph, steps), NULL);
    return surd_add(surd_mul(surd_astype(counted, SURD_F32), call->in[2]), call->in[0]);
}

static surd_value *build_range(sd_import_call *call) {
    surd_value *start = range_part(call, 0), *stop = range_part(call, 1);
    surd_value *step = range_part(call, 2);
    if (!sd_tf_agree(call, 0, 3)) return NULL;
    if (surd_value_dtype(call->in[0]) == SURD_F32 && sd_is_float(surd_value_dtype(step)))
        return float32_range(call);
    return sd_typed_like(surd_arange(start, stop, step), call->in[0]);
}

static surd_value *build_random(sd_import_call *call) {
    sd_sizes shape = sd_sizes_in(call, call->in[0]);
    surd_arg dtype = sd_text_arg(surd_dtype_name(sd_tf_dtype_in(call, "dtype", SURD_F32)));
    dtype.keyword = "dtype";
    return SD_CALL_OP(call->graph, call->node->rule->with,
                      sd_value_arg(sd_sizes_tensor(call->graph, &shape)), dtype);
}

/* Broadcasting. */

static sd_sizes broadcast_shape(const sd_import_call *call) {
    surd_value *a = sd_tf_zeros_shaped(call, call->in[0], 0);
    return sd_extents(surd_add(a, sd_tf_zeros_shaped(call, call->in[0], 1)));
}

static surd_value *build_broadcast_args(sd_import_call *call) {
    sd_sizes shape = broadcast_shape(call);
    return sd_typed_like(sd_sizes_tensor(call->graph, &shape), call->in[0]);
}

/* The positions of the ones in a vector of zeros and ones. How many they are may be symbolic. */
static surd_value *positions_of_ones(const sd_import_call *call, surd_value *marks) {
    int64_t positions[SD_LONGEST_LIST], count = 0, mark;
    for (int i = 0, length = sd_length_of(call, marks, SD_LONGEST_LIST); i < length; i++) {
        if (!sd_try_number(call, marks, i, &mark)) {
            surd_value *ones = sd_size_in(call, surd_sum_all(marks), 0);
            return sd_sliced(surd_argsort(marks, 0, true), 0, NULL, ones, 1);
        }
        if (mark) positions[count++] = i;
    }
    return surd_constant(call->graph, SURD_I64, 1, &count, positions);
}

/* Gives each shape's axes of extent 1, after padding to one rank, or none if the two are equal. */
static surd_value *build_gradient_args(sd_import_call *call) {
    int rank = broadcast_shape(call).count;
    if (!sd_tf_has_rank(call, 0, 1, 1) || !sd_tf_has_rank(call, 1, 1, 1)) return NULL;
    surd_value *one = surd_int(call->graph, 1), *differ = one;
    if (surd_value_dim(call->in[0], 0) == surd_value_dim(call->in[1], 0))
        differ = surd_max_all(surd_not_equal(call->in[0], call->in[1]));
    for (size_t i = 0; i < 2; i++) {
        int64_t added = rank - surd_value_dim(call->in[i], 0);
        surd_value *padded = surd_pad(call->in[i], &added, NULL, SURD_PAD_CONSTANT, one);
        surd_value *marks = surd_mul(surd_astype(surd_equal(padded, one), SURD_I64), differ);
        sd_give_result(call, i, sd_typed_like(positions_of_ones(call, marks), call->in[0]));
    }
    return call->out[0];
}

const sd_import_rule sd_tf_creation_rules[] = {
    {"BroadcastArgs", build_broadcast_args, 2, 2, NULL},
    {"BroadcastGradientArgs", build_gradient_args, 2, 2, NULL},
    {"CheckNumerics", sd_build_identity, 1, 1, NULL},
    {"Const", sd_tf_build_constant, 0, 0, NULL},
    {"EnsureShape", sd_build_identity, 1, 1, NULL},
    {"Fill", build_fill, 2, 2, NULL},
    {"GuaranteeConst", sd_build_identity, 1, 1, NULL},
    {"Identity", sd_build_identity, 1, 1, NULL},
    {"IdentityN", build_identities, 1, SD_ANY_NUMBER, NULL},
    {"NoOp", build_no_op, 0, 0, NULL},
    {"PlaceholderWithDefault", build_default, 1, 1, NULL},
    {"PreventGradient", sd_build_identity, 1, 1, NULL},
    {"RandomStandardNormal", build_random, 1, 1, "normal"},
    {"RandomUniform", build_random, 1, 1, "uniform"},
    {"Range", build_range, 3, 3, NULL},
    {"Rank", build_rank, 1, 1, NULL},
    {"Shape", build_shapes, 1, 1, NULL},
    {"ShapeN", build_shapes, 1, SD_ANY_NUMBER, NULL},
    {"Size", build_size, 1, 1, NULL},
    {"Snapshot", sd_build_identity, 1, 1, NULL},
    {0},
};
