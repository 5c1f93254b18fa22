/* pow and its derivatives, in the stages of graph/primitive.h. See vocabulary.h. */
#ifndef SD_PLAN_MATH_POW_H
#define SD_PLAN_MATH_POW_H

#include "plan/math/exp.h"
#include "plan/math/log.h"
#include "plan/math/simple_power.h"

/* Gives |x|^(y - m) the sign of x^(y - m), or makes it NaN. y - m is never formed: it may round. */
SD_INLINE vs sd_pow_signed(vs size, vs x, vs y, int m) {
    vs sign = vs_sign_bit(x);
    vs_mask signed_base = vs_is_negative(vs_or(sign, vs_const(1)));
    SD_WHEN_ANY(signed_base) {
        vs whole = vs_floor(y);
        /* 0 or 1, and NaN for an infinite y. */
        vs parity = vs_fnma(vs_floor(vs_mul(whole, vs_const(0.5F))), vs_const(2), whole);
        vs whole_power = vs_select(vs_eq(parity, vs_const(m % 2 ? 0 : 1)), vs_or(size, sign), size);
        /* Of the signed bases only -0 and -inf, the two that doubling leaves alone, have roots. */
        vs root = vs_select(vs_eq(vs_add(x, x), x), size, vs_const(NAN));
        size = vs_patch(size, signed_base, vs_select(vs_eq(whole, y), whole_power, root));
    }
    return size;
}

/* x^y, given log|x|. */
SD_INLINE vs sd_math_pow_parts(vs x, vs y, vs_pair log_x, bool may_be_simple) {
    vs product = vs_mul(y, log_x.hi);
    sd_exp_parts e = sd_exp_split_product(product, y, log_x);
    vs z = sd_exp_join(e);
    vs_mask far = vs_not_le(vs_abs(product), vs_const(sd_exp_normal_limit));
    vs_mask rare = vs_either(far, vs_is_negative(x));
    if (may_be_simple) rare = vs_either(rare, sd_may_be_simple(y));
    SD_WHEN_ANY(rare) {
        vs size = z;
        SD_WHEN_ANY(far) {
            vs one = vs_const(1);
            vs_mask unit = vs_either(vs_is_zero(y), vs_eq(vs_abs(x), one));
            size = vs_patch(size, far, vs_select(unit, one, sd_exp_join_anywhere(e, product)));
        }
        vs general = sd_pow_signed(size, x, y, 0);
        z = vs_patch(z, rare, may_be_simple ? sd_prefer_simple_power(x, y, general) : general);
    }
    return z;
}

/* exp(log_c) * |x|^e for a finite e and a finite x other than zero, as one exponential, so that
 * nothing overflows or underflows on the way. */
SD_INLINE vs sd_pow_scaled_by_logs(vs x, vs_pair e, vs_pair log_c) {
    vs_pair log_x = sd_math_log_parts(x);
    vs product = vs_mul(e.hi, log_x.hi);
    vs small = vs_fma(e.hi, log_x.lo, vs_fma(e.lo, log_x.hi, vs_fms(e.hi, log_x.hi, product)));
    vs_pair total = vs_two_sum(product, log_c.hi);
    total.lo = vs_add(total.lo, vs_add(small, log_c.lo));
    return sd_exp_join_anywhere(sd_exp_split_product(total.hi, vs_const(1), total), total.hi);
}

/* |c| * |x|^e where x is zero or one of x and e is not finite: the power is 0, 1, inf or NaN. */
SD_INLINE vs sd_pow_scaled_limit(vs x, vs e, vs c) {
    vs zero = vs_const(0);
    vs growth = vs_mul(vs_sub(vs_abs(x), vs_const(1)), e);
    vs size =
        vs_select(vs_is_negative(growth), zero, vs_mul(vs_mul(growth, vs_const(INFINITY)), c));
    return vs_abs(vs_select(vs_both(vs_is_zero(e), vs_eq(x, x)), c, size));
}

