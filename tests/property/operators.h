/* The operators under test, and how each finds its dtypes. */
#ifndef TESTS_PROPERTY_OPERATORS_H
#define TESTS_PROPERTY_OPERATORS_H

#include <surd/surd.h>

/* clang-format off */
typedef enum {
    OP_INPUT, OP_STATE, OP_CONSTANT, OP_LITERAL, OP_SIZE,

    OP_SQRT, OP_RSQRT, OP_RECIPROCAL, OP_SQUARE, OP_NEG, OP_ABS, OP_LOGICAL_NOT, OP_ASTYPE, OP_EXP,
    OP_EXPM1, OP_LOG, OP_LOG1P, OP_SIN, OP_COS, OP_TANH, OP_ERF, OP_SIGMOID, OP_SOFTPLUS, OP_RELU,
    OP_GELU,

    OP_ADD, OP_SUB, OP_MUL, OP_DIV, OP_FLOOR_DIV, OP_MOD, OP_POW, OP_SQRT_GRAD, OP_RSQRT_GRAD,
    OP_MAXIMUM, OP_MINIMUM,
    OP_LESS, OP_LESS_EQUAL, OP_GREATER, OP_GREATER_EQUAL, OP_EQUAL, OP_NOT_EQUAL, OP_LOGICAL_AND,
    OP_LOGICAL_OR,

    OP_WHERE, OP_POW_GRAD_X, OP_POW_GRAD_Y, OP_MATMUL,
    OP_SUM, OP_MEAN, OP_MAX, OP_MIN, OP_VAR, OP_LOGSUMEXP, OP_SOFTMAX, OP_LOG_SOFTMAX,
    OP_RESHAPE, OP_BROADCAST_TO, OP_TRANSPOSE, OP_SLICE,

    OP_GRAD, /* (out, wrt) or (out, wrt, seed); the naive evaluator does not know it */
    OPS
} opcode;
/* clang-format on */

/* The dtype that operands are converted to, given the one they promote to. */
typedef enum {
    KEEPS,
    SUBTRACTS,  /* as KEEPS, but bools are an error */
    COUNTS,     /* bools become int8 */
    FUNCTION,   /* integers become the smallest float that holds them */
    QUOTIENT,   /* integers become float64 */
    ADDS_UP,    /* integers become 64 bits wide */
    COMPARES,   /* as KEEPS, and the result is bool */
    CONNECTIVE, /* everything becomes bool */
} typing;

typedef struct {
    const char *name;
    int arity;
    typing typing;
    surd_value *(*unary)(surd_value *);
    surd_value *(*binary)(surd_value *, surd_value *);
    surd_value *(*over_one)(surd_value *, int, bool);
    surd_value *(*over_several)(surd_value *, int, const int *, bool);
    surd_value *(*over_all)(surd_value *);
} op_facts;

extern const op_facts ops[OPS];

static inline bool is_bound(opcode op) { return op == OP_INPUT || op == OP_STATE; }
static inline bool is_elementwise(opcode op) { return op >= OP_SQRT && op <= OP_WHERE; }
static inline bool is_pow_grad(opcode op) { return op == OP_POW_GRAD_X || op == OP_POW_GRAD_Y; }
static inline bool is_reduction(opcode op) { return op >= OP_SUM && op <= OP_LOGSUMEXP; }
static inline bool is_softmax(opcode op) { return op == OP_SOFTMAX || op == OP_LOG_SOFTMAX; }
static inline bool is_view(opcode op) { return op >= OP_RESHAPE && op <= OP_SLICE; }
static inline bool gives_bool(opcode op) {
    return ops[op].typing == COMPARES || ops[op].typing == CONNECTIVE;
}

#endif
