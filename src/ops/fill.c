/* Tensors full of one number. They are broadcasts of a scalar, so they take no memory. */
#include "ops/ops.h"

#include <math.h>

surd_value *sd_full_like(surd_value *like, double number) {
    return like ? sd_broadcast(sd_like(like, number), like->shape) : NULL;
}

double sd_number_of(const surd_value *x) {
    const void *element = sd_uniform_element(x);
    return element ? sd_to_double(x->dtype, element) : NAN;
}

static surd_value *in_dtype(surd_value *value, surd_dtype dtype) {
    if (value && !sd_is_dtype(dtype))
        return sd_graph_fail(sd_graph(value), SURD_E_TYPE, "full: %d is not a dtype", (int)dtype);
    return sd_narrow(sd_widen(value, dtype), dtype);
}

surd_value *surd_full(surd_value *value, surd_dtype dtype, const char *shape) {
    return surd_broadcast_to(in_dtype(value, dtype), shape);
}
surd_value *surd_full_sized(surd_value *value, surd_dtype dtype, int rank, const int64_t *shape) {
    return surd_broadcast_to_sized(in_dtype(value, dtype), rank, shape);
}
surd_value *surd_zeros(surd_graph *graph, surd_dtype dtype, const char *shape) {
    return surd_full(surd_float(graph, 0), dtype, shape);
}
surd_value *surd_zeros_sized(surd_graph *graph, surd_dtype dtype, int rank, const int64_t *shape) {
    return surd_full_sized(surd_float(graph, 0), dtype, rank, shape);
}
surd_value *surd_ones(surd_graph *graph, surd_dtype dtype, const char *shape) {
    return surd_full(surd_float(graph, 1), dtype, shape);
}
surd_value *surd_ones_sized(surd_graph *graph, surd_dtype dtype, int rank, const int64_t *shape) {
    return surd_full_sized(surd_float(graph, 1), dtype, rank, shape);
}
surd_value *surd_zeros_like(surd_value *x) { return sd_full_like(x, 0); }
surd_value *surd_ones_like(surd_value *x) { return sd_full_like(x, 1); }

static surd_value *full_of(const sd_call *call, surd_value *value, int dtype_position) {
    sd_shape shape = sd_arg_shape(call, 0);
    if (call->args[dtype_position].kind != SURD_ARG_NONE)
        value = in_dtype(value, sd_arg_dtype(call, dtype_position));
    return sd_broadcast(value, &shape);
}

static surd_value *build_full(const sd_call *call) {
    return full_of(call, sd_arg_tensor(call, 1), 2);
}

static const sd_op full = {
    .info = {"full", "shape, value, dtype=None", "A tensor full of `value`.", 1},
    .build = build_full};

static surd_value *build_zeros(const sd_call *call) {
    return full_of(call, surd_float(call->graph, 0), 1);
}

static const sd_op zeros = {
    .info = {"zeros", "shape, dtype=None", "A tensor of zeros, float64 by default.", 1},
    .build = build_zeros};

static surd_value *build_ones(const sd_call *call) {
    return full_of(call, surd_float(call->graph, 1), 1);
}

static const sd_op ones = {
    .info = {"ones", "shape, dtype=None", "A tensor of ones, float64 by default.", 1},
    .build = build_ones};

static surd_value *build_zeros_like(const sd_call *call) {
    return sd_full_like(sd_arg_tensor(call, 0), 0);
}

static const sd_op zeros_like = {.info = {"zeros_like", "x", "Zeros of x's shape and dtype.", 1},
                                 .build = build_zeros_like};

static surd_value *build_ones_like(const sd_call *call) {
    return sd_full_like(sd_arg_tensor(call, 0), 1);
}

static const sd_op ones_like = {.info = {"ones_like", "x", "Ones of x's shape and dtype.", 1},
                                .build = build_ones_like};

const sd_op *const sd_fill_ops[] = {&full, &zeros, &ones, &zeros_like, &ones_like, NULL};
