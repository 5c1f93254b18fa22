/* ONNX's products, normalisations, dropout and losses. */
#include "import/onnx/onnx.h"

#include <math.h>
#include <surd/layers.h>
#include <surd/random.h>

static surd_value *scaled(surd_value *x, double factor) {
    if (factor == 1) return x;
    if (factor != floor(factor)) x = sd_as_float(x);
    return surd_mul(x, sd_scalar_like(x, factor));
}

static surd_value *build_gemm(sd_import_call *call) {
    surd_value *a = call->in[0], *b = call->in[1], *c = sd_operand(call, 2);
    if (surd_value_rank(a) != 2 || surd_value_rank(b) != 2)
        return sd_call_fail(call, SURD_E_SHAPE, "the shapes %s and %s are not both matrices",
                            surd_value_shape(a), surd_value_shape(b));
    bool trans_a = sd_onnx_int(call, "transA", 0), trans_b = sd_onnx_int(call, "transB", 0);
    surd_value *y = scaled(surd_matmul(a, b, trans_a, trans_b), sd_onnx_real(call, "alpha", 1));
    double beta = sd_onnx_real(call, "beta", 1);
    return sd_typed_like(c && beta != 0 ? surd_add(y, scaled(c, beta)) : y, a);
}

static surd_value *build_einsum(sd_import_call *call) {
    sd_onnx_require(call, "equation");
    return surd_einsum(sd_onnx_text(call, "equation", ""), call->node->input_count, call->in);
}

static double epsilon_of(const sd_import_call *call) {
    return sd_onnx_real(call, "epsilon", 1e-5F);
}

/* Whether it has just the shape of x's axes from `axis` on. */
static bool spans(const surd_value *weight, const surd_value *x, int axis) {
    bool is_same = surd_value_rank(weight) == surd_value_rank(x) - axis;
    for (int i = 0; is_same && i < surd_value_rank(weight); i++)
        is_same = surd_value_dim(weight, i) == surd_value_dim(x, axis + i);
    return is_same;
}

/* surd's layers tell their axes by their weights, so these stand in for one that broadcasts. */
static surd_value *ones_from(surd_value *x, int axis) {
    sd_sizes shape = {0};
    for (; axis < surd_value_rank(x); axis++) shape.at[shape.count++] = surd_size(x, axis);
    return sd_broadcasted(sd_scalar_like(x, 1), &shape);
}

static void give_statistics(const sd_import_call *call, int axis) {
    int axes[SURD_MAX_RANK], count = 0;
    while (axis < surd_value_rank(call->in[0])) axes[count++] = axis++;
    surd_value *x = sd_in_dtype(call->in[0], sd_onnx_dtype_in(call, "stash_type", SURD_F32));
    surd_value *variance = surd_var_axes(x, count, axes, true);
    sd_give_result(call, 1, surd_mean_axes(x, count, axes, true));
    sd_give_result(call, 2, surd_rsqrt(surd_add(variance, sd_scalar_like(x, epsilon_of(call)))));
}

static surd_value *build_layer_norm(sd_import_call *call) {
    surd_value *x = call->in[0], *weight = call->in[1], *bias = sd_operand(call, 2);
    int axis = sd_onnx_axis(call, -1, surd_value_rank(x));
    if (call->node->output_count > 1) give_statistics(call, axis);
    if (spans(weight, x, axis) && (!bias || spans(bias, x, axis)))
        return surd_layer_norm(x, weight, bias, epsilon_of(call));
    surd_value *y =
        surd_mul(surd_layer_norm(x, ones_from(x, axis), NULL, epsilon_of(call)), weight);
    return bias ? surd_add(y, bias) : y;
}

static surd_value *build_rms_norm(sd_import_call *call) {
    surd_value *x = call->in[0], *weight = call->in[1];
    int axis = sd_onnx_axis(call, -1, surd_value_rank(x));
    bool fits = spans(weight, x, axis);
    surd_value *y = surd_rms_norm(x, fits ? weight : ones_from(x, axis), epsilon_of(call));
    return sd_typed_like(fits ? y : surd_mul(y, weight), weight);
}

static surd_value *in_groups(const sd_import_call *call, int64_t groups, surd_value *weight,
                             surd_value *bias) {
    if (groups < 1 || groups > INT32_MAX)
        return sd_call_fail(call, SURD_E_SHAPE, "it needs a fixed number of groups, above 0");
    return surd_group_norm(call->in[0], (int)groups, weight, bias, epsilon_of(call));
}

