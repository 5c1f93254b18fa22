/* Which dots go to cuBLAS, in how many calls, and that they agree with the CPU. */
#define _POSIX_C_SOURCE 200809L

#include "cuda/blas.h"
#include "cuda/runtime.h"

enum { ROOM = 4000, MIDDLE = ROOM / 2 + 1 }; /* odd, so that operands are barely aligned */

typedef struct {
    int64_t dims[4], strides[4];
} operand;

static surd_tensor *product(surd_options options, surd_dtype dtype, const operand both[2]) {
    surd_tensor *room = ramp(dtype, DIMS(ROOM), 0, 0);
    for (int64_t i = 0; i < ROOM; i++)
        sd_convert(dtype, (char *)surd_tensor_data(room) + i * surd_dtype_size(dtype), SURD_I64,
                   &(int64_t){i * i % 23 - 11});
    room = moved_to(options.device, room);
    surd_graph *g = surd_graph_new();
    surd_output("c", surd_matmul(surd_input_sized(g, "a", dtype, 4, both[0].dims),
                                 surd_input_sized(g, "b", dtype, 4, both[1].dims), false, false));
    surd_run *run = start_with(g, options);
    for (int i = 0; i < 2; i++) {
        char *first = (char *)surd_tensor_data(room) + (MIDDLE + 2 * i) * surd_dtype_size(dtype);
        give(run, i ? "b" : "a",
             surd_tensor_wrap(options.device, first, dtype, 4, both[i].dims, both[i].strides));
    }
    assert_ok(surd_execute(run, NULL));
    surd_tensor *c = moved_to(NULL, surd_tensor_retain(surd_result(run, "c")));
    surd_run_free(run);
    surd_tensor_free(room);
    return c;
}

static void check_product(surd_dtype dtype, operand a, operand b, long single, long batched) {
    const char *functions[] = {"cublasGemmEx", "cublasGemmStridedBatchedEx"};
    long expected[] = {single, batched};
    for (int i = 0; emulator.calls && i < 2; i++) expected[i] += emulator.calls(functions[i]);
    surd_tensor *got = product((surd_options){.device = gpu}, dtype, (operand[]){a, b});
    surd_tensor *want = product((surd_options){0}, dtype, (operand[]){a, b});
    for (int64_t i = 0; i < surd_tensor_count(want); i++)
        assert_true(element(got, i) == element(want, i));
    for (int i = 0; emulator.calls && i < 2; i++)
        assert_int_equal(emulator.calls(functions[i]), expected[i]);
    surd_tensor_free(got);
    surd_tensor_free(want);
}

static operand matrices(int64_t rows, int64_t columns, bool transposed, int64_t padding) {
    int64_t leading = (transposed ? rows : columns) + padding;
    return (operand){{2, 3, rows, columns},
                     {303, 101, transposed ? 1 : leading, transposed ? leading : 1}};
}

static void all_four_transposes_take_one_call(void **state) {
    (void)state;
    const int64_t sizes[][3] = {{3, 4, 5}, {1, 4, 5}, {3, 1, 5}, {1, 1, 5}};
    for (size_t i = 0; i < COUNT(sizes); i++)
        for (int bits = 0; bits < 16; bits++) {
            int64_t m = sizes[i][0], n = sizes[i][1], k = sizes[i][2], padding = bits & 4;
            check_product(bits & 8 ? SURD_F64 : SURD_F32, matrices(m, k, bits & 1, padding),
                          matrices(k, n, bits & 2, padding), 0, 1);
        }
}

static void broadcast_batches_take_few_calls(void **state) {
    (void)state;
    operand a = {{2, 3, 4, 5}, {60, 20, 5, 1}}, b = {{2, 3, 5, 6}, {90, 30, 6, 1}};
    operand one_a = {{1, 1, 4, 5}, {0, 0, 5, 1}}, one_b = {{1, 1, 5, 6}, {0, 0, 6, 1}};
    operand outer_b = {{2, 1, 5, 6}, {30, 0, 6, 1}}, inner_b = {{1, 3, 5, 6}, {0, 30, 6, 1}};
    check_product(SURD_F32, one_a, one_b, 1, 0);
    check_product(SURD_F32, a, one_b, 1, 0);
    check_product(SURD_F32, (operand){{2, 3, 1, 5}, {21, 7, 0, 1}}, one_b, 1, 0);
    check_product(SURD_F32, (operand){{2, 3, 4, 5}, {60, 20, 1, 4}}, one_b, 0, 1);
    check_product(SURD_F32, one_a, b, 0, 1);
    check_product(SURD_F32, a, outer_b, 0, 1);
    check_product(SURD_F32, a, inner_b, 0, 2);
    check_product(SURD_F32, (operand){{2, 3, 4, 5}, {60, 5, 15, 1}}, b, 0, 2);
    check_product(SURD_F32, (operand){{2, 3, 4, 5}, {60, -20, 5, 1}}, b, 0, 3);
}

static void the_rest_gets_a_kernel(void **state) {
    (void)state;
    operand a = {{1, 1, 4, 5}, {0, 0, 5, 1}}, b = {{1, 1, 5, 6}, {0, 0, 6, 1}};
    check_product(SURD_I32, a, b, 0, 0);
    check_product(SURD_F32, (operand){{1, 1, 4, 5}, {0, 0, 11, 2}}, b, 0, 0);
    check_product(SURD_F32, a, (operand){{1, 1, 5, 6}, {0, 0, -6, 1}}, 0, 0);
    check_product(SURD_F64, (operand){{1, 1, 4, 5}, {0, 0, 1, 1}}, b, 0, 0);
    check_product(SURD_F32, (operand){{7, 1, 4, 5}, {20, 0, 5, 1}},
                  (operand){{1, 8, 5, 6}, {0, 30, 6, 1}}, 0, 0);
}

