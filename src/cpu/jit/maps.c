/* The steps of each primitive that plan/math/ does not define. */
#include "cpu/jit/steps.h"

#include <math.h>
#include <string.h>

static bool is_real(surd_dtype dtype) { return dtype == SURD_F32 || dtype == SURD_F64; }

bool sd_jit_can_map(sd_primitive primitive, surd_dtype from, surd_dtype to, surd_dtype *real) {
    if (primitive == SD_WHERE && to == SURD_BOOL) return false;
    if (from == SURD_BOOL && to == SURD_BOOL) {
        *real = SURD_BOOL;
        return primitive == SD_COPY || primitive == SD_MAXIMUM || primitive == SD_MINIMUM;
    }
    *real = from == SURD_F64 || to == SURD_F64 ? SURD_F64 : SURD_F32;
    const surd_dtype sides[] = {from, to};
    for (int i = 0; i < 2; i++)
        if (sides[i] != *real && sides[i] != SURD_BOOL &&
            !(sd_is_half(sides[i]) && *real == SURD_F32))
            return false;
    return true;
}

/* Whether the value is a constant, and if so, which. */
static bool is_number(const sd_stepper *s, sd_vectors a, double *number) {
    if (s->ir->failed || s->ir->ops.items[a.v[0]].code != SD_IR_CONSTANT) return false;
    const unsigned char *lane = s->ir->pool.items + s->ir->ops.items[a.v[0]].immediate;
    float narrow;
    memcpy(&narrow, lane, sizeof narrow);
    memcpy(number, lane, sizeof *number);
    if (s->ir->real_size == sizeof narrow) *number = narrow;
    return true;
}

/* The processor's own gives its second operand for a NaN or two zeros. */
static sd_vectors extreme(const sd_stepper *s, bool is_maximum, sd_vectors a, sd_vectors b) {
    sd_ir_code pick = is_maximum ? SD_IR_GREATER : SD_IR_LESSER;
    double limit;
    for (int i = 0; i < 2; i++) {
        sd_vectors x = i ? b : a, constant = i ? a : b;
        if (!is_number(s, constant, &limit) || isnan(limit)) continue;
        if (limit != 0 || !signbit(limit) != is_maximum) return sd_step2(s, pick, constant, x);
        if (is_maximum) return sd_step2(s, SD_IR_ADD, sd_step2(s, pick, constant, x), constant);
    }
    sd_vectors one_way = sd_step2(s, pick, a, b), other_way = sd_step2(s, pick, b, a);
    if (!is_maximum) return sd_step2(s, SD_IR_OR, one_way, other_way);
    sd_vectors larger = sd_step2(s, SD_IR_AND, one_way, other_way);
    sd_vectors is_nan = sd_step2(s, SD_IR_UNORDERED, a, b);
    if (!s->machine->registers[SD_MASK_BANK]) return sd_step2(s, SD_IR_OR, larger, is_nan);
    return sd_step3(s, SD_IR_SELECT, is_nan, sd_step_bits(s, UINT64_MAX), larger);
}

sd_vectors sd_step_combine(const sd_stepper *s, sd_primitive primitive, sd_vectors a,
                           sd_vectors b) {
    if (primitive == SD_ADD) return sd_step2(s, SD_IR_ADD, a, b);
    return extreme(s, primitive == SD_MAXIMUM, a, b);
}

/* A product or a quotient in which zero wins. */
static sd_vectors chain(const sd_stepper *s, sd_ir_code code, sd_vectors a, sd_vectors b) {
    sd_vectors result = sd_step2(s, code, a, b), zero = sd_step_bits(s, 0);
    sd_step_when_nan(s, result);
    sd_vectors by_b = code == SD_IR_MUL
                          ? sd_step2(s, SD_IR_EQ, b, zero)
                          : sd_step2(s, SD_IR_EQ, sd_step_abs(s, b), sd_step_number(s, INFINITY));
    sd_vectors vanishes = sd_step2(s, SD_IR_EITHER, sd_step2(s, SD_IR_EQ, a, zero), by_b);
    sd_vectors is_nan = sd_step2(s, SD_IR_UNORDERED, result, result);
    result = sd_step_patch(s, result, sd_step2(s, SD_IR_BOTH, is_nan, vanishes), zero);
    sd_ir_end(s->ir);
    return result;
}

enum { HALF_BITS = 16 };

static sd_vectors widen_halves(const sd_stepper *s, sd_vectors packed) {
    if (s->ir->failed || s->ir->ops.items[packed.v[0]].code != SD_IR_NARROW)
        return sd_step1(s, SD_IR_WIDEN, packed, sizeof(uint16_t));
    for (int i = 0; i < s->ways; i++) packed.v[i] = s->ir->ops.items[packed.v[i]].in[0];
    return packed;
}

/* To nearest even, as cpu/simd/avx2.h does it. */
static sd_vectors round_to_bfloat16(const sd_stepper *s, sd_vectors a) {
    sd_vectors high = sd_step1(s, SD_IR_SHIFT_RIGHT, a, HALF_BITS);
    sd_vectors odd = sd_step2(s, SD_IR_AND, high, sd_step_bits(s, 1));
    sd_vectors nudge = sd_step2(s, SD_IR_ADD_BITS, odd, sd_step_bits(s, 0x7fff));
    sd_vectors rounded = sd_step2(s, SD_IR_ADD_BITS, a, nudge);
    sd_vectors quiet = sd_step2(s, SD_IR_OR, a, sd_step_bits(s, 0x400000));
    rounded = sd_step3(s, SD_IR_SELECT, sd_step2(s, SD_IR_UNORDERED, a, a), quiet, rounded);
    high = sd_step1(s, SD_IR_SHIFT_RIGHT, rounded, HALF_BITS);
    return sd_step1(s, SD_IR_NARROW, high, sizeof(uint16_t));
}

