/* The results that must be exact: special values, limits, floor division and remainder. */
#include "accuracy/samples.h"
#include "support/test.h"

#include <math.h>

/* False where a result is not pinned. `in` holds one element of each operand. */
typedef bool (*expectation)(surd_dtype dtype, int m, const double *in, double *wanted);

static void check_batch(sd_primitive primitive, surd_dtype dtype, int m, batch *in,
                        expectation expect) {
    if (sd_primitives[primitive].operands > 2) prepare_pow_stage(primitive, dtype, in);
    batch got;
    run_kernel(primitive, dtype, m, in, &got);
    for (int i = 0; i < BATCH; i++) {
        double lane[] = {in[0].at[i], in[1].at[i], in[2].at[i], in[3].at[i]};
        double wanted;
        if (expect(dtype, m, lane, &wanted) && !identical(got.at[i], wanted))
            fail_msg("%s(%a, %a), dtype %d, m %d: %a, not %a", sd_primitives[primitive].name,
                     lane[0], lane[1], dtype, m, got.at[i], wanted);
    }
}

/* Every pair of special values, then samples. */
static void check_pairs(sd_primitive primitive, int m, expectation expect) {
    batch in[SD_MAX_OPERANDS] = {0};
    for (surd_dtype dtype = SURD_F32; dtype <= SURD_F64; dtype++) {
        for (int first = 0; first < special_count(); first++) {
            for (int i = 0; i < BATCH; i++) {
                in[0].at[i] = special_value(dtype, first);
                in[1].at[i] = special_value(dtype, i % special_count());
            }
            check_batch(primitive, dtype, m, in, expect);
        }
        for (int b = batch_count(512); b > 0; b--) {
            sample_arguments(dtype, &in[0]);
            sample_arguments(dtype, &in[1]);
            check_batch(primitive, dtype, m, in, expect);
        }
    }
}

/* NumPy's rule, with each operation rounded to the dtype. */
static void floored(surd_dtype dtype, double a, double b, double *quotient, double *remainder) {
    *remainder = fmod(a, b);
    *quotient = a / b;
    if (b == 0) return;
    double times = round_to(dtype, round_to(dtype, a - *remainder) / b);
    if (*remainder == 0) {
        *remainder = copysign(0, b);
    } else if ((b < 0) != (*remainder < 0)) {
        *remainder = round_to(dtype, *remainder + b);
        times = round_to(dtype, times - 1);
    }
    double whole = times - floor(times) > 0.5 ? floor(times) + 1 : floor(times);
    *quotient = times == 0 ? copysign(0, *quotient) : whole;
}

static bool numpy_floor_div(surd_dtype dtype, int m, const double *in, double *wanted) {
    (void)m;
    double remainder;
    floored(dtype, in[0], in[1], wanted, &remainder);
    return true;
}

static bool numpy_mod(surd_dtype dtype, int m, const double *in, double *wanted) {
    (void)m;
    double quotient;
    floored(dtype, in[0], in[1], &quotient, wanted);
    return true;
}

static void floor_division_and_remainder_are_numpys(void **state) {
    (void)state;
    check_pairs(SD_FLOOR_DIV, 0, numpy_floor_div);
    check_pairs(SD_MOD, 0, numpy_mod);
}

static bool is_limit(double x, double y) { return x == 0 || !isfinite(x) || !isfinite(y); }

static bool annex_f_pow(surd_dtype dtype, int m, const double *in, double *wanted) {
    (void)m;
    double x = in[0];
    double y = in[1];
    *wanted = round_to(dtype, pow(x, y));
    bool small_whole_power = x == rint(x) && y == rint(y) && y >= 0 && fabs(*wanted) < 0x1p23;
    return is_limit(x, y) || y == 0 || fabs(x) == 1 || isnan(*wanted) || small_whole_power;
}

static void pow_follows_annex_f(void **state) {
    (void)state;
    check_pairs(SD_POW_PARTS, 0, annex_f_pow);
}

static bool scaled_limit(surd_dtype dtype, int m, const double *in, double *wanted) {
    (void)dtype;
    double x = in[0];
    double y = in[1];
    double c = in[3];
    if (!is_limit(x, y) || x == -1) return false;
    double power = isnan(x) ? x : pow(fabs(x), y - m);
    if (signbit(x) && fabs(fmod(y, 2)) == (m + 1) % 2) power = -power;
    *wanted = c * power;
    if (c == 0) *wanted = 0;
    if (power == 0 && isinf(c)) *wanted = copysign(0, c);
    return true;
}

/* y serves as the weight too. */
static bool slope_limit(surd_dtype dtype, int m, const double *in, double *wanted) {
    if (!scaled_limit(dtype, m, in, wanted)) return false;
    if (in[1] < 0) *wanted = -*wanted;
    return true;
}

static void derivatives_by_the_base_take_their_limits(void **state) {
    (void)state;
    check_pairs(SD_POW_SLOPE, 1, slope_limit);
    for (int m = 1; m <= 3; m++) check_pairs(SD_POW_SCALED, m, scaled_limit);
}

