/* What convolution and pooling share. */
#ifndef SD_OPS_SLIDING_H
#define SD_OPS_SLIDING_H

#include "graph/sliding.h"
#include "ops/ops.h"

#include <string.h>

/* Arguments and sizes (sliding.c). */

/* The digit in a name such as conv2d. */
static inline int sd_spatial_rank(const sd_op *op) {
    return strchr(op->info.name, '1') ? 1 : strchr(op->info.name, '2') ? 2 : 3;
}
/* `arg` is the argument at `position`, or an item of it. */
int64_t sd_arg_at_least(const sd_call *call, int position, const surd_arg *arg, int64_t least);
/* One such integer for all the spatial axes, or one for each. */
void sd_arg_per_axis(const sd_call *call, int position, int64_t least, int64_t *values);
/* That, or a (before, after) pair for each axis, or a word. */
void sd_arg_padding(const sd_call *call, int position, int64_t *padding, int64_t *extra_padding,
                    int64_t *auto_padding);

/* Checks the options that both have, and fills in their defaults. */
surd_status sd_read_sliding(const sd_op *op, const surd_conv_options *options, sd_sliding *sliding);
/* x with a batch axis, and a result without one if x came so. */
surd_value *sd_with_batch(const sd_op *op, surd_value *x);
surd_value *sd_batch_like(surd_value *y, const surd_value *x);

/* From a window's first tap to its last. */
sd_dim sd_window_span(sd_dims *dims, const sd_sliding *s, int axis, sd_dim kernel);
/* Replaces the spatial axes of `shape` with the numbers of windows. Gives what is wrong, or NULL.
 */
const char *sd_count_windows(sd_dims *dims, const sd_sliding *s, const sd_dim *kernel,
                             bool ceil_mode, sd_shape *shape);
/* False if, by the sizes that are numbers, offsets within the padded shape could overflow. */
bool sd_padded_fits(sd_dims *dims, const sd_sliding *s, const sd_dim *kernel, sd_shape shape);

/* Convolution as a trilinear form (convolution.c). Each of its three arrays is the derivative of
 * sum(y * conv(x, w)) by that array, given the other two. */

typedef enum { SD_CONV_X, SD_CONV_W, SD_CONV_Y } sd_conv_role;

/* `a` and `b` are the other two, in order. The shapes imply the groups, and are not checked. */
surd_value *sd_conv_array(sd_conv_role role, const sd_shape *shape, surd_value *a, surd_value *b,
                          const sd_sliding *sliding);

#endif
