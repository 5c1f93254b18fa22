/* The collective operators against the same reductions over an axis that holds all the ranks. */
#include "base/dtype.h"
#include "ranks.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *const names[] = {"sum", "mean", "max", "min", "prod", "broadcast"};
enum { BROADCAST = COUNT(names) - 1 };

/* Columns that are hard for some dtype or some way of combining. Sums and products are exact. */
static const double columns[][MOST_RANKS] = {
    {1, 2, 3, 4},          {-3, 5, -7, 2},           {100, 100, 100, 100},
    {0, -0.0, -0.0, -0.0}, {-0.0, 0, -0.0, 0},       {-0.0, -0.0, -0.0, -0.0},
    {NAN, 1, 2, 3},        {1, NAN, -2, 3},          {-1, -2, NAN, -4},
    {INFINITY, 1, 1, 1},   {1, -INFINITY, 1, 1},     {-INFINITY, -INFINITY, -INFINITY, -INFINITY},
    {2048, 1, 1, 1},       {-0.0, -INFINITY, -1, -2}};

static surd_tensor *rows_of_columns(surd_dtype dtype, int first, int count) {
    surd_tensor *tensor = ramp(dtype, DIMS(count, COUNT(columns)), 0, 0);
    char *at = surd_tensor_data(tensor);
    for (int row = first; row < first + count; row++)
        for (size_t i = 0; i < COUNT(columns); i++, at += surd_dtype_size(dtype))
            sd_convert(dtype, at, SURD_F64, &columns[i][row]);
    return tensor;
}

static surd_value *over_rows(surd_value *x, size_t op) {
    static surd_value *(*const reductions[])(surd_value *, int, bool) = {
        surd_sum, surd_mean, surd_max, surd_min, surd_prod};
    return op == BROADCAST ? surd_slice_axis(x, 0, ranks - 1, ranks, 1)
                           : reductions[op](x, 0, true);
}

static surd_value *over_ranks(surd_value *x, size_t op) {
    return op == BROADCAST ? surd_broadcast_from_rank(x, ranks - 1)
                           : surd_all_reduce(x, (surd_combine)op);
}

static surd_graph *every_way(surd_dtype dtype, surd_value *(*combine)(surd_value *, size_t)) {
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", dtype, "(rows, n)");
    for (size_t op = 0; op < COUNT(names); op++) surd_output(names[op], combine(x, op));
    return g;
}

static void expect_equal(const surd_tensor *got, const surd_tensor *wanted, const char *what) {
    surd_dtype dtype = surd_tensor_dtype(wanted);
    assert_int_equal(surd_tensor_dtype(got), dtype);
    assert_int_equal(surd_tensor_count(got), surd_tensor_count(wanted));
    if (!sd_is_float(dtype))
        assert_memory_equal(surd_tensor_data(got), surd_tensor_data(wanted),
                            (size_t)surd_tensor_count(got) * surd_dtype_size(dtype));
    for (int64_t i = 0; i < surd_tensor_count(got); i++) {
        double a = element(got, i), b = element(wanted, i);
        if (a != b && !(isnan(a) && isnan(b)))
            fail_msg("%s of %s, column %d: %g, not %g", what, surd_dtype_name(dtype), (int)i, a, b);
    }
}

static void every_dtype_combines_as_a_reduction_does(void **state) {
    (void)state;
    for (int dtype = 0; dtype < SD_DTYPE_COUNT; dtype++) {
        surd_run *whole = start(every_way((surd_dtype)dtype, over_rows));
        surd_run *own = start_together(every_way((surd_dtype)dtype, over_ranks), (surd_options){0});
        give(whole, "x", rows_of_columns((surd_dtype)dtype, 0, ranks));
        place(own, "x", rows_of_columns((surd_dtype)dtype, rank, 1));
        assert_ok(surd_execute(whole, NULL));
        assert_ok(surd_execute(own, NULL));
        for (size_t op = 0; op < COUNT(names); op++) {
            surd_tensor *got = fetch(surd_result(own, names[op]));
            expect_equal(got, surd_result(whole, names[op]), names[op]);
            expect_same_bits_on_all_ranks(got);
            surd_tensor_free(got);
        }
        surd_run_free(whole);
        surd_run_free(own);
    }
}

