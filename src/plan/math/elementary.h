/* The primitives that this folder defines, behind one entry. See vocabulary.h. */
#ifndef SD_PLAN_MATH_ELEMENTARY_H
#define SD_PLAN_MATH_ELEMENTARY_H

#include "graph/primitive.h"
#include "plan/math/arc.h"
#include "plan/math/circular.h"
#include "plan/math/erf.h"
#include "plan/math/pow.h"
#include "plan/math/quotient.h"

#include <stdbool.h>

/* Takes the steps of a primitive. False, with no step taken, for one that is not defined here. */
SD_INLINE bool sd_math_apply(sd_primitive primitive, int immediate, const vs *in, vs *out) {
    switch (primitive) {
    case SD_FLOOR_DIV: out[0] = sd_math_floor_div(in[0], in[1]); return true;
    case SD_MOD: out[0] = sd_math_mod(in[0], in[1]); return true;
    case SD_RSQRT: out[0] = sd_math_rsqrt(in[0]); return true;
    case SD_EXP: out[0] = sd_math_exp(in[0]); return true;
    case SD_EXPM1: out[0] = sd_math_expm1(in[0]); return true;
    case SD_LOG: out[0] = sd_math_log(in[0]); return true;
    case SD_LOG1P: out[0] = sd_math_log1p(in[0]); return true;
    case SD_SIN: out[0] = sd_math_sin(in[0]); return true;
    case SD_COS: out[0] = sd_math_cos(in[0]); return true;
    case SD_TANH: out[0] = sd_math_tanh(in[0]); return true;
    case SD_ERF: out[0] = sd_math_erf(in[0]); return true;
    case SD_SIGMOID: out[0] = sd_math_sigmoid(in[0]); return true;
    case SD_NORMAL_CDF: out[0] = sd_math_normal_cdf(in[0]); return true;
    case SD_FLOOR: out[0] = sd_math_floor(in[0]); return true;
    case SD_COPYSIGN: out[0] = sd_math_copysign(in[0], in[1]); return true;
    case SD_EXP2: out[0] = sd_math_exp2(in[0]); return true;
    case SD_LOG2: out[0] = sd_math_log2(in[0]); return true;
    case SD_LOG10: out[0] = sd_math_log10(in[0]); return true;
    case SD_TAN: out[0] = sd_math_tan(in[0]); return true;
    case SD_ARCSIN: out[0] = sd_math_arcsin(in[0]); return true;
    case SD_ARCCOS: out[0] = sd_math_arccos(in[0]); return true;
    case SD_ARCTAN2: out[0] = sd_math_arctan2(in[0], in[1]); return true;
    case SD_SINH: out[0] = sd_math_sinh(in[0]); return true;
    case SD_COSH: out[0] = sd_math_cosh(in[0]); return true;
    case SD_ERFC: out[0] = sd_math_erfc(in[0]); return true;
    case SD_LOG_PARTS: {
        vs_pair parts = sd_math_log_parts(in[0]);
        out[0] = parts.hi;
        out[1] = parts.lo;
        return true;
    }
    case SD_POW_PARTS:
        out[0] = sd_math_pow_parts(in[0], in[1], (vs_pair){in[2], in[3]}, !immediate);
        return true;
    case SD_POW_SIMPLE: out[0] = sd_math_simple_power(in[0], immediate); return true;
    case SD_POW_SCALED:
        out[0] = sd_math_pow_scaled(in[0], in[1], in[2], in[3], immediate);
        return true;
    case SD_POW_SLOPE: out[0] = sd_math_pow_slope(in[0], in[1], in[2], in[3]); return true;
    case SD_POW_LOG: out[0] = sd_math_pow_log(in[0], in[1], in[2], in[3]); return true;
    default: return false;
    }
}

#endif
