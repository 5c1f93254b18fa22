/* Convolution and pooling, as in PyTorch.
 *
 * Images have the shape (batch, channels, spatial axes...), and the batch axis may be left out.
 * Batch and image sizes may be symbolic. Integers become float64. A bias or options may be NULL. */
#ifndef SURD_CONVOLUTION_H
#define SURD_CONVOLUTION_H

#include <surd/graph.h>

typedef enum surd_auto_padding {
    SURD_PADDING_GIVEN = 0,
    /* As much as gives ceil(size / stride) windows, or size * stride results if transposed. */
    SURD_PADDING_SAME,      /* of an odd amount, the end gets more */
    SURD_PADDING_SAME_LOWER /* the start does */
} surd_auto_padding;

/* An array has an entry for each spatial axis, in order. Zero is every entry's default:
 *   surd_conv_options options = {.size = sizeof options, .stride = {2, 2}, .padding = {1, 1}}; */
typedef struct surd_conv_options {
    size_t size;
    int64_t stride[3];         /* 0: 1 */
    int64_t padding[3];        /* at both ends */
    int64_t extra_padding[3];  /* added to that at the far end; it may be negative */
    int64_t dilation[3];       /* 0: 1 */
    int64_t output_padding[3]; /* lengthens the result of a transposed convolution */
    int64_t groups;            /* 0: 1 */
    int64_t auto_padding;      /* a surd_auto_padding */
} surd_conv_options;

/* `weight` has the shape (out channels, in channels / groups, kernel...), and `bias` (out
 * channels,). */
SURD_API surd_value *surd_conv1d(surd_value *x, surd_value *weight, surd_value *bias,
                                 const surd_conv_options *options);
SURD_API surd_value *surd_conv2d(surd_value *x, surd_value *weight, surd_value *bias,
                                 const surd_conv_options *options);
SURD_API surd_value *surd_conv3d(surd_value *x, surd_value *weight, surd_value *bias,
                                 const surd_conv_options *options);

/* `weight` has the shape (in channels, out channels / groups, kernel...). */
SURD_API surd_value *surd_conv_transpose1d(surd_value *x, surd_value *weight, surd_value *bias,
                                           const surd_conv_options *options);
SURD_API surd_value *surd_conv_transpose2d(surd_value *x, surd_value *weight, surd_value *bias,
                                           const surd_conv_options *options);
SURD_API surd_value *surd_conv_transpose3d(surd_value *x, surd_value *weight, surd_value *bias,
                                           const surd_conv_options *options);

typedef struct surd_pool_options {
    size_t size;
    int64_t stride[3]; /* 0: the window's size */
    int64_t padding[3], extra_padding[3], dilation[3];
    int64_t auto_padding;
    int64_t divisor;     /* of an average; 0: the number of elements in the window */
    int exclude_padding; /* nonzero: padding does not count towards that number */
    int ceil_mode;       /* nonzero: a last window may reach past the padding */
} surd_pool_options;

/* The gradient goes to a window's first maximum. NaN propagates. */
SURD_API surd_value *surd_max_pool1d(surd_value *x, int64_t length,
                                     const surd_pool_options *options);
SURD_API surd_value *surd_max_pool2d(surd_value *x, int64_t height, int64_t width,
                                     const surd_pool_options *options);
SURD_API surd_value *surd_max_pool3d(surd_value *x, int64_t depth, int64_t height, int64_t width,
                                     const surd_pool_options *options);

SURD_API surd_value *surd_avg_pool1d(surd_value *x, int64_t length,
                                     const surd_pool_options *options);
SURD_API surd_value *surd_avg_pool2d(surd_value *x, int64_t height, int64_t width,
                                     const surd_pool_options *options);
SURD_API surd_value *surd_avg_pool3d(surd_value *x, int64_t depth, int64_t height, int64_t width,
                                     const surd_pool_options *options);

#endif
