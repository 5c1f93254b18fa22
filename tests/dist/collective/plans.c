/* Buckets, their order when the ranks' shapes differ, and what happens when the ranks disagree. */
#include "api/allocator.h"
#include "ranks.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 28 };

/* Values that have a row for each example, and values that all the ranks have in common. */
typedef struct {
    surd_value *rows[STEPS + 1], *matrices[STEPS + 1], *vectors[STEPS + 1];
    int row_count, matrix_count, vector_count;
    uint64_t seed;
} sample;

static int below(sample *s, int limit) {
    s->seed = s->seed * 6364136223846793005U + 1442695040888963407U;
    return (int)((s->seed >> 33) % (uint64_t)limit);
}

static surd_value *total(surd_value *x) { return surd_all_reduce(x, SURD_COMBINE_SUM); }

static surd_value *shrunk(surd_value *x) {
    return surd_tanh(surd_mul(x, surd_float(surd_value_graph(x), 0.02)));
}

static void grow(sample *s) {
    surd_value *a = s->rows[s->row_count - 1 - below(s, s->row_count < 3 ? s->row_count : 3)];
    surd_value *b = s->rows[below(s, s->row_count)];
    surd_value *w = s->matrices[below(s, 2) ? 0 : below(s, s->matrix_count)];
    surd_value *v = s->vectors[below(s, s->vector_count)];
    switch (below(s, 8)) {
    case 0: s->rows[s->row_count++] = surd_sin(surd_add(surd_mul(a, b), v)); break;
    case 1:
    case 2: s->rows[s->row_count++] = surd_add(b, shrunk(surd_matmul(a, w, false, false))); break;
    case 3:
        s->vectors[s->vector_count++] = shrunk(total(surd_sum(surd_mul(a, b), 0, false)));
        break;
    case 4:
        v = surd_all_reduce(surd_add(v, shrunk(v)), SURD_COMBINE_MAX);
        s->vectors[s->vector_count++] = surd_broadcast_from_rank(v, 0);
        break;
    case 5:
        a = surd_swapaxes(surd_matmul(a, b, true, false), 0, 1);
        s->matrices[s->matrix_count++] = shrunk(total(a));
        break;
    default: s->matrices[s->matrix_count++] = shrunk(total(surd_matmul(a, b, true, false)));
    }
}

/* The last of the rows is an output too, so a rank without rows has no use for some exchanges. */
static surd_graph *random_program(uint64_t seed) {
    surd_graph *g = surd_graph_new();
    sample s = {.rows = {surd_input(g, "x", SURD_F64, "(n, width)")},
                .matrices = {surd_input(g, "w", SURD_F64, "(width, width)")},
                .row_count = 1,
                .matrix_count = 1,
                .vector_count = 1,
                .seed = seed};
    s.vectors[0] = surd_mean(s.matrices[0], 0, false);
    for (int i = 0; i < STEPS; i++) grow(&s);
    surd_value *common = s.matrices[0];
    for (int i = 1; i < s.matrix_count; i++) common = surd_add(common, s.matrices[i]);
    for (int i = 1; i < s.vector_count; i += 2) common = surd_add(common, s.vectors[i]);
    surd_output("common", common);
    surd_output("rows", s.rows[s.row_count - 1]);
    return g;
}

static surd_tensor *waves(int64_t first_row, int64_t rows, int64_t width) {
    surd_tensor *tensor = ramp(SURD_F64, DIMS(rows, width), 0, 0);
    double *data = surd_tensor_data(tensor);
    for (int64_t i = 0; i < rows * width; i++) data[i] = sin((double)(first_row * width + i));
    return tensor;
}

