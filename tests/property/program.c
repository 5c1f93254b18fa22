#include "program.h"

#include <string.h>

extent fixed(int64_t size) {
    extent e;
    for (int b = 0; b < BINDINGS; b++) e.at[b] = size;
    return e;
}

bool extent_equal(extent a, extent b) { return memcmp(a.at, b.at, sizeof a.at) == 0; }
bool is_fixed(extent e) { return extent_equal(e, fixed(e.at[0])); }
bool is_one(extent e) { return extent_equal(e, fixed(1)); }

extent extent_product(extent a, extent b) {
    for (int i = 0; i < BINDINGS; i++) a.at[i] *= b.at[i];
    return a;
}

extent form_count(const form *f) {
    extent count = fixed(1);
    for (int axis = 0; axis < f->rank; axis++) count = extent_product(count, f->dims[axis]);
    return count;
}

bool form_is_fixed(const form *f) {
    for (int axis = 0; axis < f->rank; axis++)
        if (!is_fixed(f->dims[axis])) return false;
    return true;
}

bool form_equal(const form *a, const form *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof(extent)) == 0;
}

shape form_at(const form *f, int binding) {
    shape s = {.rank = f->rank};
    for (int axis = 0; axis < f->rank; axis++) s.dims[axis] = f->dims[axis].at[binding];
    return s;
}

static int from_front(int axis, int rank) { return axis < 0 ? axis + rank : axis; }

unsigned axis_set(const node *n, int rank) {
    unsigned axes = 0;
    for (int i = 0; i < n->axis_count; i++) axes |= 1U << from_front(n->axes[i], rank);
    return axes;
}

int operand_count(const node *n) {
    return n->op == OP_GRAD && n->in[2] == NONE ? 2 : ops[n->op].arity;
}

void find_live(const program *p, bool live[MAX_NODES]) {
    memset(live, 0, MAX_NODES * sizeof *live);
    for (int i = 0; i < p->output_count; i++) live[p->outputs[i]] = true;
    for (int i = 0; i < p->node_count; i++)
        if (is_updated(&p->nodes[i])) live[i] = live[p->nodes[i].update] = true;
    for (int i = p->node_count - 1; i >= 0; i--)
        for (int k = 0; live[i] && k < operand_count(&p->nodes[i]); k++)
            live[p->nodes[i].in[k]] = true;
}

/* Dtypes. */

static bool literal_fits(const node *literal, surd_dtype t) {
    if (is_float(t) || is_float(literal->dtype)) return true;
    for (int b = 0; b < BINDINGS; b++) {
        uint64_t bits = literal->value[b].bits;
        if (wrap_to(t, bits) != bits || (!is_signed(t) && bits >> 63)) return false;
    }
    return true;
}

/* A weak operand decides only when it is of a higher kind than all the others. */
static bool common_dtype(const program *p, const node *n, surd_dtype *result) {
    surd_dtype strong = SURD_BOOL, weak = SURD_BOOL;
    int first = n->op == OP_WHERE;
    for (int k = first; k < operand_count(n); k++) {
        const node *x = &p->nodes[n->in[k]];
        surd_dtype *side = x->weak ? &weak : &strong;
        bool widens = is_pow_grad(n->op) && !x->weak && !is_float(x->dtype);
        *side = promote(*side, widens ? SURD_F64 : x->dtype);
    }
    *result = strong == SURD_BOOL || (is_float(weak) && !is_float(strong)) ? weak : strong;
    for (int k = first; k < operand_count(n); k++)
        if (p->nodes[n->in[k]].weak && !literal_fits(&p->nodes[n->in[k]], *result)) return false;
    return true;
}

