/* The built-in functions of forward mode. `args` has an object for each parameter. */
#ifndef SD_TEXT_DERIVATIVES_H
#define SD_TEXT_DERIVATIVES_H

#include "text/machine.h"

surd_status sd_call_jvp(sd_evaluator *evaluator, const sd_object *args, sd_object *result);
surd_status sd_call_jacobian(sd_evaluator *evaluator, const sd_object *args, sd_object *result);
surd_status sd_call_hessian(sd_evaluator *evaluator, const sd_object *args, sd_object *result);
surd_status sd_call_hvp(sd_evaluator *evaluator, const sd_object *args, sd_object *result);

#endif
