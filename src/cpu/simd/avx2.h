/* The vector layer for AVX2 with FMA and F16C. Include simd.h instead. */
#ifndef SD_CPU_SIMD_AVX2_H
#define SD_CPU_SIMD_AVX2_H

#include <immintrin.h>

typedef __m256 vf;
typedef __m256d vd;
typedef __m256 vf_mask;
typedef __m256d vd_mask;

#define VF_LANES 8
#define VD_LANES 4
#define SD_VECTOR_REGISTERS 16

SD_INLINE void sd_stream_fence(void) { _mm_sfence(); }

/* All bits set in the first n 32-bit words. */
SD_INLINE __m256i sd_first_words(int64_t n) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)n), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

/* Stores the first n 32-bit words, in pieces: a masked store takes dozens of cycles on Zen. */
SD_INLINE void sd_store_words(void *p, __m256i v, int64_t n) {
    char *to = p;
    if (n == 8) {
        _mm256_storeu_si256((__m256i_u *)to, v);
        return;
    }
    __m128i rest = _mm256_castsi256_si128(v);
    if (n & 4) {
        _mm_storeu_si128((__m128i_u *)to, rest);
        rest = _mm256_extracti128_si256(v, 1);
        to += 16;
    }
    if (n & 2) {
        memcpy(to, &rest, 8);
        rest = _mm_unpackhi_epi64(rest, rest);
        to += 8;
    }
    if (n & 1) memcpy(to, &rest, 4);
}

