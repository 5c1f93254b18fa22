/* Gradients of random float64 programs, to third order, against finite differences.
 *
 * Objective 0 is the sum of the sines of the outputs. Objective k + 1 is the product of objective
 * k's gradient with a fixed random vector. Each gradient must predict how its objective changes
 * when one input moves in a random direction. */
#include "coverage.h"
#include "draft.h"
#include "report.h"
#include "runner.h"
#include "support/test.h"
#include "text.h"

#include <string.h>

enum { ORDERS = 3, REACH = 2 };
static const int THREADS[] = {1, 2, 3, 7};
static const double STEPS[] = {1e-4, 1e-5, 1e-6, 1e-7};
static const double TOLERANCE = 1e-6;

typedef struct {
    program program;
    int input_count, inputs[MAX_SMOOTH_INPUTS];
    int objectives[ORDERS], gradients[ORDERS][MAX_SMOOTH_INPUTS];
} tower;

static struct {
    coverage coverage;
    int compared, discarded, nonzero[ORDERS];
} seen;

static int append(program *p, node n) {
    assert_true(p->node_count < MAX_NODES && infer(p, &n));
    p->nodes[p->node_count] = n;
    return p->node_count++;
}

static int append_unary(program *p, opcode op, int x) {
    return append(p, (node){.op = op, .in = {x}});
}

/* total + sum(x), where total may be NONE. */
static int append_term(program *p, int total, int x) {
    node sum = {.op = OP_SUM, .in = {x}, .axis_count = p->nodes[x].form.rank};
    for (int axis = 0; axis < sum.axis_count; axis++) sum.axes[axis] = axis;
    int term = append(p, sum);
    return total == NONE ? term : append(p, (node){.op = OP_ADD, .in = {total, term}});
}

static void build_tower(tower *t, const program *base) {
    *t = (tower){.program = *base, .objectives = {NONE, NONE, NONE}};
    program *p = &t->program;
    for (int i = 0; i < base->node_count; i++)
        if (base->nodes[i].op == OP_INPUT) t->inputs[t->input_count++] = i;
    for (int k = 0; k < base->output_count; k++)
        t->objectives[0] =
            append_term(p, t->objectives[0], append_unary(p, OP_SIN, base->outputs[k]));

    /* Without outputs in the middle, more of the program fuses. */
    if (base->seed % 2) p->output_count = 0;
    for (int order = 0; order < ORDERS; order++) {
        node gradient = {.op = OP_GRAD, .in = {t->objectives[order], NONE, NONE}};
        /* The same gradient by way of a seed, which the higher orders then differentiate. */
        if (order == 0 && base->output_count == 1) {
            gradient.in[0] = base->outputs[0];
            gradient.in[2] = append_unary(p, OP_COS, base->outputs[0]);
        }
        p->outputs[p->output_count++] = t->objectives[order];
        for (int i = 0; i < t->input_count; i++) {
            gradient.in[1] = t->inputs[i];
            t->gradients[order][i] = p->outputs[p->output_count++] = append(p, gradient);
        }
        for (int i = 0; order + 1 < ORDERS && i < t->input_count; i++) {
            node vector = p->nodes[t->inputs[i]];
            vector.style = MODERATE;
            int product =
                append(p, (node){.op = OP_MUL, .in = {t->gradients[order][i], append(p, vector)}});
            t->objectives[order + 1] = append_term(p, t->objectives[order + 1], product);
        }
    }
}

/* One input moving along one direction. */
typedef struct {
    const tower *tower;
    runner *runner;
    int binding, input;
    array *leaves;
    const array *results; /* before it moves */
    array direction;
} probe;

