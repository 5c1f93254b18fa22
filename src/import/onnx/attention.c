/* ONNX's Attention and RotaryEmbedding. Both take (batch, heads, length, depth), or
 * (batch, length, heads * depth). */
#include "import/onnx/onnx.h"

#include <math.h>
#include <surd/layers.h>

enum { BATCH, HEADS, LENGTH, DEPTH };

static surd_value *in_heads(const sd_import_call *call, surd_value *x, const char *attribute) {
    if (surd_value_rank(x) == 4) return x;
    int64_t count = sd_onnx_int(call, attribute, 0);
    if (surd_value_rank(x) != 3 || count < 1)
        return sd_call_fail(call, SURD_E_SHAPE, "the shape %s needs four axes, or three and a %s",
                            surd_value_shape(x), attribute);
    sd_sizes old = sd_extents(x);
    surd_value *heads = surd_int(call->graph, count), *depth = surd_floor_div(old.at[2], heads);
    x = sd_reshaped(x, &(sd_sizes){4, {old.at[0], old.at[1], heads, depth}});
    return sd_axis_moved(x, LENGTH, HEADS);
}

static surd_value *laid_out_like(surd_value *y, const surd_value *x) {
    if (surd_value_rank(x) == 4) return y;
    sd_sizes old = sd_extents(y);
    surd_value *width = surd_mul(old.at[HEADS], old.at[DEPTH]);
    return sd_reshaped(sd_axis_moved(y, HEADS, LENGTH),
                       &(sd_sizes){3, {old.at[BATCH], old.at[LENGTH], width}});
}

enum { Q, K, V, MASK, PAST_KEYS, PAST_VALUES, KEY_COUNTS };

/* Keys or values: after the past ones, and repeated for the queries' heads that share them. */
static surd_value *remembered(const sd_import_call *call, size_t which, surd_value *q) {
    surd_value *x = in_heads(call, call->in[which], "kv_num_heads");
    surd_value *past = sd_operand(call, which - K + PAST_KEYS);
    if (past) x = surd_concat(2, (surd_value *[]){past, x}, LENGTH);
    sd_give_result(call, which, x);
    surd_value *heads = surd_size(q, HEADS);
    surd_value *sharing = sd_size_in(call, surd_floor_div(heads, surd_size(x, HEADS)), 0);
    int64_t count;
    if (sd_try_number(call, sharing, 0, &count) && count == 1) return x;
    return sd_repeated(x, HEADS, sharing, true);
}

static surd_value *hidden_unless(surd_value *is_seen, surd_value *bias, const surd_value *q) {
    if (!bias) bias = sd_scalar_like(q, 0);
    return surd_where(is_seen, bias, sd_scalar_like(q, -INFINITY));
}

/* The mask as floats. It may leave out the last keys. */
static surd_value *given_bias(const sd_import_call *call, surd_value *q, surd_value *keys) {
    surd_value *mask = sd_operand(call, MASK);
    if (!mask) return NULL;
    mask =
        surd_value_dtype(mask) == SURD_BOOL ? hidden_unless(mask, NULL, q) : sd_typed_like(mask, q);
    int64_t lacking[SURD_MAX_RANK] = {0}, *last = &lacking[sd_max(surd_value_rank(mask), 1) - 1];
    if (!sd_try_number(call, surd_sub(keys, surd_size(mask, -1)), 0, last) || *last <= 0)
        return mask;
    return surd_pad(mask, NULL, lacking, SURD_PAD_CONSTANT, sd_scalar_like(q, -INFINITY));
}

/* What is added to the scores; NULL for nothing. */
static surd_value *bias_of(const sd_import_call *call, surd_value *q, surd_value *k,
                           bool is_causal) {
    surd_value *count = surd_size(k, LENGTH), *bias = given_bias(call, q, count);
    surd_value *keys = surd_arange(NULL, count, NULL), *past = sd_operand(call, PAST_KEYS);
    if (is_causal) {
        surd_value *queries = sd_positions_along(surd_size(q, LENGTH), 0, 2);
        if (past) queries = surd_add(queries, surd_size(past, LENGTH));
        bias = hidden_unless(surd_less_equal(keys, queries), bias, q);
    }
    if (sd_operand(call, KEY_COUNTS))
        bias = hidden_unless(surd_less(keys, sd_with_axes(call->in[KEY_COUNTS], 1, 3)), bias, q);
    return bias;
}

/* For a cap on the scores, or an output of them. As in surd_attention, what is masked stays so, and
 * a query that may look nowhere gives zeros. */
