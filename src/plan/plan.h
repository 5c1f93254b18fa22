/* A plan: what a back end runs for one set of shapes. It is a list of steps over buffers. */
#ifndef SD_PLAN_PLAN_H
#define SD_PLAN_PLAN_H

#include "base/dtype.h"
#include "base/memory.h"
#include "graph/range.h"
#include "plan/dot.h"
#include "plan/loop.h"
#include "plan/routine.h"

typedef struct {
    enum {
        SD_BUFFER_BOUND, /* an input, state or output tensor */
        SD_BUFFER_WORKSPACE,
        SD_BUFFER_CONSTANT,
        SD_BUFFER_SLICE /* it lives within a chain, and only a slice of it exists at a time */
    } kind;
    surd_dtype dtype;
    sd_shape shape;
    const char *name; /* if bound */
    const void *data; /* if constant */
    size_t offset;    /* in the workspace, or in its chain's slice memory */
    /* The steps that use it; -1 if none does. */
    int first_step, last_step;
    /* If it is exchanged: a later buffer that it lies within, and which no step names. Else 0. */
    int bucket;
} sd_buffer;

static inline size_t sd_buffer_bytes(const sd_buffer *buffer) {
    return (size_t)sd_shape_count(&buffer->shape) * surd_dtype_size(buffer->dtype);
}

/* Consecutive steps that are run slice by slice, so that what one writes is in cache for the next.
 * Their work is cut into `outer` rows of `inner` units, as slicing.h describes. Units need nothing
 * from one another. A row has `slices` slices of `length` units, except that the last takes the
 * rest. Only a back end that asks for chains is given any. */
typedef struct {
    int first_step, step_count;
    int64_t outer, inner;
    int64_t slices, length;
    size_t slice_bytes; /* for the buffers of kind SD_BUFFER_SLICE */
} sd_chain;

static inline int64_t sd_last_slice_length(const sd_chain *chain) {
    return chain->inner - (chain->slices - 1) * chain->length;
}

/* No step reads what it writes, with one exception: a loop may load state and store to the same
 * elements. Such a store comes after every load. */
typedef struct {
    enum { SD_STEP_LOOP, SD_STEP_DOT, SD_STEP_ROUTINE } kind;
    union {
        sd_loop loop;
        sd_dot dot;         /* its accesses are a, b and c; their strides are unused */
        sd_routine routine; /* likewise */
    };
    sd_access *accesses;
    int access_count;
    sd_chain *chain; /* NULL if it runs whole */
    bool cuts_terms; /* its chain cuts this dot along k, not m */
} sd_step;

/* Where element (0, ..., 0) of one of a routine's arrays lies in its buffer, in bytes. */
static inline int64_t sd_array_start(const sd_step *step, int array) {
    return step->accesses[array].offset *
           (int64_t)surd_dtype_size(step->routine.arrays[array].dtype);
}

typedef struct {
    sd_arena arena;
    SD_ARRAY(sd_buffer) buffers; /* the bound ones first: inputs, then outputs */
    SD_ARRAY(sd_step) steps;
    SD_ARRAY(sd_range_site) sites; /* of its range checks */
    size_t bound_count;
    size_t workspace_bytes;
    bool has_fault_record; /* as the last bound buffer */
    bool has_exchanges;
    uint64_t signature; /* a hash of its exchanges, which must be the same on every rank */
} sd_plan;

void sd_plan_free(sd_plan *plan);

#endif
