/* The steps of plan/math/vocabulary.h, executed at once.
 *
 * A value is a group of VS_GROUP vectors. An elementary function is one long chain of dependent
 * steps, longer than the processor looks ahead; taking each step for several vectors in turn is
 * what keeps its arithmetic units busy. */
#ifndef SD_CPU_SIMD_STEPS_H
#define SD_CPU_SIMD_STEPS_H

#include "cpu/simd/bits.h"

/* A sanitizer keeps every group in guarded memory, and compiling large ones then takes minutes. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define VS_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) ||                         \
    __has_feature(undefined_behavior_sanitizer)
#define VS_SANITIZED
#endif
#endif

#if VR_LANES == 1 || defined(VS_SANITIZED)
#define VS_GROUP 1
#else
#define VS_GROUP (SD_VECTOR_REGISTERS / 8)
#endif

enum { VS_LANES = VS_GROUP * VR_LANES };

typedef struct {
    vr v[VS_GROUP];
} vs;

typedef struct {
    vr_mask v[VS_GROUP];
} vs_mask;

#define VS_FOR_EACH(i) _Pragma("GCC unroll 8") for (int64_t i = 0; (i) < VS_GROUP; (i)++)

/* Returns the group whose vector `i` is the expression. */
#define VS_RETURN(type, expression)                                                                \
    type result;                                                                                   \
    VS_FOR_EACH(i) result.v[i] = (expression);                                                     \
    return result

SD_INLINE vs vs_const(real x) { VS_RETURN(vs, vr_splat(x)); }
SD_INLINE vs vs_const_bits(real_bits x) { VS_RETURN(vs, vr_from_bits((vr_bits){0} + x)); }
SD_INLINE vs vs_add(vs a, vs b) { VS_RETURN(vs, vr_add(a.v[i], b.v[i])); }
SD_INLINE vs vs_sub(vs a, vs b) { VS_RETURN(vs, vr_sub(a.v[i], b.v[i])); }
SD_INLINE vs vs_mul(vs a, vs b) { VS_RETURN(vs, vr_mul(a.v[i], b.v[i])); }
SD_INLINE vs vs_div(vs a, vs b) { VS_RETURN(vs, vr_div(a.v[i], b.v[i])); }
SD_INLINE vs vs_sqrt(vs a) { VS_RETURN(vs, vr_sqrt(a.v[i])); }
SD_INLINE vs vs_floor(vs a) { VS_RETURN(vs, vr_floor(a.v[i])); }
SD_INLINE vs vs_fraction(vs a) { VS_RETURN(vs, vr_fraction(a.v[i])); }
SD_INLINE vs vs_exponent(vs a) { VS_RETURN(vs, vr_exponent(a.v[i])); }
SD_INLINE vs vs_fma(vs a, vs b, vs c) { VS_RETURN(vs, vr_fma(a.v[i], b.v[i], c.v[i])); }
SD_INLINE vs vs_fms(vs a, vs b, vs c) { VS_RETURN(vs, vr_fms(a.v[i], b.v[i], c.v[i])); }
SD_INLINE vs vs_fnma(vs a, vs b, vs c) { VS_RETURN(vs, vr_fnma(a.v[i], b.v[i], c.v[i])); }
SD_INLINE vs vs_at_most(vs a, vs b) { VS_RETURN(vs, vr_at_most(a.v[i], b.v[i])); }
SD_INLINE vs vs_at_least(vs a, vs b) { VS_RETURN(vs, vr_at_least(a.v[i], b.v[i])); }

