/* The modules loaded on a device. Plans with the same source share one, and some that no plan uses
 * are kept in case it comes back. */
#ifndef SD_CUDA_CODE_CACHE_H
#define SD_CUDA_CODE_CACHE_H

#include "cuda/gpu.h"

enum { SD_CUDA_IDLE_MODULES = 32 };

typedef struct sd_cuda_code {
    sd_cu_module module;
    char *source;
    uint64_t hash;
    size_t users;
    struct sd_cuda_code *next;
} sd_cuda_code;

/* Both are called within the context. Work that is still queued does not stop a release. */
surd_status sd_cuda_code_acquire(sd_gpu *gpu, const char *source, sd_cuda_code **code);
void sd_cuda_code_release(sd_gpu *gpu, sd_cuda_code *code);

#endif
