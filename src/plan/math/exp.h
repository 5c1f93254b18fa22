/* exp, and the functions that are quotients of it. See vocabulary.h. */
#ifndef SD_PLAN_MATH_EXP_H
#define SD_PLAN_MATH_EXP_H

#include "plan/math/vocabulary.h"

/* Up to the first, exp(x) and exp(-x) are normal. Past the second they are infinite and zero. */
static const real sd_exp_normal_limit = SD_BY_WIDTH(87, 708);
static const real sd_exp_finite_limit = SD_BY_WIDTH(110, 750);
/* A change of exponent that makes every result between those limits normal. */
enum { SD_EXP_HEADROOM = 64 };

/* x = n * log(2) + r, where n is a multiple of 1 / SD_TABLE_SIZE, held in the low bits of `key`. */
typedef struct {
    vs key, n;
} sd_exp_steps;

/* exp(x) = scale * (1 + excess). Out of range, the exponent field of `scale` has wrapped. */
typedef struct {
    vs scale, excess;
} sd_exp_parts;

SD_INLINE sd_exp_steps sd_exp_count_steps(vs x) {
    vs rounder = vs_const(sd_rounder / SD_TABLE_SIZE);
    vs key = vs_fma(x, vs_const(sd_log2_e), rounder);
    return (sd_exp_steps){key, vs_sub(key, rounder)};
}

SD_INLINE sd_exp_parts sd_exp_from_remainder(vs key, vs r) {
    vs exponent = vs_shift_left(key, SD_FRACTION_BITS - SD_TABLE_BITS);
    vs scale = vs_add_bits(vs_lookup(SD_TABLE(sd_exp_table), SD_EXP_POWER, key), exponent);
    vs curve = vs_polynomial(r, sd_exp_terms, SD_TERM_COUNT(sd_exp_terms));
    return (sd_exp_parts){scale, vs_fma(vs_mul(r, r), curve, r)};
}

/* What x - n * sd_ln2_hi lacks to be r, and to make up for the rounding of the table. */
SD_INLINE vs sd_exp_correction(sd_exp_steps steps) {
    vs lost = vs_lookup(SD_TABLE(sd_exp_table), SD_EXP_LOST, steps.key);
    return vs_fnma(steps.n, vs_const(sd_ln2_lo), lost);
}

/* The parts of exp(x), accurate beyond a real. */
SD_INLINE sd_exp_parts sd_exp_split(vs x) {
    sd_exp_steps steps = sd_exp_count_steps(x);
    vs exact = vs_fnma(steps.n, vs_const(sd_ln2_hi), x);
    return sd_exp_from_remainder(steps.key, vs_add(exact, sd_exp_correction(steps)));
}

/* The same for exp(a * b), in which the product is not rounded. `product` is a * b.hi. */
SD_INLINE sd_exp_parts sd_exp_split_product(vs product, vs a, vs_pair b) {
    sd_exp_steps steps = sd_exp_count_steps(product);
    vs large = vs_fms(a, b.hi, vs_mul(steps.n, vs_const(sd_ln2_hi)));
    vs small = vs_fma(a, b.lo, sd_exp_correction(steps));
    return sd_exp_from_remainder(steps.key, vs_add(large, small));
}

/* For results that are normal. */
SD_INLINE vs sd_exp_join(sd_exp_parts e) { return vs_fma(e.scale, e.excess, e.scale); }

SD_INLINE vs sd_exp_headroom_bits(void) {
    return vs_const_bits((real_bits)SD_EXP_HEADROOM << SD_FRACTION_BITS);
}

/* For the parts of exp(x) with any x. */
SD_INLINE vs sd_exp_join_anywhere(sd_exp_parts e, vs x) {
    vs_mask small = vs_is_negative(x);
    vs one = vs_const(1);
    vs up = sd_exp_headroom_bits();
    vs shift = vs_select(small, vs_sub_bits(vs_const(0), up), up);
    e.scale = vs_sub_bits(e.scale, shift);
    vs result = vs_mul(sd_exp_join(e), vs_add_bits(one, shift));
    vs_mask beyond = vs_lt(vs_const(sd_exp_finite_limit), vs_abs(x));
    return vs_select(beyond, vs_select(small, vs_const(0), vs_const(INFINITY)), result);
}

