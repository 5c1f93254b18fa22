/* A value stays in its register until room is needed; then the one that the usual path wants last
 * makes way. A rare block starts from the registers as they are, does as it likes, and puts them
 * back at its end, so that it costs the usual path nothing but a branch. */
#include "cpu/jit/allocate.h"

#include <limits.h>
#include <string.h>

enum { NONE = SD_IR_NONE, NEVER = INT_MAX, MOST_REGISTERS = 32 };

typedef struct {
    int any, usual; /* ops; `usual` leaves out those in rare blocks */
} next_use;

typedef struct {
    next_use next;
    next_use after[SD_IR_OPERANDS]; /* of the op: what follows for each of its operands */
    int last_use;
    int reg, slot;
    int stored_at; /* the op by which it was in its slot */
    bool is_needed;
} value;

typedef struct {
    int holders[SD_BANK_COUNT][MOST_REGISTERS];
} registers;

typedef struct {
    sd_target *target;
    const sd_ir *ir;
    const sd_room *room;
    value *values;
    int at; /* the op in hand */
    registers now;
    uint32_t locked[SD_BANK_COUNT];
    int *free_slots;
    int free_slot_count, slot_count;
} allocator;

static const sd_ir_op *op_at(const allocator *a, int index) { return &a->ir->ops.items[index]; }

static sd_bank bank_of(const allocator *a, int v) {
    bool has_masks = a->target->machine->registers[SD_MASK_BANK] > 0;
    return has_masks && sd_ir_gives_mask(op_at(a, v)->code) ? SD_MASK_BANK : SD_VECTOR_BANK;
}

static int size_of_bank(const allocator *a, sd_bank bank) {
    return bank == SD_VECTOR_BANK ? a->room->vector_registers : a->target->machine->registers[bank];
}

/* Finds what is needed, and when each value is used. */
static void find_uses(const allocator *a) {
    int count = (int)a->ir->ops.count;
    for (int i = 0; i < count; i++)
        a->values[i] = (value){.next = {NEVER, NEVER},
                               .last_use = NONE,
                               .reg = NONE,
                               .slot = NONE,
                               .stored_at = NEVER};
    for (int i = count - 1; i >= 0; i--) {
        const sd_ir_op *op = op_at(a, i);
        value *v = &a->values[i];
        v->is_needed |= !sd_ir_gives_value(op->code) && op->code < SD_IR_WHEN;
        if (!v->is_needed) continue;
        if (op->block != NONE) a->values[op->block].is_needed = true;
        for (int k = 0; k < SD_IR_OPERANDS && op->in[k] != NONE; k++)
            v->after[k] = a->values[op->in[k]].next;
        for (int k = 0; k < SD_IR_OPERANDS && op->in[k] != NONE; k++) {
            value *operand = &a->values[op->in[k]];
            if (!operand->is_needed) operand->last_use = i;
            operand->is_needed = true;
            bool is_usual = op->block == NONE || (op->is_patch && k == 2);
            operand->next = (next_use){i, is_usual ? i : operand->next.usual};
        }
    }
}

static sd_place in_register(int reg) { return (sd_place){.kind = SD_IN_REGISTER, .index = reg}; }

static sd_place in_slot(const allocator *a, int v) {
    size_t offset = a->room->first_slot + (size_t)a->values[v].slot * (size_t)a->ir->vector_bytes;
    return (sd_place){.kind = SD_IN_FRAME, .index = (int)offset};
}

static bool is_stored(const allocator *a, int v) { return a->values[v].stored_at != NEVER; }

static bool is_clean(const allocator *a, int v) {
    return is_stored(a, v) || sd_ir_is_source(op_at(a, v)->code);
}

/* Whether an instruction could read the value from memory, and if so, where. */
static bool find_in_memory(const allocator *a, int v, sd_place *place) {
    const sd_ir_op *op = op_at(a, v);
    *place = is_stored(a, v) ? in_slot(a, v) : (sd_place){.kind = SD_AT_SOURCE, .source = op};
    return is_stored(a, v) || op->code == SD_IR_CONSTANT ||
           (op->code == SD_IR_LOAD && op->size * op->count == a->ir->vector_bytes);
}

static void store(allocator *a, int v) {
    value *stored = &a->values[v];
    if (is_stored(a, v)) return;
    if (stored->slot == NONE)
        stored->slot = a->free_slot_count ? a->free_slots[--a->free_slot_count] : a->slot_count++;
    stored->stored_at = a->at;
    sd_target_move(a->target, bank_of(a, v), in_slot(a, v), in_register(stored->reg));
}

/* Writes a value to a register, without a note of it. */
static void copy(const allocator *a, int v, int reg) {
    if (a->values[v].reg != NONE)
        sd_target_move(a->target, bank_of(a, v), in_register(reg), in_register(a->values[v].reg));
    else if (is_stored(a, v))
        sd_target_move(a->target, bank_of(a, v), in_register(reg), in_slot(a, v));
    else
        sd_target_op(a->target, op_at(a, v), reg, NULL);
}

static void hold(allocator *a, int v, int reg) {
    a->values[v].reg = reg;
    a->now.holders[bank_of(a, v)][reg] = v;
}

