/* Jacobians and Hessians: a forward pass for each column, or a reverse pass for each row. The
 * passes are ordinary nodes, so fusion puts them in one loop with the values that they share. */
#include "autodiff/forward.h"
#include "ops/ops.h"

#include <surd/indexing.h>

/* Each pass is a copy of the graph. */
enum { MOST_PASSES = 1 << 13 };

/* INT64_MAX if it is symbolic. */
static int64_t element_count(const surd_value *value) {
    sd_dim count = sd_dim_product(&sd_graph(value)->dims, value->shape, ~0U);
    return sd_dim_is_known(count) ? count : INT64_MAX;
}

/* Like x, with 1 at a row-major index and 0 elsewhere. */
static surd_value *unit(surd_value *x, int64_t index) {
    if (element_count(x) == 1) return sd_full_like(x, 1);
    surd_graph *graph = sd_graph(x);
    return sd_cast(surd_equal(sd_iota(graph, x->shape), surd_int(graph, index)), x->dtype);
}

static sd_shape block_shape(const surd_value *out, const surd_value *x) {
    sd_shape shape = *out->shape;
    for (int i = 0; i < sd_rank(x); i++) shape.dims[shape.rank++] = x->shape->dims[i];
    return shape;
}

/* Joins the columns (axis -1) or rows (axis 0), each like `like` or NULL for zeros. */
static surd_value *join(surd_value *out, surd_value *x, int64_t count, surd_value **parts,
                        int axis) {
    sd_shape shape = block_shape(out, x);
    surd_value *like = axis ? out : x;
    for (int64_t i = 0; i < count; i++) parts[i] = parts[i] ? parts[i] : sd_full_like(like, 0);
    surd_value *block = count == 0   ? sd_broadcast(sd_like(x, 0), &shape)
                        : count == 1 ? parts[0]
                                     : surd_stack((size_t)count, parts, axis);
    if (block && !sd_shape_equal(block->shape, &shape)) block = sd_reshape(block, &shape);
    return block ? sd_derivative(sd_cast(block, x->dtype), NULL, out) : NULL;
}

static void by_columns(surd_value *out, size_t count, surd_value *const *wrt, surd_value **blocks) {
    surd_graph *graph = sd_graph(out);
    sd_linearised linear;
    if (!sd_linearise(1, &out, count, wrt, &linear)) return;
    for (size_t i = 0; i < count; i++) {
        int64_t width = element_count(wrt[i]);
        surd_value **columns = sd_new_values(graph, (size_t)width);
        if (!columns) return;
        for (int64_t j = 0; j < width; j++) {
            surd_value *tangent = unit(wrt[i], j);
            sd_pull_back(1, &linear.gradients[i], &tangent, 1, linear.seeds, &columns[j]);
        }
        blocks[i] = join(out, wrt[i], width, columns, -1);
    }
}

static void by_rows(surd_value *out, size_t count, surd_value *const *wrt, surd_value **blocks) {
    size_t height = (size_t)element_count(out);
    surd_value **rows = sd_new_values(sd_graph(out), (height + 1) * count);
    if (!rows) return;
    surd_value **found = rows + height * count;
    for (size_t row = 0; row < height; row++) {
        surd_value *seed = unit(out, (int64_t)row);
        sd_pull_back(1, &out, &seed, count, wrt, found);
        for (size_t i = 0; i < count; i++) rows[i * height + row] = found[i];
    }
    for (size_t i = 0; i < count; i++)
        blocks[i] = join(out, wrt[i], (int64_t)height, rows + i * height, 0);
}

static void build_jacobians(const char *call, surd_value *out, size_t count, surd_value *const *wrt,
                            surd_value **blocks) {
    if (!out || !sd_check_differentiable(call, out, count, wrt)) return;
    surd_graph *graph = sd_graph(out);
    int64_t height = element_count(out), width = 0;
    const surd_value *widest = wrt[0];
    for (size_t i = 0; i < count; i++) {
        if (sd_rank(out) + sd_rank(wrt[i]) > SURD_MAX_RANK) {
            sd_graph_fail(graph, SURD_E_SHAPE, "%s: the shapes %s together have more than %d axes",
                          call, sd_shapes_text(2, (surd_value *[]){out, wrt[i]}).s, SURD_MAX_RANK);
            return;
        }
        width += sd_min(element_count(wrt[i]), INT64_MAX - width);
        if (element_count(wrt[i]) > element_count(widest)) widest = wrt[i];
    }
    if (sd_min(height, width) > MOST_PASSES)
        sd_graph_fail(graph, SURD_E_LIMIT,
                      "%s: of the output, %s, and what it is taken with respect to, %s, one needs "
                      "a fixed shape of at most %d elements; jvp, hvp and grad take any",
                      call, sd_value_text(out).s, sd_value_text(widest).s, MOST_PASSES);
    else if (height < width)
        by_rows(out, count, wrt, blocks);
    else
        by_columns(out, count, wrt, blocks);
}

/* A copy of `wrt`, which the results may overwrite. NULL if there is nothing to do. */
static surd_value **begin(const char *call, surd_graph *graph, size_t count, surd_value *const *wrt,
                          surd_value **blocks) {
    if (!graph || !count) return NULL;
    if (!wrt || !blocks) {
        sd_graph_fail(graph, SURD_E_ARGUMENT, "%s: an array is NULL", call);
        return NULL;
    }
    surd_value **copy = sd_new_values(graph, count);
    for (size_t i = 0; copy && i < count; i++) copy[i] = wrt[i];
    return copy;
}

surd_status surd_jacobians(surd_value *out, size_t count, surd_value *const *wrt,
                           surd_value **blocks) {
    surd_graph *graph = surd_value_graph(out);
    wrt = begin("jacobian", graph, count, wrt, blocks);
    if (wrt) build_jacobians("jacobian", out, count, wrt, blocks);
    return sd_finish_derivatives(graph, count, blocks);
}

surd_value *surd_jacobian(surd_value *out, surd_value *wrt) {
    surd_value *block = NULL;
    (void)surd_jacobians(out, 1, &wrt, &block);
    return block;
}

surd_status surd_hessians(surd_value *out, size_t count, surd_value *const *wrt,
                          surd_value **blocks) {
    surd_graph *graph = surd_value_graph(out);
    wrt = begin("hessian", graph, count, wrt, blocks);
    surd_value **slopes = wrt ? sd_new_values(graph, count) : NULL;
    if (slopes) build_jacobians("hessian", out, count, wrt, slopes);
    for (size_t i = 0; slopes && i < count; i++)
        build_jacobians("hessian", slopes[i], count, wrt, blocks + i * count);
    return sd_finish_derivatives(graph, count * count, blocks);
}

surd_value *surd_hessian(surd_value *out, surd_value *wrt) {
    surd_value *block = NULL;
    (void)surd_hessians(out, 1, &wrt, &block);
    return block;
}
