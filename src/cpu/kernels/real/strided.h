/* Vectors of elements that lie a step apart. A step of 2 is common enough to have shuffles. */
#ifndef SD_CPU_KERNELS_REAL_STRIDED_H
#define SD_CPU_KERNELS_REAL_STRIDED_H

#include "base/shape.h"
#include "cpu/kernels/real/tiles.h"

/* every_other(low, high) gives the even lanes of `low`, and then the odd ones of `high`.
 * zip(a, b) leaves their lanes by turns: the first half in a, and the second in b. */
#if defined(SD_ISA_AVX512) && defined(SD_TYPE_F32)

SD_INLINE vr every_other(vr low, vr high) {
    __m512i lanes = _mm512_set_epi32(31, 29, 27, 25, 23, 21, 19, 17, 14, 12, 10, 8, 6, 4, 2, 0);
    return _mm512_permutex2var_ps(low, lanes, high);
}

SD_INLINE void zip(vr *a, vr *b) {
    __m512i first = _mm512_set_epi32(23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
    vr low = _mm512_permutex2var_ps(*a, first, *b);
    *b = _mm512_permutex2var_ps(*a, _mm512_add_epi32(first, _mm512_set1_epi32(8)), *b);
    *a = low;
}

#elif defined(SD_ISA_AVX512)

SD_INLINE vr every_other(vr low, vr high) {
    return _mm512_permutex2var_pd(low, _mm512_set_epi64(15, 13, 11, 9, 6, 4, 2, 0), high);
}

SD_INLINE void zip(vr *a, vr *b) {
    vr low = _mm512_permutex2var_pd(*a, _mm512_set_epi64(11, 3, 10, 2, 9, 1, 8, 0), *b);
    *b = _mm512_permutex2var_pd(*a, _mm512_set_epi64(15, 7, 14, 6, 13, 5, 12, 4), *b);
    *a = low;
}

#elif defined(SD_ISA_AVX2) && defined(SD_TYPE_F32)

SD_INLINE vr every_other(vr low, vr high) {
    return (vr)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps(low, high, 0xd8), 0xd8);
}

SD_INLINE void zip(vr *a, vr *b) {
    vr low = _mm256_unpacklo_ps(*a, *b), high = _mm256_unpackhi_ps(*a, *b);
    *a = _mm256_permute2f128_ps(low, high, 0x20);
    *b = _mm256_permute2f128_ps(low, high, 0x31);
}

#elif defined(SD_ISA_AVX2)

SD_INLINE vr every_other(vr low, vr high) {
    return _mm256_permute4x64_pd(_mm256_blend_pd(low, high, 0xa), 0xd8);
}

SD_INLINE void zip(vr *a, vr *b) {
    vr low = _mm256_unpacklo_pd(*a, *b), high = _mm256_unpackhi_pd(*a, *b);
    *a = _mm256_permute2f128_pd(low, high, 0x20);
    *b = _mm256_permute2f128_pd(low, high, 0x31);
}

#elif defined(SD_ISA_NEON) && defined(SD_TYPE_F32)

SD_INLINE vr every_other(vr low, vr high) { return vuzp1q_f32(low, vrev64q_f32(high)); }

SD_INLINE void zip(vr *a, vr *b) {
    vr low = vzip1q_f32(*a, *b);
    *b = vzip2q_f32(*a, *b);
    *a = low;
}

#elif defined(SD_ISA_NEON)

SD_INLINE vr every_other(vr low, vr high) {
    return vcombine_f64(vget_low_f64(low), vget_high_f64(high));
}

SD_INLINE void zip(vr *a, vr *b) { exchange(a, b, sizeof(real)); }

#else

#define every_other(low, high) ((void)(high), (low))
#define zip(a, b) ((void)(a), (void)(b))

#endif

/* Kernels are stamped out for a step of 1, of 2, and for any other. */
enum { ANY_STEP = 0 };

/* Touches nothing past the last of the `count` elements. The other lanes are zero. */
SD_INLINE vr load_strided(const real *from, int known_step, int64_t step, int64_t count,
                          bool partial) {
    if (known_step == 1) return load_some(from, count, partial);
    if (known_step == 2) {
        vr low = load_some(from, sd_min(2 * count - 1, VR_LANES), partial);
        if (partial && 2 * count <= VR_LANES) return every_other(low, vr_zero());
        return every_other(low, load_some(from + VR_LANES - 1, 2 * count - VR_LANES, partial));
    }
    real lanes[VR_LANES];
    UNROLLED for (int i = 0; i < VR_LANES; i++) {
        lanes[i] = !partial || i < count ? from[i * step] : 0;
    }
    return vr_load(lanes);
}

#endif
