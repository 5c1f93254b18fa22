/* The functions that make a model of a program: param, state, update, the optimizers and so on. */
#ifndef SD_TEXT_MODEL_H
#define SD_TEXT_MODEL_H

#include "text/machine.h"

/* model.c */
/* NULL, which is no error, if there is none. Its `call` is NULL: use sd_call_model_function. */
const sd_builtin *sd_model_function(const char *name);
surd_status sd_call_model_function(sd_evaluator *evaluator, const sd_builtin *function,
                                   const sd_arguments *arguments, sd_object *result);
/* Whether a call is worth making for more than its value. */
bool sd_has_effect(const char *name);

/* optimizers.c */
surd_status sd_call_optimize(sd_evaluator *evaluator, const char *call,
                             const sd_arguments *arguments, sd_object *result);
surd_status sd_call_clip_grad_norm(sd_evaluator *evaluator, const char *call,
                                   const sd_arguments *arguments, sd_object *result);
surd_status sd_call_schedule(sd_evaluator *evaluator, const char *call,
                             const sd_arguments *arguments, sd_object *result);

/* state_names.c */
/* The name for what the running instruction declares, as in "block.0.w". The scope owns it.
 * `fallback` stands in for the variable, where the statement assigns none. */
const char *sd_name_state(sd_evaluator *evaluator, const char *fallback);

#endif
