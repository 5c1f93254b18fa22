/* A CUDA device, and how a thread gets to work on it. */
#ifndef SD_CUDA_GPU_H
#define SD_CUDA_GPU_H

#include "cuda/libraries.h"
#include "plan/backend.h"
#include "system/threads.h"

#include <stdatomic.h>

enum { SD_CUDA_STAGES = 4 };

/* Pinned memory that data passes through, and the last transfer that used it. */
typedef struct {
    void *memory;
    sd_cu_event used;
} sd_cuda_stage;

/* Each part has a lock, which guards the rest of it. */
typedef struct {
    surd_device base;
    char name[24], description[192];
    int ordinal, handle;
    int architecture; /* as in 90 for sm_90 */
    size_t memory_bytes;

    /* The context takes time and memory, so it waits for the first use. */
    atomic_bool is_open;
    sd_cu_context context;
    sd_cu_stream chores; /* for surd's own blocking work, apart from any stream of the caller's */

    struct {
        sd_mutex lock;
        struct sd_cuda_stream *first;
        uint64_t opened;
    } streams;
    struct {
        sd_mutex lock;
        sd_cuda_stage stages[SD_CUDA_STAGES];
        size_t turn;
    } staging;
    struct {
        sd_mutex lock;
        struct sd_cuda_code *first; /* the most recently used */
    } code;
    struct {
        sd_mutex lock;
        sd_cublas_handle handle;
    } blas;
    struct {
        sd_mutex lock;
        sd_cu_stream stream;
    } recorder;
} sd_gpu;

extern const sd_backend sd_cuda_backend;

static inline sd_gpu *sd_gpu_of(surd_device *device) { return (sd_gpu *)device; }

/* Whether any device has been opened. */
bool sd_cuda_is_in_use(void);

/* Makes the device's context current until sd_cuda_leave, which gives back `status`. Pairs nest. */
surd_status sd_cuda_enter(sd_gpu *gpu);
surd_status sd_cuda_leave(surd_status status);
/* The status of `call`, made within the device's context. */
#define SD_WITHIN(gpu, call) (sd_cuda_enter(gpu) == SURD_OK ? sd_cuda_leave(call) : sd_failure())

#endif