static sd_vectors cast(const sd_stepper *s, surd_dtype from, surd_dtype to, sd_vectors a) {
    if (from == SURD_BOOL)
        a = sd_step3(s, SD_IR_SELECT, a, sd_step_number(s, 1), sd_step_bits(s, 0));
    if (from == SURD_F16) a = sd_step1(s, SD_IR_FROM_HALVES, a, 0);
    if (from == SURD_BF16) a = sd_step1(s, SD_IR_SHIFT_LEFT, widen_halves(s, a), HALF_BITS);
    if (to == SURD_BOOL) return sd_step2(s, SD_IR_NE, a, sd_step_bits(s, 0));
    if (to == SURD_F16) return sd_step1(s, SD_IR_TO_HALVES, a, 0);
    return to == SURD_BF16 ? round_to_bfloat16(s, a) : a;
}

static sd_vectors where(const sd_stepper *s, surd_dtype dtype, const sd_vectors *in) {
    if (is_real(dtype)) return sd_step3(s, SD_IR_SELECT, in[0], in[1], in[2]);
    sd_vectors if_true = widen_halves(s, in[1]), if_false = widen_halves(s, in[2]);
    sd_vectors chosen = sd_step3(s, SD_IR_SELECT, in[0], if_true, if_false);
    return sd_step1(s, SD_IR_NARROW, chosen, sizeof(uint16_t));
}

static sd_vectors simple_map(const sd_stepper *s, const sd_instr *instr, surd_dtype from,
                             const sd_vectors *in) {
    static const sd_ir_code binary[SD_PRIMITIVE_COUNT] = {
        [SD_ADD] = SD_IR_ADD,  [SD_SUB] = SD_IR_SUB,     [SD_MUL] = SD_IR_MUL,
        [SD_DIV] = SD_IR_DIV,  [SD_LESS] = SD_IR_LT,     [SD_LESS_EQUAL] = SD_IR_LE,
        [SD_EQUAL] = SD_IR_EQ, [SD_NOT_EQUAL] = SD_IR_NE};
    bool is_maximum = instr->primitive == SD_MAXIMUM;
    switch (instr->primitive) {
    case SD_COPY: return in[0];
    case SD_CAST: return cast(s, from, instr->dtype, in[0]);
    case SD_WHERE: return where(s, instr->dtype, in);
    case SD_MAXIMUM:
    case SD_MINIMUM:
        if (from != SURD_BOOL) return extreme(s, is_maximum, in[0], in[1]);
        return sd_step2(s, is_maximum ? SD_IR_EITHER : SD_IR_BOTH, in[0], in[1]);
    case SD_NEG: return sd_step2(s, SD_IR_XOR, in[0], sd_step_number(s, -0.0));
    case SD_ABS: return sd_step_abs(s, in[0]);
    case SD_SQRT: return sd_step1(s, SD_IR_SQRT, in[0], 0);
    case SD_CHAIN_MUL: return chain(s, SD_IR_MUL, in[0], in[1]);
    case SD_CHAIN_DIV: return chain(s, SD_IR_DIV, in[0], in[1]);
    default: return sd_step2(s, binary[instr->primitive], in[0], in[1]);
    }
}

/* The functions whose rare paths are long, or call the C library. Inline, those paths would be most
 * of a kernel's code and of the time to compile it. */
static bool is_handed_over(sd_primitive p) {
    return p == SD_POW_PARTS || p == SD_POW_SLOPE || p == SD_POW_SCALED || p == SD_SIN ||
           p == SD_COS || p == SD_TAN || p == SD_FLOOR_DIV || p == SD_MOD;
}

/* Has the interpreter's kernel compute the whole group again if any lane is rare. */
static sd_vectors hand_over(const sd_stepper *s, const sd_instr *instr, const sd_vectors *in,
                            sd_vectors hasty, sd_vectors rare) {
    sd_step_when(s, rare);
    for (int k = 0; k < instr->operand_count; k++)
        for (int i = 0; i < s->ways; i++)
            sd_ir_apply_with(s->ir, SD_IR_SET, in[k].v[i], k * SD_GROUP_VECTORS + i);
    sd_ir_add(s->ir,
              (sd_ir_op){.code = SD_IR_CALL,
                         .in = {SD_IR_NONE, SD_IR_NONE, SD_IR_NONE},
                         .immediate = (intptr_t)s->kernels->map[instr->primitive][instr->dtype],
                         .first = instr->immediate,
                         .count = (s->ways - 1) * sd_ir_lanes(s->ir) + s->last_lanes});
    sd_vectors all = sd_step2(s, SD_IR_GREATER_BITS, sd_step_bits(s, 1), sd_step_bits(s, 0));
    for (int i = 0; i < s->ways; i++) {
        int careful = sd_ir_apply_with(s->ir, SD_IR_GET, SD_IR_NONE, i);
        hasty.v[i] = sd_ir_patch(s->ir, hasty.v[i], all.v[i], careful);
    }
    sd_ir_end(s->ir);
    return hasty;
}

void sd_step_map(const sd_stepper *s, const sd_instr *instr, surd_dtype from, const sd_vectors *in,
                 sd_vectors *out) {
    bool is_wide = s->ir->real_size == sizeof(double);
    sd_vectors lanes = sd_no_vectors, *rare = is_handed_over(instr->primitive) ? &lanes : NULL;
    if (!(is_wide ? sd_step_function_f64 : sd_step_function_f32)(s, instr, in, out, rare))
        out[0] = simple_map(s, instr, from, in);
    if (rare) out[0] = hand_over(s, instr, in, out[0], *rare);
}