SD_INLINE vf vf_load(const float *p) { return _mm256_loadu_ps(p); }
SD_INLINE void vf_store(float *p, vf v) { _mm256_storeu_ps(p, v); }
SD_INLINE void vf_stream(float *p, vf v) { _mm256_stream_ps(p, v); }
SD_INLINE vf vf_splat(float x) { return _mm256_set1_ps(x); }
SD_INLINE vf vf_zero(void) { return _mm256_setzero_ps(); }
SD_INLINE vf vf_add(vf a, vf b) { return _mm256_add_ps(a, b); }
SD_INLINE vf vf_sub(vf a, vf b) { return _mm256_sub_ps(a, b); }
SD_INLINE vf vf_mul(vf a, vf b) { return _mm256_mul_ps(a, b); }
SD_INLINE vf vf_div(vf a, vf b) { return _mm256_div_ps(a, b); }
SD_INLINE vf vf_sqrt(vf a) { return _mm256_sqrt_ps(a); }
SD_INLINE vf vf_neg(vf a) { return _mm256_xor_ps(a, vf_splat(-0.0F)); }
SD_INLINE vf vf_abs(vf a) { return _mm256_andnot_ps(vf_splat(-0.0F), a); }
SD_INLINE vf vf_fma(vf a, vf b, vf c) { return _mm256_fmadd_ps(a, b, c); }
SD_INLINE vf vf_mul_add(vf a, vf b, vf c) { return vf_fma(a, b, c); }
SD_INLINE vf_mask vf_lt(vf a, vf b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
SD_INLINE vf_mask vf_le(vf a, vf b) { return _mm256_cmp_ps(a, b, _CMP_LE_OQ); }
SD_INLINE vf_mask vf_eq(vf a, vf b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
SD_INLINE vf_mask vf_ne(vf a, vf b) { return _mm256_cmp_ps(a, b, _CMP_NEQ_UQ); }
SD_INLINE vf_mask vf_is_nan(vf a) { return _mm256_cmp_ps(a, a, _CMP_UNORD_Q); }
SD_INLINE vf_mask vf_mask_and(vf_mask a, vf_mask b) { return _mm256_and_ps(a, b); }
SD_INLINE vf_mask vf_mask_or(vf_mask a, vf_mask b) { return _mm256_or_ps(a, b); }
SD_INLINE vf_mask vf_mask_not(vf_mask a) {
    return _mm256_xor_ps(a, _mm256_castsi256_ps(_mm256_set1_epi32(-1)));
}
SD_INLINE bool vf_mask_any(vf_mask a) { return _mm256_movemask_ps(a) != 0; }
SD_INLINE vf_mask vf_first_lanes(int64_t n) { return _mm256_castsi256_ps(sd_first_words(n)); }
SD_INLINE vf vf_select(vf_mask m, vf a, vf b) { return _mm256_blendv_ps(b, a, m); }
SD_INLINE vf vf_load_partial(const float *p, int64_t n) {
    return _mm256_maskload_ps(p, sd_first_words(n));
}
SD_INLINE void vf_store_partial(float *p, vf v, int64_t n) {
    sd_store_words(p, _mm256_castps_si256(v), n);
}
/* VMAX and VMIN return their second operand for two zeros or a NaN, so both orders are merged. */
SD_INLINE vf vf_maximum(vf a, vf b) {
    vf larger = _mm256_and_ps(_mm256_max_ps(a, b), _mm256_max_ps(b, a));
    return _mm256_or_ps(larger, _mm256_cmp_ps(a, b, _CMP_UNORD_Q));
}
SD_INLINE vf vf_minimum(vf a, vf b) {
    return _mm256_or_ps(_mm256_min_ps(a, b), _mm256_min_ps(b, a));
}

SD_INLINE vd vd_load(const double *p) { return _mm256_loadu_pd(p); }
SD_INLINE void vd_store(double *p, vd v) { _mm256_storeu_pd(p, v); }
SD_INLINE void vd_stream(double *p, vd v) { _mm256_stream_pd(p, v); }
SD_INLINE vd vd_splat(double x) { return _mm256_set1_pd(x); }
SD_INLINE vd vd_zero(void) { return _mm256_setzero_pd(); }
SD_INLINE vd vd_add(vd a, vd b) { return _mm256_add_pd(a, b); }
SD_INLINE vd vd_sub(vd a, vd b) { return _mm256_sub_pd(a, b); }
SD_INLINE vd vd_mul(vd a, vd b) { return _mm256_mul_pd(a, b); }
SD_INLINE vd vd_div(vd a, vd b) { return _mm256_div_pd(a, b); }
SD_INLINE vd vd_sqrt(vd a) { return _mm256_sqrt_pd(a); }
SD_INLINE vd vd_neg(vd a) { return _mm256_xor_pd(a, vd_splat(-0.0)); }
SD_INLINE vd vd_abs(vd a) { return _mm256_andnot_pd(vd_splat(-0.0), a); }
SD_INLINE vd vd_fma(vd a, vd b, vd c) { return _mm256_fmadd_pd(a, b, c); }
SD_INLINE vd vd_mul_add(vd a, vd b, vd c) { return vd_fma(a, b, c); }
SD_INLINE vd_mask vd_lt(vd a, vd b) { return _mm256_cmp_pd(a, b, _CMP_LT_OQ); }
SD_INLINE vd_mask vd_le(vd a, vd b) { return _mm256_cmp_pd(a, b, _CMP_LE_OQ); }
SD_INLINE vd_mask vd_eq(vd a, vd b) { return _mm256_cmp_pd(a, b, _CMP_EQ_OQ); }
SD_INLINE vd_mask vd_ne(vd a, vd b) { return _mm256_cmp_pd(a, b, _CMP_NEQ_UQ); }
SD_INLINE vd_mask vd_is_nan(vd a) { return _mm256_cmp_pd(a, a, _CMP_UNORD_Q); }
SD_INLINE vd_mask vd_mask_and(vd_mask a, vd_mask b) { return _mm256_and_pd(a, b); }
SD_INLINE vd_mask vd_mask_or(vd_mask a, vd_mask b) { return _mm256_or_pd(a, b); }
SD_INLINE vd_mask vd_mask_not(vd_mask a) {
    return _mm256_xor_pd(a, _mm256_castsi256_pd(_mm256_set1_epi32(-1)));
}
SD_INLINE bool vd_mask_any(vd_mask a) { return _mm256_movemask_pd(a) != 0; }
SD_INLINE vd_mask vd_first_lanes(int64_t n) { return _mm256_castsi256_pd(sd_first_words(2 * n)); }
SD_INLINE vd vd_select(vd_mask m, vd a, vd b) { return _mm256_blendv_pd(b, a, m); }
SD_INLINE vd vd_load_partial(const double *p, int64_t n) {
    return _mm256_maskload_pd(p, sd_first_words(2 * n));
}
SD_INLINE void vd_store_partial(double *p, vd v, int64_t n) {
    sd_store_words(p, _mm256_castpd_si256(v), 2 * n);
}
SD_INLINE vd vd_maximum(vd a, vd b) {
    vd larger = _mm256_and_pd(_mm256_max_pd(a, b), _mm256_max_pd(b, a));
    return _mm256_or_pd(larger, _mm256_cmp_pd(a, b, _CMP_UNORD_Q));
}
SD_INLINE vd vd_minimum(vd a, vd b) {
    return _mm256_or_pd(_mm256_min_pd(a, b), _mm256_min_pd(b, a));
}

SD_INLINE float vf_sum(vf v) {
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}
SD_INLINE double vd_sum(vd v) {
    __m128d two = _mm_add_pd(_mm256_castpd256_pd128(v), _mm256_extractf128_pd(v, 1));
    return _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)));
}

SD_INLINE vf vf_load_f16(const uint16_t *p) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i_u *)p));
}
SD_INLINE void vf_store_f16(uint16_t *p, vf v) {
    _mm_storeu_si128((__m128i_u *)p, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}
SD_INLINE vf vf_load_bf16(const uint16_t *p) {
    __m256i wide = _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i_u *)p));
    return _mm256_castsi256_ps(_mm256_slli_epi32(wide, 16));
}
SD_INLINE void vf_store_bf16(uint16_t *p, vf v) {
    __m256i bits = _mm256_castps_si256(v);
    __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    __m256i rounded = _mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff)));
    __m256i quiet = _mm256_or_si256(bits, _mm256_set1_epi32(0x400000));
    __m256i nan = _mm256_castps_si256(vf_is_nan(v));
    __m256i high = _mm256_srli_epi32(_mm256_blendv_epi8(rounded, quiet, nan), 16);
    __m128i packed =
        _mm_packus_epi32(_mm256_castsi256_si128(high), _mm256_extracti128_si256(high, 1));
    _mm_storeu_si128((__m128i_u *)p, packed);
}

#endif
