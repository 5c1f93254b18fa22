/* NVIDIA GPUs as a back end. The first call of any of these loads the driver. */
#ifndef SD_CUDA_BACKEND_H
#define SD_CUDA_BACKEND_H

#include "plan/backend.h"

/* The error says what is missing. */
surd_status sd_cuda_open(size_t ordinal, surd_device **device);
/* These give NULL past the last, and report no error. */
surd_device *sd_cuda_device_at(size_t ordinal);
const char *sd_cuda_library_at(size_t index);

#endif
