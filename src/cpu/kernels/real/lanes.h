/* Moves between lanes: transposes and horizontal sums, both built on one exchange. */
#ifndef SD_CPU_KERNELS_REAL_LANES_H
#define SD_CPU_KERNELS_REAL_LANES_H

#include "cpu/simd/real.h"

/* An array of vectors stays in registers only if every loop over it is unrolled. */
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

/* exchange(x, y, bytes) cuts both vectors into pieces of `bytes`, and swaps the odd pieces of x
 * with the even pieces of y. The casts between vector types keep the bits. */
#if defined(SD_ISA_AVX512)

enum { LANE_BITS = VR_LANES == 16 ? 4 : 3 };

SD_INLINE void exchange(vr *x, vr *y, size_t bytes) {
    __m512d p = (__m512d)*x, q = (__m512d)*y;
    if (bytes == 4) {
        *x = (vr)_mm512_mask_moveldup_ps((__m512)p, 0xaaaa, (__m512)q);
        *y = (vr)_mm512_mask_movehdup_ps((__m512)q, 0x5555, (__m512)p);
    } else if (bytes == 8) {
        *x = (vr)_mm512_unpacklo_pd(p, q);
        *y = (vr)_mm512_unpackhi_pd(p, q);
    } else if (bytes == 16) {
        *x = (vr)_mm512_mask_shuffle_f64x2(p, 0xcc, q, q, 0x80);
        *y = (vr)_mm512_mask_shuffle_f64x2(q, 0x33, p, p, 0x31);
    } else {
        *x = (vr)_mm512_shuffle_f64x2(p, q, 0x44);
        *y = (vr)_mm512_shuffle_f64x2(p, q, 0xee);
    }
}

#elif defined(SD_ISA_AVX2)

enum { LANE_BITS = VR_LANES == 8 ? 3 : 2 };

SD_INLINE void exchange(vr *x, vr *y, size_t bytes) {
    __m256d p = (__m256d)*x, q = (__m256d)*y;
    if (bytes == 4) {
        *x = (vr)_mm256_blend_ps((__m256)p, _mm256_moveldup_ps((__m256)q), 0xaa);
        *y = (vr)_mm256_blend_ps(_mm256_movehdup_ps((__m256)p), (__m256)q, 0xaa);
    } else if (bytes == 8) {
        *x = (vr)_mm256_unpacklo_pd(p, q);
        *y = (vr)_mm256_unpackhi_pd(p, q);
    } else {
        __m256d crossed = _mm256_permute2f128_pd(p, q, 0x21);
        *x = (vr)_mm256_blend_pd(p, crossed, 0xc);
        *y = (vr)_mm256_blend_pd(crossed, q, 0xc);
    }
}

#elif defined(SD_ISA_NEON)

enum { LANE_BITS = VR_LANES == 4 ? 2 : 1 };

SD_INLINE void exchange(vr *x, vr *y, size_t bytes) {
    float64x2_t p = (float64x2_t)*x, q = (float64x2_t)*y;
    if (bytes == 4) {
        *x = (vr)vtrn1q_f32((float32x4_t)p, (float32x4_t)q);
        *y = (vr)vtrn2q_f32((float32x4_t)p, (float32x4_t)q);
    } else {
        *x = (vr)vtrn1q_f64(p, q);
        *y = (vr)vtrn2q_f64(p, q);
    }
}

#else

enum { LANE_BITS = 0 };

/* One lane has no odd pieces. */
#define exchange(x, y, bytes) ((void)(x), (void)(y), (void)(bytes))

#endif

_Static_assert(VR_LANES == 1 << LANE_BITS, "one exchange per bit of a lane's number");

/* NOLINTNEXTLINE(readability-non-const-parameter): only with one lane is nothing written */
SD_INLINE void transpose(vr rows[VR_LANES]) {
    UNROLLED for (int bit = 0; bit < LANE_BITS; bit++) {
        UNROLLED for (int i = 0; i < VR_LANES; i++) {
            if (!(i >> bit & 1)) exchange(&rows[i], &rows[i + (1 << bit)], sizeof(real) << bit);
        }
    }
}

/* Leaves the sum of the lanes of v[i] in lane i % VR_LANES of v[i / VR_LANES]. Each sum is the same
 * tree of neighbouring pairs. `count` is a power of two. */
SD_INLINE void sum_lanes(vr *v, int count) {
    UNROLLED for (int bit = 0; bit < LANE_BITS; bit++) {
        int left = count >> bit;
        UNROLLED for (int i = 0; i < count; i += 2) {
            if (i > 0 && i >= left) continue;
            vr x = v[i], y = left > 1 ? v[i + 1] : x;
            exchange(&x, &y, sizeof(real) << bit);
            v[i / 2] = vr_add(x, y);
        }
    }
}

#endif
