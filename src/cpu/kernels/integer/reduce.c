/* Integer reductions. Their order makes no difference, so they take the plainest. */
#include "cpu/kernels/integer/arithmetic.h"

SD_INLINE void reduce(element *out, const element *in, int64_t outer, int64_t count, int64_t inner,
                      binary_fn f) {
    for (; outer > 0; outer--, out += inner, in += count * inner) {
        if (inner == 1) {
            element total = in[0];
            for (int64_t k = 1; k < count; k++) total = f(total, in[k]);
            *out = total;
            continue;
        }
        memcpy(out, in, (size_t)inner * sizeof *out);
        for (int64_t k = 1; k < count; k++) {
            SD_INDEPENDENT
            for (int64_t i = 0; i < inner; i++) out[i] = f(out[i], in[k * inner + i]);
        }
    }
}

static void reduce_sum(void *out, const void *in, int64_t outer, int64_t count, int64_t inner,
                       void *scratch) {
    (void)scratch;
    reduce(out, in, outer, count, inner, add);
}

static void reduce_max(void *out, const void *in, int64_t outer, int64_t count, int64_t inner,
                       void *scratch) {
    (void)scratch;
    reduce(out, in, outer, count, inner, maximum);
}

static void reduce_min(void *out, const void *in, int64_t outer, int64_t count, int64_t inner,
                       void *scratch) {
    (void)scratch;
    reduce(out, in, outer, count, inner, minimum);
}

SD_ENTRY(sd_enter_reductions) {
    /* Narrower integers are widened before they are summed, or multiplied as matrices. */
    if (!IS_SIGNED && sizeof(element) >= sizeof(int32_t))
        table->reduce[SD_ADD][ELEMENT_DTYPE] = reduce_sum;
    table->reduce[SD_MAXIMUM][ELEMENT_DTYPE] = reduce_max;
    table->reduce[SD_MINIMUM][ELEMENT_DTYPE] = reduce_min;
}
