/* A view addresses memory, so whatever it views must be stored. Where the view is that value's only
 * user, it can often be moved instead: through elementwise nodes to operands that are in memory
 * anyway, or into a dot, which gives its transpose for free. */
#include "compile/fusion.h"
#include "ops/ops.h"

#include <stdlib.h>

enum { MOST_PASSED = 32 /* nodes that one view is moved through */ };

typedef struct {
    int users;
    bool is_stored;      /* as a target, or for a dot or a routine */
    const sd_node *view; /* that it is to compute instead of its own value */
} node_notes;

/* An operand's layout with the fewest axes, innermost first. */
typedef struct {
    int rank;
    struct {
        int64_t extent, stride, dense_stride;
    } axes[SURD_MAX_RANK];
} runs;

static runs runs_of(const sd_layout *layout) {
    runs r = {0};
    for (int64_t i = layout->shape.rank - 1, dense = 1; i >= 0; dense *= layout->shape.dims[i--]) {
        if (layout->shape.dims[i] == 1) continue;
        int last = r.rank - 1;
        if (last < 0 || layout->strides[i] != r.axes[last].stride * r.axes[last].extent) {
            last = r.rank++;
            r.axes[last].extent = 1;
            r.axes[last].stride = layout->strides[i];
            r.axes[last].dense_stride = dense;
        }
        r.axes[last].extent *= layout->shape.dims[i];
    }
    return r;
}

/* What `view` would take from a dense copy of `operand`, taken from the operand's own memory. False
 * unless each axis of the view stays within one evenly spaced run. */
static bool compose(const sd_layout *view, const sd_layout *operand, sd_layout *result) {
    runs r = runs_of(operand);
    *result = (sd_layout){.shape = view->shape, .offset = operand->offset};
    for (int k = 0; k < r.rank; k++) {
        int64_t extent = r.axes[k].extent, unit = r.axes[k].dense_stride;
        int64_t lowest = view->offset / unit % extent, highest = lowest;
        result->offset += lowest * r.axes[k].stride;
        for (int i = 0; i < view->shape.rank; i++) {
            int64_t stride = view->strides[i];
            if (llabs(stride) < unit || llabs(stride) >= unit * extent) continue;
            if (stride % unit) return false;
            *(stride < 0 ? &lowest : &highest) += stride / unit * (view->shape.dims[i] - 1);
            result->strides[i] = stride / unit * r.axes[k].stride;
        }
        if (lowest < 0 || highest >= extent) return false;
    }
    return true;
}

static sd_layout broadcast_layout(const surd_value *value, const sd_shape *shape) {
    sd_layout own = sd_view_layout(value), layout = {.shape = *shape, .offset = own.offset};
    for (int i = 0; i < own.shape.rank; i++)
        layout.strides[shape->rank - own.shape.rank + i] = own.strides[i];
    return layout;
}

static bool keeps_last_axis(const sd_layout *view) {
    int64_t last = view->shape.rank - 1;
    while (last > 0 && view->shape.dims[last] == 1) last--;
    return last < 0 || llabs(view->strides[last]) <= 1;
}

static bool is_passable(const node_notes *notes, const surd_value *value, const sd_shape *shape) {
    const node_notes *own = &notes[value->node->id];
    return sd_kind(value) == SD_OP_MAP && sd_result_count(value->node->op) == 1 &&
           own->users == 1 && !own->is_stored && sd_shape_equal(value->shape, shape);
}

static bool is_in_memory(const node_notes *notes, const surd_value *base) {
    return !sd_is_computable(base) || notes[base->node->id].is_stored;
}

static bool is_repeated(const sd_node *node, int operand) {
    for (int i = 0; i < operand; i++)
        if (node->in[i] == node->in[operand]) return true;
    return false;
}

/* It must cause no large value to be stored, nor more than one to be read across its rows. */
static bool move_through_maps(node_notes *notes, const sd_node *view) {
    sd_layout layout = sd_view_layout(view->out), composed;
    const sd_shape *shape = view->in[0]->shape;
    if (!is_passable(notes, view->in[0], shape)) return false;
    const sd_node *passed[MOST_PASSED] = {view->in[0]->node};
    int count = 1, large = 0;
    for (int next = 0; next < count; next++) {
        for (int i = 0; i < passed[next]->inputs; i++) {
            surd_value *operand = passed[next]->in[i];
            if (is_repeated(passed[next], i)) continue;
            if (count < MOST_PASSED && is_passable(notes, operand, shape)) {
                passed[count++] = operand->node;
                continue;
            }
            sd_layout own = broadcast_layout(operand, shape);
            if (!compose(&layout, &own, &composed)) return false;
            if (2 * sd_shape_count(operand->shape) <= sd_shape_count(shape)) continue;
            if (!is_in_memory(notes, sd_view_base(operand))) return false;
            large += !keeps_last_axis(&composed);
        }
    }
    for (int i = 0; large <= 1 && i < count; i++) notes[passed[i]->id].view = view;
    return large <= 1;
}

static surd_value *transposed(surd_value *matrices) { return surd_swapaxes(matrices, -2, -1); }

