#include "evaluate.h"

#include "data.h"
#include "scalar.h"

/* Sums. */

/* The terms of a float sum so far. Starts as {0}. */
typedef struct {
    long double total;
    double size, slack;
    double special; /* the sum of the infinities and NaNs */
    bool has_fraction;
} tally;

static void add_term(tally *sum, long double term, double slack) {
    double rounded = (double)term;
    sum->slack += slack;
    if (!isfinite(term)) {
        sum->special += rounded;
        return;
    }
    sum->total += term;
    sum->size += fabs(rounded);
    sum->has_fraction = sum->has_fraction || fabs(rounded) > 0x1p53 || term != (int64_t)rounded;
}

/* How many roundings a term of a pairwise sum can pass through, given short runs at the leaves. */
static double pairwise_depth(int64_t count) {
    return fmin((double)count, 32 + log2((double)count + 1));
}

static bool may_overflow(surd_dtype t, double size) { return size > facts[working(t)].largest / 2; }

/* Each term passes through at most `depth` roundings, in whatever order. */
static number finish(const tally *sum, surd_dtype t, double depth) {
    if (isinf(sum->slack)) return unknown();
    if (isnan(sum->special)) return exactly(NAN);
    if (may_overflow(t, sum->size + sum->slack)) return unknown();
    if (sum->special != 0) return exactly(sum->special);
    /* Small whole numbers add up exactly, so one lost term in a million shows. */
    if (!sum->has_fraction && sum->slack == 0 && sum->size * roundoff(t) < 1)
        return sum->total == 0 ? either_zero() : exactly((double)sum->total);
    double step = roundoff(t) * (sum->size + sum->slack) + spacing(working(t), 0);
    return roughly((double)sum->total, sum->slack + (depth + 1) * step);
}

static tally add_row(const number *row, int64_t count) {
    tally sum = {0};
    /* In blocks, so that the reference is more accurate than what it judges. */
    long double total = 0;
    for (int64_t i = 0; i < count; i++) {
        add_term(&sum, row[i].real, row[i].slack);
        if (i % 1024 == 1023) {
            total += sum.total;
            sum.total = 0;
        }
    }
    sum.total += total;
    return sum;
}

static double widest_slack(const number *row, int64_t count) {
    double slack = 0;
    for (int64_t i = 0; i < count; i++) slack = row[i].slack > slack ? row[i].slack : slack;
    return slack;
}

/* Reductions of one row. */

static number row_sum(surd_dtype t, const number *row, int64_t count) {
    if (is_float(t)) {
        tally sum = add_row(row, count);
        return finish(&sum, t, pairwise_depth(count));
    }
    uint64_t total = 0;
    for (int64_t i = 0; i < count; i++) total += row[i].bits;
    return (number){.bits = total, .slack = widest_slack(row, count)};
}

static number row_mean(surd_dtype t, const number *row, int64_t count) {
    if (count == 0) return exactly(NAN);
    number sum = row_sum(t, row, count);
    double mean = sum.real / (double)count;
    return roughly(mean, sum.slack / (double)count + 2 * spacing(working(t), mean));
}

static number row_extreme(surd_dtype t, bool larger, const number *row, int64_t count) {
    number best = larger ? lowest(t) : highest(t);
    for (int64_t i = 0; i < count; i++) best = extreme(t, larger, best, row[i]);
    double slack = widest_slack(row, count);
    best.slack = is_float(t) && !isfinite(best.real) && isfinite(slack) ? 0 : slack;
    return best;
}

/* Two passes. An error e in the mean adds e^2, and moving each element by at most r moves the
 * standard deviation by at most r. */
static number row_var(surd_dtype t, const number *row, int64_t count) {
    number mean = row_mean(t, row, count);
    if (isinf(mean.slack)) return unknown();
    if (!isfinite(mean.real)) return exactly(NAN);
    long double centre = add_row(row, count).total / count, squares = 0;
    for (int64_t i = 0; i < count; i++) squares += (row[i].real - centre) * (row[i].real - centre);
    double var = (double)(squares / count), moved = widest_slack(row, count);
    double slack = mean.slack * mean.slack + moved * (2 * sqrt(var) + moved);
    if (may_overflow(t, (var + slack) * (double)count)) return unknown();
    double rounding = (pairwise_depth(count) + 8) * roundoff(t) * (var + slack);
    return roughly(var, slack + rounding + 2 * spacing(working(t), 0));
}

/* What softmax and logsumexp share: the maximum, and the sum of exp(x - maximum). */
typedef struct {
    number top;
    double total;
    double error; /* relative, of the total */
} normaliser;

