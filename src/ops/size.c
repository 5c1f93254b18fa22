/* Dimensions as values, and integer values as dimensions. */
#include "graph/parse.h"
#include "ops/ops.h"

#include <surd/binding.h>

/* The window's first start is the dimension. */
static surd_status infer_size(const sd_node *node, sd_type *type) {
    (void)node;
    type->dtype = SURD_I64;
    return SURD_OK;
}

static surd_value *lower_size(const sd_node *node) {
    return sd_scalar_from(node->graph, SURD_I64, SURD_I64, node->attrs.window->start);
}

static surd_value *build_size(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    sd_axes axes = sd_arg_axis_set(call, 1, x);
    return x ? sd_size_of(call->graph, sd_dim_product(&call->graph->dims, x->shape, axes)) : NULL;
}

static const sd_op size = {
    .info = {"size", "x, axis=None", "The extent of an axis, or of all, as a weak integer.", 1},
    .build = build_size,
    .infer = infer_size,
    .lower = lower_size,
};

surd_value *sd_size_of(surd_graph *graph, sd_dim dim) {
    sd_attrs attrs = {.window = &(sd_window){.start = {dim}}};
    if (graph->rewrite) return sd_emit(graph, &size, 0, NULL, &attrs);
    surd_value *value =
        sd_dim_is_known(dim) ? surd_int(graph, dim) : sd_emit(graph, &size, 0, NULL, &attrs);
    if (value) value->weak = true;
    return value;
}

surd_value *surd_size(surd_value *x, int axis) {
    if (!x) return NULL;
    sd_axes axes;
    if (sd_axes_of("size", x, 1, &axis, &axes) != SURD_OK) return sd_graph_failed(sd_graph(x));
    return sd_size_of(sd_graph(x), sd_dim_product(&sd_graph(x)->dims, x->shape, axes));
}

static surd_status infer_iota(const sd_node *node, sd_type *type) {
    *type = (sd_type){SURD_I64, node->attrs.window->shape};
    return SURD_OK;
}

static const sd_op iota = {.info = {.name = "iota"},
                           .kind = SD_OP_ROUTINE,
                           .routine = {.kind = SD_IOTA},
                           .infer = infer_iota};

surd_value *sd_iota(surd_graph *graph, const sd_shape *shape) {
    return sd_emit(graph, &iota, 0, NULL, &(sd_attrs){.window = &(sd_window){.shape = *shape}});
}

surd_value *surd_size_all(surd_value *x) {
    return x ? sd_size_of(sd_graph(x), sd_dim_product(&sd_graph(x)->dims, x->shape, ~0U)) : NULL;
}

static const sd_op weak = {.info = {.name = "weak"},
                           .infer = sd_infer_same,
                           .vjp = sd_identity_vjp,
                           .lower = sd_lower_to_operand};

surd_value *surd_weak(surd_value *x) {
    if (x && (sd_rank(x) || (x->dtype != SURD_BOOL && surd_dtype_size(x->dtype) != 8)))
        return sd_graph_fail(sd_graph(x), SURD_E_TYPE,
                             "weak: x is %s %s, not a bool, int64, uint64 or float64 scalar",
                             surd_dtype_name(x->dtype), sd_value_text(x).s);
    surd_value *same = sd_emit_on(&weak, 1, &x, NULL);
    if (same) same->weak = true;
    return same;
}

enum { MOST_STEPS = 256 };

/* A walk that runs out of steps says yes, which costs only a check. */
static bool comes_from_data(const surd_value *x, int *steps) {
    if (x->node->op == &weak || ++*steps > MOST_STEPS) return true;
    for (int i = 0; i < x->node->inputs; i++)
        if (comes_from_data(x->node->in[i], steps)) return true;
    return false;
}

bool sd_is_weak_data(const surd_value *x) { return comes_from_data(x, &(int){0}); }

typedef struct {
    const char *call;
    sd_dims *dims;
    int steps;
} tracer;

static sd_dim refuse(const tracer *t, const surd_value *value) {
    surd_internal_set_error(SURD_E_TYPE,
                            "%s: the %s result of %s cannot decide a shape or an index; only short "
                            "int32 or int64 arithmetic on sizes, constants and inputs can",
                            t->call, surd_dtype_name(value->dtype), value->node->op->info.name);
    return SD_DIM_FAILED;
}

/* Dimensions do not wrap, so arithmetic in which that is to be expected cannot stand for one. */
static bool may_wrap(const surd_value *value) {
    const surd_value *operand = value->node->in[0];
    if (value->node->op->primitive == SD_CAST)
        return !operand->weak && sd_promote(operand->dtype, value->dtype) != value->dtype;
    return value->dtype != SURD_I32 && value->dtype != SURD_I64;
}

static sd_dim combine(const tracer *t, const surd_value *value, sd_dim a, sd_dim b) {
    sd_dims *dims = t->dims;
    if (may_wrap(value) || (value->node->op->primitive == SD_MOD && b == 0))
        return refuse(t, value);
    switch (value->node->op->primitive) {
    case SD_CAST: return a;
    case SD_NEG: return sd_dim_sub(dims, 0, a);
    case SD_ADD: return sd_dim_add(dims, a, b);
    case SD_SUB: return sd_dim_sub(dims, a, b);
    case SD_MUL: return sd_dim_mul(dims, a, b);
    case SD_FLOOR_DIV: return sd_dim_apply(dims, SD_DIM_FLOOR_DIV, a, b);
    case SD_MOD:
        return sd_dim_sub(dims, a, sd_dim_mul(dims, b, sd_dim_apply(dims, SD_DIM_FLOOR_DIV, a, b)));
    case SD_MAXIMUM: return sd_dim_apply(dims, SD_DIM_MAX, a, b);
    case SD_MINIMUM: return sd_dim_apply(dims, SD_DIM_MIN, a, b);
    default: return refuse(t, value);
    }
}

/* The recursion is bounded by MOST_STEPS. */
static sd_dim trace(tracer *t, const surd_value *value, int64_t index) {
    const sd_node *node = value->node;
    if (!sd_is_integer(value->dtype) || sd_rank(value) > 1 || ++t->steps > MOST_STEPS)
        return refuse(t, value);
    if (sd_rank(value) == 0 || value->shape->dims[0] == 1) index = 0;

    if (node->op == &size) return node->attrs.window->start[0];
    if (node->op == &sd_op_input) return sd_input_element(value, index);
    if (node->op == &sd_op_reshape || node->op == &weak) return trace(t, node->in[0], index);
    if (node->op == &sd_op_constant) {
        const char *element =
            (const char *)node->attrs.data + index * surd_dtype_size(value->dtype);
        int64_t number;
        sd_convert(SURD_I64, &number, value->dtype, element);
        return value->dtype == SURD_U64 && number < 0 ? SD_DIM_LIMIT : sd_dim_clamp(number);
    }
    if (node->op == &sd_op_slice && sd_dim_is_known(node->attrs.window->start[0]))
        return trace(t, node->in[0],
                     *node->attrs.window->start + index * *node->attrs.window->step);
    if (node->op->kind != SD_OP_MAP || node->inputs > 2) return refuse(t, value);
    sd_dim a = trace(t, node->in[0], index);
    if (a == SD_DIM_FAILED) return a;
    return combine(t, value, a, node->inputs == 2 ? trace(t, node->in[1], index) : 0);
}

sd_dim sd_dim_of(const char *call, const surd_value *value, int64_t index) {
    return trace(&(tracer){call, &sd_graph(value)->dims, 0}, value, index);
}

const sd_op *const sd_size_ops[] = {&size, NULL};
