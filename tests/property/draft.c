#include "draft.h"

#include "evaluate.h"
#include "scalar.h"
#include "text.h"

static int64_t largest(extent e) {
    int64_t most = 0;
    for (int b = 0; b < BINDINGS; b++) most = e.at[b] > most ? e.at[b] : most;
    return most;
}

static int64_t cost(const draft *d, const node *n) {
    int64_t elements = largest(form_count(&n->form));
    if (n->op == OP_MATMUL) {
        form a, b;
        matmul_forms(d->program, n, &a, &b);
        return elements + elements * largest(a.dims[a.rank - 1]) / 8;
    }
    if (is_reduction(n->op)) return elements + largest(form_count(&node_at(d, n->in[0])->form));
    if (!is_pow_grad(n->op)) return elements;
    /* Its operands broadcast to no more than this. */
    int64_t most = 1;
    for (int axis = 1; axis <= SURD_MAX_RANK; axis++) {
        int64_t size = 1;
        for (int k = 0; k < 3; k++) {
            const form *f = &node_at(d, n->in[k])->form;
            if (axis <= f->rank && largest(f->dims[f->rank - axis]) > size)
                size = largest(f->dims[f->rank - axis]);
        }
        most *= size;
    }
    return most;
}

/* Whether a weak integer fits the dtype it meets depends on its value. */
static void fold_weak(const draft *d, node *n) {
    for (int b = 0; b < BINDINGS; b++) {
        number x[3] = {0};
        for (int k = 0; k < operand_count(n); k++) {
            const node *operand = node_at(d, n->in[k]);
            x[k] = convert(n->operand_dtype, operand->dtype, operand->value[b]);
        }
        n->value[b] = whole(apply(d->program, n, x).bits);
    }
}

/* Whether every element is at least 0.1 above the pole, or on either side of it. */
static bool keeps_clear(const array *x, double pole, bool either_side) {
    for (int64_t i = 0; i < x->count; i++) {
        double distance = convert(SURD_F64, x->dtype, x->items[i]).real - pole;
        if ((either_side ? fabs(distance) : distance) < 0.1) return false;
    }
    return true;
}

static bool avoids_poles(const draft *d, const node *n, const array *values) {
    const array *first = &values[n->in[0]];
    switch (n->op) {
    case OP_SQRT:
    case OP_RSQRT:
    case OP_LOG:
    case OP_POW_GRAD_X:
    case OP_POW_GRAD_Y: return keeps_clear(first, 0, false);
    case OP_LOG1P: return keeps_clear(first, -1, false);
    case OP_POW: return keeps_clear(first, 0, node_at(d, n->in[1])->op == OP_LITERAL);
    case OP_RECIPROCAL:
    case OP_SQRT_GRAD: return keeps_clear(first, 0, true);
    case OP_DIV:
    case OP_FLOOR_DIV:
    case OP_MOD: return keeps_clear(&values[n->in[1]], 0, true);
    default: return true;
    }
}

/* Evaluates node i of a smooth program, and tells whether finite differences can cope with it. */
static bool is_tame(draft *d, int i) {
    const node *n = node_at(d, i);
    bool tame = n->dtype == SURD_F64 || n->dtype == SURD_BOOL || n->weak;
    for (int b = 0; tame && b < d->program->binding_count; b++) {
        array *x = &d->values[b][i];
        array_free(x);
        *x = evaluate(d->program, i, b, d->values[b], CORRECTNESS);
        tame = avoids_poles(d, n, d->values[b]);
        for (int64_t k = 0; k < x->count; k++) {
            tame &=
                isfinite(x->items[k].slack) && (!is_float(x->dtype) || fabs(x->items[k].real) < 40);
            x->items[k].slack = 0;
        }
    }
    return tame;
}

int add_node(draft *d, node n) {
    program *p = d->program;
    for (int k = 0; k < operand_count(&n); k++)
        if (n.in[k] == NONE) return NONE;
    if (p->node_count == MAX_DRAFT_NODES || !infer(p, &n)) return NONE;
    int64_t price = cost(d, &n);
    if (price > (p->node_count ? d->budget / 2 : d->budget)) return NONE;
    if (n.weak && is_elementwise(n.op)) fold_weak(d, &n);
    n.spelling = below(&d->dice, 4);
    p->nodes[p->node_count] = n;
    if (d->kind.smooth && !is_tame(d, p->node_count)) return NONE;
    d->budget -= price;
    return p->node_count++;
}