static normaliser normalise(surd_dtype t, const number *row, int64_t count) {
    normaliser result = {.top = row_extreme(t, true, row, count)};
    if (!isfinite(result.top.real)) return result;
    long double total = 0;
    for (int64_t i = 0; i < count; i++) total += exp(row[i].real - result.top.real);
    result.total = (double)total;
    /* Rounding x - maximum costs its size in relative error, and the terms' weighted mean size is
     * at most log(count). The rest is exp's own error, and the reference's. */
    result.error = (pairwise_depth(count) + 2 * log((double)count) + 8) * roundoff(t);
    return result;
}

static number row_logsumexp(surd_dtype t, const number *row, int64_t count) {
    normaliser z = normalise(t, row, count);
    if (!isfinite(z.top.real) || isinf(z.top.slack)) return z.top;
    double value = z.top.real + log(z.total);
    return roughly(value, z.top.slack + z.error + 4 * roundoff(t) * (fabs(value) + log(z.total)));
}

static void row_softmax(opcode op, surd_dtype t, number *row, int64_t count) {
    normaliser z = normalise(t, row, count);
    for (int64_t i = 0; i < count; i++) {
        if (isinf(z.top.slack) || !isfinite(z.top.real)) {
            row[i] = isinf(z.top.slack) ? unknown() : exactly(NAN);
            continue;
        }
        double shifted = row[i].real - z.top.real;
        double value = op == OP_SOFTMAX ? exp(shifted) / z.total : shifted - log(z.total);
        double error =
            2 * z.top.slack + z.error + 4 * roundoff(t) * (fabs(shifted) + log(z.total) + 2);
        if (op == OP_SOFTMAX) {
            double highest_value = isinf(shifted) ? 0 : exp(fmin(shifted + error, error)) / z.total;
            error = highest_value - value + 4 * spacing(working(t), 0);
        }
        row[i] = roughly(value, error);
    }
}

/* Whole nodes. */

static number reduce_row(opcode op, surd_dtype t, const number *row, int64_t count) {
    switch (op) {
    case OP_SUM: return row_sum(t, row, count);
    case OP_MEAN: return row_mean(t, row, count);
    case OP_VAR: return row_var(t, row, count);
    case OP_LOGSUMEXP: return row_logsumexp(t, row, count);
    default: return row_extreme(t, op == OP_MAX, row, count);
    }
}

static void reduce(opcode op, surd_dtype t, const array *x, unsigned axes, array *result) {
    view grouped = grouped_view(&x->shape, axes);
    array rows = array_gather(x, &grouped, t);
    int64_t length = result->count ? x->count / result->count : 0;
    for (int64_t i = 0; i < result->count; i++)
        result->items[i] = reduce_row(op, t, rows.items + i * length, length);
    array_free(&rows);
}

static void softmax(const node *n, const array *x, array *result) {
    walk w = {.over = grouped_view(&x->shape, axis_set(n, x->shape.rank))};
    array rows = array_gather(x, &w.over, result->dtype);
    int64_t length = rows.shape.dims[rows.shape.rank - 1];
    for (int64_t i = 0; i < rows.count; i += length)
        row_softmax(n->op, result->dtype, rows.items + i, length);
    for (int64_t i = 0; i < rows.count; i++) result->items[step(&w)] = rows.items[i];
    array_free(&rows);
}

/* NumPy compares int64 with uint64 exactly, although they promote to float64. */
static bool compares_mixed_signs(const node *n, const array *values) {
    return ops[n->op].typing == COMPARES && is_float(n->operand_dtype) &&
           !is_float(values[n->in[0]].dtype) && !is_float(values[n->in[1]].dtype);
}

/* Replaces two integers by floats that are in the same order. */
static void rank_integers(bool first_is_signed, number x[2]) {
    bool negative = x[first_is_signed ? 0 : 1].bits >> 63;
    int order = (x[0].bits > x[1].bits) - (x[0].bits < x[1].bits);
    x[0].real = !negative ? order : first_is_signed ? -1 : 1;
    x[1].real = 0;
}

static void elementwise(const program *p, const node *n, const array *values, question q,
                        array *result) {
    int count = operand_count(n);
    bool mixed_signs = compares_mixed_signs(n, values);
    walk walks[3];
    for (int k = 0; k < count; k++)
        walks[k] = (walk){.over = broadcast_view(&values[n->in[k]].shape, &result->shape)};
    for (int64_t i = 0; i < result->count; i++) {
        number x[3] = {0};
        bool exact = true;
        for (int k = 0; k < count; k++) {
            const array *operand = &values[n->in[k]];
            surd_dtype to = n->op == OP_WHERE && k == 0 ? SURD_BOOL : n->operand_dtype;
            x[k] = operand->items[step(&walks[k])];
            if (!mixed_signs) x[k] = convert(to, operand->dtype, x[k]);
            if (x[k].slack > 0 && !is_float(to)) x[k] = unknown();
            exact = exact && x[k].slack == 0;
        }
        if (mixed_signs) rank_integers(is_signed(values[n->in[0]].dtype), x);
        if (!exact)
            result->items[i] = apply_inexact(p, n, x);
        else
            result->items[i] = q == AGREEMENT ? whole(0) : apply(p, n, x);
    }
}

