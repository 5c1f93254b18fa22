#include "accuracy/reference.h"

#include <float.h>
#include <math.h>

/* IEEE 754 has 1 / sqrt(-0) = -inf, where mpfr_rec_sqrt gives +inf. */
static int exact_rsqrt(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    mpfr_sqrt(result, x, rounding);
    return mpfr_ui_div(result, 1, result, rounding);
}

static int exact_sigmoid(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    mpfr_neg(result, x, rounding);
    mpfr_exp(result, result, rounding);
    mpfr_add_ui(result, result, 1, rounding);
    return mpfr_ui_div(result, 1, result, rounding);
}

static int exact_normal_cdf(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    mpfr_sqrt_ui(result, 2, rounding);
    mpfr_div(result, x, result, rounding);
    mpfr_neg(result, result, rounding);
    mpfr_erfc(result, result, rounding);
    return mpfr_div_2ui(result, result, 1, rounding);
}

static double rough_rsqrt(double x) { return 1 / sqrt(x); }
static double rough_sigmoid(double x) { return 1 / (1 + exp(-x)); }
static double rough_normal_cdf(double x) { return erfc(-x / sqrt(2)) / 2; }

const unary_function unary_functions[UNARY_COUNT] = {
    {SD_RSQRT, 1.5, exact_rsqrt, rough_rsqrt},
    {SD_EXP, 1.5, mpfr_exp, exp},
    {SD_LOG, 1.5, mpfr_log, log},
    {SD_EXPM1, 3.5, mpfr_expm1, expm1},
    {SD_LOG1P, 3.5, mpfr_log1p, log1p},
    {SD_SIN, 3.5, mpfr_sin, sin},
    {SD_COS, 3.5, mpfr_cos, cos},
    {SD_TANH, 3.5, mpfr_tanh, tanh},
    {SD_ERF, 3.5, mpfr_erf, erf},
    {SD_SIGMOID, 3.5, exact_sigmoid, rough_sigmoid},
    {SD_NORMAL_CDF, 3.5, exact_normal_cdf, rough_normal_cdf},
    {SD_EXP2, 3.5, mpfr_exp2, exp2},
    {SD_LOG2, 3.5, mpfr_log2, log2},
    {SD_LOG10, 3.5, mpfr_log10, log10},
    {SD_TAN, 3.5, mpfr_tan, tan},
    {SD_ARCSIN, 3.5, mpfr_asin, asin},
    {SD_ARCCOS, 3.5, mpfr_acos, acos},
    {SD_SINH, 3.5, mpfr_sinh, sinh},
    {SD_COSH, 3.5, mpfr_cosh, cosh},
    {SD_ERFC, 3.5, mpfr_erfc, erfc},
};

static void clamp_size(mpfr_ptr x, long max_exponent) {
    mpfr_abs(x, x, MPFR_RNDN);
    if (mpfr_cmp_ui_2exp(x, 1, max_exponent) > 0) mpfr_set_ui_2exp(x, 1, max_exponent, MPFR_RNDN);
}

double ulp_error(surd_dtype dtype, double got, mpfr_srcptr exact) {
    if (isnan(got) || mpfr_nan_p(exact)) return isnan(got) && mpfr_nan_p(exact) ? 0 : INFINITY;
    if (!signbit(got) != !mpfr_signbit(exact)) return INFINITY;
    long digits = dtype == SURD_F32 ? FLT_MANT_DIG : DBL_MANT_DIG;
    long lowest = dtype == SURD_F32 ? FLT_MIN_EXP : DBL_MIN_EXP;
    long highest = dtype == SURD_F32 ? FLT_MAX_EXP : DBL_MAX_EXP;

    MPFR_DECL_INIT(wanted, EXACT_BITS);
    MPFR_DECL_INIT(error, EXACT_BITS);
    mpfr_set(wanted, exact, MPFR_RNDN);
    mpfr_set_d(error, got, MPFR_RNDN);
    clamp_size(wanted, highest);
    clamp_size(error, highest);
    long exponent = mpfr_zero_p(wanted) ? lowest : mpfr_get_exp(wanted);
    if (exponent < lowest) exponent = lowest;
    if (exponent > highest) exponent = highest;
    mpfr_sub(error, error, wanted, MPFR_RNDN);
    mpfr_mul_2si(error, error, digits - exponent, MPFR_RNDN);
    return fabs(mpfr_get_d(error, MPFR_RNDN));
}

double unary_error(const unary_function *f, surd_dtype dtype, double x, double got) {
    MPFR_DECL_INIT(argument, DBL_MANT_DIG);
    MPFR_DECL_INIT(exact, EXACT_BITS);
    mpfr_set_d(argument, x, MPFR_RNDN);
    f->exact(exact, argument, MPFR_RNDN);
    return ulp_error(dtype, got, exact);
}
