/* What the front ends and libsurd-io need from the core beyond the public API. These symbols are
 * exported, but this header is not installed and nothing in it is promised to stay. */
#ifndef SD_INTERNAL_H
#define SD_INTERNAL_H

#include <surd/binding.h>
#include <surd/program.h>

/* Nodes built from now on, and their gradients, remember this source line; 0 for none. An error
 * found only when shapes are bound then starts with "line N: ". */
SURD_API void surd_internal_set_line(surd_graph *graph, int line);
/* Makes the calling thread's last error the graph's error, in place of any that it has. */
SURD_API void surd_internal_keep_error(surd_graph *graph);
/* What a text or a model may grow a graph to. It takes a little over a gigabyte. */
enum { SD_MOST_READ_NODES = 7000000 };
/* From now on, growing past that many nodes is an error; 0 for no limit. A view, which takes twice
 * the memory, counts twice. Gives the limit so far. */
SURD_API int surd_internal_limit_nodes(surd_graph *graph, int limit);
/* The weak literal for a number (a bool is a plain bool), or the value itself. */
struct surd_arg;
SURD_API surd_value *surd_internal_operand(surd_graph *graph, const struct surd_arg *arg);
/* The libraries that can be loaded at run time, as in "NVRTC 13.0". NULL past the last. */
SURD_API const char *surd_internal_optional_library(size_t index);
/* Why the option `onednn` would change nothing; NULL if oneDNN can be used. */
SURD_API const char *surd_internal_onednn_absence(void);
/* The MPI that groups would use, as in "Open MPI 4.1.4". NULL, with the reason as the last error,
 * if the module cannot be loaded. It does not start MPI. */
SURD_API const char *surd_internal_mpi_description(void);
/* Whether the environment tells of a launcher that started, or may have started, other processes.
 * `rank`, which may be NULL, becomes what it tells of this one's; else 0. It needs no MPI. */
SURD_API bool surd_internal_is_launched(int *rank);
/* Runs tasks 0 to count - 1 on the CPU's threads, and waits. `worker` is below `threads`, and no
 * two tasks have the same one at once. */
SURD_API void surd_internal_run_tasks(int threads, int64_t count,
                                      void (*run)(void *context, int64_t task, int worker),
                                      void *context);

/* What follows serves src/import. */

/* Something that gives a graph values by name, and state its initial elements. */
typedef struct sd_provider {
    struct sd_provider *next;
    /* NULL if it has no such name, or has failed the graph. Ports are inputs and outputs. */
    surd_value *(*find)(struct sd_provider *self, const char *name, bool ports_only);
    /* Fills a store's new tensor. Several threads may call it at once. */
    surd_status (*load)(const struct sd_provider *self, const char *name, surd_tensor *tensor);
    /* Is called as the graph goes, while its memory is still there. */
    void (*release)(struct sd_provider *self);
} sd_provider;

SURD_API void surd_internal_add_provider(surd_graph *graph, sd_provider *provider);
/* Asks the providers, the latest first. */
SURD_API surd_value *surd_internal_provided(surd_graph *graph, const char *name, bool ports_only);
/* Has surd_store_init load the state, in place of computing its initial value. */
SURD_API void surd_internal_provide(surd_value *state, sd_provider *provider);

/* `data` gives the row-major elements that an input or state will have, or NULL if it cannot. */
typedef struct {
    const void *(*data)(void *context, const surd_value *input);
    void *context;
} sd_foresight;

/* Element `index`, in row-major order, of a tensor that is computed from sizes, whole constants and
 * integer inputs, as a size: a literal if it is known, and clamped to 2^61. NULL, which is no error
 * unless memory ran out, if it cannot be worked out. */
SURD_API surd_value *surd_internal_trace(surd_value *value, int64_t index,
                                         const sd_foresight *foresight);

/* Roughly the operations and the bytes of one execution of the prepared run, added up. Negative if
 * memory ran out. */
SURD_API double surd_internal_run_work(const surd_run *run);

/* What follows serves src/nn. */

/* The names of the library's own state start with this. */
#define SD_RESERVED "surd."

