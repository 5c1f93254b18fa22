#include "io/csv/cell.h"

#include "base/memory.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MINUS_SIGN "\xE2\x88\x92"
#define LARGEST_EXACT_DOUBLE (UINT64_C(1) << 53)

bool sd_cell_is(sd_cell cell, const char *word) {
    for (; cell.start < cell.end && *word; cell.start++, word++)
        if (sd_lower(*cell.start) != *word) return false;
    return cell.start == cell.end && !*word;
}

static inline bool take(sd_cell *rest, const char *text) {
    size_t length = strlen(text);
    if ((size_t)(rest->end - rest->start) < length || memcmp(rest->start, text, length) != 0)
        return false;
    rest->start += length;
    return true;
}

/* Returns whether it is a minus. */
static inline bool take_sign(sd_cell *rest) {
    char c = rest->start < rest->end ? *rest->start : '\0';
    if (c == MINUS_SIGN[0]) return take(rest, MINUS_SIGN);
    rest->start += c == '-' || c == '+';
    return c == '-';
}

/* Takes eight digits in one step, by adding up neighbours within a word. */
static inline bool take_eight_digits(const char **at, const char *end, uint64_t *digits) {
    const uint64_t ones = UINT64_C(0x0101010101010101), room = UINT64_C(100000000000);
    uint64_t word;
    if (end - *at < 8 || *digits >= room) return false;
    memcpy(&word, *at, sizeof word);
    word ^= ones * '0';
    if ((word | (word + ones * (0x80 - 10))) & ones * 0x80) return false;
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00FF00FF00FF00FF);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000FFFF0000FFFF);
    *digits = *digits * 100000000 + (uint32_t)(word * 10000 + (word >> 32));
    *at += sizeof word;
    return true;
}

/* Returns how many there were. */
static inline int64_t take_digits(sd_cell *rest, sd_numeral *numeral) {
    const uint64_t room = UINT64_C(1000000000000000000);
    const char *at = rest->start, *first = at;
    uint64_t digits = numeral->digits;
    while (take_eight_digits(&at, rest->end, &digits)) continue;
    for (; at < rest->end && sd_is_digit(*at) && digits < room; at++)
        digits = digits * 10 + (uint64_t)(*at - '0');
    for (; at < rest->end && sd_is_digit(*at); at++) {
        numeral->exponent++;
        numeral->is_long |= *at != '0';
    }
    numeral->digits = digits;
    rest->start = at;
    return at - first;
}

/* Typographers' spaces and apostrophes count as the plain ones. */
static inline char take_mark(sd_cell *rest) {
    if (rest->start == rest->end) return 0;
    char c = *rest->start;
    if (c == '.' || c == ',' || c == ' ' || c == '\'') return *rest->start++;
    if ((unsigned char)c < 0x80) return 0;
    if (take(rest, "\xC2\xA0") || take(rest, "\xE2\x80\xAF") || take(rest, "\xE2\x80\x89") ||
        take(rest, "\xA0"))
        return ' ';
    return take(rest, "\xE2\x80\x99") ? '\'' : 0;
}

/* Fortran writes D for E. */
static bool take_exponent(sd_cell *rest, sd_numeral *numeral) {
    const int64_t beyond_any_cell = INT64_C(1) << 50;
    char letter = sd_lower(*rest->start++);
    if (letter != 'e' && letter != 'd') return false;
    bool is_negative = take_sign(rest);
    const char *first = rest->start;
    int64_t exponent = 0;
    for (; rest->start < rest->end && sd_is_digit(*rest->start); rest->start++)
        if (exponent < beyond_any_cell) exponent = exponent * 10 + (*rest->start - '0');
    numeral->exponent += is_negative ? -exponent : exponent;
    numeral->is_doubtful = false;
    return rest->start > first && rest->start == rest->end;
}

static bool scan_digits(sd_cell rest, sd_numeral *numeral) {
    const char *first = rest.start;
    int64_t leading = take_digits(&rest, numeral), fraction = 0;
    bool may_be_grouped = leading >= 1 && leading <= 3 && *first != '0';
    for (char mark = take_mark(&rest), next; mark; mark = next) {
        int64_t count = take_digits(&rest, numeral);
        next = take_mark(&rest);
        if (!next && mark != numeral->grouping && (mark == '.' || mark == ',')) {
            numeral->decimal = mark;
            fraction = count;
        } else if (may_be_grouped && count == 3 &&
                   (!numeral->grouping || numeral->grouping == mark)) {
            numeral->grouping = mark;
        } else {
            return false;
        }
    }
    if (fraction == 0 && (leading == 0 || numeral->decimal == ',')) return false;
    numeral->exponent -= fraction;
    numeral->is_doubtful = may_be_grouped && fraction == 3 && !numeral->grouping;
    return rest.start == rest.end || take_exponent(&rest, numeral);
}

