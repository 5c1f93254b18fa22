/* Timing a GPU's work with events. For sd_backend. */
#ifndef SD_CUDA_TIMING_H
#define SD_CUDA_TIMING_H

#include "plan/backend.h"

surd_status sd_cuda_time(const sd_executable *executable, const sd_launch *launch, int64_t *ends);
/* The rate of a large product in cuBLAS. */
surd_status sd_cuda_peak(const surd_options *options, surd_dtype dtype, double *flops_per_second);
/* The rate of a copy. */
surd_status sd_cuda_bandwidth(const surd_options *options, size_t bytes, double *bytes_per_second);

#endif