/* SURD_OK, or the graph's error, reported again. */
SURD_API surd_status surd_internal_graph_status(const surd_graph *graph);
/* surd_graph_free drops the reference. */
SURD_API void surd_internal_retain_graph(surd_graph *graph);
/* Zeroed memory that the graph owns. A failure is the graph's. */
SURD_API void *surd_internal_allocate(surd_graph *graph, size_t count, size_t size);
/* The same, but every call gives the block of the first. */
SURD_API void *surd_internal_notes(surd_graph *graph, size_t size);

/* surd_state_from for a reserved name, which may have been declared before. */
SURD_API surd_value *surd_internal_state(const char *name, surd_value *initial);
/* An update that happens only in programs that need the state for something else. */
SURD_API void surd_internal_update_if_read(surd_value *state, surd_value *value);
SURD_API void surd_internal_set_frozen(surd_value *param, bool frozen);
/* A uint64 scalar for initial values: sd_selection.seed. */
SURD_API surd_value *surd_internal_seed(surd_graph *graph);

typedef struct {
    size_t id; /* dense, and above those of the operands */
    int operand_count;
    surd_value *const *operands;
    const char *op;     /* the node's own operator */
    const char *called; /* the operator that the user called, which built the node */
    bool is_gradient;   /* of `called` */
    bool is_constant, is_elementwise;
    int line;
    const char *label, *place;
    const void *data;          /* a constant's elements; else NULL */
    const int64_t *axis_order; /* a transpose's; else NULL */
    const char *name;          /* of an input or state; else NULL, like the next three */
    surd_value *initial, *update;
    const sd_provider *provider;
} sd_value_info;

SURD_API sd_value_info surd_internal_inspect(const surd_value *value);
/* Whether it is plainly a constant whose bits are all zero. */
SURD_API bool surd_internal_is_zeros(const surd_value *value);

typedef struct {
    const char *name;
    surd_value *value;
} sd_output;

typedef struct {
    surd_value *state, *value;
} sd_update;

/* What a program computes, in place of the graph's own outputs and updates. */
typedef struct {
    const sd_output *outputs;
    size_t output_count;
    const sd_update *updates;
    size_t update_count;
    uint64_t seed;
} sd_selection;

SURD_API surd_program *surd_internal_compile(const surd_graph *graph, const surd_options *options,
                                             const sd_selection *selection);
SURD_API const surd_program *surd_internal_run_program(const surd_run *run);

/* A rank's part of a batch of `total` rows: `count` of them, from row `first` on. */
typedef struct {
    int64_t total, first, count;
    int owner; /* the rank that has a lone row; else 0 */
} sd_share;

/* Whether the input's first dimension is a symbol that is no input's later dimension. */
SURD_API bool surd_internal_has_row_symbol(const surd_value *input);
/* surd_bind for the rank's own rows. The run needs a group, and a share before it is prepared. */
SURD_API surd_status surd_internal_bind_rows(surd_run *run, const char *name, surd_tensor *tensor);
/* From now on the run computes for the whole batch, together with the other ranks. */
SURD_API void surd_internal_set_share(surd_run *run, const sd_share *share);
/* Whether surd_prepare would keep the run's plan and memory. */
SURD_API bool surd_internal_keeps_plan(surd_run *run);

/* Fails with SURD_E_NOT_FINITE if a parameter that trains, or a moment, is infinite or NaN. */
struct surd_store;
SURD_API surd_status surd_internal_check_finite(const struct surd_store *store);
/* Prepares surd_trainer_run for the bound batch, as a step would. It is collective as a step is. */
struct surd_trainer;
SURD_API surd_status surd_internal_prepare_step(struct surd_trainer *trainer);
/* Whether a distributed trainer has made it a copy of rank 0's, on another rank. */
SURD_API bool surd_internal_is_replica(const struct surd_store *store);
/* A call that fails takes back what it has added to a store, by going back to the earlier count.
 * The store may be NULL. */
SURD_API size_t surd_internal_store_count(const struct surd_store *store);
SURD_API void surd_internal_store_truncate(struct surd_store *store, size_t count);

#endif
