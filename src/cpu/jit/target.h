/* What the JIT needs from an architecture. It has vector registers and perhaps mask registers,
 * which the allocator hands out; its other registers are the target's own business. */
#ifndef SD_CPU_JIT_TARGET_H
#define SD_CPU_JIT_TARGET_H

#include "cpu/jit/assembly.h"
#include "cpu/jit/ir.h"
#include "cpu/jit/jit.h"

typedef enum { SD_VECTOR_BANK, SD_MASK_BANK, SD_BANK_COUNT } sd_bank;

typedef struct {
    const char *isa; /* the interpreter's kernels whose bits it gives */
    int vector_bytes;
    int registers[SD_BANK_COUNT]; /* with none for masks, a mask is a vector of all or no bits */
    bool splits_floats;
} sd_machine;

/* Where a value is. */
typedef struct {
    enum { SD_IN_REGISTER, SD_IN_FRAME, SD_AT_SOURCE } kind;
    int index;              /* a register's number, or bytes into the frame */
    const sd_ir_op *source; /* a constant, or a load of a whole vector */
} sd_place;

/* A kernel that is being written. */
typedef struct {
    const sd_machine *machine;
    const sd_kernels *kernels;
    const sd_jit_request *request;
    sd_assembly assembly;
    size_t call_cells; /* where they lie in the frame */
} sd_target;

/* The cells that a call uses come first, and then the accumulators. */
enum { SD_CALL_CELLS = SD_MAX_OPERANDS * SD_GROUP_VECTORS };

/* What the code for SD_IR_CALL calls. */
void sd_jit_call_map(sd_map_fn map, void *cells, int vector_bytes, int count, int immediate);

/* NULL if there is no JIT for that instruction set. */
const sd_machine *sd_target_machine(const char *isa);

/* Adds the ops of vs_lookup (plan/math/vocabulary.h). */
int sd_target_lookup(const sd_machine *machine, sd_ir *ir, const void *table, int width, int column,
                     int key);

/* The operands, a bit each, of which one may stay in memory; and those that must be there. */
unsigned sd_target_may_read_memory(sd_ir_code code);
unsigned sd_target_must_read_memory(sd_ir_code code);
/* Whether an op without a result still needs a vector register, which may be its operand's. */
bool sd_target_needs_scratch(const sd_target *t, const sd_ir_op *op);
/* `result` is a register, and may be that of any operand. */
void sd_target_op(sd_target *t, const sd_ir_op *op, int result, const sd_place *in);
/* At least one side is a register. */
void sd_target_move(sd_target *t, sd_bank bank, sd_place to, sd_place from);
/* Branches if whether any lane of the mask is true equals `if_any`. */
void sd_target_branch_on_mask(sd_target *t, int mask, bool if_any, int label);
void sd_target_jump(sd_target *t, int label);

void sd_target_enter(sd_target *t);
void sd_target_leave(sd_target *t);
/* Goes to column 0. */
void sd_target_start_row(sd_target *t);
/* Moves the cursors on, and branches if there is another row. */
void sd_target_next_row(sd_target *t, int label);
void sd_target_advance_column(sd_target *t, int columns);
void sd_target_advance_cursor(sd_target *t, int stream, int bytes);
void sd_target_branch_if_column_below(sd_target *t, int64_t limit, int label);
void sd_target_branch_unless_column_divides(sd_target *t, int power_of_two, int label);

void sd_target_resolve(unsigned char *reference, int64_t distance);

#endif
