/* Indices that must be in range. graph/range.h tells what becomes of the checks. */
#include "ops/ops.h"

static bool holds_only(surd_dtype dtype, int64_t low, int64_t high) {
    int bits = 8 * (int)surd_dtype_size(dtype) - sd_is_signed(dtype);
    if (bits > 32) return false;
    int64_t limit = INT64_C(1) << bits;
    return low <= (sd_is_signed(dtype) ? -limit : 0) && high >= limit;
}

void sd_require_range(surd_value *indices, int64_t low, int64_t high, const char *call,
                      const char *what) {
    if (!indices || sd_shape_count(indices->shape) == 0 || holds_only(indices->dtype, low, high))
        return;
    sd_range_site site = {
        .call = call, .what = what, .is_unsigned = sd_is_unsigned(indices->dtype)};
    if (!SD_PUSH(&sd_graph(indices)->checks, (sd_range_check){indices, low, high, site}))
        sd_graph_failed(sd_graph(indices));
}

void sd_require_fit(const sd_node *node, surd_value *const *map) {
    sd_fit fit = node->op == &sd_op_cast ? (sd_fit)node->attrs.param[1] : SD_MAY_WRAP;
    if (fit == SD_MAY_WRAP || !sd_is_integer(node->out->dtype)) return;
    if (fit == SD_WEAK_MUST_FIT && !sd_is_weak_data(node->in[0])) return;
    surd_value *x = map[node->in[0]->id];
    surd_value *misfit = surd_where(surd_equal(x, map[node->out->id]), sd_like(x, 0), x);
    if (!misfit) return;
    sd_range_site site = {.call = surd_dtype_name(node->out->dtype),
                          .what = "integer",
                          .is_unsigned = sd_is_unsigned(x->dtype),
                          .is_cast = true};
    if (!SD_PUSH(&sd_graph(x)->checks, (sd_range_check){misfit, 0, 1, site}))
        sd_graph_failed(sd_graph(x));
}

/* The window's first two starts are the range. data: the operator's name. It is a node of its own
 * so that an operator and its gradients share it, and so that it runs where they are empty. */
static surd_status infer_checked(const sd_node *node, sd_type *type) {
    *type = (sd_type){SURD_I64, *node->in[0]->shape};
    return SURD_OK;
}

static surd_value *lower_checked(const sd_node *node) {
    const sd_dim *range = node->attrs.window->start;
    sd_require_range(node->in[0], range[0], range[1], node->attrs.data, "index");
    return sd_cast(node->in[0], SURD_I64);
}

static const sd_op checked = {
    .info = {.name = "in_range"}, .infer = infer_checked, .lower = lower_checked};

surd_value *sd_checked_indices(const char *call, surd_value *indices, sd_dim extent,
                               bool from_either_end) {
    surd_graph *graph = sd_graph_of(call, 1, &indices);
    if (!graph) return NULL;
    /* An empty list has no dtype of its own. */
    if (!sd_is_integer(indices->dtype) && sd_dim_product(&graph->dims, indices->shape, ~0U) != 0)
        return sd_graph_fail(graph, SURD_E_TYPE, "%s: the indices are %s %s, but must be integers",
                             call, surd_dtype_name(indices->dtype), sd_value_text(indices).s);
    sd_window range = {
        .start = {from_either_end ? sd_dim_sub(&graph->dims, 0, extent) : 0, extent}};
    return sd_emit_on(&checked, 1, &indices, &(sd_attrs){.window = &range, .data = call});
}
