/* The functions that are made of several primitives, or take two operands, through whole programs.
 */
#include "accuracy/reference.h"
#include "accuracy/samples.h"
#include "support/test.h"

#include <math.h>

typedef int (*exact_binary)(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b, mpfr_rnd_t rounding);

typedef struct {
    const char *text; /* of a and b */
    double bound;     /* in ULP */
    int (*unary)(mpfr_ptr result, mpfr_srcptr a, mpfr_rnd_t rounding);
    exact_binary binary;
} function;

static surd_run *prepare(const char *text, surd_dtype dtype) {
    surd_graph *graph = surd_graph_new();
    surd_input_sized(graph, "a", dtype, 1, (int64_t[]){BATCH});
    surd_input_sized(graph, "b", dtype, 1, (int64_t[]){BATCH});
    surd_parse(graph, text, NULL);
    surd_program *program = surd_compile(graph, NULL);
    surd_run *run = surd_run_new(program);
    if (!run) fail_msg("%s: %s", text, surd_last_error());
    surd_program_free(program);
    surd_graph_free(graph);
    return run;
}

static void evaluate(surd_run *run, surd_dtype dtype, const batch in[2], batch *out) {
    size_t size = surd_dtype_size(dtype);
    for (int k = 0; k < 2; k++) {
        surd_tensor *tensor = surd_tensor_new(NULL, dtype, 1, (int64_t[]){BATCH});
        char *data = surd_tensor_data(tensor);
        for (size_t i = 0; i < BATCH; i++)
            sd_convert(dtype, data + i * size, SURD_F64, &in[k].at[i]);
        assert_ok(surd_bind(run, k ? "b" : "a", tensor));
        surd_tensor_free(tensor);
    }
    assert_ok(surd_execute(run, NULL));
    const char *data = surd_tensor_data(surd_result(run, "result"));
    for (size_t i = 0; i < BATCH; i++) out->at[i] = sd_to_double(dtype, data + i * size);
}

/* Every pair of special values, and then samples, half of them of like sizes. */
static void sample_pairs(surd_dtype dtype, int turn, batch in[2]) {
    for (int k = 0; k < 2; k++) sample_arguments(dtype, &in[k]);
    for (int i = 0; i < BATCH; i++) {
        int pair = turn * BATCH + i, specials = special_count(), exponent = 0;
        if (pair < specials * specials) {
            in[0].at[i] = special_value(dtype, pair / specials);
            in[1].at[i] = special_value(dtype, pair % specials);
        } else if (i % 2 && isfinite(in[0].at[i])) {
            double fraction = frexp(in[1].at[i], &exponent);
            (void)frexp(in[0].at[i], &exponent);
            in[1].at[i] = round_to(dtype, ldexp(fraction, exponent + i % 3 - 1));
        }
    }
}

static double error_at(const function *f, surd_dtype dtype, double a, double b, double got) {
    MPFR_DECL_INIT(first, EXACT_BITS);
    MPFR_DECL_INIT(second, EXACT_BITS);
    MPFR_DECL_INIT(exact, EXACT_BITS);
    mpfr_set_d(first, a, MPFR_RNDN);
    mpfr_set_d(second, b, MPFR_RNDN);
    if (f->unary)
        f->unary(exact, first, MPFR_RNDN);
    else
        f->binary(exact, first, second, MPFR_RNDN);
    return ulp_error(dtype, got, exact);
}

static void check(const function *f, surd_dtype dtype) {
    surd_run *run = prepare(f->text, dtype);
    int special_turns = special_count() * special_count() / BATCH + 1;
    double worst = 0, at[2] = {0};
    for (int turn = 0; turn < special_turns + batch_count(32); turn++) {
        batch in[2], got;
        sample_pairs(dtype, turn, in);
        evaluate(run, dtype, in, &got);
        for (int i = 0; i < BATCH; i++) {
            double error = error_at(f, dtype, in[0].at[i], in[1].at[i], got.at[i]);
            if (error <= worst) continue;
            worst = error;
            for (int k = 0; k < 2; k++) at[k] = in[k].at[i];
        }
    }
    surd_run_free(run);
    print_message("%-16s %s: %.3f ULP at %a %a\n", f->text, surd_dtype_name(dtype), worst, at[0],
                  at[1]);
    if (worst > f->bound) fail_msg("%s is not within %g ULP", f->text, f->bound);
}

/* The sign of a NaN is unspecified, and MPFR's does not follow the double's. */
static int exact_copysign(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b, mpfr_rnd_t rounding) {
    return mpfr_nan_p(b) ? mpfr_set(result, b, rounding) : mpfr_copysign(result, a, b, rounding);
}

static void functions_are_within_their_bounds(void **state) {
    (void)state;
    static const function functions[] = {
        {"arctan(a)", 3.5, .unary = mpfr_atan},
        {"arcsinh(a)", 3.5, .unary = mpfr_asinh},
        {"arccosh(a)", 3.5, .unary = mpfr_acosh},
        {"arctanh(a)", 3.5, .unary = mpfr_atanh},
        {"cbrt(a)", 3.5, .unary = mpfr_cbrt},
        {"arctan2(a, b)", 3.5, .binary = mpfr_atan2},
        {"hypot(a, b)", 3.5, .binary = mpfr_hypot},
        {"floor(a)", 0, .unary = mpfr_rint_floor},
        {"ceil(a)", 0, .unary = mpfr_rint_ceil},
        {"trunc(a)", 0, .unary = mpfr_rint_trunc},
        {"round(a)", 0, .unary = mpfr_rint},
        {"where(isnan(b), b, copysign(a, b))", 0, .binary = exact_copysign},
    };
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        for (surd_dtype dtype = SURD_F32; dtype <= SURD_F64; dtype++) check(&functions[i], dtype);
}

int main(void) {
    if (!sd_cpu_kernels()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {cmocka_unit_test(functions_are_within_their_bounds)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    mpfr_free_cache();
    return failures;
}
