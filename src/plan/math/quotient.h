/* rsqrt, floor, copysign, and NumPy's floor division and remainder. See vocabulary.h. */
#ifndef SD_PLAN_MATH_QUOTIENT_H
#define SD_PLAN_MATH_QUOTIENT_H

#include "plan/math/vocabulary.h"

/* Two roundings stay under 1.5 ULP. A hardware estimate would differ between processors. */
SD_INLINE vs sd_math_rsqrt(vs x) { return vs_div(vs_const(1), vs_sqrt(x)); }

SD_INLINE vs sd_math_floor(vs x) { return vs_floor(x); }
SD_INLINE vs sd_math_copysign(vs a, vs b) { return vs_or(vs_abs(a), vs_sign_bit(b)); }

/* C's fmod. While whole numbers are dense, the rounded quotient is right or one too large, and
 * either way the remainder is exact. */
SD_INLINE vs sd_truncated_remainder(vs a, vs b) {
    vs top = vs_abs(a);
    vs bottom = vs_abs(b);
    vs times = vs_floor(vs_div(top, bottom));
    vs left = vs_select(vs_is_zero(times), top, vs_fnma(times, bottom, top));
    left = vs_select(vs_is_negative(left), vs_add(left, bottom), left);
    vs result = vs_or(left, vs_sign_bit(a));
    /* A zero divisor or an infinite dividend has given NaN already. */
    vs_mask huge = vs_both(vs_lt(vs_const(sd_rounder), times), vs_eq(left, left));
    SD_WHEN_ANY(huge) { result = vs_patch(result, huge, vs_libm_fmod(huge, a, b)); }
    return result;
}

/* Where a remainder is not zero and has the other sign than the divisor. */
SD_INLINE vs_mask sd_remainder_opposes(vs remainder, vs b) {
    return vs_is_negative(vs_xor(remainder, vs_sign_bit(b)));
}

SD_INLINE vs sd_math_mod(vs a, vs b) {
    vs remainder = sd_truncated_remainder(a, b);
    remainder = vs_select(sd_remainder_opposes(remainder, b), vs_add(remainder, b), remainder);
    return vs_or(vs_abs(remainder), vs_sign_bit(b));
}

SD_INLINE vs sd_math_floor_div(vs a, vs b) {
    vs one = vs_const(1);
    vs remainder = sd_truncated_remainder(a, b);
    vs times = vs_div(vs_sub(a, vs_select(vs_is_zero(b), vs_const(0), remainder)), b);
    times = vs_select(sd_remainder_opposes(remainder, b), vs_sub(times, one), times);
    /* That is a whole number but for rounding. */
    vs whole = vs_floor(times);
    whole = vs_select(vs_lt(vs_const(0.5F), vs_sub(times, whole)), vs_add(whole, one), whole);
    return vs_or(vs_abs(whole), vs_sign_bit(vs_xor(a, b)));
}

#endif
