/* NumPy's advanced indexing. Several tensors of indices become one, on their axes merged. */
#include "ops/indexing.h"

static surd_status check_subscripts(const surd_value *x, const sd_subscripts *s) {
    sd_shape shape = {0};
    for (int i = 0; i < s->count; i++) {
        if (s->indices[i]->dtype == SURD_BOOL)
            return sd_fail(SURD_E_TYPE, "getitem: bools cannot be an index, since the result's "
                                        "shape would depend on them; use where");
        if (!sd_broadcast_shapes(&sd_graph(x)->dims, &shape, s->indices[i]->shape))
            return sd_fail(SURD_E_SHAPE, "getitem: the indices' shapes %s do not broadcast",
                           sd_shapes_text(s->count, s->indices).s);
    }
    return SURD_OK;
}

/* x with the indexed axes as one, at `place`. */
static surd_value *merge_axes(surd_value *x, const sd_subscripts *s, int place) {
    if (s->count == 1 && s->axes[0] == place) return x;
    sd_axes indexed = 0;
    for (int i = 0; i < s->count; i++) indexed |= sd_axis(s->axes[i]);
    int64_t order[SURD_MAX_RANK] = {0};
    sd_shape merged = {0};
    for (int axis = 0, used = 0; axis < sd_rank(x); axis++) {
        if (axis == place) {
            for (int i = 0; i < s->count; i++) order[used++] = s->axes[i];
            merged.dims[merged.rank++] = sd_dim_product(&sd_graph(x)->dims, x->shape, indexed);
        }
        if (sd_has_axis(indexed, axis)) continue;
        order[used++] = axis;
        merged.dims[merged.rank++] = x->shape->dims[axis];
    }
    return sd_reshape(sd_permute(x, order), &merged);
}

surd_value *sd_subscript(surd_value *x, const sd_subscripts *s) {
    if (!x || !s->count) return x;
    surd_graph *graph = sd_graph_of("getitem", s->count, s->indices);
    if (!graph) return NULL;
    if (check_subscripts(x, s) != SURD_OK) return sd_graph_failed(graph);
    surd_value *flat = NULL;
    for (int i = 0; i < s->count; i++) {
        sd_dim dim = x->shape->dims[s->axes[i]];
        surd_value *index = sd_checked_indices("getitem", s->indices[i], dim, true);
        if (i == 0) {
            /* A negative one still counts from the end, once it is scaled. */
            flat = index;
            continue;
        }
        surd_value *extent = sd_size_of(graph, dim),
                   *is_negative = surd_less(index, sd_like(index, 0));
        index = surd_where(is_negative, surd_add(index, extent), index);
        flat = surd_add(surd_mul(flat, extent), index);
    }
    int place = s->are_apart ? 0 : s->axes[0];
    return sd_take(merge_axes(x, s, place), flat, place);
}