static void expect_part(surd_run *own, surd_run *whole, const char *name, int64_t start, int seed) {
    surd_tensor *got = fetch(surd_result(own, name));
    const double *a = surd_tensor_data(got), *b = surd_tensor_data(surd_result(whole, name));
    for (int64_t i = 0; i < surd_tensor_count(got); i++)
        if (!(fabs(a[i] - b[start + i]) <= 1e-10))
            fail_msg("seed %d, %s[%d]: %.17g, not %.17g", seed, name, (int)i, a[i], b[start + i]);
    if (strcmp(name, "common") == 0) expect_same_bits_on_all_ranks(got);
    surd_tensor_free(got);
}

static void ranks_with_other_shapes_keep_in_step(void **state) {
    (void)state;
    const char *chosen = getenv("SURD_TEST_COUNT");
    int count = chosen ? (int)strtol(chosen, NULL, 10) : device ? 1 : 12;
    for (int seed = 0; seed < count; seed++) {
        bool is_large = !device && seed % 4 == 3; /* for chains, and several buckets */
        const int64_t shares[] = {0, is_large ? 700 : 9, 1, is_large ? 40 : 2};
        int64_t width = is_large ? 192 : 3 + seed % 7, first = 0, rows = 0;
        for (int other = 0; other < ranks; other++) {
            if (other == rank) first = rows;
            rows += shares[(other + seed / 4) % MOST_RANKS];
        }
        surd_run *whole = start_with(random_program((uint64_t)seed), (surd_options){.threads = 1});
        surd_run *own = start_together(random_program((uint64_t)seed),
                                       (surd_options){.no_fusion = seed % 5 == 4 && rank == 1});
        give(whole, "x", waves(0, rows, width));
        give(whole, "w", waves(7, width, width));
        place(own, "x", waves(first, shares[(rank + seed / 4) % MOST_RANKS], width));
        place(own, "w", waves(7, width, width));
        assert_ok(surd_execute(whole, NULL));
        assert_ok(surd_execute(own, NULL));
        expect_part(own, whole, "common", 0, seed);
        expect_part(own, whole, "rows", first * width, seed);
        surd_run_free(whole);
        surd_run_free(own);
    }
}

/* Rank 0 would gain from a chain of both products, with the maximum moved ahead of it, and so ahead
 * of the sum. The other ranks have no rows, and no such wish. */
static void chains_do_not_reorder_exchanges(void **state) {
    (void)state;
    if (device) return; /* it has no chains */
    surd_graph *g = surd_graph_new();
    surd_input(g, "x", SURD_F64, "(n, 64)");
    surd_input(g, "w", SURD_F64, "(64, 64)");
    assert_ok(surd_parse(g,
                         "h = tanh(x @ w)\n"
                         "total = all_reduce(sum(h, 0))\n"
                         "most = all_reduce(max(w, 0), 'max')\n"
                         "y = tanh((h + most) @ w)\n"
                         "return total, y",
                         NULL));
    surd_run *run = start_together(g, (surd_options){0});
    place(run, "x", waves(0, rank ? 0 : 8192, 64));
    place(run, "w", waves(0, 64, 64));
    assert_ok(surd_execute(run, NULL));
    expect_same_bits_on_all_ranks(surd_result(run, "total"));
    surd_run_free(run);
}

enum { LAYERS = 8, WIDTH = 256 };

/* Each weight takes half a MiB. */
static surd_run *start_training(void) {
    surd_graph *g = surd_graph_new();
    surd_value *h = surd_input(g, "x", SURD_F64, "(n, 256)"), *weights[LAYERS], *grads[LAYERS];
    char names[LAYERS][8];
    for (int i = 0; i < LAYERS; i++) {
        (void)snprintf(names[i], sizeof names[i], "w%d", i);
        weights[i] = surd_state(g, names[i], SURD_F64, "(256, 256)");
        h = surd_tanh(surd_matmul(h, weights[i], false, false));
    }
    surd_value *loss = surd_sum_all(h);
    assert_ok(surd_grads(loss, NULL, LAYERS, weights, grads));
    for (int i = 0; i < LAYERS; i++) surd_update(weights[i], surd_sub(weights[i], total(grads[i])));
    surd_run *run = start_together(g, (surd_options){0});
    for (int i = 0; i < LAYERS; i++) place(run, names[i], waves(i, WIDTH, WIDTH));
    place(run, "x", waves(rank, 2, WIDTH));
    return run;
}

