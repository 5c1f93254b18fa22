/* What the parts of the emitter share: the module in the making. */
#ifndef SD_CUDA_EMIT_GENERATOR_H
#define SD_CUDA_EMIT_GENERATOR_H

#include "base/string.h"
#include "base/table.h"
#include "cuda/emit/emit.h"

typedef struct {
    const sd_plan *plan;
    sd_cuda_module *module;
    sd_string functions, kernels;
    sd_table known_functions, known_kernels; /* by name, and by text */
    SD_ARRAY(const void *) tables;           /* of plan/math, in the order they were printed */
    sd_arena arena;

    /* Of the step in hand. */
    sd_arena step_arena;
    SD_ARRAY(sd_cuda_launch) launches;
    size_t scratch_bytes;
} sd_generator;

/* Source text that indents itself: a line ending in { opens a level, one starting with } closes. */
typedef struct {
    sd_string string;
    int depth;
    bool needs_registers; /* more than ptxas would grant, for the sake of more blocks at once */
} sd_code;

void sd_code_line(sd_code *code, const char *format, ...) SD_PRINTF(2, 3);

/* An expression. The longest is an address with a term for each axis. */
typedef struct {
    char s[1024];
} sd_phrase;

sd_phrase sd_phrase_of(const char *format, ...) SD_PRINTF(1, 2);

/* Gives the offset, in bytes, of scratch that lasts until the step ends. */
int64_t sd_gen_scratch(sd_generator *g, int64_t bytes);

/* How the body of a kernel with `count` arguments names one of them. */
sd_phrase sd_gen_argument(int index, int count);
/* Adds a launch of the kernel with this body, which it frees. */
bool sd_gen_launch(sd_generator *g, sd_code *body, sd_cuda_launch launch);

/* The device functions that every module starts with. */
void sd_gen_prelude(sd_string *source);

bool sd_gen_loop(sd_generator *g, const sd_step *step);
bool sd_gen_dot(sd_generator *g, const sd_step *step);

#endif
