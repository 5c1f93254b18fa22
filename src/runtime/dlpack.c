#include "base/dtype.h"
#include "base/memory.h"
#include "runtime/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <surd/dlpack.h>

/* DLPack's ABI, declared here so that the core builds without its header. The tests use that. */
enum { kDLCPU = 1, kDLCUDA = 2, kDLCUDAHost = 3, kDLCUDAManaged = 13 };
enum { kDLInt = 0, kDLUInt = 1, kDLFloat = 2, kDLBfloat = 4, kDLBool = 6 };

typedef struct {
    int32_t device_type, device_id;
} DLDevice;

typedef struct {
    uint8_t code, bits;
    uint16_t lanes;
} DLDataType;

typedef struct {
    void *data;
    DLDevice device;
    int32_t ndim;
    DLDataType dtype;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} DLTensor;

typedef struct DLManagedTensor {
    DLTensor dl_tensor;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensor *self);
} DLManagedTensor;

enum { MAJOR_VERSION = 1, FLAG_READ_ONLY = 1 };

typedef struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
} DLManagedTensorVersioned;

static DLDataType data_type_of(surd_dtype dtype) {
    uint8_t code = sd_is_signed(dtype) ? kDLInt : kDLUInt;
    if (sd_is_float(dtype)) code = dtype == SURD_BF16 ? kDLBfloat : kDLFloat;
    if (dtype == SURD_BOOL) code = kDLBool;
    return (DLDataType){.code = code, .bits = (uint8_t)(8 * surd_dtype_size(dtype)), .lanes = 1};
}

static surd_status find_dtype(DLDataType type, surd_dtype *dtype) {
    for (int i = 0; i < SD_DTYPE_COUNT; i++) {
        *dtype = (surd_dtype)i;
        DLDataType known = data_type_of(*dtype);
        if (type.code == known.code && type.bits == known.bits && type.lanes == 1) return SURD_OK;
    }
    return sd_fail(SURD_E_TYPE, "from_dlpack: no dtype has code %d, %d bits and %d lanes",
                   type.code, type.bits, type.lanes);
}

static surd_status find_device(DLDevice where, surd_device **device) {
    if (where.device_type == kDLCPU || where.device_type == kDLCUDAHost)
        return surd_device_find("cpu", device);
    if (where.device_type != kDLCUDA && where.device_type != kDLCUDAManaged)
        return sd_fail(SURD_E_DEVICE, "from_dlpack: device type %d is not supported",
                       (int)where.device_type);
    char name[32];
    snprintf(name, sizeof name, "cuda:%d", where.device_id);
    return surd_device_find(name, device);
}

static surd_tensor *take_over(const DLTensor *from, void (*release)(void *managed), void *managed) {
    surd_dtype dtype;
    surd_device *device = NULL;
    if (find_dtype(from->dtype, &dtype) != SURD_OK || find_device(from->device, &device) != SURD_OK)
        return NULL;
    void *data = from->data ? (char *)from->data + from->byte_offset : NULL;
    surd_tensor *tensor =
        surd_tensor_wrap(device, data, dtype, from->ndim, from->shape, from->strides);
    if (!tensor || surd_tensor_on_free(tensor, release, managed) == SURD_OK) return tensor;
    surd_tensor_free(tensor);
    return NULL;
}

static void release_legacy(void *context) {
    DLManagedTensor *managed = context;
    if (managed->deleter) managed->deleter(managed);
}

static void release_versioned(void *context) {
    DLManagedTensorVersioned *managed = context;
    if (managed->deleter) managed->deleter(managed);
}

surd_tensor *surd_tensor_from_dlpack(DLManagedTensor *managed) {
    if (managed) return take_over(&managed->dl_tensor, release_legacy, managed);
    sd_fail_null("from_dlpack", "the tensor");
    return NULL;
}

static surd_status check_version(const DLManagedTensorVersioned *managed) {
    if (!managed) return sd_fail_null("from_dlpack", "the tensor");
    if (managed->major == MAJOR_VERSION) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "from_dlpack: the tensor is of DLPack %u.%u, and surd knows %d",
                   (unsigned)managed->major, (unsigned)managed->minor, MAJOR_VERSION);
}

surd_tensor *surd_tensor_from_dlpack_versioned(DLManagedTensorVersioned *managed) {
    if (check_version(managed) != SURD_OK) return NULL;
    surd_tensor *tensor = take_over(&managed->dl_tensor, release_versioned, managed);
    if (tensor) tensor->is_read_only = managed->flags & FLAG_READ_ONLY;
    return tensor;
}

/* Only one of the two forms is handed out, and the whole is its context. */
typedef struct {
    DLManagedTensor legacy;
    DLManagedTensorVersioned versioned;
    surd_tensor *tensor;
    int64_t shape[SURD_MAX_RANK], strides[SURD_MAX_RANK];
} exported;

static void delete_exported(exported *out) {
    surd_tensor_free(out->tensor);
    sd_free(out);
}

static void delete_legacy(DLManagedTensor *managed) { delete_exported(managed->manager_ctx); }

static void delete_versioned(DLManagedTensorVersioned *managed) {
    delete_exported(managed->manager_ctx);
}

static DLDevice device_of(const surd_tensor *tensor) {
    const char *name = surd_device_name(surd_tensor_device(tensor)), *colon = strchr(name, ':');
    if (strcmp(name, "cpu") == 0) return (DLDevice){kDLCPU, 0};
    return (DLDevice){kDLCUDA, colon ? (int)strtol(colon + 1, NULL, 10) : 0};
}

static exported *hand_out(surd_tensor *tensor) {
    if (!tensor) sd_fail_null("to_dlpack", "the tensor");
    exported *out = tensor ? sd_calloc(1, sizeof *out) : NULL;
    if (!out) return NULL;
    out->tensor = surd_tensor_retain(tensor);
    memcpy(out->shape, tensor->layout.shape.dims, sizeof out->shape);
    memcpy(out->strides, tensor->strides, sizeof out->strides);
    DLTensor elements = {.data = surd_tensor_count(tensor) ? tensor->data : NULL,
                         .device = device_of(tensor),
                         .ndim = surd_tensor_rank(tensor),
                         .dtype = data_type_of(tensor->dtype),
                         .shape = out->shape,
                         .strides = out->strides};
    out->legacy = (DLManagedTensor){elements, out, delete_legacy};
    out->versioned = (DLManagedTensorVersioned){.major = MAJOR_VERSION,
                                                .manager_ctx = out,
                                                .deleter = delete_versioned,
                                                .flags = tensor->is_read_only ? FLAG_READ_ONLY : 0,
                                                .dl_tensor = elements};
    return out;
}

DLManagedTensor *surd_tensor_to_dlpack(surd_tensor *tensor) {
    exported *out = hand_out(tensor);
    return out ? &out->legacy : NULL;
}

DLManagedTensorVersioned *surd_tensor_to_dlpack_versioned(surd_tensor *tensor) {
    exported *out = hand_out(tensor);
    return out ? &out->versioned : NULL;
}
