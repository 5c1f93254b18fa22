/* The elementary functions of plan/math, printed as device functions. */
#ifndef SD_CUDA_EMIT_FUNCTION_H
#define SD_CUDA_EMIT_FUNCTION_H

#include "cuda/emit/generator.h"

/* The name of a map's function, which is defined now unless the module has it already. `by_call`
 * keeps a costly one from being inlined. If memory runs out, g->functions is marked as failed. */
sd_phrase sd_gen_function(sd_generator *g, const sd_instr *map, bool by_call);

/* The rest is for recorder.h. Step n sets the variable sn, and the first steps are the operands. */

typedef struct {
    int index;
} sd_recorded;

/* In `form`, $0 to $2 stand for the operands, and #0 to #2 for their bits. */
sd_recorded sd_record(const char *form, bool is_mask, const sd_recorded *operands);
sd_recorded sd_record_constant(uint64_t bits);
sd_recorded sd_record_lookup(const void *table, int rows, int width, int column, sd_recorded key);
sd_recorded sd_record_patch(sd_recorded old, sd_recorded mask, sd_recorded value);
/* False if the block's steps are not wanted. Otherwise sd_record_end follows them. */
bool sd_record_when(sd_recorded mask);
void sd_record_end(void);

/* sd_math_apply for each type. */
bool sd_record_f32(const sd_instr *map, const sd_recorded *in, sd_recorded *out);
bool sd_record_f64(const sd_instr *map, const sd_recorded *in, sd_recorded *out);

#endif
