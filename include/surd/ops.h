/* The operators. They broadcast and promote as NumPy does; docs/operators.md lists them. */
#ifndef SURD_OPS_H
#define SURD_OPS_H

#include <surd/graph.h>

/* Roots, quotients and powers. */
SURD_API surd_value *surd_sqrt(surd_value *x);
SURD_API surd_value *surd_rsqrt(surd_value *x);
SURD_API surd_value *surd_cbrt(surd_value *x);
SURD_API surd_value *surd_hypot(surd_value *a, surd_value *b);
SURD_API surd_value *surd_reciprocal(surd_value *x);
SURD_API surd_value *surd_square(surd_value *x);
SURD_API surd_value *surd_div(surd_value *a, surd_value *b);
SURD_API surd_value *surd_floor_div(surd_value *a, surd_value *b);
SURD_API surd_value *surd_mod(surd_value *a, surd_value *b);
SURD_API surd_value *surd_pow(surd_value *x, surd_value *y);
/* `y` is the result of sqrt or rsqrt, and `dy` its gradient. */
SURD_API surd_value *surd_sqrt_grad(surd_value *y, surd_value *dy);
SURD_API surd_value *surd_rsqrt_grad(surd_value *y, surd_value *dy);
/* Either of `dx` and `dy` may be NULL. */
SURD_API surd_status surd_pow_grad(surd_value *x, surd_value *y, surd_value *dz, surd_value **dx,
                                   surd_value **dy);

/* The flags swap the last two axes of an operand. Batch axes broadcast. */
SURD_API surd_value *surd_matmul(surd_value *a, surd_value *b, bool trans_a, bool trans_b);
/* NumPy's: it sums over the last axis of a, and the only or the second last of b. */
SURD_API surd_value *surd_dot(surd_value *a, surd_value *b);
/* NumPy's notation, as in "...ij,jk->...ik", for 1 to 64 operands. */
SURD_API surd_value *surd_einsum(const char *subscripts, size_t count, surd_value *const *operands);

SURD_API surd_value *surd_add(surd_value *a, surd_value *b);
SURD_API surd_value *surd_sub(surd_value *a, surd_value *b);
SURD_API surd_value *surd_mul(surd_value *a, surd_value *b);
SURD_API surd_value *surd_neg(surd_value *x);
SURD_API surd_value *surd_abs(surd_value *x);
SURD_API surd_value *surd_sign(surd_value *x);
SURD_API surd_value *surd_copysign(surd_value *a, surd_value *b);
SURD_API surd_value *surd_floor(surd_value *x);
SURD_API surd_value *surd_ceil(surd_value *x);
SURD_API surd_value *surd_trunc(surd_value *x);
SURD_API surd_value *surd_round(surd_value *x);
SURD_API surd_value *surd_maximum(surd_value *a, surd_value *b);
SURD_API surd_value *surd_minimum(surd_value *a, surd_value *b);
/* Either bound may be NULL. */
SURD_API surd_value *surd_clip(surd_value *x, surd_value *min, surd_value *max);

SURD_API surd_value *surd_less(surd_value *a, surd_value *b);
SURD_API surd_value *surd_less_equal(surd_value *a, surd_value *b);
SURD_API surd_value *surd_greater(surd_value *a, surd_value *b);
SURD_API surd_value *surd_greater_equal(surd_value *a, surd_value *b);
SURD_API surd_value *surd_equal(surd_value *a, surd_value *b);
SURD_API surd_value *surd_not_equal(surd_value *a, surd_value *b);
SURD_API surd_value *surd_logical_and(surd_value *a, surd_value *b);
SURD_API surd_value *surd_logical_or(surd_value *a, surd_value *b);
SURD_API surd_value *surd_logical_xor(surd_value *a, surd_value *b);
SURD_API surd_value *surd_logical_not(surd_value *x);
SURD_API surd_value *surd_isnan(surd_value *x);
SURD_API surd_value *surd_isinf(surd_value *x);
SURD_API surd_value *surd_isfinite(surd_value *x);
SURD_API surd_value *surd_where(surd_value *condition, surd_value *a, surd_value *b);
SURD_API surd_value *surd_astype(surd_value *x, surd_dtype dtype);
/* x, but a constant to surd_grad. */
SURD_API surd_value *surd_stop_gradient(surd_value *x);

