#include "base/dtype.h"

#include <math.h>
#include <string.h>

typedef union {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
} element;

float sd_bf16_to_float(uint16_t bits) { return (element){.u32 = (uint32_t)bits << 16}.f32; }

float sd_f16_to_float(uint16_t bits) {
    uint32_t sign = (uint32_t)(bits & 0x8000) << 16;
    element magnitude = {.u32 = (uint32_t)(bits & 0x7FFF) << 13};
    if ((bits & 0x7C00) == 0x7C00)
        magnitude.u32 |= 0x7F800000;
    else
        magnitude.f32 *= 0x1p112F; /* the difference of the two biases; exact for denormals too */
    return (element){.u32 = magnitude.u32 | sign}.f32;
}

/* A 16-bit float with `fraction_bits` bits after the point. */
static uint16_t narrow(double number, int fraction_bits) {
    int bias = (1 << (14 - fraction_bits)) - 1;
    unsigned infinity = (unsigned)(2 * bias + 1) << fraction_bits;
    unsigned sign = signbit(number) ? 0x8000 : 0;
    if (isnan(number)) return (uint16_t)(sign | infinity | 1U << (fraction_bits - 1));
    int exponent = (int)((element){.f64 = number}.u64 >> 52 & 0x7FF) - 1023;
    if (exponent > bias) return (uint16_t)(sign | infinity);
    if (exponent < 1 - bias) exponent = 1 - bias;
    /* The leading bit, or a carry out of the fraction, adds itself to the exponent. */
    unsigned units = (unsigned)nearbyint(ldexp(fabs(number), fraction_bits - exponent));
    return (uint16_t)(sign | (((unsigned)(exponent + bias - 1) << fraction_bits) + units));
}

uint16_t sd_f16_from_double(double number) { return narrow(number, 10); }

uint16_t sd_bf16_from_double(double number) { return narrow(number, 7); }

/* Rounds to odd, so that a later rounding to float32 or narrower is the only one that counts. */
static double sticky_double(uint64_t magnitude) {
    if (magnitude >> 53) magnitude = (magnitude & ~0x7FFULL) | (magnitude & 0x7FF ? 0x800 : 0);
    return (double)magnitude;
}

static element from_real(surd_dtype to, double number) {
    switch (to) {
    case SURD_F16: return (element){.u16 = sd_f16_from_double(number)};
    case SURD_BF16: return (element){.u16 = sd_bf16_from_double(number)};
    case SURD_F32: return (element){.f32 = (float)number};
    default: return (element){.f64 = number};
    }
}

static element from_integer(surd_dtype to, uint64_t bits, bool negative) {
    if (sd_is_float(to)) {
        uint64_t magnitude = negative ? -bits : bits;
        double number = to == SURD_F64 ? (double)magnitude : sticky_double(magnitude);
        return from_real(to, negative ? -number : number);
    }
    switch (surd_dtype_size(to)) {
    case 1: return (element){.u8 = to == SURD_BOOL ? bits != 0 : (uint8_t)bits};
    case 2: return (element){.u16 = (uint16_t)bits};
    case 4: return (element){.u32 = (uint32_t)bits};
    default: return (element){.u64 = bits};
    }
}

static element from_float(surd_dtype to, double number) {
    if (sd_is_float(to)) return from_real(to, number);
    if (to == SURD_BOOL) return (element){.u8 = number != 0};
    int value_bits = 8 * (int)surd_dtype_size(to) - sd_is_signed(to);
    uint64_t largest = UINT64_MAX >> (64 - value_bits), bits = 0;
    double limit = ldexp(1, value_bits);
    if (number >= limit)
        bits = largest;
    else if (number > 0)
        bits = (uint64_t)number;
    else if (number < 0 && sd_is_signed(to))
        bits = number <= -limit ? ~largest : (uint64_t)(int64_t)number;
    return from_integer(to, bits, false);
}

static element from_element(surd_dtype to, surd_dtype from, element in) {
    switch (from) {
    case SURD_BOOL: return from_integer(to, in.u8 != 0, false);
    case SURD_I8: return from_integer(to, (uint64_t)in.i8, in.i8 < 0);
    case SURD_I16: return from_integer(to, (uint64_t)in.i16, in.i16 < 0);
    case SURD_I32: return from_integer(to, (uint64_t)in.i32, in.i32 < 0);
    case SURD_I64: return from_integer(to, in.u64, in.i64 < 0);
    case SURD_U8: return from_integer(to, in.u8, false);
    case SURD_U16: return from_integer(to, in.u16, false);
    case SURD_U32: return from_integer(to, in.u32, false);
    case SURD_U64: return from_integer(to, in.u64, false);
    case SURD_F16: return from_float(to, sd_f16_to_float(in.u16));
    case SURD_BF16: return from_float(to, sd_bf16_to_float(in.u16));
    case SURD_F32: return from_float(to, in.f32);
    default: return from_float(to, in.f64);
    }
}

void sd_convert(surd_dtype to, void *destination, surd_dtype from, const void *source) {
    element in = {.u64 = 0};
    memcpy(&in, source, surd_dtype_size(from));
    element out = from_element(to, from, in);
    memcpy(destination, &out, surd_dtype_size(to));
}

double sd_to_double(surd_dtype from, const void *source) {
    double number;
    sd_convert(SURD_F64, &number, from, source);
    return number;
}
