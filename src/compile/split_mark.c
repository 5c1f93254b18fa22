/* Follows the rows of the batch through a graph, from the inputs on. */
#include "compile/split.h"
#include "ops/indexing.h"

static int role_of(const sd_node *node, int operand, int axis) {
    const sd_op *op = node->op;
    if (op->axis_role) return op->axis_role(node, operand, axis);
    if (op->elementwise || op->kind == SD_OP_MAP) return sd_broadcast_role(node, operand, axis);
    return op->kind == SD_OP_REDUCE ? sd_reduction_role(node, operand, axis) : SD_AXIS_MIXED;
}

static const sd_shape *shape_of(const sd_node *node, int operand) {
    return operand == SD_THE_RESULT ? node->out->shape : node->in[operand]->shape;
}

int sd_axis_in_role(const sd_node *node, int operand, int role) {
    const sd_shape *shape = shape_of(node, operand);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1 && role_of(node, operand, axis) == role) return axis;
    return -1;
}

/* Whole, if the new shape spreads the rows over several axes. */
static sd_split reshaped(sd_split split, const sd_shape *from, const sd_shape *to, int64_t total) {
    int64_t stride = split.inner * sd_shape_count_over(from, ~sd_first_axes(split.axis + 1));
    int64_t after = 1;
    for (int axis = (int)to->rank - 1; stride && axis >= 0 && stride % after == 0; axis--) {
        if (after * to->dims[axis] % (stride * total) == 0) return (sd_split){axis, stride / after};
        after *= to->dims[axis];
    }
    return (sd_split){0};
}

sd_split sd_split_under(const sd_node *node, sd_cut cut, int operand, int64_t total) {
    sd_split of_result = {cut.role, cut.inner};
    if (!cut.inner) return (sd_split){0};
    if (operand == SD_THE_RESULT) return cut.role < SD_AXIS_SUMMED ? of_result : cut.indexed;
    if (operand == 0 && sd_is_split(cut.indexed)) return cut.indexed;
    if (node->op == &sd_op_reshape)
        return reshaped(of_result, node->out->shape, node->in[0]->shape, total);
    int axis = sd_axis_in_role(node, operand, cut.role);
    return axis < 0 ? (sd_split){0} : (sd_split){axis, cut.inner};
}

bool sd_find_cut(const sd_node *node, int operand, sd_split split, int64_t total, sd_cut *cut) {
    if (sd_shape_count(shape_of(node, operand)) == 0) return false;
    if (node->op == &sd_op_reshape) {
        const sd_shape *other = operand == 0 ? node->out->shape : node->in[0]->shape;
        sd_split moved = reshaped(split, shape_of(node, operand), other, total);
        if (operand == 0) split = moved;
        *cut = (sd_cut){.role = split.axis, .inner = split.inner};
        return sd_is_split(moved);
    }
    *cut = (sd_cut){.role = role_of(node, operand, split.axis), .inner = split.inner};
    return cut->role >= 0;
}

static sd_mark *mark_of(const sd_marking *m, const surd_value *value) {
    return &m->marks.items[value->node->id];
}

static sd_split split_of(const sd_marking *m, const surd_value *value) {
    return sd_split_under(value->node, mark_of(m, value)->cut, SD_THE_RESULT, m->total);
}

/* Picks such as x[arange(n), y]. Whether each row's indices lead to that row depends on their
 * values, so it is checked as the plan runs, like their range. */

/* Where the rows lie among indices that every rank has whole. A wrong guess fails that check. */
static sd_split guess_rows(const sd_shape *indices, int64_t outer, int64_t total) {
    sd_split guess = {0};
    for (int axis = (int)indices->rank - 1; axis >= 0; axis--) {
        int64_t each = indices->dims[axis] / total;
        if (each * total == indices->dims[axis] && (each == 1 || guess.inner != 1))
            guess = (sd_split){axis, each % outer ? each : each / outer};
    }
    return guess;
}

static surd_value *row_at(surd_value *positions, int64_t inner, int64_t total) {
    surd_graph *graph = surd_value_graph(positions);
    return surd_mod(surd_floor_div(positions, surd_int(graph, inner)), surd_int(graph, total));
}

static void require_own_rows(const sd_marking *m, const sd_node *node, sd_split indexed,
                             sd_split rows) {
    surd_value *indices = node->in[1];
    sd_mark *mark = mark_of(m, indices);
    mark->own_rows = rows;
    mark->indexed_extent = node->in[0]->shape->dims[indexed.axis];
    mark->indexed_inner = indexed.inner;
    surd_value *positions =
        sd_positions(node->graph, sd_rank(indices), rows.axis, indices->shape->dims[rows.axis]);
    surd_value *own = row_at(positions, rows.inner, m->total);
    sd_require_range(surd_sub(row_at(indices, indexed.inner, m->total), own), 0, 1,
                     sd_called_name(node), NULL);
}

