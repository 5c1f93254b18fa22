/* What the parts of the TensorFlow importer share. A node's source is an sd_tf_node. Its first
 * result has its own name, and the others are "name:1", "name:2" and so on. */
#ifndef SD_IMPORT_TENSORFLOW_H
#define SD_IMPORT_TENSORFLOW_H

#include "import/call.h"

#include <string.h>
#include <tensorflow.pb-c.h>

/* The value of a Const. */
typedef struct {
    sd_model_weight weight;
    int64_t stored; /* how many elements the file has; the last of them repeats to the end */
} sd_tf_tensor;

typedef struct sd_tf_node {
    const char *name;
    const Sd__Tf__Node *message;
    struct sd_tf_node **producers; /* of its data inputs; NULL for one that the file lacks */
    size_t producer_count;
    size_t results_used; /* one more than the last that any node reads */
    bool is_awaited;     /* by a control input */
    bool has_uses_but_sum;
    sd_tf_tensor *constant;
    surd_value *(*build)(sd_import_call *call); /* for sd_tf_build_elementwise */
} sd_tf_node;

static inline bool sd_tf_is(const sd_tf_node *node, const char *op) {
    return node && strcmp(node->message->op, op) == 0;
}

/* NULL if there is none. `node` may be NULL. */
static inline sd_tf_node *sd_tf_producer(const sd_tf_node *node, size_t input) {
    return node && input < node->producer_count ? node->producers[input] : NULL;
}

/* For a `build` that serves several operators: whether the rule's `with` is that. */
static inline bool sd_tf_with(const sd_import_call *call, const char *variant) {
    return call->node->rule->with && strcmp(call->node->rule->with, variant) == 0;
}

/* Constants (tensors.c). */

/* NULL, or why there is no such dtype, as in "holds strings". */
const char *sd_tf_dtype(int64_t code, surd_dtype *dtype);
/* Checks a Const, and fills in `constant`. */
surd_status sd_tf_read_constant(sd_tf_node *node, sd_arena *arena);
surd_value *sd_tf_build_constant(sd_import_call *call);

/* Gives each constant its role; NONE for one that is no weight (roles.c). */
void sd_tf_assign_roles(const sd_tf_node *nodes, size_t count);

/* Attributes (attributes.c). A file may leave out those that have their default. One of another
 * kind fails the graph, and so does a missing one that has no default. */

/* NULL if there is none. */
const Sd__Tf__Attribute *sd_tf_attribute(const sd_tf_node *node, const char *name);
int64_t sd_tf_int(const sd_import_call *call, const char *name, int64_t fallback);
double sd_tf_real(const sd_import_call *call, const char *name, double fallback);
bool sd_tf_flag(const sd_import_call *call, const char *name, bool fallback);
/* `fallback` is NULL if there is no default. The graph owns the text. */
const char *sd_tf_text(const sd_import_call *call, const char *name, const char *fallback);
/* Which of `words` it is. The list ends in NULL. */
int sd_tf_word(const sd_import_call *call, const char *name, const char *fallback,
               const char *const *words);
/* Empty by default. */
sd_numbers sd_tf_ints(const sd_import_call *call, const char *name);
surd_dtype sd_tf_dtype_in(const sd_import_call *call, const char *name, surd_dtype fallback);
/* Whether "data_format" has the channels right after the batch, rather than last. */
bool sd_tf_channels_first(const sd_import_call *call);

/* Operands (operands.c). These fail the graph where the operand is not so. */

bool sd_tf_has_rank(const sd_import_call *call, size_t operand, int least, int most);
/* That the operands from `first` up to `end` have one dtype, as TensorFlow promotes nothing. */
bool sd_tf_agree(const sd_import_call *call, size_t first, size_t end);
/* The only element of an operand. */
int64_t sd_tf_number(const sd_import_call *call, size_t operand);
surd_value *sd_tf_size(const sd_import_call *call, size_t operand);
/* That, made positive, for a tensor that has `rank` axes. */
int sd_tf_axis(const sd_import_call *call, size_t operand, int rank);
/* The elements of an operand that has `count` of them. */
sd_sizes sd_tf_sizes(const sd_import_call *call, size_t operand, int count);

/* An operand of the node that gave one of this node's operands; NULL if it has not been built. */
surd_value *sd_tf_operand_of_producer(const sd_import_call *call, size_t operand, size_t its_own);

/* Whether a size is known to be 1. */
bool sd_tf_is_one(const surd_value *size);
/* Appends the extents of x's axes from `first` up to `end`. */
void sd_tf_append_extents(sd_sizes *shape, surd_value *x, int first, int end);
/* Zeros in the dtype of `like`. */
surd_value *sd_tf_zeros(const surd_value *like, const sd_sizes *shape);
/* The same, in the shape that an operand holds. */
surd_value *sd_tf_zeros_shaped(const sd_import_call *call, const surd_value *like, size_t operand);
/* The gradient by x of y, whose own is dy. Nothing but y may have used x. */
surd_value *sd_tf_pull_back(surd_value *y, surd_value *dy, surd_value *x);

/* Images whose channels are last, but first in memory (layout.c). */

bool sd_tf_is_turned(const surd_value *x);
/* With the last axis second, and the other way round. */
surd_value *sd_tf_to_first(surd_value *x);
surd_value *sd_tf_to_last(surd_value *x);
/* Applies the node's own `build` in the order in which its operands lie. */
surd_value *sd_tf_build_elementwise(sd_import_call *call);

/* Each file of rules ends with a list of them, closed by one without an operator. */
extern const sd_import_rule sd_tf_elementwise_rules[], sd_tf_creation_rules[], sd_tf_shape_rules[],
    sd_tf_slice_rules[], sd_tf_indexing_rules[], sd_tf_reduction_rules[], sd_tf_layer_rules[],
    sd_tf_sliding_rules[], sd_tf_image_rules[];

#endif
