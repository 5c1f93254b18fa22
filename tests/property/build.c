#include "build.h"

#include "data.h"
#include "report.h"
#include "text.h"

#include <stdlib.h>

/* The calls that take a shape as numbers serve for half of the fixed ones. */
static bool is_sized(const node *n) { return n->spelling % 2 && form_is_fixed(&n->form); }

static surd_value *build_bound(surd_graph *g, const program *p, int i) {
    const node *n = &p->nodes[i];
    text name = name_text("v", i);
    shape s = form_at(&n->form, 0);
    bool state = n->op == OP_STATE;
    if (is_sized(n))
        return (state ? surd_state_sized : surd_input_sized)(g, name.s, n->dtype, s.rank, s.dims);
    return (state ? surd_state : surd_input)(g, name.s, n->dtype, form_text(p, &n->form, NONE).s);
}

static surd_value *build_constant(surd_graph *g, const program *p, int i) {
    array x = leaf_values(p, i, 0);
    char *bytes = allocate(x.count, (size_t)facts[x.dtype].bytes);
    for (int64_t k = 0; k < x.count; k++)
        store(x.dtype, bytes + k * facts[x.dtype].bytes, x.items[k]);
    surd_value *value = surd_constant(g, x.dtype, x.shape.rank, x.shape.dims, bytes);
    free(bytes);
    array_free(&x);
    return value;
}

static surd_value *build_reduction(const node *n, surd_value *x) {
    const op_facts *op = &ops[n->op];
    if (n->spelling % 4 && n->axis_count == surd_value_rank(x) && !n->keepdims)
        return op->over_all(x);
    if (n->spelling % 4 && n->axis_count == 1) return op->over_one(x, n->axes[0], n->keepdims);
    return op->over_several(x, n->axis_count, n->axes, n->keepdims);
}

static surd_value *build_transpose(const node *n, surd_value *x) {
    bool reverses = true;
    for (int i = 0; i < n->axis_count; i++) reverses &= n->axes[i] == n->axis_count - 1 - i;
    return reverses ? surd_transpose(x, 0, NULL) : surd_transpose(x, n->axis_count, n->axes);
}

/* An index that cuts only its last axis can also be given as numbers. */
static surd_value *build_slice(const node *n, surd_value *x) {
    bool one_axis = n->spelling % 2 && n->index_count > 0;
    for (int i = 0; one_axis && i < n->index_count; i++) {
        const index_item *item = &n->index[i];
        bool takes_all = !item->has_start && !item->has_stop && item->step == 1;
        one_axis = item->kind == RANGE && (takes_all || i == n->index_count - 1);
    }
    if (!one_axis) return surd_slice(x, index_text(n).s);
    const index_item *item = &n->index[n->index_count - 1];
    int64_t start = item->step > 0 ? 0 : INT64_MAX, stop = item->step > 0 ? INT64_MAX : INT64_MIN;
    return surd_slice_axis(x, n->index_count - 1, item->has_start ? item->start : start,
                           item->has_stop ? item->stop : stop, item->step);
}

static surd_value *build_shaped(const program *p, const node *n, surd_value *x) {
    bool reshape = n->op == OP_RESHAPE;
    int free_axis = reshape ? n->free_axis : NONE;
    shape s = form_at(&n->form, 0);
    if (free_axis != NONE) s.dims[free_axis] = -1;
    if (is_sized(n))
        return (reshape ? surd_reshape_sized : surd_broadcast_to_sized)(x, s.rank, s.dims);
    return (reshape ? surd_reshape : surd_broadcast_to)(x, form_text(p, &n->form, free_axis).s);
}

static surd_value *build_pow_grad(const node *n, surd_value *const in[3]) {
    surd_value *both[2] = {NULL, NULL};
    int wanted = n->op == OP_POW_GRAD_Y;
    surd_value **results[2] = {&both[0], &both[1]};
    if (n->spelling % 2) results[!wanted] = NULL;
    surd_pow_grad(in[0], in[1], in[2], results[0], results[1]);
    return both[wanted];
}

