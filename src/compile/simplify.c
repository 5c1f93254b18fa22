/* What happens to a node as it enters a lowered graph: a composite is expanded, and a primitive is
 * simplified and then merged with an equal one. A rewrite here gives the same bits for every
 * input, signed zeros and infinities included. */
#include "compile/passes.h"
#include "ops/ops.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool is_commutative(const sd_node *node) {
    sd_primitive p = node->op->primitive;
    return node->op->kind == SD_OP_MAP &&
           (p == SD_ADD || p == SD_MUL || p == SD_CHAIN_MUL || p == SD_MAXIMUM || p == SD_MINIMUM ||
            p == SD_EQUAL || p == SD_NOT_EQUAL);
}

/* All that decides a node's value. There is no padding, so it compares as bytes. */
typedef struct {
    int64_t kind, primitive, param[2], in[SD_MAX_OPERANDS];
    uint64_t data; /* a lone element's bits; else the address */
} identity;

static identity identity_of(const sd_node *node) {
    const sd_attrs *attrs = &node->attrs;
    identity id = {node->op->kind, node->op->primitive, {attrs->param[0], attrs->param[1]}, {0}, 0};
    if (node->op->kind == SD_OP_ROUTINE || node->op->kind == SD_OP_COMPOSITE)
        id.primitive = (intptr_t)node->op;
    bool swap = is_commutative(node) && node->in[0]->id > node->in[1]->id;
    for (int i = 0; i < node->inputs; i++) id.in[i] = node->in[swap ? 1 - i : i]->id;
    if (node->op->kind == SD_OP_CONSTANT && !attrs->window)
        memcpy(&id.data, attrs->data, surd_dtype_size((surd_dtype)attrs->param[0]));
    else
        id.data = (uintptr_t)attrs->data;
    return id;
}

static bool is_equal_node(const void *item, const void *key) {
    const sd_node *a = item, *b = key;
    identity left = identity_of(a), right = identity_of(b);
    if (memcmp(&left, &right, sizeof left) != 0) return false;
    size_t size = a->attrs.settings_size;
    if (size != b->attrs.settings_size ||
        (size && memcmp(a->attrs.settings, b->attrs.settings, size) != 0))
        return false;
    if (!a->attrs.window || !b->attrs.window) return a->attrs.window == b->attrs.window;
    return memcmp(a->attrs.window, b->attrs.window, sizeof(sd_window)) == 0;
}

surd_value *sd_merge(const sd_node *draft, const sd_type *types) {
    identity id = identity_of(draft);
    uint64_t hash = sd_hash(0, &id, sizeof id);
    if (draft->attrs.window) hash = sd_hash(hash, draft->attrs.window, sizeof(sd_window));
    if (draft->attrs.settings)
        hash = sd_hash(hash, draft->attrs.settings, draft->attrs.settings_size);
    sd_table *table = &draft->graph->equal_nodes;
    const sd_node *equal = sd_table_find(table, hash, is_equal_node, draft);
    if (equal) return equal->out;
    surd_value *value = sd_append(draft, types);
    return !value || sd_table_add(table, hash, value->node) ? value : sd_graph_failed(draft->graph);
}

static surd_value *filled(surd_graph *graph, const sd_type *type, double number) {
    surd_value *scalar = sd_scalar_from(graph, type->dtype, SURD_F64, &number);
    if (!scalar || type->shape.rank == 0) return scalar;
    sd_node view = {.op = &sd_op_view, .graph = graph, .in = &scalar, .inputs = 1};
    sd_window window = {.shape = type->shape};
    view.attrs.window = &window;
    return sd_merge(&view, type);
}

static bool is_finite_and_nonzero(double number) { return isfinite(number) && number != 0; }

static surd_value *operand_of(const surd_value *value, sd_primitive primitive) {
    bool matches = sd_kind(value) == SD_OP_MAP && value->node->op->primitive == primitive;
    return matches ? value->node->in[0] : NULL;
}

