/* Stream capture and graphs. A capture keeps to one stream, so a graph is a list. */
#include "driver.h"

/* Its address also tells threads apart. */
static _Thread_local int thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
static long strict_captures; /* ever begun, that were not relaxed */

CUresult spoil_capture(sd_cu_stream stream, CUresult result, const char *what) {
    if (stream->capture.status) stream->capture.status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    return emu_fault(result, "%s during a capture", what);
}

static bool forbids_unsafe_calls(sd_cu_stream stream) {
    if (!stream->capture.status || stream->capture.mode == SD_CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    return stream->capture.thread == &thread_mode ||
           (thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
            stream->capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult emu_check_unsafe_call(const char *function) {
    if (!strict_captures || thread_mode == SD_CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_SUCCESS;
    for (object *o = newest_objects[STREAMS]; o; o = o->older)
        if (forbids_unsafe_calls((sd_cu_stream)o))
            return spoil_capture((sd_cu_stream)o, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, function);
    return CUDA_SUCCESS;
}

static CUresult check_mode(int mode) {
    if (mode >= 0 && mode <= SD_CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_SUCCESS;
    return emu_fault(CUDA_ERROR_INVALID_VALUE, "%d is not a capture mode", mode);
}

int cuThreadExchangeStreamCaptureMode(int *mode) {
    ENTER(cuThreadExchangeStreamCaptureMode, NEEDS_INIT);
    TRY(check_mode(*mode));
    int before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

int cuStreamIsCapturing(sd_cu_stream stream, int *status) {
    ENTER(cuStreamIsCapturing, NEEDS_INIT);
    TRY(find_stream(&stream));
    for (object *o = newest_objects[STREAMS]; stream->legacy && o; o = o->older) {
        sd_cu_stream other = (sd_cu_stream)o;
        if (o->context == stream->base.context && other->blocking && other->capture.status)
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    *status = stream->capture.status;
    return CUDA_SUCCESS;
}

int cuStreamBeginCapture_v2(sd_cu_stream stream, int mode) {
    ENTER(cuStreamBeginCapture, NEEDS_INIT);
    TRY(check_mode(mode));
    TRY(find_stream(&stream));
    if (stream->legacy)
        return emu_fault(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a capture of the legacy stream");
    if (stream->capture.status)
        return emu_fault(CUDA_ERROR_ILLEGAL_STATE, "a capture of a stream that is being captured");
    stream->capture.status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    stream->capture.mode = mode;
    stream->capture.thread = &thread_mode;
    strict_captures += mode != SD_CU_STREAM_CAPTURE_MODE_RELAXED;
    return CUDA_SUCCESS;
}

static sd_cu_graph new_graph(kind which, sd_cu_context context, const queue *operations) {
    sd_cu_graph graph = new_object(which, sizeof *graph);
    graph->base.context = context;
    for (const operation *o = operations->first; o; o = o->next)
        append(&graph->operations, o->run, o->payload, o->bytes);
    return graph;
}

int cuStreamEndCapture(sd_cu_stream stream, sd_cu_graph *graph) {
    /* Even an end that fails ends the capture. */
    __attribute__((cleanup(emu_leave))) int result = emu_enter(ID_cuStreamEndCapture, NEEDS_INIT);
    TRY(find_stream(&stream));
    *graph = NULL;
    if (!stream->capture.status) return emu_fault(CUDA_ERROR_ILLEGAL_STATE, "no capture to end");
    if (stream->capture.mode != SD_CU_STREAM_CAPTURE_MODE_RELAXED &&
        stream->capture.thread != &thread_mode)
        result = emu_fault(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread's capture");
    else if (stream->capture.status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    else if (!result)
        *graph = new_graph(GRAPHS, stream->base.context, &stream->capture.operations);
    clear(&stream->capture.operations);
    stream->capture.status = SD_CU_STREAM_CAPTURE_STATUS_NONE;
    return result;
}

int cuGraphInstantiateWithFlags(sd_cu_graph_exec *exec, sd_cu_graph graph,
                                unsigned long long flags) {
    ENTER(cuGraphInstantiateWithFlags, NEEDS_CONTEXT);
    TRY(check_object(graph, GRAPHS));
    if (flags) return emu_fault(CUDA_ERROR_NOT_SUPPORTED, "a graph's flags are not emulated");
    *exec = (sd_cu_graph_exec)new_graph(GRAPH_EXECUTABLES, graph->base.context, &graph->operations);
    return CUDA_SUCCESS;
}

int cuGraphLaunch(sd_cu_graph_exec exec, sd_cu_stream stream) {
    ENTER(cuGraphLaunch, NEEDS_CONTEXT);
    TRY(check_object(exec, GRAPH_EXECUTABLES));
    TRY(find_stream(&stream));
    if (stream->capture.status)
        return spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "cuGraphLaunch");
    sd_cu_graph graph = (sd_cu_graph)exec;
    if (graph->base.context != stream->base.context)
        return emu_fault(CUDA_ERROR_INVALID_HANDLE, "a graph launched on another context");
    for (const operation *o = graph->operations.first; o; o = o->next)
        TRY(emu_enqueue(stream, o->run, o->payload, o->bytes));
    return CUDA_SUCCESS;
}

static CUresult destroy_graph(sd_cu_graph graph, kind which) {
    TRY(destroy_object(graph, which));
    clear(&graph->operations);
    return CUDA_SUCCESS;
}

int cuGraphExecDestroy(sd_cu_graph_exec exec) {
    ENTER(cuGraphExecDestroy, NEEDS_INIT);
    return destroy_graph((sd_cu_graph)exec, GRAPH_EXECUTABLES);
}

int cuGraphDestroy(sd_cu_graph graph) {
    ENTER(cuGraphDestroy, NEEDS_INIT);
    return destroy_graph(graph, GRAPHS);
}
