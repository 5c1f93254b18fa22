#include "generate.h"

#include "draft.h"

static opcode op_between(draft *d, opcode first, opcode last) {
    return (opcode)between(&d->dice, (int)first, (int)last);
}

static opcode arithmetic(draft *d) { return op_between(d, OP_ADD, OP_DIV); }

/* A tensor to build on: mostly a recent one, which makes long chains. */
static int any_tensor(draft *d) {
    int i =
        chance(&d->dice, 65) ? d->program->node_count - 1 : below(&d->dice, d->program->node_count);
    while (node_at(d, i)->weak) i--;
    return i;
}

static int add_weak(draft *d, int x) {
    static const double reals[] = {0.5, 2, 1, -1, 0.1, 3, 1.5, -0.5, 0, 1e-5, 2.5, -2, 0.25};
    static const double extremes[] = {-0.0, INFINITY, -INFINITY, NAN, 1e300, 1e-42, 65520};
    static const int integers[] = {0, 1, 2, 2, 3, -1, -2, 4, 7, 10, 127, -128, 255, 1000003};
    const form *f = &node_at(d, x)->form;
    if (f->rank && chance(&d->dice, 15)) {
        int axis = below(&d->dice, f->rank);
        node n = {.op = OP_SIZE, .in = {x}, .dtype = SURD_I64, .weak = true, .axis_count = 1};
        n.axes[0] = either_way(d, axis, f->rank);
        for (int b = 0; b < BINDINGS; b++) n.value[b] = whole((uint64_t)f->dims[axis].at[b]);
        return add_node(d, n);
    }
    if (chance(&d->dice, is_float(node_at(d, x)->dtype) ? 35 : 80))
        return add_int(d, ONE_OF(&d->dice, integers));
    return add_float(d, chance(&d->dice, 8) ? ONE_OF(&d->dice, extremes) : ONE_OF(&d->dice, reals));
}

static int add_weak_expression(draft *d, int x) {
    int a = add_weak(d, x);
    if (chance(&d->dice, 80)) return a;
    if (chance(&d->dice, 30)) return add_unary(d, op_between(d, OP_SQRT, OP_ABS), a);
    int b = add_weak(d, x);
    return add_binary(d, op_between(d, OP_ADD, OP_POW), a, b);
}

/* Something that broadcasts with x: an earlier value, a new leaf or a weak number. */
static int partner(draft *d, int x) {
    if (x == NONE) return NONE;
    if (chance(&d->dice, 22)) return add_weak_expression(d, x);
    for (int tries = below(&d->dice, 4); tries > 0; tries--) {
        node trial = {.op = OP_MAXIMUM, .in = {x, below(&d->dice, d->program->node_count)}};
        if ((trial.in[1] != x || chance(&d->dice, 20)) && infer(d->program, &trial))
            return trial.in[1];
    }
    form f = partner_form(d, &node_at(d, x)->form);
    return add_leaf(d, &f, usual_dtype(d));
}

/* Mostly makes x positive, so that roots and logarithms do not drown the program in NaN. */
static int positive(draft *d, int x) {
    if (x == NONE || chance(&d->dice, 25) ||
        (node_at(d, x)->op <= OP_CONSTANT && node_at(d, x)->style == POSITIVE))
        return x;
    if (!d->kind.smooth) return add_unary(d, OP_ABS, x);
    int squashed = add_unary(d, OP_SIGMOID, x);
    return add_binary(d, OP_ADD, squashed, add_float(d, 0.5));
}

/* Motifs. Each grows the program from x. */

static int unary(draft *d, int x) {
    opcode op = op_between(d, OP_SQRT, OP_GELU);
    if (op == OP_ASTYPE) return add_astype(d, x, usual_dtype(d));
    bool has_pole = op <= OP_RECIPROCAL || op == OP_LOG || op == OP_LOG1P;
    return add_unary(d, op, has_pole ? positive(d, x) : x);
}

static int cast(draft *d, int x) { return add_astype(d, x, any_dtype(d)); }

static int combine(draft *d, opcode op, int a, int b) {
    bool swap = chance(&d->dice, 40);
    int left = swap ? b : a, right = swap ? a : b;
    if (op == OP_POW || (op == OP_SQRT_GRAD && d->kind.smooth)) left = positive(d, left);
    if (op >= OP_DIV && op <= OP_MOD && d->kind.smooth) right = positive(d, right);
    return add_binary(d, op, left, right);
}

static int binary(draft *d, int x) {
    opcode op = chance(&d->dice, 30) ? arithmetic(d) : op_between(d, OP_ADD, OP_MINIMUM);
    return combine(d, op, x, partner(d, x));
}

