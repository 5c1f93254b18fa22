/* The normalisations. Each standardises over some axes, and then scales and shifts. */
#include "ops/layer.h"

#include <math.h>
#include <surd/state.h>

/* The params of the node below are the axes, and whether the mean is taken away. */
typedef struct {
    double eps;
} norm_settings;

static surd_value *mean_of(surd_value *x, sd_axes axes) {
    int list[SURD_MAX_RANK], count = 0;
    for (int i = 0; i < SURD_MAX_RANK; i++)
        if (sd_has_axis(axes, i)) list[count++] = i;
    return surd_mean_axes(x, count, list, true);
}

static surd_value *deviation(surd_value *x, sd_axes axes, bool centred) {
    return centred ? surd_sub(x, mean_of(x, axes)) : x;
}

static surd_value *mean_square(surd_value *x, sd_axes axes, bool centred) {
    return mean_of(surd_square(deviation(x, axes, centred)), axes);
}

static surd_value *inverse_spread(const sd_node *node) {
    const norm_settings *settings = node->attrs.settings;
    surd_value *variance = mean_square(node->in[0], sd_reduced_axes(node), node->attrs.param[1]);
    return surd_rsqrt(surd_add(variance, sd_like(variance, settings->eps)));
}

/* Two sums over dy, which need nothing of each other, and so take one pass. */
static void standardise_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    sd_axes axes = sd_reduced_axes(y->node);
    surd_value *along_y = mean_of(sd_chain_mul(dy, y), axes);
    surd_value *rest = deviation(dy, axes, y->node->attrs.param[1]);
    rest = surd_sub(rest, sd_chain_mul(y, along_y));
    dx[0] = sd_chain_mul(rest, inverse_spread(y->node));
}

static surd_value *lower_standardise(const sd_node *node) {
    surd_value *scale = inverse_spread(node);
    return surd_mul(deviation(node->in[0], sd_reduced_axes(node), node->attrs.param[1]), scale);
}

static const sd_op standardise = {.info = {.name = "normalise"},
                                  .params = {"axes", "centred"},
                                  .infer = sd_infer_same,
                                  .vjp = standardise_vjp,
                                  .lower = lower_standardise};

static surd_value *standardised(surd_value *x, sd_axes axes, bool centred, double eps) {
    norm_settings settings = {eps};
    sd_attrs attrs = {.param = {(int)axes, centred}, SD_SETTINGS(settings)};
    return sd_emit_on(&standardise, 1, &x, &attrs);
}

enum { X, WEIGHT, BIAS, MEAN, VARIANCE, OPERANDS };

typedef struct {
    const char *call;
    surd_value *in[OPERANDS]; /* widened; NULL where absent */
    surd_dtype dtype;
} layer;

/* Checks that the operands after x have the extents of its `axes`, and lines them up with those. */
static bool line_up(layer *l, sd_axes axes) {
    static const char *const roles[] = {"x", "weight", "bias", "running_mean", "running_var"};
    sd_shape own = sd_shape_select(l->in[X]->shape, axes), spread = *l->in[X]->shape;
    for (int i = 0; i < spread.rank; i++)
        if (!sd_has_axis(axes, i)) spread.dims[i] = 1;
    for (int i = WEIGHT; i < OPERANDS; i++)
        l->in[i] = sd_reshape(sd_expect_shape(l->call, roles[i], l->in[i], &own), &spread);
    return sd_graph(l->in[X])->status == SURD_OK;
}

static bool begin(layer *l, int least_rank, double eps) {
    if (!sd_widen_operands(l->call, OPERANDS, 1, l->in, &l->dtype)) return false;
    surd_graph *graph = sd_graph(l->in[X]);
    if (sd_rank(l->in[X]) >= least_rank)
        return sd_check_between(graph, l->call, "eps", eps, 0, INFINITY);
    sd_graph_fail(graph, SURD_E_SHAPE, "%s: x has shape %s, but needs at least %d ax%s", l->call,
                  sd_value_text(l->in[X]).s, least_rank, least_rank == 1 ? "is" : "es");
    return false;
}

static surd_value *finish(const layer *l, surd_value *y) {
    if (l->in[WEIGHT]) y = surd_mul(y, l->in[WEIGHT]);
    if (l->in[BIAS]) y = surd_add(y, l->in[BIAS]);
    return sd_narrow(y, l->dtype);
}

