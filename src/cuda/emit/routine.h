/* The kernels of routines, and what they share. */
#ifndef SD_CUDA_EMIT_ROUTINE_H
#define SD_CUDA_EMIT_ROUTINE_H

#include "cuda/emit/generator.h"

/* False if memory ran out. */
typedef bool sd_routine_emitter(sd_generator *g, const sd_step *step);

/* Calls the one of the step's kind. */
sd_routine_emitter sd_gen_routine;

sd_routine_emitter sd_gen_convolution, sd_gen_pooling;

sd_routine_emitter sd_gen_random;
sd_routine_emitter sd_gen_gather, sd_gen_scatter_add, sd_gen_cumsum, sd_gen_argsort;

/* Declares `name` as a pointer to element (0, ..., 0) of one of the step's arrays. */
void sd_gen_array(sd_code *body, const sd_step *step, int array, const char *name);
/* Opens a block, which the caller closes, that the grid runs for each `long long i` below `count`.
 */
void sd_gen_each(sd_code *body, int64_t count);
/* A grid and a block for that. */
sd_cuda_launch sd_gen_grid_for(int64_t count);
/* Adds a launch whose arguments are the step's arrays, and then any scratch that it has taken. */
bool sd_gen_launch_on_arrays(sd_generator *g, const sd_step *step, sd_code *body,
                             sd_cuda_launch launch);

#endif