/* c * x^(y - m) in the `rare` lanes, and with `times_y` also times |y|. A zero factor wins. */
SD_INLINE vs sd_pow_scaled_carefully(vs x, vs y, vs c, int m, bool times_y, vs_mask rare) {
    vs zero = vs_const(0);
    vs minus_m = vs_const((real)-m);
    vs size = sd_pow_scaled_limit(x, vs_add(y, minus_m), c);
    vs_mask finite = vs_both(vs_is_finite(x), vs_is_finite(y));
    vs_mask out_of_range = vs_both(rare, vs_both(finite, vs_ne(x, zero)));
    if (times_y) out_of_range = vs_both(out_of_range, vs_ne(y, zero));
    SD_WHEN_ANY(out_of_range) {
        /* A c that has no logarithm is multiplied in afterwards. */
        vs_mask has_log = vs_is_finite(c);
        vs_pair log_c = sd_math_log_parts(vs_select(has_log, c, vs_const(1)));
        if (times_y) {
            vs_pair log_y = sd_math_log_parts(y);
            vs rest = vs_add(log_c.lo, log_y.lo);
            log_c = vs_two_sum(log_c.hi, log_y.hi);
            log_c.lo = vs_add(log_c.lo, rest);
        }
        vs scaled = sd_pow_scaled_by_logs(x, vs_two_sum(y, minus_m), log_c);
        vs afterwards = vs_select(vs_is_zero(scaled), zero, vs_mul(vs_abs(c), scaled));
        size = vs_patch(size, out_of_range, vs_select(has_log, scaled, afterwards));
    }
    /* A NaN's sign differs between processors, and a zero could inherit it. */
    vs sign = vs_select(vs_is_nan(c), zero, vs_sign_bit(c));
    return vs_select(vs_is_zero(c), zero, vs_xor(sd_pow_signed(size, x, y, m), sign));
}

/* c * x^(y - m) for m >= 1, given z = x^y. */
SD_INLINE vs sd_math_pow_scaled(vs x, vs y, vs z, vs c, int m) {
    vs power = vs_div(z, x);
    for (int k = 1; k < m; k++) power = vs_div(power, x);
    vs result = vs_mul(c, power);
    vs_mask rare = vs_either(vs_not_normal(z), vs_not_normal(power));
    SD_WHEN_ANY(rare) {
        result = vs_patch(result, rare, sd_pow_scaled_carefully(x, y, c, m, false, rare));
    }
    return result;
}

/* w * y * x^(y - 1), given z = x^y. It is in range whenever the whole product is. */
SD_INLINE vs sd_math_pow_slope(vs x, vs y, vs z, vs w) {
    vs power = vs_div(z, x);
    vs slope = vs_mul(y, power);
    vs result = vs_mul(w, slope);
    /* An infinity or NaN passes on to the slope, so the other two can only be too small. */
    vs least = vs_at_most(vs_abs(z), vs_abs(power));
    vs_mask rare = vs_either(vs_lt(least, vs_smallest_normal()), vs_not_normal(slope));
    SD_WHEN_ANY(rare) {
        vs careful = vs_xor(sd_pow_scaled_carefully(x, y, w, 1, true, rare), vs_sign_bit(y));
        /* An infinite y on a base of magnitude 1 needs no care, and has no limit to take. */
        careful = vs_select(vs_either(vs_is_finite(y), vs_not_normal(z)), careful, result);
        vs_mask vanishes = vs_either(vs_is_zero(y), vs_is_zero(w));
        result = vs_patch(result, rare, vs_select(vanishes, vs_const(0), careful));
    }
    return result;
}

/* w times the derivative of z = x^y by y, given log|x|. w goes in first, since it may bring a
 * product that would overflow back into range. */
SD_INLINE vs sd_math_pow_log(vs x, vs w, vs z, vs log_x) {
    vs weighted = vs_mul(w, vs_abs(z));
    vs result = vs_mul(weighted, log_x);
    vs zero = vs_const(0);
    vs_mask rare = vs_either(vs_not_le(vs_smallest_normal(), x), vs_is_nan(result));
    SD_WHEN_ANY(rare) {
        vs_mask has_zero = vs_either(vs_either(vs_is_zero(w), vs_is_zero(z)),
                                     vs_either(vs_is_zero(weighted), vs_is_zero(log_x)));
        vs_mask zero_to_the_zero = vs_both(vs_is_zero(x), vs_eq(z, vs_const(1)));
        vs_mask vanishes = vs_either(vs_either(vs_is_negative(x), zero_to_the_zero),
                                     vs_both(vs_is_nan(result), has_zero));
        result = vs_patch(result, rare, vs_select(vanishes, zero, result));
    }
    return result;
}

#endif
