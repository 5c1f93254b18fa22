/* Attention, and rotary embeddings. */
#include "base/options.h"
#include "ops/layer.h"

#include <float.h>
#include <math.h>
#include <surd/indexing.h>

/* A softmax in which a row of only -inf gives zeros. Weights near the denormals become 0, which
 * keeps masked scores off exp's careful path. */
static surd_value *lower_weights(const sd_node *node) {
    surd_value *scores = node->in[0], *zero = sd_like(scores, 0), *one = sd_like(scores, 1);
    bool is_wide = scores->dtype == SURD_F64;
    sd_axes keys = sd_reduced_axes(node);
    surd_value *lowest = sd_like(scores, is_wide ? -DBL_MAX : -FLT_MAX);
    surd_value *shifted = surd_sub(scores, surd_maximum(sd_max_keep(scores, keys), lowest));
    surd_value *vanishes = surd_less(shifted, sd_like(scores, is_wide ? -690 : -70));
    surd_value *grown = surd_where(vanishes, zero, surd_exp(surd_where(vanishes, zero, shifted)));
    return surd_mul(grown, surd_reciprocal(surd_maximum(sd_sum_keep(grown, keys), one)));
}

static const sd_op attention_weights = {.info = {.name = "attention_weights"},
                                        .infer = sd_infer_same,
                                        .vjp = sd_softmax_vjp,
                                        .lower = lower_weights};

static bool check_operands(surd_value *const *in) {
    bool fits = sd_rank(in[0]) >= 2 && sd_rank(in[1]) >= 2 && sd_rank(in[2]) >= 2 &&
                !sd_dims_differ(sd_dim_from_end(in[0], 1), sd_dim_from_end(in[1], 1)) &&
                !sd_dims_differ(sd_dim_from_end(in[1], 2), sd_dim_from_end(in[2], 2));
    sd_shape batch = {0};
    for (int i = 0; fits && i < 3; i++) {
        sd_shape own = sd_shape_select(in[i]->shape, sd_first_axes(sd_rank(in[i]) - 2));
        fits = sd_broadcast_shapes(&sd_graph(in[0])->dims, &batch, &own);
    }
    if (!fits)
        sd_graph_fail(sd_graph(in[0]), SURD_E_SHAPE,
                      "attention: q, k and v have shapes %s, not (..., queries, depth), (..., "
                      "keys, depth) and (..., keys, width)",
                      sd_shapes_text(3, in).s);
    return fits;
}

/* Masks are added, so that the gradient passes through them for free. */
static surd_value *masked(surd_value *scores, surd_value *mask) {
    surd_graph *graph = sd_graph_of("attention", 2, (surd_value *[]){scores, mask});
    if (!graph) return NULL;
    if (sd_is_integer(mask->dtype))
        return sd_graph_fail(
            graph, SURD_E_TYPE,
            "attention: the mask is %s, but must hold bools or floats; try mask != 0",
            surd_dtype_name(mask->dtype));
    sd_shape shape = *scores->shape;
    if (!sd_broadcast_shapes(&graph->dims, &shape, mask->shape))
        return sd_graph_fail(graph, SURD_E_SHAPE,
                             "attention: the mask has shape %s, but the scores have shape %s",
                             sd_value_text(mask).s, sd_value_text(scores).s);
    if (mask->dtype != SURD_BOOL) return surd_add(scores, sd_cast(mask, scores->dtype));
    surd_value *zero = sd_like(scores, 0);
    return surd_add(scores, surd_where(mask, zero, sd_like(scores, -INFINITY)));
}

static surd_value *causal_mask(surd_value *scores, int64_t first_query) {
    if (!scores) return NULL;
    surd_graph *graph = sd_graph(scores);
    sd_dim queries = sd_dim_from_end(scores, 2), keys = sd_dim_from_end(scores, 1);
    surd_value *query =
        sd_reshape(sd_count_up(graph, queries, scores->dtype), &(sd_shape){2, {queries, 1}});
    query = surd_add(query, sd_like(scores, (double)first_query));
    return surd_less_equal(sd_count_up(graph, keys, scores->dtype), query);
}

