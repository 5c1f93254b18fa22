/* Loads, stores and moves on x86-64. None touches a byte beyond its elements. */
#include "cpu/jit/x86.h"

sd_x86_operand sd_x86_operand_at(sd_target *t, sd_place place) {
    if (place.kind == SD_IN_REGISTER) return sd_x86_register(place.index);
    if (place.kind == SD_IN_FRAME) return sd_x86_memory(X86_FRAME, place.index);
    return sd_x86_address(t, place.source);
}

void sd_target_move(sd_target *t, sd_bank bank, sd_place to, sd_place from) {
    bool stores = to.kind != SD_IN_REGISTER;
    int reg = stores ? from.index : to.index;
    sd_x86_operand rm = sd_x86_operand_at(t, stores ? to : from);
    if (bank == SD_VECTOR_BANK) {
        sd_x86_write(t, sd_x86_whole(t, VMOVUPS + stores, reg, 0, rm));
        return;
    }
    if (rm.kind == SD_X86_REGISTER) rm.base += X86_FIRST_MASK;
    sd_x86_write(t, sd_x86_vex(KMOVW + stores, XMM, X86_FIRST_MASK + reg, 0, rm));
}

static bool is_one_move(int bytes) { return bytes >= 4 && !(bytes & (bytes - 1)); }

static void move_at_once(sd_target *t, bool stores, int reg, sd_x86_operand at, int bytes) {
    int w = sd_x86_is_evex(t->machine) ? X86_W1 : 0;
    int opcode = bytes == 4 ? VMOVSS : bytes == 8 ? VMOVSD | w : VMOVUPS;
    sd_x86_vector move = sd_x86_whole(t, opcode + stores, reg, 0, at);
    move.bytes = (int)sd_max(bytes, XMM);
    move.reads_less = bytes < XMM;
    sd_x86_write(t, move);
}

static void move_under_mask(sd_target *t, bool stores, int reg, sd_x86_operand at, int bytes) {
    enum { KMOVQ = X86_W1 | X86_F2 | X86_0F | 0x92, VMOVDQU8 = X86_F2 | X86_0F | 0x6f };
    sd_x86_move_immediate(&t->assembly, RAX, (UINT64_C(1) << bytes) - 1);
    sd_x86_write(t, sd_x86_vex(KMOVQ, XMM, X86_PARTIAL_MASK, 0, sd_x86_register(RAX)));
    sd_x86_vector move = sd_x86_whole(t, stores ? VMOVDQU8 + 0x10 : VMOVDQU8, reg, 0, at);
    move.mask = X86_PARTIAL_MASK;
    move.zeroes = !stores;
    sd_x86_write(t, move);
}

/* Fewer than 16 bytes, largest piece first. AVX2's masked stores take dozens of cycles on Zen. */
static void move_in_pieces(sd_target *t, bool stores, int reg, sd_x86_operand at, int bytes) {
    enum { VXORPS = X86_0F | 0x57 };
    static const int inserts[] = {
        [1] = X86_0F3A | 0x20, [2] = X86_0F | 0xc4, [4] = X86_0F3A | 0x22};
    static const int extracts[] = {
        [1] = X86_0F3A | 0x14, [2] = X86_0F3A | 0x15, [4] = X86_0F3A | 0x16};
    if (bytes < 4 && !stores)
        sd_x86_write(t, sd_x86_vex(VXORPS, XMM, reg, reg, sd_x86_register(reg)));
    for (int piece = 8, done = 0; piece; piece /= 2) {
        if (!(bytes & piece)) continue;
        if (!done && is_one_move(piece)) {
            move_at_once(t, stores, reg, at, piece);
        } else {
            int opcode = X86_66 | (stores ? extracts : inserts)[piece];
            sd_x86_write(
                t, sd_x86_with(sd_x86_vex(opcode, XMM, reg, stores ? 0 : reg, at), done / piece));
        }
        done += piece;
        at.displacement += piece;
    }
}

static void move_half(sd_target *t, sd_x86_vector move, int half) {
    sd_x86_write(t, sd_x86_with(move, half));
}

static void splat(sd_target *t, int size, int result, sd_x86_operand at) {
    static const int opcodes[] = {[1] = 0x78, [2] = 0x79, [4] = 0x18, [8] = 0x19};
    int w = size == 8 && sd_x86_is_evex(t->machine) ? X86_W1 : 0;
    sd_x86_vector broadcast = sd_x86_whole(t, w | X86_66 | X86_0F38 | opcodes[size], result, 0, at);
    broadcast.reads_less = true;
    sd_x86_write(t, broadcast);
}

void sd_x86_load(sd_target *t, const sd_ir_op *op, int result) {
    sd_x86_operand at = sd_x86_address(t, op), upper = at;
    int bytes = op->code == SD_IR_CONSTANT ? t->machine->vector_bytes : op->size * op->count;
    upper.displacement += XMM;
    if (op->code == SD_IR_SPLAT) {
        splat(t, op->size, result, at);
    } else if (is_one_move(bytes)) {
        move_at_once(t, false, result, at, bytes);
    } else if (sd_x86_is_evex(t->machine)) {
        move_under_mask(t, false, result, at, bytes);
    } else if (bytes < XMM) {
        move_in_pieces(t, false, result, at, bytes);
    } else {
        move_in_pieces(t, false, result, upper, bytes - XMM);
        move_half(t, sd_x86_whole(t, VINSERTF128, result, result, sd_x86_register(result)), 1);
        move_half(t, sd_x86_whole(t, VINSERTF128, result, result, at), 0);
    }
}

bool sd_target_needs_scratch(const sd_target *t, const sd_ir_op *op) {
    int bytes = op->size * op->count;
    return op->code == SD_IR_STORE && !sd_x86_is_evex(t->machine) && bytes > XMM &&
           !is_one_move(bytes);
}

void sd_x86_store(sd_target *t, const sd_ir_op *op, int scratch, int value) {
    enum { VMOVNTPS = X86_0F | 0x2b };
    sd_x86_operand at = sd_x86_address(t, op);
    int bytes = op->size * op->count;
    if (op->code == SD_IR_STREAM && bytes >= XMM) {
        sd_x86_vector move = sd_x86_whole(t, VMOVNTPS, value, 0, at);
        move.bytes = bytes;
        sd_x86_write(t, move);
    } else if (is_one_move(bytes)) {
        move_at_once(t, true, value, at, bytes);
    } else if (sd_x86_is_evex(t->machine)) {
        move_under_mask(t, true, value, at, bytes);
    } else if (bytes < XMM) {
        move_in_pieces(t, true, value, at, bytes);
    } else {
        move_at_once(t, true, value, at, XMM);
        move_half(t, sd_x86_whole(t, VINSERTF128 + 1, value, 0, sd_x86_register(scratch)), 1);
        at.displacement += XMM;
        move_in_pieces(t, true, scratch, at, bytes - XMM);
    }
}