static void the_greatest_zero_is_positive_and_the_least_negative(void **state) {
    (void)state;
    enum { FIRST_POSITIVE = 3, SOME_POSITIVE, NONE_POSITIVE };
    surd_run *run = start_together(every_way(SURD_F32, over_ranks), (surd_options){0});
    place(run, "x", rows_of_columns(SURD_F32, rank, 1));
    assert_ok(surd_execute(run, NULL));
    surd_tensor *most = fetch(surd_result(run, "max")), *least = fetch(surd_result(run, "min"));
    assert_false(signbit(element(most, FIRST_POSITIVE)));
    assert_int_equal(!signbit(element(most, SOME_POSITIVE)), ranks > 1);
    assert_true(signbit(element(most, NONE_POSITIVE)));
    assert_int_equal(!signbit(element(least, FIRST_POSITIVE)), ranks == 1);
    surd_tensor_free(most);
    surd_tensor_free(least);
    surd_run_free(run);
}

/* Among them are ties, one zero and two. */
static surd_tensor *points(int first, int count) {
    static const double rows[MOST_RANKS][5] = {{0.5, 1.25, 0, 0, -0.75},
                                               {0.75, 1.25, 0.5, 0, 0.25},
                                               {-1.5, 0.5, 1.25, 0.75, -0.75},
                                               {1.25, 1.25, -0.5, 1.5, 0.5}};
    surd_tensor *tensor = ramp(SURD_F64, DIMS(count, COUNT(rows[0])), 0, 0);
    memcpy(surd_tensor_data(tensor), rows[first], (size_t)count * sizeof rows[0]);
    return tensor;
}

static surd_graph *derivatives_of(const char *combined) {
    char text[512];
    (void)snprintf(text, sizeof text,
                   "def f(x): return sin(%s * (x + 2))\n"
                   "first = grad(sum(f(x)), x)\n"
                   "second = grad(sum(first * cos(x)), x)\n"
                   "third = grad(sum(second * x), x)\n"
                   "forward = jvp(f(x), x, cos(x))\n"
                   "return first, second, third, forward",
                   combined);
    surd_graph *g = surd_graph_new();
    surd_input(g, "x", SURD_F64, "(rows, 5)");
    assert_ok(surd_parse(g, text, NULL));
    return g;
}

static void compare_derivatives(const char *over_all_rows, const char *over_all_ranks) {
    surd_run *whole = start(derivatives_of(over_all_rows));
    surd_run *own = start_together(derivatives_of(over_all_ranks), (surd_options){0});
    give(whole, "x", points(0, ranks));
    place(own, "x", points(rank, 1));
    assert_ok(surd_execute(whole, NULL));
    assert_ok(surd_execute(own, NULL));
    const char *outputs[] = {"first", "second", "third", "forward"};
    for (size_t i = 0; i < COUNT(outputs); i++) {
        surd_tensor *got = fetch(surd_result(own, outputs[i]));
        for (int64_t k = 0, count = surd_tensor_count(got); k < count; k++) {
            double wanted = element(surd_result(whole, outputs[i]), rank * count + k);
            if (!(fabs(element(got, k) - wanted) <= 1e-11 * (1 + fabs(wanted))))
                fail_msg("%s, %s, element %d: %.17g, not %.17g", over_all_ranks, outputs[i], (int)k,
                         element(got, k), wanted);
        }
        surd_tensor_free(got);
    }
    surd_run_free(whole);
    surd_run_free(own);
}

static void gradients_are_those_of_the_sum_over_the_ranks(void **state) {
    (void)state;
    char rows[64], group[64];
    for (size_t op = 0; op < BROADCAST; op++) {
        (void)snprintf(rows, sizeof rows, "%s(x, 0, keepdims=True)", names[op]);
        (void)snprintf(group, sizeof group, "all_reduce(x, \"%s\")", names[op]);
        compare_derivatives(rows, group);
    }
    (void)snprintf(group, sizeof group, "broadcast_from_rank(x, root=%d)", ranks - 1);
    compare_derivatives("x[-1:]", group);
}

