/* The interface that a back end implements. */
#ifndef SD_PLAN_BACKEND_H
#define SD_PLAN_BACKEND_H

#include "plan/plan.h"

#include <surd/program.h>

/* Steps in a row that run as one. */
typedef struct {
    size_t first_step, step_count;
    const char *engine; /* a literal that says what runs them */
} sd_part;

/* A plan made ready for one device. It is immutable, so threads may launch it at once. */
typedef struct {
    size_t scratch_bytes; /* what a launch needs beside the plan's workspace */
    sd_part *parts;       /* in order, with every step in one */
    size_t part_count;
} sd_executable;

/* What a back end remembers of one run's launches. Starts as {0}. */
typedef struct {
    uint64_t stream; /* the last one used */
    int patience;    /* how many more repeats it takes before a recording is made */
    struct sd_recordings *recordings;
} sd_history;

typedef struct {
    void *const *buffers; /* the address of each of the plan's buffers */
    void *scratch;
    surd_stream *stream;
    sd_history *history; /* NULL for a launch that belongs to no run */
} sd_launch;

/* Elements in a device's memory. */
typedef struct {
    surd_device *device;
    void *data;
    sd_layout layout;
    size_t element_size;
} sd_elements;

/* Wherever a stream is NULL, the work comes after all that is queued on the device, and is done
 * when the call returns. */
typedef struct sd_backend {
    /* Memory is aligned to SD_ALIGNMENT, and ready for any stream. `block` is what `release` takes.
     * That and `discard` first wait for the work that may need what they free. */
    surd_status (*allocate)(surd_device *device, size_t bytes, bool zeroed, void **block,
                            void **data);
    void (*release)(surd_device *device, void *block);
    /* Within the device, between arrangements of one shape that is not empty. */
    surd_status (*copy)(const sd_elements *to, const sd_elements *from, surd_stream *stream);

    /* The plan must outlive the executable. */
    surd_status (*prepare)(surd_device *device, const sd_plan *plan, const surd_options *options,
                           sd_executable **executable);
    void (*discard)(sd_executable *executable);
    /* Where a constant buffer lies on the device. */
    void *(*constant)(const sd_executable *executable, size_t buffer);
    surd_status (*launch)(const sd_executable *executable, const sd_launch *launch);

    /* A launch without a stream that gives the nanoseconds from its start to the end of each part.
     */
    surd_status (*time)(const sd_executable *executable, const sd_launch *launch, int64_t *ends);
    /* These measure the limits of the options' device, for a float dtype and for so much data. */
    surd_status (*peak)(const surd_options *options, surd_dtype dtype, double *flops_per_second);
    surd_status (*bandwidth)(const surd_options *options, size_t bytes, double *bytes_per_second);

    /* The rest is for a device with memory and queues of its own. The CPU leaves it NULL. */

    surd_status (*check_address)(surd_device *device, const void *address);
    /* To or from another device, between dense arrays. The host's side is done on return. Only a
     * transfer with the host takes a stream. */
    surd_status (*transfer)(const sd_elements *to, const sd_elements *from, surd_stream *stream);
    const char *(*source)(const sd_executable *executable);
    /* Drops the recordings. It must be called before the executable or the workspace changes. */
    void (*forget)(surd_device *device, sd_history *history);

    /* Makes a stream, or with `handle` uses the caller's. */
    surd_status (*open_stream)(surd_device *device, void *const *handle, surd_stream **stream);
    void (*close_stream)(surd_stream *stream);
    surd_status (*wait)(surd_stream *stream, surd_stream *other);
    surd_status (*synchronize)(surd_stream *stream);
    /* Waits for all that is queued. */
    void (*settle)(surd_device *device);
} sd_backend;

struct surd_device {
    const char *name, *description;
    const sd_backend *backend;
};

struct surd_stream {
    surd_device *device;
    void *handle;
};

static inline bool sd_is_host(const surd_device *device) { return !device->backend->transfer; }

static inline size_t sd_elements_bytes(const sd_elements *elements) {
    return (size_t)sd_shape_count(&elements->layout.shape) * elements->element_size;
}

/* All the memory that a launch needs of its own. */
static inline size_t sd_workspace_bytes(const sd_plan *plan, const sd_executable *executable) {
    return plan->workspace_bytes + executable->scratch_bytes;
}

/* NULL past the last step. */
const sd_part *sd_part_of(const sd_executable *executable, size_t step);

/* Fills in the addresses of the buffers that are not bound. */
sd_launch sd_locate_buffers(const surd_device *device, const sd_plan *plan,
                            const sd_executable *executable, char *workspace, void **buffers);
#endif
