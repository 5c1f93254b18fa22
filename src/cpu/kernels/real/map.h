/* Loops that apply a vector function to the elements of a map kernel. The function is a constant
 * at each call, so it is inlined along with the loop. */
#ifndef SD_CPU_KERNELS_REAL_MAP_H
#define SD_CPU_KERNELS_REAL_MAP_H

#include "cpu/kernels.h"
#include "cpu/simd/real.h"

typedef vr (*sd_unary_fn)(vr a);
typedef vr (*sd_binary_fn)(vr a, vr b);

/* The last n < VR_LANES elements, padded with ones, for which no function has a slow path. */
SD_INLINE vr sd_load_tail(const real *p, int64_t n) {
    return vr_select(vr_first_lanes(n), vr_load_partial(p, n), vr_splat(1));
}

SD_INLINE void sd_map_unary(const sd_map_args *args, sd_unary_fn f) {
    real *out = args->out[0];
    const real *a = args->in[0];
    int64_t count = args->count;
    int64_t i = 0;
    for (; i + VR_LANES <= count; i += VR_LANES) vr_store(out + i, f(vr_load(a + i)));
    if (i < count) vr_store_partial(out + i, f(sd_load_tail(a + i, count - i)), count - i);
}

/* `uniform` is the operand that is a single element, or -1. */
SD_INLINE void sd_map_binary_with(const sd_map_args *args, sd_binary_fn f, int uniform) {
    real *out = args->out[0];
    const real *a = args->in[0];
    const real *b = args->in[1];
    vr same = vr_splat(uniform == 0 ? *a : *b);
    int64_t count = args->count;
    int64_t i = 0;
    for (; i + VR_LANES <= count; i += VR_LANES)
        vr_store(out + i,
                 f(uniform == 0 ? same : vr_load(a + i), uniform == 1 ? same : vr_load(b + i)));
    int64_t n = count - i;
    if (n == 0) return;
    vr last = f(uniform == 0 ? same : sd_load_tail(a + i, n),
                uniform == 1 ? same : sd_load_tail(b + i, n));
    vr_store_partial(out + i, last, n);
}

#endif
