#include "number.h"

const dtype_facts facts[DTYPES] = {
    [SURD_BOOL] = {"bool", 'b', 1, 0, 0, 0},
    [SURD_I8] = {"int8", 'i', 1, 0, 0, 0},
    [SURD_I16] = {"int16", 'i', 2, 0, 0, 0},
    [SURD_I32] = {"int32", 'i', 4, 0, 0, 0},
    [SURD_I64] = {"int64", 'i', 8, 0, 0, 0},
    [SURD_U8] = {"uint8", 'u', 1, 0, 0, 0},
    [SURD_U16] = {"uint16", 'u', 2, 0, 0, 0},
    [SURD_U32] = {"uint32", 'u', 4, 0, 0, 0},
    [SURD_U64] = {"uint64", 'u', 8, 0, 0, 0},
    [SURD_F16] = {"float16", 'f', 2, 11, -24, 65504},
    [SURD_BF16] = {"bfloat16", 'f', 2, 8, -133, 0x1.fep127},
    [SURD_F32] = {"float32", 'f', 4, 24, -149, FLT_MAX},
    [SURD_F64] = {"float64", 'f', 8, 53, -1074, DBL_MAX},
};

/* NumPy's "safe" casts. */
static bool holds(surd_dtype wide, surd_dtype narrow) {
    if (wide == narrow || narrow == SURD_BOOL || wide == SURD_F64) return true;
    if (facts[wide].bytes <= facts[narrow].bytes) return false;
    return is_float(wide) || facts[wide].kind == facts[narrow].kind ||
           (is_signed(wide) && !is_float(narrow));
}

surd_dtype promote(surd_dtype a, surd_dtype b) {
    if (holds(a, b)) return a;
    if (holds(b, a)) return b;
    static const surd_dtype rising[] = {SURD_I16, SURD_I32, SURD_I64, SURD_F32};
    for (int i = 0; i < 4; i++)
        if (holds(rising[i], a) && holds(rising[i], b)) return rising[i];
    return SURD_F64;
}

surd_dtype float_for(surd_dtype t) { return is_float(t) ? t : promote(t, SURD_F16); }

double spacing(surd_dtype t, double x) {
    int exponent = x == 0 || !isfinite(x) ? facts[t].finest : ilogb(x) + 1 - facts[t].precision;
    return ldexp(1, exponent > facts[t].finest ? exponent : facts[t].finest);
}

double round_to(surd_dtype t, double x) {
    if (t == SURD_F64 || !isfinite(x)) return x;
    if (t == SURD_F32) return (float)x;
    double step = spacing(t, x), rounded = rint(x / step) * step;
    return fabs(rounded) > facts[t].largest ? copysign(INFINITY, x) : rounded;
}

uint64_t wrap_to(surd_dtype t, uint64_t bits) {
    if (t == SURD_BOOL) return bits != 0;
    uint64_t top = UINT64_C(1) << (8 * facts[t].bytes - 1), mask = top | (top - 1);
    return is_signed(t) && (bits & top) ? bits | ~mask : bits & mask;
}

number lowest(surd_dtype t) {
    if (is_float(t)) return exactly(-INFINITY);
    return whole(is_signed(t) ? UINT64_MAX << (8 * facts[t].bytes - 1) : 0);
}

number highest(surd_dtype t) {
    return is_float(t) ? exactly(INFINITY) : whole(wrap_to(t, ~lowest(t).bits));
}

static double integer_to_float(surd_dtype to, surd_dtype from, uint64_t bits) {
    bool negative = is_signed(from) && bits >> 63;
    uint64_t size = negative ? -bits : bits;
    /* Bits that a double would round away become one sticky bit, so there is one rounding. */
    if (to != SURD_F64 && size >> 53 && (size & 0x7ff)) size = (size & ~UINT64_C(0x7ff)) | 0x800;
    return round_to(to, negative ? -(double)size : (double)size);
}

static uint64_t float_to_integer(surd_dtype to, double x) {
    if (to == SURD_BOOL) return x != 0;
    if (isnan(x)) return 0;
    if (x <= integer_to_float(SURD_F64, to, lowest(to).bits)) return lowest(to).bits;
    if (x >= integer_to_float(SURD_F64, to, highest(to).bits)) return highest(to).bits;
    return x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x;
}

number convert(surd_dtype to, surd_dtype from, number x) {
    if (to == from) return x;
    if (is_float(to))
        x.real = is_float(from) ? round_to(to, x.real) : integer_to_float(to, from, x.bits);
    else
        x.bits = is_float(from) ? float_to_integer(to, x.real) : wrap_to(to, x.bits);
    return x;
}

static double half_to_double(unsigned bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static unsigned double_to_half(double x) {
    unsigned sign = signbit(x) ? 0x8000 : 0;
    if (!isfinite(x)) return sign | (isnan(x) ? 0x7e00 : 0x7c00);
    double step = spacing(SURD_F16, x);
    return sign | ((unsigned)(ilogb(step) + 24) * 1024 + (unsigned)(fabs(x) / step));
}

typedef union {
    uint32_t bits;
    float real;
} single;

number load(surd_dtype t, const void *address) {
    uint64_t bits;
    switch (facts[t].bytes) {
    case 1: bits = *(const uint8_t *)address; break;
    case 2: bits = *(const uint16_t *)address; break;
    case 4: bits = *(const uint32_t *)address; break;
    default: bits = *(const uint64_t *)address;
    }
    switch (t) {
    case SURD_F16: return exactly(half_to_double((unsigned)bits));
    case SURD_BF16: return exactly((single){(uint32_t)bits << 16}.real);
    case SURD_F32: return exactly((single){(uint32_t)bits}.real);
    case SURD_BOOL: /* kept as it is, so that a byte other than 0 and 1 shows */
    case SURD_F64: return whole(bits);
    default: return whole(wrap_to(t, bits));
    }
}

void store(surd_dtype t, void *address, number x) {
    uint64_t bits = x.bits;
    if (t == SURD_F16) bits = double_to_half(x.real);
    if (t == SURD_BF16) bits = (single){.real = (float)x.real}.bits >> 16;
    if (t == SURD_F32) bits = (single){.real = (float)x.real}.bits;
    switch (facts[t].bytes) {
    case 1: *(uint8_t *)address = (uint8_t)bits; break;
    case 2: *(uint16_t *)address = (uint16_t)bits; break;
    case 4: *(uint32_t *)address = (uint32_t)bits; break;
    default: *(uint64_t *)address = bits;
    }
}

bool admits(surd_dtype t, number want, number got) {
    if (isinf(want.slack) || want.bits == got.bits) return true;
    if (!is_float(t)) return false;
    if (isnan(want.real)) return isnan(got.real);
    if (want.slack == 0) return exactly(round_to(t, want.real)).bits == got.bits;
    return round_to(t, want.real - want.slack) <= got.real &&
           got.real <= round_to(t, want.real + want.slack);
}
