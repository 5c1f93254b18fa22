/* What the parts of the x86-64 target share. It follows the System V calling convention. */
#ifndef SD_CPU_JIT_X86_H
#define SD_CPU_JIT_X86_H

#include "cpu/jit/target.h"
#include "cpu/jit/x86_encode.h"

/* RAX is free for any op. The registers that are not named here hold cursors. */
enum { X86_FRAME = RDI, X86_COLUMN = RCX, X86_SPARE_CURSOR = R11 };

/* k0 cannot mask, and k7 is kept for partial loads and stores. */
enum { X86_FIRST_MASK = 1, X86_PARTIAL_MASK = 7 };

enum { X86_LOAD_INTEGER = 0x8b };

enum {
    XMM = 16, /* bytes */
    /* Each of these loads, and the opcode after it stores. */
    VMOVUPS = X86_0F | 0x10,
    VMOVSS = X86_F3 | X86_0F | 0x10,
    VMOVSD = X86_F2 | X86_0F | 0x10,
    KMOVW = X86_0F | 0x90,
    VINSERTF128 = X86_66 | X86_0F3A | 0x18
};

static inline bool sd_x86_is_evex(const sd_machine *machine) { return machine->vector_bytes == 64; }
static inline bool sd_x86_is_wide(const sd_target *t) { return t->request->real == SURD_F64; }

/* The instruction on the machine's whole vectors. */
static inline sd_x86_vector sd_x86_whole(const sd_target *t, int opcode, int reg, int second,
                                         sd_x86_operand rm) {
    return (sd_x86_vector){.opcode = opcode,
                           .bytes = t->machine->vector_bytes,
                           .reg = reg,
                           .second = second,
                           .rm = rm,
                           .is_evex = sd_x86_is_evex(t->machine)};
}

/* The same with VEX, on vectors of `bytes`. Mask instructions are encoded like that too. */
static inline sd_x86_vector sd_x86_vex(int opcode, int bytes, int reg, int second,
                                       sd_x86_operand rm) {
    return (sd_x86_vector){
        .opcode = opcode, .bytes = bytes, .reg = reg, .second = second, .rm = rm};
}

static inline sd_x86_vector sd_x86_with(sd_x86_vector instruction, int immediate) {
    instruction.has_immediate = true;
    instruction.immediate = immediate;
    return instruction;
}

static inline void sd_x86_write(sd_target *t, sd_x86_vector instruction) {
    sd_x86_encode_vector(&t->assembly, &instruction);
}

/* The memory that a source or a store names. This may write an instruction to fetch its cursor. */
sd_x86_operand sd_x86_address(sd_target *t, const sd_ir_op *op);
sd_x86_operand sd_x86_operand_at(sd_target *t, sd_place place);

void sd_x86_load(sd_target *t, const sd_ir_op *op, int result);
void sd_x86_store(sd_target *t, const sd_ir_op *op, int scratch, int value);
void sd_x86_call(sd_target *t, const sd_ir_op *op);

#endif
