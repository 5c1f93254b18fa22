/* The ULP bounds of the elementary kernels, on samples, against MPFR. */
#include "accuracy/reference.h"
#include "accuracy/samples.h"
#include "support/test.h"

#include <float.h>
#include <math.h>

typedef struct {
    double error, x, y;
} worst_case;

static void note(worst_case *worst, double error, double x, double y) {
    if (error > worst->error) *worst = (worst_case){error, x, y};
}

static void expect_within(sd_primitive primitive, surd_dtype dtype, worst_case worst,
                          double bound) {
    const char *name = sd_primitives[primitive].name;
    print_message("%-10s %s: %.3f ULP at %a %a\n", name, dtype == SURD_F32 ? "float32" : "float64",
                  worst.error, worst.x, worst.y);
    if (worst.error > bound) fail_msg("%s is not within %g ULP", name, bound);
}

static void unary_functions_are_within_their_bounds(void **state) {
    (void)state;
    for (const unary_function *f = unary_functions; f < unary_functions + UNARY_COUNT; f++)
        for (surd_dtype dtype = SURD_F32; dtype <= SURD_F64; dtype++) {
            worst_case worst = {0};
            for (int b = batch_count(64); b > 0; b--) {
                batch x;
                batch got;
                sample_arguments(dtype, &x);
                run_kernel(f->primitive, dtype, 0, &x, &got);
                for (int i = 0; i < BATCH; i++)
                    note(&worst, unary_error(f, dtype, x.at[i], got.at[i]), x.at[i], 0);
            }
            expect_within(f->primitive, dtype, worst, f->bound);
        }
}

static void tan_is_within_its_bound_where_a_plain_quotient_is_not(void **state) {
    (void)state;
    const unary_function tangent = {SD_TAN, 3.5, mpfr_tan, tan};
    batch x = {{0x1.7bfdd8p+16}}, got;
    run_kernel(SD_TAN, SURD_F32, 0, &x, &got);
    assert_true(unary_error(&tangent, SURD_F32, x.at[0], got.at[0]) <= tangent.bound);
}

/* The exact result of a stage, or false where limits and conventions decide it: see limits.c. */
static bool exact_pow_stage(sd_primitive stage, int m, const double in[SD_MAX_OPERANDS],
                            double smallest, mpfr_ptr exact) {
    MPFR_DECL_INIT(x, EXACT_BITS);
    MPFR_DECL_INIT(y, DBL_MANT_DIG);
    mpfr_set_d(x, in[0], MPFR_RNDN);
    mpfr_set_d(y, in[1], MPFR_RNDN);
    mpfr_pow(exact, x, y, MPFR_RNDN);
    if (stage == SD_POW_PARTS) return true;
    if (!isfinite(in[0]) || !isfinite(in[1]) || in[0] == 0) return false;
    if (stage != SD_POW_LOG) {
        if (stage == SD_POW_SLOPE) mpfr_mul(exact, exact, y, MPFR_RNDN);
        for (int k = 0; k < m; k++) mpfr_div(exact, exact, x, MPFR_RNDN);
        mpfr_mul_d(exact, exact, in[3], MPFR_RNDN);
        return isfinite(in[3]) && in[3] != 0 && (stage == SD_POW_SCALED || in[1] != 0);
    }
    mpfr_log(x, x, MPFR_RNDN);
    mpfr_mul(exact, exact, x, MPFR_RNDN);
    /* This gradient is defined as a product with the rounded z. y serves as its weight too. */
    mpfr_mul(exact, exact, y, MPFR_RNDN);
    double weighted = fabs(in[1] * in[2]);
    return in[0] > 0 && in[2] >= smallest && weighted >= smallest && weighted < 1 / smallest;
}

static void check_pow_stage(sd_primitive stage, int m, double bound) {
    MPFR_DECL_INIT(exact, EXACT_BITS);
    for (surd_dtype dtype = SURD_F32; dtype <= SURD_F64; dtype++) {
        double smallest = dtype == SURD_F32 ? FLT_MIN : DBL_MIN;
        worst_case worst = {0};
        for (int b = batch_count(stage == SD_POW_PARTS ? 256 : 64); b > 0; b--) {
            batch in[SD_MAX_OPERANDS];
            batch got;
            sample_powers(dtype, &in[0], &in[1]);
            prepare_pow_stage(stage, dtype, in);
            if ((stage == SD_POW_SCALED && b % 2) || stage == SD_POW_SLOPE)
                sample_arguments(dtype, &in[3]);
            run_kernel(stage, dtype, m, in, &got);
            for (int i = 0; i < BATCH; i++) {
                double lane[] = {in[0].at[i], in[1].at[i], in[2].at[i], in[3].at[i]};
                if (exact_pow_stage(stage, m, lane, smallest, exact))
                    note(&worst, ulp_error(dtype, got.at[i], exact), lane[0], lane[1]);
            }
        }
        expect_within(stage, dtype, worst, bound);
    }
}

static void pow_is_within_its_bound(void **state) {
    (void)state;
    check_pow_stage(SD_POW_PARTS, 0, 1.5);
}

