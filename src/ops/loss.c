/* The losses. */
#include "base/options.h"
#include "ops/layer.h"

#include <float.h>
#include <math.h>

static const char *const reductions[] = {"mean", "sum", "none", NULL};

/* `count` is what the mean divides by; NULL for the number of losses. */
static surd_value *reduced(const char *call, surd_value *losses, surd_value *count,
                           surd_reduction reduction) {
    if (!losses) return NULL;
    switch (reduction) {
    case SURD_REDUCE_MEAN:
        return count ? surd_div(surd_sum_all(losses), count) : surd_mean_all(losses);
    case SURD_REDUCE_SUM: return surd_sum_all(losses);
    case SURD_REDUCE_NONE: return losses;
    }
    return sd_graph_fail(sd_graph(losses), SURD_E_ARGUMENT, "%s: %d is not a reduction", call,
                         (int)reduction);
}

/* (logits, labels of shape (..., 1)) gives the bools that mark each row's label. */
static surd_status infer_is_label(const sd_node *node, sd_type *type) {
    *type = (sd_type){SURD_BOOL, *node->in[0]->shape};
    return SURD_OK;
}

/* Compared in the logits' own dtype where that is exact, so that the lanes line up. */
static surd_value *lower_is_label(const sd_node *node) {
    int64_t classes = sd_dim_from_end(node->in[0], 1);
    surd_dtype dtype = classes <= 1 << FLT_MANT_DIG ? node->in[0]->dtype : SURD_F64;
    surd_value *labels = sd_cast(node->in[1], dtype);
    return surd_equal(sd_count_up(node->graph, classes, dtype), labels);
}

static const sd_op is_label = {
    .info = {.name = "is_label"}, .infer = infer_is_label, .lower = lower_is_label};

/* (logits, labels of shape (..., 1)) gives each row's loss, in the labels' shape. */
typedef struct {
    double smoothing;
} row_settings;

static surd_status infer_row_loss(const sd_node *node, sd_type *type) {
    *type = (sd_type){node->in[0]->dtype, *node->in[1]->shape};
    return SURD_OK;
}

static double smoothing_of(const sd_node *node) {
    return ((const row_settings *)node->attrs.settings)->smoothing;
}

static surd_value *share_of_each_class(surd_value *logits, double smoothing) {
    return surd_div(sd_like(logits, smoothing), sd_cast(surd_size(logits, -1), logits->dtype));
}

static void row_loss_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    const sd_node *node = y->node;
    surd_value *hit = sd_like(y, 1 - smoothing_of(node)), *miss = sd_like(y, 0);
    if (smoothing_of(node) > 0) {
        miss = share_of_each_class(node->in[0], smoothing_of(node));
        hit = surd_add(hit, miss);
    }
    surd_value *target = surd_where(sd_emit_on(&is_label, 2, node->in, NULL), hit, miss);
    dx[0] = sd_chain_mul(surd_sub(surd_softmax(node->in[0], -1), target), dy);
}

/* The shift and the sum of exponentials are softmax's too, so the gradient shares them. */
static surd_value *lower_row_loss(const sd_node *node) {
    surd_value *logits = node->in[0];
    sd_axes classes = sd_axis(sd_rank(logits) - 1);
    sd_require_range(node->in[1], 0, sd_dim_from_end(logits, 1), "cross_entropy", "label");
    surd_value *shifted = surd_sub(logits, sd_max_keep(logits, classes));
    surd_value *marks = sd_emit_on(&is_label, 2, node->in, NULL);
    surd_value *expected = sd_sum_keep(surd_where(marks, shifted, sd_like(logits, 0)), classes);
    if (smoothing_of(node) > 0) {
        surd_value *spread = sd_sum_keep(shifted, classes);
        spread = surd_mul(spread, share_of_each_class(node->in[0], smoothing_of(node)));
        expected =
            surd_add(sd_zero_wins_mul(expected, sd_like(logits, 1 - smoothing_of(node))), spread);
    }
    return surd_sub(surd_log(sd_sum_keep(surd_exp(shifted), classes)), expected);
}

static const sd_op row_loss = {.info = {.name = "cross_entropy"},
                               .infer = infer_row_loss,
                               .vjp = row_loss_vjp,
                               .lower = lower_row_loss};

typedef surd_cross_entropy_options entropy_options;

/* Each class's -log_softmax times its factor, summed over the classes. */
static surd_value *expected_surprise(surd_value *logits, surd_value *factors, bool keepdims) {
    surd_value *surprise = surd_neg(surd_log_softmax(logits, -1));
    return surd_sum(sd_zero_wins_mul(factors, surprise), -1, keepdims);
}

