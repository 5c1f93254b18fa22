#include "cuda/backend.h"
#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>

static surd_status check_type(const char *call, surd_dtype dtype, int rank, const int64_t *dims,
                              sd_shape *shape) {
    if (!sd_is_dtype(dtype)) return sd_fail(SURD_E_TYPE, "%s: %d is not a dtype", call, (int)dtype);
    return sd_shape_from(call, rank, dims, shape);
}

void sd_tensor_reshape(surd_tensor *tensor, const sd_shape *shape) {
    tensor->layout = sd_layout_dense(shape);
    for (int64_t i = shape->rank - 1, stride = 1; i >= 0; stride *= sd_max(shape->dims[i--], 1))
        tensor->strides[i] = stride;
}

static surd_tensor *describe(surd_device *device, surd_dtype dtype, const sd_shape *shape) {
    surd_tensor *tensor = sd_calloc(1, sizeof *tensor);
    if (!tensor) return NULL;
    atomic_init(&tensor->references, 1);
    tensor->device = sd_device(device);
    tensor->dtype = dtype;
    sd_tensor_reshape(tensor, shape);
    return tensor;
}

surd_tensor *sd_tensor_allocate(const char *what, surd_device *device, surd_dtype dtype,
                                const sd_shape *shape, bool zeroed) {
    surd_tensor *tensor = describe(device, dtype, shape);
    if (!tensor) return NULL;
    tensor->capacity = (size_t)sd_shape_count(shape) * surd_dtype_size(dtype);
    surd_status status = tensor->device->backend->allocate(tensor->device, tensor->capacity, zeroed,
                                                           &tensor->block, &tensor->data);
    if (status == SURD_OK) return tensor;
    surd_internal_set_error(
        status, "%s: %s %s %s: %s", what, surd_dtype_name(dtype), sd_shape_text(shape).s,
        status == SURD_E_MEMORY ? "is too large" : "cannot be made", surd_last_error());
    sd_free(tensor);
    return NULL;
}

surd_tensor *surd_tensor_new(surd_device *device, surd_dtype dtype, int rank,
                             const int64_t *shape) {
    sd_shape checked;
    if (check_type("tensor_new", dtype, rank, shape, &checked) != SURD_OK) return NULL;
    return sd_tensor_allocate("tensor_new", device, dtype, &checked, true);
}

static surd_status check_memory(const void *data, surd_dtype dtype, const sd_shape *shape,
                                const int64_t *strides) {
    if (sd_shape_count(shape) == 0) return SURD_OK;
    if (!data) return sd_fail(SURD_E_ARGUMENT, "tensor_wrap: the data is NULL");
    if ((uintptr_t)data % surd_dtype_size(dtype))
        return sd_fail(SURD_E_ARGUMENT, "tensor_wrap: the data is not aligned for %s",
                       surd_dtype_name(dtype));
    for (int i = 0; strides && i < shape->rank; i++) {
        int64_t limit = SD_MAX_ELEMENTS / shape->dims[i];
        if (shape->dims[i] > 1 && (strides[i] > limit || strides[i] < -limit))
            return sd_fail(SURD_E_SHAPE, "tensor_wrap: the stride of axis %d of %s is too large", i,
                           sd_shape_text(shape).s);
    }
    return SURD_OK;
}

static surd_status check_placement(const surd_tensor *tensor) {
    surd_device *device = tensor->device;
    if (!surd_tensor_count(tensor)) return SURD_OK;
    if (sd_is_host(device)) {
        if (!sd_cuda_holds(tensor->data)) return SURD_OK;
        return sd_fail(SURD_E_DEVICE, "tensor_wrap: the data is on a GPU, not on the CPU");
    }
    int64_t ends[2], size = (int64_t)surd_dtype_size(tensor->dtype);
    sd_layout_span(&tensor->layout, &ends[0], &ends[1]);
    surd_status status = device->backend->check_address(device, tensor->data);
    if (status != SURD_OK) return sd_fail(status, "tensor_wrap: %s", surd_last_error());
    for (int i = 0; i < 2; i++)
        if (device->backend->check_address(device, (char *)tensor->data + ends[i] * size) !=
            SURD_OK)
            return sd_fail(SURD_E_DEVICE, "tensor_wrap: shape %s reaches outside the memory of %s",
                           sd_shape_text(&tensor->layout.shape).s, device->name);
    return SURD_OK;
}

