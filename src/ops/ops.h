/* What the operators' rules share, and what differentiation and lowering need from them.
 *
 * 16-bit floats are widened as an operator is built, and its result is rounded back, so no rule
 * has to think of them. Every function here takes the NULL of an earlier failure. */
#ifndef SD_OPS_OPS_H
#define SD_OPS_OPS_H

#include "graph/graph.h"

/* Promotion (promote.c). */

/* NumPy's result type. `weak` tells whether all the values are. */
surd_dtype sd_common_dtype(int count, surd_value *const *values, bool *weak);
surd_status sd_apply_type_rule(const sd_op *op, int count, surd_value *const *operands,
                               surd_dtype *dtype);
/* That the weak integers among the operands fit `dtype`. */
surd_status sd_check_literals(const char *call, int count, surd_value *const *operands,
                              surd_dtype dtype);
/* x itself if it has that dtype. */
surd_value *sd_cast(surd_value *x, surd_dtype dtype);
/* Casts to `dtype`, refusing a weak integer that does not fit. */
surd_value *sd_cast_to_fit(surd_value *x, surd_dtype dtype);
/* The same, and widens a 16-bit result. */
surd_value *sd_widen(surd_value *x, surd_dtype dtype);
/* Rounds a new result that was computed in float32 for a 16-bit `dtype`. */
surd_value *sd_narrow(surd_value *y, surd_dtype dtype);
void sd_identity_vjp(surd_value *y, surd_value *dy, surd_value **dx);
surd_value *sd_lower_to_operand(const sd_node *node);
extern const sd_op sd_op_cast, sd_op_copy;
/* Whether a cast takes an integer that does not fit for an error. */
typedef enum { SD_MAY_WRAP, SD_WEAK_MUST_FIT, SD_ALL_MUST_FIT } sd_fit;

/* Elementwise operators (elementwise.c). */

/* "(2, 3), (4,) and ()" */
typedef struct {
    char s[SD_ERROR_CAPACITY];
} sd_operands_text;
sd_operands_text sd_shapes_text(int count, surd_value *const *values);
/* Broadcasts `shape` with `other`; false if they cannot match. */
bool sd_broadcast_shapes(sd_dims *dims, sd_shape *shape, const sd_shape *other);
surd_status sd_infer_elementwise(const sd_node *node, sd_type *types);
/* The axis_role of an operator whose operands are broadcast to its result. */
int sd_broadcast_role(const sd_node *node, int operand, int axis);
/* Promotes the operands and applies `op`. */
surd_value *sd_elementwise(const sd_op *op, int count, surd_value *const *operands);

static inline surd_value *sd_unary(const sd_op *op, surd_value *x) {
    return sd_elementwise(op, 1, &x);
}
static inline surd_value *sd_binary(const sd_op *op, surd_value *a, surd_value *b) {
    return sd_elementwise(op, 2, (surd_value *[]){a, b});
}

/* The fields that all elementwise operators share. */
#define SD_ELEMENTWISE(rule)                                                                       \
    .elementwise = true, .types = (rule), .build = sd_build_elementwise,                           \
    .infer = sd_infer_elementwise
#define SD_PRIMITIVE(which, rule) .kind = SD_OP_MAP, .primitive = (which), SD_ELEMENTWISE(rule)

/* The chain rule's product and quotient, in which a zero factor wins (arithmetic.c, divide.c). */
surd_value *sd_chain_mul(surd_value *a, surd_value *b);
surd_value *sd_chain_div(surd_value *a, surd_value *b);
/* The same product as a value, which surd_options.ieee_gradients does not change. */
surd_value *sd_zero_wins_mul(surd_value *a, surd_value *b);

/* Reductions (reduce.c). */

surd_value *sd_sum_keep(surd_value *x, sd_axes axes);
surd_value *sd_max_keep(surd_value *x, sd_axes axes);
/* Sums over the axes along which `shape` was broadcast to x's. */
surd_value *sd_sum_to(surd_value *x, const sd_shape *shape);
surd_status sd_infer_reduction(const sd_node *node, sd_type *type);
int sd_reduction_role(const sd_node *node, int operand, int axis);
/* Promotes x and applies a reduction, whose first param is the axes. */
surd_value *sd_reduce(const sd_op *op, surd_value *x, sd_axes axes, bool keepdims, int param);
surd_value *sd_reduce_axes(const sd_op *op, surd_value *x, int count, const int *axes,
                           bool keepdims);
surd_value *sd_reduce_all(const sd_op *op, surd_value *x);

/* For any node whose result sums to 1 over its reduced axes as a softmax does (softmax.c). */
void sd_softmax_vjp(surd_value *y, surd_value *dy, surd_value **dx);

#define SD_REDUCTION(rule)                                                                         \
    .types = (rule), .params = {"axes"}, .build = sd_build_reduction, .infer = sd_infer_reduction

/* Shapes (shape.c, size.c). */

/* Turns axes that may be negative into a set, or fails naming `call` and x's shape. */
surd_status sd_axes_of(const char *call, const surd_value *x, int count, const int *list,
                       sd_axes *axes);
/* The shape rules of a result like the first operand, and of one with the window's shape. */
surd_status sd_infer_same(const sd_node *node, sd_type *type);
surd_status sd_infer_window(const sd_node *node, sd_type *type);
surd_value *sd_emit_shaped(const sd_op *op, surd_value *x, const sd_shape *shape);
surd_value *sd_reshape(surd_value *x, const sd_shape *shape);
void sd_reshape_vjp(surd_value *y, surd_value *dy, surd_value **dx);
surd_value *sd_broadcast(surd_value *x, const sd_shape *shape);
surd_value *sd_permute(surd_value *x, const int64_t *order);
/* x, with an error now or when shapes are bound unless it has that shape. `role` is one of
 * the call's parameters. */
