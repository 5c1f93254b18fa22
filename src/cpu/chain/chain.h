/* A chain, made ready for the CPU by prepare.c and run by run.c.
 *
 * A task is a run of slices for one thread. What the slices reduce together, a task adds up in
 * sequence, and the tasks' results combine in a fixed tree. So tasks depend on shapes alone. */
#ifndef SD_CPU_CHAIN_CHAIN_H
#define SD_CPU_CHAIN_CHAIN_H

#include "cpu/product.h"
#include "cpu/routines/routine.h"
#include "cpu/tile_program.h"
#include "plan/slicing.h"

/* Where one access of a step lies, in any slice. */
typedef struct {
    int buffer;
    int64_t size; /* of an element */
    sd_reach reach;
    enum { SD_PLACE_BUFFER, SD_PLACE_SLICE, SD_PLACE_REDUCTION } kind;
    size_t offset;        /* in the thread's scratch: of the slice, or of the terms to be added */
    sd_partials partials; /* of a reduction */
} sd_place;

/* A step, for slices of one length. */
typedef struct {
    const sd_step *step;
    union {
        const sd_tile_program *loop;
        sd_product product;
        sd_routine_job routine;
    };
} sd_piece;

/* The part of a buffer that a later step is the first to touch. */
typedef struct {
    const sd_place *place; /* may be NULL */
    bool is_for_next_slice;
} sd_upcoming;

typedef struct {
    sd_slicing slicing;
    sd_place *places;
    int place_count;
    bool reduces;
    /* By whether all threads share the slice, and whether it is a last one. */
    sd_piece pieces[2][2];
    /* In the thread's scratch: an operand that successive slices share, packed, and where it came
     * from. */
    size_t packed, packed_from;
    sd_upcoming upcoming[SD_GEMM_RANGES];
} sd_chain_step;

typedef struct {
    const sd_chain *chain;
    sd_chain_step *steps;
    /* The slices fall into equal groups that no reduction spans only in part. */
    int64_t slices_per_group, tasks_per_group, task_count;
    /* The last few tasks would leave threads idle, so all threads share each of their slices. */
    int64_t shared_tasks;
    int threads, workers; /* in all, and for the other tasks */
    /* The scratch has the partial results, and then each worker's own, which ends with what its
     * steps need. */
    size_t partials_bytes, thread_bytes;
    size_t addresses, step_scratch;
} sd_chain_job;

void sd_run_chain(const void *work, void *const *buffers, void *scratch);

#endif