static surd_value *step_by_step(const sd_import_call *call, surd_value *const *in,
                                const surd_attention_options *options) {
    enum { PRODUCTS, BIASED, CAPPED, WEIGHTS, STAGES };
    surd_value *at[STAGES], *q = sd_widened(in[Q]), *hidden = sd_scalar_like(q, -INFINITY);
    surd_value *scale = options->scale ? options->scale : surd_rsqrt(surd_size(q, DEPTH));
    at[PRODUCTS] = surd_mul(surd_matmul(q, in[K], false, true), scale);
    at[CAPPED] = at[BIASED] = options->mask ? surd_add(at[PRODUCTS], options->mask) : at[PRODUCTS];
    if (sd_onnx_real(call, "softcap", 0) > 0) {
        surd_value *cap = sd_scalar_like(q, sd_onnx_real(call, "softcap", 0));
        surd_value *capped = surd_mul(surd_tanh(surd_div(at[BIASED], cap)), cap);
        at[CAPPED] = surd_where(surd_equal(at[BIASED], hidden), hidden, capped);
    }
    surd_value *is_blind = surd_equal(surd_max(at[CAPPED], -1, true), hidden);
    surd_value *weights = surd_softmax(at[CAPPED], -1);
    at[WEIGHTS] = surd_where(is_blind, sd_scalar_like(q, 0), weights);
    int64_t stage = sd_onnx_int(call, "qk_matmul_output_mode", PRODUCTS);
    if (stage >= 0 && stage < STAGES) sd_give_result(call, 3, sd_typed_like(at[stage], in[Q]));
    return surd_matmul(at[WEIGHTS], in[V], false, false);
}

static surd_value *build_attention(sd_import_call *call) {
    surd_value *in[3] = {in_heads(call, call->in[Q], "q_num_heads")};
    for (size_t i = K; i <= V; i++) in[i] = remembered(call, i, in[Q]);
    bool is_whole = sd_onnx_real(call, "softcap", 0) <= 0 && !sd_wants_result(call, 3);
    bool is_causal = sd_onnx_int(call, "is_causal", 0);
    surd_attention_options options = {
        .size = sizeof options, .causal = is_causal && is_whole && !sd_operand(call, PAST_KEYS)};
    options.mask = bias_of(call, in[Q], in[K], is_causal && !options.causal);
    if (sd_onnx_has(call, "scale"))
        options.scale = surd_float(call->graph, sd_onnx_real(call, "scale", 1));
    surd_value *y =
        is_whole ? surd_attention(in[Q], in[K], in[V], &options) : step_by_step(call, in, &options);
    return laid_out_like(sd_typed_like(y, in[Q]), call->in[Q]);
}

/* Cosines or sines, as (batch, 1, length, pairs). */
static surd_value *turns(const sd_import_call *call, size_t which) {
    surd_value *positions = sd_operand(call, 3);
    return sd_with_axes(positions ? surd_take(call->in[which], positions, 0) : call->in[which], 1,
                        1);
}

static surd_value *build_rotary(sd_import_call *call) {
    surd_graph *graph = call->graph;
    surd_value *x = in_heads(call, call->in[0], "num_heads");
    surd_value *cosines = turns(call, 1), *sines = turns(call, 2);
    int64_t given = sd_onnx_int(call, "rotary_embedding_dim", 0);
    bool is_interleaved = sd_onnx_int(call, "interleaved", 0);
    surd_value *depth = given ? surd_int(graph, given) : surd_size(x, DEPTH);
    surd_value *half = surd_floor_div(depth, surd_int(graph, 2));
    surd_value *a = sd_sliced(x, DEPTH, NULL, is_interleaved ? depth : half, 1 + is_interleaved);
    surd_value *b =
        sd_sliced(x, DEPTH, is_interleaved ? surd_int(graph, 1) : half, depth, 1 + is_interleaved);
    surd_value *parts[2] = {surd_mul(a, cosines), surd_mul(a, sines)};
    parts[0] = surd_sub(parts[0], surd_mul(b, sines));
    parts[1] = surd_add(parts[1], surd_mul(b, cosines));
    sd_sizes shape = sd_extents(x);
    shape.at[DEPTH] = depth;
    parts[0] = is_interleaved ? sd_reshaped(surd_stack(2, parts, -1), &shape)
                              : surd_concat(2, parts, DEPTH);
    parts[1] = sd_sliced(x, DEPTH, depth, NULL, 1);
    return laid_out_like(given ? surd_concat(2, parts, DEPTH) : parts[0], call->in[0]);
}

const sd_import_rule sd_onnx_attention_rules[] = {
    {"Attention", build_attention, 3, 7, NULL},
    {"RotaryEmbedding", build_rotary, 3, 4, NULL},
    {0},
};
