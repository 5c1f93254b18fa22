/* The integer side of a kernel on x86-64: cursors, loops and calls. */
#include "cpu/jit/x86.h"

#include <string.h>

enum { STORE = 0x89, ADD = 0x03, ADD_TO = 0x01, XOR = 0x33, TEST = 0x85, ADDRESS = 0x8d };
/* These take an immediate, and are told apart by their reg field. */
enum { ARITHMETIC = 0x81, PLUS = 0, AND = 4, MINUS = 5, COMPARE = 7, TEST_IMMEDIATE = 0xf7 };

static const int cursor_registers[] = {RSI, RDX, R8, R9, R10, RBX, RBP, R12, R13, R14, R15};
enum { CURSOR_REGISTERS = SD_COUNT(cursor_registers), FIRST_PRESERVED = 5 };

const sd_machine *sd_target_machine(const char *isa) {
    static const sd_machine machines[] = {{"avx2", 32, {16, 0}, false},
                                          {"avx512", 64, {32, 6}, true}};
    for (size_t i = 0; i < SD_COUNT(machines); i++)
        if (strcmp(isa, machines[i].isa) == 0) return &machines[i];
    return NULL;
}

void sd_target_resolve(unsigned char *reference, int64_t distance) {
    int32_t displacement;
    memcpy(&displacement, reference, sizeof displacement);
    displacement += (int32_t)distance;
    memcpy(reference, &displacement, sizeof displacement);
}

static void integer(sd_target *t, int opcode, int reg, sd_x86_operand rm) {
    sd_x86_encode_integer(&t->assembly, opcode, reg, rm, 0, 0);
}

static void arithmetic(sd_target *t, int operation, sd_x86_operand rm, int32_t immediate) {
    sd_x86_encode_integer(&t->assembly, ARITHMETIC, operation, rm, 4, immediate);
}

static sd_x86_operand cursor_in_frame(int stream, size_t field) {
    size_t each = sizeof((sd_jit_frame *)0)->cursors[0];
    return sd_x86_memory(
        X86_FRAME, (int32_t)(offsetof(sd_jit_frame, cursors) + (size_t)stream * each + field));
}

static sd_x86_operand cursor_of(int stream) {
    return stream < CURSOR_REGISTERS ? sd_x86_register(cursor_registers[stream])
                                     : cursor_in_frame(stream, 0);
}

sd_x86_operand sd_x86_address(sd_target *t, const sd_ir_op *op) {
    if (op->code == SD_IR_CONSTANT)
        return (sd_x86_operand){.kind = SD_X86_POOL, .displacement = (int32_t)op->immediate};
    sd_x86_operand cursor = cursor_of((int)op->immediate);
    sd_x86_operand address = sd_x86_memory(cursor.base, op->first * op->size);
    if (cursor.kind != SD_X86_REGISTER) {
        integer(t, X86_LOAD_INTEGER, X86_SPARE_CURSOR, cursor);
        address.base = X86_SPARE_CURSOR;
    }
    if (t->request->streams[op->immediate].varies)
        address.index = X86_COLUMN, address.scale = op->size;
    return address;
}

static int held_cursors(const sd_target *t) {
    return (int)sd_min(t->request->stream_count, CURSOR_REGISTERS);
}

void sd_target_enter(sd_target *t) {
    static const unsigned char endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    sd_assembly_append(&t->assembly, endbr64, sizeof endbr64);
    for (int i = 0; i < held_cursors(t); i++) {
        if (i >= FIRST_PRESERVED) sd_x86_push(&t->assembly, cursor_registers[i]);
        integer(t, X86_LOAD_INTEGER, cursor_registers[i], cursor_in_frame(i, 0));
    }
}

/* Code without VEX is slow while the upper halves of the vector registers are in use. */
static void zero_upper_halves(sd_target *t) {
    static const unsigned char vzeroupper[] = {0xc5, 0xf8, 0x77};
    sd_assembly_append(&t->assembly, vzeroupper, sizeof vzeroupper);
}

void sd_target_leave(sd_target *t) {
    static const unsigned char ret = 0xc3;
    for (int i = held_cursors(t) - 1; i >= FIRST_PRESERVED; i--)
        sd_x86_pop(&t->assembly, cursor_registers[i]);
    zero_upper_halves(t);
    sd_assembly_append(&t->assembly, &ret, 1);
}

void sd_target_start_row(sd_target *t) { integer(t, XOR, X86_COLUMN, sd_x86_register(X86_COLUMN)); }