static surd_value *row_losses(surd_value *logits, surd_value *labels, double smoothing) {
    row_settings settings = {smoothing};
    return sd_emit_on(&row_loss, 2, (surd_value *[]){logits, labels},
                      &(sd_attrs){SD_SETTINGS(settings)});
}

/* `own` becomes the weight of each row's label. */
static surd_value *weighted_row_losses(surd_value *logits, surd_value *labels,
                                       const entropy_options *o, surd_value **own) {
    surd_value *marks = sd_emit_on(&is_label, 2, (surd_value *[]){logits, labels}, NULL);
    *own = surd_sum(surd_where(marks, o->weight, sd_like(logits, 0)), -1, true);
    surd_value *kept = surd_mul(*own, sd_like(logits, 1 - o->label_smoothing));
    surd_value *losses = sd_zero_wins_mul(kept, row_losses(logits, labels, 0));
    if (o->label_smoothing == 0) return losses;
    surd_value *spread = surd_mul(o->weight, share_of_each_class(logits, o->label_smoothing));
    return surd_add(losses, expected_surprise(logits, spread, true));
}

static surd_value *against_labels(surd_value *logits, surd_value *labels, const entropy_options *o,
                                  surd_reduction reduction) {
    sd_shape rows = sd_shape_select(logits->shape, sd_first_axes(sd_rank(logits) - 1));
    labels = surd_slice(sd_expect_shape("cross_entropy", "labels", labels, &rows), "..., None");
    if (!labels) return NULL;
    int64_t ignored = o->ignore_index ? *o->ignore_index : -100;
    surd_value *counts = NULL, *weights = NULL;
    if (labels->dtype == SURD_BOOL) labels = sd_cast(labels, SURD_U8);
    if (labels && (ignored >= 0 || sd_is_signed(labels->dtype))) {
        counts = surd_not_equal(sd_cast(labels, SURD_I64), surd_int(sd_graph(logits), ignored));
        labels = surd_where(counts, labels, sd_like(labels, 0));
    }
    surd_value *losses = o->weight ? weighted_row_losses(logits, labels, o, &weights)
                                   : row_losses(logits, labels, o->label_smoothing);
    if (counts) {
        losses = surd_where(counts, losses, sd_like(logits, 0));
        weights = weights ? surd_where(counts, weights, sd_like(logits, 0)) : counts;
    }
    surd_value *count = sd_cast(surd_sum_all(weights), logits->dtype);
    return reduced("cross_entropy", sd_reshape(losses, &rows), count, reduction);
}

static surd_value *against_probabilities(surd_value *logits, surd_value *target,
                                         const entropy_options *o, surd_reduction reduction) {
    if (sd_rank(target) != sd_rank(logits))
        return sd_graph_fail(sd_graph(logits), SURD_E_TYPE,
                             "cross_entropy: the labels are %s %s, but must be integers, or "
                             "probabilities of the logits' shape %s",
                             surd_dtype_name(target->dtype), sd_value_text(target).s,
                             sd_value_text(logits).s);
    target =
        sd_cast(sd_expect_shape("cross_entropy", "labels", target, logits->shape), logits->dtype);
    if (o->label_smoothing > 0) {
        target = surd_mul(target, sd_like(logits, 1 - o->label_smoothing));
        target = surd_add(target, share_of_each_class(logits, o->label_smoothing));
    }
    if (o->weight) target = surd_mul(target, o->weight);
    return reduced("cross_entropy", expected_surprise(logits, target, false), NULL, reduction);
}

/* In the logits' dtype, so that float64 weights from a list do not widen the loss. */
static surd_value *class_weights(surd_value *logits, surd_value *weight) {
    if (!sd_graph_of("cross_entropy", 2, (surd_value *[]){logits, weight})) return NULL;
    sd_shape classes = sd_shape_select(logits->shape, sd_axis(sd_rank(logits) - 1));
    return sd_cast(sd_expect_shape("cross_entropy", "weight", weight, &classes), logits->dtype);
}

