/* Graphs, nodes and values. The user's graph and its lowered form are both made of these.
 *
 * Nodes never change once they are built, and their operands always come earlier. So the order of
 * building is a topological order, and no pass needs to recurse. */
#ifndef SD_GRAPH_GRAPH_H
#define SD_GRAPH_GRAPH_H

#include "base/dtype.h"
#include "graph/axis_role.h"
#include "graph/dim.h"
#include "graph/exchange.h"
#include "graph/primitive.h"
#include "graph/range.h"
#include "graph/routine.h"

#include <stdatomic.h>
#include <surd/ops.h>
#include <surd/state.h>

typedef struct sd_node sd_node;
typedef struct sd_op sd_op;

typedef struct {
    surd_dtype dtype;
    sd_shape shape;
} sd_type;

struct surd_value {
    sd_node *node;
    const sd_shape *shape; /* within a graph, equal shapes are the same pointer */
    const char *label;
    int id; /* dense, for side tables */
    surd_dtype dtype;
    bool weak;
};

/* A shape, and for some operators a start and a step per axis. The shape and the starts may be
 * symbolic; they are replaced by numbers before lowering. */
typedef struct {
    sd_shape shape;
    sd_dim start[SURD_MAX_RANK];
    int64_t step[SURD_MAX_RANK];
} sd_window;

/* Each operator says what these mean to it. */
typedef struct {
    int param[2];
    const sd_window *window;
    const void *data; /* not copied: it must last as long as the graph */
    /* A struct without padding or pointers, which is copied, and compared as bytes. */
    const void *settings;
    size_t settings_size;
} sd_attrs;

#define SD_SETTINGS(object) .settings = &(object), .settings_size = sizeof(object)

/* The operator that the user called, which may have built many nodes; NULL if it is not known. */
typedef struct {
    const sd_op *op;
    bool is_gradient;  /* the node is part of that operator's gradient */
    const char *place; /* see surd_graph_set_place */
} sd_origin;

struct sd_node {
    const sd_op *op;
    surd_graph *graph;
    surd_value *const *in;
    surd_value *out;
    sd_attrs attrs;
    int inputs, id, line;
    sd_origin origin;
};

/* What the compiler makes of an operator. Only composites have a `lower` rule. */
typedef enum {
    SD_OP_COMPOSITE,
    SD_OP_INPUT,    /* param: dtype, slot. window: shape. data: name */
    SD_OP_CONSTANT, /* param: dtype. window: shape, unless a scalar. data: elements */
    SD_OP_MAP,      /* `primitive` on broadcast operands. param: the immediate */
    SD_OP_REDUCE,   /* by `primitive`, keeping the axes. param: the axes */
    SD_OP_VIEW,     /* other elements of the operand's memory: see sd_view_layout */
    SD_OP_PAD,      /* the window's shape, with the operand in part of it: see sd_pad_layout */
    SD_OP_DOT,      /* operands (..., m, k) and (..., k, n), of one batch shape */
    SD_OP_ROUTINE   /* `routine`, which sees the settings but no other attribute */
} sd_op_kind;

/* How an elementwise operator or a reduction chooses its dtype from the promoted one. */
typedef enum {
    SD_TYPES_ANY,
    SD_TYPES_NO_BOOL,
    SD_TYPES_BOOL_AS_INT8,
    SD_TYPES_WIDE_INTEGER, /* bools and integers become 64-bit */
    SD_TYPES_FLOAT,        /* integers become the smallest float that holds them */
    SD_TYPES_FLOAT64,      /* integers become float64 */
    SD_TYPES_TO_BOOL,
    SD_TYPES_ONLY_BOOL
} sd_type_rule;

typedef struct {
    sd_routine_kind kind;
    bool has_two_results;
    unsigned dense; /* the operands that must be row-major, a bit each; others have any strides */
    /* Is asked once shapes are numbers. NULL for a routine without items or arithmetic. */
    sd_routine_work (*work)(const sd_node *node);
} sd_routine_rule;

