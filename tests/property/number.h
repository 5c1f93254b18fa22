/* Single elements: dtypes, promotion, rounding and storage, written apart from the library's. */
#ifndef TESTS_PROPERTY_NUMBER_H
#define TESTS_PROPERTY_NUMBER_H

#include <float.h>
#include <math.h>
#include <surd/core.h>

enum { DTYPES = SURD_F64 + 1 };

typedef struct {
    union {
        double real;   /* for floats */
        uint64_t bits; /* for the others, extended by their sign */
    };
    /* How far the true element may lie from this one, before it is rounded to its dtype. 0 means
     * the same bits, and infinity that nothing is known. */
    double slack;
} number;

static inline number exactly(double real) { return (number){.real = real}; }
static inline number whole(uint64_t bits) { return (number){.bits = bits}; }
static inline number unknown(void) { return (number){.slack = INFINITY}; }
static inline number either_zero(void) { return (number){.real = 0, .slack = DBL_MIN}; }
static inline number roughly(double real, double slack) {
    if (!isfinite(real)) return exactly(real);
    return isfinite(slack) ? (number){.real = real, .slack = slack} : unknown();
}

typedef struct {
    const char *name;
    char kind; /* NumPy's: b, i, u or f */
    int bytes;
    /* Floats only: significant bits, the exponent of the smallest step, and the largest value. */
    int precision, finest;
    double largest;
} dtype_facts;

extern const dtype_facts facts[DTYPES];

static inline bool is_float(surd_dtype t) { return facts[t].kind == 'f'; }
static inline bool is_signed(surd_dtype t) { return facts[t].kind == 'i'; }
/* The dtype that arithmetic on a float is done in, and the relative error of one rounding there. */
static inline surd_dtype working(surd_dtype t) { return t == SURD_F64 ? SURD_F64 : SURD_F32; }
static inline double roundoff(surd_dtype t) { return t == SURD_F64 ? 0x1p-53 : 0x1p-24; }

surd_dtype promote(surd_dtype a, surd_dtype b);
/* The smallest float that NumPy thinks can hold the dtype. */
surd_dtype float_for(surd_dtype t);

/* The gap between neighbours of a float dtype, near x. */
double spacing(surd_dtype t, double x);
double round_to(surd_dtype t, double x);
uint64_t wrap_to(surd_dtype t, uint64_t bits);
number lowest(surd_dtype t);
number highest(surd_dtype t);
/* As astype does. The slack is kept. */
number convert(surd_dtype to, surd_dtype from, number x);

number load(surd_dtype t, const void *address);
void store(surd_dtype t, void *address, number x);

/* Whether `got`, an element of the dtype, is one that `want` allows. Any NaN is as good as any. */
bool admits(surd_dtype t, number want, number got);

#endif
