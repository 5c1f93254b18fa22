/* The vector layer in plain C11, with one lane. Include simd.h instead. */
#ifndef SD_CPU_SIMD_PORTABLE_H
#define SD_CPU_SIMD_PORTABLE_H

#include <math.h>

typedef float vf;
typedef double vd;
typedef bool vf_mask;
typedef bool vd_mask;

#define VF_LANES 1
#define VD_LANES 1
#define SD_VECTOR_REGISTERS 16

SD_INLINE void sd_stream_fence(void) {}

SD_INLINE uint32_t vf_bits(vf a) {
    uint32_t bits;
    memcpy(&bits, &a, sizeof bits);
    return bits;
}
SD_INLINE vf vf_from_bits(uint32_t bits) {
    vf a;
    memcpy(&a, &bits, sizeof a);
    return a;
}
SD_INLINE vf vf_load(const float *p) { return *p; }
SD_INLINE void vf_store(float *p, vf v) { *p = v; }
SD_INLINE void vf_stream(float *p, vf v) { *p = v; }
SD_INLINE vf vf_load_partial(const float *p, int64_t n) { return n > 0 ? *p : 0; }
SD_INLINE void vf_store_partial(float *p, vf v, int64_t n) {
    if (n > 0) *p = v;
}
SD_INLINE vf vf_splat(float x) { return x; }
SD_INLINE vf vf_zero(void) { return 0; }
SD_INLINE vf vf_add(vf a, vf b) { return a + b; }
SD_INLINE vf vf_sub(vf a, vf b) { return a - b; }
SD_INLINE vf vf_mul(vf a, vf b) { return a * b; }
SD_INLINE vf vf_div(vf a, vf b) { return a / b; }
SD_INLINE vf vf_sqrt(vf a) { return sqrtf(a); }
SD_INLINE vf vf_neg(vf a) { return -a; }
SD_INLINE vf vf_abs(vf a) { return fabsf(a); }
SD_INLINE vf vf_fma(vf a, vf b, vf c) { return fmaf(a, b, c); }
#ifdef FP_FAST_FMAF
SD_INLINE vf vf_mul_add(vf a, vf b, vf c) { return fmaf(a, b, c); }
#else
SD_INLINE vf vf_mul_add(vf a, vf b, vf c) { return a * b + c; }
#endif
SD_INLINE float vf_sum(vf v) { return v; }
SD_INLINE vf_mask vf_lt(vf a, vf b) { return a < b; }
SD_INLINE vf_mask vf_le(vf a, vf b) { return a <= b; }
SD_INLINE vf_mask vf_eq(vf a, vf b) { return a == b; }
SD_INLINE vf_mask vf_ne(vf a, vf b) { return a != b; }
SD_INLINE vf_mask vf_is_nan(vf a) { return isnan(a); }
SD_INLINE vf_mask vf_mask_and(vf_mask a, vf_mask b) { return a && b; }
SD_INLINE vf_mask vf_mask_or(vf_mask a, vf_mask b) { return a || b; }
SD_INLINE vf_mask vf_mask_not(vf_mask a) { return !a; }
SD_INLINE bool vf_mask_any(vf_mask a) { return a; }
SD_INLINE vf_mask vf_first_lanes(int64_t n) { return n > 0; }
SD_INLINE vf vf_select(vf_mask m, vf a, vf b) { return m ? a : b; }
SD_INLINE vf vf_maximum(vf a, vf b) {
    if (a == b) return vf_from_bits(vf_bits(a) & vf_bits(b));
    return a > b || isnan(a) ? a : b;
}
SD_INLINE vf vf_minimum(vf a, vf b) {
    if (a == b) return vf_from_bits(vf_bits(a) | vf_bits(b));
    return a < b || isnan(a) ? a : b;
}

