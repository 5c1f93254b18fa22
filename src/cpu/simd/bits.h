/* What the elementary functions need beyond real.h: the bits of a vector, and the operations that
 * only some instruction sets do in one step. plan/math/vocabulary.h gives their meanings. */
#ifndef SD_CPU_SIMD_BITS_H
#define SD_CPU_SIMD_BITS_H

#include "cpu/simd/real.h"

#include <float.h>
#include <math.h>

#if defined(SD_TYPE_F32)
typedef uint32_t real_bits;
typedef int32_t real_signed_bits;
enum { VR_FRACTION_BITS = FLT_MANT_DIG - 1, VR_BIAS = FLT_MAX_EXP - 1, VR_TABLE_SIZE = 8 };
#define VR_X86(name) name##_ps
#define VR_X86_MASK(name) name##_ps_mask
#define VR_NEON(name) name##_f32
#else
typedef uint64_t real_bits;
typedef int64_t real_signed_bits;
enum { VR_FRACTION_BITS = DBL_MANT_DIG - 1, VR_BIAS = DBL_MAX_EXP - 1, VR_TABLE_SIZE = 16 };
#define VR_X86(name) name##_pd
#define VR_X86_MASK(name) name##_pd_mask
#define VR_NEON(name) name##_f64
#endif

/* C's integer operators work on either. */
#if VR_LANES == 1
typedef real_bits vr_bits;
#else
typedef real_bits vr_bits __attribute__((vector_size(sizeof(vr))));
#endif

typedef union {
    vr number;
    vr_bits bits;
} vr_either;

SD_INLINE vr_bits vr_to_bits(vr a) { return (vr_either){.number = a}.bits; }
SD_INLINE vr vr_from_bits(vr_bits a) { return (vr_either){.bits = a}.number; }

#if defined(SD_ISA_AVX512)

SD_INLINE vr vr_floor(vr a) { return VR_X86(_mm512_floor)(a); }
SD_INLINE vr vr_at_most(vr a, vr limit) { return VR_X86(_mm512_min)(limit, a); }
SD_INLINE vr vr_at_least(vr a, vr limit) { return VR_X86(_mm512_max)(limit, a); }
SD_INLINE vr_mask vr_not_le(vr a, vr b) { return VR_X86_MASK(_mm512_cmp)(a, b, _CMP_NLE_UQ); }
/* Every class that VFPCLASS knows but "negative". */
SD_INLINE vr_mask vr_not_normal(vr a) { return VR_X86_MASK(_mm512_fpclass)(a, 0xbf); }
SD_INLINE vr vr_fraction(vr a) {
    return VR_X86(_mm512_getmant)(a, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_zero);
}
SD_INLINE vr vr_exponent(vr a) {
    return vr_sub(VR_X86(_mm512_getexp)(a), VR_X86(_mm512_getexp)(vr_fraction(a)));
}

#else

#if defined(SD_ISA_AVX2)
SD_INLINE vr vr_floor(vr a) { return VR_X86(_mm256_floor)(a); }
SD_INLINE vr vr_at_most(vr a, vr limit) { return VR_X86(_mm256_min)(limit, a); }
SD_INLINE vr vr_at_least(vr a, vr limit) { return VR_X86(_mm256_max)(limit, a); }
SD_INLINE vr_mask vr_not_le(vr a, vr b) { return VR_X86(_mm256_cmp)(a, b, _CMP_NLE_UQ); }
#else
#if defined(SD_ISA_NEON)
SD_INLINE vr vr_floor(vr a) { return VR_NEON(vrndmq)(a); }
#else
SD_INLINE vr vr_floor(vr a) { return _Generic(a, float : floorf, default : floor)(a); }
#endif
SD_INLINE vr vr_at_most(vr a, vr limit) { return vr_select(vr_lt(limit, a), limit, a); }
SD_INLINE vr vr_at_least(vr a, vr limit) { return vr_select(vr_lt(a, limit), limit, a); }
SD_INLINE vr_mask vr_not_le(vr a, vr b) { return vr_mask_not(vr_le(a, b)); }
#endif

static const real_bits vr_exponent_unit = (real_bits)1 << VR_FRACTION_BITS;

#if VR_LANES == 1
SD_INLINE vr_mask vr_not_normal(vr a) { return !isnormal(a); }
#else
/* One more in the exponent field turns all ones into 0, and 0 into 1. */
SD_INLINE vr_mask vr_not_normal(vr a) {
    typedef real_signed_bits vr_signed __attribute__((vector_size(sizeof(vr))));
    vr_signed next = (vr_signed)(vr_to_bits(vr_abs(a)) + vr_exponent_unit);
    return (vr_mask)(next < (real_signed_bits)(2 * vr_exponent_unit));
}
#endif

/* |a|, with a fraction of 1.5 or more carried into the exponent. */
SD_INLINE vr_bits vr_carried(vr a) { return vr_to_bits(vr_abs(a)) + vr_exponent_unit / 2; }
SD_INLINE vr vr_fraction(vr a) {
    return vr_from_bits((vr_carried(a) & (vr_exponent_unit - 1)) + vr_to_bits(vr_splat(0.75F)));
}
SD_INLINE vr vr_exponent(vr a) {
    real whole = (real)vr_exponent_unit; /* its last place is 1 */
    vr biased = vr_from_bits(vr_carried(a) >> VR_FRACTION_BITS | vr_to_bits(vr_splat(whole)));
    return vr_sub(biased, vr_splat(whole + VR_BIAS));
}

#endif

SD_INLINE vr vr_lookup(const real *table, vr key) {
#if defined(SD_ISA_AVX512) && defined(SD_TYPE_F32)
    __m512 twice = _mm512_broadcast_f32x8(_mm256_loadu_ps(table));
    return _mm512_permutexvar_ps(_mm512_castps_si512(key), twice);
#elif defined(SD_ISA_AVX512)
    return _mm512_permutex2var_pd(vd_load(table), _mm512_castpd_si512(key), vd_load(table + 8));
#elif defined(SD_ISA_AVX2) && defined(SD_TYPE_F32)
    return _mm256_permutevar8x32_ps(vf_load(table), _mm256_castps_si256(key));
#elif defined(SD_ISA_AVX2)
    /* Broadcasts and blends leave the shuffle units free, and are faster than a gather. */
    vr_bits index = vr_to_bits(key) % VR_TABLE_SIZE;
    vd low = _mm256_blend_pd(vd_splat(table[index[0]]), vd_splat(table[index[1]]), 2);
    vd high = _mm256_blend_pd(vd_splat(table[index[2]]), vd_splat(table[index[3]]), 8);
    return _mm256_blend_pd(low, high, 12);
#elif defined(SD_ISA_NEON) && defined(SD_TYPE_F32)
    vr_bits bytes = vr_to_bits(key) % VR_TABLE_SIZE * 0x04040404 + 0x03020100;
    uint8x16x2_t entries = {{(uint8x16_t)vf_load(table), (uint8x16_t)vf_load(table + 4)}};
    return (vf)vqtbl2q_u8(entries, (uint8x16_t)bytes);
#elif defined(SD_ISA_NEON)
    vr_bits index = vr_to_bits(key) % VR_TABLE_SIZE;
    return (vd){table[index[0]], table[index[1]]};
#else
    return table[vr_to_bits(key) % VR_TABLE_SIZE];
#endif
}

#endif
