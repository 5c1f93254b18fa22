/* What the kernels of convolution and pooling share. Their text is fixed, and reads the geometry
 * from constants, which the compiler folds. */
#ifndef SD_CUDA_EMIT_WINDOWS_H
#define SD_CUDA_EMIT_WINDOWS_H

#include "cuda/emit/routine.h"
#include "plan/windows.h"

/* Starts a body. It declares the elements' type T, an unsigned type U that holds any index, the
 * fields of sd_windows (input0, input1, ... for the axes), and two functions. Both give an offset
 * within a plane, or the plane's size if there is none:
 *   element_of(window, tap)     in x
 *   window_of(c0, c1, c2, tap)  in y, for the element of x at these coordinates */
void sd_gen_windows(sd_code *body, const sd_windows *windows);
void sd_gen_constant(sd_code *body, const char *name, int64_t value);
/* Adds lines, each of which ends in a newline. */
void sd_gen_text(sd_code *body, const char *text);
/* Runs the statement for each `window` that meets the `element` of a plane, through its `tap`. */
void sd_gen_each_meeting(sd_code *body, const char *statement);

#endif
