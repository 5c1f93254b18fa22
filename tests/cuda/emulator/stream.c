/* Streams and events. Work runs as late as CUDA allows: when the host waits for it, or for work
 * that has to follow it. So whatever lacks a wait happens in the wrong order. */
#define _POSIX_C_SOURCE 200809L
#include "driver.h"

#include <string.h>
#include <time.h>

/* The first `count` operations of a stream. */
typedef struct {
    sd_cu_stream stream;
    long count;
} milestone;

struct CUevent_st {
    object base;
    milestone after;
    bool captured, timed;
    double milliseconds; /* when its stream got to it, if it is timed */
};

sd_cu_context working_context;

void append(queue *q, action run, const void *payload, size_t bytes) {
    operation *o = emu_zeros(sizeof *o + bytes);
    o->run = run;
    o->bytes = bytes;
    memcpy(o->payload, payload, bytes);
    *(q->first ? &q->last->next : &q->first) = o;
    q->last = o;
}

static operation *take(queue *q) {
    operation *o = q->first;
    q->first = o->next;
    return o;
}

void clear(queue *q) {
    while (q->first) free(take(q));
}

static CUresult reach(const void *payload) {
    milestone m = *(const milestone *)payload;
    sd_cu_context context = m.stream->base.context;
    while (m.stream->done < m.count) {
        operation *o = take(&m.stream->pending);
        working_context = context;
        if (!context->error) context->error = o->run(o->payload);
        working_context = NULL;
        free(o);
        m.stream->done++;
        emu_counts[QUEUED_OPERATIONS]--;
    }
    return context->error;
}

static void push(sd_cu_stream stream, action run, const void *payload, size_t bytes) {
    append(&stream->pending, run, payload, bytes);
    stream->queued++;
    emu_counts[QUEUED_OPERATIONS]++;
}

static void follow(sd_cu_stream stream, milestone m) {
    if (m.stream != stream && m.stream->done < m.count) push(stream, reach, &m, sizeof m);
}

static milestone so_far(sd_cu_stream stream) { return (milestone){stream, stream->queued}; }

static sd_cu_stream new_stream(bool blocking) {
    sd_cu_stream stream = new_object(STREAMS, sizeof *stream);
    stream->blocking = blocking;
    return stream;
}

CUresult find_stream(sd_cu_stream *stream) {
    static _Thread_local sd_cu_stream per_thread[MAX_DEVICES];
    uintptr_t handle = (uintptr_t)*stream;
    if (handle > EMU_PER_THREAD_STREAM) return check_object(*stream, STREAMS);
    sd_cu_context context = emu_current_context();
    if (!context) return emu_fault(CUDA_ERROR_INVALID_CONTEXT, "a default stream of no context");
    bool legacy = handle != EMU_PER_THREAD_STREAM;
    sd_cu_stream *special = legacy ? &context->legacy : &per_thread[context->device];
    if (!*special) {
        *special = new_stream(true);
        (*special)->legacy = legacy;
        emu_counts[STREAMS]--; /* nobody has to destroy it */
    }
    *stream = *special;
    return CUDA_SUCCESS;
}

/* The legacy stream and the blocking streams of its context wait for each other. */
static CUresult add_implicit_waits(sd_cu_stream stream) {
    sd_cu_context context = stream->base.context;
    if (!stream->legacy) {
        if (stream->blocking && context->legacy) follow(stream, so_far(context->legacy));
        return CUDA_SUCCESS;
    }
    for (object *o = newest_objects[STREAMS]; o; o = o->older) {
        sd_cu_stream other = (sd_cu_stream)o;
        if (o->context != context || !other->blocking) continue;
        if (other->capture.status)
            return spoil_capture(other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                                 "a use of the legacy stream");
        follow(stream, so_far(other));
    }
    return CUDA_SUCCESS;
}

