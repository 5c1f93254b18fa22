#include "support/test.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 60000 };
static int64_t counting[MOST_ROWS];

#define OPTIONS(...) (&(surd_batch_options){.size = sizeof(surd_batch_options), __VA_ARGS__})

/* Takes over the tensor. */
static surd_batches *batches_of(surd_tensor *tensor, const surd_batch_options *options) {
    surd_batches *batches = surd_batches_new(1, (const char *[]){"x"}, &tensor, options);
    surd_tensor_free(tensor);
    return batches;
}

static surd_tensor *row_numbers(int64_t rows) {
    return surd_tensor_wrap(NULL, counting, SURD_I64, 1, &rows, NULL);
}

static const int64_t *next(surd_batches *batches) {
    assert_ok(surd_batches_next(batches, NULL));
    return surd_tensor_data(surd_batches_tensor(batches, "x"));
}

static void an_epoch_has_each_row_once(void **state) {
    (void)state;
    static const int64_t lengths[] = {1, 2, 7, 8, 255, 256, 257, 513, 5000};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        int64_t rows = lengths[i], total = 0;
        surd_batches *batches =
            batches_of(row_numbers(rows), OPTIONS(.batch_size = 8, .shuffle = 1));
        bool seen[5000] = {0};
        for (int64_t index = 0; surd_batches_epoch(batches) == 0; index++) {
            assert_int_equal(surd_batches_index(batches), index);
            const int64_t *x = next(batches);
            int64_t loaded = surd_batches_loaded_rows(batches);
            assert_int_equal(loaded, rows - total < 8 ? rows - total : 8);
            assert_int_equal(surd_tensor_shape(surd_batches_tensor(batches, "x"))[0], loaded);
            for (int64_t k = 0; k < loaded; k++, total++) {
                assert_in_range(x[k], 0, rows - 1);
                assert_false(seen[x[k]]);
                seen[x[k]] = true;
            }
        }
        assert_int_equal(total, rows);
        surd_batches_free(batches);
    }
}

