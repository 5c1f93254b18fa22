/* The collective operators. Gradients are those of the sum of all the ranks' outputs, so each
 * rank's dy reaches every x that its y came from. */
#include "ops/ops.h"

#include <math.h>
#include <surd/parallel.h>

static const sd_op exchange = {.info = {.name = "exchange"},
                               .kind = SD_OP_ROUTINE,
                               .routine = {.kind = SD_EXCHANGE},
                               .infer = sd_infer_same};

surd_value *sd_exchange(surd_value *x, sd_exchange_op op, int root) {
    if (!x) return NULL;
    sd_peers *peers = &sd_graph(x)->peers;
    sd_exchange_settings settings = {
        .op = op, .root = root, .site = peers->site, .serial = peers->exchange_count++};
    return sd_emit_on(&exchange, 1, &x, &(sd_attrs){SD_SETTINGS(settings)});
}

static surd_value *integer_like(surd_value *like, int64_t number) {
    return like ? sd_scalar_from(sd_graph(like), like->dtype, SURD_I64, &number) : NULL;
}

/* What MPI and NCCL make of NaN and of the sign of zero depends on the order of the operands, and
 * so may differ among the ranks. A second tensor carries those. */
static surd_value *greatest_float(surd_value *x) {
    surd_value *zero = sd_like(x, 0), *one = sd_like(x, 1), *two = sd_like(x, 2);
    surd_value *is_nan = surd_not_equal(x, x), *is_positive = surd_greater(surd_div(one, x), zero);
    surd_value *marks = surd_where(is_nan, two, sd_cast(is_positive, x->dtype));
    surd_value *numbers = surd_where(is_nan, zero, surd_add(x, zero));
    numbers = sd_exchange(numbers, SD_EXCHANGE_MAX, 0);
    marks = sd_exchange(marks, SD_EXCHANGE_MAX, 0);
    surd_value *signed_zero = surd_where(surd_equal(marks, one), zero, sd_like(x, -0.0));
    numbers = surd_where(surd_equal(numbers, zero), signed_zero, numbers);
    return surd_where(surd_equal(marks, two), sd_like(x, NAN), numbers);
}

/* A shift that wraps puts uint64 in the order of int64, and -1 - x reverses that. */
static surd_value *extreme_integer(surd_value *x, bool is_least) {
    surd_value *wide = sd_cast(x, SURD_I64), *minus_one = integer_like(wide, -1);
    if (x->dtype == SURD_U64) wide = surd_add(wide, integer_like(wide, INT64_MIN));
    wide = sd_exchange(is_least ? surd_sub(minus_one, wide) : wide, SD_EXCHANGE_MAX, 0);
    if (is_least) wide = surd_sub(minus_one, wide);
    if (x->dtype == SURD_U64) wide = surd_add(wide, integer_like(wide, INT64_MIN));
    return sd_cast(wide, x->dtype);
}

static surd_value *extreme(surd_value *x, bool is_least) {
    if (!sd_is_float(x->dtype)) return extreme_integer(x, is_least);
    if (!is_least) return greatest_float(x);
    surd_value *negated = surd_neg(x);
    return negated ? surd_neg(greatest_float(negated)) : NULL;
}

/* param: the surd_combine. */
static surd_value *lower_all_reduce(const sd_node *node) {
    surd_value *x = node->in[0];
    surd_combine op = (surd_combine)node->attrs.param[0];
    int ranks = node->graph->peers.size;
    if (ranks <= 1) return x;
    if (op == SURD_COMBINE_MAX || op == SURD_COMBINE_MIN) return extreme(x, op == SURD_COMBINE_MIN);
    surd_value *y = sd_exchange(sd_is_float(x->dtype) ? x : sd_cast(x, SURD_I64),
                                op == SURD_COMBINE_PROD ? SD_EXCHANGE_PROD : SD_EXCHANGE_SUM, 0);
    return op == SURD_COMBINE_MEAN ? surd_div(y, sd_like(x, ranks)) : sd_cast(y, x->dtype);
}

static surd_value *total(surd_value *x) { return surd_all_reduce(x, SURD_COMBINE_SUM); }

/* Ties share evenly. If the extreme is NaN, the NaNs are the ties. */
static surd_value *extreme_gradient(surd_value *x, surd_value *y, surd_value *dy) {
    surd_value *is_nan = surd_not_equal(x, x), *tied = surd_logical_or(surd_equal(x, y), is_nan);
    surd_value *ties = total(sd_cast(tied, x->dtype));
    surd_value *share = sd_chain_div(total(dy), ties);
    return surd_where(tied, share, sd_like(x, 0));
}

static surd_value *product_over_ranks(surd_value *x, const sd_node *node) {
    (void)node;
    return surd_all_reduce(x, SURD_COMBINE_PROD);
}

static surd_value *sum_over_ranks(surd_value *x, const sd_node *node) {
    (void)node;
    return total(x);
}

