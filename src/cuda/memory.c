#include "cuda/memory.h"

#include "cuda/backend.h"
#include "cuda/stream.h"

#include <string.h>

enum { STAGE_BYTES = 2 << 20 };

static surd_status zero(const sd_gpu *gpu, sd_cu_address address, size_t bytes) {
    SD_TRY(SD_CU(cuMemsetD8Async, address, 0, bytes, gpu->chores));
    return SD_CU(cuStreamSynchronize, gpu->chores);
}

static surd_status allocate(const sd_gpu *gpu, size_t bytes, bool zeroed, sd_cu_address *address) {
    surd_status status = SD_CU(cuMemAlloc, address, bytes ? bytes : 1);
    if (status == SURD_E_MEMORY)
        return sd_fail(status, "out of memory on %s: cannot allocate %zu bytes of its %zu",
                       gpu->name, bytes, gpu->memory_bytes);
    if (status != SURD_OK || !zeroed || !bytes) return status;
    status = zero(gpu, *address, bytes);
    if (status != SURD_OK) sd_cu.cuMemFree(*address);
    return status;
}

surd_status sd_cuda_allocate(surd_device *device, size_t bytes, bool zeroed, void **block,
                             void **data) {
    sd_gpu *gpu = sd_gpu_of(device);
    sd_cu_address address = 0;
    SD_TRY(SD_WITHIN(gpu, allocate(gpu, bytes, zeroed, &address)));
    *block = *data = sd_cuda_pointer(address);
    return SURD_OK;
}

void sd_cuda_release(surd_device *device, void *block) {
    if (sd_cuda_enter(sd_gpu_of(device)) != SURD_OK) return;
    sd_cuda_settle(device);
    sd_cu.cuMemFree(sd_cuda_address(block));
    sd_cuda_leave(SURD_OK);
}

/* 0 for an address that CUDA does not know, or if it cannot answer. */
static int attribute_of(const void *address, int attribute) {
    int value = 0;
    void *values[] = {&value};
    sd_cu.cuPointerGetAttributes(1, &attribute, values, sd_cuda_address(address));
    return value;
}

