/* What the parts of the ONNX importer share. The model's source is an sd_onnx_model, and a node's
 * an Sd__Onnx__Node. */
#ifndef SD_IMPORT_ONNX_H
#define SD_IMPORT_ONNX_H

#include "import/call.h"

#include <onnx.pb-c.h>

typedef struct {
    /* Lean: an initializer's `raw` is only a place in the file. The model's weights are the
     * initializers, in order. */
    const Sd__Onnx__Model *message;
    int64_t opset;
} sd_onnx_model;

/* Each level of graphs within nodes unpacks its own copy of those below, so this bounds memory as
 * well as the stack. */
enum { SD_ONNX_DEEPEST = 32 };

/* Nodes (read.c, branches.c). `depth` counts the branches around one. */

surd_status sd_onnx_node(surd_model *model, const Sd__Onnx__Node *node, int depth,
                         sd_model_node *read);
surd_status sd_onnx_read_branches(surd_model *model, sd_model_node *node, int depth);

/* Tensors (tensors.c). */

enum { SD_ONNX_EXTERNAL = 1 }; /* as a location */

/* NULL, or why there is no such dtype, as in "holds strings". */
const char *sd_onnx_dtype(int64_t code, surd_dtype *dtype);
/* Checks a tensor and finds its elements, which may need the arena. With `is_lean`, `raw` is a
 * place in the file. */
surd_status sd_onnx_tensor(const surd_model *model, const Sd__Onnx__Tensor *tensor, bool is_lean,
                           sd_arena *arena, sd_model_weight *weight);

/* For writing (take_in.c). */

void sd_onnx_drop_elements(Sd__Onnx__Tensor *tensor);
/* Puts the external data of the graph's nodes, and of the functions, into the messages. It changes
 * only these two, and copies what they point to into the arena. */
surd_status sd_onnx_take_in(const surd_model *model, Sd__Onnx__Model *head, Sd__Onnx__Graph *graph,
                            sd_arena *arena);

/* Attributes (attributes.c). One of another kind fails the graph. */

int64_t sd_onnx_opset(const sd_import_call *call);
bool sd_onnx_has(const sd_import_call *call, const char *name);
int64_t sd_onnx_int(const sd_import_call *call, const char *name, int64_t fallback);
double sd_onnx_real(const sd_import_call *call, const char *name, double fallback);
/* The graph owns the text. */
const char *sd_onnx_text(const sd_import_call *call, const char *name, const char *fallback);
/* Which of `words` it is, and by default the first. The list ends in NULL. */
int sd_onnx_word(const sd_import_call *call, const char *name, const char *const *words);
/* A tensor within an attribute, as a constant. */
surd_value *sd_onnx_held(const sd_import_call *call, const Sd__Onnx__Tensor *tensor);
/* A number, a list or a tensor, as a constant. NULL if there is none. */
surd_value *sd_onnx_constant(const sd_import_call *call, const char *name);
/* What later opsets take as an operand, and earlier ones as an attribute. NULL if it is neither. */
surd_value *sd_onnx_either(const sd_import_call *call, size_t operand, const char *name);
/* Empty if there is none. */
sd_numbers sd_onnx_ints(const sd_import_call *call, const char *name);
/* The attribute "axis", made positive. */
int sd_onnx_axis(const sd_import_call *call, int64_t fallback, int rank);
surd_dtype sd_onnx_dtype_in(const sd_import_call *call, const char *name, surd_dtype fallback);
/* Fails the graph unless the attribute is there. */
void sd_onnx_require(const sd_import_call *call, const char *name);

/* Each file of rules ends with a list of them, closed by one without an operator. */
extern const sd_import_rule sd_onnx_elementwise_rules[], sd_onnx_creation_rules[],
    sd_onnx_shape_rules[], sd_onnx_indexing_rules[], sd_onnx_reduction_rules[],
    sd_onnx_layer_rules[], sd_onnx_sliding_rules[], sd_onnx_attention_rules[],
    sd_onnx_resize_rules[], sd_onnx_branch_rules[];

#endif
