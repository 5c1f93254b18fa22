/* Streams, and the order of the work on them.
 *
 * Each stream has an event that follows the last work that surd put on it. Whatever must come after
 * all queued work waits for those events. Synchronising the context would be simpler, but breaks
 * any graph that another thread is capturing. */
#ifndef SD_CUDA_STREAM_H
#define SD_CUDA_STREAM_H

#include "cuda/gpu.h"

/* One call's turn on a stream. */
typedef struct {
    sd_gpu *gpu;
    struct sd_cuda_stream *stream; /* NULL if the call is to block */
    sd_cu_stream handle;
    bool is_capturing; /* the work goes into the caller's graph, and does not run now */
} sd_cuda_queue;

/* Enters the context. Unless this fails, sd_cuda_end must follow, with the status of the work. */
surd_status sd_cuda_begin(sd_gpu *gpu, surd_stream *stream, sd_cuda_queue *queue);
surd_status sd_cuda_end(const sd_cuda_queue *queue, surd_status status);
/* Has the queue wait for a run's previous launch, which used the same workspace. */
surd_status sd_cuda_follow(const sd_cuda_queue *queue, sd_history *history);

/* For sd_backend. */
surd_status sd_cuda_open_stream(surd_device *device, void *const *handle, surd_stream **stream);
void sd_cuda_close_stream(surd_stream *stream);
surd_status sd_cuda_wait(surd_stream *stream, surd_stream *other);
surd_status sd_cuda_synchronize(surd_stream *stream);
void sd_cuda_settle(surd_device *device);

#endif
