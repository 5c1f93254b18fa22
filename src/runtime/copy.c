/* Copies between tensors, and between a tensor and the host's memory. */
#include "runtime/runtime.h"

static surd_stream *if_on(const surd_device *device, surd_stream *stream) {
    return stream && stream->device == device ? stream : NULL;
}

/* Only dense arrays pass between devices, so a strided one is rearranged where it lies. */
static surd_status copy_through(surd_device *device, const sd_elements *to, const sd_elements *from,
                                surd_stream *stream) {
    sd_elements dense = {device, NULL, sd_layout_dense(&to->layout.shape), to->element_size};
    void *block;
    SD_TRY(
        device->backend->allocate(device, sd_elements_bytes(&dense), false, &block, &dense.data));
    surd_status status = sd_copy(&dense, from, stream);
    if (status == SURD_OK) status = sd_copy(to, &dense, stream);
    device->backend->release(device, block);
    return status;
}

surd_status sd_copy(const sd_elements *to, const sd_elements *from, surd_stream *stream) {
    if (sd_shape_count(&to->layout.shape) == 0) return SURD_OK;
    if (to->device == from->device)
        return to->device->backend->copy(to, from, if_on(to->device, stream));
    if (!sd_is_host(from->device)) {
        SD_TRY(surd_stream_synchronize(stream));
        if (!sd_is_host(to->device)) stream = NULL;
    }
    if (!sd_layout_is_dense(&from->layout)) return copy_through(from->device, to, from, stream);
    if (!sd_layout_is_dense(&to->layout)) return copy_through(to->device, to, from, stream);
    surd_device *mover = sd_is_host(to->device) ? from->device : to->device;
    return mover->backend->transfer(to, from, if_on(mover, stream));
}

static sd_elements elements_of(const surd_tensor *tensor) {
    return (sd_elements){tensor->device, tensor->data, tensor->layout,
                         surd_dtype_size(tensor->dtype)};
}

static surd_status check_destination(const char *call, const surd_tensor *tensor) {
    if (tensor->is_read_only)
        return sd_fail(SURD_E_ARGUMENT, "%s: the destination is read-only", call);
    if (!sd_tensor_repeats(tensor)) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "%s: the destination's strides repeat elements", call);
}

static surd_status copy_with_host(const char *call, const surd_tensor *tensor, void *memory,
                                  size_t bytes, bool is_write) {
    if (!tensor) return sd_fail_null(call, "the tensor");
    sd_elements own = elements_of(tensor);
    sd_elements host = {sd_device(NULL), memory, sd_layout_dense(&own.layout.shape),
                        own.element_size};
    if (bytes != sd_elements_bytes(&own))
        return sd_fail(SURD_E_ARGUMENT, "%s: %s %s has %zu bytes, not %zu", call,
                       surd_dtype_name(tensor->dtype), sd_shape_text(&own.layout.shape).s,
                       sd_elements_bytes(&own), bytes);
    if (bytes && !memory) return sd_fail(SURD_E_ARGUMENT, "%s: the memory is NULL", call);
    if (!is_write) return sd_copy(&host, &own, NULL);
    SD_TRY(check_destination(call, tensor));
    return sd_copy(&own, &host, NULL);
}

surd_status surd_tensor_write(surd_tensor *tensor, const void *source, size_t bytes) {
    return copy_with_host("tensor_write", tensor, (void *)source, bytes, true);
}

surd_status surd_tensor_read(const surd_tensor *tensor, void *destination, size_t bytes) {
    return copy_with_host("tensor_read", tensor, destination, bytes, false);
}

surd_status surd_tensor_copy(surd_tensor *to, const surd_tensor *from, surd_stream *stream) {
    if (!to || !from) return sd_fail_null("tensor_copy", "a tensor");
    if (to->dtype != from->dtype || !sd_shape_equal(&to->layout.shape, &from->layout.shape))
        return sd_fail(to->dtype == from->dtype ? SURD_E_SHAPE : SURD_E_TYPE,
                       "tensor_copy: the destination is %s %s, but the source is %s %s",
                       surd_dtype_name(to->dtype), sd_shape_text(&to->layout.shape).s,
                       surd_dtype_name(from->dtype), sd_shape_text(&from->layout.shape).s);
    if (stream && stream->device != to->device && stream->device != from->device)
        return sd_fail(SURD_E_DEVICE,
                       "tensor_copy: the stream is on %s, but the copy is from %s to %s",
                       stream->device->name, from->device->name, to->device->name);
    if (to->device == from->device && sd_tensors_overlap(to, from))
        return sd_fail(SURD_E_ARGUMENT, "tensor_copy: the tensors overlap");
    SD_TRY(check_destination("tensor_copy", to));
    sd_elements destination = elements_of(to), source = elements_of(from);
    return sd_copy(&destination, &source, stream);
}
