/* The stand-in for NCCL. Its calls are queued like kernels, and the ranks meet in a segment of
 * shared memory that the unique id names. */
#define _GNU_SOURCE
#include "driver.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MOST_RANKS = 8, PIECE_BYTES = 1 << 16, BROADCAST = -1, PATIENCE_SECONDS = 120 };

/* What all the ranks must ask for. */
typedef struct {
    size_t count;
    int type, op, root, ranks;
} request;

typedef struct {
    atomic_long arrivals;
    struct {
        int device;
        request asked;
        _Alignas(double) char piece[PIECE_BYTES];
    } seats[MOST_RANKS];
} meeting;

struct ncclComm {
    sd_nccl_comm older;
    sd_cu_context context;
    meeting *meeting; /* NULL once it is destroyed */
    int rank, ranks;
    long barriers;
};

typedef struct {
    sd_nccl_comm comm;
    request asked;
    char *data;
} call;

static const char *last_error = "";

static bool all_arrive(sd_nccl_comm comm) {
    long wanted = ++comm->barriers * comm->ranks;
    atomic_fetch_add(&comm->meeting->arrivals, 1);
    for (time_t start = time(NULL); atomic_load(&comm->meeting->arrivals) < wanted; usleep(100))
        if (time(NULL) - start > PATIENCE_SECONDS) return false;
    return true;
}

static CUresult meet(sd_nccl_comm comm) {
    if (all_arrive(comm)) return CUDA_SUCCESS;
    return emu_fault(CUDA_ERROR_LAUNCH_FAILED, "NCCL would hang: a rank does not come");
}

#define COMBINE(type, op, to, from, bytes)                                                         \
    for (size_t i = 0; i < (bytes) / sizeof(type); i++) {                                          \
        type a = ((type *)(to))[i], b = ((const type *)(from))[i];                                 \
        ((type *)(to))[i] = (op) == SD_ncclSum    ? a + b                                          \
                            : (op) == SD_ncclProd ? a * b                                          \
                            : a > b               ? a                                              \
                                                  : b;                                                           \
    }

static void combine(const request *asked, char *to, const char *from, size_t bytes) {
    if (asked->type == SD_ncclFloat32) {
        COMBINE(float, asked->op, to, from, bytes)
    } else if (asked->type == SD_ncclFloat64) {
        COMBINE(double, asked->op, to, from, bytes)
    } else if (asked->op == SD_ncclMax) {
        COMBINE(int64_t, SD_ncclMax, to, from, bytes)
    } else {
        COMBINE(uint64_t, asked->op, to, from, bytes)
    }
}

static CUresult exchange_piece(const call *c, char *data, size_t bytes) {
    meeting *m = c->comm->meeting;
    m->seats[c->comm->rank].asked = c->asked;
    memcpy(m->seats[c->comm->rank].piece, data, bytes);
    TRY(meet(c->comm));
    for (int rank = 0; rank < c->comm->ranks; rank++)
        if (memcmp(&m->seats[rank].asked, &c->asked, sizeof c->asked) != 0)
            return emu_fault(CUDA_ERROR_LAUNCH_FAILED, "NCCL's ranks make different calls");
    memcpy(data, m->seats[c->asked.root].piece, bytes);
    for (int rank = 1; c->asked.op != BROADCAST && rank < c->comm->ranks; rank++)
        combine(&c->asked, data, m->seats[rank].piece, bytes);
    return meet(c->comm);
}

static size_t size_of(int type) {
    if (type == SD_ncclInt64 || type == SD_ncclFloat64) return sizeof(double);
    return type == SD_ncclFloat32 ? sizeof(float) : type == SD_ncclUint8;
}

static CUresult run_call(const void *payload) {
    const call *c = payload;
    size_t bytes = c->asked.count * size_of(c->asked.type);
    if (!c->comm->meeting) return CUDA_SUCCESS; /* it was aborted */
    if (!emu_open(c->data, bytes))
        return emu_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "NCCL's buffer: %zu bytes at %s", bytes,
                         emu_describe(c->data));
    for (size_t done = 0; done < bytes; done += PIECE_BYTES)
        TRY(exchange_piece(c, c->data + done,
                           bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES));
    return CUDA_SUCCESS;
}

static int check_comm(sd_nccl_comm comm) {
    if (!comm || !comm->meeting) return emu_fault(ncclInvalidArgument, "NCCL has no communicator");
    if (comm->context == emu_current_context()) return SD_ncclSuccess;
    return emu_fault(ncclInvalidUsage, "the NCCL communicator's context is not current");
}