SD_INLINE uint64_t vd_bits(vd a) {
    uint64_t bits;
    memcpy(&bits, &a, sizeof bits);
    return bits;
}
SD_INLINE vd vd_from_bits(uint64_t bits) {
    vd a;
    memcpy(&a, &bits, sizeof a);
    return a;
}
SD_INLINE vd vd_load(const double *p) { return *p; }
SD_INLINE void vd_store(double *p, vd v) { *p = v; }
SD_INLINE void vd_stream(double *p, vd v) { *p = v; }
SD_INLINE vd vd_load_partial(const double *p, int64_t n) { return n > 0 ? *p : 0; }
SD_INLINE void vd_store_partial(double *p, vd v, int64_t n) {
    if (n > 0) *p = v;
}
SD_INLINE vd vd_splat(double x) { return x; }
SD_INLINE vd vd_zero(void) { return 0; }
SD_INLINE vd vd_add(vd a, vd b) { return a + b; }
SD_INLINE vd vd_sub(vd a, vd b) { return a - b; }
SD_INLINE vd vd_mul(vd a, vd b) { return a * b; }
SD_INLINE vd vd_div(vd a, vd b) { return a / b; }
SD_INLINE vd vd_sqrt(vd a) { return sqrt(a); }
SD_INLINE vd vd_neg(vd a) { return -a; }
SD_INLINE vd vd_abs(vd a) { return fabs(a); }
SD_INLINE vd vd_fma(vd a, vd b, vd c) { return fma(a, b, c); }
#ifdef FP_FAST_FMA
SD_INLINE vd vd_mul_add(vd a, vd b, vd c) { return fma(a, b, c); }
#else
SD_INLINE vd vd_mul_add(vd a, vd b, vd c) { return a * b + c; }
#endif
SD_INLINE double vd_sum(vd v) { return v; }
SD_INLINE vd_mask vd_lt(vd a, vd b) { return a < b; }
SD_INLINE vd_mask vd_le(vd a, vd b) { return a <= b; }
SD_INLINE vd_mask vd_eq(vd a, vd b) { return a == b; }
SD_INLINE vd_mask vd_ne(vd a, vd b) { return a != b; }
SD_INLINE vd_mask vd_is_nan(vd a) { return isnan(a); }
SD_INLINE vd_mask vd_mask_and(vd_mask a, vd_mask b) { return a && b; }
SD_INLINE vd_mask vd_mask_or(vd_mask a, vd_mask b) { return a || b; }
SD_INLINE vd_mask vd_mask_not(vd_mask a) { return !a; }
SD_INLINE bool vd_mask_any(vd_mask a) { return a; }
SD_INLINE vd_mask vd_first_lanes(int64_t n) { return n > 0; }
SD_INLINE vd vd_select(vd_mask m, vd a, vd b) { return m ? a : b; }
SD_INLINE vd vd_maximum(vd a, vd b) {
    if (a == b) return vd_from_bits(vd_bits(a) & vd_bits(b));
    return a > b || isnan(a) ? a : b;
}
SD_INLINE vd vd_minimum(vd a, vd b) {
    if (a == b) return vd_from_bits(vd_bits(a) | vd_bits(b));
    return a < b || isnan(a) ? a : b;
}

SD_INLINE vf vf_load_f16(const uint16_t *p) {
    uint32_t sign = (uint32_t)(*p & 0x8000) << 16;
    uint32_t size = *p & 0x7fffU;
    if (size < 0x400) return vf_from_bits(sign | vf_bits((float)size * 0x1p-24F));
    uint32_t rebias = size < 0x7c00 ? 127 - 15 : 255 - 31;
    return vf_from_bits(sign | ((size << 13) + (rebias << 23)));
}
SD_INLINE void vf_store_f16(uint16_t *p, vf v) {
    float size = fabsf(v);
    uint32_t bits = vf_bits(size);
    uint32_t half;
    if (size < 0x1p-14F) /* The last place of 0.5 is that of a denormal, so the sum rounds it. */
        half = vf_bits(size + 0.5F) - vf_bits(0.5F);
    else if (size < 0x1p16F)
        half = (bits - ((127U - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    else
        half = isnan(v) ? 0x7e00 | (bits >> 13 & 0x3ff) : 0x7c00;
    *p = (uint16_t)(half | (vf_bits(v) >> 16 & 0x8000));
}
SD_INLINE vf vf_load_bf16(const uint16_t *p) { return vf_from_bits((uint32_t)*p << 16); }
SD_INLINE void vf_store_bf16(uint16_t *p, vf v) {
    uint32_t bits = vf_bits(v);
    *p = (uint16_t)((isnan(v) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

#endif