/* Adjacent gradients of one value are taken in a single pass. */
static void build_gradients(const program *p, int first, surd_value **values) {
    const node *n = &p->nodes[first];
    surd_value *wrt[MAX_NODES];
    size_t count = 0;
    for (const node *m = n;
         m < p->nodes + p->node_count && m->op == OP_GRAD && m->in[0] == n->in[0]; m++)
        wrt[count++] = values[m->in[1]];
    if (count == 1 && n->in[2] == NONE)
        values[first] = surd_grad(values[n->in[0]], wrt[0]);
    else
        surd_grads(values[n->in[0]], n->in[2] == NONE ? NULL : values[n->in[2]], count, wrt,
                   values + first);
}

static surd_value *build_node(surd_graph *g, const program *p, int i, surd_value **values) {
    const node *n = &p->nodes[i];
    surd_value *in[3] = {NULL, NULL, NULL};
    for (int k = 0; k < operand_count(n); k++) in[k] = values[n->in[k]];
    if (ops[n->op].unary) return ops[n->op].unary(in[0]);
    if (ops[n->op].binary) return ops[n->op].binary(in[0], in[1]);
    switch (n->op) {
    case OP_INPUT:
    case OP_STATE: return build_bound(g, p, i);
    case OP_CONSTANT: return build_constant(g, p, i);
    case OP_LITERAL:
        return is_float(n->dtype) ? surd_float(g, n->value[0].real)
                                  : surd_int(g, (int64_t)n->value[0].bits);
    case OP_SIZE: return surd_size(in[0], n->axes[0]);
    case OP_ASTYPE: return surd_astype(in[0], n->dtype);
    case OP_WHERE: return surd_where(in[0], in[1], in[2]);
    case OP_POW_GRAD_X:
    case OP_POW_GRAD_Y: return build_pow_grad(n, in);
    case OP_MATMUL: return surd_matmul(in[0], in[1], n->trans_a, n->trans_b);
    case OP_SOFTMAX: return surd_softmax(in[0], n->axes[0]);
    case OP_LOG_SOFTMAX: return surd_log_softmax(in[0], n->axes[0]);
    case OP_RESHAPE:
    case OP_BROADCAST_TO: return build_shaped(p, n, in[0]);
    case OP_TRANSPOSE: return build_transpose(n, in[0]);
    case OP_SLICE: return build_slice(n, in[0]);
    case OP_GRAD:
        if (!values[i]) build_gradients(p, i, values);
        return values[i];
    default: return build_reduction(n, in[0]);
    }
}

static bool check_type(const program *p, int i, const surd_value *value) {
    const node *n = &p->nodes[i];
    if (!value)
        return complain("v%d, a %s, was refused: %s", i, ops[n->op].name, surd_last_error());
    bool agrees = surd_value_dtype(value) == n->dtype && surd_value_rank(value) == n->form.rank;
    for (int axis = 0; agrees && axis < n->form.rank; axis++) {
        int64_t dim = surd_value_dim(value, axis);
        agrees = dim == -1 ? p->symbol_count > 0 : extent_equal(fixed(dim), n->form.dims[axis]);
    }
    return agrees || complain("v%d, a %s, is %s %s", i, ops[n->op].name,
                              surd_dtype_name(surd_value_dtype(value)), surd_value_shape(value));
}

surd_graph *build_graph(const program *p) {
    surd_graph *g = surd_graph_new();
    surd_value *values[MAX_NODES] = {NULL};
    bool ok = true;
    for (int i = 0; ok && i < p->node_count; i++) {
        values[i] = build_node(g, p, i, values);
        ok = check_type(p, i, values[i]);
    }
    for (int k = 0; ok && k < p->output_count; k++)
        ok = succeeded(surd_output(name_text("out", k).s, values[p->outputs[k]]));
    for (int i = 0; ok && i < p->node_count; i++)
        if (is_updated(&p->nodes[i]))
            ok = succeeded(surd_update(values[i], values[p->nodes[i].update]));
    if (ok) return g;
    surd_graph_free(g);
    return NULL;
}