/* Checkpoints rest on these numbers, which follow from the definition in docs/files.md. */
static void the_order_never_changes(void **state) {
    (void)state;
    static const struct {
        int64_t rows;
        uint64_t seed;
        int64_t epoch, first[6];
    } cases[] = {
        {6, 0, 0, {1, 4, 0, 5, 3, 2}},
        {6, 0, 1, {2, 4, 0, 1, 3, 5}},
        {6, 1, 0, {5, 0, 2, 3, 4, 1}},
        {257, 7, 3, {167, 65, 132, 1, 57, 208}},
        {60000, UINT64_MAX, 1000000000000, {3418, 3168, 20622, 33298, 56002, 14200}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        surd_batches *batches =
            batches_of(row_numbers(cases[i].rows),
                       OPTIONS(.batch_size = 3, .shuffle = 1, .seed = cases[i].seed));
        for (int index = 1; index >= 0; index--) {
            assert_ok(surd_batches_seek(batches, cases[i].epoch, index));
            assert_memory_equal(next(batches), cases[i].first + 3 * index, 3 * sizeof(int64_t));
        }
        surd_batches_free(batches);
    }
}

/* With 23 degrees of freedom, chi-squared passes 50 about once in a thousand times. */
static void all_orders_of_a_few_rows_are_as_likely(void **state) {
    (void)state;
    enum { ORDERS = 24, EACH = 200 };
    int counts[64] = {0}, orders = 0;
    surd_batches *batches = batches_of(row_numbers(4), OPTIONS(.shuffle = 1));
    while (surd_batches_epoch(batches) < ORDERS * EACH) {
        const int64_t *x = next(batches);
        counts[x[0] * 16 + x[1] * 4 + x[2]]++;
    }
    double chi_squared = 0;
    for (int i = 0; i < 64; i++) {
        orders += counts[i] > 0;
        if (counts[i]) chi_squared += (double)(counts[i] - EACH) * (counts[i] - EACH) / EACH;
    }
    assert_int_equal(orders, ORDERS);
    assert_true(chi_squared < 50);
    surd_batches_free(batches);
}

static void a_short_batch_is_kept_or_dropped(void **state) {
    (void)state;
    surd_batches *kept = batches_of(row_numbers(5), OPTIONS(.batch_size = 2));
    surd_batches *dropped = batches_of(row_numbers(5), OPTIONS(.batch_size = 2, .drop_last = 1));
    surd_tensor *tensors[6];
    for (int i = 0; i < 6; i++) {
        assert_int_equal(next(kept)[0], i % 3 * 2);
        assert_int_equal(next(dropped)[1], i % 2 * 2 + 1);
        tensors[i] = surd_batches_tensor(kept, "x");
    }
    assert_true(tensors[0] == tensors[1] && tensors[0] == tensors[4] && tensors[2] == tensors[5]);
    assert_int_equal(surd_batches_epoch(kept), 2);
    assert_int_equal(surd_batches_epoch(dropped), 3);
    surd_batches_free(kept);
    surd_batches_free(dropped);
}

static void strided_arrays_stay_in_line(void **state) {
    (void)state;
    surd_tensor *tensors[] = {
        row_numbers(20),
        surd_tensor_wrap(NULL, counting + 1, SURD_I64, 2, (int64_t[]){20, 3}, (int64_t[]){1, 1}),
        surd_tensor_wrap(NULL, counting + 99, SURD_I64, 3, (int64_t[]){20, 2, 2},
                         (int64_t[]){-2, 0, 50}),
        surd_tensor_new(NULL, SURD_F32, 2, (int64_t[]){20, 0})};
    surd_batches *batches = surd_batches_new(4, (const char *[]){"x", "windows", "odd", "empty"},
                                             tensors, OPTIONS(.batch_size = 7, .shuffle = 1));
    for (int i = 0; i < 4; i++) surd_tensor_free(tensors[i]);
    while (surd_batches_epoch(batches) < 2) {
        const int64_t *x = next(batches);
        const int64_t *windows = surd_tensor_data(surd_batches_tensor(batches, "windows"));
        const int64_t *odd = surd_tensor_data(surd_batches_tensor(batches, "odd"));
        for (int64_t row = 0; row < surd_batches_loaded_rows(batches); row++) {
            for (int k = 0; k < 3; k++) assert_int_equal(windows[row * 3 + k], x[row] + 1 + k);
            for (int k = 0; k < 4; k++)
                assert_int_equal(odd[row * 4 + k], 99 - 2 * x[row] + k % 2 * 50);
        }
    }
    surd_batches_free(batches);
}

static void a_trillion_rows_need_no_index(void **state) {
    (void)state;
    int64_t rows = INT64_C(1000000000001);
    surd_tensor *sevens = surd_tensor_wrap(NULL, counting + 7, SURD_I64, 1, &rows, (int64_t[]){0});
    surd_batches *batches = batches_of(sevens, OPTIONS(.batch_size = 100, .shuffle = 1));
    assert_ok(surd_batches_seek(batches, 5, rows / 100));
    assert_int_equal(next(batches)[0], 7);
    assert_int_equal(surd_batches_loaded_rows(batches), 1);
    assert_int_equal(surd_batches_epoch(batches), 6);
    surd_batches_free(batches);
}

static void batches_are_bound_by_name(void **state) {
    (void)state;
    surd_graph *graph = surd_graph_new();
    surd_output("sum", surd_sum_all(surd_input(graph, "x", SURD_I64, "(n,)")));
    surd_program *program = surd_compile(graph, NULL);
    surd_run *run = surd_run_new(program);
    surd_batches *batches = batches_of(row_numbers(10), OPTIONS(.batch_size = 4, .shuffle = 1));
    assert_int_equal(surd_batches_bind(batches, run), SURD_E_ARGUMENT);
    int64_t total = 0;
    while (surd_batches_epoch(batches) < 2) {
        next(batches);
        assert_ok(surd_batches_bind(batches, run));
        assert_ok(surd_execute(run, NULL));
        total += *(int64_t *)surd_tensor_data(surd_result(run, "sum"));
    }
    assert_int_equal(total, 90);
    surd_batches_free(batches);
    surd_run_free(run);
    surd_program_free(program);
    surd_graph_free(graph);
}

static void expect_refusal(const surd_batches *batches, const char *part) {
    assert_null(batches);
    if (!strstr(surd_last_error(), part)) fail_msg("%s", surd_last_error());
}

static void bad_arguments_are_errors(void **state) {
    (void)state;
    surd_tensor *tensors[] = {row_numbers(3), row_numbers(4)};
    expect_refusal(surd_batches_new(2, (const char *[]){"x", "y"}, tensors, NULL),
                   "'x' has 3 rows, but 'y' has 4");
    expect_refusal(surd_batches_new(2, (const char *[]){"x", "x"}, tensors, NULL), "two arrays");
    expect_refusal(surd_batches_new(0, NULL, NULL, NULL), "at least one");
    expect_refusal(batches_of(row_numbers(0), NULL), "no rows");
    expect_refusal(batches_of(surd_tensor_new(NULL, SURD_F32, 0, NULL), NULL), "no rows");
    expect_refusal(batches_of(row_numbers(3), OPTIONS(.batch_size = -1)), "-1");
    expect_refusal(batches_of(tensors[0], OPTIONS(.batch_size = 4, .drop_last = 1)), "leaves none");
    surd_batches *batches = batches_of(tensors[1], OPTIONS(.batch_size = 2));
    assert_int_equal(surd_batches_seek(batches, 0, 2), SURD_E_ARGUMENT);
    assert_int_equal(surd_batches_seek(batches, -1, 0), SURD_E_ARGUMENT);
    next(batches);
    assert_null(surd_batches_tensor(batches, "y"));
    surd_batches_free(batches);
}

int main(void) {
    for (int i = 0; i < MOST_ROWS; i++) counting[i] = i;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_epoch_has_each_row_once),
        cmocka_unit_test(the_order_never_changes),
        cmocka_unit_test(all_orders_of_a_few_rows_are_as_likely),
        cmocka_unit_test(a_short_batch_is_kept_or_dropped),
        cmocka_unit_test(strided_arrays_stay_in_line),
        cmocka_unit_test(a_trillion_rows_need_no_index),
        cmocka_unit_test(batches_are_bound_by_name),
        cmocka_unit_test(bad_arguments_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
