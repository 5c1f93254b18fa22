#include "text/object.h"

#include "base/error.h"

#include <math.h>

/* Longer symbols come first, since the lexer takes the first that matches. */
const sd_operator_info sd_operators[SD_OPERATOR_COUNT] = {
    [SD_OPERATOR_POW] = {"**", "pow", 0},
    [SD_OPERATOR_FLOOR_DIV] = {"//", "floor_div", 5},
    [SD_OPERATOR_LESS_EQUAL] = {"<=", "less_equal", SD_COMPARISON},
    [SD_OPERATOR_GREATER_EQUAL] = {">=", "greater_equal", SD_COMPARISON},
    [SD_OPERATOR_EQUAL] = {"==", "equal", SD_COMPARISON},
    [SD_OPERATOR_NOT_EQUAL] = {"!=", "not_equal", SD_COMPARISON},
    [SD_OPERATOR_LESS] = {"<", "less", SD_COMPARISON},
    [SD_OPERATOR_GREATER] = {">", "greater", SD_COMPARISON},
    [SD_OPERATOR_OR] = {"|", "or", 2},
    [SD_OPERATOR_AND] = {"&", "and", 3},
    [SD_OPERATOR_ADD] = {"+", "add", 4},
    [SD_OPERATOR_SUB] = {"-", "sub", 4},
    [SD_OPERATOR_MUL] = {"*", "mul", 5},
    [SD_OPERATOR_DIV] = {"/", "div", 5},
    [SD_OPERATOR_MOD] = {"%", "mod", 5},
    [SD_OPERATOR_MATMUL] = {"@", "matmul", 5},
    [SD_OPERATOR_INVERT] = {"~", "invert", 0},
};

const char *sd_object_kind_name(const sd_object *object) {
    switch (object->kind) {
    case SD_OBJECT_NONE: return "None";
    case SD_OBJECT_BOOL: return "a bool";
    case SD_OBJECT_INT: return "an integer";
    case SD_OBJECT_FLOAT: return "a float";
    case SD_OBJECT_TEXT: return "a string";
    case SD_OBJECT_DTYPE: return "a dtype";
    case SD_OBJECT_ELLIPSIS: return "'...'";
    case SD_OBJECT_TUPLE: return "a tuple";
    case SD_OBJECT_LIST: return "a list";
    case SD_OBJECT_SLICE: return "a slice";
    case SD_OBJECT_TENSOR: return "a tensor";
    case SD_OBJECT_NUMPY: return "a module";
    case SD_OBJECT_UNSET:
    case SD_OBJECT_MISSING: return "an unknown value";
    default: return "a function";
    }
}

static sd_integer magnitude(sd_integer a) { return a < 0 ? -a : a; }

/* Saturates at SD_INTEGER_LIMIT, which the caller refuses. */
static sd_integer multiply(sd_integer a, sd_integer b) {
    return b != 0 && magnitude(a) > SD_INTEGER_LIMIT / magnitude(b) ? SD_INTEGER_LIMIT : a * b;
}

static sd_integer power(sd_integer base, sd_integer exponent) {
    sd_integer result = 1;
    for (; exponent > 0; exponent /= 2, base = multiply(base, base))
        if (exponent % 2) result = multiply(result, base);
    return result;
}

static surd_status integer_arithmetic(sd_operator op, sd_integer a, sd_integer b,
                                      sd_object *result) {
    sd_integer c;
    switch (op) {
    case SD_OPERATOR_ADD: c = a + b; break;
    case SD_OPERATOR_SUB: c = a - b; break;
    case SD_OPERATOR_MUL: c = multiply(a, b); break;
    case SD_OPERATOR_POW: c = power(a, b); break;
    case SD_OPERATOR_AND: c = a & b; break;
    case SD_OPERATOR_OR: c = a | b; break;
    default:
        if (b == 0) return sd_fail(SURD_E_ARGUMENT, "integer division by zero");
        c = a / b - (a % b != 0 && (a < 0) != (b < 0));
        if (op == SD_OPERATOR_MOD) c = a - c * b;
    }
    if (magnitude(c) >= SD_INTEGER_LIMIT)
        return sd_fail(SURD_E_LIMIT, "this integer is too large; write a float, as in 10.0**40");
    *result = sd_int_object(c);
    return SURD_OK;
}

static double floor_mod(double a, double b) {
    double rest = fmod(a, b);
    if (rest == 0) return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Agrees with floor_mod where a / b would round up to a whole number, as 1 / 0.1 does. */
static double floor_divide(double a, double b) {
    if (b == 0) return a / b;
    double rest = fmod(a, b), quotient = round((a - rest) / b);
    if (rest != 0 && (rest < 0) != (b < 0)) quotient -= 1;
    return quotient == 0 ? copysign(0, a / b) : quotient;
}

static double real_arithmetic(sd_operator op, double a, double b) {
    switch (op) {
    case SD_OPERATOR_ADD: return a + b;
    case SD_OPERATOR_SUB: return a - b;
    case SD_OPERATOR_MUL: return a * b;
    case SD_OPERATOR_DIV: return a / b;
    case SD_OPERATOR_POW: return pow(a, b);
    case SD_OPERATOR_MOD: return floor_mod(a, b);
    default: return floor_divide(a, b);
    }
}

static bool compare(sd_operator op, const sd_object *a, const sd_object *b) {
    double x = sd_object_real(a), y = sd_object_real(b);
    if (sd_object_is_whole(a) && sd_object_is_whole(b)) {
        x = (double)(a->as.integer - b->as.integer);
        y = 0;
    }
    switch (op) {
    case SD_OPERATOR_LESS: return x < y;
    case SD_OPERATOR_LESS_EQUAL: return x <= y;
    case SD_OPERATOR_GREATER: return x > y;
    case SD_OPERATOR_GREATER_EQUAL: return x >= y;
    case SD_OPERATOR_EQUAL: return x == y;
    default: return x != y;
    }
}

surd_status sd_number_arithmetic(sd_operator op, const sd_object *a, const sd_object *b,
                                 sd_object *result) {
    bool whole = sd_object_is_whole(a) && sd_object_is_whole(b);
    bool bitwise = op == SD_OPERATOR_AND || op == SD_OPERATOR_OR;
    if (op == SD_OPERATOR_MATMUL || (bitwise && !whole))
        return sd_fail(SURD_E_TYPE, "'%s' does not take %s and %s", sd_operators[op].symbol,
                       sd_object_kind_name(a), sd_object_kind_name(b));
    if (sd_operators[op].precedence == SD_COMPARISON) {
        *result = sd_bool_object(compare(op, a, b));
    } else if (!whole || op == SD_OPERATOR_DIV || (op == SD_OPERATOR_POW && b->as.integer < 0)) {
        *result = sd_float_object(real_arithmetic(op, sd_object_real(a), sd_object_real(b)));
    } else {
        SD_TRY(integer_arithmetic(op, a->as.integer, b->as.integer, result));
        if (bitwise && a->kind == b->kind) result->kind = a->kind;
    }
    return SURD_OK;
}

bool sd_passes_on_missing(const sd_object *objects, size_t count, sd_object *result) {
    for (size_t i = 0; i < count; i++) {
        if (!sd_object_missing(&objects[i])) continue;
        *result = sd_missing_object(sd_object_missing(&objects[i]));
        return true;
    }
    return false;
}
