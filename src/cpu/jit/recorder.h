/* The vocabulary of plan/math/, as the steps of a body. Included once for each type. */
#ifndef SD_CPU_JIT_RECORDER_H
#define SD_CPU_JIT_RECORDER_H

#include "cpu/jit/steps.h"
#include "plan/math/recording.h"

typedef sd_vectors vs, vs_mask;

/* The vocabulary has no argument to carry these in. */
static _Thread_local const sd_stepper *stepper;
static _Thread_local sd_vectors *skipped;

static bool open_block(vs_mask mask) {
    if (!skipped)
        sd_step_when(stepper, mask);
    else if (skipped->v[0] == SD_IR_NONE)
        *skipped = mask;
    else
        *skipped = sd_step2(stepper, SD_IR_EITHER, *skipped, mask);
    return !skipped;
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
    for (bool open_##mask = open_block(mask); open_##mask;                                         \
         open_##mask = false, sd_ir_end(stepper->ir))
#define vs_patch(old, mask, with) sd_step_patch(stepper, old, mask, with)
/* The blocks that hold these are always skipped; see is_handed_over in maps.c. */
#define vs_libm_sin(mask, a) (a)
#define vs_libm_cos(mask, a) (a)
#define vs_libm_fmod(mask, a, b) (a)

#include "plan/math/elementary.h"

static bool record(const sd_stepper *s, const sd_instr *instr, const vs *in, vs *out,
                   vs_mask *rare) {
    stepper = s;
    skipped = rare;
    return sd_math_apply(instr->primitive, instr->immediate, in, out);
}

#endif
