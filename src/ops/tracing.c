/* Single elements of small tensors, as dimensions. Exported models compute their shapes with
 * ordinary operators, which this follows back to sizes, constants and inputs.
 *
 * sd_dim_of is narrower on purpose: it also decides which of a user's indices specialise a plan. */
#include "graph/parse.h"
#include "internal.h"
#include "ops/ops.h"

#include <math.h>
#include <string.h>

enum { MOST_STEPS = 1 << 14, DEEPEST = 256 };

#define UNKNOWN SD_DIM_FAILED

typedef struct {
    sd_dims *dims;
    const sd_foresight *foresight;
    int steps, depth;
} tracer;

/* A position in a tensor; its rank is not used. */
typedef sd_shape position;

static sd_dim element(tracer *t, const surd_value *value, int64_t index);

static bool is(const sd_node *node, const char *op) { return strcmp(node->op->info.name, op) == 0; }

static position position_of(const surd_value *value, int64_t index) {
    position at = {0};
    for (int axis = sd_rank(value); axis-- > 0; index /= value->shape->dims[axis])
        at.dims[axis] = index % value->shape->dims[axis];
    return at;
}

static bool has_fixed_shape(const surd_value *value) {
    for (int axis = 0; axis < sd_rank(value); axis++)
        if (!sd_dim_is_known(value->shape->dims[axis])) return false;
    return true;
}

static sd_dim element_at(tracer *t, const surd_value *value, const int64_t *at) {
    if (!has_fixed_shape(value)) return UNKNOWN;
    int64_t index = 0;
    for (int axis = 0; axis < sd_rank(value); axis++) {
        if (at[axis] < 0 || at[axis] >= value->shape->dims[axis]) return UNKNOWN;
        index = index * value->shape->dims[axis] + at[axis];
    }
    return element(t, value, index);
}

/* Of an operand that is broadcast to the node's result. */
static sd_dim operand(tracer *t, const sd_node *node, int which, position at) {
    const surd_value *x = node->in[which];
    int64_t *own = at.dims + sd_rank(node->out) - sd_rank(x);
    for (int axis = 0; axis < sd_rank(x); axis++)
        if (x->shape->dims[axis] == 1) own[axis] = 0;
    return element_at(t, x, own);
}

static sd_dim stored(surd_dtype dtype, const void *data, int64_t index) {
    const char *bytes = (const char *)data + (size_t)index * surd_dtype_size(dtype);
    double real = sd_to_double(dtype, bytes);
    if (real != floor(real) || (sd_is_float(dtype) && fabs(real) >= (double)SD_DIM_LIMIT))
        return UNKNOWN;
    int64_t number;
    sd_convert(SURD_I64, &number, dtype, bytes);
    return dtype == SURD_U64 && number < 0 ? SD_DIM_LIMIT : sd_dim_clamp(number);
}

static sd_dim of_input(const tracer *t, const surd_value *input, int64_t index) {
    const void *data = t->foresight->data(t->foresight->context, input);
    if (data) return stored(input->dtype, data, index);
    bool decides = sd_is_integer(input->dtype) && sd_port_of(input)->role == SURD_ROLE_INPUT;
    return decides ? sd_input_element(input, index) : UNKNOWN;
}

/* Truth is 1 or 0, so logic is arithmetic. */

static sd_dim is_less(sd_dims *dims, sd_dim a, sd_dim b) {
    if (sd_dim_is_known(a) && sd_dim_is_known(b)) return a < b;
    sd_dim excess = sd_dim_apply(dims, SD_DIM_MAX, sd_dim_sub(dims, b, a), 0);
    return sd_dim_apply(dims, SD_DIM_MIN, excess, 1);
}

static sd_dim differ(sd_dims *dims, sd_dim a, sd_dim b) {
    return sd_dim_add(dims, is_less(dims, a, b), is_less(dims, b, a));
}

static sd_dim unary(sd_dims *dims, const sd_node *node, sd_dim a) {
    if (is(node, "logical_not") || is(node, "invert")) return sd_dim_sub(dims, 1, a);
    if (is(node, "neg")) return sd_dim_sub(dims, 0, a);
    if (is(node, "abs")) return sd_dim_apply(dims, SD_DIM_MAX, a, sd_dim_sub(dims, 0, a));
    if (is(node, "floor") || is(node, "ceil")) return a;
    if (node->op != &sd_op_cast) return UNKNOWN;
    return node->out->dtype == SURD_BOOL ? differ(dims, a, 0) : a;
}

