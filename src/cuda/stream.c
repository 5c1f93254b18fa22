#include "cuda/stream.h"

typedef struct sd_cuda_stream {
    surd_stream base;
    bool is_ours;
    uint64_t serial; /* from 1; unlike an address, it is never used again */
    sd_cu_event latest;
    struct sd_cuda_stream *next;
} cuda_stream;

enum { EVERY_STREAM = 0 };

/* Has `waiter` wait for one stream's work, or all. A stream that is gone has finished. Gives the
 * driver's result. */
static int wait_for(sd_gpu *gpu, sd_cu_stream waiter, uint64_t serial) {
    int result = SD_CUDA_SUCCESS;
    sd_lock(&gpu->streams.lock);
    for (cuda_stream *s = gpu->streams.first; s && result == SD_CUDA_SUCCESS; s = s->next)
        if (serial == EVERY_STREAM || serial == s->serial)
            result = sd_cu.cuStreamWaitEvent(waiter, s->latest, 0);
    sd_unlock(&gpu->streams.lock);
    return result;
}

static int block_for(sd_gpu *gpu, uint64_t serial) {
    int result = wait_for(gpu, gpu->chores, serial);
    return result == SD_CUDA_SUCCESS ? sd_cu.cuStreamSynchronize(gpu->chores) : result;
}

/* A failure here means that the context is lost, and then nothing is running. */
void sd_cuda_settle(surd_device *device) {
    if (sd_cuda_enter(sd_gpu_of(device)) != SURD_OK) return;
    block_for(sd_gpu_of(device), EVERY_STREAM);
    sd_cuda_leave(SURD_OK);
}

static surd_status join(sd_cuda_queue *queue) {
    int capture;
    SD_TRY(SD_CU(cuStreamIsCapturing, queue->handle, &capture));
    queue->is_capturing = capture != SD_CU_STREAM_CAPTURE_STATUS_NONE;
    if (queue->stream) return SURD_OK;
    return sd_cuda_check("cuStreamWaitEvent", wait_for(queue->gpu, queue->handle, EVERY_STREAM));
}

surd_status sd_cuda_begin(sd_gpu *gpu, surd_stream *stream, sd_cuda_queue *queue) {
    *queue = (sd_cuda_queue){gpu, (cuda_stream *)stream, stream ? stream->handle : NULL, false};
    SD_TRY(sd_cuda_enter(gpu));
    surd_status status = join(queue);
    return status == SURD_OK ? SURD_OK : sd_cuda_leave(status);
}

/* Work that failed half way has still queued its first half. */
surd_status sd_cuda_end(const sd_cuda_queue *queue, surd_status status) {
    int result = SD_CUDA_SUCCESS;
    if (!queue->stream)
        result = sd_cu.cuStreamSynchronize(queue->handle);
    else if (!queue->is_capturing)
        result = sd_cu.cuEventRecord(queue->stream->latest, queue->handle);
    if (status == SURD_OK)
        status = sd_cuda_check(queue->stream ? "cuEventRecord" : "cuStreamSynchronize", result);
    return sd_cuda_leave(status);
}

surd_status sd_cuda_follow(const sd_cuda_queue *queue, sd_history *history) {
    uint64_t serial = queue->stream && !queue->is_capturing ? queue->stream->serial : 0;
    if (queue->stream && history->stream && history->stream != serial) {
        /* A graph that is being captured cannot wait for work outside it. */
        int result = queue->is_capturing ? block_for(queue->gpu, history->stream)
                                         : wait_for(queue->gpu, queue->handle, history->stream);
        SD_TRY(sd_cuda_check("cuStreamWaitEvent", result));
    }
    history->stream = serial;
    return SURD_OK;
}

static surd_status adopt(const sd_gpu *gpu, sd_cu_stream handle) {
    sd_cu_context context;
    SD_TRY(SD_CU(cuStreamGetCtx, handle, &context));
    if (context == gpu->context) return SURD_OK;
    return sd_fail(SURD_E_DEVICE, "the stream is not on %s, or not in its primary context",
                   gpu->name);
}

static surd_status start(sd_gpu *gpu, cuda_stream *s) {
    sd_cu_stream handle = s->base.handle;
    SD_TRY(s->is_ours ? SD_CU(cuStreamCreate, &handle, SD_CU_STREAM_NON_BLOCKING)
                      : adopt(gpu, handle));
    s->base.handle = handle;
    surd_status status = SD_CU(cuEventCreate, &s->latest, SD_CU_EVENT_DISABLE_TIMING);
    if (status != SURD_OK && s->is_ours) sd_cu.cuStreamDestroy(handle);
    return status;
}

surd_status sd_cuda_open_stream(surd_device *device, void *const *handle, surd_stream **stream) {
    sd_gpu *gpu = sd_gpu_of(device);
    cuda_stream *s = sd_calloc(1, sizeof *s);
    if (!s) return SURD_E_MEMORY;
    *s = (cuda_stream){.base = {device, handle ? *handle : NULL}, .is_ours = !handle};
    if (SD_WITHIN(gpu, start(gpu, s)) != SURD_OK) {
        sd_free(s);
        return sd_failure();
    }
    sd_lock(&gpu->streams.lock);
    s->serial = ++gpu->streams.opened;
    s->next = gpu->streams.first;
    gpu->streams.first = s;
    sd_unlock(&gpu->streams.lock);
    *stream = &s->base;
    return SURD_OK;
}

/* The caller's stream is not touched, since they may have destroyed it. */
void sd_cuda_close_stream(surd_stream *stream) {
    sd_gpu *gpu = sd_gpu_of(stream->device);
    cuda_stream *s = (cuda_stream *)stream, **link = &gpu->streams.first;
    bool entered = sd_cuda_enter(gpu) == SURD_OK;
    if (entered) sd_cu.cuEventSynchronize(s->latest);
    sd_lock(&gpu->streams.lock);
    while (*link != s) link = &(*link)->next;
    *link = s->next;
    sd_unlock(&gpu->streams.lock);
    if (entered) {
        sd_cu.cuEventDestroy(s->latest);
        if (s->is_ours) sd_cu.cuStreamDestroy(stream->handle);
        sd_cuda_leave(SURD_OK);
    }
    sd_free(s);
}

/* A new event, since the wait covers the caller's own work too, and may be part of a capture. */
static surd_status signal_from(const surd_stream *other, surd_stream *stream) {
    sd_cu_event event;
    SD_TRY(SD_CU(cuEventCreate, &event, SD_CU_EVENT_DISABLE_TIMING));
    surd_status status = SD_CU(cuEventRecord, event, other->handle);
    if (status == SURD_OK)
        status = SD_WITHIN(sd_gpu_of(stream->device),
                           SD_CU(cuStreamWaitEvent, stream->handle, event, 0));
    sd_cu.cuEventDestroy(event);
    return status;
}

surd_status sd_cuda_wait(surd_stream *stream, surd_stream *other) {
    return SD_WITHIN(sd_gpu_of(other->device), signal_from(other, stream));
}

surd_status sd_cuda_synchronize(surd_stream *stream) {
    sd_cuda_queue queue;
    SD_TRY(sd_cuda_begin(sd_gpu_of(stream->device), stream, &queue));
    if (queue.is_capturing)
        return sd_cuda_leave(sd_fail(SURD_E_ARGUMENT, "a stream that is capturing a CUDA graph "
                                                      "cannot be waited for"));
    return sd_cuda_leave(SD_CU(cuStreamSynchronize, queue.handle));
}