SD_INLINE vs sd_math_exp(vs x) {
    sd_exp_steps steps = sd_exp_count_steps(x);
    vs r = vs_fnma(steps.n, vs_const(sd_ln2_lo), vs_fnma(steps.n, vs_const(sd_ln2_hi), x));
    sd_exp_parts e = sd_exp_from_remainder(steps.key, r);
    vs result = sd_exp_join(e);
    vs_mask far = vs_lt(vs_const(sd_exp_normal_limit), vs_abs(x));
    SD_WHEN_ANY(far) { result = vs_patch(result, far, sd_exp_join_anywhere(e, x)); }
    return result;
}

SD_INLINE vs sd_math_exp2(vs x) {
    vs rounder = vs_const(sd_rounder / SD_TABLE_SIZE);
    vs ln2 = vs_const(sd_ln2_hi + sd_ln2_lo);
    vs key = vs_add(x, rounder);
    vs lost = vs_lookup(SD_TABLE(sd_exp_table), SD_EXP_LOST, key);
    sd_exp_parts e = sd_exp_from_remainder(key, vs_fma(vs_sub(x, vs_sub(key, rounder)), ln2, lost));
    vs result = sd_exp_join(e);
    vs_mask far = vs_lt(vs_const(sd_exp_normal_limit * sd_log2_e), vs_abs(x));
    SD_WHEN_ANY(far) { result = vs_patch(result, far, sd_exp_join_anywhere(e, vs_mul(x, ln2))); }
    return result;
}

/* Past this, 1 is lost beside exp(x), and exp(-x) beside 1. */
static const real sd_exp_dwarfs_one = SD_BY_WIDTH(20, 40);

SD_INLINE vs sd_exp_join_less_one(sd_exp_parts e) {
    return vs_fma(e.scale, e.excess, vs_sub(e.scale, vs_const(1)));
}

SD_INLINE vs sd_math_expm1(vs x) {
    sd_exp_parts e = sd_exp_split(vs_at_least(x, vs_const(-sd_exp_dwarfs_one)));
    vs result = vs_or(sd_exp_join_less_one(e), vs_sign_bit(x));
    vs_mask far = vs_lt(vs_const(sd_exp_normal_limit), x);
    SD_WHEN_ANY(far) { result = vs_patch(result, far, sd_exp_join_anywhere(e, x)); }
    return result;
}

/* tanh(a) = expm1(2a) / (expm1(2a) + 2) */
SD_INLINE vs sd_math_tanh(vs x) {
    vs twice = vs_at_most(vs_abs(vs_add(x, x)), vs_const(sd_exp_dwarfs_one));
    vs grown = sd_exp_join_less_one(sd_exp_split(twice));
    return vs_or(vs_div(grown, vs_add(grown, vs_const(2))), vs_sign_bit(x));
}

/* Halved before they are joined, as exp overflows sooner than sinh and cosh do. */
SD_INLINE sd_exp_parts sd_exp_halved(sd_exp_parts e) {
    return (sd_exp_parts){vs_sub_bits(e.scale, vs_smallest_normal()), e.excess};
}

/* 2 sinh(a) = expm1(a) + expm1(a) / (expm1(a) + 1) */
SD_INLINE vs sd_math_sinh(vs x) {
    vs a = vs_abs(x);
    sd_exp_parts e = sd_exp_split(a);
    vs grown = sd_exp_join_less_one(e);
    vs twice = vs_add(grown, vs_div(grown, vs_add(grown, vs_const(1))));
    vs result = vs_mul(twice, vs_const(0.5F));
    vs_mask far = vs_lt(vs_const(sd_exp_normal_limit), a);
    SD_WHEN_ANY(far) { result = vs_patch(result, far, sd_exp_join_anywhere(sd_exp_halved(e), a)); }
    return vs_or(result, vs_sign_bit(x));
}

SD_INLINE vs sd_math_cosh(vs x) {
    vs a = vs_abs(x);
    sd_exp_parts e = sd_exp_halved(sd_exp_split(a));
    vs half = sd_exp_join(e);
    vs_mask far = vs_lt(vs_const(sd_exp_normal_limit), a);
    SD_WHEN_ANY(far) { half = vs_patch(half, far, sd_exp_join_anywhere(e, a)); }
    return vs_add(half, vs_div(vs_const(0.25F), half));
}

/* From exp(-|x|), which cannot overflow and keeps the small tail. */
SD_INLINE vs sd_math_sigmoid(vs x) {
    vs one = vs_const(1);
    vs decayed = sd_math_exp(vs_or(x, vs_const(-0.0F)));
    return vs_div(vs_select(vs_is_negative(x), decayed, one), vs_add(one, decayed));
}

#endif