/* The objectives at -2, -1, 0, 1 and 2 steps. */
static bool sample(const probe *along, double step_size, double f[ORDERS][2 * REACH + 1]) {
    const tower *t = along->tower;
    array *leaf = &along->leaves[t->inputs[along->input]], origin = *leaf;
    *leaf = array_new(SURD_F64, &origin.shape);
    bool ok = true;
    for (int j = -REACH; ok && j <= REACH; j++) {
        array moved[MAX_NODES] = {0};
        for (int64_t i = 0; i < leaf->count; i++)
            leaf->items[i] =
                exactly(origin.items[i].real + j * step_size * along->direction.items[i].real);
        ok = j == 0 || runner_run(along->runner, along->binding, along->leaves, moved);
        for (int order = 0; ok && order < ORDERS; order++)
            f[order][REACH + j] = (j ? moved : along->results)[t->objectives[order]].items[0].real;
        arrays_free(moved, MAX_NODES);
    }
    array_free(leaf);
    *leaf = origin;
    return ok;
}

typedef enum { UNDECIDED, AGREES, DIFFERS } verdict;

/* Undecided where a kink, curvature or rounding makes the differences themselves unreliable. That
 * is judged without the gradient, so a wrong gradient cannot get its case discarded. */
static verdict compare(const probe *along, int order, double step_size,
                       const double f[2 * REACH + 1]) {
    double near = (f[3] - f[1]) / (2 * step_size), far = (f[4] - f[0]) / (4 * step_size);
    double slope = near + (near - far) / 3;
    double fourth = (f[0] - 4 * f[1] + 6 * f[2] - 4 * f[3] + f[4]) / step_size;
    double rounding = DBL_EPSILON * fabs(f[2]) / step_size;
    double tolerance = TOLERANCE * (fabs(slope) + 0.1 * fabs(f[2]) + 0.1);
    if (!(fabs(near - far) + fabs(fourth) + rounding < tolerance / 8)) return UNDECIDED;

    int i = along->tower->gradients[order][along->input];
    long double predicted = 0;
    for (int64_t k = 0; k < along->direction.count; k++)
        predicted += along->results[i].items[k].real * along->direction.items[k].real;
    seen.nonzero[order] += fabs(slope) > 100 * tolerance;
    if (fabs((double)predicted - slope) <= tolerance) return AGREES;
    complain("v%d, of order %d, predicts the slope %.12g, but differences give %.12g (binding %d)",
             i, order + 1, (double)predicted, slope, along->binding);
    return DIFFERS;
}

static bool check_input(probe *along, bool *complete) {
    const array *x = &along->leaves[along->tower->inputs[along->input]];
    dice d = dice_for(along->tower->program.seed, UINT64_C(1) << 40 | (uint64_t)along->input);
    along->direction = array_new(SURD_F64, &x->shape);
    for (int64_t i = 0; i < x->count; i++) along->direction.items[i] = exactly(uniform(&d, -1, 1));

    verdict verdicts[ORDERS] = {UNDECIDED};
    int open = ORDERS;
    bool ok = true;
    for (int attempt = 0; ok && open && attempt < COUNT(STEPS); attempt++) {
        double f[ORDERS][2 * REACH + 1];
        ok = sample(along, STEPS[attempt], f);
        for (int order = 0; ok && order < ORDERS; order++) {
            if (verdicts[order] != UNDECIDED) continue;
            verdicts[order] = compare(along, order, STEPS[attempt], f[order]);
            open -= verdicts[order] != UNDECIDED;
            ok = verdicts[order] != DIFFERS;
        }
    }
    seen.compared += ORDERS - open;
    seen.discarded += open;
    *complete = *complete && open == 0;
    array_free(&along->direction);
    return ok;
}

/* A NaN objective would only get its case discarded. */
static bool check_finite(const array *results) {
    for (int i = 0; i < MAX_NODES; i++)
        for (int64_t k = 0; results[i].items && k < results[i].count; k++)
            if (!isfinite(results[i].items[k].real)) return complain("v%d is not finite", i);
    return true;
}

