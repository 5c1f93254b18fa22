/* A built-in function's arguments as C values, and its result. `call` starts any message. */
#ifndef SD_TEXT_ARGUMENTS_H
#define SD_TEXT_ARGUMENTS_H

#include "text/machine.h"

/* NULL is the graph's failure. */
surd_status sd_give_tensor(surd_value *value, sd_object *result);

/* These leave what they fill in alone if the argument is not given. */
surd_status sd_take_number(const char *call, const sd_object *object, double *number);
surd_status sd_take_count(const char *call, const sd_object *object, int64_t *count);
surd_status sd_take_text(const char *call, const sd_object *object, const char **text);
surd_status sd_take_tensor(sd_evaluator *evaluator, const char *call, const sd_object *object,
                           surd_value **value);

/* A lone object counts as a list of one. */
const sd_object *sd_take_items(const sd_object *object, size_t *count);
/* The script's memory holds the array. */
surd_status sd_take_tensors(sd_evaluator *evaluator, const char *call, const sd_object *object,
                            surd_value ***values, size_t *count);

#endif