static surd_value *over_last_axes(layer l, bool centred, double eps) {
    int count = (int)sd_max(1, surd_value_rank(l.in[WEIGHT] ? l.in[WEIGHT] : l.in[BIAS]));
    if (!begin(&l, count, eps)) return NULL;
    sd_axes axes = sd_first_axes(count) << (sd_rank(l.in[X]) - count);
    return line_up(&l, axes) ? finish(&l, standardised(l.in[X], axes, centred, eps)) : NULL;
}

surd_value *surd_layer_norm(surd_value *x, surd_value *weight, surd_value *bias, double eps) {
    return over_last_axes((layer){.call = "layer_norm", .in = {x, weight, bias}}, true, eps);
}

surd_value *surd_rms_norm(surd_value *x, surd_value *weight, double eps) {
    return over_last_axes((layer){.call = "rms_norm", .in = {x, weight}}, false, eps);
}

/* x as (batch, groups, channels of a group, the rest). The param is the number of groups. */
static surd_status infer_groups(const sd_node *node, sd_type *type) {
    sd_dim channels = node->in[0]->shape->dims[1];
    int groups = node->attrs.param[0];
    if (groups < 1 || (sd_dim_is_known(channels) && channels % groups))
        return sd_fail(SURD_E_SHAPE,
                       "group_norm: the channels of x, of shape %s, do not fall into %d groups",
                       sd_value_text(node->in[0]).s, groups);
    sd_dims *dims = &node->graph->dims;
    const sd_shape *shape = node->in[0]->shape;
    sd_dim each = sd_dim_apply(dims, SD_DIM_FLOOR_DIV, channels, groups);
    *type = (sd_type){
        node->in[0]->dtype,
        {4, {shape->dims[0], groups, each, sd_dim_product(dims, shape, ~sd_first_axes(2))}}};
    return SURD_OK;
}

static const sd_op in_groups = {.info = {.name = "in_groups"},
                                .params = {"groups"},
                                .infer = infer_groups,
                                .vjp = sd_reshape_vjp,
                                .lower = sd_lower_as_reshape};

/* The weights take the groups' shape too, so that all of it is one loop. */
surd_value *surd_group_norm(surd_value *x, int groups, surd_value *weight, surd_value *bias,
                            double eps) {
    layer l = {.call = "group_norm", .in = {x, weight, bias}};
    if (!begin(&l, 2, eps) || !line_up(&l, sd_axis(1))) return NULL;
    for (int i = X; i <= BIAS; i++)
        l.in[i] = sd_emit_on(&in_groups, 1, &l.in[i], &(sd_attrs){.param = {groups}});
    return sd_reshape(finish(&l, standardised(l.in[X], sd_axis(2) | sd_axis(3), true, eps)),
                      x->shape);
}

/* A layer that is used several times moves its statistics with each use, in order. `share` is the
 * momentum, in the dtype of `latest`. */
static void follow(surd_value *running, surd_value *latest, surd_value *share,
                   surd_value *training) {
    latest = sd_reshape(latest, running->shape);
    if (!latest || sd_kind(running) != SD_OP_INPUT) return;
    sd_port *port = sd_port_of(running);
    if (port->role == SURD_ROLE_PARAM)
        sd_graph_fail(sd_graph(running), SURD_E_ARGUMENT,
                      "batch_norm: '%.200s' is a parameter, but running statistics must not train; "
                      "declare it as state",
                      port->name);
    if (port->role == SURD_ROLE_PARAM || port->role == SURD_ROLE_INPUT) return;
    surd_value *so_far = port->update ? port->update : running;
    surd_value *kept =
        surd_mul(sd_cast(so_far, latest->dtype), surd_sub(sd_like(latest, 1), share));
    surd_value *moved = surd_add(kept, surd_mul(latest, share));
    moved = surd_where(training, sd_cast(moved, running->dtype), so_far);
    if (moved) port->update = NULL;
    (void)surd_update(running, moved);
}

