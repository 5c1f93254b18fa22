#include "cpu/jit/x86_encode.h"

enum { LONGEST = 15, REX = 0x40, REX_W = 8, SIB_FOLLOWS = 4, NO_INDEX = 4, RIP_RELATIVE = 5 };

typedef struct {
    unsigned char bytes[LONGEST];
    size_t count;
} encoding;

static void put(encoding *e, int byte) { e->bytes[e->count++] = (unsigned char)byte; }

static void put_number(encoding *e, uint64_t number, int bytes) {
    for (int i = 0; i < bytes; i++) put(e, (int)(number >> 8 * i & 0xff));
}

static int bit(int number, int place) { return number >> place & 1; }

/* The bits that extend the r/m operand: X above B. EVEX uses X for a register's fifth. */
static int extension_of(sd_x86_operand rm) {
    if (rm.kind == SD_X86_POOL) return 0;
    int x = rm.kind == SD_X86_REGISTER ? bit(rm.base, 4) : rm.scale && bit(rm.index, 3);
    return x << 1 | bit(rm.base, 3);
}

/* A one-byte displacement counts in `unit`s, and is not used if that is 0. */
static void put_operands(sd_assembly *a, encoding *e, int reg, sd_x86_operand rm, int unit,
                         int immediate_bytes) {
    int fields = (reg & 7) << 3, base = rm.base & 7;
    if (rm.kind == SD_X86_REGISTER) {
        put(e, 0xc0 | fields | base);
        return;
    }
    if (rm.kind == SD_X86_POOL) {
        put(e, fields | RIP_RELATIVE);
        sd_assembly_refer(a, e->count, SD_POOL_LABEL);
        put_number(e, (uint64_t)(rm.displacement - 4 - immediate_bytes), 4);
        return;
    }
    int units = unit && rm.displacement % unit == 0 ? rm.displacement / unit : INT32_MAX;
    int mode = rm.displacement == 0 && base != RBP ? 0 : units >= -128 && units < 128 ? 1 : 2;
    bool has_sib = rm.scale || base == RSP;
    put(e, mode << 6 | fields | (has_sib ? SIB_FOLLOWS : base));
    if (rm.scale)
        put(e, __builtin_ctz((unsigned)rm.scale) << 6 | (rm.index & 7) << 3 | base);
    else if (has_sib)
        put(e, NO_INDEX << 3 | base);
    if (mode == 1) put(e, units);
    if (mode == 2) put_number(e, (uint64_t)rm.displacement, 4);
}

void sd_x86_encode_vector(sd_assembly *a, const sd_x86_vector *v) {
    encoding e = {0};
    int map = v->opcode >> 8 & 3, prefix = v->opcode >> 12 & 3, w = bit(v->opcode, 16);
    int rxb = ~(bit(v->reg, 3) << 2 | extension_of(v->rm)) & 7, length = v->bytes / 32;
    int tail = (~v->second & 15) << 3 | prefix, unit = 1;
    if (v->is_evex) {
        put(&e, 0x62);
        put(&e, rxb << 5 | !bit(v->reg, 4) << 4 | map);
        put(&e, w << 7 | tail | 4);
        put(&e, v->zeroes << 7 | length << 5 | !bit(v->second, 4) << 3 | v->mask);
        unit = v->reads_less ? 0 : v->bytes;
    } else if (map == 1 && !w && (rxb & 3) == 3) {
        put(&e, 0xc5);
        put(&e, bit(rxb, 2) << 7 | tail | length << 2);
    } else {
        put(&e, 0xc4);
        put(&e, rxb << 5 | map);
        put(&e, w << 7 | tail | length << 2);
    }
    put(&e, v->opcode);
    put_operands(a, &e, v->reg, v->rm, unit, v->has_immediate);
    if (v->has_immediate) put(&e, v->immediate);
    sd_assembly_append(a, e.bytes, e.count);
}

void sd_x86_encode_integer(sd_assembly *a, int opcode, int reg, sd_x86_operand rm,
                           int immediate_bytes, int32_t immediate) {
    encoding e = {0};
    put(&e, REX | REX_W | bit(reg, 3) << 2 | extension_of(rm));
    if (opcode & X86_0F) put(&e, 0x0f);
    put(&e, opcode);
    put_operands(a, &e, reg, rm, 1, immediate_bytes);
    put_number(&e, (uint64_t)immediate, immediate_bytes);
    sd_assembly_append(a, e.bytes, e.count);
}

/* An opcode that holds its register in its low bits. */
static void encode_short(sd_assembly *a, int opcode, int reg, int immediate_bytes,
                         uint64_t immediate) {
    encoding e = {0};
    int rex = (immediate_bytes == 8 ? REX_W : 0) | bit(reg, 3);
    if (rex) put(&e, REX | rex);
    put(&e, opcode | (reg & 7));
    put_number(&e, immediate, immediate_bytes);
    sd_assembly_append(a, e.bytes, e.count);
}

void sd_x86_move_immediate(sd_assembly *a, int reg, uint64_t immediate) {
    encode_short(a, 0xb8, reg, immediate > UINT32_MAX ? 8 : 4, immediate);
}

void sd_x86_push(sd_assembly *a, int reg) { encode_short(a, 0x50, reg, 0, 0); }
void sd_x86_pop(sd_assembly *a, int reg) { encode_short(a, 0x58, reg, 0, 0); }

void sd_x86_branch(sd_assembly *a, sd_x86_condition condition, int label) {
    encoding e = {0};
    if (condition != X86_ALWAYS) put(&e, 0x0f);
    put(&e, condition == X86_ALWAYS ? 0xe9 : 0x80 | (int)condition);
    sd_assembly_refer(a, e.count, label);
    put_number(&e, (uint64_t)-4, 4);
    sd_assembly_append(a, e.bytes, e.count);
}
