/* Values at the edges that the edge-case file and the random graphs do not reach. */
#include "api/harness.h"
#include "base/dtype.h"

#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Runs a text program on x and y, of which y may be NULL, and frees them. Its output is `result`.
 */
static surd_tensor *evaluate_with(surd_options options, const char *source, surd_tensor *x,
                                  surd_tensor *y) {
    surd_graph *g = surd_graph_new();
    surd_tensor *tensors[] = {x, y};
    const char *names[] = {"x", "y"};
    for (int i = 0; i < 2 && tensors[i]; i++)
        surd_input_sized(g, names[i], surd_tensor_dtype(tensors[i]), surd_tensor_rank(tensors[i]),
                         surd_tensor_shape(tensors[i]));
    assert_ok(surd_parse(g, source, NULL));
    surd_run *run = start_with(g, options);
    for (int i = 0; i < 2 && tensors[i]; i++) give(run, names[i], tensors[i]);
    assert_ok(surd_execute(run, NULL));
    surd_tensor *result = surd_tensor_retain(surd_result(run, "result"));
    surd_run_free(run);
    return result;
}

static surd_tensor *evaluate(const char *source, surd_tensor *x, surd_tensor *y) {
    return evaluate_with((surd_options){0}, source, x, y);
}

static void check(surd_tensor *result, double tolerance, size_t count, const double *numbers) {
    expect_near(result, tolerance, count, numbers);
    surd_tensor_free(result);
}

static void sums_are_pairwise_along_every_axis(void **state) {
    (void)state;
    static const char *const sources[] = {
        "sum(broadcast_to(x, (3000000, 3)), axis=0)",
        "sum(broadcast_to(x[:, None], (3, 3000000)), axis=1)",
        "sum(broadcast_to(x[:, None], (1000000, 3, 3)), axis=(0, 2))",
        "grad(broadcast_to(x, (3000000, 3)) * x[0] + y, y) * x",
    };
    double total = 3000000 * (double)0.1F;
    for (size_t i = 0; i < COUNT(sources); i++)
        check(evaluate(sources[i], ramp(SURD_F32, DIMS(3), 0.1, 0), ramp(SURD_F32, DIMS(3), 0, 0)),
              2e-6, NUMBERS(total, total, total));
    /* A shared operand's gradient is one contraction, whose blocks of 256 are added in sequence. */
    check(evaluate("grad(broadcast_to(x, (1500000, 2, 3)) @ y, y)", ramp(SURD_F32, DIMS(3), 0.1, 0),
                   ramp(SURD_F32, DIMS(3), 0, 0)),
          128 * 0x1p-24, NUMBERS(total, total, total));
}

static void ieee_gradients_let_nan_through(void **state) {
    (void)state;
    const char *source = "grad(where(x > 0, sqrt(x), 0), x)";
    check(evaluate(source, vector(SURD_F64, NUMBERS(0, -1, 4)), NULL), 0, NUMBERS(0, 0, 0.25));
    surd_options ieee = {.ieee_gradients = 1};
    check(evaluate_with(ieee, source, vector(SURD_F64, NUMBERS(0, -1, 4)), NULL), 0,
          NUMBERS(NAN, NAN, 0.25));
    check(evaluate_with(ieee, "grad(x ** 0.0, x) + gelu(x - inf)", vector(SURD_F64, NUMBERS(0)),
                        NULL),
          0, NUMBERS(0));
}

static void higher_derivatives_of_pow_have_their_limits(void **state) {
    (void)state;
    static const struct {
        const char *orders;
        double x, y, want;
    } cases[] = {
        {"xxx", 0, 3, 6},
        {"xxx", 0, 2, 0},
        {"xxx", 0, 2.5, INFINITY},
        {"xxx", -2, 5, 240},
        {"xxxx", 2, -1, 0.75},
        {"xxy", 0, 3.5, 0},
        {"xyy", 0, 2, 0},
        {"yyy", 0, 2, 0},
        {"yy", -3, 2, 0},
        {"xxy", 4, 0, -0.0625},
        {"xyy", 1, 7, 0},
        {"xxyy", 1, 7, 2},
        {"x", 0x1p-1074, 0x1p-100, 0x1p974},
        {"xx", 1e200, 2, 2},
        {"x", 1e-200, 2, 2e-200},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char source[256] = "z = x ** y";
        size_t used = strlen(source);
        for (const char *by = cases[i].orders; *by; by++)
            used += (size_t)snprintf(source + used, sizeof source - used, "; z = grad(z, %c)", *by);
        snprintf(source + used, sizeof source - used, "; result = z; return result");
        check(evaluate(source, vector(SURD_F64, 1, &cases[i].x), vector(SURD_F64, 1, &cases[i].y)),
              1e-14, 1, &cases[i].want);
    }
}