static bool cut_pick(const sd_marking *m, const sd_node *node, sd_cut *cut) {
    sd_split indexed = split_of(m, node->in[0]), rows = split_of(m, node->in[1]);
    if (!sd_is_split(indexed)) return false;
    int64_t outer = node->in[0]->shape->dims[indexed.axis] / indexed.inner / m->total;
    if (!sd_is_split(rows)) rows = guess_rows(node->in[1]->shape, outer, m->total);
    if (!sd_is_split(rows) || !sd_find_cut(node, 1, rows, m->total, cut) ||
        sd_axis_in_role(node, 0, cut->role) >= 0)
        return false;
    cut->indexed = indexed;
    require_own_rows(m, node, indexed, rows);
    return true;
}

/* The gradient of a pick adds to each row's own part, so it needs no exchange. */
static void keep_to_own_rows(const sd_marking *m, const sd_node *node, sd_cut *cut) {
    int axis = sd_is_summed(*cut) ? sd_axis_in_role(node, 0, SD_AXIS_INDEXED) : -1;
    if (axis < 0) return;
    const sd_mark *indices = mark_of(m, node->in[1]);
    if (sd_is_split(indices->own_rows) && indices->indexed_extent == node->out->shape->dims[axis] &&
        sd_same_split(indices->own_rows, sd_split_under(node, *cut, 1, m->total)))
        cut->indexed = (sd_split){axis, indices->indexed_inner};
}

/* False if the node mixes the rows. */
static bool choose_cut(const sd_marking *m, const sd_node *node, sd_cut *cut) {
    int first = 0;
    while (first < node->inputs && !sd_is_split(split_of(m, node->in[first]))) first++;
    if (first == node->inputs) return true;
    if (sd_find_cut(node, first, split_of(m, node->in[first]), m->total, cut))
        keep_to_own_rows(m, node, cut);
    else if (cut->role != SD_AXIS_INDEXED || !cut_pick(m, node, cut))
        return false;
    if (cut->role < SD_AXIS_SUMMED && node->op->axis_role &&
        role_of(node, SD_THE_RESULT, cut->role) < 0)
        return false;
    for (int i = first; i < node->inputs; i++) {
        sd_split has = split_of(m, node->in[i]);
        if (sd_is_split(has) && !sd_same_split(has, sd_split_under(node, *cut, i, m->total)))
            return false;
    }
    return true;
}

static bool mark_node(sd_marking *m, const sd_node *node) {
    if (!SD_PUSH(&m->marks, (sd_mark){.mixes_rows = false})) return false;
    sd_cut cut = {0};
    /* A lone row is sent to all ranks, since an axis of extent 1 cannot be followed. */
    if (m->total > 1 && sd_is_batched(m->request, node) && sd_shape_count(node->out->shape) > 0)
        cut.inner = 1;
    if (choose_cut(m, node, &cut))
        mark_of(m, node->out)->cut = cut;
    else
        mark_of(m, node->out)->mixes_rows = true;
    return true;
}

static bool changes_nothing(const sd_node *draft, const sd_type *type) {
    bool only_shapes = draft->op == &sd_op_reshape || draft->op == &sd_op_broadcast_to;
    return only_shapes && sd_shape_equal(draft->in[0]->shape, &type->shape);
}

static bool is_lowered_at_once(const sd_op *op) {
    return op->kind == SD_OP_COMPOSITE && !op->axis_role && !op->elementwise &&
           op != &sd_op_reshape;
}

static surd_value *take_node(const sd_node *draft, const sd_type *types) {
    surd_graph *graph = draft->graph;
    if (changes_nothing(draft, types)) return draft->in[0];
    bool is_zeros = draft->op == &sd_op_broadcast_to && sd_kind(draft->in[0]) == SD_OP_CONSTANT;
    if (sd_shape_count(&types->shape) == 0 && !is_zeros)
        return sd_broadcast(sd_scalar_from(graph, types->dtype, SURD_F64, &(double){0}),
                            &types->shape);
    if (is_lowered_at_once(draft->op)) return sd_broadcast(draft->op->lower(draft), &types->shape);
    sd_marking *m = graph->notes;
    surd_value *value = sd_merge(draft, types);
    bool is_new = value && (size_t)value->node->id == m->marks.count;
    if (is_new && !mark_node(m, value->node)) return sd_graph_failed(graph);
    return graph->status == SURD_OK ? value : NULL;
}

surd_graph *sd_marking_graph_new(sd_marking *marking) {
    surd_graph *graph = sd_lowered_graph_new(marking->request->ieee_gradients);
    if (!graph) return NULL;
    marking->total = marking->request->share->total;
    graph->rewrite = take_node;
    graph->notes = marking;
    return graph;
}
