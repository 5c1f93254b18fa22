/* Batched matrix products.
 *
 * The params are trans_a and trans_b. A gradient has a window too, holding the shape that its
 * batch axes are summed to. Where strides allow, that sum becomes part of the contraction, so the
 * gradient of a shared weight is one product, not one per batch entry. */
#include "ops/ops.h"

static const sd_op matmul;

/* The extent of an operand's rows (0) or columns (1), once it is transposed. */
static sd_dim extent(const surd_value *x, bool transposed, int which) {
    return x->shape->dims[sd_rank(x) - 2 + (which != transposed)];
}

static sd_shape batch_of(const sd_shape *shape) {
    return sd_shape_select(shape, sd_first_axes(sd_max(shape->rank - 2, 0)));
}

static sd_shape with_matrix(sd_shape batch, sd_dim rows, sd_dim columns) {
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

/* Vectors are welcome here, so that an error can show the shapes as they were given. */
static surd_status check_operands(surd_value *const in[2], const int transposed[2],
                                  sd_shape *batch) {
    const char *problem = NULL;
    sd_dim inner[2] = {0, 0};
    for (int i = 0; i < 2; i++) {
        if (sd_rank(in[i]) == 0)
            problem = "an operand is a scalar";
        else if (sd_rank(in[i]) == 1 && transposed[i])
            problem = "a vector has no two axes to swap";
        else
            inner[i] =
                sd_rank(in[i]) == 1 ? in[i]->shape->dims[0] : extent(in[i], transposed[i], i == 0);
    }
    *batch = batch_of(in[0]->shape);
    sd_shape other = batch_of(in[1]->shape);
    if (!problem && sd_dims_differ(inner[0], inner[1])) problem = "the contracted axes differ";
    if (!problem && !sd_broadcast_shapes(&sd_graph(in[0])->dims, batch, &other))
        problem = "the batch axes do not broadcast";
    if (!problem) return SURD_OK;
    return sd_fail(SURD_E_SHAPE, "matmul: cannot multiply the shapes %s%s%s: %s",
                   sd_shapes_text(2, in).s, transposed[0] ? ", trans_a" : "",
                   transposed[1] ? ", trans_b" : "", problem);
}

static surd_status infer_matmul(const sd_node *node, sd_type *type) {
    const int *transposed = node->attrs.param;
    sd_shape batch;
    SD_TRY(check_operands(node->in, transposed, &batch));
    type->dtype = node->in[0]->dtype;
    type->shape = node->attrs.window ? node->attrs.window->shape
                                     : with_matrix(batch, extent(node->in[0], transposed[0], 0),
                                                   extent(node->in[1], transposed[1], 1));
    return SURD_OK;
}

/* The product, summed to the shape of `like`. */
static surd_value *gradient(surd_value *a, bool trans_a, surd_value *b, bool trans_b,
                            const surd_value *like) {
    sd_attrs attrs = {.param = {trans_a, trans_b}, .window = &(sd_window){.shape = *like->shape}};
    return sd_emit_on(&matmul, 2, (surd_value *[]){a, b}, &attrs);
}

static void matmul_vjp(surd_value *c, surd_value *dc, surd_value **dx) {
    surd_value *a = c->node->in[0], *b = c->node->in[1];
    bool trans_a = c->node->attrs.param[0], trans_b = c->node->attrs.param[1];
    dx[0] = trans_a ? gradient(b, trans_b, dc, true, a) : gradient(dc, false, b, !trans_b, a);
    dx[1] = trans_b ? gradient(dc, true, a, trans_a, b) : gradient(a, !trans_a, dc, false, b);
}

static const sd_op dot = {.info = {.name = "dot"}, .kind = SD_OP_DOT, .infer = infer_matmul};

/* Back ends multiply 32- and 64-bit integers. The others wrap to the same bits. */
static surd_dtype dot_dtype(surd_dtype dtype) {
    if (sd_is_float(dtype)) return dtype;
    return dtype == SURD_BOOL || surd_dtype_size(dtype) == sizeof(int64_t) ? SURD_I64 : SURD_I32;
}

/* Operand `side` with the axes (kept..., m, summed..., k) or (kept..., summed..., k, n), and the
 * shape in which the `summed` axes of the whole batch are part of k. */
static surd_value *line_up(const sd_node *node, int side, const sd_shape *batch, sd_axes summed,
                           sd_shape *folded) {
    surd_value *x = node->in[side];
    bool transposed = node->attrs.param[side];
    sd_shape full = batch_of(x->shape);
    sd_shape spread = with_matrix(*batch, extent(x, false, 0), extent(x, false, 1));
    for (int i = 0; i < batch->rank; i++) {
        int64_t own = i - (batch->rank - full.rank);
        if (!sd_has_axis(summed, i)) spread.dims[i] = own < 0 ? 1 : full.dims[own];
    }
    int64_t rows = batch->rank + transposed, columns = batch->rank + !transposed;
    int64_t order[SURD_MAX_RANK], count = 0;
    for (int i = 0; i < batch->rank; i++)
        if (!sd_has_axis(summed, i)) order[count++] = i;
    if (side == 0) order[count++] = rows;
    for (int i = 0; i < batch->rank; i++)
        if (sd_has_axis(summed, i)) order[count++] = i;
    if (side == 1) order[count++] = rows;
    order[count] = columns;

    int64_t terms = sd_shape_count_over(batch, summed);
    *folded = with_matrix(sd_shape_select(&spread, ~summed & sd_first_axes(batch->rank)),
                          spread.dims[rows] * (side == 1 ? terms : 1),
                          spread.dims[columns] * (side == 0 ? terms : 1));
    return sd_permute(sd_broadcast(sd_cast(x, dot_dtype(x->dtype)), &spread), order);
}

/* How many elements have to be copied for the `summed` axes to become part of k. */
static double copied_to_fold(const sd_node *node, const sd_shape *batch, sd_axes summed) {
    double copied = 0;
    for (int side = 0; side < 2; side++) {
        sd_shape folded;
        surd_value *x = line_up(node, side, batch, summed, &folded);
        sd_layout layout = x ? sd_view_layout(x) : sd_layout_dense(&folded);
        if (!sd_layout_reshape(&layout, &folded, &layout))
            copied += (double)sd_shape_count(&folded);
    }
    return copied;
}

static surd_value *contract(const sd_node *node, const sd_shape *batch, sd_axes summed) {
    surd_value *in[2];
    for (int side = 0; side < 2; side++) {
        sd_shape folded;
        surd_value *x = line_up(node, side, batch, summed, &folded);
        sd_shape shape = with_matrix(sd_shape_select(batch, ~summed), folded.dims[folded.rank - 2],
                                     folded.dims[folded.rank - 1]);
        in[side] = sd_broadcast(sd_reshape(x, &folded), &shape);
    }
    return sd_cast(sd_emit_on(&dot, 2, in, NULL), node->in[0]->dtype);
}

static surd_value *lower_matmul(const sd_node *node) {
    /* Summing separate products is chosen over a copy unless they take far more memory. */
    enum { MOST_PRODUCTS_PER_COPY = 4 };
    sd_shape batch;
    if (check_operands(node->in, node->attrs.param, &batch) != SURD_OK)
        return sd_graph_failed(node->graph);
    if (!node->attrs.window) return contract(node, &batch, 0);

    const sd_shape *shape = &node->attrs.window->shape;
    sd_shape wanted = batch_of(shape);
    sd_broadcast_shapes(&node->graph->dims, &batch, &wanted);
    sd_axes kept = sd_shape_long_axes(&wanted) << (batch.rank - wanted.rank);
    sd_axes summed = ~kept & sd_first_axes(batch.rank);
    double products = (double)sd_shape_count(shape) * (double)sd_shape_count_over(&batch, summed);
    if (products <= MOST_PRODUCTS_PER_COPY * copied_to_fold(node, &batch, summed))
        return sd_sum_to(contract(node, &batch, 0), shape);
    return sd_reshape(contract(node, &batch, summed), shape);
}

static int matmul_role(const sd_node *node, int operand, int axis) {
    if (operand == SD_THE_RESULT) return axis;
    int from_end = sd_rank(node->in[operand]) - axis, place = sd_rank(node->out) - from_end;
    if (from_end > 2)
        return place >= 0 && node->out->shape->dims[place] != 1 ? place : SD_AXIS_SUMMED + from_end;
    bool is_rows = (from_end == 2) != (node->attrs.param[operand] != 0);
    return is_rows == (operand == 0) ? sd_rank(node->out) - 2 + operand : SD_AXIS_SUMMED;
}

surd_value *surd_matmul(surd_value *a, surd_value *b, bool trans_a, bool trans_b) {
    surd_value *in[] = {a, b};
    surd_graph *graph = sd_graph_of("matmul", 2, in);
    if (!graph) return NULL;
    sd_attrs attrs = {.param = {trans_a, trans_b}};
    sd_shape batch;
    if (check_operands(in, attrs.param, &batch) != SURD_OK) return sd_graph_failed(graph);

    bool weak, a_is_vector = sd_rank(a) == 1, b_is_vector = sd_rank(b) == 1;
    surd_dtype dtype = sd_common_dtype(2, in, &weak);
    for (int i = 0; i < 2; i++) in[i] = sd_widen(in[i], dtype);
    if (a_is_vector) in[0] = sd_reshape(in[0], &(sd_shape){2, {1, a->shape->dims[0]}});
    if (b_is_vector) in[1] = sd_reshape(in[1], &(sd_shape){2, {b->shape->dims[0], 1}});
    surd_value *c = sd_narrow(sd_emit_on(&matmul, 2, in, &attrs), dtype);
    if (!c || (!a_is_vector && !b_is_vector)) return c;
    sd_axes dropped = (sd_axes)(a_is_vector | b_is_vector << 1) << batch.rank;
    sd_shape shape = sd_shape_select(c->shape, ~dropped);
    return sd_reshape(c, &shape);
}

static surd_value *build_matmul(const sd_call *call) {
    surd_value *a = sd_arg_tensor(call, 0), *b = sd_arg_tensor(call, 1);
    bool trans_a = sd_arg_bool(call, 2);
    return surd_matmul(a, b, trans_a, sd_arg_bool(call, 3));
}

static const sd_op matmul = {
    .info = {"matmul", "a, b, trans_a=False, trans_b=False",
             "a @ b. A flag swaps an operand's last two axes. Batch axes broadcast.", 1},
    .params = {"trans_a", "trans_b"},
    .build = build_matmul,
    .infer = infer_matmul,
    .vjp = matmul_vjp,
    .lower = lower_matmul,
    .axis_role = matmul_role,
};

surd_value *surd_dot(surd_value *a, surd_value *b) {
    if (!sd_graph_of("dot", 2, (surd_value *[]){a, b})) return NULL;
    if (sd_rank(a) == 0 || sd_rank(b) == 0) return surd_mul(a, b);
    if (sd_rank(a) == 1 || sd_rank(b) <= 2) return surd_matmul(a, b, false, false);
    /* a's rows become a batch of their own, in front of b's. */
    for (int i = 1; i < sd_rank(b); i++) a = surd_expand_dims(a, -2);
    return surd_squeeze(surd_matmul(a, b, false, false), -2);
}

static surd_value *build_dot(const sd_call *call) {
    surd_value *a = sd_arg_tensor(call, 0);
    return surd_dot(a, sd_arg_tensor(call, 1));
}

static const sd_op numpy_dot = {
    .info = {"dot", "a, b",
             "As in NumPy: a * b for a scalar, and a @ b unless b has more than two axes.", 1},
    .build = build_dot};

const sd_op *const sd_matmul_ops[] = {&matmul, &numpy_dot, NULL};