static bool move_into_dot(node_notes *notes, const sd_node *view) {
    const surd_value *dot = view->in[0];
    sd_layout layout = sd_view_layout(view->out), swapped = sd_layout_dense(dot->shape), composed;
    if (notes[dot->node->id].users > 1 || sd_layout_is_dense(&layout)) return false;
    swapped.strides[sd_rank(dot) - 1] = dot->shape->dims[sd_rank(dot) - 2];
    swapped.strides[sd_rank(dot) - 2] = 1;
    if (!compose(&layout, &swapped, &composed) || !sd_layout_is_dense(&composed)) return false;
    notes[dot->node->id].view = view;
    return true;
}

/* Unlike sd_count_users, this counts a node once, however many of its operands are the same. */
static void note_uses(const sd_lowered *lowered, const bool *needed, node_notes *notes) {
    for (size_t id = 0; id < lowered->graph->nodes.count; id++) {
        const sd_node *node = lowered->graph->nodes.items[id];
        for (int i = 0; needed[id] && i < node->inputs; i++) {
            notes[node->in[i]->node->id].users += !is_repeated(node, i);
            /* An exchange cannot follow strides, so for that it is like a target. */
            if (sd_is_exchange(node) ? sd_is_whole(node->in[i]) : sd_stands_alone(node))
                notes[sd_view_base(node->in[i])->node->id].is_stored = true;
        }
    }
    for (size_t i = 0; i < lowered->targets.count; i++) {
        surd_value *value = lowered->targets.items[i].value;
        notes[value->node->id].users++;
        if (sd_is_whole(value)) notes[sd_view_base(value)->node->id].is_stored = true;
    }
}

static bool choose_moves(const surd_graph *graph, const bool *needed, node_notes *notes) {
    bool any = false;
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const sd_node *view = graph->nodes.items[id];
        if (!needed[id] || view->op->kind != SD_OP_VIEW || !sd_needs_memory(view->out) ||
            notes[view->in[0]->node->id].is_stored)
            continue;
        any |= (sd_kind(view->in[0]) == SD_OP_DOT ? move_into_dot : move_through_maps)(notes, view);
    }
    return any;
}

/* What `view` takes from the value, once that is broadcast to the shape that it views. */
static surd_value *take(const sd_node *view, surd_value *value) {
    if (!value) return NULL;
    const sd_shape *shape = view->in[0]->shape;
    sd_layout layout = sd_view_layout(view->out), own = broadcast_layout(value, shape), composed;
    if (compose(&layout, &own, &composed)) return sd_view(value, &composed);
    value = sd_broadcast(value, shape);
    return sd_view(sd_emit_on(&sd_op_copy, 1, &value, NULL), &layout);
}

static surd_value *rebuild_viewed(const node_notes *notes, const sd_node *node, surd_value **map) {
    const sd_node *view = notes[node->id].view;
    surd_value *in[SD_MAX_OPERANDS];
    for (int i = 0; i < node->inputs; i++) {
        surd_value *operand = map[node->in[i]->id];
        if (node->op->kind == SD_OP_DOT)
            in[1 - i] = transposed(operand);
        else
            in[i] = notes[node->in[i]->node->id].view == view ? operand : take(view, operand);
    }
    surd_value *value = sd_emit_on(node->op, node->inputs, in, &node->attrs);
    return node->op->kind == SD_OP_DOT ? take(view, transposed(value)) : value;
}

static surd_status rebuild(sd_lowered *lowered, const bool *needed, const node_notes *notes) {
    const surd_graph *old = lowered->graph;
    surd_value **map = sd_calloc((size_t)old->value_count, sizeof(surd_value *));
    surd_graph *graph = map ? sd_lowered_graph_new(old->ieee_gradients) : NULL;
    surd_status status = graph ? SURD_OK : SURD_E_MEMORY;
    for (size_t id = 0; status == SURD_OK && id < old->nodes.count; id++) {
        const sd_node *node = old->nodes.items[id];
        if (!needed[id]) continue;
        if (notes[id].view)
            map[node->out->id] = rebuild_viewed(notes, node, map);
        else if (node->op->kind == SD_OP_VIEW && notes[node->in[0]->node->id].view)
            map[node->out->id] = map[node->in[0]->id];
        else
            sd_rebuild_node(graph, node, map);
        status = sd_graph_status(graph);
    }
    if (status == SURD_OK)
        sd_replace_graph(lowered, graph, map);
    else
        surd_graph_free(graph);
    sd_free(map);
    return status;
}

surd_status sd_move_views(sd_lowered *lowered) {
    bool *needed = sd_needed_nodes(lowered);
    node_notes *notes = sd_calloc(lowered->graph->nodes.count, sizeof *notes);
    surd_status status = needed && notes ? SURD_OK : SURD_E_MEMORY;
    if (status == SURD_OK) {
        note_uses(lowered, needed, notes);
        if (choose_moves(lowered->graph, needed, notes)) status = rebuild(lowered, needed, notes);
    }
    sd_free(notes);
    sd_free(needed);
    return status;
}