/* The last one uses each element of a too seldom. */
static void a_large_product_is_packed_for_cublas(void **state) {
    (void)state;
    operand a = {{1, 1, 500, 35}, {0, 0, 3, -2}}, b = {{1, 1, 35, 501}, {0, 0, 0, 2}};
    check_product(SURD_F32, a, b, 1, 0);
    check_product(SURD_F64, (operand){{2, 3, 400, 4}, {7, 0, 4, 1}},
                  (operand){{2, 3, 4, 901}, {0, 0, 0, 0}}, 0, 2);
    check_product(SURD_F32, (operand){{8, 9, 50, 50}, {3, 7, 2, 5}},
                  (operand){{8, 9, 50, 50}, {11, 1, 5, 3}}, 0, 1);
    check_product(SURD_F32, (operand){{1, 1, 1500, 1500}, {0, 0, 1, -1}},
                  (operand){{1, 1, 1500, 4}, {0, 0, 1, 1}}, 0, 0);
}

static void the_gradient_of_a_sum_of_products_uses_cublas(void **state) {
    (void)state;
    enum { SIDE = 210 };
    surd_graph *g = surd_graph_new();
    surd_value *a = surd_input_sized(g, "a", SURD_F64, DIMS(SIDE, SIDE));
    surd_value *b = surd_slice(surd_input_sized(g, "b", SURD_F64, DIMS(SIDE, SIDE)), "::-1, 1:");
    surd_value *da = surd_grad(surd_matmul(a, b, false, false), a);
    surd_output("rows", surd_mean(da, 0, false));
    surd_run *run = start_with(g, (surd_options){.device = gpu});
    give(run, "a", surd_tensor_new(gpu, SURD_F64, DIMS(SIDE, SIDE)));
    give(run, "b", moved_to(gpu, ramp(SURD_F64, DIMS(SIDE, SIDE), 0, 1)));
    double sums[SIDE];
    for (int k = 0; k < SIDE; k++) sums[k] = (SIDE - 1) * SIDE * (SIDE - 1 - k + 0.5);
    long before = emulator.count ? emulator.count("products run") : 0;
    for (int i = 0; i < 3; i++) assert_ok(surd_execute(run, NULL));
    expect_fetched(surd_result(run, "rows"), SIDE, sums);
    if (emulator.count) assert_int_equal(emulator.count("products run"), before + 3);
    surd_run_free(run);
}

static void arguments_stay_within_32_bits(void **state) {
    (void)state;
    const int64_t large = 1LL << 31;
    const sd_dot fits = {SURD_F32,
                         .m = 8,
                         .n = 8,
                         .k = 8,
                         .a = {.row = 8, .column = 1},
                         .b = {.row = 8, .column = 1}};
    sd_dot too_large[] = {fits, fits, fits, fits};
    too_large[0].m = too_large[1].a.row = too_large[2].b.row = large;
    too_large[3].batch = (sd_shape){1, {large}};
    too_large[3].b.batch[0] = 64;
    sd_blas_gemm gemm;
    for (size_t i = 0; i < COUNT(too_large); i++) assert_false(sd_blas_plan(&too_large[i], &gemm));

    sd_dot tall = fits;
    tall.batch = (sd_shape){1, {large / 8}};
    tall.a.batch[0] = 64;
    assert_true(sd_blas_plan(&tall, &gemm));
    assert_int_equal(gemm.m, 8);
    assert_int_equal(gemm.batch.extent, large / 8);
}

static void large_products_are_worth_many_calls(void **state) {
    (void)state;
    const sd_dot heads = {SURD_F32,
                          {2, {16, 32}},
                          256,
                          256,
                          64,
                          .a = {{256 * 2048, 64}, 2048, 1},
                          .b = {{256 * 2048, 64}, 1, 2048}};
    sd_blas_gemm gemm;
    assert_true(sd_blas_plan(&heads, &gemm));
    assert_int_equal(gemm.calls, 16);
}

static void tf32_is_used_only_when_asked_for(void **state) {
    (void)state;
    need_emulator();
    operand both[] = {matrices(3, 5, false, 0), matrices(5, 4, false, 0)};
    surd_tensor_free(product((surd_options){.device = gpu}, SURD_F32, both));
    surd_tensor_free(product((surd_options){.device = gpu, .tf32 = 1}, SURD_F64, both));
    assert_int_equal(emulator.count("tf32 products run"), 0);
    surd_tensor_free(product((surd_options){.device = gpu, .tf32 = 1}, SURD_F32, both));
    assert_true(emulator.count("tf32 products run") > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_four_transposes_take_one_call),
        cmocka_unit_test(broadcast_batches_take_few_calls),
        cmocka_unit_test(the_rest_gets_a_kernel),
        cmocka_unit_test(a_large_product_is_packed_for_cublas),
        cmocka_unit_test(the_gradient_of_a_sum_of_products_uses_cublas),
        cmocka_unit_test(arguments_stay_within_32_bits),
        cmocka_unit_test(large_products_are_worth_many_calls),
        cmocka_unit_test(tf32_is_used_only_when_asked_for),
        cmocka_unit_test(nothing_is_left_over),
    };
    return cmocka_run_group_tests(tests, open_gpu, NULL);
}
