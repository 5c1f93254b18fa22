/* Random programs against the naive evaluator.
 *
 * 1. A run without fusion returns every node. Each is judged on the library's own operand values,
 *    so errors never compound and the bounds are those of single operators.
 * 2. The fused run must give the same bits, except downstream of a float sum whose order may
 * differ. There the bound on that sum is carried forward, element by element.
 * 3. The fused run must give the same bits on 1, 2, 3 and 7 threads, and without the JIT. */
#include "coverage.h"
#include "evaluate.h"
#include "random.h"
#include "report.h"
#include "runner.h"
#include "support/test.h"

#include <string.h>

static const int THREADS[] = {1, 2, 3, 7, 2};
static const run_mode MODES[] = {FUSED, FUSED, FUSED, FUSED, INTERPRETED};

static struct {
    coverage coverage;
    int64_t judged, unbounded, trivial; /* elements of step 1 */
    int64_t fused, fused_unbounded;     /* elements of step 2 */
} seen;

static bool check_nodes(const program *p, int binding, const array *values) {
    bool ok = true;
    for (int i = 0; ok && i < p->node_count; i++) {
        if (!values[i].items) continue;
        array want = evaluate(p, i, binding, values, CORRECTNESS);
        ok = check_array("unfused", i, &want, &values[i]);
        for (int64_t k = 0; p->nodes[i].op > OP_SIZE && k < want.count; k++) {
            number x = want.items[k];
            seen.judged++;
            seen.unbounded += isinf(x.slack) != 0;
            seen.trivial += is_float(want.dtype) && (x.real == 0 || !isfinite(x.real));
        }
        array_free(&want);
    }
    return ok;
}

/* The distance from `value` that takes in everything `want` admits. */
static double drift(surd_dtype t, number want, number value) {
    if (want.slack == 0 || isinf(want.slack)) return want.slack;
    double low = round_to(t, want.real - want.slack), high = round_to(t, want.real + want.slack);
    if (exactly(low).bits == value.bits && exactly(high).bits == value.bits) return 0;
    if (!isfinite(value.real)) return INFINITY;
    return fmax(fmax(high - value.real, value.real - low), DBL_MIN);
}

/* Gives each unfused value the slack by which another order of summation may move it. */
static void add_drift(const program *p, int binding, array *values) {
    for (int i = 0; i < p->node_count; i++) {
        if (!values[i].items || p->nodes[i].op <= OP_SIZE) continue;
        array want = evaluate(p, i, binding, values, AGREEMENT);
        for (int64_t k = 0; k < want.count; k++)
            values[i].items[k].slack = drift(want.dtype, want.items[k], values[i].items[k]);
        array_free(&want);
    }
}

static bool check_fused(const program *p, int binding, array *unfused, const array *fused) {
    bool identical = true, ok = true;
    for (int i = 0; i < p->node_count; i++)
        for (int64_t k = 0; fused[i].items && k < fused[i].count; k++)
            identical = identical && admits(fused[i].dtype, unfused[i].items[k], fused[i].items[k]);
    if (!identical) add_drift(p, binding, unfused);
    for (int i = 0; ok && i < p->node_count; i++) {
        if (!fused[i].items) continue;
        ok = identical || check_array("fused", i, &unfused[i], &fused[i]);
        seen.fused += fused[i].count;
        for (int64_t k = 0; k < fused[i].count; k++)
            seen.fused_unbounded += isinf(unfused[i].items[k].slack) != 0;
    }
    return ok;
}

static bool check_binding(runner *reference, runner *fused, int binding) {
    const program *p = fused->program;
    array leaves[MAX_NODES], values[MAX_NODES], results[MAX_NODES] = {0};
    bound_values(p, binding, leaves);
    bool ok = runner_run(reference, binding, leaves, values) && check_nodes(p, binding, values) &&
              runner_run(fused, binding, leaves, results) &&
              check_fused(p, binding, values, results) &&
              check_same_bits(fused + 1, COUNT(THREADS) - 1, binding, leaves, results);
    arrays_free(leaves, MAX_NODES);
    arrays_free(values, MAX_NODES);
    arrays_free(results, MAX_NODES);
    return ok || (p->binding_count > 1 && complain("  under binding %d", binding));
}