static surd_value *attend(surd_value *const *in, const surd_attention_options *o,
                          int64_t first_query) {
    surd_value *scores = surd_mul(surd_matmul(in[0], in[1], false, true), o->scale);
    if (o->mask) scores = masked(scores, o->mask);
    if (o->causal) scores = masked(scores, causal_mask(scores, first_query));
    surd_value *weights =
        surd_dropout(sd_reduce_axes(&attention_weights, scores, 1, &(int){-1}, true), o->dropout);
    return surd_matmul(weights, in[2], false, false);
}

enum { MOST_BANDS = 8, SHORTEST_BAND = 64 };

/* Each band of queries leaves out the keys that none of them sees, which is up to half the work. */
static surd_value *attend_in_bands(surd_value *const *in, const surd_attention_options *o) {
    int64_t queries = sd_dim_from_end(in[0], 2);
    int64_t height = sd_ceil_div(queries, (int64_t)MOST_BANDS * SHORTEST_BAND) * SHORTEST_BAND;
    surd_value *bands[MOST_BANDS];
    size_t count = 0;
    for (int64_t first = 0; first < queries; first += height) {
        surd_value *seen[3];
        for (int i = 0; i < 3; i++)
            seen[i] = surd_slice_axis(in[i], -2, i ? 0 : first, first + height, 1);
        bands[count++] = attend(seen, o, first);
    }
    return surd_concat(count, bands, -2);
}

static bool suits_bands(surd_value *const *in, const surd_attention_options *o) {
    for (int i = 0; i < 3; i++)
        if (!sd_dim_is_known(sd_dim_from_end(in[i], 2))) return false;
    return o->causal && !o->mask && sd_dim_from_end(in[0], 2) / SHORTEST_BAND >= 2;
}

surd_value *surd_attention(surd_value *q, surd_value *k, surd_value *v,
                           const surd_attention_options *options) {
    surd_value *in[] = {q, k, v};
    surd_dtype dtype;
    surd_attention_options o;
    if (!sd_widen_operands("attention", 3, 3, in, &dtype) || !check_operands(in)) return NULL;
    surd_graph *graph = sd_graph(q);
    if (sd_read_options("attention", options, &o, sizeof o) != SURD_OK)
        return sd_graph_failed(graph);
    if (!sd_check_between(graph, "attention", "dropout", o.dropout, 0, 1)) return NULL;

    surd_value *scale =
        o.scale
            ? sd_expect_shape("attention", "scale", o.scale, &(sd_shape){0})
            : surd_rsqrt(surd_maximum(sd_cast(surd_size(q, -1), SURD_F64), surd_float(graph, 1)));
    o.scale = sd_cast(scale, in[0]->dtype);
    return sd_narrow(suits_bands(in, &o) ? attend_in_bands(in, &o) : attend(in, &o, 0), dtype);
}

static surd_value *build_attention(const sd_call *call) {
    surd_value *q = sd_arg_tensor(call, 0), *k = sd_arg_tensor(call, 1),
               *v = sd_arg_tensor(call, 2);
    surd_attention_options options = {.size = sizeof options};
    options.mask = sd_arg_optional(call, 3);
    options.causal = sd_arg_bool(call, 4);
    options.scale = sd_arg_optional(call, 5);
    options.dropout = sd_arg_real(call, 6);
    return surd_attention(q, k, v, &options);
}

static const sd_op attention = {
    .info = {"attention", "q, k, v, mask=None, causal=False, scale=None, dropout=0",
             "softmax(q @ k.mT * scale + mask) @ v. A query that may look nowhere gives zeros.", 1},
    .build = build_attention};

