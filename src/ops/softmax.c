/* softmax, log_softmax and logsumexp. They are lowered after differentiation, so the shift by the
 * maximum needs no gradient, and all three share their exponentials once lowered. */
#include "ops/ops.h"

#include <math.h>

static const sd_op softmax;

static surd_value *softmax_like(const sd_node *node) {
    return sd_reduce(&softmax, node->in[0], sd_reduced_axes(node), true, 0);
}

static surd_value *peak(const sd_node *node) {
    return sd_max_keep(node->in[0], sd_reduced_axes(node));
}

static surd_value *shifted(const sd_node *node) { return surd_sub(node->in[0], peak(node)); }

static surd_value *normaliser(const sd_node *node) {
    return sd_sum_keep(surd_exp(shifted(node)), sd_reduced_axes(node));
}

static surd_value *build_normalisation(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    return sd_reduce(call->op, x, sd_arg_axis_set(call, 1, x), true, 0);
}

void sd_softmax_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *expected = sd_sum_keep(sd_chain_mul(dy, y), sd_reduced_axes(y->node));
    dx[0] = sd_chain_mul(y, surd_sub(dy, expected));
}

/* The normaliser is at least 1, so its reciprocal is safe. */
static surd_value *lower_softmax(const sd_node *node) {
    surd_value *scale = surd_reciprocal(normaliser(node));
    return surd_mul(surd_exp(shifted(node)), scale);
}

static const sd_op softmax = {
    .info = {"softmax", "x, axis=-1", "exp(x) / sum(exp(x)), without overflow.", 1},
    .types = SD_TYPES_FLOAT,
    .params = {"axes"},
    .build = build_normalisation,
    .infer = sd_infer_same,
    .vjp = sd_softmax_vjp,
    .lower = lower_softmax,
};

static void log_softmax_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *total = sd_sum_keep(dy, sd_reduced_axes(y->node));
    dx[0] = surd_sub(dy, sd_chain_mul(softmax_like(y->node), total));
}

static surd_value *lower_log_softmax(const sd_node *node) {
    surd_value *log_normaliser = surd_log(normaliser(node));
    return surd_sub(shifted(node), log_normaliser);
}

static const sd_op log_softmax = {
    .info = {"log_softmax", "x, axis=-1", "log(softmax(x)), without overflow.", 1},
    .types = SD_TYPES_FLOAT,
    .params = {"axes"},
    .build = build_normalisation,
    .infer = sd_infer_same,
    .vjp = log_softmax_vjp,
    .lower = lower_log_softmax,
};

/* Not exp(x - y), since rounding y can lose the normaliser. */
static void logsumexp_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_chain_mul(dy, softmax_like(y->node));
}

/* An infinite maximum is the answer itself; the shift would make it NaN. */
static surd_value *lower_logsumexp(const sd_node *node) {
    surd_value *top = peak(node), *finite_result = surd_add(surd_log(normaliser(node)), top);
    surd_value *magnitude = surd_abs(top);
    return surd_where(surd_equal(magnitude, sd_like(top, INFINITY)), top, finite_result);
}

static const sd_op logsumexp = {
    .info = {"logsumexp", "x, axis=None, keepdims=False", "log(sum(exp(x))), without overflow.", 1},
    SD_REDUCTION(SD_TYPES_FLOAT),
    .vjp = logsumexp_vjp,
    .lower = lower_logsumexp,
};

surd_value *surd_softmax(surd_value *x, int axis) {
    return sd_reduce_axes(&softmax, x, 1, &axis, true);
}
surd_value *surd_log_softmax(surd_value *x, int axis) {
    return sd_reduce_axes(&log_softmax, x, 1, &axis, true);
}

surd_value *surd_logsumexp(surd_value *x, int axis, bool keepdims) {
    return sd_reduce_axes(&logsumexp, x, 1, &axis, keepdims);
}
surd_value *surd_logsumexp_axes(surd_value *x, int count, const int *axes, bool keepdims) {
    return sd_reduce_axes(&logsumexp, x, count, axes, keepdims);
}
surd_value *surd_logsumexp_all(surd_value *x) { return sd_reduce_all(&logsumexp, x); }

const sd_op *const sd_softmax_ops[] = {&softmax, &log_softmax, &logsumexp, NULL};