int add_unary(draft *d, opcode op, int x) { return add_node(d, (node){.op = op, .in = {x}}); }

int add_binary(draft *d, opcode op, int a, int b) {
    return add_node(d, (node){.op = op, .in = {a, b}});
}

int add_astype(draft *d, int x, surd_dtype dtype) {
    return add_node(d, (node){.op = OP_ASTYPE, .in = {x}, .dtype = dtype});
}

static int add_literal(draft *d, surd_dtype dtype, number value) {
    node n = {.op = OP_LITERAL, .dtype = dtype, .weak = true};
    for (int b = 0; b < BINDINGS; b++) n.value[b] = value;
    return add_node(d, n);
}

int add_float(draft *d, double value) { return add_literal(d, SURD_F64, exactly(value)); }
int add_int(draft *d, int64_t value) { return add_literal(d, SURD_I64, whole((uint64_t)value)); }

/* Names the dimensions that the program's symbols cannot yet express. */
static bool declare_symbols(program *p, const form *f) {
    for (int axis = 0; axis < f->rank; axis++) {
        if (can_spell(p, f->dims[axis])) continue;
        if (p->symbol_count == MAX_SYMBOLS) return false;
        p->symbols[p->symbol_count++] = f->dims[axis];
    }
    return true;
}

int add_leaf(draft *d, const form *f, surd_dtype dtype) {
    static const data_style styles[] = {MODERATE,      POSITIVE,    MODERATE,    POSITIVE,
                                        MODERATE,      SMALL_WHOLE, SMALL_WHOLE, WITH_SPECIALS,
                                        WITH_SPECIALS, ANY_BITS};
    program *p = d->program;
    node n = {.op = OP_INPUT, .dtype = dtype, .form = *f, .update = NONE};
    n.style = styles[below(&d->dice, d->kind.smooth ? 2 : COUNT(styles))];
    if (p->node_count && form_is_fixed(f) && chance(&d->dice, 12)) n.op = OP_CONSTANT;
    if (d->kind.smooth) {
        int inputs = 0;
        for (int i = 0; i < p->node_count; i++) inputs += p->nodes[i].op == OP_INPUT;
        if (n.op == OP_INPUT && inputs == MAX_SMOOTH_INPUTS) return NONE;
    } else if (n.op == OP_INPUT && !is_huge(d) &&
               chance(&d->dice, d->kind.scale == MEDIUM ? 40 : 20)) {
        n.op = OP_STATE;
    } else if (n.op == OP_INPUT && chance(&d->dice, 12)) {
        n.repeated_axes = (unsigned)below(&d->dice, 1 << f->rank);
    }
    int symbols = p->symbol_count;
    int added = declare_symbols(p, f) ? add_node(d, n) : NONE;
    if (added == NONE) p->symbol_count = symbols;
    return added;
}

surd_dtype any_dtype(draft *d) {
    return d->kind.smooth ? SURD_F64 : (surd_dtype)below(&d->dice, DTYPES);
}

surd_dtype usual_dtype(draft *d) { return chance(&d->dice, 80) ? d->theme : any_dtype(d); }

int either_way(draft *d, int axis, int rank) { return chance(&d->dice, 40) ? axis - rank : axis; }

/* Forms. */

/* In a program with symbols, some dimensions also become 1, 0 and another size. */
static extent perhaps_symbolic(draft *d, int64_t size) {
    extent e = fixed(size);
    if (d->program->binding_count == 1 || size < 2 || chance(&d->dice, 45)) return e;
    int order[BINDINGS - 1];
    permutation(&d->dice, BINDINGS - 1, order);
    e.at[1 + order[0]] = 1;
    e.at[1 + order[1]] = chance(&d->dice, d->kind.smooth ? 30 : 70) ? 0 : size + 1;
    e.at[1 + order[2]] = between(&d->dice, 2, (int)size / 2 + 2);
    return e;
}

