/* Compiled code, kept between processes. Whatever goes wrong here only costs a compilation, so
 * nothing is reported. */
#ifndef SD_CUDA_DISK_CACHE_H
#define SD_CUDA_DISK_CACHE_H

#include <stddef.h>

/* A cubin, or PTX with its final zero. `data` is for sd_free. */
typedef struct {
    char *data;
    size_t bytes;
} sd_cuda_image;

/* `key` is all that decides the image. The data is NULL if there is no sound entry for it. */
sd_cuda_image sd_cuda_cache_read(const char *key);
void sd_cuda_cache_write(const char *key, const sd_cuda_image *image);

#endif