static bool is_on_a_device(const void *address) {
    return attribute_of(address, SD_CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == SD_CU_MEMORYTYPE_DEVICE;
}

bool sd_cuda_holds(const void *address) {
    return sd_cuda_is_in_use() && is_on_a_device(address) &&
           !attribute_of(address, SD_CU_POINTER_ATTRIBUTE_IS_MANAGED);
}

static surd_status check_address(const sd_gpu *gpu, const void *address) {
    if (!is_on_a_device(address))
        return sd_fail(SURD_E_DEVICE,
                       "the data is not in the memory of %s; wrap host memory on the "
                       "CPU, and copy it with surd_tensor_copy",
                       gpu->name);
    int ordinal = attribute_of(address, SD_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    if (ordinal != gpu->ordinal)
        return sd_fail(SURD_E_DEVICE, "the data is on cuda:%d, not on %s", ordinal, gpu->name);
    return SURD_OK;
}

surd_status sd_cuda_check_address(surd_device *device, const void *address) {
    return SD_WITHIN(sd_gpu_of(device), check_address(sd_gpu_of(device), address));
}

/* Gives the next stage, once it is free. This and the two below need the staging lock. */
static surd_status take_stage(sd_gpu *gpu, sd_cuda_stage **taken) {
    sd_cuda_stage *stage = *taken = &gpu->staging.stages[gpu->staging.turn++ % SD_CUDA_STAGES];
    if (!stage->memory) {
        void *memory;
        SD_TRY(SD_CU(cuMemHostAlloc, &memory, STAGE_BYTES, SD_CU_MEMHOSTALLOC_PORTABLE));
        stage->memory = memory;
    }
    if (!stage->used) {
        sd_cu_event event;
        SD_TRY(SD_CU(cuEventCreate, &event, SD_CU_EVENT_DISABLE_TIMING));
        stage->used = event;
    }
    return SD_CU(cuEventSynchronize, stage->used);
}

static size_t piece_at(size_t done, size_t bytes) {
    return bytes - done < STAGE_BYTES ? bytes - done : STAGE_BYTES;
}

static surd_status upload(sd_gpu *gpu, sd_cu_stream stream, char *to, const char *from,
                          size_t bytes) {
    for (size_t done = 0; done < bytes; done += STAGE_BYTES) {
        sd_cuda_stage *stage;
        size_t piece = piece_at(done, bytes);
        SD_TRY(take_stage(gpu, &stage));
        memcpy(stage->memory, from + done, piece);
        SD_TRY(SD_CU(cuMemcpyHtoDAsync, sd_cuda_address(to + done), stage->memory, piece, stream));
        SD_TRY(SD_CU(cuEventRecord, stage->used, stream));
    }
    return SURD_OK;
}

/* One piece is on its way while the host empties the one before. */
static surd_status download(sd_gpu *gpu, sd_cu_stream stream, char *to, const char *from,
                            size_t bytes) {
    sd_cuda_stage *arriving = NULL;
    for (size_t asked = 0; asked < bytes || arriving; asked += STAGE_BYTES) {
        sd_cuda_stage *stage = NULL;
        if (asked < bytes) {
            SD_TRY(take_stage(gpu, &stage));
            SD_TRY(SD_CU(cuMemcpyDtoHAsync, stage->memory, sd_cuda_address(from + asked),
                         piece_at(asked, bytes), stream));
            SD_TRY(SD_CU(cuEventRecord, stage->used, stream));
        }
        if (arriving) {
            size_t done = asked - STAGE_BYTES;
            SD_TRY(SD_CU(cuEventSynchronize, arriving->used));
            memcpy(to + done, arriving->memory, piece_at(done, bytes));
        }
        arriving = stage;
    }
    return SURD_OK;
}

surd_status sd_cuda_upload(sd_gpu *gpu, sd_cu_stream stream, void *to, const void *from,
                           size_t bytes) {
    sd_lock(&gpu->staging.lock);
    surd_status status = upload(gpu, stream, to, from, bytes);
    sd_unlock(&gpu->staging.lock);
    return status;
}

static surd_status copy_from_peer(const sd_cuda_queue *queue, void *to, const sd_elements *from) {
    sd_cuda_queue earlier_work;
    SD_TRY(sd_cuda_begin(sd_gpu_of(from->device), NULL, &earlier_work));
    SD_TRY(sd_cuda_end(&earlier_work, SURD_OK));
    return SD_CU(cuMemcpyPeerAsync, sd_cuda_address(to), queue->gpu->context,
                 sd_cuda_address(from->data), earlier_work.gpu->context, sd_elements_bytes(from),
                 queue->handle);
}

static surd_status transfer(const sd_cuda_queue *queue, const sd_elements *to,
                            const sd_elements *from) {
    sd_gpu *gpu = queue->gpu;
    size_t bytes = sd_elements_bytes(to);
    if (queue->is_capturing)
        return sd_fail(SURD_E_ARGUMENT, "a copy from the CPU cannot be captured in a CUDA graph");
    if (sd_is_host(from->device))
        return sd_cuda_upload(gpu, queue->handle, to->data, from->data, bytes);
    if (!sd_is_host(to->device)) return copy_from_peer(queue, to->data, from);
    sd_lock(&gpu->staging.lock);
    surd_status status = download(gpu, queue->handle, to->data, from->data, bytes);
    sd_unlock(&gpu->staging.lock);
    return status;
}

surd_status sd_cuda_transfer(const sd_elements *to, const sd_elements *from, surd_stream *stream) {
    sd_cuda_queue queue;
    SD_TRY(sd_cuda_begin(sd_gpu_of((sd_is_host(to->device) ? from : to)->device), stream, &queue));
    return sd_cuda_end(&queue, transfer(&queue, to, from));
}
