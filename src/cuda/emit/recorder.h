/* The vocabulary of plan/math/, with each step's meaning in CUDA C. Included once for each type. */
#ifndef SD_CUDA_EMIT_RECORDER_H
#define SD_CUDA_EMIT_RECORDER_H

#include "cuda/emit/function.h"
#include "plan/math/recording.h"

#include <string.h>

#if defined(SD_TYPE_F32)
enum { TABLE_ROWS = 8 };
#define CARRIED "((#0 & 0x7fffffffu) + 0x400000u)"
#define FRACTION "as_real((" CARRIED " & 0x7fffffu) + 0x3f400000u)"
#define EXPONENT "as_real(" CARRIED " >> 23 | 0x4b000000u) - 8388735.0f"
#define NOT_NORMAL "(#0 & 0x7fffffffu) - 0x800000u >= 0x7f000000u"
#else
enum { TABLE_ROWS = 16 };
#define CARRIED "((#0 & ~0ull >> 1) + (1ull << 51))"
#define FRACTION "as_real((" CARRIED " & ~0ull >> 12) + (0x3fe8ull << 48))"
#define EXPONENT "as_real(" CARRIED " >> 52 | 0x433ull << 52) - 4503599627371519.0"
#define NOT_NORMAL "(u32)(#0 >> 52 & 0x7ff) - 1 >= 0x7fe"
#endif

typedef sd_recorded vs, vs_mask;

#define VALUE(form, ...) sd_record(form, false, (const vs[]){__VA_ARGS__})
#define MASK(form, ...) sd_record(form, true, (const vs[]){__VA_ARGS__})

SD_INLINE vs vs_const_bits(real_bits bits) { return sd_record_constant(bits); }
SD_INLINE vs vs_const(real number) {
    real_bits bits;
    memcpy(&bits, &number, sizeof bits);
    return vs_const_bits(bits);
}
SD_INLINE vs vs_lookup(const real *table, int width, int column, vs key) {
    return sd_record_lookup(table, TABLE_ROWS, width, column, key);
}

#define vs_add(a, b) VALUE("$0 + $1", a, b)
#define vs_sub(a, b) VALUE("$0 - $1", a, b)
#define vs_mul(a, b) VALUE("$0 * $1", a, b)
#define vs_div(a, b) VALUE("$0 / $1", a, b)
#define vs_sqrt(a) VALUE("op_sqrt($0)", a)
#define vs_floor(a) VALUE("round_down($0)", a)
#define vs_fma(a, b, c) VALUE("multiply_add($0, $1, $2)", a, b, c)
#define vs_fms(a, b, c) VALUE("multiply_add($0, $1, -$2)", a, b, c)
#define vs_fnma(a, b, c) VALUE("multiply_add(-$0, $1, $2)", a, b, c)
#define vs_at_most(a, limit) VALUE("$1 < $0 ? $1 : $0", a, limit)
#define vs_at_least(a, limit) VALUE("$0 < $1 ? $1 : $0", a, limit)
#define vs_fraction(a) VALUE(FRACTION, a)
#define vs_exponent(a) VALUE(EXPONENT, a)

#define vs_and(a, b) VALUE("as_real(#0 & #1)", a, b)
#define vs_or(a, b) VALUE("as_real(#0 | #1)", a, b)
#define vs_xor(a, b) VALUE("as_real(#0 ^ #1)", a, b)
#define vs_add_bits(a, b) VALUE("as_real(#0 + #1)", a, b)
#define vs_sub_bits(a, b) VALUE("as_real(#0 - #1)", a, b)
#define vs_shift_left(a, n) VALUE(sd_phrase_of("as_real(#0 << %d)", n).s, a)
#define vs_shift_right(a, n) VALUE(sd_phrase_of("as_real(#0 >> %d)", n).s, a)

#define vs_lt(a, b) MASK("$0 < $1", a, b)
#define vs_eq(a, b) MASK("$0 == $1", a, b)
#define vs_not_le(a, b) MASK("!($0 <= $1)", a, b)
#define vs_ne(a, b) MASK("$0 != $1", a, b)
#define vs_not_normal(a) MASK(NOT_NORMAL, a)
#define vs_both(a, b) MASK("$0 & $1", a, b)
#define vs_either(a, b) MASK("$0 | $1", a, b)
#define vs_select(mask, a, b) VALUE("$0 ? $1 : $2", mask, a, b)

#define SD_WHEN_ANY(mask)                                                                          \
    for (bool open_##mask = sd_record_when(mask); open_##mask; open_##mask = false, sd_record_end())
#define vs_patch sd_record_patch
/* A thread is one lane, so inside the block the mask is true. */
#define vs_libm_sin(mask, a) VALUE("(real)sin((double)$0)", a)
#define vs_libm_cos(mask, a) VALUE("(real)cos((double)$0)", a)
#define vs_libm_fmod(mask, a, b) VALUE("(real)fmod((double)$0, (double)$1)", a, b)

#include "plan/math/elementary.h"

#endif
