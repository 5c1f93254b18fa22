/* A model from another framework, in place of a program. */
#ifndef CLI_MODEL_FILE_H
#define CLI_MODEL_FILE_H

#include "job.h"

/* Whether the argument names a model, by its extension. */
bool is_model_file(const char *argument);
/* Puts the job's model into a graph that has the command line's inputs. NULL on failure. */
surd_import *model_file_import(const job *work, surd_graph *graph);
/* Once the outputs are built: refuses inputs that the model lacks, and asks for those that it
 * needs. For show, their declared shapes will do. */
surd_status model_file_match_inputs(job *work);

#endif