static void drop(allocator *a, int v) {
    if (a->values[v].reg != NONE) a->now.holders[bank_of(a, v)][a->values[v].reg] = NONE;
    a->values[v].reg = NONE;
}

static int free_register(const allocator *a, sd_bank bank) {
    for (int reg = 0; reg < size_of_bank(a, bank); reg++)
        if (a->now.holders[bank][reg] == NONE && !(a->locked[bank] >> reg & 1)) return reg;
    return NONE;
}

/* The higher, the better a value is to evict. */
static int64_t idleness(const allocator *a, int v) {
    enum { CLEAN_WEIGHT = 8 };
    next_use next = a->values[v].next;
    int64_t distance = (op_at(a, a->at)->block == NONE ? next.usual : next.any) - (int64_t)a->at;
    return is_clean(a, v) ? CLEAN_WEIGHT * distance : distance;
}

static int take_register(allocator *a, sd_bank bank) {
    int best = free_register(a, bank);
    if (best != NONE) return best;
    const int *holders = a->now.holders[bank];
    int64_t most = -1;
    best = 0; /* no op locks them all */
    for (int reg = 0; reg < size_of_bank(a, bank); reg++) {
        int64_t idle = a->locked[bank] >> reg & 1 ? -1 : idleness(a, holders[reg]);
        if (idle > most) best = reg, most = idle;
    }
    int victim = holders[best];
    if (!is_clean(a, victim)) store(a, victim);
    drop(a, victim);
    return best;
}

static int lock_in_register(allocator *a, int v) {
    if (a->values[v].reg == NONE) {
        int reg = take_register(a, bank_of(a, v));
        copy(a, v, reg);
        hold(a, v, reg);
    }
    a->locked[bank_of(a, v)] |= 1U << a->values[v].reg;
    return a->values[v].reg;
}

static void unlock(allocator *a) { memset(a->locked, 0, sizeof a->locked); }

static int operand_count(const sd_ir_op *op) {
    int count = 0;
    while (count < SD_IR_OPERANDS && op->in[count] != NONE) count++;
    return count;
}

static bool is_worth_a_register(const allocator *a, const sd_ir_op *op, int k) {
    int v = op->in[k];
    for (int other = 0; other < SD_IR_OPERANDS; other++)
        if (other != k && op->in[other] == v) return true;
    next_use next = a->values[a->at].after[k];
    return (op->block == NONE ? next.usual : next.any) != NEVER &&
           free_register(a, bank_of(a, v)) != NONE;
}

static void place_operands(allocator *a, const sd_ir_op *op, sd_place *in) {
    unsigned must = sd_target_must_read_memory(op->code);
    unsigned may = must ? 0 : sd_target_may_read_memory(op->code);
    for (int k = 0; k < operand_count(op); k++)
        if (a->values[op->in[k]].reg != NONE) lock_in_register(a, op->in[k]);
    for (int k = operand_count(op) - 1; k >= 0; k--) {
        int v = op->in[k];
        bool is_in_memory = find_in_memory(a, v, &in[k]);
        if (must >> k & 1) {
            if (is_in_memory) continue;
            lock_in_register(a, v);
            store(a, v);
            in[k] = in_slot(a, v);
        } else if (may >> k & 1 && is_in_memory && a->values[v].reg == NONE &&
                   !is_worth_a_register(a, op, k)) {
            may = 0;
        } else {
            in[k] = in_register(lock_in_register(a, v));
        }
    }
}

/* Frees the registers of operands that are not used again, and gives a vector one of them. */
static int pass_operands(allocator *a, const sd_ir_op *op) {
    int freed = NONE;
    for (int k = 0; k < operand_count(op); k++) {
        value *operand = &a->values[op->in[k]];
        operand->next = a->values[a->at].after[k];
        if (operand->next.any != NEVER || operand->reg == NONE) continue;
        if (bank_of(a, op->in[k]) == SD_VECTOR_BANK) freed = operand->reg;
        drop(a, op->in[k]);
    }
    return freed;
}

/* Not before the op is written, since it may read them. */
static void free_slots(allocator *a, const sd_ir_op *op) {
    for (int k = 0; k < operand_count(op); k++) {
        value *operand = &a->values[op->in[k]];
        if (operand->next.any != NEVER || operand->slot == NONE) continue;
        a->free_slots[a->free_slot_count++] = operand->slot;
        operand->slot = NONE;
    }
}

static void write_op(allocator *a, const sd_ir_op *op) {
    sd_place in[SD_IR_OPERANDS] = {0};
    place_operands(a, op, in);
    int result = pass_operands(a, op);
    unlock(a);
    sd_bank bank = bank_of(a, a->at);
    bool needs_register = sd_ir_gives_value(op->code) || sd_target_needs_scratch(a->target, op);
    if (needs_register && (result == NONE || bank != SD_VECTOR_BANK))
        result = take_register(a, bank);
    if (op->code == SD_IR_GET)
        sd_target_move(a->target, bank, in_register(result), a->room->cells[op->immediate]);
    else if (op->code == SD_IR_SET)
        sd_target_move(a->target, bank, a->room->cells[op->immediate], in[0]);
    else
        sd_target_op(a->target, op, result, in);
    if (sd_ir_gives_value(op->code)) hold(a, a->at, result);
    free_slots(a, op);
}

