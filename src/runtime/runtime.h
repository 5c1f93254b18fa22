/* What the parts of the runtime share. */
#ifndef SD_RUNTIME_RUNTIME_H
#define SD_RUNTIME_RUNTIME_H

#include "compile/compile.h"
#include "plan/backend.h"

#include <surd/parallel.h>

/* The CPU for NULL. */
surd_device *sd_device(surd_device *device);

struct surd_tensor {
    atomic_int references;
    surd_device *device;
    surd_dtype dtype;
    sd_layout layout;               /* normalised, so that it can key a plan */
    int64_t strides[SURD_MAX_RANK]; /* as the caller sees them */
    void *data;
    bool is_read_only;
    void *block; /* if the memory is the tensor's own */
    size_t capacity;
    void (*release)(void *context);
    void *context;
};

/* `what` starts an error's message. */
surd_tensor *sd_tensor_allocate(const char *what, surd_device *device, surd_dtype dtype,
                                const sd_shape *shape, bool zeroed);
/* Gives a tensor that owns enough memory another shape. */
void sd_tensor_reshape(surd_tensor *tensor, const sd_shape *shape);

typedef struct {
    uintptr_t start, end;
} sd_addresses;

/* The range that its elements span. */
sd_addresses sd_tensor_addresses(const surd_tensor *tensor);
/* Whether those ranges meet. */
bool sd_tensors_overlap(const surd_tensor *a, const surd_tensor *b);
/* Whether two of its elements may be one in memory. */
bool sd_tensor_repeats(const surd_tensor *tensor);

/* Between any two arrangements of one shape, on any devices. `stream` is NULL or on either. */
surd_status sd_copy(const sd_elements *to, const sd_elements *from, surd_stream *stream);

/* A plan for one set of shapes, ready to launch. */
typedef struct {
    atomic_int references;
    surd_device *device;
    sd_plan *plan;
    sd_executable *executable;
    int64_t *key;
    size_t key_length;
    uint64_t hash, last_used;
} sd_specialisation;

typedef SD_ARRAY(int64_t) sd_key;

struct surd_program {
    atomic_int references;
    sd_source source;
    sd_table inputs, outputs; /* the source's ports, by name */
    surd_options options;     /* with the defaults filled in */
    const bool *needs;        /* by input: it is read, or gives a size */
    bool has_deciding_inputs;

    /* The lock in plan_cache.c guards these. */
    SD_ARRAY(sd_specialisation *) cache;
    uint64_t clock;
};

typedef struct {
    surd_tensor **tensors; /* by port; NULL where nothing is bound */
    bool *holds_rows;      /* by port: the tensor is this rank's share of the batch */
    bool is_shared;        /* the batch is divided among ranks */
    sd_share share;
} sd_bindings;

/* Fills in `needs` (needs.c). */
surd_status sd_find_needs(surd_program *program);

/* Describes the bindings, as far as they decide the plan (bindings.c). */
surd_status sd_make_key(const surd_program *program, const sd_bindings *bound, sd_key *key);
/* Checks the tensors' shapes against the inputs', and gives the dimensions their numbers. */
surd_status sd_solve_dims(const sd_source *source, const sd_bindings *bound, sd_dim_values *dims);

/* Finds the plan for `key`, or compiles it for the tensors. The caller gets a reference. */
surd_status sd_specialise(surd_program *program, const sd_bindings *bound, const sd_key *key,
                          sd_specialisation **found);
bool sd_has_key(const sd_specialisation *specialisation, const sd_key *key);
void sd_specialisation_free(sd_specialisation *specialisation);

const surd_options *sd_run_options(const surd_run *run);
/* These two take a prepared run. The second executes it through its back end's `time`. */
sd_specialisation *sd_run_specialisation(const surd_run *run);
surd_status sd_run_timed(surd_run *run, int64_t *ends);

#endif
