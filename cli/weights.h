/* Where a program's parameters, and its other state, get their values. */
#ifndef CLI_WEIGHTS_H
#define CLI_WEIGHTS_H

#include "job.h"

/* Makes the job's store, with what --weights has for the graph's state. */
surd_status weights_store(job *work);
/* Says what the compiled program needs and the store lacks. With --weights, that is a failure. */
surd_status weights_check_for_eval(const job *work);
/* Says what starts afresh in spite of --weights. A failure if that is all, or could not train. */
surd_status weights_check_for_train(const job *work);

#endif