static void whole_literal_exponents_agree_with_pow(void **state) {
    (void)state;
    const double bases[] = {0, -0.0, INFINITY, -INFINITY, NAN, -3e38, 1e-7, 3e6, -1, -1.7, 0.3};
    const char *const forms[] = {"x ** %s", "grad(x ** %s, x)", "grad(grad(x ** %s, x), x)"};
    for (int exponent = -2; exponent <= 4; exponent++) {
        for (size_t form = 0; form < COUNT(forms); form++) {
            surd_tensor *results[2];
            char literal[8], source[64];
            snprintf(literal, sizeof literal, "%d", exponent);
            for (int i = 0; i < 2; i++) {
                const char *hole = strchr(forms[form], '%');
                snprintf(source, sizeof source, "%.*s%s%s", (int)(hole - forms[form]), forms[form],
                         i ? "y" : literal, hole + 2);
                results[i] = evaluate(source, vector(SURD_F32, COUNT(bases), bases),
                                      vector(SURD_F32, NUMBERS(exponent)));
            }
            double general[COUNT(bases)];
            for (int i = 0; i < (int)COUNT(bases); i++) {
                general[i] = element(results[1], i);
                if (form == 0 && !isnan(general[i]))
                    assert_int_equal(!signbit(element(results[0], i)), !signbit(general[i]));
            }
            check(results[0], form ? 5e-7 : exponent == 2 ? 1.2e-7 : 0, COUNT(bases), general);
            surd_tensor_free(results[1]);
        }
    }
}