struct sd_call;

struct sd_op {
    surd_op_info info; /* internal operators have only a name */
    sd_op_kind kind;
    sd_primitive primitive;
    sd_routine_rule routine;
    sd_type_rule types;
    bool elementwise;       /* so the gradients that `vjp` gives are summed over broadcast axes */
    const sd_op *for_bools; /* what to use instead on bool operands */
    const char *params[2];  /* names of the params that listings show */

    /* Builds the nodes for surd_apply, and returns the first result. */
    surd_value *(*build)(const struct sd_call *call);
    /* Where `info` gives 0 results: how many these arguments make, at least one. */
    size_t (*count_results)(const struct sd_call *call);
    /* The shape rule. It runs on symbolic shapes, and again on numbers. */
    surd_status (*infer)(const sd_node *node, sd_type *types);
    /* Sets dx[i] for the operands that get a gradient from result y's gradient dy. */
    void (*vjp)(surd_value *y, surd_value *dy, surd_value **dx);
    /* Expresses the node in other operators, once shapes are numbers. The result is broadcast to
     * the node's shape afterwards. */
    surd_value *(*lower)(const sd_node *node);
    /* See axis_role.h; shapes are numbers. Elementwise operators and primitive reductions need
     * none, nor do composites that are lowered to operators that have one. Others mix every axis.
     */
    int (*axis_role)(const sd_node *node, int operand, int axis);
};

/* An input, a state or an output. */
typedef struct {
    const char *name;
    surd_value *value;
    int slot;
    surd_role role;
    surd_value *initial, *update;
    struct sd_provider *provider; /* of the initial elements */
    bool updates_if_read;         /* only in programs that need the state for something else */
} sd_port;

typedef struct {
    SD_ARRAY(sd_port *) list;
    sd_table by_name;
} sd_ports;

struct surd_graph {
    atomic_int references; /* programs share the nodes of the graph they came from */
    sd_arena arena;
    SD_ARRAY(sd_node *) nodes;
    int value_count;
    sd_table shapes;
    sd_dims dims;
    sd_ports inputs, outputs;
    int line, node_limit;
    size_t windows;       /* how many nodes have one of their own */
    sd_origin origin;     /* of the nodes being built, like `line` */
    surd_value *training; /* once it has been asked for */
    struct sd_provider *providers;
    void *notes; /* see surd_internal_notes */

    /* In a lowered graph: takes each new node in place of sd_append. */
    surd_value *(*rewrite)(const sd_node *draft, const sd_type *types);
    sd_table equal_nodes;
    SD_ARRAY(sd_range_check) checks;
    bool ieee_gradients;
    sd_peers peers;

    surd_status status;
    char error[SD_ERROR_CAPACITY];
};

static inline surd_graph *sd_graph(const surd_value *value) { return value->node->graph; }
static inline int sd_rank(const surd_value *value) { return (int)value->shape->rank; }
static inline sd_op_kind sd_kind(const surd_value *value) { return value->node->op->kind; }
static inline int sd_result_count(const sd_op *op) {
    return op->kind == SD_OP_MAP ? sd_primitives[op->primitive].results
                                 : 1 + op->routine.has_two_results;
}
/* Whether the node is a step by itself, with its operands in memory. */
static inline bool sd_stands_alone(const sd_node *node) {
    return node->op->kind == SD_OP_DOT || node->op->kind == SD_OP_ROUTINE;
}
static inline bool sd_is_exchange(const sd_node *node) {
    return node->op->kind == SD_OP_ROUTINE && node->op->routine.kind == SD_EXCHANGE;
}
static inline const char *sd_called_name(const sd_node *node) {
    return (node->origin.op ? node->origin.op : node->op)->info.name;
}
static inline sd_axes sd_reduced_axes(const sd_node *node) { return (sd_axes)node->attrs.param[0]; }
static inline sd_type sd_type_of(const surd_value *value) {
    return (sd_type){value->dtype, *value->shape};
}
static inline sd_text sd_value_text(const surd_value *value) {
    return sd_dims_text(&sd_graph(value)->dims, value->shape);
}

