/* einsum, as diagonals, sums, products and matmuls. */
#include "internal.h"
#include "ops/ops.h"
#include "ops/subscripts.h"

#include <string.h>

typedef uint64_t label_set;

typedef struct {
    surd_value *value;
    sd_labels labels;
} term;

typedef struct {
    surd_graph *graph;
    sd_subscripts subscripts;
    int count; /* of the terms that are left */
    term terms[SD_MAX_FACTORS];
} problem;

static label_set only(int label) { return (label_set)1 << label; }
static bool has(label_set set, int label) { return set >> label & 1; }
static int size_of(label_set set) { return __builtin_popcountll(set); }

static label_set set_of(const sd_labels *list) {
    label_set set = 0;
    for (int i = 0; i < list->count; i++) set |= only(list->at[i]);
    return set;
}

/* Appends those of `from` that are wanted and new, in their order. They must fit. */
static void append(sd_labels *list, const sd_labels *from, label_set wanted) {
    for (int i = 0; i < from->count; i++)
        if (has(wanted, from->at[i]) && sd_find_label(list, from->at[i]) < 0)
            list->at[list->count++] = from->at[i];
}

static sd_labels chosen(const sd_labels *from, label_set wanted) {
    sd_labels list = {0};
    append(&list, from, wanted);
    return list;
}

static sd_shape shape_of(const problem *p, const sd_labels *list) {
    sd_shape shape = {.rank = list->count};
    for (int i = 0; i < list->count; i++) shape.dims[i] = p->subscripts.extents[list->at[i]];
    return shape;
}

/* Diagonals. The params are two axes, and the later one goes. */

static surd_status infer_diagonal(const sd_node *node, sd_type *type) {
    const surd_value *x = node->in[0];
    const int *axes = node->attrs.param;
    *type = (sd_type){x->dtype, sd_shape_select(x->shape, ~sd_axis(axes[1]))};
    if (!sd_dims_differ(x->shape->dims[axes[0]], x->shape->dims[axes[1]])) return SURD_OK;
    return sd_fail(SURD_E_SHAPE, "einsum: two axes of %s have one subscript, but differ in extent",
                   sd_value_text(x).s);
}

static surd_value *positions_along(const surd_value *x, int axis) {
    sd_shape shape = {.rank = sd_rank(x)};
    for (int i = 0; i < shape.rank; i++) shape.dims[i] = i == axis ? x->shape->dims[i] : 1;
    return sd_iota(sd_graph(x), &shape);
}

static void diagonal_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    const surd_value *x = y->node->in[0];
    const int *axes = y->node->attrs.param;
    sd_shape shape = *x->shape;
    shape.dims[axes[1]] = 1;
    surd_value *rows = positions_along(x, axes[0]), *columns = positions_along(x, axes[1]);
    surd_value *spread = sd_reshape(dy, &shape), *is_on = surd_equal(rows, columns);
    dx[0] = surd_where(is_on, spread, sd_like(dy, 0));
}

static surd_value *lower_diagonal(const sd_node *node) {
    const int *axes = node->attrs.param;
    sd_layout from = sd_view_layout(node->in[0]), to = {.offset = from.offset};
    from.strides[axes[0]] += from.strides[axes[1]];
    for (int i = 0; i < from.shape.rank; i++) {
        if (i == axes[1]) continue;
        to.strides[to.shape.rank] = from.strides[i];
        to.shape.dims[to.shape.rank++] = from.shape.dims[i];
    }
    return sd_view(node->in[0], &to);
}

static int diagonal_role(const sd_node *node, int operand, int axis) {
    const int *axes = node->attrs.param;
    if (axis == axes[0]) return SD_AXIS_MIXED;
    if (operand == SD_THE_RESULT) return axis;
    return axis == axes[1] ? SD_AXIS_MIXED : axis - (axis > axes[1]);
}

static const sd_op diagonal = {.info = {.name = "diagonal"},
                               .params = {"axis1", "axis2"},
                               .infer = infer_diagonal,
                               .vjp = diagonal_vjp,
                               .lower = lower_diagonal,
                               .axis_role = diagonal_role};

