/* The instructions for each op, in AVX2 and AVX-512. */
#include "cpu/jit/x86.h"

#include <string.h>

enum { NONE = SD_IR_NONE, FIRST = 1, SECOND = 2, THIRD = 4 };

/* An op that is one instruction, or nearly. EVEX also sets W for lanes of 64 bits. */
typedef struct {
    int narrow, wide;   /* the opcodes for float32 and float64 */
    unsigned in_memory; /* the operands that may be; if two may, they can be swapped */
    /* A constant immediate, if not 0; and what it becomes when the operands are swapped. */
    int immediate, swapped;
} form;

#define FLOAT(opcode) .narrow = X86_0F | (opcode), X86_66 | X86_0F | (opcode)
#define PACKED(map, single, twice) .narrow = X86_66 | (map) | (single), X86_66 | (map) | (twice)
#define FUSED(opcode) PACKED(X86_0F38, opcode, X86_W1 | (opcode)), FIRST | SECOND | THIRD
/* With bit 4 set, a predicate differs only in whether a quiet NaN raises a flag. */
#define COMPARISON(predicate, swapped) FLOAT(0xc2), FIRST | SECOND, 16 | (predicate), 16 | (swapped)

static const form forms[SD_IR_CODE_COUNT] = {
    [SD_IR_ADD] = {FLOAT(0x58), FIRST | SECOND},
    [SD_IR_SUB] = {FLOAT(0x5c), SECOND},
    [SD_IR_MUL] = {FLOAT(0x59), FIRST | SECOND},
    [SD_IR_DIV] = {FLOAT(0x5e), SECOND},
    [SD_IR_SQRT] = {FLOAT(0x51), FIRST},
    [SD_IR_FLOOR] = {PACKED(X86_0F3A, 0x08, 0x09), FIRST, 9},
    [SD_IR_FMA] = {FUSED(0x98)},
    [SD_IR_FMS] = {FUSED(0x9a)},
    [SD_IR_FNMA] = {FUSED(0x9c)},
    [SD_IR_LESSER] = {FLOAT(0x5d), SECOND},
    [SD_IR_GREATER] = {FLOAT(0x5f), SECOND},
    [SD_IR_AND] = {FLOAT(0x54), FIRST | SECOND},
    [SD_IR_OR] = {FLOAT(0x56), FIRST | SECOND},
    [SD_IR_XOR] = {FLOAT(0x57), FIRST | SECOND},
    [SD_IR_ADD_BITS] = {PACKED(X86_0F, 0xfe, 0xd4), FIRST | SECOND},
    [SD_IR_SUB_BITS] = {PACKED(X86_0F, 0xfa, 0xfb), SECOND},
    [SD_IR_SHIFT_LEFT] = {PACKED(X86_0F, 0x72, 0x73)},
    [SD_IR_SHIFT_RIGHT] = {PACKED(X86_0F, 0x72, 0x73)},
    [SD_IR_SELECT] = {PACKED(X86_0F3A, 0x4a, 0x4b), SECOND},
    [SD_IR_FROM_HALVES] = {PACKED(X86_0F38, 0x13, 0)},
    [SD_IR_TO_HALVES] = {PACKED(X86_0F3A, 0x1d, 0)},
    [SD_IR_FRACTION] = {PACKED(X86_0F3A, 0x26, 0x26), FIRST, 7},
    [SD_IR_BINADE] = {PACKED(X86_0F38, 0x42, 0x42), FIRST},
    [SD_IR_PERMUTE] = {PACKED(X86_0F38, 0x16, 0), SECOND},
    [SD_IR_PERMUTE_TWO] = {PACKED(X86_0F38, 0, 0x77)},
    [SD_IR_MUL_WORDS] = {PACKED(X86_0F, 0, 0xf4), FIRST | SECOND},
    [SD_IR_ZIP_FIRSTS] = {FLOAT(0x14), SECOND},
    [SD_IR_ZIP_SECONDS] = {FLOAT(0x15), SECOND},
    [SD_IR_LT] = {COMPARISON(1, 14)},
    [SD_IR_LE] = {COMPARISON(2, 13)},
    [SD_IR_EQ] = {COMPARISON(0, 0)},
    [SD_IR_NE] = {COMPARISON(4, 4)},
    [SD_IR_NOT_LE] = {COMPARISON(6, 9)},
    [SD_IR_UNORDERED] = {COMPARISON(3, 3)},
    [SD_IR_GREATER_BITS] = {.narrow = X86_66 | X86_0F | 0x66, X86_66 | X86_0F38 | 0x37, SECOND},
    [SD_IR_NOT_NORMAL] = {PACKED(X86_0F3A, 0x66, 0x66), 0, 0xbf},
    [SD_IR_BOTH] = {FLOAT(0x54)},
    [SD_IR_EITHER] = {FLOAT(0x56)},
};

