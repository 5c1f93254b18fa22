/* Random numbers. */
#include "ops/ops.h"

#include <surd/random.h>

static surd_value *as_word(const char *call, const char *role, surd_value *x) {
    if (!x || (sd_is_integer(x->dtype) && sd_rank(x) == 0)) return surd_astype(x, SURD_U64);
    return sd_graph_fail(sd_graph(x), SURD_E_TYPE, "%s: %s must be an integer scalar, not %s %s",
                         call, role, surd_dtype_name(x->dtype), sd_value_text(x).s);
}

/* A bijection: a product with an odd number, and then its halves swapped. */
static surd_value *stir(surd_value *x) {
    surd_graph *graph = surd_value_graph(x);
    surd_value *half = surd_int(graph, INT64_C(1) << 32);
    x = surd_mul(surd_add(x, half), surd_int(graph, INT64_C(0x5851f42d4c957f2d)));
    return surd_add(surd_mul(x, half), surd_floor_div(x, half));
}

surd_value *surd_fold_in(surd_value *key, surd_value *n) {
    key = stir(stir(as_word("fold_in", "the key", key)));
    return stir(surd_add(key, as_word("fold_in", "n", n)));
}
