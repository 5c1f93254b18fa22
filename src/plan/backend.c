#include "plan/backend.h"

sd_launch sd_locate_buffers(const surd_device *device, const sd_plan *plan,
                            const sd_executable *executable, char *workspace, void **buffers) {
    for (size_t i = plan->bound_count; i < plan->buffers.count; i++) {
        const sd_buffer *buffer = &plan->buffers.items[i];
        buffers[i] = buffer->kind == SD_BUFFER_CONSTANT ? device->backend->constant(executable, i)
                                                        : workspace + buffer->offset;
    }
    return (sd_launch){.buffers = buffers, .scratch = workspace + plan->workspace_bytes};
}
