/* Each elementary function is defined once, in this folder, as a sequence of simple steps. Whoever
 * includes the definitions supplies the steps: the CPU kernels execute them, and a code generator
 * records them. Every step has one exact meaning, so all of them arrive at the same bits.
 *
 * Define SD_TYPE_F32 or SD_TYPE_F64, and before including anything here supply:
 *
 *   real, real_bits            float and uint32_t, or double and uint64_t
 *   vs, vs_mask                opaque: a real, and a truth value, in each of any number of lanes
 *   SD_INLINE                  how to declare a function
 *
 *   vs_const(real), vs_const_bits(real_bits)
 *   vs_add, vs_sub, vs_mul, vs_div, vs_sqrt, vs_floor
 *   vs_fma, vs_fms, vs_fnma    a * b + c, a * b - c and c - a * b, rounded once
 *   vs_at_most(a, limit)       limit < a ? limit : a
 *   vs_at_least(a, limit)      a < limit ? limit : a
 *   vs_fraction(a)             m and k in |a| = m * 2^k, 0.75 <= m < 1.5. Unspecified unless a is
 *   vs_exponent(a)             a normal number
 *
 *   vs_and, vs_or, vs_xor      on the bits of reals, as unsigned integers that wrap
 *   vs_add_bits, vs_sub_bits
 *   vs_shift_left(a, int), vs_shift_right(a, int)
 *   vs_lookup(table, width, column, key)
 *                              table[the bits of key % rows][column], from a static table of 8
 *                              (float32) or 16 rows whose width is even
 *
 *   vs_lt, vs_eq               masks; false for NaN
 *   vs_not_le, vs_ne           masks; true for NaN
 *   vs_not_normal(a)           the mask of zeros, denormals, infinities and NaN
 *   vs_both, vs_either         of two masks
 *   vs_select(mask, a, b)      a where the mask is true
 *
 *   SD_WHEN_ANY(mask) { ... }  steps that may be skipped if the mask is false in every lane. Blocks
 *                              nest. Only the results of vs_patch are used after a block
 *   vs_patch(old, mask, new)   vs_select(mask, new, old), where the mask is true only in lanes that
 *                              the block is for. So it is `old` if the block was skipped
 *   vs_libm_sin(mask, a)       the C library's double function, rounded to a real, where the mask
 *   vs_libm_cos(mask, a)       is true, and unspecified elsewhere
 *   vs_libm_fmod(mask, a, b)
 *
 * The sign and payload of a NaN result are unspecified. This header adds the small idioms that are
 * made of those steps. */
#ifndef SD_PLAN_MATH_VOCABULARY_H
#define SD_PLAN_MATH_VOCABULARY_H

#include <math.h>

#if defined(SD_TYPE_F32)
#include "plan/math/constants_f32.h"
#define SD_BY_WIDTH(f32, f64) (f32)
#else
#include "plan/math/constants_f64.h"
#define SD_BY_WIDTH(f32, f64) (f64)
#endif

enum { SD_REAL_BITS = SD_BY_WIDTH(32, 64), SD_FRACTION_BITS = SD_BY_WIDTH(23, 52) };

#define SD_TERM_COUNT(terms) ((int)(sizeof(terms) / sizeof *(terms)))
/* A table as two arguments: its entries and its width. */
#define SD_TABLE(rows) (const real *)(rows), SD_TERM_COUNT((rows)[0])

/* Adding this rounds a smaller number to a whole one, which the low bits of the sum then hold. */
static const real sd_rounder = SD_BY_WIDTH(0x1.8p23F, 0x1.8p52);

/* The unevaluated sum of a number and a much smaller one. */
typedef struct {
    vs hi, lo;
} vs_pair;

SD_INLINE vs vs_smallest_normal(void) { return vs_const_bits((real_bits)1 << SD_FRACTION_BITS); }
SD_INLINE vs vs_sign_bit(vs a) { return vs_and(a, vs_const(-0.0F)); }
SD_INLINE vs vs_abs(vs a) { return vs_and(a, vs_const_bits((real_bits)-1 >> 1)); }
SD_INLINE vs vs_negated(vs a) { return vs_xor(a, vs_const(-0.0F)); }
SD_INLINE vs_mask vs_is_nan(vs a) { return vs_ne(a, a); }
SD_INLINE vs_mask vs_is_zero(vs a) { return vs_eq(a, vs_const(0)); }
SD_INLINE vs_mask vs_is_negative(vs a) { return vs_lt(a, vs_const(0)); }
SD_INLINE vs_mask vs_is_finite(vs a) { return vs_lt(vs_abs(a), vs_const(INFINITY)); }

/* a + b, exactly. */
SD_INLINE vs_pair vs_two_sum(vs a, vs b) {
    vs sum = vs_add(a, b);
    vs from_b = vs_sub(sum, a);
    vs from_a = vs_sub(sum, from_b);
    return (vs_pair){sum, vs_add(vs_sub(a, from_a), vs_sub(b, from_b))};
}

/* The loops below count down from this constant, so that every compiler unrolls them in full. */
enum { SD_MAX_TERMS = 16 };

SD_INLINE vs vs_polynomial(vs x, const real *terms, int count) {
    vs sum = vs_const(terms[count - 1]);
#pragma GCC unroll 16
    for (int k = SD_MAX_TERMS - 1; k >= 0; k--)
        if (k < count - 1) sum = vs_fma(sum, x, vs_const(terms[k]));
    return sum;
}

/* A polynomial whose coefficients are the first columns of the row that each lane's key names. */
SD_INLINE vs vs_piecewise(vs x, vs key, const real *table, int width, int count) {
    vs sum = vs_lookup(table, width, count - 1, key);
#pragma GCC unroll 16
    for (int k = SD_MAX_TERMS - 1; k >= 0; k--)
        if (k < count - 1) sum = vs_fma(sum, x, vs_lookup(table, width, k, key));
    return sum;
}

#endif
