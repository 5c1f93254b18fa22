/* Devices and streams. */
#include "cpu/backend.h"
#include "runtime/runtime.h"

#include <string.h>

static surd_device cpu = {"cpu", &sd_cpu_backend};

surd_device *sd_device(surd_device *device) { return device ? device : &cpu; }

static bool names_cuda(const char *name) {
    if (strncmp(name, "cuda", strlen("cuda")) != 0) return false;
    const char *rest = name + strlen("cuda");
    return !*rest || (*rest == ':' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

surd_status surd_device_find(const char *name, surd_device **device) {
    if (!name || !device) return sd_fail(SURD_E_ARGUMENT, "device_find: an argument is NULL");
    *device = NULL;
    if (names_cuda(name))
        return sd_fail(SURD_E_DEVICE, "cannot use %.32s: this build has no CUDA back end", name);
    if (strcmp(name, cpu.name) != 0)
        return sd_fail(SURD_E_NAME, "unknown device '%.32s'; expected cpu, cuda or cuda:N", name);
    *device = &cpu;
    return SURD_OK;
}

surd_device *surd_device_at(size_t index) { return index == 0 ? &cpu : NULL; }

const char *surd_device_name(const surd_device *device) { return (device ? device : &cpu)->name; }

surd_status surd_stream_new(surd_device *device, surd_stream **stream) {
    if (!stream) return sd_fail(SURD_E_ARGUMENT, "stream_new: the result is NULL");
    *stream = sd_calloc(1, sizeof **stream);
    if (!*stream) return SURD_E_MEMORY;
    (*stream)->device = sd_device(device);
    return SURD_OK;
}

surd_status surd_stream_synchronize(surd_stream *stream) {
    if (!stream || !stream->device->backend->synchronize) return SURD_OK;
    return stream->device->backend->synchronize(stream);
}

void surd_stream_free(surd_stream *stream) { sd_free(stream); }