SD_INLINE vs vs_and(vs a, vs b) {
    VS_RETURN(vs, vr_from_bits(vr_to_bits(a.v[i]) & vr_to_bits(b.v[i])));
}
SD_INLINE vs vs_or(vs a, vs b) {
    VS_RETURN(vs, vr_from_bits(vr_to_bits(a.v[i]) | vr_to_bits(b.v[i])));
}
SD_INLINE vs vs_xor(vs a, vs b) {
    VS_RETURN(vs, vr_from_bits(vr_to_bits(a.v[i]) ^ vr_to_bits(b.v[i])));
}
SD_INLINE vs vs_add_bits(vs a, vs b) {
    VS_RETURN(vs, vr_from_bits(vr_to_bits(a.v[i]) + vr_to_bits(b.v[i])));
}
SD_INLINE vs vs_sub_bits(vs a, vs b) {
    VS_RETURN(vs, vr_from_bits(vr_to_bits(a.v[i]) - vr_to_bits(b.v[i])));
}
SD_INLINE vs vs_shift_left(vs a, int n) { VS_RETURN(vs, vr_from_bits(vr_to_bits(a.v[i]) << n)); }
SD_INLINE vs vs_shift_right(vs a, int n) { VS_RETURN(vs, vr_from_bits(vr_to_bits(a.v[i]) >> n)); }
SD_INLINE vs vs_lookup(const real *table, int width, int column, vs key) {
    VS_RETURN(vs, vr_lookup(table, width, column, key.v[i]));
}

SD_INLINE vs_mask vs_lt(vs a, vs b) { VS_RETURN(vs_mask, vr_lt(a.v[i], b.v[i])); }
SD_INLINE vs_mask vs_eq(vs a, vs b) { VS_RETURN(vs_mask, vr_eq(a.v[i], b.v[i])); }
SD_INLINE vs_mask vs_not_le(vs a, vs b) { VS_RETURN(vs_mask, vr_not_le(a.v[i], b.v[i])); }
SD_INLINE vs_mask vs_ne(vs a, vs b) { VS_RETURN(vs_mask, vr_ne(a.v[i], b.v[i])); }
SD_INLINE vs_mask vs_not_normal(vs a) { VS_RETURN(vs_mask, vr_not_normal(a.v[i])); }
SD_INLINE vs_mask vs_both(vs_mask a, vs_mask b) { VS_RETURN(vs_mask, vr_mask_and(a.v[i], b.v[i])); }
SD_INLINE vs_mask vs_either(vs_mask a, vs_mask b) {
    VS_RETURN(vs_mask, vr_mask_or(a.v[i], b.v[i]));
}
SD_INLINE vs vs_select(vs_mask m, vs a, vs b) { VS_RETURN(vs, vr_select(m.v[i], a.v[i], b.v[i])); }
SD_INLINE vs vs_patch(vs old, vs_mask m, vs with) { return vs_select(m, with, old); }

SD_INLINE bool vs_any(vs_mask m) {
    vr_mask any = m.v[0];
    for (int i = 1; i < VS_GROUP; i++) any = vr_mask_or(any, m.v[i]);
    return vr_mask_any(any);
}

#if defined(__GNUC__)
#define SD_WHEN_ANY(mask) if (__builtin_expect(vs_any(mask), 0))
#else
#define SD_WHEN_ANY(mask) if (vs_any(mask))
#endif

SD_INLINE vs vs_load(const real *p) { VS_RETURN(vs, vr_load(p + i * VR_LANES)); }
SD_INLINE void vs_store(real *p, vs a) { VS_FOR_EACH(i) vr_store(p + i * VR_LANES, a.v[i]); }

/* Calls one of the two functions, lane by lane, where the mask is true. */
SD_INLINE vs vs_libm(vs_mask m, double (*unary)(double), double (*binary)(double, double), vs a,
                     vs b) {
    real wanted[VS_LANES];
    real first[VS_LANES];
    real second[VS_LANES];
    vs_store(wanted, vs_select(m, vs_const(1), vs_const(0)));
    vs_store(first, a);
    vs_store(second, b);
    for (int i = 0; i < VS_LANES; i++)
        if (wanted[i] != 0)
            first[i] = (real)(unary ? unary(first[i]) : binary(first[i], second[i]));
    return vs_load(first);
}
SD_INLINE vs vs_libm_sin(vs_mask m, vs a) { return vs_libm(m, sin, NULL, a, a); }
SD_INLINE vs vs_libm_cos(vs_mask m, vs a) { return vs_libm(m, cos, NULL, a, a); }
SD_INLINE vs vs_libm_fmod(vs_mask m, vs a, vs b) { return vs_libm(m, NULL, fmod, a, b); }

#endif
