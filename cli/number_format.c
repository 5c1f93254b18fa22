#include "number_format.h"

#include "base/dtype.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NumPy's `precision`: an array shows no more digits after the point. */
enum { MOST_DECIMALS = 8, DOUBLE_DIGITS = 17 };

/* The magnitude digits * 10^exponent. */
typedef struct {
    uint64_t digits;
    int exponent;
} decimal;

static double round_to(surd_dtype dtype, double real) {
    uint64_t element;
    sd_convert(dtype, &element, SURD_F64, &real);
    return sd_to_double(dtype, &element);
}

static decimal rounded(double magnitude, int significant) {
    number_text text;
    snprintf(text.s, sizeof text.s, "%.*e", significant - 1, magnitude);
    decimal d = {0};
    const char *at = text.s;
    for (; *at != 'e'; at++)
        if (*at != '.') d.digits = d.digits * 10 + (uint64_t)(*at - '0');
    d.exponent = (int)strtol(at + 1, NULL, 10) - (significant - 1);
    return d;
}

static bool reads_back(decimal d, surd_dtype dtype, double magnitude) {
    number_text text;
    snprintf(text.s, sizeof text.s, "%" PRIu64 "e%d", d.digits, d.exponent);
    if (dtype == SURD_F32) return strtof(text.s, NULL) == magnitude;
    return round_to(dtype, strtod(text.s, NULL)) == magnitude;
}

static decimal trimmed(decimal d) {
    for (; d.digits && d.digits % 10 == 0; d.digits /= 10) d.exponent++;
    return d;
}

/* The fewest digits that read back as the same number of that dtype. */
static decimal shortest(surd_dtype dtype, double magnitude) {
    for (int significant = 1; significant < DOUBLE_DIGITS; significant++) {
        decimal d = rounded(magnitude, significant);
        if (reads_back(d, dtype, magnitude)) return trimmed(d);
        /* Above a power of two the gap is twice as wide, so the farther neighbour may do. */
        d.digits++;
        if (reads_back(d, dtype, magnitude)) return trimmed(d);
    }
    return rounded(magnitude, DOUBLE_DIGITS);
}

static int digit_count(decimal d) { return snprintf(NULL, 0, "%" PRIu64, d.digits); }

/* A number in parts, as in "-1", "25" and -7 for -1.25e-07. */
typedef struct {
    char whole[24], fraction[24];
    int exponent;
} parts;

/* Puts the point so that the exponent is `exponent`. */
static parts split(decimal d, bool negative, int exponent) {
    parts p = {.whole = {negative ? '-' : '\0'}, .exponent = exponent};
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, d.digits);
    int point = count + d.exponent - exponent;
    char *whole = p.whole + negative, *fraction = p.fraction;
    for (int i = point > 0 ? 0 : point - 1; i < count || i < point; i++)
        *(i < point ? whole++ : fraction++) = i >= 0 && i < count ? digits[i] : '0';
    return p;
}

static parts scientific_parts(decimal d, bool negative) {
    return split(d, negative, d.digits ? d.exponent + digit_count(d) - 1 : 0);
}

/* An element of an array. In scientific notation it has at least `decimals` after the point. */
static parts element_parts(surd_dtype dtype, double real, bool scientific, int decimals) {
    double magnitude = fabs(real);
    decimal d = shortest(dtype, magnitude);
    if (!scientific) {
        int excess = -d.exponent - MOST_DECIMALS;
        if (excess > 0) d = trimmed(rounded(magnitude, digit_count(d) - excess));
        return split(d, signbit(real), 0);
    }
    if (digit_count(d) > MOST_DECIMALS + 1) d = trimmed(rounded(magnitude, MOST_DECIMALS + 1));
    if (digit_count(d) < decimals + 1) d = rounded(magnitude, decimals + 1);
    parts p = real == 0 ? split((decimal){0}, signbit(real), 0) : scientific_parts(d, real < 0);
    if (real == 0) memset(p.fraction, '0', (size_t)decimals);
    return p;
}

/* From here on, not every digit before the point would be significant. */
static double scientific_from(surd_dtype dtype, double for_float64) {
    if (dtype == SURD_F64) return for_float64;
    return dtype == SURD_F32 ? 1e6 : 1e3;
}

