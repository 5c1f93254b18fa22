/* ONNX's operators that work along axes. Results keep the operand's dtype, as NumPy's would not. */
#include "import/onnx/onnx.h"

static surd_arg axes_arg(sd_axes axes, surd_arg items[SURD_MAX_RANK]) {
    size_t count = 0;
    for (int axis = 0; axis < SURD_MAX_RANK; axis++)
        if (sd_has_axis(axes, axis)) items[count++] = sd_int_arg(axis);
    return sd_list_arg(count, items);
}

static surd_value *reduced(const sd_import_call *call, surd_value *x) {
    int rank = surd_value_rank(call->in[0]);
    sd_axes axes = sd_axes_in(call, sd_onnx_either(call, 1, "axes"), rank);
    if (!axes && !sd_onnx_int(call, "noop_with_empty_axes", 0)) axes = sd_first_axes(rank);
    surd_arg items[SURD_MAX_RANK];
    return SD_CALL_OP(call->graph, call->node->rule->with, sd_value_arg(x), axes_arg(axes, items),
                      sd_int_arg(sd_onnx_int(call, "keepdims", 1)));
}

static surd_value *build_reduce(sd_import_call *call) {
    return sd_typed_like(reduced(call, call->in[0]), call->in[0]);
}

static surd_value *build_l1(sd_import_call *call) {
    return sd_typed_like(reduced(call, surd_abs(call->in[0])), call->in[0]);
}

static surd_value *build_sum_square(sd_import_call *call) {
    return sd_typed_like(reduced(call, surd_square(sd_widened(call->in[0]))), call->in[0]);
}

static surd_value *build_l2(sd_import_call *call) {
    surd_value *squares = surd_square(sd_widened(call->in[0]));
    return sd_typed_like(surd_sqrt(reduced(call, squares)), call->in[0]);
}

static surd_value *build_log_sum(sd_import_call *call) {
    return sd_typed_like(surd_log(reduced(call, call->in[0])), call->in[0]);
}

static surd_value *build_global_pool(sd_import_call *call) {
    surd_arg items[SURD_MAX_RANK];
    sd_axes spatial = sd_first_axes(surd_value_rank(call->in[0])) & ~sd_first_axes(2);
    return SD_CALL_OP(call->graph, call->node->rule->with, sd_value_arg(call->in[0]),
                      axes_arg(spatial, items), sd_int_arg(1));
}

static surd_value *build_arg_extreme(sd_import_call *call) {
    surd_value *x = call->in[0];
    int axis = sd_onnx_axis(call, 0, surd_value_rank(x));
    bool wants_last = sd_onnx_int(call, "select_last_index", 0);
    surd_value *at = SD_CALL_OP(call->graph, call->node->rule->with,
                                sd_value_arg(wants_last ? surd_flip(x, axis) : x), sd_int_arg(axis),
                                sd_int_arg(sd_onnx_int(call, "keepdims", 1)));
    if (!wants_last) return at;
    surd_value *extent = surd_size(x, axis);
    return surd_sub(surd_sub(extent, surd_int(call->graph, 1)), at);
}

/* Before opset 13, all the axes from `axis` on count as one. */
static sd_axes softmax_axes(const sd_import_call *call) {
    int rank = surd_value_rank(call->in[0]);
    if (sd_onnx_opset(call) >= 13) return sd_axis(sd_onnx_axis(call, -1, rank));
    return sd_first_axes(rank) & ~sd_first_axes(sd_onnx_axis(call, 1, rank));
}

static surd_value *build_softmax(sd_import_call *call) {
    surd_arg items[SURD_MAX_RANK];
    return SD_CALL_OP(call->graph, call->node->rule->with, sd_value_arg(call->in[0]),
                      axes_arg(softmax_axes(call), items));
}

static surd_value *build_hardmax(sd_import_call *call) {
    surd_value *x = call->in[0];
    sd_axes axes = softmax_axes(call);
    int first = __builtin_ctz(axes | sd_axis(SURD_MAX_RANK)),
        end = first + __builtin_popcount(axes);
    sd_sizes shape = sd_extents(x), three = {.count = 3};
    const int bounds[] = {0, first, end, shape.count};
    for (int i = 0; i < 3; i++) three.at[i] = sd_extent_over(x, bounds[i], bounds[i + 1]);
    surd_value *at = surd_argmax(sd_reshaped(x, &three), 1, true);
    surd_value *is_first = surd_equal(at, sd_positions_along(three.at[1], 1, 3));
    return sd_reshaped(sd_typed_like(is_first, x), &shape);
}

static surd_value *build_cumsum(sd_import_call *call) {
    surd_value *x = call->in[0];
    int axis = sd_axis_among(call, sd_number_in(call, call->in[1], 0), surd_value_rank(x));
    bool is_exclusive = sd_onnx_int(call, "exclusive", 0);
    return sd_typed_like(surd_cumsum(x, axis, is_exclusive, sd_onnx_int(call, "reverse", 0)), x);
}

static surd_value *build_top_k(sd_import_call *call) {
    surd_value *x = call->in[0], *k = sd_onnx_either(call, 1, "k"), *results[2];
    if (!k) return sd_call_fail(call, SURD_E_FORMAT, "its k is missing");
    surd_arg args[] = {sd_value_arg(x), sd_value_arg(sd_size_in(call, k, 0)),
                       sd_int_arg(sd_onnx_axis(call, -1, surd_value_rank(x))),
                       sd_int_arg(sd_onnx_int(call, "largest", 1))};
    (void)surd_apply(call->graph, "top_k", SD_COUNT(args), args, 2, results);
    sd_give_result(call, 1, results[1]);
    return results[0];
}

const sd_import_rule sd_onnx_reduction_rules[] = {
    {"ReduceSum", build_reduce, 1, 2, "sum"},
    {"ReduceMean", build_reduce, 1, 2, "mean"},
    {"ReduceProd", build_reduce, 1, 2, "prod"},
    {"ReduceMax", build_reduce, 1, 2, "max"},
    {"ReduceMin", build_reduce, 1, 2, "min"},
    {"ReduceLogSumExp", build_reduce, 1, 2, "logsumexp"},
    {"ReduceL1", build_l1, 1, 2, "sum"},
    {"ReduceL2", build_l2, 1, 2, "sum"},
    {"ReduceSumSquare", build_sum_square, 1, 2, "sum"},
    {"ReduceLogSum", build_log_sum, 1, 2, "sum"},
    {"GlobalAveragePool", build_global_pool, 1, 1, "mean"},
    {"GlobalMaxPool", build_global_pool, 1, 1, "max"},
    {"ArgMax", build_arg_extreme, 1, 1, "argmax"},
    {"ArgMin", build_arg_extreme, 1, 1, "argmin"},
    {"Softmax", build_softmax, 1, 1, "softmax"},
    {"LogSoftmax", build_softmax, 1, 1, "log_softmax"},
    {"Hardmax", build_hardmax, 1, 1, NULL},
    {"CumSum", build_cumsum, 2, 2, NULL},
    {"TopK", build_top_k, 1, 2, NULL},
    {0},
};