static sd_cell_kind scan_word(sd_cell cell, sd_cell after_sign, sd_numeral *numeral) {
    static const char *const missing[] = {
        "",  "na", "n/a", "n.a.", "#n/a", "<na>",         "null",        "none",
        "?", ".",  "-",   "--",   "---",  "\xE2\x80\x93", "\xE2\x80\x94"};
    *numeral = (sd_numeral){.is_negative = numeral->is_negative};
    for (size_t i = 0; i < SD_COUNT(missing); i++)
        if (sd_cell_is(cell, missing[i])) return SD_CELL_MISSING;
    if (sd_cell_is(after_sign, "nan")) return SD_CELL_MISSING;
    numeral->is_infinite = sd_cell_is(after_sign, "inf") || sd_cell_is(after_sign, "infinity");
    numeral->digits = sd_cell_is(cell, "true");
    bool is_number = numeral->is_infinite || numeral->digits || sd_cell_is(cell, "false");
    return is_number ? SD_CELL_NUMBER : SD_CELL_TEXT;
}

sd_cell_kind sd_cell_scan(sd_cell cell, sd_numeral *numeral) {
    sd_cell rest = cell;
    *numeral = (sd_numeral){.is_negative = take_sign(&rest)};
    return scan_digits(rest, numeral) ? SD_CELL_NUMBER : scan_word(cell, rest, numeral);
}

/* strtod rounds rightly, and is given no decimal mark for a locale to differ on. */
static double round_slowly(const sd_numeral *numeral, sd_cell cell) {
    enum { HELD_DIGITS = 19, DECIDING_DIGITS = 800 };
    char text[DECIDING_DIGITS + 32];
    int length = snprintf(text, sizeof text, "%" PRIu64, numeral->digits), seen = 0;
    int64_t exponent = numeral->exponent;
    for (const char *at = cell.start; numeral->is_long && at < cell.end; at++) {
        if (sd_lower(*at) == 'e' || sd_lower(*at) == 'd') break;
        if (!sd_is_digit(*at) || (seen == 0 && *at == '0')) continue;
        if (seen < HELD_DIGITS) {
            seen++;
        } else if (length < DECIDING_DIGITS) {
            text[length++] = *at;
            exponent--;
        } else if (*at != '0') {
            text[length - 1] = '1';
        }
    }
    snprintf(text + length, sizeof text - (size_t)length, "e%" PRId64, exponent);
    return strtod(text, NULL);
}

/* One operation on two exact numbers rounds once. Through a long double it rounds twice, which
 * matters only if the first result lies just halfway between two doubles. */
static double magnitude_of(const sd_numeral *numeral, sd_cell cell) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    enum { EXACT_POWER = 22, EXACT_LONG_POWER = 27 };
    int64_t power = llabs(numeral->exponent);
    bool divides = numeral->exponent < 0;
    if (numeral->is_infinite) return INFINITY;
    if (numeral->digits <= LARGEST_EXACT_DOUBLE && power <= EXACT_POWER)
        return divides ? (double)numeral->digits / powers[power]
                       : (double)numeral->digits * powers[power];
    if (LDBL_MANT_DIG < 64 || numeral->is_long || power > EXACT_LONG_POWER)
        return round_slowly(numeral, cell);
    long double scale = (long double)powers[power / 2] * powers[power - power / 2];
    long double near = divides ? numeral->digits / scale : numeral->digits * scale;
    double rounded = (double)near;
    long double mirrored = near + (near - rounded);
    bool is_halfway = near != rounded && (double)mirrored == mirrored;
    return is_halfway ? round_slowly(numeral, cell) : rounded;
}

double sd_numeral_real(const sd_numeral *numeral, sd_cell cell) {
    double magnitude = magnitude_of(numeral, cell);
    return numeral->is_negative ? -magnitude : magnitude;
}

bool sd_numeral_whole(const sd_numeral *numeral, sd_cell cell, int64_t *whole) {
    uint64_t magnitude = numeral->digits;
    if (numeral->exponent != 0 || numeral->is_infinite) {
        double real = magnitude_of(numeral, cell);
        if (real > (double)LARGEST_EXACT_DOUBLE || real != (double)(int64_t)real) return false;
        magnitude = (uint64_t)real;
    }
    /* This also refuses -0. */
    if (magnitude - numeral->is_negative > INT64_MAX) return false;
    *whole = numeral->is_negative ? -(int64_t)(magnitude - 1) - 1 : (int64_t)magnitude;
    return true;
}
