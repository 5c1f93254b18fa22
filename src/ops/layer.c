/* linear and dropout, and what all the layers share. */
#include "ops/layer.h"

#include <math.h>
#include <surd/random.h>
#include <surd/state.h>

bool sd_widen_operands(const char *call, int count, int required, surd_value **operands,
                       surd_dtype *dtype) {
    surd_value *given[SD_MAX_PARAMETERS];
    int present = 0;
    for (int i = 0; i < count; i++)
        if (operands[i] || i < required) given[present++] = operands[i];
    surd_graph *graph = sd_graph_of(call, present, given);
    if (!graph) return false;
    bool weak;
    *dtype = sd_common_dtype(present, given, &weak);
    if (!sd_is_float(*dtype)) *dtype = SURD_F64;
    for (int i = 0; i < count; i++) operands[i] = sd_widen(operands[i], *dtype);
    return graph->status == SURD_OK;
}

bool sd_check_between(surd_graph *graph, const char *call, const char *name, double number,
                      double least, double most) {
    if (number >= least && number <= most) return true;
    if (isinf(most))
        sd_graph_fail(graph, SURD_E_ARGUMENT, "%s: '%s' is %g, but must be at least %g", call, name,
                      number, least);
    else
        sd_graph_fail(graph, SURD_E_ARGUMENT, "%s: '%s' is %g, but must be from %g to %g", call,
                      name, number, least, most);
    return false;
}

surd_value *sd_lower_as_reshape(const sd_node *node) {
    sd_type type = {0};
    if (node->op->infer(node, &type) != SURD_OK) return sd_graph_failed(node->graph);
    return sd_reshape(node->in[0], &type.shape);
}

surd_value *sd_count_up(surd_graph *graph, sd_dim count, surd_dtype dtype) {
    return sd_cast(sd_iota(graph, &(sd_shape){1, {count}}), dtype);
}

surd_value *surd_linear(surd_value *x, surd_value *weight, surd_value *bias) {
    surd_value *in[] = {x, weight, bias};
    surd_dtype dtype;
    if (!sd_widen_operands("linear", 3, 2, in, &dtype)) return NULL;
    if (sd_rank(x) == 0 || sd_rank(weight) != 2 ||
        sd_dims_differ(sd_dim_from_end(x, 1), weight->shape->dims[0]))
        return sd_graph_fail(sd_graph(x), SURD_E_SHAPE,
                             "linear: x and the weight have shapes %s, not (..., in) and (in, out)",
                             sd_shapes_text(2, in).s);
    surd_value *y = surd_matmul(in[0], in[1], false, false);
    sd_shape outputs = {1, {weight->shape->dims[1]}};
    if (bias) y = surd_add(y, sd_expect_shape("linear", "bias", in[2], &outputs));
    return sd_narrow(y, dtype);
}

static surd_value *build_linear(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0), *weight = sd_arg_tensor(call, 1);
    return surd_linear(x, weight, sd_arg_optional(call, 2));
}

static const sd_op linear = {
    .info = {"linear", "x, weight, bias=None", "x @ weight + bias, with weight (in, out).", 1},
    .build = build_linear};

surd_value *surd_dropout(surd_value *x, double p) {
    surd_value *wide = x;
    surd_dtype dtype;
    if (!sd_widen_operands("dropout", 1, 1, &wide, &dtype)) return NULL;
    surd_graph *graph = sd_graph(x);
    if (!sd_check_between(graph, "dropout", "p", p, 0, 1)) return NULL;
    if (p == 0) return sd_cast(x, dtype);
    surd_value *key = surd_random_key(graph);
    surd_value *kept = surd_bernoulli_like(key, surd_float(graph, 1 - p), wide);
    surd_value *scale = sd_like(wide, p < 1 ? 1 / (1 - p) : 0);
    surd_value *factor = surd_where(kept, scale, sd_like(wide, 0));
    surd_value *training = surd_training(graph);
    return sd_narrow(surd_mul(wide, surd_where(training, factor, sd_like(wide, 1))), dtype);
}

static surd_value *build_dropout(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    return surd_dropout(x, sd_arg_real(call, 1));
}

static const sd_op dropout = {
    .info = {"dropout", "x, p=0.5",
             "In training, zeroes each element with probability p, and divides the rest by 1 - p.",
             1},
    .build = build_dropout};

const sd_op *const sd_layer_ops[] = {&linear, &dropout, NULL};
