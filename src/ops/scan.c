/* Running sums. The gradient of one is the same sum in the other direction. */
#include "graph/indexing.h"
#include "ops/indexing.h"

static sd_routine_work scan_work(const sd_node *node) {
    return (sd_routine_work){.flops = (double)sd_shape_count(node->out->shape)};
}

static const sd_op scan_routine = {.info = {.name = "cumsum"},
                                   .kind = SD_OP_ROUTINE,
                                   .routine = {.kind = SD_CUMSUM, .dense = 1, .work = scan_work},
                                   .infer = sd_infer_same,
                                   .axis_role = sd_middle_axis_role};

/* param: the axis. */
static surd_value *lower_cumsum(const sd_node *node) {
    surd_value *lines = sd_around_axis(node->in[0], node->attrs.param[0]);
    sd_scan_settings settings = *(const sd_scan_settings *)node->attrs.settings;
    return sd_reshape(sd_emit_on(&scan_routine, 1, &lines, &(sd_attrs){SD_SETTINGS(settings)}),
                      node->in[0]->shape);
}

static void cumsum_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    const sd_scan_settings *settings = y->node->attrs.settings;
    dx[0] = surd_cumsum(dy, y->node->attrs.param[0], settings->exclusive, !settings->reverse);
}

static surd_value *build_cumsum(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    int axis = sd_arg_flat_axis(call, 1, &x);
    bool exclusive = sd_arg_bool(call, 2);
    return surd_cumsum(x, axis, exclusive, sd_arg_bool(call, 3));
}

static const sd_op cumsum = {
    .info = {"cumsum", "x, axis=None, exclusive=False, reverse=False",
             "Running sums. Bools and integers are summed in 64 bits.", 1},
    .types = SD_TYPES_WIDE_INTEGER,
    .params = {"axis"},
    .build = build_cumsum,
    .infer = sd_infer_same,
    .vjp = cumsum_vjp,
    .lower = lower_cumsum,
};

surd_value *surd_cumsum(surd_value *x, int axis, bool exclusive, bool reverse) {
    if (!sd_resolve_axis("cumsum", x, &axis)) return NULL;
    surd_dtype dtype = x->dtype;
    if (sd_apply_type_rule(&cumsum, 1, &x, &dtype) != SURD_OK) return sd_graph_failed(sd_graph(x));
    surd_value *wide = sd_widen(x, dtype);
    sd_scan_settings settings = {exclusive, reverse};
    sd_attrs attrs = {.param = {axis}, SD_SETTINGS(settings)};
    return sd_narrow(sd_emit_on(&cumsum, 1, &wide, &attrs), dtype);
}

const sd_op *const sd_scan_ops[] = {&cumsum, NULL};
