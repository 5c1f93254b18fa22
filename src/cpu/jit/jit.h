/* The JIT turns a run of a loop's instructions into a kernel: machine code that sweeps a block of
 * rows, keeping values in registers. It computes the bits that the interpreter's kernels do.
 *
 *   body.c       instructions -> steps on a few vectors (steps.h, ir.h)
 *   allocate.c   steps -> registers
 *   kernel.c     the loops around the bodies
 *   target.h     all that is particular to a processor; x86_*.c implement it */
#ifndef SD_CPU_JIT_JIT_H
#define SD_CPU_JIT_JIT_H

#include "cpu/kernels.h"
#include "plan/loop.h"

/* Memory that a kernel reads or writes. */
typedef struct {
    bool varies;         /* along a row, by one element a column; else a row has one element */
    bool is_overwritten; /* by another stream of the same kernel */
    bool bypasses_cache; /* each row must then be aligned to a vector */
} sd_jit_stream;

/* Operands are indices into `instrs`, and `access` is one into `streams`. The reductions differ
 * from a loop's. SD_INSTR_SINK combines its operand into the stream, element by element.
 * SD_INSTR_REDUCE appends one vector to its stream for each leaf of each row (see kernels.h). */
typedef struct {
    surd_dtype real; /* float32 or float64; every value has as many lanes as it does */
    const sd_instr *instrs;
    const sd_jit_stream *streams;
    int instr_count, stream_count;
    int64_t columns;
} sd_jit_request;

/* What a kernel is called with, and overwrites. Its own memory follows the cursors. */
typedef struct {
    int64_t rows; /* at least 1 */
    struct {
        char *at;
        int64_t step; /* in bytes, from row to row */
    } cursors[];      /* by stream */
} sd_jit_frame;

typedef struct {
    void (*run)(sd_jit_frame *frame); /* set by sd_jit_seal */
    size_t frame_bytes;               /* aligned to SD_ALIGNMENT */
} sd_jit_kernel;

/* The code of one plan. */
typedef struct sd_jit sd_jit;

/* Leaves `jit` NULL if there is none for these kernels. False if memory ran out. */
bool sd_jit_new(const sd_kernels *kernels, sd_jit **jit);
void sd_jit_free(sd_jit *jit);

/* The float type in whose lanes a map can be computed, given the dtypes of its first operand and
 * its result. SURD_BOOL if either will do. False if it must be interpreted. */
bool sd_jit_can_map(sd_primitive primitive, surd_dtype from, surd_dtype to, surd_dtype *real);
/* Whether these kernels have a JIT that can do most of the loop's work, be it in use or not. */
bool sd_jit_suits(const sd_kernels *kernels, const sd_loop *loop);
/* Takes a loop's share of the code that one plan may have. False if too little is left. */
bool sd_jit_admit(sd_jit *jit, const sd_loop *loop);
/* `kernel` must stay where it is until the code is sealed. False if memory ran out. */
bool sd_jit_compile(sd_jit *jit, const sd_jit_request *request, sd_jit_kernel *kernel);
/* Makes the code executable, and no longer writable. False, with no error, if the system refuses.
 */
bool sd_jit_seal(sd_jit *jit);

#endif
