#include "cpu/jit/steps.h"

#include <float.h>
#include <string.h>

enum { NONE = SD_IR_NONE };

sd_vectors sd_step3(const sd_stepper *s, sd_ir_code code, sd_vectors a, sd_vectors b,
                    sd_vectors c) {
    sd_vectors result = sd_no_vectors;
    for (int i = 0; i < s->ways; i++)
        result.v[i] = sd_ir_apply(s->ir, code, a.v[i], b.v[i], c.v[i]);
    return result;
}

sd_vectors sd_step1(const sd_stepper *s, sd_ir_code code, sd_vectors a, int64_t immediate) {
    sd_vectors result = sd_no_vectors;
    for (int i = 0; i < s->ways; i++)
        result.v[i] = sd_ir_apply_with(s->ir, code, a.v[i], immediate);
    return result;
}

sd_vectors sd_step_bits(const sd_stepper *s, uint64_t bits) {
    return sd_same_vectors(sd_ir_splat_bits(s->ir, bits));
}

static bool is_wide(const sd_stepper *s) { return s->ir->real_size == sizeof(double); }

sd_vectors sd_step_number(const sd_stepper *s, double number) {
    uint64_t wide;
    uint32_t narrow;
    memcpy(&wide, &number, sizeof wide);
    memcpy(&narrow, &(float){(float)number}, sizeof narrow);
    return sd_step_bits(s, is_wide(s) ? wide : narrow);
}

int sd_step_last_lanes(const sd_stepper *s) {
    uint64_t lanes[SD_ALIGNMENT / sizeof(float)] = {0};
    bool masks_are_bits = !s->machine->registers[SD_MASK_BANK];
    for (int i = 0; i < s->last_lanes; i++) lanes[i] = masks_are_bits ? UINT64_MAX : 1;
    int ones = sd_ir_constant(s->ir, lanes);
    if (masks_are_bits) return ones;
    return sd_ir_apply(s->ir, SD_IR_GREATER_BITS, ones, sd_ir_splat_bits(s->ir, 0), NONE);
}

static int fraction_bits(const sd_stepper *s) {
    return is_wide(s) ? DBL_MANT_DIG - 1 : FLT_MANT_DIG - 1;
}

static uint64_t exponent_unit(const sd_stepper *s) { return UINT64_C(1) << fraction_bits(s); }

sd_vectors sd_step_abs(const sd_stepper *s, sd_vectors a) {
    return sd_step2(s, SD_IR_AND, a, sd_step_bits(s, is_wide(s) ? INT64_MAX : INT32_MAX));
}

/* The next four take the steps that cpu/simd/bits.h explains. */

static sd_vectors carried(const sd_stepper *s, sd_vectors a) {
    return sd_step2(s, SD_IR_ADD_BITS, sd_step_abs(s, a), sd_step_bits(s, exponent_unit(s) / 2));
}

sd_vectors sd_step_fraction(const sd_stepper *s, sd_vectors a) {
    if (s->machine->splits_floats) return sd_step1(s, SD_IR_FRACTION, a, 0);
    sd_vectors low = sd_step2(s, SD_IR_AND, carried(s, a), sd_step_bits(s, exponent_unit(s) - 1));
    return sd_step2(s, SD_IR_ADD_BITS, low, sd_step_number(s, 0.75));
}

sd_vectors sd_step_exponent(const sd_stepper *s, sd_vectors a) {
    if (s->machine->splits_floats) {
        sd_vectors of_fraction = sd_step1(s, SD_IR_BINADE, sd_step_fraction(s, a), 0);
        return sd_step2(s, SD_IR_SUB, sd_step1(s, SD_IR_BINADE, a, 0), of_fraction);
    }
    double whole = (double)exponent_unit(s), bias = (is_wide(s) ? DBL_MAX_EXP : FLT_MAX_EXP) - 1;
    sd_vectors field = sd_step1(s, SD_IR_SHIFT_RIGHT, carried(s, a), fraction_bits(s));
    sd_vectors biased = sd_step2(s, SD_IR_OR, field, sd_step_number(s, whole));
    return sd_step2(s, SD_IR_SUB, biased, sd_step_number(s, whole + bias));
}

sd_vectors sd_step_not_normal(const sd_stepper *s, sd_vectors a) {
    if (s->machine->splits_floats) return sd_step1(s, SD_IR_NOT_NORMAL, a, 0);
    sd_vectors next =
        sd_step2(s, SD_IR_ADD_BITS, sd_step_abs(s, a), sd_step_bits(s, exponent_unit(s)));
    return sd_step2(s, SD_IR_GREATER_BITS, sd_step_bits(s, 2 * exponent_unit(s)), next);
}

sd_vectors sd_step_lookup(const sd_stepper *s, const void *table, int width, int column,
                          sd_vectors key) {
    sd_vectors result = sd_no_vectors;
    for (int i = 0; i < s->ways; i++)
        result.v[i] = sd_target_lookup(s->machine, s->ir, table, width, column, key.v[i]);
    return result;
}

static bool is_partial(const sd_stepper *s) { return s->last_lanes < sd_ir_lanes(s->ir); }

static void when_any(const sd_stepper *s, const int *masks, int count) {
    int any = masks[0];
    for (int i = 1; i < count; i++)
        if (masks[i] != masks[i - 1]) any = sd_ir_apply(s->ir, SD_IR_EITHER, any, masks[i], NONE);
    sd_ir_when(s->ir, any);
}

/* The zeros that fill a partial vector would often count as rare. */
void sd_step_when(const sd_stepper *s, sd_vectors mask) {
    int *last = &mask.v[s->ways - 1];
    if (is_partial(s)) *last = sd_ir_apply(s->ir, SD_IR_BOTH, *last, sd_step_last_lanes(s), NONE);
    when_any(s, mask.v, s->ways);
}

/* One comparison tests two vectors. */
void sd_step_when_nan(const sd_stepper *s, sd_vectors a) {
    if (is_partial(s) || s->ways % 2) {
        sd_step_when(s, sd_step2(s, SD_IR_UNORDERED, a, a));
        return;
    }
    int masks[SD_GROUP_VECTORS / 2] = {0};
    for (int i = 0; i < s->ways; i += 2)
        masks[i / 2] = sd_ir_apply(s->ir, SD_IR_UNORDERED, a.v[i], a.v[i + 1], NONE);
    when_any(s, masks, s->ways / 2);
}

sd_vectors sd_step_patch(const sd_stepper *s, sd_vectors old, sd_vectors mask, sd_vectors with) {
    for (int i = 0; i < s->ways; i++) old.v[i] = sd_ir_patch(s->ir, old.v[i], mask.v[i], with.v[i]);
    return old;
}
