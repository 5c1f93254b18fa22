/* <surd/indexing.h>: what the command cannot reach, which is state, symbols and profiles. */
#include "api/harness.h"

/* Gives the rows of the state "table" at "i", adds 1 to them, and counts its executions. */
static surd_run *start_counting(surd_options options) {
    surd_graph *g = surd_graph_new();
    surd_value *table = surd_state(g, "table", SURD_F64, "(n,)");
    surd_value *steps = surd_state(g, "steps", SURD_I32, "(1,)");
    surd_value *i = surd_input(g, "i", SURD_I16, "(m,)");
    surd_output("rows", surd_take(table, i, 0));
    surd_update(table, surd_scatter_add(table, i, surd_float(g, 1), 0));
    surd_update(steps, surd_add(steps, surd_int(g, 1)));
    return start_with(g, options);
}

static void a_bad_index_changes_no_state(void **state) {
    (void)state;
    for (int no_fusion = 0; no_fusion < 2; no_fusion++) {
        surd_run *run = start_counting((surd_options){.no_fusion = no_fusion});
        surd_tensor *table = give(run, "table", vector(SURD_F64, NUMBERS(10, 20, 30)));
        surd_tensor *steps = give(run, "steps", vector(SURD_I32, NUMBERS(0)));
        give(run, "i", vector(SURD_I16, NUMBERS(0, 3, 1)));
        expect_error(surd_execute(run, NULL), SURD_E_INDEX,
                     "take: the index 3 is out of range for an axis of extent 3");
        assert_null(surd_result(run, "rows"));
        assert_ok(surd_run_wait(run));
        assert_null(surd_run_profile(
            run, &(surd_profile_options){.size = sizeof(surd_profile_options), .no_limits = 1}));
        assert_int_equal(surd_last_status(), SURD_E_INDEX);
        expect(table, 10, 20, 30);
        expect(steps, 0);

        give(run, "i", vector(SURD_I16, NUMBERS(-1, 2, 0)));
        assert_ok(surd_execute(run, NULL));
        expect(surd_result(run, "rows"), 30, 30, 10);
        expect(table, 11, 20, 32);
        expect(steps, 1);

        give(run, "table", vector(SURD_F64, NUMBERS(5, 6)));
        expect_error(surd_execute(run, NULL), SURD_E_INDEX,
                     "2 is out of range for an axis of extent 2");
        expect(steps, 1);
        surd_run_free(run);
    }
}

static void constant_indices_are_checked_once(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(n,)"),
               *total = surd_state(g, "total", SURD_F64, "(2,)");
    surd_value *i = surd_constant(g, SURD_U8, DIMS(2), (uint8_t[]){1, 0});
    surd_update(total, surd_take(x, surd_add(i, i), 0));
    surd_run *run = start(g);
    surd_tensor *kept = give(run, "total", vector(SURD_F64, NUMBERS(0, 0)));
    give(run, "x", vector(SURD_F64, NUMBERS(1, 2, 3)));
    assert_ok(surd_execute(run, NULL));
    assert_int_equal(surd_run_kernels(run), 1);
    give(run, "x", vector(SURD_F64, NUMBERS(8, 9)));
    expect_error(surd_execute(run, NULL), SURD_E_INDEX, "the index 2 ");
    expect(kept, 3, 1);
    surd_run_free(run);
}

