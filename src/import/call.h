/* What the rules of all formats share.
 *
 * As in the public API, a failure fails the graph, and every function here takes the NULL of an
 * earlier one and gives something harmless. So a rule checks only what could make it misbehave. Its
 * errors get the node's name and operator put before them. */
#ifndef SD_IMPORT_CALL_H
#define SD_IMPORT_CALL_H

#include "base/dtype.h"
#include "import/import.h"

#include <surd/indexing.h>
#include <surd/ops.h>

/* The building of one node. */
typedef struct sd_import_call {
    surd_import *import;
    surd_graph *graph;
    const sd_model_node *node;
    surd_value **in;  /* NULL for one that is left out */
    surd_value **out; /* at least one */
} sd_import_call;

/* For the nodes within a node (import.c). The caller fills `in`, which is NULL after a failure. */
sd_import_call sd_import_new_call(surd_import *import, const sd_model_node *node);
void sd_import_apply(sd_import_call *call);

static inline bool sd_call_is_sound(const sd_import_call *call) {
    return !surd_graph_error(call->graph);
}

/* Keeps an earlier failure. Returns NULL. */
surd_value *sd_call_fail(const sd_import_call *call, surd_status status, const char *format, ...)
    SD_PRINTF(3, 4);

/* NULL if it is left out. */
static inline surd_value *sd_operand(const sd_import_call *call, size_t index) {
    return index < call->node->input_count ? call->in[index] : NULL;
}

static inline bool sd_wants_result(const sd_import_call *call, size_t index) {
    return index < call->node->output_count && *call->node->outputs[index];
}

static inline void sd_give_result(const sd_import_call *call, size_t index, surd_value *value) {
    if (index < call->node->output_count) call->out[index] = value;
}

/* Operators by name (call.c). */

static inline surd_arg sd_value_arg(surd_value *value) {
    return (surd_arg){.kind = value ? SURD_ARG_VALUE : SURD_ARG_NONE, .as.value = value};
}
static inline surd_arg sd_int_arg(int64_t integer) {
    return (surd_arg){.kind = SURD_ARG_INT, .as.integer = integer};
}
static inline surd_arg sd_text_arg(const char *text) {
    return (surd_arg){.kind = SURD_ARG_TEXT, .as.text = text};
}
static inline surd_arg sd_list_arg(size_t count, const surd_arg *items) {
    return (surd_arg){.kind = SURD_ARG_LIST, .as.list = {items, count}};
}

/* For an operator with one result. */
surd_value *sd_call_op(surd_graph *graph, const char *op, size_t count, const surd_arg *args);
#define SD_CALL_OP(graph, op, ...)                                                                 \
    sd_call_op(graph, op, SD_COUNT(((surd_arg[]){__VA_ARGS__})), (surd_arg[]){__VA_ARGS__})

/* Rules: the first operand, and surd's operator that the rule's `with` names on all operands. */
surd_value *sd_build_identity(sd_import_call *call);
surd_value *sd_build_same(sd_import_call *call);

/* x itself if it has that dtype. */
surd_value *sd_in_dtype(surd_value *x, surd_dtype dtype);
static inline surd_value *sd_typed_like(surd_value *x, const surd_value *like) {
    return sd_in_dtype(x, surd_value_dtype(like));
}
/* A 16-bit float as float32, for steps that must not each round. */
surd_value *sd_widened(surd_value *x);
/* Integers as float64. */
surd_value *sd_as_float(surd_value *x);
/* A scalar of the dtype of `like`. */
surd_value *sd_scalar_like(const surd_value *like, double number);
/* C's quotient of integers, which rounds towards zero. */
surd_value *sd_truncated_div(surd_value *a, surd_value *b);
/* Makes an axis positive, of a tensor that has `rank` of them. */
int sd_axis_among(const sd_import_call *call, int64_t axis, int rank);

/* Shapes that may be symbolic (call.c). A size is a weak integer scalar, such as surd_size gives.
 * Arithmetic on sizes gives sizes. */

enum { SD_LONGEST_LIST = 2 * SURD_MAX_RANK };

typedef struct {
    int count;
    surd_value *at[SD_LONGEST_LIST];
} sd_sizes;

typedef struct {
    int count;
    int64_t at[SD_LONGEST_LIST];
} sd_numbers;

sd_sizes sd_extents(surd_value *x);
/* The product of the extents of the axes from `first` up to `end`. */
surd_value *sd_extent_over(surd_value *x, int first, int end);
/* As an int64 vector. */
surd_value *sd_sizes_tensor(surd_graph *graph, const sd_sizes *sizes);
surd_value *sd_reshaped(surd_value *x, const sd_sizes *shape);
surd_value *sd_broadcasted(surd_value *x, const sd_sizes *shape);
/* With so many new axes of extent 1 before axis `at`. */
surd_value *sd_with_axes(surd_value *x, int at, int count);
/* Python's start:stop:step on one axis, which is positive. A bound may be NULL. */
surd_value *sd_sliced(surd_value *x, int axis, surd_value *start, surd_value *stop, int64_t step);
/* x at one position of the axis, which goes. */
surd_value *sd_picked(surd_value *x, int axis, int64_t index);
/* With the axis `from` at the place `to`. Both are positive. */
surd_value *sd_axis_moved(surd_value *x, int from, int to);
/* The whole axis so many times over, or with `each` every element of it. */
surd_value *sd_repeated(surd_value *x, int axis, surd_value *times, bool each);
/* 0, 1, 2, ... up to `extent`, along one axis of a tensor that has `rank`. */
surd_value *sd_positions_along(surd_value *extent, int axis, int rank);

/* The elements of operands that decide a shape or the structure (deciding.c). Indices are
 * row-major. Integers beyond 2^61 are clamped. */

/* The number of elements, which must be fixed, and at most `most`. */
int sd_length_of(const sd_import_call *call, const surd_value *x, int most);
/* These may depend on dynamic axes, and on integer inputs. */
surd_value *sd_size_in(const sd_import_call *call, surd_value *x, int64_t index);
sd_sizes sd_sizes_in(const sd_import_call *call, surd_value *x);
/* These must be known now. */
int64_t sd_number_in(const sd_import_call *call, surd_value *x, int64_t index);
sd_numbers sd_numbers_in(const sd_import_call *call, surd_value *x);
/* Of a tensor that has `rank`. None may be named twice. */
sd_axes sd_axes_in(const sd_import_call *call, surd_value *x, int rank);
double sd_real_in(const sd_import_call *call, surd_value *x, int64_t index);
/* These two fail nothing: NULL, or false, if the element is no size, or not known. */
surd_value *sd_try_size(const sd_import_call *call, surd_value *x, int64_t index);
bool sd_try_number(const sd_import_call *call, surd_value *x, int64_t index, int64_t *number);

#endif
