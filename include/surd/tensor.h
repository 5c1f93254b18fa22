/* Devices, streams and the tensors that programs read and write. */
#ifndef SURD_TENSOR_H
#define SURD_TENSOR_H

#include <surd/core.h>

typedef struct surd_device surd_device;
typedef struct surd_stream surd_stream;
typedef struct surd_tensor surd_tensor;

/* Finds "cpu", "cuda" or "cuda:N". A device lasts as long as the process, and is not freed.
 * Wherever a device is passed, NULL is the CPU; that is why this returns a status. */
SURD_API surd_status surd_device_find(const char *name, surd_device **device);
/* The devices that can be used here. NULL, which is no error, past the last. */
SURD_API surd_device *surd_device_at(size_t index);
SURD_API const char *surd_device_name(const surd_device *device);
/* For people, as in "NVIDIA H100 80GB HBM3, sm_90, 79.6 GiB". */
SURD_API const char *surd_device_description(const surd_device *device);

/* The instruction set in use: "avx512", "avx2", "neon" or "portable". It is the best that the
 * processor has, unless SURD_ISA names another. NULL if SURD_ISA names one that cannot run. */
SURD_API const char *surd_cpu_isa(void);
/* The cores this process may use, given its affinity and its cgroup's quota. */
SURD_API int surd_cpu_threads(void);

/* Work on one stream happens in order. On the CPU it is done by the time it has been queued.
 *
 * A call that is given no stream comes after all that surd has queued on the device, and all that
 * anyone has on CUDA's legacy default stream; it returns when its work is done. Anything may be
 * freed or bound again while work is queued: memory is released only after that work. */
SURD_API surd_status surd_stream_new(surd_device *device, surd_stream **stream);
/* Uses the caller's cudaStream_t, which stays theirs. NULL is the legacy default stream. */
SURD_API surd_status surd_stream_wrap(surd_device *device, void *handle, surd_stream **stream);
/* The cudaStream_t; NULL on the CPU. */
SURD_API void *surd_stream_handle(const surd_stream *stream);
/* Has later work on `stream` wait for what is on `other` now, which may be on another device. */
SURD_API surd_status surd_stream_wait(surd_stream *stream, surd_stream *other);
SURD_API surd_status surd_stream_synchronize(surd_stream *stream);
/* Waits for the work that surd has queued on it. */
SURD_API void surd_stream_free(surd_stream *stream);

/* A row-major tensor of zeros. */
SURD_API surd_tensor *surd_tensor_new(surd_device *device, surd_dtype dtype, int rank,
                                      const int64_t *shape);
/* Uses the caller's memory without a copy. `data` is element (0, ..., 0), aligned to the size of
 * an element. `strides` count elements and may be negative or zero; NULL means row-major. */
SURD_API surd_tensor *surd_tensor_wrap(surd_device *device, void *data, surd_dtype dtype, int rank,
                                       const int64_t *shape, const int64_t *strides);
/* Has `release(context)` called when the last reference goes. A tensor takes one such callback. */
SURD_API surd_status surd_tensor_on_free(surd_tensor *tensor, void (*release)(void *context),
                                         void *context);
/* Tensors count their references, atomically. surd_tensor_free drops one. */
SURD_API surd_tensor *surd_tensor_retain(surd_tensor *tensor);
SURD_API void surd_tensor_free(surd_tensor *tensor);

SURD_API surd_device *surd_tensor_device(const surd_tensor *tensor);
SURD_API surd_dtype surd_tensor_dtype(const surd_tensor *tensor);
/* -1 for NULL. */
SURD_API int surd_tensor_rank(const surd_tensor *tensor);
SURD_API const int64_t *surd_tensor_shape(const surd_tensor *tensor);
SURD_API const int64_t *surd_tensor_strides(const surd_tensor *tensor);
/* The number of elements. */
SURD_API int64_t surd_tensor_count(const surd_tensor *tensor);
/* Element (0, ..., 0), in the memory of the tensor's device. */
SURD_API void *surd_tensor_data(const surd_tensor *tensor);

/* Copy from and to row-major host memory, whatever the tensor's device and strides. `bytes` must
 * be the size of all the elements. */
SURD_API surd_status surd_tensor_write(surd_tensor *tensor, const void *source, size_t bytes);
SURD_API surd_status surd_tensor_read(const surd_tensor *tensor, void *destination, size_t bytes);
/* Copies between tensors of one dtype and shape that do not overlap, on any devices and with any
 * strides. `stream` is NULL or on the device of either. A tensor on the CPU has been read, or
 * written, by the time this returns. */
SURD_API surd_status surd_tensor_copy(surd_tensor *to, const surd_tensor *from,
                                      surd_stream *stream);

#endif
