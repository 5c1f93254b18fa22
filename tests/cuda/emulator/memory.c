/* Allocations and copies. Device memory is mapped without access, except while queued work that
 * has asked for it runs, so the host faults if it follows a device's pointer. */
#define _GNU_SOURCE
#include "driver.h"

#include <string.h>
#include <sys/mman.h>

/* An allocation is aligned as promised and no better. Freed addresses stay unused for a while. */
enum { ALIGNMENT = 256, QUARANTINE = 512 };

static allocation *live, *opened;
static allocation freed[QUARANTINE];

static char *pointer(sd_cu_address address) {
    return (char *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static char *mapping(const allocation *a) { return a->start - ALIGNMENT; }
static size_t mapped_bytes(const allocation *a) { return a->bytes + 2 * ALIGNMENT; }

static char *map(char *at, size_t bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
    char *memory = mmap(at, bytes, PROT_NONE, flags, -1, 0);
    emu_require(memory != MAP_FAILED, "mmap");
    return memory;
}

char *reserve(size_t bytes) { return map(NULL, bytes); }

static void protect(const allocation *a, int access) {
    emu_require(mprotect(mapping(a), mapped_bytes(a), access) == 0, "mprotect");
}

static void make_usable(allocation *a) {
    protect(a, PROT_READ | PROT_WRITE);
    if (!a->used) memset(a->start + a->zeros, POISON, a->bytes - a->zeros);
    a->used = true;
}

static bool holds(const allocation *a, const void *address, size_t bytes) {
    size_t offset = (uintptr_t)address - (uintptr_t)a->start;
    return offset < a->bytes && bytes <= a->bytes - offset;
}

static allocation *find(const void *address, size_t bytes) {
    allocation *a = live;
    while (a && !holds(a, address, bytes)) a = a->next;
    return a;
}

static allocation *open_anywhere(const void *address, size_t bytes) {
    for (allocation *a = opened; a; a = a->next_open)
        if (holds(a, address, bytes)) return a;
    allocation *a = find(address, bytes);
    if (!a) return NULL;
    if (!a->pinned) make_usable(a);
    a->next_open = opened;
    return opened = a;
}

allocation *emu_open(const void *address, size_t bytes) {
    allocation *a = open_anywhere(address, bytes);
    return a && (a->pinned || a->context == working_context) ? a : NULL;
}

void close_allocations(void) {
    for (; opened; opened = opened->next_open)
        if (!opened->pinned) protect(opened, PROT_NONE);
}

const char *emu_describe(const void *address) {
    static char text[160];
    const char *at = address, *state = "out of bounds of";
    const allocation *a = live;
    while (a && (at < mapping(a) || at >= mapping(a) + mapped_bytes(a))) a = a->next;
    if (a && !a->pinned && working_context && a->context != working_context)
        state = "on another device, in";
    for (int i = 0; !a && i < QUARANTINE; i++)
        if (holds(&freed[i], at, 1)) {
            a = &freed[i];
            state = "after the free of";
        }
    if (a)
        snprintf(text, sizeof text, "offset %td, %s an allocation of %zu bytes", at - a->start,
                 state, a->bytes);
    else
        snprintf(text, sizeof text, "%p, which is out of bounds of all device memory", address);
    return text;
}

static char *allocate(size_t bytes, bool pinned) {
    allocation *a = emu_zeros(sizeof *a);
    *a = (allocation){
        .next = live, .bytes = bytes, .context = emu_current_context(), .pinned = pinned};
    a->start = reserve(mapped_bytes(a)) + ALIGNMENT;
    if (pinned) make_usable(a);
    live = a;
    return a->start;
}

int cuMemAlloc_v2(sd_cu_address *address, size_t bytes) {
    ENTER(cuMemAlloc, NEEDS_CONTEXT);
    TRY(emu_check_unsafe_call("cuMemAlloc"));
    if (bytes == 0) return emu_fault(CUDA_ERROR_INVALID_VALUE, "cuMemAlloc of 0 bytes");
    sd_cu_context context = emu_current_context();
    if (bytes > memory_limit || context->allocated > memory_limit - bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = (uintptr_t)allocate(bytes, false);
    context->allocated += bytes;
    emu_counts[DEVICE_BYTES] += (long)bytes;
    emu_counts[DEVICE_ALLOCATIONS]++;
    return CUDA_SUCCESS;
}

/* The real one may wait for the device, but does not promise to. */
int cuMemFree_v2(sd_cu_address address) {
    ENTER(cuMemFree, NEEDS_CONTEXT);
    TRY(emu_check_unsafe_call("cuMemFree"));
    if (!address) return CUDA_SUCCESS;
    allocation **link = &live;
    while (*link && (*link)->start != pointer(address)) link = &(*link)->next;
    allocation *a = *link;
    if (!a || a->pinned)
        return emu_fault(CUDA_ERROR_INVALID_VALUE, "cuMemFree of %llx, which starts no allocation",
                         address);
    *link = a->next;
    a->context->allocated -= a->bytes;
    emu_counts[DEVICE_BYTES] -= (long)a->bytes;
    emu_counts[DEVICE_ALLOCATIONS]--;

    static size_t free_count;
    allocation *oldest = &freed[free_count++ % QUARANTINE];
    if (oldest->start) munmap(mapping(oldest), mapped_bytes(oldest));
    map(mapping(a), mapped_bytes(a));
    *oldest = *a;
    free(a->history);
    free(a);
    return CUDA_SUCCESS;
}

int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
    ENTER(cuMemHostAlloc, NEEDS_CONTEXT);
    TRY(emu_check_unsafe_call("cuMemHostAlloc"));
    if (flags & ~(unsigned)SD_CU_MEMHOSTALLOC_PORTABLE)
        return emu_fault(CUDA_ERROR_INVALID_VALUE, "cuMemHostAlloc with flags %x", flags);
    if (bytes > (size_t)1 << 32) return CUDA_ERROR_OUT_OF_MEMORY;
    *memory = allocate(bytes, true);
    emu_counts[PINNED_ALLOCATIONS]++;
    return CUDA_SUCCESS;
}

int cuPointerGetAttributes(unsigned count, int *attributes, /* NOLINT: as CUDA declares it */
                           void **values, sd_cu_address address) {
    ENTER(cuPointerGetAttributes, NEEDS_INIT);
    const allocation *a = find(pointer(address), 1);
    for (unsigned i = 0; i < count; i++) {
        int *value = values[i];
        if (attributes[i] == SD_CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *value = !a ? 0 : a->pinned ? CU_MEMORYTYPE_HOST : SD_CU_MEMORYTYPE_DEVICE;
        else if (attributes[i] == SD_CU_POINTER_ATTRIBUTE_IS_MANAGED)
            *value = 0;
        else if (attributes[i] == SD_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *value = a ? a->context->device : CU_DEVICE_INVALID;
        else
            return emu_fault(CUDA_ERROR_INVALID_VALUE, "pointer attribute %d is not emulated",
                             attributes[i]);
    }
    return CUDA_SUCCESS;
}

typedef struct {
    char *to;
    const char *from; /* NULL: the bytes, or the one to fill with, follow this struct */
    size_t bytes;
    bool fills, to_pageable;
} transfer;

static CUresult open_side(const char *address, size_t bytes) {
    if (open_anywhere(address, bytes)) return CUDA_SUCCESS;
    return emu_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "a copy at %s", emu_describe(address));
}

static CUresult run_transfer(const void *payload) {
    const transfer *t = payload;
    const char *data = (const char *)(t + 1);
    allocation *filled = t->fills && *data == 0 ? find(t->to, t->bytes) : NULL;
    if (filled && !filled->used && filled->start == t->to && filled->zeros == 0) {
        filled->zeros = t->bytes;
        return CUDA_SUCCESS;
    }
    if (t->from) TRY(open_side(t->from, t->bytes));
    if (!t->to_pageable) TRY(open_side(t->to, t->bytes));
    if (t->fills)
        memset(t->to, *data, t->bytes);
    else
        memcpy(t->to, t->from ? t->from : data, t->bytes);
    return CUDA_SUCCESS;
}

/* A NULL context stands for any. */
static CUresult check_device_range(sd_cu_address address, size_t bytes, sd_cu_context context) {
    const allocation *a = find(pointer(address), bytes);
    if (bytes == 0 || (a && !a->pinned && (!context || a->context == context))) return CUDA_SUCCESS;
    return emu_fault(CUDA_ERROR_INVALID_VALUE, "a copy or fill of %zu bytes at %s", bytes,
                     emu_describe(pointer(address)));
}

static CUresult check_host_range(const void *address, size_t bytes, bool *pinned) {
    const allocation *a = find(address, 1);
    *pinned = a != NULL;
    if (!a || (a->pinned && holds(a, address, bytes))) return CUDA_SUCCESS;
    return emu_fault(CUDA_ERROR_INVALID_VALUE, "the host's side of a copy is %s",
                     a->pinned ? "out of bounds" : "on a device");
}

static CUresult enqueue_transfer(sd_cu_stream stream, transfer t, const void *data, size_t bytes) {
    if (t.bytes == 0) return find_stream(&stream);
    transfer *whole = emu_zeros(sizeof t + bytes);
    *whole = t;
    if (data) memcpy(whole + 1, data, bytes);
    CUresult result = emu_enqueue(stream, run_transfer, whole, sizeof t + bytes);
    free(whole);
    return result;
}

int cuMemsetD8Async(sd_cu_address to, unsigned char value, size_t bytes, sd_cu_stream stream) {
    ENTER(cuMemsetD8Async, NEEDS_CONTEXT);
    TRY(check_device_range(to, bytes, emu_current_context()));
    transfer t = {.to = pointer(to), .bytes = bytes, .fills = true};
    return enqueue_transfer(stream, t, &value, 1);
}

/* Pageable memory is read, or has been written, by the time the call returns. */
int cuMemcpyHtoDAsync_v2(sd_cu_address to, const void *from, size_t bytes, sd_cu_stream stream) {
    ENTER(cuMemcpyHtoDAsync, NEEDS_CONTEXT);
    bool pinned;
    TRY(check_device_range(to, bytes, NULL));
    TRY(check_host_range(from, bytes, &pinned));
    TRY(find_stream(&stream));
    if (!pinned && stream->capture.status)
        return spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a pageable copy");
    transfer t = {.to = pointer(to), .from = pinned ? from : NULL, .bytes = bytes};
    return enqueue_transfer(stream, t, pinned ? NULL : from, pinned ? 0 : bytes);
}

int cuMemcpyDtoHAsync_v2(void *to, sd_cu_address from, size_t bytes, sd_cu_stream stream) {
    ENTER(cuMemcpyDtoHAsync, NEEDS_CONTEXT);
    bool pinned;
    TRY(check_device_range(from, bytes, NULL));
    TRY(check_host_range(to, bytes, &pinned));
    transfer t = {.to = to, .from = pointer(from), .bytes = bytes, .to_pageable = !pinned};
    TRY(enqueue_transfer(stream, t, NULL, 0));
    return pinned ? CUDA_SUCCESS : synchronize(stream);
}

static CUresult copy_on_devices(sd_cu_address to, sd_cu_context to_context, sd_cu_address from,
                                sd_cu_context from_context, size_t bytes, sd_cu_stream stream) {
    TRY(check_device_range(to, bytes, to_context));
    TRY(check_device_range(from, bytes, from_context));
    if (to < from + bytes && from < to + bytes)
        return emu_fault(CUDA_ERROR_INVALID_VALUE, "the two sides of a copy overlap");
    transfer t = {.to = pointer(to), .from = pointer(from), .bytes = bytes};
    return enqueue_transfer(stream, t, NULL, 0);
}

int cuMemcpyDtoDAsync_v2(sd_cu_address to, sd_cu_address from, size_t bytes, sd_cu_stream stream) {
    ENTER(cuMemcpyDtoDAsync, NEEDS_CONTEXT);
    return copy_on_devices(to, NULL, from, NULL, bytes, stream);
}

int cuMemcpyPeerAsync(sd_cu_address to, sd_cu_context to_context, sd_cu_address from,
                      sd_cu_context from_context, size_t bytes, sd_cu_stream stream) {
    ENTER(cuMemcpyPeerAsync, NEEDS_CONTEXT);
    TRY(check_context(to_context));
    TRY(check_context(from_context));
    return copy_on_devices(to, to_context, from, from_context, bytes, stream);
}
