/* The elementwise primitives: all the arithmetic that a back end has to know.
 *
 * Operands and results share one dtype unless a comment says otherwise. 16-bit floats occur only
 * in COPY, CAST and WHERE. "Float" means float32 and float64. */
#ifndef SD_GRAPH_PRIMITIVE_H
#define SD_GRAPH_PRIMITIVE_H

#include <stdbool.h>

enum { SD_MAX_OPERANDS = 4, SD_MAX_RESULTS = 2 };

/* An exponent is simple if it is whole and no larger than this, or is a half, of either sign. */
enum { SD_LARGEST_SIMPLE_POWER = 15 };

typedef enum {
    /* Every dtype. */
    SD_COPY,
    SD_CAST,  /* to any other dtype, but from a 16-bit float only to float32 */
    SD_WHERE, /* (bool, a, b) */

    /* Bools, integers and floats. The comparisons give bool. */
    SD_MAXIMUM,
    SD_MINIMUM,
    SD_LESS,
    SD_LESS_EQUAL,
    SD_EQUAL,
    SD_NOT_EQUAL,

    /* Integers and floats. */
    SD_ADD,
    SD_SUB,
    SD_MUL,
    SD_NEG,
    SD_ABS,
    SD_FLOOR_DIV,
    SD_MOD,

    SD_INT_POW,

    /* Floats. */
    SD_DIV,
    SD_CHAIN_MUL, /* a * b, but 0 instead of NaN if a or b is 0 */
    SD_CHAIN_DIV, /* a / b, but 0 instead of NaN if a is 0 or b is infinite */
    SD_SQRT,
    SD_RSQRT,
    SD_EXP,
    SD_EXPM1,
    SD_LOG,
    SD_LOG1P,
    SD_SIN,
    SD_COS,
    SD_TANH,
    SD_ERF,
    SD_SIGMOID,
    SD_NORMAL_CDF, /* erfc(-x / sqrt(2)) / 2 */
    SD_FLOOR,
    SD_COPYSIGN,
    SD_EXP2,
    SD_LOG2,
    SD_LOG10,
    SD_TAN,
    SD_ARCSIN,
    SD_ARCCOS,
    SD_ARCTAN2,
    SD_SINH,
    SD_COSH,
    SD_ERFC,

    /* pow in stages, so that its value and gradients share one logarithm, taken at the shape of
     * the base. */
    SD_LOG_PARTS,  /* (x) gives (hi, lo): hi is log|x| as a float, and lo what it leaves over */
    SD_POW_PARTS,  /* (x, y, hi, lo) gives z = pow(x, y); an immediate of 1 says y is not simple */
    SD_POW_SIMPLE, /* (x) gives the same z for a simple y, which is half the immediate */
    SD_POW_SCALED, /* (x, y, z, c) gives c * x^(y - m), m >= 1 the immediate; a zero factor wins */
    SD_POW_SLOPE,  /* (x, y, z, w) gives w times the derivative of z by x */
    SD_POW_LOG,    /* (x, w, z, hi) gives w times the derivative of z by y */

    SD_PRIMITIVE_COUNT
} sd_primitive;

typedef struct {
    const char *name;
    int operands, results;
    int cost; /* roughly, in additions */
    bool has_immediate;
} sd_primitive_info;

extern const sd_primitive_info sd_primitives[SD_PRIMITIVE_COUNT];

#endif
