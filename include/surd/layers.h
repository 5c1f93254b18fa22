/* Layers and losses, with PyTorch's meaning; docs/layers.md has the formulas.
 *
 * They are functions of values, so the caller declares the parameters. An operand that is called
 * optional may be NULL. Dropout and batch norm follow surd_training. */
#ifndef SURD_LAYERS_H
#define SURD_LAYERS_H

#include <surd/graph.h>

/* x @ weight + bias, with weight (in, out). The bias is optional. */
SURD_API surd_value *surd_linear(surd_value *x, surd_value *weight, surd_value *bias);
SURD_API surd_value *surd_dropout(surd_value *x, double p);

/* Weights and biases are optional. These two normalise over as many last axes as those have, or
 * else over the last. */
SURD_API surd_value *surd_layer_norm(surd_value *x, surd_value *weight, surd_value *bias,
                                     double eps);
SURD_API surd_value *surd_rms_norm(surd_value *x, surd_value *weight, double eps);
/* For these two x is (batch, channels, ...), and the other operands are (channels,). */
SURD_API surd_value *surd_group_norm(surd_value *x, int groups, surd_value *weight,
                                     surd_value *bias, double eps);
/* In training it uses the batch's statistics, and updates the running ones if they are state.
 * Otherwise it uses the running ones, which are optional. So is `training`, a bool scalar that
 * stands in for surd_training. */
SURD_API surd_value *surd_batch_norm(surd_value *x, surd_value *running_mean,
                                     surd_value *running_var, surd_value *weight, surd_value *bias,
                                     double momentum, double eps, surd_value *training);

/* Zero is every field's default:
 * surd_attention_options options = {.size = sizeof options, .causal = 1}; */
typedef struct surd_attention_options {
    size_t size;
    surd_value *mask;  /* bools, true where a query may look, or floats to add to the scores */
    surd_value *scale; /* of the scores, a scalar; NULL: 1 / sqrt(depth) */
    double dropout;    /* of the weights */
    int64_t causal;    /* nonzero: query i sees keys 0 to i only */
} surd_attention_options;

/* softmax(q @ k^T * scale + mask) @ v, for operands (..., length, depth). A query that may look
 * nowhere gives zeros. `options` may be NULL. */
SURD_API surd_value *surd_attention(surd_value *q, surd_value *k, surd_value *v,
                                    const surd_attention_options *options);
/* Turns pair i of x (..., length, depth) by the angle position * base^(-2i / depth). The pair is
 * elements i and i + depth / 2, or if `interleaved` 2i and 2i + 1. `positions` broadcasts to
 * (..., length), and is optional: 0, 1, 2, ... */
SURD_API surd_value *surd_rotary(surd_value *x, surd_value *positions, double base,
                                 bool interleaved);

typedef enum surd_reduction {
    SURD_REDUCE_MEAN = 0,
    SURD_REDUCE_SUM,
    SURD_REDUCE_NONE
} surd_reduction;

/* Zero is every field's default. */
typedef struct surd_cross_entropy_options {
    size_t size;
    surd_value *weight;          /* of each class; a mean over integer labels divides by theirs */
    const int64_t *ignore_index; /* the label whose rows are left out; NULL: -100 */
    double label_smoothing;
} surd_cross_entropy_options;

/* Of logits (..., classes) and integer labels (...). A label that is out of range, and not ignored,
 * fails the run. Float labels (..., classes) are probabilities. `options` may be NULL. */
SURD_API surd_value *surd_cross_entropy(surd_value *logits, surd_value *labels,
                                        surd_reduction reduction,
                                        const surd_cross_entropy_options *options);
/* A target has the shape of the prediction, or is a scalar. */
SURD_API surd_value *surd_binary_cross_entropy(surd_value *probabilities, surd_value *target,
                                               surd_reduction reduction);
SURD_API surd_value *surd_binary_cross_entropy_with_logits(surd_value *logits, surd_value *target,
                                                           surd_reduction reduction);
SURD_API surd_value *surd_mse_loss(surd_value *prediction, surd_value *target,
                                   surd_reduction reduction);
SURD_API surd_value *surd_huber_loss(surd_value *prediction, surd_value *target, double delta,
                                     surd_reduction reduction);

#endif