static int literal_power(draft *d, int x) {
    static const double exponents[] = {2, 1, 0, -1, 3, -2, 0.5, -0.5};
    double exponent = ONE_OF(&d->dice, exponents);
    if (exponent != floor(exponent)) x = positive(d, x);
    bool as_int = exponent == floor(exponent) && chance(&d->dice, 60);
    return add_binary(d, OP_POW, x,
                      as_int ? add_int(d, (int64_t)exponent) : add_float(d, exponent));
}

static int test(draft *d, int x) {
    opcode op = op_between(d, OP_LESS, OP_LOGICAL_OR);
    return combine(d, op, x, partner(d, x));
}

static int choice(draft *d, int x) {
    int condition = chance(&d->dice, 85) ? test(d, x) : partner(d, x), other = partner(d, x);
    if (condition == NONE || node_at(d, condition)->weak) return NONE;
    bool swap = chance(&d->dice, 50);
    return add_node(d,
                    (node){.op = OP_WHERE, .in = {condition, swap ? other : x, swap ? x : other}});
}

static int pow_grad(draft *d, int x) {
    node n = {.op = OP_POW_GRAD_X};
    int role = below(&d->dice, 3);
    for (int k = 0; k < 3; k++) n.in[k] = k == role ? x : partner(d, x);
    n.in[0] = positive(d, n.in[0]);
    int by_x = chance(&d->dice, 75) ? add_node(d, n) : NONE;
    n.op = OP_POW_GRAD_Y;
    return by_x != NONE && chance(&d->dice, 40) ? by_x : add_node(d, n);
}

static node any_reduction(draft *d, int x) {
    int rank = node_at(d, x)->form.rank;
    node n = {.in = {x}, .op = chance(&d->dice, 25) ? OP_SUM : op_between(d, OP_SUM, OP_LOGSUMEXP)};
    n.keepdims = chance(&d->dice, 50);
    permutation(&d->dice, rank, n.axes);
    n.axis_count = rank && chance(&d->dice, 60) ? 1 : between(&d->dice, rank > 0, rank);
    if (n.axis_count == 1 && chance(&d->dice, 35)) n.axes[0] = rank - 1;
    for (int i = 0; i < n.axis_count; i++) n.axes[i] = either_way(d, n.axes[i], rank);
    return n;
}

static int reduction(draft *d, int x) { return add_node(d, any_reduction(d, x)); }

/* x against a statistic of itself, as in normalisations; then often again, along the same axes. */
static int normalisation(draft *d, int x) {
    node n = any_reduction(d, x);
    int rank = node_at(d, x)->form.rank;
    for (int round = between(&d->dice, 1, 2); round > 0 && x != NONE; round--) {
        n.op = op_between(d, OP_SUM, OP_LOGSUMEXP);
        n.in[0] = chance(&d->dice, 40) ? unary(d, x) : x;
        int statistic = add_node(d, n);
        /* Sometimes the axes are not put back, and the statistic lines up with others. */
        for (int axis = 0; !n.keepdims && axis < rank; axis++)
            if (has_axis(axis_set(&n, rank), axis) && chance(&d->dice, 85))
                statistic = add_new_axis(d, statistic, axis);
        if (statistic != NONE && chance(&d->dice, 40)) statistic = unary(d, statistic);
        x = combine(d, arithmetic(d), x, statistic);
    }
    return x;
}

static int softmax(draft *d, int x) {
    int rank = node_at(d, x)->form.rank;
    if (rank == 0) return NONE;
    node n = {.op = op_between(d, OP_SOFTMAX, OP_LOG_SOFTMAX), .in = {x}, .axis_count = 1};
    n.axes[0] = chance(&d->dice, 40) ? -1 : below(&d->dice, rank);
    return add_node(d, n);
}

/* x[:, None] - x[None, :] */
static int all_pairs(draft *d, int x) {
    int axis = below(&d->dice, node_at(d, x)->form.rank);
    int rows = add_new_axis(d, x, axis + 1), columns = add_new_axis(d, x, axis);
    return combine(d, arithmetic(d), rows, columns);
}

static int any_view(draft *d, int x) {
    static int (*const views[])(draft *, int) = {add_slice,     add_slice,   add_transpose,
                                                 add_transpose, add_reshape, add_reshape,
                                                 add_broadcast};
    return ONE_OF(&d->dice, views)(d, x);
}