static sd_dim binary(sd_dims *dims, const sd_node *node, sd_dim a, sd_dim b) {
    if (is(node, "greater")) return is_less(dims, b, a);
    if (is(node, "greater_equal")) return sd_dim_sub(dims, 1, is_less(dims, a, b));
    if (node->op->kind != SD_OP_MAP) return UNKNOWN;
    switch (node->op->primitive) {
    case SD_LESS: return is_less(dims, a, b);
    case SD_LESS_EQUAL: return sd_dim_sub(dims, 1, is_less(dims, b, a));
    case SD_EQUAL: return sd_dim_sub(dims, 1, differ(dims, a, b));
    case SD_NOT_EQUAL: return differ(dims, a, b);
    case SD_MAXIMUM: return sd_dim_apply(dims, SD_DIM_MAX, a, b);
    case SD_MINIMUM: return sd_dim_apply(dims, SD_DIM_MIN, a, b);
    case SD_ADD: return sd_dim_add(dims, a, b);
    case SD_SUB: return sd_dim_sub(dims, a, b);
    case SD_MUL: return sd_dim_mul(dims, a, b);
    case SD_FLOOR_DIV: return b ? sd_dim_apply(dims, SD_DIM_FLOOR_DIV, a, b) : UNKNOWN;
    case SD_MOD:
        if (b == 0) return UNKNOWN;
        return sd_dim_sub(dims, a, sd_dim_mul(dims, b, sd_dim_apply(dims, SD_DIM_FLOOR_DIV, a, b)));
    default: return UNKNOWN;
    }
}

static sd_dim chosen(tracer *t, const sd_node *node, position at) {
    sd_dim condition = operand(t, node, 0, at);
    if (condition == UNKNOWN) return UNKNOWN;
    if (sd_dim_is_known(condition)) return operand(t, node, condition ? 1 : 2, at);
    sd_dim a = operand(t, node, 1, at), b = operand(t, node, 2, at);
    return sd_dim_add(t->dims, b, sd_dim_mul(t->dims, condition, sd_dim_sub(t->dims, a, b)));
}

/* A quotient of floats is followed only where it is made whole at once. */
static sd_dim rounded_quotient(tracer *t, const sd_node *node, position at) {
    sd_dims *dims = t->dims;
    sd_dim a = operand(t, node->in[0]->node, 0, at), b = operand(t, node->in[0]->node, 1, at);
    if (a == UNKNOWN || b == UNKNOWN || b == 0) return UNKNOWN;
    if (is(node, "ceil"))
        return sd_dim_sub(dims, 0, sd_dim_apply(dims, SD_DIM_FLOOR_DIV, sd_dim_sub(dims, 0, a), b));
    bool truncates = node->op == &sd_op_cast && sd_is_integer(node->out->dtype);
    bool is_positive = sd_dim_is_nonnegative(dims, a) && sd_dim_is_nonnegative(dims, b);
    if (!is(node, "floor") && !(truncates && is_positive)) return UNKNOWN;
    return sd_dim_apply(dims, SD_DIM_FLOOR_DIV, a, b);
}

static sd_dim mapped(tracer *t, const sd_node *node, position at) {
    /* Dimensions neither wrap nor round, as narrow and unsigned dtypes would. */
    surd_dtype dtype = node->out->dtype;
    if (dtype != SURD_BOOL && (surd_dtype_size(dtype) < sizeof(int32_t) || sd_is_unsigned(dtype)))
        return UNKNOWN;
    if (is(node, "where")) return chosen(t, node, at);
    if (node->inputs == 1 && is(node->in[0]->node, "div")) return rounded_quotient(t, node, at);
    sd_dim a = operand(t, node, 0, at);
    if (a == UNKNOWN || node->inputs > 2) return UNKNOWN;
    if (node->inputs == 1) return unary(t->dims, node, a);
    sd_dim b = operand(t, node, 1, at);
    return b == UNKNOWN ? b : binary(t->dims, node, a, b);
}

static sd_dim sliced(tracer *t, const sd_node *node, position at) {
    const sd_window *window = node->attrs.window;
    for (int axis = 0; axis < sd_rank(node->out); axis++) {
        if (!sd_dim_is_known(window->start[axis])) return UNKNOWN;
        at.dims[axis] = window->start[axis] + at.dims[axis] * window->step[axis];
    }
    return element_at(t, node->in[0], at.dims);
}

static sd_dim transposed(tracer *t, const sd_node *node, position at) {
    position from = {0};
    for (int axis = 0; axis < sd_rank(node->out); axis++)
        from.dims[node->attrs.window->step[axis]] = at.dims[axis];
    return element_at(t, node->in[0], from.dims);
}

