/* The vector layer for AArch64 NEON. Include simd.h instead. */
#ifndef SD_CPU_SIMD_NEON_H
#define SD_CPU_SIMD_NEON_H

#include <arm_neon.h>

typedef float32x4_t vf;
typedef float64x2_t vd;
typedef uint32x4_t vf_mask;
typedef uint64x2_t vd_mask;

#define VF_LANES 4
#define VD_LANES 2
#define SD_VECTOR_REGISTERS 32

/* Streaming stores are ordinary ones here: the cores detect a run of whole lines themselves. */
SD_INLINE void sd_stream_fence(void) {}

SD_INLINE vf vf_load(const float *p) { return vld1q_f32(p); }
SD_INLINE void vf_store(float *p, vf v) { vst1q_f32(p, v); }
SD_INLINE void vf_stream(float *p, vf v) { vst1q_f32(p, v); }
SD_INLINE vf vf_splat(float x) { return vdupq_n_f32(x); }
SD_INLINE vf vf_zero(void) { return vdupq_n_f32(0); }
SD_INLINE vf vf_add(vf a, vf b) { return vaddq_f32(a, b); }
SD_INLINE vf vf_sub(vf a, vf b) { return vsubq_f32(a, b); }
SD_INLINE vf vf_mul(vf a, vf b) { return vmulq_f32(a, b); }
SD_INLINE vf vf_div(vf a, vf b) { return vdivq_f32(a, b); }
SD_INLINE vf vf_maximum(vf a, vf b) { return vmaxq_f32(a, b); }
SD_INLINE vf vf_minimum(vf a, vf b) { return vminq_f32(a, b); }
SD_INLINE vf vf_sqrt(vf a) { return vsqrtq_f32(a); }
SD_INLINE vf vf_neg(vf a) { return vnegq_f32(a); }
SD_INLINE vf vf_abs(vf a) { return vabsq_f32(a); }
SD_INLINE vf vf_fma(vf a, vf b, vf c) { return vfmaq_f32(c, a, b); }
SD_INLINE vf vf_mul_add(vf a, vf b, vf c) { return vf_fma(a, b, c); }
SD_INLINE float vf_sum(vf v) { return vaddv_f32(vadd_f32(vget_low_f32(v), vget_high_f32(v))); }
SD_INLINE vf_mask vf_mask_and(vf_mask a, vf_mask b) { return vandq_u32(a, b); }
SD_INLINE vf_mask vf_mask_or(vf_mask a, vf_mask b) { return vorrq_u32(a, b); }
SD_INLINE vf_mask vf_mask_not(vf_mask a) { return vceqzq_u32(a); }
SD_INLINE bool vf_mask_any(vf_mask a) { return vmaxvq_u32(a) != 0; }
SD_INLINE vf_mask vf_lt(vf a, vf b) { return vcltq_f32(a, b); }
SD_INLINE vf_mask vf_le(vf a, vf b) { return vcleq_f32(a, b); }
SD_INLINE vf_mask vf_eq(vf a, vf b) { return vceqq_f32(a, b); }
SD_INLINE vf_mask vf_ne(vf a, vf b) { return vf_mask_not(vf_eq(a, b)); }
SD_INLINE vf_mask vf_is_nan(vf a) { return vf_ne(a, a); }
SD_INLINE vf vf_select(vf_mask m, vf a, vf b) { return vbslq_f32(m, a, b); }
SD_INLINE vf_mask vf_first_lanes(int64_t n) {
    static const uint32_t lane[VF_LANES] = {0, 1, 2, 3};
    return vcltq_u32(vld1q_u32(lane), vdupq_n_u32((uint32_t)n));
}
SD_INLINE vf vf_load_partial(const float *p, int64_t n) {
    if (n == VF_LANES) return vf_load(p);
    vf v = vld1q_lane_f32(p, vf_zero(), 0);
    if (n > 1) v = vld1q_lane_f32(p + 1, v, 1);
    return n > 2 ? vld1q_lane_f32(p + 2, v, 2) : v;
}
SD_INLINE void vf_store_partial(float *p, vf v, int64_t n) {
    vst1q_lane_f32(p, v, 0);
    if (n > 1) vst1q_lane_f32(p + 1, v, 1);
    if (n > 2) vst1q_lane_f32(p + 2, v, 2);
    if (n > 3) vst1q_lane_f32(p + 3, v, 3);
}