surd_value *surd_cross_entropy(surd_value *logits, surd_value *labels, surd_reduction reduction,
                               const surd_cross_entropy_options *options) {
    surd_graph *graph = sd_graph_of("cross_entropy", 2, (surd_value *[]){logits, labels});
    if (!graph) return NULL;
    entropy_options o;
    if (sd_read_options("cross_entropy", options, &o, sizeof o) != SURD_OK)
        return sd_graph_failed(graph);
    surd_dtype dtype;
    if (!sd_widen_operands("cross_entropy", 1, 1, &logits, &dtype) ||
        !sd_check_between(graph, "cross_entropy", "label_smoothing", o.label_smoothing, 0, 1))
        return NULL;
    if (sd_rank(logits) == 0)
        return sd_graph_fail(graph, SURD_E_SHAPE,
                             "cross_entropy: the logits have shape (), not (..., classes)");
    if (o.weight) o.weight = class_weights(logits, o.weight);
    if (graph->status != SURD_OK) return NULL;
    return sd_narrow(sd_is_float(labels->dtype)
                         ? against_probabilities(logits, labels, &o, reduction)
                         : against_labels(logits, labels, &o, reduction),
                     dtype);
}

static surd_value *build_cross_entropy(const sd_call *call) {
    surd_value *logits = sd_arg_tensor(call, 0), *labels = sd_arg_tensor(call, 1);
    entropy_options options = {.size = sizeof options, .weight = sd_arg_optional(call, 2)};
    if (call->args[3].kind != SURD_ARG_INT)
        sd_arg_fail(call, 3, &call->args[3], "a constant integer");
    options.ignore_index = &call->args[3].as.integer;
    options.label_smoothing = sd_arg_real(call, 4);
    surd_reduction reduction = (surd_reduction)sd_arg_word(call, 5, reductions);
    return surd_cross_entropy(logits, labels, reduction, &options);
}

static const sd_op cross_entropy = {
    .info = {"cross_entropy",
             "logits, labels, weight=None, ignore_index=-100, label_smoothing=0, "
             "reduction=\"mean\"",
             "-log_softmax(logits) at the labels. The classes are the last axis.", 1},
    .build = build_cross_entropy};

/* The losses of one element. */

typedef surd_value *element_loss(surd_value *prediction, surd_value *target, double setting);

/* Shapes (n, 1) and (n,) would broadcast to every pair, which nobody means. An integer target takes
 * the prediction's dtype. */
static surd_value *elementwise_loss(const char *call, element_loss *loss, surd_value *prediction,
                                    surd_value *target, double setting, surd_reduction reduction) {
    surd_value *in[] = {prediction, target};
    surd_dtype dtype;
    if (!sd_graph_of(call, 2, in) ||
        !sd_widen_operands(call, sd_is_float(target->dtype) ? 2 : 1, 1, in, &dtype))
        return NULL;
    if (sd_rank(target) > 0) in[1] = sd_expect_shape(call, "target", in[1], prediction->shape);
    return sd_narrow(
        reduced(call, loss(in[0], sd_cast(in[1], in[0]->dtype), setting), NULL, reduction), dtype);
}

static surd_value *complement(surd_value *x) { return surd_sub(sd_like(x, 1), x); }

/* PyTorch's bounds: a logarithm stops at -100, and the slope's divisor at 1e-12. */
static void surprises(const sd_node *node, surd_value **if_true, surd_value **if_false) {
    surd_value *p = node->in[0], *most = sd_like(p, 100);
    *if_true = surd_minimum(surd_neg(surd_log(p)), most);
    *if_false = surd_minimum(surd_neg(surd_log1p(surd_neg(p))), most);
}

static void binary_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *p = y->node->in[0], *miss = surd_sub(p, y->node->in[1]), *if_true, *if_false;
    surd_value *variance = surd_mul(p, complement(p));
    dx[0] = sd_chain_mul(dy, surd_div(miss, surd_maximum(variance, sd_like(p, 1e-12))));
    surprises(y->node, &if_true, &if_false);
    dx[1] = sd_chain_mul(dy, surd_sub(if_true, if_false));
}

static surd_value *blend(surd_value *target, surd_value *if_true, surd_value *if_false) {
    surd_value *first = sd_zero_wins_mul(target, if_true);
    return surd_add(first, sd_zero_wins_mul(complement(target), if_false));
}

static surd_value *lower_binary(const sd_node *node) {
    surd_value *if_true, *if_false;
    surprises(node, &if_true, &if_false);
    return blend(node->in[1], if_true, if_false);
}

static const sd_op binary = {.info = {.name = "binary_cross_entropy"},
                             SD_ELEMENTWISE(SD_TYPES_FLOAT),
                             .vjp = binary_vjp,
                             .lower = lower_binary};

static surd_value *of_probability(surd_value *p, surd_value *target, double unused) {
    (void)unused;
    return sd_binary(&binary, p, target);
}

