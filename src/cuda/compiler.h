/* From CUDA source to a loaded module, through NVRTC or the cache on disk. */
#ifndef SD_CUDA_COMPILER_H
#define SD_CUDA_COMPILER_H

#include "cuda/gpu.h"

/* Within the context. */
surd_status sd_cuda_build(const sd_gpu *gpu, const char *source, sd_cu_module *module);

#endif