/* A broadcast to the window's shape, of the same rank, whose error names einsum. Only symbolic
 * extents need it. */
static surd_status infer_stretch(const sd_node *node, sd_type *type) {
    const surd_value *x = node->in[0];
    SD_TRY(sd_infer_window(node, type));
    for (int i = 0; i < sd_rank(x); i++)
        if (x->shape->dims[i] != 1 && sd_dims_differ(x->shape->dims[i], type->shape.dims[i]))
            return sd_fail(SURD_E_SHAPE, "einsum: an operand has shape %s, but the others need %s",
                           sd_value_text(x).s, sd_dims_text(&node->graph->dims, &type->shape).s);
    return SURD_OK;
}

static void stretch_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_sum_to(dy, y->node->in[0]->shape);
}

static surd_value *lower_stretch(const sd_node *node) { return node->in[0]; }

static const sd_op stretch = {.info = {.name = "stretch"},
                              .infer = infer_stretch,
                              .vjp = stretch_vjp,
                              .lower = lower_stretch};

/* Contracting. A failure leaves a NULL value, and its error in the graph. */

/* Gives the term each label once, at its full extent or not at all. */
static void normalise(const problem *p, term *t) {
    for (int i = t->labels.count - 1; i > 0; i--) {
        int first = sd_find_label(&t->labels, t->labels.at[i]);
        if (first < i)
            t->value = sd_emit_on(&diagonal, 1, &t->value, &(sd_attrs){.param = {first, i}});
    }
    sd_labels distinct = chosen(&t->labels, ~(label_set)0);
    t->labels = (sd_labels){0};
    if (!t->value) return;
    sd_shape kept = {0};
    for (int i = 0; i < distinct.count; i++) {
        if (t->value->shape->dims[i] == 1 && p->subscripts.extents[distinct.at[i]] != 1) continue;
        kept.dims[kept.rank++] = t->value->shape->dims[i];
        t->labels.at[t->labels.count++] = distinct.at[i];
    }
    sd_shape full = shape_of(p, &t->labels);
    if (kept.rank < distinct.count) t->value = sd_reshape(t->value, &kept);
    if (!sd_shape_equal(&kept, &full)) t->value = sd_emit_shaped(&stretch, t->value, &full);
}

/* The labels that the output has, or a term other than these two. */
static label_set needed_without(const problem *p, int a, int b) {
    label_set needed = set_of(&p->subscripts.output);
    for (int k = 0; k < p->count; k++)
        if (k != a && k != b) needed |= set_of(&p->terms[k].labels);
    return needed;
}

static term summed(term t, label_set kept) {
    int axes[SURD_MAX_RANK], count = 0;
    for (int i = 0; i < t.labels.count; i++)
        if (!has(kept, t.labels.at[i])) axes[count++] = i;
    if (!count || !t.value) return t;
    surd_value *total = surd_sum_axes(t.value, count, axes, false);
    return (term){sd_cast(total, t.value->dtype), chosen(&t.labels, kept)};
}

/* The term with an axis for each of `lone`, of extent 1 where it lacks the label, and then one for
 * each group. */
static surd_value *arranged(const problem *p, const term *t, const sd_labels *lone, int group_count,
                            const sd_labels *groups) {
    sd_labels order = chosen(lone, set_of(&t->labels));
    sd_shape shape = shape_of(p, lone);
    for (int i = 0; i < lone->count; i++)
        if (sd_find_label(&order, lone->at[i]) < 0) shape.dims[i] = 1;
    for (int g = 0; g < group_count; g++) {
        append(&order, &groups[g], ~(label_set)0);
        sd_shape group = shape_of(p, &groups[g]);
        shape.dims[shape.rank++] = sd_dim_product(&p->graph->dims, &group, ~0U);
    }
    int64_t axes[SURD_MAX_RANK] = {0};
    bool moves = false;
    for (int i = 0; i < order.count; i++) {
        axes[i] = sd_find_label(&t->labels, order.at[i]);
        moves |= axes[i] != i;
    }
    surd_value *x = moves ? sd_permute(t->value, axes) : t->value;
    return !x || sd_shape_equal(x->shape, &shape) ? x : sd_reshape(x, &shape);
}