/* Blocks. */

static bool outlives(const allocator *a, int v, int end) { return a->values[v].last_use > end; }

/* Gives each patch that outlives the block a register, with its old value in it. */
static void seat_patches(allocator *a, int when, int *seated) {
    int end = (int)op_at(a, when)->immediate;
    for (int v = when + 1; v < end; v++) {
        if (!op_at(a, v)->is_patch || !outlives(a, v, end)) continue;
        int old = v;
        while (old > when && op_at(a, old)->is_patch) old = op_at(a, old)->in[2];
        int reg = a->values[old].reg;
        if (reg == NONE || outlives(a, old, end) || seated[reg] != NONE) {
            reg = take_register(a, SD_VECTOR_BANK);
            copy(a, old, reg);
        }
        seated[reg] = v;
        a->locked[SD_VECTOR_BANK] |= 1U << reg;
    }
}

/* Brings the registers to `wanted`, through memory, so that the order of the moves is free. */
static void rejoin(allocator *a, const registers *wanted, int when) {
    bool is_wrong[SD_BANK_COUNT][MOST_REGISTERS] = {0};
    for (int bank = 0; bank < SD_BANK_COUNT; bank++) {
        for (int reg = 0; reg < size_of_bank(a, bank); reg++) {
            int v = wanted->holders[bank][reg];
            is_wrong[bank][reg] = v != NONE && a->now.holders[bank][reg] != v;
            if (is_wrong[bank][reg] && !is_clean(a, v)) store(a, v);
        }
    }
    for (int bank = 0; bank < SD_BANK_COUNT; bank++)
        for (int reg = 0; reg < size_of_bank(a, bank); reg++)
            if (a->now.holders[bank][reg] != NONE) drop(a, a->now.holders[bank][reg]);
    for (int bank = 0; bank < SD_BANK_COUNT; bank++) {
        for (int reg = 0; reg < size_of_bank(a, bank); reg++) {
            int v = wanted->holders[bank][reg];
            if (v == NONE) continue;
            if (is_wrong[bank][reg]) copy(a, v, reg);
            hold(a, v, reg);
            /* The path that skips the block has not stored it. */
            if (a->values[v].stored_at > when) a->values[v].stored_at = NEVER;
        }
    }
}

static void write_ops(allocator *a, int end);

static void write_block(allocator *a, const sd_ir_op *op) {
    int when = a->at, end = (int)op->immediate, seated[MOST_REGISTERS];
    memset(seated, NONE, sizeof seated);
    int mask = lock_in_register(a, op->in[0]);
    seat_patches(a, when, seated);
    unlock(a);
    pass_operands(a, op);
    free_slots(a, op);
    registers joined = a->now;
    for (int bank = 0; bank < SD_BANK_COUNT; bank++) {
        for (int reg = 0; reg < size_of_bank(a, bank); reg++) {
            int *holder = &joined.holders[bank][reg];
            if (*holder != NONE && !outlives(a, *holder, end)) *holder = NONE;
            if (bank == SD_VECTOR_BANK && seated[reg] != NONE) *holder = seated[reg];
        }
    }

    sd_assembly *assembly = &a->target->assembly;
    bool lies_apart = op->block == NONE;
    int start = sd_assembly_new_label(assembly), join = sd_assembly_new_label(assembly);
    sd_target_branch_on_mask(a->target, mask, lies_apart, lies_apart ? start : join);
    assembly->current = SD_RARE_CODE;
    sd_assembly_place_label(assembly, start);
    a->at++;
    write_ops(a, end);
    rejoin(a, &joined, when);
    if (lies_apart) {
        sd_target_jump(a->target, join);
        assembly->current = SD_USUAL_CODE;
    }
    sd_assembly_place_label(assembly, join);
}

static void write_ops(allocator *a, int end) {
    for (; a->at < end; a->at++) {
        const sd_ir_op *op = op_at(a, a->at);
        if (!a->values[a->at].is_needed || sd_ir_is_source(op->code)) continue;
        (op->code == SD_IR_WHEN ? write_block : write_op)(a, op);
    }
}

bool sd_write_body(sd_target *target, const sd_ir *ir, const sd_room *room, size_t *frame_bytes) {
    if (ir->failed) return false;
    allocator a = {.target = target,
                   .ir = ir,
                   .room = room,
                   .values = sd_calloc(ir->ops.count, sizeof(value)),
                   .free_slots = sd_calloc(ir->ops.count, sizeof(int))};
    bool ok = a.values && a.free_slots;
    if (ok) {
        memset(&a.now, NONE, sizeof a.now);
        find_uses(&a);
        write_ops(&a, (int)ir->ops.count);
        size_t bytes = room->first_slot + (size_t)a.slot_count * (size_t)ir->vector_bytes;
        if (bytes > *frame_bytes) *frame_bytes = sd_align(bytes);
    }
    sd_free(a.values);
    sd_free(a.free_slots);
    return ok;
}
