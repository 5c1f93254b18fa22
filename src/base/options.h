/* Option structs, which start with their own size so that they can grow. */
#ifndef SD_BASE_OPTIONS_H
#define SD_BASE_OPTIONS_H

#include "base/error.h"

/* Fills `options`, of `size` bytes, from the caller's struct, which may be NULL. Fields that the
 * caller's version lacks are zero; fields that ours lacks have to be. */
surd_status sd_read_options(const char *call, const void *given, void *options, size_t size);

#endif