/* A value meets itself at other positions, which a fused kernel must not mix up. */
static int rearranged(draft *d, int x) {
    int moved = chance(&d->dice, 50) ? add_transpose(d, x) : NONE;
    int result = combine(d, arithmetic(d), x, moved);
    if (result != NONE) return result;
    moved = add_reversal(d, x);
    return combine(d, arithmetic(d), x, moved);
}

/* x[1:] - x[:-1] */
static int neighbours(draft *d, int x) {
    node later = {.op = OP_SLICE, .in = {x}, .index_count = 1};
    if (chance(&d->dice, 50)) {
        later.index[0].kind = ELLIPSIS;
        later.index_count = 2;
    }
    node earlier = later;
    later.index[later.index_count - 1] =
        (index_item){RANGE, .start = 1, .step = 1, .has_start = true};
    earlier.index[later.index_count - 1] =
        (index_item){RANGE, .stop = -1, .step = 1, .has_stop = true};
    int a = add_node(d, later), b = add_node(d, earlier);
    return combine(d, arithmetic(d), a, b);
}

static int product(draft *d, int x) {
    const form *f = &node_at(d, x)->form;
    if (f->rank == 0) return NONE;
    bool on_left = chance(&d->dice, 60), own_flag = f->rank > 1 && chance(&d->dice, 45);
    bool other_flag = !own_flag;
    int other = x; /* a Gram matrix, unless replaced below */
    if (f->rank == 1 || chance(&d->dice, 88)) {
        form g = {0};
        extent depth = f->dims[f->rank == 1 || on_left != own_flag ? f->rank - 1 : f->rank - 2];
        bool vector = chance(&d->dice, 15);
        other_flag = !vector && chance(&d->dice, 45);
        if (!vector) {
            form batch = *f;
            batch.rank = f->rank > 2 ? f->rank - 2 : 0;
            g = partner_form(d, &batch);
            if (g.rank == 0 && chance(&d->dice, 25)) g.dims[g.rank++] = small_extent(d);
            if (g.rank > SURD_MAX_RANK - 2) return NONE;
            g.dims[g.rank++] = chance(&d->dice, 15) ? depth : small_extent(d);
        }
        g.dims[g.rank++] = depth;
        if (!vector && on_left != other_flag) {
            g.dims[g.rank - 1] = g.dims[g.rank - 2];
            g.dims[g.rank - 2] = depth;
        }
        other = add_leaf(d, &g, usual_dtype(d));
    }
    return add_node(d, (node){.op = OP_MATMUL,
                              .in = {on_left ? x : other, on_left ? other : x},
                              .trans_a = on_left ? own_flag : other_flag,
                              .trans_b = on_left ? other_flag : own_flag});
}

/* Large programs are there to test fusion and scheduling, so they reduce more often. */
static const struct {
    int (*grow)(draft *, int);
    int weight[2]; /* in a small program, and in a large one */
} motifs[] = {
    {unary, {22, 14}},        {binary, {24, 20}},   {literal_power, {3, 1}}, {cast, {3, 3}},
    {test, {2, 1}},           {choice, {5, 4}},     {pow_grad, {3, 3}},      {reduction, {7, 12}},
    {normalisation, {8, 14}}, {softmax, {4, 8}},    {all_pairs, {2, 2}},     {any_view, {12, 12}},
    {rearranged, {3, 4}},     {neighbours, {2, 2}}, {product, {9, 9}},
};

static int grow(draft *d, int x) {
    int total = 0, i = 0, size = d->kind.scale != SMALL;
    for (int k = 0; k < COUNT(motifs); k++) total += motifs[k].weight[size];
    for (int roll = below(&d->dice, total); roll >= motifs[i].weight[size]; i++)
        roll -= motifs[i].weight[size];
    return motifs[i].grow(d, x);
}

/* Chance alone would seldom bring a given operator to a given dtype. So every fourth program
 * starts with the next such pair in turn. */
static bool takes_turn(const draft *d, opcode *op, surd_dtype *dtype) {
    uint64_t turn = d->program->seed / 4;
    *op = (opcode)(OP_SQRT + turn / DTYPES % (OP_LOGICAL_OR - OP_SQRT + 1));
    *dtype = (surd_dtype)(turn % DTYPES);
    return d->program->seed % 4 == 0 && d->kind.scale == SMALL && !d->kind.smooth;
}

