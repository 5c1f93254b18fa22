/* The tests' own description of a program, with NumPy's rules for its shapes and dtypes. */
#ifndef TESTS_PROPERTY_PROGRAM_H
#define TESTS_PROPERTY_PROGRAM_H

#include "array.h"
#include "operators.h"

/* A program with symbols is run on this many sets of shapes. */
enum { BINDINGS = 4 };
enum { MAX_NODES = 160, MAX_SYMBOLS = 6, MAX_OUTPUTS = 64, MAX_INDEX = 12, NONE = -1 };

/* A dimension, which may be symbolic, is known by its extent under each binding. */
typedef struct {
    int64_t at[BINDINGS];
} extent;

typedef struct {
    int rank;
    extent dims[SURD_MAX_RANK];
} form;

typedef struct {
    enum { RANGE, POSITION, NEW_AXIS, ELLIPSIS } kind;
    int64_t start, stop, step; /* a position is in `start` */
    bool has_start, has_stop;
} index_item;

typedef enum { MODERATE, POSITIVE, SMALL_WHOLE, WITH_SPECIALS, ANY_BITS } data_style;

typedef struct {
    opcode op;
    int in[3]; /* earlier nodes */
    /* Given for leaves, and where they are the operator's argument; otherwise inferred. */
    surd_dtype dtype;
    form form;
    bool weak;
    surd_dtype operand_dtype; /* what the operands are converted to */

    number value[BINDINGS]; /* of a weak node */
    data_style style;       /* of an input, state or constant */
    unsigned repeated_axes; /* an input has stride 0 along these */
    int update;             /* of a state: a node, or NONE */

    int axis_count, axes[SURD_MAX_RANK]; /* may count from the end */
    bool keepdims, trans_a, trans_b;
    int free_axis; /* of a reshape: the one written as -1, or NONE */
    int index_count;
    index_item index[MAX_INDEX];
    int spelling; /* chooses among equivalent calls */
} node;

typedef struct {
    uint64_t seed;
    int binding_count; /* 1 without symbols */
    int symbol_count, node_count, output_count;
    extent symbols[MAX_SYMBOLS];
    node nodes[MAX_NODES];
    int outputs[MAX_OUTPUTS];
} program;

static inline bool is_updated(const node *n) { return n->op == OP_STATE && n->update != NONE; }

extent fixed(int64_t size);
bool extent_equal(extent a, extent b);
bool is_fixed(extent e);
bool is_one(extent e);
extent extent_product(extent a, extent b);
extent form_count(const form *f);
bool form_is_fixed(const form *f);
bool form_equal(const form *a, const form *b);
shape form_at(const form *f, int binding);

/* The axes that a node lists, a bit each. */
unsigned axis_set(const node *n, int rank);
/* The node's operands, which are its first entries of `in`. */
int operand_count(const node *n);
/* Marks the nodes that outputs and updates need. */
void find_live(const program *p, bool live[MAX_NODES]);

/* Fills in a node's dtypes and form. False if NumPy would refuse it under some binding, or if the
 * semantics leave its meaning open. */
bool infer(const program *p, node *n);
/* The forms of matmul's operands as stacks of (m, k) and (k, n), before batch axes broadcast. */
void matmul_forms(const program *p, const node *n, form *a, form *b);
/* Where a view's elements lie in its dense operand. False if an index is out of range. */
bool view_of(const program *p, const node *n, int binding, view *result);

#endif
