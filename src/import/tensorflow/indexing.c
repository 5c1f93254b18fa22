/* Operators that take tensors of indices. */
#include "import/tensorflow/tensorflow.h"

#include <inttypes.h>

static surd_value *reshaped_to(surd_value *x, int count, surd_value *const *extents) {
    sd_sizes shape = {.count = count};
    memcpy((void *)shape.at, (const void *)extents, (size_t)count * sizeof(surd_value *));
    return sd_reshaped(x, &shape);
}

/* The first `shared` axes of x and of the indices go together. */
static surd_value *gather_in_batches(surd_value *x, surd_value *indices, int shared, int axis) {
    int rank = surd_value_rank(x), index_rank = surd_value_rank(indices);
    sd_sizes whole = {0}, wanted = {0}, result = {0};
    sd_tf_append_extents(&whole, x, 0, axis + 1);
    whole.at[whole.count++] = sd_extent_over(x, axis + 1, rank);
    sd_tf_append_extents(&wanted, indices, 0, shared);
    while (wanted.count < whole.count) wanted.at[wanted.count++] = surd_int(surd_value_graph(x), 1);
    wanted.at[axis] = sd_extent_over(indices, shared, index_rank);
    sd_tf_append_extents(&result, x, 0, axis);
    sd_tf_append_extents(&result, indices, shared, index_rank);
    sd_tf_append_extents(&result, x, axis + 1, rank);
    x = sd_reshaped(x, &whole);
    return sd_reshaped(surd_take_along_axis(x, sd_reshaped(indices, &wanted), axis), &result);
}

static surd_value *build_gather(sd_import_call *call) {
    surd_value *x = call->in[0], *indices = call->in[1];
    int axis = sd_operand(call, 2) ? sd_tf_axis(call, 2, surd_value_rank(x)) : 0;
    int64_t shared = sd_tf_int(call, "batch_dims", 0);
    if (shared < 0) shared += surd_value_rank(indices);
    if (shared < 0 || shared > axis || shared > surd_value_rank(indices))
        return sd_call_fail(call, SURD_E_SHAPE, "its batch_dims do not fit the axis %d", axis);
    return shared ? gather_in_batches(x, indices, (int)shared, axis) : surd_take(x, indices, axis);
}

/* How many axes each position in the last axis of `indices` has; 0 after a failure. */
static int depth_of(const sd_import_call *call, const surd_value *indices, const surd_value *x) {
    sd_tf_word(call, "bad_indices_policy", "", (const char *[]){"", "DEFAULT", "ERROR", NULL});
    int64_t depth = surd_value_dim(indices, -1);
    if (depth >= 1 && depth <= surd_value_rank(x)) return (int)depth;
    sd_call_fail(call, SURD_E_SHAPE, "indices of the shape %s are no positions in the shape %s",
                 surd_value_shape(indices), x ? surd_value_shape(x) : "");
    return 0;
}

static surd_value *at_positions(surd_value *x, surd_value *indices, int depth) {
    surd_arg index[SURD_MAX_RANK];
    for (int i = 0; i < depth; i++)
        index[i] = sd_value_arg(sd_picked(indices, surd_value_rank(indices) - 1, i));
    return SD_CALL_OP(surd_value_graph(x), "getitem", sd_value_arg(x),
                      sd_list_arg((size_t)depth, index));
}

static surd_value *build_gather_nd(sd_import_call *call) {
    return at_positions(call->in[0], call->in[1], depth_of(call, call->in[1], call->in[0]));
}

static surd_value *build_scatter_nd(sd_import_call *call) {
    surd_value *indices = call->in[0], *updates = call->in[1];
    surd_value *zeros = sd_tf_zeros_shaped(call, updates, 2);
    int depth = depth_of(call, indices, zeros);
    sd_sizes shape = sd_extents(zeros), flat = {1, {sd_extent_over(zeros, 0, depth)}};
    sd_tf_append_extents(&flat, zeros, depth, shape.count);
    surd_value *rows = reshaped_to(surd_arange(NULL, flat.at[0], NULL), depth, shape.at);
    rows = at_positions(rows, indices, depth);
    return sd_reshaped(surd_scatter_add(sd_reshaped(zeros, &flat), rows, updates, 0), &shape);
}

/* What has a negative segment is dropped. */
static surd_value *build_segment_sum(sd_import_call *call) {
    surd_value *x = call->in[0], *segments = call->in[1];
    int rank = surd_value_rank(x), outer = surd_value_rank(segments);
    if (!sd_tf_has_rank(call, 1, 0, rank)) return NULL;
    sd_sizes shape = {1, {sd_tf_size(call, 2)}};
    sd_tf_append_extents(&shape, x, outer, rank);
    surd_value *first = sd_scalar_like(segments, 0), *zero = sd_scalar_like(x, 0);
    x = surd_where(sd_with_axes(surd_less(segments, first), outer, rank - outer), zero, x);
    surd_value *zeros = sd_broadcasted(zero, &shape);
    return surd_scatter_add(zeros, surd_maximum(segments, first), x, 0);
}

