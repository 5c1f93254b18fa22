/* Element types: their kinds, NumPy's promotion, and conversion of single elements. */
#ifndef SD_BASE_DTYPE_H
#define SD_BASE_DTYPE_H

#include <surd/core.h>

enum { SD_DTYPE_COUNT = SURD_F64 + 1 };

static inline bool sd_is_dtype(surd_dtype dtype) { return (unsigned)dtype < SD_DTYPE_COUNT; }
static inline bool sd_is_float(surd_dtype dtype) { return dtype >= SURD_F16; }
static inline bool sd_is_half(surd_dtype dtype) { return dtype == SURD_F16 || dtype == SURD_BF16; }
static inline bool sd_is_signed(surd_dtype dtype) { return dtype >= SURD_I8 && dtype <= SURD_I64; }
static inline bool sd_is_unsigned(surd_dtype dtype) {
    return dtype >= SURD_U8 && dtype <= SURD_U64;
}
static inline bool sd_is_integer(surd_dtype dtype) {
    return sd_is_signed(dtype) || sd_is_unsigned(dtype);
}

surd_dtype sd_promote(surd_dtype a, surd_dtype b);

float sd_f16_to_float(uint16_t bits);
float sd_bf16_to_float(uint16_t bits);
/* These round once, to even. */
uint16_t sd_f16_from_double(double number);
uint16_t sd_bf16_from_double(double number);

/* Converts one element as astype does. Neither pointer needs to be aligned. */
void sd_convert(surd_dtype to, void *destination, surd_dtype from, const void *source);
double sd_to_double(surd_dtype from, const void *source);

#endif
