/* Building a graph and differentiating it.
 *
 * A graph owns its values. A call that fails returns NULL, any call given NULL returns NULL, and
 * the graph keeps its first error, so it is enough to check surd_compile. One thread at a time
 * may use a graph.
 *
 * A shape is written as in "(n, 3)", "(2 * n + 1,)" or "()". A dimension is built from whole
 * numbers, names, + - * // and parentheses. A name is a symbol, which takes its value from the
 * tensors that are bound, unless an integer input has that name: then the input's value decides
 * the shape, as in "(k, -1)" or "(s[0], s[1])". */
#ifndef SURD_GRAPH_H
#define SURD_GRAPH_H

#include <surd/core.h>

typedef struct surd_graph surd_graph;
typedef struct surd_value surd_value;

SURD_API surd_graph *surd_graph_new(void);
SURD_API void surd_graph_free(surd_graph *graph);
/* The graph's first error, or NULL. */
SURD_API const char *surd_graph_error(const surd_graph *graph);
/* The input or state of that name. NULL, which is no error, if there is none. */
SURD_API surd_value *surd_graph_find(const surd_graph *graph, const char *name);
/* A listing for people, of what the outputs and updates need. Free it with surd_string_free. */
SURD_API char *surd_graph_describe(const surd_graph *graph, surd_format format);

SURD_API surd_value *surd_input(surd_graph *graph, const char *name, surd_dtype dtype,
                                const char *shape);
SURD_API surd_value *surd_input_sized(surd_graph *graph, const char *name, surd_dtype dtype,
                                      int rank, const int64_t *shape);
/* State is an input that surd_update may overwrite: a parameter, a moment, a counter. */
SURD_API surd_value *surd_state(surd_graph *graph, const char *name, surd_dtype dtype,
                                const char *shape);
SURD_API surd_value *surd_state_sized(surd_graph *graph, const char *name, surd_dtype dtype,
                                      int rank, const int64_t *shape);

/* Weak literals, which take the dtype of the tensor they meet. */
SURD_API surd_value *surd_float(surd_graph *graph, double number);
SURD_API surd_value *surd_int(surd_graph *graph, int64_t number);
/* Copies `data`, which is in row-major order. */
SURD_API surd_value *surd_constant(surd_graph *graph, surd_dtype dtype, int rank,
                                   const int64_t *shape, const void *data);

/* Outputs have names of their own, so an output may share a name with an input. */
SURD_API surd_status surd_output(const char *name, surd_value *value);
/* Each run leaves `value` in the tensor bound to `state`. The whole run reads the old value. */
SURD_API surd_status surd_update(surd_value *state, surd_value *value);

/* The gradient of the sum of `out`. It is an ordinary value, so it can be differentiated again. */
SURD_API surd_value *surd_grad(surd_value *out, surd_value *wrt);
/* Several gradients in one pass. `seed` has the shape of `out`; NULL stands for ones.
 * On failure every grads[i] is NULL. */
SURD_API surd_status surd_grads(surd_value *out, surd_value *seed, size_t count,
                                surd_value *const *wrt, surd_value **grads);

/* Forward mode: how `out` changes as `wrt` moves along `tangent`, which has its shape or is a
 * literal; NULL stands for ones. All these derivatives are ordinary values too. Those that fill an
 * array leave it all NULL on failure. */
SURD_API surd_value *surd_jvp(surd_value *out, surd_value *wrt, surd_value *tangent);
/* One result for each of `outs`, as all of `wrt` move at once. */
SURD_API surd_status surd_jvps(size_t out_count, surd_value *const *outs, size_t count,
                               surd_value *const *wrt, surd_value *const *tangents,
                               surd_value **results);

/* The derivative of each element of `out` by each of `wrt`, with the axes of `out` first and the
 * dtype of `wrt`. It costs one pass for each element of whichever has fewer, and those passes share
 * the work that `out` takes. The shape of the other may be symbolic. */
SURD_API surd_value *surd_jacobian(surd_value *out, surd_value *wrt);
SURD_API surd_status surd_jacobians(surd_value *out, size_t count, surd_value *const *wrt,
                                    surd_value **blocks);
/* The Jacobian of the Jacobian. blocks[i * count + j] is the one by wrt[i] and then wrt[j]. */
SURD_API surd_value *surd_hessian(surd_value *out, surd_value *wrt);
SURD_API surd_status surd_hessians(surd_value *out, size_t count, surd_value *const *wrt,
                                   surd_value **blocks);
/* The Hessian of the sum of `out`, times `vector`, at about twice the cost of the gradient. */
SURD_API surd_value *surd_hvp(surd_value *out, surd_value *wrt, surd_value *vector);
SURD_API surd_status surd_hvps(surd_value *out, size_t count, surd_value *const *wrt,
                               surd_value *const *vectors, surd_value **results);

/* A gradient of one's own. Compute y, take a placeholder for its gradient, and build from that the
 * gradients of y's inputs:
 *
 *     surd_value *y = surd_round(x), *dy = surd_gradient_placeholder(y);
 *     y = surd_custom_gradient(y, dy, 1, &x, &dy);
 *
 * The result has y's value, but what it passes back to inputs[i] is grads[i], or zeros for NULL. A
 * gradient is cast to its input's dtype, and summed over axes along which that was broadcast. It
 * may use any value, y included, and is differentiable. Whatever y depends on other than through
 * the inputs gets its usual gradient. */
SURD_API surd_value *surd_gradient_placeholder(surd_value *y);
SURD_API surd_value *surd_custom_gradient(surd_value *y, surd_value *dy, size_t count,
                                          surd_value *const *inputs, surd_value *const *grads);

SURD_API surd_graph *surd_value_graph(const surd_value *value);
SURD_API surd_dtype surd_value_dtype(const surd_value *value);
/* -1 for NULL. */
SURD_API int surd_value_rank(const surd_value *value);
/* -1 if the dimension is symbolic or there is no such axis. Negative axes count from the end. */
SURD_API int64_t surd_value_dim(const surd_value *value, int axis);
/* As in "(n, 3)". The graph owns the text. */
SURD_API const char *surd_value_shape(const surd_value *value);
/* Labels a value in listings, and returns it. */
SURD_API surd_value *surd_label(surd_value *value, const char *label);

#endif