static void all_reduce_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_combine op = (surd_combine)y->node->attrs.param[0];
    if (op == SURD_COMBINE_SUM || op == SURD_COMBINE_MEAN) {
        dx[0] = surd_all_reduce(dy, op);
    } else if (op == SURD_COMBINE_PROD) {
        surd_value *others = sd_product_of_others(y->node, sum_over_ranks, product_over_ranks);
        dx[0] = sd_chain_mul(total(dy), others);
    } else {
        dx[0] = extreme_gradient(y->node->in[0], y, dy);
    }
}

static surd_value *build_all_reduce(const sd_call *call) {
    static const char *const words[] = {"sum", "mean", "max", "min", "prod", NULL};
    surd_value *x = sd_arg_tensor(call, 0);
    return surd_all_reduce(x, (surd_combine)sd_arg_word(call, 1, words));
}

const sd_op sd_op_all_reduce = {
    .info = {"all_reduce", "x, op=\"sum\"", "Each element, combined over the group's ranks.", 1},
    .params = {"op"},
    .build = build_all_reduce,
    .infer = sd_infer_same,
    .vjp = all_reduce_vjp,
    .lower = lower_all_reduce,
};

surd_value *surd_all_reduce(surd_value *x, surd_combine op) {
    static const sd_type_rule rules[] = {[SURD_COMBINE_SUM] = SD_TYPES_WIDE_INTEGER,
                                         [SURD_COMBINE_MEAN] = SD_TYPES_FLOAT64,
                                         [SURD_COMBINE_MAX] = SD_TYPES_ANY,
                                         [SURD_COMBINE_MIN] = SD_TYPES_ANY,
                                         [SURD_COMBINE_PROD] = SD_TYPES_WIDE_INTEGER};
    surd_graph *graph = sd_graph_of("all_reduce", 1, &x);
    if (!graph) return NULL;
    if ((unsigned)op >= SD_COUNT(rules))
        return sd_graph_fail(graph, SURD_E_ARGUMENT, "all_reduce: %d is not a surd_combine",
                             (int)op);
    sd_op typed = {.info = sd_op_all_reduce.info, .types = rules[op]};
    surd_dtype dtype = x->dtype;
    if (sd_apply_type_rule(&typed, 1, &x, &dtype) != SURD_OK) return sd_graph_failed(graph);
    surd_value *wide = sd_widen(x, dtype);
    return sd_narrow(sd_emit_on(&sd_op_all_reduce, 1, &wide, &(sd_attrs){.param = {(int)op}}),
                     dtype);
}

/* x on the rank that the param names, and zeros on the others. It is its own transpose. */
static surd_value *lower_on_root(const sd_node *node) {
    surd_value *x = node->in[0];
    return node->graph->peers.rank == node->attrs.param[0] ? x : sd_like(x, 0);
}

static void on_root_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    dx[0] = sd_emit_on(y->node->op, 1, &dy, &y->node->attrs);
}

static const sd_op on_root = {.info = {.name = "on_root"},
                              .params = {"root"},
                              .infer = sd_infer_same,
                              .vjp = on_root_vjp,
                              .lower = lower_on_root};

/* param: the root. Only a lowered graph knows how many ranks there are. */
static surd_status infer_broadcast(const sd_node *node, sd_type *type) {
    int root = node->attrs.param[0], ranks = node->graph->peers.size;
    if (root < 0)
        return sd_fail(SURD_E_ARGUMENT, "broadcast_from_rank: the root, %d, is negative", root);
    if (ranks && root >= ranks)
        return sd_fail(SURD_E_ARGUMENT,
                       "broadcast_from_rank: the root is %d, but the group has %d rank%s", root,
                       ranks, ranks == 1 ? "" : "s");
    return sd_infer_same(node, type);
}

static surd_value *lower_broadcast(const sd_node *node) {
    if (node->graph->peers.size <= 1) return node->in[0];
    return sd_exchange(node->in[0], SD_EXCHANGE_COPY, node->attrs.param[0]);
}

static void broadcast_vjp(surd_value *y, surd_value *dy, surd_value **dx) {
    surd_value *summed = total(dy);
    dx[0] = sd_emit_on(&on_root, 1, &summed, &y->node->attrs);
}

static surd_value *build_broadcast(const sd_call *call) {
    surd_value *x = sd_arg_tensor(call, 0);
    return surd_broadcast_from_rank(x, sd_arg_int(call, 1));
}

const sd_op sd_op_broadcast = {
    .info = {"broadcast_from_rank", "x, root=0", "The x of the rank `root`.", 1},
    .params = {"root"},
    .build = build_broadcast,
    .infer = infer_broadcast,
    .vjp = broadcast_vjp,
    .lower = lower_broadcast,
};

surd_value *surd_broadcast_from_rank(surd_value *x, int root) {
    return sd_emit_on(&sd_op_broadcast, 1, &x, &(sd_attrs){.param = {root}});
}

const sd_op *const sd_collective_ops[] = {&sd_op_all_reduce, &sd_op_broadcast, NULL};