/* Before opset 21 a group has one weight, and later each channel has. */
static surd_value *build_group_norm(sd_import_call *call) {
    int64_t groups = sd_onnx_int(call, "num_groups", 0);
    surd_value *weight = call->in[1], *bias = call->in[2];
    if (sd_onnx_opset(call) < 21 && surd_value_dim(weight, 0) == groups) {
        surd_value *channels = surd_size(call->in[0], 1);
        surd_value *each = surd_floor_div(channels, surd_int(call->graph, groups));
        weight = sd_repeated(weight, 0, each, true);
        bias = sd_repeated(bias, 0, each, true);
    }
    return in_groups(call, groups, weight, bias);
}

static surd_value *build_instance_norm(sd_import_call *call) {
    return in_groups(call, surd_value_dim(call->in[1], 0), call->in[1], call->in[2]);
}

/* A running statistic that is state of the graph keeps up while that trains. */
static void follow(const sd_import_call *call, size_t result, surd_value *running,
                   surd_value *latest) {
    double momentum = sd_onnx_real(call, "momentum", 0.9F);
    surd_value *kept = scaled(running, momentum);
    surd_value *moved = surd_add(kept, scaled(sd_typed_like(latest, running), 1 - momentum));
    sd_give_result(call, result, moved);
    sd_value_info info = surd_internal_inspect(running);
    if (moved && !info.update && surd_graph_role(call->graph, info.name) == SURD_ROLE_STATE)
        (void)surd_update(running, surd_where(surd_training(call->graph), moved, running));
}

/* With the axes from `first` on made one. */
static surd_value *flat_from(surd_value *x, int first) {
    if (!x) return NULL;
    sd_sizes shape = sd_extents(x);
    shape.at[first] = sd_extent_over(x, first, shape.count);
    shape.count = first + 1;
    return sd_reshaped(x, &shape);
}

/* A vector has one channel. Before opset 9, each element of a sample may be a channel. */
static surd_value *build_batch_norm(sd_import_call *call) {
    enum { X, WEIGHT, BIAS, MEAN, VARIANCE, OPERANDS };
    surd_value **in = call->in, *used[OPERANDS] = {in[X], in[WEIGHT], in[BIAS]};
    bool is_flat = surd_value_rank(in[X]) == 1 ||
                   (!sd_onnx_int(call, "spatial", 1) && surd_value_rank(in[WEIGHT]) > 1);
    /* Before opset 14, more outputs ask for training. */
    if (sd_onnx_int(call, "training_mode", sd_wants_result(call, 1))) {
        int axes[SURD_MAX_RANK] = {0}, count = 1;
        for (int axis = 2; !is_flat && axis < surd_value_rank(in[X]); axis++) axes[count++] = axis;
        follow(call, 1, in[MEAN], surd_mean_axes(in[X], count, axes, false));
        follow(call, 2, in[VARIANCE], surd_var_axes(in[X], count, axes, false));
    } else {
        /* As values of their own, surd_batch_norm does not take them for state to update. */
        used[MEAN] = surd_alias(in[MEAN]);
        used[VARIANCE] = surd_alias(in[VARIANCE]);
    }
    for (int i = 0; is_flat && i < OPERANDS; i++) used[i] = flat_from(used[i], i == X);
    surd_value *never = surd_constant(call->graph, SURD_BOOL, 0, NULL, &(bool){false});
    surd_value *y = surd_batch_norm(used[X], used[MEAN], used[VARIANCE], used[WEIGHT], used[BIAS],
                                    0, epsilon_of(call), never);
    sd_sizes shape = sd_extents(in[X]);
    return sd_typed_like(is_flat ? sd_reshaped(y, &shape) : y, in[X]);
}

/* A vector of zeros stays one. */
static surd_value *build_lp_norm(sd_import_call *call) {
    surd_value *x = sd_widened(call->in[0]), *zero = sd_scalar_like(x, 0);
    int axis = sd_onnx_axis(call, -1, surd_value_rank(x));
    int64_t p = sd_onnx_int(call, "p", 2);
    if (p != 1 && p != 2) return sd_call_fail(call, SURD_E_FORMAT, "its p must be 1 or 2");
    surd_value *norm = surd_sum(p == 1 ? surd_abs(x) : surd_square(x), axis, true);
    if (p == 2) norm = surd_sqrt(norm);
    surd_value *is_zero = surd_equal(norm, zero);
    return sd_typed_like(surd_where(is_zero, zero, surd_div(x, norm)), call->in[0]);
}

