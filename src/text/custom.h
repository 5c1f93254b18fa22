/* custom_gradient(f, backward), and the stages of a call of the function that it gives. The machine
 * calls f and backward in between. */
#ifndef SD_TEXT_CUSTOM_H
#define SD_TEXT_CUSTOM_H

#include "text/machine.h"

typedef struct sd_custom {
    sd_object forward, backward;
} sd_custom;

typedef struct {
    const sd_custom *custom;
    bool has_result;
    size_t count;     /* of f's arguments */
    sd_object args[]; /* those, and for backward the result and its gradient */
} sd_custom_call;

/* `args` are f and backward. */
surd_status sd_custom_new(sd_evaluator *evaluator, const sd_object *args, sd_object *result);

surd_status sd_custom_start(sd_evaluator *evaluator, const sd_custom *custom,
                            const sd_arguments *arguments, sd_custom_call **call);
/* Takes what f returned, and the next time what backward did. Leaves in `returned` the value of the
 * whole call, or unsets it if backward is still to be called. */
surd_status sd_custom_advance(sd_evaluator *evaluator, sd_custom_call *call, sd_object *returned);

#endif
