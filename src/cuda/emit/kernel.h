/* How one kernel carries out a pass. Every kernel has the same form:
 *
 * what is the same everywhere, and what is costly and the same in every row
 *   for each tile of rows that falls to the block
 *       for each phase
 *           what is the same along a row
 *           for each chunk of the row that falls to the block
 *               load `unroll` units; compute, accumulate and store them
 *           fold across the threads of the row
 *   fold the column and total sinks across threads
 *
 * The domain's axes form two sides: the inner axes run along a row, and the outer ones count the
 * rows. Each side is flattened and measured in units. On the side that has the domain's last axis,
 * a unit is `lanes` neighbours on that axis and neighbouring threads take neighbouring units.
 * A thread past the end of a side repeats the last unit, and neither stores nor accumulates. */
#ifndef SD_CUDA_EMIT_KERNEL_H
#define SD_CUDA_EMIT_KERNEL_H

#include "cuda/emit/pass.h"

enum { SD_WARP = 32, SD_BLOCK = 256 };

/* The phase of inner values that are held for all of a block's rows. */
enum { SD_BEFORE_ROWS = -1 };

typedef enum { SD_LEVEL_ONCE, SD_LEVEL_ROW, SD_LEVEL_INNER } sd_level;

typedef enum {
    SD_FOLD_NONE,
    SD_FOLD_ROW,    /* over the inner axes, for each row */
    SD_FOLD_COLUMN, /* over the rows, for each inner point */
    SD_FOLD_TOTAL,  /* over the rows, and perhaps along them */
    SD_FOLD_OTHER   /* a sink that needs a kernel with other sides */
} sd_fold;

/* Where an instruction does its work. */
typedef struct {
    sd_level level;
    sd_fold fold;
    int phase;           /* for an inner value, the first that needs it */
    int last_phase;      /* the last that needs an inner value */
    int64_t part_stride; /* of a sink that leaves a partial result for each block */
} sd_site;

typedef struct {
    sd_axes axes;
    int lanes;
    int64_t units;
    int threads;    /* a power of two */
    int64_t blocks; /* that share the side */
    int64_t trips;  /* of each block: tiles of rows, or chunks of a row */
} sd_side;

typedef struct {
    sd_step pass;
    sd_site *sites;
    int phase_count;
    sd_side outer, inner;
    int unroll;
    bool inner_is_last;   /* it has the last axis */
    bool loads_early;     /* all of a chunk's loads come before its arithmetic */
    bool calls_functions; /* inlined, they would take too long to compile */
} sd_kernel;

static inline const sd_side *sd_kernel_last_side(const sd_kernel *k) {
    return k->inner_is_last ? &k->inner : &k->outer;
}

/* With one trip along a row, its values stay in registers from phase to phase. */
static inline bool sd_kernel_holds_rows(const sd_kernel *k) { return k->inner.trips == 1; }

/* Chooses the sides' axes and fills in the sites. */
bool sd_kernel_schedule(sd_arena *arena, const sd_step *pass, sd_kernel *k);
/* Chooses the rest. A column sink that then finds no registers becomes SD_FOLD_OTHER. */
void sd_kernel_shape(sd_kernel *k);
/* Whether `lanes` neighbours are one access, given a base that is aligned for it. */
bool sd_kernel_packs(const sd_kernel *k, int instr, int lanes);
/* Prints the kernel and adds its launch. */
bool sd_kernel_write(sd_generator *g, const sd_kernel *k);

#endif
