/* A pass is a loop that the emitter is free to rewrite, and in the end the work of one kernel.
 * Beyond the loop IR, its extents may be 1 and its accesses may be to SD_CUDA_SCRATCH. */
#ifndef SD_CUDA_EMIT_PASS_H
#define SD_CUDA_EMIT_PASS_H

#include "cuda/emit/generator.h"

static inline bool sd_instr_accesses(const sd_instr *instr) {
    return instr->kind == SD_INSTR_LOAD || sd_instr_writes(instr);
}

static inline int64_t sd_magnitude(int64_t stride) { return stride < 0 ? -stride : stride; }

/* A copy with room for so many more instructions and accesses. */
bool sd_pass_copy(sd_arena *arena, const sd_step *step, int room, sd_step *pass);
/* Appends a load, store or sink, and its access. Returns the instruction. */
int sd_pass_append(sd_step *pass, sd_instr instr, sd_access access);
/* Dense scratch for `parts` arrays, one after another, that vary along `axes`. */
sd_access sd_pass_scratch(sd_generator *g, const sd_shape *domain, sd_axes axes, surd_dtype dtype,
                          int64_t parts);

/* Copies the stores and sinks that are `wanted` (all, if NULL) with only the instructions and axes
 * that they need. The axis along which most memory is adjacent comes last. */
bool sd_pass_extract(sd_arena *arena, const sd_step *step, const bool *wanted, sd_step *pass);

/* An axis other than the last along which a good share of the memory is adjacent, or none. */
sd_axes sd_pass_transposed_axis(const sd_step *pass);
/* Whether an instruction stores over what the pass loads. */
bool sd_pass_overwrites(const sd_step *pass, const sd_instr *instr);

#endif
