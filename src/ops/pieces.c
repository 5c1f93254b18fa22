/* Tensors that are put together from pieces: concat, pad, and the gradient of any number of slices.
 *
 * A node has few operands, so the pieces form a list, each with the one before as its operand. The
 * node that assembles them sees the whole list when it is lowered. Pieces that do not overlap
 * become a chain of pads, which share one buffer; only those that do overlap are added. */
#include "ops/indexing.h"

#include <stdlib.h>
#include <string.h>

/* Up to this size, clearing a whole buffer is as cheap as one more kernel. */
enum { KERNEL_ELEMENTS = 1 << 14 };

/* Indices from `low` on in steps of `step`, up to and without `end`. */
typedef struct {
    int64_t low[SURD_MAX_RANK], end[SURD_MAX_RANK], step[SURD_MAX_RANK];
} box;

typedef struct piece {
    box box;
    sd_layout layout; /* in the whole */
    surd_value *part;
    int place; /* in the list, from 1 */
    const struct piece *before;
} piece;

static const sd_op pad = {.info = {.name = "pad"}, .kind = SD_OP_PAD, .infer = sd_infer_window};

static surd_value *emit_pad(const sd_shape *whole, const piece *p, surd_value *before,
                            sd_attrs attrs) {
    sd_window window = {.shape = *whole, .start = {p->layout.offset}};
    memcpy(window.step, p->layout.strides, sizeof window.step);
    attrs.window = &window;
    return sd_emit_on(&pad, before ? 2 : 1, (surd_value *[]){p->part, before}, &attrs);
}

/* A piece's node, whose value is its own part amid zeros. A part of a concat is checked against the
 * whole: data is then the operator's name, and the param its axis. */

static surd_status infer_piece(const sd_node *node, sd_type *type) {
    const sd_shape *whole = &node->attrs.window->shape;
    const surd_value *part = node->in[0];
    for (int i = 0; node->attrs.data && i < sd_rank(part); i++)
        if (i != node->attrs.param[0] && sd_dims_differ(part->shape->dims[i], whole->dims[i]))
            return sd_fail(SURD_E_SHAPE, "%s: a part of shape %s does not fit a result of shape %s",
                           (const char *)node->attrs.data, sd_value_text(part).s,
                           sd_dims_text(&node->graph->dims, whole).s);
    return sd_infer_window(node, type);
}

/* A slice and a piece undo each other: the same starts and steps, towards the operand's shape. */
static void piece_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    sd_window window = *y->node->attrs.window;
    window.shape = *y->node->in[0]->shape;
    dx[0] = sd_emit_on(&sd_op_slice, 1, &dy, &(sd_attrs){.window = &window});
    dx[1] = dy;
}

static const piece *list_of(const surd_value *lowered) {
    return sd_kind(lowered) == SD_OP_PAD ? lowered->node->attrs.data : NULL;
}

static piece piece_at(surd_value *part, const sd_shape *shape, const sd_window *window) {
    sd_layout whole = sd_layout_dense(&window->shape);
    piece p = {.layout = sd_window_layout(window, shape, &whole), .part = part};
    for (int i = 0; i < shape->rank; i++) {
        int64_t step = shape->dims[i] > 1 ? window->step[i] : 1;
        int64_t last = window->start[i] + step * (shape->dims[i] - 1);
        p.box.low[i] = sd_min(window->start[i], last);
        p.box.end[i] = sd_max(window->start[i], last) + 1;
        p.box.step[i] = llabs(step);
    }
    return p;
}

/* The pad that this gives carries the list, and is not computed if only that is used. */
static surd_value *lower_piece(const sd_node *node) {
    surd_value *part = node->in[0], *before = node->inputs > 1 ? node->in[1] : NULL;
    if (sd_shape_count(part->shape) == 0) return before ? before : sd_like(part, 0);
    piece p = piece_at(part, part->shape, node->attrs.window);
    p.before = before ? list_of(before) : NULL;
    p.place = p.before ? p.before->place + 1 : 1;
    const piece *kept = sd_arena_copy(&node->graph->arena, &p, 1, sizeof p);
    if (!kept) return sd_graph_failed(node->graph);
    return emit_pad(&node->attrs.window->shape, kept, NULL,
                    (sd_attrs){.param = {true}, .data = kept});
}