static bool needs_scientific(const host_array *array, const int64_t *indices, size_t count) {
    surd_dtype dtype = array->dtype;
    double smallest = INFINITY, largest = 0;
    for (size_t i = 0; i < count; i++) {
        double magnitude = fabs(sd_to_double(dtype, host_element(array, indices[i])));
        if (magnitude == 0 || !isfinite(magnitude)) continue;
        smallest = fmin(smallest, magnitude);
        largest = fmax(largest, magnitude);
    }
    return largest >= scientific_from(dtype, 1e8) || smallest < round_to(dtype, 1e-4) ||
           round_to(dtype, largest / smallest) > 1e3;
}

static int at_least(int most, size_t length) { return (size_t)most < length ? (int)length : most; }

static number_format fit_floats(const host_array *array, const int64_t *indices, size_t count) {
    number_format format = {array->dtype, needs_scientific(array, indices, count), .exponent = 2};
    int whole = 0;
    for (size_t i = 0; i < count; i++) {
        double real = sd_to_double(array->dtype, host_element(array, indices[i]));
        if (!isfinite(real)) {
            format.width = at_least(format.width, strlen(non_finite_text(real)));
            continue;
        }
        parts p = element_parts(array->dtype, real, format.scientific, 0);
        whole = at_least(whole, strlen(p.whole));
        format.decimals = at_least(format.decimals, strlen(p.fraction));
        if (abs(p.exponent) >= 100) format.exponent = 3;
    }
    int finite = whole + 1 + format.decimals + (format.scientific ? 2 + format.exponent : 0);
    if (finite > format.width) format.width = finite;
    return format;
}

number_format number_format_fit(const host_array *array, const int64_t *indices, size_t count) {
    if (sd_is_float(array->dtype)) return fit_floats(array, indices, count);
    number_format format = {array->dtype, .width = array->dtype == SURD_BOOL ? strlen("False") : 0};
    for (size_t i = 0; i < count; i++) {
        number_text text = scalar_text(array->dtype, host_element(array, indices[i]));
        format.width = at_least(format.width, strlen(text.s));
    }
    return format;
}

static number_text join(const parts *p, const char *point, int decimals, int exponent_digits) {
    number_text text;
    int length =
        snprintf(text.s, sizeof text.s, "%s%s%-*s", p->whole, point, decimals, p->fraction);
    if (exponent_digits)
        snprintf(text.s + length, sizeof text.s - (size_t)length, "e%+0*d", exponent_digits + 1,
                 p->exponent);
    return text;
}

number_text number_format_apply(const number_format *format, const void *element) {
    double real = sd_to_double(format->dtype, element);
    number_text bare, padded;
    if (sd_is_float(format->dtype) && isfinite(real)) {
        parts p = element_parts(format->dtype, real, format->scientific, format->decimals);
        bare = join(&p, ".", format->decimals, format->scientific ? format->exponent : 0);
    } else {
        bare = scalar_text(format->dtype, element);
    }
    snprintf(padded.s, sizeof padded.s, "%*s", format->width, bare.s);
    return padded;
}

static number_text float_text(surd_dtype dtype, double real) {
    double magnitude = fabs(real);
    decimal d = shortest(dtype, magnitude);
    if (real != 0 && (magnitude < 1e-4 || magnitude >= scientific_from(dtype, 1e16))) {
        parts p = scientific_parts(d, real < 0);
        return join(&p, p.fraction[0] ? "." : "", 0, 2);
    }
    parts p = split(d, signbit(real), 0);
    return join(&p, p.fraction[0] ? "." : ".0", 0, 0);
}

number_text scalar_text(surd_dtype dtype, const void *element) {
    double real = sd_to_double(dtype, element);
    if (sd_is_float(dtype) && isfinite(real)) return float_text(dtype, real);
    int64_t integer;
    sd_convert(SURD_I64, &integer, dtype, element);
    number_text text;
    if (sd_is_float(dtype))
        snprintf(text.s, sizeof text.s, "%s", non_finite_text(real));
    else if (dtype == SURD_BOOL)
        snprintf(text.s, sizeof text.s, "%s", integer ? "True" : "False");
    else if (dtype == SURD_U64)
        snprintf(text.s, sizeof text.s, "%" PRIu64, (uint64_t)integer);
    else
        snprintf(text.s, sizeof text.s, "%" PRId64, integer);
    return text;
}