void sd_target_next_row(sd_target *t, int label) {
    for (int i = 0; i < t->request->stream_count; i++) {
        sd_x86_operand cursor = cursor_of(i), step = cursor_in_frame(i, sizeof(char *));
        if (cursor.kind == SD_X86_REGISTER) {
            integer(t, ADD, cursor.base, step);
        } else {
            integer(t, X86_LOAD_INTEGER, RAX, step);
            integer(t, ADD_TO, RAX, cursor);
        }
    }
    arithmetic(t, MINUS, sd_x86_memory(X86_FRAME, offsetof(sd_jit_frame, rows)), 1);
    sd_x86_branch(&t->assembly, X86_NOT_ZERO, label);
}

void sd_target_advance_column(sd_target *t, int columns) {
    arithmetic(t, PLUS, sd_x86_register(X86_COLUMN), columns);
}

void sd_target_advance_cursor(sd_target *t, int stream, int bytes) {
    arithmetic(t, PLUS, cursor_of(stream), bytes);
}

void sd_target_branch_if_column_below(sd_target *t, int64_t limit, int label) {
    arithmetic(t, COMPARE, sd_x86_register(X86_COLUMN), (int32_t)limit);
    sd_x86_branch(&t->assembly, X86_LESS, label);
}

void sd_target_branch_unless_column_divides(sd_target *t, int power_of_two, int label) {
    sd_x86_encode_integer(&t->assembly, TEST_IMMEDIATE, 0, sd_x86_register(X86_COLUMN), 4,
                          power_of_two - 1);
    sd_x86_branch(&t->assembly, X86_NOT_ZERO, label);
}

void sd_target_branch_on_mask(sd_target *t, int mask, bool if_any, int label) {
    enum { KORTESTW = X86_0F | 0x98, VMOVMSKPS = X86_0F | 0x50 };
    if (sd_x86_is_evex(t->machine)) {
        int k = X86_FIRST_MASK + mask;
        sd_x86_write(t, sd_x86_vex(KORTESTW, 16, k, 0, sd_x86_register(k)));
    } else {
        sd_x86_write(t, sd_x86_whole(t, VMOVMSKPS, RAX, 0, sd_x86_register(mask)));
        integer(t, TEST, RAX, sd_x86_register(RAX));
    }
    sd_x86_branch(&t->assembly, if_any ? X86_NOT_ZERO : X86_ZERO, label);
}

void sd_target_jump(sd_target *t, int label) { sd_x86_branch(&t->assembly, X86_ALWAYS, label); }

static sd_x86_operand saved_register(const sd_target *t, int number) {
    return sd_x86_memory(RSP, number * t->machine->vector_bytes);
}

/* The masks lie after the vectors. */
static void move_all_registers(sd_target *t, bool saves) {
    const int *counts = t->machine->registers;
    for (int i = 0; i < counts[SD_VECTOR_BANK]; i++)
        sd_x86_write(t, sd_x86_whole(t, VMOVUPS + saves, i, 0, saved_register(t, i)));
    for (int i = 0; i < counts[SD_MASK_BANK]; i++)
        sd_x86_write(t, sd_x86_vex(KMOVW + saves, 16, X86_FIRST_MASK + i, 0,
                                   saved_register(t, counts[SD_VECTOR_BANK] + i)));
}

/* Saves every register, so that a call is an op like any other to the allocator. */
void sd_x86_call(sd_target *t, const sd_ir_op *op) {
    enum { INDIRECT = 0xff, CALL = 2 };
    static const int kept[] = {RCX, RDX, RSI, RDI, R8, R9, R10, RBX};
    const sd_machine *m = t->machine;
    for (size_t i = 0; i < SD_COUNT(kept); i++) sd_x86_push(&t->assembly, kept[i]);
    integer(t, STORE, RSP, sd_x86_register(RBX));
    arithmetic(t, MINUS, sd_x86_register(RSP),
               (m->registers[SD_VECTOR_BANK] + m->registers[SD_MASK_BANK]) * m->vector_bytes);
    arithmetic(t, AND, sd_x86_register(RSP), -m->vector_bytes);
    move_all_registers(t, true);
    integer(t, ADDRESS, RSI, sd_x86_memory(X86_FRAME, (int32_t)t->call_cells));
    sd_x86_move_immediate(&t->assembly, RDI, (uint64_t)op->immediate);
    sd_x86_move_immediate(&t->assembly, RDX, (uint32_t)m->vector_bytes);
    sd_x86_move_immediate(&t->assembly, RCX, (uint32_t)op->count);
    sd_x86_move_immediate(&t->assembly, R8, (uint32_t)op->first);
    zero_upper_halves(t);
    sd_x86_move_immediate(&t->assembly, RAX, (uintptr_t)sd_jit_call_map);
    integer(t, INDIRECT, CALL, sd_x86_register(RAX));
    move_all_registers(t, false);
    integer(t, STORE, RBX, sd_x86_register(RSP));
    for (size_t i = SD_COUNT(kept); i-- > 0;) sd_x86_pop(&t->assembly, kept[i]);
}