static const sd_op piece_op = {.info = {.name = "piece"},
                               .infer = infer_piece,
                               .vjp = piece_vjp,
                               .lower = lower_piece,
                               .axis_role = sd_window_role};

surd_value *sd_joined_piece(const char *call, int axis, surd_value *part, const sd_window *window,
                            surd_value *list) {
    sd_attrs attrs = {.param = {axis}, .window = window, .data = call};
    return sd_emit_on(&piece_op, list ? 2 : 1, (surd_value *[]){part, list}, &attrs);
}

surd_value *sd_piece(surd_value *part, const sd_window *window) {
    return sd_joined_piece(NULL, 0, part, window, NULL);
}

bool sd_is_piece(const surd_value *value) { return value && value->node->op == &piece_op; }

surd_value *sd_add_piece(surd_value *list, surd_value *lone) {
    return list ? sd_joined_piece(NULL, 0, lone->node->in[0], lone->node->attrs.window, list)
                : lone;
}

/* Sorting the pieces into layers. */

typedef struct {
    const sd_shape *whole;
    surd_value *fill;
    piece *pieces; /* those that have no layer yet */
    size_t count;
    piece *layer; /* has room for its gaps too */
    size_t layer_count;
    box hull; /* of the layer */
} assembly;

static int compare_pieces(const void *left, const void *right) {
    const piece *a = left, *b = right;
    const int64_t *lists[][2] = {
        {a->box.low, b->box.low}, {a->box.end, b->box.end}, {a->layout.strides, b->layout.strides}};
    for (size_t list = 0; list < SD_COUNT(lists); list++)
        for (int i = 0; i < SURD_MAX_RANK; i++)
            if (lists[list][0][i] != lists[list][1][i])
                return lists[list][0][i] < lists[list][1][i] ? -1 : 1;
    return a->place - b->place;
}

/* The sum of 16-bit floats stays in float32. */
static surd_value *add_terms(surd_value *total, surd_value *term) {
    return total && term ? surd_add(sd_widen(total, total->dtype), term) : term;
}

static void add_coincident(assembly *a) {
    size_t kept = 0;
    for (size_t i = 0; i < a->count; i++) {
        piece *last = &a->pieces[kept ? kept - 1 : 0];
        if (kept && memcmp(&last->layout, &a->pieces[i].layout, sizeof last->layout) == 0)
            last->part = add_terms(last->part, a->pieces[i].part);
        else
            a->pieces[kept++] = a->pieces[i];
    }
    a->count = kept;
}

static bool are_apart(int64_t rank, const box *a, const box *b) {
    for (int i = 0; i < rank; i++)
        if (a->end[i] <= b->low[i] || b->end[i] <= a->low[i] ||
            (a->step[i] == b->step[i] && (a->low[i] - b->low[i]) % a->step[i]))
            return true;
    return false;
}

static bool fits_layer(const assembly *a, const box *b) {
    if (a->layer_count == 0 || are_apart(a->whole->rank, &a->hull, b)) return true;
    for (size_t i = a->layer_count; i-- > 0;)
        if (!are_apart(a->whole->rank, &a->layer[i].box, b)) return false;
    return true;
}

static void take_layer(assembly *a) {
    size_t left = a->layer_count = 0;
    a->hull = a->pieces[0].box;
    for (size_t i = 0; i < a->count; i++) {
        const piece *p = &a->pieces[i];
        if (!fits_layer(a, &p->box)) {
            a->pieces[left++] = *p;
            continue;
        }
        a->layer[a->layer_count++] = *p;
        for (int axis = 0; axis < a->whole->rank; axis++) {
            a->hull.low[axis] = sd_min(a->hull.low[axis], p->box.low[axis]);
            a->hull.end[axis] = sd_max(a->hull.end[axis], p->box.end[axis]);
            a->hull.step[axis] = 1;
        }
    }
    a->count = left;
}