surd_tensor *surd_tensor_wrap(surd_device *device, void *data, surd_dtype dtype, int rank,
                              const int64_t *shape, const int64_t *strides) {
    sd_shape checked;
    if (check_type("tensor_wrap", dtype, rank, shape, &checked) != SURD_OK ||
        check_memory(data, dtype, &checked, strides) != SURD_OK)
        return NULL;
    surd_tensor *tensor = describe(device, dtype, &checked);
    if (!tensor) return NULL;
    tensor->data = data;
    for (int i = 0; strides && i < rank; i++)
        tensor->strides[i] = tensor->layout.strides[i] = strides[i];
    sd_layout_normalize(&tensor->layout);
    if (check_placement(tensor) == SURD_OK) return tensor;
    sd_free(tensor);
    return NULL;
}

surd_status surd_tensor_on_free(surd_tensor *tensor, void (*release)(void *context),
                                void *context) {
    if (!tensor) return sd_fail_null("tensor_on_free", "the tensor");
    if (tensor->release)
        return sd_fail(SURD_E_ARGUMENT, "tensor_on_free: it has a callback already");
    tensor->release = release;
    tensor->context = context;
    return SURD_OK;
}

surd_tensor *surd_tensor_retain(surd_tensor *tensor) {
    if (tensor) atomic_fetch_add(&tensor->references, 1);
    return tensor;
}

void surd_tensor_free(surd_tensor *tensor) {
    if (!tensor || atomic_fetch_sub(&tensor->references, 1) > 1) return;
    if (tensor->release && !sd_is_host(tensor->device))
        tensor->device->backend->settle(tensor->device);
    if (tensor->release) tensor->release(tensor->context);
    if (tensor->block) tensor->device->backend->release(tensor->device, tensor->block);
    sd_free(tensor);
}

surd_device *surd_tensor_device(const surd_tensor *tensor) {
    return tensor ? tensor->device : NULL;
}

surd_dtype surd_tensor_dtype(const surd_tensor *tensor) {
    return tensor ? tensor->dtype : SURD_BOOL;
}

int surd_tensor_rank(const surd_tensor *tensor) {
    return tensor ? (int)tensor->layout.shape.rank : -1;
}

const int64_t *surd_tensor_shape(const surd_tensor *tensor) {
    return tensor ? tensor->layout.shape.dims : NULL;
}

const int64_t *surd_tensor_strides(const surd_tensor *tensor) {
    return tensor ? tensor->strides : NULL;
}

int64_t surd_tensor_count(const surd_tensor *tensor) {
    return tensor ? sd_shape_count(&tensor->layout.shape) : 0;
}

void *surd_tensor_data(const surd_tensor *tensor) { return tensor ? tensor->data : NULL; }

sd_addresses sd_tensor_addresses(const surd_tensor *tensor) {
    int64_t lowest, highest, size = (int64_t)surd_dtype_size(tensor->dtype);
    sd_layout_span(&tensor->layout, &lowest, &highest);
    return (sd_addresses){(uintptr_t)tensor->data + (uintptr_t)(lowest * size),
                          (uintptr_t)tensor->data + (uintptr_t)((highest + 1) * size)};
}

bool sd_tensors_overlap(const surd_tensor *a, const surd_tensor *b) {
    sd_addresses one = sd_tensor_addresses(a), other = sd_tensor_addresses(b);
    return one.start < other.end && other.start < one.end && surd_tensor_count(a) &&
           surd_tensor_count(b);
}

/* No elements meet if each axis steps over all that the finer ones reach. */
bool sd_tensor_repeats(const surd_tensor *tensor) {
    const sd_layout *l = &tensor->layout;
    for (int i = 0; surd_tensor_count(tensor) && i < l->shape.rank; i++) {
        int64_t reach = 0;
        for (int k = 0; k < l->shape.rank; k++)
            if (k != i && llabs(l->strides[k]) <= llabs(l->strides[i]))
                reach += (l->shape.dims[k] - 1) * llabs(l->strides[k]);
        if (l->shape.dims[i] > 1 && llabs(l->strides[i]) <= reach) return true;
    }
    return false;
}
