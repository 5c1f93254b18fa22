/* Parameters and other state, and the store that holds their tensors.
 *
 *     surd_value *w = surd_param(graph, "w", SURD_F32, "(784, 10)", "he");
 *     ...
 *     surd_store *store = surd_store_new(NULL, 1);
 *     surd_store_init(store, graph);
 *     surd_store_bind(store, run);
 *
 * Names that start with "surd." are reserved for the library's own state: "surd.random",
 * "surd.step" and what optimizers keep. */
#ifndef SURD_STATE_H
#define SURD_STATE_H

#include <surd/program.h>

/* A bool scalar that surd_options.training makes a constant, so that one graph compiles both for
 * training and for prediction. Of where(training, a, b), a program keeps one side and needs no
 * input for the other; an update that so becomes the old value is dropped. */
SURD_API surd_value *surd_training(surd_graph *graph);
/* A uint64 scalar to draw random numbers with, different for each call and in each run. It comes
 * from the state "surd.random", which only programs that use a key need and advance. */
SURD_API surd_value *surd_random_key(surd_graph *graph);

/* A parameter is float state of a fixed shape that optimizers train. `init` is one of:
 *
 *     "zeros", "ones"
 *     "normal"                     standard deviation 1
 *     "uniform"                    between -1 and 1
 *     "he", "he_uniform"           variance 2 / fan_in; the first is normal
 *     "xavier", "xavier_normal"    variance 2 / (fan_in + fan_out); the first is uniform
 *     NULL                         "zeros" for a scalar or a vector, else "xavier"
 *
 * A matrix is (in, out), as in x @ w. More axes are (out, in, kernel...), as in a convolution.
 * The initial bits depend only on the store's seed and the parameter's name, on any device. */
SURD_API surd_value *surd_param(surd_graph *graph, const char *name, surd_dtype dtype,
                                const char *shape, const char *init);
/* These two multiply the initial values by `scale`. */
SURD_API surd_value *surd_param_scaled(surd_graph *graph, const char *name, surd_dtype dtype,
                                       const char *shape, const char *init, double scale);
SURD_API surd_value *surd_param_sized(surd_graph *graph, const char *name, surd_dtype dtype,
                                      int rank, const int64_t *shape, const char *init,
                                      double scale);
/* These two take the dtype and shape of `initial`, which may be computed from constants and other
 * state, but not from inputs. State that is declared by surd_state starts as zeros. */
SURD_API surd_value *surd_param_from(const char *name, surd_value *initial);
SURD_API surd_value *surd_state_from(const char *name, surd_value *initial);

/* Keeps later optimizers and trainers from training the parameters that match, or lets them again.
 * `patterns` are separated by commas, and use the shell's wildcards, as in "embed,block.0.*". One
 * that matches no parameter is an error, which changes nothing and leaves the graph usable. */
SURD_API surd_status surd_freeze(surd_graph *graph, const char *patterns);
SURD_API surd_status surd_unfreeze(surd_graph *graph, const char *patterns);

typedef enum surd_role {
    SURD_ROLE_NONE = 0, /* the graph has no such name */
    SURD_ROLE_INPUT,
    SURD_ROLE_STATE,
    SURD_ROLE_PARAM,
    SURD_ROLE_FROZEN /* a parameter that does not train */
} surd_role;

/* Inputs, state and parameters, in the order they were declared. NULL past the last. */
SURD_API const char *surd_graph_input(const surd_graph *graph, size_t index);
SURD_API surd_role surd_graph_role(const surd_graph *graph, const char *name);
/* What is allowed but probably a slip, as in "line 3: matmul widens the float32 parameter 'w' to
 * float64, ...". The graph owns the text. NULL past the last. */
SURD_API const char *surd_graph_warning(surd_graph *graph, size_t index);

/* A store holds tensors by name, on one device. Programs that are bound to it share them. One
 * thread at a time may change it. It lasts until its trainers are freed too. */
typedef struct surd_store surd_store;

/* `seed` decides the initial values and the random state. */
SURD_API surd_store *surd_store_new(surd_device *device, uint64_t seed);
SURD_API void surd_store_free(surd_store *store);
SURD_API surd_device *surd_store_device(const surd_store *store);

/* Creates and initialises the graph's state, as far as the store lacks it. What it has is kept,
 * and must have the declared dtype and shape. A failure leaves the store as it was. */
SURD_API surd_status surd_store_init(surd_store *store, const surd_graph *graph);
/* Binds each of the store's tensors that the run's program needs. */
SURD_API surd_status surd_store_bind(surd_store *store, surd_run *run);

/* In the order they were added. NULL past the last. */
SURD_API const char *surd_store_name(const surd_store *store, size_t index);
/* A row-major tensor, borrowed from the store, which never replaces it. It may be written to
 * between runs. NULL, which is no error, if there is none. */
SURD_API surd_tensor *surd_store_get(const surd_store *store, const char *name);
/* Copies a tensor in, from any device. If the name is there already, the dtype and shape must
 * agree, and runs that are bound to the store see the new values. */
SURD_API surd_status surd_store_set(surd_store *store, const char *name, const surd_tensor *tensor);

#endif