static void constants_are_exchanged_too(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *own = surd_add(surd_float(g, rank), surd_ones(g, SURD_F64, "(2,)"));
    surd_value *total = surd_all_reduce(own, SURD_COMBINE_SUM);
    surd_output("total", total);
    surd_output("twice", surd_add(total, surd_all_reduce(own, SURD_COMBINE_SUM)));
    surd_output("again", surd_all_reduce(total, SURD_COMBINE_SUM));
    surd_output("count", surd_all_reduce(surd_int(g, 1), SURD_COMBINE_SUM));
    surd_output("none", surd_all_reduce(surd_ones(g, SURD_F32, "(0, 3)"), SURD_COMBINE_MAX));
    surd_run *run = start_together(g, (surd_options){0});
    for (int repeat = 0; repeat < 2; repeat++) assert_ok(surd_execute(run, NULL));
    double sum = ranks * (ranks + 1) / 2.0;
    expect_on_device(surd_result(run, "total"), sum, sum);
    expect_on_device(surd_result(run, "twice"), 2 * sum, 2 * sum);
    expect_on_device(surd_result(run, "again"), ranks * sum, ranks * sum);
    expect_on_device(surd_result(run, "count"), ranks);
    assert_int_equal(surd_tensor_count(surd_result(run, "none")), 0);
    surd_run_free(run);
}

static void operands_and_other_readers_are_left_alone(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(2, 2)"), *y = surd_add(x, x);
    surd_output("y", y);
    surd_output("of_x", surd_all_reduce(surd_swapaxes(x, 0, 1), SURD_COMBINE_SUM));
    surd_output("of_y", surd_sub(surd_all_reduce(y, SURD_COMBINE_SUM), y));
    surd_run *run = start_together(g, (surd_options){0});
    surd_tensor *given = place(run, "x", ramp(SURD_F64, DIMS(2, 2), 1, 1));
    assert_ok(surd_execute(run, NULL));
    double n = ranks;
    expect_on_device(given, 1, 2, 3, 4);
    expect_on_device(surd_result(run, "y"), 2, 4, 6, 8);
    expect_on_device(surd_result(run, "of_x"), n, 3 * n, 2 * n, 4 * n);
    expect_on_device(surd_result(run, "of_y"), 2 * n - 2, 4 * n - 4, 6 * n - 6, 8 * n - 8);
    surd_run_free(run);
}

static void bad_arguments_are_refused(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_all_reduce(surd_float(g, 1), (surd_combine)5);
    expect_refusal(g, SURD_E_ARGUMENT, "all_reduce: 5 is not");
    g = surd_graph_new();
    surd_broadcast_from_rank(surd_float(g, 1), -1);
    expect_refusal(g, SURD_E_ARGUMENT, "is negative");
    g = surd_graph_new();
    surd_output("y", surd_broadcast_from_rank(surd_float(g, 1), ranks));
    surd_run *run = start_together(g, (surd_options){0});
    expect_error(surd_execute(run, NULL), SURD_E_ARGUMENT, "but the group has");
    surd_run_free(run);
    int own = rank;
    expect_error(surd_group_broadcast(world, &own, sizeof own, ranks), SURD_E_ARGUMENT, "the root");
    expect_error(surd_group_all_gather(world, &own, sizeof own, NULL), SURD_E_ARGUMENT, "NULL");
}

static void the_host_exchanges_bytes(void **state) {
    (void)state;
    int own = 10 + rank, all[MOST_RANKS];
    assert_ok(surd_group_all_gather(world, &own, sizeof own, all));
    for (int other = 0; other < ranks; other++) assert_int_equal(all[other], 10 + other);
    assert_ok(surd_group_broadcast(world, &own, sizeof own, ranks - 1));
    assert_int_equal(own, 9 + ranks);
    assert_int_equal(surd_group_local_rank(world), rank);
    assert_int_equal(surd_group_local_size(world), ranks);
}

int test_operators(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_dtype_combines_as_a_reduction_does),
        cmocka_unit_test(the_greatest_zero_is_positive_and_the_least_negative),
        cmocka_unit_test(gradients_are_those_of_the_sum_over_the_ranks),
        cmocka_unit_test(constants_are_exchanged_too),
        cmocka_unit_test(operands_and_other_readers_are_left_alone),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(the_host_exchanges_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
