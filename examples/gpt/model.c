#include "model.h"

#include <stdio.h>

/* A parameter called, for example, "2.up.weight". It is a vector if `rows` is 0. */
static surd_value *param(surd_value *beside, int layer, const char *part, const char *role,
                         int64_t rows, int64_t columns, const char *init) {
    char name[64];
    snprintf(name, sizeof name, "%d.%s.%s", layer, part, role);
    const int64_t shape[] = {rows, columns};
    return surd_param_sized(surd_value_graph(beside), name, SURD_F32, rows ? 2 : 1,
                            rows ? shape : shape + 1, init, rows ? 0.02 : 1);
}

static surd_value *dense(surd_value *x, int layer, const char *part, int64_t outputs) {
    return surd_linear(x, param(x, layer, part, "weight", surd_value_dim(x, -1), outputs, "normal"),
                       param(x, layer, part, "bias", 0, outputs, "zeros"));
}

static surd_value *norm(surd_value *x, int layer, const char *part) {
    return surd_layer_norm(x, param(x, layer, part, "gain", 0, WIDTH, "ones"),
                           param(x, layer, part, "bias", 0, WIDTH, "zeros"), 1e-5);
}

/* Between (n, CONTEXT, HEADS, depth) and (n, HEADS, CONTEXT, depth). */
static surd_value *swap_heads(surd_value *x) { return surd_transpose(x, 4, (int[]){0, 2, 1, 3}); }

static surd_value *attend(surd_value *x, int layer) {
    surd_value *qkv[3];
    if (surd_split(dense(x, layer, "qkv", 3 * WIDTH), 3, -1, qkv) != SURD_OK) return NULL;
    for (int i = 0; i < 3; i++)
        qkv[i] = swap_heads(
            surd_reshape_sized(qkv[i], 4, (int64_t[]){-1, CONTEXT, HEADS, WIDTH / HEADS}));
    for (int i = 0; i < 2; i++) qkv[i] = surd_rotary(qkv[i], NULL, 10000, false);
    surd_attention_options causal = {.size = sizeof causal, .causal = 1};
    surd_value *mixed = swap_heads(surd_attention(qkv[0], qkv[1], qkv[2], &causal));
    return dense(surd_reshape_sized(mixed, 3, (int64_t[]){-1, CONTEXT, WIDTH}), layer, "mix",
                 WIDTH);
}

surd_value *gpt(surd_value *tokens, int64_t vocabulary) {
    surd_value *table = param(tokens, 0, "tokens", "weight", vocabulary, WIDTH, "normal");
    surd_value *h = surd_embedding(tokens, table);
    for (int layer = 0; layer < LAYERS; layer++) {
        h = surd_add(h, attend(norm(h, layer, "norm1"), layer));
        surd_value *wide = surd_gelu(dense(norm(h, layer, "norm2"), layer, "up", 4 * WIDTH));
        h = surd_add(h, dense(wide, layer, "down", WIDTH));
    }
    return dense(norm(h, LAYERS, "norm"), LAYERS, "head", vocabulary);
}
