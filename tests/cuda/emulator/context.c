/* Devices and their primary contexts. */
#include "driver.h"

enum { MAX_CONTEXT_DEPTH = 16 };

bool initialized;
int architecture;
size_t memory_limit;

static int device_count;
static struct CUctx_st contexts[MAX_DEVICES];
static _Thread_local sd_cu_context stack[MAX_CONTEXT_DEPTH];
static _Thread_local int depth;

sd_cu_context emu_current_context(void) { return depth ? stack[depth - 1] : NULL; }

CUresult check_context(sd_cu_context context) {
    for (int i = 0; i < device_count; i++)
        if (context == &contexts[i] && context->retained) return CUDA_SUCCESS;
    return emu_fault(CUDA_ERROR_INVALID_CONTEXT, "%p is not a context", (void *)context);
}

static CUresult check_device(int device) {
    return device >= 0 && device < device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

int cuDriverGetVersion(int *version) {
    ENTER(cuDriverGetVersion, NEEDS_NOTHING);
    *version = (int)emu_setting("SURD_EMULATOR_DRIVER", 13000);
    return CUDA_SUCCESS;
}

int cuInit(unsigned flags) {
    ENTER(cuInit, NEEDS_NOTHING);
    if (flags) return emu_fault(CUDA_ERROR_INVALID_VALUE, "cuInit takes no flags");
    if (initialized) return CUDA_SUCCESS;
    device_count = (int)emu_setting("SURD_EMULATOR_DEVICES", 1);
    emu_require(device_count <= MAX_DEVICES, "SURD_EMULATOR_DEVICES");
    architecture = (int)emu_setting("SURD_EMULATOR_ARCH", 90);
    memory_limit = (size_t)emu_setting("SURD_EMULATOR_MEMORY", 8L << 30);
    initialized = device_count > 0;
    return initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

int cuGetErrorString(int error, const char **text) {
    ENTER(cuGetErrorString, NEEDS_NOTHING);
    switch (error) {
    /* The driver's own words, for the errors that users meet. */
    case CUDA_ERROR_OUT_OF_MEMORY: *text = "out of memory"; break;
    case CUDA_ERROR_NO_DEVICE: *text = "no CUDA-capable device is detected"; break;
    default: *text = NULL;
    }
#define NAME(name, value)                                                                          \
    if (!*text && error == (value)) *text = #name;
    EMU_DRIVER_RESULTS(NAME)
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

int cuDeviceGetCount(int *count) {
    ENTER(cuDeviceGetCount, NEEDS_INIT);
    *count = device_count;
    return CUDA_SUCCESS;
}

int cuDeviceGet(int *device, int ordinal) {
    ENTER(cuDeviceGet, NEEDS_INIT);
    TRY(check_device(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

int cuDeviceGetName(char *name, int length, int device) {
    ENTER(cuDeviceGetName, NEEDS_INIT);
    TRY(check_device(device));
    snprintf(name, (size_t)length, "Emulated GPU");
    return CUDA_SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    ENTER(cuDeviceGetAttribute, NEEDS_INIT);
    TRY(check_device(device));
    switch (attribute) {
    case SD_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = architecture / 10; break;
    case SD_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = architecture % 10; break;
    default: return emu_fault(CUDA_ERROR_INVALID_VALUE, "attribute %d is not emulated", attribute);
    }
    return CUDA_SUCCESS;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    ENTER(cuDeviceTotalMem, NEEDS_INIT);
    TRY(check_device(device));
    *bytes = memory_limit;
    return CUDA_SUCCESS;
}

int cuDevicePrimaryCtxRetain(sd_cu_context *context, int device) {
    ENTER(cuDevicePrimaryCtxRetain, NEEDS_INIT);
    TRY(check_device(device));
    *context = &contexts[device];
    contexts[device].device = device;
    contexts[device].retained = true;
    return CUDA_SUCCESS;
}

int cuCtxPushCurrent_v2(sd_cu_context context) {
    ENTER(cuCtxPushCurrent, NEEDS_INIT);
    TRY(check_context(context));
    if (depth == MAX_CONTEXT_DEPTH)
        return emu_fault(CUDA_ERROR_OUT_OF_MEMORY, "contexts are pushed and not popped");
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

int cuCtxPopCurrent_v2(sd_cu_context *context) {
    ENTER(cuCtxPopCurrent, NEEDS_INIT);
    if (depth == 0) return emu_fault(CUDA_ERROR_INVALID_CONTEXT, "there is no context to pop");
    if (context) *context = emu_current_context();
    depth--;
    return CUDA_SUCCESS;
}
