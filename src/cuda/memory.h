/* Device memory, and moving data to and from it. */
#ifndef SD_CUDA_MEMORY_H
#define SD_CUDA_MEMORY_H

#include "cuda/gpu.h"

/* Queues a copy, within the context. `from` has been read on return. */
surd_status sd_cuda_upload(sd_gpu *gpu, sd_cu_stream stream, void *to, const void *from,
                           size_t bytes);

/* For sd_backend. */
surd_status sd_cuda_allocate(surd_device *device, size_t bytes, bool zeroed, void **block,
                             void **data);
void sd_cuda_release(surd_device *device, void *block);
surd_status sd_cuda_check_address(surd_device *device, const void *address);
surd_status sd_cuda_transfer(const sd_elements *to, const sd_elements *from, surd_stream *stream);

#endif