static int occurrences(const char *text, const char *end, const char *part) {
    int count = 0;
    while ((text = strstr(text, part)) != NULL && (!end || text < end)) count++, text++;
    return count;
}

static void gradients_leave_in_buckets_during_the_backward_pass(void **state) {
    (void)state;
    surd_run *run = start_training();
    assert_ok(surd_prepare(run));
    char *text = surd_run_describe(run, SURD_FORMAT_TEXT);
    const char *first = strstr(text, "all_reduce sum"), *awaited = strstr(text, "await");
    if (ranks == 1) {
        assert_null(first);
    } else {
        assert_int_equal(occurrences(text, NULL, "all_reduce sum"), 4);
        assert_int_equal(occurrences(text, NULL, "start all_reduce sum float64 (131072,)"), 3);
        assert_in_range(occurrences(first, awaited, ": dot "), 2 * (LAYERS - 3), 2 * LAYERS);
        assert_int_equal(occurrences(awaited, NULL, ": dot "), 0);
        /* The gradients are computed into their buckets, and updates read them from there. */
        assert_in_range(surd_run_workspace_bytes(run), 0, device ? SIZE_MAX : 5 << 20);
        assert_int_equal(occurrences(text, awaited, "i < 65536"), 0);
    }
    surd_string_free(text);
    surd_run_free(run);
}

static void an_execution_allocates_nothing_and_can_be_profiled(void **state) {
    (void)state;
    if (device) return; /* the emulator would take long */
    surd_run *run = start_training();
    assert_ok(surd_prepare(run));
    long before = allocations;
    assert_ok(surd_execute(run, NULL));
    assert_int_equal(allocations, before);
    surd_profile_options options = {.size = sizeof options, .repeat = 2, .no_limits = 1};
    surd_profile *profile = surd_run_profile(run, &options);
    assert_non_null(profile);
    int exchanges = 0;
    for (size_t i = 0; surd_profile_at(profile, i); i++)
        exchanges += strstr(surd_profile_at(profile, i)->summary, "all_reduce sum") &&
                     strcmp(surd_profile_at(profile, i)->engine, "mpi") == 0;
    assert_int_equal(exchanges, ranks > 1 ? 4 : 0);
    surd_profile_free(profile);
    surd_run_free(run);
}

/* Those that other exchanges wait for come between those that none does. */
static void many_buckets_can_be_under_way(void **state) {
    (void)state;
    enum { ROUNDS = 70 };
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "()"), *sum = surd_float(g, 0);
    for (int i = 0; i < ROUNDS; i++) {
        x = surd_add(surd_broadcast_from_rank(x, i % ranks), surd_float(g, 1));
        sum = surd_add(sum, total(x));
    }
    surd_output("sum", sum);
    surd_run *run = start_together(g, (surd_options){0});
    place(run, "x", ramp(SURD_F64, 0, NULL, 100 * rank, 0));
    assert_ok(surd_execute(run, NULL));
    expect_on_device(surd_result(run, "sum"), ranks * ROUNDS * (ROUNDS + 1) / 2.0);
    surd_run_free(run);
}

/* The state gains the rows that all the ranks pick, and counts the executions. */
static surd_run *start_picking(surd_tensor **steps) {
    surd_graph *g = surd_graph_new();
    surd_value *table = surd_input(g, "table", SURD_F64, "(3, width)");
    surd_value *picked = surd_take(table, surd_input(g, "i", SURD_I64, "(n,)"), 0);
    surd_value *count = surd_state(g, "steps", SURD_F64, "()");
    surd_update(count, surd_add(count, surd_float(g, 1)));
    surd_output("sum", total(surd_sum(picked, 0, false)));
    surd_run *run = start_together(g, (surd_options){0});
    *steps = place(run, "steps", ramp(SURD_F64, 0, NULL, 0, 0));
    place(run, "table", ramp(SURD_F64, DIMS(3, 2), 0, 1));
    return run;
}