/* The number of elements. One order has to serve every value of a symbol, so that is a guess. */
static double volume(const problem *p, label_set labels) {
    enum { TYPICAL_EXTENT = 256 };
    double product = 1;
    for (; labels; labels &= labels - 1) {
        sd_dim extent = p->subscripts.extents[__builtin_ctzll(labels)];
        product *= sd_dim_is_known(extent) ? (double)extent : TYPICAL_EXTENT;
    }
    return product;
}

/* The largest run of neighbours among those labels, which merge into one axis without a copy. */
static sd_labels best_run(const problem *p, const sd_labels *list, label_set wanted) {
    label_set best = 0, run = 0;
    for (int i = 0; i < list->count; i++) {
        run = has(wanted, list->at[i]) ? run | only(list->at[i]) : 0;
        if (run && (!best || volume(p, run) >= volume(p, best))) best = run;
    }
    return chosen(list, best);
}

/* Labels of one side that are not its rows or columns are batch axes, which the other side shares.
 */
static term by_matmul(const problem *p, const term *a, const term *b, label_set kept) {
    label_set left = set_of(&a->labels), right = set_of(&b->labels);
    sd_labels rows = best_run(p, &a->labels, left & ~right);
    sd_labels columns = best_run(p, &b->labels, right & ~left);
    sd_labels inner = chosen(volume(p, left) >= volume(p, right) ? &a->labels : &b->labels, ~kept);
    label_set outer = kept & ~set_of(&rows) & ~set_of(&columns);
    term c = {.labels = chosen(&a->labels, outer)};
    append(&c.labels, &b->labels, outer);
    if (c.labels.count + 2 > SURD_MAX_RANK) return (term){0};

    surd_value *first = arranged(p, a, &c.labels, 2, (sd_labels[]){rows, inner});
    surd_value *second = arranged(p, b, &c.labels, 2, (sd_labels[]){inner, columns});
    append(&c.labels, &rows, kept);
    append(&c.labels, &columns, kept);
    sd_shape shape = shape_of(p, &c.labels);
    c.value = sd_reshape(surd_matmul(first, second, false, false), &shape);
    return c;
}

/* `kept` is the result's labels. The value is NULL too if that takes too many axes. */
static term product(const problem *p, const term *a, const term *b, label_set kept) {
    label_set left = set_of(&a->labels), right = set_of(&b->labels), all = left | right;
    if (size_of(kept) > SURD_MAX_RANK) return (term){0};
    if (all != kept && left != right) {
        term c = by_matmul(p, a, b, kept);
        if (c.value || size_of(all) > SURD_MAX_RANK) return c;
    }
    term c = {.labels = volume(p, left) >= volume(p, right) ? a->labels : b->labels};
    append(&c.labels, &a->labels, all);
    append(&c.labels, &b->labels, all);
    surd_value *first = arranged(p, a, &c.labels, 0, NULL);
    c.value = surd_mul(first, arranged(p, b, &c.labels, 0, NULL));
    return summed(c, kept);
}

/* Greedily: of the pairs that share a label, the one whose product frees the most memory. */
static void choose_pair(const problem *p, int pair[2]) {
    label_set once = set_of(&p->subscripts.output), twice = 0, thrice = 0, sets[SD_MAX_FACTORS];
    for (int k = 0; k < p->count; k++) {
        sets[k] = set_of(&p->terms[k].labels);
        thrice |= twice & sets[k];
        twice |= once & sets[k];
        once |= sets[k];
    }
    int best_rank = -1;
    double best_growth = 0;
    for (int a = 0; a < p->count; a++)
        for (int b = a + 1; b < p->count; b++) {
            label_set shared = sets[a] & sets[b], kept = (sets[a] ^ sets[b]) | (shared & thrice);
            int rank = size_of(kept) > SURD_MAX_RANK ? 0 : shared ? 2 : 1;
            double growth = volume(p, kept) - volume(p, sets[a]) - volume(p, sets[b]);
            if (rank < best_rank || (rank == best_rank && growth >= best_growth)) continue;
            best_rank = rank;
            best_growth = growth;
            pair[0] = a;
            pair[1] = b;
        }
}

