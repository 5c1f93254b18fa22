/* Single elements in CUDA source: their types, literals and primitives. */
#ifndef SD_CUDA_EMIT_SCALAR_H
#define SD_CUDA_EMIT_SCALAR_H

#include "cuda/emit/generator.h"

/* A bool is a byte, and a 16-bit float its bits. */
const char *sd_gen_type(surd_dtype dtype);
/* `element` is as in sd_instr's constant. */
sd_phrase sd_gen_literal(surd_dtype dtype, uint64_t element);
/* What a reduction starts from. */
sd_phrase sd_gen_identity(sd_primitive primitive, surd_dtype dtype);
/* Applies a map to `operands`, a list whose first has type `from`. Two results come as a `two`. */
sd_phrase sd_gen_map(sd_generator *g, const sd_instr *map, surd_dtype from, const char *operands,
                     bool by_call);

#endif
