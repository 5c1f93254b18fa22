/* The interface that a back end implements. */
#ifndef SD_PLAN_BACKEND_H
#define SD_PLAN_BACKEND_H

#include "plan/plan.h"

#include <surd/tensor.h>

/* A plan made ready for one device. It is immutable, so threads may launch it at once. */
typedef struct {
    size_t scratch_bytes; /* what a launch needs beside the plan's workspace */
} sd_executable;

typedef struct {
    void *const *buffers; /* the address of each of the plan's buffers */
    void *scratch;
    surd_stream *stream; /* NULL: return when the work is done */
} sd_launch;

typedef struct sd_backend {
    /* Memory is aligned to SD_ALIGNMENT. `block` is what `release` takes. */
    surd_status (*allocate)(surd_device *device, size_t bytes, bool zeroed, void **block,
                            void **data);
    void (*release)(surd_device *device, void *block);
    /* Between a strided array on the device and a dense one on the host. */
    surd_status (*upload)(surd_device *device, void *to, const sd_layout *layout, size_t size,
                          const void *from);
    surd_status (*download)(surd_device *device, void *to, const void *from,
                            const sd_layout *layout, size_t size);

    /* The plan must outlive the executable. */
    surd_status (*prepare)(surd_device *device, const sd_plan *plan, int threads,
                           sd_executable **executable);
    void (*discard)(sd_executable *executable);
    /* Where a constant buffer lies on the device. */
    void *(*constant)(const sd_executable *executable, size_t buffer);
    surd_status (*launch)(const sd_executable *executable, const sd_launch *launch);
    /* NULL if launches are done when they return. */
    surd_status (*synchronize)(surd_stream *stream);
} sd_backend;

struct surd_device {
    const char *name;
    const sd_backend *backend;
};

struct surd_stream {
    surd_device *device;
};

/* All the memory that a launch needs of its own. */
static inline size_t sd_workspace_bytes(const sd_plan *plan, const sd_executable *executable) {
    return plan->workspace_bytes + executable->scratch_bytes;
}

/* Fills in the addresses of the buffers that are not bound. */
sd_launch sd_locate_buffers(const surd_device *device, const sd_plan *plan,
                            const sd_executable *executable, char *workspace, void **buffers);

#endif
