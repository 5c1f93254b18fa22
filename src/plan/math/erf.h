/* The error function and the normal distribution. See vocabulary.h. */
#ifndef SD_PLAN_MATH_ERF_H
#define SD_PLAN_MATH_ERF_H

#include "plan/math/exp.h"

/* One polynomial for each of a row of equal cells, the first of them centred on zero. */
SD_INLINE vs sd_math_erf(vs x) {
    vs a = vs_at_most(vs_abs(x), vs_const(sd_erf_limit));
    vs rounder = vs_const(sd_rounder);
    vs key = vs_fma(a, vs_const(1 / sd_erf_width), rounder);
    vs d = vs_fnma(vs_sub(key, rounder), vs_const(sd_erf_width), a);
    return vs_or(vs_piecewise(d, key, SD_TABLE(sd_erf_table), SD_ERF_TERMS), vs_sign_bit(x));
}

SD_INLINE vs sd_cdf_cell(vs a) {
    return vs_shift_right(vs_add(a, vs_const(sd_cdf_offset)), SD_FRACTION_BITS - SD_CDF_CELL_BITS);
}

/* The tail beyond a = |x| is exp(-a^2 / 2) times a slowly falling factor, whose cells widen as the
 * floats do. The exponential is raised by the headroom and the factor's table lowered by it, so
 * only their product can be denormal. */
SD_INLINE vs sd_math_normal_cdf(vs x) {
    vs a = vs_at_most(vs_abs(x), vs_const(sd_cdf_limit));
    vs key = sd_cdf_cell(a);
    vs d = vs_sub(a, vs_lookup(SD_TABLE(sd_cdf_table), SD_CDF_TERMS, key));
    vs factor = vs_piecewise(d, key, SD_TABLE(sd_cdf_table), SD_CDF_TERMS);

    vs_pair half = {vs_mul(a, vs_const(-0.5F)), vs_const(0)};
    sd_exp_parts e = sd_exp_split_product(vs_mul(a, half.hi), a, half);
    e.scale = vs_add_bits(e.scale, sd_exp_headroom_bits());
    vs tail = vs_mul(sd_exp_join(e), factor);
    return vs_select(vs_is_negative(x), tail, vs_sub(vs_const(1), tail));
}

/* Twice that tail beyond |x| * sqrt(2), a product that must not be rounded. */
SD_INLINE vs sd_math_erfc(vs x) {
    vs a = vs_at_most(vs_abs(x), vs_const(sd_cdf_limit / sd_root_two[0]));
    vs root = vs_const(sd_root_two[0]);
    vs key = sd_cdf_cell(vs_mul(a, root));
    vs d = vs_fms(a, root, vs_lookup(SD_TABLE(sd_cdf_table), SD_CDF_TERMS, key));
    d = vs_fma(a, vs_const(sd_root_two[1]), d);
    vs factor = vs_piecewise(d, key, SD_TABLE(sd_cdf_table), SD_CDF_TERMS);

    vs_pair negated = {vs_negated(a), vs_const(0)};
    sd_exp_parts e = sd_exp_split_product(vs_mul(a, negated.hi), a, negated);
    e.scale = vs_add_bits(e.scale, sd_exp_headroom_bits());
    vs tail = vs_mul(sd_exp_join(e), vs_add(factor, factor));
    return vs_select(vs_is_negative(x), vs_sub(vs_const(2), tail), tail);
}

#endif