static void a_zero_factor_wins(void **state) {
    (void)state;
    static const double cases[][3] = {
        /* x, y, c */
        {NAN, 2, 0},        {0, -1, 0},
        {-2, 0.5, 0},       {2, NAN, 0},
        {INFINITY, 3, 0},   {1e-30, -20, 0},
        {0, 2, INFINITY},   {0, 2, NAN},
        {INFINITY, 0, NAN}, {0.5, INFINITY, -INFINITY},
    };
    for (surd_dtype dtype = SURD_F32; dtype <= SURD_F64; dtype++) {
        batch in[SD_MAX_OPERANDS];
        batch c;
        batch got;
        for (size_t i = 0; i < BATCH; i++) {
            const double *row = cases[i % (sizeof cases / sizeof *cases)];
            in[0].at[i] = row[0];
            in[1].at[i] = row[1];
            c.at[i] = row[2];
        }
        prepare_pow_stage(SD_POW_SCALED, dtype, in);
        in[3] = c;
        run_kernel(SD_POW_SCALED, dtype, 1, in, &got);
        for (int i = 0; i < BATCH; i++)
            if (got.at[i] != 0) fail_msg("case %d gives %g", i, got.at[i]);
    }
}

static bool exponent_gradient(surd_dtype dtype, int m, const double *in, double *wanted) {
    (void)m;
    double x = in[0];
    double y = in[1];
    /* y serves as the weight too. */
    double weighted = round_to(dtype, y * fabs(in[2]));
    *wanted = round_to(dtype, weighted * in[3]);
    if (x == 0 && !isnan(y))
        *wanted = y < 0 ? INFINITY : 0;
    else if (x < 0 || (isnan(*wanted) && (y == 0 || in[2] == 0 || weighted == 0 || x == 1)))
        *wanted = 0;
    return true;
}

static void derivative_by_the_exponent_takes_its_limits(void **state) {
    (void)state;
    check_pairs(SD_POW_LOG, 0, exponent_gradient);
}

static void unary_functions_take_their_exact_values(void **state) {
    (void)state;
    static const double x[] = {-INFINITY, -0.0, 0, INFINITY, NAN};
    enum { POINTS = sizeof x / sizeof *x };
    static const struct {
        sd_primitive primitive;
        double wanted[POINTS];
    } table[] = {
        {SD_RSQRT, {NAN, -INFINITY, INFINITY, 0, NAN}},
        {SD_EXP, {0, 1, 1, INFINITY, NAN}},
        {SD_EXPM1, {-1, -0.0, 0, INFINITY, NAN}},
        {SD_LOG, {NAN, -INFINITY, -INFINITY, INFINITY, NAN}},
        {SD_LOG1P, {NAN, -0.0, 0, INFINITY, NAN}},
        {SD_SIN, {NAN, -0.0, 0, NAN, NAN}},
        {SD_COS, {NAN, 1, 1, NAN, NAN}},
        {SD_TANH, {-1, -0.0, 0, 1, NAN}},
        {SD_ERF, {-1, -0.0, 0, 1, NAN}},
        {SD_SIGMOID, {0, 0.5, 0.5, 1, NAN}},
        {SD_NORMAL_CDF, {0, 0.5, 0.5, 1, NAN}},
        {SD_EXP2, {0, 1, 1, INFINITY, NAN}},
        {SD_LOG2, {NAN, -INFINITY, -INFINITY, INFINITY, NAN}},
        {SD_LOG10, {NAN, -INFINITY, -INFINITY, INFINITY, NAN}},
        {SD_TAN, {NAN, -0.0, 0, NAN, NAN}},
        {SD_ARCSIN, {NAN, -0.0, 0, NAN, NAN}},
        {SD_SINH, {-INFINITY, -0.0, 0, INFINITY, NAN}},
        {SD_COSH, {INFINITY, 1, 1, INFINITY, NAN}},
        {SD_ERFC, {2, 1, 1, 0, NAN}},
    };
    batch in;
    for (int i = 0; i < BATCH; i++) in.at[i] = x[i % POINTS];
    for (size_t k = 0; k < sizeof table / sizeof *table; k++)
        for (surd_dtype dtype = SURD_F32; dtype <= SURD_F64; dtype++) {
            batch got;
            run_kernel(table[k].primitive, dtype, 0, &in, &got);
            for (int i = 0; i < BATCH; i++)
                if (!identical(got.at[i], table[k].wanted[i % POINTS]))
                    fail_msg("%s(%g) gives %a", sd_primitives[table[k].primitive].name, in.at[i],
                             got.at[i]);
        }
}

int main(void) {
    if (!sd_cpu_kernels()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unary_functions_take_their_exact_values),
        cmocka_unit_test(floor_division_and_remainder_are_numpys),
        cmocka_unit_test(pow_follows_annex_f),
        cmocka_unit_test(derivatives_by_the_base_take_their_limits),
        cmocka_unit_test(a_zero_factor_wins),
        cmocka_unit_test(derivative_by_the_exponent_takes_its_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