/* Filling a layer's gaps. */

/* Adds the box, with another range on one axis, as a piece that has no part yet. */
static void add_gap(assembly *a, box b, int axis, int64_t low, int64_t end) {
    if (low == end) return;
    b.low[axis] = low, b.end[axis] = end;
    sd_window window = {.shape = *a->whole};
    sd_shape shape = {.rank = a->whole->rank};
    for (int i = 0; i < shape.rank; i++)
        window.start[i] = b.low[i], window.step[i] = 1, shape.dims[i] = b.end[i] - b.low[i];
    a->layer[a->layer_count++] = piece_at(NULL, &shape, &window);
}

/* False unless the pieces are solid, and stand in one row. */
static bool add_gaps(assembly *a) {
    size_t count = a->layer_count;
    sd_axes row = 0;
    for (size_t i = 0; i < count; i++) {
        const box *b = &a->layer[i].box;
        for (int axis = 0; axis < a->whole->rank; axis++) {
            if (b->step[axis] > 1) return false;
            if (b->low[axis] != a->hull.low[axis] || b->end[axis] != a->hull.end[axis])
                row |= sd_axis(axis);
        }
    }
    if (row & (row - 1)) return false;
    for (size_t i = 1; i < count; i++) {
        int axis = __builtin_ctz(row);
        add_gap(a, a->hull, axis, a->layer[i - 1].box.end[axis], a->layer[i].box.low[axis]);
    }
    box frame = a->hull;
    for (int axis = (int)a->whole->rank - 1; axis >= 0; axis--) {
        add_gap(a, frame, axis, 0, frame.low[axis]);
        add_gap(a, frame, axis, frame.end[axis], a->whole->dims[axis]);
        frame.low[axis] = 0, frame.end[axis] = a->whole->dims[axis];
    }
    return true;
}

/* Makes pieces of the gaps, or else returns false to have the buffer cleared first. Only a single
 * solid piece comes with a fill other than +0. */
static bool cover_whole(assembly *a) {
    static const uint64_t zero = 0;
    size_t count = a->layer_count;
    int64_t covered = 0, total = sd_shape_count(a->whole);
    for (size_t i = 0; i < count; i++) covered += sd_shape_count(&a->layer[i].layout.shape);
    if (covered == total) return true;
    if (!add_gaps(a)) return false;
    const void *fill = sd_uniform_element(a->fill);
    int64_t gaps = (int64_t)(a->layer_count - count);
    bool pays = gaps == 1 || (total >= gaps * KERNEL_ELEMENTS && covered >= total / 4);
    if (!pays && fill && memcmp(fill, &zero, surd_dtype_size(a->fill->dtype)) == 0) {
        a->layer_count = count;
        return false;
    }
    for (size_t i = count; i < a->layer_count; i++)
        a->layer[i].part = sd_broadcast(a->fill, &a->layer[i].layout.shape);
    return true;
}

/* Building a layer. */

/* A reshape would have its operand stored first, so the place in the whole is reshaped instead. */
static void undo_reshape(piece *p) {
    surd_value *base = sd_view_base(p->part);
    sd_layout view = sd_view_layout(p->part), reshaped;
    if (sd_kind(base) != SD_OP_MAP || !sd_layout_is_dense(&view) ||
        sd_shape_count(base->shape) != sd_shape_count(&view.shape) ||
        !sd_layout_reshape(&p->layout, base->shape, &reshaped))
        return;
    p->part = base;
    p->layout = reshaped;
}