/* Dividing by a power of two is multiplying by its reciprocal, which is exact. */
static bool has_exact_reciprocal(double number) {
    int exponent;
    return isfinite(number) && fabs(frexp(number, &exponent)) == 0.5 && exponent > FLT_MIN_EXP &&
           exponent < -FLT_MIN_EXP;
}

static surd_value *simplify_cast(surd_value *x, surd_dtype dtype) {
    if (x->dtype == dtype) return x;
    const void *element = sd_uniform_element(x);
    if (element) return sd_scalar_from(sd_graph(x), dtype, x->dtype, element);
    if (sd_is_half(x->dtype) && dtype != SURD_F32) return sd_cast(sd_cast(x, SURD_F32), dtype);
    surd_value *original = operand_of(x, SD_CAST);
    bool was_widened = original && original->dtype == dtype && sd_is_float(dtype) &&
                       sd_promote(dtype, x->dtype) == x->dtype;
    return was_widened ? original : NULL;
}

static surd_value *simplify_product(sd_primitive primitive, surd_value *a, surd_value *b) {
    double left = sd_number_of(a), right = sd_number_of(b);
    if (left == 1 || right == 1) return left == 1 ? b : a;
    bool is_plain = a == b || is_finite_and_nonzero(left) || is_finite_and_nonzero(right);
    return primitive == SD_CHAIN_MUL && is_plain ? surd_mul(a, b) : NULL;
}

static surd_value *simplify_quotient(sd_primitive primitive, surd_value *a, surd_value *b) {
    double divisor = sd_number_of(b);
    if (has_exact_reciprocal(divisor)) return surd_mul(a, sd_like(b, 1 / divisor));
    bool is_plain = is_finite_and_nonzero(divisor) || is_finite_and_nonzero(sd_number_of(a));
    return primitive == SD_CHAIN_DIV && is_plain ? surd_div(a, b) : NULL;
}

/* An update may have several scalar conditions, each of which can keep the old value. They become
 * one choice per element. */
static surd_value *simplify_where(surd_value *const *in) {
    if (!isnan(sd_number_of(in[0]))) return in[sd_number_of(in[0]) != 0 ? 1 : 2];
    for (int side = 1; side <= 2 && sd_rank(in[0]) == 0; side++) {
        surd_value *inner = operand_of(in[side], SD_WHERE), *old = in[3 - side];
        if (!inner || sd_rank(inner) > 0) continue;
        surd_value *const *choices = in[side]->node->in;
        int kept = choices[2] == old ? 2 : 1;
        if (choices[kept] != old) continue;
        surd_value *outer = side == 1 ? in[0] : surd_logical_not(in[0]);
        surd_value *both = surd_logical_and(outer, kept == 2 ? inner : surd_logical_not(inner));
        return surd_where(both, choices[3 - kept], old);
    }
    return sd_mask_before_placing(in[0], in[1], in[2]);
}

/* A simpler value, perhaps of a smaller shape, or NULL. */
static surd_value *apply_identities(const sd_node *node, surd_dtype dtype) {
    sd_primitive primitive = node->op->primitive;
    surd_value *a = node->in[0], *b = node->in[node->inputs - 1], *negated = operand_of(b, SD_NEG);
    switch (primitive) {
    case SD_CAST: return simplify_cast(a, dtype);
    case SD_WHERE: return simplify_where(node->in);
    case SD_NEG: return negated;
    case SD_ADD:
        if (negated) return surd_sub(a, negated);
        return operand_of(a, SD_NEG) ? surd_sub(b, operand_of(a, SD_NEG)) : NULL;
    case SD_SUB: return negated ? surd_add(a, negated) : NULL;
    case SD_MUL:
    case SD_CHAIN_MUL: return simplify_product(primitive, a, b);
    case SD_DIV:
    case SD_CHAIN_DIV: return simplify_quotient(primitive, a, b);
    default: return NULL;
    }
}

/* The value without the axes along which it only repeats. */
static surd_value *unbroadcast(surd_value *value) {
    if (sd_kind(value) != SD_OP_VIEW) return value;
    sd_layout full = sd_view_layout(value), small = {.offset = full.offset};
    for (int i = 0; i < full.shape.rank; i++) {
        if (!full.strides[i] && !small.shape.rank) continue;
        small.strides[small.shape.rank] = full.strides[i];
        small.shape.dims[small.shape.rank++] = full.strides[i] ? full.shape.dims[i] : 1;
    }
    return sd_view(value, &small);
}

