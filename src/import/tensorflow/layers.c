/* Products, biases, losses and batch norm. */
#include "import/tensorflow/tensorflow.h"

static surd_value *product(const sd_import_call *call, int most_axes, const char *flag_a,
                           const char *flag_b) {
    if (!sd_tf_has_rank(call, 0, 2, most_axes) || !sd_tf_has_rank(call, 1, 2, most_axes) ||
        !sd_tf_agree(call, 0, 2))
        return NULL;
    bool trans_a = sd_tf_flag(call, flag_a, false);
    return surd_matmul(call->in[0], call->in[1], trans_a, sd_tf_flag(call, flag_b, false));
}

static surd_value *build_matmul(sd_import_call *call) {
    return product(call, 2, "transpose_a", "transpose_b");
}

static surd_value *build_batch_matmul(sd_import_call *call) {
    surd_dtype dtype = sd_tf_dtype_in(call, "Tout", surd_value_dtype(call->in[0]));
    for (size_t i = 0; sd_tf_with(call, "converted") && i < 2; i++)
        call->in[i] = sd_in_dtype(call->in[i], dtype);
    return product(call, SURD_MAX_RANK, "adj_x", "adj_y");
}

static surd_value *build_einsum(sd_import_call *call) {
    const char *equation = sd_tf_text(call, "equation", NULL);
    if (!sd_tf_agree(call, 0, call->node->input_count)) return NULL;
    return sd_typed_like(surd_einsum(equation, call->node->input_count, call->in), call->in[0]);
}

/* A negative count keeps all of its side. */
static surd_value *build_band_part(sd_import_call *call) {
    surd_value *x = call->in[0];
    int64_t below = sd_tf_number(call, 1), above = sd_tf_number(call, 2);
    if (below >= 0) x = surd_triu(x, -below);
    return above >= 0 ? surd_tril(x, above) : x;
}

/* Channels. */

typedef struct {
    int axis, rank;
    int others[SURD_MAX_RANK];
    surd_value *extent;
    bool is_turned; /* they are last, but are worked on as first */
} channels;

/* Of the first operand. */
static channels channels_of(const sd_import_call *call) {
    channels c = {.rank = surd_value_rank(call->in[0])};
    if (!sd_tf_has_rank(call, 0, 2, SURD_MAX_RANK)) return (channels){.rank = 1};
    c.axis = sd_tf_channels_first(call) ? 1 : c.rank - 1;
    c.extent = surd_size(call->in[0], c.axis);
    c.is_turned = c.axis != 1 && sd_tf_is_turned(call->in[0]);
    if (c.is_turned) c.axis = 1;
    for (int i = 0; i < c.rank - 1; i++) c.others[i] = i + (i >= c.axis);
    return c;
}

static surd_value *taken_in(const channels *c, surd_value *x) {
    return c->is_turned ? sd_tf_to_first(x) : x;
}

/* In the dtype and the order of the first operand. */
static surd_value *given_back(const sd_import_call *call, const channels *c, surd_value *y) {
    y = sd_typed_like(y, call->in[0]);
    return c->is_turned ? sd_tf_to_last(y) : y;
}

/* A vector with an element for each channel, in the shape that broadcasts along the rest. */
static surd_value *spread(const channels *c, surd_value *vector) {
    sd_sizes shape = {1, {c->extent}};
    while (shape.count < c->rank - c->axis)
        shape.at[shape.count++] = surd_int(surd_value_graph(vector), 1);
    return sd_reshaped(vector, &shape);
}

static surd_value *sums_of(const channels *c, surd_value *x) {
    return surd_sum_axes(x, c->rank - 1, c->others, false);
}

static surd_value *build_bias_add(sd_import_call *call) {
    channels c = channels_of(call);
    if (!sd_tf_has_rank(call, 1, 1, 1) || !sd_tf_agree(call, 0, 2)) return NULL;
    surd_value *x = taken_in(&c, call->in[0]);
    return given_back(call, &c, surd_add(x, spread(&c, call->in[1])));
}

static surd_value *build_bias_add_grad(sd_import_call *call) {
    channels c = channels_of(call);
    return sd_typed_like(sums_of(&c, taken_in(&c, call->in[0])), call->in[0]);
}

/* Batch norm. Results 3 and 4 are the mean and variance that it used, for the gradient. */

static surd_value *samples_per_channel(const channels *c, surd_value *x) {
    surd_value *outer = sd_extent_over(x, 0, c->axis);
    return surd_mul(outer, sd_extent_over(x, c->axis + 1, c->rank));
}

static surd_value *inverse_deviation(const sd_import_call *call, surd_value *variance) {
    double epsilon = sd_tf_real(call, "epsilon", 1e-4F);
    return surd_rsqrt(surd_add(variance, sd_scalar_like(variance, epsilon)));
}

static surd_value *running_average(const sd_import_call *call, surd_value *old,
                                   surd_value *latest) {
    double share = sd_tf_real(call, "exponential_avg_factor", 1);
    if (share == 1) return latest;
    old = surd_mul(old, sd_scalar_like(old, 1 - share));
    return surd_add(old, surd_mul(latest, sd_scalar_like(latest, share)));
}

