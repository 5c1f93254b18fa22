/* A program being generated. The functions that add to it return the new node, or NONE if the node
 * would be invalid, too costly or unfit for the profile; given NONE, they return NONE. */
#ifndef TESTS_PROPERTY_DRAFT_H
#define TESTS_PROPERTY_DRAFT_H

#include "generate.h"
#include "random.h"

/* Every node can then be an output too. */
enum { MAX_DRAFT_NODES = 56, MAX_SMOOTH_INPUTS = 5 };

typedef struct {
    program *program;
    profile kind;
    dice dice;
    surd_dtype theme; /* the dtype of most inputs */
    int64_t budget;   /* the elements that the naive evaluator may still have to visit */
    array values[BINDINGS][MAX_DRAFT_NODES]; /* of a smooth program */
} draft;

static inline const node *node_at(const draft *d, int i) { return &d->program->nodes[i]; }

/* Some large programs are little more than one reduction of a huge input, since only such a
 * reduction has many wide partial results to combine. */
static inline bool is_huge(const draft *d) {
    return d->kind.scale == LARGE && !d->kind.smooth && d->program->seed % 5 == 0;
}

int add_node(draft *d, node n);
int add_unary(draft *d, opcode op, int x);
int add_binary(draft *d, opcode op, int a, int b);
int add_astype(draft *d, int x, surd_dtype dtype);
int add_float(draft *d, double value);
int add_int(draft *d, int64_t value);
/* An input, a state or a constant. */
int add_leaf(draft *d, const form *f, surd_dtype dtype);

surd_dtype any_dtype(draft *d);
/* Mostly the theme. */
surd_dtype usual_dtype(draft *d);
extent small_extent(draft *d);
/* The form of the first input, which sets the scale of the program. */
form first_form(draft *d);
/* A form that broadcasts with `f`. */
form partner_form(draft *d, const form *f);
/* The same axis, counted from either end. */
int either_way(draft *d, int axis, int rank);

/* Random views of x. */
int add_slice(draft *d, int x);
int add_new_axis(draft *d, int x, int axis);
int add_reversal(draft *d, int x);
int add_transpose(draft *d, int x);
int add_reshape(draft *d, int x);
int add_broadcast(draft *d, int x);

#endif
