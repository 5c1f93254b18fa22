#ifndef SD_CPU_CACHE_H
#define SD_CPU_CACHE_H

#include <stddef.h>

/* The size of the largest cache that one core can use, or a common size if that is unknown. */
size_t sd_last_level_cache_bytes(void);

#endif
