/* A run that repeats with the same addresses is recorded as a CUDA graph, and then costs the host
 * one call. */
#ifndef SD_CUDA_REPLAY_H
#define SD_CUDA_REPLAY_H

#include "cuda/executable.h"

/* Notes the launch in its history, within the context. NULL, which is no error, if it is to be
 * issued step by step. */
sd_cu_graph_exec sd_cuda_recording(const sd_cuda_executable *e, const sd_launch *launch);

/* For sd_backend. */
void sd_cuda_forget(surd_device *device, sd_history *history);

#endif