extent small_extent(draft *d) {
    static const int sizes[] = {1, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 5, 7, 8, 9, 16, 17, 33};
    return perhaps_symbolic(d, chance(&d->dice, 2) ? 0 : ONE_OF(&d->dice, sizes));
}

static form small_form(draft *d) {
    static const int ranks[] = {0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6, 7, 8};
    form f = {.rank = ONE_OF(&d->dice, ranks)};
    for (int axis = 0; axis < f.rank; axis++) {
        f.dims[axis] = f.rank > 4 ? perhaps_symbolic(d, between(&d->dice, 1, 3)) : small_extent(d);
        if (f.rank <= 2 && chance(&d->dice, 10))
            f.dims[axis] = perhaps_symbolic(d, between(&d->dice, 10, 140));
    }
    return f;
}

static form large_form(draft *d) {
    /* The 0 takes what is left of the element count, and ANY is random. */
    enum { ANY = -1 };
    static const shape patterns[] = {{1, {0}},
                                     {2, {0, 3}},
                                     {2, {3, 0}},
                                     {2, {0, 50000}},
                                     {2, {0, ANY}},
                                     {2, {0, ANY}},
                                     {2, {ANY, 0}},
                                     {2, {0, 1024}},
                                     {2, {37, 0}},
                                     {2, {0, 9001}},
                                     {3, {0, 70, 99}},
                                     {2, {0, 1025}},
                                     {2, {0, 64}},
                                     {3, {0, 12, 12}},
                                     {3, {0, 1, ANY}},
                                     {3, {5, 0, 2}},
                                     {3, {0, ANY, 17}},
                                     {3, {2, ANY, 0}},
                                     {4, {0, 6, 7, 7}},
                                     {4, {2, 0, 3, 31}},
                                     {5, {3, 2, 0, 5, 4}},
                                     {8, {2, 3, 1, 0, 2, 5, 3, 2}}};
    shape s = ONE_OF(&d->dice, patterns);
    double least = 3e4, most = d->kind.smooth ? 1e5 : 2e5;
    if (d->kind.scale == MEDIUM) {
        least = 2e3;
        most = 2e4;
    } else if (is_huge(d)) {
        least = 3e5;
        most = 1e6;
    }
    int64_t count = (int64_t)(least * pow(most / least, uniform(&d->dice, 0, 1)));
    if (chance(&d->dice, 8))
        s = (shape){2, {(int64_t)sqrt((double)count), (int64_t)sqrt((double)count)}};
    if (is_huge(d) && chance(&d->dice, 50)) s = (shape){2, {0, between(&d->dice, 3000, 12000)}};
    for (int axis = 0; axis < s.rank; axis++) {
        if (s.dims[axis] == ANY) s.dims[axis] = between(&d->dice, 5, 400);
        if (s.dims[axis] > most / 2) s.dims[axis] = (int64_t)least + 1;
        if (s.dims[axis]) count /= s.dims[axis];
    }
    form f = {.rank = s.rank};
    for (int axis = 0; axis < s.rank; axis++) {
        int64_t size = s.dims[axis] ? s.dims[axis] : count < 2 ? 2 : count;
        bool repeats = axis > 0 && size == s.dims[axis - 1]; /* squares stay square */
        f.dims[axis] = repeats ? f.dims[axis - 1] : perhaps_symbolic(d, size);
    }
    return f;
}

form first_form(draft *d) { return d->kind.scale == SMALL ? small_form(d) : large_form(d); }

form partner_form(draft *d, const form *f) {
    if (chance(&d->dice, 40)) return *f;
    form result = {0};
    if (f->rank < SURD_MAX_RANK && chance(&d->dice, 8))
        result.dims[result.rank++] = small_extent(d);
    int first = result.rank == 0 && chance(&d->dice, 40) ? below(&d->dice, f->rank + 1) : 0;
    for (int axis = first; axis < f->rank; axis++) {
        extent e = f->dims[axis];
        if (chance(&d->dice, 40)) e = is_one(e) ? small_extent(d) : fixed(1);
        /* A symbol that is stretched under one binding and not under another. */
        if (d->program->binding_count > 1 && chance(&d->dice, 12))
            e.at[below(&d->dice, BINDINGS)] = 1;
        result.dims[result.rank++] = e;
    }
    return result;
}
