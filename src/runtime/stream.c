/* Streams. One on the CPU is only a name, since its work is done at once. */
#include "runtime/runtime.h"

static bool has_queue(const surd_stream *stream) { return stream && !sd_is_host(stream->device); }

static surd_status open_stream(const char *call, surd_device *device, void *const *handle,
                               surd_stream **stream) {
    if (!stream) return sd_fail(SURD_E_ARGUMENT, "%s: the result is NULL", call);
    *stream = NULL;
    if (!sd_is_host(device)) {
        surd_status status = device->backend->open_stream(device, handle, stream);
        return status == SURD_OK ? SURD_OK : sd_fail(status, "%s: %s", call, surd_last_error());
    }
    if (handle && *handle)
        return sd_fail(SURD_E_DEVICE, "%s: a cudaStream_t needs a CUDA device, not %s", call,
                       device->name);
    *stream = sd_calloc(1, sizeof **stream);
    if (!*stream) return SURD_E_MEMORY;
    (*stream)->device = device;
    return SURD_OK;
}

surd_status surd_stream_new(surd_device *device, surd_stream **stream) {
    return open_stream("stream_new", sd_device(device), NULL, stream);
}

surd_status surd_stream_wrap(surd_device *device, void *handle, surd_stream **stream) {
    return open_stream("stream_wrap", sd_device(device), &handle, stream);
}

void *surd_stream_handle(const surd_stream *stream) { return stream ? stream->handle : NULL; }

surd_status surd_stream_wait(surd_stream *stream, surd_stream *other) {
    if (!has_queue(other) || stream == other) return SURD_OK;
    if (!has_queue(stream)) return surd_stream_synchronize(other);
    return stream->device->backend->wait(stream, other);
}

surd_status surd_stream_synchronize(surd_stream *stream) {
    return has_queue(stream) ? stream->device->backend->synchronize(stream) : SURD_OK;
}

void surd_stream_free(surd_stream *stream) {
    if (has_queue(stream))
        stream->device->backend->close_stream(stream);
    else
        sd_free(stream);
}
