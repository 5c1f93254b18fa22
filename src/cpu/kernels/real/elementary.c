/* The kernels of the functions that plan/math/ defines. */
#include "cpu/kernels/entries.h"
#include "cpu/kernels/real/map.h"
#include "cpu/simd/steps.h"

#include "plan/math/arc.h"
#include "plan/math/circular.h"
#include "plan/math/erf.h"
#include "plan/math/pow.h"
#include "plan/math/quotient.h"

_Static_assert((int)VR_TABLE_SIZE == (int)SD_TABLE_SIZE, "vr_lookup must suit the tables");

/* Fills a group from n < VS_LANES elements, and with ones, for which no function has a slow path.
 */
static void pad_group(real *group, const real *from, int64_t n) {
    for (int64_t i = 0; i < VS_LANES; i += VR_LANES) {
        vr v = vr_splat(1);
        if (i + VR_LANES <= n)
            v = vr_load(from + i);
        else if (i < n)
            v = sd_load_tail(from + i, n - i);
        vr_store(group + i, v);
    }
}

static void unpad_group(real *to, const real *group, int64_t n) {
    int64_t i = 0;
    for (; i + VR_LANES <= n; i += VR_LANES) vr_store(to + i, vr_load(group + i));
    if (i < n) vr_store_partial(to + i, vr_load(group + i), n - i);
}

/* Runs a kernel on the elements that follow the last whole group, through a padded copy. So each
 * function is compiled once, for whole groups. */
SD_NOINLINE void map_tail(const sd_map_args *args, int operands, int results, sd_map_fn kernel) {
    int64_t n = args->count % VS_LANES;
    int64_t start = args->count - n;
    _Alignas(vr) real groups[SD_MAX_OPERANDS + SD_MAX_RESULTS][VS_LANES];
    sd_map_args padded = {.count = VS_LANES, .immediate = args->immediate};
    for (int k = 0; k < operands; k++) {
        pad_group(groups[k], (const real *)args->in[k] + start, n);
        padded.in[k] = groups[k];
    }
    for (int k = 0; k < results; k++) padded.out[k] = groups[operands + k];
    kernel(&padded);
    for (int k = 0; k < results; k++) unpad_group((real *)args->out[k] + start, padded.out[k], n);
}

/* In these loops `kernel` is the caller itself. */
SD_INLINE void map_unary(const sd_map_args *args, vs (*f)(vs), sd_map_fn kernel) {
    real *out = args->out[0];
    const real *a = args->in[0];
    int64_t count = args->count;
    for (int64_t i = 0; i + VS_LANES <= count; i += VS_LANES) vs_store(out + i, f(vs_load(a + i)));
    if (count % VS_LANES) map_tail(args, 1, 1, kernel);
}

SD_INLINE void map_binary(const sd_map_args *args, vs (*f)(vs, vs), sd_map_fn kernel) {
    real *out = args->out[0];
    const real *a = args->in[0];
    const real *b = args->in[1];
    int64_t count = args->count;
    for (int64_t i = 0; i + VS_LANES <= count; i += VS_LANES)
        vs_store(out + i, f(vs_load(a + i), vs_load(b + i)));
    if (count % VS_LANES) map_tail(args, 2, 1, kernel);
}

SD_INLINE void map_pow_stage(const sd_map_args *args, vs (*f)(vs, vs, vs, vs, int),
                             sd_map_fn kernel) {
    real *out = args->out[0];
    const real *x = args->in[0];
    const real *y = args->in[1];
    const real *a = args->in[2];
    const real *b = args->in[3];
    int64_t count = args->count;
    int immediate = args->immediate;
    for (int64_t i = 0; i + VS_LANES <= count; i += VS_LANES)
        vs_store(out + i,
                 f(vs_load(x + i), vs_load(y + i), vs_load(a + i), vs_load(b + i), immediate));
    if (count % VS_LANES) map_tail(args, 4, 1, kernel);
}

static void map_rsqrt(const sd_map_args *args) { map_unary(args, sd_math_rsqrt, map_rsqrt); }
static void map_exp(const sd_map_args *args) { map_unary(args, sd_math_exp, map_exp); }
static void map_expm1(const sd_map_args *args) { map_unary(args, sd_math_expm1, map_expm1); }
static void map_log(const sd_map_args *args) { map_unary(args, sd_math_log, map_log); }
static void map_log1p(const sd_map_args *args) { map_unary(args, sd_math_log1p, map_log1p); }
static void map_sin(const sd_map_args *args) { map_unary(args, sd_math_sin, map_sin); }
static void map_cos(const sd_map_args *args) { map_unary(args, sd_math_cos, map_cos); }
static void map_tanh(const sd_map_args *args) { map_unary(args, sd_math_tanh, map_tanh); }
static void map_erf(const sd_map_args *args) { map_unary(args, sd_math_erf, map_erf); }
static void map_sigmoid(const sd_map_args *args) { map_unary(args, sd_math_sigmoid, map_sigmoid); }
static void map_normal_cdf(const sd_map_args *args) {
    map_unary(args, sd_math_normal_cdf, map_normal_cdf);
}
static void map_floor(const sd_map_args *args) { map_unary(args, sd_math_floor, map_floor); }
static void map_copysign(const sd_map_args *args) {
    map_binary(args, sd_math_copysign, map_copysign);
}
static void map_exp2(const sd_map_args *args) { map_unary(args, sd_math_exp2, map_exp2); }
static void map_log2(const sd_map_args *args) { map_unary(args, sd_math_log2, map_log2); }
static void map_log10(const sd_map_args *args) { map_unary(args, sd_math_log10, map_log10); }
static void map_tan(const sd_map_args *args) { map_unary(args, sd_math_tan, map_tan); }
static void map_arcsin(const sd_map_args *args) { map_unary(args, sd_math_arcsin, map_arcsin); }
static void map_arccos(const sd_map_args *args) { map_unary(args, sd_math_arccos, map_arccos); }
static void map_arctan2(const sd_map_args *args) { map_binary(args, sd_math_arctan2, map_arctan2); }
static void map_sinh(const sd_map_args *args) { map_unary(args, sd_math_sinh, map_sinh); }
static void map_cosh(const sd_map_args *args) { map_unary(args, sd_math_cosh, map_cosh); }
static void map_erfc(const sd_map_args *args) { map_unary(args, sd_math_erfc, map_erfc); }
static void map_floor_div(const sd_map_args *args) {
    map_binary(args, sd_math_floor_div, map_floor_div);
}
static void map_mod(const sd_map_args *args) { map_binary(args, sd_math_mod, map_mod); }

