/* Printing a kernel. Its source calls the thread's unit of the outer side `row`, and that of the
 * inner side `at`; `u` counts the units of a chunk and `l` the lanes. */
#ifndef SD_CUDA_EMIT_WRITER_H
#define SD_CUDA_EMIT_WRITER_H

#include "cuda/emit/kernel.h"

typedef struct {
    sd_generator *g;
    const sd_kernel *k;
    const sd_instr *instrs;
    int count;
    sd_code code;
    bool *is_due; /* the instructions of the section in hand */
} sd_writer;

#define SD_LINE(w, ...) sd_code_line(&(w)->code, __VA_ARGS__)

/* Whether values on these axes differ from lane to lane. */
static inline bool sd_has_lanes(const sd_writer *w, sd_axes axes) {
    return sd_kernel_last_side(w->k)->lanes > 1 &&
           sd_has_axis(axes, w->k->pass.loop.domain.rank - 1);
}

/* address.c: where a thread is, and what it loads and stores there. */

/* Starts the kernel's body. */
void sd_write_thread(sd_writer *w);
/* Each of these opens a block, which the caller closes. */
void sd_write_tiles(sd_writer *w);
void sd_write_chunk(sd_writer *w, const char *trip);
void sd_write_units(sd_writer *w);
void sd_write_unrolled(sd_writer *w, char counter, int count);

/* The element that a load reads, in its first lane. */
sd_phrase sd_element(const sd_writer *w, int instr);
/* Loads all lanes into an array: as a pack, or one by one. */
void sd_write_load(sd_writer *w, int instr, const char *array, bool as_pack);
/* Has one thread write each element. `value` is an array if the instruction has lanes. */
void sd_write_store(sd_writer *w, int instr, const char *value);
/* Whether the lane lies inside the domain on these axes. */
sd_phrase sd_inside(const sd_writer *w, sd_axes axes);

/* fold.c: reductions and sinks. */

/* Declares the accumulators that outlast a row, and stores them at the end. */
void sd_write_sinks_start(sd_writer *w);
void sd_write_sinks_end(sd_writer *w);
/* Opens the loop over a row's chunks with the accumulators that are due; closes it and folds them.
 */
void sd_write_chunks_start(sd_writer *w, int phase);
void sd_write_chunks_end(sd_writer *w);
void sd_write_accumulate(sd_writer *w, int instr, const char *value);

#endif