/* Bases whose powers cover the whole range of results, and crowd at its ends. */
static void sample_bases(surd_dtype dtype, double exponent, batch *x) {
    double ends[] = {dtype == SURD_F32 ? FLT_MAX : DBL_MAX, dtype == SURD_F32 ? FLT_MIN : DBL_MIN};
    double epsilon = dtype == SURD_F32 ? FLT_EPSILON : DBL_EPSILON;
    sample_arguments(dtype, x);
    for (int i = 0; exponent != 0 && i < BATCH; i += 2) {
        double edge = pow(ends[i / 2 % 2], 1 / exponent);
        double base =
            i < 64 ? edge * (1 + (i - 32) * epsilon / 8) : pow(fabs(x->at[i]), 1 / exponent);
        x->at[i] = round_to(dtype, copysign(base, x->at[i]));
    }
    for (int i = 0; i < special_count() && 2 * i + 1 < BATCH; i++)
        x->at[2 * i + 1] = special_value(dtype, i);
}

static void check_simple_power(surd_dtype dtype, int halves, worst_case *worst) {
    MPFR_DECL_INIT(exact, EXACT_BITS);
    batch in[SD_MAX_OPERANDS], general, literal;
    sample_bases(dtype, halves / 2.0, &in[0]);
    for (int i = 0; i < BATCH; i++) in[1].at[i] = halves / 2.0;
    prepare_pow_stage(SD_POW_PARTS, dtype, in);
    run_kernel(SD_POW_PARTS, dtype, 0, in, &general);
    run_kernel(SD_POW_SIMPLE, dtype, halves, in, &literal);
    for (int i = 0; i < BATCH; i++) {
        double lane[SD_MAX_OPERANDS] = {in[0].at[i], in[1].at[i]};
        if (!identical(general.at[i], literal.at[i]))
            fail_msg("%a ** %g is %a, but %a with a literal", lane[0], lane[1], general.at[i],
                     literal.at[i]);
        if (halves == 4) assert_true(identical(general.at[i], round_to(dtype, lane[0] * lane[0])));
        exact_pow_stage(SD_POW_PARTS, 0, lane, 0, exact);
        note(worst, ulp_error(dtype, literal.at[i], exact), lane[0], lane[1]);
    }
}

static void a_simple_exponent_gives_the_same_bits_when_it_is_literal(void **state) {
    (void)state;
    for (surd_dtype dtype = SURD_F32; dtype <= SURD_F64; dtype++) {
        worst_case worst = {0};
        for (int halves = -2 * SD_LARGEST_SIMPLE_POWER; halves <= 2 * SD_LARGEST_SIMPLE_POWER;
             halves++)
            for (int b = batch_count(32); b > 0 && (halves % 2 == 0 || halves * halves == 1); b--)
                check_simple_power(dtype, halves, &worst);
        expect_within(SD_POW_SIMPLE, dtype, worst, 1.5);
    }
}

/* Each further division by x may add one ULP. */
static void derivatives_by_the_base_are_within_their_bounds(void **state) {
    (void)state;
    check_pow_stage(SD_POW_SLOPE, 1, 3.5);
    for (int m = 1; m <= 3; m++) check_pow_stage(SD_POW_SCALED, m, 2.5 + m);
}

static void derivative_by_the_exponent_is_within_its_bound(void **state) {
    (void)state;
    check_pow_stage(SD_POW_LOG, 0, 3.5);
}

static void the_measure_sees_errors(void **state) {
    (void)state;
    MPFR_DECL_INIT(exact, EXACT_BITS);
    mpfr_set_d(exact, 1.5, MPFR_RNDN);
    assert_true(ulp_error(SURD_F32, 1.5 + 2 * FLT_EPSILON, exact) == 2);
    assert_true(ulp_error(SURD_F64, 1.5 - 3 * DBL_EPSILON, exact) == 3);
    assert_true(isinf(ulp_error(SURD_F64, NAN, exact)));
    mpfr_set_zero(exact, 1);
    assert_true(ulp_error(SURD_F32, FLT_TRUE_MIN, exact) == 1);
    assert_true(isinf(ulp_error(SURD_F32, -0.0, exact)));
    mpfr_set_d(exact, FLT_MAX, MPFR_RNDN);
    assert_true(ulp_error(SURD_F32, INFINITY, exact) == 1);
}

int main(void) {
    if (!sd_cpu_kernels()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_measure_sees_errors),
        cmocka_unit_test(unary_functions_are_within_their_bounds),
        cmocka_unit_test(tan_is_within_its_bound_where_a_plain_quotient_is_not),
        cmocka_unit_test(pow_is_within_its_bound),
        cmocka_unit_test(a_simple_exponent_gives_the_same_bits_when_it_is_literal),
        cmocka_unit_test(derivatives_by_the_base_are_within_their_bounds),
        cmocka_unit_test(derivative_by_the_exponent_is_within_its_bound),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    mpfr_free_cache();
    return failures;
}
