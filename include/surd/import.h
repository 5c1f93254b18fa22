/* Models from other frameworks, as ordinary graphs. This is libsurd-io; see docs/importing.md.
 *
 *     surd_model *model = surd_model_open("resnet.onnx");
 *     surd_import *net = surd_import_model(graph, model);
 *     surd_model_free(model);
 *     surd_output("class", surd_argmax(surd_import_value(net, "logits"), -1, false));
 *     ...
 *     surd_store_init(store, graph);
 *
 * The model's weights become parameters and state of the graph, under their own names, and
 * surd_store_init reads them from the file. Until then the file may be removed or replaced, but not
 * rewritten in place, and its external data must stay as it is. */
#ifndef SURD_IMPORT_H
#define SURD_IMPORT_H

#include <surd/state.h>

/* An opened file. It never changes, so threads and graphs may share it. */
typedef struct surd_model surd_model;

/* Checks the model's structure, but loads no weights. The format is told by the content. */
SURD_API surd_model *surd_model_open(const char *path);
/* Graphs keep what they need of it. */
SURD_API void surd_model_free(surd_model *model);

/* Names, in the file's order. NULL, which is no error, past the last. */
SURD_API const char *surd_model_input(const surd_model *model, size_t index);
SURD_API const char *surd_model_output(const surd_model *model, size_t index);
SURD_API const char *surd_model_weight(const surd_model *model, size_t index);
/* A new row-major tensor on the CPU, which the caller frees. */
SURD_API surd_tensor *surd_model_read_weight(const surd_model *model, const char *name);

/* A model within a graph, which owns it. A failure here is the graph's too. */
typedef struct surd_import surd_import;

/* Declares the model's inputs, with a symbol for each dynamic axis. All else is built when it is
 * first asked for, so what nobody needs may use operators that surd lacks.
 *
 * An input or state that the graph already has stands in for the model's input or weight of that
 * name. It must fit the shape, and is converted to the dtype, though never from float to integer;
 * an integer that does not fit fails the run. In the graph's text programs, the model's inputs and
 * outputs are names, and value("name") gives any of its tensors. */
SURD_API surd_import *surd_import_model(surd_graph *graph, surd_model *model);
/* Any tensor that has a name: an input, a weight or the result of a node. */
SURD_API surd_value *surd_import_value(surd_import *import, const char *name);
/* Makes each of the model's outputs an output of the graph. */
SURD_API surd_status surd_import_outputs(surd_import *import);
/* Has the model use `value` as its tensor of that name, which nothing may have needed yet. That
 * feeds it from other values, cuts it, or fixes an input that decides its structure. In a tuned
 * model, LoRA's factors can be set too. */
SURD_API surd_status surd_import_set(surd_import *import, const char *name, surd_value *value);

#endif
