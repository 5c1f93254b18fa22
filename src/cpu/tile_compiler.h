/* What the files that make a tile program share. */
#ifndef SD_CPU_TILE_COMPILER_H
#define SD_CPU_TILE_COMPILER_H

#include "cpu/tile_program.h"

enum { SD_NONE = -1 };

typedef struct {
    surd_dtype dtype;
    sd_axes axes;            /* that it is dense over, among the tile's */
    sd_axes depends;         /* that its contents change with */
    int64_t width;           /* its elements for each point on those axes */
    int writer, last_reader; /* ops */
    int expansion;           /* another register with the same value, and so on in a list */
    bool is_placed;          /* it is a constant, or points into a buffer */
    const sd_access *source; /* if it is loaded */
    const void *constant;
} sd_reg;

typedef struct {
    const sd_cpu_context *context;
    const sd_step *step;
    sd_tiling tiling;
    sd_axes fastest;     /* what depends on this axis runs for every tile */
    int first_bypassing; /* the stores from this access on bypass the cache */
    bool has_sweeps, failed;
    bool *is_updated; /* by access: whether the loop both reads and writes its buffer */
    int *values;      /* by instruction: its register, or 0 while it has none */
    SD_ARRAY(sd_reg) regs;
    SD_ARRAY(sd_tile_op) ops;
    SD_ARRAY(sd_tile_pointer) pointers;
    sd_partials *partials;
    int partials_count;
    size_t partials_bytes, jit_frame_bytes;
} sd_tile_compiler;

static inline sd_reg *sd_reg_at(const sd_tile_compiler *c, int index) {
    return &c->regs.items[index];
}

static inline int sd_size_of(surd_dtype dtype) { return (int)surd_dtype_size(dtype); }

static inline bool sd_runs_always(const sd_tile_compiler *c, sd_axes depends) {
    return !c->fastest || (depends & c->fastest);
}

static inline bool sd_is_updated(const sd_tile_compiler *c, const sd_access *access) {
    return c->is_updated[access - c->step->accesses];
}

/* State was just loaded and so is in cache, where streaming it out would only cost time. */
static inline bool sd_bypasses_cache(const sd_tile_compiler *c, const sd_access *access) {
    return access - c->step->accesses >= c->first_bypassing && !sd_is_updated(c, access);
}

static inline bool sd_is_map(const sd_instr *instr) {
    return instr->kind == SD_INSTR_MAP || instr->kind == SD_INSTR_SECOND;
}

/* A write that does not vary on these axes happens in their first tiles only. */
static inline sd_axes sd_only_at_0(const sd_tile_compiler *c, const sd_instr *write) {
    return c->tiling.looped & ~(write->axes | write->over);
}

/* Of a reduction's operand on `axes`, the first adjacent ones that it folds `over`. */
sd_axes sd_first_run(sd_axes axes, sd_axes over);

/* After a failure these give register 0, which always exists, so that callers need not check. */
int sd_add_reg(sd_tile_compiler *c, surd_dtype dtype, sd_axes axes, sd_axes depends);
int sd_expand_reg(sd_tile_compiler *c, int from, sd_axes axes);
/* The register of an instruction. Constants and loads get theirs when first asked. */
int sd_reg_of(sd_tile_compiler *c, int index);
/* Unused operands and results are register 0. */
void sd_add_tile_op(sd_tile_compiler *c, sd_tile_op op, sd_axes depends);
const sd_partials *sd_add_partials(sd_tile_compiler *c, const sd_instr *sink);

/* Adds the interpreter's ops for an instruction. */
void sd_interpret(sd_tile_compiler *c, int index);
/* The same for what is left of a reduction or a sink, which has got as far as register `value`. */
void sd_finish_reduction(sd_tile_compiler *c, int index, int value);

/* Adds ops for the whole loop, with a sweep for each run of instructions that the JIT can take
 * (tile_order.c). */
void sd_compile_in_sweeps(sd_tile_compiler *c);

/* What sd_compile_sweep needs to know of each instruction, and its own notes. */
typedef struct {
    int outside_uses; /* those that no sweep has yet made */
    int sweep, local; /* the last sweep that had it, and its index in that one's request */
} sd_sweep_note;

/* Adds ops for some instructions of one shape, in the lanes of `real` (tile_sweep.c). */
void sd_compile_sweep(sd_tile_compiler *c, surd_dtype real, const int *instrs, int count,
                      sd_sweep_note *notes);

/* Gives the registers their memory, from `start`, and returns where it ends (tile_memory.c). */
size_t sd_place_registers(sd_tile_compiler *c, sd_tile_register *placed, size_t start);

#endif