static int enqueue(call c, const void *from, sd_cu_stream stream) {
    TRY(check_comm(c.comm));
    if (from != c.data || !size_of(c.asked.type) || c.asked.op > SD_ncclMax ||
        (c.asked.op != BROADCAST && c.asked.type == SD_ncclUint8))
        return emu_fault(ncclInvalidArgument, "that call of NCCL is not emulated");
    if (c.asked.root < 0 || c.asked.root >= c.comm->ranks)
        return emu_fault(ncclInvalidArgument, "NCCL's root is not a rank");
    c.asked.ranks = c.comm->ranks;
    return emu_enqueue(stream, run_call, &c, sizeof c) ? ncclUnhandledCudaError : SD_ncclSuccess;
}

int ncclAllReduce(const void *from, void *to, size_t count, int type, int op, sd_nccl_comm comm,
                  sd_cu_stream stream) {
    ENTER(ncclAllReduce, NEEDS_NOTHING);
    return enqueue((call){comm, {.count = count, .type = type, .op = op}, to}, from, stream);
}

int ncclBroadcast(const void *from, void *to, size_t count, int type, int root, sd_nccl_comm comm,
                  sd_cu_stream stream) {
    ENTER(ncclBroadcast, NEEDS_NOTHING);
    request asked = {.count = count, .type = type, .op = BROADCAST, .root = root};
    return enqueue((call){comm, asked, to}, from, stream);
}

int ncclGetVersion(int *version) {
    *version = 22809;
    return SD_ncclSuccess;
}

const char *ncclGetErrorString(int result) {
    return result == ncclInvalidUsage ? "invalid usage" : "an error";
}

const char *ncclGetLastError(sd_nccl_comm comm) {
    (void)comm;
    return last_error;
}

int ncclGetUniqueId(sd_nccl_id *id) {
    static int made;
    ENTER(ncclGetUniqueId, NEEDS_NOTHING);
    (void)snprintf(id->bytes, sizeof id->bytes, "/surd-emulated-nccl-%d-%lld-%d", (int)getpid(),
                   (long long)time(NULL), made++);
    return SD_ncclSuccess;
}

static meeting *open_meeting(const char *name) {
    int file = shm_open(name, O_RDWR | O_CREAT, 0600);
    emu_require(file >= 0 && ftruncate(file, sizeof(meeting)) == 0, "NCCL's shared memory");
    meeting *m = mmap(NULL, sizeof *m, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    emu_require(m != MAP_FAILED && close(file) == 0, "mapping NCCL's shared memory");
    return m;
}

static int close_meeting(sd_nccl_comm comm, int result) {
    munmap(comm->meeting, sizeof *comm->meeting);
    comm->meeting = NULL;
    return result;
}

static bool share_a_device(const meeting *m, int ranks) {
    for (int rank = 0; rank < ranks; rank++)
        for (int other = 0; other < rank; other++)
            if (m->seats[rank].device == m->seats[other].device) return true;
    return false;
}

int ncclCommInitRank(sd_nccl_comm *made, int ranks, sd_nccl_id id, int rank) {
    static sd_nccl_comm newest;
    ENTER(ncclCommInitRank, NEEDS_NOTHING);
    if (!emu_current_context() || emu_check_unsafe_call("ncclCommInitRank"))
        return emu_fault(ncclUnhandledCudaError, "ncclCommInitRank cannot use CUDA");
    if (rank < 0 || rank >= ranks || ranks > MOST_RANKS || id.bytes[0] != '/')
        return emu_fault(ncclInvalidArgument, "NCCL's rank or unique id is wrong");
    sd_nccl_comm comm = emu_zeros(sizeof *comm);
    *comm =
        (struct ncclComm){newest, emu_current_context(), open_meeting(id.bytes), rank, ranks, 0};
    newest = comm;
    comm->meeting->seats[rank].device = comm->context->device;
    CUresult absence = meet(comm);
    shm_unlink(id.bytes);
    if (absence) return close_meeting(comm, ncclSystemError);
    if (share_a_device(comm->meeting, ranks)) {
        last_error = "Duplicate GPU detected";
        return close_meeting(comm, ncclInvalidUsage);
    }
    *made = comm;
    return SD_ncclSuccess;
}

int ncclCommDestroy(sd_nccl_comm comm) {
    ENTER(ncclCommDestroy, NEEDS_NOTHING);
    TRY(check_comm(comm));
    return close_meeting(comm, SD_ncclSuccess);
}

int ncclCommAbort(sd_nccl_comm comm) {
    ENTER(ncclCommAbort, NEEDS_NOTHING);
    TRY(check_comm(comm));
    return close_meeting(comm, SD_ncclSuccess);
}