static void order_works_on_symbolic_shapes(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(m, n)"), *top, *where;
    assert_ok(surd_top_k(x, 2, -1, true, &top, &where));
    surd_output("top", top);
    surd_output("where", where);
    surd_output("dx", surd_grad(surd_cumsum(top, 1, false, false), x));
    surd_output("sorted", surd_sort(x, 0, true));
    surd_output("least", surd_embedding(surd_argmin(x, 1, false), surd_transpose(x, 0, NULL)));
    surd_output("hot", surd_one_hot(surd_argmax(x, 0, false), 2, SURD_BOOL));
    surd_run *run = start(g);
    give(run, "x", ramp(SURD_F64, DIMS(2, 3), 6, -1));
    assert_ok(surd_execute(run, NULL));
    expect(surd_result(run, "top"), 6, 5, 3, 2);
    expect(surd_result(run, "where"), 0, 1, 0, 1);
    expect(surd_result(run, "dx"), 2, 1, 0, 2, 1, 0);
    expect(surd_result(run, "sorted"), 6, 5, 4, 3, 2, 1);
    expect(surd_result(run, "least"), 4, 1, 4, 1);
    expect(surd_result(run, "hot"), 1, 0, 1, 0, 1, 0);
    give(run, "x", ramp(SURD_F64, DIMS(2, 1), 0, 1));
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE, "top_k: cannot take 2 elements");
    surd_run_free(run);
}

static void joins_work_on_symbolic_shapes(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(m, n)"),
               *y = surd_input(g, "y", SURD_F64, "(k, j)");
    surd_value *joined = surd_concat(2, (surd_value *[]){x, y}, 0), *halves[2], *ends[2];
    assert_string_equal(surd_value_shape(surd_stack(2, (surd_value *[]){x, x}, -1)), "(m, n, 2)");
    assert_ok(surd_split(joined, 2, -1, halves));
    assert_ok(surd_split_at(joined, 1, (int64_t[]){-1}, 0, ends));
    surd_output("dy", surd_grad(surd_mul(halves[0], surd_flip(halves[1], 0)), y));
    surd_output("wrapped", surd_pad(ends[1], (int64_t[]){0, 1}, NULL, SURD_PAD_WRAP, NULL));
    surd_output("framed",
                surd_pad(ends[1], NULL, (int64_t[]){1, 0}, SURD_PAD_CONSTANT, surd_float(g, 9)));
    surd_run *run = start(g);
    give(run, "x", ramp(SURD_F64, DIMS(2, 2), 1, 1));
    give(run, "y", ramp(SURD_F64, DIMS(1, 2), 5, 1));
    assert_ok(surd_execute(run, NULL));
    expect(surd_result(run, "dy"), 2, 1);
    expect(surd_result(run, "wrapped"), 6, 5, 6);
    expect(surd_result(run, "framed"), 5, 6, 9, 9);
    give(run, "y", ramp(SURD_F64, DIMS(1, 3), 0, 1));
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE,
                 "concat: a part of shape (1, 3) does not fit");
    give(run, "x", ramp(SURD_F64, DIMS(1, 3), 0, 1));
    expect_error(surd_execute(run, NULL), SURD_E_SHAPE, "does not fall into 2 equal parts");
    surd_run_free(run);
}

/* The parts of the new state read what other parts overwrite. */
static void state_may_be_joined_from_its_own_parts(void **state) {
    (void)state;
    static const struct {
        const char *parts[2];
        double after[4];
    } cases[] = {{{"2:", ":2"}, {3, 4, 1, 2}},
                 {{"1:", ":1"}, {2, 3, 4, 1}},
                 {{":2", ":2"}, {1, 2, 1, 2}},
                 {{"2:", "2:"}, {3, 4, 3, 4}}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        surd_graph *g = surd_graph_new();
        surd_value *old = surd_state(g, "ring", SURD_F64, "(4,)");
        surd_value *parts[] = {surd_slice(old, cases[i].parts[0]),
                               surd_slice(old, cases[i].parts[1])};
        surd_update(old, surd_concat(2, parts, 0));
        surd_run *run = start(g);
        surd_tensor *ring = give(run, "ring", ramp(SURD_F64, DIMS(4), 1, 1));
        assert_ok(surd_execute(run, NULL));
        expect_near(ring, 0, 4, cases[i].after);
        surd_run_free(run);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_index_changes_no_state),
        cmocka_unit_test(constant_indices_are_checked_once),
        cmocka_unit_test(order_works_on_symbolic_shapes),
        cmocka_unit_test(joins_work_on_symbolic_shapes),
        cmocka_unit_test(state_may_be_joined_from_its_own_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
