#include "scalar.h"

/* Bounds in units in the last place: those of the semantics, and one for functions of functions. */
static const double CLOSE = 1.5, ELEMENTARY = 3.5, COMPOSITE = 8;
/* The error of the float64 reference itself, from glibc's manual. */
static const double LIBM = 2;

static bool less(surd_dtype t, number a, number b) {
    if (is_float(t)) return a.real < b.real;
    return is_signed(t) ? (int64_t)a.bits < (int64_t)b.bits : a.bits < b.bits;
}

static bool equal(surd_dtype t, number a, number b) {
    return is_float(t) ? a.real == b.real : a.bits == b.bits;
}

number extreme(surd_dtype t, bool larger, number a, number b) {
    if (is_float(t) && (isnan(a.real) || isnan(b.real))) return exactly(NAN);
    bool a_is_less = less(t, a, b) || (is_float(t) && a.real == b.real && signbit(a.real));
    return a_is_less == larger ? b : a;
}

static bool decide(opcode op, bool a_is_less, bool are_equal, bool b_is_less) {
    switch (op) {
    case OP_LESS: return a_is_less;
    case OP_LESS_EQUAL: return a_is_less || are_equal;
    case OP_GREATER: return b_is_less;
    case OP_GREATER_EQUAL: return b_is_less || are_equal;
    case OP_EQUAL: return are_equal;
    default: return !are_equal;
    }
}

/* Integers. */

static uint64_t integer_pow(surd_dtype t, uint64_t base, uint64_t exponent) {
    if (is_signed(t) && exponent >> 63 && base != 1 && base != UINT64_MAX) return 0;
    uint64_t result = 1;
    for (int bit = 63; bit >= 0; bit--) result *= result * (exponent >> bit & 1 ? base : 1);
    return result;
}

static uint64_t integer_floor_div(surd_dtype t, uint64_t a, uint64_t b) {
    if (b == 0) return 0;
    if (!is_signed(t)) return a / b;
    uint64_t size_a = a >> 63 ? -a : a, size_b = b >> 63 ? -b : b;
    return (a ^ b) >> 63 ? -(size_a / size_b + (size_a % size_b != 0)) : size_a / size_b;
}

static uint64_t integer_op(opcode op, surd_dtype t, uint64_t a, uint64_t b) {
    bool negative = is_signed(t) && a >> 63;
    switch (op) {
    case OP_SQUARE: return a * a;
    case OP_NEG: return -a;
    case OP_ABS: return negative ? -a : a;
    case OP_RELU: return negative ? 0 : a;
    case OP_LOGICAL_NOT: return !a;
    case OP_ADD:
    case OP_LOGICAL_OR: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL:
    case OP_LOGICAL_AND: return a * b;
    case OP_FLOOR_DIV: return integer_floor_div(t, a, b);
    case OP_MOD: return b ? a - b * integer_floor_div(t, a, b) : 0;
    default: return integer_pow(t, a, b);
    }
}

/* Floats. Arithmetic in float64 followed by one rounding is exact for the narrower dtypes, whose
 * precision is less than half of float64's. */

static number within(surd_dtype t, double ulps, double value) {
    return roughly(value, (t == SURD_F64 ? ulps + LIBM : ulps) * spacing(working(t), value));
}

/* A zero that comes from a zero or an infinity is exact, sign and all. */
static number function(surd_dtype t, double ulps, double x, double value) {
    return value == 0 && (x == 0 || isinf(x)) ? exactly(value) : within(t, ulps, value);
}