static bool check_program(const program *p) {
    bool live[MAX_NODES];
    find_live(p, live);
    record(&seen.coverage, p, live);
    static program exposed;
    exposed = *p;
    exposed.output_count = 0;
    for (int i = 0; i < p->node_count; i++)
        if (live[i]) exposed.outputs[exposed.output_count++] = i;

    runner reference, fused[COUNT(THREADS)] = {0};
    bool ok = runner_open(&reference, &exposed, THREADS[p->seed % 2], UNFUSED);
    for (int i = 0; ok && i < COUNT(THREADS); i++)
        ok = runner_open(&fused[i], p, THREADS[i], MODES[i]);
    /* The last turn goes back to shapes that have had a plan before. */
    int turns = p->binding_count > 1 ? p->binding_count + 1 : 1;
    for (int turn = 0; ok && turn < turns; turn++)
        ok = check_binding(&reference, fused, turn < p->binding_count ? turn : 2);
    runner_close(&reference);
    for (int i = 0; i < COUNT(THREADS); i++) runner_close(&fused[i]);
    return ok;
}

/* A bound of infinity, or a program that is all NaN, would pass whatever the library did. */
static void require_sharp_checks(void) {
    print_message(
        "%.2g elements: %.2f%% unbounded, %.1f%% zero or not finite; fused: %.2f%% unbounded\n",
        (double)seen.judged, 100.0 * seen.unbounded / seen.judged,
        100.0 * seen.trivial / seen.judged, 100.0 * seen.fused_unbounded / seen.fused);
    assert_true(seen.unbounded < seen.judged / 50);
    assert_true(seen.trivial < seen.judged / 4);
    assert_true(seen.fused_unbounded < seen.fused / 20);
}

static void small_programs(void **state) {
    (void)state;
    memset(&seen, 0, sizeof seen);
    if (!run_series((profile){.scale = SMALL}, 4000, 400, check_program)) return;
    require_sharp_checks();
    for (opcode op = 0; op < OP_GRAD; op++) {
        require_op(&seen.coverage, op, 50);
        for (surd_dtype t = 0; op != OP_LITERAL && op != OP_SIZE && t <= SURD_F64; t++)
            if (!seen.coverage.by_dtype[op][t] && !(op == OP_NEG && t == SURD_BOOL))
                fail_msg("%s was not tested on %s", ops[op].name, facts[t].name);
    }
    static const feature wanted[] = {
        EMPTY,       SYMBOLIC,      RANK_8, BROADCAST, MIXED_DTYPES,   WEAK_EXPRESSION,
        ZERO_STRIDE, STEPPED_SLICE, UPDATE, SWAP,      VECTOR_PRODUCT, BATCH_BROADCAST};
    require_features(&seen.coverage, wanted, COUNT(wanted), 50);
    require_matmul_flags(&seen.coverage, 50);
}

static void medium_programs(void **state) {
    (void)state;
    memset(&seen, 0, sizeof seen);
    if (!run_series((profile){.scale = MEDIUM}, 400, 40, check_program)) return;
    require_sharp_checks();
    for (opcode op = 0; op < OP_GRAD; op++) require_op(&seen.coverage, op, 2);
    static const feature wanted[] = {SYMBOLIC, RANK_8, ZERO_STRIDE, UPDATE, SWAP, THREE_COLUMNS};
    require_features(&seen.coverage, wanted, COUNT(wanted), 10);
}

static void large_programs(void **state) {
    (void)state;
    memset(&seen, 0, sizeof seen);
    if (!run_series((profile){.scale = LARGE}, 100, 10, check_program)) return;
    require_sharp_checks();
    for (opcode op = OP_MATMUL; op <= OP_LOG_SOFTMAX; op++) require_op(&seen.coverage, op, 4);
    static const feature wanted[] = {SYMBOLIC,  BROADCAST,     UPDATE,
                                     LONG_ROWS, THREE_COLUMNS, HALF_A_MILLION};
    require_features(&seen.coverage, wanted, COUNT(wanted), 4);
}

int main(void) {
    if (!configure()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {cmocka_unit_test(small_programs),
                                       cmocka_unit_test(medium_programs),
                                       cmocka_unit_test(large_programs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
