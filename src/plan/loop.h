/* The loop IR: one fused kernel, in a form that an interpreter, a JIT or an emitter can take.
 *
 * A loop visits every point of a box, its domain. Instructions are in SSA form, and an operand is
 * the index of an earlier instruction. Each value varies along a subset of the domain's axes and
 * is broadcast along the rest, so a back end need compute it only at that shape: once, per row,
 * per column, or everywhere. The IR fixes no order of the axes, tile size or vector width.
 *
 * A row is all the points that differ only on `row_axes`. SD_INSTR_REDUCE folds a row into a value
 * that later instructions use, and so ends a phase; rows are short enough to stay in cache for the
 * next. Any other reduction is a sink, whose result is complete only when the loop ends. */
#ifndef SD_PLAN_LOOP_H
#define SD_PLAN_LOOP_H

#include "base/shape.h"
#include "graph/primitive.h"

/* Point (i, j, ...) of the domain is element offset + i * strides[0] + ... of the buffer. */
typedef struct {
    int buffer;
    bool writes;
    int64_t offset;
    int64_t strides[SURD_MAX_RANK];
} sd_access;

typedef enum {
    SD_INSTR_CONSTANT,
    SD_INSTR_LOAD,
    SD_INSTR_MAP,
    SD_INSTR_SECOND, /* the second result of the map just before it */
    SD_INSTR_REDUCE, /* over the row axes */
    SD_INSTR_STORE,  /* each element once, though its axes may be fewer than the domain's */
    SD_INSTR_SINK    /* reduces, over any axes, into memory */
} sd_instr_kind;

typedef struct {
    sd_instr_kind kind;
    sd_primitive primitive; /* of a map or a reduction */
    surd_dtype dtype;
    sd_axes axes;
    sd_axes over; /* what a reduction folds; its operand is broadcast to axes | over */
    int operand_count;
    int operands[SD_MAX_OPERANDS];
    int immediate;
    int access;        /* of a load, store or sink: an index into the step's */
    uint64_t constant; /* the element is in its first bytes */
} sd_instr;

static inline bool sd_instr_writes(const sd_instr *instr) {
    return instr->kind == SD_INSTR_STORE || instr->kind == SD_INSTR_SINK;
}

typedef struct {
    sd_shape domain; /* every extent is at least 2 */
    sd_axes row_axes;
    sd_instr *instrs;
    int count;
} sd_loop;

/* Keeps only the points that are at 0 on the axis, which is then left out. */
void sd_loop_drop_axis(sd_loop *loop, sd_access *accesses, int access_count, int axis);
/* Joins neighbouring axes that every instruction and access treats as one. */
void sd_loop_merge_axes(sd_loop *loop, sd_access *accesses, int access_count);

#endif
