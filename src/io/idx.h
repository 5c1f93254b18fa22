/* The IDX format, in which MNIST and its kin come. */
#ifndef SD_IO_IDX_H
#define SD_IO_IDX_H

#include "io/stored.h"

/* The array must take up all of the source. */
surd_status sd_idx_read(sd_byte_source *source, surd_tensor **tensor);

#endif