static surd_value *build_batch_norm(sd_import_call *call) {
    channels c = channels_of(call);
    surd_value *x = sd_widened(taken_in(&c, call->in[0])), **out = call->out;
    surd_value *mean = call->in[3], *variance = call->in[4];
    out[1] = mean, out[2] = variance;
    if (sd_tf_flag(call, "is_training", true)) {
        mean = surd_mean_axes(x, c.rank - 1, c.others, false);
        variance = surd_var_axes(x, c.rank - 1, c.others, false);
        surd_value *count = samples_per_channel(&c, x), *one = surd_int(call->graph, 1);
        surd_value *bessel = surd_div(count, surd_maximum(surd_sub(count, one), one));
        out[1] = running_average(call, out[1], mean);
        out[2] = running_average(call, out[2], surd_mul(variance, bessel));
    }
    out[3] = mean, out[4] = variance;
    sd_give_result(call, 5, sd_scalar_like(mean, 0));
    surd_value *factor = spread(&c, surd_mul(call->in[1], inverse_deviation(call, variance)));
    surd_value *y = surd_mul(surd_sub(x, spread(&c, mean)), factor);
    return given_back(call, &c, surd_add(y, spread(&c, call->in[2])));
}

/* Takes dy, x, the scale, the mean and the variance. Gives dx, dscale and doffset. */
static surd_value *build_batch_norm_grad(sd_import_call *call) {
    channels c = channels_of(call);
    if (!sd_tf_has_rank(call, 1, c.rank, c.rank)) return NULL;
    surd_value *dy = sd_widened(taken_in(&c, call->in[0]));
    surd_value *x = sd_widened(taken_in(&c, call->in[1]));
    surd_value *inverse = inverse_deviation(call, call->in[4]), **out = call->out;
    surd_value *centred = surd_sub(x, spread(&c, call->in[3]));
    out[1] = surd_mul(sums_of(&c, surd_mul(dy, centred)), inverse);
    out[2] = sums_of(&c, dy);
    out[3] = out[4] = surd_zeros(call->graph, surd_value_dtype(inverse), "(0,)");
    if (sd_tf_flag(call, "is_training", true)) {
        surd_value *count = samples_per_channel(&c, x);
        surd_value *slope = spread(&c, surd_div(surd_mul(out[1], inverse), count));
        dy = surd_sub(dy, spread(&c, surd_div(out[2], count)));
        dy = surd_sub(dy, surd_mul(centred, slope));
    }
    return given_back(call, &c, surd_mul(dy, spread(&c, surd_mul(call->in[2], inverse))));
}

/* Each cross-entropy gives the loss of each row, and its gradient by the logits. */

static surd_value *build_cross_entropy(sd_import_call *call) {
    if (!sd_tf_agree(call, 0, 2)) return NULL;
    surd_value *logits = sd_widened(call->in[0]), *labels = call->in[1];
    sd_give_result(call, 1, sd_typed_like(surd_sub(surd_softmax(logits, -1), labels), labels));
    surd_value *terms = surd_mul(labels, surd_neg(surd_log_softmax(logits, -1)));
    return sd_typed_like(surd_sum(terms, -1, false), labels);
}

static surd_value *build_sparse_cross_entropy(sd_import_call *call) {
    if (!sd_tf_has_rank(call, 0, 2, 2) || !sd_tf_has_rank(call, 1, 1, 1)) return NULL;
    surd_value *logits = sd_widened(call->in[0]);
    surd_value *labels = sd_reshaped(call->in[1], &(sd_sizes){1, {surd_size(logits, 0)}});
    surd_value *is_label = SD_CALL_OP(call->graph, "one_hot", sd_value_arg(labels),
                                      sd_value_arg(surd_size(logits, 1)), sd_text_arg("bool"));
    surd_value *slope = surd_softmax(logits, -1);
    slope = surd_sub(slope, sd_typed_like(is_label, logits));
    sd_give_result(call, 1, sd_typed_like(slope, call->in[0]));
    surd_value *surprise = surd_neg(surd_log_softmax(logits, -1));
    surprise = surd_where(is_label, surprise, sd_scalar_like(logits, 0));
    return sd_typed_like(surd_sum(surprise, -1, false), call->in[0]);
}

const sd_import_rule sd_tf_layer_rules[] = {
    {"BatchMatMul", build_batch_matmul, 2, 2, NULL},
    {"BatchMatMulV2", build_batch_matmul, 2, 2, NULL},
    {"BatchMatMulV3", build_batch_matmul, 2, 2, "converted"},
    {"BiasAdd", build_bias_add, 2, 2, NULL},
    {"BiasAddGrad", build_bias_add_grad, 1, 1, NULL},
    {"Einsum", build_einsum, 1, 2, NULL},
    {"FusedBatchNorm", build_batch_norm, 5, 5, NULL},
    {"FusedBatchNormGrad", build_batch_norm_grad, 5, 5, NULL},
    {"FusedBatchNormGradV2", build_batch_norm_grad, 5, 5, NULL},
    {"FusedBatchNormGradV3", build_batch_norm_grad, 6, 6, NULL},
    {"FusedBatchNormV2", build_batch_norm, 5, 5, NULL},
    {"FusedBatchNormV3", build_batch_norm, 5, 5, NULL},
    {"LogSoftmax", sd_build_same, 1, 1, "log_softmax"},
    {"MatMul", build_matmul, 2, 2, NULL},
    {"MatrixBandPart", build_band_part, 3, 3, NULL},
    {"Softmax", sd_build_same, 1, 1, "softmax"},
    {"SoftmaxCrossEntropyWithLogits", build_cross_entropy, 2, 2, NULL},
    {"SparseSoftmaxCrossEntropyWithLogits", build_sparse_cross_entropy, 2, 2, NULL},
    {0},
};