/* An index that is out of range is off everywhere. */
static surd_value *build_one_hot(sd_import_call *call) {
    int rank = surd_value_rank(call->in[0]) + 1;
    int axis = sd_axis_among(call, sd_tf_int(call, "axis", -1), rank);
    if (!sd_tf_agree(call, 2, 4)) return NULL;
    surd_value *classes = sd_positions_along(sd_tf_size(call, 1), axis, rank);
    surd_value *is_on = surd_equal(sd_with_axes(call->in[0], axis, 1), classes);
    return surd_where(is_on, call->in[2], call->in[3]);
}

/* Unlike SelectV2, it takes a vector to choose whole rows. */
static surd_value *build_select(sd_import_call *call) {
    surd_value *condition = call->in[0];
    if (!sd_tf_agree(call, 1, 3)) return NULL;
    if (surd_value_rank(condition) == 1)
        condition = sd_with_axes(condition, 1, surd_value_rank(call->in[1]) - 1);
    return surd_where(condition, call->in[1], call->in[2]);
}

/* Short lists, from which gradient graphs compute their shapes and axes. */

enum { MOST_STITCHED = 1024 };

typedef struct {
    int64_t rows, length; /* of the parts together, and of the result */
    int64_t sources[MOST_STITCHED];
} stitching;

/* Gives one part with its indices as one axis. */
static surd_value *stitch(const sd_import_call *call, surd_value *indices, surd_value *part,
                          stitching *s) {
    int count = sd_length_of(call, indices, MOST_STITCHED);
    for (int i = 0; i < count; i++) {
        int64_t place = sd_number_in(call, indices, i);
        if (place < 0 || place >= MOST_STITCHED)
            return sd_call_fail(call, SURD_E_INDEX, "the index %" PRId64 " is not in 0 to %d",
                                place, MOST_STITCHED - 1);
        s->sources[place] = s->rows++;
        s->length = sd_max(s->length, place + 1);
    }
    sd_sizes shape = {1, {surd_int(call->graph, count)}};
    sd_tf_append_extents(&shape, part, surd_value_rank(indices), surd_value_rank(part));
    return sd_reshaped(part, &shape);
}

/* The last row that is sent to a place stays there. One that gets none is undefined. */
static surd_value *build_dynamic_stitch(sd_import_call *call) {
    size_t count = call->node->input_count / 2;
    if (call->node->input_count % 2)
        return sd_call_fail(call, SURD_E_FORMAT, "it needs indices for each of its parts");
    surd_value **parts = surd_internal_allocate(call->graph, count, sizeof(surd_value *));
    if (!parts || !sd_tf_agree(call, count, 2 * count)) return NULL;
    stitching s = {0};
    for (size_t i = 0; i < count; i++)
        parts[i] = stitch(call, call->in[i], call->in[count + i], &s);
    surd_value *rows = surd_concat(count, parts, 0);
    return surd_take(rows, surd_constant(call->graph, SURD_I64, 1, &s.length, s.sources), 0);
}

static surd_value *list_of(const sd_import_call *call, const sd_numbers *numbers) {
    return surd_constant(call->graph, SURD_I64, 1, (int64_t[]){numbers->count}, numbers->at);
}

static bool holds(const sd_numbers *numbers, int64_t number) {
    for (int i = 0; i < numbers->count; i++)
        if (numbers->at[i] == number) return true;
    return false;
}

static surd_value *build_list_diff(sd_import_call *call) {
    sd_numbers all = sd_numbers_in(call, call->in[0]), removed = sd_numbers_in(call, call->in[1]);
    sd_numbers kept = {0};
    for (int i = 0; i < all.count; i++)
        if (!holds(&removed, all.at[i])) kept.at[kept.count++] = i;
    surd_value *places = list_of(call, &kept);
    sd_give_result(call, 1, sd_in_dtype(places, sd_tf_dtype_in(call, "out_idx", SURD_I32)));
    return surd_take(call->in[0], places, 0);
}

/* A constant where that is possible, since it mostly goes on to decide a transpose. */
static surd_value *build_invert_permutation(sd_import_call *call) {
    surd_value *x = call->in[0];
    if (!sd_tf_has_rank(call, 0, 1, 1)) return NULL;
    int64_t length = surd_value_dim(x, 0), place;
    bool is_known = length >= 0 && length <= SD_LONGEST_LIST;
    sd_numbers inverse = {.count = is_known ? (int)length : 0};
    for (int i = 0; is_known && i < inverse.count; i++) {
        is_known = sd_try_number(call, x, i, &place) && place >= 0 && place < length;
        if (is_known) inverse.at[place] = i;
    }
    return sd_typed_like(is_known ? list_of(call, &inverse) : surd_argsort(x, 0, false), x);
}

const sd_import_rule sd_tf_indexing_rules[] = {
    {"DynamicStitch", build_dynamic_stitch, 2, SD_ANY_NUMBER, NULL},
    {"Gather", build_gather, 2, 2, NULL},
    {"GatherNd", build_gather_nd, 2, 2, NULL},
    {"GatherV2", build_gather, 3, 3, NULL},
    {"InvertPermutation", build_invert_permutation, 1, 1, NULL},
    {"ListDiff", build_list_diff, 2, 2, NULL},
    {"OneHot", build_one_hot, 4, 4, NULL},
    {"ScatterNd", build_scatter_nd, 3, 3, NULL},
    {"Select", build_select, 3, 3, NULL},
    {"UnsortedSegmentSum", build_segment_sum, 3, 3, NULL},
    {0},
};
