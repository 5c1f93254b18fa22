/* sin, cos and tan. See vocabulary.h. */
#ifndef SD_PLAN_MATH_CIRCULAR_H
#define SD_PLAN_MATH_CIRCULAR_H

#include "plan/math/vocabulary.h"

/* Up to here, three reals' worth of pi leaves an accurate remainder. */
static const real sd_circular_limit = SD_BY_WIDTH(0x1p17F, 0x1p40);

/* An angle less its whole quadrants. The four of those become 0, 2, -0 and -2. */
typedef struct {
    vs r, cube, cosine, quadrant;
    vs sin_curve, cos_curve; /* sin(r) = r + r^3 * sin_curve, and cos(r) = 1 + r^2 * cos_curve */
} sd_angle_parts;

/* Of a + quarters * pi / 2, for 0 <= a <= sd_circular_limit. */
SD_INLINE sd_angle_parts sd_angle_split(vs a, int quarters) {
    vs rounder = vs_const(sd_rounder + (real)quarters);
    vs key = vs_fma(a, vs_const(sd_two_over_pi), rounder);
    vs n = vs_sub(key, rounder);
    vs r = a;
    for (int k = 0; k < SD_TERM_COUNT(sd_half_pi); k++) r = vs_fnma(n, vs_const(sd_half_pi[k]), r);

    vs square = vs_mul(r, r);
    vs sin_curve = vs_polynomial(square, sd_sin_terms, SD_TERM_COUNT(sd_sin_terms));
    vs cos_curve = vs_polynomial(square, sd_cos_terms, SD_TERM_COUNT(sd_cos_terms));
    vs cosine = vs_fma(square, cos_curve, vs_const(1));
    vs quadrant = vs_shift_left(key, SD_REAL_BITS - 2);
    return (sd_angle_parts){r, vs_mul(square, r), cosine, quadrant, sin_curve, cos_curve};
}

SD_INLINE vs sd_sin_turned(vs a, int quarters) {
    sd_angle_parts p = sd_angle_split(a, quarters);
    vs sine = vs_fma(p.cube, p.sin_curve, p.r);
    return vs_xor(vs_select(vs_is_zero(p.quadrant), sine, p.cosine), vs_sign_bit(p.quadrant));
}

SD_INLINE vs sd_math_sin(vs x) {
    vs a = vs_abs(x);
    vs result = vs_xor(sd_sin_turned(a, 0), vs_sign_bit(x));
    vs_mask huge = vs_lt(vs_const(sd_circular_limit), a);
    SD_WHEN_ANY(huge) { result = vs_patch(result, huge, vs_libm_sin(huge, x)); }
    return result;
}

SD_INLINE vs sd_math_cos(vs x) {
    vs a = vs_abs(x);
    vs result = sd_sin_turned(a, 1);
    vs_mask huge = vs_lt(vs_const(sd_circular_limit), a);
    SD_WHEN_ANY(huge) { result = vs_patch(result, huge, vs_libm_cos(huge, x)); }
    return result;
}

/* Only the small tan(r) - r is a quotient, as sin(r) / cos(r) would have the errors of both. */
SD_INLINE vs sd_math_tan(vs x) {
    vs a = vs_abs(x);
    sd_angle_parts p = sd_angle_split(a, 0);
    vs tangent = vs_fma(p.cube, vs_div(vs_sub(p.sin_curve, p.cos_curve), p.cosine), p.r);
    vs result = vs_select(vs_is_zero(p.quadrant), tangent, vs_div(vs_const(-1), tangent));
    result = vs_xor(result, vs_sign_bit(x));
    vs_mask huge = vs_lt(vs_const(sd_circular_limit), a);
    SD_WHEN_ANY(huge) {
        vs sine = vs_libm_sin(huge, x);
        result = vs_patch(result, huge, vs_div(sine, vs_libm_cos(huge, x)));
    }
    return result;
}

#endif
