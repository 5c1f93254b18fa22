/* The vector layer for AVX-512 F, DQ, BW and VL. Include simd.h instead. */
#ifndef SD_CPU_SIMD_AVX512_H
#define SD_CPU_SIMD_AVX512_H

#include <immintrin.h>

typedef __m512 vf;
typedef __m512d vd;
typedef __mmask16 vf_mask;
typedef __mmask8 vd_mask;

#define VF_LANES 16
#define VD_LANES 8
#define SD_VECTOR_REGISTERS 32

/* VRANGE selectors that order -0 below +0. They skip a NaN operand. */
enum { SD_RANGE_MIN = 4, SD_RANGE_MAX = 5 };

SD_INLINE void sd_stream_fence(void) { _mm_sfence(); }

SD_INLINE vf vf_load(const float *p) { return _mm512_loadu_ps(p); }
SD_INLINE void vf_store(float *p, vf v) { _mm512_storeu_ps(p, v); }
SD_INLINE void vf_stream(float *p, vf v) { _mm512_stream_ps(p, v); }
SD_INLINE vf vf_splat(float x) { return _mm512_set1_ps(x); }
SD_INLINE vf vf_zero(void) { return _mm512_setzero_ps(); }
SD_INLINE vf vf_add(vf a, vf b) { return _mm512_add_ps(a, b); }
SD_INLINE vf vf_sub(vf a, vf b) { return _mm512_sub_ps(a, b); }
SD_INLINE vf vf_mul(vf a, vf b) { return _mm512_mul_ps(a, b); }
SD_INLINE vf vf_div(vf a, vf b) { return _mm512_div_ps(a, b); }
SD_INLINE vf vf_sqrt(vf a) { return _mm512_sqrt_ps(a); }
SD_INLINE vf vf_neg(vf a) { return _mm512_xor_ps(a, vf_splat(-0.0F)); }
SD_INLINE vf vf_abs(vf a) { return _mm512_andnot_ps(vf_splat(-0.0F), a); }
SD_INLINE vf vf_fma(vf a, vf b, vf c) { return _mm512_fmadd_ps(a, b, c); }
SD_INLINE vf vf_mul_add(vf a, vf b, vf c) { return vf_fma(a, b, c); }
SD_INLINE vf_mask vf_lt(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
SD_INLINE vf_mask vf_le(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
SD_INLINE vf_mask vf_eq(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
SD_INLINE vf_mask vf_ne(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_NEQ_UQ); }
SD_INLINE vf_mask vf_is_nan(vf a) { return _mm512_cmp_ps_mask(a, a, _CMP_UNORD_Q); }
SD_INLINE vf_mask vf_mask_and(vf_mask a, vf_mask b) { return _kand_mask16(a, b); }
SD_INLINE vf_mask vf_mask_or(vf_mask a, vf_mask b) { return _kor_mask16(a, b); }
SD_INLINE vf_mask vf_mask_not(vf_mask a) { return _knot_mask16(a); }
SD_INLINE bool vf_mask_any(vf_mask a) { return !_kortestz_mask16_u8(a, a); }
SD_INLINE vf_mask vf_first_lanes(int64_t n) { return (vf_mask)((1U << n) - 1); }
SD_INLINE vf vf_select(vf_mask m, vf a, vf b) { return _mm512_mask_blend_ps(m, b, a); }
SD_INLINE vf vf_load_partial(const float *p, int64_t n) {
    return _mm512_maskz_loadu_ps(vf_first_lanes(n), p);
}
SD_INLINE void vf_store_partial(float *p, vf v, int64_t n) {
    _mm512_mask_storeu_ps(p, vf_first_lanes(n), v);
}
SD_INLINE vf vf_maximum(vf a, vf b) {
    vf_mask unordered = _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q);
    return _mm512_mask_add_ps(_mm512_range_ps(a, b, SD_RANGE_MAX), unordered, a, b);
}
SD_INLINE vf vf_minimum(vf a, vf b) {
    vf_mask unordered = _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q);
    return _mm512_mask_add_ps(_mm512_range_ps(a, b, SD_RANGE_MIN), unordered, a, b);
}

