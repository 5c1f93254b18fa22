#include "draft.h"

#include "text.h"

static const index_item EVERYTHING = {.kind = RANGE, .step = 1};

static index_item any_range(draft *d, int size) {
    static const int steps[] = {1, 1, 1, 1, 1, 2, 2, 3, 7, -1, -1, -1, -2, -3};
    index_item item = {.kind = RANGE, .step = ONE_OF(&d->dice, steps)};
    /* Mostly a little off either end, so that something is left. */
    int64_t near = below(&d->dice, 1 + size / 3), far = size - below(&d->dice, 1 + size / 3);
    if (chance(&d->dice, 10)) near = between(&d->dice, -size - 2, size + 2);
    if (chance(&d->dice, 50) && far < size) far -= size;
    item.has_start = chance(&d->dice, 50);
    item.has_stop = chance(&d->dice, 50);
    item.start = item.step > 0 ? near : far;
    item.stop = item.step > 0 ? far : near;
    return item;
}

int add_slice(draft *d, int x) {
    if (x == NONE) return NONE;
    const form *f = &node_at(d, x)->form;
    node n = {.op = OP_SLICE, .in = {x}};
    int named = between(&d->dice, f->rank > 0, f->rank), axis = 0;
    int ellipsis = named == 0 || chance(&d->dice, 25) ? below(&d->dice, named + 1) : NONE;
    int new_axis = chance(&d->dice, 20) ? below(&d->dice, named + 1) : NONE;
    for (int i = 0; i <= named; i++) {
        if (i == new_axis) n.index[n.index_count++] = (index_item){.kind = NEW_AXIS};
        if (i == ellipsis) {
            n.index[n.index_count++] = (index_item){.kind = ELLIPSIS};
            axis += f->rank - named;
        }
        if (i == named) break;
        int size = (int)f->dims[axis++].at[0];
        index_item item = i < named - 1 && chance(&d->dice, 50) ? EVERYTHING : any_range(d, size);
        if (chance(&d->dice, 15))
            item = (index_item){.kind = POSITION,
                                .start = is_fixed(f->dims[axis - 1])
                                             ? between(&d->dice, -size, size - 1)
                                             : -below(&d->dice, 2)};
        n.index[n.index_count++] = item;
    }
    return add_node(d, n);
}

/* x[:, :, item], with `axis` colons. */
static int add_index_at(draft *d, int x, int axis, index_item item) {
    node n = {.op = OP_SLICE, .in = {x}, .index_count = axis + 1};
    for (int i = 0; i < axis; i++) n.index[i] = EVERYTHING;
    n.index[axis] = item;
    return add_node(d, n);
}

int add_new_axis(draft *d, int x, int axis) {
    return add_index_at(d, x, axis, (index_item){.kind = NEW_AXIS});
}

int add_reversal(draft *d, int x) {
    if (x == NONE) return NONE;
    int axis = below(&d->dice, node_at(d, x)->form.rank);
    return add_index_at(d, x, axis, (index_item){.kind = RANGE, .step = -1});
}

int add_transpose(draft *d, int x) {
    if (x == NONE) return NONE;
    int rank = node_at(d, x)->form.rank;
    node n = {.op = OP_TRANSPOSE, .in = {x}, .axis_count = rank};
    permutation(&d->dice, rank, n.axes);
    bool reverse = chance(&d->dice, 40);
    for (int i = 0; i < rank; i++)
        n.axes[i] = reverse ? rank - 1 - i : either_way(d, n.axes[i], rank);
    return add_node(d, n);
}

/* A random divisor of a fixed dimension; 1 for any other. */
static int64_t any_factor(draft *d, extent e) {
    if (!is_fixed(e) || e.at[0] < 2) return 1;
    int64_t factor = between(&d->dice, 2, e.at[0] < 60 ? (int)e.at[0] : 60);
    while (e.at[0] % factor) factor--;
    return factor;
}

/* Merges some neighbouring axes, splits others, and now and then scrambles the order. */
int add_reshape(draft *d, int x) {
    if (x == NONE) return NONE;
    const form *from = &node_at(d, x)->form;
    node n = {.op = OP_RESHAPE, .in = {x}, .free_axis = NONE};
    form *to = &n.form;
    int order[SURD_MAX_RANK];
    permutation(&d->dice, from->rank, order);
    bool scrambled = chance(&d->dice, 20);
    for (int axis = 0; axis < from->rank; axis++) {
        extent e = from->dims[scrambled ? order[axis] : axis];
        if (to->rank && (to->rank == SURD_MAX_RANK || chance(&d->dice, 45)))
            e = extent_product(e, to->dims[--to->rank]);
        if (to->rank + 1 < SURD_MAX_RANK && chance(&d->dice, 35)) {
            int64_t factor = any_factor(d, e);
            to->dims[to->rank++] = fixed(factor);
            if (factor > 1) e = fixed(e.at[0] / factor);
        }
        to->dims[to->rank++] = e;
    }
    if (from->rank == 0 && chance(&d->dice, 70)) to->dims[to->rank++] = fixed(1);
    for (int axis = 0; axis < to->rank; axis++) {
        if (can_spell(d->program, to->dims[axis])) continue;
        if (n.free_axis != NONE) return NONE;
        n.free_axis = axis;
    }
    if (n.free_axis == NONE && to->rank && chance(&d->dice, 35))
        n.free_axis = below(&d->dice, to->rank);
    return add_node(d, n);
}

int add_broadcast(draft *d, int x) {
    if (x == NONE) return NONE;
    const form *from = &node_at(d, x)->form, *first = &node_at(d, 0)->form;
    node n = {.op = OP_BROADCAST_TO, .in = {x}, .form = *first};
    int added = chance(&d->dice, 50) && !form_equal(from, first) ? add_node(d, n) : NONE;
    if (added != NONE) return added;
    n.form.rank = 0;
    if (from->rank < SURD_MAX_RANK && chance(&d->dice, 60))
        n.form.dims[n.form.rank++] = small_extent(d);
    for (int axis = 0; axis < from->rank; axis++)
        n.form.dims[n.form.rank++] = is_one(from->dims[axis]) ? small_extent(d) : from->dims[axis];
    for (int axis = 0; axis < n.form.rank; axis++)
        if (!can_spell(d->program, n.form.dims[axis])) return NONE;
    return add_node(d, n);
}
