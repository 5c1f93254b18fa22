/* A vocabulary for plan/math/ that only writes the steps down, as a code generator's would. Its
 * values are opaque, so a definition that does anything but take steps does not compile. */
#ifndef TESTS_ACCURACY_RECORDER_H
#define TESTS_ACCURACY_RECORDER_H

#include "plan/math/recording.h"
#include "support/test.h"

#include <stdbool.h>

typedef union {
    real number;
    real_bits bits; /* 0 or 1 for a mask */
} word;

typedef enum {
    STEP_INPUT,
    STEP_CONST,
    STEP_ADD,
    STEP_SUB,
    STEP_MUL,
    STEP_DIV,
    STEP_SQRT,
    STEP_FLOOR,
    STEP_FMA,
    STEP_FMS,
    STEP_FNMA,
    STEP_AT_MOST,
    STEP_AT_LEAST,
    STEP_FRACTION,
    STEP_EXPONENT,
    STEP_AND,
    STEP_OR,
    STEP_XOR,
    STEP_ADD_BITS,
    STEP_SUB_BITS,
    STEP_SHIFT_LEFT,
    STEP_SHIFT_RIGHT,
    STEP_LOOKUP,
    STEP_LT,
    STEP_EQ,
    STEP_NOT_LE,
    STEP_NE,
    STEP_NOT_NORMAL,
    STEP_SELECT,
    STEP_PATCH,
    STEP_SIN,
    STEP_COS,
    STEP_FMOD,
    STEP_WHEN,
    STEP_END,
} step_kind;

typedef struct {
    step_kind kind;
    int a, b, c; /* earlier steps */
    word immediate;
    const real *table;
    int width;
} step;

enum { MAX_STEPS = 512 };

static struct {
    step steps[MAX_STEPS];
    int count;
} tape;

typedef struct {
    int step;
} vs;

typedef struct {
    int step;
} vs_mask;

SD_INLINE int record(step s) {
    assert_true(tape.count < MAX_STEPS);
    tape.steps[tape.count] = s;
    return tape.count++;
}

SD_INLINE int record_on(step_kind kind, int a, int b, int c) {
    return record((step){.kind = kind, .a = a, .b = b, .c = c});
}
SD_INLINE vs unary(step_kind kind, vs a) { return (vs){record_on(kind, a.step, 0, 0)}; }
SD_INLINE vs binary(step_kind kind, vs a, vs b) { return (vs){record_on(kind, a.step, b.step, 0)}; }
SD_INLINE vs ternary(step_kind kind, vs a, vs b, vs c) {
    return (vs){record_on(kind, a.step, b.step, c.step)};
}
SD_INLINE vs_mask test(step_kind kind, int a, int b) { return (vs_mask){record_on(kind, a, b, 0)}; }
SD_INLINE vs shift(step_kind kind, vs a, int n) {
    return (vs){record((step){.kind = kind, .a = a.step, .immediate.bits = (real_bits)n})};
}

SD_INLINE vs vs_const(real x) {
    return (vs){record((step){.kind = STEP_CONST, .immediate.number = x})};
}
SD_INLINE vs vs_const_bits(real_bits x) {
    return (vs){record((step){.kind = STEP_CONST, .immediate.bits = x})};
}
SD_INLINE vs vs_lookup(const real *table, int width, int column, vs key) {
    return (vs){record(
        (step){.kind = STEP_LOOKUP, .a = key.step, .table = table + column, .width = width})};
}
SD_INLINE vs vs_sqrt(vs a) { return unary(STEP_SQRT, a); }
SD_INLINE vs vs_floor(vs a) { return unary(STEP_FLOOR, a); }
SD_INLINE vs vs_fraction(vs a) { return unary(STEP_FRACTION, a); }
SD_INLINE vs vs_exponent(vs a) { return unary(STEP_EXPONENT, a); }
SD_INLINE vs vs_add(vs a, vs b) { return binary(STEP_ADD, a, b); }
SD_INLINE vs vs_sub(vs a, vs b) { return binary(STEP_SUB, a, b); }
SD_INLINE vs vs_mul(vs a, vs b) { return binary(STEP_MUL, a, b); }
SD_INLINE vs vs_div(vs a, vs b) { return binary(STEP_DIV, a, b); }
SD_INLINE vs vs_at_most(vs a, vs b) { return binary(STEP_AT_MOST, a, b); }
SD_INLINE vs vs_at_least(vs a, vs b) { return binary(STEP_AT_LEAST, a, b); }
SD_INLINE vs vs_and(vs a, vs b) { return binary(STEP_AND, a, b); }
SD_INLINE vs vs_or(vs a, vs b) { return binary(STEP_OR, a, b); }
SD_INLINE vs vs_xor(vs a, vs b) { return binary(STEP_XOR, a, b); }
SD_INLINE vs vs_add_bits(vs a, vs b) { return binary(STEP_ADD_BITS, a, b); }
SD_INLINE vs vs_sub_bits(vs a, vs b) { return binary(STEP_SUB_BITS, a, b); }
SD_INLINE vs vs_fma(vs a, vs b, vs c) { return ternary(STEP_FMA, a, b, c); }
SD_INLINE vs vs_fms(vs a, vs b, vs c) { return ternary(STEP_FMS, a, b, c); }
SD_INLINE vs vs_fnma(vs a, vs b, vs c) { return ternary(STEP_FNMA, a, b, c); }
SD_INLINE vs vs_shift_left(vs a, int n) { return shift(STEP_SHIFT_LEFT, a, n); }
SD_INLINE vs vs_shift_right(vs a, int n) { return shift(STEP_SHIFT_RIGHT, a, n); }
SD_INLINE vs_mask vs_lt(vs a, vs b) { return test(STEP_LT, a.step, b.step); }
SD_INLINE vs_mask vs_eq(vs a, vs b) { return test(STEP_EQ, a.step, b.step); }
SD_INLINE vs_mask vs_not_le(vs a, vs b) { return test(STEP_NOT_LE, a.step, b.step); }
SD_INLINE vs_mask vs_ne(vs a, vs b) { return test(STEP_NE, a.step, b.step); }
SD_INLINE vs_mask vs_not_normal(vs a) { return test(STEP_NOT_NORMAL, a.step, 0); }
SD_INLINE vs_mask vs_both(vs_mask a, vs_mask b) { return test(STEP_AND, a.step, b.step); }
SD_INLINE vs_mask vs_either(vs_mask a, vs_mask b) { return test(STEP_OR, a.step, b.step); }
SD_INLINE vs vs_select(vs_mask m, vs a, vs b) { return ternary(STEP_SELECT, a, b, (vs){m.step}); }
SD_INLINE vs vs_patch(vs old, vs_mask m, vs a) { return ternary(STEP_PATCH, a, old, (vs){m.step}); }
SD_INLINE vs vs_libm_sin(vs_mask m, vs a) { return ternary(STEP_SIN, a, a, (vs){m.step}); }
SD_INLINE vs vs_libm_cos(vs_mask m, vs a) { return ternary(STEP_COS, a, a, (vs){m.step}); }
SD_INLINE vs vs_libm_fmod(vs_mask m, vs a, vs b) { return ternary(STEP_FMOD, a, b, (vs){m.step}); }

/* The loop's body runs once, between the two marks. */
SD_INLINE bool block_is_open(void) { return tape.steps[tape.count - 1].kind == STEP_WHEN; }
#define SD_WHEN_ANY(mask)                                                                          \
    for (record_on(STEP_WHEN, (mask).step, 0, 0); block_is_open(); record_on(STEP_END, 0, 0, 0))

#endif