/* A piece that is the whole is at most flipped, and a flip undoes itself. */
static surd_value *flipped_back(const piece *p) {
    sd_window window = {.shape = p->layout.shape};
    for (int i = 0; i < window.shape.rank; i++) {
        window.step[i] = p->layout.strides[i] < 0 ? -1 : 1;
        window.start[i] = p->layout.strides[i] < 0 ? window.shape.dims[i] - 1 : 0;
    }
    return sd_emit_on(&sd_op_slice, 1, &p->part, &(sd_attrs){.window = &window});
}

/* The first pad's settings describe the entire chain. So equal chains are merged, and no others
 * have a pad in common. */
static surd_value *chain_pads(assembly *a, bool clears) {
    struct link {
        int64_t part;
        sd_layout layout;
    } *links = sd_calloc(a->layer_count, sizeof *links);
    if (!links) return sd_graph_failed(sd_graph(a->fill));
    for (size_t i = 0; i < a->layer_count; i++) {
        undo_reshape(&a->layer[i]);
        links[i] = (struct link){a->layer[i].part->id, a->layer[i].layout};
    }
    sd_attrs first = {
        .param = {clears}, .settings = links, .settings_size = a->layer_count * sizeof *links};
    surd_value *chain = emit_pad(a->whole, &a->layer[0], NULL, first);
    for (size_t i = 1; chain && i < a->layer_count; i++)
        chain = emit_pad(a->whole, &a->layer[i], chain, (sd_attrs){.param = {clears}});
    sd_free(links);
    return chain;
}

static surd_value *build_layer(assembly *a) {
    take_layer(a);
    for (size_t i = 0; i < a->layer_count; i++)
        a->layer[i].part = sd_cast(a->layer[i].part, a->fill->dtype);
    bool is_covered = cover_whole(a);
    if (sd_graph(a->fill)->status != SURD_OK) return NULL;
    return is_covered && a->layer_count == 1 ? flipped_back(a->layer) : chain_pads(a, !is_covered);
}

/* The operands are the list, and a scalar for where no piece lies. */
static surd_value *lower_assembly(const sd_node *node) {
    const piece *list = list_of(node->in[0]);
    if (!list) return node->in[1];
    assembly a = {.whole = node->in[0]->shape, .fill = node->in[1], .count = (size_t)list->place};
    a.pieces = sd_calloc(3 * a.count + 2 * (size_t)SURD_MAX_RANK, sizeof *a.pieces);
    if (!a.pieces) return sd_graph_failed(node->graph);
    a.layer = a.pieces + a.count;
    for (; list; list = list->before) a.pieces[list->place - 1] = *list;
    qsort(a.pieces, a.count, sizeof *a.pieces, compare_pieces);
    add_coincident(&a);
    surd_value *total = NULL;
    while (a.count && node->graph->status == SURD_OK) total = add_terms(total, build_layer(&a));
    sd_free(a.pieces);
    return sd_cast(total, a.fill->dtype);
}

/* The fill can depend on something only in a pad, which has one piece. */
static void assembly_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    const sd_node *last = y->node->in[0]->node;
    dx[0] = dy;
    if (sd_kind(y->node->in[1]) == SD_OP_CONSTANT) return;
    surd_value *ones = sd_cast(sd_full_like(last->in[0], 1), SURD_BOOL);
    surd_value *inside = sd_assemble(sd_piece(ones, last->attrs.window), NULL);
    dx[1] = surd_sum_all(surd_where(inside, sd_like(dy, 0), dy));
}

static const sd_op assemble = {.info = {.name = "assemble"},
                               .infer = sd_infer_same,
                               .vjp = assembly_vjp,
                               .lower = lower_assembly,
                               .axis_role = sd_broadcast_role};

surd_value *sd_assemble(surd_value *list, surd_value *fill) {
    return sd_emit_on(&assemble, 2, (surd_value *[]){list, fill ? fill : sd_like(list, 0)}, NULL);
}

bool sd_is_assembly(const surd_value *value) { return value->node->op == &assemble; }
