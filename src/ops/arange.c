/* Evenly spaced numbers, and the triangles that comparing them gives. */
#include "ops/ops.h"

#include <math.h>

enum { START, STOP, STEP, PARTS };

/* Beside a size, a float must be a whole number. */
static sd_dim dim_of_part(const surd_value *part) {
    if (!sd_is_float(part->dtype)) return sd_dim_of("arange", part, 0);
    double number = sd_number_of(part);
    if (number == floor(number) && fabs(number) < (double)SD_DIM_LIMIT) return (sd_dim)number;
    surd_internal_set_error(SURD_E_TYPE,
                            "arange: the length must follow from the shapes, so floats "
                            "must be constants, and whole ones beside a size");
    return SD_DIM_FAILED;
}

static surd_status count_exactly(surd_value *const *parts, sd_dim *count) {
    sd_dims *dims = &sd_graph(parts[STOP])->dims;
    sd_dim at[PARTS];
    for (int i = 0; i < PARTS; i++) {
        at[i] = dim_of_part(parts[i]);
        if (at[i] == SD_DIM_FAILED) return sd_failure();
        if (at[i] == SD_DIM_LIMIT || at[i] == -SD_DIM_LIMIT)
            return sd_fail(SURD_E_ARGUMENT, "arange: an integer must be less than 2**61 in size");
    }
    if (!sd_dim_is_known(at[STEP]) || at[STEP] == 0)
        return sd_fail(SURD_E_ARGUMENT, "arange: the step must be a constant other than 0, not %s",
                       sd_dim_text(dims, at[STEP]).s);
    bool backwards = at[STEP] < 0;
    int64_t stride = backwards ? -at[STEP] : at[STEP];
    sd_dim distance = sd_dim_sub(dims, at[backwards ? START : STOP], at[backwards ? STOP : START]);
    distance = sd_dim_add(dims, sd_dim_apply(dims, SD_DIM_MAX, distance, 0), stride - 1);
    *count = sd_dim_apply(dims, SD_DIM_FLOOR_DIV, distance, stride);
    return SURD_OK;
}

static surd_status count_of(surd_value *const *parts, sd_dim *count) {
    bool has_float = false, is_constant = true;
    for (int i = 0; i < PARTS; i++) {
        if (sd_rank(parts[i]) != 0 || parts[i]->dtype == SURD_BOOL)
            return sd_fail(SURD_E_TYPE, "arange: expected a number, not %s %s",
                           surd_dtype_name(parts[i]->dtype), sd_value_text(parts[i]).s);
        has_float |= sd_is_float(parts[i]->dtype);
        is_constant &= sd_uniform_element(parts[i]) != NULL;
    }
    if (!has_float || !is_constant) return count_exactly(parts, count);
    double start = sd_number_of(parts[START]), stop = sd_number_of(parts[STOP]);
    double step = sd_number_of(parts[STEP]), steps = ceil((stop - start) / step);
    if (step == 0 || !isfinite(step) || !(steps <= (double)SD_MAX_ELEMENTS))
        return sd_fail(SURD_E_ARGUMENT, "arange: cannot count from %g to %g in steps of %g", start,
                       stop, step);
    *count = steps > 0 ? (sd_dim)steps : 0;
    return SURD_OK;
}

surd_value *surd_arange(surd_value *start, surd_value *stop, surd_value *step) {
    surd_graph *graph = sd_graph_of("arange", 1, &stop);
    surd_value *parts[] = {start ? start : surd_int(graph, 0), stop, NULL};
    parts[STEP] = step ? step : surd_int(graph, 1);
    if (!graph || !sd_graph_of("arange", PARTS, parts)) return NULL;
    sd_shape shape = {.rank = 1};
    if (count_of(parts, shape.dims) != SURD_OK) return sd_graph_failed(graph);

    surd_dtype dtype = SURD_I64;
    for (int i = 0; i < PARTS; i++) dtype = sd_is_float(parts[i]->dtype) ? SURD_F64 : dtype;
    surd_value *x = sd_cast(sd_iota(graph, &shape), dtype);
    if (sd_number_of(parts[STEP]) != 1) x = surd_mul(x, sd_cast(parts[STEP], dtype));
    return sd_number_of(parts[START]) == 0 ? x : surd_add(x, sd_cast(parts[START], dtype));
}

static surd_value *build_arange(const sd_call *call) {
    surd_value *first = sd_arg_tensor(call, 0), *stop = sd_arg_optional(call, 1);
    surd_value *step = sd_arg_optional(call, 2);
    surd_value *x = stop ? surd_arange(first, stop, step) : surd_arange(NULL, first, step);
    return call->args[3].kind == SURD_ARG_NONE ? x : sd_cast(x, sd_arg_dtype(call, 3));
}

static const sd_op arange = {
    .info = {"arange", "start, stop=None, step=1, dtype=None",
             "start, start + step, ... before stop. One number is the stop.", 1},
    .build = build_arange};

static surd_value *triangle(bool is_lower, surd_value *x, surd_value *k) {
    const char *call = is_lower ? "tril" : "triu";
    surd_graph *graph = sd_graph_of(call, 2, (surd_value *[]){x, k});
    if (!graph) return NULL;
    if (sd_rank(x) < 2)
        return sd_graph_fail(graph, SURD_E_SHAPE, "%s: the shape %s has fewer than two axes", call,
                             sd_value_text(x).s);
    if (!sd_is_integer(k->dtype) || sd_rank(k) != 0)
        return sd_graph_fail(graph, SURD_E_TYPE, "%s: k must be an integer scalar, not %s %s", call,
                             surd_dtype_name(k->dtype), sd_value_text(k).s);
    const sd_dim *matrix = x->shape->dims + sd_rank(x) - 2;
    /* Floats compare fastest, these hold any extent exactly, and no k wraps them. */
    surd_value *rows = sd_cast(sd_iota(graph, &(sd_shape){2, {matrix[0], 1}}), SURD_F64);
    surd_value *columns = sd_cast(sd_iota(graph, &(sd_shape){1, {matrix[1]}}), SURD_F64);
    surd_value *diagonal = surd_add(rows, sd_cast(k, SURD_F64));
    surd_value *is_kept =
        is_lower ? surd_less_equal(columns, diagonal) : surd_less_equal(diagonal, columns);
    return surd_where(is_kept, x, sd_like(x, 0));
}

surd_value *surd_tril(surd_value *x, int64_t k) {
    return triangle(true, x, surd_int(surd_value_graph(x), k));
}
surd_value *surd_triu(surd_value *x, int64_t k) {
    return triangle(false, x, surd_int(surd_value_graph(x), k));
}

static const sd_op tril;

static surd_value *build_triangle(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    return triangle(call->op == &tril, x, sd_arg_tensor(call, 1));
}

static const sd_op tril = {
    .info = {"tril", "x, k=0", "x with zeros above the k-th diagonal of its last two axes.", 1},
    .build = build_triangle};

static const sd_op triu = {
    .info = {"triu", "x, k=0", "x with zeros below the k-th diagonal of its last two axes.", 1},
    .build = build_triangle};

const sd_op *const sd_arange_ops[] = {&arange, &tril, &triu, NULL};