unsigned sd_target_may_read_memory(sd_ir_code code) { return forms[code].in_memory; }

unsigned sd_target_must_read_memory(sd_ir_code code) {
    return code == SD_IR_GATHER_PAIRS ? FIRST : code == SD_IR_PERMUTE_TWO ? THIRD : 0;
}

static int evex_w(const sd_target *t) {
    return sd_x86_is_wide(t) && sd_x86_is_evex(t->machine) ? X86_W1 : 0;
}

static int opcode_of(const sd_target *t, sd_ir_code code) {
    return (sd_x86_is_wide(t) ? forms[code].wide : forms[code].narrow) | evex_w(t);
}

static bool is_register(sd_place place, int reg) {
    return place.kind == SD_IN_REGISTER && place.index == reg;
}

static void write_plain(sd_target *t, const sd_ir_op *op, int result, const sd_place *in) {
    const form *f = &forms[op->code];
    bool is_unary = op->in[1] == NONE, swaps = !is_unary && in[0].kind != SD_IN_REGISTER;
    if (sd_ir_gives_mask(op->code) && sd_x86_is_evex(t->machine)) result += X86_FIRST_MASK;
    sd_x86_vector v =
        sd_x86_whole(t, opcode_of(t, op->code), result, is_unary ? 0 : in[swaps].index,
                     sd_x86_operand_at(t, in[is_unary || swaps ? 0 : 1]));
    sd_x86_write(t, f->immediate ? sd_x86_with(v, swaps ? f->swapped : f->immediate) : v);
}

/* The result overwrites an operand, and only one position can be memory: hence three forms. */
static void write_fused(sd_target *t, const sd_ir_op *op, int result, const sd_place *given) {
    enum { FORM_132 = 0, FORM_213 = 0x10, FORM_231 = 0x20 };
    sd_place in[SD_IR_OPERANDS];
    memcpy(in, given, sizeof in);
    int tied = 0;
    while (tied < SD_IR_OPERANDS && !is_register(in[tied], result)) tied++;
    if (tied == SD_IR_OPERANDS) {
        for (tied = SD_IR_OPERANDS - 1; tied > 0 && in[tied].kind == SD_IN_REGISTER;) tied--;
        sd_target_move(t, SD_VECTOR_BANK, (sd_place){SD_IN_REGISTER, result, NULL}, in[tied]);
    }
    int order = FORM_231;
    sd_place second = in[0], last = in[1];
    if (tied < 2) order = FORM_213, second = in[1 - tied], last = in[2];
    if (second.kind != SD_IN_REGISTER) {
        sd_place in_memory = second;
        second = last, last = in_memory;
        if (order == FORM_213) order = FORM_132;
    }
    sd_x86_write(t, sd_x86_whole(t, opcode_of(t, op->code) + order, result, second.index,
                                 sd_x86_operand_at(t, last)));
}

static void write_select(sd_target *t, int result, const sd_place *in) {
    enum { VBLENDM = X86_66 | X86_0F38 | 0x65 };
    sd_x86_vector v = sd_x86_whole(t, opcode_of(t, SD_IR_SELECT), result, in[2].index,
                                   sd_x86_operand_at(t, in[1]));
    if (v.is_evex)
        v.opcode = VBLENDM | evex_w(t), v.mask = X86_FIRST_MASK + in[0].index;
    else
        v = sd_x86_with(v, in[0].index << 4);
    sd_x86_write(t, v);
}

static void write_mask_logic(sd_target *t, const sd_ir_op *op, int result, const sd_place *in) {
    enum { KANDW = X86_0F | 0x41, KORW = X86_0F | 0x45 };
    if (!sd_x86_is_evex(t->machine)) {
        write_plain(t, op, result, in);
        return;
    }
    sd_x86_write(t, sd_x86_vex(op->code == SD_IR_BOTH ? KANDW : KORW, 2 * XMM,
                               X86_FIRST_MASK + result, X86_FIRST_MASK + in[0].index,
                               sd_x86_register(X86_FIRST_MASK + in[1].index)));
}

/* VPMOVZX widens with prefix 66. With F3, the same opcodes narrow. */
static int resizing_opcode(const sd_target *t, const sd_ir_op *op) {
    return X86_0F38 | (op->immediate == sizeof(uint16_t) ? 0x33 : sd_x86_is_wide(t) ? 0x32 : 0x31);
}