/* The model's training_mode decides, not surd_training. The attribute "seed" is ignored. */
static surd_value *build_dropout(sd_import_call *call) {
    surd_value *x = call->in[0], *mode = sd_operand(call, 2);
    surd_value *kept = surd_constant(call->graph, SURD_BOOL, 0, NULL, &(bool){true}), *y = x;
    int64_t is_training = 0;
    bool is_known = !mode || sd_try_number(call, mode, 0, &is_training);
    if (is_training || !is_known) {
        surd_value *ratio = sd_operand(call, 1) ? call->in[1] : sd_scalar_like(x, 0.5);
        if (!is_known) ratio = surd_where(mode, ratio, sd_scalar_like(ratio, 0));
        surd_value *share = surd_sub(sd_scalar_like(ratio, 1), ratio);
        kept = surd_bernoulli_like(surd_random_key(call->graph), share, x);
        y = surd_mul(x, sd_typed_like(surd_reciprocal(share), x));
        y = surd_where(kept, y, sd_scalar_like(x, 0));
    }
    if (sd_wants_result(call, 1)) {
        sd_sizes shape = sd_extents(x);
        if (sd_onnx_opset(call) < 10) kept = sd_typed_like(kept, x);
        sd_give_result(call, 1, sd_broadcasted(kept, &shape));
    }
    return y;
}

/* The losses take scores (batch, classes, ...), labels (batch, ...), and weights (classes,). */

static surd_reduction reduction_of(const sd_import_call *call) {
    static const char *const words[] = {
        [SURD_REDUCE_MEAN] = "mean", [SURD_REDUCE_SUM] = "sum", [SURD_REDUCE_NONE] = "none", NULL};
    return (surd_reduction)sd_onnx_word(call, "reduction", words);
}

static int64_t ignored_label(const sd_import_call *call) {
    return sd_onnx_int(call, "ignore_index", INT64_MIN);
}

static surd_value *weighted_loss(const sd_import_call *call, surd_value *log_probabilities) {
    surd_value *labels = sd_in_dtype(call->in[1], SURD_I64), *weights = sd_operand(call, 2);
    surd_value *zero = sd_scalar_like(log_probabilities, 0);
    surd_value *counts = surd_not_equal(labels, surd_int(call->graph, ignored_label(call)));
    labels = surd_where(counts, labels, sd_scalar_like(labels, 0));
    weights = weights ? surd_embedding(labels, weights) : sd_scalar_like(zero, 1);
    surd_value *picked = surd_take_along_axis(log_probabilities, sd_with_axes(labels, 1, 1), 1);
    surd_value *losses =
        surd_where(counts, surd_mul(surd_neg(sd_picked(picked, 1, 0)), weights), zero);
    if (reduction_of(call) == SURD_REDUCE_NONE) return losses;
    surd_value *total = surd_sum_all(losses);
    if (reduction_of(call) == SURD_REDUCE_SUM) return total;
    return surd_div(total, surd_sum_all(surd_where(counts, weights, zero)));
}

static surd_value *build_likelihood_loss(sd_import_call *call) {
    return weighted_loss(call, call->in[0]);
}

static surd_value *build_cross_entropy(sd_import_call *call) {
    surd_value *scores = call->in[0], *log_probabilities = surd_log_softmax(scores, 1);
    sd_give_result(call, 1, log_probabilities);
    if (!log_probabilities || sd_operand(call, 2)) return weighted_loss(call, log_probabilities);
    scores = sd_axis_moved(scores, 1, surd_value_rank(scores) - 1);
    int64_t ignored = ignored_label(call);
    surd_cross_entropy_options options = {.size = sizeof options, .ignore_index = &ignored};
    return surd_cross_entropy(scores, call->in[1], reduction_of(call), &options);
}

const sd_import_rule sd_onnx_layer_rules[] = {
    {"MatMul", sd_build_same, 2, 2, "matmul"},
    {"Gemm", build_gemm, 2, 3, NULL},
    {"Einsum", build_einsum, 1, SD_ANY_NUMBER, NULL},
    {"LayerNormalization", build_layer_norm, 2, 3, NULL},
    {"RMSNormalization", build_rms_norm, 2, 2, NULL},
    {"GroupNormalization", build_group_norm, 3, 3, NULL},
    {"InstanceNormalization", build_instance_norm, 3, 3, NULL},
    {"BatchNormalization", build_batch_norm, 5, 5, NULL},
    {"LpNormalization", build_lp_norm, 1, 1, NULL},
    {"Dropout", build_dropout, 1, 3, NULL},
    {"NegativeLogLikelihoodLoss", build_likelihood_loss, 2, 3, NULL},
    {"SoftmaxCrossEntropyLoss", build_cross_entropy, 2, 3, NULL},
    {0},
};
