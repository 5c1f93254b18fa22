/* The optimizers' formulas, which are PyTorch's. Each parameter's fuse into one loop. */
#include "base/string.h"
#include "nn/optimizer.h"

#include <float.h>

surd_value *sd_state_beside(surd_value *param, const char *group, const char *what,
                            surd_dtype dtype, double initial) {
    sd_string string = {0};
    sd_string_printf(&string, SD_RESERVED "%s.%s.%s", group, what,
                     surd_internal_inspect(param).name);
    char *name = sd_string_finish(&string);
    if (!name) return sd_nn_failed(surd_value_graph(param));
    surd_value *state = surd_internal_state(name, sd_nn_full(param, dtype, initial));
    sd_free(name);
    return state;
}

/* A parameter in hand. Its value, its gradient and its moments are all of `dtype`. */
typedef struct {
    const sd_rule *rule;
    const surd_optimizer *settings;
    surd_value *param;
    surd_dtype dtype;
} work;

static surd_value *number(const work *w, double real) { return surd_float(w->rule->graph, real); }

static surd_value *moment(const work *w, const char *what, double initial) {
    return sd_state_beside(w->param, sd_optimizer_name(w->settings->kind), what, w->dtype, initial);
}

static surd_value *keep(const work *w, surd_value *state, surd_value *value) {
    sd_add_update(w->rule->updates, state, value);
    return value;
}

/* Scalars are worked out in float64, and rounded once. */
static surd_value *times(const work *w, surd_value *scalar, surd_value *x) {
    return surd_mul(sd_nn_cast(scalar, w->dtype), x);
}

/* Where a gradient stays zero, as behind a dead relu, a moment would decay to a denormal that
 * rounding never takes to zero. Those are several times slower, so they are not stored. */
static surd_value *keep_decaying(const work *w, surd_value *state, surd_value *value) {
    surd_value *size = surd_abs(value);
    surd_value *is_tiny = surd_less(size, number(w, w->dtype == SURD_F32 ? FLT_MIN : DBL_MIN));
    keep(w, state, surd_where(is_tiny, number(w, 0), value));
    return value;
}

static surd_value *running_mean(const work *w, const char *what, surd_value *x, double decay) {
    surd_value *mean = moment(w, what, 0), *kept = sd_nn_scale(mean, decay);
    return keep_decaying(w, mean, surd_add(kept, sd_nn_scale(x, 1 - decay)));
}

static surd_value *plus_eps(const work *w, surd_value *x) {
    return surd_add(x, number(w, w->settings->eps));
}

/* Each of these gives what to subtract from the parameter. */

static surd_value *sgd(const work *w, surd_value *grad) {
    const surd_optimizer *o = w->settings;
    if (o->momentum == 0) return times(w, w->rule->lr, grad);
    surd_value *buffer = moment(w, "momentum_buffer", 0), *added = grad;
    if (o->dampening != 0) {
        surd_value *is_first = surd_equal(w->rule->taken, number(w, 0));
        surd_value *whole = number(w, 1);
        added = times(w, surd_where(is_first, whole, number(w, 1 - o->dampening)), grad);
    }
    surd_value *velocity =
        keep_decaying(w, buffer, surd_add(sd_nn_scale(buffer, o->momentum), added));
    return times(w, w->rule->lr,
                 o->nesterov ? surd_add(grad, sd_nn_scale(velocity, o->momentum)) : velocity);
}

static surd_value *bias_correction(const work *w, double beta) {
    surd_value *step = surd_add(w->rule->taken, number(w, 1));
    surd_value *power = surd_pow(number(w, beta), step);
    return surd_sub(number(w, 1), power);
}

static surd_value *adam(const work *w, surd_value *grad) {
    const surd_optimizer *o = w->settings;
    surd_value *mean = running_mean(w, "exp_avg", grad, o->beta1);
    surd_value *root = surd_sqrt(running_mean(w, "exp_avg_sq", surd_mul(grad, grad), o->beta2));
    surd_value *spread = plus_eps(w, times(w, surd_rsqrt(bias_correction(w, o->beta2)), root));
    surd_value *ratio = surd_div(mean, spread);
    return times(w, surd_div(w->rule->lr, bias_correction(w, o->beta1)), ratio);
}

static surd_value *adagrad(const work *w, surd_value *grad) {
    const surd_optimizer *o = w->settings;
    surd_value *sum = moment(w, "sum", o->initial_accumulator_value), *lr = w->rule->lr;
    surd_value *root = surd_sqrt(keep(w, sum, surd_add(sum, surd_mul(grad, grad))));
    if (o->lr_decay != 0) {
        surd_value *decay = sd_nn_scale(w->rule->taken, o->lr_decay);
        lr = surd_div(lr, surd_add(decay, number(w, 1)));
    }
    return times(w, lr, surd_div(grad, plus_eps(w, root)));
}

static surd_value *rmsprop(const work *w, surd_value *grad) {
    const surd_optimizer *o = w->settings;
    surd_value *square = running_mean(w, "square_avg", surd_mul(grad, grad), o->alpha);
    if (o->centered) {
        surd_value *mean = running_mean(w, "grad_avg", grad, o->alpha);
        /* For a steady gradient, rounding can take this below zero. */
        square = surd_relu(surd_sub(square, surd_mul(mean, mean)));
    }
    surd_value *ratio = surd_div(grad, plus_eps(w, surd_sqrt(square)));
    if (o->momentum != 0) {
        surd_value *buffer = moment(w, "momentum_buffer", 0);
        ratio = keep_decaying(w, buffer, surd_add(sd_nn_scale(buffer, o->momentum), ratio));
    }
    return times(w, w->rule->lr, ratio);
}

bool sd_rule_counts(const surd_optimizer *o) {
    return o->kind == SD_ADAM || o->kind == SD_ADAMW || o->lr_decay != 0 ||
           (o->dampening != 0 && o->momentum != 0);
}

void sd_apply_rule(const sd_rule *rule, surd_value *param, surd_value *grad, double weight_decay) {
    static surd_value *(*const changes[])(const work *, surd_value *) = {[SD_SGD] = sgd,
                                                                         [SD_ADAM] = adam,
                                                                         [SD_ADAMW] = adam,
                                                                         [SD_ADAGRAD] = adagrad,
                                                                         [SD_RMSPROP] = rmsprop};
    if (!grad) return;
    work w = {rule, rule->optimizer, param, surd_value_dtype(grad)};
    surd_value *value = sd_nn_cast(param, w.dtype);
    if (weight_decay != 0 && w.settings->kind == SD_ADAMW) {
        surd_value *lost = sd_nn_scale(rule->lr, weight_decay);
        value = times(&w, surd_sub(number(&w, 1), lost), value);
    } else if (weight_decay != 0) {
        grad = surd_add(grad, sd_nn_scale(value, weight_decay));
    }
    value = surd_sub(value, changes[w.settings->kind](&w, grad));
    keep(&w, param, sd_nn_cast(value, surd_value_dtype(param)));
}
