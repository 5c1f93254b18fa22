/* What an expression of the text language stands for while the graph is being built. */
#ifndef SD_TEXT_OBJECT_H
#define SD_TEXT_OBJECT_H

#include <surd/ops.h>

/* Plain integers are wider than any dtype, so that 2**64 - 1 can be written. They stay below
 * SD_INTEGER_LIMIT in magnitude, so a sum of two cannot overflow. */
__extension__ typedef __int128 sd_integer;
#define SD_INTEGER_LIMIT ((sd_integer)1 << 126)

typedef enum {
    SD_OBJECT_UNSET = 0,
    SD_OBJECT_NONE,
    SD_OBJECT_BOOL, /* in `integer` */
    SD_OBJECT_INT,
    SD_OBJECT_FLOAT,
    SD_OBJECT_TEXT,
    SD_OBJECT_DTYPE,
    SD_OBJECT_ELLIPSIS,
    SD_OBJECT_TUPLE,
    SD_OBJECT_LIST,
    SD_OBJECT_SLICE, /* a sequence of three */
    SD_OBJECT_TENSOR,
    SD_OBJECT_FUNCTION,
    SD_OBJECT_CUSTOM, /* a function with a custom gradient */
    SD_OBJECT_BUILTIN,
    SD_OBJECT_TABLE_OP,
    SD_OBJECT_NUMPY,  /* `np`, whose attributes are the built-in names */
    SD_OBJECT_MISSING /* needs an input that was left out */
} sd_object_kind;

typedef struct {
    sd_object_kind kind;
    const char *name; /* the variable it was just read from, or NULL */
    union {
        sd_integer integer;
        double real;
        const char *text;
        surd_dtype dtype;
        const struct sd_sequence *sequence;
        surd_value *tensor;
        struct sd_function *function;
        const struct sd_custom *custom;
        const struct sd_builtin *builtin;
        const surd_op_info *op;
        const struct sd_missing *missing;
    } as;
} sd_object;

/* Immutable. The fields before `items` sum up nested sequences too. */
typedef struct sd_sequence {
    size_t count;
    size_t weight; /* the items that a walk through it meets */
    int depth;
    bool numeric; /* it holds only plain numbers */
    const struct sd_missing *missing;
    sd_object items[];
} sd_sequence;

/* In the order of sd_operators. */
typedef enum {
    SD_OPERATOR_POW,
    SD_OPERATOR_FLOOR_DIV,
    SD_OPERATOR_LESS_EQUAL,
    SD_OPERATOR_GREATER_EQUAL,
    SD_OPERATOR_EQUAL,
    SD_OPERATOR_NOT_EQUAL,
    SD_OPERATOR_LESS,
    SD_OPERATOR_GREATER,
    SD_OPERATOR_OR,
    SD_OPERATOR_AND,
    SD_OPERATOR_ADD,
    SD_OPERATOR_SUB,
    SD_OPERATOR_MUL,
    SD_OPERATOR_DIV,
    SD_OPERATOR_MOD,
    SD_OPERATOR_MATMUL,
    SD_OPERATOR_INVERT,
    SD_OPERATOR_COUNT
} sd_operator;

/* The precedence of a comparison. Operators that bind tighter have more. */
enum { SD_COMPARISON = 1 };

typedef struct {
    const char *symbol, *table_name;
    int precedence; /* 0 for those that do not group from the left */
} sd_operator_info;

extern const sd_operator_info sd_operators[SD_OPERATOR_COUNT];

static inline sd_object sd_bool_object(bool truth) {
    return (sd_object){.kind = SD_OBJECT_BOOL, .as.integer = truth};
}
static inline sd_object sd_int_object(sd_integer integer) {
    return (sd_object){.kind = SD_OBJECT_INT, .as.integer = integer};
}
static inline sd_object sd_float_object(double real) {
    return (sd_object){.kind = SD_OBJECT_FLOAT, .as.real = real};
}
static inline sd_object sd_tensor_object(surd_value *tensor) {
    return (sd_object){.kind = SD_OBJECT_TENSOR, .as.tensor = tensor};
}
static inline sd_object sd_dtype_object(surd_dtype dtype) {
    return (sd_object){.kind = SD_OBJECT_DTYPE, .as.dtype = dtype};
}
static inline sd_object sd_missing_object(const struct sd_missing *missing) {
    return (sd_object){.kind = SD_OBJECT_MISSING, .as.missing = missing};
}

static inline bool sd_object_is_whole(const sd_object *object) {
    return object->kind == SD_OBJECT_BOOL || object->kind == SD_OBJECT_INT;
}
static inline bool sd_object_is_number(const sd_object *object) {
    return sd_object_is_whole(object) || object->kind == SD_OBJECT_FLOAT;
}
static inline bool sd_object_is_sequence(const sd_object *object) {
    return object->kind == SD_OBJECT_TUPLE || object->kind == SD_OBJECT_LIST;
}
static inline bool sd_object_has_items(const sd_object *object) {
    return sd_object_is_sequence(object) || object->kind == SD_OBJECT_SLICE;
}
/* A number, or nested sequences of them: what array() takes. */
static inline bool sd_object_is_numeric(const sd_object *object) {
    return sd_object_is_sequence(object) ? object->as.sequence->numeric
                                         : sd_object_is_number(object);
}
static inline bool sd_object_is_callable(const sd_object *object) {
    return object->kind == SD_OBJECT_FUNCTION || object->kind == SD_OBJECT_CUSTOM ||
           object->kind == SD_OBJECT_BUILTIN || object->kind == SD_OBJECT_TABLE_OP ||
           object->kind == SD_OBJECT_DTYPE;
}
/* The input that was left out of the object or any of its items; NULL if none was. */
static inline const struct sd_missing *sd_object_missing(const sd_object *object) {
    if (sd_object_has_items(object)) return object->as.sequence->missing;
    return object->kind == SD_OBJECT_MISSING ? object->as.missing : NULL;
}

/* Whether an input that was left out is among the objects. The result then lacks it too. */
bool sd_passes_on_missing(const sd_object *objects, size_t count, sd_object *result);

/* Whether an optional argument was given. */
static inline bool sd_is_given(const sd_object *argument) {
    return argument->kind != SD_OBJECT_UNSET && argument->kind != SD_OBJECT_NONE;
}
static inline double sd_object_real(const sd_object *number) {
    return number->kind == SD_OBJECT_FLOAT ? number->as.real : (double)number->as.integer;
}

/* For messages, as in "a tuple". */
const char *sd_object_kind_name(const sd_object *object);

/* Python's arithmetic on two plain numbers. */
surd_status sd_number_arithmetic(sd_operator op, const sd_object *a, const sd_object *b,
                                 sd_object *result);

#endif
