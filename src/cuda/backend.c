/* The parts of the CUDA back end, put together as an sd_backend. */
#include "cuda/exchange.h"
#include "cuda/memory.h"
#include "cuda/packing.h"
#include "cuda/replay.h"
#include "cuda/stream.h"
#include "cuda/timing.h"

static const sd_cuda_executable *on_gpu(const sd_executable *executable) {
    return (const sd_cuda_executable *)executable;
}

static void *constant(const sd_executable *executable, size_t buffer) {
    return on_gpu(executable)->constants[buffer];
}

static const char *source(const sd_executable *executable) {
    const char *text = on_gpu(executable)->module.source;
    return text ? text : "";
}

static surd_status submit(const sd_cuda_executable *e, const sd_launch *l,
                          const sd_cuda_queue *queue) {
    if (l->history) SD_TRY(sd_cuda_follow(queue, l->history));
    sd_cu_graph_exec graph = l->history && !queue->is_capturing ? sd_cuda_recording(e, l) : NULL;
    if (graph) return SD_CU(cuGraphLaunch, graph, queue->handle);
    if (e->plan->has_exchanges && queue->is_capturing)
        return sd_fail(SURD_E_ARGUMENT,
                       "exchanges between ranks cannot be captured in a CUDA graph");
    SD_TRY(sd_cuda_begin_exchanges(e));
    return sd_cuda_end_exchanges(e, sd_cuda_issue(e, l, queue->handle));
}

static surd_status launch(const sd_executable *executable, const sd_launch *l) {
    sd_cuda_queue queue;
    SD_TRY(sd_cuda_begin(on_gpu(executable)->gpu, l->stream, &queue));
    return sd_cuda_end(&queue, submit(on_gpu(executable), l, &queue));
}

static surd_status launch_once(surd_device *device, const sd_plan *plan, const sd_launch *l) {
    sd_executable *executable;
    SD_TRY(sd_cuda_prepare(device, plan, &(surd_options){0}, &executable));
    surd_status status = launch(executable, l);
    sd_cuda_discard(executable);
    return status;
}

static surd_status rearrange(const sd_elements *to, const sd_elements *from, surd_stream *stream) {
    static const surd_dtype of_size[] = {
        [1] = SURD_U8, [2] = SURD_U16, [4] = SURD_U32, [8] = SURD_U64};
    sd_buffer buffer = {
        .kind = SD_BUFFER_BOUND, .dtype = of_size[to->element_size], .shape = to->layout.shape};
    sd_plan *plan = sd_calloc(1, sizeof *plan);
    if (!plan) return SURD_E_MEMORY;
    surd_status status = SURD_E_MEMORY;
    if (SD_RESERVE(&plan->buffers, 2) &&
        sd_add_copy_step(plan, buffer.dtype, 0, &to->layout, 1, &from->layout)) {
        void *addresses[] = {to->data, from->data};
        plan->buffers.items[0] = plan->buffers.items[1] = buffer;
        plan->buffers.count = plan->bound_count = 2;
        status =
            launch_once(to->device, plan, &(sd_launch){.buffers = addresses, .stream = stream});
    }
    sd_plan_free(plan);
    return status;
}

static surd_status copy(const sd_elements *to, const sd_elements *from, surd_stream *stream) {
    sd_cuda_queue queue;
    SD_TRY(sd_cuda_begin(sd_gpu_of(to->device), stream, &queue));
    if (sd_layout_is_dense(&to->layout) && sd_layout_is_dense(&from->layout))
        return sd_cuda_end(&queue,
                           SD_CU(cuMemcpyDtoDAsync, sd_cuda_address(to->data),
                                 sd_cuda_address(from->data), sd_elements_bytes(to), queue.handle));
    /* The caller's graph would outlive the kernel. */
    if (queue.is_capturing)
        return sd_cuda_leave(sd_fail(SURD_E_ARGUMENT, "a strided copy cannot be captured in a CUDA "
                                                      "graph; let a program make it"));
    return sd_cuda_leave(rearrange(to, from, stream));
}

const sd_backend sd_cuda_backend = {
    .allocate = sd_cuda_allocate,
    .release = sd_cuda_release,
    .copy = copy,
    .prepare = sd_cuda_prepare,
    .discard = sd_cuda_discard,
    .constant = constant,
    .launch = launch,
    .time = sd_cuda_time,
    .peak = sd_cuda_peak,
    .bandwidth = sd_cuda_bandwidth,
    .check_address = sd_cuda_check_address,
    .transfer = sd_cuda_transfer,
    .source = source,
    .forget = sd_cuda_forget,
    .open_stream = sd_cuda_open_stream,
    .close_stream = sd_cuda_close_stream,
    .wait = sd_cuda_wait,
    .synchronize = sd_cuda_synchronize,
    .settle = sd_cuda_settle,
};