static void a_bad_index_on_one_rank_changes_no_state_on_any(void **state) {
    (void)state;
    surd_tensor *steps;
    surd_run *run = start_picking(&steps);
    bool is_last = rank == ranks - 1;
    place(run, "i", ramp(SURD_I64, DIMS(is_last ? 4 : rank), 0, 1));
    char culprit[32];
    (void)snprintf(culprit, sizeof culprit, "rank %d met an index", ranks - 1);
    expect_error(surd_execute(run, NULL), is_last ? SURD_E_INDEX : SURD_E_PEER,
                 is_last ? "the index 3" : culprit);
    assert_null(surd_result(run, "sum"));
    expect_on_device(steps, 0);
    place(run, "i", ramp(SURD_I64, DIMS(1), 2, 0));
    assert_ok(surd_execute(run, NULL));
    expect_on_device(steps, 1);
    expect_on_device(surd_result(run, "sum"), 4.0 * ranks, 5.0 * ranks);
    surd_run_free(run);
}

static void operands_of_different_shapes_fail_on_every_rank(void **state) {
    (void)state;
    surd_tensor *steps;
    surd_run *run = start_picking(&steps);
    place(run, "i", ramp(SURD_I64, DIMS(1), 0, 0));
    for (int64_t width = 0; ranks > 1 && width <= 3; width += 3) {
        place(run, "table", ramp(SURD_F64, DIMS(3, rank == 1 ? width : 2), 0, 1));
        expect_error(surd_execute(run, NULL), SURD_E_PEER, "the ranks disagree");
    }
    place(run, "table", ramp(SURD_F64, DIMS(3, 2), 0, 1));
    assert_ok(surd_execute(run, NULL));
    expect_on_device(steps, 1);
    surd_run_free(run);
}

static void executions_on_a_stream_are_in_order(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_state(g, "x", SURD_F64, "(2,)");
    surd_update(x, total(surd_add(x, x)));
    surd_run *run = start_together(g, (surd_options){0});
    surd_tensor *kept = place(run, "x", vector(SURD_F64, NUMBERS(1, 3)));
    surd_stream *stream;
    assert_ok(surd_stream_new(device, &stream));
    for (int i = 0; i < 4; i++) assert_ok(surd_execute(run, stream));
    assert_ok(surd_run_wait(run));
    expect_on_device(kept, pow(2 * ranks, 4), 3 * pow(2 * ranks, 4));
    surd_stream_free(stream);
    surd_run_free(run);
}

static void compiling_survives_any_failed_allocation(void **state) {
    (void)state;
    bool is_prepared = device != NULL;
    for (long nth = 0; !is_prepared; nth++) {
        surd_tensor *steps;
        surd_run *run = start_picking(&steps);
        place(run, "i", ramp(SURD_I64, DIMS(2), 0, 0));
        refused = allocations + nth;
        surd_status status = surd_prepare(run);
        is_prepared = allocations <= refused;
        refused = -1;
        if (status != SURD_OK) expect_error(status, SURD_E_MEMORY, "memory");
        surd_run_free(run);
    }
}

int test_plans(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_with_other_shapes_keep_in_step),
        cmocka_unit_test(chains_do_not_reorder_exchanges),
        cmocka_unit_test(gradients_leave_in_buckets_during_the_backward_pass),
        cmocka_unit_test(an_execution_allocates_nothing_and_can_be_profiled),
        cmocka_unit_test(many_buckets_can_be_under_way),
        cmocka_unit_test(a_bad_index_on_one_rank_changes_no_state_on_any),
        cmocka_unit_test(operands_of_different_shapes_fail_on_every_rank),
        cmocka_unit_test(executions_on_a_stream_are_in_order),
        cmocka_unit_test(compiling_survives_any_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