static bool infer_dtype(const program *p, node *n) {
    surd_dtype t;
    if (!common_dtype(p, n, &t)) return false;
    switch (ops[n->op].typing) {
    case SUBTRACTS:
        if (t == SURD_BOOL) return false;
        break;
    case COUNTS: t = t == SURD_BOOL ? SURD_I8 : t; break;
    case FUNCTION: t = float_for(t); break;
    case QUOTIENT: t = is_float(t) ? t : SURD_F64; break;
    case ADDS_UP: t = is_float(t) ? t : facts[t].kind == 'u' ? SURD_U64 : SURD_I64; break;
    case CONNECTIVE: t = SURD_BOOL; break;
    default: break;
    }
    n->operand_dtype = t;
    if (n->op != OP_ASTYPE) n->dtype = gives_bool(n->op) ? SURD_BOOL : t;

    int weak = 0;
    for (int k = 0; k < operand_count(n); k++) weak += p->nodes[n->in[k]].weak;
    n->weak = weak == operand_count(n) && n->op != OP_ASTYPE;
    /* Weak bools and weak arrays are not specified. */
    if (n->weak) return is_elementwise(n->op) && n->op != OP_WHERE && !gives_bool(n->op);
    if (!is_pow_grad(n->op)) return weak == 0 || is_elementwise(n->op);
    const node *wrt = &p->nodes[n->in[n->op == OP_POW_GRAD_Y]];
    if (is_float(wrt->dtype)) n->dtype = wrt->dtype;
    return !wrt->weak;
}

/* Shapes. */

static bool broadcast(form *into, const form *other) {
    const form *longer = into->rank > other->rank ? into : other;
    const form *shorter = longer == into ? other : into;
    form result = *longer;
    for (int axis = 0; axis < shorter->rank; axis++) {
        extent *dim = &result.dims[longer->rank - shorter->rank + axis];
        for (int b = 0; b < BINDINGS; b++) {
            int64_t size = shorter->dims[axis].at[b];
            if (dim->at[b] == 1) dim->at[b] = size;
            if (size != 1 && size != dim->at[b]) return false;
        }
    }
    *into = result;
    return true;
}

static form as_matrix(form f, bool transposed, int vector_axis) {
    if (f.rank == 1) {
        extent length = f.dims[0];
        f = (form){2, {fixed(1), fixed(1)}};
        f.dims[vector_axis] = length;
    } else if (transposed) {
        extent last = f.dims[f.rank - 1];
        f.dims[f.rank - 1] = f.dims[f.rank - 2];
        f.dims[f.rank - 2] = last;
    }
    return f;
}

void matmul_forms(const program *p, const node *n, form *a, form *b) {
    *a = as_matrix(p->nodes[n->in[0]].form, n->trans_a, 1);
    *b = as_matrix(p->nodes[n->in[1]].form, n->trans_b, 0);
}

static bool infer_matmul(const program *p, node *n) {
    int rank_a = p->nodes[n->in[0]].form.rank, rank_b = p->nodes[n->in[1]].form.rank;
    if (rank_a < 1 + n->trans_a || rank_b < 1 + n->trans_b) return false;
    form a, b;
    matmul_forms(p, n, &a, &b);
    if (!extent_equal(a.dims[a.rank - 1], b.dims[b.rank - 2])) return false;
    extent rows = a.dims[a.rank - 2], columns = b.dims[b.rank - 1];
    a.rank -= 2;
    b.rank -= 2;
    if (!broadcast(&a, &b)) return false;
    if (rank_a > 1) a.dims[a.rank++] = rows;
    if (rank_b > 1) a.dims[a.rank++] = columns;
    n->form = a;
    return true;
}

static int64_t clamp_bound(int64_t bound, int64_t size, int64_t step) {
    int64_t least = step < 0 ? -1 : 0, most = step < 0 ? size - 1 : size;
    if (bound < 0) bound += size;
    return bound < least ? least : bound > most ? most : bound;
}

static bool append_axis(view *v, int64_t size, int64_t stride) {
    if (v->shape.rank == SURD_MAX_RANK) return false;
    v->strides[v->shape.rank] = stride;
    v->shape.dims[v->shape.rank++] = size;
    return true;
}

static bool append_range(view *v, const index_item *item, int64_t size, int64_t stride) {
    if (item->step == 0) return false;
    bool forward = item->step > 0;
    int64_t start = forward ? 0 : size - 1, stop = forward ? size : -1;
    if (item->has_start) start = clamp_bound(item->start, size, item->step);
    if (item->has_stop) stop = clamp_bound(item->stop, size, item->step);
    int64_t distance = forward ? stop - start : start - stop;
    int64_t gap = forward ? item->step : -item->step;
    v->start += start * stride;
    return append_axis(v, distance > 0 ? (distance - 1) / gap + 1 : 0, stride * item->step);
}