SURD_API surd_value *surd_exp(surd_value *x);
SURD_API surd_value *surd_expm1(surd_value *x);
SURD_API surd_value *surd_exp2(surd_value *x);
SURD_API surd_value *surd_log(surd_value *x);
SURD_API surd_value *surd_log1p(surd_value *x);
SURD_API surd_value *surd_log2(surd_value *x);
SURD_API surd_value *surd_log10(surd_value *x);
SURD_API surd_value *surd_logaddexp(surd_value *a, surd_value *b);
SURD_API surd_value *surd_sin(surd_value *x);
SURD_API surd_value *surd_cos(surd_value *x);
SURD_API surd_value *surd_tan(surd_value *x);
SURD_API surd_value *surd_arcsin(surd_value *x);
SURD_API surd_value *surd_arccos(surd_value *x);
SURD_API surd_value *surd_arctan(surd_value *x);
SURD_API surd_value *surd_arctan2(surd_value *y, surd_value *x);
SURD_API surd_value *surd_sinh(surd_value *x);
SURD_API surd_value *surd_cosh(surd_value *x);
SURD_API surd_value *surd_tanh(surd_value *x);
SURD_API surd_value *surd_arcsinh(surd_value *x);
SURD_API surd_value *surd_arccosh(surd_value *x);
SURD_API surd_value *surd_arctanh(surd_value *x);
SURD_API surd_value *surd_erf(surd_value *x);
SURD_API surd_value *surd_erfc(surd_value *x);
SURD_API surd_value *surd_sigmoid(surd_value *x);
SURD_API surd_value *surd_log_sigmoid(surd_value *x);
SURD_API surd_value *surd_silu(surd_value *x);
SURD_API surd_value *surd_softplus(surd_value *x);
SURD_API surd_value *surd_relu(surd_value *x);
SURD_API surd_value *surd_leaky_relu(surd_value *x, double negative_slope);
SURD_API surd_value *surd_elu(surd_value *x, double alpha);
SURD_API surd_value *surd_gelu(surd_value *x);
SURD_API surd_value *surd_gelu_tanh(surd_value *x);

/* Each reduction comes over one axis, over several, and over all. Negative axes count from the
 * end. With `keepdims` a reduced axis stays, with extent 1. */
SURD_API surd_value *surd_sum(surd_value *x, int axis, bool keepdims);
SURD_API surd_value *surd_sum_axes(surd_value *x, int count, const int *axes, bool keepdims);
SURD_API surd_value *surd_sum_all(surd_value *x);
SURD_API surd_value *surd_prod(surd_value *x, int axis, bool keepdims);
SURD_API surd_value *surd_prod_axes(surd_value *x, int count, const int *axes, bool keepdims);
SURD_API surd_value *surd_prod_all(surd_value *x);
SURD_API surd_value *surd_mean(surd_value *x, int axis, bool keepdims);
SURD_API surd_value *surd_mean_axes(surd_value *x, int count, const int *axes, bool keepdims);
SURD_API surd_value *surd_mean_all(surd_value *x);
SURD_API surd_value *surd_max(surd_value *x, int axis, bool keepdims);
SURD_API surd_value *surd_max_axes(surd_value *x, int count, const int *axes, bool keepdims);
SURD_API surd_value *surd_max_all(surd_value *x);
SURD_API surd_value *surd_min(surd_value *x, int axis, bool keepdims);
SURD_API surd_value *surd_min_axes(surd_value *x, int count, const int *axes, bool keepdims);
SURD_API surd_value *surd_min_all(surd_value *x);
SURD_API surd_value *surd_any(surd_value *x, int axis, bool keepdims);
SURD_API surd_value *surd_any_axes(surd_value *x, int count, const int *axes, bool keepdims);
SURD_API surd_value *surd_any_all(surd_value *x);
SURD_API surd_value *surd_all(surd_value *x, int axis, bool keepdims);
SURD_API surd_value *surd_all_axes(surd_value *x, int count, const int *axes, bool keepdims);
SURD_API surd_value *surd_all_all(surd_value *x);
SURD_API surd_value *surd_var(surd_value *x, int axis, bool keepdims);
SURD_API surd_value *surd_var_axes(surd_value *x, int count, const int *axes, bool keepdims);
SURD_API surd_value *surd_var_all(surd_value *x);
/* Divides by the count less `ddof`. */
SURD_API surd_value *surd_var_ddof(surd_value *x, int count, const int *axes, bool keepdims,
                                   int ddof);
SURD_API surd_value *surd_logsumexp(surd_value *x, int axis, bool keepdims);
SURD_API surd_value *surd_logsumexp_axes(surd_value *x, int count, const int *axes, bool keepdims);
SURD_API surd_value *surd_logsumexp_all(surd_value *x);
SURD_API surd_value *surd_softmax(surd_value *x, int axis);
SURD_API surd_value *surd_log_softmax(surd_value *x, int axis);

