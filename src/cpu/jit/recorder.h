/* The vocabulary of plan/math/, as the steps of a body. Included once for each type. */
#ifndef SD_CPU_JIT_RECORDER_H
#define SD_CPU_JIT_RECORDER_H

#include "cpu/jit/steps.h"

#include <math.h>

#if defined(SD_TYPE_F32)
typedef float real;
typedef uint32_t real_bits;
#else
typedef double real;
typedef uint64_t real_bits;
#endif

#define SD_INLINE static inline

typedef sd_vectors vs, vs_mask;

/* The vocabulary has no argument to carry it in. */
static _Thread_local const sd_stepper *stepper;

/* Calls one of the two functions, lane by lane. */
static void call_lanes(double (*unary)(double), double (*binary)(double, double), real *out,
                       const real *wanted, const real *a, const real *b, int lanes) {
    for (int i = 0; i < lanes; i++)
        if (wanted[i] != 0) out[i] = (real)(unary ? unary(a[i]) : binary(a[i], b[i]));
}
static void call_sin(void *out, const void *wanted, const void *a, const void *b, int lanes) {
    call_lanes(sin, NULL, out, wanted, a, b, lanes);
}
static void call_cos(void *out, const void *wanted, const void *a, const void *b, int lanes) {
    call_lanes(cos, NULL, out, wanted, a, b, lanes);
}
static void call_fmod(void *out, const void *wanted, const void *a, const void *b, int lanes) {
    call_lanes(NULL, fmod, out, wanted, a, b, lanes);
}

#define vs_const(number) sd_step_number(stepper, (real)(number))
#define vs_const_bits(bits) sd_step_bits(stepper, (real_bits)(bits))
#define vs_add(a, b) sd_step2(stepper, SD_IR_ADD, a, b)
#define vs_sub(a, b) sd_step2(stepper, SD_IR_SUB, a, b)
#define vs_mul(a, b) sd_step2(stepper, SD_IR_MUL, a, b)
#define vs_div(a, b) sd_step2(stepper, SD_IR_DIV, a, b)
#define vs_sqrt(a) sd_step1(stepper, SD_IR_SQRT, a, 0)
#define vs_floor(a) sd_step1(stepper, SD_IR_FLOOR, a, 0)
#define vs_fma(a, b, c) sd_step3(stepper, SD_IR_FMA, a, b, c)
#define vs_fms(a, b, c) sd_step3(stepper, SD_IR_FMS, a, b, c)
#define vs_fnma(a, b, c) sd_step3(stepper, SD_IR_FNMA, a, b, c)
#define vs_at_most(a, limit) sd_step2(stepper, SD_IR_LESSER, limit, a)
#define vs_at_least(a, limit) sd_step2(stepper, SD_IR_GREATER, limit, a)
#define vs_fraction(a) sd_step_fraction(stepper, a)
#define vs_exponent(a) sd_step_exponent(stepper, a)

#define vs_and(a, b) sd_step2(stepper, SD_IR_AND, a, b)
#define vs_or(a, b) sd_step2(stepper, SD_IR_OR, a, b)
#define vs_xor(a, b) sd_step2(stepper, SD_IR_XOR, a, b)
#define vs_add_bits(a, b) sd_step2(stepper, SD_IR_ADD_BITS, a, b)
#define vs_sub_bits(a, b) sd_step2(stepper, SD_IR_SUB_BITS, a, b)
#define vs_shift_left(a, n) sd_step1(stepper, SD_IR_SHIFT_LEFT, a, n)
#define vs_shift_right(a, n) sd_step1(stepper, SD_IR_SHIFT_RIGHT, a, n)
#define vs_lookup(...) sd_step_lookup(stepper, __VA_ARGS__)

#define vs_lt(a, b) sd_step2(stepper, SD_IR_LT, a, b)
#define vs_eq(a, b) sd_step2(stepper, SD_IR_EQ, a, b)
#define vs_not_le(a, b) sd_step2(stepper, SD_IR_NOT_LE, a, b)
#define vs_ne(a, b) sd_step2(stepper, SD_IR_NE, a, b)
#define vs_not_normal(a) sd_step_not_normal(stepper, a)
#define vs_both(a, b) sd_step2(stepper, SD_IR_BOTH, a, b)
#define vs_either(a, b) sd_step2(stepper, SD_IR_EITHER, a, b)
#define vs_select(mask, a, b) sd_step3(stepper, SD_IR_SELECT, mask, a, b)

#define SD_WHEN_ANY(mask)                                                                          \
    for (bool open_##mask = (sd_step_when(stepper, mask), true); open_##mask;                      \
         open_##mask = false, sd_ir_end(stepper->ir))
#define vs_patch(old, mask, with) sd_step_patch(stepper, old, mask, with)
#define vs_libm_sin(mask, a) sd_step_call(stepper, call_sin, mask, a, a)
#define vs_libm_cos(mask, a) sd_step_call(stepper, call_cos, mask, a, a)
#define vs_libm_fmod(mask, a, b) sd_step_call(stepper, call_fmod, mask, a, b)

#include "plan/math/elementary.h"

static bool record(const sd_stepper *s, const sd_instr *instr, const vs *in, vs *out) {
    stepper = s;
    return sd_math_apply(instr->primitive, instr->immediate, in, out);
}

#endif
