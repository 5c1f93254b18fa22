/* An opened model, in terms that all formats share. A format's reader fills the four lists. */
#ifndef SD_IMPORT_MODEL_H
#define SD_IMPORT_MODEL_H

#include "base/shape.h"
#include "base/table.h"
#include "io/contents.h"

#include <stdatomic.h>
#include <surd/import.h>

typedef struct {
    const char *name;
    const char *problem; /* why surd cannot hold it, as in "holds strings"; else NULL */
    surd_dtype dtype;
    sd_shape shape; /* the rank is -1 if it is unknown, and so is a dynamic extent */
    const char *symbols[SURD_MAX_RANK]; /* any text, or NULL */
} sd_model_input;

typedef struct {
    const char *name;
    const char *problem;
    surd_dtype dtype;
    sd_shape shape;
    surd_role role;    /* what it becomes by default; NONE for a constant */
    bool was_variable; /* as the file tells, so there is no need to guess */
    /* The row-major elements are at `data`, or else at `offset` in a file. */
    const void *data;
    size_t listed;    /* if not 0, `data` has only so many, and the last of them repeats */
    const char *file; /* NULL for the model's own */
    uint64_t offset;
    const void *source; /* the format's own record of it, if it can be written */
} sd_model_weight;

struct sd_import_call;

/* How the nodes of one operator are built. */
typedef struct {
    const char *op;
    /* Gives the first result, or fails the graph. */
    surd_value *(*build)(struct sd_import_call *call);
    int least_inputs, most_inputs; /* the first `least_inputs` cannot be left out */
    const char *with;              /* for a `build` that serves several operators */
} sd_import_rule;

enum { SD_ANY_NUMBER = INT32_MAX };

typedef struct {
    const char *name, *op;
    const char *module;         /* where in the original network it is from; NULL if unknown */
    const sd_import_rule *rule; /* NULL if the operator is not supported */
    size_t input_count, output_count;
    const char *const *inputs, *const *outputs; /* "" for one that is left out */
    const void *source;                         /* the format's own record of it */
    size_t control_count; /* of further `inputs`, which only come before it and are not built */
    bool is_default;      /* it gives way to an input of its name, if the graph has one */
} sd_model_node;

typedef enum { SD_FROM_INPUT, SD_FROM_WEIGHT, SD_FROM_NODE } sd_tensor_origin;

typedef struct {
    const char *name;
    size_t id; /* dense */
    sd_tensor_origin origin;
    size_t index; /* in the list that the origin names */
    bool is_output;
} sd_model_tensor;

typedef struct {
    const char *name; /* "ONNX" */
    bool (*recognises)(const unsigned char *bytes, size_t size);
    /* The file is mapped while this runs. All that it keeps goes into the model's arena. */
    surd_status (*read)(surd_model *model);
    /* The length of the name that another spelling stands for, as "x" in "x:0". Optional. */
    size_t (*plain_length)(const char *name);
    /* A sentence on what to do about an operator that has no rule, or NULL. Optional. */
    const char *(*advice_on)(const char *op);
} sd_model_format;

extern const sd_model_format sd_onnx_format, sd_tensorflow_format;

struct surd_model {
    atomic_int references;
    const char *path;
    const sd_model_format *format;
    sd_contents file;
    sd_arena arena;
    const void *source; /* the format's own record of it */
    SD_ARRAY(sd_model_input) inputs;
    SD_ARRAY(const char *) outputs;
    SD_ARRAY(sd_model_weight) weights;
    SD_ARRAY(sd_model_node) nodes; /* in any order; once it is open, each after its operands */
    sd_table tensors;
    struct sd_survey *survey; /* see tuning/tuning.h */
    surd_model *base;         /* of a tuned model, which borrows the file from it */
};

/* Names the tensors and orders the nodes. Refuses repeated and undefined names, and cycles. */
surd_status sd_model_link(surd_model *model);
/* NULL if there is none. */
const sd_model_tensor *sd_model_find(const surd_model *model, const char *name);
/* As in "node 'fc1' (Gemm)". One without a name is called by its first result. */
sd_text sd_node_text(const sd_model_node *node);

/* Floats train, unless they are lone numbers. Other small tensors are constants. */
surd_role sd_usual_role(surd_dtype dtype, const sd_shape *shape);
size_t sd_weight_bytes(const sd_model_weight *weight);
surd_status sd_weight_read(const surd_model *model, const sd_model_weight *weight, void *elements);
/* Into a row-major tensor of the weight's dtype and shape, on any device. */
surd_status sd_weight_load(const surd_model *model, const sd_model_weight *weight,
                           surd_tensor *tensor);

#endif