/* One value to a channel, as in a last batch of one row, says nothing about the variance. */
static void follow_variance(surd_value *running, surd_value *x, sd_axes axes, double momentum,
                            surd_value *training) {
    surd_graph *graph = sd_graph(x);
    surd_value *count =
        sd_cast(sd_size_of(graph, sd_dim_product(&graph->dims, x->shape, axes)), x->dtype);
    surd_value *one = sd_like(x, 1);
    surd_value *factor = surd_div(count, surd_maximum(surd_sub(count, one), one));
    surd_value *unbiased = surd_mul(mean_square(x, axes, true), factor);
    surd_value *is_known = surd_greater(count, one), *share = sd_like(x, momentum);
    follow(running, unbiased, surd_where(is_known, share, sd_like(x, 0)), training);
}

surd_value *surd_batch_norm(surd_value *x, surd_value *running_mean, surd_value *running_var,
                            surd_value *weight, surd_value *bias, double momentum, double eps,
                            surd_value *training) {
    layer l = {.call = "batch_norm", .in = {x, weight, bias, running_mean, running_var}};
    if (!begin(&l, 2, eps) || !line_up(&l, sd_axis(1)) ||
        !sd_check_between(sd_graph(x), l.call, "momentum", momentum, 0, 1))
        return NULL;
    if (!running_mean != !running_var)
        return sd_graph_fail(sd_graph(x), SURD_E_ARGUMENT,
                             "batch_norm: give both running_mean and running_var, or neither");
    sd_axes axes = sd_first_axes(sd_rank(x)) & ~sd_axis(1);
    surd_value *by_batch = standardised(l.in[X], axes, true, eps);
    if (!running_mean) return finish(&l, by_batch);

    training = training ? sd_expect_shape(l.call, "training", training, &(sd_shape){0})
                        : surd_training(sd_graph(x));
    surd_value *mean = mean_of(l.in[X], axes);
    follow(running_mean, mean, sd_like(mean, momentum), training);
    follow_variance(running_var, l.in[X], axes, momentum, training);
    surd_value *scale = surd_rsqrt(surd_add(l.in[VARIANCE], sd_like(l.in[X], eps)));
    surd_value *by_running = surd_mul(surd_sub(l.in[X], l.in[MEAN]), scale);
    return finish(&l, surd_where(training, by_batch, by_running));
}

static surd_value *build_layer_norm(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0), *weight = sd_arg_optional(call, 1),
               *bias = sd_arg_optional(call, 2);
    return surd_layer_norm(x, weight, bias, sd_arg_real(call, 3));
}

static const sd_op layer_norm = {
    .info = {"layer_norm", "x, weight=None, bias=None, eps=1e-5",
             "Mean 0 and variance 1 over the last axis, or over as many as the weight has.", 1},
    .build = build_layer_norm};

static surd_value *build_rms_norm(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0), *weight = sd_arg_optional(call, 1);
    return surd_rms_norm(x, weight, sd_arg_real(call, 2));
}

static const sd_op rms_norm = {.info = {"rms_norm", "x, weight=None, eps=1e-6",
                                        "x * rsqrt(mean(x**2) + eps), over the same axes.", 1},
                               .build = build_rms_norm};

static surd_value *build_group_norm(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0), *weight = sd_arg_optional(call, 2),
               *bias = sd_arg_optional(call, 3);
    int groups = sd_arg_int(call, 1);
    return surd_group_norm(x, groups, weight, bias, sd_arg_real(call, 4));
}

static const sd_op group_norm = {
    .info = {"group_norm", "x, groups, weight=None, bias=None, eps=1e-5",
             "Normalises each group of the channels of each item of (batch, channels, ...).", 1},
    .build = build_group_norm};

static surd_value *build_batch_norm(const sd_call *call) {
    surd_value *in[5] = {sd_arg_tensor(call, 0)};
    for (int i = 1; i < 5; i++) in[i] = sd_arg_optional(call, i);
    double momentum = sd_arg_real(call, 5), eps = sd_arg_real(call, 6);
    return surd_batch_norm(in[0], in[1], in[2], in[3], in[4], momentum, eps,
                           sd_arg_optional(call, 7));
}

static const sd_op batch_norm = {
    .info =
        {"batch_norm",
         "x, running_mean=None, running_var=None, weight=None, bias=None, momentum=0.1, eps=1e-5, "
         "training=None",
         "Normalises each channel: by the batch in training, and else by the running statistics.",
         1},
    .build = build_batch_norm};

const sd_op *const sd_norm_ops[] = {&layer_norm, &rms_norm, &group_norm, &batch_norm, NULL};
