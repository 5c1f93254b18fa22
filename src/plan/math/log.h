/* Logarithms. See vocabulary.h. */
#ifndef SD_PLAN_MATH_LOG_H
#define SD_PLAN_MATH_LOG_H

#include "plan/math/vocabulary.h"

/* log(m * 2^k) for 0.75 <= m < 1.5. The pair has about 8 (float32) or 11 bits more than a real,
 * which is what pow loses by multiplying it up to the edge of exp's range. */
SD_INLINE vs_pair sd_log_of_split(vs m, vs k) {
    vs key = vs_fma(m, vs_const(sd_log_cells), vs_const(sd_rounder));
    /* These two are exact. */
    vs r = vs_fms(m, vs_lookup(SD_TABLE(sd_log_table), SD_LOG_INVERSE, key), vs_const(1));
    vs base = vs_fma(k, vs_const(sd_ln2_hi), vs_lookup(SD_TABLE(sd_log_table), SD_LOG_HI, key));
    vs base_lo = vs_fma(k, vs_const(sd_ln2_lo), vs_lookup(SD_TABLE(sd_log_table), SD_LOG_LO, key));

    vs half = vs_mul(r, vs_const(-0.5F));
    vs cube = vs_mul(vs_mul(r, r), r);
    vs curve = vs_polynomial(r, sd_log_terms, SD_TERM_COUNT(sd_log_terms));
    vs hi = vs_add(base, vs_add(r, vs_fma(cube, curve, vs_fma(half, r, base_lo))));

    /* The same terms again, largest first, so that each cancels most of what is left. */
    vs left = vs_add(vs_sub(base, hi), r);
    return (vs_pair){hi, vs_add(vs_fma(cube, curve, vs_fma(half, r, left)), base_lo)};
}

/* log|x|. Where hi is not finite, lo is zero. */
SD_INLINE vs_pair sd_math_log_parts(vs x) {
    vs m = vs_fraction(x);
    vs k = vs_exponent(x);
    vs_mask odd = vs_not_normal(x);
    SD_WHEN_ANY(odd) {
        vs normal = vs_mul(x, vs_const(0x1p64F));
        m = vs_patch(m, odd, vs_fraction(normal));
        k = vs_patch(k, odd, vs_sub(vs_exponent(normal), vs_const(64)));
    }
    vs_pair result = sd_log_of_split(m, k);
    SD_WHEN_ANY(odd) {
        vs_mask zero = vs_is_zero(x);
        vs_mask unbounded = vs_either(zero, vs_is_nan(vs_sub(x, x)));
        result.hi = vs_patch(result.hi, unbounded, vs_select(zero, vs_const(-INFINITY), vs_abs(x)));
        result.lo = vs_patch(result.lo, unbounded, vs_const(0));
    }
    return result;
}

SD_INLINE vs sd_math_log(vs x) {
    vs of_size = sd_math_log_parts(x).hi;
    return vs_select(vs_is_negative(x), vs_const(NAN), of_size);
}

/* Rounded just once, so that a power of the base gives a whole number. */
SD_INLINE vs sd_log_times(vs x, const real factor[2]) {
    vs_pair parts = sd_math_log_parts(x);
    vs small = vs_fma(parts.lo, vs_const(factor[0]), vs_mul(parts.hi, vs_const(factor[1])));
    vs of_size = vs_fma(parts.hi, vs_const(factor[0]), small);
    return vs_select(vs_is_negative(x), vs_const(NAN), of_size);
}

SD_INLINE vs sd_math_log2(vs x) { return sd_log_times(x, sd_to_log2); }
SD_INLINE vs sd_math_log10(vs x) { return sd_log_times(x, sd_to_log10); }

/* The logarithm of the rounded 1 + x, plus the first-order effect of that rounding. */
SD_INLINE vs sd_math_log1p(vs x) {
    vs one = vs_const(1);
    vs sum = vs_add(one, x);
    vs lost = vs_div(vs_sub(x, vs_sub(sum, one)), sum);
    lost = vs_select(vs_is_nan(lost), vs_const(0), lost);
    return vs_or(vs_add(sd_math_log(sum), lost), vs_sign_bit(x));
}

#endif
