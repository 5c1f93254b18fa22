/* What the parts of the emulator share. One lock covers all of it. The stand-ins for NVRTC,
 * cuBLAS and NCCL link against the driver, which exports to them what is marked here. */
#ifndef TESTS_CUDA_EMULATOR_DRIVER_H
#define TESTS_CUDA_EMULATOR_DRIVER_H

#include "constants.h"
#include "control.h"
#include "cuda/api.h"
#include "image.h"

#include <stdbool.h>

#define EMU_PROTOTYPE(result, name, symbol, parameters) EMU_EXPORT result symbol parameters;
#define EMU_FUNCTIONS(X)                                                                           \
    SD_CUDA_DRIVER_FUNCTIONS(X) SD_NVRTC_FUNCTIONS(X) SD_CUBLAS_FUNCTIONS(X) SD_NCCL_FUNCTIONS(X)
EMU_FUNCTIONS(EMU_PROTOTYPE)

#define EMU_FUNCTION_ID(result, name, symbol, parameters) ID_##name,
typedef enum { EMU_FUNCTIONS(EMU_FUNCTION_ID) FUNCTION_COUNT } function_id;

#define EMU_ENUMERATOR(name, value) name = (value),
enum { EMU_CONSTANTS(EMU_ENUMERATOR) };
typedef int CUresult;

/* NaN in every float dtype, and no valid bool. */
enum { POISON = 0xff };

#define TRY(call)                                                                                  \
    do {                                                                                           \
        int failure = (call);                                                                      \
        if (failure) return failure;                                                               \
    } while (0)

/* ---- calls.c ---- */

typedef enum { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT } call_needs;

EMU_EXPORT int emu_enter(function_id function, call_needs needs);
EMU_EXPORT void emu_leave(const int *entered);

/* Starts each function: takes the lock until it returns, counts the call, and fails it if asked. */
#define ENTER(name, needs)                                                                         \
    __attribute__((cleanup(emu_leave))) int entered = emu_enter(ID_##name, needs);                 \
    if (entered) return entered

typedef enum {
    DEVICE_BYTES,
    DEVICE_ALLOCATIONS,
    PINNED_ALLOCATIONS,
    STREAMS,
    EVENTS,
    MODULES,
    GRAPHS,
    GRAPH_EXECUTABLES,
    PROGRAMS,
    QUEUED_OPERATIONS,
    FAULTS,
    KERNELS_RUN,
    PRODUCTS_RUN,
    TF32_PRODUCTS_RUN,
    KIND_COUNT
} kind;

EMU_EXPORT extern long emu_counts[KIND_COUNT];

/* Explains a misuse, and returns `result`. */
EMU_EXPORT int emu_fault(int result, const char *format, ...) __attribute__((format(printf, 2, 3)));
EMU_EXPORT long emu_setting(const char *variable, long otherwise);

/* If the host itself fails the emulator, the process ends. */
EMU_EXPORT void emu_require(bool condition, const char *what);
EMU_EXPORT void *emu_zeros(size_t bytes);

/* How every handle begins. It outlasts its destruction, so that a later use is noticed. */
typedef struct object {
    struct object *older;
    kind kind;
    bool destroyed;
    sd_cu_context context;
} object;

extern object *newest_objects[KIND_COUNT];
void *new_object(kind which, size_t bytes);
CUresult check_object(const void *handle, kind which);
CUresult destroy_object(void *handle, kind which);

/* ---- context.c ---- */

struct CUctx_st {
    int device;
    bool retained;
    CUresult error; /* of queued work; it stays */
    size_t allocated;
    sd_cu_stream legacy;
};

enum { MAX_DEVICES = 8 };

extern bool initialized;
extern int architecture;
extern size_t memory_limit;

EMU_EXPORT sd_cu_context emu_current_context(void);
CUresult check_context(sd_cu_context context);

/* ---- memory.c ---- */

typedef struct allocation {
    struct allocation *next, *next_open;
    char *start;
    size_t bytes;
    sd_cu_context context;
    bool pinned;
    /* Until its first use it holds this many zeros and then poison, and takes no memory. */
    bool used;
    size_t zeros;
    struct history *history;
} allocation;

/* Addresses that nothing may touch yet. */
char *reserve(size_t bytes);
/* Makes the allocation that holds these bytes usable until close_allocations. NULL if there is none
 * that the running work may use. */
EMU_EXPORT allocation *emu_open(const void *address, size_t bytes);
void close_allocations(void);
EMU_EXPORT const char *emu_describe(const void *address);

/* ---- stream.c ---- */

typedef CUresult (*action)(const void *payload);

typedef struct operation {
    struct operation *next;
    action run;
    size_t bytes;
    _Alignas(16) char payload[];
} operation;

typedef struct {
    operation *first, *last;
} queue;

/* Also an executable graph. */
struct CUgraph_st {
    object base;
    queue operations;
};

struct CUstream_st {
    object base;
    bool blocking, legacy;
    queue pending;
    long queued, done;
    struct {
        int status, mode;
        const void *thread;
        queue operations;
    } capture;
};

/* The context of the work that is running. */
extern sd_cu_context working_context;

void append(queue *q, action run, const void *payload, size_t bytes);
void clear(queue *q);
/* Turns the special handles into streams, and checks the others. */
CUresult find_stream(sd_cu_stream *stream);
/* Copies the payload. Nothing runs until the host waits for it. */
EMU_EXPORT CUresult emu_enqueue(sd_cu_stream stream, action run, const void *payload, size_t bytes);
CUresult synchronize(sd_cu_stream stream);

/* ---- capture.c ---- */

/* Fails the call and spoils the stream's capture. */
CUresult spoil_capture(sd_cu_stream stream, CUresult result, const char *what);
/* For the calls that a capture forbids unless it, or the thread, is relaxed. */
EMU_EXPORT CUresult emu_check_unsafe_call(const char *function);

/* ---- grid.c ---- */

CUresult run_grid(const emu_kernel *kernel, unsigned blocks, unsigned threads, const void *value);

#endif