static surd_value *simplify_map(const sd_node *node, const sd_type *types) {
    /* A copy exists to give a view memory of its own, repeats included. */
    if (node->op->primitive == SD_COPY) return sd_merge(node, types);
    surd_value *in[SD_MAX_OPERANDS];
    bool shrunk = false;
    for (int i = 0; i < node->inputs; i++) {
        in[i] = unbroadcast(node->in[i]);
        shrunk |= in[i] != node->in[i];
    }
    if (shrunk) return sd_emit(node->graph, node->op, node->inputs, in, &node->attrs);
    surd_value *simpler = apply_identities(node, types[0].dtype);
    return simpler ? simpler : sd_merge(node, types);
}

static surd_value *simplify_reduction(const sd_node *node, const sd_type *type) {
    surd_value *x = node->in[0];
    sd_primitive primitive = node->op->primitive;
    if (sd_shape_count(x->shape) == 0) {
        /* The conversion saturates, which makes these the identities of integers too. */
        double lowest = type->dtype == SURD_BOOL ? 0 : -INFINITY;
        return filled(node->graph, type,
                      primitive == SD_ADD       ? 0
                      : primitive == SD_MAXIMUM ? lowest
                                                : INFINITY);
    }
    surd_value *smaller =
        primitive == SD_ADD ? sd_sum_before_placing(x, sd_reduced_axes(node)) : NULL;
    if (smaller) return smaller;
    sd_node normal = *node;
    normal.attrs.param[0] &= (int)sd_shape_long_axes(x->shape);
    if (normal.attrs.param[0]) return sd_merge(&normal, type);
    /* A sum starts from +0, which -0 does not survive. */
    return primitive == SD_ADD && sd_is_float(x->dtype) ? surd_add(x, sd_like(x, 0)) : x;
}

static surd_value *row_major(surd_value *x) {
    sd_layout layout = sd_view_layout(x);
    layout.offset = 0;
    return sd_layout_is_dense(&layout) ? x : sd_emit_on(&sd_op_copy, 1, &x, NULL);
}

static surd_value *simplify_routine(const sd_node *node, const sd_type *types) {
    surd_value *in[SD_MAX_OPERANDS];
    for (int i = 0; i < node->inputs; i++) {
        if (sd_shape_count(node->in[i]->shape) == 0) return filled(node->graph, types, 0);
        in[i] = node->op->routine.dense >> i & 1 ? row_major(node->in[i]) : node->in[i];
        if (!in[i]) return NULL;
    }
    sd_node ready = *node;
    ready.in = in;
    return sd_merge(&ready, types);
}

static surd_value *simplify(const sd_node *node, const sd_type *types) {
    if (sd_shape_count(&types[0].shape) == 0) return filled(node->graph, types, 0);
    switch (node->op->kind) {
    case SD_OP_COMPOSITE: return node->op->lower(node);
    case SD_OP_MAP: return simplify_map(node, types);
    case SD_OP_REDUCE: return simplify_reduction(node, types);
    case SD_OP_ROUTINE: return simplify_routine(node, types);
    case SD_OP_DOT:
        if (sd_shape_count(node->in[0]->shape) == 0) return filled(node->graph, types, 0);
        return sd_merge(node, types);
    default: return sd_merge(node, types);
    }
}

static surd_value *rewrite(const sd_node *draft, const sd_type *types) {
    surd_value *value = simplify(draft, types);
    if (!value || sd_shape_equal(value->shape, &types[0].shape)) return value;
    return sd_broadcast(value, &types[0].shape);
}

surd_graph *sd_lowered_graph_new(bool ieee_gradients) {
    surd_graph *graph = surd_graph_new();
    if (!graph) return NULL;
    graph->rewrite = rewrite;
    graph->ieee_gradients = ieee_gradients;
    return graph;
}
