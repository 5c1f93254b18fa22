/* Powers whose exponent is small and whole, or plus or minus a half. They need no logarithm.
 *
 * pow takes these steps for such lanes, so a literal exponent can leave out all the others and
 * still give the same bits. See vocabulary.h. */
#ifndef SD_PLAN_MATH_SIMPLE_POWER_H
#define SD_PLAN_MATH_SIMPLE_POWER_H

#include "graph/primitive.h"
#include "plan/math/vocabulary.h"

#include <stdbool.h>
#include <stdlib.h>

enum { SD_HIGHEST_POWER_BIT = (SD_LARGEST_SIMPLE_POWER + 1) / 2 };

/* A power with twice a real's digits. Where `lo` is known to be zero, its steps are left out. */
typedef struct {
    vs hi, lo;
    bool has_lo;
} sd_power;

SD_INLINE sd_power sd_power_select(vs_mask mask, sd_power a, sd_power b) {
    return (sd_power){vs_select(mask, a.hi, b.hi), vs_select(mask, a.lo, b.lo), true};
}

SD_INLINE sd_power sd_power_product(sd_power a, sd_power b) {
    vs hi = vs_mul(a.hi, b.hi);
    vs lo = vs_fms(a.hi, b.hi, hi);
    if (a.has_lo) lo = vs_fma(a.lo, b.hi, lo);
    if (b.has_lo) lo = vs_fma(a.hi, b.lo, lo);
    return (sd_power){hi, lo, true};
}

/* Rounded once, though a zero may lose its sign. Small terms that are not finite belong to a
 * product that is not either, and must not cancel it. */
SD_INLINE vs sd_rounded_product(sd_power a, sd_power b) {
    if (!a.has_lo) return vs_mul(a.hi, b.hi);
    vs small = vs_mul(a.lo, b.hi);
    if (b.has_lo) small = vs_fma(a.hi, b.lo, small);
    vs bound = vs_const(SD_BY_WIDTH(0x1p120F, 0x1p1000));
    vs bounded = vs_at_least(vs_at_most(bound, small), vs_const(SD_BY_WIDTH(-0x1p120F, -0x1p1000)));
    return vs_fma(a.hi, b.hi, bounded);
}

SD_INLINE sd_power sd_reciprocal(vs x) {
    vs one = vs_const(1);
    vs hi = vs_div(one, x);
    vs missing = vs_at_most(one, vs_fnma(x, hi, one)); /* which leaves no NaN for an infinite x */
    return (sd_power){hi, vs_mul(missing, hi), true};
}

/* Unlike sqrt, pow takes -0 and -inf for positive. */
SD_INLINE vs sd_half_power(vs x) {
    return vs_sqrt(vs_select(vs_eq(vs_add(x, x), x), vs_abs(x), x));
}

/* x^(halves / 2), by the bits of the exponent from the highest. */
SD_INLINE vs sd_math_simple_power(vs x, int halves) {
    if (halves % 2) return halves > 0 ? sd_half_power(x) : vs_div(vs_const(1), sd_half_power(x));
    int n = abs(halves / 2);
    sd_power base = {x, vs_const(0), false};
    if (halves < 0) base = sd_reciprocal(x);
    if (n <= 1) return n ? base.hi : vs_const(1);
    sd_power power = base;
    for (int bit = SD_HIGHEST_POWER_BIT / 2; bit > 1; bit /= 2) {
        if (n < 2 * bit) continue;
        power = sd_power_product(power, power);
        if (n & bit) power = sd_power_product(power, base);
    }
    if (n % 2 == 0) return sd_rounded_product(power, power);
    return vs_or(sd_rounded_product(sd_power_product(power, power), base), vs_sign_bit(x));
}

/* Takes `bit` from each lane of `left` that is at least that. */
SD_INLINE vs_mask sd_take_bit(vs *left, int bit) {
    vs_mask has_it = vs_lt(vs_const((real)bit - 0.5F), *left);
    *left = vs_select(has_it, vs_sub(*left, vs_const((real)bit)), *left);
    return has_it;
}

SD_INLINE sd_power sd_power_patch(sd_power old, vs_mask mask, sd_power with) {
    vs hi = vs_patch(old.hi, mask, with.hi);
    return (sd_power){hi, vs_patch(old.lo, mask, with.lo), true};
}

/* The same for a whole exponent in each lane. The further products, with 1, are exact. */
SD_INLINE vs sd_whole_power(vs x, vs y) {
    vs left = vs_abs(y);
    sd_power one = {vs_const(1), vs_const(0), false}, base = {x, one.lo, false}, power = one;
    vs_mask inverts = vs_is_negative(y);
    SD_WHEN_ANY(inverts) { base = sd_power_patch(base, inverts, sd_reciprocal(x)); }
    vs_mask large = vs_lt(vs_const(3.5F), left);
    SD_WHEN_ANY(large) {
        vs rest = left;
        sd_power high = one;
        for (int bit = SD_HIGHEST_POWER_BIT; bit > 2; bit /= 2) {
            vs_mask has_bit = sd_take_bit(&rest, bit);
            high = sd_power_select(has_bit, sd_power_product(high, base), high);
            high = sd_power_product(high, high);
        }
        power = sd_power_patch(power, large, high);
        left = vs_patch(left, large, rest);
    }
    vs_mask has_two = sd_take_bit(&left, 2);
    power = sd_power_select(has_two, sd_power_product(power, base), power);
    vs_mask odd = sd_take_bit(&left, 1);
    sd_power first = sd_power_select(odd, sd_power_product(power, power), power);
    vs result = sd_rounded_product(first, sd_power_select(odd, base, power));
    result = vs_select(odd, vs_or(result, vs_sign_bit(x)), result);
    return vs_select(vs_eq(vs_abs(y), one.hi), base.hi, result);
}

/* Every simple exponent passes, and so do the larger whole ones. */
SD_INLINE vs_mask sd_may_be_simple(vs y) {
    return vs_either(vs_eq(vs_floor(y), y), vs_eq(vs_abs(y), vs_const(0.5F)));
}

/* x^y where y is simple, and else z. */
SD_INLINE vs sd_prefer_simple_power(vs x, vs y, vs z) {
    vs size = vs_abs(y);
    vs_mask whole =
        vs_both(vs_eq(vs_floor(y), y), vs_lt(size, vs_const(SD_LARGEST_SIMPLE_POWER + 1)));
    SD_WHEN_ANY(whole) { z = vs_patch(z, whole, sd_whole_power(x, y)); }
    vs_mask half = vs_eq(size, vs_const(0.5F));
    SD_WHEN_ANY(half) {
        vs root = sd_half_power(x);
        z = vs_patch(z, half, vs_select(vs_is_negative(y), vs_div(vs_const(1), root), root));
    }
    return z;
}

#endif
