/* A plan made ready for a GPU: its kernels loaded, its dots planned and its constants uploaded. */
#ifndef SD_CUDA_EXECUTABLE_H
#define SD_CUDA_EXECUTABLE_H

#include "cuda/blas.h"
#include "cuda/code_cache.h"
#include "cuda/emit/emit.h"

typedef struct {
    sd_executable base;
    sd_gpu *gpu;
    surd_group *group;
    sd_plan *plan;        /* with its dots' operands packed; those copies start the scratch */
    size_t given_buffers; /* how many of its buffers a launch locates */
    bool tf32, is_worth_replaying;
    sd_cuda_module module;
    sd_cuda_code *code;
    sd_arena arena;
    sd_cu_function *kernels;
    sd_blas_gemm **gemms; /* by step; NULL for one that has kernels */
    size_t *part_starts;  /* its first step in `plan` for each part, and then their number */
    void **constants;     /* by buffer */
    void *constants_block;
} sd_cuda_executable;

/* These queue every step, or those of one part, within the context. */
surd_status sd_cuda_issue(const sd_cuda_executable *e, const sd_launch *launch,
                          sd_cu_stream stream);
surd_status sd_cuda_issue_part(const sd_cuda_executable *e, size_t part, const sd_launch *launch,
                               sd_cu_stream stream);

/* For sd_backend. */
surd_status sd_cuda_prepare(surd_device *device, const sd_plan *plan, const surd_options *options,
                            sd_executable **executable);
void sd_cuda_discard(sd_executable *executable);

#endif
