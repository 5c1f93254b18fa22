/* libsurd-mpi: the only code that sees MPI. */
#include "base/mpi_module.h"
#include "system/exit.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define QUOTED(x) #x
#define TEXT(x) QUOTED(x)
#if defined(OPEN_MPI)
#define DESCRIPTION                                                                                \
    "Open MPI " TEXT(OMPI_MAJOR_VERSION) "." TEXT(OMPI_MINOR_VERSION) "." TEXT(OMPI_RELEASE_VERSION)
#elif defined(MPICH_VERSION)
#define DESCRIPTION "MPICH " MPICH_VERSION
#else
#define DESCRIPTION "MPI " TEXT(MPI_VERSION) "." TEXT(MPI_SUBVERSION)
#endif

struct sd_communicator {
    MPI_Comm all, local;
    MPI_Request requests[SD_EXCHANGE_SLOTS];
    int pending;
};

static const char *cause_of(int code) {
    static _Thread_local char text[MPI_MAX_ERROR_STRING];
    int length;
    if (code == MPI_SUCCESS) return NULL;
    return MPI_Error_string(code, text, &length) == MPI_SUCCESS ? text : "MPI gave no cause";
}

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const char *tried = (call);                                                                \
        if (tried) return tried;                                                                   \
    } while (0)
#define TRY_MPI(call) TRY(cause_of(call))

static bool has_ended(void) {
    int ended = 0;
    return MPI_Finalized(&ended) != MPI_SUCCESS || ended;
}

static const char *check_alive(void) { return has_ended() ? "MPI has been finalised" : NULL; }

/* Plain MPI_Init lets only the thread that called it use MPI, and some networks rely on that. */
static const char *check_thread(void) {
    int level, is_main;
    TRY(check_alive());
    TRY_MPI(MPI_Query_thread(&level));
    TRY_MPI(MPI_Is_thread_main(&is_main));
    if (is_main || level >= MPI_THREAD_SERIALIZED) return NULL;
    return "only the thread that initialised MPI may use it; ask MPI_Init_thread for "
           "MPI_THREAD_SERIALIZED";
}

/* Starting and ending MPI. */

static void finalise(void) {
    if (!has_ended()) MPI_Finalize();
}

/* A program that has linked another MPI lends the module that one's functions, whose handles are
 * of other types. */
static const char *check_family(void) {
    static char
        version[8192 > MPI_MAX_LIBRARY_VERSION_STRING ? 8192 : MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    TRY_MPI(MPI_Get_library_version(version, &length));
#ifndef OPEN_MPI
    bool is_foreign = strstr(version, "Open MPI") != NULL;
#else
    bool is_foreign = strstr(version, "MPICH") || strstr(version, "Intel(R) MPI");
#endif
    return is_foreign ? "the program's MPI is not of the kind that libsurd-mpi was built with"
                      : NULL;
}

static const char *start(bool may_initialise) {
    int is_started, provided;
    TRY(check_family());
    TRY(check_alive());
    TRY_MPI(MPI_Initialized(&is_started));
    if (is_started) return check_thread();
    if (!may_initialise) return "MPI has not been initialised";
    TRY_MPI(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided));
    /* Finalising waits for the other ranks, which may be waiting for this one in an exchange. So a
     * rank that fails just goes, and the launcher ends the rest. */
    return sd_on_success(finalise) ? NULL : "out of memory";
}

/* Communicators. */

/* What cannot be freed here goes when MPI ends. */
static void leave(sd_communicator *c) {
    if (c->all != MPI_COMM_NULL && !check_thread()) MPI_Comm_free(&c->all);
    if (c->local != MPI_COMM_NULL && !check_thread()) MPI_Comm_free(&c->local);
    free(c);
}

static const char *duplicate(MPI_Comm given, sd_communicator *c, sd_membership *m) {
    int has_two_groups;
    if (!given || given == MPI_COMM_NULL) return "the handle is not of a communicator";
    TRY_MPI(MPI_Comm_test_inter(given, &has_two_groups));
    if (has_two_groups) return "an intercommunicator cannot be a group";
    TRY_MPI(MPI_Comm_dup(given, &c->all));
    TRY_MPI(MPI_Comm_set_errhandler(c->all, MPI_ERRORS_RETURN));
    TRY_MPI(MPI_Comm_rank(c->all, &m->rank));
    TRY_MPI(MPI_Comm_size(c->all, &m->size));
    TRY_MPI(MPI_Comm_split_type(c->all, MPI_COMM_TYPE_SHARED, m->rank, MPI_INFO_NULL, &c->local));
    TRY_MPI(MPI_Comm_rank(c->local, &m->local_rank));
    return cause_of(MPI_Comm_size(c->local, &m->local_size));
}

