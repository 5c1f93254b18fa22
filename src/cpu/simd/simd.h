/* The thin vector layer that kernels are written over. SD_ISA_* picks the instruction set.
 *
 * `vf` holds VF_LANES floats and `vd` VD_LANES doubles; `vf_mask` and `vd_mask` hold one truth
 * value per lane. Each of these exists as vf_* and vd_*:
 *
 *   load(p), store(p, v)     any alignment
 *   load_partial(p, n)       1 <= n <= lanes; touches nothing past p[n - 1]; other lanes are zero
 *   store_partial(p, v, n)
 *   stream(p, v)             aligned to the vector, bypasses the cache; see sd_stream_fence()
 *   splat(x), zero()
 *   add, sub, mul, div, sqrt, neg, abs
 *   fma(a, b, c)             a * b + c, rounded once
 *   mul_add(a, b, c)         the same where the hardware can, else rounded twice
 *   maximum, minimum         NaN propagates, and -0 < +0
 *   sum(v)                   of all lanes, adding the upper half to the lower until one is left
 *   lt, le, eq, ne, is_nan   give masks; with a NaN operand only ne and is_nan are true
 *   mask_and, mask_or, mask_not, mask_any
 *   first_lanes(n)           the mask of lanes below n, for 0 <= n <= lanes
 *   select(mask, a, b)       a where the mask is true
 *
 * vf_load_f16, vf_store_f16, vf_load_bf16 and vf_store_bf16 convert VF_LANES 16-bit floats. They
 * round to nearest even, and keep denormals and NaN. */
#ifndef SD_CPU_SIMD_SIMD_H
#define SD_CPU_SIMD_SIMD_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__)
#define SD_INLINE static inline __attribute__((always_inline))
#define SD_NOINLINE static __attribute__((noinline))
SD_INLINE void sd_prefetch(const void *p) { __builtin_prefetch(p); }
#else
#define SD_INLINE static inline
#define SD_NOINLINE static
SD_INLINE void sd_prefetch(const void *p) { (void)p; }
#endif

#if defined(SD_ISA_AVX512)
#include "cpu/simd/avx512.h"
#elif defined(SD_ISA_AVX2)
#include "cpu/simd/avx2.h"
#elif defined(SD_ISA_NEON)
#include "cpu/simd/neon.h"
#else
#include "cpu/simd/portable.h"
#endif

#endif
