/* What the elementary functions need beyond real.h: the bits of a vector, and the operations that
 * only some instruction sets do in one step. plan/math/vocabulary.h gives their meanings. */
#ifndef SD_CPU_SIMD_BITS_H
#define SD_CPU_SIMD_BITS_H

#include "cpu/simd/real.h"

#include <float.h>
#include <math.h>

#if defined(SD_TYPE_F32)
typedef uint32_t real_bits;
enum { VR_FRACTION_BITS = FLT_MANT_DIG - 1, VR_BIAS = FLT_MAX_EXP - 1, VR_TABLE_SIZE = 8 };
#define VR_X86(name) name##_ps
#define VR_X86_MASK(name) name##_ps_mask
#define VR_NEON(name) name##_f32
#else
typedef uint64_t real_bits;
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

SD_INLINE vr vr_fms(vr a, vr b, vr c) { return VR_X86(_mm512_fmsub)(a, b, c); }
SD_INLINE vr vr_fnma(vr a, vr b, vr c) { return VR_X86(_mm512_fnmadd)(a, b, c); }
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
SD_INLINE vr vr_fms(vr a, vr b, vr c) { return VR_X86(_mm256_fmsub)(a, b, c); }
SD_INLINE vr vr_fnma(vr a, vr b, vr c) { return VR_X86(_mm256_fnmadd)(a, b, c); }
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
SD_INLINE vr vr_fms(vr a, vr b, vr c) { return vr_fma(a, b, vr_neg(c)); }
SD_INLINE vr vr_fnma(vr a, vr b, vr c) { return vr_fma(vr_neg(a), b, c); }
SD_INLINE vr vr_at_most(vr a, vr limit) { return vr_select(vr_lt(limit, a), limit, a); }
SD_INLINE vr vr_at_least(vr a, vr limit) { return vr_select(vr_lt(a, limit), limit, a); }
SD_INLINE vr_mask vr_not_le(vr a, vr b) { return vr_mask_not(vr_le(a, b)); }
#endif

static const real_bits vr_exponent_unit = (real_bits)1 << VR_FRACTION_BITS;

/* One more in the exponent field leaves zeros and denormals tiny, and carries infinities and NaN
 * into the sign. */
SD_INLINE vr_mask vr_not_normal(vr a) {
    vr next = vr_from_bits(vr_to_bits(vr_abs(a)) + vr_exponent_unit);
    return vr_lt(next, vr_from_bits((vr_bits){0} + 2 * vr_exponent_unit));
}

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

/* Entries first, first + 1, ... of a column, which the compiler turns into a constant. */
SD_INLINE vr vr_column(const real *column, int64_t width, int first) {
    real entries[VR_LANES];
#pragma GCC unroll 16
    for (int i = 0; i < VR_LANES; i++) entries[i] = column[(first + i) % VR_TABLE_SIZE * width];
    return vr_load(entries);
}

/* Where a column fits one or two registers this is a permutation. Elsewhere each lane loads two
 * columns of its row at once, and the compiler shares those loads between the two lookups. */
SD_INLINE vr vr_lookup(const real *table, int64_t width, int column, vr key) {
#if defined(SD_ISA_AVX512) && defined(SD_TYPE_F32)
    return _mm512_permutexvar_ps(_mm512_castps_si512(key), vr_column(table + column, width, 0));
#elif defined(SD_ISA_AVX512)
    return _mm512_permutex2var_pd(vr_column(table + column, width, 0), _mm512_castpd_si512(key),
                                  vr_column(table + column, width, 8));
#elif defined(SD_ISA_AVX2) && defined(SD_TYPE_F32)
    return _mm256_permutevar8x32_ps(vr_column(table + column, width, 0), _mm256_castps_si256(key));
#elif defined(SD_ISA_AVX2)
    vr_bits row = vr_to_bits(key) % VR_TABLE_SIZE;
    const real *pair = table + (column & ~1);
    vd even = _mm256_loadu2_m128d(pair + row[2] * width, pair + row[0] * width);
    vd odd = _mm256_loadu2_m128d(pair + row[3] * width, pair + row[1] * width);
    return column % 2 ? _mm256_unpackhi_pd(even, odd) : _mm256_unpacklo_pd(even, odd);
#elif defined(SD_ISA_NEON) && defined(SD_TYPE_F32)
    vr_bits bytes = vr_to_bits(key) % VR_TABLE_SIZE * 0x04040404 + 0x03020100;
    uint8x16x2_t entries = {{(uint8x16_t)vr_column(table + column, width, 0),
                             (uint8x16_t)vr_column(table + column, width, 4)}};
    return (vf)vqtbl2q_u8(entries, (uint8x16_t)bytes);
#elif defined(SD_ISA_NEON)
    vr_bits row = vr_to_bits(key) % VR_TABLE_SIZE;
    const real *pair = table + (column & ~1);
    vd even = vd_load(pair + row[0] * width);
    vd odd = vd_load(pair + row[1] * width);
    return column % 2 ? vzip2q_f64(even, odd) : vzip1q_f64(even, odd);
#else
    return table[vr_to_bits(key) % VR_TABLE_SIZE * width + column];
#endif
}

#endif