static bool check_binding(const tower *t, runner *runners, int others, int binding,
                          bool *complete) {
    array leaves[MAX_NODES], results[MAX_NODES];
    bound_values(&t->program, binding, leaves);
    bool ok = runner_run(runners, binding, leaves, results) && check_finite(results) &&
              check_same_bits(runners + 1, others, binding, leaves, results);
    for (int i = 0; ok && i < t->input_count; i++)
        ok = check_input(&(probe){t, runners, binding, i, leaves, results, {0}}, complete);
    arrays_free(leaves, MAX_NODES);
    arrays_free(results, MAX_NODES);
    return ok;
}

/* Counts the nodes that lie on a differentiable path from an input to an output. */
static void record_differentiated(const program *p) {
    bool varies[MAX_NODES] = {false}, reached[MAX_NODES] = {false};
    for (int i = 0; i < p->node_count; i++) {
        const node *n = &p->nodes[i];
        varies[i] = n->op == OP_INPUT;
        for (int k = 0; n->dtype == SURD_F64 && k < operand_count(n); k++)
            varies[i] |= varies[n->in[k]];
    }
    for (int k = 0; k < p->output_count; k++) reached[p->outputs[k]] = true;
    for (int i = p->node_count - 1; i >= 0; i--) {
        reached[i] &= varies[i];
        for (int k = 0; reached[i] && k < operand_count(&p->nodes[i]); k++)
            reached[p->nodes[i].in[k]] = true;
    }
    record(&seen.coverage, p, reached);
}

static bool check_program(const program *base) {
    static tower t;
    build_tower(&t, base);
    /* Small programs run inline whatever the number of threads. */
    int count = 1 + (form_count(&base->nodes[0].form).at[0] > 5000 ? COUNT(THREADS) : 1);
    runner runners[COUNT(THREADS) + 1] = {0};
    bool ok = runner_open(&runners[count - 1], &t.program, 1, INTERPRETED), complete = true;
    for (int i = 0; ok && i < count - 1; i++)
        ok = runner_open(&runners[i], &t.program, THREADS[i], FUSED);
    for (int b = 0; ok && b < base->binding_count; b++)
        ok = check_binding(&t, runners, count - 1, b, &complete);
    for (int i = 0; i < count; i++) runner_close(&runners[i]);
    if (ok && complete) record_differentiated(base);
    if (!ok) print_program(&t.program);
    return ok;
}

static void require_few_discards(void) {
    print_message("%d slopes compared, %d discarded; not zero, by order: %d, %d, %d\n",
                  seen.compared, seen.discarded, seen.nonzero[0], seen.nonzero[1], seen.nonzero[2]);
    assert_true(seen.discarded < seen.compared / 30);
    for (int order = 0; order < ORDERS; order++)
        assert_true(seen.nonzero[order] > seen.compared / ORDERS / 2);
}

static void small_programs(void **state) {
    (void)state;
    memset(&seen, 0, sizeof seen);
    if (!run_series((profile){.scale = SMALL, .smooth = true}, 1000, 80, check_program)) return;
    require_few_discards();
    for (opcode op = OP_SQRT; op < OP_GRAD; op++)
        if (!gives_bool(op)) require_op(&seen.coverage, op, 8);
    static const feature wanted[] = {EMPTY,         SYMBOLIC,       BROADCAST,
                                     STEPPED_SLICE, VECTOR_PRODUCT, BATCH_BROADCAST};
    require_features(&seen.coverage, wanted, COUNT(wanted), 8);
    require_matmul_flags(&seen.coverage, 8);
}

static void medium_programs(void **state) {
    (void)state;
    memset(&seen, 0, sizeof seen);
    if (run_series((profile){.scale = MEDIUM, .smooth = true}, 60, 6, check_program))
        require_few_discards();
}

static void large_programs(void **state) {
    (void)state;
    memset(&seen, 0, sizeof seen);
    if (run_series((profile){.scale = LARGE, .smooth = true}, 10, 2, check_program))
        require_few_discards();
}

int main(void) {
    if (!configure()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {cmocka_unit_test(small_programs),
                                       cmocka_unit_test(medium_programs),
                                       cmocka_unit_test(large_programs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