static void logistic_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *x = y->node->in[0];
    dx[0] = sd_chain_mul(dy, surd_sub(surd_sigmoid(x), y->node->in[1]));
    dx[1] = sd_chain_mul(dy, surd_neg(x));
}

/* softplus(x) and softplus(-x) share their tail. */
static surd_value *lower_logistic(const sd_node *node) {
    surd_value *x = node->in[0], *tail = surd_log1p(surd_exp(surd_neg(surd_abs(x))));
    surd_value *if_true = surd_relu(surd_neg(x));
    return surd_add(blend(node->in[1], if_true, surd_relu(x)), tail);
}

static const sd_op logistic = {.info = {.name = "binary_cross_entropy_with_logits"},
                               SD_ELEMENTWISE(SD_TYPES_FLOAT),
                               .vjp = logistic_vjp,
                               .lower = lower_logistic};

static surd_value *of_logit(surd_value *x, surd_value *target, double unused) {
    (void)unused;
    return sd_binary(&logistic, x, target);
}

static surd_value *squared_error(surd_value *x, surd_value *target, double unused) {
    (void)unused;
    return surd_square(surd_sub(x, target));
}

static surd_value *huber(surd_value *x, surd_value *target, double delta) {
    if (!sd_check_between(sd_graph(x), "huber_loss", "delta", delta, DBL_MIN, INFINITY))
        return NULL;
    surd_value *miss = surd_sub(x, target), *size = surd_abs(miss), *bound = sd_like(x, delta);
    surd_value *near = surd_square(miss), *far = surd_sub(size, sd_like(x, delta / 2));
    near = surd_mul(near, sd_like(x, 0.5));
    far = surd_mul(far, bound);
    return surd_where(surd_less(size, bound), near, far);
}

surd_value *surd_binary_cross_entropy(surd_value *probabilities, surd_value *target,
                                      surd_reduction reduction) {
    return elementwise_loss(binary.info.name, of_probability, probabilities, target, 0, reduction);
}

surd_value *surd_binary_cross_entropy_with_logits(surd_value *logits, surd_value *target,
                                                  surd_reduction reduction) {
    return elementwise_loss(logistic.info.name, of_logit, logits, target, 0, reduction);
}

surd_value *surd_mse_loss(surd_value *prediction, surd_value *target, surd_reduction reduction) {
    return elementwise_loss("mse_loss", squared_error, prediction, target, 0, reduction);
}

surd_value *surd_huber_loss(surd_value *prediction, surd_value *target, double delta,
                            surd_reduction reduction) {
    return elementwise_loss("huber_loss", huber, prediction, target, delta, reduction);
}

static surd_value *build_elementwise_loss(const sd_call *call, element_loss *loss) {
    surd_value *prediction = sd_arg_tensor(call, 0), *target = sd_arg_tensor(call, 1);
    double setting = call->count > 3 ? sd_arg_real(call, 2) : 0;
    surd_reduction reduction = (surd_reduction)sd_arg_word(call, call->count - 1, reductions);
    return elementwise_loss(call->op->info.name, loss, prediction, target, setting, reduction);
}

static surd_value *build_binary(const sd_call *call) {
    return build_elementwise_loss(call, of_probability);
}
static surd_value *build_logistic(const sd_call *call) {
    return build_elementwise_loss(call, of_logit);
}
static surd_value *build_mse(const sd_call *call) {
    return build_elementwise_loss(call, squared_error);
}
static surd_value *build_huber(const sd_call *call) { return build_elementwise_loss(call, huber); }

static const sd_op binary_cross_entropy = {
    .info = {"binary_cross_entropy", "probabilities, target, reduction=\"mean\"",
             "-target * log(p) - (1 - target) * log(1 - p), with each log at least -100.", 1},
    .build = build_binary};

static const sd_op binary_cross_entropy_with_logits = {
    .info = {"binary_cross_entropy_with_logits", "logits, target, reduction=\"mean\"",
             "The same for p = sigmoid(logits), with no need of a bound.", 1},
    .build = build_logistic};

static const sd_op mse_loss = {
    .info = {"mse_loss", "prediction, target, reduction=\"mean\"", "The squared error.", 1},
    .build = build_mse};

static const sd_op huber_loss = {
    .info = {"huber_loss", "prediction, target, delta=1, reduction=\"mean\"",
             "Half the squared error up to delta, and a straight line beyond.", 1},
    .build = build_huber};

const sd_op *const sd_loss_ops[] = {
    &cross_entropy, &binary_cross_entropy, &binary_cross_entropy_with_logits,
    &mse_loss,      &huber_loss,           NULL};