/* x as (..., 2, depth / 2), or with the param set as (..., depth / 2, 2). */
static surd_status infer_pairs(const sd_node *node, sd_type *type) {
    const surd_value *x = node->in[0];
    int rank = sd_rank(x), interleaved = node->attrs.param[0];
    if (rank < 2 || rank == SURD_MAX_RANK ||
        (sd_dim_is_known(sd_dim_from_end(x, 1)) && sd_dim_from_end(x, 1) % 2))
        return sd_fail(SURD_E_SHAPE,
                       "rotary: x has shape %s, not (..., length, depth) with an even depth and at "
                       "most 7 axes",
                       sd_value_text(x).s);
    *type = sd_type_of(x);
    type->shape.rank++;
    type->shape.dims[rank - interleaved] =
        sd_dim_apply(&node->graph->dims, SD_DIM_FLOOR_DIV, sd_dim_from_end(x, 1), 2);
    type->shape.dims[rank - !interleaved] = 2;
    return SURD_OK;
}

static const sd_op in_pairs = {.info = {.name = "in_pairs"},
                               .params = {"interleaved"},
                               .infer = infer_pairs,
                               .vjp = sd_reshape_vjp,
                               .lower = sd_lower_as_reshape};

/* (..., length, 1, pairs) or (..., length, pairs, 1). In float64, as late positions need the
 * digits. */
static surd_value *angles_for(surd_value *x, surd_value *positions, double base, int pair_axis) {
    surd_graph *graph = sd_graph(x);
    if (!positions) positions = sd_count_up(graph, sd_dim_from_end(x, 3), SURD_F64);
    if (!sd_graph_of("rotary", 2, (surd_value *[]){x, positions})) return NULL;
    sd_shape tokens = sd_shape_select(x->shape, sd_first_axes(sd_rank(x) - 2)), both = tokens;
    if (!sd_broadcast_shapes(&graph->dims, &both, positions->shape) ||
        sd_shapes_differ(&both, &tokens))
        return sd_graph_fail(graph, SURD_E_SHAPE,
                             "rotary: the positions have shape %s, which does not broadcast to %s",
                             sd_value_text(positions).s, sd_dims_text(&graph->dims, &tokens).s);
    sd_dim pairs = sd_dim_from_end(x, pair_axis == -1 ? 2 : 1);
    surd_value *index =
        surd_slice(sd_count_up(graph, pairs, SURD_F64), pair_axis == -1 ? ":, None" : ":");
    surd_value *share = surd_div(index, sd_size_of(graph, pairs));
    surd_value *rates = surd_pow(surd_float(graph, base), surd_neg(share));
    return surd_mul(surd_slice(sd_cast(positions, SURD_F64), "..., None, None"), rates);
}

surd_value *surd_rotary(surd_value *x, surd_value *positions, double base, bool interleaved) {
    surd_value *wide = x;
    surd_dtype dtype;
    if (!sd_widen_operands("rotary", 1, 1, &wide, &dtype) ||
        !sd_check_between(sd_graph(x), "rotary", "base", base, 1, INFINITY))
        return NULL;
    int axis = interleaved ? -1 : -2;
    surd_value *pairs = sd_emit_on(&in_pairs, 1, &wide, &(sd_attrs){.param = {interleaved}});
    if (!pairs) return NULL;
    surd_value *angles = angles_for(pairs, positions, base, axis);
    surd_value *signs =
        surd_constant(sd_graph(x), SURD_F64, -axis, (int64_t[]){2, 1}, (double[]){-1, 1});
    surd_value *sines = sd_cast(surd_mul(surd_sin(angles), signs), wide->dtype);
    surd_value *kept = surd_mul(pairs, sd_cast(surd_cos(angles), wide->dtype));
    surd_value *crossed = surd_mul(surd_flip(pairs, axis), sines);
    return sd_narrow(sd_reshape(surd_add(kept, crossed), x->shape), dtype);
}

static surd_value *build_rotary(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0), *positions = sd_arg_optional(call, 1);
    double base = sd_arg_real(call, 2);
    return surd_rotary(x, positions, base, sd_arg_bool(call, 3));
}

static const sd_op rotary = {.info = {"rotary", "x, positions=None, base=10000, interleaved=False",
                                      "The rotary position embedding of (..., length, depth).", 1},
                             .build = build_rotary};

const sd_op *const sd_attention_ops[] = {&attention, &rotary, NULL};