CUresult emu_enqueue(sd_cu_stream stream, action run, const void *payload, size_t bytes) {
    TRY(find_stream(&stream));
    if (stream->base.context != emu_current_context())
        return emu_fault(CUDA_ERROR_INVALID_HANDLE, "work for a stream of another context");
    if (stream->capture.status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (stream->capture.status) {
        append(&stream->capture.operations, run, payload, bytes);
        return CUDA_SUCCESS;
    }
    TRY(add_implicit_waits(stream));
    push(stream, run, payload, bytes);
    return CUDA_SUCCESS;
}

CUresult synchronize(sd_cu_stream stream) {
    TRY(find_stream(&stream));
    if (stream->capture.status)
        return spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a wait by the host");
    if (stream->legacy) TRY(add_implicit_waits(stream));
    milestone all = so_far(stream);
    return reach(&all);
}

int cuStreamCreate(sd_cu_stream *stream, unsigned flags) {
    ENTER(cuStreamCreate, NEEDS_CONTEXT);
    if (flags > SD_CU_STREAM_NON_BLOCKING)
        return emu_fault(CUDA_ERROR_INVALID_VALUE, "cuStreamCreate with flags %x", flags);
    *stream = new_stream(!flags);
    return CUDA_SUCCESS;
}

/* Its work stays queued. */
int cuStreamDestroy_v2(sd_cu_stream stream) {
    ENTER(cuStreamDestroy, NEEDS_INIT);
    if ((uintptr_t)stream <= EMU_PER_THREAD_STREAM)
        return emu_fault(CUDA_ERROR_INVALID_HANDLE, "cuStreamDestroy of a default stream");
    TRY(destroy_object(stream, STREAMS));
    clear(&stream->capture.operations);
    stream->capture.status = SD_CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

int cuStreamGetCtx(sd_cu_stream stream, sd_cu_context *context) {
    ENTER(cuStreamGetCtx, NEEDS_INIT);
    TRY(find_stream(&stream));
    *context = stream->base.context;
    return CUDA_SUCCESS;
}

int cuStreamSynchronize(sd_cu_stream stream) {
    ENTER(cuStreamSynchronize, NEEDS_INIT);
    TRY(emu_check_unsafe_call("cuStreamSynchronize"));
    return synchronize(stream);
}

int cuStreamWaitEvent(sd_cu_stream stream, sd_cu_event event, unsigned flags) {
    ENTER(cuStreamWaitEvent, NEEDS_INIT);
    TRY(find_stream(&stream));
    TRY(check_object(event, EVENTS));
    if (flags) return emu_fault(CUDA_ERROR_INVALID_VALUE, "cuStreamWaitEvent with flags");
    if (!event->after.stream) return CUDA_SUCCESS;
    if (event->captured) {
        if (event->after.stream == stream && stream->capture.status) return CUDA_SUCCESS;
        return emu_fault(CUDA_ERROR_CAPTURED_EVENT, "a wait for an event from within a capture");
    }
    if (stream->capture.status)
        return spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                             "a wait for work from outside");
    TRY(add_implicit_waits(stream));
    follow(stream, event->after);
    return CUDA_SUCCESS;
}

int cuEventCreate(sd_cu_event *event, unsigned flags) {
    ENTER(cuEventCreate, NEEDS_CONTEXT);
    if (flags & ~(unsigned)SD_CU_EVENT_DISABLE_TIMING)
        return emu_fault(CUDA_ERROR_INVALID_VALUE, "cuEventCreate with flags %x", flags);
    *event = new_object(EVENTS, sizeof **event);
    (*event)->timed = !flags;
    return CUDA_SUCCESS;
}

int cuEventDestroy_v2(sd_cu_event event) {
    ENTER(cuEventDestroy, NEEDS_INIT);
    return destroy_object(event, EVENTS);
}

static CUresult stamp(const void *payload) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    (*(const sd_cu_event *)payload)->milliseconds =
        (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
    return CUDA_SUCCESS;
}

int cuEventRecord(sd_cu_event event, sd_cu_stream stream) {
    ENTER(cuEventRecord, NEEDS_INIT);
    TRY(find_stream(&stream));
    TRY(check_object(event, EVENTS));
    if (event->base.context != stream->base.context)
        return emu_fault(CUDA_ERROR_INVALID_HANDLE, "an event recorded on another context");
    TRY(stream->base.context->error);
    if (!stream->capture.status) TRY(add_implicit_waits(stream));
    if (event->timed && !stream->capture.status) push(stream, stamp, &event, sizeof(sd_cu_event));
    event->after = so_far(stream);
    event->captured = stream->capture.status != 0;
    return CUDA_SUCCESS;
}

int cuEventSynchronize(sd_cu_event event) {
    ENTER(cuEventSynchronize, NEEDS_INIT);
    TRY(check_object(event, EVENTS));
    TRY(emu_check_unsafe_call("cuEventSynchronize"));
    if (event->captured)
        return spoil_capture(event->after.stream, CUDA_ERROR_CAPTURED_EVENT,
                             "the host's wait for an event recorded");
    return event->after.stream ? reach(&event->after) : CUDA_SUCCESS;
}

static CUresult check_time(sd_cu_event event) {
    TRY(check_object(event, EVENTS));
    if (!event->timed || !event->after.stream || event->captured)
        return emu_fault(CUDA_ERROR_INVALID_HANDLE, "the time of an event that has none");
    if (event->after.stream->done < event->after.count)
        return emu_fault(CUDA_ERROR_NOT_READY, "the time of an event that nobody waited for");
    return CUDA_SUCCESS;
}

int cuEventElapsedTime(float *milliseconds, sd_cu_event start, sd_cu_event end) {
    ENTER(cuEventElapsedTime, NEEDS_INIT);
    TRY(check_time(start));
    TRY(check_time(end));
    *milliseconds = (float)(end->milliseconds - start->milliseconds);
    return CUDA_SUCCESS;
}
