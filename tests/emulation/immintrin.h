/* Stands in for the compiler's header, so that the AVX-512 kernels run on a processor with only
 * AVX2. SIMDe does most of it. Below are the intrinsics that its version 0.7.4 lacks or does not
 * get exact, for the arguments that the kernels pass. */
#include_next <immintrin.h>

/* SIMDe includes this header in turn. */
#ifndef TESTS_EMULATION_IMMINTRIN_H
#define TESTS_EMULATION_IMMINTRIN_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include <math.h>
#include <stdlib.h>

/* A vector whose lane `lane` is `value`. */
#define EACH_LANE(type, value)                                                                     \
    ({                                                                                             \
        type result_ = {0};                                                                        \
        for (int lane = 0; lane < (int)(sizeof result_ / sizeof result_[0]); lane++)               \
            result_[lane] = (value);                                                               \
        result_;                                                                                   \
    })
#define EACH_BIT(lanes, value)                                                                     \
    ({                                                                                             \
        unsigned result_ = 0;                                                                      \
        for (int lane = 0; lane < (lanes); lane++) result_ |= (unsigned)(value) << lane;           \
        result_;                                                                                   \
    })
#define IN(mask) ((mask) >> lane & 1)

/* Masked-off lanes must not touch memory. */
#undef _mm512_maskz_loadu_ps
#undef _mm512_maskz_loadu_pd
#undef _mm512_mask_storeu_ps
#undef _mm512_mask_storeu_pd
#define _mm512_maskz_loadu_ps(mask, p) EACH_LANE(simde__m512, IN(mask) ? (p)[lane] : 0)
#define _mm512_maskz_loadu_pd(mask, p) EACH_LANE(simde__m512d, IN(mask) ? (p)[lane] : 0)
#define _mm512_mask_storeu_ps(p, mask, v) (void)EACH_BIT(16, IN(mask) && ((p)[lane] = (v)[lane], 1))
#define _mm512_mask_storeu_pd(p, mask, v) (void)EACH_BIT(8, IN(mask) && ((p)[lane] = (v)[lane], 1))

static inline void *aligned(void *p) {
    if ((uintptr_t)p % 64) abort();
    return p;
}
#define _mm512_stream_ps(p, v) simde_mm512_storeu_ps(aligned(p), v)
#define _mm512_stream_pd(p, v) simde_mm512_storeu_pd(aligned(p), v)

#define _kand_mask8(a, b) ((a) & (b))
#define _kand_mask16(a, b) ((a) & (b))
#define _kor_mask8(a, b) ((a) | (b))
#define _kor_mask16(a, b) ((a) | (b))
#undef _knot_mask16
#define _knot_mask8(a) ((__mmask8) ~(a))
#define _knot_mask16(a) ((__mmask16) ~(a))
#define _kortestz_mask8_u8(a, b) (((a) | (b)) == 0)
#define _kortestz_mask16_u8(a, b) (((a) | (b)) == 0)

#define _mm512_mask_moveldup_ps(otherwise, mask, v)                                                \
    EACH_LANE(simde__m512, IN(mask) ? (v)[lane & ~1] : (otherwise)[lane])
#define _mm512_mask_movehdup_ps(otherwise, mask, v)                                                \
    EACH_LANE(simde__m512, IN(mask) ? (v)[lane | 1] : (otherwise)[lane])

#undef _mm512_extractf32x8_ps
#undef _mm512_shuffle_f64x2
#undef _mm512_mask_shuffle_f64x2
#define _mm512_extractf32x8_ps(v, half) EACH_LANE(__m256, (v)[8 * (half) + lane])
#define PAIR(a, b, pairs) (lane < 4 ? (a) : (b))[((pairs) >> (lane & 6) & 3) * 2 + lane % 2]
#define _mm512_shuffle_f64x2(a, b, pairs) EACH_LANE(simde__m512d, PAIR(a, b, pairs))
#define _mm512_mask_shuffle_f64x2(otherwise, mask, a, b, pairs)                                    \
    EACH_LANE(simde__m512d, IN(mask) ? PAIR(a, b, pairs) : (otherwise)[lane])

/* Conversions. */
typedef uint16_t sixteen_halves __attribute__((vector_size(32)));
typedef uint32_t sixteen_words __attribute__((vector_size(64)));
#undef _mm512_maskz_cvtps_ph
#define _mm512_cvtepu16_epi32(v)                                                                   \
    ((simde__m512i) __builtin_convertvector((sixteen_halves)(v), sixteen_words))
#define _mm512_cvtepi32_epi16(v)                                                                   \
    ((__m256i) __builtin_convertvector((sixteen_words)(v), sixteen_halves))
#define _mm512_cvtph_ps(v) EACH_LANE(simde__m512, _cvtsh_ss(((sixteen_halves)(v))[lane]))
#define _mm512_maskz_cvtps_ph(mask, v, rounding)                                                   \
    ((__m256i)EACH_LANE(sixteen_halves, IN(mask) ? _cvtss_sh((v)[lane], rounding) : 0))

/* VRANGE as minimum (4) or maximum (5). */
static inline double range(double a, double b, int selector) {
    if (isnan(a) || isnan(b)) return isnan(a) ? b : a;
    int a_is_less = a < b || (a == b && signbit(a));
    return a_is_less == (selector == 4) ? a : b;
}
#undef _mm512_range_ps
#undef _mm512_range_pd
#define _mm512_range_ps(a, b, selector)                                                            \
    EACH_LANE(simde__m512, range((a)[lane], (b)[lane], selector))
#define _mm512_range_pd(a, b, selector)                                                            \
    EACH_LANE(simde__m512d, range((a)[lane], (b)[lane], selector))

/* VGETMANT into [0.75, 1.5), without the sign. */
static inline double mantissa(double x) {
    if (x == 0 || isinf(x)) return 1;
    int exponent;
    double half = frexp(fabs(x), &exponent);
    return half < 0.75 ? 2 * half : half;
}
#undef _mm512_getmant_ps
#undef _mm512_getmant_pd
#undef _mm512_getexp_ps
#undef _mm512_getexp_pd
#define _mm512_getmant_ps(v, interval, sign)                                                       \
    ({                                                                                             \
        simde__m512 v_ = (v);                                                                      \
        EACH_LANE(simde__m512, mantissa(v_[lane]));                                                \
    })
#define _mm512_getmant_pd(v, interval, sign)                                                       \
    ({                                                                                             \
        simde__m512d v_ = (v);                                                                     \
        EACH_LANE(simde__m512d, mantissa(v_[lane]));                                               \
    })
#define _mm512_getexp_ps(v)                                                                        \
    ({                                                                                             \
        simde__m512 v_ = (v);                                                                      \
        EACH_LANE(simde__m512, logbf(v_[lane]));                                                   \
    })
#define _mm512_getexp_pd(v)                                                                        \
    ({                                                                                             \
        simde__m512d v_ = (v);                                                                     \
        EACH_LANE(simde__m512d, logb(v_[lane]));                                                   \
    })

/* VFPCLASS for every class but "negative". */
#undef _mm512_fpclass_ps_mask
#undef _mm512_fpclass_pd_mask
#define _mm512_fpclass_ps_mask(v, classes) EACH_BIT(16, !isnormal((v)[lane]))
#define _mm512_fpclass_pd_mask(v, classes) EACH_BIT(8, !isnormal((v)[lane]))

#endif
