/* What the processor does at best, measured with the kernels in use. For sd_backend. */
#ifndef SD_CPU_LIMITS_H
#define SD_CPU_LIMITS_H

#include "plan/backend.h"

surd_status sd_cpu_peak(const surd_options *options, surd_dtype dtype, double *flops_per_second);
surd_status sd_cpu_bandwidth(const surd_options *options, size_t bytes, double *bytes_per_second);

#endif
