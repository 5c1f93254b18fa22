/* ONNX's gathers and scatters. Where several axes are indexed, they are flattened into one. */
#include "import/onnx/onnx.h"

static surd_value *flat(surd_value *x) {
    return sd_reshaped(x, &(sd_sizes){1, {surd_size_all(x)}});
}

/* A constant index gives a view, and no copy. */
static surd_value *build_gather(sd_import_call *call) {
    surd_value *x = call->in[0], *indices = call->in[1];
    int axis = sd_onnx_axis(call, 0, surd_value_rank(x));
    if (surd_value_rank(indices) == 0 && surd_internal_inspect(indices).is_constant)
        return sd_picked(x, axis, sd_number_in(call, indices, 0));
    return surd_take(x, indices, axis);
}

static int axis_of_elements(const sd_import_call *call) {
    if (surd_value_rank(call->in[0]) != surd_value_rank(call->in[1]))
        sd_call_fail(call, SURD_E_SHAPE, "the indices %s need as many axes as the data %s",
                     surd_value_shape(call->in[1]), surd_value_shape(call->in[0]));
    return sd_onnx_axis(call, 0, surd_value_rank(call->in[0]));
}

/* On the other axes, the indices may cover only a corner of x. */
static surd_value *build_gather_elements(sd_import_call *call) {
    surd_value *x = call->in[0], *indices = call->in[1];
    int axis = axis_of_elements(call);
    sd_sizes shape = sd_extents(indices);
    for (int i = 0; i < shape.count; i++)
        if (i != axis) x = sd_sliced(x, i, NULL, shape.at[i], 1);
    return surd_take_along_axis(x, indices, axis);
}

/* Adds an axis of x to flat positions. Looking the indices up checks them, and makes them positive.
 */
static surd_value *descended(surd_value *at, surd_value *x, int axis, surd_value *indices) {
    surd_value *extent = surd_size(x, axis);
    surd_value *along = surd_take(surd_arange(NULL, extent, NULL), indices, 0);
    return at ? surd_add(surd_mul(at, extent), along) : along;
}

/* The positions that tuples of indices name, among the first `*depth` axes of the data. */
static surd_value *positions_of_tuples(const sd_import_call *call, int64_t batch_axes, int *depth) {
    surd_value *x = call->in[0], *tuples = call->in[1], *at = NULL;
    int last = surd_value_rank(tuples) - 1;
    int64_t length = surd_value_dim(tuples, -1);
    *depth = 0;
    if (batch_axes < 0 || batch_axes > last || length < 1 ||
        batch_axes + length > surd_value_rank(x))
        return sd_call_fail(call, SURD_E_SHAPE, "the indices %s do not fit the data %s",
                            surd_value_shape(tuples), surd_value_shape(x));
    for (; *depth < batch_axes; ++*depth)
        at = descended(at, x, *depth, sd_positions_along(surd_size(tuples, *depth), *depth, last));
    for (int i = 0; i < length; i++) at = descended(at, x, (*depth)++, sd_picked(tuples, last, i));
    return at;
}

/* With the first axes made one. */
static surd_value *as_rows(surd_value *x, int depth) {
    sd_sizes shape = {1, {sd_extent_over(x, 0, depth)}};
    for (int axis = depth; axis < surd_value_rank(x); axis++)
        shape.at[shape.count++] = surd_size(x, axis);
    return sd_reshaped(x, &shape);
}

static surd_value *build_gather_nd(sd_import_call *call) {
    int depth;
    surd_value *at = positions_of_tuples(call, sd_onnx_int(call, "batch_dims", 0), &depth);
    return surd_take(as_rows(call->in[0], depth), at, 0);
}

/* The core only adds, so the other scatters sort their updates by position. Each position then gets
 * the last update of its run. */

typedef enum { REPLACE, ADD, MULTIPLY, GREATEST, LEAST } reduction;

/* A vector moved by some places, to the right if they are positive. */
static surd_value *shifted(surd_value *x, int64_t places, double fill) {
    int64_t before = sd_max(places, 0), after = sd_max(-places, 0);
    surd_value *padded = surd_pad(x, &before, &after, SURD_PAD_CONSTANT, sd_scalar_like(x, fill));
    return surd_slice_axis(padded, 0, after, places > 0 ? -places : INT64_MAX, 1);
}

/* Running products within each run, over spans that double. */
static surd_value *products_of_runs(const sd_import_call *call, surd_value *at, surd_value *terms) {
    int64_t count = surd_value_dim(at, 0);
    if (count < 0)
        return sd_call_fail(call, SURD_E_SHAPE, "products need a fixed shape of indices");
    for (int64_t span = 1; span < count; span *= 2) {
        surd_value *is_same_run = surd_equal(at, shifted(at, span, -1));
        terms = surd_where(is_same_run, surd_mul(terms, shifted(terms, span, 1)), terms);
    }
    return terms;
}