static double float_mod(double a, double b) {
    double rest = fmod(a, b);
    if (rest == 0) return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static number float_floor_div(surd_dtype t, double a, double b) {
    if (b == 0) return exactly(a / b);
    double rest = fmod(a, b);
    double quotient = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    if (quotient == 0) return exactly(copysign(0, a / b));
    /* Where whole numbers grow sparse, NumPy's own steps round more than once. */
    return fabs(quotient) < 0.125 / roundoff(t) ? exactly(quotient) : within(t, 2, quotient);
}

static number gelu(surd_dtype t, double x) {
    if (x == -INFINITY) return either_zero();
    double value =
        t == SURD_F64 ? (double)(x * erfcl(-x / sqrtl(2)) / 2) : x * erfc(-x / sqrt(2)) / 2;
    number result = function(t, COMPOSITE, x, value);
    /* The distribution function may underflow before the product does. */
    if (result.slack > 0 && x < -1)
        result.slack += ELEMENTARY * spacing(working(t), 0) * fmin(-x, 64);
    return result;
}

/* A step of the chain rule in the working dtype, where a zero factor wins. */
static number chain(surd_dtype t, double result, bool has_zero_factor, double slack) {
    if (has_zero_factor && (isnan(result) || slack > 0)) return either_zero();
    return exactly(round_to(working(t), result));
}

static number chain_mul(surd_dtype t, number a, double b) {
    return chain(t, a.real * b, a.real == 0 || b == 0, a.slack);
}

/* The one-sided limits at a base of +0. */
static double pow_slope_at_zero(bool by_x, double y) {
    if (y < 0) return -INFINITY;
    return !by_x || y == 0 || y > 1 ? 0 : y == 1 ? 1 : INFINITY;
}

/* Infinite operands and -0 are left to the edge cases. */
static number pow_grad_term(opcode op, surd_dtype t, double x, double y, double dz) {
    bool by_x = op == OP_POW_GRAD_X;
    if (dz == 0) return either_zero();
    if (!isfinite(x) || !isfinite(y) || !isfinite(dz) || (x == 0 && signbit(x))) return unknown();
    if (x == 0) return exactly(dz * pow_slope_at_zero(by_x, y));
    if (by_x ? y == 0 : x < 0) return either_zero();
    long double z = pow(x, y);
    if (!isnormal((double)z)) z = powl(x, y); /* slower, but of wider range */
    long double slope = by_x ? y * (z / x) : z * log(x);
    if (isnan(z)) return exactly(NAN);
    /* Only the gradient by y has steps that may leave the range: z, and then dz * z. */
    double largest = facts[working(t)].largest, finest = spacing(working(t), 0);
    if (!by_x && fmaxl(z, fabsl(dz * z)) > largest / 4) return unknown();
    if (fabsl(dz * slope) / 4 > largest) return exactly(copysign(INFINITY, (double)(dz * slope)));
    if (fabsl(dz * slope) > largest / 4) return unknown();
    /* pow, log and three roundings, each up to twice as large relative to another binade. */
    number term = within(t, 2 * COMPOSITE, (double)(dz * slope));
    return roughly(term.real,
                   term.slack + 4 * finest * (by_x ? 1 : (1 + fabs(dz)) * (1 + fabs(log(x)))));
}

static number float_pow(surd_dtype t, double x, double y, bool literal_exponent) {
    if (x == 1 || y == 0) return exactly(1); /* glibc makes an exception of signalling NaNs */
    if (literal_exponent && y == 2) return exactly(x * x);
    if ((literal_exponent && y == 1) || x == 0 || isinf(x) || isinf(y)) return exactly(pow(x, y));
    return within(t, CLOSE, pow(x, y));
}

static number float_op(opcode op, surd_dtype t, double a, double b) {
    switch (op) {
    case OP_SQRT: return exactly(sqrt(a));
    case OP_RECIPROCAL: return exactly(1 / a);
    case OP_SQUARE: return exactly(a * a);
    case OP_NEG: return exactly(-a);
    case OP_ABS: return exactly(fabs(a));
    case OP_RELU: return a == 0 ? either_zero() : exactly(a < 0 ? 0 : a);
    case OP_ADD: return exactly(a + b);
    case OP_SUB: return exactly(a - b);
    case OP_MUL: return exactly(a * b);
    case OP_DIV: return exactly(a / b);
    case OP_MOD: return exactly(float_mod(a, b));
    case OP_FLOOR_DIV: return float_floor_div(t, a, b);
    case OP_RSQRT: return function(t, CLOSE, a, 1 / sqrt(a));
    case OP_EXP: return function(t, CLOSE, a, exp(a));
    case OP_LOG: return function(t, CLOSE, a, log(a));
    case OP_EXPM1: return function(t, ELEMENTARY, a, expm1(a));
    case OP_LOG1P: return function(t, ELEMENTARY, a, log1p(a));
    case OP_SIN: return function(t, ELEMENTARY, a, sin(a));
    case OP_COS: return function(t, ELEMENTARY, a, cos(a));
    case OP_TANH: return function(t, ELEMENTARY, a, tanh(a));
    case OP_ERF: return function(t, ELEMENTARY, a, erf(a));
    case OP_SIGMOID: return function(t, ELEMENTARY, a, exp(fmin(a, 0)) / (1 + exp(-fabs(a))));
    case OP_SOFTPLUS: return function(t, COMPOSITE, a, fmax(a, 0) + log1p(exp(-fabs(a))));
    case OP_GELU: return gelu(t, a);
    case OP_SQRT_GRAD: {
        double twice = round_to(working(t), a + a);
        return chain(t, b / twice, b == 0 || isinf(twice), 0);
    }
    default: /* rsqrt_grad */
        return chain_mul(t, chain_mul(t, chain_mul(t, exactly(b), a), a),
                         round_to(working(t), -0.5 * a));
    }
}

number apply(const program *p, const node *n, const number x[3]) {
    surd_dtype t = n->operand_dtype;
    opcode op = n->op;
    if (op == OP_ASTYPE) return convert(n->dtype, t, x[0]);
    if (op == OP_WHERE) return x[0].bits ? x[1] : x[2];
    if (op == OP_MAXIMUM || op == OP_MINIMUM) return extreme(t, op == OP_MAXIMUM, x[0], x[1]);
    if (ops[op].typing == COMPARES)
        return whole(decide(op, less(t, x[0], x[1]), equal(t, x[0], x[1]), less(t, x[1], x[0])));
    if (!is_float(t)) return whole(wrap_to(t, integer_op(op, t, x[0].bits, x[1].bits)));
    if (is_pow_grad(op)) return pow_grad_term(op, t, x[0].real, x[1].real, x[2].real);
    if (op == OP_POW)
        return float_pow(t, x[0].real, x[1].real, p->nodes[n->in[1]].op == OP_LITERAL);
    return float_op(op, t, x[0].real, x[1].real);
}

/* Inexact operands. */

/* Whether the operator is monotonic, or at least gently curved, in each operand over its range.
 * The corners of those ranges then bound the result. */
static bool corners_suffice(const node *n, const number x[3]) {
    bool spans_zero = false;
    for (int k = 0; k < operand_count(n); k++) {
        if (isinf(x[k].slack)) return false;
        spans_zero |= x[k].slack > 0 && fabs(x[k].real) <= x[k].slack;
    }
    switch (n->op) {
    case OP_EQUAL:
    case OP_NOT_EQUAL: return fabs(x[0].real - x[1].real) > 2 * (x[0].slack + x[1].slack);
    case OP_SIN:
    case OP_COS:
    case OP_GELU: return x[0].slack < 0.25;
    case OP_ASTYPE: return n->dtype != SURD_BOOL || !spans_zero;
    case OP_MOD:
        return !spans_zero &&
               floor((x[0].real - x[0].slack) / (x[1].real + x[1].slack)) ==
                   floor((x[0].real + x[0].slack) / (x[1].real - x[1].slack)) &&
               floor((x[0].real - x[0].slack) / (x[1].real - x[1].slack)) ==
                   floor((x[0].real + x[0].slack) / (x[1].real + x[1].slack));
    case OP_POW:
    case OP_POW_GRAD_X:
    case OP_POW_GRAD_Y: return !spans_zero && (x[0].real > 0 || x[1].slack == 0);
    case OP_RSQRT:
    case OP_RECIPROCAL:
    case OP_DIV:
    case OP_FLOOR_DIV:
    case OP_SQRT_GRAD:
    case OP_RSQRT_GRAD: return !spans_zero;
    default: return true;
    }
}

number apply_inexact(const program *p, const node *n, const number x[3]) {
    if (n->op == OP_WHERE) return x[0].slack > 0 ? unknown() : apply(p, n, x);
    if (!corners_suffice(n, x)) return unknown();
    number moved[3] = {whole(x[0].bits), whole(x[1].bits), whole(x[2].bits)};
    number centre = apply(p, n, moved);
    for (unsigned corner = 0; corner < 1U << operand_count(n); corner++) {
        for (int k = 0; k < operand_count(n); k++)
            if (x[k].slack > 0)
                moved[k].real = x[k].real + (corner >> k & 1 ? x[k].slack : -x[k].slack);
        number y = apply(p, n, moved);
        if (isinf(y.slack)) return unknown();
        if (is_float(n->dtype) && isfinite(y.real) && isfinite(centre.real))
            centre.slack = fmax(centre.slack, fmax(fabs(y.real - centre.real) + y.slack, DBL_MIN));
        else if (!admits(n->dtype, whole(centre.bits), y))
            return unknown();
    }
    return centre;
}
