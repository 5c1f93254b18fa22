/* What libsurd-mpi offers the core. The module calls nothing of the core's and keeps none of its
 * state, so one file serves libsurd.so and programs that link the core statically. */
#ifndef SD_BASE_MPI_MODULE_H
#define SD_BASE_MPI_MODULE_H

#include <surd/core.h>

/* Goes up whenever anything here changes. */
enum { SD_MPI_MODULE_VERSION = 1 };

/* So many exchanges can be under way at once. */
enum { SD_EXCHANGE_SLOTS = 64, SD_NO_SLOT = -1 };

typedef enum {
    SD_EXCHANGE_SUM,
    SD_EXCHANGE_PROD,
    SD_EXCHANGE_MAX,
    SD_EXCHANGE_COPY
} sd_exchange_op;

/* An exchange in place. A copy takes any dtype. A sum or product takes float32, float64 or int64,
 * and so does a maximum, whose elements are never NaN or -0. */
typedef struct {
    void *data;
    size_t count;
    surd_dtype dtype;
    size_t element_size;
    sd_exchange_op op;
    int root; /* of a copy */
} sd_message;

typedef struct {
    int rank, size, local_rank, local_size;
} sd_membership;

typedef struct sd_communicator sd_communicator;

/* Those that can fail return NULL, or else the cause, which lasts until the thread's next call.
 * Only one thread at a time may call, except for `abort`. */
typedef struct {
    int version;
    /* The MPI that the module was built with, as in "Open MPI 4.1.4". */
    const char *description;
    /* Duplicates a communicator; without a handle the world, starting MPI if need be. */
    const char *(*join)(const int *handle, sd_communicator **joined, sd_membership *membership);
    void (*leave)(sd_communicator *communicator);
    /* With SD_NO_SLOT it is done on return. Otherwise it first finishes what the slot holds. All
     * ranks must make the same choice between the two. */
    const char *(*exchange)(sd_communicator *communicator, const sd_message *message, int slot);
    const char *(*finish)(sd_communicator *communicator, int slot);
    /* Moves on what is under way, without waiting. */
    const char *(*progress)(sd_communicator *communicator);
    /* Among all ranks, or those on this host. `own` is NULL if it lies in its place in `all`. */
    const char *(*all_gather)(sd_communicator *communicator, bool is_local, const void *own,
                              int bytes, void *all);
    void (*abort)(int exit_status);
} sd_mpi_module;

/* The module's only symbol. */
SURD_API const sd_mpi_module *surd_internal_mpi_module(void);

#endif