surd_value *sd_expect_shape(const char *call, const char *role, surd_value *x,
                            const sd_shape *shape);
/* The same for a gradient that must have the shape of `like`. */
surd_value *sd_expect_seed(surd_value *x, const surd_value *like);
/* A tensor like `like`, full of one number. */
surd_value *sd_full_like(surd_value *like, double number);
/* 0, 1, 2, ... as int64, in row-major order. */
surd_value *sd_iota(surd_graph *graph, const sd_shape *shape);
/* NaN unless every element is one known number. */
double sd_number_of(const surd_value *x);
/* A weak integer that holds a dimension. */
surd_value *sd_size_of(surd_graph *graph, sd_dim dim);
/* Whether a weak value is known only in a run, since it depends on one from surd_weak. */
bool sd_is_weak_data(const surd_value *x);
/* The dimension that element `index` of an integer value stands for. */
sd_dim sd_dim_of(const char *call, const surd_value *value, int64_t index);
extern const sd_op sd_op_reshape, sd_op_broadcast_to, sd_op_transpose, sd_op_slice;

/* Random numbers (random.c), as in <surd/random.h>. */

surd_value *sd_uniform(surd_value *key, surd_dtype dtype, const sd_shape *shape);
surd_value *sd_normal(surd_value *key, surd_dtype dtype, const sd_shape *shape);
surd_value *sd_bernoulli(surd_value *key, surd_value *p, const sd_shape *shape);

/* Indices (range.c). */

/* For a lowering rule: has the run fail with SURD_E_INDEX, and change no state, unless each of the
 * integers is at least `low` and below `high`. The rule's own nodes must be safe on any value.
 * The bounds are within SD_DIM_LIMIT of 0. `call` and `what` ("label") are literals, and the same
 * for all the checks of one node. */
void sd_require_range(surd_value *indices, int64_t low, int64_t high, const char *call,
                      const char *what);
/* After `node` is lowered into `map`: if it casts weak data to an integer dtype, has the run fail
 * where that does not fit. */
void sd_require_fit(const sd_node *node, surd_value *const *map);
/* The indices as int64, with such a check that they lie on an axis. `call` is a literal. */
surd_value *sd_checked_indices(const char *call, surd_value *indices, sd_dim extent,
                               bool from_either_end);

/* Pooling (pooling.c). */

/* In a lowered graph: where(condition, zero, dx) with the mask moved to the maxima, if dx is the
 * gradient of max_pool(x) and the condition compares x with a number, as after relu. Else NULL. */
surd_value *sd_mask_before_placing(surd_value *condition, surd_value *zero, surd_value *dx);
/* Likewise: a sum of that gradient over whole planes, taken from the gradient of the maxima. */
surd_value *sd_sum_before_placing(surd_value *dx, sd_axes axes);

/* Products (product.c). */

typedef surd_value *sd_combiner(surd_value *x, const sd_node *node);
/* For each element of a product's operand, the product of the others. `sum` and `product` combine
 * the same elements as the node does. */
surd_value *sd_product_of_others(const sd_node *node, sd_combiner *sum, sd_combiner *product);

/* Collective operators (collective.c). */

/* param: the surd_combine, or the root. */
extern const sd_op sd_op_all_reduce, sd_op_broadcast;
static inline bool sd_is_collective(const sd_node *node) {
    return node->op == &sd_op_all_reduce || node->op == &sd_op_broadcast;
}
/* In a lowered graph. sd_message tells what x may hold. */
surd_value *sd_exchange(surd_value *x, sd_exchange_op op, int root);

/* Calls by name (call.c). */

enum { SD_MAX_PARAMETERS = 10 };

/* A call's arguments, in the order of the operator's signature, with defaults filled in. */
typedef struct sd_call {
    surd_graph *graph;
    const sd_op *op;
    int count;
    surd_arg args[SD_MAX_PARAMETERS];
    surd_value **results;
} sd_call;

/* When an argument is of the wrong kind these fail the graph, and return something harmless. */
surd_value *sd_arg_tensor(const sd_call *call, int position);
/* NULL for None, too. */
surd_value *sd_arg_optional(const sd_call *call, int position);
double sd_arg_real(const sd_call *call, int position);
/* Which of `words`, a list that ends in NULL, the text is. */
int sd_arg_word(const sd_call *call, int position, const char *const *words);
bool sd_arg_bool(const sd_call *call, int position);
int sd_arg_int(const sd_call *call, int position);
surd_dtype sd_arg_dtype(const sd_call *call, int position);
sd_shape sd_arg_shape(const sd_call *call, int position);
/* `arg` is the argument at `position`, or an item of it. */
sd_dim sd_arg_dim(const sd_call *call, int position, const surd_arg *arg);
/* Fills `axes` and returns their count; -1 for None. */
int sd_arg_axes(const sd_call *call, int position, int axes[SURD_MAX_RANK]);
/* None stands for all the axes of x. */
sd_axes sd_arg_axis_set(const sd_call *call, int position, const surd_value *x);
void sd_arg_fail(const sd_call *call, int position, const surd_arg *arg, const char *expected);

surd_value *sd_build_elementwise(const sd_call *call);
surd_value *sd_build_reduction(const sd_call *call);

/* The table (table.c). */

const sd_op *sd_op_find(const char *name);

#endif