/* For each of x's rows, the place from 1 of the last of the sorted positions that names it, or 0.
 */
static surd_value *last_of_runs(surd_value *x, surd_value *at) {
    surd_value *zero = sd_scalar_like(at, 0), *one = sd_scalar_like(at, 1);
    surd_value *places = surd_add(surd_arange(NULL, surd_size(at, 0), NULL), one);
    places = surd_where(surd_equal(at, shifted(at, -1, -1)), zero, places);
    return surd_scatter_add(sd_broadcasted(zero, &(sd_sizes){1, {surd_size(x, 0)}}), at, places, 0);
}

/* `at` is a vector of rows of x, and has a row of `updates` for each. Only to replace or to add may
 * a row be more than one element. */
static surd_value *scattered(const sd_import_call *call, surd_value *x, surd_value *at,
                             surd_value *updates, reduction how) {
    if (how == ADD) return surd_scatter_add(x, at, updates, 0);
    if (how == GREATEST || how == LEAST) {
        surd_value *by_value = surd_argsort(updates, 0, how == LEAST);
        at = surd_take(at, by_value, 0);
        updates = surd_take(updates, by_value, 0);
    }
    surd_value *order = surd_argsort(at, 0, false);
    at = surd_take(at, order, 0);
    updates = surd_take(updates, order, 0);
    if (how == MULTIPLY) updates = products_of_runs(call, at, updates);

    surd_value *last = last_of_runs(x, at);
    surd_value *padded =
        surd_pad(updates, (int64_t[SURD_MAX_RANK]){1}, NULL, SURD_PAD_CONSTANT, NULL);
    surd_value *fresh = surd_take(padded, last, 0);
    if (how == MULTIPLY) fresh = surd_mul(x, fresh);
    if (how == GREATEST || how == LEAST)
        fresh = (how == GREATEST ? surd_maximum : surd_minimum)(x, fresh);
    return surd_where(sd_with_axes(last, 1, surd_value_rank(x) - 1), fresh, x);
}

static reduction reduction_of(const sd_import_call *call) {
    static const char *const words[] = {"none", "add", "mul", "max", "min", NULL};
    return (reduction)sd_onnx_word(call, "reduction", words);
}

static surd_value *scattered_elements(const sd_import_call *call, surd_value *at, reduction how) {
    surd_value *x = flat(call->in[0]), *updates = flat(call->in[2]);
    sd_sizes shape = sd_extents(call->in[0]), count = sd_extents(updates);
    return sd_reshaped(scattered(call, x, sd_reshaped(at, &count), updates, how), &shape);
}

static surd_value *build_scatter_elements(sd_import_call *call) {
    surd_value *x = call->in[0], *indices = call->in[1], *at = NULL;
    int axis = axis_of_elements(call), rank = surd_value_rank(x);
    for (int i = 0; i < rank; i++)
        at = descended(at, x, i,
                       i == axis ? indices : sd_positions_along(surd_size(indices, i), i, rank));
    return scattered_elements(call, at, reduction_of(call));
}

static surd_value *build_scatter_nd(sd_import_call *call) {
    int depth;
    surd_value *x = call->in[0], *at = flat(positions_of_tuples(call, 0, &depth));
    reduction how = reduction_of(call);
    if (how != REPLACE && how != ADD) {
        surd_value *width = sd_extent_over(x, depth, surd_value_rank(x));
        at = surd_mul(sd_with_axes(at, 1, 1), width);
        return scattered_elements(call, surd_add(at, surd_arange(NULL, width, NULL)), how);
    }
    surd_value *rows = as_rows(x, depth);
    sd_sizes shape = sd_extents(x), of_updates = sd_extents(rows);
    of_updates.at[0] = surd_size(at, 0);
    return sd_reshaped(scattered(call, rows, at, sd_reshaped(call->in[2], &of_updates), how),
                       &shape);
}

const sd_import_rule sd_onnx_indexing_rules[] = {
    {"Gather", build_gather, 2, 2, NULL},
    {"GatherElements", build_gather_elements, 2, 2, NULL},
    {"GatherND", build_gather_nd, 2, 2, NULL},
    {"Scatter", build_scatter_elements, 3, 3, NULL},
    {"ScatterElements", build_scatter_elements, 3, 3, NULL},
    {"ScatterND", build_scatter_nd, 3, 3, NULL},
    {0},
};