/* Keeps the error that was just reported, if it is the graph's first. Returns NULL. */
surd_value *sd_graph_failed(surd_graph *graph);
#define sd_graph_fail(graph, ...) (surd_internal_set_error(__VA_ARGS__), sd_graph_failed(graph))
/* SURD_OK, or the graph's error, reported again. A NULL graph is an error too. */
surd_status sd_graph_status(const surd_graph *graph);
/* The graph that the values share. NULL if one is NULL or the graph has failed. */
surd_graph *sd_graph_of(const char *call, int count, surd_value *const *values);

/* Checks a node by its shape rule and builds it. Returns its first result. `attrs` may be NULL. */
surd_value *sd_emit(surd_graph *graph, const sd_op *op, int count, surd_value *const *in,
                    const sd_attrs *attrs);
/* The same, in the graph of the operands. */
surd_value *sd_emit_on(const sd_op *op, int count, surd_value *const *in, const sd_attrs *attrs);
/* Another result of the node whose first result sd_emit returned. Where a lowered graph has
 * simplified the node away, that is the first result again, so cast it if their dtypes differ. */
surd_value *sd_result(surd_value *first, int index);
surd_value *sd_append(const sd_node *draft, const sd_type *types);

/* Marks by node id all that the marked nodes depend on. */
void sd_mark_operands(const surd_graph *graph, bool *marked);
/* By node id, what the outputs and updates need; for sd_free. */
bool *sd_live_nodes(const surd_graph *graph);

/* That `value` can be stored in the state called `name`, as far as the shapes are known. */
surd_status sd_check_update(const char *name, const surd_value *state, const surd_value *value);

extern const sd_op sd_op_input, sd_op_constant, sd_op_view;
/* Scalars that become constants as a program is made, so they are never lowered. */
extern const sd_op sd_op_training, sd_op_seed;

static inline sd_port *sd_port_of(const surd_value *input) {
    return sd_graph(input)->inputs.list.items[input->node->attrs.param[1]];
}

/* `data` is not copied. */
surd_value *sd_constant(surd_graph *graph, surd_dtype dtype, const sd_shape *shape,
                        const void *data);
/* A scalar constant of `dtype`, converted from an element of another. */
surd_value *sd_scalar_from(surd_graph *graph, surd_dtype dtype, surd_dtype from,
                           const void *element);
/* A weak scalar: int64, uint64 or float64. */
surd_value *sd_literal(surd_graph *graph, surd_dtype dtype, const void *element);
/* A scalar constant of the dtype of `like`. */
surd_value *sd_like(surd_value *like, double number);
/* The element, if every element of `value` is known to be one constant; else NULL. */
const void *sd_uniform_element(const surd_value *value);

/* A view's base is never a view. Any other value counts as the dense view of itself. */
surd_value *sd_view_base(surd_value *value);
sd_layout sd_view_layout(const surd_value *value);
/* Whether it is all the elements of its base, in their order. */
bool sd_is_whole(surd_value *value);
/* `layout` addresses the memory of sd_view_base(value). */
surd_value *sd_view(surd_value *value, const sd_layout *layout);

/* Where a pad's first operand lies in it. A second operand is another pad, which has no other user
 * and whose parts lie elsewhere: such a chain is one tensor, in one buffer. What no part covers is
 * zero, and the first param tells whether there is any such. */
sd_layout sd_pad_layout(const sd_node *node);
static inline const sd_node *sd_pad_before(const sd_node *node) {
    return node->op->kind == SD_OP_PAD && node->inputs > 1 ? node->in[1]->node : NULL;
}

/* Where the elements of `shape` lie in `whole`, at the starts and steps of the window. */
sd_layout sd_window_layout(const sd_window *window, const sd_shape *shape, const sd_layout *whole);

/* Checks what back ends take for granted in a lowered graph. A failure is a bug in surd. */
surd_status sd_check_lowered(const surd_graph *graph);

#endif
