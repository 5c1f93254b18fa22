#include "cpu/kernels/integer/arithmetic.h"

SD_INLINE bool is_negative(element a) { return (a < 1) & (a != 0); }
SD_INLINE bool is_minus_one(element a) { return is_negative(a) & (a == (element)-1); }

/* Vector units divide only floats. A float that holds both operands exactly, with bits to spare,
 * cannot round their quotient across a whole number. `b` is neither 0 nor -1. */
SD_INLINE element truncated_quotient(element a, element b) {
    if (sizeof(element) <= sizeof(int16_t)) return (element)(int32_t)((float)a / (float)b);
    if (sizeof(element) == sizeof(int32_t)) return (element)((double)a / (double)b);
    return (element)(a / b);
}

SD_INLINE element floor_div(element a, element b) {
    element divisor = ((b == 0) | is_minus_one(b)) ? 1 : b;
    element quotient = truncated_quotient(a, divisor), remainder = sub(a, mul(quotient, divisor));
    quotient = sub(quotient, (remainder != 0) & (is_negative(remainder) != is_negative(divisor)));
    quotient = is_minus_one(b) ? sub(0, a) : quotient;
    return b == 0 ? 0 : quotient;
}

SD_INLINE element mod(element a, element b) {
    element remainder = sub(a, mul(floor_div(a, b), b));
    return b == 0 ? 0 : remainder;
}

SD_INLINE element negate(element a, element unused) {
    (void)unused;
    return sub(0, a);
}

SD_INLINE element absolute(element a, element unused) {
    return is_negative(a) ? negate(a, unused) : a;
}

SD_INLINE void map(const sd_map_args *args, int last_operand, binary_fn f) {
    element *out = args->out[0];
    const element *a = args->in[0], *b = args->in[last_operand];
    int64_t count = args->count;
    SD_INDEPENDENT
    SD_COMPACT
    for (int64_t i = 0; i < count; i++) out[i] = f(a[i], b[i]);
}

static void map_add(const sd_map_args *args) { map(args, 1, add); }
static void map_sub(const sd_map_args *args) { map(args, 1, sub); }
static void map_mul(const sd_map_args *args) { map(args, 1, mul); }
static void map_maximum(const sd_map_args *args) { map(args, 1, maximum); }
static void map_minimum(const sd_map_args *args) { map(args, 1, minimum); }
static void map_floor_div(const sd_map_args *args) { map(args, 1, floor_div); }
static void map_mod(const sd_map_args *args) { map(args, 1, mod); }
static void map_neg(const sd_map_args *args) { map(args, 0, negate); }
static void map_abs(const sd_map_args *args) { map(args, 0, absolute); }

enum { POW_LANES = 64 };

/* Squares and multiplies in all lanes at once, for as many bits as the largest exponent has. */
static void pow_lanes(element *out, const element *x, const element *y, int64_t count) {
    element base[POW_LANES] = {0}, exponent[POW_LANES] = {0}, result[POW_LANES] = {0};
    element bits = 0;
    SD_COMPACT
    for (int64_t i = 0; i < count; i++) {
        /* Below zero only the parity counts, and only for the bases 1 and -1. */
        bool is_fraction = is_negative(y[i]);
        base[i] = x[i];
        exponent[i] = is_fraction ? (y[i] & 1) : y[i];
        result[i] = !is_fraction | (x[i] == 1) | is_minus_one(x[i]);
        bits |= exponent[i];
    }
    for (; bits; bits >>= 1) {
        for (int i = 0; i < POW_LANES; i++) {
            element product = mul(result[i], base[i]);
            result[i] = exponent[i] & 1 ? product : result[i];
            base[i] = mul(base[i], base[i]);
            exponent[i] >>= 1;
        }
    }
    memcpy(out, result, (size_t)count * sizeof *out);
}

static void map_pow(const sd_map_args *args) {
    for (int64_t i = 0; i < args->count; i += POW_LANES)
        pow_lanes((element *)args->out[0] + i, (const element *)args->in[0] + i,
                  (const element *)args->in[1] + i,
                  args->count - i < POW_LANES ? args->count - i : POW_LANES);
}

SD_ENTRY(sd_enter_arithmetic) {
    table->map[SD_MAXIMUM][ELEMENT_DTYPE] = map_maximum;
    table->map[SD_MINIMUM][ELEMENT_DTYPE] = map_minimum;
    table->map[SD_FLOOR_DIV][ELEMENT_DTYPE] = map_floor_div;
    table->map[SD_MOD][ELEMENT_DTYPE] = map_mod;
    table->map[SD_ABS][ELEMENT_DTYPE] = map_abs;
    table->map[SD_INT_POW][ELEMENT_DTYPE] = map_pow;
    if (IS_SIGNED) return;
    table->map[SD_ADD][ELEMENT_DTYPE] = map_add;
    table->map[SD_SUB][ELEMENT_DTYPE] = map_sub;
    table->map[SD_MUL][ELEMENT_DTYPE] = map_mul;
    table->map[SD_NEG][ELEMENT_DTYPE] = map_neg;
}