SD_INLINE vd vd_load(const double *p) { return _mm512_loadu_pd(p); }
SD_INLINE void vd_store(double *p, vd v) { _mm512_storeu_pd(p, v); }
SD_INLINE void vd_stream(double *p, vd v) { _mm512_stream_pd(p, v); }
SD_INLINE vd vd_splat(double x) { return _mm512_set1_pd(x); }
SD_INLINE vd vd_zero(void) { return _mm512_setzero_pd(); }
SD_INLINE vd vd_add(vd a, vd b) { return _mm512_add_pd(a, b); }
SD_INLINE vd vd_sub(vd a, vd b) { return _mm512_sub_pd(a, b); }
SD_INLINE vd vd_mul(vd a, vd b) { return _mm512_mul_pd(a, b); }
SD_INLINE vd vd_div(vd a, vd b) { return _mm512_div_pd(a, b); }
SD_INLINE vd vd_sqrt(vd a) { return _mm512_sqrt_pd(a); }
SD_INLINE vd vd_neg(vd a) { return _mm512_xor_pd(a, vd_splat(-0.0)); }
SD_INLINE vd vd_abs(vd a) { return _mm512_andnot_pd(vd_splat(-0.0), a); }
SD_INLINE vd vd_fma(vd a, vd b, vd c) { return _mm512_fmadd_pd(a, b, c); }
SD_INLINE vd vd_mul_add(vd a, vd b, vd c) { return vd_fma(a, b, c); }
SD_INLINE vd_mask vd_lt(vd a, vd b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
SD_INLINE vd_mask vd_le(vd a, vd b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
SD_INLINE vd_mask vd_eq(vd a, vd b) { return _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ); }
SD_INLINE vd_mask vd_ne(vd a, vd b) { return _mm512_cmp_pd_mask(a, b, _CMP_NEQ_UQ); }
SD_INLINE vd_mask vd_is_nan(vd a) { return _mm512_cmp_pd_mask(a, a, _CMP_UNORD_Q); }
SD_INLINE vd_mask vd_mask_and(vd_mask a, vd_mask b) { return _kand_mask8(a, b); }
SD_INLINE vd_mask vd_mask_or(vd_mask a, vd_mask b) { return _kor_mask8(a, b); }
SD_INLINE vd_mask vd_mask_not(vd_mask a) { return _knot_mask8(a); }
SD_INLINE bool vd_mask_any(vd_mask a) { return !_kortestz_mask8_u8(a, a); }
SD_INLINE vd_mask vd_first_lanes(int64_t n) { return (vd_mask)((1U << n) - 1); }
SD_INLINE vd vd_select(vd_mask m, vd a, vd b) { return _mm512_mask_blend_pd(m, b, a); }
SD_INLINE vd vd_load_partial(const double *p, int64_t n) {
    return _mm512_maskz_loadu_pd(vd_first_lanes(n), p);
}
SD_INLINE void vd_store_partial(double *p, vd v, int64_t n) {
    _mm512_mask_storeu_pd(p, vd_first_lanes(n), v);
}
SD_INLINE vd vd_maximum(vd a, vd b) {
    vd_mask unordered = _mm512_cmp_pd_mask(a, b, _CMP_UNORD_Q);
    return _mm512_mask_add_pd(_mm512_range_pd(a, b, SD_RANGE_MAX), unordered, a, b);
}
SD_INLINE vd vd_minimum(vd a, vd b) {
    vd_mask unordered = _mm512_cmp_pd_mask(a, b, _CMP_UNORD_Q);
    return _mm512_mask_add_pd(_mm512_range_pd(a, b, SD_RANGE_MIN), unordered, a, b);
}

SD_INLINE float vf_sum(vf v) {
    __m256 eight = _mm256_add_ps(_mm512_castps512_ps256(v), _mm512_extractf32x8_ps(v, 1));
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}
SD_INLINE double vd_sum(vd v) {
    __m256d four = _mm256_add_pd(_mm512_castpd512_pd256(v), _mm512_extractf64x4_pd(v, 1));
    __m128d two = _mm_add_pd(_mm256_castpd256_pd128(four), _mm256_extractf128_pd(four, 1));
    return _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)));
}

SD_INLINE vf vf_load_f16(const uint16_t *p) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i_u *)p));
}
SD_INLINE void vf_store_f16(uint16_t *p, vf v) {
    _mm256_storeu_si256((__m256i_u *)p,
                        _mm512_maskz_cvtps_ph(0xffff, v, _MM_FROUND_TO_NEAREST_INT));
}
SD_INLINE vf vf_load_bf16(const uint16_t *p) {
    __m512i wide = _mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i_u *)p));
    return _mm512_castsi512_ps(_mm512_slli_epi32(wide, 16));
}
SD_INLINE void vf_store_bf16(uint16_t *p, vf v) {
    __m512i bits = _mm512_castps_si512(v);
    __m512i odd = _mm512_and_si512(_mm512_srli_epi32(bits, 16), _mm512_set1_epi32(1));
    __m512i rounded = _mm512_add_epi32(bits, _mm512_add_epi32(odd, _mm512_set1_epi32(0x7fff)));
    rounded = _mm512_mask_or_epi32(rounded, vf_is_nan(v), bits, _mm512_set1_epi32(0x400000));
    _mm256_storeu_si256((__m256i_u *)p, _mm512_cvtepi32_epi16(_mm512_srli_epi32(rounded, 16)));
}

#endif
