#include "cuda/exchange.h"

/* A bucket that finds its event taken by a later one merely waits for that one too. */
enum { EVENTS = 64 };

typedef struct {
    sd_gpu *gpu;
    sd_nccl_comm comm;
    sd_cu_stream stream;
    sd_cu_event ready, done[EVENTS];
} links;

static surd_status check(const links *l, const char *function, int result) {
    if (result == SD_ncclSuccess) return SURD_OK;
    const char *detail = sd_cu.ncclGetLastError(l->comm);
    return sd_fail(SURD_E_PEER, "NCCL error %d in %s: %s%s%s", result, function,
                   sd_cu.ncclGetErrorString(result), detail && *detail ? "; " : "",
                   detail ? detail : "");
}

#define NCCL(l, function, ...) check(l, #function, sd_cu.function(__VA_ARGS__))

static void free_links(void *context) {
    links *l = context;
    if (sd_cuda_enter(l->gpu) == SURD_OK) {
        if (l->stream) sd_cu.cuStreamSynchronize(l->stream);
        if (l->comm) sd_cu.ncclCommDestroy(l->comm);
        if (l->ready) sd_cu.cuEventDestroy(l->ready);
        for (int i = 0; i < EVENTS && l->done[i]; i++) sd_cu.cuEventDestroy(l->done[i]);
        if (l->stream) sd_cu.cuStreamDestroy(l->stream);
        sd_cuda_leave(SURD_OK);
    }
    sd_free(l);
}

static surd_status new_event(sd_cu_event *event) {
    sd_cu_event made;
    SD_TRY(SD_CU(cuEventCreate, &made, SD_CU_EVENT_DISABLE_TIMING));
    *event = made;
    return SURD_OK;
}

/* All that a rank does by itself. */
static surd_status get_ready(links *l, bool makes_id, sd_nccl_id *id) {
    sd_cu_stream stream;
    SD_TRY(SD_CU(cuStreamCreate, &stream, SD_CU_STREAM_NON_BLOCKING));
    l->stream = stream;
    SD_TRY(new_event(&l->ready));
    for (int i = 0; i < EVENTS; i++) SD_TRY(new_event(&l->done[i]));
    return makes_id ? NCCL(l, ncclGetUniqueId, id) : SURD_OK;
}

/* NCCL would wait for ever for a rank that has given up. */
static surd_status agree_to_go_on(surd_group *group, surd_status own) {
    int64_t culprit = own == SURD_OK ? -1 : group->membership.rank;
    sd_message message = {&culprit, 1, SURD_I64, sizeof culprit, SD_EXCHANGE_MAX, 0};
    SD_TRY(sd_group_exchange(group, &message, SD_NO_SLOT));
    if (own != SURD_OK || culprit < 0) return own;
    return sd_fail(SURD_E_PEER, "rank %d cannot start NCCL", (int)culprit);
}

static surd_status link_up(surd_group *group, links *l) {
    const sd_membership *own = &group->membership;
    sd_nccl_id id = {{0}};
    sd_nccl_comm comm;
    SD_TRY(agree_to_go_on(group, l ? get_ready(l, own->rank == 0, &id) : SURD_E_MEMORY));
    SD_TRY(sd_group_exchange(group, &(sd_message){&id, sizeof id, SURD_U8, 1, SD_EXCHANGE_COPY, 0},
                             SD_NO_SLOT));
    SD_TRY(NCCL(l, ncclCommInitRank, &comm, own->size, id, own->rank));
    l->comm = comm;
    return SURD_OK;
}

static surd_status provide_links(surd_group *group, sd_gpu *gpu) {
    links *l = group->links;
    if (l && l->gpu != gpu)
        return sd_fail(SURD_E_DEVICE, "this rank exchanges on %s, so its group cannot use %s too",
                       l->gpu->name, gpu->name);
    if (l) return SURD_OK;
    l = sd_calloc(1, sizeof *l);
    if (l) l->gpu = gpu;
    surd_status status = link_up(group, l);
    if (status == SURD_OK) {
        group->links = l;
        group->free_links = free_links;
    } else if (l) {
        free_links(l);
    }
    return status;
}

static surd_status begin(const sd_cuda_executable *e) {
    sd_roll_call call;
    SD_TRY(sd_begin_roll_call(e->group, e->plan, true, &call));
    SD_TRY(sd_conclude_roll_call(e->group, &call));
    return SD_WITHIN(e->gpu, provide_links(e->group, e->gpu));
}

surd_status sd_cuda_begin_exchanges(const sd_cuda_executable *e) {
    if (!e->plan->has_exchanges) return SURD_OK;
    sd_lock_groups();
    surd_status status = begin(e);
    if (status != SURD_OK) sd_unlock_groups();
    return status;
}

/* After a launch that stopped half way, what is queued might never find its peers. */
static void give_up(surd_group *group) {
    links *l = group->links;
    group->is_broken = true;
    if (sd_cuda_enter(l->gpu) != SURD_OK) return;
    sd_cu.ncclCommAbort(l->comm);
    l->comm = NULL;
    sd_cu.cuStreamSynchronize(l->stream);
    sd_cuda_leave(SURD_OK);
}

surd_status sd_cuda_end_exchanges(const sd_cuda_executable *e, surd_status status) {
    if (!e->plan->has_exchanges) return status;
    if (status != SURD_OK) give_up(e->group);
    sd_unlock_groups();
    return status;
}

static surd_status queue_message(const links *l, const sd_message *m) {
    static const int ops[] = {[SD_EXCHANGE_SUM] = SD_ncclSum,
                              [SD_EXCHANGE_PROD] = SD_ncclProd,
                              [SD_EXCHANGE_MAX] = SD_ncclMax};
    if (m->op == SD_EXCHANGE_COPY)
        return NCCL(l, ncclBroadcast, m->data, m->data, m->count * m->element_size, SD_ncclUint8,
                    m->root, l->comm, l->stream);
    int type = m->dtype == SURD_F32   ? SD_ncclFloat32
               : m->dtype == SURD_F64 ? SD_ncclFloat64
                                      : SD_ncclInt64;
    return NCCL(l, ncclAllReduce, m->data, m->data, m->count, type, ops[m->op], l->comm, l->stream);
}

surd_status sd_cuda_issue_exchange(const sd_cuda_executable *e, const sd_step *step,
                                   const sd_launch *launch, sd_cu_stream stream) {
    const links *l = e->group->links;
    const sd_exchange_settings *settings = sd_exchange_of(step);
    sd_cu_event done = l->done[settings->bucket % EVENTS];
    if (sd_step_exchanges(step)) {
        sd_message message = sd_message_of(e->plan, step, launch->buffers);
        SD_TRY(SD_CU(cuEventRecord, l->ready, stream));
        SD_TRY(SD_CU(cuStreamWaitEvent, l->stream, l->ready, 0));
        SD_TRY(queue_message(l, &message));
        SD_TRY(SD_CU(cuEventRecord, done, l->stream));
        if (!settings->is_urgent) return SURD_OK;
    }
    return SD_CU(cuStreamWaitEvent, stream, done, 0);
}
