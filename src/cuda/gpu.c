#include "cuda/gpu.h"

#include "cuda/backend.h"

#include <stdio.h>

enum { MOST_DEVICES = 64 };

static sd_gpu gpus[MOST_DEVICES];
static int gpu_count;
static sd_saved_error absence; /* why there is no device */
static atomic_bool is_in_use;

static surd_status describe(sd_gpu *gpu, int ordinal) {
    char model[128] = "";
    int major, minor;
    SD_TRY(SD_CU(cuDeviceGet, &gpu->handle, ordinal));
    SD_TRY(SD_CU(cuDeviceGetName, model, sizeof model - 1, gpu->handle));
    SD_TRY(SD_CU(cuDeviceTotalMem, &gpu->memory_bytes, gpu->handle));
    SD_TRY(SD_CU(cuDeviceGetAttribute, &major, SD_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                 gpu->handle));
    SD_TRY(SD_CU(cuDeviceGetAttribute, &minor, SD_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                 gpu->handle));
    gpu->ordinal = ordinal;
    gpu->architecture = 10 * major + minor;
    (void)snprintf(gpu->name, sizeof gpu->name, "cuda:%d", ordinal);
    (void)snprintf(gpu->description, sizeof gpu->description, "%s, sm_%d, %.1f GiB", model,
                   gpu->architecture, (double)gpu->memory_bytes / (1 << 30));
    gpu->base = (surd_device){gpu->name, gpu->description, &sd_cuda_backend};
    sd_mutex *locks[] = {&gpu->streams.lock, &gpu->staging.lock, &gpu->code.lock, &gpu->blas.lock,
                         &gpu->recorder.lock};
    for (size_t i = 0; i < SD_COUNT(locks); i++) *locks[i] = (sd_mutex)SD_MUTEX_INIT;
    return SURD_OK;
}

static surd_status find_devices(void) {
    int count, oldest = INT32_MAX;
    SD_TRY(sd_cuda_load_driver());
    SD_TRY(SD_CU(cuDeviceGetCount, &count));
    if (count == 0) return sd_fail(SURD_E_DEVICE, "the CUDA driver finds no device");
    if (count > MOST_DEVICES) count = MOST_DEVICES;
    for (int i = 0; i < count; i++) {
        SD_TRY(describe(&gpus[i], i));
        if (gpus[i].architecture < oldest) oldest = gpus[i].architecture;
    }
    SD_TRY(sd_cuda_load_nvrtc(oldest));
    gpu_count = count;
    return SURD_OK;
}

static void find_devices_quietly(void) {
    sd_saved_error before;
    sd_save_error(&before);
    if (find_devices() != SURD_OK) sd_save_error(&absence);
    sd_restore_error(&before);
}

surd_device *sd_cuda_device_at(size_t ordinal) {
    static sd_once once = SD_ONCE_INIT;
    sd_call_once(&once, find_devices_quietly);
    return ordinal < (size_t)gpu_count ? &gpus[ordinal].base : NULL;
}

const char *sd_cuda_library_at(size_t index) {
    sd_saved_error before;
    sd_save_error(&before);
    if (sd_cuda_device_at(0)) {
        sd_cuda_load_cublas();
        sd_cuda_load_nccl();
    }
    sd_restore_error(&before);
    return sd_cuda_loaded_library(index);
}

surd_status sd_cuda_open(size_t ordinal, surd_device **device) {
    surd_device *found = sd_cuda_device_at(ordinal);
    if (!gpu_count) return sd_fail(absence.status, "%s", absence.text);
    if (!found)
        return sd_fail(SURD_E_DEVICE, "the last CUDA device is %s", gpus[gpu_count - 1].name);
    SD_TRY(SD_WITHIN(sd_gpu_of(found), SURD_OK));
    *device = found;
    return SURD_OK;
}

bool sd_cuda_is_in_use(void) { return atomic_load(&is_in_use); }

static _Thread_local int depth, callers_capture_mode;

/* While anyone captures a graph, CUDA forbids allocating and waiting to threads that have not said
 * that they know what they are doing. */
static surd_status push(const sd_gpu *gpu) {
    SD_TRY(SD_CU(cuCtxPushCurrent, gpu->context));
    if (depth++ == 0) {
        callers_capture_mode = SD_CU_STREAM_CAPTURE_MODE_RELAXED;
        sd_cu.cuThreadExchangeStreamCaptureMode(&callers_capture_mode);
    }
    return SURD_OK;
}

surd_status sd_cuda_leave(surd_status status) {
    sd_cu_context popped;
    if (--depth == 0) sd_cu.cuThreadExchangeStreamCaptureMode(&callers_capture_mode);
    sd_cu.cuCtxPopCurrent(&popped);
    return status;
}

/* The primary context is the one that the CUDA runtime uses, so memory and streams are shared. */
static surd_status open_context(sd_gpu *gpu) {
    if (!gpu->context) {
        sd_cu_context context;
        SD_TRY(SD_CU(cuDevicePrimaryCtxRetain, &context, gpu->handle));
        gpu->context = context;
    }
    SD_TRY(push(gpu));
    SD_TRY(sd_cuda_leave(SD_CU(cuStreamCreate, &gpu->chores, SD_CU_STREAM_NON_BLOCKING)));
    atomic_store(&gpu->is_open, true);
    atomic_store(&is_in_use, true);
    return SURD_OK;
}

surd_status sd_cuda_enter(sd_gpu *gpu) {
    static sd_mutex opening = SD_MUTEX_INIT;
    if (!atomic_load(&gpu->is_open)) {
        sd_lock(&opening);
        surd_status status = atomic_load(&gpu->is_open) ? SURD_OK : open_context(gpu);
        sd_unlock(&opening);
        SD_TRY(status);
    }
    return push(gpu);
}