/* One dimension of a reshape may be -1, and takes what is left. */
SURD_API surd_value *surd_reshape(surd_value *x, const char *shape);
SURD_API surd_value *surd_reshape_sized(surd_value *x, int rank, const int64_t *shape);
SURD_API surd_value *surd_broadcast_to(surd_value *x, const char *shape);
SURD_API surd_value *surd_broadcast_to_sized(surd_value *x, int rank, const int64_t *shape);
/* `axes` NULL reverses the axes. */
SURD_API surd_value *surd_transpose(surd_value *x, int count, const int *axes);
SURD_API surd_value *surd_swapaxes(surd_value *x, int axis1, int axis2);
/* Makes one axis of those from `first` through `last`, as in surd_flatten(images, 1, -1). */
SURD_API surd_value *surd_flatten(surd_value *x, int first, int last);
/* These remove and add an axis of extent 1. */
SURD_API surd_value *surd_squeeze(surd_value *x, int axis);
SURD_API surd_value *surd_expand_dims(surd_value *x, int axis);
/* NumPy's basic indexing, as in "..., 1:n - 1, ::2, 0, None". */
SURD_API surd_value *surd_slice(surd_value *x, const char *index);
/* start:stop:step on one axis. Bounds are clamped, so INT64_MAX and INT64_MIN reach the ends. */
SURD_API surd_value *surd_slice_axis(surd_value *x, int axis, int64_t start, int64_t stop,
                                     int64_t step);
/* The extent of an axis as a weak integer, which may be symbolic. */
SURD_API surd_value *surd_size(surd_value *x, int axis);
SURD_API surd_value *surd_size_all(surd_value *x);

/* Tensors full of one value, which take no memory. */
SURD_API surd_value *surd_full(surd_value *value, surd_dtype dtype, const char *shape);
SURD_API surd_value *surd_full_sized(surd_value *value, surd_dtype dtype, int rank,
                                     const int64_t *shape);
SURD_API surd_value *surd_zeros(surd_graph *graph, surd_dtype dtype, const char *shape);
SURD_API surd_value *surd_zeros_sized(surd_graph *graph, surd_dtype dtype, int rank,
                                      const int64_t *shape);
SURD_API surd_value *surd_zeros_like(surd_value *x);
SURD_API surd_value *surd_ones(surd_graph *graph, surd_dtype dtype, const char *shape);
SURD_API surd_value *surd_ones_sized(surd_graph *graph, surd_dtype dtype, int rank,
                                     const int64_t *shape);
SURD_API surd_value *surd_ones_like(surd_value *x);
/* start, start + step, ... before `stop`: int64, or float64 if one of them is a float. NULL stands
 * for a start of 0 and a step of 1. The step is a constant, and the others may be sizes too. */
SURD_API surd_value *surd_arange(surd_value *start, surd_value *stop, surd_value *step);
/* x with zeros above, or below, the k-th diagonal of its last two axes. */
SURD_API surd_value *surd_tril(surd_value *x, int64_t k);
SURD_API surd_value *surd_triu(surd_value *x, int64_t k);

/* The table of operators, for language bindings. */

typedef enum surd_arg_kind {
    SURD_ARG_NONE = 0,
    SURD_ARG_VALUE,
    SURD_ARG_BOOL, /* in `integer` */
    SURD_ARG_INT,
    SURD_ARG_UINT, /* for integers above INT64_MAX */
    SURD_ARG_FLOAT,
    SURD_ARG_TEXT, /* a dtype's name, a shape or an index */
    SURD_ARG_LIST,
    SURD_ARG_SLICE, /* a list of three: start, stop, step */
    SURD_ARG_ELLIPSIS
} surd_arg_kind;

/* An argument as Python would pass it. A number stands for a weak literal where a tensor is
 * expected. An integer value stands for a number in a shape or an index, if it is arithmetic on
 * sizes, constants and integer inputs. */
typedef struct surd_arg {
    surd_arg_kind kind;
    const char *keyword; /* NULL for a positional argument */
    union {
        surd_value *value;
        int64_t integer;
        uint64_t unsigned_integer;
        double real;
        const char *text;
        struct {
            const struct surd_arg *items;
            size_t count;
        } list;
    } as;
} surd_arg;

/* The library owns these, and may append fields. */
typedef struct surd_op_info {
    const char *name;      /* "sum" */
    const char *signature; /* "x, axis=None, keepdims=False"; a last "*name" takes any number */
    const char *summary;
    size_t results; /* 0 for a tuple whose length the arguments decide */
} surd_op_info;

/* NULL, which is no error, past the end of the table or for an unknown name. */
SURD_API const surd_op_info *surd_op_at(size_t index);
SURD_API const surd_op_info *surd_op_find(const char *name);
/* How many results the operator gives for these arguments; 0 if they do not fit its signature. */
SURD_API size_t surd_apply_results(const char *name, size_t arg_count, const surd_arg *args);
/* Applies an operator by name. `result_count` must be its number of results. */
SURD_API surd_status surd_apply(surd_graph *graph, const char *name, size_t arg_count,
                                const surd_arg *args, size_t result_count, surd_value **results);

#endif