SD_INLINE vd vd_load(const double *p) { return vld1q_f64(p); }
SD_INLINE void vd_store(double *p, vd v) { vst1q_f64(p, v); }
SD_INLINE void vd_stream(double *p, vd v) { vst1q_f64(p, v); }
SD_INLINE vd vd_splat(double x) { return vdupq_n_f64(x); }
SD_INLINE vd vd_zero(void) { return vdupq_n_f64(0); }
SD_INLINE vd vd_add(vd a, vd b) { return vaddq_f64(a, b); }
SD_INLINE vd vd_sub(vd a, vd b) { return vsubq_f64(a, b); }
SD_INLINE vd vd_mul(vd a, vd b) { return vmulq_f64(a, b); }
SD_INLINE vd vd_div(vd a, vd b) { return vdivq_f64(a, b); }
SD_INLINE vd vd_maximum(vd a, vd b) { return vmaxq_f64(a, b); }
SD_INLINE vd vd_minimum(vd a, vd b) { return vminq_f64(a, b); }
SD_INLINE vd vd_sqrt(vd a) { return vsqrtq_f64(a); }
SD_INLINE vd vd_neg(vd a) { return vnegq_f64(a); }
SD_INLINE vd vd_abs(vd a) { return vabsq_f64(a); }
SD_INLINE vd vd_fma(vd a, vd b, vd c) { return vfmaq_f64(c, a, b); }
SD_INLINE vd vd_mul_add(vd a, vd b, vd c) { return vd_fma(a, b, c); }
SD_INLINE double vd_sum(vd v) { return vaddvq_f64(v); }
SD_INLINE vd_mask vd_mask_and(vd_mask a, vd_mask b) { return vandq_u64(a, b); }
SD_INLINE vd_mask vd_mask_or(vd_mask a, vd_mask b) { return vorrq_u64(a, b); }
SD_INLINE vd_mask vd_mask_not(vd_mask a) { return vceqzq_u64(a); }
SD_INLINE bool vd_mask_any(vd_mask a) { return vmaxvq_u32(vreinterpretq_u32_u64(a)) != 0; }
SD_INLINE vd_mask vd_lt(vd a, vd b) { return vcltq_f64(a, b); }
SD_INLINE vd_mask vd_le(vd a, vd b) { return vcleq_f64(a, b); }
SD_INLINE vd_mask vd_eq(vd a, vd b) { return vceqq_f64(a, b); }
SD_INLINE vd_mask vd_ne(vd a, vd b) { return vd_mask_not(vd_eq(a, b)); }
SD_INLINE vd_mask vd_is_nan(vd a) { return vd_ne(a, a); }
SD_INLINE vd vd_select(vd_mask m, vd a, vd b) { return vbslq_f64(m, a, b); }
SD_INLINE vd_mask vd_first_lanes(int64_t n) {
    static const uint64_t lane[VD_LANES] = {0, 1};
    return vcltq_u64(vld1q_u64(lane), vdupq_n_u64((uint64_t)n));
}
SD_INLINE vd vd_load_partial(const double *p, int64_t n) {
    if (n == VD_LANES) return vd_load(p);
    return vld1q_lane_f64(p, vd_zero(), 0);
}
SD_INLINE void vd_store_partial(double *p, vd v, int64_t n) {
    vst1q_lane_f64(p, v, 0);
    if (n > 1) vst1q_lane_f64(p + 1, v, 1);
}

SD_INLINE vf vf_load_f16(const uint16_t *p) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)));
}
SD_INLINE void vf_store_f16(uint16_t *p, vf v) {
    vst1_u16(p, vreinterpret_u16_f16(vcvt_f16_f32(v)));
}
SD_INLINE vf vf_load_bf16(const uint16_t *p) {
    return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(p), 16));
}
SD_INLINE void vf_store_bf16(uint16_t *p, vf v) {
    uint32x4_t bits = vreinterpretq_u32_f32(v);
    uint32x4_t odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
    uint32x4_t rounded = vaddq_u32(bits, vaddq_u32(odd, vdupq_n_u32(0x7fff)));
    uint32x4_t quiet = vorrq_u32(bits, vdupq_n_u32(0x400000));
    vst1_u16(p, vshrn_n_u32(vbslq_u32(vf_is_nan(v), quiet, rounded), 16));
}

#endif