static void write_narrow(sd_target *t, const sd_ir_op *op, int result, int from) {
    enum {
        VPACKUSDW = X86_66 | X86_0F38 | 0x2b,
        VPACKUSWB = X86_66 | X86_0F | 0x67,
        VPERMQ = X86_W1 | X86_66 | X86_0F3A
    };
    sd_x86_operand to = sd_x86_register(result);
    if (sd_x86_is_evex(t->machine)) {
        sd_x86_write(t, sd_x86_whole(t, X86_F3 | resizing_opcode(t, op), from, 0, to));
        return;
    }
    sd_x86_write(t, sd_x86_whole(t, VPACKUSDW, result, from, sd_x86_register(from)));
    sd_x86_write(t, sd_x86_with(sd_x86_whole(t, VPERMQ, result, 0, to), 2 << 2));
    if (sd_x86_is_wide(t)) sd_x86_write(t, sd_x86_vex(VPACKUSDW, XMM, result, result, to));
    if (op->immediate == 1) sd_x86_write(t, sd_x86_vex(VPACKUSWB, XMM, result, result, to));
}

/* VPERMI2 overwrites the key, and VPERMT2 the first entries. */
static void write_permute_two(sd_target *t, int result, const sd_place *in) {
    enum { TO_VPERMT2 = 8 };
    int opcode = opcode_of(t, SD_IR_PERMUTE_TWO), second = in[1].index;
    if (result == second)
        opcode += TO_VPERMT2, second = in[0].index;
    else if (result != in[0].index)
        sd_target_move(t, SD_VECTOR_BANK, (sd_place){SD_IN_REGISTER, result, NULL}, in[0]);
    sd_x86_write(t, sd_x86_whole(t, opcode, result, second, sd_x86_operand_at(t, in[2])));
}

/* Plain loads beat the gather instructions on most processors that lack AVX-512. */
static void write_gather_pairs(sd_target *t, const sd_ir_op *op, int result, sd_place addresses) {
    sd_x86_operand lane = sd_x86_operand_at(t, addresses);
    sd_x86_operand pair = sd_x86_memory(RAX, (int32_t)op->immediate);
    lane.displacement += op->first * (int)sizeof(double);
    sd_x86_encode_integer(&t->assembly, X86_LOAD_INTEGER, RAX, lane, 0, 0);
    sd_x86_write(t, sd_x86_vex(VMOVUPS, XMM, result, 0, pair));
    lane.displacement += XMM;
    sd_x86_encode_integer(&t->assembly, X86_LOAD_INTEGER, RAX, lane, 0, 0);
    sd_x86_write(t, sd_x86_with(sd_x86_whole(t, VINSERTF128, result, result, pair), 1));
}

void sd_target_op(sd_target *t, const sd_ir_op *op, int result, const sd_place *in) {
    enum { SHIFT_LEFT = 6, SHIFT_RIGHT = 2, TO_NEAREST = 0 };
    if (sd_ir_is_source(op->code) || op->code == SD_IR_FETCH) {
        sd_x86_load(t, op, result);
        return;
    }
    int opcode = opcode_of(t, op->code), first = in[0].index;
    switch (op->code) {
    case SD_IR_STORE:
    case SD_IR_STREAM: sd_x86_store(t, op, result, first); break;
    case SD_IR_CALL: sd_x86_call(t, op); break;
    case SD_IR_FMA:
    case SD_IR_FMS:
    case SD_IR_FNMA: write_fused(t, op, result, in); break;
    case SD_IR_SHIFT_LEFT:
    case SD_IR_SHIFT_RIGHT: {
        int direction = op->code == SD_IR_SHIFT_LEFT ? SHIFT_LEFT : SHIFT_RIGHT;
        sd_x86_write(t,
                     sd_x86_with(sd_x86_whole(t, opcode, direction, result, sd_x86_register(first)),
                                 (int)op->immediate));
        break;
    }
    case SD_IR_SELECT: write_select(t, result, in); break;
    case SD_IR_BOTH:
    case SD_IR_EITHER: write_mask_logic(t, op, result, in); break;
    case SD_IR_WIDEN:
        sd_x86_write(
            t, sd_x86_whole(t, X86_66 | resizing_opcode(t, op), result, 0, sd_x86_register(first)));
        break;
    case SD_IR_NARROW: write_narrow(t, op, result, first); break;
    case SD_IR_TO_HALVES:
        sd_x86_write(
            t, sd_x86_with(sd_x86_whole(t, opcode, first, 0, sd_x86_register(result)), TO_NEAREST));
        break;
    case SD_IR_PERMUTE_TWO: write_permute_two(t, result, in); break;
    case SD_IR_GATHER_PAIRS: write_gather_pairs(t, op, result, in[0]); break;
    default: write_plain(t, op, result, in);
    }
}