static void map_log_parts(const sd_map_args *args) {
    real *hi = args->out[0];
    real *lo = args->out[1];
    const real *x = args->in[0];
    int64_t count = args->count;
    for (int64_t i = 0; i + VS_LANES <= count; i += VS_LANES) {
        vs_pair parts = sd_math_log_parts(vs_load(x + i));
        vs_store(hi + i, parts.hi);
        vs_store(lo + i, parts.lo);
    }
    if (count % VS_LANES) map_tail(args, 1, 2, map_log_parts);
}

SD_INLINE vs pow_parts(vs x, vs y, vs hi, vs lo, int immediate) {
    return sd_math_pow_parts(x, y, (vs_pair){hi, lo}, !immediate);
}

SD_INLINE vs pow_slope(vs x, vs y, vs z, vs w, int immediate) {
    (void)immediate;
    return sd_math_pow_slope(x, y, z, w);
}

SD_INLINE vs pow_log(vs x, vs w, vs z, vs hi, int immediate) {
    (void)immediate;
    return sd_math_pow_log(x, w, z, hi);
}

static void map_pow_parts(const sd_map_args *args) {
    map_pow_stage(args, pow_parts, map_pow_parts);
}
static void map_pow_simple(const sd_map_args *args) {
    real *out = args->out[0];
    const real *x = args->in[0];
    int64_t count = args->count;
    int halves = args->immediate;
    for (int64_t i = 0; i + VS_LANES <= count; i += VS_LANES)
        vs_store(out + i, sd_math_simple_power(vs_load(x + i), halves));
    if (count % VS_LANES) map_tail(args, 1, 1, map_pow_simple);
}
static void map_pow_scaled(const sd_map_args *args) {
    map_pow_stage(args, sd_math_pow_scaled, map_pow_scaled);
}
static void map_pow_slope(const sd_map_args *args) {
    map_pow_stage(args, pow_slope, map_pow_slope);
}
static void map_pow_log(const sd_map_args *args) { map_pow_stage(args, pow_log, map_pow_log); }

SD_ENTRY(sd_enter_elementary) {
    table->map[SD_FLOOR_DIV][SD_REAL_DTYPE] = map_floor_div;
    table->map[SD_MOD][SD_REAL_DTYPE] = map_mod;
    table->map[SD_RSQRT][SD_REAL_DTYPE] = map_rsqrt;
    table->map[SD_EXP][SD_REAL_DTYPE] = map_exp;
    table->map[SD_EXPM1][SD_REAL_DTYPE] = map_expm1;
    table->map[SD_LOG][SD_REAL_DTYPE] = map_log;
    table->map[SD_LOG1P][SD_REAL_DTYPE] = map_log1p;
    table->map[SD_SIN][SD_REAL_DTYPE] = map_sin;
    table->map[SD_COS][SD_REAL_DTYPE] = map_cos;
    table->map[SD_TANH][SD_REAL_DTYPE] = map_tanh;
    table->map[SD_ERF][SD_REAL_DTYPE] = map_erf;
    table->map[SD_SIGMOID][SD_REAL_DTYPE] = map_sigmoid;
    table->map[SD_NORMAL_CDF][SD_REAL_DTYPE] = map_normal_cdf;
    table->map[SD_FLOOR][SD_REAL_DTYPE] = map_floor;
    table->map[SD_COPYSIGN][SD_REAL_DTYPE] = map_copysign;
    table->map[SD_EXP2][SD_REAL_DTYPE] = map_exp2;
    table->map[SD_LOG2][SD_REAL_DTYPE] = map_log2;
    table->map[SD_LOG10][SD_REAL_DTYPE] = map_log10;
    table->map[SD_TAN][SD_REAL_DTYPE] = map_tan;
    table->map[SD_ARCSIN][SD_REAL_DTYPE] = map_arcsin;
    table->map[SD_ARCCOS][SD_REAL_DTYPE] = map_arccos;
    table->map[SD_ARCTAN2][SD_REAL_DTYPE] = map_arctan2;
    table->map[SD_SINH][SD_REAL_DTYPE] = map_sinh;
    table->map[SD_COSH][SD_REAL_DTYPE] = map_cosh;
    table->map[SD_ERFC][SD_REAL_DTYPE] = map_erfc;
    table->map[SD_LOG_PARTS][SD_REAL_DTYPE] = map_log_parts;
    table->map[SD_POW_PARTS][SD_REAL_DTYPE] = map_pow_parts;
    table->map[SD_POW_SIMPLE][SD_REAL_DTYPE] = map_pow_simple;
    table->map[SD_POW_SCALED][SD_REAL_DTYPE] = map_pow_scaled;
    table->map[SD_POW_SLOPE][SD_REAL_DTYPE] = map_pow_slope;
    table->map[SD_POW_LOG][SD_REAL_DTYPE] = map_pow_log;
}
