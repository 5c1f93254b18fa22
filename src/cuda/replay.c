#include "cuda/replay.h"

#include <string.h>

/* A few sets of addresses are kept, for callers who take turns between buffers. */
enum { RECORDINGS = 8, REPLAYS_THAT_PAY = 8, MOST_PATIENCE = 63 };

typedef struct {
    sd_cu_graph_exec graph;
    uint64_t last_used; /* 0 if the place is free */
    int64_t uses;
} recording;

typedef struct sd_recordings {
    recording all[RECORDINGS];
    uint64_t clock;
    void *addresses[]; /* of the bound buffers, for each recording in turn */
} recordings;

/* The first launch is never recorded: most runs have only one, and it lets cuBLAS load its code. */
static int64_t uses_before_recording(const sd_history *history) { return 1 + history->patience; }

/* Recording costs several launches. Where that was wasted, the next one has to wait longer. */
static void drop(sd_history *history, recording *r) {
    if (r->graph) {
        sd_cu.cuGraphExecDestroy(r->graph); /* one that is running is freed when it is done */
        if (r->uses < uses_before_recording(history) + REPLAYS_THAT_PAY)
            history->patience = (int)sd_min(2 * history->patience + 1, MOST_PATIENCE);
    }
    *r = (recording){0};
}

void sd_cuda_forget(surd_device *device, sd_history *history) {
    if (sd_cuda_enter(sd_gpu_of(device)) == SURD_OK) {
        for (int i = 0; i < RECORDINGS; i++) drop(history, &history->recordings->all[i]);
        sd_cuda_leave(SURD_OK);
    }
    sd_free(history->recordings);
    history->recordings = NULL;
}

/* The place of these addresses, which may be taken from the least recently used. */
static recording *find(sd_history *history, void *const *addresses, size_t count) {
    recordings *kept = history->recordings;
    size_t oldest = 0, bytes = count * sizeof *addresses;
    for (size_t i = 0; i < RECORDINGS; i++) {
        if (kept->all[i].last_used && memcmp(&kept->addresses[i * count], addresses, bytes) == 0)
            return &kept->all[i];
        if (kept->all[i].last_used < kept->all[oldest].last_used) oldest = i;
    }
    drop(history, &kept->all[oldest]);
    memcpy(&kept->addresses[oldest * count], addresses, bytes);
    return &kept->all[oldest];
}

/* On a stream of its own, since the default stream cannot capture and others may be shared. */
static surd_status capture(const sd_cuda_executable *e, const sd_launch *launch,
                           sd_cu_graph *graph) {
    sd_cu_stream stream = e->gpu->recorder.stream;
    if (!stream) SD_TRY(SD_CU(cuStreamCreate, &stream, SD_CU_STREAM_NON_BLOCKING));
    e->gpu->recorder.stream = stream;
    SD_TRY(SD_CU(cuStreamBeginCapture, stream, SD_CU_STREAM_CAPTURE_MODE_RELAXED));
    surd_status status = sd_cuda_issue(e, launch, stream);
    SD_TRY(SD_CU(cuStreamEndCapture, stream, graph));
    return status;
}

static sd_cu_graph_exec record(const sd_cuda_executable *e, const sd_launch *launch) {
    sd_saved_error before;
    sd_cu_graph graph = NULL;
    sd_cu_graph_exec ready = NULL;
    sd_save_error(&before);
    sd_lock(&e->gpu->recorder.lock);
    surd_status status = capture(e, launch, &graph);
    sd_unlock(&e->gpu->recorder.lock);
    if (status == SURD_OK) status = SD_CU(cuGraphInstantiateWithFlags, &ready, graph, 0);
    if (graph) sd_cu.cuGraphDestroy(graph);
    sd_restore_error(&before);
    return status == SURD_OK ? ready : NULL;
}

static bool start_history(sd_history *history, size_t count) {
    sd_saved_error before;
    sd_save_error(&before);
    history->recordings = sd_calloc(1, sizeof(recordings) + RECORDINGS * count * sizeof(void *));
    sd_restore_error(&before);
    return history->recordings != NULL;
}

sd_cu_graph_exec sd_cuda_recording(const sd_cuda_executable *e, const sd_launch *launch) {
    sd_history *history = launch->history;
    size_t count = e->plan->bound_count;
    if (!e->is_worth_replaying || (!history->recordings && !start_history(history, count)))
        return NULL;
    recording *r = find(history, launch->buffers, count);
    r->last_used = ++history->recordings->clock;
    if (r->uses++ >= uses_before_recording(history) && !r->graph) {
        r->graph = record(e, launch);
        /* The cause may pass, as a lack of memory does, but trying at every launch would be slow.
         */
        if (!r->graph) r->uses = -MOST_PATIENCE;
    }
    return r->graph;
}
