/* The tile interpreter, which runs any loop on any processor.
 *
 * A register holds one value for the current tile, densely, over only the axes that the value
 * varies on. It is scratch memory, or else points straight into an operand or a result. An op is
 * one call of a vector kernel, and is skipped while the tile moves only along axes it does not
 * need. Where there is a JIT, one op stands for a whole run of instructions. */
#ifndef SD_CPU_TILE_PROGRAM_H
#define SD_CPU_TILE_PROGRAM_H

#include "cpu/jit/jit.h"
#include "cpu/job.h"
#include "cpu/tiling.h"

/* Beside the axes, in the set of what changed from one tile to the next. */
enum { SD_TILE_RESIZED = 1 << SURD_MAX_RANK, SD_TILE_ANY = SD_TILE_RESIZED << 1 };

typedef enum {
    SD_TILE_MAP,
    SD_TILE_LOAD,   /* gathers from memory */
    SD_TILE_EXPAND, /* broadcasts a register */
    SD_TILE_REDUCE, /* over adjacent axes; out[1] is scratch */
    SD_TILE_STORE,  /* scatters to memory, broadcasting if need be */
    SD_TILE_STREAM, /* stores one run past the cache */
    SD_TILE_SINK,   /* adds to the task's partial result; out[0] is scratch */
    SD_TILE_SWEEP   /* runs a kernel of the JIT's */
} sd_tile_op_kind;

/* Sinks that several tasks contribute to leave one result per task, to be combined in a tree. */
typedef struct {
    const sd_access *access;
    sd_map_fn combine;
    sd_reduce_fn reduce;
    int size; /* of an element */
    sd_axes over;
    int64_t count, width; /* partial results, and the elements of each */
    size_t offset;        /* in the launch's scratch; unused if the count is 1 */
} sd_partials;

/* Where one of a kernel's streams lies: in memory, or else in a register. */
typedef struct {
    const sd_access *access;
    const sd_partials *partials; /* if it is a sink's */
    int reg;
    sd_axes axes; /* that it varies on, among the tile's */
    int size;     /* of an element */
    bool is_written, bypasses_cache;
    bool holds_leaves;    /* see SD_INSTR_REDUCE in jit.h */
    const void *identity; /* what it is filled with first, if the kernel combines into it */
} sd_sweep_stream;

/* A kernel is made for one number of columns, and an edge of the domain may cut a tile short. */
typedef struct {
    int64_t columns;
    sd_jit_kernel kernels[2]; /* the second bypasses the cache */
} sd_sweep_variant;

typedef struct {
    sd_axes columns, outer; /* the kernel is called for each point on the outer axes */
    int row_axis;           /* -1 if there is none */
    const sd_sweep_stream *streams;
    const sd_sweep_variant *variants;
    int stream_count;
    bool bypasses_cache;
} sd_sweep;

typedef struct {
    sd_tile_op_kind kind;
    unsigned when;     /* it runs if one of these has changed */
    sd_axes axes;      /* of its result */
    sd_axes from_axes; /* of its operand, where they differ */
    sd_axes only_at_0; /* a write that does not vary on these happens in their first tiles only */
    int in[SD_MAX_OPERANDS], out[SD_MAX_RESULTS];
    int immediate;
    int size; /* of an element */
    bool is_dense;
    bool has_leaves; /* the operand of a reduction, in place of the axes that it folds */
    int prefetched;  /* the points of the next tile that have been asked for once this op starts */
    int cost;
    union {
        sd_map_fn map;
        sd_reduce_fn reduce;
        const sd_sweep *sweep;
    };
    const sd_access *access;
    const sd_partials *partials;
} sd_tile_op;

typedef struct {
    const void *constant; /* else it lies at `offset` in the thread's scratch */
    size_t offset;
} sd_tile_register;

/* A register that is aimed into a buffer at the start of each tile. */
typedef struct {
    const sd_access *access;
    int target, size;
} sd_tile_pointer;

/* The ops take turns, so one waits for memory while the others would leave it idle. Instead each
 * asks for its share of the next tile, which lies `ahead` bytes past a pointer register. */
typedef struct {
    int source, size;
    int64_t ahead;
} sd_tile_prefetch;

typedef struct {
    const sd_kernels *kernels;
    sd_tiling tiling;
    const sd_tile_op *ops;
    const sd_tile_register *registers;
    const sd_tile_pointer *pointers;
    const sd_tile_prefetch *prefetches;
    const sd_partials *partials;
    int op_count, register_count, pointer_count, prefetch_count, partials_count;
    int threads;
    bool streams, has_sweeps;
    size_t partials_bytes, thread_bytes;
    size_t jit_frame; /* its offset in a thread's scratch */
} sd_tile_program;

/* The program lives in the context's arena, and refers to the step, which need not be the plan's.
 */
const sd_tile_program *sd_tile_compile(const sd_cpu_context *context, const sd_step *step,
                                       int threads);
/* What a thread keeps ahead of its registers. */
size_t sd_tile_frame_bytes(const sd_tile_program *program);
static inline size_t sd_tile_scratch_bytes(const sd_tile_program *program) {
    return program->partials_bytes + (size_t)program->threads * program->thread_bytes;
}
void sd_tile_run(const sd_tile_program *program, void *const *buffers, void *scratch);

/* The elements that stand for a row of `columns` once each of its leaves is folded. */
static inline int64_t sd_leaf_elements(const sd_kernels *kernels, int size, int64_t columns) {
    int lanes = kernels->vector_bytes >> __builtin_ctz((unsigned)size);
    return ((columns - 1) / SD_LEAF_VECTORS + lanes) & -lanes;
}

/* Combines the tasks' partial results into `result`, overwriting them as it goes. */
void sd_combine_partials(const sd_partials *partials, void *memory, void *result, int threads);

#endif
