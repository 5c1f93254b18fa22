/* NVIDIA GPUs as a back end. */
#ifndef SD_CUDA_BACKEND_H
#define SD_CUDA_BACKEND_H

#include "plan/backend.h"

/* The first call of any of these three loads the driver. The error says what is missing. */
surd_status sd_cuda_open(size_t ordinal, surd_device **device);
/* These give NULL past the last, and report no error. */
surd_device *sd_cuda_device_at(size_t ordinal);
const char *sd_cuda_library_at(size_t index);

/* Whether only a GPU can reach the address. This loads nothing: it is false until one is in use. */
bool sd_cuda_holds(const void *address);

#endif
