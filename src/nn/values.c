/* Small helpers for building on a graph through the public API. */
#include "nn/nn.h"

surd_value *sd_nn_failed(surd_graph *graph) {
    if (surd_graph_error(graph))
        (void)surd_internal_graph_status(graph);
    else
        surd_internal_keep_error(graph);
    return NULL;
}

int sd_nn_dims(const surd_value *value, int64_t dims[SURD_MAX_RANK]) {
    int rank = surd_value_rank(value);
    for (int axis = 0; axis < rank; axis++) dims[axis] = surd_value_dim(value, axis);
    return rank;
}

surd_value *sd_nn_scalar(surd_graph *graph, surd_dtype dtype, double number) {
    return surd_astype(surd_float(graph, number), dtype);
}

surd_value *sd_nn_full(surd_value *like, surd_dtype dtype, double number) {
    int64_t dims[SURD_MAX_RANK];
    int rank = sd_nn_dims(like, dims);
    return surd_broadcast_to_sized(sd_nn_scalar(surd_value_graph(like), dtype, number), rank, dims);
}

surd_value *sd_nn_cast(surd_value *x, surd_dtype dtype) {
    return surd_value_dtype(x) == dtype ? x : surd_astype(x, dtype);
}

surd_value *sd_nn_scale(surd_value *x, double factor) {
    return factor == 1 ? x : surd_mul(x, surd_float(surd_value_graph(x), factor));
}

surd_value *sd_as_scalar(const char *what, surd_value *value) {
    if (!sd_nn_can_build(surd_value_graph(value))) return NULL;
    for (int axis = 0; axis < surd_value_rank(value); axis++) {
        if (surd_value_dim(value, axis) == 1) continue;
        const char *shape = surd_value_shape(value);
        if (shape)
            surd_internal_set_error(SURD_E_SHAPE,
                                    "%s must be a scalar, but has shape %s; take its mean or sum",
                                    what, shape);
        return sd_nn_failed(surd_value_graph(value));
    }
    return surd_value_rank(value) ? surd_reshape(value, "()") : value;
}

surd_status sd_find_ancestors(size_t count, surd_value *const *roots, sd_ancestors *ancestors) {
    *ancestors = (sd_ancestors){0};
    for (size_t i = 0; i < count; i++) {
        size_t id = surd_internal_inspect(roots[i]).id;
        if (id >= ancestors->count) ancestors->count = id + 1;
    }
    surd_value **by_id = ancestors->by_id = sd_calloc(ancestors->count, sizeof(surd_value *));
    if (!by_id) return SURD_E_MEMORY;
    for (size_t i = 0; i < count; i++) by_id[surd_internal_inspect(roots[i]).id] = roots[i];
    for (size_t id = ancestors->count; id-- > 0;) {
        if (!by_id[id]) continue;
        sd_value_info info = surd_internal_inspect(by_id[id]);
        for (int i = 0; i < info.operand_count; i++)
            by_id[surd_internal_inspect(info.operands[i]).id] = info.operands[i];
    }
    return SURD_OK;
}

bool sd_is_ancestor(const sd_ancestors *ancestors, const surd_value *value) {
    size_t id = surd_internal_inspect(value).id;
    return id < ancestors->count && ancestors->by_id[id];
}