/* Of a concat or a pad, whose pieces are solid and do not overlap. */
static sd_dim assembled(tracer *t, const sd_node *node, position at) {
    if (node->origin.is_gradient) return UNKNOWN;
    for (const sd_node *piece = node->in[0]->node;; piece = piece->in[1]->node) {
        if (!has_fixed_shape(piece->in[0]) || ++t->steps > MOST_STEPS) return UNKNOWN;
        position own = at;
        bool is_inside = true;
        for (int axis = 0; axis < sd_rank(node->out); axis++) {
            if (!sd_dim_is_known(piece->attrs.window->start[axis])) return UNKNOWN;
            own.dims[axis] -= piece->attrs.window->start[axis];
            is_inside &= own.dims[axis] >= 0 && own.dims[axis] < piece->in[0]->shape->dims[axis];
        }
        if (is_inside) return element_at(t, piece->in[0], own.dims);
        if (piece->inputs == 1) return element(t, node->in[1], 0);
    }
}

static sd_dim taken(tracer *t, const sd_node *node, position at) {
    const surd_value *x = node->in[0];
    int axis = node->attrs.param[0], added = sd_rank(node->in[1]) - 1;
    sd_dim index = element_at(t, node->in[1], at.dims + axis);
    if (!sd_dim_is_known(index) || !has_fixed_shape(x)) return UNKNOWN;
    position from = at;
    from.dims[axis] = index < 0 ? index + x->shape->dims[axis] : index;
    for (int i = axis + 1; i < sd_rank(x); i++) from.dims[i] = at.dims[i + added];
    return element_at(t, x, from.dims);
}

static sd_dim reduced(tracer *t, const sd_node *node, position at) {
    const surd_value *x = node->in[0];
    if (!has_fixed_shape(x)) return UNKNOWN;
    sd_axes axes = sd_reduced_axes(node);
    sd_dim total = is(node, "sum") ? 0 : is(node, "prod") ? 1 : UNKNOWN;
    for (int64_t i = 0, count = sd_shape_count_over(x->shape, axes); i < count; i++) {
        int64_t rest = i;
        for (int axis = 0; axis < sd_rank(x); axis++) {
            if (!sd_has_axis(axes, axis)) continue;
            at.dims[axis] = rest % x->shape->dims[axis];
            rest /= x->shape->dims[axis];
        }
        sd_dim term = element_at(t, x, at.dims);
        if (i == 0)
            total = term;
        else if (is(node, "sum") || is(node, "prod"))
            total = (is(node, "sum") ? sd_dim_add : sd_dim_mul)(t->dims, total, term);
        else
            total = sd_dim_apply(t->dims, is(node, "max") ? SD_DIM_MAX : SD_DIM_MIN, total, term);
        if (total == UNKNOWN) break;
    }
    return total;
}

static sd_dim follow(tracer *t, const surd_value *value, int64_t index) {
    const sd_node *node = value->node;
    if (node->op == &sd_op_constant) return stored(value->dtype, node->attrs.data, index);
    if (node->op == &sd_op_input) return of_input(t, value, index);
    if (is(node, "size")) return node->attrs.window->start[0];
    if (is(node, "iota")) return index;
    if (node->op == &sd_op_reshape || node->op == &sd_op_copy || is(node, "in_range") ||
        is(node, "paddable") || is(node, "split"))
        return element(t, node->in[0], index);

    position at = position_of(value, index);
    if (node->op->elementwise || is(node, "greater") || is(node, "greater_equal") ||
        node->op->kind == SD_OP_MAP)
        return mapped(t, node, at);
    if (node->op == &sd_op_slice) return sliced(t, node, at);
    if (is(node, "broadcast_to")) return operand(t, node, 0, at);
    if (is(node, "transpose")) return transposed(t, node, at);
    if (is(node, "assemble")) return assembled(t, node, at);
    if (is(node, "take")) return taken(t, node, at);
    if (node->op->kind == SD_OP_REDUCE || is(node, "prod")) return reduced(t, node, at);
    return UNKNOWN;
}

static sd_dim element(tracer *t, const surd_value *value, int64_t index) {
    if (t->depth == DEEPEST || ++t->steps > MOST_STEPS || !has_fixed_shape(value) || index < 0 ||
        index >= sd_shape_count(value->shape))
        return UNKNOWN;
    t->depth++;
    sd_dim dim = follow(t, value, index);
    t->depth--;
    return dim;
}

surd_value *surd_internal_trace(surd_value *value, int64_t index, const sd_foresight *foresight) {
    surd_graph *graph = sd_graph_of("trace", 1, &value);
    if (!graph) return NULL;
    sd_saved_error before;
    sd_save_error(&before);
    surd_internal_set_error(SURD_OK, "%s", "");
    sd_dim dim = element(&(tracer){.dims = &graph->dims, .foresight = foresight}, value, index);
    if (surd_last_status() == SURD_E_MEMORY || graph->status != SURD_OK)
        return sd_graph_failed(graph);
    sd_restore_error(&before);
    return dim == UNKNOWN ? NULL : sd_size_of(graph, dim);
}
