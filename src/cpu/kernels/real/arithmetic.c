/* The float primitives that are one instruction, or nearly. */
#include "cpu/kernels/entries.h"
#include "cpu/kernels/real/map.h"

#include <math.h>

/* These two differ from IEEE only where it gives NaN, which is rare, so that is a branch. */
SD_INLINE vr chain_mul(vr a, vr b) {
    vr product = vr_mul(a, b), zero = vr_zero();
    vr_mask is_nan = vr_is_nan(product);
    if (!vr_mask_any(is_nan)) return product;
    return vr_select(vr_mask_and(is_nan, vr_mask_or(vr_eq(a, zero), vr_eq(b, zero))), zero,
                     product);
}

SD_INLINE vr chain_div(vr a, vr b) {
    vr quotient = vr_div(a, b), zero = vr_zero();
    vr_mask is_nan = vr_is_nan(quotient);
    if (!vr_mask_any(is_nan)) return quotient;
    vr_mask vanishes = vr_mask_or(vr_eq(a, zero), vr_eq(vr_abs(b), vr_splat(INFINITY)));
    return vr_select(vr_mask_and(is_nan, vanishes), zero, quotient);
}

static void map_neg(const sd_map_args *args) { sd_map_unary(args, vr_neg); }
static void map_abs(const sd_map_args *args) { sd_map_unary(args, vr_abs); }
static void map_sqrt(const sd_map_args *args) { sd_map_unary(args, vr_sqrt); }

/* A binary primitive in its three forms: no operand uniform, the left one, the right one. */
#define BINARY(name, f)                                                                            \
    static void name(const sd_map_args *args) { sd_map_binary_with(args, f, -1); }                 \
    static void name##_left(const sd_map_args *args) { sd_map_binary_with(args, f, 0); }           \
    static void name##_right(const sd_map_args *args) { sd_map_binary_with(args, f, 1); }

BINARY(map_add, vr_add)
BINARY(map_sub, vr_sub)
BINARY(map_mul, vr_mul)
BINARY(map_div, vr_div)
BINARY(map_chain_mul, chain_mul)
BINARY(map_chain_div, chain_div)
BINARY(map_maximum, vr_maximum)
BINARY(map_minimum, vr_minimum)

SD_ENTRY(sd_enter_arithmetic) {
    table->map[SD_NEG][SD_REAL_DTYPE] = map_neg;
    table->map[SD_ABS][SD_REAL_DTYPE] = map_abs;
    table->map[SD_SQRT][SD_REAL_DTYPE] = map_sqrt;
    SD_ENTER_BINARY(table, SD_ADD, SD_REAL_DTYPE, map_add);
    SD_ENTER_BINARY(table, SD_SUB, SD_REAL_DTYPE, map_sub);
    SD_ENTER_BINARY(table, SD_MUL, SD_REAL_DTYPE, map_mul);
    SD_ENTER_BINARY(table, SD_DIV, SD_REAL_DTYPE, map_div);
    SD_ENTER_BINARY(table, SD_CHAIN_MUL, SD_REAL_DTYPE, map_chain_mul);
    SD_ENTER_BINARY(table, SD_CHAIN_DIV, SD_REAL_DTYPE, map_chain_div);
    SD_ENTER_BINARY(table, SD_MAXIMUM, SD_REAL_DTYPE, map_maximum);
    SD_ENTER_BINARY(table, SD_MINIMUM, SD_REAL_DTYPE, map_minimum);
}