static const char *join(const int *handle, sd_communicator **joined, sd_membership *membership) {
    TRY(start(!handle));
    sd_communicator *c = calloc(1, sizeof *c);
    if (!c) return "out of memory";
    c->all = c->local = MPI_COMM_NULL;
    for (int i = 0; i < SD_EXCHANGE_SLOTS; i++) c->requests[i] = MPI_REQUEST_NULL;
    const char *problem = duplicate(handle ? MPI_Comm_f2c(*handle) : MPI_COMM_WORLD, c, membership);
    if (problem)
        leave(c);
    else
        *joined = c;
    return problem;
}

/* Exchanges. */

static const char *finish(sd_communicator *c, int slot) {
    if (c->requests[slot] == MPI_REQUEST_NULL) return NULL;
    c->pending--;
    return cause_of(MPI_Wait(&c->requests[slot], MPI_STATUS_IGNORE));
}

static const char *progress(sd_communicator *c) {
    int count, slots[SD_EXCHANGE_SLOTS];
    if (!c->pending) return NULL;
    TRY_MPI(MPI_Testsome(SD_EXCHANGE_SLOTS, c->requests, &count, slots, MPI_STATUSES_IGNORE));
    c->pending = count == MPI_UNDEFINED ? 0 : c->pending - count;
    return NULL;
}

static int send_piece(const sd_communicator *c, const sd_message *m, MPI_Request *request) {
    if (m->op == SD_EXCHANGE_COPY) {
        int bytes = (int)(m->count * m->element_size);
        return request ? MPI_Ibcast(m->data, bytes, MPI_BYTE, m->root, c->all, request)
                       : MPI_Bcast(m->data, bytes, MPI_BYTE, m->root, c->all);
    }
    MPI_Datatype type = m->dtype == SURD_F32   ? MPI_FLOAT
                        : m->dtype == SURD_F64 ? MPI_DOUBLE
                                               : MPI_INT64_T;
    MPI_Op op = m->op == SD_EXCHANGE_SUM ? MPI_SUM : m->op == SD_EXCHANGE_PROD ? MPI_PROD : MPI_MAX;
    return request ? MPI_Iallreduce(MPI_IN_PLACE, m->data, (int)m->count, type, op, c->all, request)
                   : MPI_Allreduce(MPI_IN_PLACE, m->data, (int)m->count, type, op, c->all);
}

static const char *exchange(sd_communicator *c, const sd_message *message, int slot) {
    enum { PIECE_BYTES = 1 << 30 }; /* MPI counts in ints */
    TRY(check_thread());
    sd_message rest = *message;
    for (size_t most = PIECE_BYTES / rest.element_size; rest.count > most; rest.count -= most) {
        sd_message piece = rest;
        piece.count = most;
        TRY_MPI(send_piece(c, &piece, NULL));
        rest.data = (char *)rest.data + PIECE_BYTES;
    }
    if (slot == SD_NO_SLOT) return cause_of(send_piece(c, &rest, NULL));
    TRY(finish(c, slot));
    TRY_MPI(send_piece(c, &rest, &c->requests[slot]));
    c->pending++;
    return NULL;
}

static const char *all_gather(sd_communicator *c, bool is_local, const void *own, int bytes,
                              void *all) {
    TRY(check_thread());
    return cause_of(MPI_Allgather(own ? own : MPI_IN_PLACE, bytes, MPI_BYTE, all, bytes, MPI_BYTE,
                                  is_local ? c->local : c->all));
}

static void abort_job(int exit_status) {
    if (!has_ended()) MPI_Abort(MPI_COMM_WORLD, exit_status);
}

const sd_mpi_module *surd_internal_mpi_module(void) {
    static const sd_mpi_module module = {.version = SD_MPI_MODULE_VERSION,
                                         .description = DESCRIPTION,
                                         .join = join,
                                         .leave = leave,
                                         .exchange = exchange,
                                         .finish = finish,
                                         .progress = progress,
                                         .all_gather = all_gather,
                                         .abort = abort_job};
    return &module;
}
