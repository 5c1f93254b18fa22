#include "plan/backend.h"

#include <stdlib.h>

static int compare_with_part(const void *key, const void *element) {
    size_t step = *(const size_t *)key;
    const sd_part *part = element;
    return step < part->first_step ? -1 : step - part->first_step >= part->step_count;
}

const sd_part *sd_part_of(const sd_executable *executable, size_t step) {
    return bsearch(&step, executable->parts, executable->part_count, sizeof(sd_part),
                   compare_with_part);
}

sd_launch sd_locate_buffers(const surd_device *device, const sd_plan *plan,
                            const sd_executable *executable, char *workspace, void **buffers) {
    for (size_t i = plan->bound_count; i < plan->buffers.count; i++) {
        const sd_buffer *buffer = &plan->buffers.items[i];
        buffers[i] = buffer->kind == SD_BUFFER_WORKSPACE ? workspace + buffer->offset : NULL;
        if (buffer->kind == SD_BUFFER_CONSTANT)
            buffers[i] = device->backend->constant(executable, i);
    }
    return (sd_launch){.buffers = buffers, .scratch = workspace + plan->workspace_bytes};
}
