/* The byte formats of x86-64: legacy with REX, VEX and EVEX. */
#ifndef SD_CPU_JIT_X86_ENCODE_H
#define SD_CPU_JIT_X86_ENCODE_H

#include "cpu/jit/assembly.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 };

/* The r/m operand. Memory is at base + displacement, plus index * scale unless the scale is 0. */
typedef struct {
    enum { SD_X86_REGISTER, SD_X86_MEMORY, SD_X86_POOL } kind;
    int base, index, scale;
    int32_t displacement;
} sd_x86_operand;

static inline sd_x86_operand sd_x86_register(int number) {
    return (sd_x86_operand){.kind = SD_X86_REGISTER, .base = number};
}

static inline sd_x86_operand sd_x86_memory(int base, int32_t displacement) {
    return (sd_x86_operand){.kind = SD_X86_MEMORY, .base = base, .displacement = displacement};
}

/* A vector opcode, as the manuals write it: implied prefix, map and opcode in one number. */
enum {
    X86_0F = 0x100,
    X86_0F38 = 0x200,
    X86_0F3A = 0x300,
    X86_66 = 0x1000,
    X86_F3 = 0x2000,
    X86_F2 = 0x3000,
    X86_W1 = 0x10000
};

typedef struct {
    int opcode;
    int bytes;       /* of the vector: 16, 32 or 64 */
    int reg, second; /* the ModRM.reg and vvvv fields */
    sd_x86_operand rm;
    bool has_immediate;
    int immediate;
    bool is_evex;
    /* EVEX only. */
    int mask;
    bool zeroes;
    bool reads_less; /* from memory than a whole vector */
} sd_x86_vector;

void sd_x86_encode_vector(sd_assembly *a, const sd_x86_vector *v);

/* An instruction on 64-bit integers. `reg` is a register, or extends the opcode, whose second byte
 * may be X86_0F. The immediate has 0 or 4 bytes. */
void sd_x86_encode_integer(sd_assembly *a, int opcode, int reg, sd_x86_operand rm,
                           int immediate_bytes, int32_t immediate);
void sd_x86_move_immediate(sd_assembly *a, int reg, uint64_t immediate);
void sd_x86_push(sd_assembly *a, int reg);
void sd_x86_pop(sd_assembly *a, int reg);

typedef enum { X86_ZERO = 4, X86_NOT_ZERO = 5, X86_LESS = 12, X86_ALWAYS = 16 } sd_x86_condition;

void sd_x86_branch(sd_assembly *a, sd_x86_condition condition, int label);

#endif