static void the_seed_keeps_a_gradient_in_range(void **state) {
    (void)state;
    static const struct {
        const char *source;
        double x, y, want;
    } cases[] = {
        {"grad(x ** y, y, 2.0 ** -10)", 0x1p63, 2, 0x1p116 * 63 * 0.6931471805599453},
        {"pow_grad(x, y, 2.0 ** -10)[1]", 0x1p63, 2, 0x1p116 * 63 * 0.6931471805599453},
        {"grad(x ** y, x, 2.0 ** -30)", 2, 127, 127 * 0x1p96},
        {"grad(x ** y, x, 2.0 ** -100)", 0x1p-100, 0x1p-80, 0x1p-80},
        {"grad(x ** 2, x, 0.25)", 0x1p127, 0, 0x1p126},
        {"grad(x ** 3, x, 2.0 ** -100)", 0x1p100, 0, 3 * 0x1p100},
        {"grad(square(x), x, 0.25)", 0x1p127, 0, 0x1p126},
        {"grad(x ** y, x, 2.0 ** 100)", 4, -0x1p100, 0},
        {"grad(x ** y, x, inf)", 0x1p-70, 2, INFINITY},
        {"grad(x ** y, y, -2)", -0.0, -1, INFINITY},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        check(evaluate(cases[i].source, vector(SURD_F32, 1, &cases[i].x),
                       vector(SURD_F32, 1, &cases[i].y)),
              3e-7, 1, &cases[i].want);
}

static void a_half_gradient_is_totalled_in_float32(void **state) {
    (void)state;
    const char *source = "t = x\nfor i in range(2999):\n  t = t + x\nresult = grad(t, x)";
    check(evaluate(source, vector(SURD_F16, NUMBERS(0)), NULL), 0, NUMBERS(3000));
}

static void a_sum_of_negative_zeros_is_positive(void **state) {
    (void)state;
    static const char *const sources[] = {"sum(x, axis=0)",
                                          "sum(x, axis=1)",
                                          "sum(x[:2, :3], axis=0)",
                                          "sum(x[:, :64], axis=1)",
                                          "sum(x[:1], axis=0)",
                                          "sum(x)",
                                          "sum(reshape(x, (-1, 4)), axis=1)",
                                          "sum(reshape(x, (-1, 8)), axis=1)",
                                          "sum(reshape(x[:2], (-1, 16)), axis=1)"};
    for (size_t i = 0; i < COUNT(sources); i++) {
        surd_tensor *sums = evaluate(sources[i], ramp(SURD_F32, DIMS(5, 9000), -0.0, -0.0), NULL);
        for (int64_t k = 0; k < surd_tensor_count(sums); k++)
            assert_false(signbit(element(sums, k)));
        surd_tensor_free(sums);
    }
}

static void signed_and_unsigned_integers_compare_exactly(void **state) {
    (void)state;
    int64_t a[] = {-1, INT64_MAX, INT64_MAX, 5};
    uint64_t b[] = {UINT64_MAX, 1ULL << 63, INT64_MAX, 4};
    check(evaluate("(x < y) * 1 + (y == x) * 2 + (y < x) * 4",
                   surd_tensor_wrap(NULL, a, SURD_I64, DIMS(4), NULL),
                   surd_tensor_wrap(NULL, b, SURD_U64, DIMS(4), NULL)),
          0, NUMBERS(1, 1, 2, 4));
}

/* Every 16-bit pattern, or else bits around the places where a narrower type rounds or ends. */
static surd_tensor *hard_elements(surd_dtype dtype) {
    enum { ELEMENTS = 1 << 16 };
    surd_tensor *tensor = surd_tensor_new(NULL, dtype, DIMS(ELEMENTS));
    size_t size = surd_dtype_size(dtype);
    uint64_t random = 1;
    for (uint64_t i = 0; i < ELEMENTS; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        uint64_t tie = ((random >> 52 | 1) << (random >> 20) % 64) + (random >> 30) % 3 - 1;
        uint64_t bits = size <= 2 ? i : random >> 40 & 1 ? tie : -tie;
        if (dtype == SURD_BOOL) bits &= 1;
        char *at = (char *)surd_tensor_data(tensor) + i * size;
        memcpy(at, &bits, size);
        if (size > 2 && sd_is_float(dtype) && i % 8)
            sd_convert(dtype, at, SURD_F64,
                       &(double){ldexp((double)(int64_t)bits, -(int)(i % 5) * 12)});
    }
    return tensor;
}

/* Literals are cast by sd_convert and tensors by the kernels, so the two have to agree. */
static void vector_casts_match_scalar_ones(void **state) {
    (void)state;
    for (surd_dtype from = 0; from <= SURD_F64; from++) {
        surd_tensor *x = hard_elements(from);
        for (surd_dtype to = 0; to <= SURD_F64; to++) {
            char source[64];
            snprintf(source, sizeof source, "astype(x, '%s')", surd_dtype_name(to));
            surd_tensor *y = evaluate(source, surd_tensor_retain(x), NULL);
            for (int64_t i = 0; i < surd_tensor_count(x); i += is_quick() ? 17 : 1) {
                uint64_t want;
                sd_convert(to, &want, from,
                           (char *)surd_tensor_data(x) + i * surd_dtype_size(from));
                const char *got = (char *)surd_tensor_data(y) + i * surd_dtype_size(to);
                if (memcmp(got, &want, surd_dtype_size(to)) != 0 &&
                    !(isnan(element(y, i)) && isnan(sd_to_double(to, &want))))
                    fail_msg("%s of %a gave %a", source, element(x, i), element(y, i));
            }
            surd_tensor_free(y);
        }
        surd_tensor_free(x);
    }
}

static void wide_integers_round_once(void **state) {
    (void)state;
    int64_t above_a_tie = (1LL << 62) + (1LL << 54) + 1;
    check(evaluate("astype(x, 'bfloat16')",
                   surd_tensor_wrap(NULL, &above_a_tie, SURD_I64, DIMS(1), NULL), NULL),
          0, NUMBERS(0x1.02p62));
}

static void the_callers_rounding_mode_neither_matters_nor_changes(void **state) {
    (void)state;
    surd_tensor *x = vector(SURD_F32, NUMBERS(1)), *y = vector(SURD_F32, NUMBERS(0x1p-30));
    assert_int_equal(fesetround(FE_UPWARD), 0);
    surd_tensor *sum = evaluate("(x + y) * 0.7", x, y);
    volatile float one = 1, little = 0x1p-30F, callers_sum = one + little;
    fesetround(FE_TONEAREST);
    assert_true(callers_sum > 1);
    check(sum, 0, NUMBERS(0.7F));
}

static void results_that_outgrow_the_cache_are_whole(void **state) {
    (void)state;
    enum { LENGTH = 40000003 };
    surd_tensor *x = surd_tensor_new(NULL, SURD_U8, DIMS(LENGTH));
    uint8_t *in = surd_tensor_data(x);
    for (int i = 0; i < LENGTH; i++) in[i] = (uint8_t)(i % 251);
    surd_tensor *y = evaluate("x[1:] + 1", surd_tensor_retain(x), NULL);
    const uint8_t *out = surd_tensor_data(y);
    int wrong = 0;
    for (int i = 1; i < LENGTH; i++) wrong += out[i - 1] != in[i] + 1;
    assert_int_equal(wrong, 0);
    surd_tensor_free(x);
    surd_tensor_free(y);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_are_pairwise_along_every_axis),
        cmocka_unit_test(ieee_gradients_let_nan_through),
        cmocka_unit_test(higher_derivatives_of_pow_have_their_limits),
        cmocka_unit_test(whole_literal_exponents_agree_with_pow),
        cmocka_unit_test(the_seed_keeps_a_gradient_in_range),
        cmocka_unit_test(a_half_gradient_is_totalled_in_float32),
        cmocka_unit_test(a_sum_of_negative_zeros_is_positive),
        cmocka_unit_test(signed_and_unsigned_integers_compare_exactly),
        cmocka_unit_test(vector_casts_match_scalar_ones),
        cmocka_unit_test(wide_integers_round_once),
        cmocka_unit_test(the_callers_rounding_mode_neither_matters_nor_changes),
        cmocka_unit_test(results_that_outgrow_the_cache_are_whole),
    };
    return surd_cpu_isa() ? cmocka_run_group_tests(tests, NULL, NULL) : TEST_SKIPPED;
}