static void pow_grad(const program *p, const node *n, const array *values, array *result) {
    shape full = {0};
    for (int k = 0; k < 3; k++)
        if (values[n->in[k]].shape.rank > full.rank) full.rank = values[n->in[k]].shape.rank;
    unsigned stretched = 0;
    for (int axis = 0; axis < full.rank; axis++) {
        full.dims[axis] = 1;
        for (int k = 0; k < 3; k++) {
            const shape *s = &values[n->in[k]].shape;
            int own = axis - (full.rank - s->rank);
            if (own >= 0 && s->dims[own] != 1) full.dims[axis] = s->dims[own];
        }
        int own = axis - (full.rank - result->shape.rank);
        if (own < 0 || result->shape.dims[own] == 1) stretched |= 1U << axis;
    }
    array terms = array_new(n->operand_dtype, &full);
    elementwise(p, n, values, CORRECTNESS, &terms);
    reduce(OP_SUM, terms.dtype, &terms, stretched, result);
    array_free(&terms);
}

static number dot(surd_dtype t, const number *a, const number *b, int64_t count) {
    if (!is_float(t)) {
        uint64_t total = 0;
        for (int64_t i = 0; i < count; i++) total += a[i].bits * b[i].bits;
        return (number){.bits = wrap_to(t, total),
                        .slack = widest_slack(a, count) + widest_slack(b, count)};
    }
    tally sum = {0};
    for (int64_t i = 0; i < count; i++) {
        double slack = 0;
        if (a[i].slack > 0 || b[i].slack > 0)
            slack = (fabs(a[i].real) + a[i].slack) * b[i].slack + fabs(b[i].real) * a[i].slack;
        add_term(&sum, (long double)a[i].real * b[i].real, isnan(slack) ? INFINITY : slack);
    }
    return finish(&sum, t, (double)count + 1);
}

/* A stack of matrices with the contracted axis last. */
static array matmul_operand(const array *x, bool swap, surd_dtype dtype) {
    view v = grouped_view(&x->shape, swap && x->shape.rank > 1 ? 1U << (x->shape.rank - 2) : 0);
    return array_gather(x, &v, dtype);
}

static void matmul(const program *p, const node *n, int binding, const array *values,
                   array *result) {
    array a = matmul_operand(&values[n->in[0]], n->trans_a, result->dtype);
    array b = matmul_operand(&values[n->in[1]], !n->trans_b, result->dtype);
    form form_a, form_b;
    matmul_forms(p, n, &form_a, &form_b);
    shape batch = result->shape, of_a = form_at(&form_a, binding), of_b = form_at(&form_b, binding);
    int64_t rows = of_a.dims[of_a.rank - 2], depth = of_a.dims[of_a.rank - 1];
    int64_t columns = of_b.dims[of_b.rank - 1];
    batch.rank -= (a.shape.rank > 1) + (b.shape.rank > 1);
    of_a.rank -= 2;
    of_b.rank -= 2;
    walk over_a = {.over = broadcast_view(&of_a, &batch)};
    walk over_b = {.over = broadcast_view(&of_b, &batch)};
    for (int64_t i = 0; i < result->count;) {
        const number *left = a.items + step(&over_a) * rows * depth;
        const number *right = b.items + step(&over_b) * columns * depth;
        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < columns; column++)
                result->items[i++] =
                    dot(result->dtype, left + row * depth, right + column * depth, depth);
    }
    array_free(&a);
    array_free(&b);
}

array evaluate(const program *p, int i, int binding, const array *values, question q) {
    const node *n = &p->nodes[i];
    if (n->op <= OP_CONSTANT) return leaf_values(p, i, binding);
    shape s = form_at(&n->form, binding);
    const array *x = &values[n->in[0]];
    view v;
    if (is_view(n->op) && view_of(p, n, binding, &v)) return array_gather(x, &v, n->dtype);

    array result = array_new(n->dtype, &s);
    if (n->op == OP_LITERAL || n->op == OP_SIZE) result.items[0] = n->value[binding];
    if (is_elementwise(n->op)) elementwise(p, n, values, q, &result);
    if (is_pow_grad(n->op)) pow_grad(p, n, values, &result);
    if (is_reduction(n->op)) reduce(n->op, n->dtype, x, axis_set(n, x->shape.rank), &result);
    if (is_softmax(n->op)) softmax(n, x, &result);
    if (n->op == OP_MATMUL) matmul(p, n, binding, values, &result);
    return result;
}