static void add_start(draft *d) {
    opcode op;
    surd_dtype dtype;
    bool in_turn = takes_turn(d, &op, &dtype);
    if (in_turn) d->theme = dtype;
    form f;
    do {
        f = first_form(d);
        if (d->kind.scale != SMALL)
            d->budget = form_count(&f).at[0] * 8 + (d->kind.scale == LARGE ? 300000 : 100000);
    } while (add_leaf(d, &f, d->theme) == NONE);
    if (is_huge(d)) {
        node n = any_reduction(d, 0);
        if (chance(&d->dice, 60)) {
            n.axis_count = 1;
            n.axes[0] = 0;
        }
        add_node(d, n);
    }
    if (!in_turn) return;
    if (op == OP_ASTYPE)
        cast(d, 0);
    else
        add_binary(d, op, 0, ops[op].arity == 2 ? add_leaf(d, &f, dtype) : 0);
}

/* State and outputs. */

static bool can_update(const draft *d, int state, int value) {
    return value != NONE && !node_at(d, value)->weak &&
           node_at(d, value)->dtype == node_at(d, state)->dtype &&
           form_equal(&node_at(d, value)->form, &node_at(d, state)->form);
}

static int new_value_for(draft *d, int state) {
    int value = NONE;
    switch (below(&d->dice, 7)) {
    case 0: value = add_transpose(d, state); break;
    case 1: value = add_reversal(d, state); break;
    case 2:
    case 3: value = rearranged(d, state); break;
    case 4: value = normalisation(d, state); break;
    default: break;
    }
    for (int tries = 0; tries < 8 && !can_update(d, state, value); tries++)
        value = below(&d->dice, d->program->node_count);
    if (!can_update(d, state, value) || (value == state && chance(&d->dice, 90)))
        value = binary(d, state);
    if (value != NONE && !can_update(d, state, value))
        value = add_astype(d, value, node_at(d, state)->dtype);
    return can_update(d, state, value) ? value : NONE;
}

static void add_updates(draft *d) {
    program *p = d->program;
    for (int i = 0, count = p->node_count; i < count; i++) {
        if (p->nodes[i].op != OP_STATE || chance(&d->dice, 8)) continue;
        int twin = chance(&d->dice, 15) ? add_node(d, p->nodes[i]) : NONE;
        if (twin == NONE) {
            p->nodes[i].update = new_value_for(d, i);
            continue;
        }
        p->nodes[twin].update = i;
        p->nodes[i].update = chance(&d->dice, 60) ? twin : add_binary(d, OP_MAXIMUM, i, twin);
    }
}

/* Most values that nothing uses are outputs; the rest are dead code. */
static void add_outputs(draft *d) {
    enum { MOST = 6 };
    program *p = d->program;
    for (int i = p->node_count - 1; i >= 0 && p->output_count < MOST; i--) {
        bool live[MAX_NODES];
        find_live(p, live);
        const node *n = &p->nodes[i];
        if (d->kind.smooth && (n->weak || n->dtype != SURD_F64)) continue;
        bool wanted = !live[i] && !n->weak && n->op > OP_SIZE &&
                      (p->output_count == 0 || chance(&d->dice, 85));
        if (wanted || chance(&d->dice, 6) || (i == 0 && p->output_count == 0))
            p->outputs[p->output_count++] = i;
    }
    if (!d->kind.smooth && chance(&d->dice, 10)) {
        int again = p->outputs[below(&d->dice, p->output_count)];
        p->outputs[p->output_count++] = again;
    }
}

void generate(program *p, uint64_t seed, profile kind) {
    draft d = {.program = p,
               .kind = kind,
               .dice = dice_for(seed, (uint64_t)(2 * kind.scale + kind.smooth) << 32)};
    *p = (program){.seed = seed, .binding_count = chance(&d.dice, 25) ? BINDINGS : 1};
    d.theme = !kind.smooth && chance(&d.dice, 40) ? SURD_F32
              : chance(&d.dice, 20)               ? SURD_F64
                                                  : any_dtype(&d);
    d.budget = kind.smooth ? 2000 : 30000;
    add_start(&d);
    int steps =
        kind.smooth ? between(&d.dice, 2, 6) : between(&d.dice, 1, kind.scale == LARGE ? 5 : 9);
    if (is_huge(&d)) steps = chance(&d.dice, 25);
    for (int tries = 0; steps > 0 && tries < 40; tries++) {
        /* A motif that fails leaves nothing behind. */
        int nodes = p->node_count, symbols = p->symbol_count;
        int64_t budget = d.budget;
        if (grow(&d, any_tensor(&d)) != NONE) {
            steps--;
            continue;
        }
        p->node_count = nodes;
        p->symbol_count = symbols;
        d.budget = budget;
    }
    add_updates(&d);
    add_outputs(&d);
    if (p->symbol_count == 0) p->binding_count = 1;
    for (int b = 0; b < BINDINGS; b++) arrays_free(d.values[b], MAX_DRAFT_NODES);
}
