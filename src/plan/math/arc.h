/* The inverses of sin, cos and tan. See vocabulary.h. */
#ifndef SD_PLAN_MATH_ARC_H
#define SD_PLAN_MATH_ARC_H

#include "plan/math/vocabulary.h"

/* quarters * pi / 2 + t + t * square * curve. The two large terms go first, as they may cancel. */
SD_INLINE vs sd_angle_of(vs quarters, vs t, vs square, vs curve) {
    vs large = vs_fma(quarters, vs_const(sd_half_pi[0]), t);
    vs small = vs_fma(vs_mul(t, square), curve, vs_mul(quarters, vs_const(sd_half_pi[1])));
    return vs_add(large, small);
}

/* The series converges slowly above a half, where arcsin(a) = pi / 2 - 2 * arcsin(root). */
typedef struct {
    vs_mask is_steep;
    vs square, root, curve;
} sd_arcsin_parts;

SD_INLINE sd_arcsin_parts sd_arcsin_split(vs a) {
    vs half = vs_const(0.5F);
    vs_mask is_steep = vs_lt(half, a);
    vs square = vs_select(is_steep, vs_fnma(a, half, half), vs_mul(a, a));
    vs curve = vs_polynomial(square, sd_arcsin_terms, SD_TERM_COUNT(sd_arcsin_terms));
    return (sd_arcsin_parts){is_steep, square, vs_sqrt(square), curve};
}

SD_INLINE vs sd_math_arcsin(vs x) {
    vs a = vs_abs(x);
    sd_arcsin_parts p = sd_arcsin_split(a);
    vs quarters = vs_select(p.is_steep, vs_const(1), vs_const(0));
    vs t = vs_select(p.is_steep, vs_mul(p.root, vs_const(-2)), a);
    return vs_or(sd_angle_of(quarters, t, p.square, p.curve), vs_sign_bit(x));
}

SD_INLINE vs sd_math_arccos(vs x) {
    sd_arcsin_parts p = sd_arcsin_split(vs_abs(x));
    vs sign = vs_sign_bit(x);
    vs one = vs_const(1);
    vs quarters = vs_select(p.is_steep, vs_sub(one, vs_or(one, sign)), one);
    vs t = vs_select(p.is_steep, vs_or(vs_add(p.root, p.root), sign), vs_negated(x));
    return sd_angle_of(quarters, t, p.square, p.curve);
}

/* The angle in the first octant, from the axis or from the diagonal, and then its reflections. */
SD_INLINE vs sd_math_arctan2(vs y, vs x) {
    vs one = vs_const(1);
    vs half = vs_const(0.5F);
    vs zero = vs_const(0);
    vs rise = vs_abs(y);
    vs run = vs_abs(x);
    vs_mask is_steep = vs_lt(run, rise);
    vs low = vs_select(is_steep, run, rise);
    vs high = vs_select(is_steep, rise, run);
    vs_mask is_diagonal = vs_either(vs_lt(high, vs_add(low, low)), vs_eq(low, vs_const(INFINITY)));
    vs scale = vs_select(vs_lt(one, high), half, one); /* so that the sum cannot overflow */
    vs top = vs_select(is_diagonal, vs_mul(vs_sub(low, high), scale), low);
    vs bottom = vs_select(is_diagonal, vs_fma(low, scale, vs_mul(high, scale)), high);
    vs t = vs_select(vs_eq(low, high), zero, vs_div(top, bottom));
    vs square = vs_mul(t, t);
    vs curve = vs_polynomial(square, sd_arctan_terms, SD_TERM_COUNT(sd_arctan_terms));

    /* Measured from the y axis, a change of the sign of x is just a change of direction. */
    vs direction = vs_or(one, vs_sign_bit(x));
    vs from_y_axis = vs_select(is_diagonal, half, vs_select(is_steep, zero, one));
    vs quarters = vs_fnma(from_y_axis, direction, one);
    t = vs_mul(vs_select(is_steep, vs_negated(t), t), direction);
    return vs_or(sd_angle_of(quarters, t, square, curve), vs_sign_bit(y));
}

#endif