static surd_status contract(problem *p) {
    for (int k = 0; k < p->count; k++) normalise(p, &p->terms[k]);
    for (int k = 0; k < p->count; k++) p->terms[k] = summed(p->terms[k], needed_without(p, k, k));
    while (p->count > 1 && p->graph->status == SURD_OK) {
        int pair[2] = {0, 1};
        choose_pair(p, pair);
        term *a = &p->terms[pair[0]], *b = &p->terms[pair[1]];
        label_set all = set_of(&a->labels) | set_of(&b->labels);
        *a = product(p, a, b, all & needed_without(p, pair[0], pair[1]));
        if (!a->value && p->graph->status == SURD_OK)
            return sd_fail(SURD_E_SHAPE, "a product would have more than %d axes", SURD_MAX_RANK);
        p->count--;
        memmove(b, b + 1, (size_t)(p->count - pair[1]) * sizeof *b);
    }
    return SURD_OK;
}

surd_value *surd_einsum(const char *subscripts, size_t count, surd_value *const *operands) {
    if (!count || !operands) {
        (void)sd_fail(SURD_E_ARGUMENT, "einsum: there are no operands");
        return NULL;
    }
    int checked = count > SD_MAX_FACTORS ? SD_MAX_FACTORS : (int)count;
    problem p = {.count = checked};
    p.graph = sd_graph_of("einsum", p.count, operands);
    if (!p.graph) return NULL;
    if (!subscripts)
        return sd_graph_fail(p.graph, SURD_E_ARGUMENT, "einsum: the subscripts are NULL");
    if (count > SD_MAX_FACTORS)
        return sd_graph_fail(p.graph, SURD_E_LIMIT, "einsum: takes at most %d operands, not %zu",
                             SD_MAX_FACTORS, count);
    bool weak;
    surd_dtype dtype = sd_common_dtype(p.count, operands, &weak);
    surd_status status = sd_read_subscripts(subscripts, p.count, operands, &p.subscripts);
    for (int k = 0; status == SURD_OK && k < p.count; k++)
        p.terms[k] = (term){sd_widen(operands[k], dtype), p.subscripts.operands[k]};
    if (status == SURD_OK) status = contract(&p);
    if (status != SURD_OK)
        surd_internal_set_error(status, "einsum(\"%.100s\"): %s; the shapes are %s", subscripts,
                                surd_last_error(), sd_shapes_text(checked, operands).s);
    if (status != SURD_OK || p.graph->status != SURD_OK) return sd_graph_failed(p.graph);
    surd_value *result = arranged(&p, &p.terms[0], &p.subscripts.output, 0, NULL);
    return result == operands[0] ? surd_astype(result, dtype) : sd_narrow(result, dtype);
}

static surd_value *build_einsum(const sd_call *call) {
    const surd_arg *subscripts = &call->args[0], *list = &call->args[1];
    if (subscripts->kind != SURD_ARG_TEXT)
        sd_arg_fail(call, 0, subscripts, "text, as in \"ij,jk\"");
    if (list->as.list.count == 0)
        sd_graph_fail(call->graph, SURD_E_ARGUMENT, "einsum: there are no operands");
    if (call->graph->status != SURD_OK) return NULL;
    surd_value *operands[SD_MAX_FACTORS];
    for (size_t i = 0; i < list->as.list.count && i < SD_MAX_FACTORS; i++)
        operands[i] = surd_internal_operand(call->graph, &list->as.list.items[i]);
    return surd_einsum(subscripts->as.text, list->as.list.count, operands);
}

static const sd_op einsum = {.info = {"einsum", "subscripts, *operands",
                                      "Sums of products, in NumPy's notation, as in \"ij,jk->ik\".",
                                      1},
                             .build = build_einsum};

const sd_op *const sd_einsum_ops[] = {&einsum, NULL};