static bool slice_view(const node *n, const view *x, view *v) {
    int unnamed = x->shape.rank, axis = 0;
    for (int i = 0; i < n->index_count; i++) unnamed -= n->index[i].kind <= POSITION;
    bool ok = unnamed >= 0;
    for (int i = 0; ok && i <= n->index_count; i++) {
        const index_item *item = i < n->index_count ? &n->index[i] : NULL;
        if (!item || item->kind == ELLIPSIS) {
            for (; ok && unnamed > 0; unnamed--, axis++)
                ok = append_axis(v, x->shape.dims[axis], x->strides[axis]);
        } else if (item->kind == NEW_AXIS) {
            ok = append_axis(v, 1, 0);
        } else if (item->kind == RANGE) {
            ok = append_range(v, item, x->shape.dims[axis], x->strides[axis]);
            axis++;
        } else {
            int64_t position = item->start + (item->start < 0 ? x->shape.dims[axis] : 0);
            ok = position >= 0 && position < x->shape.dims[axis];
            v->start += position * x->strides[axis++];
        }
    }
    return ok;
}

bool view_of(const program *p, const node *n, int binding, view *result) {
    shape from = form_at(&p->nodes[n->in[0]].form, binding), to = form_at(&n->form, binding);
    view x = dense_view(&from);
    *result = (view){0};
    if (n->op == OP_SLICE) return slice_view(n, &x, result);
    if (n->op == OP_RESHAPE) *result = dense_view(&to);
    if (n->op == OP_BROADCAST_TO) *result = broadcast_view(&from, &to);
    for (int i = 0; n->op == OP_TRANSPOSE && i < from.rank; i++) {
        int axis = from_front(n->axes[i], from.rank);
        append_axis(result, from.dims[axis], x.strides[axis]);
    }
    return true;
}

static bool infer_view(const program *p, node *n) {
    for (int b = 0; b < BINDINGS; b++) {
        view v;
        if (!view_of(p, n, b, &v)) return false;
        n->form.rank = v.shape.rank;
        for (int axis = 0; axis < v.shape.rank; axis++)
            n->form.dims[axis].at[b] = v.shape.dims[axis];
    }
    return true;
}

static bool infer_reshape(const form *x, const node *n) {
    form given = n->form;
    if (n->free_axis != NONE) {
        given.dims[n->free_axis] = fixed(1);
        for (int b = 0; b < BINDINGS; b++)
            if (form_count(&given).at[b] == 0) return false;
    }
    return extent_equal(form_count(x), form_count(&n->form));
}

static bool infer_form(const program *p, node *n) {
    const form *x = &p->nodes[n->in[0]].form;
    if (n->op == OP_MATMUL) return infer_matmul(p, n);
    if (n->op == OP_RESHAPE) return infer_reshape(x, n);
    if (n->op == OP_TRANSPOSE || n->op == OP_SLICE) return infer_view(p, n);
    if (n->op == OP_BROADCAST_TO) {
        form both = *x;
        return broadcast(&both, &n->form) && form_equal(&both, &n->form);
    }
    if (is_reduction(n->op)) {
        unsigned axes = axis_set(n, x->rank);
        n->form.rank = 0;
        for (int axis = 0; axis < x->rank; axis++)
            if (!has_axis(axes, axis) || n->keepdims)
                n->form.dims[n->form.rank++] = has_axis(axes, axis) ? fixed(1) : x->dims[axis];
        return true;
    }
    n->form = *x;
    for (int k = 1; k < operand_count(n); k++)
        if (!broadcast(&n->form, &p->nodes[n->in[k]].form)) return false;
    if (is_pow_grad(n->op)) n->form = p->nodes[n->in[n->op == OP_POW_GRAD_Y]].form;
    return true;
}

bool infer(const program *p, node *n) {
    if (n->op == OP_GRAD) {
        n->dtype = p->nodes[n->in[1]].dtype;
        n->form = p->nodes[n->in[1]].form;
    }
    if (n->op <= OP_SIZE || n->op == OP_GRAD) return true;
    return infer_dtype(p, n) && infer_form(p, n);
}
